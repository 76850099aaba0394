"""A private Postgres server that starts on first use and is always removed."""

import os
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import suppress
from pathlib import Path
from urllib.parse import quote

from warden.outcomes import Unavailable
from warden.postgres.guard import is_ready
from warden.postgres.programs import find_program

USER = "warden"
_FIRST_DATABASE = "postgres"
_LONGEST_SOCKET_FOLDER = 80  # a socket's whole path must fit in about 100 bytes
_WAIT_SECONDS = 30


class Throwaway:
    """The server lives until the process that made this object closes it or ends. Its forks can start and use it."""

    def __init__(self, shared_name: str = "") -> None:
        """Processes that give the same `shared_name` share one server, for as long as its starter lives."""
        name = f"warden-pg-{shared_name or os.urandom(6).hex()}-{os.geteuid()}"
        self.folder = Path(tempfile.gettempdir(), name)
        # Root's own temporary folder may be closed to the account that the server runs as.
        closed = os.geteuid() == 0 and not all(parent.stat().st_mode & 0o001 for parent in self.folder.parents)
        if closed or len(bytes(self.folder)) > _LONGEST_SOCKET_FOLDER or "," in str(self.folder):
            self.folder = Path("/tmp", name)
        self.use_database(_FIRST_DATABASE)
        self._watched, self._lifeline = os.pipe()
        self._guard: subprocess.Popen[str] | None = None
        self._starting = threading.Lock()
        self._started = False

    def use_database(self, dbname: str) -> None:
        """From now on. `start` creates it."""
        self.dbname, self._created = dbname, dbname == _FIRST_DATABASE
        self.url = f"postgresql://{USER}@{quote(str(self.folder), safe='')}:5432/{dbname}"
        self.variables = {"DATABASE_URL": self.url, "PGHOST": str(self.folder), "PGPORT": "5432"}
        self.variables |= {"PGUSER": USER, "PGDATABASE": dbname}

    def start(self) -> None:
        with self._starting:
            deadline = time.monotonic() + _WAIT_SECONDS
            while not self._started and not is_ready(str(self.folder / "data")) and time.monotonic() < deadline:
                if self.folder.exists():  # another process is starting it
                    time.sleep(0.01)
                else:
                    self._start_guard()
            self._started = True
            if not self._created:
                import psycopg

                # If this fails, so will the connection that it was for, with a better message.
                with (
                    suppress(psycopg.Error),
                    psycopg.connect(self.url, dbname="template1", autocommit=True, options="") as admin,
                ):
                    admin.execute(f"create database {self.dbname} template template0")
                self._created = True

    def _start_guard(self) -> None:
        postgres = find_program("postgres").resolve()
        guard = subprocess.Popen(
            [sys.executable, "-I", "-S", Path(__file__).with_name("guard.py"), self.folder, postgres],
            env={name: value for name, value in os.environ.items() if not name.startswith("PG")} | {"LC_ALL": "C"},
            stdin=self._watched,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            text=True,
            start_new_session=True,  # out of reach of Ctrl-C and of a time-out's kill
        )
        assert guard.stdout
        with guard.stdout as report:
            said = report.read().strip()
        if said == "ready":
            self._guard = guard
            return
        guard.wait()
        if said != "taken":
            raise Unavailable(
                f"The throwaway Postgres ({postgres}) did not start:\n{said}\n"
                "Set WARDEN_POSTGRES_BIN to another installation's bin folder, or DATABASE_URL to a running server."
            )

    def leave_to_parent(self) -> None:
        """Call this in a fork, so that the fork does not keep the server alive."""
        os.close(self._lifeline)

    def close(self) -> None:
        os.close(self._lifeline)
        os.close(self._watched)
        deadline = time.monotonic() + _WAIT_SECONDS
        while self.folder.exists() and time.monotonic() < deadline:
            time.sleep(0.003)
        if self._guard and not self.folder.exists():
            self._guard.wait()
