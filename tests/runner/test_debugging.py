"""`--pdb` and `-s`, as a person at a terminal uses them."""

import os
import select
import subprocess
import sys
import time
from contextlib import contextmanager

from tests.support import clean_environment, outcomes

SECRET = "sk-live-8f3a9c2e71b44d06"
_WITH_TERMINAL = "import os, sys; os.login_tty(0); os.execv(sys.executable, [sys.executable, *sys.argv[1:]])"


class Terminal:
    def __init__(self, descriptor):
        self.descriptor = descriptor
        self.seen = ""

    def until(self, text):
        """What is printed from now until this text."""
        start, deadline = len(self.seen), time.monotonic() + 60
        while text not in self.seen[start:]:
            assert select.select([self.descriptor], [], [], max(deadline - time.monotonic(), 0))[0], self.seen
            self.seen += os.read(self.descriptor, 2**16).decode()
        return self.seen[start:]

    def type(self, keys, until="(Pdb) "):
        os.write(self.descriptor, keys.encode())
        return self.until(until)


@contextmanager
def at_terminal(project, *args):
    ours, theirs = os.openpty()
    command = [sys.executable, "-c", _WITH_TERMINAL, "-P", "-m", "warden", "run", *args]
    environment = clean_environment(**project.settings, API_KEY=SECRET, NO_COLOR=1)
    with subprocess.Popen(command, cwd=project.root, env=environment, stdin=theirs) as process:
        try:
            yield Terminal(ours)
            process.wait(60)
        finally:
            process.terminate()
            os.close(theirs)
            os.close(ours)


def test_pdb_stops_in_the_plans_frame_with_the_database_up_and_no_time_limit(project):
    project.write("app.py", "def divide(top):\n    return top / 0\n")
    body = """
        import app
        def test_rows(db):
            mine = 41
            db.query("select 1").equals([(2,)])
        def test_waits(): pytest.skip("later")
        def test_app(capfd):
            app.divide(7)
    """
    project.plan("01-a", body, timeout=0.5)
    project.plan("02-b")
    with at_terminal(project, "--pdb") as terminal:
        assert "plans/01-a.py(5)test_rows()" in terminal.until("(Pdb) ")
        assert "42" in terminal.type("p mine + 1\n")
        assert "KeyboardInterrupt" in terminal.type("\x03")
        assert "6006" in terminal.type("time.sleep(3.2); print(list(db.query('select 6 * 1001')))\n")
        assert "[redacted]" in terminal.type("p os.environ['API_KEY']\n")
        assert "test_app()" in terminal.type("c\n")
        assert "divide()" in terminal.type("down\n")
        terminal.type("c\n", until="record:")
    assert SECRET not in terminal.seen
    assert not any("(6006,)" in log.read_text() for log in project.root.glob("runs/**/*.log"))
    expected = {"test_rows": "fail", "test_waits": "pending", "test_app": "error", "test_holds": "pass"}
    assert outcomes(project.latest()) == expected


def test_a_breakpoint_stops_and_quitting_ends_the_run(project):
    project.plan("01-a", "def test_it():\n  here = 'inside'\n  breakpoint()\n  assert not here")
    project.plan("02-b")
    with at_terminal(project, "--", "--pdb") as terminal:
        terminal.until("(Pdb) ")
        assert "INSIDE" in terminal.type("p here.upper()\n")
        assert "AssertionError" in terminal.type("c\n")
        terminal.type("q\n", until="record:")
    assert outcomes(project.latest()) == {"test_it": "fail", "test_holds": "blocked"}


def test_output_shows_as_it_comes_with_secrets_masked(project):
    body = """
        def test_it():
            key = os.environ["API_KEY"]
            print("key", key[:9], end="", flush=True)
            time.sleep(0.3)
            print(key[9:])
            os.environ["LATE_TOKEN"] = "late-5d1c8e0b97a2f463"
            os.system("echo $LATE_TOKEN; echo waiting")
            while not os.path.exists("seen"):
                time.sleep(0.01)
            print("unfinished", end="")
            assert __name__
    """
    project.plan("01-a", body)
    script = 'source "$WARDEN_LIB/assert.sh"\necho "in bash $API_KEY"\nuntil [ -e too ]; do sleep 0.05; done'
    project.write("plans/02-b.md", f"```bash\n{script}\nwarden_pass a b\n```\n")
    with at_terminal(project, "-s") as terminal:
        assert "key [redacted]" in terminal.until("waiting")
        project.write("seen")
        terminal.until("in bash [redacted]")
        project.write("too")
        terminal.until("record:")
    assert "unfinished" in terminal.seen
    assert not any(part in terminal.seen for part in ("sk-live", "5d1c8e0b"))
