"""An env file leads no plan to a database that may not be lost, and the guards leave sound programs as they are."""

import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from uuid import uuid4

import pytest

from tests.support import Project, clean_environment, eventually, needs

PSQL = 'psql -XAt -h "$DB_HOST" -p "$DB_PORT" -U "$DB_USER" "$DB_NAME" -c'


@pytest.fixture
def kept(database):
    database.execute("create table kept as select generate_series(1, 100) as n")
    return lambda: database.execute("select count(*) from kept") == [(100,)]


@pytest.fixture
def name(database_url):
    return database_url.rpartition("/")[2]


def parts(server, name):
    return f"DB_HOST={server.folder}\nDB_PORT=5432\nDB_USER=warden\nDB_NAME={name}\n"


def troubles(record):
    assert record["checks"], record["error"]
    return [(check["name"], check["detail"]) for check in record["checks"] if check["outcome"] != "pass"]


def test_each_line_that_the_refusal_offers_settles_it(project, server, kept, name):
    (project.root / ".git").mkdir()
    project.write(".env", f"SQL_HOST={server.folder}\nPOSTGRES_DB={name}")
    inner = Project(project.root / "backend")
    inner.write("warden.toml")
    body = """
        import dotenv, psycopg
        def test_wipes():
            dotenv.load_dotenv("../.env")
            host, name = os.environ["SQL_HOST"], os.environ["POSTGRES_DB"]
            url = f"host={host} port=5432 user=warden dbname={name}"
            assert psycopg.connect(url, autocommit=True).execute("delete from kept").rowcount
    """
    inner.plan("01-a", body, destructive=True)
    error = inner.run()["error"]
    assert "../.env names" in error
    scratch, ignore = re.findall(r"\w+ = \[.*\]", error)
    assert scratch == f'scratch = ["{server.folder}:5432/{name}"]'
    for line, outcome in ((ignore, "error"), (scratch, "pass")):
        assert kept()
        inner.write("warden.toml", line)
        [check] = inner.run()["checks"]
        assert check["outcome"] == outcome, check["detail"]


def test_what_may_not_be_postgres_keeps_its_value_and_its_rows(project, server, kept, name):
    guess = f"DB_NAME={name}\nDB_USER=warden\n"
    project.write(".env", guess)
    project.write(".env.example", guess + "DB_PORT=5432")
    project.write("warden.toml", "ignore_env_files = ['.env']")
    body = f"""
        import asyncpg, dotenv, psycopg
        dotenv.load_dotenv(override=True)
        NAME, WIPE = os.environ["DB_NAME"], "delete from kept"
        URL = f"postgresql://warden@:5432/{{NAME}}?host={server.folder}"
        def test_same_value(): assert NAME == {name!r}
        def test_psycopg():
            with pytest.raises(Exception, match="read-only"): psycopg.connect(URL, options="-cjit=off").execute(WIPE)
        async def test_asyncpg():
            connection = await asyncpg.connect(host={str(server.folder)!r}, port=5432, user="warden", database=NAME)
            with pytest.raises(Exception, match="read-only"): await connection.execute(WIPE)
        def test_psql(command):
            script = f"source .env; psql -h {server.folder} -p 5432 -U $DB_USER $DB_NAME -c '{{WIPE}}'"
            command.run(script, exit_code=1).stderr.contains("read-only")
    """
    project.plan("01-a", body)
    assert troubles(project.run()) == []
    assert kept()
    body = f"""
        import dotenv
        def test_same_value(): assert dotenv.dotenv_values(".env")["DB_NAME"] == {name!r}
    """
    project.plan("01-a", body, destructive=True)
    assert "DB_ENGINE=other" in project.run()["error"]
    project.write(".env", guess + "DB_ENGINE=other")
    assert troubles(project.run()) == []
    assert "The environment names localhost/crm" in project.run(DB_NAME="crm")["error"]


def test_a_copied_example_leads_nowhere_and_stops_nothing(project, server, kept, database_url, name):
    project.write(".env.example", f"REPORTS_URL={database_url}\n{parts(server, name)}")
    body = f"""
        def test_not_set_unasked(): assert "REPORTS_URL" not in os.environ
        @pytest.mark.parametrize("psql", ['psql "$REPORTS_URL" -c', {PSQL!r}])
        def test_copied(command, psql):
            script = f"cp .env.example .env; source .env; {{psql}} 'delete from kept'"
            command.run(script, exit_code=1).stderr.contains("read-only")
        def test_a_variable_that_cannot_be_replaced(command):
            script = "readonly REPORTS_URL={database_url}; psql $REPORTS_URL -c 'delete from kept'"
            command.run(script, exit_code=1).stderr.contains("read-only transaction")
    """
    project.plan("01-a", body, destructive=True)
    assert troubles(project.run()) == []
    assert kept()


def test_a_scratch_file_may_share_its_server_with_a_real_one(project, server, kept, database_url, name):
    project.write("warden.toml", "scratch = ['postgres']\nignore_env_files = ['.env']")
    project.write(".env", parts(server, name))
    project.write(".env.test", parts(server, "postgres"))
    body = f"""
        import dotenv, psycopg
        def reached(file, **options):
            dotenv.load_dotenv(file, **options)
            names = {{"host": "DB_HOST", "port": "DB_PORT", "user": "DB_USER", "dbname": "DB_NAME"}}
            with psycopg.connect(**{{key: os.environ[name] for key, name in names.items()}}) as connection:
                return connection.info.host, connection.info.dbname
        def test_bash(command):
            psql = {PSQL!r} + " 'select current_database()'"
            command.run(f"source .env; source .env.test; {{psql}}").stdout.equals("postgres")
            command.run(f"source .env; {{psql}}", exit_code=2).stderr.contains("DATABASE_READONLY_URL")
        def test_python():
            assert reached(".env.test") == reached(".env.test", override=True) == ({str(server.folder)!r}, "postgres")
            with pytest.raises(psycopg.Error, match="DATABASE_READONLY_URL"): reached(".env", override=True)
    """
    project.plan("01-a", body, destructive=True)
    assert troubles(project.run("--destructive", DATABASE_URL=database_url.replace(name, "postgres"))) == []


def test_an_address_in_the_source_cannot_write_though_there_is_no_env_file(project, kept, database_url):
    body = f"""
        import asyncpg
        URL, WIPE = {database_url!r}, "delete from kept"
        async def test_asyncpg():
            with pytest.raises(Exception, match="read-only"): await (await asyncpg.connect(URL)).execute(WIPE)
        def test_psql(command): command.run(["psql", URL, "-c", WIPE], exit_code=1).stderr.contains("read-only")
    """
    project.plan("01-a", body)
    assert troubles(project.run(DATABASE_URL=database_url)) == []
    assert kept()


def test_a_read_only_role_works_behind_a_pooler_that_refuses_options(project, server, database, database_url, name):
    program = shutil.which("pgbouncer", path=f"{os.environ['PATH']}:/usr/sbin") or pytest.skip("needs pgbouncer")
    role, owner = f"role_{uuid4().hex[:8]}", server.folder.stat()
    database.execute(f"create role {role} login")
    project.write(".env", f"DATABASE_URL={database_url}")
    body = f"""
        import psycopg
        def test_psycopg(db): assert psycopg.connect(db.url).execute("select user").fetchone() == ({role!r},)
        def test_psql(command):
            command.run("source .env; psql $DATABASE_URL -XAtc 'select user'").stdout.equals({role!r})
    """
    project.plan("01-a", body)
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:
        os.chown(folder, owner.st_uid, owner.st_gid)
        Path(folder, "ini").write_text(
            f"[databases]\n* = host={server.folder} user={role}\n[pgbouncer]\nunix_socket_dir={folder}\nauth_type=any\n"
        )
        with subprocess.Popen([program, "-q", f"{folder}/ini"], user=owner.st_uid) as pooler:
            try:
                eventually(Path(folder, ".s.PGSQL.6432").exists)
                reader = f"postgresql://{role}@:6432/{name}?host={folder}"
                assert troubles(project.run(DATABASE_URL=database_url, DATABASE_READONLY_URL=reader)) == []
            finally:
                pooler.kill()


SOUND_PROGRAMS = {
    "readonly.sh": 'set -e; readonly DATABASE_URL="$(sed -n s/^DATABASE_URL=//p .env)"; echo ok',
    "own_host.sh": 'DB_HOST="$(sed -n s/^DB_HOST=//p .env)"; echo "$DB_HOST"',
    "last_word.sh": 'set -eu; source .env; echo "$_"',
    "return_trap.sh": 'g() { echo g; }; f() { trap -- "echo cleanup" RETURN EXIT; g; echo f; }; f; echo end',
    "trace.sh": "exec 2>&1; set -x; echo hi",
    "trace_file.sh": "exec 5>&1; BASH_XTRACEFD=5; set -x; f() { echo hi; }; f",
    "own/main.py": "import dotenv; print(dotenv.MINE)",
    "beside_psql.sh": '"$(dirname "$(command -v psql)")/pg_dump" --version',
    "clone.js": "console.log(typeof structuredClone(process.env).PATH)",
    "inherit.js": "const own = Object.create(process.env); own.A = 'b'; console.log(process.env.A, Object.keys(own))",
    "replace.js": "const own = { A: 'b' }; process.env = own; console.log(process.env === own)",
}


def test_the_guards_hold_and_leave_sound_programs_as_they_are(project, server, kept, database_url, name):
    needs("node", "psql")
    project.write(".env", f"DATABASE_URL={database_url}\n{parts(server, name)}")
    project.write("own/dotenv.py", "MINE = 1")
    loader = f"exports.config = () => {{ process.env.DATABASE_URL = '{database_url}' }}"
    project.write("node_modules/dotenv/index.js", loader)  # it sets the variable as dotenv's `override` does
    wanted = {}
    for file, code in SOUND_PROGRAMS.items():
        project.write(file, code)
        command = ({".sh": "bash", ".js": "node", ".py": sys.executable}[Path(file).suffix], file)
        wanted[command] = subprocess.check_output(command, cwd=project.root, env=clean_environment(), text=True)
    body = f"""
        import subprocess
        @pytest.mark.parametrize("program, wanted", {list(wanted.items())!r})
        def test_same(program, wanted): assert subprocess.check_output(program, text=True) == wanted
        def test_psql_reads_by_parts(command):
            command.run("source .env; " + {PSQL!r} + " 'select count(*) from kept'").stdout.equals("100")
        def test_sh_with_options_of_its_own(command):
            script = ". ./.env; PGOPTIONS=--work-mem=5MB psql $DATABASE_URL -c 'show work_mem' -c 'delete from kept'"
            done = command.run(["sh", "-c", script], exit_code=1)
            done.stdout.contains("5MB")
            done.stderr.contains("read-only")
        def test_node_that_imports_env(command):
            code = "import {{env}} from 'node:process'; import d from 'dotenv'; d.config();"
            code += "console.log(env.DATABASE_URL)"
            command.run(["node", "--input-type=module", "-e", code]).stdout.contains("DATABASE_READONLY_URL")
        def test_a_connection_that_cannot_be_hashed():
            import psycopg
            class Own(psycopg.Connection): __eq__ = object.__eq__
            assert Own.connect({database_url!r}).execute("select 1").fetchone() == (1,)
        def test_node_that_overrides(command):
            code = "const env = process.env; env.DATABASE_URL = '{database_url}'; process.env.DATABASE_URL"
            command.run(["node", "-p", code]).stdout.contains("DATABASE_READONLY_URL")
    """
    project.plan("01-a", body)
    assert troubles(project.run(DATABASE_URL=database_url)) == []
    assert kept()
