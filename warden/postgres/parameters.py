"""Refuses a query's parameters if they are bound in a way that no row could match."""

import re
from collections.abc import Iterator, Mapping
from enum import Enum
from typing import Any

from warden.outcomes import UsageError
from warden.postgres.connections import Connection, Params
from warden.postgres.empty_lists import ignores_rows
from warden.postgres.null_parameters import PLACEHOLDER, compares_with_null

_CONTEXT = 40  # how many characters before a placeholder are read
_OPENS_A_LIST = re.compile(r"(?i)\bin\s*\(\s*\Z")
_ANY_IS_TEXT = "select bool_or(typcategory = 'S') from pg_catalog.pg_type where oid = any(%s::oid[])"
_USE_ANY = "For several values, write `= any(%s)` or `<> all(%s)`, and give a list."


def refuse_unmatchable(connection: Connection, sql: str, params: Params) -> None:
    """Raise `UsageError` for a parameter that no row could match. `sql` must be the last statement that was sent."""
    placeholders = [each for each in PLACEHOLDER.finditer(sql) if each[0] != "%%"] if params else []
    if isinstance(params, Mapping):
        uses = [params[each["name"]] for each in placeholders]
        bound = [params[name] for name in dict.fromkeys(each["name"] for each in placeholders)]
    else:
        uses = bound = list(params or ())
    if compares_with_null(sql, uses):
        raise UsageError(
            "A condition compares with NULL, None or a list with a None in it, and so matches nothing.",
            remedy="Give a value, or write `is null` or `is not distinct from %s`. For an optional filter, write "
            "`(%(role)s::text is null or role = %(role)s)`.",
        )
    for placeholder, value in zip(placeholders, uses, strict=True):
        _refuse_use(sql, placeholder, value)
    if places := [place for place, value in enumerate(bound) if isinstance(value, list | tuple)]:
        described = connection.pgconn.describe_prepared(b"")  # the types that Postgres took the parameters for
        types = [described.param_type(place) for place in places if place < described.nparams]
        if connection.execute(_ANY_IS_TEXT, [types]).fetchall() == [(True,)]:
            raise UsageError(
                "A list or a tuple is bound where the SQL takes one text, so it matches nothing.", remedy=_USE_ANY
            )


def refuse_empty_lists(sql: str, params: Params) -> None:
    """Raise `UsageError` if an empty list keeps every row out of a statement, as it does in `id = any(%s)`."""
    if isinstance(params, Mapping):
        params = [params.get(each["name"]) for each in PLACEHOLDER.finditer(sql) if each[0] != "%%"]
    if ignores_rows(sql, params or ()):
        raise UsageError(
            "A parameter is an empty list, so the answer would be the same whatever the tables hold.",
            remedy="Give at least one value. If the list may be empty, run the query only when it isn't.",
        )


def _refuse_use(sql: str, placeholder: re.Match[str], value: Any) -> None:
    before = sql[max(placeholder.start() - _CONTEXT, 0) : placeholder.start()]
    if member := next(_ambiguous_members(value), None):
        raise UsageError(
            f"{member} would be sent as its name, and the column may hold its value.",
            remedy=f"Give {member}.value or {member}.name.",
        )
    if (
        isinstance(value, str)
        and "," in value
        and _OPENS_A_LIST.search(before)
        and sql.startswith(")", placeholder.end())
    ):
        raise UsageError("`in (%s)` takes the whole text as one value, commas included.", remedy=_USE_ANY)


def _ambiguous_members(value: Any) -> Iterator[str]:
    """Yield the members of plain enums whose name and value are different texts. A list's items share one type."""
    if isinstance(value, list | tuple):
        for item in value[:1]:
            yield from _ambiguous_members(item)
    elif isinstance(value, Enum) and not isinstance(value, str):
        is_ambiguous = isinstance(value.value, str) and value.value != value.name
        yield from [f"{type(value).__name__}.{value.name}"] if is_ambiguous else []
