"""Rates and counts: the rows that meet one condition, among those that meet another."""

import math
from collections.abc import Callable
from fractions import Fraction
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from warden.core.measurement import Measurement, Obstacle
from warden.core.numbers import number
from warden.core.rule import DecisionRule
from warden.core.verdict import Bar, Note, Verdict
from warden.data.cells import quoted
from warden.data.columns import Columns
from warden.data.dataset import Joined
from warden.measures import engine
from warden.measures.conditions import Condition, Truth, denominator, said, split, truth
from warden.measures.registry import METRICS, Argument, Assume, Metric, Quantity, ratio
from warden.outcomes import UsageError
from warden.stats.bounds import Flags, count_of
from warden.stats.statistic import Statistic, bounded_mean
from warden.stats.tally import single_cell
from warden.text import pluralize


class Clauses(NamedTuple):
    """'A among B deserving C'. For a mean, A is a column."""

    subject: Any
    among: Condition | None = None
    deserving: Condition | None = None

    @classmethod
    def parse(cls, text: str, *, allowed: tuple[str, ...] = ("among", "deserving")) -> "Clauses":
        """Read the inside of a measure's brackets."""
        first, *rest = split(text, "among|deserving")
        words = [word.lower() for word in rest[::2]]
        if len(set(words)) < len(words) or not set(words) <= set(allowed):
            raise UsageError(f"{quoted(text)} has a clause too many. Join conditions with 'and'.")
        return cls(first, **dict(zip(words, rest[1::2], strict=True)))

    @property
    def where(self) -> str:
        """Its denominator in words: "where gold=hold", or ""."""
        return "" if self.among is None else f"where {said(self.among)}"

    def __str__(self) -> str:
        later = [
            f"{word} {said(each)}" for word, each in zip(self._fields[1:], self[1:], strict=True) if each is not None
        ]
        return " ".join([said(self.subject), *later])


class RateConditions(NamedTuple):
    """What a rate asks of every gold row."""

    hit: Truth
    among: Truth
    where: str = ""  # the denominator in words
    needs_answer: bool = True  # False for a rate of failures, where a row with no answer is a known hit


class _Counted(NamedTuple):
    rows: Flags  # the denominator
    hits: Flags
    unknown: Flags  # those of the denominator that are there only as the worst case
    against: Flags  # the rows that count against the bar


Ask = Callable[[Columns, Quantity], RateConditions]


def rate_metric(ask: Ask, *, is_count: bool = False, **fields: Any) -> Metric:
    """Register a share of rows as a metric. A bar counts each unknown row against itself in the value."""

    def tally(data: Joined, quantity: Quantity, comparison: str) -> _Counted:
        return _counted(data, ask(data.columns, quantity), Assume(comparison))

    def measure(data: Joined, quantity: Quantity, assume: Assume) -> Measurement:
        return _measurement(data, ask(data.columns, quantity), assume, is_count=is_count)

    def explain(data: Joined, quantity: Quantity, bar: Bar, rule: DecisionRule, verdict: Verdict) -> Verdict:
        rows, notes = tally(data, quantity, bar.comparison), _on_coverage(data, quantity, bar)
        if verdict.outcome != "pass" and rows.against.any():
            notes.append(data.cite("missed", "counted: {}" if bar.comparison == "<=" else "missed: {}", rows.against))
        notes += unknown_notes(data, rows.unknown)
        if quantity.argument is not None and not ask(data.columns, quantity).hit.holds.any():
            subject = said(quantity.argument.among if quantity.kind == "coverage" else quantity.argument.subject)
            notes.append(Note("no_match", f"no row at all meets {subject}: check its spelling if some should"))
        is_none = verdict.outcome == "underpowered" and bar.comparison == "<=" and bar.threshold == verdict.value == 0
        return verdict.noting(
            *notes, remedy="to allow none, put the bar on a count" if is_none and not is_count else ""
        )

    return METRICS.add(
        Metric(
            measure=measure,
            unknown=lambda *asked: tally(*asked).unknown,
            answers=lambda *_: (True, None, False),
            against=lambda *asked: tally(*asked).against,
            explain=explain,
            whole=is_count,
            **fields,
        )
    )


def unknown_notes(data: Joined, unknown: Flags) -> list[Note]:
    """Name the unknown rows of a rate or a mean."""
    kinds = {"absent, blank or unreadable": unknown & ~data.failed, "no answer, as it failed": unknown & data.failed}
    return [
        data.cite("unknown", f"{why}: {pluralize(count_of(rows), 'row')}, counted against the bar ({{}})", rows)
        for why, rows in kinds.items()
        if rows.any()
    ]


def _counted(data: Joined, question: RateConditions, assume: Assume) -> _Counted:
    """A filled row is a hit or is not. For None it is out of the denominator, if it can be."""
    comparison = assume.comparison
    hit, unknown, among, maybe = map(data.own, (*question.hit[:2], *question.among[:2]))
    if question.needs_answer and (question.hit.predicted or question.among.predicted):
        unknown = unknown | data.unanswered
    if data.stand_ins:
        unknown, among, maybe = unknown | data.standing_in, among & ~data.standing_in, maybe | data.standing_in
    if not comparison:
        rows = among & ~unknown
        return _Counted(rows, rows & hit, (among | maybe) & ~rows, rows & hit)
    against = unknown | (hit if comparison == "<=" else ~hit)
    rows = among | (maybe & against)
    for row, is_hit in assume.filled:
        rows[row] = among[row] or is_hit is not None
        against[row] = against[row] if is_hit is None else is_hit == (comparison == "<=")
    hits = rows & (against if comparison == "<=" else ~against)
    return _Counted(rows, hits, rows & (unknown | maybe), rows & against)


def _measurement(data: Joined, question: RateConditions, assume: Assume, *, is_count: bool) -> Measurement:
    (rows, hit, unknown, _), sampling, where = _counted(data, question, assume), data.sampling, question.where
    total, hits, failed = count_of(rows), count_of(hit), rows & data.failed
    weighting = "" if is_count or sampling.weights is None else ", before weighting"
    obstacle = None
    if not (rows & ~unknown).any():
        problem = f"every row of it {'failed, or ' if failed.any() else ''}is absent, blank or unreadable"
        obstacle = Obstacle("unknown_rows", problem, "give those rows an answer that can be read")

    def statistic() -> Statistic:
        sample = single_cell(np.array([[0.0, 0, 1], [0, 1, 1]]), rows.astype(np.intp) + hit)
        return bounded_mean(sampling.applied_to(sample), 0, 1, total)

    return Measurement(
        exact=Fraction(hits) if is_count and total else ratio(sampling.total(hit), sampling.total(rows)),
        why=f"there is no row {where}".rstrip(),
        basis=f"{'' if is_count else f'{hits:,} '}of {pluralize(total, 'row')} {where}".rstrip() + weighting,
        rows=count_of((rows & ~unknown) | failed),
        rows_are=where,
        estimator=lambda: sampling.rate(hit, rows),
        statistic=statistic,
        hits=hits,
        total=total,
        is_count=is_count,
        of_gold_alone=not (question.hit.predicted or question.among.predicted),
        obstacle=obstacle,
    )


def _as_written(columns: Columns, quantity: Quantity) -> RateConditions:
    clauses: Clauses = quantity.argument
    return RateConditions(truth(clauses.subject, columns), truth(clauses.among, columns), clauses.where)


def _of_coverage(columns: Columns, quantity: Quantity) -> RateConditions:
    """Return the conditions of a rate's coverage: the share of deserving rows that are in its denominator.

    Unless they are named, a row is deserving if its gold alone shows that it would not be a hit.
    """
    subject, among, deserving = quantity.argument
    answered, hit = truth(among, columns), truth(subject, columns)
    if not answered.predicted:
        name = quoted(f"rate[{quantity.argument}]")
        raise UsageError(f"{name} has no coverage: that needs an 'among' that reads the predictions.")
    if deserving is None and not hit.predicted:
        return RateConditions(
            answered, Truth(~hit.holds & ~hit.unknown, hit.unknown, False), f"where not {said(subject)}"
        )
    return RateConditions(answered, truth(deserving, columns), "" if deserving is None else f"where {said(deserving)}")


def _checked(data: Joined, clauses: Clauses) -> Clauses:
    if clauses.subject is None:
        raise UsageError("A rate or a count needs a condition, such as 'gold=hold'.")
    truth(clauses.subject, data.columns)
    among, deserving = denominator(clauses.among, data.columns), truth(clauses.deserving, data.columns)
    if clauses.deserving is not None and (deserving.predicted or not among.predicted):
        raise UsageError(
            "Coverage is the share of the deserving rows that the classifier puts in the denominator. So 'deserving' "
            "must read only the gold, and 'among' must read the predictions."
        )
    return clauses


def coverage_of(quantity: Quantity) -> Quantity:
    """Return the coverage of a rate or a count."""
    return Quantity(coverage, quantity.argument, called=quantity.called and f"coverage[{quantity.called}]")


def _coverage_beside(data: Joined, quantity: Quantity, comparison: str) -> Quantity | None:
    """Return the coverage that must be judged beside a bar on this rate, if there is one.

    Under "at least" the hits are the good rows, so only the plan can say which rows are deserving.
    """
    _, among, deserving = quantity.argument
    is_known = truth(among, data.columns).predicted and (comparison != ">=" or deserving is not None)
    return coverage_of(quantity) if is_known else None


def _on_coverage(data: Joined, quantity: Quantity, bar: Bar) -> list[Note]:
    beside = quantity.metric.companion and quantity.metric.companion(data, quantity, bar.comparison)
    if beside is None:
        return []
    found = engine.measured(data, beside, Assume(">="))
    value = f"undefined, as {found.why}" if found.value is None else f"{number(found.value)} ({found.basis})"
    return [Note("coverage", f"coverage, the share where {said(quantity.argument.among)}: {value}")]


_CONDITIONS = Argument("CONDITION among CONDITION", Clauses.parse, _checked)
_of_conditions = partial(
    rate_metric,
    _as_written,
    title=lambda quantity: f"{quantity.kind} of {said(quantity.argument.subject)}",
    argument=_CONDITIONS,
    companion=_coverage_beside,
)
rate = _of_conditions(
    name="rate",
    help="The share of the rows that meet the second condition which also meet the first.",
    sized_as="in its denominator",
)
count = _of_conditions(name="count", help="How many rows meet both conditions.", is_count=True, range=(0, math.inf))
coverage = rate_metric(
    _of_coverage,
    name="coverage",
    title="coverage",
    help="The share of the deserving rows that the classifier puts in that rate's denominator.",
    argument=_CONDITIONS,
    sized_as="that are deserving",
)
