"""A score's measures in a plan's hands."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cache, partial
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from warden.outcomes import WrongCall
from warden.scoring import bars, describe
from warden.scoring import summary as stored
from warden.scoring.change import Change
from warden.scoring.metrics import Metric
from warden.scoring.names import DELTA, Name
from warden.scoring.numeric import Numeric
from warden.scoring.quality import Quality
from warden.scoring.rates import AS_SEEN, Rate
from warden.scoring.summary import Figure, GroupValue, MeasureSummary
from warden.text import one_line, shortened
from warden.verdict import Bar, Measure, Rule, Verdict

if TYPE_CHECKING:
    from warden.scoring.score import Score


class Metrics:
    """The metrics of a score, or their changes since its baseline."""

    def __init__(self, score: Score, *, of_change: bool = False) -> None:
        self._score = score
        self._of_change = of_change

    @property
    def macro_f1(self) -> Measure:
        return self.metric(Metric("macro_f1"))

    @property
    def min_recall(self) -> Measure:
        return self.metric(Metric("min_recall"))

    @property
    def micro_f1(self) -> Measure:
        return self.metric(Metric("micro_f1"))

    @property
    def accuracy(self) -> Measure:
        return self.metric(Metric("accuracy"))

    @property
    def precision(self) -> ByLabel:
        return ByLabel(self, "precision")

    @property
    def recall(self) -> ByLabel:
        return ByLabel(self, "recall")

    @property
    def f1(self) -> ByLabel:
        return ByLabel(self, "f1")

    def metric(self, metric: Metric) -> Measure:
        score = self._score
        if metric.label is not None:
            metric = Metric(metric.kind, score.vocabulary.spelling(metric.label))
        name = Name(DELTA * self._of_change + metric.kind, metric.label)
        quantity = Change(metric) if self._of_change else Quality(metric)

        def decide(bar: Bar, rule: Rule) -> Verdict:
            name.check(bar)
            return bars.decide(score, quantity, bar, rule)

        return Measure(str(name), score.measured(quantity), score.rule, decide, lambda _: score)


class ByLabel:
    """`score.recall["billing"]`."""

    def __init__(self, metrics: Metrics, kind: str) -> None:
        self._metrics = metrics
        self._kind = kind

    def __getitem__(self, label: object) -> Measure:
        return self._metrics.metric(Metric(self._kind, str(label).lower() if isinstance(label, bool) else str(label)))

    def __iter__(self) -> Iterator[str]:
        return iter(self._metrics._score.counts.labels)

    def __bool__(self) -> bool:
        raise WrongCall(f"Choose a label and a bar, as in score.{self._kind}['billing'].at_least(0.9).")


class RowMeasure(Measure):
    """A rate, a count, a mean or a percentile.

    Its value leaves out rows that are absent or blank. A bar counts those against itself.
    """

    def __init__(self, score: Score, quantity: Rate | Numeric) -> None:
        self._score = score
        self._quantity = quantity
        self.facing = cache(partial(_Facing, score, quantity))
        measurement = score.measured(quantity, AS_SEEN)
        super().__init__(quantity.name, measurement, score.rule, self._decide, lambda bar: self.facing(bar.comparison))

    @property
    def rows(self) -> int:
        """Its denominator."""
        return self.measurement.rows

    @property
    def coverage(self) -> RowMeasure:
        """The share of the deserving rows that the classifier put in this rate's denominator."""
        if not isinstance(self._quantity, Rate) or self._quantity.coverage is None:
            raise WrongCall(f"{one_line(self.name)} has no coverage: that needs an 'among' that reads the predictions.")
        return RowMeasure(self._score, self._quantity.coverage)

    def summary(self) -> MeasureSummary:
        return self.facing(AS_SEEN).summary()

    def _decide(self, bar: Bar, rule: Rule) -> Verdict:
        Name(self._quantity.statistic).check(bar)
        return bars.decide(self._score, self._quantity, bar, rule)


class _Facing(NamedTuple):
    """The evidence for bars of one direction."""

    score: Score
    quantity: Rate | Numeric
    comparison: str

    def summary(self) -> MeasureSummary:
        score, quantity, comparison = self
        coverage, ids = None, []
        if isinstance(quantity, Rate):
            _, _, unknown, against = quantity.tallied(score, comparison)
            ids, coverage = score.ids(against, stored.KEPT_MISSES), quantity.coverage_for(comparison)
        else:
            unknown = quantity.known_and_unknown(score)[1]

        def badness(name: str) -> tuple[bool, float]:
            value = score.groups[name].measured(quantity, comparison).value
            return value is not None, (value or 0) * (1 if comparison == ">=" else -1)

        whole = self._value(score)
        return MeasureSummary(
            name=quantity.name,
            title=quantity.title,
            statistic=quantity.statistic,
            figure=whole.figure,
            rows=whole.rows,
            hits=whole.hits,
            unknown=int(np.count_nonzero(unknown)),
            ids=ids,
            coverage=_Facing(score, coverage, ">=").summary() if coverage else None,
            confidence=score.rule.level,
            min_n=None if score.rule.min_n is None else int(score.rule.min_n),
            by=score.by,
            cluster=score.cluster,
            groups=[
                self._value(score.groups[name]) for name in sorted(score.groups, key=badness)[: stored.KEPT_GROUPS]
            ],
            group_count=len(score.groups),
            gold=describe.gold_source(score.gold, score.gold.sets.column),
            predictions=describe.predictions_source(score.predictions),
        )

    def _value(self, score: Score) -> GroupValue:
        _, quantity, comparison = self
        rows, hits = score.measured(quantity, comparison).rows, None
        if isinstance(quantity, Rate):
            rows, hits = (int(np.count_nonzero(marked)) for marked in quantity.tallied(score, comparison)[:2])
        figure = score.figure(quantity, comparison)
        return GroupValue(group=shortened(score.group or "", 200), rows=rows, hits=hits, figure=figure)


def summary_of(score: Score, measure: Measure, bar: Bar | None) -> MeasureSummary | None:
    """A measure's own figures, as this bar sees them. None if the score's summary has them."""
    if isinstance(measure, RowMeasure):
        return measure.facing(bar.comparison if bar else AS_SEEN).summary()
    name = Name.parse(measure.name)
    if bar or name.argument is None:
        return None
    found = measure.measurement
    low, high, why = found.bounds(score.rule.level)
    figure = Figure(value=found.value, low=low, high=high, why=why or None)
    return MeasureSummary(
        name=measure.name,
        title=found.title,
        statistic=name.kind,
        figure=figure,
        rows=found.rows,
        confidence=score.rule.level,
    )
