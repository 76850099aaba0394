"""Works out what a figure on sealed rows takes from the predictions, by its rows and not by how it is written."""

from collections.abc import Callable, Hashable, Iterator
from typing import TYPE_CHECKING, cast

from warden.core.choices import SealedFigure
from warden.core.verdict import Bar, Verdict
from warden.data.dataset import Dataset, Joined
from warden.data.expressions import is_expression
from warden.measures import engine
from warden.measures.conditions import truth
from warden.measures.live import LIVE_RATES
from warden.measures.rates import Clauses, count, coverage, rate
from warden.measures.registry import Quantity

if TYPE_CHECKING:
    from warden.data.sealed import SealedRows

_COUNTS = (rate, count, coverage)  # their subject is a condition


def sealed_figure(quantity: Quantity, data: Dataset) -> SealedFigure | None:
    """Return a measure's figure with its selection, or None if the rows are not sealed."""
    if not data.items.table.is_sealed:
        return None
    name, selection = quantity.name, None
    if data.group is not None:
        name += f" in {data.by} {data.group}"
    if isinstance(data, Joined):
        columns = data.columns
        name += "" if columns.role == "predictions" else f" of the {columns.role}"
        if parts := frozenset(_parts(quantity, data)):
            selection = data.items.table.source, columns.role, parts
    return SealedFigure(name, engine.measured(data, quantity).value, selection)


def logged_verdict(quantity: Quantity, data: Dataset, bar: Bar, decide: Callable[[], Verdict]) -> Verdict:
    """Decide a bar. If its figure has a selection of sealed rows, log the bar in the seal first, and then a miss."""
    if not (data.items.table.is_sealed and isinstance(data, Joined) and (parts := list(_parts(quantity, data)))):
        return decide()
    rows, written = cast("SealedRows", data.items.table), f"{quantity.name}{bar.comparison}{bar.written}"
    kinds = sorted(str(part[0]) if isinstance(part, tuple) else "column" for part in parts)
    measure = [data.columns.role, quantity.delta, quantity.kind, kinds, _subject(quantity, data)]
    selection = sorted(map(ascii, parts))
    figure = [quantity.name, data.group, engine.measured(data, quantity).value, bar.comparison]
    rows.use_bar(written, measure=measure, selection=selection, figure=figure, threshold=str(bar.threshold))
    verdict = decide()
    requirement = [measure, data.group, bar.comparison, str(bar.threshold)]
    rows.use_verdict(written, requirement=requirement, selection=selection, is_met=verdict.outcome == "pass")
    return verdict


def _subject(quantity: Quantity, data: Joined) -> list[str]:
    """Return the columns that a rate or a mean is of. A rate of refusals is no rival of a rate of leaks."""
    if not isinstance(clauses := quantity.argument, Clauses):
        return []
    return sorted(truth(clauses.subject, data.columns).names) if quantity.metric in _COUNTS else [clauses.subject]


def _parts(quantity: Quantity, data: Joined) -> Iterator[Hashable]:
    """Yield each thing that a measure takes from the predictions, besides their labels.

    A column is known by its name, since a seal lets each name have only one set of values.
    """
    columns, metric, clauses = data.columns, quantity.metric, quantity.argument
    if data.group is not None and data.by and columns.predicts_groups(data.by):
        yield data.by, data.group
    if not isinstance(clauses, Clauses):
        if not metric.of_labels and metric not in LIVE_RATES:
            own_metric = metric.name if metric.home else None
            yield type(data).__name__, columns.predictions.answer_column, columns.probability, own_metric
        return
    conditions = {"among": clauses.among}
    if metric in _COUNTS:
        conditions["where"] = clauses.subject
    elif is_expression(clauses.subject) or columns.may_be_predicted([clauses.subject]):
        yield clauses.subject
    for clause, condition in conditions.items():
        if columns.may_be_predicted((found := truth(condition, columns)).names):
            yield clause, found.holds.tobytes(), found.unknown.tobytes()
