"""What changed from one run to another."""

import msgspec

from warden.record.model import Check, Run, RunVerdict
from warden.record.readings import Gold, Reading, paired, readings, same_readings


class Side(msgspec.Struct, kw_only=True):
    run: str
    verdict: RunVerdict
    commit: str | None
    dirty: bool | None
    cut_short: str


class CheckChange(msgspec.Struct, kw_only=True):
    plan: str
    name: str
    old: str | None  # an outcome, or a skip's reason; None where the run has no such check
    new: str | None


class Move(msgspec.Struct, kw_only=True):
    plan: str
    check: str
    measure: str
    old: float | None
    new: float | None
    other_gold: bool


class BarChange(msgspec.Struct, kw_only=True):
    plan: str
    check: str
    measure: str
    comparison: str
    old: float | None  # None where the check has no such bar
    new: float | None
    loosened: bool


class GoldVersion(msgspec.Struct, frozen=True, kw_only=True):
    name: str
    rows: int | None
    sha256: str | None


class GoldChange(msgspec.Struct, frozen=True, kw_only=True):
    plan: str
    old: GoldVersion
    new: GoldVersion


class Comparison(msgspec.Struct, kw_only=True):
    """As `warden diff --json` prints it."""

    old: Side
    new: Side
    bars: list[BarChange]
    gold: list[GoldChange]
    changed: list[CheckChange]
    vanished: list[CheckChange]
    not_run: list[CheckChange]  # their plans are still in the project
    added: list[CheckChange]
    moved: list[Move]


def compare(old: Run, new: Run) -> Comparison:
    pairs, gone, added = paired(_placed(old), _placed(new), lambda placed: (placed[0], placed[1].name))
    before, after = list(readings(old)), list(readings(new))
    same = same_readings(before, after)
    unselected = {name.rpartition("/")[2] for name in new.not_selected} - {plan.name for plan in new.plans}
    unselected |= {plan.name for plan in new.plans if plan.left_out}
    judged = {(now.path, now.name, now.value) for _, now in same if now.comparison}
    passing = {(path, check.name) for _, (path, check) in pairs if check.outcome == "pass"}
    followed = {id(then) for then, _ in same}
    dropped = [
        then for then in before if then.comparison and id(then) not in followed and (then.path, then.check) in passing
    ]
    golds = [(now.plan, *change) for then, now in same for change in now.gold_changes(then)]
    return Comparison(
        old=_side(old),
        new=_side(new),
        bars=[_bar(then, now) for then, now in same if then.bar != now.bar] + [_bar(then, None) for then in dropped],
        gold=list(dict.fromkeys(GoldChange(plan=plan, old=_version(a), new=_version(b)) for plan, a, b in golds)),
        changed=[_change(now, then, now) for (_, then), (_, now) in pairs if _word(then) != _word(now)],
        vanished=[_change(check, check, None) for _, check in gone if check.plan not in unselected],
        not_run=[_change(check, check, None) for _, check in gone if check.plan in unselected],
        added=[_change(check, None, check) for _, check in added],
        moved=[
            _move(then, now)
            for then, now in same
            if then.value != now.value
            and not (now.place.startswith("evidence") and (now.path, now.name, now.value) in judged)
        ],
    )


def _placed(run: Run) -> list[tuple[str, Check]]:
    return [(run.plans[check.step].path, check) for check in run.checks]


def _side(run: Run) -> Side:
    commit, dirty = (run.provenance.commit, run.provenance.dirty) if run.provenance else (None, None)
    return Side(run=run.run, verdict=run.verdict, commit=commit, dirty=dirty, cut_short=run.cut_short)


def _word(check: Check | None) -> str | None:
    """A check that turns advisory stops counting, so that is a change too."""
    return None if check is None else f"advisory {check.label}" if check.advisory else check.label


def _change(named: Check, old: Check | None, new: Check | None) -> CheckChange:
    return CheckChange(plan=named.plan, name=named.name, old=_word(old), new=_word(new))


def _bar(old: Reading, new: Reading | None) -> BarChange:
    bar = new.bar if new else None
    return BarChange(
        plan=old.plan,
        check=(new or old).check,
        measure=old.name,
        comparison=old.comparison,
        old=old.bar,
        new=bar,
        loosened=bar is None or (old.bar is not None and (bar < old.bar) == (old.comparison == ">=")),
    )


def _version(gold: Gold) -> GoldVersion:
    return GoldVersion(name=gold.name, rows=gold.rows, sha256=gold.sha256)


def _move(old: Reading, new: Reading) -> Move:
    other_gold = bool(new.gold_changes(old))
    return Move(plan=new.plan, check=new.check, measure=new.name, old=old.value, new=new.value, other_gold=other_gold)
