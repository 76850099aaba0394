"""When an item counts as absent: only if nothing resembles it, at any depth and in any type."""

import re
from collections.abc import Hashable, Iterator, Mapping, Set
from decimal import Decimal
from enum import Enum
from ipaddress import IPv4Address, IPv4Network, IPv6Address, IPv6Network
from numbers import Real
from pathlib import PurePath
from typing import Any
from uuid import UUID

from warden.core.private_values import is_private_name
from warden.outcomes import UsageError
from warden.probes.equality import composed, refuse_unlike_times
from warden.probes.probe import stated

COLLECTIONS = (list, tuple, Set, Mapping)
# The types whose text is the same in Python, Postgres and JSON.
WRITTEN_AS_TEXT = (str, Real, Decimal, UUID, PurePath, IPv4Address, IPv6Address, IPv4Network, IPv6Network)
_TRUTHS = {"true": 1, "t": 1, "false": 0, "f": 0}
_NUMBER = re.compile(r"[-+]?\d+(\.\d*)?([eE][-+]?\d{1,3})?")
_UUID = re.compile(r"(?i)[\da-f]{8}(-?[\da-f]{4}){3}-?[\da-f]{12}")
# Words that are joined into the name of a role, a package or a field. A path, an address or a token is none.
_NAME = re.compile(r"(@[\w.-]+/)?[^\W\d_]++\d{0,3}([-_]+([^\W\d_]++\d{0,3}|\d{1,3})){0,20}")
_WORD_BREAK = re.compile(r"[-_]+|(?<=[a-z\d])(?=[A-Z])")


def refuse_lookalikes(subject: str, found: Any, given: Any) -> None:
    """Raise `UsageError` if `given`, which is no item or key of `found`, is there in another form or never could be."""
    for item in {type(item): item for item in found}.values():
        refuse_unlike_times(f"An item of {subject}", item, given)
    if found and all(item is None for item in found):
        raise UsageError(
            f"{subject} holds only nulls, as it would if a field's name were misspelt.",
            remedy="Check the name. If every item may be null, write lacks(..., exact=True).",
        )
    contents = _Contents(found, _other_names(found, given))
    for part in _parts(given) if found else ():
        if not (part is None or type(part) in contents.types or isinstance(part, COLLECTIONS + WRITTEN_AS_TEXT)):
            raise never_equal(subject, part)
    if contents.has(given):
        raise UsageError(
            f"{subject} has {stated(given)} inside it, though not as an item or key of the same type and shape.",
            remedy="Give one whole item, in the same type. For one field of each, write .jq('map(.id)').lacks(...). "
            "To test for exactly this item, write lacks(..., exact=True).",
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
        return composed(given) == composed(found) or (
            given.lower() == found.lower() and isinstance(_untyped(given), UUID)
        )
    return _untyped(found) == _untyped(given)


def _other_names(found: Any, given: Any) -> set[str]:
    """Return the items or keys that are names of their own though `given` is a part of them, as lodash-es is.

    A list that has a sentence in it holds no names. Nor is password_hash another thing than a password.
    """
    if not isinstance(given, str) or not _NAME.fullmatch(given) or is_private_name(given):
        return set()
    texts = [each for each in found if isinstance(each, str)]
    if isinstance(found, Mapping):
        return {key for key in texts if given in key and _NAME.fullmatch(key.replace(".", "-"))}
    if any(" " in each for each in texts):
        return set()
    return {item for item in texts if given in item and _NAME.fullmatch(item)}


def _unstyled(name: str) -> str:
    """Return what password_hash, passwordHash and Password-Hash share."""
    return name.replace("_", "").replace("-", "").casefold()


class _Contents:
    """Everything inside a list or an object, at any depth, arranged so that it is quick to search."""

    def __init__(self, whole: Any, other_names: Set[str]) -> None:
        self._whole = whole
        self._nested: list[Any] = []
        texts, others = set(), []
        searched = [item for item in whole if not (isinstance(item, str) and item in other_names)]
        for part in list(_parts([*searched, *whole.values()] if isinstance(whole, Mapping) else searched))[1:]:
            if isinstance(part, str):
                texts.add(composed(part))
            elif isinstance(part, COLLECTIONS):
                self._nested.append(part)
            elif part is not None:
                others.append(part)
        self.types = set(map(type, others))
        self._text = "\0".join([*texts, *map(str, others)])
        self._texts = texts
        self._keys_of_texts = set(map(_untyped, texts))
        self._keys_of_others = set(map(_untyped, others))

    def has(self, given: Any) -> bool:
        """Whether anything inside resembles `given`, or one of the several things that it may stand for."""
        if not isinstance(given, COLLECTIONS):
            return self._has_scalar(given)
        is_object = isinstance(self._whole, Mapping)
        if any(resembles(part, given) for part in self._nested):
            return True
        if isinstance(given, Mapping):  # an object's items are its keys, so this can only mean "none of these pairs"
            return is_object and any(resembles(self._whole, {key: given[key]}) for key in given)
        has_shape = any(isinstance(part, list | tuple) and len(part) == len(given) for part in self._nested)
        is_one_item = has_shape and not is_object and not isinstance(given, Set)
        return not is_one_item and any(map(self.has, given))

    def _has_scalar(self, given: Any) -> bool:
        key = _untyped(given)
        if key in self._keys_of_others or (
            isinstance(given, str | UUID) and given and composed(str(given)) in self._text
        ):
            return True
        if isinstance(given, str) and _NAME.fullmatch(given) and self._has_restyled(given):
            return True
        return key in self._keys_of_texts and (isinstance(key, UUID) or not isinstance(given, str))

    def _has_restyled(self, name: str) -> bool:
        """Whether a name is there in another style. The case of a single word matters, except in a key."""
        objects = (part for part in [self._whole, *self._nested] if isinstance(part, Mapping))
        names = self._texts if _WORD_BREAK.search(name) else {str(key) for each in objects for key in each}
        return _unstyled(name) in map(_unstyled, names)


def _parts(value: Any) -> Iterator[Any]:
    """Yield a value, and then every item, key and field in it, at any depth."""
    waiting = [value]
    while waiting:
        yield (part := waiting.pop())
        if not isinstance(part, str | int) and isinstance(part, COLLECTIONS):
            waiting += [*part, *part.values()] if isinstance(part, Mapping) else part


def _untyped(value: Any) -> Hashable:
    """Return a key that 5, 5.0 and "5.00" share, as do True, 1 and "true", or a UUID and its text."""
    if value is None or isinstance(value, int):
        return value
    text = str(value.value if isinstance(value, Enum) else value)
    if _UUID.fullmatch(text):
        return UUID(text)
    if _NUMBER.fullmatch(text):
        return Decimal(text)
    return _TRUTHS.get(text.lower(), text)
