"""Old and new decisions on the same rows, joined by id."""

import re
from collections.abc import Sequence
from itertools import compress
from typing import Any

import numpy as np

from warden.data.cells import MISSING, Cell, folded, listed_labels, quoted
from warden.data.encode import NOTHING, Codes, LabelSets, Names
from warden.data.keyed_rows import Items
from warden.data.live import FAILURE
from warden.data.matching import DRIFT_PERCENT
from warden.data.options import ReadSettings
from warden.data.predictions import refuse_likelier
from warden.data.reader import as_path, open_rows
from warden.data.table import PREDICTED_NAMES, RowSource, column_key
from warden.data.vocabulary import Vocabulary
from warden.outcomes import Failed, Unavailable, UsageError
from warden.text import one_line, pluralize, truncated_list

SIDES = ("old", "new")
LabelNames = tuple[str, ...]
_FOOTER = re.compile(r"((grand |sub)?totals?|sum)(:.*)?", re.IGNORECASE)


class _BlankIsAbsent(LabelSets):
    """Where two sides were merged into one table, or a live run wrote it, a blank is a decision that was not made."""

    def _blank(self, cell: Cell, line: int) -> int:
        return super()._blank(cell, line) if cell is MISSING else NOTHING


class _Decisions(Items):
    """A table's rows, each id once, with the decisions of one side or of both."""

    def __init__(self, table: RowSource, columns: dict[str, str | None]) -> None:
        self.table = table
        self.id_column = table.id_column(table.reading.id)
        usual = PREDICTED_NAMES if len(columns) == 1 else ()
        failures = [Names(table, found)] if (found := table.find(FAILURE)) else []
        kind = _BlankIsAbsent if failures or len(columns) > 1 else LabelSets
        self.sides = [
            kind(table, table.column(f"{side} decisions", f"{side}_column", named, [[side], *usual]))
            for side, named in columns.items()
        ]
        for (side, named), sets in zip(columns.items(), self.sides, strict=True):
            if named is None and column_key(sets.column) != side:
                remedy = f"Name the column with {table.reading.option(f'{side}_column', 'COLUMN')}."
                refuse_likelier(table, sets.column, remedy)
        self.side_codes = self._read([*self.sides, *failures], None, False)
        if failures:  # a row on which a live run failed has no decision
            failed = self.side_codes.pop() != NOTHING
            self.side_codes[-1][failed] = NOTHING
        if not self.ids:
            raise Unavailable(f"There is no row in {table.source}.")
        if table.all_text and _FOOTER.fullmatch(self.ids[-1]):
            problem = f"{quoted(self.ids[-1])} looks like a footer, and would count as traffic. Delete the line."
            raise table.malformed(int(self.lines[-1]), problem)


class Traffic:
    """Every id of either side. `old` and `new` are places in `sets`, or NOTHING where that side has no row."""

    def __init__(
        self, old: Any, new: Any, reading: ReadSettings, old_column: str | None, new_column: str | None
    ) -> None:
        paths, named = [as_path(old), as_path(new)], [*SIDES, old_column, new_column]
        if new is None or new is old or (paths[0] and paths[1] and paths[0].resolve() == paths[1].resolve()):
            table = open_rows(old, "decisions", reading, named, lacking=Unavailable)
            both = _Decisions(table, {"old": old_column, "new": new_column})
            self.ids, codes, self.sources = both.ids, both.side_codes, [both]
            if both.sides[0].column == both.sides[1].column:
                raise UsageError(f"{quoted(both.sides[0].column)} can't be both the old decisions and the new.")
        else:
            self.sources = [
                _Decisions(open_rows(source, f"{side} decisions", reading, named, lacking=Unavailable), {side: column})
                for side, source, column in zip(SIDES, (old, new), (old_column, new_column), strict=True)
            ]
            self.ids, codes = _joined(*self.sources)
        sides = [side for source in self.sources for side in source.sides]
        self.sets, places = spelled_alike(sides, Vocabulary(sides, reading))
        self.old, self.new = (place[code] for place, code in zip(places, codes, strict=True))
        for side, own in zip(sides, codes, strict=True):
            _refuse_drift(self.ids, own, side)
        if len(self.sets) > 2:
            _refuse_other_words(*sides)


def spelled_alike(columns: Sequence[LabelSets], vocabulary: Vocabulary) -> tuple[list[LabelNames], list[Codes]]:
    """The distinct sets of all the columns, sorted, and for each column the place there of each of its codes."""
    spelled = [list(map(tuple, map(vocabulary.sets(column), range(len(column.sets))))) for column in columns]
    places = {labels: place for place, labels in enumerate(sorted({labels for sets in spelled for labels in sets}))}
    return list(places), [np.array([*map(places.__getitem__, sets), NOTHING], np.int32) for sets in spelled]


def _joined(old: _Decisions, new: _Decisions) -> tuple[list[str], list[Codes]]:
    rows = old.rows_of(new.ids)
    only_new = rows == NOTHING
    ids = old.ids + list(compress(new.ids, only_new.tolist()))
    rows[only_new] = np.arange(len(old), len(ids))
    codes = [np.full(len(ids), NOTHING, np.int32) for _ in SIDES]
    codes[0][: len(old)], codes[1][rows] = old.side_codes[0], new.side_codes[0]
    return ids, codes


def _refuse_drift(ids: list[str], codes: Codes, side: LabelSets) -> None:
    absent = np.flatnonzero(codes == NOTHING)
    if len(absent) * 100 > len(ids) * DRIFT_PERCENT:
        raise Failed(
            f"The two sides decided different traffic: {len(absent):,} of {pluralize(len(ids), 'id')} have no decision "
            f"in {quoted(side.column)} of {side.table.source}, over the limit of {DRIFT_PERCENT}%. Run both on the "
            f"same rows. A blank is no decision: write [] for no label.\n"
            f"absent: {truncated_list([one_line(ids[row]) for row in absent[:5]], len(absent))}"
        )


def _refuse_other_words(old: LabelSets, new: LabelSets) -> None:
    """Refuse two sides that have no label in common.

    A side that says 1 for "send" is wrong on every row, and the other would beat it.
    """
    if set(map(folded, old.labels)).isdisjoint(map(folded, new.labels)):
        has = [
            f"{quoted(side.column)} of {side.table.source} has {listed_labels([*side.labels], side.column)}"
            for side in (old, new)
        ]
        raise Failed(
            f"The two sides have no label in common: {has[0]}, and {has[1]}. Check that those are the columns of "
            "decisions, and spell the labels alike."
        )
