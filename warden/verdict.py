"""Measures, bars and the power rule that turns one of each into a verdict."""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from decimal import Decimal
from fractions import Fraction
from numbers import Integral, Real
from typing import NoReturn, Protocol

import msgspec

from warden.outcomes import Failed, Outcome, Underpowered, WrongCall
from warden.text import counted, have_want, one_line

_NUMBER = r"[-+]?(?:[0-9]{1,30}\.?[0-9]{0,30}|\.[0-9]{1,30})(?:[eE][-+]?[0-9]{1,2})?"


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
    confidence: float | None = None  # of each of `low` and `high`
    more_rows: int | None = None  # if underpowered, about how many more it takes
    group: str | None = None  # set if the value and bounds are those of one group, flag or dimension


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


class Bar(msgspec.Struct, frozen=True):
    """What a measure must reach. The threshold is exact: 0.8 is 4/5, not the float nearest to it."""

    measure: str
    comparison: str  # ">=" or "<="
    threshold: Fraction
    written: str  # the threshold as it was given

    @classmethod
    def of(cls, measure: str, comparison: str, threshold: object) -> "Bar":
        written = str(threshold).strip()
        if not isinstance(threshold, Fraction) and not (
            isinstance(threshold, Real | Decimal | str) and re.fullmatch(_NUMBER, written)
        ):
            raise WrongCall(f"The bar for {measure} must be a decimal number such as 0.85, not {threshold!r}.")
        return cls(measure, comparison, Fraction(written), written)

    @classmethod
    def parse(cls, text: str) -> "Bar":
        """Read 'macro_f1>=0.85' or 'recall[billing] >= 0.9'."""
        place = max(text.rfind(">="), text.rfind("<="))
        if place < 0 or not text[:place].strip():
            raise WrongCall(
                f"{text!r} is not a bar. Write a measure, >= or <=, and a number, "
                "in quotes so that the shell leaves it alone: 'macro_f1>=0.85'."
            )
        return cls.of(text[:place].strip(), text[place : place + 2], text[place + 2 :])

    @property
    def name(self) -> str:
        return f"{self.measure}{self.comparison}{self.written}"

    def is_met_by(self, value: Fraction) -> bool:
        return value >= self.threshold if self.comparison == ">=" else value <= self.threshold

    def shown(self, value: Fraction) -> str:
        """Three decimals, or as many as it takes to show on which side of the bar the value is."""
        for digits in range(3, 16):
            rounded = round(value, digits)
            if self.is_met_by(rounded) == self.is_met_by(value):
                break
        return f"{float(rounded):.{digits}f}"


class Measurement(msgspec.Struct, frozen=True, kw_only=True):
    """An exact value, or the reason why there is none."""

    title: str  # 'macro-F1', 'recall of "legal"'
    exact: Fraction | None
    why: str = ""  # why it is undefined
    basis: str = ""  # what it rests on: "28 of 40"
    rows: int  # its denominator, less absent rows: what `min_n` counts
    unit: str = "row"
    rows_are: str = ""  # which rows those are: 'with gold "legal"'
    low: float | None = None
    high: float | None = None

    @property
    def value(self) -> float | None:
        return None if self.exact is None else float(self.exact)


class Rule(msgspec.Struct, frozen=True, kw_only=True):
    """How much evidence a verdict takes."""

    min_n: int | None = None
    min_n_option: str = "min_n=500 to score()"  # how this caller would state it

    def __post_init__(self) -> None:
        min_n = self.min_n
        if min_n is not None and (isinstance(min_n, bool) or not isinstance(min_n, Integral) or min_n < 1):
            raise WrongCall(f"min_n must be a whole number of rows, 1 or more, not {min_n!r}.")

    def required_rows(self) -> int:
        if self.min_n is None:
            raise WrongCall(f"A bar needs the fewest rows that may decide it. State them, as in {self.min_n_option}.")
        return self.min_n


class Thinnest(msgspec.Struct, frozen=True):
    """The group in which a measurement has the fewest rows."""

    name: str  # 'workspace "hotels"'
    rows: int


def judge(measurement: Measurement, bar: Bar, rule: Rule, thinnest: Thinnest | None = None) -> Verdict:
    """The power rule: too few rows decide nothing, whatever the value. With enough, the exact value decides."""
    needed = rule.required_rows()
    rows = measurement.rows if thinnest is None else thinnest.rows
    title, exact = measurement.title, measurement.exact
    want = f"{bar.comparison} {bar.written}"
    outcome: Outcome = "underpowered"
    if exact is None:
        detail = f"{title} is undefined: {measurement.why}"
    else:
        have = f"{bar.shown(exact)} ({measurement.basis})"
        if rows < needed:
            has = f"{thinnest.name} has" if thinnest else "there is" if rows == 1 else "there are"
            found = f"{counted(rows, measurement.unit)} {measurement.rows_are}".rstrip()
            detail = (
                f"{title} is {have}, against a bar of {want}\n"
                f"{has} {found}, and this bar needs {needed:,}: label {needed - rows:,} more"
            )
        elif bar.is_met_by(exact):
            outcome, detail = "pass", f"{title} is {have}, which meets {want}"
        else:
            outcome, detail = "fail", have_want(title, have, want)
    return Verdict(
        name=bar.name,
        outcome=outcome,
        detail=detail,
        measure=bar.measure,
        comparison=bar.comparison,
        bar=float(bar.threshold),
        value=measurement.value,
        low=measurement.low,
        high=measurement.high,
    )


def noted(verdict: Verdict, *notes: str) -> Verdict:
    """The verdict, with more lines of detail."""
    return msgspec.structs.replace(verdict, detail="\n".join(filter(None, [verdict.detail, *notes])))


class Measure:
    """A measurement in a plan's hands. It meets a bar only through the power rule."""

    def __init__(
        self, name: str, measurement: Measurement, decide: Callable[[Bar], Verdict], evidence: Evidence | None = None
    ) -> None:
        self.name = name
        self.measurement = measurement
        self._decide = decide
        self._evidence = evidence

    @property
    def value(self) -> float | None:
        """For reports and observations. None when it is undefined."""
        return self.measurement.value

    @property
    def low(self) -> float | None:
        return self.measurement.low

    @property
    def high(self) -> float | None:
        return self.measurement.high

    def at_least(self, bar: float | str | Fraction | Decimal, *, remedy: str = "") -> Verdict:
        """Require this much. `remedy` is the plan's own advice, shown with a failure."""
        __tracebackhide__ = True
        return self._require(Bar.of(self.name, ">=", bar), remedy)

    def at_most(self, bar: float | str | Fraction | Decimal, *, remedy: str = "") -> Verdict:
        """Allow no more than this. `remedy` is the plan's own advice, shown with a failure."""
        __tracebackhide__ = True
        return self._require(Bar.of(self.name, "<=", bar), remedy)

    def _require(self, bar: Bar, remedy: str) -> Verdict:
        __tracebackhide__ = True
        verdict = self._decide(bar)
        if remedy and verdict.outcome == "fail":
            verdict = noted(verdict, f"remedy: {remedy}")
        return enforce(verdict, self._evidence)

    def _refuse(self, other: object = None) -> NoReturn:
        raise WrongCall(
            f"Comparing {one_line(self.name)} directly would bypass the power rule. Call .at_least(bar) or "
            ".at_most(bar) on it; .value is the plain number, for reports."
        )

    __lt__ = __le__ = __gt__ = __ge__ = __eq__ = __ne__ = __bool__ = __float__ = _refuse
    __hash__ = object.__hash__

    def __repr__(self) -> str:
        return f"<Measure {self.name}: {'undefined' if self.value is None else format(self.value, '.6g')}>"
