"""`warden score`: measure a file of predictions against a file of gold labels."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click
import msgspec

from warden.cli.bar_options import bar_option, listing_measures, rule_options
from warden.cli.options import (
    INPUT,
    OUTPUT,
    by_position_option,
    column_options,
    one_thread,
    reading_options,
    take_reading,
)
from warden.cli.output import json_option
from warden.cli.output_files import check_destinations, write_rows
from warden.cli.results import checks_of, finish
from warden.core.rule import DecisionRule
from warden.core.verdict import Bar
from warden.measures.summary import MeasureSummary, Miss, ScoreSummary
from warden.outcomes import Failed, UsageError
from warden.progress import progress
from warden.text import pluralize

if TYPE_CHECKING:
    from warden.data.dataset import Joined
    from warden.measures.registry import Quantity, Registry
    from warden.measures.summary import LabelFigures

_EXAMPLES = """\b
With --baseline, put delta_ before any measure for new minus old.
A condition is like 'gold=hold and latency>800', or is a jq expression.
Your own @warden.metric functions are found in the project's lib/, or with --metrics.

\b
Examples:
  warden score gold.csv predictions.csv --bar 'macro_f1>=0.85'
  warden score gold.jsonl new.jsonl --baseline old.jsonl --bar 'delta_macro_f1>=-0.01'
  warden score judged.csv --range stars=1:5 --bar 'mean[stars]>=4'
  warden score gold.csv replies.csv --cluster conversation --measure 'p90[latency]' \\
      --bar 'rate[gold=hold among predicted=send]<=0.01' \\
      --bar 'rate[predicted=send among gold=send]>=0.6'
"""


def _measures() -> "Registry":
    from warden.measures import families  # noqa: F401  (registers them)
    from warden.measures.registry import METRICS

    return METRICS


@click.command(
    "score", cls=listing_measures(_measures), epilog=_EXAMPLES, short_help="Score predictions against gold labels."
)
@click.argument("gold", type=INPUT, metavar="[GOLD]")
@click.argument("predictions", type=INPUT, required=False, metavar="FILE")
@bar_option("'macro_f1>=0.85'")
@click.option("--measure", "names", multiple=True, metavar="MEASURE", help="Also show this measure, with no bar.")
@rule_options
@click.option("--baseline", type=INPUT, metavar="OLD_PREDICTIONS", help="Compare with these, row by row.")
@click.option("--model-labels", type=INPUT, help="A second model's labels of the whole pool, to save people's.")
@click.option("--misses", type=OUTPUT, help="Write the wrong rows to this file.")
@click.option("--show", metavar="COLUMN", help="Give each wrong row's text from this column, in every output.")
@click.option("--weights", metavar="COLUMN", help="How many rows of the population each row stands for.")
@click.option(
    "--range",
    "ranges",
    multiple=True,
    metavar="COLUMN=LOW:HIGH",
    help="The values that a numeric column can have, which bounds on its mean need. Repeat it for more.",
)
@click.option("--metrics", "metric_files", multiple=True, type=INPUT, help="A Python file of @warden.metric functions.")
@column_options
@click.option("--probability-column", metavar="COLUMN", help="A label's probability, or a map by label.")
@reading_options
@by_position_option
@json_option
def command(
    gold: Path,
    predictions: Path | None,
    baseline: Path | None,
    bars: tuple[str, ...],
    names: tuple[str, ...],
    ranges: tuple[str, ...],
    metric_files: tuple[Path, ...],
    misses: Path | None,
    html: Path | None,
    as_json: bool,
    **options: Any,
) -> int:
    """Score the predictions in FILE against GOLD, matching rows by id.

    Each is JSON Lines, JSON, CSV, TSV, Parquet or xlsx. Without GOLD, FILE holds every column; rates and means need no
    gold at all. With no bar it only measures, and exits 0.
    """
    one_thread()
    from warden.measures import describe_score
    from warden.measures.assemble import join
    from warden.measures.score import Score

    parsed, asked = _asked(bars, names, metric_files, has_baseline=baseline is not None)
    check_destinations({"--misses": misses, "--html": html}, [gold, predictions, baseline, options["model_labels"]])
    reading = take_reading(options)
    rule = DecisionRule(**{name: options.pop(name) for name in ("min_n", "confidence", "planned_n")})
    with progress("scoring"):
        score = Score(
            data := join(gold, predictions, reading, baseline=baseline, range=_ranges(ranges), **options), rule
        )
        checks, asked = checks_of(score, parsed), [(each.resolved(data), comparison) for each, comparison in asked]
        _refuse_figures_without_bars(data, asked)
        labels = score.per_label if misses or _wants_labels(data, [each for each, _ in asked]) else None
        summary = describe_score.score_summary(
            data, rule, labels, {label for each in checks for label in each.verdicts[0].failing}
        )
        measures = _others(data, rule, asked)
        if misses:
            kept = [True] * 4 + [
                data.by is not None,
                options["show"] is not None,
                bool(data.columns.predictions.failures),
            ]
            header = _kept(kept, ["id", "gold", "predicted", "absent", "group", "text", "failure"])
            write_rows("--misses", misses, score.misses(), header, lambda miss: [_kept(kept, _cells(miss))])
    return finish(
        f"{predictions.name} against {gold.name}" if predictions else gold.name,
        checks,
        [summary, *measures],
        document=partial(_document, data, rule, summary, labels, measures, asked) if as_json else None,
        html=html,
        written=[f"misses: {misses} ({pluralize(summary.miss_count, 'row')})"] if misses else [],
    )


def _asked(
    bars: Sequence[str], names: Sequence[str], files: Sequence[Path], *, has_baseline: bool
) -> tuple[list[Bar], list[tuple["Quantity", str]]]:
    """Read the bars, and every measure with the direction of its bar. A mistake is refused before any file is read."""
    from warden.cli.custom_metrics import load_metrics

    registry, measures = (
        _measures(),
        [*((bar.measure, bar.comparison) for bar in map(Bar.parse, bars)), *((name, "") for name in names)],
    )
    load_metrics(files, [name for name, _ in measures])
    asked = [(registry.parse(name), comparison) for name, comparison in measures]
    for quantity, _ in asked:
        if quantity.delta and not has_baseline:
            raise UsageError(f"{quantity.name} compares with old predictions. Name their file with --baseline.")
    return list(map(registry.bar, bars)), asked


def _refuse_figures_without_bars(data: "Joined", asked: Sequence[tuple["Quantity", str]]) -> None:
    """On sealed rows, refuse a `--measure` by which the caller could choose a threshold or a column."""
    from warden.core.choices import Looks
    from warden.measures.sealed_figures import sealed_figure

    figures = [(figure, comparison) for each, comparison in asked if (figure := sealed_figure(each, data))]
    with_a_bar = {figure.selection for figure, comparison in figures if comparison}
    if problem := Looks([figure for figure, _ in figures], with_a_bar=with_a_bar).without_a_bar():
        raise UsageError(problem)


def _ranges(given: Sequence[str]) -> dict[str, str]:
    ranges: dict[str, str] = {}
    for text in given:
        column, _, limits = text.rpartition("=")
        if not column.strip():
            raise UsageError(f"--range {text!r} needs a column and its limits, as in --range stars=1:5.")
        if ranges.setdefault(column.strip(), limits) != limits:
            raise UsageError(f"--range gives {column.strip()} two ranges. Keep one.")
    return ranges


def _wants_labels(data: "Joined", asked: Sequence["Quantity"]) -> bool:
    """Whether to show the table of labels.

    The table of labels is left out where the answers are asked about only as numbers, rankings or objects.
    """
    why = data.columns.gold.why_no_labels or data.columns.predictions.why_no_labels
    if why is not None and not asked:
        raise Failed(str(why), remedy="For answers that are not labels, or for a rate or a mean, name a --measure.")
    if not asked or any(each.metric.of_labels for each in asked):
        return True
    return data.columns.has_labels and not any(each.metric.reads_answers for each in asked)


def _others(data: "Joined", rule: DecisionRule, asked: Sequence[tuple["Quantity", str]]) -> list[MeasureSummary]:
    """The measures that a score's own summary does not show, each once."""
    from warden.measures.classification import HEADLINE
    from warden.measures.describe_score import measure_summary

    found: dict[str, MeasureSummary] = {}
    for quantity, comparison in asked:
        is_in_table = quantity.metric.of_labels and quantity.argument is not None and comparison
        if quantity.name not in found and quantity.metric not in HEADLINE and not is_in_table:
            found[quantity.name] = measure_summary(data, quantity, rule, comparison)
    return list(found.values())


def _document(
    data: "Joined",
    rule: DecisionRule,
    summary: ScoreSummary,
    labels: "list[LabelFigures] | None",
    measures: Sequence[MeasureSummary],
    asked: Sequence[tuple["Quantity", str]],
) -> dict[str, Any]:
    from warden.measures.describe_score import group_figures
    from warden.measures.engine import figure

    deltas = {f"delta_{name}": each for name, each in summary.baseline.deltas.items()} if summary.baseline else {}
    others = {each.name: figure(data, each, rule, comparison) for each, comparison in reversed(asked)}
    return msgspec.structs.asdict(summary) | {
        "metrics": others | summary.metrics | deltas,
        "per_label": labels or [],
        "groups": [] if labels is None else group_figures(data, rule),
        "measures": measures,
    }


def _cells(miss: Miss) -> list[str]:
    absent = "yes" if miss.predicted is None and not miss.failure else ""
    optional = [cell or "" for cell in (miss.group, miss.text, miss.failure)]
    return [miss.id, "|".join(miss.gold), "|".join(miss.predicted or ()), absent, *optional]


def _kept(kept: list[bool], cells: list[str]) -> list[str]:
    return [cell for cell, keep in zip(cells, kept, strict=True) if keep]
