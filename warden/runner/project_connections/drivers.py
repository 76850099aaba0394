"""Passes the connections and statements of psycopg, psycopg2, asyncpg and pg8000 through `tracking`."""

import inspect
from collections.abc import Callable, Iterable
from functools import cache, wraps
from operator import attrgetter
from typing import Any

from warden.runner.project_connections import tracking
from warden.runner.project_connections.tracking import Driver, SessionState
from warden.runner.startup._warden_drivers import (
    AsyncpgClient,
    Pg8000Client,
    Psycopg2Client,
    finish,
    guard_drivers,
    on_import,
)

_LIBPQ_STATES: dict[int, SessionState] = {0: "idle", 2: "in transaction"}
_PG8000_STATES: dict[bytes | None, SessionState] = {None: "idle", b"I": "idle", b"T": "in transaction"}
_ASYNCPG_STATEMENTS = ("execute", "fetch", "prepare", "explain", "copy_")  # how its methods' names start


def track_drivers() -> None:
    """Track each driver's connections from when the project's code imports it. No driver is imported here."""
    guard_drivers()  # first, as it keeps psycopg's own `connect` for Warden
    patches = {"asyncpg": _asyncpg, "pg8000": _pg8000, "psycopg": _psycopg, "psycopg2": _psycopg2}
    on_import("tracked connections", patches)


def _tracking_connect(driver: Driver, connect: Any, keyword: str) -> Any:
    """Wrap a function that returns a new connection, and takes the database's name as `keyword`."""
    is_async = inspect.iscoroutinefunction(connect)

    async def connect_async(*arguments: Any, **settings: Any) -> Any:
        async def open_connection(database: str) -> Any:
            others = {key: value for key, value in settings.items() if key not in ("database", "dbname")}
            opened = connect(*arguments, **({**others, keyword: database} if database else settings))
            return await opened if is_async else opened

        return await tracking.connect(driver, open_connection, repr((arguments, settings)))

    def connect_blocking(*arguments: Any, **settings: Any) -> Any:
        return finish(connect_async(*arguments, **settings))

    return wraps(connect)(connect_async if is_async else connect_blocking)


def _adjusting_first(method: Any, connection_of: Callable[[Any], Any]) -> Any:
    def blocking(self: Any, /, *arguments: Any, **options: Any) -> Any:
        if tracking.needs_adjusting(connection := connection_of(self)):
            finish(tracking.adjust(connection))
        return method(self, *arguments, **options)

    async def coroutine(self: Any, /, *arguments: Any, **options: Any) -> Any:
        if tracking.needs_adjusting(connection := connection_of(self)):
            await tracking.adjust(connection)
        return await method(self, *arguments, **options)

    return wraps(method)(coroutine if inspect.iscoroutinefunction(method) else blocking)


def _adjust_before(kind: type, names: Iterable[str], connection_of: Callable[[Any], Any] = lambda own: own) -> None:
    for name in names:
        setattr(kind, name, _adjusting_first(getattr(kind, name), connection_of))


class _Psycopg(Driver):
    def process_id(self, connection: Any) -> int:
        return int(connection.info.backend_pid)

    def state(self, connection: Any) -> SessionState:
        if connection.closed or connection.pgconn.pipeline_status:
            return "unavailable"
        return _LIBPQ_STATES.get(connection.pgconn.transaction_status, "unavailable")


def _psycopg(psycopg: Any) -> None:
    for kind in (psycopg.Connection, psycopg.AsyncConnection):
        kind.connect = classmethod(_tracking_connect(_Psycopg(), kind.connect.__func__, "dbname"))
        _adjust_before(kind, ["transaction", "pipeline", "tpc_begin"])
    _adjust_before(psycopg.BaseConnection, ["_start_query"])  # every kind of cursor calls it
    psycopg.connect = psycopg.Connection.connect


class _Psycopg2(Psycopg2Client, Driver):
    def process_id(self, connection: Any) -> int:
        return int(connection.info.backend_pid)

    def state(self, connection: Any) -> SessionState:
        if connection.closed or connection.async_:
            return "unavailable"
        return _LIBPQ_STATES.get(connection.info.transaction_status, "unavailable")


def _psycopg2(psycopg2: Any) -> None:
    """Its classes are written in C and can't be patched, so connections and cursors get subclasses of them."""
    plain_connection, plain_cursor, connect = (
        psycopg2.extensions.connection,
        psycopg2.extensions.cursor,
        psycopg2.connect,
    )

    def subclass(kind: type, *mixins: type) -> type:
        return type(kind.__name__, (kind, *mixins), {"__module__": kind.__module__, "__doc__": kind.__doc__})

    @cache
    def cursor_class(kind: type) -> type:
        checked = subclass(kind)
        statements = ["execute", "executemany", "callproc", "copy_from", "copy_to", "copy_expert"]
        _adjust_before(checked, statements, attrgetter("connection"))
        return checked

    @cache
    def connection_class(kind: type) -> type:
        def cursor(self: Any, name: Any = None, cursor_factory: Any = None, *arguments: Any, **options: Any) -> Any:
            factory = cursor_factory or self.cursor_factory or plain_cursor
            factory = cursor_class(factory) if isinstance(factory, type) else factory
            return plain_connection.cursor(self, name, factory, *arguments, **options)

        if kind is not plain_connection:
            return subclass(kind, connection_class(plain_connection))  # last, as `kind` may choose the cursor
        checked = subclass(kind)
        checked.cursor = wraps(kind.cursor)(cursor)  # type: ignore[attr-defined]
        _adjust_before(checked, ["lobject"])
        return checked

    @wraps(connect)
    def connect_checked(dsn: Any = None, connection_factory: Any = None, *arguments: Any, **settings: Any) -> Any:
        factory = connection_factory or plain_connection
        return connect(dsn, connection_class(factory) if isinstance(factory, type) else factory, *arguments, **settings)

    psycopg2.connect = _tracking_connect(_Psycopg2(), connect_checked, "dbname")


class _Asyncpg(AsyncpgClient, Driver):
    def process_id(self, connection: Any) -> int:
        return int(connection.get_server_pid())

    def state(self, connection: Any) -> SessionState:
        if connection.is_closed():
            return "unavailable"
        return "in transaction" if connection.is_in_transaction() else "idle"

    def has_lost_its_loop(self, connection: Any) -> bool:
        return bool(connection._loop.is_closed())


def _asyncpg(asyncpg: Any) -> None:
    def statements(kind: type) -> list[str]:
        return [name for name in vars(kind) if name.startswith(_ASYNCPG_STATEMENTS)]

    prepared = asyncpg.prepared_stmt.PreparedStatement
    asyncpg.connect = asyncpg.connection.connect = _tracking_connect(_Asyncpg(), asyncpg.connect, "database")
    _adjust_before(asyncpg.Connection, statements(asyncpg.Connection))
    _adjust_before(prepared, statements(prepared), attrgetter("_connection"))


class _Pg8000(Pg8000Client, Driver):
    def process_id(self, connection: Any) -> int:
        return int.from_bytes(connection._backend_key_data[:4], signed=True)

    def state(self, connection: Any) -> SessionState:
        return _PG8000_STATES.get(connection._transaction_status, "unavailable") if connection._sock else "unavailable"


def _pg8000(pg8000: Any) -> None:
    kind = pg8000.core.CoreConnection
    start = kind.__init__

    def connect(connection: Any, **settings: Any) -> Any:
        start(connection, **settings)
        return connection

    connect_tracked, positions = _tracking_connect(_Pg8000(), connect, "database"), inspect.signature(start)

    @wraps(start)
    def start_tracked(connection: Any, *arguments: Any, **settings: Any) -> None:
        _, *named = positions.bind(connection, *arguments, **settings).arguments.items()
        connect_tracked(connection, **dict(named))

    kind.__init__ = start_tracked
    _adjust_before(kind, ["execute_simple", "execute_unnamed", "execute_named", "prepare_statement"])
