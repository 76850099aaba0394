"""No crash, hang or signal may lose a result, fake one, or leave anything behind."""

import signal
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

from tests.support import clean_environment, detail, eventually, needs, outcomes, strict_json


def is_gone(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


@pytest.mark.parametrize(
    "crash", ["os._exit(0)", "os.kill(os.getpid(), 9)", "pytest.exit('', 0)", "raise KeyboardInterrupt"]
)
def test_a_crash_is_an_error_and_later_plans_run(project, crash):
    project.plan(
        "01-a", f"def test_before(): assert __name__\ndef test_crash(): {crash}\ndef test_after(): assert __name__"
    )
    project.plan("02-b", "def test_dependent(): assert __name__", requires=["01-a"])
    project.plan("03-c", "def test_other(): assert __name__")
    record = project.run()
    assert list(outcomes(record).values()) == ["pass", "error", "blocked", "blocked", "pass"]
    assert record["exit"] == 1


def test_a_crash_on_import_is_blamed_on_its_plan(project):
    project.plan("01-a")
    project.plan("02-b", "os._exit(0)")
    project.plan("03-c")
    assert [(check["plan"], check["outcome"]) for check in project.run()["checks"]] == [
        ("01-a", "pass"),
        ("02-b", "error"),
        ("03-c", "pass"),
    ]


@pytest.mark.parametrize("conftest", ["import nothing_by_this_name", "import os; os._exit(0)"])
def test_a_broken_conftest_is_an_error(project, conftest):
    project.plan("01-a")
    project.write("plans/conftest.py", conftest)
    record = project.run()
    assert (record["exit"], "pass" in outcomes(record).values()) == (1, False)


def test_a_conftest_that_hides_a_plan_leaves_it_undecided(project):
    project.plan("01-a")
    project.plan("02-b", "def test_hidden(): assert False")
    project.write("plans/conftest.py", "def pytest_collection_modifyitems(items): del items[1:]")
    assert project.run()["verdict"] == "incomplete"


def test_the_time_limit_stops_a_plan_and_lets_it_clean_up(project):
    body = """
        @pytest.fixture
        def tidy():
            yield
            open("tidied", "w").close()
        def test_slow(tidy):
            try: time.sleep(60)
            except BaseException: pass
        def test_next(): assert __name__
    """
    project.plan("01-a", body, timeout=0.5)
    project.plan("02-b")
    for run in (project.run, lambda: project.pytest("plans") and project.latest()):
        record = run()
        assert list(outcomes(record).values()) == ["error", "blocked", "pass"]
        assert "time limit of 0.5 s" in detail(record, "test_slow")
        (project.root / "tidied").unlink()


def test_a_plan_deaf_to_its_time_limit_is_killed_with_its_commands(project):
    body = """
        import signal
        def test_deaf(command):
            command.run("sleep 60 & echo $! > pid")
            signal.signal(signal.SIGALRM, signal.SIG_IGN)
            while True: time.sleep(1)
    """
    project.plan("01-a", body, timeout=2)
    project.plan("02-b")
    record = project.run()
    assert list(outcomes(record).values()) == ["error", "pass"]
    assert "was killed" in detail(record, "test_deaf")
    eventually(lambda: is_gone(int((project.root / "pid").read_text())))


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_a_signal_keeps_results_and_leaves_no_server(project, number):
    body = """
        def test_done(): assert __name__
        def test_waits(db):
            folder = db.value("show unix_socket_directories")
            server = open(f"{folder}/postmaster.pid").readline().strip()
            open("part", "w").write(f"{folder} {server} {os.getpid()}"); os.rename("part", "started")
            db.value("select pg_sleep(60)")
    """
    project.plan("01-a", body)
    project.plan("02-b")
    command = [sys.executable, "-m", "warden", "run"]
    with subprocess.Popen(command, cwd=project.root, env=clean_environment(), stdout=subprocess.DEVNULL) as run:
        eventually((project.root / "started").exists)
        eventually(lambda: project.latest()["checks"])
        run.send_signal(number)
    folder, *processes = (project.root / "started").read_text().split()
    eventually(lambda: not Path(folder).exists() and all(is_gone(int(pid)) for pid in processes))
    record = project.latest()
    assert (record["verdict"], record["exit"], bool(record["cut_short"])) == ("incomplete", 4, True)
    assert strict_json((project.root / "runs/asserts.jsonl").read_text().splitlines()[0])["status"] == "pass"
    assert outcomes(record)["test_done"] == "pass"
    if number != signal.SIGKILL:
        assert run.returncode == 4
        assert list(outcomes(record).values()) == ["pass", "blocked", "blocked"]


def test_output_goes_to_each_plans_log_within_a_limit(project):
    project.plan(
        "01-a", "def test_loud():\n  print('first')\n  for _ in range(50): print('x' * 10**6)\n  print('last')"
    )
    project.plan("02-b", "def test_quiet(): os.system('echo second >&2')")
    record = project.run()
    loud, quiet = ((project.root / "runs/latest" / plan["log"]).read_text() for plan in record["plans"])
    assert (loud[:6], loud[-5:], quiet) == ("first\n", "last\n", "second\n")
    assert len(loud) < 2.2 * 2**20


def test_one_plan_does_not_change_the_next_ones_context(project):
    project.plan("01-a", "def test_strays(): os.chdir('/'); os.environ['STRAY'] = '1'; assert __name__")
    project.plan("02-b", "def test_fresh(): assert os.path.exists('warden.toml') and 'STRAY' not in os.environ")
    assert project.run()["verdict"] == "pass"


def test_runs_folder_that_cannot_be_written_is_refused(project):
    project.plan("01-a")
    project.write("runs", "a file in the way")
    assert project.run()["exit"] == 3


def test_python_without_asserts_is_refused(project):
    project.plan("01-a")
    assert project.run(PYTHONOPTIMIZE="1")["exit"] == 3


def test_a_time_out_stops_all_that_a_command_started(project):
    needs("ps")
    project.plan("01-a", "def test_slow(command): command.run('(sleep 60 & echo $! > pid; wait); true')", timeout=1.5)
    stopped = "warden.wait_until(lambda: not os.popen('ps -o stat= -p $(cat pid)').read().strip(' Z\\n'), seconds=3)"
    project.plan("02-b", f"def test_stopped(): {stopped}")
    assert outcomes(project.run()) == {"test_slow": "error", "test_stopped": "pass"}


def test_a_reader_that_leaves_early_does_not_stop_the_run(project):
    project.plan("01-a")
    command = [sys.executable, "-m", "warden", "run"]
    with subprocess.Popen(command, cwd=project.root, env=clean_environment(), stdout=subprocess.PIPE) as run:
        run.stdout.close()
    assert (run.returncode, project.latest()["verdict"]) == (0, "pass")


@pytest.mark.parametrize(
    ("name", "arguments"), [("nope", []), ("broken", ["--", "-k", "holds"]), ("nope", ["-n", "2"])]
)
def test_a_plugin_that_does_not_load_refuses_the_run(project, name, arguments):
    project.plan("01-a")
    project.plan("02-b")
    project.write("broken.py", "import gone")
    project.write("warden.toml", f"plugins = ['{name}']")
    record = project.run(*arguments)
    assert (record["exit"], f"`plugins` in warden.toml lists '{name}'" in record["error"]) == (3, True)
    assert project.latest()["verdict"] != "pass"


def test_asking_pytest_for_help_records_no_run(project):
    project.plan("01-a")
    record = project.run("--", "--help")
    assert (record["exit"], "pytest --help" in record["error"]) == (2, True)
    assert not (project.root / "runs").exists()


def test_a_large_plans_rows_are_freed_before_the_next(project):
    scores = "score = warden.score({1: 'x'}, {1: 'x'}, min_n=1); score.accuracy.at_least(1); time.sleep(0.4)"
    project.plan("01-a", f"import weakref\ndef test_score(): {scores}; sys.kept = weakref.ref(score)")
    project.plan("02-b", "def test_freed(): assert sys.kept() is None")
    assert project.run()["verdict"] == "pass"


def test_idle_workers_do_not_keep_a_run_from_ending(project):
    body = """
        import joblib
        def test_parallel(): assert joblib.Parallel(2)(joblib.delayed(abs)(n) for n in (-1, -2)) == [1, 2]
    """
    project.plan("01-a", body)
    assert project.run()["verdict"] == "pass"
    assert project.processes() == []
