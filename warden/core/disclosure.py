"""Decides what reports may say of a failure, since they are stored and posted.

In a plan that uses a database, any value may be part of a row. So no message of pytest's, Python's or a library's is
stored as it is. A report holds what is written out in the code, what the plan picked out, and the size of the rest.
"""

import ast
import linecache
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import date, time, timedelta
from numbers import Number
from typing import Any
from uuid import UUID

from warden.core import error_messages
from warden.core.fingerprints import of_message
from warden.outcomes import WardenError

SCALARS = (Number, date, time, timedelta, UUID)
_MOST_SELECTED = 10_000  # values of one query
_EXPLANATION = "_warden_explanation"
_STORED = "_warden_stored_message"


@dataclass
class Disclosure:
    """What the running plan's failures may show.

    Attributes:
        plan: The plan's file.
        uses_database: Returns whether the plan does. It is called only for a failure.
        show_locally: Takes each whole message that was cut down, and writes it to no file.
        selected: The small values of the columns that the plan has selected by themselves.
    """

    plan: str
    uses_database: Callable[[], bool]
    show_locally: Callable[[str], object]
    selected: set[object] = field(default_factory=set)


_running: list[Disclosure] = []


@contextmanager
def applying(disclosure: Disclosure) -> Iterator[None]:
    """Apply a plan's rule to the failures in the block."""
    _running.append(disclosure)
    try:
        yield
    finally:
        _running.pop()


def in_force() -> Disclosure | None:
    """Return the running plan's rule, if the plan uses a database."""
    return _running[-1] if _running and _running[-1].uses_database() else None


def note_selected(rows: Sequence[tuple[Any, ...]]) -> None:
    """Let failures show the values of a query of one column, which names its column as `show` does.

    A record, a JSON value or a long text may hold a whole row, and stays hidden.
    """
    if _running and rows and len(rows[0]) == 1:
        _running[-1].selected.update(
            cell
            for (cell,) in rows[:_MOST_SELECTED]
            if isinstance(cell, SCALARS) or (type(cell) is str and error_messages.is_short_and_plain(cell, "@+/:'"))
        )


def explain(error: BaseException, explanation: str) -> None:
    """Give a failed assertion the text that reports hold. The exception's own message stays, for the plan's code."""
    vars(error)[_EXPLANATION] = explanation


def message_of(error: BaseException) -> str:
    """Return an exception's message as reports may hold it.

    One that is cut down ends with a hash of the whole, so that a waiver can still tell two failures apart.
    """
    is_plans_choice = isinstance(error, WardenError) or not isinstance(error, Exception)  # as from `pytest.fail`
    if is_plans_choice or not _running:
        return str(error)
    if _STORED not in vars(error):
        said = str(error)
        if (allowed := _allowed(error, said)) != said:
            if said:
                _running[-1].show_locally(f"{type(error).__name__}: {said}")
                allowed += (
                    f"\nmore: `warden run -s` shows the whole message, which may quote rows ({of_message(said)[0]})"
                )
            said = allowed
        vars(error)[_STORED] = said
    return str(vars(error)[_STORED])


def notes_of(error: BaseException) -> list[str]:
    """Return an exception's notes as reports may hold them. Hypothesis's show inputs that the plan chose, and stay."""
    notes = [str(note) for note in getattr(error, "__notes__", [])]
    if notes and (rule := in_force()) and "hypothesis" not in "".join(linecache.getlines(rule.plan)):
        return [error_messages.known_words_of(note, error, rule.plan) for note in notes]
    return notes


def _allowed(error: BaseException, said: str) -> str:
    plan = _running[-1].plan
    if (from_postgres := error_messages.postgres_message(error, plan)) is not None:
        return from_postgres
    if not in_force():
        return said
    statement = error_messages.failed_statement(error)
    explanation = vars(error).get(_EXPLANATION) or (f"assert {ast.unparse(statement.test)}" if statement else "")
    if not explanation:
        return error_messages.without_values(error, said, plan)
    return f"{error_messages.own_message(error, said, plan)}\n{explanation}".strip()
