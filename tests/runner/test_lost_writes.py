"""Output that can't be written, and runs that are killed: the record and the exit code still agree."""

import os
import signal
import subprocess
import sys
import time

import pytest

from tests.support import clean_environment, eventually, strict_json


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs /dev/full")
@pytest.mark.parametrize(("call", "exit"), [("run", 0), ("run --json", 0), ("list", 1), ("--help", 1)])
def test_a_full_standard_output_gets_a_message_and_a_run_still_gets_its_record(project, call, exit):
    project.plan("01-a")
    with open("/dev/full", "w") as full:
        command = [sys.executable, "-P", "-m", "warden", *call.split()]
        done = subprocess.run(command, cwd=project.root, env=clean_environment(), stdout=full, stderr=subprocess.PIPE)
    assert done.stderr.decode().count("warden: Can't write to standard output: No space left on device.") == 1
    assert (done.returncode, b"Traceback" in done.stderr, b"Exception" in done.stderr) == (exit, False, False)
    assert exit or project.latest()["verdict"] == "pass"


def test_a_report_that_cannot_be_written_and_a_torn_log_line_change_nothing_else(project):
    project.write("runs/asserts.jsonl", '{"run":"old"}\n{"run":"to')
    project.plan("01-a", "def test_a(): os.mkdir('runs/latest/report.html'); assert __name__")
    record = project.run()
    assert (record["exit"], project.latest()["exit"]) == (0, 0)
    assert "report.html: Is a directory. The verdict stands." in record["printed"]
    assert (project.root / "runs/latest/junit.xml").is_file()
    lines = (project.root / "runs/asserts.jsonl").read_text().splitlines()
    assert [strict_json(line)["run"] for line in lines] == ["old", record["run"]]


def test_a_plan_stuck_in_compiled_code_does_not_outlive_a_killed_run(project):
    body = (
        "def test_a():\n    import jq\n    open('started', 'w')\n    jq.compile('until(false; .)').input_value(1).all()"
    )
    project.plan("01-a", body)
    with project.start() as run:
        eventually((project.root / "started").exists)
        time.sleep(0.2)
        os.killpg(run.pid, signal.SIGKILL)
    eventually(lambda: not project.processes())


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs /dev/full")
def test_a_run_that_a_full_disk_stops_records_its_exit_code(project):
    project.plan("01-a")
    (project.root / "runs").mkdir()
    (project.root / "runs/asserts.jsonl").symlink_to("/dev/full")
    assert project.run()["exit"] == project.latest()["exit"] == 1


def test_a_record_that_was_restored_as_the_folder_latest_is_kept(project):
    project.plan("01-a")
    project.write("runs/latest/run.json", "restored")
    assert project.run()["run"] == project.latest()["run"]
    assert [path.read_text() for path in project.root.glob("runs/restored-*/run.json")] == ["restored"]
