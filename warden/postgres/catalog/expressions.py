"""Asks Postgres whether two spellings of a type or an expression mean the same."""

import re
from collections.abc import Iterator
from typing import Any

from warden.postgres.catalog.names import Named, quoted, spellings
from warden.postgres.catalog.parse_trees import parse_trees
from warden.postgres.catalog.types import type_oid
from warden.postgres.connections import Session, run_one
from warden.postgres.script import tokens

_HAS_MODIFIER = re.compile(r'(?i)^[^"]*\(|^\s*interval\s+\w')
_NOW = re.compile(r"""(?i)('[^']*'|"[^"]*")|\bcurrent_timestamp\b(?!\s*\()""")  # the same function, printed apart
# A plan leaves out collations and much of a subquery, and policies and constraints can empty a subquery.
_LOST_IN_A_PLAN = {"select", "values", "table", "collate"}
_OWN_FUNCTIONS = """select proname, bool_or(provolatile = 'i') from pg_proc
                    where proname = any(%s::name[]) and oid >= 16384 group by 1"""  # lower oids are Postgres's own


def is_type(session: Session, spelling: str, oid: int, label: str, modifier: int = -1) -> bool:
    """Whether `spelling` names the type `oid`. A size, as in varchar(20), is compared only if it is given."""
    if spelling == label:
        return True
    if type_oid(session, spelling) != oid:
        return False
    if not _HAS_MODIFIER.search(spelling):
        return True
    result = session.read(f"select null::{spelling}").pgresult  # Postgres has just read it as a type's name
    return result is not None and result.fmod(0) == modifier


def plans_of(session: Session, *queries: str) -> list[dict[str, Any]]:
    """How Postgres would run each query, in which it has resolved names and casts and computed constants.

    Equal plans prove nothing of expressions that are not `is_plain`.
    """
    with session.reading() as connection:
        connection.execute("set local constraint_exclusion = on")
        explained = (run_one(connection, f"explain (verbose, costs off, format json) {query}") for query in queries)
        return [cursor.fetchall()[0][0][0]["Plan"] for cursor in explained]


def same_expression(session: Session, table: Named, stored: str | None, given: str, cast: str = "") -> bool:
    """Whether an expression on a table's columns is the one that Postgres has stored, however it is spelt."""
    if stored is None or stored in (given, f"({given})"):
        return stored is not None
    stored, given = (_NOW.sub(lambda found: found[1] or "now()", each) for each in (stored, given))
    # A row of the table's type gives its columns, with no need for the right to read it.
    rows = f"unnest(null::{table.sql}[]) as {quoted(table.name)}"
    read = plans_of if is_plain(session, f"{stored}\n{given}") else parse_trees
    first, second = read(session, *(f"select ({each}\n){cast and f'::{cast}'} from {rows}" for each in (stored, given)))
    return first == second


def is_plain(session: Session, expression: str) -> bool:
    """Whether an expression's plan keeps all of its meaning: it has no subquery, collation or user's function.

    The planner replaces a call by its result if the function is declared immutable, whether or not it is.
    """
    words = {token[0].lower() for token in tokens(expression)}
    return not words & _LOST_IN_A_PLAN and not _own_functions(session, expression)


def has_folded_call(session: Session, expression: str, column: str) -> bool:
    """Whether the planner would replace a call of a user's function, one that is not given `column`, by its result."""
    is_immutable = _own_functions(session, expression)
    return any(
        is_immutable.get(name) and not {column, "value"} & set(arguments) for name, arguments in _calls(expression)
    )


def is_constant_true(session: Session, condition: str) -> bool:
    """Whether a condition is true whenever it is evaluated. Nothing that has an effect is run."""
    return is_plain(session, condition) and plans_of(session, f"select {condition}")[0]["Output"] == ["true"]


def _own_functions(session: Session, expression: str) -> dict[str, bool]:
    """The users' and extensions' functions that an expression may call, and whether each is declared immutable."""
    called = [name for name, _ in _calls(expression)]
    return dict(session.inspect(_OWN_FUNCTIONS, [called])) if called else {}


def _calls(expression: str) -> Iterator[tuple[str, list[str]]]:
    """Each name that stands before a parenthesis, with the words inside the parenthesis."""
    words = [spellings(token[0])[0] for token in tokens(expression)]
    opened = []
    for place, word in enumerate(words):
        if word == "(":
            opened.append(place)
        elif word == ")" and opened and (start := opened.pop()) and words[start - 1][0] not in "(,'":
            yield words[start - 1], words[start + 1 : place]


def text_literal(text: str) -> str:
    """A text as an SQL literal, whatever standard_conforming_strings is."""
    return "E'" + text.replace("\\", "\\\\").replace("'", "''") + "'"
