"""The functions that instrumented code calls. Outside a check, they record nothing."""

import inspect
import re
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, suppress
from functools import partial
from itertools import chain
from numbers import Number
from traceback import walk_tb
from types import FrameType
from typing import Any, TypeGuard

import pytest

from warden.core import assertions, disclosure, fingerprints
from warden.core.assertions import Assertion, Recording
from warden.core.choices import hold_to_verdict
from warden.core.truthiness import hides_a_false, is_mock
from warden.core.verdict import Verdict
from warden.outcomes import Failed, Undecided, WardenError
from warden.runner.execution.output import is_library
from warden.runner.formats.python.callers import Callers
from warden.runner.formats.python.explanation import Explanation
from warden.runner.formats.python.vacuous import (
    EXPECTATIONS,
    EXPECTS_ERROR,
    compares_nothing,
    is_wardens,
    look_at_sides,
    shows_nothing,
)
from warden.runner.formats.python.values import described, is_empty_array, names_of_sides

_CATCH_ANYTHING = {Exception, BaseException, AssertionError}
_SLIPS = (NameError, AttributeError, TypeError, ImportError, ModuleNotFoundError)
_NAMES_UNDECIDED = re.compile(r"Undecided|Pending|Unavailable|Blocked|Underpowered")
_ANY_EXCEPTION = re.compile(r"\((Base)?Exception\)")
_COMPARING_CALL = re.compile(r"assert(List|Tuple|Set|Dict|Sequence|MultiLine)?Equal|assert_equal")
_ROW_PROBES = ("warden.probes.rows", "warden.probes.row_checks")
_RAISED = object()  # stands for the sides of an `assert` that has just failed
_sides_outside_checks: dict[int, list[Any]] = {}  # by frame, as in a fixture, where an `assert` is only explained

_Searches = tuple[str, ...] | None  # all that a test rests on, apart from constants; None if it rests on more
# An assertion's text, its operator or function, whether each side is written out, and why it is always true.
_Site = tuple[str, str, bool, bool, str, _Searches]


def left(value: Any) -> Any:
    """Keep the left side of a comparison for `tested`."""
    into = assertions.current()
    (into.sides if into else _sides_outside_checks)[id(sys._getframe(1))] = [value]
    return value


def right(value: Any) -> Any:
    """Keep the right side of a comparison for `tested`."""
    into = assertions.current()
    (into.sides if into else _sides_outside_checks).setdefault(id(sys._getframe(1)), []).append(value)
    return value


def negated(value: Any) -> Any:
    """Keep the value in `assert not value` for `tested`."""
    into = assertions.current()
    (into.sides if into else _sides_outside_checks)[id(sys._getframe(1))] = [value]
    return value


def operand(text: str, value: Any) -> Any:
    """Look at one operand of an asserted `and` or `or`."""
    if type(value) is not bool and assertions.current() and not _is_applications(sys._getframe(1)):
        if hides_a_false(value) and re.search(r"\b(all|any)\(", text):  # as in `assert flags and not any(flags)`
            return value
        shows_nothing(text, value, sys._getframe(1))
    return value


def each(text: str, items: Iterable[Any]) -> Iterable[Any]:
    """Look at the items of an asserted `all` or `any`."""
    into, frame = assertions.current(), sys._getframe(1)
    if into is None or _has_own_all(frame) or _is_applications(frame):
        return items

    if "all(" in text and (isinstance(items, Mapping) or type(items).__name__ == "DataFrame"):
        assertions.mistaken(
            f"`{text}` looks only at the keys or the columns' names. Use .values(), or .all(axis=None)."
        )

    def watched() -> Iterator[Any]:
        for item in items:
            if type(item) is not bool:
                shows_nothing(text, item, frame)
            yield item

    return watched()


def met(search: str) -> bool:
    """Note that a search has met an item."""
    if into := assertions.current():
        into.searches.add(search)
    return True


def iterated(search: str, items: Iterable[Any]) -> Iterable[Any]:
    """Note whether a search such as `all(items)` meets an item."""
    if _has_own_all(sys._getframe(1)):
        return reduced(search, items)  # type: ignore[no-any-return]
    for first in (rest := iter(items)):
        met(search)
        return chain([first], rest)
    return ()


def reduced(search: str, values: Any) -> Any:
    """Note whether a search such as `values.all()` meets an item."""
    if not is_empty_array(values):
        met(search)
    return values


def dropped(text: str, value: Any) -> Any:
    """Look at a result of `db.value(...)` that is thrown away. A query may be run for its effect, but no test is."""
    if type(value).__name__ in ("bool", "bool_") and not value:  # NumPy's too
        assertions.mistaken(f"`{text}` is false, and is dropped. Put `assert` before it.")
    return value


def dropped_test(text: str, value: Any) -> Any:
    """Look at a result that a plan throws away, of a test such as `all`. Other code may only want the loop."""
    return dropped(text, value) if sys._getframe(1).f_code.co_filename == _plan() else value


def empty_block(loop: str = "") -> None:
    """Report a `does_not_raise` block that holds no code, or only a loop that met no item."""
    if (into := assertions.current()) and loop not in into.searches:
        remedy = "Its loop had no items" if loop else "Put the code that must not raise inside it"
        assertions.mistaken(f"The block of `does_not_raise()` is empty. {remedy}.")


def unstarted(is_call: bool, value: Any) -> None:
    """Look at the value with which a `does_not_raise` block ends."""
    if inspect.isgenerator(value) or inspect.isasyncgen(value):
        assertions.mistaken("The block of `does_not_raise()` ends with a generator that never runs. Loop over it.")
    elif inspect.isroutine(value) and not is_call:
        assertions.mistaken("The block of `does_not_raise()` ends with a function that is never called. Add ().")


def guarded(text: str, searches: _Searches, is_wrong: Any) -> bool:
    """Record `if is_wrong: pytest.fail(...)` as an assertion that held, unless it is about to fail."""
    if is_wrong:
        return True
    if assertions.current() and not _is_applications(sys._getframe(1)) and not _is_hollow(text, searches):
        assertions.held(text, "true", "true")
    return False


def tested(site: _Site, value: Any) -> Any:
    """Record an `assert`, and return whether it holds."""
    into, frame = assertions.current(), sys._getframe(1)
    sides = (into.sides if into else _sides_outside_checks).pop(id(frame), [])
    if into is None:
        if value is False:
            _sides_outside_checks[id(frame)] = [_RAISED, _words_for(site, sides, value)]
        return value
    text, operator, left_stated, right_stated, literal, searches = site
    if isinstance(value, Verdict):
        if not (holds := _verdict_holds(into, value)):
            into.sides[id(frame)] = [_RAISED, lambda _: f"assert {value!r}"]
        return holds
    if type(value) in (list, tuple) and value and isinstance(value[0], Verdict):
        return all(_verdict_holds(into, each) for each in value if isinstance(each, Verdict))
    if _is_applications(frame) and value:  # these earn no pass, so they need not be able to fail
        return True
    if literal:
        assertions.mistaken(f"`{text}` is always true: it is {literal}.")
    if operator and len(sides) == 2:
        look_at_sides(text, operator, sides)
        if operator == "is not" and sides[1] is None and is_wardens(sides[0]):
            return value
        if operator == "==" and compares_nothing(text, sides):
            return value
    elif type(value) is not bool and shows_nothing(text, value, frame):
        return value
    holds = bool(value)
    if not holds:
        into.sides[id(frame)] = [_RAISED, _words_for(site, sides, value)]
    if (line := into.locate()) is None or (holds and _is_hollow(text, searches)):
        return holds
    if holds and into.repeat((text, line)):
        return True
    if operator and len(sides) == 2:
        have, want = _compared(text, operator, sides, [left_stated, right_stated], holds, frame)
    else:
        have, want = described(value, frame, name=names_of_sides(text)[0]), "true"
    assertion = Assertion(subject=text, have=have, want=want, held=holds, line=line or None)
    if holds:
        into.passed[text, line] = assertion
    else:
        assertion.in_helper = frame.f_code.co_filename != _plan()
        into.sides[id(frame)] += [assertion, *_data_behind(text, sides if operator else [], frame)]
    return holds


def raised() -> None:
    """Record the `assert` that has just failed, now that there is an exception for it."""
    into, error, frame = assertions.current(), sys.exception(), sys._getframe(1)
    sides = (into.sides if into else _sides_outside_checks).pop(id(frame), [])
    if not sides or sides[0] is not _RAISED:
        return
    _, words, *recorded = sides
    _explain(error, frame, words)
    if into and recorded:
        assertion, compared, named = recorded
        said = str(error)  # pytest's explanation, which only a plan's own module has
        assertion.fingerprints = compared or (fingerprints.of_message(said) if said else named)
        into.add(assertion, error)


def caught() -> None:
    """Keep an outcome of Warden's that `except Exception` has just taken, such as malformed gold or a server down."""
    error, into = sys.exception(), assertions.current()
    if into and (isinstance(error, Failed | Undecided) or _stopped_a_probe(error)) and into.locate() is not None:
        into.caught[assertions.MOST_ASSERTIONS :] = []
        into.caught.append(error)
    elif into and isinstance(error, AssertionError | pytest.fail.Exception):  # as from `self.fail(...)`
        own = [name for name in _files_of(error) if not is_library(name)]
        if own[-1:] == [_plan()]:
            _record_once(into, Assertion(subject="A failure that the plan raised", held=False), error)


def expected(text: str, *more_slips: type[BaseException]) -> None:
    """Report an exception that was expected as any `Exception`, if it came of a slip in the plan's own line."""
    error = sys.exception()
    if error and type(error) in (*_SLIPS, *more_slips) and set(_files_of(error)) == {_plan()}:
        kind = type(error).__name__
        assertions.mistaken(f"`{text}` was met by the plan's own {kind}. Mend that line, or name the exception.")


def skipped(text: str) -> None:
    """Note an `assert` that `except Exception` has just kept from its end. A later attempt may still reach it."""
    if (into := assertions.current()) and into.locate() is not None:
        into.skipped[text] = type(sys.exception()).__name__


def reached(text: str) -> None:
    """Note that an `assert` under `except Exception` has run to its end."""
    if into := assertions.current():
        into.skipped.pop(text, None)


def calling(site: _Site, function: Any) -> Any:
    """Watch a call such as `assert_frame_equal(...)` or `self.assertEqual(...)`, if the function is a library's.

    One of the project's own counts through the assertions that it makes.
    """
    if assertions.current() is None:
        return function
    if is_mock(function):
        assertions.mistaken(f"`{site[0]}` asserts nothing: the mock has made that method up. Correct its spelling.")
        return function
    code = getattr(inspect.unwrap(function), "__code__", None)
    return function if code and not is_library(code.co_filename) else partial(_call, site, function)


def entering(text: str, is_surrounded: bool, manager: Any) -> Any:
    """Watch a `with` block, if it is one such as `pytest.raises(...)` or `self.assertLogs()`.

    One that `is_surrounded` is left to `Around`, unless it expects an error or a warning in pytest's or unittest's way.
    """
    if assertions.current() is None:
        return manager
    if type(manager) is suppress and _CATCH_ANYTHING.intersection(suppressed := vars(manager)["_exceptions"]):
        return _Suppressing(*suppressed)
    kinds = {kind.__name__ for kind in type(manager).__mro__}
    name = "" if is_surrounded else text.partition("(")[0].rpartition(".")[2]
    if kinds & EXPECTATIONS or (name.startswith(("assert", "django_assert")) and hasattr(manager, "__exit__")):
        return _Expectation(text, manager, forgives=bool(kinds & EXPECTS_ERROR) or name.startswith("assertRaises"))
    return manager


class Around:
    """Stands before a manager such as `assert_produces_warning(...)` in its `with`, and records how that ended."""

    def __init__(self, text: str) -> None:
        self._text = text

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: type[BaseException] | None, error: BaseException | None, traceback: Any) -> None:
        into, frame = assertions.current(), sys._getframe(1)
        if into is None or _is_applications(frame):
            return
        if error is None:
            assertions.held(self._text, "", "")
        elif isinstance(error, AssertionError | pytest.fail.Exception) and traceback.tb_lineno == frame.f_lineno:
            _record_once(into, Assertion(subject=self._text, have="not so", held=False), error)


class _Suppressing(suppress):
    def __exit__(self, *ending: Any) -> bool:
        if ending[0]:
            caught()
        return super().__exit__(*ending)


class _Expectation:
    """Counts once its block has ended as it expects. A failure is what `pytest.raises` may be there to see."""

    def __init__(self, text: str, manager: Any, *, forgives: bool) -> None:
        self._text = text
        self._manager = manager
        self._forgives = forgives
        self._stack = ExitStack()

    def __enter__(self) -> Any:
        entered = self._manager.__enter__()
        self._attempt = self._stack.enter_context(assertions.attempt())
        return entered

    def __exit__(self, kind: type[BaseException] | None, error: BaseException | None, traceback: Any) -> Any:
        __tracebackhide__ = True
        self._stack.close()
        if isinstance(error, Undecided) and self._forgives and not _NAMES_UNDECIDED.search(self._text):
            assertions.keep(self._attempt)
            return False  # a database that is down has not rejected anything
        if error and self._forgives and _ANY_EXCEPTION.search(self._text):
            expected(self._text, AssertionError)
        try:
            caught = self._manager.__exit__(kind, error, traceback)
            if caught and self._forgives:
                self._attempt.forgive()
        except BaseException as unmet:
            if unmet is not error:
                assertions.record(Assertion(subject=self._text, have="not so", held=False), unmet)
            raise
        finally:
            assertions.keep(self._attempt)
        if (caught or error is None) and not _is_applications(sys._getframe(1)):
            assertions.held(self._text, kind.__name__ if kind else "", "")
        return caught


def _call(site: _Site, function: Callable[..., Any], /, *arguments: Any, **options: Any) -> Any:
    __tracebackhide__ = True
    (text, name, *stated, literal, searches), frame = site, sys._getframe(1)
    if literal:
        assertions.mistaken(f"`{text}` is always true: it is {literal}.")
    if name in ("assertTrue", "assert_", "assert_true") and arguments and shows_nothing(text, arguments[0], frame):
        return function(*arguments, **options)
    expects_error = name.lower().removeprefix("assert").lstrip("_").startswith("raises")
    try:
        with assertions.attempt() as attempt:
            result = function(*arguments, **options)
        if expects_error:
            attempt.forgive()
    except AssertionError as error:
        assertions.record(Assertion(subject=text, have="not so", held=False), error)
        if len(arguments) > 1 and _COMPARING_CALL.fullmatch(name):
            _explain(error, frame, lambda explanation: explanation.of_comparison(text, "==", arguments[:2], stated))
        elif arguments and not expects_error and not is_mock(getattr(function, "__self__", None)):
            _explain(error, frame, lambda explanation: explanation.of_call(text, arguments, stated))
        raise
    finally:
        assertions.keep(attempt)
    if _is_applications(frame) or _is_hollow(text, searches) or compares_nothing(text, arguments):
        return result
    if inspect.iscoroutine(result):
        return _awaited(text, result)
    if not hasattr(result, "__exit__"):  # else it has asserted nothing until its block ends
        shown = [] if expects_error else _described_sides(text, arguments, stated, frame)
        assertions.held(text, *[*shown, "", ""][:2])
    return result


async def _awaited(text: str, coroutine: Any) -> Any:
    result = await coroutine
    assertions.held(text, "", "")
    return result


def _record_once(into: Recording, assertion: Assertion, error: BaseException) -> None:
    if all(failure.error is not error for failure in into.failures):
        assertions.record(assertion, error)


def _stopped_a_probe(error: BaseException | None) -> TypeGuard[WardenError]:
    """Whether an assertion on rows could not be made, as when its SQL names a column that is not there."""
    frames = walk_tb(error.__traceback__) if isinstance(error, WardenError) else ()
    modules = (str(frame.f_globals.get("__name__")) for frame, _ in frames)
    return next((module for module in modules if module.startswith("warden.")), "") in _ROW_PROBES


def _plan() -> str:
    """The file of the check that is running."""
    return getattr(getattr(assertions.current(), "locate", None), "plan", "")


def _files_of(error: BaseException) -> list[str]:
    return [frame.f_code.co_filename for frame, _ in walk_tb(error.__traceback__)]


def _has_own_all(frame: FrameType) -> bool:
    return "all" in frame.f_globals or "any" in frame.f_globals  # NumPy's take arrays, and no generator


def _is_hollow(text: str, searches: _Searches) -> bool:
    """Whether an assertion that held rests only on constants, and on searches that met no items."""
    if searches is None or (into := assertions.current()) is None or not into.searches.isdisjoint(searches):
        return False
    into.hollow.setdefault(text, "no items" if searches else "constant")
    return True


def _is_applications(frame: FrameType) -> bool:
    callers = getattr(assertions.current(), "locate", None)
    return isinstance(callers, Callers) and callers.is_applications(frame)


def _explain(error: BaseException | None, frame: FrameType, words: Callable[[Explanation], str]) -> None:
    """Give a failure Warden's own explanation, if pytest's or the library's could quote a row."""
    if error and (rule := disclosure.in_force()):
        with suppress(Exception):  # an odd value must not turn a failure into an error; the statement alone is shown
            explanation = Explanation(rule, frame)
            disclosure.explain(error, words(explanation), explanation.hidden)


def _words_for(site: _Site, sides: list[Any], value: Any) -> Callable[[Explanation], str]:
    text, operator, left_stated, right_stated, *_ = site
    if operator and len(sides) == 2:
        return lambda explanation: explanation.of_comparison(text, operator, sides, [left_stated, right_stated])
    if text.startswith("assert not ") and len(sides) == 1:
        return lambda explanation: explanation.of_negation(text, sides[0])
    return lambda explanation: explanation.of_test(text, value)


def _verdict_holds(into: Recording, verdict: Verdict) -> bool:
    """`assert score.judge(...)` enforces the bar. An underpowered one is recorded, and the check goes on."""
    hold_to_verdict(verdict)
    if into.locate() is None:
        return bool(verdict)
    if not any(verdict is known for known, _ in into.verdicts):
        assertions.judged(verdict)
    return assertions.goes_on(verdict)


def _data_behind(text: str, sides: list[Any], frame: FrameType) -> tuple[list[str], list[str]]:
    """Fingerprints of what a failed `assert` compared, unless that is only a count, and of the variables it names."""
    compared = [] if not sides or isinstance(sides[0], Number) else fingerprints.of_value(sides)
    variables = (frame.f_locals.get(name) for name in re.findall(r"\w+", text))
    return compared, fingerprints.of_value([fingerprints.of_value(value) for value in variables])


def _described_sides(text: str, sides: Sequence[Any], stated: Sequence[bool], frame: FrameType) -> list[str]:
    each_side = zip(sides, stated, names_of_sides(text), strict=False)
    return [described(side, frame, stated=is_stated, name=name) for side, is_stated, name in each_side]


def _compared(
    text: str, operator: str, sides: list[Any], stated: list[bool], holds: bool, frame: FrameType
) -> tuple[str, str]:
    """What was found and what was required, whichever side each is on."""
    if operator == "==" and holds and any(stated):
        expected = sides[stated.index(True)]
        stated = [each or type(side) is type(expected) for side, each in zip(sides, stated, strict=True)]
    if operator == "is not" and sides[1] is None and isinstance(sides[0], Number):  # its value plays no part
        return "a number", "is not None"
    first, second = _described_sides(text, sides, stated, frame)
    if operator in ("in", "not in") and stated[0] and not stated[1]:
        return second, f"something that {'contains' if operator == 'in' else 'lacks'} {first}"
    return first, second if operator == "==" else f"{operator} {second}"
