"""Runs one markdown plan's script, and follows its log and its results as they grow."""

import os
import re
import subprocess
import sys
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import partial
from pathlib import Path

from warden.outcomes import WardenError
from warden.probes.capture import Capture, wait_for_filters
from warden.probes.command import OUTPUT_LIMIT
from warden.probes.processes import stop

_LONGEST_LINE = 2**24
_POLL_SECONDS = 0.02


class _Tail:
    """The whole lines that a file has gained."""

    def __init__(self, path: Path) -> None:
        self.descriptor = os.open(path, os.O_RDWR | os.O_CREAT | os.O_APPEND, 0o600)
        self.offset = 0
        self.problem = ""

    def size(self) -> int:
        return os.fstat(self.descriptor).st_size

    def append(self, data: bytes) -> None:
        try:
            while data and self.size() <= OUTPUT_LIMIT:
                data = data[os.write(self.descriptor, data) :]
        except OSError as error:
            self.problem = f"The plan's output could not be kept: {error.strerror}."

    def gained(self, *, last: bool) -> bytes:
        if (size := self.size()) < self.offset:
            self.offset = 0
            self.problem = "The plan emptied its own log, which may lose results. Write >> where it has >."
        data = os.pread(self.descriptor, min(size - self.offset, _LONGEST_LINE), self.offset)
        if not last or len(data) == _LONGEST_LINE:
            data = data[: data.rfind(b"\n") + 1] or (data if len(data) == _LONGEST_LINE else b"")
        self.offset += len(data)
        return data


def run_script(
    command: str,
    environment: Mapping[str, str],
    take: Callable[[list[bytes], bytes], None],
    failed_late: Callable[[str], None],
    *,
    reads_own_log: bool,
) -> int:
    """Returns bash's status. `take` gets the new entries and the new text of the log.

    Output goes through a pipe, since `> /dev/stderr` would empty a file. But a plan that reads its own log must find
    its latest line there, so it writes to the file directly.
    """
    log, results = _Tail(Path(environment["WARDEN_LOG"])), _Tail(Path(environment["WARDEN_RESULTS"]))
    capture = Capture(0, log.append)

    def follow(*, last: bool = False) -> None:
        """Take all that has come so far."""
        behind = max(log.size() - log.offset, results.size() - results.offset) if log.size() <= OUTPUT_LIMIT else 0
        for _ in range(1 + 2 * (behind // _LONGEST_LINE)):
            printed = log.gained(last=last)
            take(results.gained(last=last).split(b"\n")[:-1], printed)

    try:
        with capture.starting() as pipe:
            output = log.descriptor if reads_own_log else pipe
            held = [pipe] if reads_own_log else []  # so that the pipe still shows when the plan's filters end
            bash = subprocess.Popen(
                ["bash", "-c", command], env=environment, stdout=output, stderr=output, pass_fds=held
            )
    except OSError as error:
        raise WardenError(f"bash did not start: {error.strerror}.") from None
    try:
        while bash.returncode is None:
            with suppress(subprocess.TimeoutExpired):
                bash.wait(_POLL_SECONDS)
            capture.size()
            follow()
            if log.size() > OUTPUT_LIMIT:
                raise WardenError(
                    f"The plan printed over {OUTPUT_LIMIT // 2**20} MiB, and was stopped. Send that to a file."
                )
        wait_for_filters([capture])
    finally:
        stop(bash)
        capture.listen(partial(_pass_on, failed_late))
        follow(last=True)
        os.close(log.descriptor)
        os.close(results.descriptor)
    if log.problem:
        raise WardenError(log.problem)
    return bash.returncode


def _pass_on(failed_late: Callable[[str], None], data: bytes) -> None:
    """Print what the jobs of a finished plan write."""
    with suppress(OSError, ValueError):
        sys.stdout.write(text := data.decode(errors="replace"))
        for line in re.findall(r"(?m)^WARDEN_RESULT fail (.*)", text):
            failed_late(line)
