"""Recognises values that are true by their type alone, so that asserting them shows nothing."""

import inspect
import sys
from collections.abc import AsyncIterator, Coroutine, Iterator
from contextlib import suppress
from enum import Enum, Flag
from functools import partial
from io import IOBase
from numbers import Number

_FUTURES = ("asyncio", "concurrent.futures")
_SUCCESS_FIELDS = ("ok", "is_ok", "success", "is_success", "succeeded", "passed", "valid", "is_valid")


def is_function(value: object) -> bool:
    """Whether a value is a function or a method, which somebody may have meant to call."""
    return inspect.isroutine(value) or isinstance(value, partial)


def is_mock(value: object) -> bool:
    """Whether a value is one of `unittest.mock`'s mocks, which make up any attribute that is asked for."""
    return any(
        isinstance(value, module.NonCallableMock)
        for module in map(sys.modules.get, ("unittest.mock", "mock"))
        if hasattr(module, "NonCallableMock") and module
    )


def hides_a_false(value: object) -> bool:
    """Whether a value is a plain collection of truth values, Python's or NumPy's, of which one is false."""
    if not isinstance(value, list | tuple | set | dict) or type(value) not in (list, tuple, set, dict):
        return False
    items = value.values() if isinstance(value, dict) else value
    return all(type(item).__name__ in ("bool", "bool_") for item in items) and not all(items)


def has_own_truth(value: object) -> bool:
    """Whether a value's class can make it false."""
    return hasattr(type(value), "__bool__") or hasattr(type(value), "__len__")


def _false_field(value: object) -> str:
    """The field, such as `ok`, by which a result says that it failed, if the result's truth ignores it."""
    if isinstance(value, type) or hasattr(type(value), "__bool__"):
        return ""
    if has_own_truth(value) and not isinstance(value, tuple | dict):
        return ""
    for name in _SUCCESS_FIELDS:
        if isinstance(value, dict) and dict.get(value, name) is False:
            return name
        with suppress(Exception):  # a property may raise. `__getattr__` is not asked, as it may make up anything
            if inspect.getattr_static(value, name, None) is not None and getattr(value, name) is False:
                return name
    return ""


def always_true(value: object, *, is_guard: bool = False) -> str:
    """Say why a value is true whatever happened, and what to write instead.

    An ordinary object is not one of these, because it could have been None, as the result of `re.search` can.

    Args:
        value: What was asserted, or what a function gave to `wait_until`.
        is_guard: Whether it only rules out None for a test of the same value, as in `result and not result.ok`.

    Returns:
        The rest of a sentence that starts with "it is", or "" if the value could have been false.

    Example:
        >>> always_true(len)
        'a function that is never called. Add (), or write `is not None`'
    """
    if hides_a_false(value):
        return f"a {type(value).__name__} of truth values, even though one is False. Use all(...), any(...) or len(...)"
    row = value[0] if type(value) is list and len(value) == 1 else value
    # `return False, why`, or `select exists(...)`. A wider row in a list is data that was found.
    if type(row) is tuple and row and row[0] is False and (row is value or len(row) <= 2):
        return "a tuple or a row, even though it starts with False. Assert that item, or use len(...)"
    if type(row) is tuple and len(row) == 1 and (row[0] is None or (isinstance(row[0], Number) and not row[0])):
        return f"a row, even though its one value is {row[0]}. Assert that value, or use len(...)"  # as from count(*)
    if value is None or type(value) in (bool, int, float, str, list, tuple):
        return ""
    if isinstance(value, Enum) and not isinstance(value, Flag) and not is_guard and all(type(value)):
        return f"a member of {type(value).__name__}, whichever one. Compare it, or write `is not None`"
    if is_mock(value):
        return "a mock, which makes up any attribute. Call one of its assert_ methods, or compare it"
    if is_function(value):
        return "a function that is never called. Add (), or write `is not None`"
    if isinstance(value, Coroutine):
        value.close()  # or Python warns of it again, at some later time
        return "a coroutine that is never awaited. Use `await` in an async check, or asyncio.run(...)"
    if not has_own_truth(value) and (why := _stands_for_a_result(value)):
        return why
    if not is_guard and (field := _false_field(value)):
        return f"a result, even though its `{field}` is False. Assert that field, or write `is not None`"
    return ""


def _stands_for_a_result(value: object) -> str:
    if type(value).__name__ == "CompletedProcess":
        return "a finished process, even if it failed. Assert on its returncode"
    if type(value).__name__.endswith("Response") and hasattr(value, "status_code"):
        return "a response, even if it is an error. Assert on its status_code"
    if any(isinstance(value, sys.modules[name].Future) for name in _FUTURES if name in sys.modules):
        return "a future, and not its result. Use `await`, or .result()"
    if isinstance(value, Iterator | AsyncIterator) and not isinstance(value, IOBase):
        return f"a lazy iterator ({type(value).__name__}), even if it is empty. Use all(...), any(...) or list(...)"
    return ""
