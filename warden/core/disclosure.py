"""Decides what reports may say of a failure, since they are stored and posted.

In a plan that uses a database, any value may be part of a row. So no message of pytest's, Python's or a library's is
stored as it is. A report holds what is written out in the code, what the plan picked out, and the size of the rest.
A secret or a piece of personal data stays out even if the plan picked it out.
"""

import ast
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import date, time, timedelta
from numbers import Number
from typing import Any
from uuid import UUID

from warden.config.redaction import redact, showable
from warden.core import error_messages, private_values
from warden.core.column_sources import ColumnSources
from warden.core.fingerprints import of_message
from warden.core.source_text import source_of
from warden.outcomes import WardenError

SCALARS = (Number, date, time, timedelta, UUID)
SHOWN_CHARACTERS = 400  # of one value or output
_MOST_SELECTED = 10_000  # values of one query
_LARGEST_COUNT = 1000  # a smaller number that equals a private cell is taken to do so by chance
_EXPLANATION = "_warden_explanation"
IDENTIFIER_TYPE = 19  # the OID of `name`, the type in which Postgres's catalog holds the names of its objects
_STORED = "_warden_stored_message"


@dataclass
class Disclosure:
    """What the running plan's failures may show.

    Attributes:
        plan: The plan's file.
        uses_database: Returns whether the plan does. It is called only for a failure.
        show_locally: Takes each whole message that was cut down, and writes it to no file.
        selected: The small values of the columns that the plan has selected by themselves, and of the names
            of tables, columns and the like.
        private: The cells that the plan has fetched from columns with private names.
    """

    plan: str
    uses_database: Callable[[], bool]
    show_locally: Callable[[str], object]
    selected: set[object] = field(default_factory=set)
    private: set[object] = field(default_factory=set)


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


def note_fetched(sources: ColumnSources, columns: Sequence[Any], rows: Sequence[tuple[Any, ...]]) -> None:
    """Note which cells of a query a failure may show wherever they turn up, and which it never may.

    A query of one column names that column, as `show` does. A record, a JSON value or a long text may hold a whole row,
    and stays hidden.

    Args:
        sources: What the query's columns are made from.
        columns: The driver's description of each column.
        rows: The rows.
    """
    for place, column in enumerate(columns if _running else ()):
        name = sources.name_of(column.name, place)
        if column.type_code == IDENTIFIER_TYPE:
            _running[-1].selected.update(row[place] for row in rows[:_MOST_SELECTED])
        elif private_values.is_private_name(name):
            cells = (row[place] for row in rows if isinstance(row[place], (str, bytes, *SCALARS)))
            is_any_type = private_values.is_private_name(name, is_text=False)
            _running[-1].private.update(cell for cell in cells if is_any_type or isinstance(cell, str | bytes))
            if is_any_type:
                continue
        if len(columns) == 1:
            _running[-1].selected.update(
                cell
                for (cell,) in rows[:_MOST_SELECTED]
                if isinstance(cell, SCALARS) or (type(cell) is str and error_messages.is_short_and_plain(cell, "+:'"))
            )


def is_private(value: object, name: str = "") -> bool:
    """Return whether a value is private by its name, by its look, or by the column that the plan fetched it from."""
    return private_values.is_private(value, name) or _is_private_cell(value)


def was_fetched_as_private(value: object) -> bool:
    """Return whether a value, or a part of it at any depth, is a cell that the plan fetched from a private column."""
    if isinstance(value, Mapping):
        value = list(value.items())
    return any(map(was_fetched_as_private, value)) if isinstance(value, list | tuple | set) else _is_private_cell(value)


def _is_private_cell(value: object) -> bool:
    try:
        if not _running or not isinstance(value, (str, bytes, *SCALARS)) or value not in _running[-1].private:
            return False
    except TypeError:  # it has no hash
        return False
    return value != "" and not (isinstance(value, int) and value < _LARGEST_COUNT)


def hides_labels(labels: Iterable[str], column: str) -> bool:
    """Return whether to leave out the values of a column that was taken for labels, and may be another of a table's."""
    return bool(in_force()) and any(
        is_private(label, column) or not error_messages.is_short_and_plain(label, "+:'&()") for label in labels
    )


def explain(error: BaseException, explanation: str, hidden: str = "") -> None:
    """Give a failed assertion the text that reports hold. The exception's own message stays, for the plan's code.

    Args:
        error: The exception.
        explanation: The text.
        hidden: What the text leaves out, to show locally if the exception has no message.
    """
    vars(error)[_EXPLANATION] = explanation, hidden


def withhold(whole: str, heading: str = "") -> str:
    """Show a text locally after its heading, and return the words that tell a report's reader how to see it.

    They end with a hash of the text, so that a waiver can still tell two failures apart.
    """
    if not _running:
        return ""
    _running[-1].show_locally(heading + whole)
    return advice_on(whole)


def advice_on(whole: str) -> str:
    """Return the words that `withhold` does, for a text that was shown locally in another way."""
    return f"`warden run -s` shows what is left out, which may quote rows [{of_message(whole)[0]}]"


def message_of(error: BaseException) -> str:
    """Return an exception's message as reports may hold it. One that is cut down says how to see the whole."""
    is_plans_choice = isinstance(error, WardenError) or not isinstance(error, Exception | SystemExit)  # `pytest.fail`
    if is_plans_choice or not _running:
        return str(error)
    if _STORED not in vars(error):
        said, allowed = str(error), cut_down(error)
        if allowed != said and (whole := said or vars(error).get(_EXPLANATION, ("", ""))[1]):
            allowed += f"\nmore: {withhold(whole, f'{type(error).__name__}: ')}"
        vars(error)[_STORED] = allowed
    return str(vars(error)[_STORED])


def notes_of(error: BaseException) -> list[str]:
    """Return an exception's notes as reports may hold them. Hypothesis's show inputs that the plan chose, and stay."""
    notes = [str(note) for note in getattr(error, "__notes__", [])]
    if not notes or not (rule := in_force()) or "hypothesis" in source_of(rule.plan):
        return notes
    allowed = [error_messages.known_words_of(note, error, rule.plan) for note in notes]
    if allowed != notes:
        advice = withhold("\n".join(notes))
        if message_of(error) == str(error):  # else the message has said so
            allowed.append(f"more: {advice}")
    return allowed


def without_private(text: str) -> str:
    """Return a text from elsewhere, such as a server's reply, less its private parts if the plan uses a database."""
    return private_values.without_private(text, source_of(rule.plan)) if (rule := in_force()) else text


def outputs(**texts: str) -> dict[str, str]:
    """Return what a program printed or a server sent as lines of a failure, with one on how to see what is left out.

    Each is screened before it is shortened, since a cell is known by a header or a name that may be far from it.
    """
    whole = {key: redact(text) for key, text in texts.items()}
    lines = {key: showable(text.strip(), SHOWN_CHARACTERS) for key, text in whole.items()}
    allowed = {key: showable(without_private(text).strip(), SHOWN_CHARACTERS) for key, text in whole.items()}
    return with_advice(allowed, lines)


def with_advice(allowed: dict[str, str], lines: dict[str, str]) -> dict[str, str]:
    """Return the `allowed` form of a failure's lines, with one on how to see the whole if that differs."""
    if allowed != lines and not lines.get("more"):
        allowed["more"] = withhold("\n".join(f"{key}: {text}" for key, text in lines.items() if text))
    return allowed


def cut_down(error: BaseException) -> str:
    """Return what reports may hold of an exception's message, with no word on how to see the rest."""
    said = str(error)
    if not _running:
        return said
    plan = _running[-1].plan
    if (from_postgres := error_messages.postgres_message(error, plan)) is not None:
        return without_private(from_postgres)
    if not in_force():
        return said
    statement = error_messages.failed_statement(error)
    explanation = vars(error).get(_EXPLANATION, [""])[0] or (statement and f"assert {ast.unparse(statement.test)}")
    if not explanation:
        return without_private(error_messages.without_values(error, said, plan))
    return f"{without_private(error_messages.own_message(error, said, plan, is_private))}\n{explanation}".strip()
