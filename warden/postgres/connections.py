"""Runs SQL: read-only unless the plan is destructive, with the driver's errors turned into outcomes."""

import os
import re
import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any

import psycopg
from psycopg.conninfo import conninfo_to_dict
from psycopg.pq import TransactionStatus

from warden.outcomes import Unavailable, UsageError, WardenError
from warden.postgres.address import inherited_options
from warden.postgres.errors import USE_A_TRANSACTION, DatabaseError, explain
from warden.postgres.script import split_statements, tokens

Params = Sequence[Any] | Mapping[str, Any] | None
QueryRow = tuple[Any, ...]
Connection = psycopg.Connection[QueryRow]

CONNECT_SECONDS = 10
_TURN = int.from_bytes(b"wardentx")  # the key of an advisory lock
_FORMAT_VARIABLES = ("PGTZ", "PGDATESTYLE")  # libpq sends them as it connects
_SETS = re.compile(r"(set|select (pg_catalog )?set_config)\b")
_SETS_FOR_THE_SESSION = re.compile(r"(?i)set\s+(?!local\b)(session\s+)?+\w++(?!\s*\.)")  # one of Postgres's own
DECLARE_DESTRUCTIVE = (
    "A query only reads. To write and roll back, use tx.execute inside `with db.transaction() as tx`. "
    "To write and commit, use db.execute in a plan with warden.Plan(destructive=True)."
)


def connect(url: str, **defaults: Any) -> Connection:
    """Open a connection in autocommit mode that works through a pooler. What `url` sets wins over `defaults`."""
    settings: dict[str, Any] = {"connect_timeout": CONNECT_SECONDS, **defaults, **conninfo_to_dict(url)}
    settings["client_encoding"] = "utf8"
    own_connect = getattr(psycopg.connect, "unguarded", psycopg.connect)  # the guard is for the project's code
    connection: Connection = own_connect(autocommit=True, prepare_threshold=None, **settings)
    return connection


class ConnectionRejected(Unavailable):
    """The server answers, and refuses this user or database."""


class Session(ABC):
    """Somewhere to run SQL: a plan's connections, or one open transaction."""

    @abstractmethod
    def reading(self, sql: str = "") -> AbstractContextManager[Connection]:
        """A connection that Postgres holds read-only, on which to send `sql` by the extended protocol.

        What the statement sets ends with the block. Since that would go unnoticed, setting anything is an error.
        """

    @abstractmethod
    def inspect(self, sql: str, params: Params = None) -> list[QueryRow]:
        """Run one of Warden's own queries of the catalog, in one round trip."""

    @abstractmethod
    def execute(self, sql: str, params: Params = None) -> list[QueryRow]:
        """Run SQL that may write, and return its rows, if it has any."""

    def fetch(self, sql: str, params: Params = None) -> tuple[list[psycopg.Column], list[QueryRow]]:
        """Run one read-only statement, and return its columns and rows."""
        cursor = self.read(sql, params)
        return cursor.description or [], cursor.fetchall()

    def read(self, sql: str, params: Params = None) -> psycopg.Cursor[QueryRow]:
        """Run one read-only statement, and return the cursor that holds its result."""
        with self.reading(sql) as connection:
            cursor = run_one(connection, sql, params)
            if cursor.description is None:
                raise WardenError("This statement returns no rows, so it was rolled back.", remedy=DECLARE_DESTRUCTIVE)
            return cursor


def run_one(connection: Connection, sql: str, params: Params = None) -> psycopg.Cursor[QueryRow]:
    """Send SQL by the extended protocol, under which Postgres refuses more than one statement."""
    with connection.pipeline():
        return connection.execute(sql, params)


def read_catalog(connection: Connection, sql: str, params: Params = None) -> list[QueryRow]:
    """Send Warden's own statements as one message, so that they share a transaction, and return the last one's rows.

    The planner overestimates queries of the catalog, and compiling one takes far longer than running it.
    """
    cursor = psycopg.ClientCursor(connection).execute(f"set local jit = off; {sql}", params)
    while cursor.nextset():
        pass
    return cursor.fetchall()


def current_role(connection: Connection, *, before: str = "", after: str = "") -> str:
    """The role that statements run as. The SQL in `before` and `after` goes in the same round trip."""
    cursor = connection.execute(f"{before} select current_user; {after}")
    while cursor.description is None:
        cursor.nextset()
    return str(cursor.fetchall()[0][0])


def close_if_busy(connection: Connection) -> None:
    """Cancel a statement that an interruption left running, and close its connection."""
    if connection.info.transaction_status == TransactionStatus.ACTIVE:
        connection.cancel_safe(timeout=1)
        connection.close()


def refuse_settings(sql: str) -> None:
    """Raise `UsageError` for a query that is a SET or calls set_config, whose effect would be lost before the next."""
    if "set_config" in sql.lower() or sql.lstrip()[:3].lower() == "set":
        words = [token[0].lower().strip('"') for token in tokens(sql)]
        if words[:1] == ["set"] or ("set_config", "(") in pairwise(words):
            raise UsageError("What a query sets is lost before the next one.", remedy=USE_A_TRANSACTION)


def _refuse_lone_settings(sql: str) -> None:
    """Raise `UsageError` for SQL that only sets something, if later calls would run without it.

    SET LOCAL ends with the call, and a custom setting would not reach `db.transaction`, which has its own connection.
    """
    is_lost = False
    for statement in split_statements(sql):
        if _SETS.match(statement.keywords):
            is_lost |= not _SETS_FOR_THE_SESSION.match(statement.text)
        elif not statement.keywords.startswith(("begin", "start transaction", "commit", "end")):
            return
    if is_lost:
        raise UsageError(
            "This SQL only sets something, which later calls would run without.",
            remedy=f"To write with it, send it in the same call as the write. {USE_A_TRANSACTION}",
        )


def refuse_change_of_role(before: str, after: str) -> None:
    """Raise `UsageError` if a statement changed the role, since later queries would not run as that role."""
    if before != after:
        raise UsageError(
            f"The SQL became the role {after}, but later queries run as {before}.", remedy=USE_A_TRANSACTION
        )


@dataclass
class Connections(Session):
    """One plan's connections to one database. They open on first use, and none is handed out."""

    url: str = field(repr=False)
    name: str = "the database"
    mend: str = ""  # what to do when it doesn't answer
    start: Callable[[], None] = lambda: None
    may_write_to: str | None = None  # the database's name, in a destructive plan
    scratch_name: str | None = None  # the database's name, if its data may be lost
    is_throwaway: bool = False  # every database of the server may be lost
    seconds: float = 0  # no query outlives this, even if Warden is killed; 0 for no limit
    options: str = field(default_factory=inherited_options)
    server_version: str = field(default="", init=False)
    has_only_inspected: bool = field(default=True, init=False)  # no SQL but Warden's own has left anything behind
    _formats: list[str | None] = field(default_factory=lambda: list(map(os.getenv, _FORMAT_VARIABLES)), init=False)
    _idle: list[Connection] = field(default_factory=list, init=False)
    _down: str = field(default="", init=False)
    _turn: ExitStack = field(default_factory=ExitStack, init=False)
    _turn_holders: int = field(default=0, init=False)
    _counting: threading.Lock = field(default_factory=threading.Lock, init=False)

    @contextmanager
    def reading(self, sql: str = "") -> Iterator[Connection]:
        # psycopg's own `read_only` lets `commit; delete ...` through, which the extended protocol refuses, and
        # `set transaction read write`, which Postgres refuses once the transaction has run a query.
        # With row_security off, a query that a policy would filter is an error.
        refuse_settings(sql)
        self.has_only_inspected = False
        with self._borrowed(sql) as connection:
            settings = f"set local statement_timeout = {self.milliseconds}; set local row_security = off"
            role = current_role(connection, before=f"begin read only; {settings};")
            yield connection
            refuse_change_of_role(role, current_role(connection, after="rollback"))

    def inspect(self, sql: str, params: Params = None) -> list[QueryRow]:
        with self._borrowed(sql) as connection:
            guards = f"set transaction read only; set local statement_timeout = {self.milliseconds}"
            return read_catalog(connection, f"{guards}; {sql}", params)

    def execute(self, sql: str, params: Params = None) -> list[QueryRow]:
        if self.may_write_to is None:
            return self.fetch(sql, params)[1]
        _refuse_lone_settings(sql)
        self.has_only_inspected = False
        with self._borrowed(sql) as connection:
            role = current_role(connection)
            cursor = connection.execute(sql, params)
            if connection.info.transaction_status != TransactionStatus.IDLE:
                raise WardenError("The SQL left a transaction open, so it was rolled back. Commit in the same call.")
            rows = cursor.fetchall() if cursor.description is not None else []
            while cursor.nextset():
                rows = cursor.fetchall() if cursor.description is not None else rows
            if (became := current_role(connection)) != role:
                connection.close()
                refuse_change_of_role(role, became)
            return rows

    @contextmanager
    def private(self) -> Iterator[Connection]:
        """A new connection in autocommit. It is closed afterwards, so nothing that was set on it lingers."""
        with closing(self._connect()) as connection, self.explaining(connection):
            yield connection

    @contextmanager
    def session(self) -> Iterator[Connection]:
        """A new connection in autocommit, for a script. It is closed afterwards, so nothing that it sets lingers."""
        if self.may_write_to is None:
            raise WardenError(f"A script may write. {DECLARE_DESTRUCTIVE}")
        with self.private() as connection:
            yield connection

    @contextmanager
    def turn(self) -> Iterator[None]:
        """Wait until no other plan has its turn at this database, and keep it. One plan's blocks share a turn."""
        with self._counting:
            if not self._turn_holders:
                with ExitStack() as held:
                    held.enter_context(self._borrowed()).execute(
                        "begin isolation level read committed; set local idle_in_transaction_session_timeout = 0; "
                        f"set local lock_timeout = 0; set local statement_timeout = {self.milliseconds}; "
                        f"select pg_advisory_xact_lock({_TURN})"
                    )
                    self._turn = held.pop_all()
            self._turn_holders += 1
        try:
            yield
        finally:
            with self._counting:
                self._turn_holders -= 1
                if not self._turn_holders:
                    self._turn.close()

    def take_over(self, earlier: "Connections") -> None:
        """Use the idle connections of an earlier plan, if they were made in the same way and still answer."""
        is_alike = (earlier.url, earlier.options, earlier._formats) == (self.url, self.options, self._formats)
        while is_alike and earlier._idle:
            connection = earlier._idle.pop()
            try:
                connection.execute("")
            except psycopg.Error:
                connection.close()
            else:
                self._idle.append(connection)
                self.server_version = earlier.server_version

    def close(self) -> None:
        """Close the idle connections. A later query opens a new one."""
        while self._idle:
            self._idle.pop().close()

    @contextmanager
    def _borrowed(self, sql: str = "") -> Iterator[Connection]:
        try:
            connection = self._idle.pop()
        except IndexError:
            connection = self._connect()
        try:
            with self.explaining(connection, sql):
                yield connection
        finally:
            if connection.pgconn.transaction_status != TransactionStatus.IDLE:
                with suppress(psycopg.Error):
                    close_if_busy(connection)
                    connection.rollback()
            if not connection.closed:
                self._idle.append(connection)

    def _connect(self) -> Connection:
        if self._down:  # don't wait out the same time-out once for every check
            raise Unavailable(self._down, remedy=self.mend)
        self.start()
        try:
            connection = connect(self.url, application_name="warden", options=self.options)
        except psycopg.Error as error:
            raise self._explain_refusal(error) from None
        self.server_version = connection.info.parameter_status("server_version") or ""
        if self.may_write_to is not None:
            setup = "select current_database(), set_config('statement_timeout', %s, false)"
            [(reached, _)] = connection.execute(setup, [str(self.milliseconds)])
            if reached != self.may_write_to:
                connection.close()
                raise WardenError(f"{self.name} leads to the database {reached}, which `scratch` does not name.")
        return connection

    def _explain_refusal(self, error: psycopg.Error) -> Unavailable:
        cause = str(error).partition("\n")[0].removeprefix("connection failed: ")
        problem = f"Can't connect to {self.name}: {cause}"
        self._down = problem if isinstance(error, psycopg.errors.ConnectionTimeout) else ""
        # libpq gives no SQLSTATE for a failed connection, only the server's severity.
        return (ConnectionRejected if "FATAL" in cause else Unavailable)(problem, remedy=self.mend)

    @property
    def milliseconds(self) -> int:
        """The time limit of a statement. 0 is no limit."""
        return min(int(self.seconds * 1000 + 1000), 2**31 - 1) if self.seconds else 0

    @contextmanager
    def explaining(self, connection: Connection, sql: str = "") -> Iterator[None]:
        """Turn the driver's errors in the block into outcomes."""
        try:
            yield
        except psycopg.Error as error:
            if connection.closed:
                raise Unavailable(f"Lost the connection to {self.name}: {error}", remedy=self.mend) from None
            if isinstance(error, psycopg.errors.ReadOnlySqlTransaction):
                raise DatabaseError(error, remedy=DECLARE_DESTRUCTIVE) from None
            raise explain(error, sql) from None
