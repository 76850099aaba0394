"""Finds a field that a jq expression reads and the JSON lacks. jq takes it for null, so a misspelt one would pass."""

import json
import re
from collections.abc import Iterator
from typing import Any

from warden.data.expressions import Expression
from warden.data.jq import Jq, JqError

_IS_OPTIONAL = re.compile(r'(\.\w+|\."[^"]*"|\.?\[[^\]]*\])*\s*(\?|//)')  # by what follows the rest of its path
_IN_OPTIONAL = re.compile(r"\?(\.\w+)+$")  # by what comes before it


def missing_field(expression: str, document: str) -> str | None:
    """Return a field that the expression reads, with no `?` or `//`, and that no object in the JSON has.

    Example:
        >>> missing_field(".erors | length", '{"errors": [1]}')
        'erors'
        >>> missing_field(".errors | map(.code)", '{"errors": []}')
    """
    try:
        root = json.loads(document, strict=False)
    except (ValueError, RecursionError):  # jq reads more than JSON
        return None
    uses, anywhere = Expression(expression).uses, set(_keys(root))
    optional = {use.key for use in uses if not use.is_read or _IS_OPTIONAL.match(use.after)}
    for use in uses:
        before = expression.removesuffix(use.after)
        known = root if isinstance(root, dict) and before.strip() == f".{use.key}" else anywhere
        if use.key in known or use.key in optional or _IN_OPTIONAL.search(before) or _is_made(use.key, expression):
            continue
        try:  # iterating over null is an error, which shows that the field is reached
            Jq(f"{before}[]{use.after}").one(document.encode(errors="replace"))
        except JqError as error:
            if error.problem.startswith("Cannot iterate over null"):
                return use.key
    return None


def _is_made(key: str, expression: str) -> bool:
    """Whether the expression itself may make an object with this key."""
    return bool(re.search(rf'[{{,]\s*"?{re.escape(key)}"?\s*:|_entries|fromjson|capture', expression))


def _keys(value: Any) -> Iterator[str]:
    unread = [value]
    while unread:
        match unread.pop():
            case dict() as fields:
                yield from fields
                unread += fields.values()
            case list() as items:
                unread += items
