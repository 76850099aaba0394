"""Has a Python `Program` report the files, libraries and commands that it uses, from the moment that it starts.

The program's own Python runs this file, so it needs nothing else of Warden's and suits older versions.
"""

from __future__ import annotations

import os
import sys
from importlib.machinery import PathFinder
from importlib.util import module_from_spec

TYPE_CHECKING = False  # importing `typing` would slow every start
if TYPE_CHECKING:
    from types import FrameType
    from typing import Any

FOLDER = os.path.dirname(__file__)
VARIABLE = "WARDEN_PROGRAM_USES"  # the descriptor and inode of the report, and the name of the program
COMMAND_EVENTS = frozenset(["subprocess.Popen", "os.system", "os.posix_spawn", "os.exec"])
WRITING = os.O_WRONLY | os.O_CREAT | os.O_TRUNC | os.O_APPEND  # "r+" keeps what a file held, which may be read
_PLUMBING = (os.path.dirname(os.path.dirname(FOLDER)) + os.sep, "<frozen ")  # Warden's code, and the import system
_STANDARD_LIBRARY = os.path.dirname(os.__file__) + os.sep
_ASK_ABOUT_THE_MACHINE = ("platform", "uuid", "ctypes.util")


def own_command(event: str, arguments: tuple[Any, ...]) -> str:
    """Return the name of the command that an audit event starts, or "" if a library starts it, as for a login."""
    frame: FrameType | None = sys._getframe()
    while frame and event in COMMAND_EVENTS:
        file = frame.f_code.co_filename
        if not file.startswith(_PLUMBING):
            if "-packages/" in file or frame.f_globals.get("__name__") in _ASK_ABOUT_THE_MACHINE:
                return ""
            if not file.startswith(_STANDARD_LIBRARY):
                return "sh" if event == "os.system" else os.path.basename(os.fsdecode(arguments[0]))
        frame = frame.f_back
    return ""


def _report_to(descriptor: int, inode: int) -> None:
    reported = set()

    def report(kind: str, name: str) -> None:
        if (kind, name) not in reported:
            reported.add((kind, name))
            if os.fstat(descriptor).st_ino == inode:  # a wrapper may have closed it
                os.write(descriptor, os.fsencode(f"{kind} {name}\0"))

    def audited(event: str, arguments: tuple[Any, ...]) -> None:
        try:
            if event == "open":
                report("written" if arguments[2] & WRITING else "read", os.path.abspath(os.fsdecode(arguments[0])))
            elif event == "import":
                report("imported", arguments[0])
                if arguments[1]:  # a compiled extension, which Python does not open itself
                    report("read", arguments[1])
            elif event in ("sqlite3.connect", "ctypes.dlopen"):
                report("read", os.path.abspath(os.fsdecode(arguments[0])))
            elif event in ("os.listdir", "os.scandir") and "importlib" not in sys._getframe(1).f_code.co_filename:
                report("listed", os.path.abspath(os.fsdecode(arguments[0] or ".")))
            elif event in COMMAND_EVENTS and own_command(event, arguments):
                report("ran", own_command(event, arguments))
        except (OSError, TypeError, ValueError):  # it names a descriptor, or the report is closed
            return

    sys.addaudithook(audited)
    audited("open", (sys.executable, "r", 0))


if __name__ == "sitecustomize":
    _descriptor, _inode, _program = os.environ.pop(VARIABLE, "::").split(":", 2)
    if _program and _program in map(os.path.basename, getattr(sys, "orig_argv", [sys.executable])):  # no wrapper
        _report_to(int(_descriptor), int(_inode))
    sys.path[:] = [folder for folder in sys.path if folder != FOLDER]
    if (_hidden := PathFinder.find_spec("sitecustomize")) and _hidden.loader:
        sys.modules["sitecustomize"] = module_from_spec(_hidden)
        _hidden.loader.exec_module(sys.modules["sitecustomize"])
