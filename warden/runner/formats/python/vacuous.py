"""Finds the `assert` statements that could not have failed, and makes their check an error."""

import inspect
import re
from collections.abc import Sequence
from numbers import Number
from types import FrameType
from typing import Any

from warden.core import assertions
from warden.core.truthiness import always_true, is_function, is_mock
from warden.runner.formats.python.values import is_empty_array

# By name, as the classes differ between pytest's releases. The last is the base of unittest's and Django's.
EXPECTS_ERROR = {"RaisesExc", "RaisesGroup", "RaisesContext", "_AssertRaisesContext"}
EXPECTATIONS = {*EXPECTS_ERROR, "WarningsChecker", "_BaseTestCaseContext"}
_LOOKED_UP = re.compile(r"assert (getattr|.*\.get)\(.*\)")  # a function that could have been missing
_TWO_LOOKUPS = re.compile(r".*\.get\([^()]*\)( ==|,) .*\.get\([^()]*\)\)?")
_ELEMENTWISE = re.compile(r"(\w+\.)*assert_(array_\w+|allclose|(almost_)?equal)\(")  # NumPy's


def compares_nothing(text: str, sides: Sequence[Any]) -> bool:
    """Whether a comparison held for lack of anything to compare. If so, note that it is no evidence."""
    if len(sides) < 2 or (into := assertions.current()) is None:
        return False
    first, second = sides[:2]
    if first is None and second is None and _TWO_LOOKUPS.fullmatch(text):
        into.hollow.setdefault(text, "no keys")
        return True
    if _ELEMENTWISE.match(text) and any(
        isinstance(number, Number) and (is_empty_array(items) or (type(items) is list and not items))
        for number, items in ((first, second), (second, first))
    ):
        into.hollow.setdefault(text, "no items")
        return True
    return False


def shows_nothing(text: str, value: Any, frame: FrameType) -> bool:
    """Whether asserting a value is no evidence. If the value can't be false, the check becomes an error."""
    if is_function(value) and _LOOKED_UP.fullmatch(text):
        return False
    if is_function(value) and not _looks_uncalled(text, value, frame):
        return True
    why = always_true(value)
    if not why and type(value).__name__ in EXPECTATIONS:
        why = "never entered. Use it in a `with` statement"
    if not why and type(value) is int and text.startswith("assert ~"):
        why = "a number, as ~True is -2. Write `not`"
    if why:
        assertions.mistaken(f"`{text}` is always true: it is {why}.")
    return bool(why) or (is_wardens(value) and not hasattr(value, "__len__"))


def is_wardens(value: Any) -> bool:
    """Whether a value is one of Warden's own objects.

    A probe has recorded its own assertions, and Warden's other results are never None.
    """
    return str(type(value).__module__).startswith("warden.")


def _looks_uncalled(text: str, function: Any, frame: FrameType) -> bool:
    """Whether an asserted function was probably meant to be called.

    An application may well `assert self.callback`, which could have been None. In a plan, it is a slip.
    """
    in_plan = frame.f_code.co_filename == getattr(getattr(assertions.current(), "locate", None), "plan", "")
    name = str(getattr(function, "__name__", ""))
    return in_plan or str(getattr(function, "__module__", "")).startswith("warden.") or bool(name and name in text)


def look_at_sides(text: str, operator: str, sides: list[Any]) -> None:
    """Report a comparison that one of its sides makes always true.

    `helper() is not None` and `row.count != 0` hold for any coroutine and any method.
    """
    if operator in ("!=", "not in") and is_mock(sides[operator == "not in"]) and not all(map(is_mock, sides)):
        assertions.mistaken(f"`{text}` is always true: one side is a mock. Give it a return_value.")
    if operator in ("!=", "is not"):
        for side, other in (sides, sides[::-1]):
            uncalled = operator == "!=" and inspect.ismethod(side) and other is not None and not callable(other)
            if inspect.iscoroutine(side) or uncalled:
                assertions.mistaken(f"`{text}` is always true: one side is {always_true(side)}.")
