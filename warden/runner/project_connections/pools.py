"""Has the common pools replace each connection that doesn't suit the running plan, as they would a broken one.

The library then sets the new connection up in its own way, which it could not do for one that Warden adjusted.
"""

from functools import wraps
from typing import Any

from warden.runner.project_connections.tracking import is_outdated
from warden.runner.startup._warden_drivers import on_import


def renew_pools() -> None:
    """Patch each library's pool when the project's code imports it. No library is imported here."""
    patches = {
        "asyncpg.pool": _asyncpg,
        "django.db.backends.base.base": _django,
        "psycopg2.pool": _psycopg2,
        "psycopg_pool": _psycopg_pool,
        "sqlalchemy": _sqlalchemy,
    }
    on_import("renewed pools", patches)


def _sqlalchemy(sqlalchemy: Any) -> None:
    def on_checkout(connection: Any, *_: object) -> None:
        if is_outdated(getattr(connection, "driver_connection", connection)):  # async drivers come in an adapter
            raise sqlalchemy.exc.DisconnectionError("An earlier plan opened this connection.")

    sqlalchemy.event.listen(sqlalchemy.pool.Pool, "checkout", on_checkout)


def _django(base: Any) -> None:
    ensure_connection = base.BaseDatabaseWrapper.ensure_connection

    @wraps(ensure_connection)
    def ensure_current_connection(self: Any) -> None:
        if is_outdated(self.connection) and self.autocommit and not self.in_atomic_block:
            self.close()
        ensure_connection(self)

    base.BaseDatabaseWrapper.ensure_connection = ensure_current_connection


def _asyncpg(pool: Any) -> None:
    acquire = pool.PoolConnectionHolder.acquire

    @wraps(acquire)
    async def acquire_current(self: Any) -> Any:
        if is_outdated(self._con):
            self.terminate()
        return await acquire(self)

    pool.PoolConnectionHolder.acquire = acquire_current


def _taking_current(take: Any) -> Any:
    @wraps(take)
    def take_current(self: Any, *arguments: Any, **options: Any) -> Any:
        while is_outdated(connection := take(self, *arguments, **options)):
            connection.close()
            self.putconn(connection)
        return connection

    return take_current


def _psycopg2(pool: Any) -> None:
    for kind in (pool.SimpleConnectionPool, pool.ThreadedConnectionPool):
        kind.getconn = _taking_current(kind.getconn)


def _psycopg_pool(pool: Any) -> None:
    # From version 3.2, `getconn` may try a statement on the connection before it returns.
    name = "_getconn_unchecked" if hasattr(pool.ConnectionPool, "_getconn_unchecked") else "getconn"
    take = getattr(pool.AsyncConnectionPool, name)

    @wraps(take)
    async def take_current(self: Any, *arguments: Any, **options: Any) -> Any:
        while is_outdated(connection := await take(self, *arguments, **options)):
            await connection.close()
            await self.putconn(connection)
        return connection

    setattr(pool.AsyncConnectionPool, name, take_current)
    setattr(pool.ConnectionPool, name, _taking_current(getattr(pool.ConnectionPool, name)))
