"""Old and new decisions on the same rows, joined by id."""

from collections.abc import Sequence
from itertools import compress
from typing import Any

import numpy as np

from warden.labels.cells import quoted
from warden.labels.encode import NOTHING, Codes, LabelSets, Names
from warden.labels.files import File
from warden.labels.items import ID_NAMES, Items
from warden.labels.live import FAILURE
from warden.labels.options import Reading
from warden.labels.predictions import DRIFT_PERCENT, PREDICTED_NAMES
from warden.labels.reader import as_path, open_file, open_objects
from warden.labels.spelling import Vocabulary
from warden.labels.table import Table
from warden.outcomes import Failed, Unavailable, WrongCall
from warden.text import counted, one_line, some

SIDES = ("old", "new")
Labels = tuple[str, ...]


def open_rows(source: Any, what: str, reading: Reading, named: Sequence[str | None]) -> Table:
    """A file, a query or Python objects, with all their rows."""
    if path := as_path(source):
        file = File(path, reading)
        if not file.exists():
            raise Unavailable(f"There is no file of {what} at {file.name}.")
        table = open_file(file, [name for rank in (*ID_NAMES, *PREDICTED_NAMES, SIDES, named) for name in rank if name])
    else:
        table = open_objects(source, what, reading)
    if not table.names:
        raise Unavailable(f"There is no row in {table.source}.")
    return table


class _Decisions(Items):
    """A table's rows, each id once, with the decisions of one side or of both."""

    def __init__(self, table: Table, id: str | None, columns: dict[str, str | None]) -> None:
        self.table = table
        self.id_column = table.column("id", "id", id, ID_NAMES)
        usual = PREDICTED_NAMES if len(columns) == 1 else ()
        self.sides = [
            LabelSets(table, table.column(f"{side} decisions", f"{side}_column", named, [[side], *usual]))
            for side, named in columns.items()
        ]
        failures = [Names(table, FAILURE)] if FAILURE in table.names else []
        self.side_codes = self._read([*self.sides, *failures], None, False)
        if failures:  # a row on which a live run failed has no decision
            failed = self.side_codes.pop() != NOTHING
            self.side_codes[-1][failed] = NOTHING
        if not self.ids:
            raise Unavailable(f"There is no row in {table.source}.")


class Traffic:
    """Every id of either side. `old` and `new` are places in `sets`, or NOTHING where that side has no row."""

    def __init__(
        self, old: Any, new: Any, reading: Reading, *, id: str | None, old_column: str | None, new_column: str | None
    ) -> None:
        paths, named = [as_path(old), as_path(new)], [id, old_column, new_column]
        if new is None or new is old or (paths[0] and paths[1] and paths[0].resolve() == paths[1].resolve()):
            both = _Decisions(open_rows(old, "decisions", reading, named), id, {"old": old_column, "new": new_column})
            self.ids, codes, self.sources = both.ids, both.side_codes, [both]
            if both.sides[0].column == both.sides[1].column:
                raise WrongCall(f"{quoted(both.sides[0].column)} can't be both the old decisions and the new.")
        else:
            self.sources = [
                _Decisions(open_rows(source, f"{side} decisions", reading, named), id, {side: column})
                for side, source, column in zip(SIDES, (old, new), (old_column, new_column), strict=True)
            ]
            self.ids, codes = _joined(*self.sources)
        sides = [side for source in self.sources for side in source.sides]
        self.sets, places = spelled_alike(sides, Vocabulary(sides, reading))
        self.old, self.new = (place[code] for place, code in zip(places, codes, strict=True))


def spelled_alike(columns: Sequence[LabelSets], vocabulary: Vocabulary) -> tuple[list[Labels], list[Codes]]:
    """The distinct sets of all the columns, sorted, and for each column the place there of each of its codes."""
    spelled = []
    for column in columns:
        names = [vocabulary.labels[code] for code in vocabulary.codes(column)]
        spelled.append([tuple(sorted({names[label] for label in each})) for each in column.sets])
    places = {labels: place for place, labels in enumerate(sorted({labels for sets in spelled for labels in sets}))}
    return list(places), [np.array([*map(places.__getitem__, sets), NOTHING], np.int32) for sets in spelled]


def _joined(old: _Decisions, new: _Decisions) -> tuple[list[str], list[Codes]]:
    rows = old.rows_of(new.ids)
    only_new = rows == NOTHING
    ids = old.ids + list(compress(new.ids, only_new.tolist()))
    rows[only_new] = np.arange(len(old), len(ids))
    codes = [np.full(len(ids), NOTHING, np.int32) for _ in SIDES]
    codes[0][: len(old)], codes[1][rows] = old.side_codes[0], new.side_codes[0]
    for side, own in zip((old, new), codes, strict=True):
        absent = np.flatnonzero(own == NOTHING)
        if len(absent) * 100 > len(ids) * DRIFT_PERCENT:
            raise Failed(
                f"The two sides ran on different traffic: {len(absent):,} of {counted(len(ids), 'id')} have no "
                f"decision in {side.table.source}, over the limit of {DRIFT_PERCENT}%. Run both on the same rows.\n"
                f"absent: {some([one_line(ids[row]) for row in absent[:5]], len(absent))}"
            )
    return ids, codes
