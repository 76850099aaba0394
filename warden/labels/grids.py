"""Rows under a header: CSV, TSV and xlsx."""

import csv
import io
from abc import abstractmethod
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from itertools import accumulate, chain, islice
from operator import itemgetter
from typing import Any

from warden.labels.cells import MISSING, quoted, to_cell
from warden.labels.files import File
from warden.labels.options import MAX_LINE, MAX_WORKBOOK
from warden.labels.table import BLOCK_ROWS, Block, Record, Table, column_key
from warden.outcomes import Failed
from warden.text import counted, some

_HEADER_ROWS = 100  # the header is among this many rows
_DELIMITERS = ",\t;|"

Rows = list[list[Any]]


def _find_header(rows: Rows, expected: Collection[str]) -> tuple[tuple[int, int], int]:
    """How much like a header the best row is, and its index. Titles and notes may come before it."""
    keys = set(map(column_key, expected))
    best, index = (0, 0), 0
    for position, row in enumerate(rows):
        filled = [column_key(str(cell)) for cell in row if str(cell).strip()]
        known = min(len(keys.intersection(filled)), 2) if len(filled) > 1 else 0
        if known > best[0] or (not best[0] and min(len(filled), 2) > min(best[1], 2)):
            best, index = (known, len(filled)), position
    return best, index


class _Grid(Table):
    _header: list[Any]
    _header_index = 0

    @abstractmethod
    def _rows(self) -> Iterator[tuple[Sequence[int], Rows]]:
        """Blocks of all the rows below the header."""

    def _name_columns(self, header: list[Any]) -> None:
        self._header = header
        self.names = [str(cell).strip() for cell in header]

    def records(self) -> Iterator[tuple[Sequence[int], Sequence[Record]]]:
        for lines, rows in self._tidy_rows():
            yield lines, [dict(zip(self.names, row, strict=False)) for row in rows]

    def _cells(self, columns: Sequence[str]) -> Iterator[Block]:
        places = [self.names.index(column) if column in self.names else None for column in columns]
        for lines, rows in self._tidy_rows():
            yield Block(
                lines, [[MISSING] * len(rows) if at is None else list(map(itemgetter(at), rows)) for at in places]
            )

    def _tidy_rows(self) -> Iterator[tuple[Sequence[int], Rows]]:
        """Rows as wide as the header, less empty ones and repeats of the header."""
        width = len(self.names)
        named = max(place for place, name in enumerate(self.names, 1) if name)
        probe = itemgetter(next(place for place, name in enumerate(self.names) if name))
        for lines, rows in self._rows():
            if named == width and set(map(len, rows)) == {width}:
                firsts = set(map(probe, rows))
                if probe(self._header) not in firsts and all(map(str.strip, map(str, firsts))):
                    yield lines, rows
                    continue
            kept_lines, kept = [], []
            for line, row in zip(lines, rows, strict=True):
                texts = [str(cell).strip() for cell in row]
                if any(texts[named:]):
                    raise self.malformed(
                        line,
                        f"the row has more cells than the header's {counted(named, 'column')}. "
                        "Name every column, and put quotes around a cell that holds the delimiter.",
                    )
                if any(texts) and texts[:named] != self.names[:named]:
                    kept_lines.append(line)
                    kept.append(row + [""] * (width - len(row)))
            yield kept_lines, kept


class Delimited(_Grid):
    """The delimiter is the one that gives the best header."""

    def __init__(self, file: File, expected: Collection[str]) -> None:
        super().__init__(file.name, file.reading)
        self._file = file
        csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE))
        start = next((text for _, text in file.texts() if text.strip()), "")
        best = (0, 0)
        for delimiter in _DELIMITERS:
            rows: Rows = []
            with suppress(csv.Error):
                reader = csv.reader(io.StringIO(start), delimiter=delimiter, skipinitialspace=True)
                rows.extend(islice(reader, _HEADER_ROWS))
            likeness, index = _find_header(rows, expected)
            if likeness > best:
                best, self._delimiter, self._header_index = likeness, delimiter, index
                self.first_line = 1 + sum(map(_height, rows[:index]))
                self._name_columns(rows[index])
        if start and not self.names:
            raise self.malformed(1, f"no header among the first {_HEADER_ROWS} rows. Start with the columns' names.")

    def _rows(self) -> Iterator[tuple[Sequence[int], Rows]]:
        lines = chain.from_iterable(io.StringIO(text) for _, text in self._file.texts())
        skipped = self.first_line - 1 + _height(self._header)
        reader = csv.reader(islice(lines, skipped, None), delimiter=self._delimiter, skipinitialspace=True, strict=True)
        while True:
            first = skipped + reader.line_num + 1
            rows: Rows = []
            try:
                rows.extend(islice(reader, BLOCK_ROWS))
            except csv.Error as error:
                raise self.malformed(
                    first + sum(map(_height, rows)),
                    f"a quoted cell does not end where it should ({error}). "
                    'Close the quote, and double each quote inside a cell ("").',
                ) from None
            if not rows:
                return
            numbers: Sequence[int] = range(first, skipped + reader.line_num + 1)
            if len(numbers) != len(rows):
                numbers = list(accumulate(map(_height, rows[:-1]), initial=first))
            yield numbers, rows


def _height(row: list[str]) -> int:
    """How many lines a row spans."""
    return 1 + "".join(row).count("\n")


class Workbook(_Grid):
    """The one visible sheet with the best header."""

    unit = "row"

    def __init__(self, file: File, expected: Collection[str]) -> None:
        super().__init__(file.name, file.reading)
        sheets = {name: (*_find_header(rows[:_HEADER_ROWS], expected), rows) for name, rows in _sheets(file)}
        sheets = {name: sheet for name, sheet in sheets.items() if sheet[0][1]}
        if not sheets:
            return
        most_known = max(likeness[0] for likeness, _, _ in sheets.values())
        best = [name for name, (likeness, _, _) in sheets.items() if likeness[0] == most_known]
        if len(best) > 1:
            raise Failed(
                f"{self.source}: the sheets {some([quoted(name) for name in best])} could each hold the rows. "
                "Hide the others, or save the one that you mean as a file of its own."
            )
        _, index, self._sheet = sheets[best[0]]
        self.first_line = index + 1
        self._name_columns([to_cell(cell) for cell in self._sheet[index]])

    def _rows(self) -> Iterator[tuple[Sequence[int], Rows]]:
        for start in range(self.first_line, len(self._sheet), BLOCK_ROWS):
            block = self._sheet[start : start + BLOCK_ROWS]
            rows = [[cell if type(cell) is str else to_cell(cell) for cell in row] for row in block]
            yield range(start + 1, start + 1 + len(rows)), rows


def _sheets(file: File) -> list[tuple[str, Rows]]:
    import zipfile

    from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

    with file.open() as stream:
        if not stream.read(1):
            return []
        try:
            if sum(part.file_size for part in zipfile.ZipFile(stream).infolist()) > MAX_WORKBOOK:
                raise Failed(f"{file.name} unzips to over the limit of {MAX_WORKBOOK:,} bytes. Save it as CSV.")
            stream.seek(0)
            book = CalamineWorkbook.from_filelike(stream)
            visible = [sheet.name for sheet in book.sheets_metadata if sheet.visible == SheetVisibleEnum.Visible]
            return [(name, book.get_sheet_by_name(name).to_python(skip_empty_area=False)) for name in visible]
        except (zipfile.BadZipFile, CalamineError) as error:
            raise Failed(f"{file.name} is not an xlsx workbook ({error}). Save it again as xlsx or CSV.") from None
