"""Copies what a report says of earlier runs into a run's record, so that it needs no other file."""

from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path

from warden.record.model import Earlier, Run
from warden.record.stored import BadRecord, read_run, run_ids

# These bound the cost, however many runs are stored and however large they are.
EARLIER_RUNS = 20
MOST_MEASURES = 200
_MOST_BYTES = 16 * 2**20

_STOPPED = ("error", "blocked")  # such a check may only stand for a plan whose own checks are unknown


def add_trends(run: Run, runs: Path) -> None:
    """And what has vanished. A run that measures nothing reads only as far as the last run of one of its plans."""
    history: Iterable[Run] = _history(run, runs)
    if run.evidence or run.observations or run.metrics or any(check.verdicts for check in run.checks):
        history = list(history)
        _add_points(run, history)
    ran = _paths(run)
    if last := next((earlier for earlier in history if ran & _paths(earlier)), None):
        run.vanished = _vanished(last, run)


def _add_points(run: Run, history: Iterable[Run]) -> None:
    from warden.record.readings import readings, same_readings

    current = list(islice(readings(run), MOST_MEASURES))
    for earlier in history:
        for old, new in same_readings(list(readings(earlier)), current):
            if old.value is not None:
                point = Earlier(run=earlier.run, value=old.value, bar=old.bar, outcome=old.outcome)
                point.other_gold = bool(new.gold_changes(old))
                run.trends.setdefault(new.place, []).insert(0, point)


def _history(run: Run, runs: Path) -> Iterator[Run]:
    """Newest first."""
    room = _MOST_BYTES
    for name in [name for name in run_ids(runs) if name < run.run][: -EARLIER_RUNS - 1 : -1]:
        path = runs / name / "run.json"
        try:
            if (room := room - path.stat().st_size) < 0:
                return
            earlier = read_run(path)
        except (OSError, BadRecord):
            continue  # another run's record must never cost this one its own
        if run.follows(earlier):
            yield earlier


def _vanished(old: Run, new: Run) -> list[str]:
    if _outline(old) == _outline(new):  # the usual case, which needs no comparison
        return []
    from warden.record.comparison import compare

    unfinished = {check.plan for check in new.checks if check.label in _STOPPED}
    unfinished |= {plan.name for plan in old.plans if plan.left_out}
    found = compare(old, new)
    gone = [(check.plan, check.name) for check in found.vanished if check.old not in _STOPPED]
    gone += [(bar.plan, f"the bar on {bar.measure}") for bar in found.bars if bar.new is None]
    return [f"{plan}: {name}" for plan, name in gone if plan not in unfinished]


def _outline(run: Run) -> list[object]:
    return [
        (run.plans[check.step].path, check.name, [(verdict.measure, verdict.comparison) for verdict in check.verdicts])
        for check in run.checks
    ]


def _paths(run: Run) -> set[str]:
    return {plan.path for plan in run.plans if not plan.left_out}
