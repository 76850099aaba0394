"""The measures that plans assert on, and what becomes of their verdicts."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import NoReturn, Protocol

import msgspec

from warden.core.choices import SealedFigure, hold_to_a_bar, hold_to_verdict, look_at
from warden.core.measurement import Measurement
from warden.core.numbers import number
from warden.core.rule import DecisionRule
from warden.core.verdict import Bar, Threshold, Verdict
from warden.outcomes import Failed, Underpowered, UsageError
from warden.text import one_line


class Evidence(Protocol):
    """What a measure was taken from: a score, an agreement, a rate."""

    def summary(self) -> msgspec.Struct:
        """Its figures, bounded in size, as a run record stores them."""


VerdictListener = Callable[[Verdict, Evidence | None], bool | None]  # true if a missed bar is not to be raised
_listeners: list[VerdictListener] = []


@contextmanager
def listening(listener: VerdictListener) -> Iterator[None]:
    """Hand every enforced verdict to `listener`, which must then answer for the underpowered ones."""
    _listeners.append(listener)
    try:
        yield
    finally:
        _listeners.pop()


def enforce(verdict: Verdict, evidence: Evidence | None = None) -> Verdict:
    """Raise unless the verdict is a pass.

    In a plan, an underpowered verdict is recorded and the check goes on, so that it can't hide a later failure.
    So is a failure, in a check that has a waiver.
    """
    hold_to_verdict(verdict)
    goes_on = _listeners and _listeners[-1](verdict, evidence)
    if verdict.outcome == "fail" and not goes_on:
        raise Failed(verdict.detail)
    if verdict.outcome != "pass" and not _listeners:
        raise Underpowered(verdict.detail)
    return verdict


class Measure:
    """A metric's value and bounds. Assert on it with `at_least` or `at_most`.

    Comparing it directly, as in `measure >= 0.9`, is an error, since that would ignore how few rows it rests on.

    Attributes:
        name: The measure as a bar spells it, such as "recall[billing]".
    """

    def __init__(
        self,
        name: str,
        measurement: Measurement,
        rule: DecisionRule,
        decide: Callable[[Bar, DecisionRule], Verdict],
        evidence: Callable[[Bar], Evidence | None] = lambda _: None,
        sealed: SealedFigure | None = None,
    ) -> None:
        self.name = name
        self._measurement = measurement
        self._rule = rule
        self._decide = decide
        self._evidence = evidence
        self._sealed = sealed

    @property
    def value(self) -> float | None:
        """The plain number, for reports and observations. None if it is undefined."""
        return self._read().value

    @property
    def low(self) -> float | None:
        """The one-sided lower bound for one look, at 95% unless `confidence` was given. None if there is none."""
        return self._read().bounds(self._rule.level)[0]

    @property
    def high(self) -> float | None:
        """The one-sided upper bound for one look, at 95% unless `confidence` was given. None if there is none."""
        return self._read().bounds(self._rule.level)[1]

    @property
    def rows(self) -> int:
        """The rows with an answer that the value rests on."""
        return self._read().rows

    def at_least(
        self,
        bar: Threshold,
        *,
        remedy: str = "",
        min_n: int | None = None,
        confidence: float | None = None,
        planned_n: int | None = None,
    ) -> Verdict:
        """Assert that the metric is at least `bar`.

        Args:
            bar: A decimal number, such as 0.85.
            remedy: Your own advice, shown with a failure.
            min_n: Let the value decide, in place of the bounds, once there are this many rows.
            confidence: The level of each one-sided bound. It makes the bounds decide even with `min_n`.
            planned_n: The gold's size, if it was fixed before any row was scored. A pass takes fewer rows there.

        Returns:
            The verdict. In a plan, an underpowered one is recorded and the check goes on.

        Raises:
            Failed: The bar is missed.
            Undecided: Outside a plan, there is too little evidence to decide.

        Example:
            >>> score = warden.score({"a": "spam", "b": "ham"}, {"a": "spam", "b": "ham"})
            >>> score.accuracy.at_least(0.9, min_n=2).outcome
            'pass'
        """
        __tracebackhide__ = True
        rule = self._rule.stating(min_n=min_n, confidence=confidence, planned_n=planned_n)
        return self._require(">=", bar, remedy, rule)

    def at_most(
        self,
        bar: Threshold,
        *,
        remedy: str = "",
        min_n: int | None = None,
        confidence: float | None = None,
        planned_n: int | None = None,
    ) -> Verdict:
        """Assert that the metric is at most `bar`.

        Args:
            bar: A decimal number, such as 0.01.
            remedy: Your own advice, shown with a failure.
            min_n: Let the value decide, in place of the bounds, once there are this many rows.
            confidence: The level of each one-sided bound. It makes the bounds decide even with `min_n`.
            planned_n: The gold's size, if it was fixed before any row was scored. A pass takes fewer rows there.

        Returns:
            The verdict. In a plan, an underpowered one is recorded and the check goes on.

        Raises:
            Failed: The bar is missed.
            Undecided: Outside a plan, there is too little evidence to decide.

        Example:
            >>> score = warden.score({"a": "spam", "b": "ham"}, {"a": "spam", "b": "ham"})
            >>> score.count("gold=ham and predicted=spam").at_most(0).outcome
            'pass'
        """
        __tracebackhide__ = True
        rule = self._rule.stating(min_n=min_n, confidence=confidence, planned_n=planned_n)
        return self._require("<=", bar, remedy, rule)

    def _read(self) -> Measurement:
        look_at(self._sealed)
        return self._measurement

    def _require(self, comparison: str, threshold: Threshold, remedy: str, rule: DecisionRule) -> Verdict:
        __tracebackhide__ = True
        bar = Bar.of(self.name, comparison, threshold)
        hold_to_a_bar(self._sealed)
        verdict = self._decide(bar, rule)
        if verdict.outcome == "fail":
            verdict = verdict.noting(remedy=remedy)
        return enforce(verdict, self._evidence(bar))

    def _refuse(self, other: object = None) -> NoReturn:
        raise UsageError(
            f"Comparing {one_line(self.name)} directly would ignore how few rows it rests on. Call .at_least(bar) or "
            ".at_most(bar) on it; .value is the plain number, for reports."
        )

    __lt__ = __le__ = __gt__ = __ge__ = __eq__ = __ne__ = __bool__ = __float__ = _refuse
    __hash__ = object.__hash__

    def __repr__(self) -> str:
        return f"<Measure {self.name}: {number(self._read().value)}>"
