"""Measures, bars and the power rule that turns one of each into a verdict."""

import math
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from decimal import Decimal
from fractions import Fraction
from functools import cached_property
from numbers import Integral, Real
from typing import TYPE_CHECKING, NoReturn, Protocol

import msgspec

from warden.outcomes import Failed, Outcome, Underpowered, WrongCall
from warden.text import counted, have_want, one_line

if TYPE_CHECKING:
    from warden.stats.bounds import Bounds, Estimate

DEFAULT_CONFIDENCE = 0.95
Threshold = float | str | Fraction | Decimal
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

    def is_met_by(self, value: Fraction | float) -> bool:
        exact = as_written(value)
        return exact >= self.threshold if self.comparison == ">=" else exact <= self.threshold

    def shown(self, value: Fraction | float) -> str:
        """As `number`, or with as many more decimals as it takes to show on which side of the bar the value is."""
        for digits in range(_decimals(value), 20):
            rounded = round(as_written(value), digits)
            if self.is_met_by(rounded) == self.is_met_by(value):
                break
        return f"{float(rounded):,.{digits}f}"


def as_written(value: Fraction | float) -> Fraction:
    """A float as the decimal that prints for it, so that a latency of 0.8 meets a bar of 0.8."""
    return Fraction(str(value)) if isinstance(value, float) else value


def number(value: float | None) -> str:
    """0.925, 0.00994 or 1,204.5."""
    return "-" if value is None else f"{value:,.{_decimals(value)}f}"


def _decimals(value: Fraction | float) -> int:
    size = abs(float(value))
    return min(2 - math.floor(math.log10(size)), 12) if 0 < size < 0.01 else 3 if size < 100 else 1


def percent(confidence: float) -> str:
    return f"{confidence * 100:.10g}%"


class Measurement(msgspec.Struct, frozen=True, kw_only=True, dict=True):
    """An exact value, or the reason why there is none."""

    title: str  # 'macro-F1', 'recall of "legal"'
    exact: Fraction | None
    why: str = ""  # why it is undefined
    basis: str = ""  # what it rests on: "28 of 40"
    rows: int  # its denominator, less absent rows: what `min_n` counts
    rows_are: str = ""  # which rows those are: 'with gold "legal"'
    estimator: "Callable[[], Estimate] | None" = None  # called only once bounds are wanted
    sized_in_all_rows: bool = False  # the estimate counts every row, not only those of `rows_are`
    count_of: int | None = None  # set if the value is a count among this many rows; the estimate is then its rate
    doubt: str = ""  # what keeps it from passing, under any rule
    unproven: str = ""  # what keeps it from passing on its bounds

    @property
    def value(self) -> float | None:
        return None if self.exact is None else float(self.exact)

    @cached_property
    def estimate(self) -> "Estimate | None":
        return None if self.exact is None or self.estimator is None else self.estimator()

    @cached_property
    def _bounds(self) -> "dict[float, Bounds]":
        return {}

    def bounds(self, confidence: float) -> tuple[float | None, float | None, str]:
        """The lower and the upper one-sided bound, and why either is None."""
        if self.estimate is None:
            return None, None, self.why if self.exact is None else "it has no method for them"
        if confidence not in self._bounds:
            self._bounds[confidence] = self.estimate.bounds(confidence)
        low, high, why = self._bounds[confidence]
        scale = self.count_of or 1
        return None if low is None else low * scale, None if high is None else high * scale, why


class Rule(msgspec.Struct, frozen=True, kw_only=True):
    """How much evidence a verdict takes."""

    min_n: int | None = None
    confidence: float | None = None
    comparisons: int = 1  # how many verdicts share the allowed chance of a wrong failure

    def __post_init__(self) -> None:
        min_n, confidence = self.min_n, self.confidence
        if min_n is not None and (isinstance(min_n, bool) or not isinstance(min_n, Integral) or min_n < 1):
            raise WrongCall(f"min_n must be a whole number of rows, 1 or more, not {min_n!r}.")
        if confidence is not None and not (isinstance(confidence, Real) and 0.5 < confidence <= 0.999999):
            raise WrongCall(f"The confidence must be above 0.5 and at most 0.999999, as 0.95 is, not {confidence!r}.")

    @property
    def by_bounds(self) -> bool:
        return self.confidence is not None or self.min_n is None

    @property
    def level(self) -> float:
        return DEFAULT_CONFIDENCE if self.confidence is None else float(self.confidence)

    @property
    def level_to_fail(self) -> float:
        """Bonferroni's correction: any one comparison can fail a bar, while a pass needs them all."""
        return self.level if self.comparisons == 1 else 1 - (1 - self.level) / self.comparisons

    def among(self, comparisons: int) -> "Rule":
        return msgspec.structs.replace(self, comparisons=self.comparisons * comparisons)

    def stating(self, min_n: int | None, confidence: float | None) -> "Rule":
        """This rule, with what one bar states for itself."""
        return Rule(
            min_n=self.min_n if min_n is None else min_n,
            confidence=self.confidence if confidence is None else confidence,
        )


class Thinnest(msgspec.Struct, frozen=True):
    """The group in which a measurement has the fewest rows."""

    name: str  # 'workspace "hotels"'
    rows: int


def judge(
    measurement: Measurement, bar: Bar, rule: Rule, thinnest: Thinnest | None = None, *, advise: bool = True
) -> Verdict:
    """The power rule. Without `advise` it leaves out how many more rows the bounds need, which is slow to find."""
    title, exact, want = measurement.title, measurement.exact, f"{bar.comparison} {bar.written}"
    low, high, unbounded = _bounds_used(measurement, bar, rule)
    near, far = (low, high) if bar.comparison == ">=" else (high, low)
    clears, misses = near is not None and bar.is_met_by(near), far is not None and not bar.is_met_by(far)
    is_count = measurement.count_of is not None
    lacking = max((rule.min_n or 0) - (measurement.rows if thinnest is None else thinnest.rows), 0)

    def verdict(outcome: Outcome, *lines: str, more_rows: int | None = None) -> Verdict:
        return Verdict(
            name=bar.name,
            outcome=outcome,
            detail="\n".join(filter(None, lines)),
            measure=bar.measure,
            comparison=bar.comparison,
            bar=float(bar.threshold),
            value=measurement.value,
            low=low,
            high=high,
            interval_misses=outcome == "underpowered" and misses,
            confidence=rule.level,
            more_rows=more_rows,
        )

    if exact is None:
        return verdict("underpowered", f"{title} is undefined: {measurement.why}")
    shown = f"{int(exact):,}" if is_count else bar.shown(exact)
    have = f"{shown} ({measurement.basis}; {_bounds_said(measurement, bar, rule, low, high)})"
    against, met = f"{title} is {have}, against a bar of {want}", bar.is_met_by(exact)
    if is_count and bar.comparison == "<=" and not met:
        return verdict("fail", have_want(title, have, want))
    if lacking:
        rows = (rule.min_n or 0) - lacking
        has = f"{thinnest.name} has" if thinnest else "there is" if rows == 1 else "there are"
        shortfall = f"{has} {_rows(rows, measurement.rows_are)}, and this bar needs {rule.min_n:,}"
        warning = "its whole interval already misses the bar" if misses else ""
        return verdict("underpowered", against, f"{shortfall}: label {lacking:,} more", warning, more_rows=lacking)
    if _is_one_cluster(unbounded):
        return verdict("underpowered", against, f"{unbounded}: label rows from more clusters")
    by_bounds = rule.by_bounds and not is_count
    if misses if by_bounds else not met:
        return verdict("fail", have_want(title, have, want))
    if doubt := measurement.doubt or (measurement.unproven if by_bounds else ""):
        return verdict("underpowered", against, doubt)
    if clears or not by_bounds:
        caution = "" if clears or is_count else "the value decided: its interval crosses the bar"
        return verdict("pass", f"{title} is {have}, which meets {want}", caution)
    more, advice = _advice(measurement, bar, rule) if advise else (None, "")
    return verdict("underpowered", against, unbounded, advice, more_rows=more)


def _bounds_used(measurement: Measurement, bar: Bar, rule: Rule) -> tuple[float | None, float | None, str]:
    low, high, why = measurement.bounds(rule.level)
    if rule.comparisons == 1:
        return low, high, why
    wide_low, wide_high, _ = measurement.bounds(rule.level_to_fail)
    return (low, wide_high, why) if bar.comparison == ">=" else (wide_low, high, why)


def _bounds_said(measurement: Measurement, bar: Bar, rule: Rule, low: float | None, high: float | None) -> str:
    if low is None and high is None:
        return "no bounds"
    if measurement.count_of and high is not None:
        return f"{percent(rule.level)} upper bound on its rate {number(high / measurement.count_of)}"
    sides = ("none" if side is None else bar.shown(side) for side in (low, high))
    return f"{percent(rule.level)} bounds {' to '.join(sides)}"


def _is_one_cluster(why: str) -> bool:
    if not why:
        return False
    from warden.stats.bounds import ONE_CLUSTER

    return why == ONE_CLUSTER


def _advice(measurement: Measurement, bar: Bar, rule: Rule) -> tuple[int | None, str]:
    estimate, exact = measurement.estimate, measurement.exact
    if estimate is None or exact is None:
        return None, ""
    met = bar.is_met_by(exact)
    needed = estimate.rows_needed(float(bar.threshold), rule.level if met else rule.level_to_fail)
    if needed is None:
        cause = "the value is on the bar" if exact == bar.threshold else "if the value holds"
        return None, f"{cause}{', so' if exact == bar.threshold else ','} no number of rows will decide it"
    more = max(needed - estimate.rows, 1)
    which = "" if measurement.sized_in_all_rows else measurement.rows_are
    return more, (
        f"label about {more:,} more {'row' if more == 1 else 'rows'} {which}".rstrip()
        + f" ({estimate.rows + more:,} in all) for an 80% chance of a {'pass' if met else 'fail'}, if the value holds"
    )


def _rows(count: int, which: str) -> str:
    return f"{counted(count, 'row')} {which}".rstrip()


def noted(verdict: Verdict, *notes: str) -> Verdict:
    """The verdict, with more lines of detail."""
    return msgspec.structs.replace(verdict, detail="\n".join(filter(None, [verdict.detail, *notes])))


class Measure:
    """A measurement in a plan's hands. It meets a bar only through the power rule."""

    def __init__(
        self,
        name: str,
        measurement: Measurement,
        rule: Rule,
        decide: Callable[[Bar, Rule], Verdict],
        evidence: Callable[[Bar], Evidence | None] = lambda _: None,
    ) -> None:
        self.name = name
        self.measurement = measurement
        self.rule = rule
        self.decide = decide
        self.evidence = evidence

    @property
    def value(self) -> float | None:
        """For reports and observations. None when it is undefined."""
        return self.measurement.value

    @property
    def low(self) -> float | None:
        return self.measurement.bounds(self.rule.level)[0]

    @property
    def high(self) -> float | None:
        return self.measurement.bounds(self.rule.level)[1]

    def at_least(
        self, bar: Threshold, *, remedy: str = "", min_n: int | None = None, confidence: float | None = None
    ) -> Verdict:
        """Require this much. `remedy` is the plan's own advice, shown with a failure."""
        __tracebackhide__ = True
        return self._require(Bar.of(self.name, ">=", bar), self.rule.stating(min_n, confidence), remedy)

    def at_most(
        self, bar: Threshold, *, remedy: str = "", min_n: int | None = None, confidence: float | None = None
    ) -> Verdict:
        """Allow no more than this. `remedy` is the plan's own advice, shown with a failure."""
        __tracebackhide__ = True
        return self._require(Bar.of(self.name, "<=", bar), self.rule.stating(min_n, confidence), remedy)

    def _require(self, bar: Bar, rule: Rule, remedy: str) -> Verdict:
        __tracebackhide__ = True
        verdict = self.decide(bar, rule)
        if remedy and verdict.outcome == "fail":
            verdict = noted(verdict, f"remedy: {remedy}")
        return enforce(verdict, self.evidence(bar))

    def _refuse(self, other: object = None) -> NoReturn:
        raise WrongCall(
            f"Comparing {one_line(self.name)} directly would bypass the power rule. Call .at_least(bar) or "
            ".at_most(bar) on it; .value is the plain number, for reports."
        )

    __lt__ = __le__ = __gt__ = __ge__ = __eq__ = __ne__ = __bool__ = __float__ = _refuse
    __hash__ = object.__hash__

    def __repr__(self) -> str:
        return f"<Measure {self.name}: {'undefined' if self.value is None else format(self.value, '.6g')}>"
