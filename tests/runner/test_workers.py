import json
import os
import re
import shutil
import signal
import socket
import subprocess
import sys

import psutil
import pytest
from execnet.script import socketserver

from tests.support import clean_environment, detail, eventually, free_port, outcomes, strict_json

SCORE = """
    def test_score(observe, write_metrics):
        print("scoring {0}")
        observe("rows", {0}); write_metrics("m{0}", [{0}])
        warden.score(dict.fromkeys(range({0}), "x"), dict.fromkeys(range({0}), "x"), min_n=3).accuracy.at_least(1)
"""
MEET = """
    def test_meet():
        open("{0}", "w").close()
        warden.wait_until(lambda: os.path.exists("{1}"), every=0.01)
"""


def comparable(project, record):
    logs = [
        (project.root / "runs" / record["run"] / plan["log"]).read_text() for plan in record["plans"] if plan["log"]
    ]
    checks = [check | {"seconds": 0} for check in record["checks"]]
    shown = re.sub(r"(?m)^(Nothing was compared|Compared with).*", "", record["printed"].replace(record["run"], ""))
    keys = ("verdict", "exit", "cut_short", "plans", "observations", "metrics", "evidence")
    return checks, logs, shown, [record[key] for key in keys]


@pytest.fixture
def mixed(project):
    project.plan("01-slow", "def test_slow(): time.sleep(0.5); assert __name__")
    project.plan("02-score", SCORE.format(2))
    project.plan("03-fails", "def test_fails(): assert os.environ['API_TOKEN'] == ''")
    project.plan("04-crash", "def test_crash(): os._exit(0)\ndef test_after(): assert __name__")
    project.plan("05-score", SCORE.format(5), requires=["01"])
    project.plan("06-blocked", "def test_blocked(): assert __name__", requires=["03"])
    project.write("plans/07-shell.md", '```bash\nsource "$WARDEN_LIB/assert.sh"; warden_pass "shell"\n```')
    project.settings["API_TOKEN"] = "heron-token"
    return project


def test_the_record_equals_a_serial_runs(mixed):
    assert comparable(mixed, mixed.run("-n", "3")) == comparable(mixed, mixed.run())
    assert not mixed.processes()


def test_workers_on_other_machines(mixed, tmp_path_factory):
    """An execnet server on loopback, with a checkout of its own, stands for the other machine."""
    elsewhere, port = tmp_path_factory.mktemp("remote") / "checkout", free_port()
    shutil.copytree(mixed.root, elsewhere)
    before = set(elsewhere.iterdir())
    command = [sys.executable, "-u", socketserver.__file__, f"127.0.0.1:{port}"]
    spec = f"socket=127.0.0.1:{port}//chdir={elsewhere}"

    def remotely(*args):
        with subprocess.Popen(command, env=clean_environment(**mixed.settings), stdout=subprocess.PIPE) as server:
            try:
                eventually(psutil.Process(server.pid).net_connections)
                return mixed.run(*args)
            finally:
                server.kill()

    assert comparable(mixed, remotely("--tx", spec)) == comparable(mixed, mixed.run())
    assert set(elsewhere.iterdir()) == before
    (elsewhere / "plans/03-fails.py").write_text("def test_fails(): assert __name__")
    record = remotely("3", "--", "--dist", "load", f"--tx={spec}")
    assert (record["exit"], "differ from the ones here" in record["checks"][0]["detail"]) == (1, True)
    record = mixed.run("1", "--tx", spec)
    assert (record["exit"], "No worker could run it" in record["checks"][0]["detail"]) == (1, True)


def test_plans_share_one_database_in_order_in_every_mode(project):
    project.write("grants.sql", "alter default privileges grant select on tables to public;")
    restore = "def test_restore(db): db.restore('grants.sql'); assert db.rows('table pg_default_acl')"
    project.plan("0-before", "def test_before(db): db.lacks_table('t')")
    project.plan("1-restore", restore, destructive=True)
    project.plan("2-restore", restore.replace("test_restore", "test_again"), destructive=True)
    create = "def test_create(db): time.sleep(0.3); db.execute('create table t ()'); db.table('t')"
    project.plan("3-create", create, destructive=True)
    project.plan("4-lacks", "def test_lacks(db): db.lacks_table('t')")
    project.plan(
        "5-public", "def test_public(db): assert db.value(\"select has_table_privilege('public', 't', 'select')\")"
    )
    shards = [project.run("--shard", f"{number}/2") for number in (1, 2)]
    assert [len(shard["plans"]) for shard in shards] == [5, 1]
    for record in (project.run(), project.run("-n", "3"), merge(project, *shards)):
        assert list(outcomes(record).values()) == ["pass", "pass", "pass", "pass", "fail", "pass"]


def test_on_a_users_database_destructive_plans_overlap_with_nothing(project, database_url):
    timed = "def test_it(observe):\n  observe('start', time.time()); time.sleep(0.2); observe('end', time.time())"
    timed += "; assert __name__"
    project.plan("1", MEET.format("a", "b"))
    project.plan("2", MEET.format("b", "a"))
    for name in "34567":
        project.plan(name, timed, destructive=name in "46")
    project.write("warden.toml", f"scratch = ['{database_url.rpartition('/')[2]}']")
    record = project.run("-n", "3", "--destructive", DATABASE_URL=database_url)
    times = [each["value"] for each in record["observations"]]
    assert (record["verdict"], len(times), times) == ("pass", 10, sorted(times))


def test_a_worker_that_dies_is_an_error_and_the_others_go_on(project):
    project.plan("1", "def test_before(): assert __name__\ndef test_kill(): os.kill(os.getppid(), 9); time.sleep(30)")
    project.plan("2", "def test_tied(): assert __name__", requires=["1"])
    project.plan("3", "def test_other(): assert __name__")
    record = project.run("-n", "2")
    assert (outcomes(record)["1"], outcomes(record)["2"], outcomes(record)["test_other"]) == (
        "error",
        "blocked",
        "pass",
    )
    assert "could not go on" in detail(record, "1")
    eventually(lambda: not project.processes())


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_a_signal_stops_every_worker(project, number):
    for name in "123":
        waits = f"def test_waits(db): db.value('select 1'); open('{name}', 'w'); time.sleep(60)"
        project.plan(name, f"def test_done{name}(): assert __name__\n{waits}")
    with project.start("-n", "2") as run:
        eventually(lambda: (project.root / "1").exists() and (project.root / "2").exists())
        eventually(lambda: project.latest()["checks"])
        (os.kill if number == signal.SIGKILL else os.killpg)(run.pid, number)
        assert "Traceback" not in run.stdout.read()
    eventually(lambda: not project.processes())
    record = project.latest()
    assert (record["exit"], bool(record["cut_short"]), outcomes(record)["test_done1"]) == (4, True, "pass")
    if number != signal.SIGKILL:
        assert [check["reason"] for check in record["checks"]] == [None, "blocked", None, "blocked", "blocked"]


def test_strict_starts_no_more_chains(project):
    project.plan("1", "def test_fails(): warden.wait_until(lambda: os.path.exists('begun')); assert False")
    failed = "warden.wait_until(lambda: 'fail' in open('runs/asserts.jsonl').read())"
    project.plan("2", f"def test_slow(): open('begun', 'w'); {failed}")
    project.plan("3", "def test_late(): assert __name__")
    assert list(outcomes(project.run("-n", "2", "--strict")).values()) == ["fail", "pass", "blocked"]
    assert project.warden("run", "-n", "2", "--", "--no-such-option").returncode == 2


def merge(project, *shards):
    done = project.warden("merge", "--json", *(shard["run"] for shard in shards))
    record = strict_json(done.stdout)
    assert record["exit"] == done.returncode
    return record | {"printed": ""}


def test_merged_shards_equal_a_serial_run(mixed):
    shards = [mixed.run("--shard", f"{number}/3") for number in (3, 1, 2)]
    assert sorted([plan["name"][:2] for plan in shard["plans"]] for shard in shards) == [
        ["01", "05", "07"],
        ["02", "04"],
        ["03", "06"],
    ]
    whole = merge(mixed, *shards)
    assert (mixed.root / f"runs/m5-metrics-{whole['run']}.json").exists()
    assert "Fail" in (mixed.root / "runs/latest/report.html").read_text()
    assert comparable(mixed, whole) == comparable(mixed, mixed.run() | {"printed": ""})


def test_only_all_the_shards_of_one_run_can_pass(project):
    project.plan("1")
    project.plan("2", advisory=True)
    one, two, empty = (project.run("--shard", f"{number}/3") for number in (1, 2, 3))
    assert (one["exit"], empty["plans"], merge(project, one, two, empty)["verdict"]) == (0, [], "pass")
    missing = merge(project, one)
    assert (missing["exit"], "Shard 2/3 is missing" in missing["checks"][1]["detail"]) == (4, True)
    assert merge(project, one, one)["exit"] == merge(project, one, project.run())["exit"] == 2
    project.plan("2", "def test_edited(): assert __name__", advisory=True)
    assert merge(project, one, project.run("--shard", "2/3"))["exit"] == 2
    assert project.run("--shard", "0/3")["exit"] == 2


def commit(root):
    for command in ("init", "add plans app.txt", "-c user.name=a -c user.email=a@example.com commit -m edit"):
        subprocess.run(["git", *command.split()], cwd=root, check=True, capture_output=True)


@pytest.fixture
def committed(project):
    project.plan("1", "def test_app(): assert open('app.txt').read() == 'mended'")
    project.plan("2")
    project.write("app.txt", "broken")
    commit(project.root)
    return project


def test_a_worker_with_other_code_is_an_error(committed, tmp_path_factory):
    elsewhere = shutil.copytree(committed.root, tmp_path_factory.mktemp("remote") / "checkout")

    def first():
        check = committed.run("--tx", f"popen//chdir={elsewhere}")["checks"][0]
        return check["outcome"], "Its commit or uncommitted edits" in check["detail"]

    assert first() == ("fail", False)
    (elsewhere / "app.txt").write_text("mended")
    assert first() == ("error", True)
    commit(elsewhere)
    assert first() == ("error", True)


def test_shards_of_other_code_or_options_are_refused(committed):
    two = committed.run("--shard", "2/2", "--require-verdict")
    assert merge(committed, committed.run("--shard", "1/2", "--release"), two)["exit"] == 2
    committed.write("app.txt", "mended")
    one = committed.run("--shard", "1/2", "--require-verdict")
    assert merge(committed, one, two)["exit"] == 2
    assert merge(committed, one, committed.run("--shard", "2/2", "--require-verdict"))["verdict"] == "pass"


def test_a_merged_run_keeps_its_shards_provenance_and_does_not_take_them_for_history(project):
    plan = """
        def test_score():
            open("made.csv", "w").write("id,label\\n1,x\\n2,x\\n")
            warden.score({{"1": "x", "2": "x"}}, "made.csv", min_n=2).accuracy.at_least({})
    """
    project.plan("1", plan.format(0.9))
    before = project.run()
    project.plan("1", plan.format(0.01))
    shard = project.run("--shard", "1/1")
    for report in ("summary.md", "report.html"):
        assert "This is only shard 1 of 1" in (project.root / "runs/latest" / report).read_text()
    whole = merge(project, shard)
    assert whole["provenance"]["written"] == {"made.csv": True}
    assert [point["run"] for point in whole["trends"]["checks/0/0"]] == [before["run"]]
    assert "loosened" in (project.root / "runs/latest/summary.md").read_text().lower()
    assert "LOOSENED" in project.warden("diff").stdout


def test_a_worker_that_never_answers_is_an_error(project):
    project.write("warden.toml", "timeout = 3")
    project.plan("1")
    with socket.create_server(("127.0.0.1", 0)) as silent:
        record = project.run("--tx", f"socket=127.0.0.1:{silent.getsockname()[1]}")
    assert (record["exit"], "no answer" in detail(record, "1")) == (1, True)


def test_a_frozen_worker_is_an_error_and_a_slow_one_is_not(project):
    project.write("warden.toml", "timeout = 3")
    project.plan("1", f"def test_freeze(): os.kill(os.getppid(), {signal.SIGSTOP:d})")
    project.plan("2", "def test_slow(): time.sleep(15); assert __name__", timeout=60)
    record = project.run("-n", "2")
    assert (outcomes(record), "no answer" in detail(record, "1")) == ({"1": "error", "test_slow": "pass"}, True)
    eventually(lambda: not project.processes())


def test_what_plans_print_as_they_load_is_kept_from_every_worker_and_shard(project):
    for name in "12":
        project.plan(name, f"print('loading-{name}')\ndef test_holds(): assert __name__")
    log = project.root / "runs/latest/logs/imports.log"
    project.run("-n", "2")
    assert sorted(log.read_text().split()) == ["loading-1", "loading-2"]
    merge(project, *(project.run("--shard", f"{number}/2") for number in (1, 2)))
    assert log.read_text().split() == ["loading-1", "loading-2"]


def test_a_worker_keeps_the_libraries_that_its_chains_use(project):
    body = """
        loaded = "scipy.special" in sys.modules
        def test_draw(observe):
            import numpy.random, scipy.special
            observe("loaded", loaded); observe("drawn", numpy.random.random())
    """
    for number in range(1, 6):
        project.plan(f"0{number}-a", body)
    seen = [each["value"] for each in project.run("-n", "2")["observations"]]
    assert seen[::2].count(False) in (1, 2)  # the first of each worker
    assert len(set(seen[1::2])) == 5


def test_auto_starts_workers_only_where_the_last_run_says_that_they_save_time(project):
    if len(os.sched_getaffinity(0) if hasattr(os, "sched_getaffinity") else range(os.cpu_count())) < 2:
        pytest.skip("needs two cores")
    for name in "12":
        project.plan(name, "def test_where(observe): observe('process', os.getpid()); assert os.getpid()")

    def processes_after(seconds):
        record = project.run()
        del record["printed"]
        record |= {"seconds": 2 * seconds, "checks": [check | {"seconds": seconds} for check in record["checks"]]}
        (project.root / "runs/latest/run.json").write_text(json.dumps(record))
        return len({each["value"] for each in project.run("-n", "auto")["observations"]})

    assert (processes_after(0.1), processes_after(30)) == (1, 2)


@pytest.mark.parametrize(("work", "processes"), [("__name__", 1), ("not time.sleep(0.01)", 2)])
def test_auto_guesses_from_the_source_of_plans_that_never_ran(project, work, processes):
    if os.cpu_count() < 2:
        pytest.skip("needs two cores")
    for name in ("01-a", "02-b"):
        project.plan(name, f"def test_it(observe): observe('process', os.getpid()); assert {work}")
    assert len({each["value"] for each in project.run("-n", "auto")["observations"]}) == processes
