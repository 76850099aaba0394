"""Starts the small processes that serve a run's sockets, and that remove them however the run ends."""

import os
import socket
import subprocess
import sys
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path

_LONGEST_FOLDER = 80  # a socket's whole path must fit in about 100 bytes
# Without `site`, Python starts several times as fast, and runs none of the project's start-up hooks.
_RUN_MODULE = "import os, sys; sys.path[:] = sys.argv[2].split(os.pathsep); __import__(sys.argv[1], fromlist='*').main"
# Taken before the project's folders join it. Warden's own comes last, in case only an import hook would find it.
_PATH = os.pathsep.join([*filter(None, sys.path), str(Path(__file__).parents[2])])


def socket_folder(name: str) -> Path:
    """Return a place for a temporary folder of this name, in which Postgres's clients can reach a socket."""
    folder = Path(tempfile.gettempdir(), name)
    # Root's own temporary folder may be closed to the account that the server runs as.
    closed = os.geteuid() == 0 and not all(parent.stat().st_mode & 0o001 for parent in folder.parents)
    return Path("/tmp", name) if closed or len(bytes(folder)) > _LONGEST_FOLDER or "," in str(folder) else folder


def start_helper(
    module: str, folder: Path, ports: Sequence[int], environment: Mapping[str, str], *others: socket.socket
) -> subprocess.Popen[bytes]:
    """Listen in `folder` at once, and start a process that runs `module.main(folder, *descriptors)`.

    Clients may connect before the process is ready. Its standard input is a pipe. It also takes over `others`, which
    are already listening.
    """
    listeners = [socket.socket(socket.AF_UNIX) for _ in ports]
    try:
        for listener, port in zip(listeners, ports, strict=True):
            listener.bind(str(folder / f".s.PGSQL.{port}"))
            listener.listen(128)
        descriptors = [listener.fileno() for listener in (*listeners, *others)]
        command = [sys.executable, "-I", "-S", "-c", f"{_RUN_MODULE}(*sys.argv[3:])", module, _PATH]
        return subprocess.Popen(
            [*command, folder, *map(str, descriptors)],
            env=environment,
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            pass_fds=descriptors,
            start_new_session=True,  # out of reach of Ctrl-C and of a time-out's kill
        )
    finally:
        for listener in (*listeners, *others):
            listener.close()
