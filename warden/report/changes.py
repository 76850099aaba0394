"""A comparison of two runs, as lines for a terminal."""

from collections.abc import Iterator, Sequence

from click import style

from warden.record.comparison import BarChange, CheckChange, Comparison, GoldVersion, Move, Side
from warden.report.wording import number, plain
from warden.text import columns, counted, one_line, shortened, some

_SHOWN = 50


def comparison_lines(found: Comparison) -> Iterator[str]:
    yield from columns([_side("old", found.old), _side("new", found.new)], "<<<<")
    gold = [[change.plan, f"{_gold(change.old)} -> {_gold(change.new)}"] for change in found.gold]
    unselected = list(dict.fromkeys(change.plan for change in found.not_run))
    not_run = [[f"{counted(len(found.not_run), 'check')} of {some(unselected)}"]] if unselected else []
    sections = [
        *_section("Bars that changed", [_bar(change) for change in found.bars]),
        *_section("Gold that changed, so its measures are not like for like", gold),
        *_section("Outcomes that changed", [_check(f"{each.old} -> {each.new}", each) for each in found.changed]),
        *_section("Checks that vanished", [_check(f"was {each.old}", each) for each in found.vanished]),
        *_section("New checks", [_check(str(each.new), each) for each in found.added]),
        *_section("Metrics that moved", [_move(move) for move in found.moved]),
        *_section("Not run this time", not_run),
    ]
    yield from sections or ["", "No outcome, metric, bar or gold changed."]


def _section(title: str, rows: Sequence[Sequence[str]]) -> Iterator[str]:
    if rows:
        yield from ["", style(title, bold=True)]
        cells = [[shortened(cell, 200) for cell in row] for row in rows[:_SHOWN]]
        yield from (f"  {line}" for line in columns(cells, "<" * len(rows[0])))
    if len(rows) > _SHOWN:
        yield f"  and {len(rows) - _SHOWN:,} more, which --json lists"


def _side(name: str, side: Side) -> list[str]:
    commit = f"commit {side.commit[:10]}{', with uncommitted changes' if side.dirty else ''}" if side.commit else ""
    notes = [commit, side.cut_short and f"cut short: {side.cut_short}"]
    return [name, side.run, side.verdict.upper(), "; ".join(filter(None, notes))]


def _check(outcome: str, change: CheckChange) -> list[str]:
    return [outcome, change.plan, change.name]


def _bar(change: BarChange) -> list[str]:
    old, new = ("none" if bar is None else f"{change.comparison} {plain(bar)}" for bar in (change.old, change.new))
    word = "REMOVED" if change.new is None else "LOOSENED" if change.loosened else "tightened"
    return [word, change.plan, change.measure, f"{old} -> {new}", change.check]


def _gold(gold: GoldVersion) -> str:
    facts = [gold.rows is not None and counted(gold.rows, "row"), gold.sha256 and f"sha256 {gold.sha256[:10]}"]
    return one_line(f"{gold.name} ({', '.join(fact for fact in facts if fact)})")


def _move(move: Move) -> list[str]:
    step = None if move.old is None or move.new is None else move.new - move.old
    by = "" if step is None else f"{'+' if step > 0 else ''}{number(step)}"
    values = f"{number(move.old, move.new)} -> {number(move.new, move.old)}"
    return [move.plan, move.measure, values, by, "on other gold" if move.other_gold else ""]
