"""The options that the commands that judge files share."""

import csv
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from warden.labels.options import Reading
from warden.text import one_line
from warden.verdict import Rule

INPUT = click.Path(exists=True, dir_okay=False, path_type=Path)
OUTPUT = click.Path(dir_okay=False, path_type=Path)
Decorator = Callable[[Any], Any]


def _stacked(*options: Decorator) -> Decorator:
    def decorate(command: Any) -> Any:
        for option in reversed(options):
            command = option(command)
        return command

    return decorate


confidence_option = click.option(
    "--confidence", type=float, metavar="C", help="The level of each one-sided bound. The default is 0.95."
)
verdict_options = _stacked(
    click.option(
        "--min-n",
        type=click.IntRange(min=1),
        metavar="N",
        help="The fewest rows, in any group, to decide on. Without --confidence, the value then decides.",
    ),
    confidence_option,
    click.option("--html", type=OUTPUT, metavar="FILE", help="Write the report to this file."),
)
rule_options = _stacked(
    verdict_options,
    click.option("--by", metavar="COLUMN", help="The column that holds each row's group."),
    click.option("--each", is_flag=True, help="Judge every group as well as the pooled rows."),
    click.option("--cluster", metavar="COLUMN", help="Rows that share a value here are not independent."),
)
labels_option = click.option("--labels", metavar="A,B,...", help="Declare every label that the gold may use.")
file_options = _stacked(
    click.option("--id", metavar="COLUMN", help="The id column. Any COLUMN may be a jq expression."),
    click.option("--separator", metavar="TEXT", help="What stands between several labels in one cell."),
    click.option("--ignore-case", is_flag=True, help="Take labels that differ only in case as one."),
    click.option("--encoding", metavar="NAME", help="The files' encoding, if it isn't UTF-8."),
)
reading_options = _stacked(
    file_options,
    labels_option,
    click.option("--blank", type=click.Choice(["unlabelled", "none"]), help="What a blank gold cell means."),
)


def one_thread() -> None:
    """Call it before numpy loads: starting OpenBLAS's threads slows that import, for no gain here."""
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")


def listed(text: str | None) -> list[str] | None:
    """'a,b', or '"a,b",c'."""
    if text is None:
        return None
    return [name.strip() for name in next(csv.reader([one_line(text)], skipinitialspace=True))]


def take_rule(options: dict[str, Any]) -> Rule:
    return Rule(min_n=options.pop("min_n"), confidence=options.pop("confidence"))


def take_reading(options: dict[str, Any]) -> Reading:
    from warden.labels.spelling import declared_labels

    taken = {name: options.pop(name, None) for name in ("separator", "blank", "ignore_case", "encoding")}
    return Reading(**taken, labels=declared_labels(listed(options.pop("labels", None))), from_command_line=True)
