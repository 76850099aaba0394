"""The base class of every probe: how it asserts, and how it words what it found."""

import re
import sys
from collections.abc import Mapping, Sized
from datetime import date, time, timedelta
from decimal import Decimal
from numbers import Real
from types import FrameType
from typing import Any, NoReturn, Self

from warden.config.redaction import redact, showable
from warden.core import assertions
from warden.core.disclosure import SHOWN_CHARACTERS, in_force, is_private, was_fetched_as_private
from warden.core.error_messages import is_short_and_plain
from warden.core.private_values import LEFT_OUT, without_private
from warden.core.source_text import source_of
from warden.outcomes import UsageError
from warden.text import pluralize

_URL = re.compile(r"((?:\w+://)?[^/?]*)([^?]*)")
_SQL_TEXT = re.compile(r"'((?:[^']|'')*+)'")


class Probe:
    """Something that was found. Its assertions raise when they don't hold, and return the probe so that they chain."""

    _asserted = False

    def _require(self, holds: bool, subject: str, have: str, want: str, **more: str) -> Self:
        assertions.require(holds, subject, have, want, **more)
        self._asserted = True
        return self

    def _held(self, subject: str, have: str, want: str) -> Self:
        return self._require(True, subject, have, want)

    def __bool__(self) -> bool:
        """`assert probe` holds only after one of the probe's assertions has."""
        return self._asserted or self._misused()

    def _misused(self, *_: object) -> NoReturn:
        offered = ", ".join(name for name in dir(type(self)) if not name.startswith("_"))
        raise UsageError(f"A probe is neither true nor false, and can't be compared. Use one of: {offered}.")

    __eq__ = __ne__ = __lt__ = __le__ = __gt__ = __ge__ = _misused
    __hash__ = object.__hash__


def brief(text: str) -> str:
    """Mask the secrets in a text, and shorten it to fit in a message."""
    return showable(text, SHOWN_CHARACTERS)


def shown(value: Any) -> str:
    """Write a value out, for the message of a failure."""
    return brief(_written(value))


def _written(value: Any) -> str:
    if value is None:
        return "NULL"
    return str(value) if isinstance(value, Decimal | date | time | timedelta) else repr(value)


def screened(value: Any) -> str:
    """Write a value out as `shown` does, less its private parts if the plan uses a database."""
    if not (rule := in_force()):
        return shown(value)
    if isinstance(value, str):  # while it still has its lines
        return shown(without_private(redact(value), source_of(rule.plan)))
    return brief(without_private(redact(_written(value)), source_of(rule.plan)))


def outlined(value: Any) -> str:
    """Describe a value for the record of a pass. A number or a time is written out, and of the rest only the size."""
    if value is None or isinstance(value, Real | Decimal | date | time | timedelta):
        return f"a private {type(value).__name__}" if is_private(value) else shown(value)
    if isinstance(value, str):
        return f"a text of {pluralize(len(value), 'character')}" if value else "''"
    if isinstance(value, Mapping):
        return f"an object with {pluralize(len(value), 'key')}"
    if isinstance(value, bytes):
        return pluralize(len(value), "byte")
    return f"a list of {pluralize(len(value), 'item')}" if isinstance(value, Sized) else f"a {type(value).__name__}"


def stated(value: Any) -> str:
    """Describe what a plan asked for, for the record of a pass.

    A text is written out only if it is a literal in the caller's file, and so is in the repository already.
    Any other may come from a user's row, as in `body.lacks(password_hash)`.
    """
    if isinstance(value, str):
        frame = _plans_frame()
        source = source_of(frame.f_code.co_filename)
        if value in frame.f_code.co_consts or f'"{value}"' in source or f"'{value}'" in source:
            return shown(value)
    return outlined(value)


def wanted(value: Any) -> str:
    """Write out what a plan asked for, for the message of a failure, unless it holds a private cell of a row."""
    return stated(value) if was_fetched_as_private(value) else shown(value)


def stated_sql(sql: str) -> str:
    """Write SQL on one line, for the record. An f-string may have put a row's cells into it.

    So a quoted text stays only if it is in the caller's file, or is one plain word. Nothing private stays.
    """
    frame = _plans_frame()
    if sql not in frame.f_code.co_consts:
        source = source_of(frame.f_code.co_filename)

        def kept(text: re.Match[str]) -> str:
            is_a_word = " " not in text[1] and is_short_and_plain(text[1], ":") and not is_private(text[1])
            return text[0] if is_a_word or text[1] in source else LEFT_OUT

        sql = without_private(_SQL_TEXT.sub(kept, sql), source)
    return brief(" ".join(sql.split()))


def stated_url(url: str) -> str:
    """Write an address without its query, which often holds a token, and without the private parts of its path."""
    server, path = _URL.findall(url)[0]
    return brief(server + without_private(path, source_of(_plans_frame().f_code.co_filename)))


def _plans_frame() -> FrameType:
    """The innermost frame that is not a probe's."""
    frame = sys._getframe(1)
    while frame.f_back and frame.f_globals.get("__name__", "").startswith(f"{__package__}."):
        frame = frame.f_back
    return frame
