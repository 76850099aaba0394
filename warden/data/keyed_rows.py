"""Rows keyed by id, each once, and the one join that lines another source up with them."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal, NamedTuple

import numpy as np

from warden.config.sealed_words import MASK
from warden.core.private_values import looks_personal
from warden.data.cells import quoted
from warden.data.encode import NOTHING, Codes, Encoder, Names
from warden.data.files import start_hashing
from warden.data.id_index import IdIndex, Ids
from warden.data.options import ReadSettings
from warden.data.provenance_columns import ORIGIN, ModelLabelled, marked_columns
from warden.data.reader import BINDS, RowInput, as_path, open_gold
from warden.data.table import ID_NAMES, Cells, NothingMatched, Record, RowSource
from warden.data.values import Values
from warden.outcomes import Failed, Pending
from warden.progress import progress
from warden.text import one_line, pluralize, truncated_list

GroupingRole = Literal["by", "cluster"]
NOUNS = {"by": "group", "cluster": "cluster"}

_KEPT_STRAYS = 1_000
_AS_FLOAT = re.compile(r"-?[0-9]+\.0")  # as pandas writes whole numbers in a column that has had a blank
SHORTENED_NUMBER = re.compile(r"[0-9][.,][0-9]+[eE]\+[0-9]+")  # as a spreadsheet shows a long one


class Grouping(NamedTuple):
    """The rows' groups, or their clusters."""

    column: str  # as the user named it
    names: list[str]
    codes: Codes  # NOTHING for an absent row that can't be placed


@dataclass
class Aligned:
    """Another source's rows, in the order of the items."""

    lines: Codes  # 0 for an item that has no row there
    columns: list[Codes]
    merged: int = 0  # rows that repeated an earlier one
    outside: int = 0  # rows whose id is not among the items
    outside_ids: list[str] = field(default_factory=list)  # the first of those


class Items:
    """Rows with each id once, in the order of the source. With no id column, a row's id is its line.

    Only the ids and the columns that are asked for are kept, so it also serves for a large pool of unlabelled rows.
    """

    def __init__(
        self,
        source: RowInput | RowSource,
        reading: ReadSettings,
        expected: Iterable[str | None] = (),
        *,
        id: str | None = None,
        needs_ids: bool = True,
    ) -> None:
        """Open the source. `expected` has names that its header is likely to hold. Call `read` next."""
        self.reading = reading
        self.table = table = open_gold(source, reading, [*expected, id])
        self.path = as_path(source)
        self.sql = table.sql
        self.sha256: str | None = None
        self._groups: dict[str, tuple[Names, Codes]] = {}
        id = reading.id if id is None else id
        has_ids = id is not None or (
            not reading.by_position and (table.usual(ID_NAMES) or (needs_ids and not table.is_bare))
        )
        self.id_column = table.id_column(id) if has_ids else None

    def __len__(self) -> int:
        return len(self.lines)

    def __repr__(self) -> str:
        return f"<{type(self).__name__}: {len(self):,} rows of {self.table.source}>"

    @property
    def n(self) -> int:
        """The number of rows."""
        return len(self)

    @cached_property
    def ids(self) -> list[str]:
        """Every row's id. It takes about 70 bytes a row: `shown_id` and `rows_of` do without it."""
        return self.keys.tolist()

    @cached_property
    def keys(self) -> Ids:
        """The ids in their packed form. `read` sets it, if there is an id column."""
        return Ids.of([f"{self.table.unit} {line}" for line in self.lines.tolist()])

    @cached_property
    def marks(self) -> dict[str, tuple[list[Any], Codes]]:
        """For each of Warden's own columns that the source has, its distinct values and each row's place among them."""
        encoders = {name: Values(self.table, column) for name, column in marked_columns(self.table).items()}
        codes = {name: self.column(encoder) for name, encoder in encoders.items()}
        return {name: (encoder.typed(), codes[name]) for name, encoder in encoders.items()}

    @cached_property
    def model_labelled(self) -> ModelLabelled | None:
        """How many rows a model labelled, if the rows say that it labelled any."""
        return ModelLabelled.of(*self.marks[ORIGIN]) if ORIGIN in self.marks else None

    def shown_id(self, row: int) -> str:
        """A row's id for a message or a record. One that is personal data gives way to the row's place in its table."""
        id = self.whole_id(row)
        return f"{self.table.unit} {self.lines[row]}" if looks_personal(id) else id

    def whole_id(self, row: int) -> str:
        """A row's id for the plan's code, or for a file that the user asked for. That of a sealed row is masked."""
        if self.table.is_sealed:
            return MASK
        return self.keys[[row]].tolist()[0] if self.id_column else f"{self.table.unit} {self.lines[row]}"

    def rows_of(self, ids: Ids | Sequence[str]) -> Codes:
        """The row of each id, or NOTHING."""
        return self._index.rows_of(ids)

    def has(self, name: str, role: GroupingRole = "by") -> bool:
        """Whether the source has this column, or this jq expression finds something in it."""
        column = self.table.find_group(name)
        if column is None or column in self.table.names:
            return column is not None
        try:
            return self.table.has(column) and bool(self.groups(column, role))
        except NothingMatched:
            return False

    def groups(self, name: str, role: GroupingRole = "by") -> tuple[Names, Codes]:
        """Each row's code in a column of groups or clusters."""
        column = self.table.column(NOUNS[role], role, self.table.find_group(name) or name, ())
        if column not in self._groups:
            names = names_for(role, self.table, column)
            self._groups[column] = names, self.column(names)
        return self._groups[column]

    def column(self, encoder: Encoder) -> Codes:
        """Each row's code in another column of the source, which is read again for it."""
        return self.align(self.table, None, [encoder]).columns[0]

    def records(self) -> Iterator[tuple[int, int, Record]]:
        """Each whole row of the source that was kept or merged, after its row here and its line."""
        every = (pair for lines, records in self.table.records() for pair in zip(lines, records, strict=True))
        for row, (line, record) in zip(self._row_at.tolist(), every, strict=True):
            if row != NOTHING:
                yield row, line, record

    def read(
        self,
        encoders: Sequence[Encoder],
        by: str | None = None,
        cluster: str | None = None,
        pattern: re.Pattern[str] | None = None,
        *,
        labelled_only: bool = False,
    ) -> list[Codes]:
        """Read the ids and the encoders' columns in one pass, and return each row's codes.

        The groups and clusters come along, if they are plain columns. With `labelled_only`, rows that are blank in the
        first column are left out. Raises Failed if two rows have one id and differ, and Pending if there is no row.
        """
        table = self.table
        roles: dict[GroupingRole, str | None] = {"by": by, "cluster": cluster}
        found = {role: name and table.find_group(name) for role, name in roles.items()}
        groups = [names_for(role, table, at) for role, at in found.items() if at and at in table.names]
        sha256 = start_hashing(table.file)
        columns = self._read([*encoders, *groups], pattern, labelled_only)
        if not len(self):
            raise Pending(f"There is no labelled row in {table.source} yet.", remedy=BINDS if self.path else "")
        self.sha256 = sha256()
        self._groups = {
            each.column: (each, codes) for each, codes in zip(groups, columns[len(encoders) :], strict=True)
        }
        return columns[: len(encoders)]

    def align(self, table: RowSource, id_column: str | None, encoders: Sequence[Encoder]) -> Aligned:
        """Join the encoders' columns of `table` to these rows: by id, or by position if `id_column` is None."""
        found = Aligned(np.zeros(len(self), np.int32), [np.full(len(self), NOTHING, each.dtype) for each in encoders])
        count = 0
        for lines, ids, cells in _blocks(table, id_column, encoders):
            count += len(lines)
            if ids is None and count > len(self._row_at):
                continue
            rows = self._row_at[count - len(lines) : count] if ids is None else self._matched(ids)
            if len(wanted := np.flatnonzero(rows != NOTHING)) < len(rows):
                found.outside += len(rows) - len(wanted)
                if ids is not None and (room := _KEPT_STRAYS - len(found.outside_ids)):
                    found.outside_ids += ids[np.flatnonzero(rows == NOTHING)[:room]].tolist()
                rows, lines, cells = rows[wanted], lines[wanted], [_taken(column, wanted) for column in cells]
            self._place(found, rows.astype(np.intp), lines, encoders, cells)
        if id_column is None and count != len(self._row_at):
            raise Failed(
                f"{self.table.source} has {pluralize(len(self._row_at), 'row')} and {table.source} has {count:,}, so "
                "they can't be matched by position. Give both the same rows in the same order, or give the rows ids."
            )
        found.merged = count - found.outside - int(np.count_nonzero(found.lines))
        return found

    @cached_property
    def _index(self) -> IdIndex:
        return IdIndex(self.keys)

    def _matched(self, ids: Ids) -> Codes:
        """Return `rows_of` these ids, though one side may write its whole numbers as 1.0 and the other as 1."""
        rows = self.rows_of(ids)
        if len(lost := np.flatnonzero(rows == NOTHING)) == len(rows):
            ours, theirs = (bool(_AS_FLOAT.fullmatch(each[:1].tolist()[0])) for each in (self.keys, ids))
            if ours != theirs:
                rows[lost] = self.rows_of([f"{id}.0" if ours else id.removesuffix(".0") for id in ids.tolist()])
        return rows

    def _place(
        self, found: Aligned, rows: Any, lines: Codes, encoders: Sequence[Encoder], cells: Sequence[Cells]
    ) -> None:
        fresh: Any = found.lines.take(rows) == 0
        fresh = slice(None) if fresh.all() else fresh
        found.lines[rows[fresh]] = lines[fresh]
        for encoder, column, values in zip(encoders, found.columns, cells, strict=True):
            try:
                codes = encoder.encode(values, lines)
            except Failed:
                if not self.table.is_sealed or encoder.table is self.table:
                    raise
                raise self.sealed_cause(encoder) from None
            column[rows[fresh]] = codes[fresh]
            for at in np.flatnonzero(column.take(rows) != codes)[:1]:
                row = rows[at]
                raise _contradiction(
                    encoder, self.shown_id(row), (found.lines[row], column[row]), (lines[at], codes[at])
                )

    def sealed_cause(self, encoder: Encoder) -> Failed:
        """The error for another source's cell, where the true one might show a sealed row."""
        return Failed(
            f"{encoder.table.source}: {quoted(encoder.column)} can't be read for a sealed row, so the cause is not "
            "shown: try the same options on an open split."
        )

    def _read(self, encoders: Sequence[Encoder], pattern: re.Pattern[str] | None, labelled_only: bool) -> list[Codes]:
        buffers = [bytearray() for _ in range(len(encoders) + 1)]  # unlike arrays, these grow in place

        def id_blocks() -> Iterator[Ids]:
            for lines, ids, cells in _blocks(self.table, self.id_column, encoders, pattern):
                buffers[0] += lines.data
                for place, (encoder, values) in enumerate(zip(encoders, cells, strict=True), 1):
                    buffers[place] += encoder.encode(values, lines).data
                yield from [ids] if ids else ()

        keys = Ids.joined(id_blocks())
        if self.id_column:
            self.keys = keys
        self.lines = np.frombuffer(buffers[0], np.int32)
        columns: list[Any] = [np.frombuffer(own, each.dtype) for own, each in zip(buffers[1:], encoders, strict=True)]
        self._row_at = np.arange(len(self), dtype=np.int32)  # for each row of the source, or NOTHING if it is left out
        self.unlabelled = int(np.count_nonzero(columns[0] == NOTHING)) if labelled_only else 0
        if self.unlabelled:
            labelled = columns[0] != NOTHING
            columns = self._keep(labelled, np.where(labelled, self._row_at, NOTHING), columns)
        self.merged = 0  # rows that repeated an earlier one
        if self.id_column and self._index.repeats.size:
            repeats, first = self._index.repeats, np.arange(len(self), dtype=np.int32)
            first[repeats[0]] = repeats[1]
            self._refuse_repeats(np.sort(repeats[0]), first, encoders, columns)
            self.merged = len(repeats[0])
            columns = self._keep(first == np.arange(len(self)), first, columns)
            del self._index
        return columns

    def _keep(self, kept: Any, stands_for: Codes, columns: list[Codes]) -> list[Codes]:
        """Keep some rows. `stands_for` gives each row the kept one that takes its place, or NOTHING."""
        new_rows = np.append(np.cumsum(kept, dtype=np.int32) - 1, np.int32(NOTHING))
        self._row_at = new_rows[np.append(stands_for, NOTHING)[self._row_at]]
        self.lines = self.lines[kept]
        if self.id_column:
            self.keys = self.keys[kept]
        return [column[kept] for column in columns]

    def _refuse_repeats(self, repeats: Any, first: Codes, encoders: Sequence[Encoder], columns: list[Codes]) -> None:
        lines = self.lines
        for row, id in zip(repeats, self.keys[repeats[:_KEPT_STRAYS]].tolist(), strict=False):
            if SHORTENED_NUMBER.fullmatch(id):
                problem = f"a spreadsheet has shortened the id to {quoted(id)}, so that several rows have it."
                raise self.table.malformed(lines[row], f"{problem} Export the rows again, with the ids as text.")
        for encoder, codes in zip(encoders, columns, strict=True):
            for at in np.flatnonzero(codes != codes[first])[:1]:
                earlier = (lines[first[at]], codes[first[at]])
                raise _contradiction(encoder, self.shown_id(at), earlier, (lines[at], codes[at]))


def names_for(role: GroupingRole, table: RowSource, column: str) -> Names:
    """The encoder for a column of groups or clusters. There may be as many clusters as rows."""
    return Names(table, column) if role == "by" else Names(table, column, most=None)


def refuse_blank(items: Items, role: GroupingRole, names: Names, lines: Codes, blank: Any) -> None:
    """Raise Failed if `blank` marks any row, as one that should have a group or a cluster and has none."""
    if len(rows := np.flatnonzero(blank)):
        ids, noun = truncated_list([one_line(items.shown_id(row)) for row in rows[:5]], len(rows)), NOUNS[role]
        raise names.table.malformed(
            int(lines[rows[0]]),
            f"{quoted(names.column)} is blank for {pluralize(len(rows), 'gold row')} ({ids}), so the {noun}s can't be "
            f'counted. Give each row a {noun}, if need be one such as "unknown".',
        )


def _blocks(
    table: RowSource, id_column: str | None, encoders: Sequence[Encoder], pattern: re.Pattern[str] | None = None
) -> Iterator[tuple[Codes, Ids | None, Sequence[Cells]]]:
    columns = [encoder.column for encoder in encoders]
    with progress(f"reading {table.source}") as work:
        for lines, cells in table.packed_blocks(columns if id_column is None else [id_column, *columns]):
            work.done += len(lines)
            numbers = np.arange(lines.start, lines.stop, dtype=np.int32) if isinstance(lines, range) else lines
            if len(numbers := np.asarray(numbers, np.int32)):
                ids = None if id_column is None else Ids.read(table, cells[0], lines, pattern)
                yield numbers, ids, cells if id_column is None else cells[1:]


def _taken(cells: Cells, rows: Any) -> Cells:
    return [cells[row] for row in rows.tolist()] if isinstance(cells, list) else cells.take(rows)


def _contradiction(encoder: Encoder, id: str, one: tuple[Any, Any], other: tuple[Any, Any]) -> Failed:
    """The error for two rows, each as (line, code), that have the same id and different values."""
    (line, code), (later_line, later_code) = sorted([one, other])
    return Failed(
        f"{encoder.table.at(line, later_line)}: the id {quoted(id)} is there twice, with {quoted(encoder.column)} "
        f"{encoder.shown(code)} and then {encoder.shown(later_code)}. Keep one row for each id, with all its labels."
    )
