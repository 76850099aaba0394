"""`warden run`: run plans, and record their results."""

import os
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path

import click

from warden.cli.completion import complete_selector
from warden.cli.output import OutputError, json_option, print_error, print_json, print_text
from warden.cli.report_options import report_options
from warden.config.project import find_project
from warden.outcomes import UsageError
from warden.record.base import read_base
from warden.runner.execution.launch import launch
from warden.runner.execution.reporting import Reporting
from warden.runner.plans.discovery import find_plans, named_documents, select
from warden.runner.plans.schedule import Options, prepare

EXAMPLES = """\b
Examples:
  warden run                    every plan
  warden run 25                 plan 25, after what it requires
  warden run phase:api --strict
  warden run --failed --pdb     what did not pass, stopping in the debugger
  warden run --changed main     what the work since main can affect
  warden run 25 -- -k recall    pytest's own options go after --
"""


_ONLY_PRINT = ("-h", "--help", "-V", "--version", "--markers", "--fixtures")
_AS_OURS = {"--pdb": "--pdb", "-s": "-s", "--capture=no": "-s", "--lf": "--failed", "--last-failed": "--failed"}


class _WithPytestArguments(click.Command):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        end = args.index("--") if "--" in args else len(args)
        ours, theirs, rest = args[:end], [], iter(args[end + 1 :])
        for argument in rest:  # xdist's options mean the same after the --, except that Warden does the dividing
            name, equals, _ = argument.partition("=")
            whole = [argument, *([next(rest, "")] if name in ("-n", "--tx", "--dist") and not equals else [])]
            if name == "--tx" or re.fullmatch(r"-n(\d*|auto)", name):
                ours += whole
            elif argument in _AS_OURS:
                ours.append(_AS_OURS[argument])
            elif name not in ("--dist", "-d"):
                theirs += whole
        ctx.meta["pytest_args"] = theirs
        return super().parse_args(ctx, ours)


@click.command("run", cls=_WithPytestArguments, epilog=EXAMPLES)
@click.argument("selectors", nargs=-1, shell_complete=complete_selector)
@click.option(
    "--destructive",
    "--yes",
    "--force",
    "destructive",
    is_flag=True,
    help="Run destructive plans on DATABASE_URL, if `scratch` lists it.",
)
@click.option("--failed", is_flag=True, help="Run the plans that did not pass when they last ran.")
@click.option("--changed", metavar="REF", help="Run the plans that the changes since the git REF can affect.")
@click.option("--pdb", "debug", is_flag=True, help="Stop in the debugger at each failure, with no time limit.")
@click.option("-s", "show_output", is_flag=True, help="Show what plans print as it comes, with secrets masked.")
@click.option("--strict", is_flag=True, help="Stop at the first failure.")
@click.option("--require-verdict", is_flag=True, help="Exit 4 if any check is undecided.")
@click.option("--release", is_flag=True, help="Run every plan, and require a verdict.")
@click.option("--push-seals", is_flag=True, help="With --release: push each use of sealed rows before it takes place.")
@click.option("--tier", "tiers", multiple=True, metavar="TIER", help="Run only this tier's plans. Can be repeated.")
@click.option("--base", default="", metavar="REF", help="Hold contracts to their FILE SCOPE, for changes since REF.")
@click.option("--write-evidence", is_flag=True, help="Rewrite the EVIDENCE lines of contracts.")
@click.option("--update-snapshots", is_flag=True, help="Write the schema snapshots that are missing or differ.")
@click.option("--keep-database", is_flag=True, help="Leave the throwaway Postgres running, and say how to reach it.")
@click.option(
    "-n", "workers", default="0", metavar="N", help="Run chains of plans on N workers; `auto` for those that save time."
)
@click.option(
    "--tx", "remote", multiple=True, metavar="SPEC", help="Add a pytest-xdist worker, as ssh=HOST//chdir=ROOT."
)
@click.option("--shard", metavar="I/N", help="Run the I-th of N parts, for `warden merge` to join.")
@report_options
@json_option
@click.pass_context
def command(
    context: click.Context,
    selectors: tuple[str, ...],
    destructive: bool,
    failed: bool,
    changed: str | None,
    debug: bool,
    show_output: bool,
    strict: bool,
    require_verdict: bool,
    release: bool,
    push_seals: bool,
    tiers: tuple[str, ...],
    base: str,
    write_evidence: bool,
    keep_database: bool,
    update_snapshots: bool,
    workers: str,
    remote: tuple[str, ...],
    shard: str | None,
    against: str | None,
    verbose: bool,
    as_json: bool,
) -> int:
    """Run plans and give the verdict.

    A selector is a plan's number, the start of its name, phase:FOLDER, or the path of a plan or contract.

    Exits 0 if nothing failed, 1 if a check failed or broke, 2 on a wrong call, 3 if the set-up is refused,
    and 4 if there is no verdict.
    """
    if release and (selectors or tiers):
        raise UsageError("--release runs every plan, so it takes no selector and no --tier.")
    narrowing = "--changed" if changed is not None else "--failed" if failed else ""
    if release and narrowing:
        raise UsageError(f"--release runs every plan, so it takes no {narrowing}.")
    if release and debug:
        raise UsageError("--release takes no --pdb, since a person in the debugger can change what a check sees.")
    if shard and narrowing:
        raise UsageError(f"{narrowing} goes by the runs that one machine has stored, so it can't be split by --shard.")
    if (debug or show_output) and (remote or (_workers(workers) or 0) > 1):
        raise UsageError(f"{'--pdb' if debug else '-s'} needs the plans to run here, one at a time. Drop -n and --tx.")
    if push_seals and not release:
        raise UsageError("--push-seals logs the uses that a release makes, so it needs --release.")
    pytest_args = context.meta["pytest_args"]
    if asked := [argument for argument in pytest_args if argument in _ONLY_PRINT]:
        raise UsageError(f"With {asked[0]}, pytest runs no check. To see what it prints: pytest {asked[0]}")
    base_run = None if against is None else read_base(against)
    named = named_documents(selectors)
    project = find_project(Path.cwd(), anywhere=bool(named))
    plans = find_plans(project, named)
    if release:  # every process of the release reads these, in data/seal.py and data/seal_remote.py
        from warden.data.seal import RELEASE_ID, new_release_id

        os.environ[RELEASE_ID] = new_release_id(plan.path for plan in plans)
        os.environ["WARDEN_PUSH_SEALS"] = "1" if push_seals else ""
    options = Options(
        destructive=destructive,
        strict=strict,
        release=release,
        require_verdict=require_verdict,
        tiers=tiers,
        base=base,
        shard=None if shard is None else _shard(shard),
        write_evidence=write_evidence,
        keep_database=keep_database,
        debug=debug,
        update_snapshots=update_snapshots,
    )
    wanted = plans if release else select(selectors, plans)
    if narrowing:
        from warden.runner.changes.plan_selection import narrow

        wanted, notes, reason = narrow(project, plans, wanted, options, changed)
        schedule = prepare(project, plans, wanted, options)
        schedule = replace(schedule, notes=[*schedule.notes, *notes], narrowed=reason)
    else:
        schedule = prepare(project, plans, wanted, options)
    echo = partial(_echo, err=as_json) if debug or show_output else None
    reporting = Reporting(partial(_show, err=as_json), verbose, base_run, echo)
    run = launch(schedule, wanted, pytest_args, reporting, workers=0 if echo else _workers(workers), remote=remote)
    if as_json:
        with _despite_lost_output():
            print_json(run)
    return run.exit


def _shard(given: str) -> tuple[int, int]:
    parts = re.fullmatch(r"([0-9]{1,6})/([0-9]{1,6})", given)
    if not parts or not 1 <= int(parts[1]) <= int(parts[2]):
        raise UsageError(f"--shard takes I/N, with I from 1 to N, as in 2/3; not {given!r}.")
    return int(parts[1]), int(parts[2])


def _workers(given: str) -> int | None:
    if given == "auto":
        return None
    if not (given.isdecimal() and len(given) < 4):
        raise UsageError(f"-n takes a number of workers, or auto, not {given!r}.")
    return int(given)


def _show(lines: Iterable[str], *, err: bool) -> None:
    _echo("\n".join(lines) + "\n", err=err)


def _echo(text: str, *, err: bool) -> None:
    with _despite_lost_output():
        print_text(text, err=err)


@contextmanager
def _despite_lost_output() -> Iterator[None]:
    """Report a failure to print, and carry on.

    The run and its record go on, and the exit code stays the one that the record has.
    """
    try:
        yield
    except OutputError as error:
        print_error(error, as_json=False)
