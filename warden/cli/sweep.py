"""`warden sweep`: recommend the thresholds of a confidence gate."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click
import msgspec

from warden.cli.bar_options import bar_option, listing_measures, rule_options
from warden.cli.options import (
    INPUT,
    OUTPUT,
    as_keywords,
    by_position_option,
    column_options,
    one_thread,
    reading_options,
)
from warden.cli.output import json_option
from warden.cli.output_files import check_destinations, write_editable
from warden.cli.results import checks_of, finish
from warden.progress import progress
from warden.report.figures import evidence_markdown

if TYPE_CHECKING:
    from warden.measures.registry import Registry

_EXAMPLES = """\b
Examples:
  warden sweep gold.csv scores.csv --grid cosine=0.5,0.6 --grid margin=0.02,0.05
  warden sweep gold.jsonl scores.jsonl --grid confidence=0:1:0.05 --min-coverage 0.7 \\
      --bar 'accuracy>=0.95' --writeup-to gate.md
"""


def _measures() -> "Registry":
    from warden.studies.sweep.measures import SWEEP

    return SWEEP


@click.command(
    "sweep",
    cls=listing_measures(_measures),
    epilog=_EXAMPLES,
    short_help="Recommend the thresholds of a confidence gate.",
)
@click.argument("gold", type=INPUT)
@click.argument("scores", type=INPUT)
@click.option(
    "--grid",
    multiple=True,
    metavar="COLUMN=THRESHOLDS",
    help="A score column and its thresholds: a list (0.5,0.6) or START:STOP:STEP. Repeat it for more columns. "
    "The default is cosine=0.5,0.6,0.65,0.7,0.75,0.8 with margin=0.02,0.05,0.08,0.12,0.2.",
)
@click.option("--min-coverage", default="0.5", metavar="SHARE", help="The least share to answer. The default is 0.5.")
@click.option("--fallback", metavar="LABEL", help="The label that unanswered rows get. Pick on overall accuracy.")
@click.option("--writeup-to", type=OUTPUT, metavar="FILE", help="Write a Markdown account to this file.")
@bar_option("'accuracy>=0.95', on a measure of the pick")
@rule_options
@column_options
@reading_options
@by_position_option
@json_option
def command(
    gold: Path,
    scores: Path,
    grid: tuple[str, ...],
    writeup_to: Path | None,
    bars: tuple[str, ...],
    html: Path | None,
    as_json: bool,
    **options: Any,
) -> int:
    """Try each gate of a grid on SCORES, which has each row's id, predicted labels and scores, against GOLD.

    A gate answers the rows at or above all its thresholds, and queues the rest. This only recommends one: it changes
    no setting. With no bar it exits 0.
    """
    one_thread()
    from warden.studies.sweep.sweep import sweep

    parsed = list(map(_measures().bar, bars))
    check_destinations({"--writeup-to": writeup_to, "--html": html}, [gold, scores])
    columns: Any = [each.rsplit("=", 1) if "=" in each else (each, None) for each in grid]
    with progress("sweeping"):
        swept = sweep(gold, scores, columns, **as_keywords(options))
        checks = checks_of(swept, parsed)
        whole = swept.summary(whole=True)
    if writeup_to:
        write_editable(writeup_to, evidence_markdown(whole).encode())
    return finish(
        f"Gates on {scores.name} against {gold.name}",
        checks,
        [swept.summary()],
        document=(lambda: msgspec.structs.asdict(whole)) if as_json else None,
        html=html,
        written=[f"write-up: {writeup_to}"] if writeup_to else [],
        shown=[whole],
    )
