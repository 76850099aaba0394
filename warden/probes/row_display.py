"""Shows offending rows in a failure. Failures are stored and posted, so they hold keys and no other values."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NoReturn

from warden.config.redaction import showable
from warden.core import disclosure
from warden.core.differences import difference
from warden.core.private_values import holds_credentials
from warden.outcomes import UsageError
from warden.postgres.connections import QueryRow
from warden.postgres.errors import DatabaseError
from warden.postgres.query import Query
from warden.probes.probe import shown
from warden.probes.value import Value
from warden.text import columns, name_list, pluralize, truncated_list

ShownColumns = str | Sequence[str]
SHOWN_ROWS = 5
_CELL_CHARACTERS = 60
_WHOLE_ROW = re.compile(r"(?s)\[*\{.*|\(.*,.*\)")  # as JSON, or as Postgres writes a record
_LAST_FIELD = re.compile(r"(\w+)\W*(?:\|\s*(?:sort|unique|first|last|min|max)\W*)*$")  # of a jq expression
_TABLES = """select oid, relname::text,
                    (select indkey[0:indnkeyatts - 1] from pg_index where indisprimary and indrelid = pg_class.oid)
             from pg_class where oid = any(%s::oid[])"""


@dataclass(frozen=True)
class RowDisplay:
    """The columns of a query, and the places of those whose values a failure may show."""

    names: list[str]
    places: list[int]
    keys: list[int]  # the places of those that tell rows apart

    @classmethod
    def of(cls, query: Query, show: ShownColumns, *tables: Sequence[QueryRow]) -> "RowDisplay":
        """Choose the query's keys, and the columns that the plan names. "*" names them all.

        A key is a column that comes straight from a table's primary key, or that is named `id`. It is left out if it
        is private in one of the rows that will be shown, which are the first of each of the `tables`.
        """
        empty = query.within("select * from {query} as q limit 0")
        try:
            cursor = query.connections.read(empty.sql, empty.params)
        except DatabaseError:  # SHOW and EXPLAIN can't be subqueries
            cursor = query.connections.read(query.sql, query.params)
        names = [column.name for column in cursor.description or []]
        named = names if show == "*" else name_list(show)
        require_columns(names, named)
        assert cursor.pgresult is not None
        origins = [(cursor.pgresult.ftable(place), cursor.pgresult.ftablecol(place)) for place in range(len(names))]
        found = query.connections.inspect(_TABLES, [[table for table, _ in origins]])
        primary = {(table, column) for table, _, key in found for column in key or ()}
        of_credentials = {table for table, name, _ in found if holds_credentials(name)}
        keys = [at for at, name in enumerate(names) if name == "id" or origins[at] in primary]
        rows = [row for table in tables for row in table[:SHOWN_ROWS] if len(row) == len(names)]
        private = {
            at
            for at in keys
            for row in rows
            if _is_private(row[at], names[at]) or (origins[at][0] in of_credentials and not isinstance(row[at], int))
        }
        return cls(names, [at for at, name in enumerate(names) if name in named or at in {*keys} - private], keys)

    def identity(self, row: QueryRow) -> list[Any]:
        """The row's keys, or the whole row if the query has none."""
        return [row[place] for place in self.keys] or list(row)

    def table(self, rows: Sequence[QueryRow], total: int) -> str:
        """How many rows there are, then the first of them as a table. It is empty if there are none."""
        shown = [row for row in rows[:SHOWN_ROWS] if len(row) == len(self.names)]
        if not shown or not self.places:
            return pluralize(total, "row") if total else ""
        header = [self.names[place] for place in self.places]
        cells = [[_cell(row[place]) for place in self.places] for row in shown]
        lines = columns([header, ["-" * len(name) for name in header], *cells], "<" * len(header))
        more = [f"and {total - len(shown):,} more"] if total > len(shown) else []
        return "\n  ".join([pluralize(total, "row"), *lines, *more])

    def hidden(self) -> str:
        """Which columns are left out, and how to see them."""
        left_out = [name for place, name in enumerate(self.names) if place not in self.places]
        return (
            f"{truncated_list(left_out, shown=12)}. To see values, add show={left_out[:1]} or show='*'"
            if left_out
            else ""
        )

    def differences(self, found: QueryRow, wanted: QueryRow, places: Sequence[int]) -> dict[str, str]:
        """Name the columns in which two rows differ, with a diff of the first that is long and may be shown."""
        diffs = (difference(found[place], wanted[place]) for place in places if place in self.places)
        names = [self.names[place] + _unlike_types(found[place], wanted[place]) for place in places]
        return {"differ in": truncated_list(names), **next(filter(None, diffs), {})}


class PartOfRows(Value):
    """A query's one cell, or a part of its rows as JSON. A failure leaves out one that is private or holds a row."""

    def __init__(self, subject: str, found: Any, name: str = "") -> None:
        super().__init__(subject, found)
        self._name = name

    def _part(self, subject: str, found: Any) -> Value:
        field = _LAST_FIELD.search(subject.removeprefix(f"{self.subject}, jq "))
        return PartOfRows(subject, found, field[1] if field else self._name)

    def _is_showable(self) -> bool:
        return not _is_private(self.found, self._name)

    def _outlined(self) -> str:
        is_number = isinstance(self.found, disclosure.SCALARS)
        return "a private value" if is_number and not self._is_showable() else super()._outlined()

    def _fail(self, want: str, **more: str) -> NoReturn:
        advice = "" if self._is_showable() else disclosure.withhold(shown(self.found), f"{self.subject}: ")
        super()._fail(want, **more, more=advice)


def require_columns(names: Sequence[str], wanted: Sequence[str]) -> None:
    """Raise `UsageError` unless a query with the columns `names` has all that are `wanted`."""
    if unknown := [name for name in wanted if name not in names]:
        raise UsageError(f"The query has no column {unknown[0]!r}. It has: {truncated_list(names, shown=40)}.")


def _unlike_types(found: Any, wanted: Any) -> str:
    """Say why two values that look the same are not."""
    looks_same = type(found) is not type(wanted) and str(found) == str(wanted)
    return f" (found as {type(found).__name__}, given as {type(wanted).__name__})" if looks_same else ""


def _is_private(data: Any, name: str) -> bool:
    """Whether a cell is private, or may hold a whole row."""
    if isinstance(data, list):
        return any(_is_private(each, name) for each in data)
    is_row = isinstance(data, dict | tuple) or (isinstance(data, str) and _WHOLE_ROW.fullmatch(data))
    return bool(is_row) or disclosure.is_private(data, name)


def _cell(value: Any) -> str:
    if value is None:
        return "NULL"
    if isinstance(value, bool):
        return str(value).lower()
    text = f"\\x{value.hex()}" if isinstance(value, bytes) else str(value)
    is_unclear = isinstance(value, str) and (text != text.strip() or text in ("", "NULL"))
    return showable(repr(text) if is_unclear else text, _CELL_CHARACTERS)
