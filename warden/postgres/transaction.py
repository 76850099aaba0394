"""A transaction that is always rolled back, and that may run as another role."""

import json
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import dataclass

import psycopg

from warden.outcomes import Unavailable, UsageError, WardenError
from warden.postgres.connections import (
    Connection,
    Connections,
    Params,
    QueryRow,
    Session,
    close_if_busy,
    current_role,
    read_catalog,
    refuse_change_of_role,
    refuse_settings,
    run_one,
)
from warden.postgres.errors import DatabaseError, is_filtered_by_policy
from warden.postgres.script import Statement, split_statements

_CONTROLS_TRANSACTION = re.compile(r"(begin|start|commit|end|rollback|abort|savepoint|release|prepare transaction)\b")
_DROPS_SETTINGS = re.compile(r"reset all\b|(re)?set (local |session )?transaction_read_only\b")
_RESERVED_SETTINGS = ("role", "session_authorization", "transaction_read_only", "row_security")
_NOT_ALLOWED = "42501"
_UNKNOWN_NAME = ("42P01", "42703", "42883", "3F000")  # of a table, a column, a function, a schema
_HAS_NO_PLAN = re.compile(r"(alter|comment|create|drop|grant|lock|refresh|revoke|truncate)\b")
_COPIES_A_TABLE = re.compile(r'(?is)copy\s+((?:"[^"]*"|[\w$.])+)')
_WRITES = ("INSERT", "UPDATE", "DELETE", "MERGE")
_CHECK_DEFERRED = "set constraints all immediate"
_SAVEPOINT = "savepoint warden"
_UNDO = "rollback to savepoint warden; release savepoint warden"


@dataclass(frozen=True)
class Attempt:
    """How a statement ended: with an error, or with the number of rows that it changed or returned."""

    error: DatabaseError | None = None
    rows: int | None = None  # None for a statement that gives no count, such as TRUNCATE
    is_write: bool = False  # it is an INSERT, an UPDATE, a DELETE or a MERGE


class OpenTransaction(Session):
    """One transaction, or a savepoint within one. Each statement has a savepoint, so an error spoils nothing.

    Attributes:
        role: The role that the plan asked for, or "".
        was_used: Whether anything has run in it.
    """

    def __init__(self, source: Connections, connection: Connection, role: str) -> None:
        self.role = role
        self.was_used = False
        self._source = source
        self._connection = connection
        self._refusal = ""  # why it can't be used now
        self._has_written = False

    @contextmanager
    def reading(self, sql: str = "") -> Iterator[Connection]:
        refuse_settings(sql)
        self._refuse_control(sql)
        with self._savepoint(sql) as connection:
            role = current_role(connection, before="set local transaction_read_only = on;")
            with self._suspended("A transaction runs one query at a time. To loop over rows, use tx.rows."):
                yield connection
            refuse_change_of_role(role, current_role(connection))

    def inspect(self, sql: str, params: Params = None) -> list[QueryRow]:
        with self._savepoint(sql) as connection:
            return read_catalog(connection, sql, params)

    def execute(self, sql: str, params: Params = None) -> list[QueryRow]:
        """Run statements whose effects last until the transaction ends, and return the rows of the last."""
        parsed = self._refuse_control(sql)
        statements = [sql] if params is not None else [each.text for each in parsed]
        rows: list[QueryRow] = []
        with self._savepoint(sql, keep=True) as connection, self._writing():
            role = current_role(connection)
            for statement in statements:
                cursor = run_one(connection, statement, params)
                rows = cursor.fetchall() if cursor.description is not None else []
            refuse_change_of_role(role, current_role(connection))
        self._has_written = True
        return rows

    def attempt(self, sql: str, params: Params = None) -> Attempt:
        """Run one statement, check its deferred constraints, and undo it.

        Raises:
            WardenError: The statement ended for a cause that says nothing of the schema, such as Warden's own guards.
        """
        if len(statements := self._refuse_control(sql)) != 1:
            raise UsageError("Give exactly one statement.", remedy="Run those that prepare it with tx.execute.")
        rows = None
        with self._savepoint(sql) as connection:
            try:
                with self._writing():
                    cursor = run_one(connection, sql, params)
                    rows, is_write = cursor.rowcount, (cursor.statusmessage or "").startswith(_WRITES)
                    connection.execute(_CHECK_DEFERRED)
                return Attempt(rows=rows if rows >= 0 else None, is_write=is_write)
            except psycopg.Error as error:
                if connection.closed or not error.sqlstate or is_filtered_by_policy(error):
                    raise
                refusal = DatabaseError(error, sql)
        if rows is not None:  # it was refused only at the commit, which may be an earlier statement's doing
            self._check_deferred()
        elif refusal.sqlstate == _NOT_ALLOWED and self.role:
            refusal = self._unknown_name(statements[0], params) or refusal
        return Attempt(refusal)

    @contextmanager
    def nested(self, role: str | None, settings: Mapping[str, object]) -> Iterator["OpenTransaction"]:
        """A transaction within this one. It sees this one's writes, and its own are rolled back when it ends."""
        with (
            self._savepoint() as connection,
            self._suspended("An inner transaction is open. Use that one, or move this line after its block."),
            OpenTransaction(self._source, connection, self.role)._entered(role, settings) as inner,
        ):
            yield inner

    @contextmanager
    def _entered(self, role: str | None, settings: Mapping[str, object]) -> Iterator["OpenTransaction"]:
        for name, value in settings.items():
            if name.lower() in _RESERVED_SETTINGS:
                raise UsageError(f"{name} can't be among a transaction's settings.", remedy="For a role, give role=.")
            if value is None:
                raise UsageError(f"The setting {name} is None.", remedy="Give it a value, or leave it out.")
            text = json.dumps(value, default=str) if isinstance(value, bool | dict | list) else str(value)
            self._connection.execute("select set_config(%s, %s, true)", [name, text])
        if role is not None:
            self._become(role)
        try:
            yield self
            if self._has_written and not self._refusal and not self._connection.closed:
                self._check_deferred()
        finally:
            self._refusal = "The transaction has ended. Use it, and its queries, inside its `with` block."

    def _become(self, role: str) -> None:
        become = "select set_config('role', %s, true), set_config('row_security', 'on', true)"
        try:
            self._connection.execute(become, [role])
        except psycopg.errors.InsufficientPrivilege as error:
            raise DatabaseError(error, remedy=f"Grant {role} to the role that Warden connects as.") from None
        if current_role(self._connection) != role:  # Postgres reads "none" as the role that logged in
            raise UsageError(f"There is no role named {role!r}.")
        self.role = role

    def _check_deferred(self) -> None:
        """Raise what a commit would raise, since writes that could not be committed prove nothing."""
        with self._savepoint() as connection:
            try:
                connection.execute(_CHECK_DEFERRED)
            except psycopg.Error as error:
                if not error.sqlstate or connection.closed:
                    raise
                remedy = "What tx.execute wrote could not be committed. To expect that, give the statement to rejects."
                raise DatabaseError(error, remedy=remedy) from None

    def _unknown_name(self, statement: Statement, params: Params) -> DatabaseError | None:
        """A role that may not use a schema is refused even for a misspelt table, so look again without the role.

        The statement is only planned. One that Postgres can't plan is run and undone, where the data may be lost.
        """
        if copied := _COPIES_A_TABLE.match(statement.text):
            sql = f"explain table {copied[1]}"
        elif statement.keywords.startswith("call "):  # an existing procedure gives another error here, and is not run
            sql = f"explain select {statement.text[len('call') :]}"
        elif _HAS_NO_PLAN.match(statement.keywords) and _writable_name(self._source):
            sql = statement.text
        else:
            sql = f"explain {statement.text}"
        with self._savepoint(sql) as connection:
            try:
                connection.execute("set local role none")
                run_one(connection, sql, params)
            except psycopg.Error as error:
                if error.sqlstate in _UNKNOWN_NAME:
                    return DatabaseError(error, sql)
        return None

    def _refuse_control(self, sql: str) -> list[Statement]:
        """Refuse SQL that would end the transaction or drop its settings, and return its statements."""
        statements = list(split_statements(sql))
        for statement in statements:
            if found := _DROPS_SETTINGS.match(statement.keywords):
                raise UsageError(
                    f"{found[0].upper()} can't be used here, since it would drop the transaction's settings.",
                    remedy="For other settings, write `with tx.transaction(settings=...) as inner`.",
                )
            if found := _CONTROLS_TRANSACTION.match(statement.keywords):
                raise UsageError(
                    f"{found[0].upper()} can't be used here, since the transaction is always rolled back.",
                    remedy="For a savepoint, write `with tx.transaction() as inner`.",
                )
        return statements

    @contextmanager
    def _savepoint(self, sql: str = "", *, keep: bool = False) -> Iterator[Connection]:
        """Undo what the block does. With `keep`, undo it only if it raises."""
        if self._refusal:
            raise UsageError(self._refusal)
        self.was_used = True
        ending = _UNDO
        with self._source.explaining(self._connection, sql):
            self._connection.execute(_SAVEPOINT)
            try:
                yield self._connection
                ending = f"release {_SAVEPOINT}" if keep else _UNDO
            finally:
                close_if_busy(self._connection)
                if not self._connection.closed:
                    self._connection.execute(ending)

    @contextmanager
    def _suspended(self, why: str) -> Iterator[None]:
        self._refusal = why
        try:
            yield
        finally:
            if self._refusal == why:
                self._refusal = ""

    @contextmanager
    def _writing(self) -> Iterator[None]:
        try:
            yield
        except psycopg.errors.ReadOnlySqlTransaction:
            if _writable_name(self._source):
                raise
            raise Unavailable(
                f"This statement writes, and {self._source.name} is not a scratch database, so it was not tried.",
                remedy="Run the plan on the throwaway server, or on a database that `scratch` lists.",
                commands=["DATABASE_URL= warden run"],
            ) from None


@contextmanager
def rolled_back(source: Connections, role: str | None, settings: Mapping[str, object]) -> Iterator[OpenTransaction]:
    """Open a transaction on a connection of its own. It may write only to a database whose data may be lost.

    There, plans that run side by side take turns, since their writes could deadlock.
    """
    writable = _writable_name(source)
    with source.turn() if writable else nullcontext(), source.private() as connection:
        try:
            mode = "read write" if writable else "read only"
            connection.execute(
                f"begin {mode}; set local statement_timeout = {source.milliseconds}; set local row_security = off"
            )
            [(reached,)] = connection.execute("select current_database()")
            if writable not in (None, reached):
                raise WardenError(f"{source.name} leads to the database {reached}, which `scratch` does not name.")
            with OpenTransaction(source, connection, "")._entered(role, settings) as transaction:
                yield transaction
        finally:
            with suppress(psycopg.Error):  # so that its locks are gone before the next query
                close_if_busy(connection)
                connection.rollback()


def _writable_name(source: Connections) -> str | None:
    return source.may_write_to or source.scratch_name
