import fcntl
import json
import os
import pty
import re
import select
import struct
import subprocess
import sys
import termios
import time
from contextlib import suppress

import pytest

from tests.support import Project, clean_environment, strict_json
from warden.cli.main import main

CONTROLS = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")


class Terminal:
    """The real command on a real pseudo-terminal."""

    def __init__(self, args, cwd, settings, size=(30, 100)):
        self.ours, theirs = pty.openpty()
        fcntl.ioctl(theirs, termios.TIOCSWINSZ, struct.pack("4H", *size, 0, 0))
        command = [sys.executable, "-P", "-m", "warden", "gold", *map(str, args)]
        streams = dict.fromkeys(("stdin", "stdout", "stderr"), theirs)
        self.process = subprocess.Popen(command, cwd=cwd, env=clean_environment(**settings), **streams)
        os.close(theirs)
        self.raw, self._unread = b"", b""

    def page(self):
        """The next screen that is drawn, or None once the command has ended."""
        while b"\x1b[J" not in self._unread:
            if not self._read():
                return None
        page, _, self._unread = self._unread.partition(b"\x1b[J")
        return CONTROLS.sub("", page.decode())

    def press(self, keys):
        """Each key in turn. Returns the screen after the last."""
        for key in keys:
            os.write(self.ours, key.encode())
            page = self.page()
        return page

    def answer(self, keys_for):
        """Answer every question with the keys for its screen."""
        page = self.page()
        while page:
            page = self.press(keys_for(page))
        return self.finish()

    def finish(self):
        """What stays on the screen."""
        while self._read():
            pass
        assert self.process.wait(20) == 0, self.raw.decode()[-2000:]
        return CONTROLS.sub("", self.raw.decode().rpartition("\x1b[?1049l")[2])

    def _read(self):
        deadline = time.monotonic() + 60
        while not select.select([self.ours], [], [], 0.5)[0]:
            assert time.monotonic() < deadline, self.raw.decode()[-2000:]
        data = b""
        with suppress(OSError):  # how Linux says that the other end has closed
            data = os.read(self.ours, 1 << 16)
        self.raw += data
        self._unread += data
        return bool(data)


class Team(Project):
    """A project with a data folder of its own. `gold` runs a command in this process, which is quicker."""

    def __init__(self, root, capsys):
        super().__init__(root / "app")
        self.write("warden.toml")
        self.settings |= {"XDG_DATA_HOME": root / "data"}
        self.data, self.terminals, self._capsys = root / "data/warden/app", [], capsys

    def call(self, *args):
        with pytest.raises(SystemExit) as ended:
            main(list(map(str, args)))
        printed = self._capsys.readouterr()
        return ended.value.code, printed.out, printed.err

    def gold(self, *args, exit=0):
        code, out, err = self.call("gold", *args, "--json")
        assert code == exit, err
        return strict_json(out)

    def refusal(self, *args, exit):
        return self.gold(*args, exit=exit)["error"]

    def terminal(self, *args, **settings):
        self.terminals.append(Terminal(args, self.root, self.settings | settings))
        return self.terminals[-1]

    def jsonl(self, name, rows):
        (self.root / name).write_text("".join(json.dumps(row) + "\n" for row in rows))
        return self.root / name

    def rows(self, name):
        return [json.loads(line) for line in (self.data / name).read_text().split("\n") if line]

    def answers(self, annotator, labels, *options, text="about {}"):
        rows = [{"id": id, "label": label, "text": text.format(id)} for id, label in labels.items()]
        options = options or ("--labels", "x,y,z")
        return self.gold("import", "t", self.jsonl("answers.jsonl", rows), "--annotator", annotator, *options)

    def fixture(self):
        return {row["signal_id"]: row for row in self.rows("t-labels.jsonl")}


@pytest.fixture
def team(tmp_path, monkeypatch, capsys):
    team = Team(tmp_path, capsys)
    monkeypatch.chdir(team.root)
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path / "data"))
    monkeypatch.delenv("WARDEN_RELEASE", raising=False)
    yield team
    for terminal in team.terminals:
        terminal.process.kill()
        terminal.process.wait()
        os.close(terminal.ours)
