"""Holds each connection of the project's code to the running plan's database, and to its right to write.

Settings, pools and session fixtures outlive a plan in a serial run, but not when plans run apart. So a new connection
that names another plan's database goes to the running plan's, a pool replaces a connection that no longer suits, and
any other connection is adjusted before its next statement. One that can't be adjusted is refused.

The functions are coroutines so that one copy serves every driver. With a blocking driver they never suspend.
"""

import re
from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, Literal
from weakref import finalize

from warden.outcomes import WardenError
from warden.runner.startup._warden_drivers import Client, is_held
from warden.runner.startup._warden_sessions import is_read_only

SessionState = Literal["idle", "in transaction", "unavailable"]  # the last is busy, failed or closed

_SETTING = "default_transaction_read_only"
_IS_SET_BY_HAND = f"select from pg_settings where name = '{_SETTING}' and source = 'session'"
_IS_READ_ONLY_BY_DEFAULT = f"""
    select from pg_db_role_setting, unnest(setconfig) as setting where setting ~* '^{_SETTING}=(on|t|y|1)'
    and setrole in (0, (select oid from pg_roles where rolname = session_user))
    and setdatabase in (0, (select oid from pg_database where datname = current_database()))"""
_HAS_WORK_TO_LOSE = "select where txid_current_if_assigned() is not null or current_user <> session_user"


@dataclass(eq=False)
class PlanDatabase:
    """The database of one plan, among the run's others.

    Attributes:
        name: Its name.
        shared: The name of the database that plans share.
        copies: A pattern that matches the name of any fresh plan's database.
        exists: Returns False until a fresh plan's database has been created.
        may_create_others: Whether tools may create databases for themselves on its server.
        refusal: Why a connection was last refused, until a check has reported it.
    """

    name: str = ""
    shared: str = ""
    copies: str = "(?!)"
    exists: Callable[[], bool] = lambda: True
    may_create_others: bool = False
    refusal: WardenError | None = None

    def is_another_plans(self, name: str) -> bool:
        """Return whether this is the name of one of the run's other databases."""
        return name != self.name and (name == self.shared or bool(re.fullmatch(self.copies, name)))


class Driver(Client, ABC):
    """How to inspect the connections of one driver."""

    @abstractmethod
    def process_id(self, connection: Any) -> int:
        """Return the server's process id, as it was announced on connecting."""

    @abstractmethod
    def state(self, connection: Any) -> SessionState:
        """Return whether the connection can take a statement, and whether it is in a transaction."""

    def has_lost_its_loop(self, connection: Any) -> bool:
        """Return whether the connection belongs to an event loop that has been closed."""
        return False


@dataclass
class _Tracked:
    driver: Driver
    database: str
    opened_in: PlanDatabase
    opened_read_only: bool
    is_left_alone: bool  # it asked for its own access, its database must be kept, or a pooler shares its session
    checked_for: PlanDatabase
    is_adjusted: bool = False
    may_revert: bool = False  # it was adjusted inside a transaction, whose rollback would undo that


_running = PlanDatabase()  # outside a plan, no database is another's
_tracked: dict[int, _Tracked] = {}  # by id, since a subclass of a connection may not be hashable
_uses = 0


@contextmanager
def using(database: PlanDatabase) -> Iterator[None]:
    """Hold the project's connections to this database during the block."""
    global _running
    before, _running = _running, database
    try:
        yield
    finally:
        _running = before


def running_database() -> PlanDatabase:
    """Return the database of the running plan."""
    return _running


def forget(connection: object) -> None:
    """Leave a connection as it is from now on, whichever plan uses it."""
    _tracked.pop(id(connection), None)


def take_refusal() -> WardenError | None:
    """Return the error of a connection that was refused since the last call, even if the plan caught it."""
    refusal, _running.refusal = _running.refusal, None
    return refusal


def uses() -> int:
    """Return how often the project's code has connected or sent a statement."""
    return _uses


async def connect(driver: Driver, open_connection: Callable[[str], Awaitable[Any]], asked: str) -> Any:
    """Open a connection, to the running plan's database if it names another plan's.

    Args:
        driver: The driver.
        open_connection: Connects to the database of the given name, or as the caller asked if the name is empty.
        asked: The caller's arguments, as text.
    """
    global _uses
    _uses += 1
    plan, read_only = _running, is_read_only()
    names_a_copy = any(name != plan.name for name in re.findall(plan.copies, asked))  # which may be gone by now
    connection = await open_connection(plan.name if names_a_copy else "")
    if await _reaches_another_plan(driver, connection, str(driver.place(connection)[-1])):
        await driver.close(connection)
        connection = await open_connection(plan.name)
    database = str(driver.place(connection)[-1])
    is_left_alone = _SETTING in asked or is_held(connection)
    _tracked[id(connection)] = _Tracked(driver, database, plan, read_only, is_left_alone, plan)
    finalize(connection, _tracked.pop, id(connection), None)
    return connection


def is_outdated(connection: object) -> bool:
    """Return whether a pool should replace this connection, which an earlier plan opened."""
    tracked = _tracked.get(id(connection))
    if tracked is None or tracked.opened_in is _running:
        return False
    has_other_access = tracked.is_adjusted or tracked.opened_read_only != is_read_only()
    is_elsewhere = _running.is_another_plans(tracked.database)
    return has_other_access or is_elsewhere or tracked.driver.has_lost_its_loop(connection)


def needs_adjusting(connection: object) -> bool:
    """Return whether to call `adjust` before this connection's next statement. Warden's own never need it."""
    global _uses
    if (tracked := _tracked.get(id(connection))) is None:
        return False
    _uses += 1
    return tracked.checked_for is not _running or tracked.may_revert


async def adjust(connection: Any) -> None:
    """Give a connection that an earlier plan opened the access that a new one would have.

    Raises:
        WardenError: It leads to another plan's database, or its open transaction can't be made to write.
    """
    tracked = _tracked.pop(id(connection), None)  # so that the statements below pass unchecked
    if tracked is None:
        return
    try:
        if await _reaches_another_plan(tracked.driver, connection, tracked.database):
            raise _refuse("This connection was opened before this plan, and leads to another plan's database.")
        state = tracked.driver.state(connection)
        if state == "idle" or (state == "in transaction" and tracked.checked_for is not _running):
            is_set = await _set_access(connection, tracked, is_in_transaction=state != "idle")
            tracked.checked_for, tracked.may_revert = _running, is_set and state != "idle"
    finally:
        _tracked[id(connection)] = tracked


async def _reaches_another_plan(driver: Driver, connection: Any, database: str) -> bool:
    if not _running.is_another_plans(database):
        return False
    if database != _running.shared or not _running.exists() or driver.state(connection) == "unavailable":
        return True
    # Another server may have a database of the same name, but only the run's has this plan's copy.
    return await driver.run(connection, f"select from pg_database where datname = '{_running.name}'")


async def _set_access(connection: Any, tracked: _Tracked, *, is_in_transaction: bool) -> bool:
    """Make the session read-only, or undo that, as the running plan requires. Return whether anything was set."""

    async def run(sql: str) -> bool:
        return await tracked.driver.run(connection, sql)

    read_only = is_read_only()
    has_own_access = any(getattr(connection, name, None) is not None for name in ("read_only", "readonly"))
    if tracked.is_left_alone or has_own_access or (read_only == tracked.opened_read_only and not tracked.is_adjusted):
        return False
    if not tracked.is_adjusted:
        is_pooled = await run(f"select where pg_backend_pid() <> {tracked.driver.process_id(connection)}")
        tracked.is_left_alone = is_pooled or await run(_IS_SET_BY_HAND)
    if tracked.is_left_alone or (not read_only and tracked.opened_read_only and await run(_IS_READ_ONLY_BY_DEFAULT)):
        return False
    if is_in_transaction and read_only:
        await run("set transaction read only")
    elif is_in_transaction and await run("select where current_setting('transaction_read_only')::boolean"):
        if await run(_HAS_WORK_TO_LOSE):
            raise _refuse("This connection is still in a transaction that a read-only plan used, so it can't write.")
        await run("commit and chain")  # Postgres lets only a new transaction start to write
        await run("set transaction read write")
    tracked.is_adjusted = True
    is_as_opened = read_only == tracked.opened_read_only
    await run(f"reset {_SETTING}" if is_as_opened else f"set {_SETTING} = {read_only}")
    return True


def _refuse(problem: str) -> WardenError:
    remedy = 'Open it in a check or in a fixture with scope="module", or take it from a pool for each use.'
    _running.refusal = WardenError(problem, remedy=remedy)
    return _running.refusal
