"""None of these may give a pass, a hang, a stray process, a torn record or a traceback."""

import os
import signal
import socket
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import psutil
import psycopg
import pytest

from tests.support import clean_environment, detail, eventually, outcomes, strict_json
from warden.postgres.connections import CONNECT_SECONDS, Connections
from warden.postgres.throwaway import Throwaway


@pytest.fixture
def own_server():
    """One that a test may break."""
    with closing(Throwaway()) as server:
        server.start()
        with closing(Connections(server.url, may_write_to=server.dbname)) as server.admin:
            yield server


def test_postgres_is_killed_in_mid_query(project, own_server):
    project.plan(
        "01-a",
        "def test_slow(db): db.query('select 1 from pg_sleep(60)').is_empty()\ndef test_next(db): db.value('select 1')",
    )
    sleeping = "select pid from pg_stat_activity where wait_event = 'PgSleep'"
    with project.start(DATABASE_URL=own_server.url) as run:
        eventually(lambda: own_server.admin.execute(sleeping))
        postmaster = psutil.Process(int((own_server.folder / "data/postmaster.pid").read_text().split()[0]))
        postmaster.send_signal(signal.SIGQUIT)
        assert "Traceback" not in run.stdout.read()
    assert (run.returncode, set(outcomes(project.latest()).values())) == (4, {"unavailable"})


def test_a_lock_that_someone_else_holds(project, database, database_url):
    database.execute("create table t ()")
    project.plan("01-a", "def test_waits(db): db.table('t').rows.is_empty()", timeout=2)
    with psycopg.connect(database_url) as other:
        other.execute("lock table t")
        record = project.run(DATABASE_URL=database_url)
    assert (outcomes(record), "time limit" in detail(record, "test_waits")) == ({"test_waits": "error"}, True)


def test_a_wrong_password_and_a_role_that_can_only_read(project, own_server):
    own_server.admin.execute(
        "create table t (); create role reader login password 'heron-right'; grant select on t to reader"
    )
    (own_server.folder / "data/pg_hba.conf").write_text("local all warden trust\nlocal all all scram-sha-256\n")
    own_server.admin.execute("select pg_reload_conf()")
    project.plan("01-read", "def test_read(db): db.table('t').rows.is_empty()")
    project.plan("02-write", "def test_write(db): db.execute('drop table t')", destructive=True)
    project.write("warden.toml", "scratch = ['postgres']")

    def as_reader(password):
        return project.run("--destructive", DATABASE_URL=own_server.url.replace("warden@", f"reader:{password}@"))

    record = as_reader("heron-wrong")
    assert (set(outcomes(record).values()), record["exit"]) == ({"unavailable"}, 4)
    assert "password authentication failed" in record["printed"]
    assert "heron" not in str(record)
    assert outcomes(as_reader("heron-right")) == {"test_read": "pass", "test_write": "error"}


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_a_signal_at_any_stage(project, number):
    """The delays sweep from start-up, through starting the server, to the reports."""
    project.plan("01-a", "def test_db(db): assert db.value('select 1')\ndef test_never(): warden.unavailable('')")
    for delay in (0.05, 0.12, 0.2, 0.35, 0.6, 0.9):
        with project.start(TMPDIR=project.root) as run:
            time.sleep(delay)
            os.killpg(run.pid, number)
            printed = run.stdout.read()
        assert run.returncode != 0
        assert "warden/runner" not in printed  # Python's own start-up is beyond our reach
        eventually(lambda: not project.processes())
    for path in project.root.glob("runs/*/run.json"):
        assert strict_json(path.read_text())["exit"] == 4


def test_the_record_and_its_folder_are_synced_to_disk(project):
    project.plan("01-a")
    code = (
        "import os; from warden.cli.main import main\n"
        "sync = os.fsync\n"
        "os.fsync = lambda fd: (sync(fd), os.write(2, b'synced %d\\n' % os.fstat(fd).st_ino))\n"
        "main(['run'])"
    )
    done = subprocess.run([sys.executable, "-c", code], cwd=project.root, env=clean_environment(), capture_output=True)
    (record,) = project.root.glob("runs/2*/run.json")
    assert done.returncode == 0
    for path in (record, record.parent, project.root / "runs", project.root / "runs/asserts.jsonl"):
        assert b"synced %d\n" % path.stat().st_ino in done.stderr, path


def test_ctrl_c_while_the_command_is_imported(project):
    project.plan("01-a")
    code = (
        "import os, sys; from warden.cli.main import main\n"
        "sys.addaudithook(lambda event, args: event == 'import' and args[0].endswith('.schedule')"
        " and os.kill(os.getpid(), 2))\n"
        "main(['run'])"
    )
    done = subprocess.run([sys.executable, "-c", code], cwd=project.root, env=clean_environment(), capture_output=True)
    assert (done.returncode, done.stderr.strip()) == (4, b"")


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs /dev/full")
def test_a_full_disk(project):
    project.plan("01-a")
    (project.root / "runs").mkdir()
    (project.root / "runs/asserts.jsonl").symlink_to("/dev/full")
    record = project.run()
    assert (record["exit"], "No space left" in record["error"]) == (1, True)
    assert project.latest()["verdict"] == "incomplete"
    assert not project.processes()


@pytest.mark.skipif(os.geteuid() == 0, reason="root may write anywhere")
def test_a_read_only_runs_folder(project):
    project.plan("01-a")
    (project.root / "runs").mkdir(0o500)
    assert project.run()["exit"] == 3


def test_eight_runs_at_once_two_of_them_destructive(project, database, database_url):
    database.execute("create table t as select 1 as n")
    rebuild = "db.execute('drop table t'); time.sleep(0.5); db.execute('create table t as select 1 as n')"
    project.plan("01-write", f"def test_write(db): {rebuild}; db.table('t')", destructive=True)
    project.plan("02-read", "def test_read(db):\n  for _ in range(5): db.table('t').rows.equals([1]); time.sleep(0.05)")
    project.write("warden.toml", f"scratch = ['{database_url.rpartition('/')[2]}']")
    with ThreadPoolExecutor(8) as pool:
        records = list(pool.map(lambda plan: project.run(plan, "--destructive", DATABASE_URL=database_url), "12221222"))
    assert [record["verdict"] for record in records] == ["pass"] * 8
    logged = [strict_json(line)["run"] for line in (project.root / "runs/asserts.jsonl").read_text().splitlines()]
    assert sorted(logged) == sorted({record["run"] for record in records})


@pytest.mark.parametrize("plan", ["01-python", "02-shell"])
def test_a_plan_that_prints_a_gigabyte(project, plan):
    project.plan("01-python", "def test_loud():\n  for _ in range(1100): print('x' * 2**20)\n  assert False")
    project.write("plans/02-shell.md", "```bash\nyes $(printf %0999d 0) | head -c 1200000000\n```")
    with project.start(plan) as run:
        run.stdout.read()
        _, status, usage = os.wait4(run.pid, 0)
    assert (os.waitstatus_to_exitcode(status), usage.ru_maxrss < 2**20) == (1, True)
    assert sum(path.stat().st_size for path in project.root.glob("runs/2*/**/*")) < 3 * 2**20


def test_a_server_that_accepts_and_never_answers(project):
    """The run's turn at a scratch database connects too, and must keep to the address's time limit as well."""
    project.plan("01-a", "def test_one(db): db.value('select 1')\ndef test_two(db): db.value('select 2')")
    project.write("warden.toml", "scratch = ['app']")
    with socket.create_server(("127.0.0.1", 0)) as server:
        url = f"postgresql://127.0.0.1:{server.getsockname()[1]}/app?connect_timeout=2"
        with project.start(DATABASE_URL=url) as run, server.accept()[0] as first:
            first.settimeout(CONNECT_SECONDS - 2)
            while first.recv(1000):  # until Warden gives up
                pass
            printed = run.stdout.read()
    assert (run.returncode, set(outcomes(project.latest()).values())) == (4, {"unavailable"})
    assert ("timeout expired" in printed, "Traceback" in printed, project.processes()) == (True, False, [])


def capped(project):
    """What `warden run` gives within 500 MB and 10 s of CPU."""
    command = ["bash", "-c", 'ulimit -v 500000; ulimit -t 10; exec "$0" -P -m warden run', sys.executable]
    environment = clean_environment(**project.settings)
    done = subprocess.run(command, cwd=project.root, env=environment, capture_output=True, text=True)
    assert "Traceback" not in done.stdout + done.stderr
    return done.returncode, done.stdout + done.stderr


@pytest.mark.parametrize(
    ("path", "exit", "said"),
    [
        ("plans/01-a.py", 1, "limited to 16 MiB"),
        ("plans/notes.md", 1, "limited to 16 MiB"),
        ("warden.toml", 3, "over 1 MiB"),
        ("env/template.env", 3, "over 1 MiB"),
    ],
)
def test_a_file_past_its_size_limit(project, path, exit, said):
    (project.root / "warden.toml").unlink()  # so that the plans are read to find the project, too
    project.plan("01-a")
    project.write(path, "import warden  # WARDEN_LIB")
    os.truncate(project.root / path, 2**31)
    status, printed = capped(project)
    assert (status, said in printed) == (exit, True)


@pytest.mark.parametrize(
    ("path", "text", "exit", "said"),
    [
        ("warden.toml", "scratch = " + "[" * 200_000, 3, "too deeply"),
        ("warden.toml", "a." * 200_000 + "a = 1", 3, "dotted parts"),
        ("warden.toml", "a = {" + "'a' . " * 100_000 + "a = 1}", 3, "dotted parts"),
        ("plans/02-b.md", "---\nrequires: " + "[" * 200_000 + "\n---", 1, "not YAML"),
        ("plans/02-b.md", "---\nrequires:\n" + "- " * 200_000 + "\n---", 1, "not YAML"),
        ("plans/02-b.py", "x = " + "[" * 200_000, 1, "too many nested"),
    ],
    ids=["toml lists", "toml key", "toml inline key", "yaml brackets", "yaml dashes", "python"],
)
def test_deeply_nested_input_gets_a_message_and_an_exit_code(project, path, text, exit, said):
    project.plan("01-a")
    project.write(path, text)
    status, printed = capped(project)
    assert (status, said in printed) == (exit, True)


def test_a_run_goes_on_with_its_standard_streams_closed(project):
    project.plan("01-a", "def test_fails(): assert 1 == 2")
    command = ["bash", "-c", 'exec "$0" -P -m warden run >&- <&-', sys.executable]
    environment = clean_environment(**project.settings)
    done = subprocess.run(command, cwd=project.root, env=environment, capture_output=True, text=True)
    assert (done.returncode, done.stderr, outcomes(project.latest())) == (1, "", {"test_fails": "fail"})


def test_notes_in_a_file_of_misses_are_never_lost(project):
    project.write("gold.csv", "id,gold\n1,a\n2,b\n3,b\n")
    misses = project.root / "misses.csv"
    for predicted in ("a", "b"):
        project.write("predictions.csv", f"id,predicted\n1,b\n2,a\n3,{predicted}\n")
        project.warden("score", "gold.csv", "predictions.csv", "--misses", misses.name)
    written = misses.read_bytes()
    assert sorted(project.root.glob("misses*")) == [misses]
    for number in (1, 2):
        misses.write_bytes(edited := written + b"note %d\r\n" % number)
        done = project.warden("score", "gold.csv", "predictions.csv", "--misses", misses.name)
        assert f"kept as misses.edited-{number}.csv" in done.stderr
        assert (misses.read_bytes(), (project.root / f"misses.edited-{number}.csv").read_bytes()) == (written, edited)
