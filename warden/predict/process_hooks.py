"""Tells listeners of each import, file, command, connection and variable that this process uses."""

import _posixsubprocess
import builtins
import importlib.util
import os
import sys
import threading
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from functools import cache, update_wrapper
from typing import Any, NamedTuple

from warden.predict.file_reads import LISTING_EVENTS, OPENING_EVENTS

COMMAND_EVENTS = frozenset(["subprocess.Popen", "os.system", "os.posix_spawn", "os.exec"])
STARTING_EVENTS = frozenset([*COMMAND_EVENTS, "os.spawn", "os.fork", "os.forkpty"])
_EVENTS = frozenset([*OPENING_EVENTS, *LISTING_EVENTS, *STARTING_EVENTS, "socket.connect", "ctypes.dlopen"])


class ImportCall(NamedTuple):
    """The arguments of an import. `importer` holds the globals of a statement, and is None for an import by name."""

    name: str
    importer: Mapping[str, Any] | None = None
    members: Sequence[str] = ()
    level: int = 0
    is_look_up: bool = False  # by `importlib.util.find_spec`, which loads nothing


class UseListener:
    """Hears of each use, in the thread that made it. A subclass overrides what it cares about."""

    def audited(self, event: str, arguments: tuple[Any, ...]) -> None:
        """A file is opened, a folder listed, a process started, a socket connected or native code loaded."""

    def importing(self, call: ImportCall) -> None:
        """A module is about to be imported, whether or not it is loaded, or is only looked for."""

    def imported(self, call: ImportCall) -> None:
        """An import has ended, or failed."""

    def recovers(self, error: Exception) -> bool:
        """An import has failed. Return whether to try it again."""
        return False

    def looked_up(self, path: object) -> None:
        """A path is asked about, as by `os.path.exists`."""

    def read_variable(self, name: str) -> None:
        """An environment variable is read."""

    def listed_variables(self) -> None:
        """The whole environment is gone through."""

    def wrote_variable(self, name: str) -> None:
        """An environment variable has been set or removed."""


_listeners: tuple[UseListener, ...] = ()  # replaced, as threads may be reading it
_patches = ExitStack()
_lock = threading.Lock()


def add_listener(listener: UseListener) -> None:
    """Tell a listener of each use, until it has been removed as often as it was added."""
    global _listeners
    with _lock:
        _install_for_good()
        if not _listeners:
            _patch()
        _listeners = (*_listeners, listener)


def remove_listener(listener: UseListener) -> None:
    """Stop telling a listener. After the last, Python's own functions are put back."""
    global _listeners
    with _lock:
        place = _listeners.index(listener)
        _listeners = _listeners[:place] + _listeners[place + 1 :]
        if not _listeners:
            _patches.close()


def _audited(event: str, arguments: tuple[Any, ...]) -> None:
    if event in _EVENTS:
        for each in _listeners:
            each.audited(event, arguments)


@cache
def _install_for_good() -> None:
    sys.addaudithook(_audited)  # Python has no way to remove one
    for name in ("stat", "lstat", "access"):  # they have no audit event
        watched = _WatchedLookUp(real := getattr(os, name))
        for able in (os.supports_dir_fd, os.supports_fd, os.supports_follow_symlinks, os.supports_effective_ids):
            able.update([watched] if real in able else [])
        setattr(os, name, watched)


class _WatchedLookUp:
    """`os.stat` or a relative. Like them, and unlike a function, it does not turn into a method in a class."""

    def __init__(self, function: Callable[..., Any]) -> None:
        update_wrapper(self, function)
        self.__module__ = "os"
        self._function = function

    def __call__(self, path: Any, *arguments: Any, **options: Any) -> Any:
        __tracebackhide__ = True
        for each in _listeners:
            each.looked_up(path)
        return self._function(path, *arguments, **options)

    def __reduce__(self) -> str:
        return self._function.__name__  # so that it is pickled by its name in `os`


def _patch() -> None:
    """Wrap what has no audit event: using a variable, importing a module that is loaded, and a pool's spawning."""

    def replace(owner: Any, name: str, wrapper: Callable[..., Any]) -> None:
        _patches.callback(setattr, owner, name, real := getattr(owner, name))
        reals[name] = real
        setattr(owner, name, wrapper)

    def variable(environ: Any, name: Any) -> Any:
        __tracebackhide__ = True
        for each in _listeners if isinstance(name, str | bytes) else ():
            each.read_variable(os.fsdecode(name))
        return reals["__getitem__"](environ, name)

    def variables(environ: Any) -> Any:
        for each in _listeners:
            each.listed_variables()
        return reals["__iter__"](environ)

    def written(environ: Any, name: Any, *value: Any) -> None:
        __tracebackhide__ = True
        reals["__setitem__" if value else "__delitem__"](environ, name, *value)
        for each in _listeners:
            each.wrote_variable(os.fsdecode(name))

    def statement(name: str, globals: Any = None, locals: Any = None, fromlist: Any = (), level: int = 0) -> Any:
        __tracebackhide__ = True
        call = ImportCall(name, globals or {}, fromlist or (), level)
        return _import(call, reals["__import__"], name, globals, locals, fromlist, level)

    def by_name(name: str, package: str | None = None, level: int = 0) -> Any:
        __tracebackhide__ = True
        call = ImportCall(importlib.util.resolve_name("." * level + name, package))
        return _import(call, reals["_gcd_import"], name, package, level)

    def looked_for(name: str, *arguments: Any) -> Any:
        for each in _listeners:
            each.importing(ImportCall(name, is_look_up=True))
        return reals["_find_spec"](name, *arguments)

    def spawned(*arguments: Any) -> Any:
        _audited("os.spawn", arguments)
        return reals["fork_exec"](*arguments)

    reals: dict[str, Callable[..., Any]] = {}
    replace(os._Environ, "__getitem__", variable)  # on the base class, since `os.environ` may get another
    replace(os._Environ, "__iter__", variables)
    replace(os._Environ, "__setitem__", written)
    replace(os._Environ, "__delitem__", written)
    replace(builtins, "__import__", statement)
    replace(importlib._bootstrap, "_gcd_import", by_name)
    replace(importlib.util, "_find_spec", looked_for)
    replace(_posixsubprocess, "fork_exec", spawned)


def _import(call: ImportCall, real: Callable[..., Any], *arguments: Any) -> Any:
    __tracebackhide__ = True
    for each in _listeners:
        each.importing(call)
    try:
        return real(*arguments)
    except Exception as error:
        if not any(each.recovers(error) for each in _listeners):
            raise
        return _import(call, real, *arguments)
    finally:
        for each in _listeners:
            each.imported(call)
