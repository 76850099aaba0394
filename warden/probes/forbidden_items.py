"""When an item counts as absent: only if nothing resembles it, at any depth and in any type."""

from collections.abc import Hashable, Iterator, Mapping, Set
from contextlib import suppress
from decimal import Decimal
from enum import Enum
from ipaddress import IPv4Address, IPv4Network, IPv6Address, IPv6Network
from numbers import Real
from pathlib import PurePath
from typing import Any
from uuid import UUID

from warden.outcomes import UsageError
from warden.probes.equality import refuse_unlike_times
from warden.probes.probe import stated

COLLECTIONS = (list, tuple, Set, Mapping)
# The types whose text is the same in Python, Postgres and JSON.
WRITTEN_AS_TEXT = (str, Real, Decimal, UUID, PurePath, IPv4Address, IPv6Address, IPv4Network, IPv6Network)
_TRUTHS = {"true": 1, "t": 1, "false": 0, "f": 0}
_LONGEST_NUMBER = 50


def refuse_lookalikes(subject: str, found: Any, given: Any) -> None:
    """Raise `UsageError` if `given`, which is no item or key of `found`, is there in another form or never could be."""
    parts = list(_parts(found))
    for item in found:
        refuse_unlike_times(f"An item of {subject}", item, given)
    types = {type(part) for part in parts}
    for part in _parts(given):
        if not (part is None or type(part) in types or isinstance(part, COLLECTIONS + WRITTEN_AS_TEXT)) and found:
            raise never_equal(subject, part)
    if _is_among(given, parts):
        raise UsageError(
            f"{subject} has {stated(given)} inside it, though not as an item or key of the same type and shape.",
            remedy="Give one whole item, in the same type. For one field of each, write .jq('map(.id)').lacks(...). "
            "To test for exactly this item, write `assert item not in value.found`.",
        )


def never_equal(subject: str, given: Any) -> UsageError:
    """Return the error for a value whose type keeps it from ever being found."""
    remedy = "Give its .value or its .name." if isinstance(given, Enum) else "Give it in the type that is found there."
    return UsageError(f"Nothing in {subject} could be equal to the {type(given).__name__} given.", remedy=remedy)


def resembles(found: Any, given: Any) -> bool:
    """Whether two values are equal but for their types, and for keys of `found` that `given` leaves out."""
    if isinstance(given, Mapping) and isinstance(found, Mapping):
        fields = {str(key): value for key, value in found.items()}
        has_each = all(str(key) in fields and resembles(fields[str(key)], value) for key, value in given.items())
        return has_each and bool(given or not found)
    if isinstance(given, list | tuple) and isinstance(found, list | tuple):
        return len(given) == len(found) and all(map(resembles, found, given))
    if isinstance(given, COLLECTIONS) or isinstance(found, COLLECTIONS):
        return False
    if isinstance(given, str) and isinstance(found, str):  # "007" is not "7", but a UUID has no case
        return given == found or (given.lower() == found.lower() and isinstance(_untyped(given), UUID))
    return _untyped(found) == _untyped(given)


def _is_among(given: Any, parts: list[Any]) -> bool:
    """Whether `given` resembles one of the `parts` of a value, the first of which is that value itself."""
    if any(resembles(part, given) for part in (parts if given else parts[1:])) and given is not None:
        return True
    if isinstance(given, str | UUID) and given:
        return any(str(given) in str(part) for part in parts if not isinstance(part, COLLECTIONS) and part is not None)
    if isinstance(given, Mapping):  # an object's items are its keys, so this can only mean "none of these pairs"
        return isinstance(parts[0], Mapping) and any(resembles(parts[0], {key: given[key]}) for key in given)
    if isinstance(given, COLLECTIONS):  # unless it has the shape of an item, it means "none of these"
        has_shape = any(isinstance(part, list | tuple) and len(part) == len(given) for part in parts[1:])
        is_item = has_shape and not isinstance(given, Set) and not isinstance(parts[0], Mapping)
        return not is_item and any(_is_among(each, parts) for each in given)
    return False


def _parts(value: Any) -> Iterator[Any]:
    """Yield a value, and then every item, key and field in it, at any depth."""
    waiting = [value]
    while waiting:
        yield (part := waiting.pop())
        if isinstance(part, COLLECTIONS):
            waiting += [*part, *part.values()] if isinstance(part, Mapping) else part


def _untyped(value: Any) -> Hashable:
    """Return a key that 5, 5.0 and "5.00" share, as do True, 1 and "true", or a UUID and its text."""
    if value is None or isinstance(value, int):
        return value
    text = str(value.value if isinstance(value, Enum) else value)
    if len(text) <= _LONGEST_NUMBER:
        with suppress(ValueError):
            return UUID(text)
        with suppress(ArithmeticError):
            number = Decimal(text)
            return "NaN" if number.is_nan() else number
    return _TRUTHS.get(text.lower(), text)
