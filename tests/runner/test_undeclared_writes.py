"""A plan that is not declared to write can't do so, whatever its driver and wherever it found the address."""

import shutil

import pytest

from tests.support import outcomes

WRITER = """
    import asyncio, os, sys, asyncpg

    async def run(sql, *url):
        return await (await asyncpg.connect(*url)).execute(sql)

    if __name__ == "__main__":
        asyncio.run(run(*sys.argv[1:]))
"""
UNDECLARED = """
    import asyncio, subprocess
    import asyncpg, psycopg, sqlalchemy
    from writer import run

    MAKE = "create table made ()"

    def refused():
        return pytest.raises(Exception, match="read-only transaction")

    def test_asyncpg(db):
        with refused(): asyncio.run(run(MAKE, db.url))
    async def test_a_pool_whose_connection_was_reset(db):
        async with asyncpg.create_pool(db.url, min_size=1, max_size=1) as pool:
            await pool.execute("select")
            with refused(): await pool.execute(MAKE)
    def test_own_options(db):
        connection = psycopg.connect(db.url, options="-c search_path=public,x", autocommit=True)
        assert connection.execute("show search_path").fetchone() == ("public,x",)
        with refused(): connection.execute(MAKE)
    async def test_options_in_the_address(db):
        async with await psycopg.AsyncConnection.connect("options=-cwork_mem=5MB") as connection:
            with refused(): await connection.execute(MAKE)
    def test_programs_with_their_own_environment(db):
        own = {"PATH": os.environ["PATH"], "PGOPTIONS": "-c work_mem=5MB"}
        for command in ([sys.executable, "writer.py", MAKE, db.url], ["psql", db.url, "-c", MAKE]):
            assert b"read-only transaction" in subprocess.run(command, env=own, capture_output=True).stderr
    def test_a_transaction_that_is_rolled_back(db):
        with db.transaction() as tx:
            tx.execute(MAKE)
            tx.query("table made").is_empty()
"""
# With no PGOPTIONS and no guard, psql stands for any driver that ignores them.
DEAF_PSQL = "env -u PGOPTIONS -u WARDEN_WRITABLE psql -Xc"


@pytest.mark.parametrize("kind", ["throwaway", "scratch"])
def test_pythons_drivers_cannot_write_in_a_read_only_plan(project, database_url, kind):
    project.write("writer.py", WRITER)
    project.write("warden.toml", f"scratch = ['{database_url.rpartition('/')[2]}']")
    project.plan("01-a", UNDECLARED)
    project.plan("02-b", "def test_unchanged(db): db.lacks_table('made')")
    declared = "import asyncio, writer\ndef test_declared(): assert asyncio.run(writer.run('create table t ()'))"
    project.plan("03-c", declared, destructive=True)
    record = project.run("--destructive", DATABASE_URL=database_url if kind == "scratch" else "")
    assert [(check["name"], check["detail"]) for check in record["checks"] if check["outcome"] != "pass"] == []
    assert len(record["checks"]) == 8


@pytest.mark.parametrize("flags", [[], ["-n", "2"]])
def test_the_throwaway_refuses_any_driver_in_the_plans_that_could_run_apart(project, flags):
    def plan(name, sql, **declared):
        project.plan(name, f"def test_{name[3:]}(command): command.run({f'{DEAF_PSQL} {sql!r}'!r})", **declared)

    plan("01-before", "create table early ()")
    on_import = """status = os.system("psql -Xc 'create table t ()'")"""
    project.plan("02-declared", f"{on_import}\ndef test_declared(): assert status == 0", destructive=True)
    plan("03-tied", "insert into t default values", requires=["02-declared"])  # as a service of plan 2's would
    plan("04-after", "drop table t")
    project.plan("05-reads", "def test_reads(db): db.lacks_table('early'); assert db.value('select count(*) from t')")
    expected = {"before": "fail", "declared": "pass", "tied": "pass", "after": "fail", "reads": "pass"}
    assert outcomes(project.run(*flags)) == {f"test_{name}": outcome for name, outcome in expected.items()}


LOADS_THE_FILE = """
    import asyncio, shutil
    import psycopg
    from writer import run

    WIPE = "delete from kept"
    BY_HAND = open(".env").read().strip().partition("=")[2]
    PYTHON = f"{sys.executable} writer.py '{WIPE}'"

    def test_by_hand():
        with pytest.raises(Exception, match="read-only"): asyncio.run(run(WIPE, BY_HAND))
        with pytest.raises(Exception, match="read-only"): psycopg.connect(BY_HAND, options="").execute(WIPE)
    def test_sh(command):
        for program in (PYTHON, f"psql -c '{WIPE}'"):
            command.run(["sh", "-c", f". ./.env; {program} $DATABASE_URL"], exit_code=1).stderr.contains("read-only")
    def test_python_after_sh(command):
        command.run(["sh", "-c", f". ./.env; {sys.executable} -c 'import os; print(os.environ)'"]).stdout.lacks(BY_HAND)
    def test_make(command):
        command.run("make", exit_code=2).stderr.contains("read-only")
    def test_node(command):
        show = "console.log(process.env.DATABASE_URL)"
        for call in (f'. ./.env; node -e "{show}"', f"node -e \\"process.env.DATABASE_URL = '{BY_HAND}'; {show}\\""):
            command.run(["sh", "-c", call]).stdout.contains("warden-see-DATABASE_READONLY_URL")
"""


@pytest.mark.skipif(not (shutil.which("make") and shutil.which("node")), reason="needs make and node")
@pytest.mark.parametrize("is_the_runs", [False, True])
def test_an_env_file_that_is_loaded_by_other_means_loses_no_rows(project, database, database_url, is_the_runs):
    database.execute("create table kept as select 1")
    project.write("writer.py", WRITER)
    project.write(".env", f"DATABASE_URL={database_url}")
    project.write("Makefile", "include .env\nwipe: ; psql $(DATABASE_URL) -c 'delete from kept'")
    project.plan("01-a", LOADS_THE_FILE)
    record = project.run(DATABASE_URL=database_url if is_the_runs else "")
    assert database.execute("table kept") == [(1,)]
    assert [(check["name"], check["detail"]) for check in record["checks"] if check["outcome"] != "pass"] == []
    assert len(record["checks"]) == 5
