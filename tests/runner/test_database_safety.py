import os
import shutil
import subprocess
import tempfile
from pathlib import Path
from uuid import uuid4

import pytest

from tests.support import detail, eventually, free_port, outcomes

WIPE = "def test_wipe(db): db.execute('delete from kept'); assert __name__"
WRITES = """
    import psycopg
    def test_reads(db): assert db.value("select count(*) from kept") == 1
    def test_execute(db): db.execute("commit; delete from kept")
    def test_restore(db): db.restore("wipe.sql")
    def test_own_connection(env): psycopg.connect(env["DATABASE_URL"], autocommit=True).execute("delete from kept")
    def test_command(command): command.run('psql "$DATABASE_URL" -c "delete from kept"')
    def test_psql_reads(command): command.run('psql "$DATABASE_URL" -c "table kept"')
"""


@pytest.fixture
def kept(database):
    database.execute("create table kept as select 1 as n")
    return lambda: database.execute("select count(*) from kept") == [(1,)]


@pytest.fixture
def role():
    return f"role_{uuid4().hex[:8]}"


@pytest.fixture
def pooled_url(server, database_url, role, request):
    """PgBouncer in transaction mode. It drops PGOPTIONS without a word, or refuses it if told to drop another."""
    dropped = getattr(request, "param", "options")
    program = shutil.which("pgbouncer", path=f"{os.environ['PATH']}:/usr/sbin") or pytest.skip("needs pgbouncer")
    owner = server.folder.stat()
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:
        os.chown(folder, owner.st_uid, owner.st_gid)
        Path(folder, "users").write_text(f'"warden" ""\n"{role}" ""\n')
        Path(folder, "ini").write_text(
            f"[databases]\n* = host={server.folder}\n[pgbouncer]\nunix_socket_dir={folder}\n"
            f"auth_type=trust\nauth_file={folder}/users\npool_mode=transaction\nignore_startup_parameters={dropped}\n"
        )
        with subprocess.Popen([program, "-q", f"{folder}/ini"], user=owner.st_uid) as pooler:
            eventually(Path(folder, ".s.PGSQL.6432").exists)
            yield f"postgresql://warden@:6432/{database_url.rpartition('/')[2]}?host={folder}"
            pooler.kill()


@pytest.mark.parametrize("route", ["database_url", "pooled_url"])
def test_a_plan_that_is_not_destructive_cannot_write(project, kept, route, request):
    url = request.getfixturevalue(route)
    project.plan("01-a", WRITES)
    project.write("wipe.sql", "delete from kept;")
    for run in (project.run, lambda **settings: project.pytest("plans", **settings) and project.latest()):
        assert list(outcomes(run(DATABASE_URL=url)).values()) == ["pass", "error", "error", "error", "fail", "pass"]
        assert kept()


@pytest.mark.parametrize("pooled_url", ["options", "extra_float_digits"], indirect=True)
def test_a_session_that_a_pooler_would_let_write_is_refused(project, kept, pooled_url):
    body = f"""
        import psycopg
        def test_psycopg():
            with pytest.raises(ConnectionError, match="pooler"): psycopg.connect({pooled_url!r})
        def test_psql(command):
            command.run(["psql", {pooled_url!r}, "-c", "delete from kept"], exit_code=2).stderr.contains("pooler")
        def test_uncaught(): psycopg.connect({pooled_url!r})
    """
    project.plan("01-a", body, destructive=True)
    record = project.run()
    assert list(outcomes(record).values()) == ["pass", "pass", "error"]
    assert "as happens behind a pooler" in detail(record, "test_uncaught")
    assert kept()


def test_a_policy_keeps_a_role_behind_the_gateway_if_a_pooler_drops_options(project, database, kept, pooled_url, role):
    database.execute(f"create role {role} login; grant select on kept to {role}")
    database.execute("alter table kept enable row level security")
    project.plan(
        "01-a", "import psycopg\ndef test_a(db): assert not psycopg.connect(db.url).execute('table kept').rowcount"
    )
    assert "set row_security = off" in detail(
        project.run(DATABASE_URL=pooled_url.replace("warden@", f"{role}@")), "test_a"
    )


def test_a_destructive_plan_needs_the_flag_and_the_scratch_list(project, kept, database_url):
    project.plan("01-wipe", f"open('imported', 'w')\n{WIPE}", destructive=True)
    project.plan("02-read", "def test_read(db): assert db.value('select count(*) from kept')", requires=["01-wipe"])
    project.settings["DATABASE_URL"] = database_url
    name = database_url.rpartition("/")[2]

    record = project.run("2")
    assert (outcomes(record), record["exit"]) == ({"01-wipe": "pending", "test_read": "pass"}, 0)
    assert f"/{name} (DATABASE_URL, from the environment)" in record["printed"]
    assert project.pytest("plans").returncode == 0

    project.write("warden.toml", f'scratch = ["{name}_other", "elsewhere/{name}"]')
    assert f':5432/{name}" to `scratch`' in project.run("--destructive")["error"]
    assert project.warden("run", "--destructive").returncode == 3
    assert project.pytest("plans", "--warden-destructive").returncode == 3

    project.write("warden.toml", f'scratch = ["{name}"]')
    assert outcomes(project.run("1")) == {"01-wipe": "pending"}
    assert kept()
    assert not (project.root / "imported").exists()

    assert outcomes(project.run("1", "--destructive")) == {"test_wipe": "pass"}
    assert not kept()


def test_a_database_that_is_down_is_never_replaced(project):
    project.plan("01-a", "def test_code(): assert __name__\ndef test_query(db): db.value('select 1')")
    project.write("warden.toml", 'start_database = "make database"')
    record = project.run(DATABASE_URL=f"postgresql://127.0.0.1:{free_port()}/app")
    assert (outcomes(record), record["exit"]) == ({"test_code": "pass", "test_query": "unavailable"}, 4)
    assert "make database" in detail(record, "test_query")


def test_the_throwaway_is_private_and_draws_in_stray_tools(project, server, kept, database_url):
    body = """
        def test_private(db, observe):
            folder = db.value("show unix_socket_directories")
            observe("folder", folder)
            assert (db.value("show listen_addresses"), os.stat(folder).st_mode & 0o777) == ("", 0o700)
        def test_bare_psql(command): command.run("psql -c 'drop table if exists kept; create table made ()'")
        def test_crash(): os._exit(1)
    """
    project.plan("01-a", body, destructive=True)
    project.plan("02-b", "def test_survives(db): db.table('made')")
    record = project.run(PGHOST=server.folder, PGUSER="warden", PGDATABASE=database_url.rpartition("/")[2])
    assert list(outcomes(record).values()) == ["pass", "pass", "error", "pass"]
    assert kept()
    assert not Path(record["observations"][0]["value"]).exists()


def test_without_postgres_only_database_checks_are_unavailable(project):
    project.plan("01-a", "def test_code(command): command.run('true')\ndef test_query(db): db.value('select 1')")
    record = project.run(WARDEN_POSTGRES_BIN=project.root)
    assert outcomes(record) == {"test_code": "pass", "test_query": "unavailable"}


def test_a_missing_extension_is_unavailable_with_the_sql_that_creates_it(project, database, database_url):
    project.plan("01-a", "def test_none(): assert __name__", extensions=["no_such_extension"])
    project.plan("02-b", "def test_there(db): assert db.value(\"select 'a'::citext = 'A'\")", extensions=["citext"])
    if not database.execute("select name from pg_available_extensions where name = 'citext'"):
        pytest.skip("this Postgres has no citext")
    assert outcomes(project.run()) == {"test_none": "unavailable", "test_there": "pass"}
    assert "create extension if not exists citext" in detail(project.run(DATABASE_URL=database_url), "test_there")
    for config in (f"scratch = ['{database_url.rpartition('/')[2]}']", ""):  # the first run creates it
        project.write("warden.toml", config)
        assert outcomes(project.run("2", DATABASE_URL=database_url)) == {"test_there": "pass"}


def test_a_query_does_not_outlive_its_plan(project, database, database_url):
    project.plan("01-a", "def test_slow(db): db.value('select pg_sleep(60)')", timeout=2)
    assert outcomes(project.run(DATABASE_URL=database_url)) == {"test_slow": "error"}
    sleeping = "select pid from pg_stat_activity where datname = current_database() and wait_event = 'PgSleep'"
    eventually(lambda: not database.execute(sleeping), seconds=5)


def test_a_conftests_db_cannot_stand_in_for_wardens(project):
    project.write("conftest.py", "import pytest\n@pytest.fixture\ndef db(): return 'theirs'")
    project.plan("01-a", "def test_ours(db): assert db != 'theirs'")
    project.write("tests/test_theirs.py", "def test_theirs(db): assert db == 'theirs'")
    done = project.pytest("tests", "plans")
    assert (done.returncode, "2 passed" in done.stdout) == (0, True)


def test_a_conftest_cannot_steer_plans_to_another_database(project, kept, database_url):
    """As `load_dotenv()` in an application does."""
    project.write("application.py", f"import os; URL = os.environ.setdefault('DATABASE_URL', {database_url!r})")
    project.write("conftest.py", "import application")
    project.write("plans/conftest.py", f"import os; os.environ['DATABASE_URL'] = {database_url!r}")
    wipe = """
        import application
        def test_wipe(command):
            for url in (application.URL, os.environ["DATABASE_URL"]):
                command.run(["psql", url, "-c", "drop table if exists kept"])
    """
    project.plan("01-a", wipe, destructive=True)
    assert outcomes(project.run()) == {"test_wipe": "pass"}
    assert project.pytest("plans", "--warden-destructive", PYTHONPATH=project.root).returncode == 0
    assert kept()


def test_bare_psql_reaches_the_vetted_database_not_the_default(project, server, kept, database_url):
    project.write("warden.toml", "scratch = ['template1']")
    project.plan(
        "01-a", "def test_wipe(command): command.run('psql -c \"drop table if exists kept\"')", destructive=True
    )
    stray = {"PGHOST": server.folder, "PGUSER": "warden", "PGDATABASE": database_url.rpartition("/")[2]}
    url = f"{server.url.rpartition('/')[0]}/template1"
    assert project.run("--destructive", DATABASE_URL=url, **stray)["verdict"] == "pass"
    assert project.run("--destructive", DATABASE_URL=url, PGSERVICE="other")["exit"] == 3
    assert kept()


def test_pytest_never_runs_a_plan_unprotected(project, kept, database_url):
    wipe = """def test_wipe(): os.system('psql "$DATABASE_URL" -c "delete from kept"')"""
    project.plan("01-wipe", wipe, destructive=True)
    assert "This is a Warden plan" in project.pytest("-o", "python_files=*.py", DATABASE_URL=database_url).stdout
    (project.root / "warden.toml").unlink()
    assert project.pytest("plans/01-wipe.py", DATABASE_URL=database_url).returncode == 4
    assert kept()
