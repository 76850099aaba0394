"""Describes the values of an `assert` for the record, which must hold nobody's rows or settings."""

import ast
from datetime import timedelta
from enum import Enum
from functools import lru_cache
from numbers import Number
from types import FrameType
from typing import Any

from warden.core.disclosure import is_private
from warden.core.private_values import name_of
from warden.core.source_text import source_of
from warden.probes.probe import outlined, shown

ARRAY_LIBRARIES = ("numpy", "pandas", "polars", "torch")
_SHORT_TEXT = 80
_OUTLINED = (str, bytes, list, tuple, set, frozenset, dict, timedelta)


def described(value: Any, frame: FrameType, *, stated: bool = False, name: str = "") -> str:
    """Write out a number, or a value that stands in the asserting file. Of any other, give only the size or type.

    No code of the project's runs here: the length of a lazy query set, for one, would cost a query. A number that
    is private, as by its `name`, is left out too.
    """
    try:
        if stated or isinstance(value, bool | type | Enum) or (type(value) is str and is_quoted_in(value, frame)):
            return "None" if value is None else shown(value)
        if isinstance(value, Number) and is_private(value, name):
            return "a number"
        if value is None or isinstance(value, Number) or type(value).__name__ in ("bool", "bool_"):  # NumPy's
            return str(value)
        if type(value).__name__ == "ApproxScalar" and isinstance(value.expected, Number):
            return repr(value)
        if type(value) in _OUTLINED:
            return outlined(value)
    except ValueError:  # a number with more digits than Python prints
        pass
    return f"a value of type {type(value).__name__}"


def is_empty_array(value: Any) -> bool:
    """Return whether a value is an array, a series or a data frame with no items."""
    return type(value).__module__.partition(".")[0] in ARRAY_LIBRARIES and 0 in getattr(value, "shape", ())


def is_quoted_in(text: str, frame: FrameType) -> bool:
    """Return whether a text is written out in the frame's file, so that showing it discloses nothing."""
    source = source_of(frame.f_code.co_filename)
    return len(text) <= _SHORT_TEXT and (f'"{text}"' in source or f"'{text}'" in source)


@lru_cache(maxsize=256)
def names_of_sides(statement: str) -> tuple[str, str]:
    """Return the names that an assertion's two sides or first two arguments go by. One that has none gets ""."""
    try:
        test = ast.parse(statement.removeprefix("assert "), mode="eval").body
    except (SyntaxError, ValueError, RecursionError):
        return "", ""
    match test:
        case ast.Compare(first, [_], [second]):
            return name_of(first), name_of(second)
        case ast.Call(args=[first, *others]) if not statement.startswith("assert "):
            return name_of(first), name_of(others[0]) if others else ""
        case ast.UnaryOp(ast.Not(), operand):
            return name_of(operand), ""
    return name_of(test), ""
