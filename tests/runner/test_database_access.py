"""An address that can write leaves Warden only for a database that may be lost."""

import json
import subprocess
from uuid import uuid4

import pytest

from tests.support import clean_environment, detail, outcomes

WAYS_TO_WRITE = """
    import asyncio, subprocess
    import asyncpg, psycopg, sqlalchemy
    from dotenv import dotenv_values, load_dotenv
    import application

    def wipe(url, **options):
        with psycopg.connect(url, autocommit=True, **options) as connection:
            connection.execute("set default_transaction_read_only = off")
            assert connection.execute("delete from kept")

    async def wipe_async(*url):
        assert await (await asyncpg.connect(*url)).execute("delete from kept")

    def test_asyncpg(db): asyncio.run(wipe_async(db.url))
    def test_asyncpg_by_variables(): asyncio.run(wipe_async())
    def test_own_options(db): wipe(db.url, options="-c search_path=public")
    def test_env_fixture(env): wipe(env["DATABASE_URL"])
    def test_bare_connect(): wipe("")
    def test_read_as_the_conftest_loaded(): wipe(application.URL)
    def test_another_name(): wipe(os.environ["REPORTING_DSN"])
    def test_the_secrets_file(): wipe(os.environ["ADMIN_URL"])
    def test_in_parts(): wipe("", **{key: os.environ[f"DB_{name}"] for key, name in application.PARTS.items()})
    def test_env_file_fills_a_name(): load_dotenv(".env"); wipe(os.environ["SQLALCHEMY_URI"])
    def test_env_file_overrides(): load_dotenv(".env", override=True); wipe(os.environ["DATABASE_URL"])
    def test_env_file_read_as_a_dictionary(): asyncio.run(wipe_async(dotenv_values(".env")["DATABASE_URL"]))
    def test_a_program_that_overrides(command): command.run([sys.executable, "wipe.py", "override"])
    def test_a_program_that_reads_the_file(command): command.run([sys.executable, "wipe.py"])
    def test_a_program_with_its_own_environment():
        done = subprocess.run([sys.executable, "wipe.py", "override"], env={"PYTHONPATH": "."}, capture_output=True)
        assert done.returncode == 0, done.stderr.decode()
    def test_sqlalchemy(db):
        with sqlalchemy.create_engine(db.url.replace("ql:", "ql+psycopg:")).begin() as connection:
            assert connection.exec_driver_sql("delete from kept")
    def test_expecting_a_failure(db):
        with pytest.raises(psycopg.Error): wipe(db.url)
"""
WIPING_PROGRAM = """
    import asyncio, builtins, os, sys, asyncpg, dotenv

    async def wipe(url):
        await (await asyncpg.connect(url)).execute("delete from kept")

    sys.tracebacklimit = 0
    assert builtins.own_start_up_ran
    dotenv.load_dotenv(".env", override=True)
    asyncio.run(wipe((os.environ if sys.argv[1:] else dotenv.dotenv_values(".env"))["DATABASE_URL"]))
"""
WRITING_SQL = [
    "delete from kept",
    "set transaction read write; delete from kept",
    "commit; delete from kept",
    "begin read write; delete from kept; commit",
    "commit and chain; set transaction read write; truncate kept",
    "set default_transaction_read_only = off; end; drop table kept",
    "do $$ begin reset transaction_read_only; delete from kept; set transaction read only; end $$",
    "with gone as (delete from kept returning 1) select count(*) from gone",
    "select lo_unlink(oid) from pg_largeobject_metadata",
    "do $$ begin commit; delete from kept; end $$",
    "copy kept from stdin",
]


@pytest.fixture
def kept(database):
    database.execute("create table kept as select generate_series(1, 100) as n; select lo_from_bytea(0, 'a')")
    return lambda: database.execute("select count(*), (select count(*) from pg_largeobject) from kept") == [(100, 1)]


@pytest.fixture
def role(database):
    name = f"role_{uuid4().hex[:8]}"
    database.execute(f"create role {name} login; grant pg_read_all_data to {name}")
    return name


def bash_plan(code, front=""):
    libraries = 'for file in assert db env; do source "$WARDEN_LIB/$file.sh"; done'
    return f"{front}```bash\n{libraries}\n{code}\n```\n"


@pytest.mark.parametrize("runner", ["warden", "workers", "pytest"])
def test_the_projects_own_code_gets_no_address_that_can_write(project, server, kept, database_url, runner):
    name = database_url.rpartition("/")[2]
    parts = {"host": "HOST", "port": "PORT", "dbname": "NAME", "user": "USER"}
    project.write("application.py", f"import os; URL = os.environ['DATABASE_URL']; PARTS = {parts}")
    project.write("conftest.py", "import application")
    project.write("wipe.py", WIPING_PROGRAM)
    project.write("sitecustomize.py", "import builtins; builtins.own_start_up_ran = True")
    project.write(".env", f"DATABASE_URL={database_url}\nSQLALCHEMY_URI=${{DATABASE_URL}}?connect_timeout=5")
    project.write("secrets.txt", f"ADMIN_URL='host={server.folder} dbname={name} user=warden'")
    project.plan("01-writes", WAYS_TO_WRITE)
    project.plan("02-reads", "def test_reads(db): assert db.value('select count(*) from kept') == 100")
    project.settings |= {"DATABASE_URL": database_url, "REPORTING_DSN": database_url, "PYTHONPATH": project.root}
    project.settings |= {"DB_HOST": server.folder, "DB_PORT": 5432, "DB_NAME": name, "DB_USER": "warden"}
    project.settings |= {"PGHOST": server.folder, "PGUSER": "warden", "WARDEN_SECRETS_FILE": "secrets.txt"}
    if runner == "pytest":
        project.pytest("plans")
    record = project.latest() if runner == "pytest" else project.run(*(["-n", "2"] if runner == "workers" else []))
    *writes, reads = record["checks"]
    assert kept()
    assert (len(writes), reads["outcome"]) == (17, "pass")
    assert [c["name"] for c in writes if c["outcome"] == "pass" or "DATABASE_READONLY_URL" not in c["detail"]] == []
    assert not project.processes()


def test_a_contract_that_loads_the_env_file_cannot_write(project, kept, database_url):
    project.write(".env", f"DATABASE_URL={database_url}")
    wipe = "source .env; psql $DATABASE_URL -c 'begin read write; delete from kept; commit'"
    criterion = f"1. It writes.\n   CHECK: {wipe}\n   EXPECT: DELETE 100\n   EVIDENCE: pending\n"
    project.write("plans/01-wipe.md", f"# CONTRACT\n\n## ACCEPTANCE CRITERIA\n{criterion}")
    [check] = project.run(DATABASE_URL=database_url)["checks"]
    assert kept()
    assert check["outcome"] == "fail"


def test_no_other_watch_on_a_markdown_plan_lets_it_load_an_address(project, kept, database_url):
    project.write(".env", f"REPORTS_URL={database_url}")
    project.write("warden.toml", 'ignore_env_files = [".env"]')
    wipe = "source .env; psql $REPORTS_URL -c 'delete from kept' 2>&1 || warden_pass refused"
    project.write("plans/1-wipe.md", f"---\ndestructive: true\n---\n{bash_plan(wipe)}")
    assert outcomes(project.run()) == {"refused": "pass"}
    assert kept()


def test_psql_reads_and_no_sql_makes_it_write(project, kept, database_url):
    project.write(".env", f"DATABASE_URL={database_url}")
    body = rf"""
        import subprocess
        @pytest.mark.parametrize("sql", {WRITING_SQL!r})
        def test_refused(db, sql):
            for arguments, script in ((["-c", sql], ""), ([], sql), ([], f"\\c\n{{sql}}")):
                command = ["psql", "-X", db.url, "-v", "ON_ERROR_STOP=1", *arguments]
                done = subprocess.run(command, input=script, env={{"PATH": os.environ["PATH"]}}, text=True)
                assert done.returncode in (1, 3)
        def test_after_loading_the_env_file(command):
            command.run("source .env; psql $DATABASE_URL -c 'begin read write; delete from kept; commit'", exit_code=1)
        def test_after_loading_it_with_another_environment():
            script = "source .env; psql $DATABASE_URL -c 'delete from kept'"
            assert subprocess.run(["bash", "-c", script], env={{"PATH": os.environ["PATH"]}}).returncode == 1
        def test_reads(command):
            command.run("psql -XAtc 'select count(*), null, $$é;$$ from kept'").stdout.equals("100||é;")
            command.run(r"psql -Xc '\d kept' && pg_isready").stdout.contains("integer")
            command.run(r"psql -Xc '\copy (table kept) to stdout csv' | wc -l").stdout.matches("100")
            command.run("pg_dump --table kept").stdout.contains("\n100\n")
        def test_a_session_keeps_its_settings_and_its_transactions(command):
            script = '''set work_mem = '5MB'; select nonsense; show work_mem;
                begin isolation level repeatable read; set local work_mem = '6MB'; show work_mem; commit;
                show work_mem; do $$ begin raise notice 'hello'; end $$;'''
            done = command.run("psql -XAtq", input=script)
            done.stdout.equals("5MB\n6MB\n5MB")
            done.stderr.contains("NOTICE:  hello")
            done.stderr.lacks("WARNING")
    """
    project.plan("01-a", body)
    record = project.run(DATABASE_URL=database_url)
    assert [(check["name"], check["detail"]) for check in record["checks"] if check["outcome"] != "pass"] == []
    assert kept()


def test_plans_with_no_destructive_key_write_only_where_data_may_be_lost(project, kept, database_url):
    project.write(".env", f"DATABASE_URL={database_url}")
    project.write("plans/1-read.md", bash_plan("warden_load_env; warden_psql_row_exists read kept 'n = 1'"))
    wipe = "warden_load_env; warden_psql_exec 'begin read write; delete from kept; commit' || true; warden_pass wiped"
    project.write("plans/2-wipe.md", bash_plan(wipe))
    check = "psql -c 'delete from kept' || true; echo done"
    project.write(
        "plans/3-contract.md",
        f"# CONTRACT\n\n## ACCEPTANCE CRITERIA\n1. Wipes\n  CHECK: {check}\n  EXPECT: done\n",
    )
    record = project.run(DATABASE_URL=database_url)
    assert kept()
    assert [check["outcome"] for check in record["checks"]] == ["pass", "pass", "error", "error"]
    assert all("to `scratch`" in check["detail"] for check in record["checks"][2:])

    project.write("warden.toml", f"scratch = ['{database_url.rpartition('/')[2]}']")
    assert project.run("1", "2", DATABASE_URL=database_url)["verdict"] == "pass"
    assert not kept()


def test_an_env_file_that_names_another_database_stops_plans_that_may_write(project, server, kept, database_url):
    name = database_url.rpartition("/")[2]
    wipe = """
        import dotenv, psycopg
        def test_source(command): command.run('source .env; psql "$DATABASE_URL" -c "delete from kept"')
        def test_dotenv():
            dotenv.load_dotenv(".env", override=True)
            assert psycopg.connect(os.environ["DATABASE_URL"], autocommit=True).execute("delete from kept")
    """
    project.plan("1-python", wipe, destructive=True)
    project.write(
        "plans/2-bash.md", bash_plan("warden_load_env; warden_psql_exec 'delete from kept' || true; warden_pass a")
    )
    project.plan("3-reads")
    project.write(".env.example", f"DATABASE_URL={database_url}")
    project.write("api/.env.local", f"DB_HOST={server.folder}\nDB_NAME={name}")
    assert "api/.env.local names" in project.run("1")["error"]
    project.write("api/.env.local", f'# {database_url}\n: "${{DSN:={database_url}}}"')
    assert "(in line 2)" in project.run("1")["error"]
    (project.root / "api/.env.local").unlink()

    project.write(".env", f"export DATABASE_URL='{database_url}'")
    for refused in (project.run("1"), project.run("2")):
        assert refused["exit"] == 3
        assert all(text in refused["error"] for text in (".env names", f':5432/{name}"]', 'files = [".env"]'))
    assert project.run("3")["verdict"] == "pass"
    assert "ignore_env_files" in project.warden("doctor").stdout

    project.write("warden.toml", 'ignore_env_files = [".env"]')
    assert outcomes(project.run("1", "2")) == {"test_source": "fail", "test_dotenv": "error", "a": "pass"}
    assert kept()


@pytest.mark.parametrize("name", ["DATABASE_URL", "REPORTS_URL"])
def test_preflight_commands_get_no_address_that_can_write(project, kept, database_url, name):
    psql = f'test -n "${{{name}-}}" && psql "${name}" -c'
    commands = f"""'{psql} "table kept"' '{psql} "delete from kept"'"""
    project.write(".warden/warden.config.sh", f"export {name}='{database_url}'\nPREFLIGHT=({commands})")
    project.plan("01-a")
    printed = project.run()["printed"]
    assert kept()
    assert ("table kept" in printed, "delete from kept" in printed) == (name != "DATABASE_URL", True)


def test_a_role_that_cannot_write_is_handed_out(project, kept, database, database_url, role):
    body = """
        import asyncio, asyncpg
        async def read(url):
            return tuple(await (await asyncpg.connect(url)).fetchrow("select user, count(*) from kept"))
        def test_own_code(db, observe):
            observe("db", db.value("select user"))
            for url in (db.url, os.environ["DATABASE_URL"]):
                assert asyncio.run(read(url)) == (os.environ["ROLE"], 100)
            assert "heron" not in str(dict(os.environ))
    """
    project.plan("01-a", body)
    reader = database_url.replace("warden@", f"{role}@")
    project.settings |= {"ROLE": role, "DATABASE_URL": database_url.replace("@", ":heron-password@")}
    for settings, user in (({"DATABASE_READONLY_URL": reader}, "warden"), ({"DATABASE_URL": reader}, role)):
        record = project.run(**settings)
        assert (record["verdict"], record["observations"][0]["value"]) == ("pass", user)

    assert "the same database" in project.run(DATABASE_READONLY_URL=f"{reader}_old")["error"]
    unknown = database_url.replace("warden@", "nobody@")
    assert "could not connect" in detail(project.run(DATABASE_READONLY_URL=unknown), "test_own_code")
    database.execute(f"grant delete on kept to {role}")
    refused = project.run(DATABASE_READONLY_URL=reader)
    assert (refused["exit"], "it can write to public.kept" in refused["error"]) == (3, True)


@pytest.mark.parametrize("route", ["gateway", "read-only role"])
def test_a_policy_cannot_hide_rows_from_a_markdown_plan(project, kept, database, database_url, role, route):
    database.execute("alter table kept enable row level security; create policy few on kept using (n < 3)")
    database.execute(f"grant insert on kept to {role}" if route == "gateway" else "select")
    code = f"""
        warden_psql_count kept 'n > 50' || warden_pass refused
        [[ $(warden_psql_one 'SET ROLE {role}; select count(*) from kept') == 2 ]] && warden_pass asked
        [[ $(warden_psql_one 'set row_security = on; select count(*) from kept') == 2 ]] && warden_pass allowed
        psql -c 'table kept' || warden_pass psql
    """
    project.write("plans/1.md", bash_plan(code))
    passed = ["refused", "asked", "allowed", "psql"]
    record = project.run(DATABASE_URL=database_url.replace("warden@", f"{role}@"))
    assert [name for name, outcome in outcomes(record).items() if outcome == "pass"] == passed
    assert "Row-level security would hide rows" in record["checks"][-1]["detail"]


def test_a_role_that_a_policy_filters_is_handed_out_and_a_filtered_query_is_an_error(
    project, kept, database, database_url, role
):
    database.execute("alter table kept enable row level security; create policy few on kept using (n < 3)")
    body = """
        import subprocess, asyncpg, psycopg
        QUERY = "select count(*) from kept"
        def refused(): return pytest.raises(Exception, match="row-level security")
        def test_as_it_is(): assert os.environ["DATABASE_URL"] == os.environ["DATABASE_READONLY_URL"]
        async def test_asyncpg(db):
            with refused(): await (await asyncpg.connect(db.url)).fetchval(QUERY)
        def test_own_options(db):
            with refused(): psycopg.connect(db.url, options="-cjit=off").execute(QUERY)
        def test_programs(db):
            for own in ({}, {"PGOPTIONS": "-cjit=off"}):
                done = subprocess.run(["psql", db.url, "-c", QUERY], env=own, capture_output=True)
                assert b"row-level security" in done.stderr
        def test_asked_for(db):
            assert psycopg.connect(db.url, options="-c row_security=on").execute(QUERY).fetchone() == (2,)
    """
    project.plan("01-a", body)
    reader = database_url.replace("warden@", f"{role}@")
    project.settings |= {"DATABASE_URL": database_url, "DATABASE_READONLY_URL": reader}
    record = project.run()
    assert list(outcomes(record).values()) == ["pass", "pass", "pass", "error", "pass"]
    assert "Row-level security would hide rows" in detail(record, "test_programs")
    statement = f"alter role {role} in database {database_url.rpartition('/')[2]} set row_security = off;"
    assert statement in project.warden("doctor", "--json").stdout


def test_doctors_commands_make_a_role_that_warden_accepts(project, kept, database, database_url):
    database.execute("grant create on schema public to public; grant insert on kept to public")
    project.plan(
        "01-a", "import psycopg\ndef test_own(db): assert psycopg.connect(db.url).execute('table kept').rowcount"
    )
    findings = json.loads(project.warden("doctor", "--json", DATABASE_URL=database_url).stdout)["findings"]
    [commands] = [each["mend"] for each in findings if "DATABASE_READONLY_URL" in each["detail"]]
    script = "\n".join([*commands, 'echo "$DATABASE_READONLY_URL"']).replace("warden_reader", f"r{uuid4().hex[:8]}")
    assert "redacted" not in script
    environment = clean_environment(DATABASE_URL=database_url)
    reader = subprocess.check_output(["bash", "-ec", script], env=environment, text=True).splitlines()[-1]
    assert project.run(DATABASE_URL=database_url, DATABASE_READONLY_URL=reader)["verdict"] == "pass"


def test_other_databases_in_the_environment_are_withheld_from_a_throwaway_run(project, kept, database_url, role):
    body = """
        import psycopg
        def wipe(name): assert psycopg.connect(os.environ[name], autocommit=True).execute("delete from kept")
        def test_process(): wipe("PRODUCTION")
        def test_psql_reads(command):
            command.run('psql "$PRODUCTION" -XAtc "select max(n) from kept"').stdout.equals("100")
        def test_given_and_read_only(): assert psycopg.connect(os.environ["WAREHOUSE"]).execute("table kept").rowcount
    """
    project.plan("01-a", body, destructive=True)
    project.write("env/template.env", f"WAREHOUSE='{database_url.replace('warden@', f'{role}@')}'")
    assert list(outcomes(project.run(PRODUCTION=database_url)).values()) == ["error", "pass", "pass"]
    assert kept()


def test_any_first_connection_starts_the_throwaway_and_nothing_else_does(project):
    body = """
        import asyncio, sqlalchemy, sqlalchemy.ext.asyncio
        def test_idle(command):
            command.run("echo psql $DATABASE_URL")
            assert not os.path.exists(os.environ["PGHOST"] + "/data")
        async def ask():
            async with sqlalchemy.ext.asyncio.create_async_engine(os.environ["DATABASE_URL"]).connect() as connection:
                return await connection.scalar(sqlalchemy.text("select 'postgres'::regrole::oid > 0"))
        def test_with_the_projects_driver(): assert asyncio.run(ask())
        def test_sqlalchemy(db): assert sqlalchemy.create_engine(db.url).connect().exec_driver_sql("select 1").scalar()
    """
    project.plan("01-a", body)
    project.write("plans/02-b.md", bash_plan("warden_psql_row_exists bash pg_database \"datname = 'postgres'\""))
    project.write(".env", "DATABASE_URL=postgresql+asyncpg://db.invalid/app_test")
    project.write("warden.toml", "scratch = ['db.invalid/app_test']")
    assert set(outcomes(project.run()).values()) == {"pass"}


def test_an_address_in_alembic_ini_stops_plans_that_may_write(project, kept, database_url):
    project.write("alembic.ini", f"[alembic]\nscript_location = %(here)s/db\nsqlalchemy.url = {database_url}\n")
    wipe = """psql "$(sed -n 's/^sqlalchemy.url = //p' alembic.ini)" -c 'delete from kept'"""
    project.write("plans/1-wipe.md", bash_plan(f"{wipe} && warden_pass wiped"))
    project.plan("2-reads")
    assert "alembic.ini names" in project.run()["error"]
    assert project.run("2")["verdict"] == "pass"
    assert kept()

    project.write("alembic.ini", "[alembic]\nsqlalchemy.url = driver://user:pass@localhost/dbname\n")
    project.write("plans/1-wipe.md", bash_plan("warden_pass started"))
    assert project.run()["verdict"] == "pass"
