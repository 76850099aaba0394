"""Finds the code that set off a hook of this process."""

import sys
from functools import cache
from types import FrameType

from warden.runner.changes.input_graph import module_file
from warden.runner.execution.output import is_library

_OUTERMOST = ("pluggy.", "warden.runner.execution.child")
_PLUMBING = (
    "warden.runner.changes.",
    "warden.runner.project_connections.",
    "warden.runner.startup.",
    "warden.runner.formats.python.module_watch",
    "warden.predict.process_hooks",
)


def running_frames() -> list[FrameType]:
    """Return the frames that led to a hook, innermost first, as far as the call that pytest made.

    Those of Python's own modules are left out.
    """
    frames, frame = [], sys._getframe().f_back
    while frame and (role := _role(frame.f_globals.get("__name__"))) != "outermost":
        if role == "caller":
            frames.append(frame)
        frame = frame.f_back
    return frames


def caller() -> str:
    """Return the name of the module that the first of those frames is in."""
    frame = sys._getframe().f_back
    while frame and (role := _role(name := frame.f_globals.get("__name__"))) != "outermost":
        if role == "caller":
            return str(name)
        frame = frame.f_back
    return ""


def is_within(*modules: str) -> bool:
    """Return whether the caller set off the hook through one of these modules of Python's."""
    frame = sys._getframe().f_back
    while frame and _role(name := frame.f_globals.get("__name__")) == "between":
        if str(name) in modules:
            return True
        frame = frame.f_back
    return False


@cache
def _role(module: object) -> str:
    name = str(module)
    if name.startswith(_OUTERMOST):
        return "outermost"
    package = name.partition(".")[0]
    is_pythons = package in sys.stdlib_module_names and is_library(module_file(name) or "<built-in>")
    return "between" if is_pythons or name.startswith(_PLUMBING) else "caller"
