"""A score: the measures and figures of predictions that are joined to gold."""

from collections.abc import Callable, Iterator
from functools import cached_property
from numbers import Real
from typing import TYPE_CHECKING, Any, NamedTuple

import msgspec

from warden.core.decision import provided_that
from warden.core.measure import Evidence, Measure
from warden.core.rule import DecisionRule
from warden.core.verdict import Bar, Verdict
from warden.data.dataset import Joined
from warden.measures import describe_score, engine, label_notes, unknown_rows
from warden.measures.conditions import Condition
from warden.measures.confusions import confusions
from warden.measures.families import classification, live, numeric, rates
from warden.measures.rates import Clauses
from warden.measures.registry import DELTA, METRICS, Metric, Quantity
from warden.measures.result import ByArgument, Result
from warden.measures.sources import miss
from warden.measures.summary import Confusion, LabelFigures, MeasureSummary, Miss, Paired, ScoreSummary
from warden.outcomes import UsageError
from warden.stats.bounds import count_of


class RateMeasure(Measure):
    """A rate or a count. Its value leaves unknown rows out, and a bar counts them against itself."""

    _coverage: Callable[[], Measure]

    @property
    def coverage(self) -> Measure:
        """The share of the deserving rows that the classifier put in this rate's denominator."""
        return self._coverage()


class Measures:
    """Every registered metric as an attribute, such as `.macro_f1`, `.mcc` or `.recall["billing"]`.

    Attributes:
        macro_f1: The unweighted mean of the labels' F1.
        micro_f1: The F1 of all pairs of a row and a label together.
        weighted_f1: The mean of the labels' F1, each weighted by its gold rows.
        min_recall: The lowest recall among the labels with gold rows.
        accuracy: The share of rows whose predicted labels are exactly the gold's.
        balanced_accuracy: The unweighted mean of the labels' recall.
        mcc: Matthews' correlation coefficient.
        precision: One label's precision, as in `precision["billing"]`.
        recall: One label's recall, as in `recall["billing"]`.
        f1: One label's F1, as in `f1["billing"]`.
        auc: The area under one label's ROC curve, as in `auc["spam"]`.
        average_precision: One label's average precision, as in `average_precision["spam"]`.
        brier: The mean squared error of one label's probability, as in `brier["spam"]`.
        recall_at: The share of relevant items among the first answers, as in `recall_at[5]`.
        ndcg_at: The normalised discounted cumulative gain of the first answers, as in `ndcg_at[10]`.
        mrr: The mean reciprocal rank of the first relevant answer.
        mae: The mean absolute error of numeric answers.
        rmse: The root mean squared error of numeric answers.
        failure_rate: The share of a live run's rows that failed for any reason.
        timeout_rate: The share of a live run's rows that timed out.
        fallback_rate: The share of a live run's rows that fell back in a guard.
        flip_rate: The share of a live run's rows that did not get the same labels in every repeat.
    """

    macro_f1: Measure
    micro_f1: Measure
    weighted_f1: Measure
    min_recall: Measure
    accuracy: Measure
    balanced_accuracy: Measure
    mcc: Measure
    precision: ByArgument
    recall: ByArgument
    f1: ByArgument
    auc: ByArgument
    average_precision: ByArgument
    brier: ByArgument
    recall_at: ByArgument
    ndcg_at: ByArgument
    mrr: Measure
    mae: Measure
    rmse: Measure
    failure_rate: Measure
    timeout_rate: Measure
    fallback_rate: Measure
    flip_rate: Measure

    _score: "Score"
    _is_change = False

    def rate(
        self, where: Condition, *, among: Condition | None = None, deserving: Condition | None = None, name: str = ""
    ) -> RateMeasure:
        """Measure the share of rows that meet a condition.

        Args:
            where: Comparisons such as "gold=hold and ms>800", a jq expression, or a function of a row.
            among: The condition that the rows of the denominator meet. The default is all rows.
            deserving: The rows that its `coverage` is a share of. It must read only the gold.
            name: What reports call it.

        Returns:
            The measure, ready for `at_least` or `at_most`.

        Raises:
            WardenError: A condition names a column or a label that no row has.

        Example:
            >>> score = warden.score({1: "send", 2: "hold"}, {1: "send", 2: "send"})
            >>> score.rate("gold=hold", among="predicted=send").value
            0.5
        """
        return self._score._rate(
            Quantity(rates.rate, Clauses(where, among, deserving), self._is_change, "", name or "")
        )

    def count(
        self, where: Condition, *, among: Condition | None = None, deserving: Condition | None = None, name: str = ""
    ) -> RateMeasure:
        """Count the rows that meet a condition. A count that is over its bar fails, however few the rows.

        Args:
            where: The condition, as for `rate`.
            among: Count only the rows that meet this too.
            deserving: The rows that its `coverage` is a share of.
            name: What reports call it.

        Returns:
            The measure, ready for `at_least` or `at_most`.

        Raises:
            WardenError: A condition names a column or a label that no row has.

        Example:
            >>> warden.score({1: "send", 2: "hold"}, {1: "send", 2: "send"}).count("predicted=send").value
            2.0
        """
        return self._score._rate(
            Quantity(rates.count, Clauses(where, among, deserving), self._is_change, "", name or "")
        )

    def mean(self, column: str, *, among: Condition | None = None) -> Measure:
        """Measure the mean of a numeric column. Its bounds pass "at most" only if the score declares its `range`.

        Args:
            column: A column of either side, or a jq expression.
            among: Take only the rows that meet this condition.

        Returns:
            The measure, ready for `at_least` or `at_most`.

        Raises:
            Failed: A value is not a number, or is outside the declared range.

        Example:
            >>> warden.score([{"stars": 4}, {"stars": 5}], range={"stars": (1, 5)}).mean("stars").value
            4.5
        """
        return self._of_column(numeric.mean, column, among)

    def per_1000(self, column: str, *, among: Condition | None = None) -> Measure:
        """Measure the total of a column for 1,000 rows, such as their cost.

        Args:
            column: A column of either side, or a jq expression.
            among: Take only the rows that meet this condition.

        Returns:
            1,000 times its `mean`.

        Raises:
            Failed: A value is not a number, or is outside the declared range.

        Example:
            >>> warden.score([{"cost": 0.002}, {"cost": 0.004}]).per_1000("cost").value
            3.0
        """
        return self._of_column(numeric.per_1000, column, among)

    def percentile(self, column: str, percent: float, *, among: Condition | None = None) -> Measure:
        """Measure a percentile of a numeric column.

        Args:
            column: A column of either side, or a jq expression.
            percent: 90 for p90.
            among: Take only the rows that meet this condition.

        Returns:
            The measure, ready for `at_least` or `at_most`.

        Raises:
            Failed: A value is not a number.

        Example:
            >>> warden.score([{"ms": 100}, {"ms": 200}, {"ms": 900}]).percentile("ms", 50).value
            200.0
        """
        if not isinstance(percent, Real) or percent < 1 or not METRICS.get(kind := f"p{percent:.8g}"):
            raise UsageError(f"A percentile is 1 or more and under 100, such as 90 or 99.9, not {percent!r}.")
        return self._of_column(numeric.percentile, column, among, kind)

    def _of_column(self, metric: Metric, column: str, among: Condition | None, spelt: str = "") -> Measure:
        return self._score._measure(Quantity(metric, Clauses(column, among), self._is_change, spelt))

    if not TYPE_CHECKING:  # so that a misspelt attribute fails type checking

        def __getattr__(self, name):
            if name.startswith("_") or (metric := METRICS.get(name)) is None:
                raise AttributeError(f"A score has no {name!r}. Its measures are {', '.join(m.name for m in METRICS)}.")
            score, name = self._score, DELTA + name if self._is_change else name
            return score.measure(name) if metric.argument is None else ByArgument(name, score.measure, score._labels)

        def __dir__(self):
            return sorted({*super().__dir__(), *(metric.name for metric in METRICS if not metric.pattern)})


class Changes(Measures):
    """Each measure less the baseline's, with paired bounds."""

    _is_change = True

    def __init__(self, score: "Score") -> None:
        self._score = score


class Score(Result[Joined], Measures):
    """The figures of all the gold rows, or of one group's. `warden.score` makes it.

    Assert on a measure, as in `score.macro_f1.at_least(0.85)` or `score.measure("auc[spam]").at_least(0.9)`.
    """

    _registry = METRICS

    def __init__(self, data: Joined, rule: DecisionRule) -> None:
        super().__init__(data, rule)
        self._score = self
        self._failing: set[str] = set()  # the labels that missed some bar
        self._evidences: dict[tuple[Quantity, str], _OneMeasure] = {}

    @property
    def n(self) -> int:
        """The gold rows, absent ones included."""
        return self._data.n

    @property
    def absent(self) -> int:
        """The gold rows that have no prediction row."""
        return count_of(self._data.unanswered) - self.failed

    @property
    def failed(self) -> int:
        """The gold rows for which a live run got no usable answer, and no declared fallback stands in."""
        return count_of(self._data.own(self._data.columns.predictions.failed))

    @property
    def unsettled(self) -> int:
        """The gold rows on which annotators still disagree."""
        return count_of(self._data.unsettled)

    @property
    def thinnest_n(self) -> int:
        """The rows of the thinnest group, or of the whole without `by`. Absent and unsettled rows don't count."""
        parts = self._data.groups.values() or [self._data]
        return min(count_of(~(part.unanswered | part.unsettled)) for part in parts)

    @cached_property
    def per_label(self) -> list[LabelFigures]:
        """Every label's counts, figures and bounds, by name. `pandas.DataFrame(score.per_label)` makes it a table."""
        return describe_score.per_label(self._data_read(), self._rule)

    @property
    def confusions(self) -> list[Confusion]:
        """Every cell of the confusion matrix that has rows, most first. It loads into a DataFrame too."""
        return confusions(unknown_rows.patterns(self._data_read()))

    @property
    def worst_label(self) -> str | None:
        """The label with the lowest recall. Of equals, the first by name."""
        return engine.measured(self._data_read(), Quantity(classification.min_recall)).label

    @property
    def unmeasured(self) -> list[str]:
        """The declared labels with no gold row."""
        return label_notes.unmeasured(self._data)

    @cached_property
    def baseline(self) -> "Score":
        """The score of the old predictions on the same rows."""
        return Score(self._data.baseline, self._rule)

    @property
    def delta(self) -> Measures:
        """Each measure less the baseline's: `score.delta.macro_f1.at_least(-0.01)`."""
        return Changes(self)

    @cached_property
    def paired(self) -> Paired:
        """The rows fixed and broken since the baseline, and McNemar's test."""
        return label_notes.paired(self._data_read(), self._rule)

    def measure(self, name: str | Callable[[Any, Any], Any]) -> Measure:
        """Return a measure by the name that a bar gives it.

        Args:
            name: Such as "recall[billing]", "delta_mrr" or "p90[ms]"; or a function that `warden.metric` registered.

        Returns:
            The measure, ready for `at_least` or `at_most`.

        Raises:
            WardenError: There is no such measure, or it names a label or a column that no row has.

        Example:
            >>> warden.score({1: "a", 2: "b"}, {1: "a", 2: "a"}).measure("recall[a]").value
            1.0
        """
        if isinstance(name, str):
            quantity = METRICS.parse(name)
        elif isinstance(metric := getattr(name, "warden_metric", None), Metric):
            quantity = Quantity(metric)
        else:
            raise UsageError(
                f"A measure is a name such as 'accuracy', or a function with @warden.metric, not {name!r}."
            )
        return self._rate(quantity) if quantity.metric.companion else self._measure(quantity)

    def misses(self) -> Iterator[Miss]:
        """Return every row whose predicted labels are not its gold labels, in the order of the gold.

        Returns:
            Each row's `id`, `gold`, `predicted` and `group`, and its `text` if the score was given `show`.

        Example:
            >>> [miss.id for miss in warden.score({1: "a", 2: "b"}, {1: "a", 2: "a"}).misses()]
            ['2']
        """
        return describe_score.misses(self._data_read())

    def summary(self) -> ScoreSummary:
        """Return what a run's record stores: figures, ids and label names, cut to a bounded size.

        Returns:
            A `msgspec.Struct`, with the same fields as this evidence has in the record.

        Example:
            >>> warden.score({1: "a", 2: "b"}, {1: "a", 2: "a"}).summary().metrics["accuracy"].value
            0.5
        """
        labels = self.per_label if self._data.columns.has_labels else None
        return describe_score.score_summary(self._data_read(), self._rule, labels, self._failing)

    def __repr__(self) -> str:
        return f"<Score of {self.n:,} rows>"

    def _labels(self) -> list[str]:
        patterns = unknown_rows.patterns(self._data)
        return [patterns.coding.labels[code] for code in patterns.universe.tolist()]

    def _rate(self, quantity: Quantity) -> RateMeasure:
        found = self._measure_as(RateMeasure, quantity)
        found._coverage = lambda: self._measure(rates.coverage_of(quantity))
        return found

    def _decide(self, quantity: Quantity, bar: Bar, rule: DecisionRule) -> Verdict:
        data, predictions = self._data, self._data.columns.predictions
        verdict = super()._decide(quantity, bar, rule)
        verdict = verdict.noting(*live.notes_on_the_run(data, quantity, verdict))
        run = predictions.live_run
        if run and run.fallback_bar and predictions.takes_fallback and quantity.metric not in live.LIVE_RATES:
            # A fallback is chosen to be harmless, so a system that always fell back would meet most other bars.
            why = "without that bar, a fallback could earn this one"
            planned = Score(data, self._rule.stating(planned_n=rule.planned_n))
            verdict = provided_that(verdict, planned.judge(run.fallback_bar), "fallback_rate", why)
        self._failing.update(verdict.failing)
        cited = (
            {} if data.items.table.is_sealed else {data.cited[id]: None for note in verdict.notes for id in note.ids}
        )
        return msgspec.structs.replace(verdict, examples=[miss(data, place, bounded=True) for place in cited])

    def _evidence(self, quantity: Quantity, bar: Bar) -> Evidence:
        if quantity.metric.of_labels:
            return self
        key = quantity, bar.comparison
        return self._evidences.setdefault(key, _OneMeasure(self._data, quantity, self._rule, bar.comparison))


class _OneMeasure(NamedTuple):
    """The evidence for bars of one direction, on a measure that a score's own summary doesn't hold."""

    data: Joined
    quantity: Quantity
    rule: DecisionRule
    comparison: str

    def summary(self) -> MeasureSummary:
        return describe_score.measure_summary(*self)
