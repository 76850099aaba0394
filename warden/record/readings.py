"""Every number of a run that can be followed from one run to the next, and which of two runs' numbers are the same."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator, Sequence
from typing import Any, TypeVar

import msgspec

from warden.outcomes import Outcome
from warden.record.model import Run

_Item = TypeVar("_Item")


class Gold(msgspec.Struct, frozen=True):
    name: str
    rows: int | None
    sha256: str | None
    counts: tuple[tuple[str, int], ...]  # rows by label: all there is to go by when the gold is no file

    def differs_from(self, other: "Gold") -> bool:
        if self.sha256 and other.sha256:
            return self.sha256 != other.sha256
        counts = dict(other.counts)
        return self.rows != other.rows or any(counts.get(label, rows) != rows for label, rows in self.counts)


class Reading(msgspec.Struct, kw_only=True):
    place: str  # in its run's record: "checks/3/0", "evidence/0/accuracy", "observations/2", "metrics/cr18/n"
    plan: str
    path: str  # the plan's, since plans in two folders may share a name
    check: str = ""
    name: str
    value: float | None
    comparison: str = ""
    bar: float | None = None
    outcome: Outcome | None = None
    gold: tuple[Gold, ...] = ()

    def gold_changes(self, earlier: "Reading") -> list[tuple[Gold, Gold]]:
        return [(old, new) for old, new in zip(earlier.gold, self.gold, strict=False) if new.differs_from(old)]


def readings(run: Run) -> Iterator[Reading]:
    """Judged measures first, then the figures beside them, then what plans observed and wrote."""
    golds = [_gold(summary) for summary in run.evidence]
    shared = []
    for index, check in enumerate(run.checks):
        where: dict[str, Any] = {"plan": check.plan, "path": run.plans[check.step].path, "check": check.name}
        gold = tuple(found for place in check.evidence if (found := golds[place]))
        shared += [(place, where) for place in check.evidence]
        for number, verdict in enumerate(check.verdicts):
            judged: dict[str, Any] = {"comparison": verdict.comparison, "bar": verdict.bar, "outcome": verdict.outcome}
            place = f"checks/{index}/{number}"
            yield Reading(place=place, name=verdict.measure, value=verdict.value, gold=gold, **judged, **where)
    for index, where in sorted(dict(reversed(shared)).items()):
        gold = (found,) if (found := golds[index]) else ()
        metrics = run.evidence[index].get("metrics")
        for name, figure in metrics.items() if isinstance(metrics, dict) else ():
            if isinstance(figure, dict):
                value = _number(figure.get("value"))
                yield Reading(place=f"evidence/{index}/{name}", name=name, value=value, gold=gold, **where)
    for index, seen in enumerate(run.observations):
        if (value := _number(seen.value)) is not None:
            path = run.plans[seen.step].path
            yield Reading(place=f"observations/{index}", plan=seen.plan, path=path, name=seen.name, value=value)
    for file, values in run.metrics.items():
        for name, written in values.items() if isinstance(values, dict) else ():
            if (value := _number(written)) is not None:
                yield Reading(place=f"metrics/{file}/{name}", plan="", path="", name=f"{file}.{name}", value=value)


def same_readings(old: Sequence[Reading], new: Sequence[Reading]) -> list[tuple[Reading, Reading]]:
    """A check's name often holds its bar, so a measure is followed through a new name if only one measure can be it."""

    def measure(reading: Reading) -> Hashable:
        return reading.place.partition("/")[0], reading.path, reading.name, reading.comparison

    pairs, gone, added = paired(old, new, lambda reading: (measure(reading), reading.check))
    before, after = _by(gone, measure), _by(added, measure)
    return pairs + [(before[key][0], found[0]) for key, found in after.items() if len(found) == len(before[key]) == 1]


def paired(
    old: Sequence[_Item], new: Sequence[_Item], key: Callable[[_Item], Hashable]
) -> tuple[list[tuple[_Item, _Item]], list[_Item], list[_Item]]:
    """The pairs, what is only in `old`, and what is only in `new`. Items with one key pair off in their order."""
    waiting = _by(old[::-1], key)
    pairs, added = [], []
    for item in new:
        if candidates := waiting[key(item)]:
            pairs.append((candidates.pop(), item))
        else:
            added.append(item)
    taken = {id(earlier) for earlier, _ in pairs}
    return pairs, [item for item in old if id(item) not in taken], added


def _by(items: Sequence[_Item], key: Callable[[_Item], Hashable]) -> defaultdict[Hashable, list[_Item]]:
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return groups


def _number(value: object) -> float | None:
    return value if isinstance(value, int | float) and not isinstance(value, bool) and abs(value) < 1e300 else None


class _Source(msgspec.Struct):
    name: str
    rows: int | None = None
    sha256: str | None = None


class _Label(msgspec.Struct):
    label: str = ""
    tp: int = 0
    fn: int = 0


class _Sourced(msgspec.Struct):
    """What any kind of evidence may say of its gold."""

    gold: _Source
    per_label: list[_Label] = []


def _gold(summary: dict[str, Any]) -> Gold | None:
    try:
        found = msgspec.convert(summary, _Sourced)
    except msgspec.ValidationError:
        return None
    counts = tuple((each.label, each.tp + each.fn) for each in found.per_label)
    return Gold(found.gold.name, found.gold.rows, found.gold.sha256, counts)
