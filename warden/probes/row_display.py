"""Shows offending rows in a failure. Failures are stored and posted, so they hold keys and no other values."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NoReturn

from warden.config.redaction import showable
from warden.core import disclosure
from warden.core.column_sources import ColumnSources
from warden.core.differences import difference
from warden.core.private_values import holds_credentials, is_private_key, lists_things, most_private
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
# Parts of a jq expression: one that only picks or orders rows, the last field of a path, and a last step that measures.
_JQ_PICKS = re.compile(r"\b(?:select|del|\w+_by)\((?:[^()]|\((?:[^()]|\([^()]*\))*\))*\)")
_JQ_FIELD = re.compile(r"""(?:\.(\w++)|[.\[]"([^"]+)"\]?+)(?!\.)""")
_JQ_MEASURES = re.compile(r"(?:^|[|(])\s*(?:length|type|keys|keys_unsorted)[\s)\]]*(?:\|\s*\w+\s*)*$")
_JQ_SPREADS = re.compile(r"to_entries.*\.value|\.\.|\[\s*\.\[\]\??\s*\]")  # takes every value of an object
_TABLES = """select oid, relname::text,
                    (select indkey[0:indnkeyatts - 1] from pg_index where indisprimary and indrelid = pg_class.oid),
                    array(select attname::text from pg_attribute where attrelid = pg_class.oid and attnum > 0
                          order by attnum)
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
        is private in one of the rows that will be shown, which are the first of each of the `tables`. Names from
        Postgres's catalog are shown too.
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
        primary = {(table, column) for table, _, key, _ in found for column in key or ()}
        described = {table: (name, its_columns) for table, name, _, its_columns in found}
        keys = [at for at, name in enumerate(names) if name == "id" or origins[at] in primary]
        rows = [row for table in tables for row in table[:SHOWN_ROWS] if len(row) == len(names)]

        sources = query._sources()
        reads_credentials = any(holds_credentials(table, ()) for table in sources.tables)

        def hides(cell: Any, at: int) -> bool:
            table, its_columns = described.get(origins[at][0], ("", []))
            if origins[at] in primary and not _holds_row(cell):
                column = its_columns[origins[at][1] - 1]
                names_a_thing = column == "name" and lists_things(table)
                return is_private_key(cell, "" if names_a_thing else column, table, its_columns)
            grants_access = (reads_credentials or holds_credentials(table, its_columns)) and not isinstance(cell, int)
            return grants_access or _is_private(cell, sources.name_of(names[at], at))

        public = {at for at in keys if not any(hides(row[at], at) for row in rows)}
        for at, column in enumerate(cursor.description or []):
            is_in_catalog = origins[at][0] in described and described[origins[at][0]][0].startswith("pg_")
            if column.type_code == disclosure.IDENTIFIER_TYPE or (is_in_catalog and column.name == "name"):
                public.add(at)
        return cls(names, [at for at, name in enumerate(names) if name in named or at in public], keys)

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

    def __init__(
        self, subject: str, found: Any, sources: ColumnSources, name: str = "", *, is_row: bool = False
    ) -> None:
        """`name` is the private column or field that it is made from. `is_row` says it is made from a whole row."""
        super().__init__(subject, found)
        self._sources = sources
        self._name = name
        self._is_row = is_row

    def _part(self, subject: str, found: Any) -> Value:
        expression = _JQ_PICKS.sub("", subject.removeprefix(f"{self.subject}, jq "))
        fields = [plain or quoted for plain, quoted in _JQ_FIELD.findall(expression)]
        is_measure = _JQ_MEASURES.search(expression)
        if isinstance(found, bool | None) or (is_measure and isinstance(found, int)):
            return PartOfRows(subject, found, self._sources)
        name = most_private([self._name, *map(self._sources.name_of, fields)])
        takes_all = bool(_JQ_SPREADS.search(expression)) or not (fields or is_measure)
        is_row = takes_all and (self._is_row or _holds_row(self.found))
        return PartOfRows(subject, found, self._sources, name, is_row=is_row)

    def _is_showable(self) -> bool:
        return not (self._is_row or _is_private(self.found, self._name))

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
    return _holds_row(data) or disclosure.is_private(data, name)


def _holds_row(data: Any) -> bool:
    if isinstance(data, list):
        return any(map(_holds_row, data))
    return isinstance(data, dict | tuple) or (isinstance(data, str) and bool(_WHOLE_ROW.fullmatch(data)))


def _cell(value: Any) -> str:
    if value is None:
        return "NULL"
    if isinstance(value, bool):
        return str(value).lower()
    text = f"\\x{value.hex()}" if isinstance(value, bytes) else str(value)
    is_unclear = isinstance(value, str) and (text != text.strip() or text in ("", "NULL"))
    return showable(repr(text) if is_unclear else text, _CELL_CHARACTERS)
