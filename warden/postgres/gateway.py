"""Addresses that stand in for databases which plans must not write to.

Through one, `psql`, `pg_dump` and `pg_isready` read. Any other program is turned away with an explanation.
"""

import json
import os
import shutil
import socket
import subprocess
import sys
import threading
import weakref
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from warden.outcomes import SetupError
from warden.postgres.address import Address, socket_address
from warden.postgres.helper_process import socket_folder, start_helper

_REFUSALS = "refusals"


@dataclass(frozen=True)
class Route:
    """A database behind the gateway, and what a program that is turned away from it is told.

    Attributes:
        is_open: False to turn every program away.
    """

    address: Address
    explanation: str
    is_open: bool = True


class Gateway:
    """A process with one socket for each route. It ends with the process that made it.

    Args:
        routes: The databases. Their addresses reach the process by a pipe, and no file holds them.
        environment: The settings that libpq reads, such as PGSSLMODE.
    """

    def __init__(self, routes: Sequence[Route], environment: Mapping[str, str]) -> None:
        # A client that can't use a socket at all still shows this path in its error.
        self.folder = socket_folder(f"warden-see-DATABASE_READONLY_URL-{os.urandom(6).hex()}")
        # The ports count from 1, so that a client which drops the folder finds nothing at localhost.
        ports = range(1, len(routes) + 1)
        self.addresses = [
            socket_address(str(self.folder), port, route.address.user, route.address.dbname)
            for port, route in zip(ports, routes, strict=True)
        ]
        try:
            self.folder.mkdir(0o700)
            process = start_helper(__name__, self.folder, ports, environment)
        except OSError as error:
            raise SetupError(f"Can't make a socket in {self.folder}: {error.strerror}. Check TMPDIR.") from None
        self.close = weakref.finalize(self, _stop, process, self.folder, os.getpid())
        assert process.stdin
        described = [[route.address.full_url if route.is_open else "", route.explanation] for route in routes]
        process.stdin.write(json.dumps(described).encode() + b"\n")
        process.stdin.flush()

    def take_refusals(self) -> list[tuple[int, str]]:
        """Return what was refused since the last call: the route's index, and "connection", "write" or "policy"."""
        path = self.folder / _REFUSALS
        if not path.exists():
            return []
        lines = [line.split() for line in path.read_text().splitlines()]
        path.unlink()
        return [(int(index), kind) for index, kind in lines]


def _stop(process: subprocess.Popen[bytes], folder: Path, owner: int) -> None:
    if os.getpid() == owner:  # forks run this too
        process.kill()
        process.communicate()
        shutil.rmtree(folder, ignore_errors=True)


def _accept(listener: socket.socket, folder: str, index: int, url: str, explanation: str) -> None:
    def note(refusal: str) -> None:
        with suppress(OSError), open(os.path.join(folder, _REFUSALS), "a") as file:
            file.write(f"{index} {refusal}\n")

    while True:
        client = listener.accept()[0]
        from warden.postgres.gateway_session import serve  # it loads the driver, which most runs never need here

        threading.Thread(target=serve, args=[client, url, explanation, note], daemon=True).start()


def main(folder: str, *descriptors: str) -> None:
    """Serve the listening sockets `descriptors` until standard input closes, then remove `folder`."""
    try:
        for index, route in enumerate(json.loads(sys.stdin.readline())):
            listener = socket.socket(fileno=int(descriptors[index]))
            threading.Thread(target=_accept, args=[listener, folder, index, *route], daemon=True).start()
        sys.stdin.read()
    finally:
        shutil.rmtree(folder, ignore_errors=True)
        os._exit(0)  # sessions may still be waiting for their servers
