"""Helpers that tests share."""

import json
import os
import shutil
import socket
import subprocess
import sys
import textwrap
import time
from pathlib import Path

import psutil
import pytest

REPOSITORY = Path(__file__).parent.parent


def shared(path):
    """A path in the reference data beside the checkout. The test skips where that is missing."""
    found = REPOSITORY.parent / "shared" / path
    if not found.exists():
        pytest.skip(f"the reference data is not beside this checkout: ../shared/{path}")
    return found


def needs(*programs):
    """Skips the test on a machine that lacks one of these."""
    if missing := [program for program in programs if not shutil.which(program)]:
        pytest.skip(f"needs {', '.join(missing)}")


def clean_environment(**settings):
    """This process's environment, less whatever would point Warden at someone's database, gold or CI job."""
    ours = ("DATABASE_URL", "PG", "WARDEN_", "PYTEST_", "GITHUB_", "NO_COLOR")
    kept = {name: value for name, value in os.environ.items() if not name.startswith(ours)}
    return kept | {name: str(value) for name, value in settings.items()}


def warden(*args, cwd=None, **settings):
    """Run the real command. Keywords are environment variables."""
    command = [sys.executable, "-P", "-m", "warden", *map(str, args)]
    return subprocess.run(
        command, cwd=cwd, env=clean_environment(**settings), capture_output=True, text=True, timeout=120
    )


class _Started(subprocess.Popen):
    """A process that can't hang its test: leaving the block kills it, at once if the test has failed."""

    def __exit__(self, kind, *details):
        self.stdout.close()
        try:
            self.wait(0 if kind else 60)
        except subprocess.TimeoutExpired:
            self.kill()
            assert kind, "the process was still running a minute after its test"
        finally:
            super().__exit__(kind, *details)


class Project:
    """A project in a folder of its own, run through the real command."""

    def __init__(self, root):
        self.root = root
        self.settings = {"XDG_CONFIG_HOME": root / "machine"}

    def write(self, path, text=""):
        (self.root / path).parent.mkdir(parents=True, exist_ok=True)
        (self.root / path).write_text(textwrap.dedent(text).lstrip("\n"))

    def plan(self, name, body="def test_holds(): assert __name__", **declared):
        arguments = ", ".join(f"{key}={value!r}" for key, value in declared.items())
        head = f"import os, sys, time, pytest, warden; plan = warden.Plan({arguments})"
        self.write(f"plans/{name}.py", f"{head}\n{textwrap.dedent(body).lstrip()}\n")

    def warden(self, *args, **settings):
        return warden(*args, cwd=self.root, **self.settings | settings)

    def run(self, *args, **settings):
        """The record of `warden run`, with what it printed for people as "printed"."""
        done = self.warden("run", "--json", *args, **settings)
        assert "Traceback" not in done.stderr
        record = strict_json(done.stdout)
        assert record["exit"] == done.returncode
        return record | {"printed": done.stderr}

    def pytest(self, *args, **settings):
        """Bare pytest. Of the installed plugins it loads only Warden's, since the others are slow to start."""
        command = [sys.executable, "-P", "-m", "pytest", "-p", "warden", *args]
        environment = clean_environment(PYTEST_DISABLE_PLUGIN_AUTOLOAD=1, **self.settings | settings)
        return subprocess.run(command, cwd=self.root, env=environment, capture_output=True, text=True, timeout=120)

    def start(self, *args, **settings):
        """`warden run`, left running in a process group of its own, as a shell would start it."""
        command = [sys.executable, "-P", "-m", "warden", "run", *args]
        environment = clean_environment(**self.settings | settings)
        output = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
        return _Started(command, cwd=self.root, env=environment, start_new_session=True, **output)

    def processes(self):
        """Those at work in this project."""
        found = psutil.process_iter(["cwd", "status"])
        return [each for each in found if each.info["cwd"] == str(self.root) and each.info["status"] != "zombie"]

    def latest(self):
        return strict_json((self.root / "runs/latest/run.json").read_text())


def outcomes(record, plan=""):
    """Each check's outcome by its name. A skip goes by its reason."""
    return {c["name"]: c["reason"] or c["outcome"] for c in record["checks"] if c["plan"].startswith(plan)}


def detail(record, name):
    [found] = [check["detail"] for check in record["checks"] if check["name"] == name]
    return found


def eventually(condition, seconds=20):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "it never came true"
        time.sleep(0.02)


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        return taken.getsockname()[1]


def strict_json(text):
    return json.loads(text, parse_constant=lambda constant: pytest.fail(f"{constant} is not JSON"))
