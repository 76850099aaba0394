"""Explains a failed assertion from its operands, in a plan whose values may be rows. See `core.disclosure`."""

import dataclasses
import re
import reprlib
from collections.abc import Sequence
from enum import Enum
from itertools import islice, takewhile
from operator import eq
from types import FrameType
from typing import Any

from warden.core.disclosure import SCALARS, Disclosure, is_private
from warden.core.error_messages import SHORT_TEXT, is_short_and_plain
from warden.core.source_text import literals_in
from warden.probes.probe import brief, shown
from warden.runner.formats.python.values import ARRAY_LIBRARIES, described, names_of_sides
from warden.text import have_want, pluralize

_SHOWN_ITEMS = 8
_SHOWN_ROWS = 2
_SHOWN_DEPTH = 3
_SHOWN_VARIABLES = 4
_BRACKETS: dict[type, str] = {list: "[]", tuple: "()", set: "{}", frozenset: "{}", dict: "{}"}
_LOCALLY = reprlib.Repr()
_LOCALLY.maxstring = _LOCALLY.maxother = 400


class Explanation:
    """Words one failed assertion.

    Args:
        disclosure: The plan's rule.
        frame: The frame that asserted.
    """

    def __init__(self, disclosure: Disclosure, frame: FrameType) -> None:
        self._frame = frame
        self._literals = literals_in(disclosure.plan) | literals_in(frame.f_code.co_filename)
        self._selected = disclosure.selected
        self._hidden: list[Any] = []

    @property
    def hidden(self) -> str:
        """The first of the values that were left out, for the terminal."""
        return ", ".join(map(_LOCALLY.repr, self._hidden[:_SHOWN_ITEMS]))

    def of_comparison(self, statement: str, operator: str, sides: Sequence[Any], stated: Sequence[bool]) -> str:
        """Return the statement with both of its sides. `stated` says of each whether it is written out there."""
        names = names_of_sides(statement)
        first, second = (self._side(sides[at], names[at], sides[1 - at], is_stated=stated[at]) for at in (0, 1))
        if operator == "is" and isinstance(sides[0], str) and not stated[0]:  # what the text says plays no part
            first = self._text(sides[0], names[0])
        if operator in ("in", "not in") and stated[0] and not stated[1]:
            have, want = second, f"something that {'contains' if operator == 'in' else 'lacks'} {first}"
        elif operator == "==":
            have, want = (second, first) if stated[0] and not stated[1] else (first, second)
        else:
            have, want = first, f"{operator} {second}"
        found, wanted = reversed(sides) if stated[0] and not stated[1] else sides
        differs = self._difference(found, wanted) if operator == "==" else ""
        return self._worded(statement, have, want, sides, differs=differs)

    def of_test(self, statement: str, value: Any) -> str:
        """Return a statement that is no single comparison, with its false value."""
        return self._worded(statement, self._side(value), "true", [], picks_variables=True)

    def of_negation(self, statement: str, value: Any) -> str:
        """Return `assert not value`, with the true value."""
        if _brackets(value):
            return self._worded(statement, f"{pluralize(len(value), 'item')}: {self._item(value)}", "no items", [value])
        have = self._uncompared(value, names_of_sides(statement)[0])
        return self._worded(statement, have, "false", [value], picks_variables=True)

    def of_call(self, statement: str, arguments: Sequence[Any], stated: Sequence[bool]) -> str:
        """Return a call of a library's assertion, with its first two arguments."""
        sides = zip(arguments, names_of_sides(statement), stated, strict=False)
        given = [self._side(value, name, is_stated=is_stated) for value, name, is_stated in sides]
        return self._worded(statement, " and ".join(given), "", arguments)

    def _worded(
        self, statement: str, have: str, want: str, sides: Sequence[Any], *, picks_variables: bool = False, **more: str
    ) -> str:
        variables = []
        for name in dict.fromkeys(re.findall(r"(?<![\w.'\"])[^\W\d]\w*", statement)):
            value = self._frame.f_locals.get(name, self)
            if isinstance(value, type) or any(value is side for side in sides):
                continue
            if _brackets(value) and not (len(value) <= _SHOWN_ITEMS and all(self._is_public(v, name) for v in value)):
                variables.append(f"{name} has {pluralize(len(value), 'item')}")
            elif _brackets(value) or _shape(value) or self._is_public(value, name):
                variables.append(f"{name} = {self._item(value)}")
            elif picks_variables and isinstance(value, (str, *SCALARS)):
                variables.append(f"{name} = {self._uncompared(value, name)}")
        return have_want(statement, have, want, **more, where=", ".join(variables[:_SHOWN_VARIABLES]))

    def _side(self, value: Any, name: str = "", other: Any = None, *, is_stated: bool = False) -> str:
        """Write out a small value that is a whole side of the comparison, since the plan picked it out."""
        like = other if type(other) is str and other in self._literals else ""
        if type(value).__name__ == "ApproxScalar":
            return described(value, self._frame)
        is_small = isinstance(value, SCALARS) or (isinstance(value, str) and is_short_and_plain(value, like))
        if is_stated or (is_small and not is_private(value, name)):
            return self._written(value)
        return self._text(value, name) if isinstance(value, str) else self._item(value, name=name)

    def _uncompared(self, value: Any, name: str) -> str:
        """Write out a number or a date. What a text says is not needed, since it was compared with nothing."""
        return self._text(value, name) if isinstance(value, str) else self._side(value, name)

    def _text(self, text: str, name: str = "") -> str:
        if self._is_public(text, name):
            return self._written(text)
        self._hidden.append(text)
        return f"a text of {pluralize(len(text), 'character')}"

    def _item(self, value: Any, depth: int = 0, name: str = "") -> str:
        """Write out a value that is public. Of any other, give the structure with a type in place of each value."""
        if self._is_public(value, name):
            return self._written(value)
        if (fields := _fields(value)) and depth < _SHOWN_DEPTH:
            given = [f"{key}={self._item(each, depth + 1, key)}" for key, each in islice(fields.items(), _SHOWN_ITEMS)]
            return f"{type(value).__name__}({', '.join(given)}{', ...' if len(fields) > _SHOWN_ITEMS else ''})"
        if not (brackets := _brackets(value)):
            self._hidden.append(value)
            return f"<{type(value).__name__}{_shape(value)}>"
        if depth >= _SHOWN_DEPTH and value:
            return f"{brackets[0]}...{brackets[1]}"
        is_table = any(_brackets(first) and len(first) > 2 for first in islice(value, 1))
        count = _SHOWN_ROWS if is_table else _SHOWN_ITEMS
        if isinstance(value, dict):
            pairs = islice(dict.items(value), count)
            items = [f"{self._item(key, depth + 1)}: {self._item(each, depth + 1)}" for key, each in pairs]
        elif isinstance(value, set | frozenset):
            items = sorted((self._item(each, depth + 1) for each in value), key=lambda text: (text[0] == "<", text))
        else:
            items = [self._item(each, depth + 1) for each in islice(value, count)]
        rest = [f"and {len(value) - count:,} more"] if len(value) > count else []
        comma = "," if brackets == "()" and len(value) == 1 else ""
        return f"{brackets[0]}{', '.join([*items[:count], *rest])}{comma}{brackets[1]}"

    def _difference(self, found: Any, wanted: Any, place: str = "") -> str:
        """Say where two long texts, or two collections of plain data, differ first."""
        if isinstance(found, str) and isinstance(wanted, str) and not place:
            is_long = min(len(found), len(wanted)) > SHORT_TEXT
            return f"first at character {sum(takewhile(bool, map(eq, found, wanted))) + 1:,}" if is_long else ""
        if isinstance(found, set | frozenset) and isinstance(wanted, set | frozenset) and not place:
            parts = {"extra": found - wanted, "missing": wanted - found}
            return ", ".join(f"{name} {self._item(part)}" for name, part in parts.items() if part)
        if type(found) is type(wanted) and (ours := _fields(found)) and len(place) < SHORT_TEXT:
            theirs = _fields(wanted)
            return next(filter(None, (self._difference(ours[k], theirs.get(k), f"{place}.{k}") for k in ours)), "")
        if not (_brackets(found) and _brackets(found) == _brackets(wanted)) or place.count("[") >= _SHOWN_DEPTH:
            is_plain = all(each is None or type(each) is str or isinstance(each, SCALARS) for each in (found, wanted))
            differs = place and is_plain and found != wanted
            return f"first at {place}, which is {self._item(found)} and not {self._item(wanted)}" if differs else ""
        if isinstance(found, dict) and isinstance(wanted, dict):
            if found.keys() != wanted.keys():
                return f"{place}{' ' if place else ''}keys: {self._difference(set(found), set(wanted))}"
            pairs = ((self._item(key), found[key], wanted[key]) for key in found)
        elif isinstance(found, list | tuple):
            pairs = ((str(at), *both) for at, both in enumerate(zip(found, wanted, strict=False)))
        else:
            return ""
        inner = next(filter(None, (self._difference(one, other, f"{place}[{key}]") for key, one, other in pairs)), "")
        sizes = f"{place or 'it'} has {pluralize(len(found), 'item')}, not {len(wanted):,}"
        return inner or (sizes if wanted and len(found) != len(wanted) else "")

    def _is_public(self, value: Any, name: str = "") -> bool:
        if value is None or isinstance(value, bool | type | Enum) or type(value).__name__ in ("bool", "bool_"):
            return True
        if not isinstance(value, (str, bytes, *SCALARS)):
            return False
        return value == "" or value in self._literals or (value in self._selected and not is_private(value, name))

    def _written(self, value: Any) -> str:
        return shown(value) if isinstance(value, str | bytes | Enum) else brief(str(value))


def _brackets(value: Any) -> str:
    return next((pair for kind, pair in _BRACKETS.items() if isinstance(value, kind)), "")


def _fields(value: Any) -> dict[str, Any]:
    """The fields of a dataclass's, an attrs class's or a pydantic model's instance. Any other value has none."""
    kind = type(value)
    if dataclasses.is_dataclass(kind):
        names = [field.name for field in dataclasses.fields(kind) if field.compare]
    else:
        names = [*getattr(kind, "model_fields", ()), *(field.name for field in getattr(kind, "__attrs_attrs__", ()))]
    return {name: getattr(value, name, None) for name in names}


def _shape(value: Any) -> str:
    shape = getattr(value, "shape", ()) if type(value).__module__.partition(".")[0] in ARRAY_LIBRARIES else ()
    return f" of shape {tuple(shape)}" if shape else ""
