"""Means and percentiles of a numeric column, such as latency or cost, and the errors of numeric answers."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from warden.core.measurement import Measurement
from warden.core.numbers import exact
from warden.core.rule import DecisionRule
from warden.core.verdict import Bar, Verdict
from warden.data.cells import quoted
from warden.data.columns import Columns, ValueRange, require_labels
from warden.data.dataset import Joined
from warden.data.values import LARGEST_NUMBER
from warden.measures.conditions import denominator
from warden.measures.expressions import numbers, reads_predictions, shown
from warden.measures.means import RowValues, mean_metric, read_once
from warden.measures.rates import Clauses, unknown_notes
from warden.measures.registry import METRICS, UNBOUNDED, Argument, Assume, Metric, Quantity, fraction
from warden.outcomes import UsageError
from warden.stats import numeric
from warden.stats.bounds import Bounds, Estimate, Flags, Floats, count_of
from warden.text import pluralize

_BEYOND = 1e200  # stands for an unknown value, on the wrong side of any bar
_COLUMN = Argument("COLUMN", partial(Clauses.parse, allowed=("among",)))


def limits_of(given: Any, what: str) -> ValueRange:
    """Read a range as a user gives it: (0, 5) or "0:5"."""
    ends = given.split(":") if isinstance(given, str) else given
    if not isinstance(ends, tuple | list) or len(ends) != 2:
        raise UsageError(f"The range of {what} must be its lowest and its highest value, not {given!r}.")
    low, high = (float(exact(end, f"Each end of the range of {what}")) for end in ends)
    if not low < high:
        raise UsageError(f"The range of {what} must go up, and {low:g} is not below {high:g}.")
    return low, high


def declared_ranges(given: Mapping[str, Any] | None) -> dict[str, ValueRange]:
    """Read the `range` option: the limits of each column."""
    if given is not None and not isinstance(given, Mapping):
        raise UsageError(f"range maps each column to its limits, as in {{'rating': (1, 5)}}, not {given!r}.")
    return {column: limits_of(limits, quoted(column)) for column, limits in (given or {}).items()}


def within(
    columns: Columns, name: str, values: Floats, limits: ValueRange | None, what: str = "its declared range"
) -> Floats:
    """Return the values of a column, and refuse the first that is outside the limits."""
    if limits is not None and len(outside := np.flatnonzero((values < limits[0]) | (values > limits[1]))):
        value = shown(columns, f"{values[outside[0]]:.15g}", 60)
        problem = f"{quoted(name)} is {value}, outside {what} of {limits[0]:g} to {limits[1]:g}"
        raise columns.malformed(name, outside[0], f"{problem}. Correct the value, or the range.")
    return values


def _how_to_limit(columns: Columns, name: str) -> str:
    reading = columns.reading
    return (
        reading.option("range", f"{name}=LOW:HIGH") if reading.from_command_line else f"range={{{name!r}: (LOW, HIGH)}}"
    )


def _column(columns: Columns, quantity: Quantity, times: int = 1) -> RowValues:
    name, among, _ = quantity.argument
    limits, (holds, maybe, predicted, _) = columns.limits(name), denominator(among, columns)
    values = np.where(maybe, np.nan, within(columns, name, numbers(name, columns), limits)) * times
    scaled = limits and (limits[0] * times, limits[1] * times)
    of_gold_alone = not (predicted or reads_predictions(name, columns))
    return RowValues(
        values, scaled, holds | maybe, quantity.argument.where, _how_to_limit(columns, name), of_gold_alone
    )


mean = mean_metric(
    _column,
    name="mean",
    title=lambda quantity: f"mean of {quoted(quantity.argument.subject)}",
    help="The mean of a numeric column.",
    argument=_COLUMN,
    range=UNBOUNDED,
)
per_1000 = mean_metric(
    partial(_column, times=1000),
    name="per_1000",
    title=lambda quantity: f"{quoted(quantity.argument.subject)} per 1,000 rows",
    help="The total of a column for 1,000 rows, such as their cost.",
    argument=_COLUMN,
    range=UNBOUNDED,
)


def _errors(columns: Columns, quantity: Quantity, power: int) -> RowValues:
    """A range that is declared for only one side's answers holds for both."""
    require_labels(*(side for side in (columns.gold, columns.predictions) if side.answer_column is None))
    of_gold, of_predicted = columns.limits("gold"), columns.limits("predicted")
    of_gold, of_predicted = of_gold or of_predicted, of_predicted or of_gold
    wanted = within(columns, "gold", columns.numbers("gold"), of_gold)
    given = within(columns, "predicted", columns.numbers("predicted"), of_predicted)
    limits = None
    if of_gold and of_predicted:
        limits = 0.0, max(of_predicted[1] - of_gold[0], of_gold[1] - of_predicted[0]) ** power
    errors = np.where(columns.predictions.absent, np.nan, np.abs(given - wanted) ** power)
    return RowValues(errors, limits, how_to_limit=_how_to_limit(columns, "gold"))


mae = mean_metric(
    partial(_errors, power=1),
    name="mae",
    reads_answers=True,
    title="mean absolute error",
    help="The mean distance between the predicted number and the gold one.",
    range=(0, math.inf),
)
rmse = mean_metric(
    partial(_errors, power=2),
    root=True,
    name="rmse",
    reads_answers=True,
    title="root mean squared error",
    help="The square root of the mean squared distance between the predicted number and the gold one.",
    range=(0, math.inf),
)


def _known_and_unknown(data: Joined, quantity: Quantity) -> tuple[Floats, Flags, Flags]:
    found = read_once(_column, data.columns, quantity)
    values = np.where(data.standing_in, np.nan, data.own(found.values))
    rows = data.own(np.asarray(found.counted)) | data.standing_in
    return values, rows & ~np.isnan(values), rows & np.isnan(values)


def _percentile(data: Joined, quantity: Quantity, assume: Assume) -> Measurement:
    values, known, unknown = _known_and_unknown(data, quantity)
    rows, where = known | unknown if assume.comparison else known, quantity.argument.where
    values = assume.fill(np.where(known, values, _BEYOND if assume.comparison == "<=" else -_BEYOND))[rows]
    sampling = data.sampling.take(rows)
    ranked = numeric.percentile(values, float(quantity.kind[1:]) / 100, sampling.clusters, sampling.weights)
    value, failed = _known(ranked.value), rows & unknown & data.failed
    why = " ".join(filter(None, ["no row", where, "has a value"]))
    return Measurement(
        exact=None if value is None else fraction(value),
        why=f"it falls among the {pluralize(count_of(unknown), 'row')} with no value" if known.any() else why,
        basis=f"{pluralize(len(values), 'row')} {where}".rstrip(),
        rows=count_of(known | failed),
        rows_are=where,
        estimator=lambda: _Known(ranked),
        of_gold_alone=read_once(_column, data.columns, quantity).of_gold_alone,
        beyond_any_bar=value is None and bool(failed.any()),  # or failing more calls would turn a fail into a wait
    )


def _extremes(data: Joined, quantity: Quantity, _most: int) -> list[float]:
    values, known, _ = _known_and_unknown(data, quantity)
    return [values[known].max(), values[known].min()]


def _explain_percentile(data: Joined, quantity: Quantity, bar: Bar, rule: DecisionRule, verdict: Verdict) -> Verdict:
    values, known, unknown = _known_and_unknown(data, quantity)
    past = known & (values > float(bar.threshold) if bar.comparison == "<=" else values < float(bar.threshold))
    if verdict.outcome == "fail" and past.any() and not quantity.delta:
        verdict = verdict.noting(data.cite("missed", "past the bar: {}", past))
    return verdict.noting(*unknown_notes(data, unknown))


def _known(value: float | None) -> float | None:
    return value if value is not None and abs(value) < LARGEST_NUMBER else None


@dataclass(frozen=True)
class _Known:
    """A percentile's estimate, less any bound that is one of the unknown values."""

    estimate: Estimate

    @property
    def rows(self) -> int:
        return self.estimate.rows

    def bounds(self, confidence: float) -> Bounds:
        low, high, why = self.estimate.bounds(confidence)
        if (_known(low), _known(high)) != (low, high):
            why = "a bound falls among the rows with no value"
        return Bounds(_known(low), _known(high), why)

    def rows_needed(self, bar: float, confidence: float) -> int | None:
        return self.estimate.rows_needed(bar, confidence)


percentile = METRICS.add(
    Metric(
        name="p90",
        pattern=r"p(?=.*[1-9])[0-9]{1,2}(\.[0-9]{1,6})?",
        title=lambda quantity: f"{quantity.kind} of {quoted(quantity.argument.subject)}",
        help="A percentile of a numeric column: p50, p90, p99.9 or any other.",
        measure=_percentile,
        argument=_COLUMN,
        range=UNBOUNDED,
        unknown=lambda data, quantity, _: _known_and_unknown(data, quantity)[2],
        answers=_extremes,
        explain=_explain_percentile,
    )
)
