"""Turns the driver's errors into Warden's, and leaves out the rows that Postgres quotes in them."""

import re

import psycopg

from warden.core.disclosure import without_private
from warden.outcomes import WardenError

USE_A_TRANSACTION = 'Write: with db.transaction(role="member", settings={"app.tenant": "north"}) as tx: tx.query(...)'
# The SQLSTATE classes whose details hold values from a table: bad data, constraints, and a view's check option.
_QUOTES_ROWS = ("22", "23", "44")
_BAD_DATA = "22"
_QUOTED = re.compile(r'"(.*)"', re.DOTALL)
_KEY_COLUMNS = re.compile(r"Key \(([^=\n]+)\)=\(")  # the names end before the first "=", and the values follow it
_TO_SEE_IT = "To see it, run the statement in psql (`warden run --keep-database` keeps the throwaway)."
_WITHHELD = f"Postgres's DETAIL is withheld, since it can quote a row. {_TO_SEE_IT}"
_PLACE_IN_STATEMENT = re.compile(r"^LINE \d+: .*\n *\^", re.MULTILINE)


class DatabaseError(WardenError):
    """Postgres refused a statement.

    Attributes:
        sqlstate: The five-character code of the error, such as "23505".
        message: Postgres's main message, without the values of any row.
        constraint: The name of the constraint that was violated, or "".
        column: The column that the error is about, or "".
        is_denial: Whether Postgres itself denied access. Its message then says why, and quotes no row.
    """

    def __init__(self, error: psycopg.Error, sql: str = "", *, remedy: str = "") -> None:
        said = error.diag
        self.sqlstate = error.sqlstate or ""
        self.message = main_message(error, sql)
        self.constraint = said.constraint_name or ""
        self.column = said.column_name or ""
        self.is_denial = self.sqlstate == "42501" and not said.context  # a function's own RAISE has a context
        place = _PLACE_IN_STATEMENT.search(str(error)) if said.statement_position else None
        is_cut = self.message != (said.message_primary or str(error))
        lines = [
            f"Postgres refused: {self.message} (SQLSTATE {self.sqlstate})",
            place[0] if place and without_private(place[0]) == place[0] else "",  # an f-string may have put cells there
            detail(error) or (f"The value may be a row's. {_TO_SEE_IT}" if is_cut else ""),
        ]
        text, hint = "\n".join(filter(None, lines)), said.message_hint or ""
        if said.source_function == "exec_stmt_raise":  # a function's own RAISE often quotes a row
            text, hint = without_private(text), without_private(hint)
        super().__init__(text, remedy=remedy or hint)


def main_message(error: psycopg.Error, sql: str = "") -> str:
    """Postgres's main message. A bad value that it quotes is left out, unless `sql` spells it out."""
    message = error.diag.message_primary or str(error)
    if (error.sqlstate or "").startswith(_BAD_DATA):
        return _QUOTED.sub(lambda quoted: quoted[0] if quoted[1] in sql else "[a value]", message)
    return message


def detail(error: psycopg.Error) -> str:
    """Postgres's further detail. If it may quote a row, only a key's columns and how to see the rest."""
    said = error.diag.message_detail or ""
    if not said or not (error.sqlstate or "").startswith(_QUOTES_ROWS):
        return said
    key = _KEY_COLUMNS.match(said)
    return f"The key is ({key[1]}). {_WITHHELD}" if key else _WITHHELD


def is_filtered_by_policy(error: psycopg.Error) -> bool:
    """Whether `row_security = off` stopped the statement. A missing privilege has the same SQLSTATE."""
    return error.diag.source_function == "check_enable_rls"


def explain(error: psycopg.Error, sql: str = "") -> WardenError:
    """The error to show for one that the driver raised while it ran `sql`."""
    if not error.sqlstate:
        return WardenError(f"Bad query: {error}")
    if is_filtered_by_policy(error):
        remedy = (
            "A policy would hide rows from this query, so it gives no verdict. To check every row, connect as a role "
            "that has BYPASSRLS (ALTER ROLE name BYPASSRLS). To check what one role sees, ask for that role: "
            'with db.transaction(role="member") as tx: tx.query(...)'
        )
        return DatabaseError(error, sql, remedy=remedy)
    return DatabaseError(error, sql)
