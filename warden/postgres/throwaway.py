"""A private Postgres server that starts when something first connects to it, and is always removed."""

import fcntl
import os
import shlex
import socket
import subprocess
import threading
import time
from collections.abc import Mapping
from contextlib import suppress

from warden.config.redaction import keep_secret
from warden.outcomes import Unavailable
from warden.postgres import server_process
from warden.postgres.address import Address, parse_address, socket_address
from warden.postgres.helper_process import socket_folder, start_helper
from warden.postgres.programs import find_program
from warden.postgres.server_process import USER as USER

_STOP_SECONDS = 30
_LOOPBACK = "127.0.0.1"


class Throwaway:
    """The server lives until every process that opened it has closed it or ended.

    Args:
        shared_name: Processes that give the same name share one server.

    Attributes:
        address: The server's private socket, which Warden's own connections use. It needs no password.
    """

    def __init__(self, shared_name: str = "") -> None:
        self.name = shared_name or os.urandom(6).hex()
        self.folder = socket_folder(f"warden-pg-{self.name}-{os.geteuid()}")
        self.dbname = server_process.FIRST_DATABASE
        self.address = socket_address(str(self.folder), server_process.PORT, USER, self.dbname)
        self.url = self.address.url.partition("?")[0]
        self._for_plans: Address | None = None
        self._lock: int | None = None
        self._guard: subprocess.Popen[bytes] | None = None
        self._opening = threading.Lock()

    def open(self, environment: Mapping[str, str] = os.environ) -> Address:
        """Listen at the server's addresses, so that the first connection starts it. This takes about a millisecond.

        Args:
            environment: The settings by which Postgres's programs are found.

        Returns:
            The address for plans, which has a TCP port and a password, as many clients can't be told of a socket.

        Raises:
            Unavailable: The server's folder can't be made.
        """
        with self._opening:
            if self._for_plans is None:
                try:
                    self._for_plans = parse_address(self._join(environment), "Warden's own")
                except OSError as error:
                    raise Unavailable(f"The throwaway Postgres can't use {self.folder}: {error.strerror}.") from None
                for password in self._for_plans.passwords:
                    keep_secret(password)
            return self._for_plans

    def _join(self, environment: Mapping[str, str]) -> str:
        """Become one of the server's users, and return the URL for plans. The first user chooses it."""
        with suppress(FileExistsError):
            self.folder.mkdir(0o700)
        self._lock = os.open(self.folder, os.O_RDONLY)
        fcntl.flock(self._lock, fcntl.LOCK_SH)
        with open(self.folder / "url", "a+") as shared:
            fcntl.flock(shared, fcntl.LOCK_EX)
            shared.seek(0)
            if not (url := shared.read()):
                shared.write(url := self._listen(environment))
            return url

    def _listen(self, environment: Mapping[str, str]) -> str:
        """Start the process that owns the server, and return the URL for plans."""
        password = os.urandom(16).hex()
        try:
            ports = [socket.create_server((_LOOPBACK, 0), backlog=128)]
            url = f"postgresql://{USER}:{password}@{_LOOPBACK}:{ports[0].getsockname()[1]}/{self.dbname}"
        except OSError:  # a sandbox may have no network at all
            ports, url = [], self.address.url
        own = {name: value for name, value in environment.items() if not name.startswith("PG")} | {"LC_ALL": "C"}
        self._guard = start_helper(server_process.__name__, self.folder, [server_process.PORT], own, *ports)
        assert self._guard.stdin
        os.write(self._guard.stdin.fileno(), f"{password}\n".encode())
        return url

    def is_reached_by(self, url: str) -> bool:
        """Return whether a URL leads to any database of this server."""
        plans = self._for_plans
        return self.folder.name in url or bool(plans and f"{plans.host}:{plans.port}/" in url)

    def start(self) -> None:
        """Start the server now, and wait until it answers.

        Raises:
            Unavailable: Postgres is not installed, or did not start.
        """
        self.open()
        failure, deadline = self.folder / server_process.FAILURE, time.monotonic() + server_process.START_SECONDS
        asked = False
        while not self.is_started:
            said = failure.read_text() if failure.exists() else ""
            if said or not self.folder.exists() or time.monotonic() > deadline:
                find_program("postgres")  # if it is missing, this says how to install it
                raise Unavailable(
                    said or "The throwaway Postgres does not answer.",
                    remedy="Set WARDEN_POSTGRES_BIN to another installation's bin folder, or DATABASE_URL to a "
                    "running server.",
                )
            if not asked:
                with socket.socket(socket.AF_UNIX) as client:
                    asked = not client.connect_ex(str(self.folder / server_process.SOCKET))
            time.sleep(0.003)

    @property
    def is_started(self) -> bool:
        """Whether something has connected, and the server has started for it."""
        return (self.folder / server_process.SOCKET).is_symlink()

    @property
    def has_failed(self) -> bool:
        """Whether something has connected, and the server could not start."""
        return (self.folder / server_process.FAILURE).exists()

    def set_read_only(self, is_read_only: bool) -> None:
        """Set whether new sessions of the shared database are read-only, whatever their driver.

        This does not start the server. Sessions that are open stay as they are.

        Args:
            is_read_only: True to have Postgres refuse their writes.
        """
        with suppress(OSError, EOFError):  # if the server is down, the checks that need it will say so
            server_process.set_read_only(str(self.folder), is_read_only)

    def keep(self) -> list[str]:
        """Leave the server running after the run, and return the lines that say how to use it and stop it."""
        if not self.is_started:
            return ["No plan used the database, so there is none to keep."]
        self.set_read_only(False)
        (self.folder / server_process.KEEP).touch()
        status = shlex.quote(str(self.folder / "data/postmaster.pid"))
        return [
            "The throwaway Postgres is still running.",
            f"  connect: psql {shlex.quote(self.address.url)}",
            f"  stop it and remove its data: kill -INT $(head -1 {status})",
        ]

    def leave_to_parent(self) -> None:
        """Call this in a fork, so that the fork does not keep the server alive."""
        self._release()

    def close(self) -> None:
        """Give up the server. If this process opened it first, wait until it is removed."""
        self._release()
        if self._guard and self._guard.stdin:
            self._guard.stdin.close()
            if not (self.folder / server_process.KEEP).exists():
                with suppress(subprocess.TimeoutExpired):
                    self._guard.wait(_STOP_SECONDS)

    def _release(self) -> None:
        if self._lock is not None:
            os.close(self._lock)
            self._lock = None
