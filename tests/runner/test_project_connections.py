"""A connection, pool or setting that outlives a plan acts as the running plan may, in that plan's database."""

import importlib.util
import os
import subprocess
import sys

import pytest

from tests.support import clean_environment
from warden.runner.startup import sitecustomize

# Each function runs one statement, through something that it made on first use and has kept since.
KEPT = """
    import concurrent.futures, os, subprocess
    import asyncpg, django.conf, django.db, psycopg, sqlalchemy

    THREAD = concurrent.futures.ThreadPoolExecutor(1)  # Django refuses to run on an event loop

    def once(make):
        made = []
        return lambda: made[0] if made else made.append(make()) or made[0]

    url = once(lambda: os.environ["DATABASE_URL"])

    def kept(make):
        make = once(make)
        return lambda use: lambda sql: use(make, sql)

    def first(cursor, sql):
        cursor.execute(sql)
        return cursor.fetchone()[0]

    def new_psycopg(sql):
        with psycopg.connect(url()) as connection: return first(connection.cursor(), sql)
    def psql(sql, *arguments, **options):
        done = subprocess.run(["psql", "-XAtqc", sql, *arguments], capture_output=True, text=True, **options)
        if done.returncode: raise RuntimeError(done.stderr)
        return done.stdout.strip()
    def new_program(sql): return psql(sql, url())

    @kept(lambda: {name: value for name, value in os.environ.items() if name != "PGOPTIONS"})
    def new_program_with_env(environment, sql): return psql(sql, env=environment())

    async def new_async_psycopg(sql):
        async with await psycopg.AsyncConnection.connect(url()) as connection:
            return (await (await connection.execute(sql)).fetchone())[0]

    @kept(lambda: sqlalchemy.create_engine(url()))
    def pool_sqlalchemy(engine, sql):
        with engine().begin() as connection: return connection.exec_driver_sql(sql).scalar()

    @kept(lambda: django.conf.settings.configure(
        DATABASES={"default": {"ENGINE": "django.db.backends.postgresql", "NAME": os.environ["PGDATABASE"]}}))
    def pool_django(configure, sql):
        configure()
        return THREAD.submit(lambda: first(django.db.connection.cursor(), sql)).result()

    @kept(lambda: asyncpg.create_pool(url(), min_size=2, max_size=2))
    async def pool_asyncpg(pool, sql): return await (await pool()).fetchval(sql)

    @kept(lambda: psycopg.connect(url(), autocommit=True).cursor())
    def held_cursor(cursor, sql): return first(cursor(), sql)

    @kept(lambda: psycopg.connect(url()))
    def held_in_a_transaction(connection, sql):
        try:
            return first(connection().cursor(), sql)
        finally:
            if "insert" in sql: connection().commit()

    @kept(list)
    async def held_asyncpg(held, sql):
        if not held(): held().append(await asyncpg.connect(url()))
        return await held()[0].fetchval(sql)
"""
# For the libraries that the test extra lacks, where they are installed.
OPTIONAL = {
    "psycopg2": """
    import psycopg2.extras, psycopg2.pool

    @kept(lambda: psycopg2.pool.ThreadedConnectionPool(2, 2, url()))
    def pool_psycopg2(pool, sql):
        connection = pool().getconn()
        try:
            with connection: return first(connection.cursor(), sql)
        finally:
            pool().putconn(connection)

    @kept(lambda: psycopg2.connect(url(), connection_factory=psycopg2.extras.RealDictConnection).cursor())
    def held_psycopg2(cursor, sql):
        try:
            cursor().execute(sql)
            return next(iter(cursor().fetchone().values()))
        finally:
            if "insert" in sql: cursor().connection.commit()
    """,
    "psycopg_pool": """
    from psycopg_pool import AsyncConnectionPool, ConnectionPool

    @kept(lambda: ConnectionPool(url(), open=True, check=ConnectionPool.check_connection))
    def pool_psycopg(pool, sql):
        with pool().connection() as connection: return first(connection.cursor(), sql)

    @kept(lambda: AsyncConnectionPool(url(), open=False))
    async def pool_async_psycopg(pool, sql):
        await pool().open()
        async with pool().connection() as connection: return (await (await connection.execute(sql)).fetchone())[0]
    """,
    "pg8000": """
    import pg8000.native

    def connect_pg8000(name):
        user, host, port, password = (os.environ[f"PG{key}"] for key in ("USER", "HOST", "PORT", "PASSWORD"))
        return pg8000.native.Connection(user, host, name, int(port), password)

    @kept(lambda: connect_pg8000(os.environ["PGDATABASE"]))
    def held_pg8000(connection, sql): return connection().run(sql)[0][0]

    @kept(lambda: os.environ["PGDATABASE"])
    def new_pg8000(name, sql):
        with connect_pg8000(name()) as own: return own.run(sql)[0][0]
    """,
    "greenlet": """
    from sqlalchemy.ext.asyncio import create_async_engine

    @kept(lambda: create_async_engine(url().replace("://", "+asyncpg://")))
    async def pool_async_sqlalchemy(engine, sql):
        async with engine().begin() as connection: return (await connection.exec_driver_sql(sql)).scalar()
    """,
}
EVERY_WAY = """
    import inspect, kept

    async def run(way, sql):
        result = getattr(kept, way)(sql)
        return await result if inspect.isawaitable(result) else result

    def every(*kinds):
        return pytest.mark.parametrize("way", [name for name in vars(kept) if name.startswith(kinds)])

    INSERT = "insert into t values (current_query()) returning 1"
"""
READS = """
    @every("new_", "pool_", "held_")
    async def test_reads(way, db):
        assert await run(way, "select current_database()") == db.value("select current_database()")
        with pytest.raises(Exception, match="read-only transaction"): await run(way, INSERT)
        assert await run(way, "show transaction_read_only") == "on"
"""
WRITES = """
    @every({})
    async def test_writes(way, db):
        db.execute("create table if not exists t (sql text)")
        before = db.value("select count(*) from t")
        await run(way, INSERT)
        assert db.value("select count(*) from t") == before + 1
        await run(way, "select 1")
"""
EXPECTS_A_FAILURE = """
    @every("held_")
    async def test_refused(way):
        with pytest.raises(Exception): await run(way, INSERT)
"""


def not_passed(record):
    return {check["id"]: check["detail"] for check in record["checks"] if check["outcome"] != "pass"}


@pytest.fixture
def kept(project):
    installed = [code for name, code in OPTIONAL.items() if importlib.util.find_spec(name)]
    project.write("site-packages/kept.py", "".join([KEPT, *installed]))  # a library's state is never loaded afresh
    project.settings["PYTHONPATH"] = project.root / "site-packages"


def test_what_a_module_keeps_follows_each_plan(project, kept):
    opens = "\n    @every('new_', 'pool_', 'held_')\n    async def test_opens(way): assert await run(way, 'select 1')"
    project.plan("1-opens", EVERY_WAY + opens)
    project.plan("2-writes", EVERY_WAY + WRITES.format("'new_', 'pool_', 'held_'"), destructive=True, requires=["1"])
    project.plan("3-reads", EVERY_WAY + READS, requires=["2"])
    fresh = EVERY_WAY + WRITES.format("'new_', 'pool_'") + EXPECTS_A_FAILURE
    project.plan("4-fresh", fresh, database="fresh", requires=["3"])
    project.plan("5-writes", EVERY_WAY + WRITES.format("'new_', 'pool_', 'held_'"), destructive=True, requires=["3"])
    record = project.run()
    refused = not_passed(record)
    assert list(refused) == [check["id"] for check in record["checks"] if "test_refused" in check["id"]]
    assert len(refused) >= 3
    assert all("leads to another plan's database" in detail for detail in refused.values())


def test_what_a_fresh_plan_set_up_follows_the_shared_plans(project, kept):
    project.plan("1-fresh", EVERY_WAY + WRITES.format("'new_', 'pool_'"), database="fresh")
    project.plan("2-writes", EVERY_WAY + WRITES.format("'new_', 'pool_', 'held_'"), destructive=True, requires=["1"])
    project.plan("3-reads", EVERY_WAY + READS, requires=["2"])
    assert not_passed(project.run()) == {}


SESSION_FIXTURES = """
    import psycopg, pytest

    @pytest.fixture(scope="session")
    def seeded():
        with psycopg.connect(autocommit=True) as connection:
            connection.execute("create table seeded ()")
            yield connection
            connection.execute("drop table seeded")

    @pytest.fixture(scope="session")
    def reporting():
        by_option = psycopg.connect(options="-c default_transaction_read_only=on", autocommit=True)
        by_hand = psycopg.connect(autocommit=True)
        by_hand.execute("set default_transaction_read_only = on")
        return by_option, by_hand

    @pytest.fixture(scope="session")
    def uncommitted():
        connection = psycopg.connect()
        connection.execute("create table uncommitted ()")
        return connection
"""


def test_session_fixtures_clean_up_where_they_were_set_up(project, database, database_url):
    project.write("warden.toml", f"scratch = ['{database_url.rpartition('/')[2]}']")
    project.write("conftest.py", SESSION_FIXTURES)
    seeds = "def test_seeds(seeded, db): db.table('seeded')\n"
    stays = "def test_stays(reporting): assert {c.execute('show transaction_read_only').fetchone() for c in reporting}"
    stays += " == {('on',)}\n"
    holds = "def test_holds(uncommitted): assert uncommitted.execute('table uncommitted').fetchall() == []\n"
    project.plan("1-fresh", seeds, database="fresh")
    project.plan("2-reads", stays)
    project.plan("3-writes", seeds + stays + holds, destructive=True, requires=["1", "2"])
    project.plan("4-reads", holds, requires=["3"])
    project.plan("5-writes", holds, destructive=True, requires=["4"])
    project.plan("6-reads", "def test_last(db): db.table('seeded')", requires=["3"])
    [(check, detail)] = not_passed(project.run("--destructive", DATABASE_URL=database_url)).items()
    assert (check, "still in a transaction" in detail) == ("5-writes::test_holds", True)
    assert database.execute("select to_regclass('seeded')") == [(None,)]


def test_djangos_test_database_takes_writes_from_readers_side_by_side(project):
    body = """
        import glob, django.conf, django.db
        if not django.conf.settings.configured:
            default = {"ENGINE": "django.db.backends.postgresql", "NAME": os.environ["PGDATABASE"]}
            django.conf.settings.configure(DATABASES={"default": default})
            django.setup()

        def test_own_database(db):
            connection = django.db.connection
            name = connection.settings_dict["NAME"]
            connection.creation.create_test_db(verbosity=0, serialize=False)
            connection.cursor().execute("create table t ()")
            open(f"{os.getpid()}.begun", "w").close()
            warden.wait_until(lambda: len(glob.glob("*.begun")) == 2, every=0.01)
            connection.creation.destroy_test_db(name, verbosity=0)
            with pytest.raises(Exception, match="read-only"): connection.cursor().execute("create table t ()")
            db.lacks_table("t")
    """
    project.plan("1-reads", body)
    project.plan("2-reads", body)
    assert not_passed(project.run("-n", "2")) == {}


LOOKS = """
    import inspect, pickle, sitecustomize
    from unittest import mock
    import asyncpg, psycopg

    def looks():
        functions = [psycopg.connect, psycopg.AsyncConnection.connect, psycopg.Connection.transaction, asyncpg.connect]
        functions += [asyncpg.Connection.fetch, asyncpg.Connection.cursor]
        with mock.patch("psycopg.AsyncConnection.connect") as patched:
            seen = [type(patched).__name__, psycopg.connect == psycopg.Connection.connect, sitecustomize.OWN]
        for function in functions:
            seen += [inspect.iscoroutinefunction(function), list(inspect.signature(function).parameters)]
            seen += [function.__qualname__, pickle.loads(pickle.dumps(function)) == function]
        return repr([*seen, type(psycopg.__loader__), sorted(vars(psycopg.__loader__))])
"""


def test_the_drivers_look_as_they_do_without_warden(project):
    project.write("looks.py", LOOKS)
    project.write("sitecustomize.py", "OWN = True")

    def looks(*folders):
        command = [sys.executable, "-c", "import looks; print(looks.looks(), end='')"]
        return subprocess.check_output(command, env=clean_environment(PYTHONPATH=os.pathsep.join(folders)), text=True)

    plain = looks(str(project.root))
    assert looks(sitecustomize.FOLDER, str(project.root)) == plain
    project.plan("1-a", f"import looks\ndef test_looks(): assert looks.looks() == {plain!r}")
    assert not_passed(project.run(PYTHONPATH=project.root)) == {}
