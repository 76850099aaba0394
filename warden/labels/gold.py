"""Gold rows: read, checked and encoded once."""

import re
from collections.abc import Iterable, Sequence
from itertools import compress
from typing import Any

import numpy as np
from numpy.typing import NDArray

from warden.labels.cells import quoted
from warden.labels.encode import NOTHING, Codes, Encoder, GoldSets, Names, Ratings, read_ids
from warden.labels.files import File
from warden.labels.index import IdIndex
from warden.labels.options import Blank, Reading
from warden.labels.reader import Rows, as_path, open_file, open_objects
from warden.labels.spelling import Vocabulary, declared_labels
from warden.labels.table import NothingMatched, Table
from warden.outcomes import Failed, Pending, WrongCall

ID_NAMES = (("signal_id",), ("id",))
GOLD_NAMES = (("gold",), ("label", "labels"))

_BINDS = "This binds, with no edit, once the file lands with labelled rows in it."


def read_gold(
    source: Rows,
    *,
    id: str | None = None,
    gold_column: str | None = None,
    id_pattern: str | None = None,
    annotators: Sequence[str] = ("a", "b"),
    labels: Iterable[object] | None = None,
    separator: str | None = None,
    blank: Blank | None = None,
    ignore_case: bool = False,
    encoding: str | None = None,
) -> "Gold":
    """Read gold labels from a file or from Python objects.

    Raises Pending while the file is missing or empty, and Failed, with the line, if it is malformed.
    """
    reading = Reading(
        separator=separator, blank=blank, ignore_case=ignore_case, encoding=encoding, labels=declared_labels(labels)
    )
    return Gold(source, reading, id=id, gold_column=gold_column, id_pattern=id_pattern, annotators=annotators)


class Gold:
    """Labelled rows, each id once, in the order of the source."""

    def __init__(
        self,
        source: Rows,
        reading: Reading,
        *,
        id: str | None = None,
        gold_column: str | None = None,
        id_pattern: str | None = None,
        annotators: Sequence[str] = (),
        by: str | None = None,
        id_if_there: str | None = None,
    ) -> None:
        """`by` and `id_if_there` name columns that may be only in the predictions."""
        self.reading = reading
        self.path = as_path(source)
        self.sha256: str | None = None
        if source == "" if isinstance(source, str) else source is None:
            raise Pending(f"No gold file is named yet. {_BINDS}")
        if self.path is None:
            self.table = open_objects(source, "gold", reading)
        else:
            file = File(self.path, reading)
            if not file.exists():
                raise Pending(f"There is no gold file at {file.name} yet. {_BINDS}")
            expected = [
                name for rank in (*ID_NAMES, *GOLD_NAMES, (id, id_if_there, gold_column)) for name in rank if name
            ]
            self.table = open_file(file, expected)
            self.sha256 = file.sha256()
        table = self.table
        if not table.names:
            raise self._empty()
        if id_if_there is not None and table.find(id_if_there):
            id = id_if_there
        self.id_column = table.column("id", "id", id, ID_NAMES)
        self.sets = GoldSets(table, table.column("gold", "gold_column", gold_column, GOLD_NAMES))
        raters = [Ratings(table, table.find(name) or name) for name in annotators]
        groups = [Names(table, column) for column in [by and table.find_group(by)] if column and column in table.names]
        self.codes, *rest = self._read([self.sets, *raters, *groups], _compiled(id_pattern))
        if not self.ids:
            raise self._empty()
        vocabulary = Vocabulary([self.sets, *raters], reading)
        for rater in raters if reading.labels else ():
            vocabulary.refuse_undeclared(rater)
        self.ratings = list(zip(raters, rest, strict=False))
        self._groups = {names.column: (names, rest[-1]) for names in groups}
        self.annotated, self.agreement = _agreement(self.ratings, vocabulary)

    def __len__(self) -> int:
        return len(self.ids)

    def __repr__(self) -> str:
        return f"<Gold: {len(self):,} rows of {self.table.source}>"

    @property
    def n(self) -> int:
        return len(self.ids)

    def has(self, name: str) -> bool:
        """Whether the source has this column, or this jq expression finds something in it."""
        column = self.table.find_group(name)
        if column is None or column in self.table.names:
            return column is not None
        try:
            self.groups(column)
        except NothingMatched:
            return False
        return True

    def groups(self, name: str) -> tuple[Names, Codes]:
        """Each row's code in another column of the source, which is read again for it."""
        column = self.table.column("group", "by", self.table.find_group(name) or name, ())
        if column not in self._groups:
            names = Names(self.table, column)
            self._groups[column] = names, self.align(self.table, self.id_column, [names])[1][0]
        return self._groups[column]

    def align(self, table: Table, id_column: str, encoders: Sequence[Encoder]) -> tuple[Codes, list[Codes]]:
        """For each gold row, its line in `table` (0 if it has none) and its code in each column.

        Rows of `table` with other ids are passed over.
        """
        line_of = np.zeros(len(self), np.int32)
        columns = [np.full(len(self), NOTHING, np.int32) for _ in encoders]
        for lines, (id_cells, *cells) in table.blocks([id_column, *(encoder.column for encoder in encoders)]):
            rows = self._index.rows_of(read_ids(table, id_cells, lines))
            if not (wanted := rows != NOTHING).all():
                keep = wanted.tolist()
                rows, lines = rows[wanted], list(compress(lines, keep))
                cells = [list(compress(column, keep)) for column in cells]
            numbers = _array(lines)
            fresh = line_of[rows] == 0
            line_of[rows[fresh]] = numbers[fresh]
            for encoder, column, values in zip(encoders, columns, cells, strict=True):
                codes = encoder.encode(values, lines)
                column[rows[fresh]] = codes[fresh]
                for at in np.flatnonzero(column[rows] != codes)[:1]:
                    row = rows[at]
                    raise contradiction(encoder, self.ids[row], (line_of[row], column[row]), (lines[at], codes[at]))
        return line_of, columns

    def _read(self, encoders: Sequence[Encoder], pattern: re.Pattern[str] | None) -> list[Codes]:
        ids: list[str] = []
        parts: list[list[Codes]] = [[np.empty(0, np.int32)] for _ in range(len(encoders) + 1)]
        for lines, (id_cells, *cells) in self.table.blocks([self.id_column, *(each.column for each in encoders)]):
            ids += read_ids(self.table, id_cells, lines, pattern)
            parts[0].append(_array(lines))
            for encoder, part, values in zip(encoders, parts[1:], cells, strict=True):
                part.append(encoder.encode(values, lines))
        numbers, *columns = map(np.concatenate, parts)
        self.unlabelled = int(np.count_nonzero(columns[0] == NOTHING))
        if self.unlabelled:
            labelled = columns[0] != NOTHING
            ids = list(compress(ids, labelled.tolist()))
            numbers, *columns = (column[labelled] for column in (numbers, *columns))
        self._index = IdIndex(ids)
        if self._index.has_repeats:
            first = self._index.rows_of(ids)
            for encoder, codes in zip(encoders, columns, strict=True):
                for at in np.flatnonzero(codes != codes[first])[:1]:
                    raise contradiction(
                        encoder, ids[at], (numbers[first[at]], codes[first[at]]), (numbers[at], codes[at])
                    )
            once = first == np.arange(len(ids))
            ids = list(compress(ids, once.tolist()))
            self._index = IdIndex(ids)
            numbers, *columns = (column[once] for column in (numbers, *columns))
        self.ids, self.lines = ids, numbers
        return columns

    def _empty(self) -> Pending:
        if self.path is None:
            return Pending("The gold has no labelled row yet.")
        return Pending(f"The gold file {self.table.source} is empty: it has no labelled row yet. {_BINDS}")


def contradiction(encoder: Encoder, id: str, one: tuple[Any, Any], other: tuple[Any, Any]) -> Failed:
    """Two rows, each as (line, code), that have the same id and different values."""
    (line, code), (later_line, later_code) = sorted([one, other])
    return Failed(
        f"{encoder.table.at(line, later_line)}: the id {quoted(id)} is there twice, with {quoted(encoder.column)} "
        f"{encoder.shown(code)} and then {encoder.shown(later_code)}. Keep one row for each id, with all its labels."
    )


def _array(lines: Sequence[int]) -> Codes:
    if isinstance(lines, range):
        return np.arange(lines.start, lines.stop, dtype=np.int32)
    return np.array(lines, np.int32)


def _compiled(pattern: str | None) -> re.Pattern[str] | None:
    try:
        return None if pattern is None else re.compile(pattern)
    except re.error as error:
        raise WrongCall(f"id_pattern={pattern!r} is not a regular expression: {error}.") from None


def _agreement(ratings: list[tuple[Ratings, Codes]], vocabulary: Vocabulary) -> tuple[int, float | None]:
    """How many rows every annotator rated, and the share of those where all gave the same set."""
    if len(ratings) < 2:
        return 0, None
    shared: dict[frozenset[int], int] = {}
    columns: list[NDArray[np.int32]] = []
    for rater, codes in ratings:
        label_codes = vocabulary.codes(rater)
        sets = [shared.setdefault(frozenset(map(label_codes.__getitem__, each)), len(shared)) for each in rater.sets]
        columns.append(np.array([*sets, NOTHING], np.int32)[codes])
    given = np.stack(columns)
    rated = (given != NOTHING).all(axis=0)
    count = int(rated.sum())
    return count, int((rated & (given == given[0]).all(axis=0)).sum()) / count if count else None
