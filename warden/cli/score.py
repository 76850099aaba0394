"""`warden score`: measure a file of predictions against a file of gold labels."""

import csv
import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import click
import msgspec

from warden.cli.output import json_option, print_json, print_lines
from warden.labels.options import Blank, Reading
from warden.outcomes import WrongCall
from warden.record.conclusion import conclude
from warden.record.model import Check
from warden.report import terminal
from warden.report.figures import score_lines
from warden.scoring.summary import Miss
from warden.text import counted, one_line
from warden.verdict import Bar, Rule

_INPUT = click.Path(exists=True, dir_okay=False, path_type=Path)
_EXAMPLES = """\b
Examples:
  warden score gold.csv predictions.csv
  warden score gold.jsonl predictions.jsonl --by workspace --min-n 500 \\
      --bar 'macro_f1>=0.85' --bar 'recall[billing]>=0.9' --misses misses.csv
"""


@click.command("score", epilog=_EXAMPLES, short_help="Score predictions against gold labels.")
@click.argument("gold", type=_INPUT)
@click.argument("predictions", type=_INPUT)
@click.option(
    "--bar",
    "bars",
    multiple=True,
    metavar="BAR",
    help="A bar such as 'macro_f1>=0.85', on macro_f1, min_recall, micro_f1, accuracy, recall[LABEL], "
    "precision[LABEL] or f1[LABEL]. Repeat it for more.",
)
@click.option("--min-n", type=click.IntRange(min=1), metavar="N", help="The fewest rows, in each group, to decide on.")
@click.option("--by", metavar="COLUMN", help="The column of either file that holds each row's group.")
@click.option("--each", is_flag=True, help="Judge every group as well as the pooled rows.")
@click.option("--misses", type=click.Path(dir_okay=False, path_type=Path), help="Write the wrong rows to this file.")
@click.option("--id", metavar="COLUMN", help="The id column. Any COLUMN may be a jq expression.")
@click.option("--gold-column", metavar="COLUMN", help="The column of gold labels.")
@click.option("--predicted-column", metavar="COLUMN", help="The column of predicted labels.")
@click.option("--labels", metavar="A,B,...", help="Declare every label that the gold may use.")
@click.option("--separator", metavar="TEXT", help="What stands between several labels in one cell.")
@click.option("--blank", type=click.Choice(["unlabelled", "none"]), help="What a blank gold cell means.")
@click.option("--ignore-case", is_flag=True, help="Take labels that differ only in case as one.")
@click.option("--encoding", metavar="NAME", help="The files' encoding, if it isn't UTF-8.")
@json_option
def command(
    gold: Path,
    predictions: Path,
    bars: tuple[str, ...],
    min_n: int | None,
    misses: Path | None,
    labels: str | None,
    separator: str | None,
    blank: Blank | None,
    ignore_case: bool,
    encoding: str | None,
    as_json: bool,
    **choices: Any,
) -> int:
    """Score PREDICTIONS against GOLD. Each is a JSON Lines, JSON, CSV, TSV or xlsx file, with an id on every row.

    With no bar it only measures, and exits 0.
    """
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # starting its threads slows numpy's import, for no gain here
    from warden.labels.spelling import declared_labels
    from warden.scoring.bars import check_bar
    from warden.scoring.score import read_and_score

    rule = Rule(min_n=min_n, min_n_option="--min-n 500")
    parsed = [Bar.parse(bar) for bar in bars]
    for bar in parsed:
        check_bar(bar)
        rule.required_rows()
    if misses:
        _check_destination(misses, [gold, predictions])
    declared = None if labels is None else declared_labels(next(csv.reader([one_line(labels)], skipinitialspace=True)))
    reading = Reading(
        separator=separator,
        blank=blank,
        ignore_case=ignore_case,
        encoding=encoding,
        labels=declared,
        from_command_line=True,
    )
    score = read_and_score(gold, predictions, reading, rule, **choices)
    checks = [Check.of(score.judge(bar)) for bar in parsed]
    conclusion = conclude(checks) if checks else None
    if misses:
        _write_misses(misses, score.misses(), grouped=score.by is not None)
    exit_code = conclusion.exit if conclusion else 0
    if as_json:
        from warden.scoring.describe import group_figures

        whole = msgspec.structs.replace(score.summary(), per_label=score.per_label, groups=group_figures(score))
        verdicts = [verdict for check in checks for verdict in check.verdicts]
        verdict = conclusion.verdict if conclusion else None
        print_json(msgspec.structs.asdict(whole) | {"checks": verdicts, "verdict": verdict, "exit": exit_code})
        return exit_code
    lines = list(score_lines(score.summary()))
    if misses:
        lines += ["", one_line(f"misses: {misses} ({counted(score.summary().miss_count, 'row')})")]
    if conclusion:
        lines += ["", *(line for check in checks for line in terminal.check_lines(check))]
        lines += ["", terminal.verdict_line(conclusion, checks)]
    print_lines(lines)
    return exit_code


def _check_destination(path: Path, inputs: list[Path]) -> None:
    if os.path.exists(path) and any(map(path.samefile, inputs)):
        raise WrongCall(f"--misses {path} would overwrite an input file. Name another.")
    if path.suffix.lower() not in (".csv", ".tsv", ".jsonl", ".json"):
        raise WrongCall(f"--misses {path}: end the name in .csv, .tsv, .jsonl or .json, to choose the format.")


def _write_misses(path: Path, misses: Iterable[Miss], *, grouped: bool) -> None:
    suffix = path.suffix.lower()
    try:
        if suffix == ".json":
            path.write_bytes(msgspec.json.encode(list(misses)) + b"\n")
        elif suffix == ".jsonl":
            with path.open("wb") as binary:
                binary.writelines(msgspec.json.encode(miss) + b"\n" for miss in misses)
        else:
            with path.open("w", encoding="utf-8-sig", newline="") as text:  # Excel needs the mark to read UTF-8
                width = 5 if grouped else 4
                writer = csv.writer(text, delimiter="," if suffix == ".csv" else "\t", quoting=csv.QUOTE_ALL)
                writer.writerow(["id", "gold", "predicted", "absent", "group"][:width])
                writer.writerows(_cells(miss)[:width] for miss in misses)
    except OSError as error:
        raise WrongCall(f"--misses {path} can't be written: {error.strerror}.") from None


def _cells(miss: Miss) -> list[str]:
    absent = "yes" if miss.predicted is None else ""
    cells = map(one_line, [miss.id, "|".join(miss.gold), "|".join(miss.predicted or ()), absent, miss.group or ""])
    return [f"'{cell}" if cell.startswith(("=", "+", "-", "@")) else cell for cell in cells]  # not as a formula
