"""Applies the rule in `_warden_sessions` to Python's Postgres drivers.

A driver first connects as it was asked to, since only it knows where its arguments lead. If that database must be kept,
it connects again, read-only. The steps are a coroutine so that one copy serves every driver.

`sitecustomize` imports this by its bare name in each Python that a plan starts, so the same limits apply to it.
"""

from __future__ import annotations

import os
import sys
from collections.abc import Awaitable, Callable, Coroutine, Mapping
from contextlib import suppress
from functools import wraps
from importlib.machinery import ModuleSpec, SourceFileLoader

TYPE_CHECKING = False  # importing `typing` would slow every start
if TYPE_CHECKING:
    from typing import Any

if TYPE_CHECKING or __package__:
    from warden.runner.startup import _warden_sessions as sessions
else:
    import _warden_sessions as sessions

_held: set[int] = set()  # by id, since a subclass of a connection may not be hashable
_test_databases: set[tuple[str, object, str]] = set()  # the host, port and name of each that a test tool has made


def guard_drivers() -> None:
    """Guard each driver when the project's code imports it. No driver is imported here."""
    drivers = {
        "asyncpg": _guard_asyncpg,
        "pg8000": _guard_pg8000,
        "psycopg": _guard_psycopg,
        "psycopg2": _guard_psycopg2,
    }
    on_import("read-only sessions", {**drivers, "sqlalchemy.dialects.postgresql.base": _guard_sqlalchemy})


def on_import(purpose: str, patches: Mapping[str, Callable[[Any], None]]) -> None:
    """Patch each of some modules as soon as it has loaded, or now if it has loaded already.

    Args:
        purpose: What the patches are for. A second call with the same purpose does nothing.
        patches: The function that takes each module, by the module's full name.
    """
    if any(getattr(finder, "warden_purpose", None) == purpose for finder in sys.meta_path):
        return
    finder = _PatchingFinder(purpose, patches)
    sys.meta_path.insert(0, finder)
    for name in patches:
        if name in sys.modules:
            finder.patch(name, sys.modules[name])


def finish(coroutine: Coroutine[Any, Any, Any]) -> Any:
    """Return the result of a coroutine that never suspends."""
    try:
        coroutine.send(None)
    except StopIteration as end:
        return end.value
    raise AssertionError("A blocking driver suspended.")


class Client:
    """What the rule needs of a driver's connections. As it is, it serves psycopg."""

    def place(self, connection: Any) -> tuple[str, str, object, str]:
        """Return the connection's user, host, port and database."""
        info = connection.info
        return info.user, info.host, info.port, info.dbname

    async def run(self, connection: Any, sql: str) -> bool:
        """Run one statement without beginning a transaction, and return whether it gave any rows."""
        from psycopg.errors import error_from_result

        result = connection.pgconn.exec_(sql.encode())  # libpq serves blocking and async connections alike
        if result.error_message:
            raise error_from_result(result)
        return bool(result.ntuples)

    async def close(self, connection: Any) -> None:
        """Close the connection."""
        connection.pgconn.finish()


class Psycopg2Client(Client):
    async def run(self, connection: Any, sql: str) -> bool:
        was_idle = not connection.info.transaction_status
        cursor = sys.modules["psycopg2.extensions"].cursor(connection)
        try:
            cursor.execute(sql)
        finally:
            if was_idle and connection.info.transaction_status:  # psycopg2 began one
                connection.commit()
        return bool(cursor.rowcount > 0)

    async def close(self, connection: Any) -> None:
        connection.close()


class AsyncpgClient(Client):
    def place(self, connection: Any) -> tuple[str, str, object, str]:
        address = connection._addr
        host, port = address.rsplit("/.s.PGSQL.", 1) if isinstance(address, str) else address[:2]
        return connection._params.user, host, port, connection._params.database or connection._params.user

    async def run(self, connection: Any, sql: str) -> bool:
        verb, _, rows = (await connection.execute(sql)).partition(" ")
        return bool(verb == "SELECT" and rows != "0")

    async def close(self, connection: Any) -> None:
        await connection.close()


class Pg8000Client(Client):
    def place(self, connection: Any) -> tuple[str, str, object, str]:
        user, host, port, database = connection._warden_place
        return os.fsdecode(user), host or "", port, os.fsdecode(database)

    async def run(self, connection: Any, sql: str) -> bool:
        return bool(connection.execute_simple(sql).row_count > 0)

    async def close(self, connection: Any) -> None:
        connection.close()


async def _connect(client: Client, open_connection: Callable[[bool], Awaitable[Any]], *, can_ask: bool = True) -> Any:
    """Open a session that is read-only unless its database may be lost.

    Args:
        client: The driver.
        open_connection: Connects. It is told whether the session must be read-only whatever its caller asked.
        can_ask: Whether a new connection can take a statement at once.
    """

    async def says(sql: str) -> bool:
        with suppress(Exception):  # a server that only speaks Postgres's protocol may lack the function
            return can_ask and await client.run(connection, sql)
        return False

    rule, connection = sessions.rule, await open_connection(False)
    _held.discard(id(connection))  # that of a connection which is gone
    user, host, port, database = client.place(connection)
    place = host, port, database
    if not isinstance(database, str):  # a test has mocked the driver
        return connection
    if rule.is_free(user, *place) or _is_for_a_test_database(*place) or await says(rule.is_new_server()):
        return connection
    rule.note_held(*place)
    if not await says(sessions.IS_READ_ONLY):
        await client.close(connection)
        try:
            connection = await open_connection(True)
        except Exception as error:
            raise sessions.pooler_refusal(*place) from error
        if can_ask and not await says(sessions.IS_READ_ONLY):
            await client.close(connection)
            raise sessions.pooler_refusal(*place)
    _held.add(id(connection))
    return connection


def is_held(connection: object) -> bool:
    """Return whether the rule made the connection that has just opened read-only, because its database must be kept."""
    return id(connection) in _held


def _is_for_a_test_database(host: str, port: object, database: str) -> bool:
    """Whether Django or pytest-postgresql is creating or dropping its test database, or this is such a database."""
    frame: Any = sys._getframe()
    while frame and database == "postgres":
        module, tool = frame.f_globals.get("__name__"), None
        if module in ("django.db.backends.base.creation", "pytest_postgresql.janitor"):
            tool = frame.f_locals.get("self")
        if tool is not None:
            is_django = module.startswith("django")
            name = tool._get_test_db_name() if is_django else tool.dbname
            if not (is_django and name == tool.connection.settings_dict["NAME"]):  # else it is the real one, or known
                _test_databases.add((host, port, name))
            return (host, port, name) in _test_databases
        frame = frame.f_back
    original, _, number = database.rpartition("_")  # Django's parallel tests number their clones
    return (host, port, database) in _test_databases or (number.isdigit() and (host, port, original) in _test_databases)


def _guard_libpq(client: Client, connect: Any, parse: Callable[..., Any], keyword: str, place: int) -> Any:
    """Wrap a function that takes a connection string as its argument number `place`, or by the name `keyword`."""
    from inspect import iscoroutinefunction

    is_async = iscoroutinefunction(connect)

    async def guarded_coroutine(*arguments: Any, **settings: Any) -> Any:
        text = arguments[place] if len(arguments) > place else settings.get(keyword)
        own = settings.get("options")
        if own is None and "options" in str(text):
            own = parse(text).get("options")
        own = os.environ.get("PGOPTIONS", "") if own is None else own

        async def open_connection(is_held: bool) -> Any:
            options = sessions.rule.options(own, is_held=is_held)
            opened = connect(*arguments, **(settings if options == own else {**settings, "options": options}))
            return await opened if is_async else opened

        return await _connect(client, open_connection, can_ask=not (settings.get("async_") or settings.get("async")))

    def guarded(*arguments: Any, **settings: Any) -> Any:
        return finish(guarded_coroutine(*arguments, **settings))

    return wraps(connect)(guarded_coroutine if is_async else guarded)


def _guard_psycopg(psycopg: Any) -> None:
    parse, unguarded = psycopg.conninfo.conninfo_to_dict, psycopg.connect
    for kind in (psycopg.Connection, psycopg.AsyncConnection):
        kind.connect = classmethod(_guard_libpq(Client(), kind.connect.__func__, parse, "conninfo", 1))
    psycopg.connect = psycopg.Connection.connect  # as in psycopg, or it could not be pickled
    psycopg.connect.__func__.unguarded = unguarded


def _guard_psycopg2(psycopg2: Any) -> None:
    psycopg2.connect = _guard_libpq(Psycopg2Client(), psycopg2.connect, psycopg2.extensions.parse_dsn, "dsn", 0)


def _with_settings(arguments: dict[str, Any], keyword: str, is_held: bool) -> dict[str, Any]:
    """Add the rule's settings to those that a driver takes by `keyword`."""
    settings = {**sessions.rule.settings(), **(arguments.get(keyword) or {})}
    if is_held:
        settings[sessions.SETTING] = "on"
    return {**arguments, keyword: settings} if settings else arguments


def _guard_asyncpg(asyncpg: Any) -> None:
    connect = asyncpg.connect

    @wraps(connect)
    async def guarded(*arguments: Any, **settings: Any) -> Any:
        async def open_connection(is_held: bool) -> Any:
            with suppress(asyncpg.ProtocolViolationError):  # a pooler refuses settings, and nothing can pass them
                return await connect(*arguments, **_with_settings(settings, "server_settings", is_held))
            return await connect(*arguments, **settings)

        return await _connect(AsyncpgClient(), open_connection)

    asyncpg.connect = asyncpg.connection.connect = guarded  # pools use the second


def _guard_pg8000(pg8000: Any) -> None:
    from inspect import signature

    start = pg8000.core.CoreConnection.__init__
    parameters = signature(start)

    @wraps(start)
    def guarded(connection: Any, *arguments: Any, **settings: Any) -> None:
        _, *named = parameters.bind(connection, *arguments, **settings).arguments.items()
        given = dict(named)
        host, port = given.get("host", "localhost"), given.get("port", 5432)
        if given.get("unix_sock"):
            host, _, port = given["unix_sock"].rpartition("/.s.PGSQL.")

        async def open_connection(is_held: bool) -> Any:
            can_set = "startup_params" in parameters.parameters  # older releases have no way to send a setting
            try:
                start(connection, **(_with_settings(given, "startup_params", is_held) if can_set else given))
            except pg8000.exceptions.DatabaseError as error:
                if not (isinstance(error.args[0], dict) and error.args[0].get("C") == "08P01"):  # as for asyncpg
                    raise
                start(connection, **given)
            connection._warden_place = given["user"], host, port, given.get("database") or given["user"]
            return connection

        finish(_connect(Pg8000Client(), open_connection))

    pg8000.core.CoreConnection.__init__ = guarded


def _guard_sqlalchemy(dialect: Any) -> None:
    """After `postgresql_readonly=True`, SQLAlchemy would make the connection read-write, whatever it was before."""

    def reset(_: Any, dialect: Any, connection: Any) -> None:
        own = getattr(connection, "driver_connection", connection)
        dialect.set_readonly(connection, sessions.is_read_only() or is_held(own))

    dialect.PGReadOnlyConnectionCharacteristic.reset_characteristic = reset


class _PatchingFinder:
    """An import hook that leaves finding and loading to the hooks after it, and then patches the module."""

    def __init__(self, purpose: str, patches: Mapping[str, Callable[[Any], None]]) -> None:
        self.warden_purpose = purpose
        self._patches = patches

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        if name not in self._patches:
            return None
        later = [finder for finder in sys.meta_path[sys.meta_path.index(self) + 1 :] if hasattr(finder, "find_spec")]
        spec = next(filter(None, (finder.find_spec(name, path, target) for finder in later)), None)
        if spec and isinstance(spec.loader, SourceFileLoader):
            spec.loader = _PatchingLoader(spec.loader, self.patch)
        return spec

    def patch(self, name: str, module: Any) -> None:
        with suppress(AttributeError):  # a project's own module may have a driver's name
            self._patches[name](module)


class _PatchingLoader(SourceFileLoader):
    def __init__(self, loader: SourceFileLoader, patch: Callable[[str, Any], None]) -> None:
        super().__init__(loader.name, loader.path)
        self._loader = loader
        self._patch = patch

    def exec_module(self, module: Any) -> None:
        module.__loader__ = module.__spec__.loader = self._loader
        self._loader.exec_module(module)
        self._patch(self.name, module)
