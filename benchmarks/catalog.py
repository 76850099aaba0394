"""Checks of the catalog beside the same ones under pg_prove, and a large snapshot. The schemas are synthetic."""

import os
import shutil
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

import psutil

from benchmarks.race import WARDEN, race, timed
from warden.postgres.connections import Connections
from warden.postgres.programs import find_program
from warden.postgres.throwaway import Throwaway
from warden.probes.database import Database

TABLE = """
    create table t{0} (
        id bigserial primary key, parent bigint references t0, name text not null unique, tenant text not null,
        state text default 'draft' check (state in ('draft', 'sent')), total numeric(9, 2), body jsonb, at timestamptz
    );
    create index t{0}_at on t{0} (at);
    alter table t{0} enable row level security;
    create policy own on t{0} using (tenant = current_user);
    grant select on t{0} to pg_monitor;
"""
# Ten checks of one table: Warden's, and pgTAP's.
CHECKS = {
    "exists()": "has_table('{0}')",
    "has_column('body')": "has_column('{0}', 'body')",
    "has_column('total', 'numeric(9,2)')": "col_type_is('{0}', 'total', 'numeric(9,2)')",
    "has_column('name', nullable=False)": "col_not_null('{0}', 'name')",
    "has_column('state', default='draft')": "col_default_is('{0}', 'state', 'draft')",
    "has_primary_key('id')": "col_is_pk('{0}', 'id')",
    "has_foreign_key('parent', 't0', 'id')": "fk_ok('{0}', 'parent', 't0', 'id')",
    "has_index('at', name='{0}_at')": "has_index('{0}', '{0}_at', 'at'::name)",
    "has_policies('own', only=True)": "policies_are('{0}', array['own'])",
    "has_privileges('pg_monitor', 'select', only=True)": "table_privs_are('{0}', 'pg_monitor', array['SELECT'])",
}


@contextmanager
def loaded(tables: int) -> Iterator[tuple[Connections, list[str]]]:
    """A running server with this many tables, and the command that runs the plans here against it."""
    with closing(Throwaway()) as server:
        server.start()
        with closing(Connections(server.url, may_write_to=server.dbname)) as connections:
            for number in range(tables):
                connections.execute(TABLE.format(number))
            connections.execute("analyze")
            Path("plans").mkdir()
            Path("warden.toml").write_text(f"scratch = ['{server.dbname}']")
            yield connections, ["env", f"DATABASE_URL={server.url}", *WARDEN, "run"]


def against_pg_prove(tables: int, files: int, repeats: int) -> None:
    """Each assertion is a check of its own. Both sides have them in the same number of files."""
    if not shutil.which("pg_prove"):
        print("| Catalog checks: pg_prove is not installed | | | | |")
        return
    with loaded(tables) as (connections, run):
        connections.execute("create extension pgtap; analyze")
        for file in range(files):
            pairs = [(f"t{number}", *pair) for number in range(file, tables, files) for pair in CHECKS.items()]
            checks = (f"def test_{n}(db): db.table('{t}').{call.format(t)}\n" for n, (t, call, _) in enumerate(pairs))
            selects = "".join(f"select {call.format(table)};\n" for table, _, call in pairs)
            Path(f"plans/{file}.py").write_text("".join(checks))
            Path(f"{file}.sql").write_text(f"begin; select plan({len(pairs)});\n{selects}select finish(); rollback;\n")
        psql = find_program("initdb").resolve().with_name("psql")  # Debian's on PATH is a slow wrapper
        prove = ["pg_prove", "--psql-bin", psql, "--dbname", connections.url, *Path().glob("*.sql")]
        work = f"{tables * len(CHECKS):,} catalog checks in {files} file{'' if files == 1 else 's'}, against pg_prove"
        race(work, prove, run, repeats, None)
        [(backend,)] = connections.inspect("select pg_backend_pid()")
        server = psutil.Process(backend).parent()
        pairs = [(cpu_seconds(prove, server), cpu_seconds(run, server)) for _ in range(repeats)]
        theirs, ours = map(min, zip(*pairs, strict=True))
        print(f"| The same, in CPU time | {theirs:.2f} s | {ours:.2f} s | {theirs / ours:.2f} | |", flush=True)


def cpu_seconds(command: list[object], server: psutil.Process) -> float:
    """What a command and its sessions in Postgres cost. Other work on the machine hardly moves this."""

    def spent() -> float:
        return sum(each.children_user + each.children_system for each in (os.times(), server.cpu_times()))

    before = spent()
    timed(command)
    time.sleep(0.2)  # for the server to reap the last session
    return spent() - before


def snapshot(tables: int, repeats: int) -> None:
    """A whole run that compares a snapshot, beside a dump of the schema that is compared with nothing."""
    with loaded(tables) as (connections, run):
        Path("plans/1.py").write_text("def test_schema(db): db.matches_snapshot('schema.snapshot')")
        timed([*run, "--update-snapshots"], exits=(4,))
        db, seconds = Database(connections, str, print), []
        for _ in range(repeats):
            start = time.perf_counter()
            db.matches_snapshot("schema.snapshot")
            seconds.append(time.perf_counter() - start)
        work = f"A snapshot of {tables:,} tables, against `pg_dump --schema-only`: {min(seconds):.2f} s for the check"
        race(work, [find_program("pg_dump"), "--schema-only", connections.url], run, repeats, None)
