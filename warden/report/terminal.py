"""A run, as lines for a terminal."""

from collections import Counter
from collections.abc import Iterator, Sequence

from click import style

from warden.record.conclusion import Conclusion
from warden.record.model import Check, Observation, PlanEntry, Run
from warden.text import one_line, shortened, visible

_COLOURS = {"pass": "green", "fail": "red", "error": "red"}
_COUNTED_AS = {"pass": "passed", "fail": "failed", "error": "broke"}
_LABELS = ("fail", "error", "underpowered", "unavailable", "blocked", "pending", "pass")
_WIDTH = len("UNDERPOWERED")
_INDENT = " " * (_WIDTH + 4)
_DETAIL_LINES = 30


def opening_lines(run: Run) -> Iterator[str]:
    yield style(f"warden run {run.run}", bold=True)
    if run.database:
        yield one_line(f"database: {run.database.name} ({run.database.source})")
    yield from map(one_line, run.notes)


def distinct_name(plan: PlanEntry, plans: Sequence[PlanEntry]) -> str:
    """Its path, if a plan in another folder has its name."""
    return plan.path if any(other.name == plan.name and other.path != plan.path for other in plans) else plan.name


def plan_lines(plan: PlanEntry, plans: Sequence[PlanEntry]) -> Iterator[str]:
    yield ""
    yield f"{style(one_line(distinct_name(plan, plans)), bold=True)}  {one_line(plan.title)}".rstrip()
    if plan.why:
        yield style(f"  {one_line(plan.why)}", dim=True)


def check_lines(check: Check, path: str = "") -> Iterator[str]:
    """A pass is one line, with its figure if it has one. Anything else adds its detail."""
    word = check.label if check.outcome == "pass" else check.label.upper()
    word = style(f"{word:<{_WIDTH}}", fg=_COLOURS.get(check.outcome, "yellow"), bold=check.failed)
    yield f"  {word}  {one_line(check.name)}{' (advisory)' if check.advisory else ''}"
    lines = visible(check.detail).splitlines()
    if len(lines) > _DETAIL_LINES:
        lines[_DETAIL_LINES - 5 : -5] = [f"[{len(lines) - _DETAIL_LINES:,} more lines are in the run's record]"]
    if path and check.outcome in ("fail", "error"):
        lines.append(f"at {one_line(path)}" + (f":{check.line}" if check.line else ""))
    for line in lines:
        yield _INDENT + (style(line, dim=True) if check.outcome == "pass" else line)


def observation_lines(observation: Observation) -> Iterator[str]:
    value = observation.value
    shown = f"{value:.6g}" if isinstance(value, float) else "null" if value is None else shortened(str(value), 200)
    note = f" ({observation.note})" if observation.note else ""
    yield style(one_line(f"  {'observed':<{_WIDTH}}  {observation.name} = {shown}{note}"), dim=True)


def tally(checks: Sequence[Check]) -> str:
    """'1 failed, 2 pending, 9 passed', worst first."""
    counts = Counter("advisory" if check.advisory else check.label for check in checks)
    parts = [f"{counts[label]:,} {_COUNTED_AS.get(label, label)}" for label in (*_LABELS, "advisory") if counts[label]]
    return ", ".join(parts) or "no checks"


def verdict_line(conclusion: Conclusion, checks: Sequence[Check], coverage: str = "") -> str:
    word = style(conclusion.verdict.upper(), fg=_COLOURS.get(conclusion.verdict, "yellow"), bold=True)
    why = f". No verdict: {conclusion.why}" if conclusion.why else ""
    return f"{word}  {tally(checks)}{f' in {coverage}' if coverage else ''}{why}"


def closing_lines(run: Run, folder: str) -> Iterator[str]:
    """The failures again, since they may have scrolled away, then the verdict as the last line."""
    yield ""
    failed = [check for check in run.checks if check.failed]
    for check in failed[:10]:
        yield f"{style(check.outcome.upper(), fg='red')}  {one_line(check.plan)}: {one_line(check.name)}"
    if len(failed) > 10:
        yield f"and {len(failed) - 10:,} more"
    yield f"record: {one_line(folder)}"
    yield verdict_line(Conclusion(run.verdict, run.exit, run.why), run.checks, run.coverage)
