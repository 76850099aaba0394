"""A command that speaks JSON Lines as a classifier. Rows reach it on standard input only, and no shell is involved."""

import itertools
import os
import shlex
import shutil
import subprocess
import tempfile
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from warden.config.credentials import is_credential
from warden.config.redaction import keep_if_secret, showable
from warden.outcomes import Unavailable, UsageError
from warden.predict.classifier import MAX_ANSWER, Caller, Classifier, parse_answer, to_json
from warden.predict.dependencies import ENVIRONMENT, PROJECT
from warden.predict.failures import CallFailed
from warden.predict.fingerprint import RECORDING, Fingerprint
from warden.predict.program_uses import ProgramUses
from warden.predict.sources import file_digest
from warden.predict.use_hooks import listener
from warden.probes.processes import stop

_EXIT_SECONDS = 1
_LAST_WORDS = 100_000  # bytes; far more than is shown, so that no secret is cut before it is masked


class Program(Classifier):
    """A command as a classifier.

    It reads `{"id": ..., "text": ...}` a line at a time, and answers each with one line that has the same `id`.

    Args:
        command: The program and its arguments. No shell is involved.
        env: More environment variables for it.

    Raises:
        UsageError: `command` is not a list.

    Example:
        >>> warden.Program(["python", "classify.py"], env={"MODEL": "small"})
        <program python classify.py>
    """

    kind = "program"

    def __init__(self, command: Sequence[str | os.PathLike[str]], *, env: Mapping[str, str] | None = None) -> None:
        if isinstance(command, str | os.PathLike) or not command:
            raise UsageError('Give the program and its arguments as a list, such as ["python", "classify.py"].')
        self._command = list(map(str, command))
        self._env = {name: str(value) for name, value in (env or {}).items()}
        options = zip(self._command, self._command[1:], strict=False)
        assigned = (word.partition("=")[::2] for word in self._command)
        for name, value in (*self._env.items(), *options, *assigned):
            keep_if_secret(name.replace("-", "_"), value)
        # Arguments may hold a key, so only those that come before the first option are shown.
        shown = itertools.takewhile(lambda word: word == "-m" or not word.startswith("-"), self._command[1:3])
        self.name = showable(shlex.join([os.path.basename(self._command[0]), *shown]), 200)

    def prepare(self) -> None:
        if not shutil.which(self._command[0], path=self._env.get("PATH")):
            raise Unavailable(f"There is no program {self._command[0]!r} to run. Build or install it.")

    def identity(self) -> object:
        after = zip(["", *self._command], self._command, strict=False)
        named = (word.partition("=")[::2] if "=" in word else (option, word) for option, word in after)
        words = [word for word, pair in zip(self._command, named, strict=True) if not is_credential(*pair)]
        return [words, sorted(pair for pair in self._env.items() if not is_credential(*pair))]

    def add_to(self, fingerprint: Fingerprint) -> None:
        """Add the whole project and environment, the program, and the places where native code may read."""
        program = shutil.which(self._command[0], path=self._env.get("PATH")) or ""
        fingerprint.uses |= {PROJECT, ENVIRONMENT}
        fingerprint.add("the program", file_digest(Path(program)))
        fingerprint.add(RECORDING, "with the program's own report")
        named = [os.path.abspath(word.rpartition("=")[2]) for word in self._command[1:]]
        fingerprint.named_paths.update(named)
        fingerprint.named_paths.update(os.path.dirname(path) for path in named if path.endswith(".py"))
        fingerprint.named_paths.update(filter(os.path.isabs, self._env.values()))

    def open(self, timeout: float) -> Caller:
        return _Process(self._command, {**os.environ, "PYTHONUNBUFFERED": "1", **self._env})


class _Process(Caller):
    hint = " (the program must flush its output after each line)"

    def __init__(self, command: list[str], environment: dict[str, str]) -> None:
        self._command = command
        self._environment = environment
        self._interrupted = False
        self._numbers = itertools.count(1)
        self._process: subprocess.Popen[bytes] | None = None
        self._uses: ProgramUses | None = None

    def ask(self, request: dict[str, Any]) -> Any:
        """Send a request to the program, and return its answer.

        A row's own id may give its label away, so a serial number stands in unless the plan made it an input.
        """
        request = {"id": str(next(self._numbers)), **request}
        process = self._process or self._start()
        if self._interrupted:  # while it was starting
            stop(process, _EXIT_SECONDS)
        assert process.stdin
        assert process.stdout
        with suppress(BrokenPipeError):
            process.stdin.write(to_json(request) + b"\n")
            process.stdin.flush()
        while (line := process.stdout.readline(MAX_ANSWER + 1)).isspace():
            pass
        if self._uses:
            self._uses.hand_over()
        try:
            if not line:
                raise self._exited(process)
            answer = parse_answer(line)
            if not isinstance(answer, dict) or str(answer.pop("id", None)) != str(request["id"]):
                said = line.decode().strip()
                raise CallFailed(f'the answer must be an object that repeats the "id" it was sent, not: {said}')
        except CallFailed:
            self.close()  # or a stray line would put each later answer on the wrong row
            raise
        return answer

    def interrupt(self) -> None:
        self._interrupted = True
        if process := self._process:
            stop(process, _EXIT_SECONDS)

    def close(self) -> None:
        if process := self._process:
            assert process.stdin
            assert process.stdout
            with suppress(OSError):
                process.stdin.close()
            with suppress(subprocess.TimeoutExpired):
                process.wait(_EXIT_SECONDS)
            stop(process, _EXIT_SECONDS)
            process.stdout.close()
            self._errors.close()
            self._process = None
        if self._uses:
            self._uses.close()
            self._uses = None

    def _start(self) -> "subprocess.Popen[bytes]":
        self._errors = tempfile.TemporaryFile("a+b")  # noqa: SIM115
        if recorder := listener.get():
            self._uses = self._uses or ProgramUses(self._command[0], recorder)
        uses = self._uses
        try:
            self._process = subprocess.Popen(
                self._command,
                env=self._environment | (uses.variables(self._environment) if uses else {}),
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=self._errors,
                pass_fds=[uses.descriptor] if uses else (),
            )
        except (OSError, ValueError) as error:
            self._errors.close()
            raise CallFailed(f"the program could not start: {getattr(error, 'strerror', error)}") from None
        return self._process

    def _exited(self, process: "subprocess.Popen[bytes]") -> CallFailed:
        with suppress(subprocess.TimeoutExpired):
            process.wait(_EXIT_SECONDS)
        size = os.fstat(self._errors.fileno()).st_size
        said = os.pread(self._errors.fileno(), _LAST_WORDS, max(size - _LAST_WORDS, 0)).decode(errors="replace")
        how = "closed its output" if process.returncode is None else f"exited with code {process.returncode}"
        last = said.strip().rpartition("\n")[2]
        return CallFailed(f"the program {how} before it answered: {last}".removesuffix(": "), transient=True)
