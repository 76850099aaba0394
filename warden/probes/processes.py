"""Stops a command, with all that it started."""

import subprocess
from contextlib import suppress
from typing import Any

_CLEANUP_SECONDS = 1


def stop(process: "subprocess.Popen[Any]") -> None:
    """SIGTERM first, so that traps run. They share the run's process group, so any that escape end with the run."""
    if process.poll() is not None:
        return
    import psutil

    with suppress(psutil.Error):
        family = [psutil.Process(process.pid), *psutil.Process(process.pid).children(recursive=True)]
        for signal in (psutil.Process.terminate, psutil.Process.kill):
            for member in family:
                with suppress(psutil.Error):
                    signal(member)
            with suppress(subprocess.TimeoutExpired):
                process.wait(_CLEANUP_SECONDS)
