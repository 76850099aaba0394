"""The metrics of a shadow run: rates of the whole traffic, from a queue that oversamples the disagreements."""

from collections.abc import Callable, Sized
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property, partial
from typing import Any

import msgspec
import numpy as np

from warden.core.decision import Case
from warden.core.measurement import Measurement
from warden.core.private_values import looks_personal
from warden.core.rule import DecisionRule
from warden.core.verdict import Bar, Note, Verdict
from warden.data.cells import quoted
from warden.data.dataset import Dataset
from warden.measures import engine
from warden.measures.registry import Argument, Assume, Metric, Quantity, Registry
from warden.stats.bounds import Estimate, Flags
from warden.stats.paired import changed_rows, rate_difference
from warden.stats.rates import rate
from warden.stats.weighted import Either, effective_rows, weighted_rate
from warden.studies.shadow.graded import Assumed, Graded
from warden.text import pluralize, shortened

SHADOW = Registry("a measure of a shadow run")


@dataclass(eq=False, kw_only=True)
class Queued(Dataset):
    """The rows of a queue, graded or not."""

    whole: Graded

    @cached_property
    def graded(self) -> Graded:
        """The patterns of these rows."""
        return self.whole if self.places is None else self.whole.part(self.places)

    @property
    def is_plain(self) -> bool:
        """Whether these are all the rows and are independent, so that the traffic that they stand for is known."""
        return self.group is None and self.cluster is None

    def shown_id(self, place: int) -> str:
        """Return the id of a queued row, or its place in the queue as it was drawn if the id is personal data."""
        id = self.whole.key.ids[place]
        return f"queued row {place + 1}" if looks_personal(id) else shortened(id, 200)

    def by_row(self, patterns: Flags) -> Flags:
        """Return which rows have the marked patterns."""
        return np.asarray(patterns[self.graded.of_row])

    def changed(self, assumed: Assumed) -> tuple[Flags, Flags]:
        """Return the patterns that only the new side gets right, and those that only the old side does."""
        graded = self.graded
        new, old = graded.right("new", assumed), graded.right("old", assumed.flipped())
        return graded.differ & new & ~old, graded.differ & old & ~new

    @property
    def _whole(self) -> Sized:
        return self.whole.key.ids


# `Assumed` says whether what is unknown raises the measure or lowers it.
QueueMeasurer = Callable[[Queued, Quantity, Assumed], Measurement]


def _of_one_side(data: Queued, quantity: Quantity, assumed: Assumed) -> Measurement:
    graded, label = data.graded, quantity.argument
    side, kind = "old" if quantity.kind.startswith("old_") else "new", quantity.kind.removeprefix("old_")
    hit, trial = graded.outcomes(side, kind, label, assumed)
    hits, trials, weights = graded.by_stratum(hit & trial), graded.by_stratum(trial), graded.weights
    known = graded.by_stratum(trial & ~graded.ungraded & ~graded.absent)
    part, whole = graded.weighted(hits), graded.weighted(trials)
    which = "" if label is None else f"{'with gold' if kind == 'recall' else 'predicted'} {quoted(label)}"

    def estimate() -> Estimate:
        by_strata = weighted_rate(hits, trials, weights, data.whole.by_stratum(np.ones_like(data.whole.differ)))
        if data.cluster is None:
            return by_strata
        return Either(by_strata, data.sampling.rate(data.by_row(hit), data.by_row(trial)))

    return Measurement(
        exact=part / whole if whole else None,
        why=f"the queue has no row {which}",
        basis=f"about {round(part):,} of {round(whole):,}, from {int(known.sum()):,} graded",
        rows=effective_rows(known, weights),
        rows_are=f"{which} (of equal weight)".lstrip(),
        label=label,
        estimator=estimate,
    )


def _of_both_sides(data: Queued, quantity: Quantity, assumed: Assumed) -> Measurement:
    """Agreements change nothing, whatever their grades, and every other row is in the queue.

    So the whole needs no weights. A group's traffic, or a cluster's, is known only from its queued rows.
    """
    graded, kind, traffic = data.graded, quantity.kind, data.graded.traffic
    gained, lost = data.changed(assumed.flipped() if kind == "broken" else assumed)
    differing = graded.differ & (assumed.absent | ~graded.absent)
    hits = {"fixed": gained, "broken": lost, "disagreement": differing}.get(kind)
    fixed, broken, rows = graded.rows(gained), graded.rows(lost), round(traffic)
    unknown = 0 if kind == "disagreement" else graded.rows(graded.differ & (graded.ungraded | graded.absent))

    def estimate() -> Estimate:
        if hits is None:
            sizes = [fixed, broken, rows - fixed - broken]
            plain = rate_difference(
                changed_rows(np.repeat([False, True, True], sizes), np.repeat([True, False, True], sizes))
            )
        else:
            plain = rate(graded.rows(hits), rows)
        if data.is_plain:
            return plain
        # An unseen disagreement would weigh 1, like those seen, but the agreements' weights still blur the traffic.
        if hits is None:
            sample = data.sampling.applied_to(changed_rows(data.by_row(lost), data.by_row(gained)))
            return Either(plain, rate_difference(sample))
        return Either(plain, data.sampling.rate(data.by_row(hits)))

    part = f"{fixed:,} fixed and {broken:,} broken" if hits is None else f"{graded.rows(hits):,}"
    return Measurement(
        exact=Fraction(fixed - broken if hits is None else graded.rows(hits)) / traffic,
        basis=f"{part} of {'' if data.group is None else 'about '}{rows:,}",
        rows=rows - unknown,
        rows_are="of traffic",
        estimator=estimate,
    )


def _metric(name: str, title: str, help: str, measure: QueueMeasurer = _of_one_side, **more: Any) -> Metric:
    """Define a metric of a shadow run.

    Ungraded rows count against a bar in the value, and the bounds reach as far as any grades could take it.
    """

    def taken(data: Queued, quantity: Quantity, comparison: str, *, best: bool) -> Measurement:
        against = comparison == "<="
        return data.once((quantity, against, best), lambda: measure(data, quantity, Assumed(against, against != best)))

    def spanning(data: Queued, quantity: Quantity, assume: Assume) -> Measurement:
        worst, best = (taken(data, quantity, assume.comparison, best=each) for each in (False, True))
        if assume.case == "best" or (worst.exact, worst.basis) == (best.exact, best.basis):
            return best
        least = quantity.metric.range[0]
        return msgspec.structs.replace(worst, estimator=lambda: Either(worst.estimate, best.estimate, least))

    def awaiting(data: Queued, quantity: Quantity, comparison: str) -> Case | None:
        if len({taken(data, quantity, comparison, best=each).exact for each in (False, True)}) == 1:
            return None
        rows = data.graded.rows(data.graded.ungraded)
        left = f"{pluralize(rows, 'row')} left in the queue"
        cited = partial(data.cite, "ungraded", "ungraded: {}", data.by_row(data.graded.ungraded))
        return Case(
            partial(engine.measured, data, quantity, Assume(comparison, "best")), left, cited, f"grade the {left}", rows
        )

    def explain(data: Queued, quantity: Quantity, bar: Bar, rule: DecisionRule, verdict: Verdict) -> Verdict:
        graded, notes = data.graded, []
        if verdict.more_rows and verdict.reason != "unknown_rows":
            larger = ", or a larger share" if measure is _of_one_side else ""
            notes.append(Note("more_traffic", f"to get more rows, draw a queue from more traffic{larger}"))
        if absent := graded.rows(graded.absent):
            undecided = f"{pluralize(absent, 'row')} that one side did not decide"
            notes.append(Note("absent", f"absent: {undecided}, counted against the bar"))
        if verdict.outcome == "fail" and name in ("delta_accuracy", "broken") and (rows := broken_rows(data)).any():
            notes.append(data.cite("broken", "broken: {}", rows))
        return verdict.noting(*notes)

    more.setdefault("reported_as", ">=")
    return SHADOW.add(
        Metric(name=name, title=title, help=help, measure=spanning, awaiting=awaiting, explain=explain, **more)
    )


def broken_rows(data: Queued) -> Flags:
    """Return the graded rows that only the old side gets right."""
    return data.by_row(data.changed(Assumed(absent=False, ungraded=False))[1] & ~data.graded.ungraded)


_LABEL = Argument("LABEL", resolve=lambda data, label: data.whole.vocabulary.spelling(label))
_ONLY = "share of rows that only the {} side gets right"
_metric("accuracy", "new accuracy", "The share of the traffic that the new side gets right.")
_metric("old_accuracy", "old accuracy", "The share of the traffic that the old side gets right.")
_metric("delta_accuracy", "change in accuracy", "The new accuracy less the old.", _of_both_sides, range=(-1, 1))
_metric("fixed", _ONLY.format("new"), f"The {_ONLY.format('new')}.", _of_both_sides)
_metric("broken", _ONLY.format("old"), f"The {_ONLY.format('old')}.", _of_both_sides, reported_as="<=")
_DIFFER = "share of rows on which the sides differ"
_metric("disagreement", _DIFFER, f"The {_DIFFER}.", _of_both_sides, reported_as="<=")
_metric("precision", "new precision of {}", "The new side's precision on one label.", argument=_LABEL)
_metric("recall", "new recall of {}", "The new side's recall of one label.", argument=_LABEL)
_metric("old_precision", "old precision of {}", "The old side's precision on one label.", argument=_LABEL)
_metric("old_recall", "old recall of {}", "The old side's recall of one label.", argument=_LABEL)
