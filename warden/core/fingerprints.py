"""Short hashes of what a failed assertion found. They let a waiver tell one fault from another of the same size."""

import hashlib
import re
from collections.abc import Hashable, Iterable
from datetime import date, time, timedelta
from enum import Enum
from numbers import Number
from uuid import UUID

from warden.config.redaction import redact

MOST_FINGERPRINTS = 100  # of one assertion. More offenders than these are known by their count alone
_DIGITS = 8  # enough to notice a change
_PLAIN = (str, bytes, Number, date, time, timedelta, Enum, UUID, type(None))
# Times, durations, addresses and generated names differ from run to run while the fault stays the same.
_PASSING_DETAIL = re.compile(
    r"\d{4}-\d\d-\d\d[T ]\d\d:[\d:.]+|\d\d:\d\d:[\d.]+|\d[\d.]* ?(ms|s|seconds)\b|0x[0-9a-f]+"
    r"|[0-9a-f]{8}-[0-9a-f-]{27}|/tmp/[^\s'\"]+|(?<=localhost:)\d+|(?<=127\.0\.0\.1:)\d+"
    r"|(?<=127\.0\.0\.1\", port )\d+|(?<=127\.0\.0\.1 port=)\d+"  # as libpq and psycopg write it
)


def lasting(text: str, *, durations: bool = True) -> str:
    """Return a text with "#" for each part that changes from run to run. Without `durations`, those stay."""
    return _PASSING_DETAIL.sub(lambda found: found[0] if found[1] and not durations else "#", text)


def of_message(message: str) -> list[str]:
    """Return the fingerprint of a failure's message. Order is ignored, as a set prints in another in each process."""
    return [_hashed(" ".join(sorted(set(re.findall(r"\w+", lasting(redact(message)))))))]


def of_value(value: object) -> list[str]:
    """Return the fingerprint of plain data, or none if the value holds any other kind of object."""
    try:
        return [_hashed(_spelled(value))]
    except (TypeError, ValueError, RecursionError):
        return []


def of_rows(rows: Iterable[Iterable[Hashable]]) -> list[str]:
    """Return a fingerprint for each distinct row. A generated key is what tells rows apart, so nothing is ignored."""
    return sorted({_hashed(redact(repr([str(cell) for cell in row]))) for row in rows})


def _spelled(value: object) -> str:
    if isinstance(value, _PLAIN):
        text = redact(str(value))
        return text if _PASSING_DETAIL.fullmatch(text) else lasting(text)  # on its own, an id or a time is data
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(_spelled, value))}]"
    if isinstance(value, set | frozenset | dict):
        return f"{{{', '.join(sorted(map(_spelled, value.items() if isinstance(value, dict) else value)))}}}"
    raise TypeError(type(value))


def _hashed(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:_DIGITS]
