"""A run, as Markdown that fits a pull-request comment."""

from collections.abc import Iterator

from warden.record.model import Check, Run
from warden.report.cautions import cautions
from warden.report.markdown import escaped, indented, table
from warden.report.terminal import tally
from warden.report.wording import (
    bar_text,
    gist,
    number,
    span,
    standing_sentence,
    verdict_title,
    verdict_value,
    worst_first,
)
from warden.text import counted, shortened, some

MOST_BYTES = 60_000  # GitHub refuses a comment of over 65,536 characters
_SIGNS = {"pass": "✅", "fail": "❌", "error": "❌", "underpowered": "❔", "incomplete": "❔", "unavailable": "⚠️"}
_SHOWN_CHECKS = 10
_SHOWN_ROWS = 40


def comment_markdown(run: Run) -> str:
    """The first lines always fit. Any later block that doesn't is left out whole."""
    lead = f"{standing_sentence(run.checks)} This covers {run.coverage}."
    blocks = [f"## {_SIGNS[run.verdict]} Warden: {run.verdict}", escaped(lead)]
    if warnings := "\n".join(f"- {escaped(caution)}" for caution in cautions(run)):
        blocks.append(warnings)
    footer = _footer(run)
    room = MOST_BYTES - len("".join([*blocks, footer]).encode()) - 200
    omitted = []
    for block in _blocks(run):
        if (size := len(block.encode()) + 2) <= room:
            room -= size
            blocks.append(block)
        else:
            omitted = ["Some of the run is too long for a comment. The report has it."]
    return "\n\n".join([*blocks, *omitted, footer]) + "\n"


def _blocks(run: Run) -> Iterator[str]:
    ranked = worst_first(run.checks)
    if waiting := [check for check in ranked if check.outcome != "pass" and not check.advisory]:
        yield "### Needs action"
        yield from (_action(run, check) for check in waiting[:_SHOWN_CHECKS])
        if rest := waiting[_SHOWN_CHECKS:]:
            yield f"And {len(rest):,} more: {tally(rest)}."
    places = {id(check): place for place, check in enumerate(run.checks)}
    measures = [row for check in ranked for row in _measures(run, places[id(check)])]
    if measures:
        yield "### Measures\n\n" + _table(
            ["Outcome", "Plan", "Measure", "Value", "Interval", "Bar", "Before"], measures
        )
    plans = sorted(run.checks_by_step(), key=lambda step: all(check.outcome == "pass" for check in step[1]))
    rows = [[plan.name, plan.title, plan.left_out or tally(checks)] for plan, checks in plans]
    yield "### Plans\n\n" + _table(["Plan", "Criterion", "Checks"], rows)
    if run.not_selected:
        yield escaped(shortened(f"Not selected: {some(run.not_selected, shown=20)}.", 1000))


def _action(run: Run, check: Check) -> str:
    where = run.plans[check.step].path + (f":{check.line}" if check.line else "")
    head = f"{_outcome(check.label, bold=True)} {escaped(shortened(check.name, 300))} ({escaped(where)})"
    return f"{head}\n\n{indented(gist(check))}".rstrip()


def _measures(run: Run, place: int) -> Iterator[list[str]]:
    check = run.checks[place]
    for index, verdict in enumerate(check.verdicts):
        before = ""
        for last in run.trends.get(f"checks/{place}/{index}", [])[-1:]:
            notes = ["other bar"] * (last.bar != verdict.bar) + ["other gold"] * last.other_gold
            before = number(last.value, verdict.value) + (f" ({', '.join(notes)})" if notes else "")
        yield [
            _outcome(verdict.outcome) + " (advisory)" * check.advisory,
            check.plan,
            verdict_title(verdict),
            verdict_value(verdict),
            span(verdict.low, verdict.high, verdict.bar),
            bar_text(verdict),
            before,
        ]


def _table(heads: list[str], rows: list[list[str]]) -> str:
    """Without its empty columns."""
    shown = rows[:_SHOWN_ROWS]
    used = [column for column in range(len(heads)) if not column or any(row[column] for row in shown)]
    more = f"\n\nAnd {counted(len(rows) - len(shown), 'more row')} in the report." if len(rows) > len(shown) else ""
    return table([shortened(row[column], 200) for column in used] for row in [heads, *shown]) + more


def _outcome(label: str, *, bold: bool = False) -> str:
    return f"{_SIGNS.get(label, '⏸️')} {f'**{label}**' if bold else label}"


def _footer(run: Run) -> str:
    parts = [f"run {run.run}", f"exit {run.exit}"]
    if run.provenance and run.provenance.commit:
        parts.append(f"commit {run.provenance.commit[:10]}{', with uncommitted changes' * bool(run.provenance.dirty)}")
    return f"<sub>{escaped(shortened(' · '.join(parts), 500))}</sub>"
