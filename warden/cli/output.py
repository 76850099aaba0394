"""What every command prints with."""

import os
import re
from collections.abc import Iterable

import click

from warden.config.sealed_words import without_sealed
from warden.outcomes import WardenError
from warden.progress import out_of_the_way
from warden.text import pretty_json, visible

json_option = click.option("--json", "as_json", is_flag=True, help="Print one JSON document and nothing else.")


def print_lines(lines: Iterable[str], *, err: bool = False) -> None:
    """Print lines whose user text is already `visible`. Colour is dropped in a pipe and under NO_COLOR."""
    text = "\n".join(lines)
    if os.environ.get("GITHUB_ACTIONS") == "true":  # its runner obeys these marks in whatever a step prints
        text = re.sub(r"(?m)^([^\S\n]*:)(?=:)|(##)(?=\[)", r"\1\2 ", text)
    with out_of_the_way():
        click.echo(text, err=err, color=False if os.environ.get("NO_COLOR") else None)


def print_json(document: object) -> None:
    with out_of_the_way():
        click.echo(pretty_json(document), nl=False)


def print_error(error: WardenError, *, as_json: bool) -> None:
    message = without_sealed(str(error))
    print_lines([f"warden: {visible(message)}"], err=True)
    if as_json:
        print_json({"error": message, "outcome": error.outcome, "reason": error.reason, "exit": error.exit_code})
