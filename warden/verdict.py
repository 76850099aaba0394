"""Measures, bars and the power rule that turns one of each into a verdict."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Protocol

import msgspec

from warden.outcomes import Failed, Outcome, Underpowered


class Verdict(msgspec.Struct, frozen=True, kw_only=True):
    """One measure judged against one bar. Run records store it as it is."""

    name: str  # the bar as it is typed: "macro_f1>=0.85"
    outcome: Outcome
    detail: str
    measure: str
    comparison: str
    bar: float
    value: float | None = None
    low: float | None = None
    high: float | None = None
    interval_misses: bool = False  # underpowered, yet the whole interval is on the wrong side of the bar


class Evidence(Protocol):
    """What a measure was taken from: a score, an agreement, a rate."""

    def summary(self) -> msgspec.Struct:
        """Its figures, bounded in size, as a run record stores them."""


Listener = Callable[[Verdict, Evidence | None], None]
_listeners: list[Listener] = []


@contextmanager
def listening(listener: Listener) -> Iterator[None]:
    """Hand every enforced verdict to `listener`, which must then answer for the underpowered ones."""
    _listeners.append(listener)
    try:
        yield
    finally:
        _listeners.pop()


def enforce(verdict: Verdict, evidence: Evidence | None = None) -> Verdict:
    """Raise unless the verdict is a pass.

    In a plan, an underpowered verdict is recorded and the check goes on, so that it can't hide a later failure.
    """
    if _listeners:
        _listeners[-1](verdict, evidence)
    if verdict.outcome == "fail":
        raise Failed(verdict.detail)
    if verdict.outcome != "pass" and not _listeners:
        raise Underpowered(verdict.detail)
    return verdict
