"""`warden list`."""

from pathlib import Path

import click
import msgspec

from warden.cli.output import json_option, print_json, print_lines
from warden.config.project import find_project
from warden.outcomes import EXIT_FAILED
from warden.report.sequence import order_lines, sync_order_table
from warden.runner.agenda import Options, arrange
from warden.runner.catalog import find_plans, select
from warden.text import one_line

EXAMPLES = """\b
Examples:
  warden list 25
  warden list --write SEQUENCE.md
"""
_FILE = click.Path(dir_okay=False, path_type=Path)


@click.command("list", epilog=EXAMPLES)
@click.argument("selectors", nargs=-1)
@click.option("--tier", "tiers", multiple=True, metavar="TIER", help="As for `warden run`.")
@click.option("--write", type=_FILE, help="Put the order in this Markdown file, in place of its last one.")
@click.option("--check", type=_FILE, help="Exit 1 if the order in this Markdown file is out of date.")
@json_option
def command(
    selectors: tuple[str, ...], tiers: tuple[str, ...], write: Path | None, check: Path | None, as_json: bool
) -> int:
    """Show the order in which plans would run, and why. Runs nothing."""
    project = find_project(Path.cwd())
    plans = find_plans(project)
    steps = arrange(project, plans, select(selectors, plans), Options(tiers=tiers), may_write=True)
    entries = [step.entry for step in steps]
    broken = [f"{step.entry.path}:{flaw.line}: {flaw.error}" for step in steps if (flaw := step.plan.broken)]
    for path, only_check in ((write, False), (check, True)):
        if path and not broken:
            sync_order_table(path, entries, only_check=only_check)
    if as_json:
        print_json({"plans": msgspec.to_builtins(entries), "broken": broken})
    else:
        print_lines(order_lines(entries))
    if broken:
        print_lines(map(one_line, broken), err=True)
    return EXIT_FAILED if broken else 0
