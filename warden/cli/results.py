"""Turns the checks and evidence of a command such as `warden score` into output and an exit code."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import msgspec

from warden.cli.output import print_json, print_lines
from warden.core.choices import hold_to_verdict
from warden.core.verdict import Bar
from warden.record.conclusion import conclude
from warden.record.model import Check
from warden.report import terminal
from warden.report.figures import evidence_lines, figures_page
from warden.runner.formats.markdown.result_file import forward_to_parent_plan
from warden.storage import write_file
from warden.text import one_line

if TYPE_CHECKING:
    from warden.measures.result import Result


def checks_of(result: "Result[Any]", bars: Sequence[Bar]) -> list[Check]:
    """Judge each bar, as a check that is named as the bar was typed."""
    return [Check.of(hold_to_verdict(result.judge(bar))) for bar in bars]


def finish(
    title: str,
    checks: Sequence[Check],
    evidence: Sequence[Any],
    *,
    document: Callable[[], dict[str, Any]] | None,
    html: Path | None,
    written: Sequence[str] = (),
    shown: Sequence[Any] = (),
) -> int:
    """With `document`, which gives the figures in full, print JSON. `written` tells of the other files written.

    `shown` is drawn in the terminal in place of `evidence`, where that holds only part of a long list.
    """
    forward_to_parent_plan(checks, evidence)
    conclusion = conclude(checks) if checks else None
    exit_code = conclusion.exit if conclusion else 0
    if html:
        write_file(html, figures_page(title, checks, evidence))
        written = [*written, f"report: {html}"]
    if document:
        print_json(_judged(document(), checks) | {"verdict": conclusion and conclusion.verdict, "exit": exit_code})
        return exit_code
    lines = list(evidence_lines(shown or evidence, checks))
    if written:
        lines += ["", *map(one_line, written)]
    if conclusion:
        lines += ["", *(line for check in checks for line in terminal.check_lines(check))]
        lines += ["", terminal.verdict_line(conclusion, checks)]
    print_lines(lines)
    return exit_code


def _judged(document: dict[str, Any], checks: Sequence[Check]) -> dict[str, Any]:
    """Add the verdicts to a command's JSON document.

    Where a verdict corrected a metric's far bound for many comparisons, the metric shows the bound that was used.
    """
    verdicts, metrics = [verdict for check in checks for verdict in check.verdicts], dict(document["metrics"])
    for verdict in verdicts:
        figure = metrics.get(verdict.measure)
        if (
            figure
            and figure.value == verdict.value
            and verdict.group == document.get("lowest", {}).get(verdict.measure)
        ):
            far = {"high": verdict.high} if verdict.comparison == ">=" else {"low": verdict.low}
            metrics[verdict.measure] = msgspec.structs.replace(figure, **far)
    return document | {"metrics": metrics, "checks": verdicts}
