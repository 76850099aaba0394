"""The `warden` command: finds the subcommand, and turns Warden's errors into messages and exit codes."""

import atexit
import errno
import gc
import os
import signal
import sys
from collections.abc import Sequence
from contextlib import suppress
from importlib import import_module
from typing import NoReturn

import click

from warden import __version__
from warden.cli.output import OutputError, print_error
from warden.outcomes import EXIT_NO_VERDICT, UsageError, WardenError

# Each is a module of this package with a `command`, imported only when it is called.
COMMANDS = (
    "run",
    "list",
    "score",
    "agree",
    "size",
    "sweep",
    "shadow",
    "gold",
    "report",
    "diff",
    "fetch-base",
    "merge",
    "approve",
    "waive",
    "init",
    "doctor",
    "completion",
)
_JUDGING = ("score", "agree", "sweep", "shadow")  # their checks land in a markdown plan that calls them


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        # Ctrl-C waits for the import, within which it could be lost or become an ImportError.
        mask = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
        try:
            module = import_module(f"warden.cli.{cmd_name.replace('-', '_')}")
        finally:
            signal.pthread_sigmask(signal.SIG_SETMASK, mask)
        command: click.Command = module.command
        return command


@click.group(
    cls=_Commands,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
    epilog="\b\nExamples:\n  warden run 25\n  warden score gold.csv predictions.csv --bar 'macro_f1>=0.85'",
)
@click.version_option(__version__, message="warden %(version)s")
def warden() -> None:
    """Say which acceptance criteria are proven, which are broken, and which can't be judged yet."""


def main(args: Sequence[str] | None = None) -> NoReturn:
    """Run a command, which returns its exit code."""
    gc.set_threshold(100_000)  # a command is mostly imports and reading, which make objects and no garbage
    atexit.register(gc.freeze)  # nor is there any point in collecting at exit
    _open_closed_streams()
    args = sys.argv[1:] if args is None else args
    try:
        _refuse_repeated_flags(warden, list(args))
        sys.exit(warden.main(args, prog_name="warden", standalone_mode=False))
    except click.ClickException as mistake:
        error: WardenError = UsageError(mistake.format_message())
        if "--json" not in args and not os.environ.get("WARDEN_RESULTS"):
            with suppress(OSError):
                mistake.show()
            sys.exit(error.exit_code)
    except (click.Abort, KeyboardInterrupt):
        sys.exit(EXIT_NO_VERDICT)
    except WardenError as explained:
        error = explained
    except OSError as cause:  # from what click prints itself, such as --help
        if cause.errno not in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG) or cause.filename:
            raise
        error = OutputError(cause)
    if args and args[0] in _JUDGING and os.environ.get("WARDEN_RESULTS"):
        from warden.runner.formats.markdown.result_file import forward_error_to_parent_plan

        forward_error_to_parent_plan(f"warden {args[0]}", error)
    print_error(error, as_json="--json" in args)
    sys.exit(error.exit_code)


def _open_closed_streams() -> None:
    """After `>&-`, Python has no stream there, and the next file to be opened would take that stream's number."""
    for name, mode in (("stdin", "r"), ("stdout", "w"), ("stderr", "w")):
        if getattr(sys, name) is None:
            setattr(sys, name, open(os.devnull, mode))  # noqa: SIM115


def _refuse_repeated_flags(command: click.Command, args: list[str]) -> None:
    """Raise click's UsageError if an option that takes one value is given twice, as click would keep only the last."""
    context = click.Context(command, resilient_parsing=True)
    _, rest, given = command.make_parser(context).parse_args(list(args))
    for option in given:
        if isinstance(option, click.Option) and not (option.multiple or option.is_flag) and given.count(option) > 1:
            raise click.UsageError(f"{max(option.opts, key=len)} is given {given.count(option)} times. Give it once.")
    if isinstance(command, click.Group) and rest and (inner := command.get_command(context, rest[0])):
        _refuse_repeated_flags(inner, rest[1:])
