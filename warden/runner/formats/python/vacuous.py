"""Finds the `assert` statements that could not have failed, and makes their check an error."""

import ast
import inspect
import re
from collections.abc import Mapping, Sequence
from datetime import date
from functools import lru_cache
from numbers import Number
from types import FrameType
from typing import Any
from uuid import UUID

from warden.core import assertions
from warden.core.truthiness import always_true, has_own_truth, is_function, is_mock
from warden.runner.formats.python.values import is_empty_array

# By name, as the classes differ between pytest's releases. The last is the base of unittest's and Django's.
EXPECTS_ERROR = {"RaisesExc", "RaisesGroup", "RaisesContext", "_AssertRaisesContext"}
EXPECTATIONS = {*EXPECTS_ERROR, "WarningsChecker", "_BaseTestCaseContext"}
RETURN_EXIT_CODES = ("os.system", "subprocess.call")
_SORTED_IN_PLACE = re.compile(r".*\.sort\(.*\)( ==|,) .*\.sort\(.*")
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
    if first is None and second is None and _SORTED_IN_PLACE.fullmatch(text):
        assertions.mistaken(f"`{text}` is always true: .sort() returns None. Use sorted(...).")
        return True
    if _ELEMENTWISE.match(text) and any(
        isinstance(number, Number) and (is_empty_array(items) or (type(items) is list and not items))
        for number, items in ((first, second), (second, first))
    ):
        into.hollow.setdefault(text, "no items")
        return True
    return False


def shows_nothing(text: str, value: Any, frame: FrameType, *, is_guard: bool = False) -> bool:
    """Whether asserting a value is no evidence. If the value can't be false, the check becomes an error."""
    if is_function(value) and _LOOKED_UP.fullmatch(text):
        return False
    if is_function(value) and not _looks_uncalled(text, value, frame):
        return True
    why = always_true(value, is_guard=is_guard)
    if not why and type(value).__name__ in EXPECTATIONS:
        why = "never entered. Use it in a `with` statement"
    if not why and type(value) is int and text.startswith("assert ~"):
        why = "a number, as ~True is -2. Write `not`"
    if type(value) is int and value and _called(text) in RETURN_EXIT_CODES:
        assertions.mistaken(f"`{text}` is true because the command failed. Compare its exit code with 0.")
    if type(value) is int and value == -1 and _called(text).endswith((".find", ".rfind")):
        assertions.mistaken(f"`{text}` is true because -1 stands for not found. Use `in`.")
    if not (why or value is None or has_own_truth(value) or is_wardens(value)) and _is_promised(text, value, frame):
        why = f"declared to return {type(value).__name__}, which is never false. Assert on one of its fields"
    if why:
        assertions.mistaken(f"`{text}` is always true: it is {why}.")
    return bool(why) or (is_wardens(value) and not hasattr(value, "__len__"))


@lru_cache(maxsize=256)
def _called(text: str) -> str:
    """The function whose result is all that an `assert` or an `assertTrue` tests, or ""."""
    try:
        test = ast.parse(text.removeprefix("assert "), mode="eval").body
    except (SyntaxError, ValueError, RecursionError):
        return ""
    if isinstance(test, ast.Call) and test.args and not text.startswith("assert "):
        test = test.args[0]
    match test:
        case ast.Call(function) | ast.Await(ast.Call(function)):
            return ast.unparse(function)
    return ""


def _is_promised(text: str, value: Any, frame: FrameType) -> bool:
    """Whether a value came from a function that is annotated to return its class, and so never None."""
    first, *attributes = _called(text).split(".")
    code = frame.f_code
    if first in (*code.co_varnames, *code.co_cellvars, *code.co_freevars):
        return False  # reading f_locals would keep deleted variables alive
    function = frame.f_globals.get(first)
    for name in attributes:
        function = inspect.getattr_static(function, name, None)
    if isinstance(function, staticmethod | classmethod):
        function = function.__func__
    if not inspect.isfunction(function) or hasattr(function, "__wrapped__"):  # a decorator may return None
        return False
    try:
        declared = function.__annotations__.get("return")
    except NameError:  # from Python 3.14 on, annotations are evaluated here
        return False
    return declared is type(value) or declared == type(value).__name__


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


def look_at_types(text: str, operator: str, first: Any, second: Any) -> None:
    """Report a comparison that the types of its sides decide, whatever their values."""
    if operator in ("in", "not in") and _is_numbered_series(second):
        assertions.mistaken(f"`{text}` searches the Series' row numbers, not its values. Add .values, or .index.")
    if operator == "!=":
        others = [second]
    elif operator == "not in" and type(second) in (list, tuple, set, frozenset, dict) and second:
        others = second
    else:
        return
    if isinstance(first, str | bytes) and all(
        isinstance(each, bytes if isinstance(first, str) else str) for each in others
    ):
        assertions.mistaken(f"`{text}` is always true: bytes never equal text. Decode the bytes.")
    elif operator == "not in" and isinstance(first, str | bytes | Number | date | UUID) and all(map(_is_row, others)):
        assertions.mistaken(f"`{text}` is always true: one value never equals a whole row. Pick out the column first.")


def _is_numbered_series(value: Any) -> bool:
    """Whether a value is a pandas Series whose index holds no labels that somebody chose."""
    is_series = type(value).__name__ == "Series" and type(value).__module__.startswith("pandas")
    return is_series and value.index.name is None and value.index.dtype.kind == "i"


def _is_row(value: Any) -> bool:
    return isinstance(value, Sequence | Mapping) and not isinstance(value, str | bytes | bytearray | memoryview)
