"""On the throwaway server, a dump is restored once, and cloned from then on."""

import hashlib
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import psycopg

from warden.postgres.connections import Connections
from warden.postgres.throwaway import Throwaway

_FIRST_USER_OID = 16384
_IS_EMPTY = f"""select not exists (
    select oid from pg_class where oid >= {_FIRST_USER_OID}
    union all select oid from pg_proc where oid >= {_FIRST_USER_OID}
    union all select oid from pg_type where oid >= {_FIRST_USER_OID} union all select oid from pg_largeobject_metadata
    union all select oid from pg_namespace where oid >= {_FIRST_USER_OID} and nspname !~ '^(public$|pg_)')"""


def restore_or_clone(server: Throwaway, connections: Connections, dump: Path, restore: Callable[[], None]) -> None:
    """A clone replaces the whole database, so that must be empty and have nobody connected. Otherwise, `restore`."""
    if not dump.exists() or not connections.fetch(_IS_EMPTY)[1][0][0]:
        return restore()
    stamp = dump.stat()
    key = hashlib.sha256(bytes(dump.resolve()) + f"{stamp.st_size} {stamp.st_mtime_ns}".encode()).hexdigest()[:15]
    template, database = f"restored_{key}", server.dbname
    with psycopg.connect(server.url, dbname="template1", autocommit=True, options="") as admin:
        fast = "strategy file_copy" if admin.info.server_version >= 150000 else ""

        def is_free() -> bool:
            connections.close()
            others = """select from pg_stat_activity where datname = %s and backend_type = 'client backend'
                        and application_name not in ('warden', 'psql', 'pg_restore')"""  # ours, on their way out
            return not admin.execute(others, [database]).rowcount

        admin.execute("select pg_advisory_lock(%s)", [int(key, 16)])  # a chain that comes second waits, then clones
        if admin.execute("select from pg_database where datname = %s", [template]).rowcount:
            if not is_free():
                return restore()
            admin.execute(f"drop database {database}")
            admin.execute(f"create database {database} template {template} {fast}")
            return None
        restore()
        with suppress(psycopg.errors.ObjectInUse):
            if is_free():
                admin.execute(f"create database {template} template {database} {fast}")
        return None
