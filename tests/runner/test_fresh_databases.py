"""Plans with a database of their own."""

import os
import re
import signal
import subprocess
from pathlib import Path

import pytest

from tests.support import detail, eventually, outcomes

SCHEMA = """
    import psycopg
    def test_schema(db):
        global left_open
        left_open = psycopg.connect(db.url)
        name = db.value("select current_database()")
        db.execute(f'create schema app; alter database "{name}" set search_path = app, public')
        db.execute(f'revoke temporary on database "{name}" from public')
        db.execute("create table app.t as select 1 as n; alter default privileges grant select on tables to public")
        assert db.rows("table app.t")
"""
COPY = """
    import psycopg
    def test_copy_{0}(db):
        psycopg.connect(os.environ["DATABASE_URL"], autocommit=True).execute("insert into t values ({0})")
        assert db.rows("select n from t order by n") == [(1,), ({0},)]
        assert db.rows("table pg_default_acl")
        assert not db.value("select has_database_privilege('public', current_database(), 'temporary')")
"""
MEET = """
    def test_meet_{0}():
        open("{0}", "w").close()
        warden.wait_until(lambda: "SIDE_BY_SIDE" not in os.environ or os.path.exists("{1}"), every=0.01)
"""


def copies(database):
    return database.execute("select datname from pg_database where datname like 'warden\\_fresh%'")


@pytest.mark.parametrize("mode", ["serial", "workers", "scratch"])
def test_each_gets_a_copy_of_what_its_requirements_left(project, database, database_url, mode):
    project.plan("1-schema", SCHEMA, destructive=True)
    project.plan("2-copy", COPY.format(2) + MEET.format(2, 3), database="fresh", requires=["1"])
    project.plan("3-copy", COPY.format(3) + MEET.format(3, 2), database="fresh", requires=["1"])
    project.plan("4-next", "def test_next(db): db.query('table t').equals([1, 3])", database="fresh", requires=["3"])
    project.plan("5-shared", "def test_shared(db): db.query('table app.t').equals([1])", requires=["1"])
    empty = "warden_psql_exec 'create schema app' && warden_pass empty"
    source = 'source "$WARDEN_LIB/assert.sh"; source "$WARDEN_LIB/db.sh"'
    project.write("plans/6-empty.md", f"---\ndatabase: fresh\n---\n```bash\n{source}\n{empty}\n```")
    project.plan("7-fails", "def test_fails(db): db.table('absent')", database="fresh")
    project.plan("8-blocked", "def test_blocked(db): db.table('t')", database="fresh", requires=["7"])
    if mode == "scratch":
        project.settings["DATABASE_URL"] = database_url
        assert "only with --destructive" in detail(project.run("7"), "7-fails")
        assert project.run("7", "--destructive")["exit"] == 3
        project.write("warden.toml", f"scratch = ['{database_url.rpartition('/')[2]}']")
    record = project.run("-n", "2", SIDE_BY_SIDE=1) if mode == "workers" else project.run("--destructive")
    others = {check["name"]: check["detail"] for check in record["checks"] if check["outcome"] != "pass"}
    assert (list(others), len(record["checks"])) == (["test_fails", "test_blocked"], 10), others
    assert others["test_blocked"] == "It requires 7-fails, which failed: test_fails"
    assert copies(database) == []


@pytest.mark.parametrize("runner", ["warden", "pytest"])
def test_code_that_kept_the_shared_address_never_serves_a_fresh_plan(project, runner):
    project.write("settings.py", "import os; URL = os.environ['DATABASE_URL']")
    project.write("app.py", "import psycopg, settings\ndef name(): return psycopg.connect(settings.URL).info.dbname")
    project.write("conftest.py", "import app, pytest\n@pytest.fixture\ndef client(): return app")
    project.write(".env", "DATABASE_URL=sqlite://")
    project.write("warden.toml", "ignore_env_files = ['.env']")
    autouse = "import dotenv, pytest\ndotenv.load_dotenv('.env')\n@pytest.fixture(autouse=True)\ndef harmless(): pass"
    project.write("plans/conftest.py", autouse)
    body = """
        import app
        def test_import(db): assert app.name() == db.value("select current_database()")
        def test_fixture(db, client): assert client.name() == db.value("select current_database()")
    """
    for name, database in enumerate(["fresh", "shared", "fresh"]):
        project.plan(str(name), body, database=database)
    project.settings["PYTHONPATH"] = project.root
    record = project.run() if runner == "warden" else project.pytest("plans") and project.latest()
    assert [check["outcome"] for check in record["checks"]] == ["pass"] * 6
    assert project.warden("doctor").returncode == 0


def test_requirements_in_two_databases_are_refused(project):
    project.plan("1-a", database="fresh")
    project.plan("2-b", destructive=True)
    project.plan("3-c", database="fresh", requires=["1", "2"])
    assert "Make 2-b require 1-a" in project.run()["error"]


def test_the_next_run_removes_the_copies_that_a_killed_run_left(project, database, database_url):
    project.write("warden.toml", f"scratch = ['{database_url.rpartition('/')[2]}']")
    project.plan("1-waits", "def test_waits(): open('begun', 'w'); time.sleep(60); assert __name__", database="fresh")
    project.plan("2-reads")
    with project.start("1", "--destructive", DATABASE_URL=database_url) as run:
        eventually((project.root / "begun").exists)
        os.kill(run.pid, signal.SIGKILL)
    eventually(lambda: not project.processes())
    assert len(copies(database)) == 1
    assert project.run("2", DATABASE_URL=database_url)["verdict"] == "pass"
    assert copies(database) == []


def test_pytest_postgresqls_client_fixture_uses_the_runs_server(project, database, database_url):
    body = """
        @pytest.mark.parametrize("turn", [1, 2])
        def test_client(postgresql, db, turn):
            postgresql.execute("create table t ()")
            postgresql.commit()
            started = "select pg_postmaster_start_time()"
            assert postgresql.execute(started).fetchone()[0] == db.value(started)
            db.lacks_table("t")
    """
    project.plan("1-client", body)
    scratch = f"scratch = ['{database_url.rpartition('/')[2]}']"
    project.write("warden.toml", f"plugins = ['pytest_postgresql']\n{scratch}")
    assert set(outcomes(project.run()).values()) == {"pass"}
    assert set(outcomes(project.run(DATABASE_URL=database_url)).values()) == {"pending"}
    assert set(outcomes(project.run("--destructive", DATABASE_URL=database_url)).values()) == {"pass"}
    assert copies(database) == []


def test_keep_database_prints_how_to_connect_and_how_to_stop(project):
    create = "def test_create(db): db.execute('create table t as select {}'); db.table('t')"
    project.plan("1-shared", create.format(41), destructive=True)
    project.plan("2-own", create.format(42), database="fresh")
    printed = project.run("--keep-database", "-n", "2")["printed"]
    stop = re.search(r"kill .*", printed)[0]
    try:
        commands = [f"{command} -XAtc 'table t'" for command in re.findall(r"psql .*", printed)]
        assert subprocess.check_output(["bash", "-c", "; ".join(commands)], text=True).split() == ["41", "42"]
    finally:
        subprocess.run(["bash", "-c", stop], check=True)
    eventually(lambda: not Path(re.search(r"(/\S+)/data/", stop)[1]).exists())
