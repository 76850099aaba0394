"""Gold and predictions become a score, whose measures meet bars."""

from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import Any

import msgspec
import numpy as np

from warden.labels.cells import quoted
from warden.labels.encode import NOTHING, Codes
from warden.labels.gold import Gold
from warden.labels.options import Blank, Reading
from warden.labels.predictions import Predictions
from warden.labels.reader import Rows
from warden.labels.spelling import Vocabulary, declared_labels
from warden.outcomes import WrongCall
from warden.scoring import bars, describe, metrics
from warden.scoring.metrics import Metric
from warden.scoring.patterns import Coding, Counts, Integers, Patterns, Sets
from warden.scoring.summary import LabelFigures, Miss, ScoreSummary
from warden.text import some
from warden.verdict import Bar, Measure, Rule, Verdict


def score(
    gold: Gold | Rows,
    predictions: Rows,
    *,
    by: str | None = None,
    min_n: int | None = None,
    each: bool = False,
    labels: Iterable[object] | None = None,
    id: str | None = None,
    gold_column: str | None = None,
    predicted_column: str | None = None,
    separator: str | None = None,
    blank: Blank | None = None,
    ignore_case: bool = False,
    encoding: str | None = None,
) -> "Score":
    """Score predictions (a file, a query or Python objects) against gold (those, or what `read_gold` returned).

    Raises Failed if over 10% of the gold rows have no prediction row, and Unavailable if none has one.
    """
    rule = Rule(min_n=min_n)
    reading = Reading(
        separator=separator, blank=blank, ignore_case=ignore_case, encoding=encoding, labels=declared_labels(labels)
    )
    if isinstance(gold, Gold):
        if gold_column is not None or blank is not None:
            raise WrongCall("This gold is read already. Pass gold_column and blank to read_gold().")
        reading = msgspec.structs.replace(
            reading,
            separator=gold.reading.separator if separator is None else separator,
            ignore_case=ignore_case or gold.reading.ignore_case,
            labels=reading.labels or gold.reading.labels,
        )
    return read_and_score(
        gold,
        predictions,
        reading,
        rule,
        by=by,
        each=each,
        id=id,
        gold_column=gold_column,
        predicted_column=predicted_column,
    )


def read_and_score(
    gold: Gold | Rows,
    predictions: Any,
    reading: Reading,
    rule: Rule,
    *,
    by: str | None,
    each: bool,
    id: str | None,
    gold_column: str | None,
    predicted_column: str | None,
) -> "Score":
    if each and by is None:
        raise WrongCall(
            f"{reading.option('each', True)} judges every group, so it needs {reading.option('by', 'COLUMN')}."
        )
    if not isinstance(gold, Gold):
        gold = Gold(gold, reading, id_if_there=id, gold_column=gold_column, by=by)
        if id is not None and gold.table.find(id) in gold.table.names:
            id = None  # the predictions are searched for that column first, then for the usual names
    joined = Predictions(predictions, gold, reading, id=id, predicted_column=predicted_column, by=by)
    vocabulary = Vocabulary([gold.sets, joined.sets], reading)
    gold_sets, predicted_sets = (Sets(side.sets, vocabulary.codes(side)) for side in (gold.sets, joined.sets))
    coding = Coding(vocabulary.labels, vocabulary.declared, gold_sets, predicted_sets)
    return Score(gold, joined, vocabulary, coding, rule, by=by, each=each)


class Score:
    """The figures of all the gold rows, or of one group's."""

    def __init__(
        self,
        gold: Gold,
        predictions: Predictions,
        vocabulary: Vocabulary,
        coding: Coding,
        rule: Rule,
        *,
        by: str | None = None,
        each: bool = False,
        group: str | None = None,
        rows: Integers | None = None,
    ) -> None:
        self.gold = gold
        self.predictions = predictions
        self.vocabulary = vocabulary
        self.coding = coding
        self.rule = rule
        self.by = by
        self.each = each
        self.group = group
        self._rows = rows

    @property
    def n(self) -> int:
        """The gold rows, absent ones included."""
        return len(self.gold if self._rows is None else self._rows)

    @cached_property
    def absent(self) -> int:
        """The gold rows that have no prediction row."""
        return int(np.count_nonzero(self._own(self.predictions.absent)))

    @property
    def macro_f1(self) -> Measure:
        return self._measure(Metric("macro_f1"))

    @property
    def min_recall(self) -> Measure:
        return self._measure(Metric("min_recall"))

    @property
    def micro_f1(self) -> Measure:
        return self._measure(Metric("micro_f1"))

    @property
    def accuracy(self) -> Measure:
        return self._measure(Metric("accuracy"))

    @property
    def precision(self) -> "_ByLabel":
        return _ByLabel(self, "precision")

    @property
    def recall(self) -> "_ByLabel":
        return _ByLabel(self, "recall")

    @property
    def f1(self) -> "_ByLabel":
        return _ByLabel(self, "f1")

    @cached_property
    def per_label(self) -> list[LabelFigures]:
        """Every label's counts and figures, by name."""
        return describe.per_label(self.counts)

    @property
    def worst_label(self) -> str | None:
        """The label with the lowest recall."""
        worst = metrics.worst_label(self.counts)
        return worst.label if worst else None

    @cached_property
    def groups(self) -> dict[str, "Score"]:
        """Each group's own score, by name. Empty without `by`."""
        codes = self.predictions.groups
        if codes is None or self.group is not None:
            return {}
        names = self.predictions.group_names
        order = np.argsort(codes.astype(np.int16) if len(names) < 2**15 else codes, kind="stable")  # int16 sorts faster
        members = np.split(order, np.cumsum(np.bincount(codes - NOTHING, minlength=len(names) + 1))[:-1])[1:]
        found = {name: rows for name, rows in zip(names, members, strict=True) if len(rows)}
        return {name: self.part(name, found[name]) for name in sorted(found)}

    @property
    def thinnest_n(self) -> int:
        """The rows of the thinnest group, or of the whole without `by`. Absent rows don't count."""
        return min(part.n - part.absent for part in self.groups.values() or [self])

    def judge(self, bar: Bar | str) -> Verdict:
        """The verdict on a bar such as 'recall[billing]>=0.9'. Unlike `at_least`, this neither raises nor records."""
        bar = Bar.parse(bar) if isinstance(bar, str) else bar
        return bars.decide(self, self._spelled(Metric.parse(bar.measure)), bar)

    def misses(self) -> Iterator[Miss]:
        """Every row whose predicted set is not its gold set, in the order of the gold."""
        return describe.misses(self)

    def summary(self) -> ScoreSummary:
        return self._summary

    def __repr__(self) -> str:
        return f"<Score of {self.n:,} rows: macro-F1 {self.macro_f1.value}>"

    @cached_property
    def patterns(self) -> Patterns:
        return Patterns(self.coding, self._own(self.gold.codes), self._own(self.predictions.codes))

    @property
    def counts(self) -> Counts:
        return self.patterns.counts

    @property
    def rows(self) -> Integers:
        """Which of the gold's rows this score covers."""
        return np.arange(self.n) if self._rows is None else self._rows

    def part(self, group: str, rows: Integers) -> "Score":
        return Score(
            self.gold, self.predictions, self.vocabulary, self.coding, self.rule, by=self.by, group=group, rows=rows
        )

    @cached_property
    def _summary(self) -> ScoreSummary:
        return describe.summary(self)

    def _own(self, per_row: Any) -> Codes:
        own: Codes = per_row if self._rows is None else per_row[self._rows]
        return own

    def _measure(self, metric: Metric) -> Measure:
        return Measure(metric.name, metric.of(self.counts), lambda bar: bars.decide(self, metric, bar), self)

    def _spelled(self, metric: Metric) -> Metric:
        """The metric, with its label as the rows spell it. A misspelt label would otherwise be undecided for ever."""
        if metric.label is None:
            return metric
        code = self.vocabulary.code(metric.label)
        if code is None:
            from difflib import get_close_matches

            labels = self.vocabulary.labels
            nearest = get_close_matches(metric.label, labels[:1000], n=8, cutoff=0)
            raise WrongCall(
                f"No row has the label {quoted(metric.label)}. The labels are "
                f"{some([quoted(label) for label in nearest], len(labels), 8) or 'none'}. "
                "If it is a real label with no rows yet, declare the labels."
            )
        return Metric(metric.kind, self.vocabulary.labels[code])


class _ByLabel:
    """`score.recall["billing"]`."""

    def __init__(self, score: Score, kind: str) -> None:
        self._score = score
        self._kind = kind

    def __getitem__(self, label: object) -> Measure:
        name = str(label).lower() if isinstance(label, bool) else str(label)
        return self._score._measure(self._score._spelled(Metric(self._kind, name)))

    def __iter__(self) -> Iterator[str]:
        return iter(self._score.counts.labels)

    def __bool__(self) -> bool:
        raise WrongCall(f"Choose a label and a bar, as in score.{self._kind}['billing'].at_least(0.9).")
