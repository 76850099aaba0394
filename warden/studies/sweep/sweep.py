"""A sweep: each gate's figures, the one to recommend, and its measures."""

import itertools
import math
from collections.abc import Mapping
from dataclasses import fields
from fractions import Fraction
from functools import cached_property
from typing import Any, Unpack

import msgspec
import numpy as np

from warden.core.choices import look_at
from warden.core.decision import decide, provided_that
from warden.core.measure import Measure
from warden.core.numbers import exact
from warden.core.rule import DecisionRule
from warden.core.verdict import Bar, Note, Threshold, Verdict
from warden.data.cells import quoted, spelt
from warden.data.columns import Columns
from warden.data.dataset import Joined
from warden.data.gold import Gold
from warden.data.options import ReadOptions, ReadSettings
from warden.data.reader import RowInput
from warden.measures import engine, unknown_rows
from warden.measures.assemble import join
from warden.measures.expressions import numbers
from warden.measures.registry import Assume, Quantity
from warden.measures.result import Result
from warden.measures.sealed_figures import sealed_figure
from warden.measures.sources import envelope
from warden.measures.summary import KEPT_GROUPS, KEPT_LABELS, Figure, GroupFigures
from warden.outcomes import UsageError
from warden.stats.bounds import count_of
from warden.studies.sweep.grid import ThresholdGrid, grid_of
from warden.studies.sweep.measures import SWEEP, Gated, Gates, accuracy, coverage, overall_accuracy, share
from warden.studies.sweep.summary import KEPT_CELLS, Gate, GatedLabel, SweepSummary
from warden.text import shortened


def sweep(
    gold: Gold | RowInput,
    scores: RowInput,
    grid: Mapping[str, Any] | None = None,
    *,
    min_coverage: Threshold = 0.5,
    fallback: object = None,
    by: str | None = None,
    each: bool = False,
    cluster: str | None = None,
    min_n: int | None = None,
    confidence: float | None = None,
    planned_n: int | None = None,
    gold_column: str | None = None,
    predicted_column: str | None = None,
    **options: Unpack[ReadOptions],
) -> "Sweep":
    """Try every gate of a grid, and pick the best. A gate answers the rows at or above all its thresholds.

    Args:
        gold: The gold, as for `score`.
        scores: Predictions that have the score columns too.
        grid: The thresholds of each score column, as in `{"confidence": [0.5, 0.6]}` or `{"confidence": "0:1:0.1"}`.
        min_coverage: The least share of the rows that the pick must answer.
        fallback: The label that an unanswered row gets. The pick is then the gate with the best overall accuracy.
        by: The column of groups. One gate is picked for all, and each group is measured behind it.
        each: Judge every group as well as the pooled rows.
        cluster: Rows that share a value in this column are not independent.
        min_n: Let a bar's value decide, in place of its bounds, once there are this many rows.
        confidence: The level of each one-sided bound. The default is 0.95.
        planned_n: The gold's size, if it was fixed before scoring. A pass takes fewer rows there.
        gold_column: The column of gold labels, if it has none of the usual names.
        predicted_column: The column of predictions, likewise.
        **options: The reading options, as for `score`.

    Returns:
        The sweep, whose measures are those of the pick.

    Raises:
        WardenError: The grid is wrong, or has several gates while the gold is a sealed split.

    Example:
        >>> scores = [{"id": 1, "predicted": "a", "p": 0.9}, {"id": 2, "predicted": "a", "p": 0.4}]
        >>> warden.sweep({1: "a", 2: "b"}, scores, {"p": [0.3, 0.8]}).pick.thresholds
        {'p': 0.8}
    """
    rule = DecisionRule(min_n=min_n, confidence=confidence, planned_n=planned_n)
    reading, is_default, grid = ReadSettings.of(options), not grid, grid_of(grid)
    if not 0 <= (least := exact(min_coverage, "The least coverage")) <= 1:
        raise UsageError(f"{reading.option('min_coverage', min_coverage)} is not between 0 and 1. For 50%, write 0.5.")
    named: dict[str, Any] = {"cluster": cluster, "gold_column": gold_column, "predicted_column": predicted_column}
    data = join(gold, scores, reading, by=by, each=each, numbers=list(grid), **named)
    if data.sampling.weights is not None and data.sampling.weights.max() > 1:
        raise UsageError(
            f"The rows of {data.columns.gold.name} were drawn with unequal chances, and a sweep can't weight them.",
            remedy="Sweep on a plain random sample, as `gold sample` draws without --predictions. A gate that is "
            "picked already can be judged on these rows as a rate.",
        )
    columns, patterns = data.columns, unknown_rows.patterns(data)
    _use_sealed_rows(columns.gold, grid, fallback)
    try:
        values = [numbers(name, columns) for name in grid]
    except UsageError as error:
        example = "confidence=0.5,0.6" if reading.from_command_line else {"confidence": [0.5, 0.6]}
        remedy = f" Name the score columns, as in {reading.option('grid', example)}." if is_default else ""
        raise UsageError(f"{error}{remedy}") from None
    for name in grid:
        _refuse_gold_as_score(columns, name)
    unanswered = unknown_rows.without_label(data) | columns.gold.unsettled
    label = None if fallback is None else columns.vocabulary.spelling(spelt(fallback))
    gates = Gates(
        grid,
        reached=np.array(
            [np.searchsorted(*each, "right") for each in zip(grid.values(), values, strict=True)], np.int32
        ),
        unknown=np.logical_or.reduce([unanswered, *map(np.isnan, values)]),
        unanswered=unanswered,
        wrong=patterns.wrong[patterns.of_row],
        min_coverage=least,
        fallback=label,
        saved=None if label is None else columns.field("gold").where(lambda labels: labels == [label]),
    )
    return Sweep(Gated(gates=gates, **{field.name: getattr(data, field.name) for field in fields(Joined)}), rule)


def _use_sealed_rows(gold: Gold, grid: ThresholdGrid, fallback: object) -> None:
    if gold.table.is_sealed and any(len(thresholds) > 1 for thresholds in grid.values()):
        raise UsageError(
            f"{gold.table.source} is a sealed split, and choosing among gates on it would tune them to it.",
            remedy="Pick the gate on an open split, and give this sweep one threshold for each column.",
        )
    gold.table.use("the gate", [*sorted(grid.items()), *([] if fallback is None else [spelt(fallback)])])


def _refuse_gold_as_score(columns: Columns, name: str) -> None:
    """Refuse a score column that only the gold has.

    The gold's `confidence` is an annotator's, or an older model's. No deployed gate could use it.
    """
    sides = columns.sides(name)
    if not name.startswith("gold_") and all(side is columns.gold for side, _ in sides):
        gold, scores = columns.gold.table, columns.predictions.table
        raise UsageError(
            f"{quoted(name)} is in the gold, {gold.source}, and not in {scores.source}, which has {scores.listed()}. "
            f"Name a column of the scores, or write gold_{sides[0][1].lstrip('.')} to gate on the gold's."
        )


class Sweep(Result[Gated]):
    """The gates of a grid. Its measures are those of the pick. `warden.sweep` makes it."""

    _registry = SWEEP

    @property
    def n(self) -> int:
        """The gold rows."""
        return self._data.n

    @cached_property
    def cells(self) -> list[Gate]:
        """Every gate on all the rows, from the loosest on. The last column changes fastest."""
        gates = self._gates_read()
        return list(map(gates.gate, itertools.product(*map(range, gates.shape))))

    @property
    def pick(self) -> Gate | None:
        """The most accurate gate of those that cover enough rows, if any does."""
        gates = self._gates_read()
        return None if gates.no_pick else gates.gate(gates.chosen)

    @property
    def loosest(self) -> Gate:
        """The gate with the lowest threshold in every column."""
        return self._gates_read().gate((0,) * len(self._data.gates.grid))

    @property
    def accuracy(self) -> Measure:
        """The accuracy of the answered rows, cross-validated, since the pick's own accuracy flatters it."""
        return self.measure("accuracy")

    @property
    def overall_accuracy(self) -> Measure:
        """The accuracy of all rows, cross-validated, where the unanswered ones get the `fallback` label."""
        return self.measure("overall_accuracy")

    @property
    def coverage(self) -> Measure:
        """The share of all rows that the pick answers."""
        return self.measure("coverage")

    @property
    def queue_rate(self) -> Measure:
        """The share of all rows that the pick leaves unanswered."""
        return self.measure("queue_rate")

    @cached_property
    def per_label(self) -> list[GatedLabel]:
        """Each label's counts and figures at the pick, or else at the loosest gate."""
        data, patterns = self._data, unknown_rows.patterns(self._data)
        answered = data.own(self._gates_read().passing & ~data.gates.unknown)
        gated = patterns.counted(np.bincount(patterns.of_row[answered], minlength=len(patterns.sizes)))
        gold = (patterns.counts.tp + patterns.counts.fn).tolist()
        return [
            _label(patterns.coding.labels[code], gold[code], *gated.of(code)) for code in patterns.universe.tolist()
        ]

    def summary(self, *, whole: bool = False) -> SweepSummary:
        """Return what a run's record stores: the gates and their figures, cut to a bounded size.

        Args:
            whole: Keep every gate and label.

        Returns:
            A `msgspec.Struct`, with the same fields as this evidence has in the record.

        Example:
            >>> scores = [{"id": 1, "predicted": "a", "p": 0.9}, {"id": 2, "predicted": "a", "p": 0.4}]
            >>> warden.sweep({1: "a", 2: "b"}, scores, {"p": [0.3, 0.8]}).summary().cell_count
            2
        """
        data, gates, labels = self._data, self._data.gates, self.per_label
        if not whole and len(labels) > KEPT_LABELS:
            lowest = sorted(labels, key=lambda each: each.recall or 0)[:KEPT_LABELS]
            labels = sorted(lowest, key=lambda each: each.label)
        groups = sorted(data.groups.items(), key=lambda each: each[1].n)[: None if whole else KEPT_GROUPS]
        absent = count_of(data.unanswered)
        return SweepSummary(
            n=self.n,
            absent=absent,
            unscored=count_of(data.own(gates.unknown)) - absent,
            min_coverage=float(gates.min_coverage),
            fallback=gates.fallback,
            pick=self.pick,
            loosest=self.loosest,
            metrics=self._figures(data),
            per_label=labels,
            label_count=len(self.per_label),
            cells=self.cells if whole or math.prod(gates.shape) <= KEPT_CELLS else self._coarser(),
            cell_count=math.prod(gates.shape),
            groups=[
                GroupFigures(
                    group=shortened(name, 200),
                    n=group.n,
                    absent=int(group.unanswered.sum()),
                    metrics=self._figures(group),
                )
                for name, group in groups
            ],
            **envelope(data, self._rule),
        )

    def __repr__(self) -> str:
        return f"<Sweep of {self.n:,} rows: {self.pick.rule if self.pick else 'no pick'}>"

    def _gates_read(self) -> Gates:
        """Return the gates, for figures that the plan reads with no bar."""
        look_at(sealed_figure(Quantity(accuracy, called="the accuracy of the sweep's gate"), self._data))
        return self._data_read().gates

    def _figures(self, data: Gated) -> dict[str, Figure]:
        metrics = [each for each in SWEEP if each is not overall_accuracy or data.gates.fallback is not None]
        return engine.figures(data, metrics, self._rule)

    def _coarser(self) -> list[Gate]:
        """The plane that the heat map draws, with no more thresholds than a record keeps."""
        gates = self._data.gates
        most = KEPT_CELLS if len(gates.grid) == 1 else math.isqrt(KEPT_CELLS)
        axes = [
            range(at % (step := math.ceil(size / most)), size, step) if axis < 2 else [at]
            for axis, (size, at) in enumerate(zip(gates.shape, gates.chosen, strict=True))
        ]
        return list(map(gates.gate, itertools.product(*axes)))

    def _decide(self, quantity: Quantity, bar: Bar, rule: DecisionRule) -> Verdict:
        """Decide a bar on the picked gate.

        With no pick, every bar fails if even the loosest gate is shown to cover too little.
        """
        verdict, gates = super()._decide(quantity, bar, rule), self._data.gates
        if not gates.no_pick:
            return verdict
        least = Bar.of("coverage", ">=", float(max(gates.min_coverage, Fraction(1, len(gates.wrong)))))
        covers = decide(share(self._data, Quantity(coverage), Assume(">=")), least, rule)
        verdict = msgspec.structs.replace(verdict, headline=f"there is no gate to judge: {gates.no_pick}")
        verdict = verdict.noting(Note("gate", f"the loosest is {self.loosest.rule}"))
        return provided_that(verdict, covers, "no_gate", "so")


def _label(label: str, gold: int, tp: int, fp: int, fn: int) -> GatedLabel:
    """Return one label's figures. `gold` counts all its rows, and the others count those that the gate answers."""

    def share_of(rows: int) -> float | None:
        return tp / rows if rows else None

    return GatedLabel(
        label=label,
        tp=tp,
        fp=fp,
        fn=gold - tp,
        queued=gold - tp - fn,
        precision=share_of(tp + fp),
        recall=share_of(gold),
        gated_recall=share_of(tp + fn),
    )
