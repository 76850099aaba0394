"""Tells from the call stack whether an assertion is the check's own, and at which line of the plan it stands."""

import sys
import threading
from functools import cache
from pathlib import Path
from types import FrameType
from typing import Literal

import pytest

import warden
from warden.config.project import Project
from warden.core import assertions
from warden.runner.execution.output import is_library
from warden.runner.formats.python.helpers import is_helping, is_test_code

_FrameKind = Literal["project", "library", "calls back", "fixtures", "pytest"]
_WARDEN = f"{Path(warden.__file__).parent}/"
_RUNS_THE_CHECK = tuple(f"{_WARDEN}{folder}/" for folder in ("runner", "probes", "core"))
_PYTEST = f"{Path(pytest.__file__).parent.parent}/_pytest/"
_SET_UP = ("_callSetUp", "_callTearDown", "_callCleanup")  # unittest's fixtures, which run within the test's call


class Callers:
    """For one check. Make it in the thread that runs the check, just before it starts."""

    def __init__(self, plan: Path, project: Project) -> None:
        self.plan = str(plan)
        self._project = project
        self._thread = threading.get_ident()
        self._older_threads = set(threading.enumerate())

    def __call__(self) -> int | None:
        """The plan's line that led here, or 0 if none did. None if it is not the check that is asserting.

        That is so in a fixture, in a classifier or condition that Warden is calling, and in a server's thread that
        was there before the check.
        """
        line = self._line(sys._getframe(1), asserting=True)
        if line is None or threading.get_ident() == self._thread:
            return line
        if not line and threading.current_thread() in self._older_threads:
            return None
        return None if self._line(sys._current_frames().get(self._thread), asserting=False) is None else line

    def is_applications(self, frame: FrameType | None) -> bool:
        """Whether an assertion in this frame is the application's own, or was reached through the application."""
        while frame and (name := frame.f_code.co_filename) != self.plan:
            if _kind(name) == "project":
                if is_test_code(name, self._project.root, self._project.plans):
                    return False
                if not is_helping(frame, self._project.root):
                    return True
            elif _kind(name) == "pytest":
                break
            frame = frame.f_back
        return False

    def _line(self, frame: FrameType | None, *, asserting: bool) -> int | None:
        """While `asserting`, the frames are those of the probe or bar itself, which may be anywhere in Warden."""
        line = 0
        while frame:
            code = frame.f_code
            kind = _kind(code.co_filename)
            if code.co_filename == self.plan or kind == "project":
                if code.co_name == "<module>":
                    return None  # a module that the check happens to be the first to import
                asserting = False
                line = line or (frame.f_lineno if code.co_filename == self.plan else 0)
            elif kind == "pytest":
                break
            elif kind == "fixtures" or (kind == "calls back" and not asserting) or code.co_name in _SET_UP:
                return None
            frame = frame.f_back
        return line


def running_plan() -> str:
    """Return the file of the check that is running, or "" outside a check."""
    return getattr(getattr(assertions.current(), "locate", None), "plan", "")


def is_applications(frame: FrameType) -> bool:
    """Return whether a check is running, and an assertion in this frame is the application's own."""
    callers = getattr(assertions.current(), "locate", None)
    return isinstance(callers, Callers) and callers.is_applications(frame)


@cache
def _kind(file_name: str) -> _FrameKind:
    if file_name.startswith(_WARDEN):
        return "library" if file_name.startswith(_RUNS_THE_CHECK) else "calls back"
    if file_name == f"{_PYTEST}fixtures.py":
        return "fixtures"
    if file_name in (f"{_PYTEST}python.py", f"{_PYTEST}runner.py"):
        return "pytest"
    return "library" if is_library(file_name) else "project"
