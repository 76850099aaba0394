"""Checks on what a command does."""

import os
import shlex
import subprocess
from collections.abc import Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

from warden.config.redaction import keep_secrets_of_plan
from warden.core import assertions, disclosure
from warden.outcomes import UsageError, WardenError
from warden.probes.capture import Capture, pipe_name, wait_for_filters
from warden.probes.fixed_conditions import fixed_condition
from warden.probes.probe import Probe, brief
from warden.probes.processes import stop
from warden.probes.psql_errors import names_psql, sql_errors
from warden.probes.script_watch import IF_MEANT, place_of_script, watching
from warden.probes.value import Value

OUTPUT_LIMIT = 256 * 2**20
_STRICT_BASH = ("bash", "-euo", "pipefail", "-c")
_STRICT_SUBSTITUTIONS = "shopt -s inherit_errexit 2>/dev/null || true; "  # from bash 4.4
_CANNOT_RUN = (126, 127)


@dataclass(eq=False)
class Finished(Probe):
    """A command that has ended.

    Attributes:
        exit_code: Its exit code. A signal's number is negative.
        stdout: Its output, without the last newlines.
        stderr: Its error output, without the last newlines.
    """

    exit_code: Value
    stdout: Value
    stderr: Value


class Command:
    """The `command` fixture, which checks what commands do. They start at the project's root."""

    def __init__(self, root: Path) -> None:
        self._root = root

    def run(
        self,
        command: str | Sequence[str | Path],
        *,
        exit_code: int | None = 0,
        input: str = "",
        env: Mapping[str, str] | None = None,
        timeout: float | None = None,
    ) -> Finished:
        """Run a command and assert on its exit code, so that a crash never satisfies `lacks`.

        Args:
            command: A list is a program and its arguments, and meets no shell. A string is a bash script that stops
                at any error.
            exit_code: The exit code to require. None allows any, and asserts nothing.
            input: Its standard input.
            env: Variables to add to the plan's.
            timeout: How many seconds it may take.

        Returns:
            Its exit code and output, to assert on.

        Raises:
            Failed: The exit code is another.
            WardenError: It, or a command in the script, could not start; or it ran out of time.

        Example:
            >>> assert command.run("echo pending >&2; exit 2", exit_code=2).stderr.contains("pending")
        """
        is_script = isinstance(command, str)
        typed = str(command) if is_script else shlex.join(map(str, command))
        if not typed.strip():
            raise UsageError("The command is empty.")
        if is_script and (fixed := fixed_condition(typed)):
            raise UsageError(fixed.problem)
        subject = f"`{brief(typed)}`"
        keep_secrets_of_plan(env)
        environment = {**os.environ, **(env or {})}
        with watching() as watch:
            arguments = [*_STRICT_BASH, _STRICT_SUBSTITUTIONS + typed] if is_script else list(map(str, command))
            if place := place_of_script(arguments[:1], arguments):
                arguments[place] = watch.script(arguments[place])
            code, raw_stdout, raw_stderr = run_to_end(
                arguments, typed, environment, cwd=self._root, input=input, seconds=timeout, raw=True
            )
            stdout, stderr = raw_stdout.rstrip("\r\n"), raw_stderr.rstrip("\r\n")
            unseen = watch.unseen_failure(stderr)
            not_found = str(watch.missing or "")
            is_misleading = code == 0 or watch.found_no_match  # else the exit code is that failure's own
            errors = sql_errors(stderr)[watch.psql_failures :] if code == 0 and names_psql(typed) else []
        if exit_code is not None and code != exit_code:
            said = disclosure.outputs(stdout=stdout, stderr=stderr)
            raise assertions.failed(f"exit code of {subject}", str(code), str(exit_code), **said)
        if exit_code not in _CANNOT_RUN and (not_found or (is_script and code in _CANNOT_RUN)):
            cause = brief(not_found or stderr.strip())
            raise WardenError(
                f"{subject} did not run all of its commands: {cause}",
                remedy="Install the program or correct its name. To ask whether one exists, use `command -v`.",
            )
        if unseen and is_misleading:
            note = f"{unseen}. {IF_MEANT}"
            have, want = f"exit {code} after a failure", "no failure"
            raise assertions.failed(subject, have, want, **disclosure.outputs(stderr=stderr), note=note)
        finished = Finished(
            Value(f"exit code of {subject}", code, asked_for=False),
            Value(f"output of {subject}", stdout, asked_for=False, raw=raw_stdout),
            Value(f"error output of {subject}", stderr, asked_for=False, raw=raw_stderr),
        )
        if errors:
            first = brief(errors[0].partition("\n")[0])
            assertions.opened(finished.stderr, f"the .stderr of {subject}, which exited with 0 after `{first}`")
        return finished if exit_code is None else finished._held(f"exit code of {subject}", str(code), str(exit_code))


class TimedOutCommand(WardenError):
    """A command passed its time limit, and was stopped."""


def run_to_end(
    arguments: Sequence[str],
    typed: str,
    environment: Mapping[str, str],
    *,
    cwd: Path | None = None,
    input: str = "",
    seconds: float | None = None,
    merged: bool = False,
    raw: bool = False,
) -> tuple[int, str, str]:
    """Its exit code, output and error output. `merged` puts both in the first, in the order of printing.

    Their last newlines are dropped, as the shell drops them, unless `raw` is given.
    """
    subject = f"`{brief(typed)}`"
    out, err = Capture(OUTPUT_LIMIT), Capture(OUTPUT_LIMIT)
    try:
        with out.starting() as stdout, err.starting() as stderr:
            process = subprocess.Popen(
                arguments,
                cwd=cwd,
                env=environment,
                stdin=subprocess.PIPE,
                stdout=stdout,
                stderr=stdout if merged else stderr,
            )
    except (OSError, ValueError) as error:
        raise WardenError(f"{subject} could not start: {getattr(error, 'strerror', error)}.") from None
    assert process.stdin
    own_input = pipe_name(process.stdin.fileno())
    with closing(out), closing(err):
        try:
            process.communicate(input.encode(), timeout=seconds)
        except subprocess.TimeoutExpired:
            raise TimedOutCommand(f"{subject} passed its time limit of {seconds:g} s, and was stopped.") from None
        finally:
            stop(process)
        wait_for_filters([out, err], own_input)
        return process.returncode, _text(out, subject, raw), _text(err, subject, raw)


def _text(capture: Capture, subject: str, raw: bool) -> str:
    printed, size = capture.read()
    if size > OUTPUT_LIMIT:
        raise WardenError(f"{subject} printed more than {OUTPUT_LIMIT // 2**20} MiB. Filter its output.")
    return printed.decode(errors="replace").rstrip("" if raw else "\r\n")
