"""When two values count as equal, and how a plan's text is looked for."""

import math
import re
import unicodedata
from collections.abc import Hashable, Mapping
from datetime import date, datetime, time
from decimal import Decimal
from fractions import Fraction
from numbers import Rational, Real
from typing import Any

from warden.outcomes import UsageError

COLOUR_CODE = re.compile(r"\x1b(?:\[[0-9;:]*[A-Za-z]|\(B)")
_POSIX_CLASS = re.compile(r"(?<!\\)\[:(alnum|alpha|blank|cntrl|digit|graph|lower|print|punct|space|upper|xdigit):\]")
_NAMES_AN_ACCENT = re.compile(r"[\u0300-\u036f]|\\u03[0-6]|\\N\{COMBINING")
_NAMES_RAW_TEXT = re.compile(r"\r|\ufeff|\\(r|x0[dD]|u(feff|FEFF))")


def comparable(value: Any) -> Hashable:
    """A key that is equal for equal data: 0.1 is Postgres's numeric 0.1 and a list is a tuple, but True is not 1."""
    if value is None or type(value) in (str, int):
        return value  # type: ignore[no-any-return]
    if isinstance(value, bool):
        return bool, value
    if isinstance(value, list | tuple):
        return tuple(map(comparable, value))
    if isinstance(value, Mapping):
        return dict, frozenset((key, comparable(item)) for key, item in value.items())
    if isinstance(value, set | frozenset):
        return frozenset(map(comparable, value))
    number = exact(value)
    is_nan = isinstance(number, float) and math.isnan(number)  # NaN equals itself, as in Postgres
    return (float, "NaN") if is_nan else number


def exact(value: Any) -> Any:
    """A number as the decimal that it is written as. Any other value is returned as it is."""
    if not isinstance(value, Real | Decimal) or isinstance(value, Rational):
        return value
    return Fraction(str(value)) if math.isfinite(value) else float(value)


def refuse_unlike_times(subject: str, found: Any, given: Any) -> None:
    """Raise `UsageError` for two times that Python never finds equal, such as one with a zone and one without."""
    have, want = _kind_of_time(found), _kind_of_time(given)
    if have and (want not in ("", have) or isinstance(given, str)):
        raise UsageError(
            f"{subject} is {have}, which can't be compared with {want or 'text'}.",
            remedy=f"Give {have}. One with a zone is written datetime(2026, 1, 31, tzinfo=UTC) or datetime.now(UTC).",
        )


def searched_text(text: object) -> str:
    """Return `text`, with plain line ends if it has several lines. Raise `UsageError` if it can't be looked for."""
    if not isinstance(text, str) or not text:
        raise UsageError(f"Give some text to look for, not {text!r}.")
    return text.replace("\r\n", "\n") if "\r\n" in text.strip() else text


def plain_text(text: str) -> str:
    """Return a text with no byte order mark, and with line feeds for its line ends."""
    return text.removeprefix("\ufeff").replace("\r\n" if "\n" in text else "\r", "\n")


def composed(text: str) -> str:
    """Return a text in which each letter and its accents are one character, wherever Unicode has one."""
    return unicodedata.normalize("NFC", text)


def is_found(pattern: re.Pattern[str], text: str) -> bool:
    """Whether a text has a match.

    Carriage returns, a byte order mark and accents apart from their letters count only for a pattern that names them.
    """
    if composed(pattern.pattern) == pattern.pattern and not _NAMES_AN_ACCENT.search(pattern.pattern):
        text = composed(text)
    return bool(pattern.search(plain_text(text)) or (names_raw_text(pattern.pattern) and pattern.search(text)))


def names_raw_text(given: str) -> bool:
    """Whether a text or a pattern names a carriage return or a byte order mark."""
    return bool(_NAMES_RAW_TEXT.search(given))


def compiled(pattern: str) -> re.Pattern[str]:
    """Compile a plan's regular expression, in which ^ and $ match at each line."""
    if posix := _POSIX_CLASS.search(searched_text(pattern)):
        raise UsageError(
            f"/{pattern}/ has {posix[0]}, which grep reads and Python does not.",
            remedy=r"Write a class such as \s, \d, \w or [A-Za-z].",
        )
    try:
        expression = re.compile(searched_text(pattern), re.MULTILINE)
    except re.error as error:
        raise UsageError(f"/{pattern}/ is not a regular expression: {error}.") from None
    # Unless it looks around or is anchored, a pattern that needs no character is found in every text.
    if expression.fullmatch("") and expression.match("\0\0", 1) and not re.search(r"\(\?<?[=!]|\$|\\[ZB]", pattern):
        raise UsageError(f"/{pattern}/ matches every text.", remedy="Look for a stray |, * or ?.")
    return expression


def literal(text: str) -> re.Pattern[str]:
    """A pattern for exactly this text."""
    return re.compile(re.escape(searched_text(text)))


def _kind_of_time(value: Any) -> str:
    if isinstance(value, datetime | time):
        noun = "a date and time" if isinstance(value, datetime) else "a time of day"
        return f"{noun} with {'no' if value.tzinfo is None else 'a'} zone"
    return "a date" if isinstance(value, date) else ""
