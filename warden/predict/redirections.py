"""Finds the files that take a run's or a server's output, as in `warden run > out.txt` or `| tee out.txt`."""

import os
from contextlib import suppress
from pathlib import Path


def redirected_files(server: int | None) -> set[Path]:
    """Return the files that are open only for writing in this process, its parents, their pipelines or a server."""
    import psutil

    family = [own := psutil.Process(), *own.parents()]
    ids, groups = {process.pid for process in family} | {server}, set()
    for process in family:
        with suppress(OSError):
            groups.add(os.getpgid(process.pid))
    found: set[Path] = set()
    for pid in psutil.pids():
        with suppress(OSError, psutil.Error):
            if pid in ids or os.getpgid(pid) in groups:
                for file in psutil.Process(pid).open_files():
                    if getattr(file, "mode", "w" if file.fd in (1, 2) else "r") in ("w", "a"):  # macOS gives no mode
                        found.add(Path(file.path))
    return found
