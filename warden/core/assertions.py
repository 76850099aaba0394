"""What a check has asserted. Only an assertion earns a pass, and a failed one counts even if the plan catches it."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any, Literal

import msgspec

from warden.core.disclosure import message_of
from warden.core.fingerprints import of_message
from warden.core.numbers import number
from warden.core.verdict import Verdict
from warden.outcomes import Failed, WardenError
from warden.text import have_want

MOST_ASSERTIONS = 50  # that a check lists; the rest are counted
_OTHERS = "further assertions"


class Assertion(msgspec.Struct, kw_only=True, omit_defaults=True):
    """One thing that a check asserted, as run records store it.

    Attributes:
        subject: What the assertion is about.
        have: What was found.
        want: What was required.
        held: Whether it held.
        line: Its line in the plan's file.
        times: How often it ran, as in a loop. `have` and `want` are from the first time.
        offenders: How many rows break it, if it is a failed assertion on rows.
        fingerprints: If it failed, hashes of what it found, or of each row that breaks it.
        statement: If it failed, which of its check's `statements` made it.
        in_helper: Whether it is a failed `assert` outside the plan's file.
    """

    subject: str
    have: str = ""
    want: str = ""
    held: bool = True
    line: int | None = None
    times: int = 1
    offenders: int | None = None
    fingerprints: list[str] | None = None
    statement: str = ""
    in_helper: bool = False

    @classmethod
    def of(cls, verdict: Verdict) -> "Assertion":
        """The assertion that a bar makes."""
        want = f"{verdict.comparison} {verdict.bar:.12g}"
        subject, have = verdict.title or verdict.measure, verdict.have or number(verdict.value)
        return cls(subject=subject, have=have, want=want, held=verdict.outcome == "pass")


@dataclass
class FailedAssertion:
    """An assertion that did not hold, with the exception that said so."""

    assertion: Assertion
    error: BaseException | None


Hollow = Literal["constant", "no items", "no folder", "no keys"]
Locate = Callable[[], int | None]  # the plan's line that is running, or 0; None if the caller is not the check


@dataclass
class Recording:
    """All that happened while one check's body ran, or one attempt within it."""

    locate: Locate = lambda: 0
    is_waived: Callable[[], bool] = lambda: False  # whether the check has a waiver, standing or not
    went_on: bool = False  # past a bar that it missed
    passed: dict[object, Assertion] = field(default_factory=dict)
    failures: list[FailedAssertion] = field(default_factory=list)
    verdicts: list[tuple[Verdict, Any]] = field(default_factory=list)  # each enforced bar, with its evidence
    caught: list[WardenError] = field(default_factory=list)  # other outcomes that `except Exception` took
    mistakes: dict[str, int | None] = field(default_factory=dict)  # assertions that can't fail, and their lines
    unused: dict[object, str] = field(default_factory=dict)  # probes that were made and never asserted on
    skipped: dict[str, str] = field(default_factory=dict)  # asserts that a caught exception cut short, and its type
    searches: set[str] = field(default_factory=set)  # the loops and the like that have met an item
    hollow: dict[str, Hollow] = field(default_factory=dict)  # assertions that show nothing, and why
    choice: str = ""  # how it could have chosen among figures on sealed rows
    manual: list[str] = field(default_factory=list)  # what a person must confirm
    sides: dict[int, list[Any]] = field(default_factory=dict)  # by frame, of the comparison that is being asserted

    @property
    def assertions(self) -> list[Assertion]:
        """Those that held, in the order of their first run, and then those that did not."""
        passed = [assertion for assertion in self.passed.values() if assertion.times]
        return passed + [failure.assertion for failure in self.failures]

    def repeat(self, key: object, times: int = 1) -> Assertion | None:
        """Count an assertion that needs no entry of its own, as it has one or the list is full. Else return None."""
        if key not in self.passed and len(self.passed) >= MOST_ASSERTIONS:
            key = _OTHERS
            self.passed.setdefault(key, Assertion(subject=_OTHERS, times=0))
        if known := self.passed.get(key):
            known.times += times
        return known

    def add(self, assertion: Assertion, error: BaseException | None = None) -> Assertion:
        """Add an assertion, and return the entry that stands for it."""
        if not assertion.held:
            if error and assertion.fingerprints is None:
                assertion.fingerprints = of_message(str(error))
            self.failures[MOST_ASSERTIONS:] = []  # the latest is always kept, as it is the one that ends a check
            self.failures.append(FailedAssertion(assertion, error))
            return assertion
        key = assertion.subject, assertion.want, assertion.line
        return self.repeat(key, assertion.times) or self.passed.setdefault(key, assertion)

    def keep(self, attempt: "Recording") -> None:
        """Take over what an attempt recorded."""
        for key, assertion in attempt.passed.items():
            if assertion.times and not self.repeat(key, assertion.times):
                self.passed[key] = assertion
        for failure in attempt.failures:
            self.add(failure.assertion, failure.error)
        self.verdicts += attempt.verdicts
        self.caught += attempt.caught
        self.unused |= attempt.unused
        self.hollow |= attempt.hollow
        self.skipped |= attempt.skipped
        self.manual += attempt.manual

    def forgive(self) -> None:
        """Forget the failures, because they were expected."""
        self.failures.clear()
        self.caught.clear()
        self.verdicts = [(verdict, evidence) for verdict, evidence in self.verdicts if verdict.outcome != "fail"]


_recordings: list[Recording] = []  # not a context variable, since a check's threads assert too
_attempt: ContextVar[Recording | None] = ContextVar("attempt", default=None)


def current() -> Recording | None:
    """The recording that an assertion made here belongs to, if a check is running."""
    return (_attempt.get() or _recordings[-1]) if _recordings else None


@contextmanager
def recording(locate: Locate = lambda: 0) -> Iterator[Recording]:
    """Collect the assertions that are made in the block."""
    _recordings.append(Recording(locate))
    _attempt.set(None)  # a generator that an earlier check left suspended may be inside an attempt
    try:
        yield _recordings[-1]
    finally:
        _recordings.pop()


@contextmanager
def attempt() -> Iterator[Recording]:
    """Record the block apart. Apart from its mistakes, nothing of it counts until it is given to `keep`."""
    outer, before = current(), _attempt.get()
    inner = Recording(outer.locate, mistakes=outer.mistakes, searches=outer.searches) if outer else Recording()
    _attempt.set(inner)
    try:
        yield inner
    finally:
        if _attempt.get() is inner:  # not so if such a generator is closed during a later check
            _attempt.set(before)


def keep(finished: Recording) -> None:
    """Let a finished attempt count."""
    if into := current():
        into.keep(finished)


def record(assertion: Assertion, error: BaseException | None = None) -> Assertion:
    """Add an assertion to the running check, at the plan's current line. Return the entry that stands for it."""
    if (into := current()) and (line := into.locate()) is not None:
        assertion.line = line or None
        return into.add(assertion, error)
    return assertion


def held(subject: str, have: str, want: str) -> Assertion:
    """Record an assertion that holds."""
    return record(Assertion(subject=subject, have=have, want=want))


def withdraw(assertion: Assertion) -> None:
    """Take back what `held` returned, because it turned out to be only a step towards another assertion."""
    assertion.times = max(assertion.times - 1, 0)


def failed(
    subject: str, have: str, want: str, offenders: int | None = None, found: list[str] | None = None, /, **more: str
) -> Failed:
    """Record an assertion that does not hold, and return the exception to raise. `more` adds lines to its message.

    Give fingerprints as `found` if the message leaves out part of what was found.
    """
    error = Failed(have_want(subject, have, want, **more))
    record(Assertion(subject=subject, have=have, want=want, held=False, offenders=offenders, fingerprints=found), error)
    return error


def require(holds: bool, subject: str, have: str, want: str, **more: str) -> None:
    """Record an assertion, and raise `Failed` unless it holds."""
    if not holds:
        raise failed(subject, have, want, **more)
    held(subject, have, want)


def judged(verdict: Verdict, evidence: object = None) -> bool:
    """Record a bar that was enforced, and return what `goes_on` does."""
    if into := current():
        into.verdicts.append((verdict, evidence))
        if verdict.outcome in ("pass", "fail"):
            record(Assertion.of(verdict))
    return goes_on(verdict)


def goes_on(verdict: Verdict) -> bool:
    """Return whether the check goes on after this bar. A missed one stops it, unless a waiver could hide the rest."""
    if verdict.outcome != "fail":
        return True
    if into := current():
        into.went_on = into.went_on or into.is_waived()
    return bool(into and into.went_on)


def mistaken(problem: str) -> None:
    """Make the running check an error, for an assertion that could not have failed."""
    if (into := current()) and len(into.mistakes) < MOST_ASSERTIONS and (line := into.locate()) is not None:
        into.mistakes.setdefault(problem, line or None)


def opened(probe: object, subject: str) -> None:
    """Note a probe that means nothing until the check asserts on it or reads it."""
    if (into := current()) and into.locate() is not None:
        into.unused[probe] = subject


def used(probe: object) -> None:
    """Note that a probe was asserted on, or read."""
    for into in filter(None, [current(), *_recordings]):
        into.unused.pop(probe, None)


@contextmanager
def does_not_raise() -> Iterator[None]:
    """Assert that a block runs to its end. Use it in a check that has nothing else to assert.

    Raises:
        Failed: If the block raises. Warden's own outcomes, such as `pending`, pass through as they are.

    Example:
        >>> with warden.does_not_raise():
        ...     import json
    """
    __tracebackhide__ = True
    try:
        yield
    except Exception as error:
        if isinstance(error, WardenError | AssertionError) or type(error).__name__ == "SkipTest":
            raise
        raise failed("The block", f"{type(error).__name__}: {message_of(error)}", "no exception") from error
    held("The block", "no exception", "no exception")
