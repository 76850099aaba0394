"""What one plan runs in: its folder, its environment and its database."""

import os
import shlex
import sys
from collections.abc import Iterator
from contextlib import chdir, contextmanager, suppress
from functools import cached_property
from typing import TYPE_CHECKING

from warden.outcomes import Unavailable, WardenError
from warden.postgres.throwaway import DBNAME, USER, Throwaway
from warden.runner.agenda import Agenda, Step

if TYPE_CHECKING:
    from warden.postgres.connections import Connections

_READ_ONLY = "-c default_transaction_read_only=on"
# Whatever connects to this fails, with these words in its error.
_WITHHELD = "postgresql:///withheld?host=/warden-cannot-hold-this-command-read-only"


class Surroundings:
    def __init__(self, agenda: Agenda, step: Step, throwaway: Throwaway) -> None:
        self.agenda = agenda
        self.step = step
        self._throwaway = throwaway
        self._writes = step.plan.declared.destructive
        self._url = agenda.address.url if agenda.address else throwaway.url

    @contextmanager
    def entered(self) -> Iterator[None]:
        """Each plan starts afresh, whatever an earlier one did to the environment or the working folder."""
        before = dict(os.environ)
        _set_environment(self._environment())
        try:
            with chdir(self.agenda.project.root):
                yield
        finally:
            if "connections" in vars(self):
                self.connections.close()
            _set_environment(before)

    @cached_property
    def connections(self) -> "Connections":
        return self._connect(may_write=self._writes)

    def url(self) -> str:
        """For the project's own code, which Warden can hold read-only only through PGOPTIONS."""
        if self.agenda.address is None:
            self._throwaway.start()
        elif not self._others_are_held:
            raise WardenError(
                f"{self.agenda.address} ignores PGOPTIONS (a pooler may drop it, or `options` in the URL replace it), "
                "so this plan's own connections could write. Use db.query, or a role that is read-only by default."
            )
        return self._url

    def settings_for_command(self, command: str) -> dict[str, str]:
        if self.agenda.address:
            return {} if self._others_are_held else {"DATABASE_URL": _WITHHELD}
        if "DATABASE_URL" in command or "psql" in command:
            self._throwaway.start()
        return {}

    def versions(self) -> dict[str, str]:
        """Of what the plan used."""
        loaded = (sys.modules.get(name) for name in ("pytest", "psycopg", "numpy", "scipy"))
        found = {module.__name__: str(module.__version__) for module in loaded if module}
        server = self.connections.server_version if "connections" in vars(self) else ""
        return found | ({"postgres": server} if server else {})

    def prepare_database(self) -> None:
        """Extensions are created where Warden may write. Elsewhere they must be there."""
        if self._writes and self.agenda.address is None:
            with suppress(Unavailable):  # the first query will say why
                self._throwaway.start()  # now, since the project's own code may be the first to connect
        may_create = self._writes or self.agenda.address is None
        sql = "select installed_version, quote_ident(name) from pg_available_extensions where name = %s"
        for name in self.step.plan.declared.extensions:
            found = self.connections.fetch(sql, [name])[1]
            if not found:
                raise Unavailable(
                    f"The extension {name} is not installed on {self.connections.name}. Install it there."
                )
            [(version, quoted)] = found
            create = f"create extension if not exists {quoted} cascade"
            if version is None and not may_create:
                mend = f'psql "$DATABASE_URL" -c {shlex.quote(create)}'
                raise Unavailable(f"{self.connections.name} lacks the extension {name}. To mend it: {mend}")
            if version is None:
                writer = self._connect(may_write=True)
                try:
                    writer.execute(create)
                except WardenError as error:
                    raise Unavailable(f"Can't create the extension {name}. {error}") from None
                finally:
                    writer.close()

    @cached_property
    def _others_are_held(self) -> bool:
        return self._writes or self.connections.holds_others_read_only()

    def _connect(self, *, may_write: bool) -> "Connections":
        from warden.postgres.connections import Connections

        address = self.agenda.address
        connections = Connections(self._url, seconds=self.step.seconds, options=self._own_options)
        if address:
            start = self.agenda.project.config.start_database
            probe = (
                f"pg_isready -h {shlex.quote(address.host)} -p {address.port or 5432}" if address.host else "pg_isready"
            )
            connections.name = str(address)
            connections.mend = f"Start it ({start})" if start else f"Start it (check with: {probe})"
            connections.mend += ", correct DATABASE_URL, or use a throwaway server: DATABASE_URL= warden run"
        else:
            connections.name, connections.start = "the throwaway Postgres", self._throwaway.start
        if may_write:
            connections.may_write_to = address.dbname if address else DBNAME
        return connections

    @property
    def _own_options(self) -> str:
        return self.agenda.settings.values.get("PGOPTIONS", "") if self.agenda.address else ""

    def _environment(self) -> dict[str, str]:
        values = self.agenda.settings.values | dict(os.environ)
        values |= {name: self.agenda.settings.values[name] for name in self.agenda.project.config.secrets}
        if self.agenda.address is None:
            # A bare `psql` in a destructive plan must reach the throwaway, never what PGHOST or its default names.
            values = {name: value for name, value in values.items() if not _is_libpq_setting(name)}
            values |= {"PGHOST": str(self._throwaway.folder), "PGPORT": "5432", "PGUSER": USER, "PGDATABASE": DBNAME}
            values["DATABASE_URL"] = self._url
        else:
            values.setdefault("DATABASE_URL", self._url)
        if not self._writes:
            values["PGOPTIONS"] = f"{self._own_options} {_READ_ONLY}".strip()
        return values


def _is_libpq_setting(name: str) -> bool:
    return name.startswith("PG") and "_" not in name


def _set_environment(values: dict[str, str]) -> None:
    for name in os.environ.keys() - values.keys():
        del os.environ[name]
    os.environ.update({name: value for name, value in values.items() if os.environ.get(name) != value})
