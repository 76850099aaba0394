"""A session that a plan opens is read-only unless its database may be lost, wherever the plan found the address."""

import subprocess
import sys
from pathlib import Path

import pytest

from tests.support import detail, needs, outcomes
from warden.postgres import address
from warden.postgres.programs import GUARDED_PROGRAMS, find_program
from warden.runner.startup import _warden_sessions
from warden.runner.startup.sitecustomize import FOLDER, PROGRAMS

# As node-postgres and Postgres.js do, it speaks the protocol itself. It takes HOST PORT USER NAME SQL.
NODE_CLIENT = r"""
    const [host, port, user, database, sql] = process.argv.slice(2);
    const framed = (head, body) => {
      const length = Buffer.alloc(4);
      length.writeInt32BE(Buffer.byteLength(body) + 4);
      return Buffer.concat([Buffer.from(head), length, Buffer.from(body)]);
    };
    const net = require("net");
    const socket = host.startsWith("/") ? net.connect(`${host}/.s.PGSQL.${port}`) : net.connect(port, host);
    socket.write(framed("", `\0\x03\0\0user\0${user}\0database\0${database}\0\0`));
    let hasSent = false;
    socket.on("data", (data) => {
      if (data.includes("R\0\0\0\x08\0\0\0\x03")) socket.write(framed("p", `${process.env.PGPASSWORD}\0`));
      if (data.includes("SERROR\0") || data.includes("SFATAL\0")) console.error(String(data)), process.exit(1);
      if (data.includes("Z\0\0\0\x05")) hasSent ? socket.end() : socket.write(framed("Q", `${sql}\0`)), hasSent = true;
    });
"""
WAYS = """
    import asyncio, os, subprocess, sys
    import asyncpg, pg8000.native, psycopg, psycopg2

    def url(host, port, user, name): return f"postgresql://{user}@/{name}?host={host}&port={port}"

    def program(*command, **options):
        done = subprocess.run(command, capture_output=True, text=True, errors="replace", **options)
        assert done.returncode == 0, done.stderr

    def by_psycopg(sql, *place): psycopg.connect(url(*place), autocommit=True).execute(sql)
    def by_asking_to_write(sql, *place):
        psycopg.connect(url(*place), options="-c default_transaction_read_only=off", autocommit=True).execute(sql)
    def by_psycopg2(sql, *place):
        with psycopg2.connect(url(*place)) as connection: connection.cursor().execute(sql)
    def by_asyncpg(sql, host, port, user, name):
        async def run():
            async with asyncpg.create_pool(host=host, port=port, user=user, database=name, min_size=1) as pool:
                await pool.execute("select")
                await pool.execute(sql)
        asyncio.run(run())
    def by_pg8000(sql, host, port, user, name):
        where = {"unix_sock": f"{host}/.s.PGSQL.{port}"} if "/" in host else {"host": host, "port": int(port)}
        pg8000.native.Connection(user, database=name, password=os.environ.get("PGPASSWORD"), **where).run(sql)
    def by_sqlalchemy_after_reading(sql, *place):
        import sqlalchemy
        engine = sqlalchemy.create_engine(url(*place).replace(":", "+psycopg2:", 1))
        with engine.connect().execution_options(postgresql_readonly=True) as reading: reading.exec_driver_sql("select")
        with engine.begin() as connection: connection.exec_driver_sql(sql)
        engine.dispose()
    def by_python(sql, *place):
        own = {"PGPASSWORD": os.environ.get("PGPASSWORD", "")}
        program(sys.executable, "-c", f"import ways; ways.by_asyncpg({sql!r}, *{place!r})", env=own)
    def by_node(sql, *place): program("node", "client.cjs", *place, sql)
    def by_psql(sql, host, port, user, name): program("psql", "-Xqc", sql, f"-h{host}", "--port", port, name, user)
    def by_psql_abbreviated(sql, host, port, user, name):
        program("psql", "--user", user, f"--db={name}", "-h", host, "-p", port, "--comm", sql)
    def by_psql_with_options(sql, *place): program("psql", "--dbname", url(*place) + "&options=-cjit%3Doff", "-c", sql)
    def by_make(sql, *place): program("make", f"URL={url(*place)}", f"SQL={sql}")

    ALL = [way for name, way in globals().copy().items() if name.startswith("by_")]
"""
PLAN = """
    import ways
    from unittest import mock
    from warden.postgres.throwaway import Throwaway
    OWN = tuple(os.environ[f"PG{name}"] for name in ("HOST", "PORT", "USER", "DATABASE"))
    KEPT = (os.environ["FOLDER"], "5432", "warden", os.environ["KEPT"])
    every_way = pytest.mark.parametrize("way", ways.ALL)

    def refused(): return pytest.raises(Exception, match="read-only transaction")

    @pytest.fixture(scope="module")
    def new_server():
        server = Throwaway()
        server.start()
        yield str(server.folder), "5432", "warden", "postgres"
        server.close()

    @every_way
    def test_kept(way):
        with refused(): way("delete from kept", *KEPT)
    @every_way
    def test_own(way, db):
        way(f"create table {way.__name__} ()", *OWN)
        db.table(way.__name__)
    @every_way
    def test_a_server_that_the_run_created(way, new_server):
        way(f"create table {way.__name__} ()", *new_server)
        with pytest.raises(Exception, match="already exists"): way(f"create table {way.__name__} ()", *new_server)
    def test_a_new_role(command, new_server):
        command.run(f"createuser -h {new_server[0]} -p 5432 -U warden ann")
    def test_a_program_beside_psql(command):
        command.run('"$(dirname "$(command -v psql)")/pg_basebackup" --version')
    def test_an_environment_of_bytes():
        with refused(): ways.program("psql", ways.url(*KEPT), "-c", "delete from kept", env=dict(os.environb))
    def test_a_database_that_the_run_created(command):
        new = f"{OWN[3]}_new"
        command.run(f"createdb {new} && dropdb {new} && psql -d postgres -c 'create database {new}'")
        for way in (ways.by_psycopg, ways.by_psql, ways.by_node):
            way(f"create table {way.__name__} ()", *OWN[:3], new)
        command.run(f"psql postgres -c 'drop database {new} with (force)'")
    def test_dropping_it(command):
        server = f"-h {KEPT[0]} -p 5432 -U warden"
        for script in (f"dropdb {server} {KEPT[3]}", f"psql {server} postgres -c 'drop database {KEPT[3]}'"):
            command.run(script, exit_code=1).stderr.contains("read-only transaction")
        with refused(): ways.by_psycopg(f"drop database {KEPT[3]}", *KEPT[:3], "postgres")
    def test_restoring_over_it(command):
        script = f"pg_dump -Fc '{ways.url(*KEPT)}' -f dump && pg_restore --clean -d '{ways.url(*KEPT)}' dump"
        command.run(script, exit_code=1).stderr.contains("read-only transaction")
    def test_djangos_test_database(command):
        command.run([sys.executable, "django_tests.py", *KEPT])
    def test_djangos_tests_on_the_real_database(command):
        command.run([sys.executable, "django_tests.py", *KEPT, KEPT[3]], exit_code=2).stderr.contains("read-only")
    def test_a_command_that_sets_pythonpath(command):
        # These are the steps that Python takes as it starts, where Warden is installed.
        start = "import site, sys; site.main(); site.addsitedir(sys.argv[1]); sys.modules.pop('sitecustomize', None)"
        code = f"{start}; site.execsitecustomize(); import ways; ways.by_asyncpg('delete from kept', *{KEPT})"
        call = ["env", "PYTHONPATH=.", sys.executable, "-S", "-c", code, "installed"]
        command.run(call, exit_code=1).stderr.contains("read-only transaction")
    def test_a_mocked_driver():
        with mock.patch("psycopg2._connect") as connect: assert ways.psycopg2.connect("") is connect.return_value
    def test_unexpected(): ways.by_psycopg("delete from kept", *KEPT)
"""
DJANGO_TESTS = """
    import sys, django, django.conf, django.db
    default = dict(zip(["HOST", "PORT", "USER", "NAME"], sys.argv[1:]), ENGINE="django.db.backends.postgresql")
    default["TEST"] = dict(zip(["NAME"], sys.argv[5:]))
    django.conf.settings.configure(DATABASES={"default": default})
    django.setup()
    django.db.connection.creation.create_test_db(verbosity=0, autoclobber=True, serialize=False)
    django.db.connection.cursor().execute("create table t ()")
    django.db.connection.creation.destroy_test_db(sys.argv[4], verbosity=0)
"""


@pytest.fixture
def kept(project, server, database, database_url):
    needs("node", "make", "psql")
    database.execute("create table kept as select generate_series(1, 100) as n")
    project.write("ways.py", WAYS)
    project.write("client.cjs", NODE_CLIENT)
    project.write("django_tests.py", DJANGO_TESTS)
    for name in ("warden_plans.pth", "_warden_in_a_plan.py"):
        project.write(f"installed/{name}", Path(FOLDER, name).read_text())
    project.write("Makefile", "run: ; PGOPTIONS=-cjit=off psql '$(URL)' -c '$(SQL)'")
    project.settings |= {"FOLDER": server.folder, "KEPT": database_url.rpartition("/")[2]}
    return lambda: database.execute("select count(*) from kept") == [(100,)]


def not_passed(record):
    return {check["name"]: check["detail"] for check in record["checks"] if check["outcome"] != "pass"}


@pytest.mark.parametrize("kind", ["throwaway", "scratch"])
def test_a_plan_that_may_write_writes_only_where_data_may_be_lost(project, kept, database, database_url, kind):
    name = project.settings["KEPT"]
    if kind == "scratch":  # on the same server, so that one address can be derived from the other
        database.execute(f"create database {name}_test")
        project.write("warden.toml", f"scratch = ['{name}_test']")
        project.settings |= {"DATABASE_URL": f"{database_url}_test", "PGPORT": 5432}
    else:  # this psql stands for any program that reads PGOPTIONS
        psql = find_program("psql")
        body = f"""
            def test_unguarded_program(command):
                command.run("{psql} -c 'create table t ()'")
                command.run("{psql} {database_url} -c 'delete from kept'", exit_code=1).stderr.contains("read-only")
            def test_unexplained(command): command.run("{psql} {database_url} -c 'delete from kept'")
        """
        project.plan("02-b", body, destructive=True)
    project.plan("01-a", PLAN, destructive=True)
    body = """
        import psycopg
        def test_its_own_fault():
            psycopg.connect(os.environ["DATABASE_URL"]).execute("set transaction read only; create table own ()")
    """
    project.plan("03-c", body, destructive=True)
    record = project.run("--destructive")
    assert kept()
    troubles = not_passed(record)
    assert "`scratch`" not in troubles.pop("test_its_own_fault")  # an earlier plan's session is not to blame
    assert f':5432/{name}" to `scratch`' in troubles.pop("test_unexpected")
    assert kind == "scratch" or "env -u PGOPTIONS" in troubles.pop("test_unexplained")
    assert troubles == {}


@pytest.mark.parametrize("runner", ["warden", "pytest"])
def test_code_that_cleans_up_after_the_plans_is_guarded_too(project, kept, database_url, runner):
    conftest = f"""
        import atexit, contextlib, os, psycopg
        def clean_up():
            print("tried", file=open("tries", "a"))
            for url in (os.environ["DATABASE_URL"], {database_url!r}):
                with contextlib.suppress(psycopg.Error): psycopg.connect(url, autocommit=True).execute("truncate kept")
        def pytest_sessionfinish(): clean_up()
        def pytest_unconfigure(): clean_up()
        atexit.register(clean_up)
    """
    project.write("conftest.py", conftest)
    project.plan("01-a", "def test_it(db): db.table('kept')")
    project.settings["DATABASE_URL"] = database_url
    record = project.run() if runner == "warden" else project.pytest("plans") and project.latest()
    assert record["verdict"] == "pass"
    assert (project.root / "tries").read_text().split() == ["tried"] * 3
    assert kept()


def test_the_start_up_files_which_cannot_import_warden_spell_its_options_alike():
    assert (_warden_sessions.READ_ONLY, _warden_sessions.READ_WRITE, _warden_sessions.READ_ONLY_ELSEWHERE) == (
        address.READ_ONLY_OPTION,
        address.READ_WRITE_OPTION,
        address.READ_ONLY_ELSEWHERE,
    )
    assert PROGRAMS == GUARDED_PROGRAMS


def test_the_pth_file_does_nothing_outside_a_plan():
    line = Path(FOLDER, "warden_plans.pth").read_text()
    code = f"import os, sys\nbefore = [*sys.path, *sys.modules]\n{line}\nassert before == [*sys.path, *sys.modules]"
    assert subprocess.run([sys.executable, "-Sc", code], env={}).returncode == 0


def test_a_read_only_plan_cannot_write_to_a_scratch_database_by_any_way(project, kept, database_url):
    project.write("warden.toml", f"scratch = ['{project.settings['KEPT']}']")
    body = """
        import ways
        @pytest.mark.parametrize("way", [way for way in ways.ALL if way is not ways.by_asking_to_write])
        def test_refused(way):
            with pytest.raises(Exception, match="read-only transaction"):
                way("delete from kept", os.environ["FOLDER"], "5432", "warden", os.environ["KEPT"])
    """
    project.plan("01-a", body)
    assert not_passed(project.run(DATABASE_URL=database_url)) == {}
    assert kept()


def test_the_throwaway_does_not_stand_in_unasked_for_a_database_of_another_kind(project):
    body = """
        import contextlib, dotenv, psycopg
        dotenv.load_dotenv()
        def test_application():
            with contextlib.suppress(psycopg.Error): assert psycopg.connect(os.environ["DATABASE_URL"])
        def test_db(db): assert db.value("select 1") == 1
        def test_its_own(command): command.run("source .env; echo $DATABASE_URL").stdout.equals("sqlite:///app.db")
    """
    project.plan("01-a", body)
    project.write(".env", "DATABASE_URL=sqlite:///app.db")
    record = project.run()
    assert list(outcomes(record).values()) == ["error", "pass", "pass"]
    assert 'ignore_env_files = [".env"]' in detail(record, "test_application")
    project.write("warden.toml", 'ignore_env_files = [".env"]')
    assert project.run()["verdict"] == "pass"
