"""The functions that instrumented assertions call. Outside a check, they record nothing."""

import glob
import inspect
import os
import re
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import partial
from itertools import chain, takewhile
from numbers import Number
from pathlib import Path
from types import FrameType
from typing import Any

from warden.core import assertions, disclosure, fingerprints
from warden.core.assertions import Assertion, Recording
from warden.core.choices import hold_to_verdict
from warden.core.truthiness import hides_a_false, is_mock
from warden.core.verdict import Verdict
from warden.runner.execution.output import is_library
from warden.runner.formats.python.callers import is_applications, running_plan
from warden.runner.formats.python.explanation import Explanation
from warden.runner.formats.python.searches import OF_A_FOLDER
from warden.runner.formats.python.vacuous import (
    compares_nothing,
    is_wardens,
    look_at_sides,
    look_at_types,
    shows_nothing,
)
from warden.runner.formats.python.values import described, is_empty_array, names_of_sides

_COMPARING_CALL = re.compile(r"assert(List|Tuple|Set|Dict|Sequence|MultiLine)?Equal|assert_equal")
_OPERATORS_OF_CALLS = {"assertNotEqual": "!=", "assertIn": "in", "assertNotIn": "not in"}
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


def operand(text: str, is_guard: bool, value: Any) -> Any:
    """Look at one operand of an asserted `and` or `or`."""
    if type(value) is not bool and assertions.current() and not is_applications(sys._getframe(1)):
        if hides_a_false(value) and re.search(r"\b(all|any)\(", text):  # as in `assert flags and not any(flags)`
            return value
        shows_nothing(text, value, sys._getframe(1), is_guard=is_guard)
    return value


def each(text: str, items: Iterable[Any]) -> Iterable[Any]:
    """Look at the items of an asserted `all` or `any`."""
    into, frame = assertions.current(), sys._getframe(1)
    if into is None or _has_own_all(frame) or is_applications(frame):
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


def listing(search: str, function: Any) -> Any:
    """Note whether a search such as `folder.glob(...)` has a folder to look in. That folder may well be empty."""

    def watched(*arguments: Any, **options: Any) -> Any:
        with suppress(OSError):
            if _folder_of(function, arguments, options).is_dir():
                met(search)
        return function(*arguments, **options)

    return watched


def _folder_of(function: Any, arguments: Sequence[Any], options: Mapping[str, Any]) -> Path:
    """Where a search starts. For a function that is not known to search a folder, it is the working directory."""
    owner = getattr(function, "__self__", None)
    given = Path(arguments[0]) if arguments and isinstance(arguments[0], str | Path) else Path()
    fixed = Path(*takewhile(lambda part: not glob.has_magic(part), given.parent.parts))
    if isinstance(owner, Path):
        return owner / fixed if function.__name__ == "glob" else owner
    if function in (glob.glob, glob.iglob) and not options.keys() & {"root_dir", "dir_fd"}:
        return fixed
    return given if function is os.walk else Path()


def dropped(text: str, value: Any) -> Any:
    """Look at a result of `db.value(...)` that is thrown away. A query may be run for its effect, but no test is."""
    if type(value).__name__ in ("bool", "bool_") and not value:  # NumPy's too
        assertions.mistaken(f"`{text}` is false, and is dropped. Put `assert` before it.")
    return value


def dropped_test(text: str, value: Any) -> Any:
    """Look at a result that a plan throws away, of a test such as `all`. Other code may only want the loop."""
    return dropped(text, value) if sys._getframe(1).f_code.co_filename == running_plan() else value


def guarded(text: str, searches: _Searches, is_wrong: Any) -> bool:
    """Record `if is_wrong: pytest.fail(...)` as an assertion that held, unless it is about to fail."""
    if is_wrong:
        return True
    if assertions.current() and not is_applications(sys._getframe(1)) and not _is_hollow(text, searches):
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
    if is_applications(frame) and value:  # these earn no pass, so they need not be able to fail
        return True
    if literal:
        assertions.mistaken(f"`{text}` is always true: it is {literal}.")
    if operator and len(sides) == 2:
        look_at_sides(text, operator, sides)
        if value is True:
            look_at_types(text, operator, *sides)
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
        assertion.in_helper = frame.f_code.co_filename != running_plan()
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
    if is_applications(frame) or _is_hollow(text, searches) or compares_nothing(text, arguments):
        return result
    if name in _OPERATORS_OF_CALLS and len(arguments) > 1:
        look_at_types(text, _OPERATORS_OF_CALLS[name], *arguments[:2])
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


def _has_own_all(frame: FrameType) -> bool:
    return "all" in frame.f_globals or "any" in frame.f_globals  # NumPy's take arrays, and no generator


def _is_hollow(text: str, searches: _Searches) -> bool:
    """Whether an assertion that held rests only on constants, and on searches that met no items."""
    if searches is None or (into := assertions.current()) is None or not into.searches.isdisjoint(searches):
        return False
    if any(search.startswith(OF_A_FOLDER) for search in searches):
        into.hollow.setdefault(text, "no folder")
    into.hollow.setdefault(text, "no items" if searches else "constant")
    return True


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
