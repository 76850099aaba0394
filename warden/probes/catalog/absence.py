"""The one rule by which every `lacks_` call tells an absent object from a slip in its name."""

import re
from collections.abc import Sequence

from warden.core import assertions
from warden.outcomes import UsageError
from warden.text import truncated_list

_PATTERN_OR_LIST = re.compile(r"[*%?,;]")


def refuse_pattern(noun: str, name: str) -> None:
    """Raise `UsageError` unless `name` is one name. Read as a name, a pattern or a list is always absent."""
    if not isinstance(name, str) or not name.strip() or ('"' not in name and _PATTERN_OR_LIST.search(name)):
        raise UsageError(
            f"{name!r} is not the name of a {noun}.",
            remedy="Give one name, not a pattern or a list. If it is a name, put it in double quotes.",
        )


def require_absent(noun: str, subject: str, same: Sequence[str], similar: Sequence[str], exact: str) -> None:
    """Assert that an object does not exist, unless its name may be a slip.

    Args:
        noun: The kind of object.
        subject: What the record calls the assertion.
        same: The objects that have the name.
        similar: The objects that the name may have been meant for.
        exact: How to write the name so that it can mean nothing else.

    Raises:
        Failed: An object has the name.
        UsageError: None has, but there is a similar one.
    """
    want = f"no such {noun}"
    if same:
        raise assertions.failed(subject, f"it exists, as {truncated_list(same)}", want)
    if similar:
        raise UsageError(
            f"There is no {subject}, but {truncated_list(similar)} exists, and may be meant.",
            remedy=f"If it is not, write the name exactly, with double quotes: '{exact}'.",
        )
    assertions.held(subject, want, want)
