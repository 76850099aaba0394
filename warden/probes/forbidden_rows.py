"""When a row counts as absent: only if it is, with each of its values read as its column's type."""

import unicodedata
from collections import defaultdict
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from decimal import Decimal
from enum import Enum
from numbers import Real
from typing import Any

from warden.outcomes import UsageError
from warden.postgres.connections import QueryRow
from warden.postgres.errors import DatabaseError
from warden.postgres.query import Query
from warden.probes.equality import comparable, composed, refuse_unlike_times
from warden.probes.forbidden_items import COLLECTIONS, WRITTEN_AS_TEXT, never_equal, resembles
from warden.text import pluralize

_TEXT_TYPES = ("text", "character varying", "bpchar", "name", "citext")
_JSON_TYPES = ("json", "jsonb")
# coalesce turns a domain into its base type.
_TYPE_AND_COLLATION = """format_type(pg_typeof(coalesce({0}, null)), -1),
    (select not collisdeterministic from pg_collation where oid = to_regcollation(collation for ({0}::text)))"""


@dataclass(frozen=True)
class _ColumnType:
    """A column's type, as far as it decides which values are equal."""

    sql: str = "text"
    has_loose_collation: bool = False

    @property
    def name(self) -> str:
        return self.sql.rpartition(".")[2]

    def key(self, cell: Any) -> Hashable:
        """Return a key that the values which Postgres finds equal share. Lists and objects are compared apart."""
        if isinstance(cell, COLLECTIONS):
            return _ColumnType
        if not isinstance(cell, str):
            return comparable(cell)
        if self.has_loose_collation:
            cell = "".join(each for each in unicodedata.normalize("NFKD", cell) if not unicodedata.combining(each))
        if self.has_loose_collation or self.name.startswith("citext"):
            cell = cell.casefold()
        return str(cell.rstrip(" ") if self.name == "bpchar" else cell)


def offending_rows(query: Query, subject: str, found: list[QueryRow], given: list[QueryRow]) -> list[QueryRow]:
    """Return those of a query's rows that are among the given ones.

    Raises:
        UsageError: A given row could never be equal to one of the query's, by its length or its types.
    """
    if not found or not given:
        return []
    if any(len(row) != len(found[0]) for row in given):
        raise UsageError(f"{subject} gives {pluralize(len(found[0]), 'column')}. Give rows of that length.")
    types = _column_types(query, len(found[0]))
    columns = [
        _converted(query, f"column {at + 1} of {subject}", kind, [row[at] for row in found], [row[at] for row in given])
        for at, kind in enumerate(types)
    ]
    forbidden = defaultdict(list)
    for row in zip(*columns, strict=True) if columns else given:
        forbidden[tuple(map(_ColumnType.key, types, row))].append(row)
    return [
        row
        for row in found
        if (candidates := forbidden.get(tuple(map(_ColumnType.key, types, row))))
        and any(all(map(_nested_cells_agree, row, other)) for other in candidates)
    ]


def refuse_lookalike_rows(subject: str, found: list[QueryRow], given: list[QueryRow]) -> None:
    """Raise `UsageError` if a row that is absent as given is there in another Unicode form, or with its texts swapped.

    A row is not taken for swapped if each of its texts does occur in its own column, as in a table of transitions.
    """
    rows, unwanted = ([tuple(map(_composed_key, row)) for row in each] for each in (found, given))
    remedy = "If it is meant just as it is written, add exact=True."
    if not {*rows}.isdisjoint(unwanted):
        raise UsageError(f"{subject} has a row that is given, with its accents in another Unicode form.", remedy=remedy)
    columns = [set(column) for column in zip(*rows, strict=True)]
    strangers = {
        _unordered(row)
        for row in unwanted
        if any(isinstance(cell, str) and cell not in column for cell, column in zip(row, columns, strict=False))
    }
    if strangers and len(columns) > 1 and not strangers.isdisjoint(map(_unordered, rows)):
        raise UsageError(
            f"{subject} has a row that is given, with its texts in another order.",
            remedy=f"Give the values in the order of the query's columns. {remedy}",
        )


def _composed_key(cell: Any) -> Hashable:
    return composed(str.__str__(cell)) if isinstance(cell, str) else comparable(cell)


def _unordered(row: QueryRow) -> Hashable:
    """Return a key that rows share if only the order of their texts differs."""
    texts = sorted(cell for cell in row if isinstance(cell, str))
    return *texts, *(str if isinstance(cell, str) else cell for cell in row)


def _nested_cells_agree(found: Any, given: Any) -> bool:
    return not isinstance(found, COLLECTIONS) or resembles(found, given)


def _column_types(query: Query, count: int) -> list[_ColumnType]:
    """Ask Postgres for the types of a query's columns. The query is not run."""
    names = [f"c{place}" for place in range(count)]
    facts = ", ".join(map(_TYPE_AND_COLLATION.format, names))
    no_rows = f"(select * from {{query}} as q({', '.join(names)}) limit 0)"
    try:
        [row] = query.within(f"select {facts} from (select) as one left join {no_rows} as q on true").fetch()
    except DatabaseError:  # SHOW and EXPLAIN can't be subqueries
        return [_ColumnType()] * count
    return [_ColumnType(sql, bool(is_loose)) for sql, is_loose in zip(row[::2], row[1::2], strict=True)]


def _converted(
    query: Query, subject: str, column: _ColumnType, found: Sequence[Any], given: Sequence[Any]
) -> list[Any]:
    """Return the given values of one column in that column's type, as Postgres reads them."""
    samples = {type(cell): cell for cell in found if cell is not None}.values()
    kinds = set(map(_kind, samples))
    values = [cell.value if isinstance(cell, Enum) and isinstance(cell, str | int) else cell for cell in given]
    texts = {}
    for place, value in enumerate(values):
        for sample in samples:
            refuse_unlike_times(f"An item of {subject}", sample, value)
        is_text = isinstance(value, str)
        if value is None or not kinds or (_kind(value) in kinds and not is_text):
            continue
        if is_text and (column.name in _TEXT_TYPES or (column.name in _JSON_TYPES and str in kinds)):
            continue
        if isinstance(value, bool) or not isinstance(value, WRITTEN_AS_TEXT):
            raise never_equal(subject, value)
        texts[place] = str(value)
    if texts:
        cast = f"select each::{column.sql.replace('%', '%%')} from unnest(%s::text[]) as each"
        try:
            rows = query.connections.fetch(cast, [list(texts.values())])[1]
        except DatabaseError:
            raise UsageError(
                f"The type of {subject} is {column.sql}, and a value that is given for it can't be read as that.",
                remedy="Check the spelling of the values, and the order of the columns.",
            ) from None
        for place, (value,) in zip(texts, rows, strict=True):
            if column.name in _JSON_TYPES and _kind(value) not in kinds:
                raise never_equal(subject, values[place])
            values[place] = value
    return values


def _kind(value: Any) -> type:
    """Return one type for all those whose values can be equal."""
    if isinstance(value, Real | Decimal) and not isinstance(value, bool):
        return Real
    return list if isinstance(value, list | tuple) else dict if isinstance(value, Mapping) else type(value)
