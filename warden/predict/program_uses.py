"""Hands what a `Program`'s process reports of its uses to the recorder."""

import os
import tempfile
from collections.abc import Mapping

from warden.predict.file_reads import LISTED
from warden.predict.startup import sitecustomize
from warden.predict.use_hooks import Listener


class ProgramUses:
    """The report of one process. Only Python makes one, so what any other program uses is unseen."""

    def __init__(self, program: str, recorder: Listener) -> None:
        self._name = os.path.basename(program)
        self._recorder = recorder
        self._file = tempfile.TemporaryFile("a+b")  # noqa: SIM115
        self._read = 0  # bytes
        self.descriptor = self._file.fileno()

    def variables(self, environment: Mapping[str, str]) -> dict[str, str]:
        """Return the variables that make the process report, given those that it would have had."""
        return {
            sitecustomize.VARIABLE: f"{self.descriptor}:{os.fstat(self.descriptor).st_ino}:{self._name}",
            "PYTHONPATH": os.pathsep.join(filter(None, [sitecustomize.FOLDER, environment.get("PYTHONPATH")])),
        }

    def hand_over(self) -> None:
        """Tell the recorder of what has been reported since the last call."""
        size = os.fstat(self.descriptor).st_size
        if not size:
            self._recorder.ran_command(self._name)
        for line in os.pread(self.descriptor, size - self._read, self._read).split(b"\0")[:-1]:
            self._read += len(line) + 1
            kind, _, name = os.fsdecode(line).partition(" ")
            if kind == "ran":
                self._recorder.ran_command(name)
            elif kind == "imported":
                self._recorder.used_library(name)
            else:
                self._recorder.used_file(name + LISTED if kind == "listed" else name, is_written=kind == "written")
                self._recorder.used_libraries_beside(name)

    def close(self) -> None:
        """Remove the report."""
        self._file.close()
