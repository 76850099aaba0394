"""The columns of a gold row and its prediction row, taken as one row. Each is read when it is first asked for."""

import re
from collections.abc import Callable, Collection, Hashable, Iterable, Mapping, Sequence
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np

from warden.data.cells import quoted
from warden.data.encode import NOTHING, Codes
from warden.data.expressions import as_json, is_expression
from warden.data.gold import Gold
from warden.data.memo import Memo
from warden.data.predictions import Predictions
from warden.data.table import NothingMatched, column_key
from warden.data.values import Numbers, Values
from warden.data.vocabulary import Vocabulary
from warden.outcomes import Failed, UsageError
from warden.stats.bounds import Flags, Floats
from warden.stats.tally import distinct

GoldOrPredictions = Gold | Predictions
ValueRange = tuple[float, float]


class Field(NamedTuple):
    """One column of the joined rows."""

    values: Sequence[Any]  # each once
    codes: Codes  # each row's place in `values`; NOTHING where the row is unknown
    predicted: bool  # it comes from the classifier's side
    is_labels: bool = False  # its values are sorted lists of labels
    is_answer: bool = False  # it holds the predictions, in whatever form

    def where(self, test: Callable[[Any], bool]) -> Flags:
        """Return the rows whose value is known and passes a test."""
        return np.array([*map(test, self.values), False])[self.codes]


def combinations(fields: Sequence[Field], rows: int) -> tuple[Any, list[int]]:
    """Return each row's combination of values in these fields, and the first row that has each combination."""
    places: Any = np.zeros(rows, np.int64)
    for field in fields:
        places = distinct(places * (len(field.values) + 1) + field.codes + 1)[1]
    firsts = np.full(int(places.max()) + 1, rows)
    np.minimum.at(firsts, places, np.arange(rows))
    return places, firsts.tolist()


def _by_row(values: Sequence[Any], codes: Codes) -> list[Any]:
    return [None if code == NOTHING else values[code] for code in codes.tolist()]


def require_labels(*sides: GoldOrPredictions) -> None:
    """Raise the error of the first side whose answers are not labels."""
    for side in sides:
        if side.why_no_labels is not None:
            raise side.why_no_labels


class Columns(Memo):
    """Every array here covers all the gold rows, in their order.

    Args:
        gold: The rows.
        predictions: One classifier's side of them.
        vocabulary: The labels of both.
        show: The column whose text may be shown with a wrong row.
        probability: The column that holds probabilities, if it is not called "probability".
        ranges: The declared lowest and highest value of numeric columns.
        role: What a sealed split's log calls this side.
    """

    def __init__(
        self,
        gold: Gold,
        predictions: Predictions,
        vocabulary: Vocabulary,
        show: str | None = None,
        probability: str | None = None,
        ranges: Mapping[str, ValueRange] | None = None,
        role: str = "predictions",
    ) -> None:
        self.gold = gold
        self.predictions = predictions
        self.vocabulary = vocabulary
        self.reading = predictions.table.reading
        self.show = show
        self.probability = probability
        self.ranges = ranges or {}
        self.role = role
        if show is not None:
            self.sides(show)
        for grouping in filter(None, (predictions.groups, predictions.clusters)):
            if predictions.table.find(grouping.column) in predictions.table.names:
                self._log_use(f"the groups in {grouping.column}", grouping.names, grouping.codes)
            elif gold.table.is_sealed and self.predicts_groups(grouping.column):
                gold.table.use_rule(grouping.column, partial(_by_row, grouping.names, grouping.codes), among=True)

    @property
    def has_labels(self) -> bool:
        """Whether both sides' answers are labels."""
        return self.gold.has_labels and self.predictions.has_labels

    @cached_property
    def undeclared(self) -> list[str]:
        """The predicted labels that are not among the declared ones. Empty if none are declared."""
        if not self.vocabulary.declared or not self.predictions.has_labels:
            return []
        return self._predicted_labels_outside(self.vocabulary.declared)

    @cached_property
    def strays(self) -> list[str]:
        """With no labels declared, the predicted labels that no settled gold row has."""
        if self.vocabulary.declared or not self.has_labels:
            return []
        gold, codes = self.gold, self.vocabulary.codes(self.gold.sets)
        if gold.unsettled.any():
            sets = list(gold.sets.sets)
            codes = [codes[label] for code in np.unique(gold.codes[~gold.unsettled]).tolist() for label in sets[code]]
        return self._predicted_labels_outside(codes)

    @cached_property
    def off_list(self) -> Flags:
        """The rows that were given a label outside the declared ones."""
        return self.given_any(self.undeclared)

    def given_any(self, labels: Collection[str]) -> Flags:
        """Return which rows were given any of these labels."""
        if not labels:
            return np.zeros(len(self.gold), np.bool_)
        sets, wanted = self.predictions.sets, set(map(self.vocabulary.code, labels))
        own = {place for place, code in enumerate(self.vocabulary.codes(sets)) if code in wanted}
        return np.array([*(not own.isdisjoint(each) for each in sets.sets), False])[self.predictions.codes]

    def field(self, name: str) -> Field:
        """Return a column by its name. "gold" and "predicted" are the answers, whatever their columns are called."""
        return self.once(("field", name), lambda: self._field(name))

    def answers(self, side: GoldOrPredictions) -> Field:
        """Return one side's answers as they were read: a list in its order, a number or an object."""

        def read() -> Field:
            values, codes = side.answers()
            if side is self.predictions:
                self._log_use(f"{side.answer_column}, as it was read", values, codes)
            return Field(values, np.where(self._without_answer(side), NOTHING, codes), side is self.predictions)

        return self.once(("answers", side is self.gold), read)

    def answer(self, side: GoldOrPredictions, row: int) -> Any:
        """Return one row's answer, or None. Answers that were read as numbers are not read again."""
        numbers = self._kept.get(("numbers", "gold" if side is self.gold else "predicted"))
        if numbers is not None:
            return None if np.isnan(numbers[row]) else float(numbers[row])
        values, codes, *_ = self.answers(side)
        return None if codes[row] == NOTHING else values[codes[row]]

    def limits(self, name: str) -> ValueRange | None:
        """Return the range that was declared for a column, under any of its names."""
        return next((limits for key, limits in self.ranges.items() if self._key(key) == self._key(name)), None)

    def malformed(self, name: str, row: int, problem: str) -> Failed:
        """Return the error for one row's value in a column, with its file and line."""
        side = self.sides(name)[0][0] if self.has(name) and not is_expression(name) else self.predictions
        return side.table.malformed(int(side.lines[row]), problem)

    def has(self, name: str) -> bool:
        """Return whether either side has this column, without a search of late rows."""
        return column_key(name) == "id" or bool(self._sides(name, anywhere=False))

    def may_be_predicted(self, names: Iterable[str]) -> bool:
        """Return whether what is worked out from these columns may depend on more than the gold.

        That includes a column that both sides have, and the id, by which a plan can look up anything.
        """
        return any(
            self.gold.table is self.predictions.table
            or column_key(name) in ("id", column_key(self.gold.id_column or ""))
            or any(side is self.predictions for side, _ in self.sides(name))
            for name in names
        )

    def predicts_groups(self, by: str) -> bool:
        """Return whether the groups of this column, or jq expression, may come from the predictions."""
        if is_expression(by):
            return [side for side, _ in self._sides(by, anywhere=False)] != [self.gold]
        return self.predictions.table.find(by) in self.predictions.table.names

    def labels(self, name: str) -> Field | None:
        """Return the gold or the predicted labels, if that is what this column holds."""
        match self._sides(name, anywhere=False):
            case [(side, column)] if column == side.answer_column and side.has_labels:
                return self.field("gold" if side is self.gold else "predicted")
        return None

    def numbers(self, name: str) -> Floats:
        """Return a numeric column, with NaN where a row is absent or blank."""
        return self.once(("numbers", name), lambda: self._numbers(name))

    def text(self, row: int) -> str | None:
        """A row's value in the column that `show` names."""
        if self.show is None or self.gold.table.is_sealed:
            return None
        values, codes = self._shown
        value = None if codes[row] == NOTHING else values[codes[row]]
        return value if value is None or isinstance(value, str) else as_json(value).decode()

    def sides(self, name: str) -> list[tuple[GoldOrPredictions, str]]:
        """Where a column is. `gold_NAME` and `predicted_NAME` choose a side."""
        if found := self._sides(name, anywhere=False) or self._sides(name, anywhere=True):
            return found
        gold, predictions = self.gold.table, self.predictions.table
        raise UsageError(
            f"There is no column {quoted(name)}. {gold.source} has {gold.listed()}; "
            f"{predictions.source} has {predictions.listed()}."
        )

    def _sides(self, name: str, *, anywhere: bool) -> list[tuple[GoldOrPredictions, str]]:
        sides: dict[str, GoldOrPredictions] = {"gold_": self.gold, "predicted_": self.predictions}
        if (answering := sides.get(f"{column_key(name)}_")) is not None and answering.answer_column is not None:
            return [(answering, answering.answer_column)]

        def find(side: GoldOrPredictions, name: str) -> str | None:
            look = side.table.find_anywhere if anywhere else side.table.find
            if not is_expression(name) or name in side.table.names:
                return look(name)
            first_key = re.search(r'\.\[?"([^"]*)"|\.([A-Za-z_]\w*)', name)  # an expression is for the side that has it
            return name if first_key and look(first_key[1] or first_key[2] or "") else None

        found = [(side, column) for side in sides.values() if (column := find(side, name))]
        if (
            len(found) == 2 and self.gold.table is self.predictions.table
        ):  # one source, where each column is on both sides
            return found[1:] if found[0][1] == self.predictions.answer_column else found[:1]
        return found or [
            (side, column)
            for prefix, side in sides.items()
            if name.startswith(prefix) and (column := find(side, name.removeprefix(prefix)))
        ]

    def _key(self, name: str) -> Hashable:
        found = [] if is_expression(name) else self._sides(name, anywhere=False)
        return (found[0][0] is self.gold, found[0][1]) if found else name.strip()

    def _predicted_labels_outside(self, codes: Collection[int]) -> list[str]:
        outside = set(self.vocabulary.codes(self.predictions.sets)) - set(codes)
        return [self.vocabulary.labels[code] for code in sorted(outside)]

    def _without_answer(self, side: GoldOrPredictions) -> Flags:
        return self.gold.unsettled if side is self.gold else self.predictions.absent | self.predictions.blank

    def _log_use(self, column: str, values: Sequence[Any], codes: Codes) -> None:
        """A sealed split records every column of the predictions that a verdict reads."""
        if self.gold.table.is_sealed:
            self.gold.table.use(f"{column} of the {self.role}", _by_row(values, codes))

    def _read(self, name: str, kind: type[Values] | type[Numbers]) -> list[tuple[GoldOrPredictions, Any, Codes]]:
        found, unmatched = [], []
        for side, column in self.sides(name):
            encoder = kind(side.table, column)
            try:
                found.append((side, encoder, side.column(encoder)))
            except NothingMatched as error:
                unmatched.append(str(error))
        if not found:
            raise Failed("\n".join(unmatched))
        return found

    def _field(self, name: str) -> Field:
        key = column_key(name)
        side: GoldOrPredictions = self.gold if key == "gold" else self.predictions
        if key in ("gold", "predicted") and side.answer_column is not None:
            if not side.has_labels:
                return self.answers(side)
            lists = list(map(self.vocabulary.sets(side.sets), range(len(side.sets.sets))))
            unknown = self._without_answer(side) | (key == "predicted" and self.off_list)
            return Field(lists, np.where(unknown, NOTHING, side.codes), key == "predicted", True, key == "predicted")
        if key in ("id", column_key(self.gold.id_column or "")):
            return Field(self.gold.ids, np.arange(len(self.gold), dtype=np.int32), False)
        first, *others = (
            Field(values.typed(), codes, side is self.predictions) for side, values, codes in self._read(name, Values)
        )
        for other in others:
            pairs = set(zip(first.codes.tolist(), other.codes.tolist(), strict=True))
            if any(theirs != NOTHING and first.values[ours] != other.values[theirs] for ours, theirs in pairs):
                raise self._in_both(name)
        if first.predicted:
            self._log_use(name, first.values, first.codes)
        if first.predicted and self.sides(name)[0][1] == self.predictions.answer_column:
            unknown = self._without_answer(self.predictions) | self.off_list
            return first._replace(codes=np.where(unknown, NOTHING, first.codes), is_answer=True)
        return first

    def _numbers(self, name: str) -> Floats:
        found = self._read(name, Numbers)
        first, *others = (codes for *_, codes in found)
        if any(((first != other) & ~self.predictions.absent).any() for other in others):
            raise self._in_both(name)
        if found[0][0] is self.predictions and self.gold.table.is_sealed:
            self._log_use(f"{name}, as numbers", Numbers.of(first).tolist(), np.arange(len(first), dtype=np.int32))
        return Numbers.of(first)

    def _in_both(self, name: str) -> UsageError:
        remedy = "Rename it in one" if is_expression(name) else f"Write gold_{name} or predicted_{name}"
        return UsageError(f"The gold and the predictions both have {quoted(name)}, and they differ. {remedy}.")

    @cached_property
    def _shown(self) -> tuple[list[Any], Codes]:
        _, encoder, codes = self._read(self.show or "", Values)[0]
        return encoder.values, codes
