"""The calls that work both on `db` and inside `db.transaction`."""

import re
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path
from typing import Any

import psycopg

from warden.core import assertions, disclosure
from warden.outcomes import Underpowered, UsageError
from warden.postgres.connections import Params, QueryRow, Session
from warden.postgres.errors import DatabaseError
from warden.postgres.parameters import refuse_empty_lists
from warden.postgres.query import Query
from warden.postgres.transaction import Attempt, OpenTransaction
from warden.probes.catalog.lookup import CatalogLookup
from warden.probes.probe import brief, stated_sql
from warden.probes.rows import Rows
from warden.text import name_list, pluralize


class DatabaseProbes(CatalogLookup, ABC):
    """The probes of a database. Values go in `params`, for `%s` or `%(name)s` in the SQL, and the server binds them."""

    def __init__(self, session: Session, root: Path, update_snapshots: bool) -> None:
        self._session = session
        self._root = root
        self._update_snapshots = update_snapshots

    def query(self, sql: str, params: Params = None) -> Rows:
        """Return the rows of one read-only statement, to assert on or to score.

        A query that a row-level security policy would filter is an error, except in a transaction with a `role`. So is
        one from which a system view hides rows, and one with a parameter that no row could match.

        Args:
            sql: One read-only statement.
            params: Its parameters: a list for `%s`, or a mapping for `%(name)s`.

        Returns:
            The rows. The query runs afresh for each assertion on them.

        Example:
            >>> assert db.query("select 1 where 1 > %s", [2]).is_empty()
        """
        return Rows(self._session, sql, params)

    def value(self, sql: str, params: Params = None) -> Any:
        """Return the one cell of a query's one row, as a plain Python value. It asserts nothing.

        Args:
            sql: One read-only statement.
            params: Its parameters: a list for `%s`, or a mapping for `%(name)s`.

        Returns:
            The cell. NULL is None.

        Raises:
            Failed: The query does not give exactly one row of one column.
            DatabaseError: Postgres refused the SQL.

        Example:
            >>> db.value("select 1 + %s", [2])
            3
        """
        return self.query(sql, params).value.found

    def rows(self, sql: str, params: Params = None) -> list[QueryRow]:
        """Return a query's rows as plain tuples. It asserts nothing.

        Args:
            sql: One read-only statement.
            params: Its parameters: a list for `%s`, or a mapping for `%(name)s`.

        Returns:
            A tuple for each row.

        Raises:
            DatabaseError: Postgres refused the SQL.

        Example:
            >>> db.rows("values (1, 'ann')")
            [(1, 'ann')]
        """
        query = self.query(sql, params)
        rows = query.fetch()
        disclosure.note_fetched(query._sources(), query._fetched_columns, rows)
        return rows

    @contextmanager
    def transaction(
        self, role: str | None = None, settings: Mapping[str, object] | None = None
    ) -> Iterator["Transaction"]:
        """Open a transaction that is always rolled back, and that has the same probes as `db`.

        On the throwaway server or a scratch database it may write, in any plan. Elsewhere it only reads. Inside
        another transaction it is a savepoint, which sees that one's writes.

        Args:
            role: The role to run as. Its policies then apply.
            settings: Settings for its duration, such as {"app.tenant": "north"}. A dict or a list is set as JSON.

        Yields:
            The transaction.

        Raises:
            UsageError: The block never used the transaction, so it checked nothing as that role.
            DatabaseError: What the block wrote breaks a deferred constraint, so it could not have been committed.

        Example:
            >>> with db.transaction(role="pg_monitor", settings={"app.tenant": "north"}) as tx:
            ...     tx.rows("select current_user, current_setting('app.tenant')")
            [('pg_monitor', 'north')]
        """
        with self._begin(role, settings or {}) as opened:
            yield Transaction(opened, self._root, self._update_snapshots)
            if not opened.was_used:
                raise UsageError(
                    "Nothing ran in the transaction. Calls on `db` run outside it, without its role and settings.",
                    remedy="Write `with db.transaction(...) as tx`, and call tx.query in the block.",
                )

    def rejects(
        self,
        sql: str,
        params: Params = None,
        *,
        code: str = "",
        constraint: str = "",
        column: str = "",
        message: str = "",
    ) -> bool:
        """Assert that Postgres refuses a statement with the error that is named, and with no other.

        Deferred constraints are checked too. Whatever the statement does is undone.

        Args:
            sql: One statement.
            params: Its parameters.
            code: The error's SQLSTATE, such as "23505", or its name, such as "unique_violation".
            constraint: The constraint that is violated. Give this, `code`, or both.
            column: The column that the error is about, as in a violation of NOT NULL.
            message: Some text that the error's message has.

        Returns:
            True, so that the call may follow `assert`.

        Raises:
            Failed: Postgres accepted the statement, or refused it with another error.
            Unavailable: It writes, and the database is not a scratch database.

        Example:
            >>> _ = db.execute("create table orders (total int constraint positive check (total > 0))")
            >>> assert db.rejects("insert into orders values (-1)", code="23514", constraint="positive")
        """
        if not code and not constraint:
            raise UsageError(
                "Name the error, or a misspelt table would count as a rejection.",
                remedy='Give code=, such as "23505" or "unique_violation", or constraint=.',
            )
        sqlstate = _sqlstate(code) if code else ""
        attempt = self._attempt(sql, params)
        error = attempt.error
        holds = (
            error is not None
            and sqlstate in ("", error.sqlstate)
            and constraint in ("", error.constraint)
            and column in ("", error.column)
            and message in error.message
        )
        have = _named(error, with_message=not holds or error.is_denial) if error else _accepted(attempt.rows)
        details = {"constraint": constraint, "column": column, "message with": message and repr(message)}
        want = [f"error {_condition(sqlstate)}" if code else "an error", *(f"{k} {v}" for k, v in details.items() if v)]
        assertions.require(holds, _subject(sql), have, ", ".join(want))
        return True

    def accepts(self, sql: str, params: Params = None, *, rows: int | None = None) -> bool:
        """Assert that Postgres accepts a statement, deferred constraints included. Whatever it does is undone.

        Args:
            sql: One statement.
            params: Its parameters.
            rows: How many rows it must change or return. A policy does not refuse an UPDATE or a DELETE of rows that it
                hides, so `rows=0` is how to assert that those are out of reach.

        Returns:
            True, so that the call may follow `assert`.

        Raises:
            Failed: Postgres refused the statement, or it reached another number of rows.
            Underpowered: It is a write that changed no row, and `rows` is not given.
            Unavailable: It writes, and the database is not a scratch database.

        Example:
            >>> _ = db.execute("create table orders (total int check (total > 0))")
            >>> assert db.accepts("insert into orders values (5)", rows=1)
        """
        attempt = self._attempt(sql, params)
        error = attempt.error
        if rows is not None and not error and attempt.rows is None:
            raise UsageError(f"Postgres gives no count of rows for {_subject(sql)}.", remedy="Leave out rows=.")
        if rows is None and attempt.is_write and not attempt.rows:
            raise Underpowered(
                f"{_subject(sql)} changed no row, so no policy or constraint was tried. Load a row that it reaches, "
                "or give rows=0."
            )
        if rows == 0 and not error:
            refuse_empty_lists(sql, params)
            with suppress(DatabaseError):  # planning it is enough to find a parameter that no row could match
                Query(self._session, f"explain {sql}", params).fetch()
        have = _named(error, with_message=True) if error else _accepted(attempt.rows)
        assertions.require(error is None and rows in (None, attempt.rows), _subject(sql), have, _accepted(rows))
        return True

    def matches_snapshot(
        self,
        path: str | Path,
        *,
        schemas: str | Sequence[str] = (),
        ignore: str | Sequence[str] = (),
        owners: bool | None = None,
    ) -> bool:
        """Assert that the schema is as a committed file describes it. Only `--update-snapshots` writes that file.

        Args:
            path: The file, from the project's root.
            schemas: The schemas to compare. The default is all of them.
            ignore: Globs for the names of objects to leave out, such as "events_20*" or "audit.*".
            owners: True compares every owner, and False none. The default leaves out the role that owns the most, since
                it often differs between machines, and compares the others.

        Returns:
            True, so that the call may follow `assert`.

        Raises:
            Failed: They differ. The message lists what was added, removed and changed.
            Pending: There is no file yet, or this run has just written it.

        Example:
            >>> _ = db.execute("create table notes (id int)")
            >>> db.matches_snapshot("schema.snapshot")
            Traceback (most recent call last):
            warden.outcomes.Pending: There is no snapshot at schema.snapshot yet.
            Write one, then review and commit it:
              warden run --update-snapshots
        """
        from warden.postgres.snapshot import describe
        from warden.probes.snapshot import check_snapshot

        chosen = [self.schema(name)._found.name for name in name_list(schemas)]
        description = describe(self._session, chosen or None, name_list(ignore), owners=owners)
        check_snapshot(description, self._root / path, Path(path).as_posix(), update=self._update_snapshots)
        return True

    @abstractmethod
    def _begin(self, role: str | None, settings: Mapping[str, object]) -> AbstractContextManager[OpenTransaction]:
        """Open a transaction, or a savepoint in this one."""

    def _attempt(self, sql: str, params: Params) -> Attempt:
        with self._begin(None, {}) as opened:
            return opened.attempt(sql, params)


class Transaction(DatabaseProbes):
    """A transaction that is always rolled back, as `db.transaction` gives it."""

    _session: OpenTransaction

    def execute(self, sql: str, params: Params = None) -> list[QueryRow]:
        """Run SQL whose effects last until the transaction ends. It asserts nothing.

        Args:
            sql: One statement, or with no `params` several. If one fails, all of them are undone.
            params: Its parameters.

        Returns:
            The rows of the last statement, if it has any.

        Raises:
            DatabaseError: Postgres refused a statement. The transaction can still be used.
            Unavailable: It writes, and the database is not a scratch database.

        Example:
            >>> with db.transaction() as tx:
            ...     tx.execute("create table notes (id int); insert into notes values (1) returning id")
            [(1,)]
            >>> assert db.lacks_table("notes")
        """
        return self._session.execute(sql, params)

    def _begin(self, role: str | None, settings: Mapping[str, object]) -> AbstractContextManager[OpenTransaction]:
        return self._session.nested(role, settings)


def _sqlstate(code: str) -> str:
    try:
        return str(psycopg.errors.lookup(str(code)).sqlstate)
    except KeyError:
        if re.fullmatch(r"[0-9A-Z]{5}", str(code)):  # a function may raise a code of its own
            return str(code)
        raise UsageError(
            f"{code!r} is not a SQLSTATE, such as '23505', or its name, such as 'unique_violation'."
        ) from None


def _condition(sqlstate: str) -> str:
    """A SQLSTATE with its name, if it has one."""
    try:
        name = psycopg.errors.lookup(sqlstate).__name__
    except KeyError:
        return sqlstate
    return f"{sqlstate} ({re.sub(r'(?<=.)(?=[A-Z])', '_', name).lower().rstrip('_')})"


def _named(error: DatabaseError, *, with_message: bool) -> str:
    """Describe a database error by its code and constraint, with its message if that is asked for.

    A function's own message may quote a row, so a pass leaves it out.
    """
    constraint = f", constraint {error.constraint}" if error.constraint else ""
    return f"error {_condition(error.sqlstate)}{constraint}" + (
        f": {brief(disclosure.without_private(error.message))}" if with_message else ""
    )


def _accepted(rows: int | None) -> str:
    return "accepted" if rows is None else f"accepted, for {pluralize(rows, 'row')}"


def _subject(sql: str) -> str:
    return f"`{stated_sql(sql)}`"
