"""The base class of every source of rows, which hands them over as blocks of columns."""

import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol, TypeAlias

import numpy as np
from numpy.typing import NDArray

from warden.data.cells import MISSING, YES_OR_NO, Cell, described, is_blank, quoted, to_cell, typed
from warden.data.expressions import Expression, ExpressionFailure, follow, is_expression
from warden.data.options import ReadSettings
from warden.outcomes import Failed, UsageError
from warden.text import one_line, truncated_list

if TYPE_CHECKING:
    from warden.data.files import File

BLOCK_ROWS = 4_096

# The names that a column goes by, best first. Two of one rank in the same table are ambiguous.
Ranks = Sequence[Sequence[str]]
ID_NAMES = (("signal_id",), ("id",))
GOLD_NAMES = (("gold",), ("label", "labels"), ("gold_label", "true_label", "ground_truth", "y_true"))
# "labels" beside "predicted" is more likely the truth than the prediction, so the specific names come first.
PREDICTED_NAMES = (("predicted", "prediction"), ("labels", "label"), ("predicted_label", "predictions", "y_pred"))
TEXT_NAMES = ("text", "content", "body", "message", "utterance", "sentence", "prompt", "question", "input")
INDEX = "index"  # what a pandas index with no name is called

Record = Mapping[str, Any]

_MARKS = YES_OR_NO | {"1.0": True, "x": True, "0.0": False}
_EQUALS_TEXT = re.compile(r'\.\w+\s*[=!]=\s*"([^"]+)"')


class PackedColumn(Protocol):
    """One block of one column, held with no Python object for each row. `ArrowColumn` documents the methods."""

    def tolist(self) -> list[Any]: ...
    def take(self, rows: NDArray[np.integer]) -> "PackedColumn": ...
    def distinct(self) -> tuple[list[Any], NDArray[np.integer], NDArray[np.integer]]: ...
    def texts(self) -> tuple[NDArray[np.uint8], NDArray[np.integer]] | None: ...
    def floats(self) -> NDArray[np.float64] | None: ...


Cells: TypeAlias = list[Any] | PackedColumn


class RowBlock(NamedTuple):
    """Some consecutive rows of a source, held by column."""

    lines: Any  # each row's position: a sequence or an array of integers
    columns: Sequence[Cells]


class Whole(str):
    """A column's name, asking for its values as the source has them (objects, booleans, floats) rather than cells."""


class NothingMatched(Failed):
    """A jq expression gave null for every row."""


def column_key(name: str) -> str:
    """Normalise a column's name, so that 'Signal ID', 'signalId' and 'signal_id' are the same."""
    return re.sub(r"[\s_\-\ufeff]", "", name).casefold()


class RowSource(ABC):
    """A source of rows. A subclass gives `names` and `records`, and overrides `_cells` where it can be faster."""

    unit = "line"  # what a position in this table is called
    names: Sequence[str] = ()  # empty when the table holds nothing at all
    first_line = 1  # where the names were found
    id_fallback: str | None = None  # the column to take for the id, where no name fits
    answer_fallback: str | None = None  # the same, for the gold or the prediction
    is_bare = False  # it is a list of answers and nothing else
    may_go_by_position = False  # its reader takes that option
    all_text = False  # its format has no numbers, booleans or nulls of its own
    is_sealed = False  # no id or text of it may be shown
    exact_ids = False  # its ids and groups are a database's keys, to be taken as they are
    file: "File | None" = None
    sql: str | None = None
    kind = "rows"  # what it is, if it is no file: "list", "pandas DataFrame"

    def __init__(self, source: str, reading: ReadSettings) -> None:
        self.source = source
        self.reading = reading

    @abstractmethod
    def records(self) -> Iterator[tuple[Sequence[int], Sequence[Record]]]:
        """Blocks of whole rows, with their positions."""

    def blocks(self, columns: Sequence[str]) -> Iterator[tuple[Sequence[int], list[list[Any]]]]:
        """Blocks of positions, with a list of cells for each of `columns`, which are as `find` returns them."""
        for lines, found in self.packed_blocks(columns):
            yield as_list(lines) if hasattr(lines, "tolist") else lines, list(map(as_list, found))

    def packed_blocks(self, columns: Sequence[str]) -> Iterator[RowBlock]:
        """`blocks`, with each column left in Arrow's form if it was read so."""
        if any(column not in self.names and (is_expression(column) or "," in column) for column in columns):
            return self._derived(columns)
        return self._cells(columns)

    def find(self, name: str) -> str | None:
        """The column that a user's name stands for. A jq expression, or a list of columns, stands for itself."""
        if self.names.count(name) == 1:
            return name
        found = self._only([name], "Rename one of them")
        return found or (name if is_expression(name) or self._indicators(name) else None)

    def find_anywhere(self, name: str) -> str | None:
        """`find`, for a column that only a few late rows may have."""
        return self.find(name)

    def find_own(self, name: str) -> str | None:
        """`find_anywhere`, for a column that Warden adds to rows. Its name starts with "warden_"."""
        return self.find_anywhere(name)

    def find_group(self, name: str) -> str | None:
        """`find`, for a column of groups."""
        return self.find(name)

    def has(self, name: str) -> bool:
        """Whether it has this column, or a column that this jq expression names."""
        if name in self.names or not is_expression(name):
            return self.find(name) is not None
        expression = Expression(name)
        keys = expression.path[:1] or [use.key for use in expression.uses]
        return not keys or any(key in self.names for key in keys)

    def usual(self, ranks: Ranks) -> bool:
        """Whether it has a column by one of these names."""
        return not {column_key(name) for rank in ranks for name in rank}.isdisjoint(map(column_key, self.names))

    def column(self, role: str, keyword: str, named: str | None, ranks: Ranks, fallback: str | None = None) -> str:
        """The column for `role`: the one that the option `keyword` names, or the best of `ranks`, or `fallback`."""
        remedy = f"Name the {role} column with {self.reading.option(keyword, 'COLUMN')}"
        if named is not None:
            found = self.find(named)
        else:
            found = next(filter(None, (self._only(rank, remedy) for rank in ranks)), fallback)
        if found is None:
            raise self.no_column(role, keyword, named, ranks)
        return found

    def no_column(self, role: str, keyword: str, named: str | None, ranks: Ranks) -> Failed:
        """The error for a column that is not there."""
        wanted = [named] if named is not None else dict.fromkeys(name for rank in ranks[:2] for name in rank)
        return Failed(
            f"{self.at(self.first_line)}: no {role} column ({' or '.join(map(quoted, wanted))}). The columns are "
            f"{self.listed()}. Name the {role} column with {self.reading.option(keyword, 'COLUMN')}."
            + self._other_ways(keyword)
        )

    def id_column(self, named: str | None, first: Ranks = ()) -> str:
        """The id column: the one that is named, or one of `first`, or one by the usual names."""
        column = self.column("id", "id", named, [*first, *ID_NAMES], self.id_fallback)
        if named is None and column == "id" and {"annotation_id", "lead_time"} <= set(self.names):
            raise self.malformed(
                self.first_line,
                'in this export, Label Studio has put its own task number in "id", over any id that the rows had. '
                f"Name another column with {self.reading.option('id', 'COLUMN')}, or export as JSON and use "
                f"`warden gold import`. If the task numbers are the ids, pass {self.reading.option('id', 'id')}.",
            )
        return column

    def use(self, question: str, answers: Iterable[object]) -> None:
        """Do nothing. A sealed split overrides it, to log a classifier's answers before they are scored."""
        return

    def use_rule(self, rule: str, results: Callable[[], Iterable[object]], *, among: bool = False) -> None:
        """Note that a condition or a user's metric gave these results, row by row. Only a sealed split logs it."""
        return

    def check_showable(self, column: str, names: Collection[str]) -> None:
        """Do nothing. A sealed split overrides it, to refuse labels or groups that would give its rows away."""
        return

    def refuse_lost_rows(self, id_column: str, ids: Collection[str]) -> None:
        """Do nothing. CSV overrides it, to refuse rows with these ids that a stray quote has hidden."""
        return

    def listed(self) -> str:
        """Its columns, for a message."""
        return truncated_list([quoted(name) for name in self.names if name], shown=12) or "unnamed"

    def at(self, line: int, other: int | None = None) -> str:
        """Name a place in the source, such as 'gold.csv, line 3' or 'gold.csv, lines 1 and 3'."""
        if other is None:
            return f"{self.source}, {self.unit} {line}"
        return f"{self.source}, {self.unit}s {min(line, other)} and {max(line, other)}"

    def malformed(self, line: int, problem: str) -> Failed:
        """The error for a row that can't be read."""
        return Failed(f"{self.at(line)}: {problem}")

    def _other_ways(self, keyword: str) -> str:
        """What else to try when a column is not found."""
        if {"data", "annotations"} <= set(self.names):
            return " If this is Label Studio's export, read it with `warden gold import`."
        if keyword == "id" and self.may_go_by_position:
            return f" To match the rows by their order, pass {self.reading.option('by_position', True)}."
        return ""

    def _only(self, rank: Sequence[str], remedy: str) -> str | None:
        keys = set(map(column_key, rank))
        found = [name for name in self.names if name and column_key(name) in keys]
        if len(found) > 1:
            remedy = "Rename one of them" if found[0] == found[1] else remedy
            both = f"{quoted(found[0])} and {quoted(found[1])}"
            raise self.malformed(self.first_line, f"the columns {both} could each be the one meant. {remedy}.")
        return found[0] if found else None

    def _cells(self, columns: Sequence[str]) -> Iterator[RowBlock]:
        for lines, rows in self.records():
            yield RowBlock(lines, [cells_of(rows, column) for column in columns])

    def _derived(self, columns: Sequence[str]) -> Iterator[RowBlock]:
        """Columns of which some are jq expressions, or lists of columns."""
        programs = {name: self._compile(name) for name in columns if name not in self.names and is_expression(name)}
        never_matched, any_row = set(programs), False
        for lines, rows in self.records():
            any_row, found = any_row or bool(rows), []
            for name in columns:
                if name in programs:
                    values = self._evaluate(programs[name], lines, rows)
                    never_matched -= {name} if any(value is not None for value in values) else set()
                    found.append(values if isinstance(name, Whole) else list(map(to_cell, values)))
                elif name not in self.names and (labels := self._indicators(name)):
                    found.append([self._marked(labels, *row) for row in zip(lines, rows, strict=True)])
                else:
                    found.append(cells_of(rows, name))
            yield RowBlock(lines, found)
        if never_matched and any_row:
            raise NothingMatched(
                f"{self.source}: the jq expression {quoted(min(never_matched))} gives null for every row. "
                f"The columns are {self.listed()}."
            )

    def _compile(self, expression: str) -> Expression:
        for text in _EQUALS_TEXT.findall(expression) if self.all_text else ():
            if isinstance(typed(text), int | float):
                raise UsageError(
                    f"jq gets the numbers and booleans of {self.source} as such, so no cell equals the text "
                    f"{quoted(text)}. Write {text.lower()}, with no quotes, in {quoted(expression)}."
                )
        return Expression(expression)

    def _evaluate(self, expression: Expression, lines: Sequence[int], rows: Sequence[Record]) -> list[Any]:
        if len(expression.path) == 1:
            return [follow(row, expression.path) for row in rows]  # untouched, so the id 1.10 keeps its last digit
        if self.all_text:
            rows = [{name: typed(cell) for name, cell in row.items()} for row in rows]
        try:
            values = list(expression.values(rows))
        except (TypeError, ValueError, RecursionError) as error:
            problem = f"a value, here or soon after, can't be given to jq: {one_line(str(error)[:200])}"
            raise self.malformed(lines[0], problem) from None
        known = np.ones(len(rows), np.bool_)
        for name in () if expression.path else {use.key for use in expression.uses}.intersection(self.names):
            own = [row.get(name) for row in rows]
            known &= expression.readable(name, own, blank_is_an_answer=self.reading.blank == "none", any_type=True)
        for at, line in enumerate(lines):
            if not known[at]:
                values[at] = None
            elif isinstance(values[at], ExpressionFailure):
                problem = f"the jq expression {quoted(expression.text)} fails on this row: {values[at].cause}"
                raise self.malformed(line, problem)
        return values

    def _indicators(self, name: str) -> list[str]:
        """The columns in a name such as "anger,joy", where each label has a column of 0 and 1."""
        found = [self._only([part], "Rename one of them") for part in name.split(",")] if "," in name else []
        return [column for column in found if column] if all(found) else []

    def _marked(self, columns: list[str], line: int, row: Record) -> Cell:
        """The labels whose columns hold 1. A blank among them makes the row blank."""
        labels = []
        for column in columns:
            cell = to_cell(row.get(column))
            if is_blank(cell):
                if self.reading.blank != "none" or described(cell) != "blank":
                    return cell
            elif (mark := _MARKS.get(str(cell).strip().lower())) is None:
                raise self.malformed(line, f"{quoted(column)} is {described(cell)}, where 0 or 1 should be.")
            elif mark:
                labels.append(column)
        return tuple(labels)


def as_list(cells: Any) -> list[Any]:
    """A block's column, or an array, as a list."""
    return cells if isinstance(cells, list) else cells.tolist()


def cells_of(rows: Sequence[Record], column: str) -> list[Any]:
    """One column of these rows."""
    if isinstance(column, Whole):
        return [row.get(column) for row in rows]
    return [to_cell(row.get(column, MISSING)) for row in rows]
