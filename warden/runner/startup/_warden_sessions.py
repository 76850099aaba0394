"""The rule for each session that a plan opens: it is read-only unless its database may be lost.

Warden states the rule for a plan in one variable. `_warden_drivers` applies it to Python's drivers, `_warden_programs`
to psql and its relatives, and `sessions.cjs` to Node.
"""

from __future__ import annotations

import os
import time
from contextlib import suppress

TYPE_CHECKING = False  # importing `typing` would slow every start
if TYPE_CHECKING:
    from typing import Any

VARIABLE = "WARDEN_WRITABLE"
SETTING = "default_transaction_read_only"
READ_ONLY, READ_WRITE = f"-c {SETTING}=on", f"-c {SETTING}=off"
# It means the same to Postgres as READ_ONLY, but whatever knows that a database may be lost takes it out again.
READ_ONLY_ELSEWHERE = f"--{SETTING}=on"
HELD_FILE = "held"  # in the run's folder, it lists the databases whose sessions the rule made read-only
IS_READ_ONLY = "select where pg_catalog.current_setting('transaction_read_only')::boolean"
# A cluster's identifier starts with the time of its initdb. Ages are compared, since the server has a clock of its own.
IS_NEW_SERVER = (
    "from pg_catalog.pg_control_system() where extract(epoch from pg_catalog.clock_timestamp())"
    " - (system_identifier >> 32) - (system_identifier >> 12 & 1048575) / 1e6 between 0 and "
)


class SessionRule:
    """The rule as it stands for one plan.

    Args:
        text: A JSON object, or "" outside a plan. `free` is a pattern that matches each `USER@HOST:PORT/NAME` which
            needs no guard. `settings` go to every session. `began` is when the run began, and `folder` is its folder.
            `watched` is a pattern for the read-only role's address, if psql must reach that through the gateway.
    """

    def __init__(self, text: str) -> None:
        self.text = text
        self._stated: dict[str, Any] = {}

    def _get(self, key: str) -> Any:
        if not self._stated:
            import json

            self._stated = json.loads(self.text)
        return self._stated[key]

    def settings(self) -> dict[str, str]:
        """Return the settings that each session starts with, unless it gives them other values."""
        settings: dict[str, str] = dict(self._get("settings")) if self.text else {}
        if READ_WRITE in os.environ.get("PGOPTIONS", ""):
            settings.pop(SETTING, None)
        return settings

    def options(self, own: object, *, is_held: bool = False) -> str:
        """Return libpq's `options` for a session, given its own. In those of a held session, read-only wins."""
        own = str(own or "").replace(READ_ONLY_ELSEWHERE, "" if self.text else READ_ONLY_ELSEWHERE)
        first = (f"-c {name}={value}" for name, value in self.settings().items())
        return " ".join([*(each for each in first if each not in own), own, READ_ONLY if is_held else ""]).strip()

    def is_free(self, user: str, host: str, port: object, database: str) -> bool:
        """Return whether the address alone shows that the database may be lost, or that the role can't write."""
        import re

        return not self.text or bool(re.fullmatch(self._get("free"), f"{user}@{host}:{port or 5432}/{database}"))

    def gateway(self, user: str, host: str, port: object, database: str) -> dict[str, str]:
        """Return the gateway's host and port if a policy can filter this role, so that no refusal goes unnoticed."""
        import re

        is_watched = self.text and re.fullmatch(self._get("watched"), f"{user}@{host}:{port or 5432}/{database}")
        return {"host": self._get("folder"), "port": "1"} if is_watched else {}

    def is_new_server(self) -> str:
        """Return a query that gives a row if the server's data was created during this run."""
        return f"select {IS_NEW_SERVER}{time.time() - self._get('began')}"

    def note_held(self, host: str, port: object, database: str) -> None:
        """Tell Warden of a held session, so that it can explain a failure."""
        with suppress(OSError):
            file = os.open(os.path.join(self._get("folder"), HELD_FILE), os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o600)
            os.write(file, os.fsencode(f"{host or 'localhost'}:{port or 5432}/{database}\n"))
            os.close(file)


rule = SessionRule(os.environ.get(VARIABLE, ""))  # kept here, since a test may empty `os.environ`


def is_read_only() -> bool:
    """Return whether the running plan's sessions are read-only whatever their database."""
    return SETTING in rule.settings()


class PoolerRefusal(ConnectionError):
    """A session could not be made read-only, so it was closed."""


def pooler_refusal(host: str, port: object, database: str) -> PoolerRefusal:
    """Return the error for such a session."""
    place = f"{host or 'localhost'}:{port or 5432}/{database}"
    return PoolerRefusal(
        f"Warden can't make a session of {place} read-only, as happens behind a pooler, so it refused it. If its data "
        f'may be destroyed, add "{place}" to `scratch`. To read it, give a role that can\'t write in the secrets file.'
    )
