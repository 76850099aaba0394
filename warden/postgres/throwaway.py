"""A private Postgres server that starts on first use and is always removed."""

import os
import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path
from urllib.parse import quote

from warden.outcomes import Unavailable
from warden.postgres.programs import find_program

USER = "warden"
DBNAME = "postgres"
_LONGEST_SOCKET_FOLDER = 80  # a socket's whole path must fit in about 100 bytes
_REMOVAL_SECONDS = 30


class Throwaway:
    """The server lives until the process that made this object closes it or ends. Its forks can start and use it."""

    def __init__(self) -> None:
        name = f"warden-pg-{os.urandom(6).hex()}"
        self.folder = Path(tempfile.gettempdir(), name)
        # Root's own temporary folder may be closed to the account that the server runs as.
        closed = os.geteuid() == 0 and not all(parent.stat().st_mode & 0o001 for parent in self.folder.parents)
        if closed or len(bytes(self.folder)) > _LONGEST_SOCKET_FOLDER or "," in str(self.folder):
            self.folder = Path("/tmp", name)
        self.url = f"postgresql://{USER}@{quote(str(self.folder), safe='')}:5432/{DBNAME}"
        self.variables = {"DATABASE_URL": self.url, "PGHOST": str(self.folder), "PGPORT": "5432"}
        self.variables |= {"PGUSER": USER, "PGDATABASE": DBNAME}
        self._watched, self._lifeline = os.pipe()
        self._guard: subprocess.Popen[str] | None = None
        self._starting = threading.Lock()

    def start(self) -> None:
        with self._starting:
            deadline = time.monotonic() + _REMOVAL_SECONDS
            while self.folder.exists():
                # Already running, or still starting for a plan that was stopped meanwhile.
                if (self.folder / ".s.PGSQL.5432").exists() or self._guard or time.monotonic() > deadline:
                    return
                time.sleep(0.05)
            postgres = find_program("postgres").resolve()
            self._guard = subprocess.Popen(
                [sys.executable, "-I", "-S", Path(__file__).with_name("guard.py"), self.folder, postgres],
                env={name: value for name, value in os.environ.items() if not name.startswith("PG")} | {"LC_ALL": "C"},
                stdin=self._watched,
                stdout=subprocess.PIPE,
                stderr=subprocess.DEVNULL,
                text=True,
                start_new_session=True,  # out of reach of Ctrl-C and of a time-out's kill
            )
            assert self._guard.stdout
            with self._guard.stdout as report:
                said = report.read().strip()
        if said != "ready":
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
        deadline = time.monotonic() + _REMOVAL_SECONDS
        while self.folder.exists() and time.monotonic() < deadline:
            time.sleep(0.003)
        if self._guard and not self.folder.exists():
            self._guard.wait()
