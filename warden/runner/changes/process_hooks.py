"""Tells a listener of each import, file, command, connection and variable that this process uses."""

import _posixsubprocess
import builtins
import importlib
import os
import sys
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import cache
from importlib.util import resolve_name
from types import FrameType, ModuleType
from typing import Any, Protocol

from warden.predict.file_reads import LISTING_EVENTS, OPENING_EVENTS, watch_look_ups
from warden.runner.changes.input_graph import module_file
from warden.runner.execution.output import is_library

STARTING_EVENTS = ("subprocess.Popen", "os.system", "os.posix_spawn", "os.spawn", "os.exec", "os.fork", "os.forkpty")
_EVENTS = frozenset([*OPENING_EVENTS, *LISTING_EVENTS, *STARTING_EVENTS, "socket.connect", "ctypes.dlopen"])
_OUTERMOST = ("pluggy.", "warden.runner.execution.child")
_RUNNER_MODULES = ("warden.", "_pytest.", "msgspec._")
_PLUMBING = (
    "warden.runner.changes.",
    "warden.runner.project_connections.",
    "warden.runner.startup.",
    "warden.runner.formats.python.module_watch",
    "warden.predict.use_hooks",
)


class UseListener(Protocol):
    """Hears of each use, in the thread that made it."""

    def audited(self, event: str, arguments: tuple[Any, ...]) -> None: ...

    def imported(self, name: str, importer: Mapping[str, Any] | None, members: Sequence[str], level: int) -> None: ...

    def looked_up(self, path: object) -> None: ...

    def read_variable(self, name: str | bytes) -> None: ...


def hook_process(listener: UseListener) -> None:
    """Install the hooks, which last as long as the process."""
    real_import, import_module, get_variable = builtins.__import__, importlib.import_module, os._Environ.__getitem__

    def audited(event: str, arguments: tuple[Any, ...]) -> None:
        if event in _EVENTS:
            listener.audited(event, arguments)

    def imported(name: str, globals: Any = None, locals: Any = None, fromlist: Any = (), level: int = 0) -> Any:
        __tracebackhide__ = True
        try:
            return real_import(name, globals, locals, fromlist, level)
        finally:
            if level or not name.startswith(_RUNNER_MODULES):
                listener.imported(name, globals, fromlist or (), level)

    def imported_by_name(name: str, package: str | None = None) -> ModuleType:
        __tracebackhide__ = True
        try:
            return import_module(name, package)
        finally:
            with suppress(ImportError):
                listener.imported(resolve_name(name, package), None, (), 0)

    def variable(environ: Any, name: Any) -> Any:
        __tracebackhide__ = True
        if isinstance(name, str | bytes):
            listener.read_variable(name)
        return get_variable(environ, name)

    def spawned(*arguments: Any, spawn: Any = _posixsubprocess.fork_exec) -> Any:
        listener.audited("os.spawn", arguments)
        return spawn(*arguments)

    sys.addaudithook(audited)
    _posixsubprocess.fork_exec = spawned  # multiprocessing calls it, with no audit event
    builtins.__import__, importlib.import_module = imported, imported_by_name
    os._Environ.__getitem__ = variable  # type: ignore[method-assign]
    watch_look_ups(listener.looked_up)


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
