"""A read-only query that runs when its rows are asked for."""

import re
from collections.abc import Iterator, Mapping
from contextlib import closing
from itertools import count
from typing import Any

import psycopg

from warden.core.column_sources import ColumnSources
from warden.outcomes import WardenError
from warden.postgres.catalog.definitions import reached_by
from warden.postgres.connections import DECLARE_DESTRUCTIVE, Connection, Params, QueryRow, Session, run_one
from warden.postgres.parameters import refuse_unmatchable
from warden.postgres.visibility import refuse_caught_policies, refuse_partial_views

_CHUNK_ROWS = 1000
# With the default 4 MB, Postgres joins large tables through their indexes, at half the speed. For one transaction.
_ROOM_TO_HASH = "select set_config('work_mem', '64MB', true) where pg_size_bytes(current_setting('work_mem')) < 2^26"


class Query:
    """One statement and its bound parameters. Threads may run queries at once: each gets its own connection."""

    def __init__(self, connections: Session, sql: str, params: Params = None) -> None:
        self.connections = connections
        self.sql = sql
        self.params = params
        self._fetched_columns: list[psycopg.Column] = []  # as the latest run described them

    @property
    def columns(self) -> list[psycopg.Column]:
        """Each column's `name` and `type_display`, found without running the query."""
        probe = self.within("select * from {query} as q limit 0")
        return self.connections.fetch(probe.sql, probe.params)[0]

    def within(self, outer: str, *params: Any) -> "Query":
        """This query as the subquery `{query}` of `outer`. Any `%s` or `%b` of `outer` must come after it."""
        inner = re.sub(r";[\s;]*(--[^\n']*\s*)*\Z", "", self._statement()[0])
        if self.params is None:
            inner = inner.replace("%", "%%")
        bound: Params
        if isinstance(self.params, Mapping):
            numbers = count()
            outer = re.sub(r"%([%sb])", lambda m: m[0] if m[1] == "%" else f"%(outer {next(numbers)}){m[1]}", outer)
            bound = {**self.params, **{f"outer {number}": value for number, value in enumerate(params)}}
        else:
            bound = [*(self.params or ()), *params]
        return Query(self.connections, outer.replace("{query}", f"({inner}\n)", 1), bound)

    def fetch(self) -> list[QueryRow]:
        """Run the query, and return all of its rows as tuples."""
        sql, params = self._statement()
        with self.connections.reading(sql) as connection:
            cursor = run_one(connection, sql, params)
            if cursor.description is None:
                raise WardenError("This statement returns no rows, so it was rolled back.", remedy=DECLARE_DESTRUCTIVE)
            self._refuse_false_absence(connection)
        self._fetched_columns = cursor.description
        return cursor.fetchall()

    def stream(self, *, binary: bool = False, chunk: int = _CHUNK_ROWS, roomy: bool = False) -> Iterator[QueryRow]:
        """The rows as they arrive, `chunk` at a time, from one snapshot. `roomy` raises work_mem for a large join."""
        size = chunk if psycopg.capabilities.has_stream_chunked() else 1
        sql, params = self._statement()
        with self.connections.reading(sql) as connection:
            if roomy:
                connection.execute(_ROOM_TO_HASH)
            cursor = connection.cursor()
            rows: Any = cursor.stream(sql, params, binary=binary, size=size)
            with closing(rows):
                yield from rows
            self._fetched_columns = cursor.description or []
            self._refuse_false_absence(connection)

    def __iter__(self) -> Iterator[QueryRow]:
        return self.stream()

    def _refuse_false_absence(self, connection: Connection) -> None:
        """Raise if its parameters or the role's rights could have kept rows from the query that has just run."""
        refuse_unmatchable(connection, self.sql, self.params)
        refuse_partial_views(connection, self.sql, lambda outer: self.within(outer)._statement())
        refuse_caught_policies(connection, self.sql)

    def _sources(self) -> ColumnSources:
        """Return what the query's columns are made from, through views and functions too."""
        return ColumnSources(self.sql, [(each.sql, each.results) for each in reached_by(self.connections, self.sql)])

    def _statement(self) -> tuple[str, Params]:
        """Return the SQL and its parameters. Every use of the query starts here."""
        return self.sql, self.params
