"""Describes the values of an `assert` for the record, which must hold nobody's rows or settings."""

import linecache
from datetime import timedelta
from enum import Enum
from numbers import Number
from types import FrameType
from typing import Any

from warden.probes.probe import outlined, shown

ARRAY_LIBRARIES = ("numpy", "pandas", "polars", "torch")
_SHORT_TEXT = 80
_OUTLINED = (str, bytes, list, tuple, set, frozenset, dict, timedelta)
_sources: dict[str, str] = {}


def described(value: Any, frame: FrameType, *, stated: bool = False) -> str:
    """Write out a number, or a value that stands in the asserting file. Of any other, give only the size or type.

    No code of the project's runs here: the length of a lazy query set, for one, would cost a query.
    """
    try:
        if stated or isinstance(value, bool | type | Enum) or (type(value) is str and is_quoted_in(value, frame)):
            return "None" if value is None else shown(value)
        if value is None or isinstance(value, Number) or type(value).__name__ in ("bool", "bool_"):  # NumPy's
            return str(value)
        if type(value).__name__ == "ApproxScalar" and isinstance(value.expected, Number):
            return repr(value)
        if type(value) in _OUTLINED:
            return outlined(value)
    except ValueError:  # a number with more digits than Python prints
        pass
    return f"a value of type {type(value).__name__}"


def is_quoted_in(text: str, frame: FrameType) -> bool:
    """Return whether a text is written out in the frame's file, so that showing it discloses nothing."""
    name = frame.f_code.co_filename
    if name not in _sources:
        _sources[name] = "".join(linecache.getlines(name))
    return len(text) <= _SHORT_TEXT and (f'"{text}"' in _sources[name] or f"'{text}'" in _sources[name])
