"""Tells a listener of each file, variable, module and process that a Python classifier uses while it answers."""

import _posixsubprocess
import builtins
import importlib.util
import os
import re
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from contextvars import ContextVar
from functools import cache
from importlib.util import resolve_name
from types import FrameType, FunctionType
from typing import Any, Protocol
from urllib.parse import unquote, urlsplit

from warden.predict.file_reads import (
    LISTED,
    LISTING_EVENTS,
    LOOKED_FOR,
    OPENING_EVENTS,
    absolute_path,
    watch_look_ups,
)

_STARTING_EVENTS = frozenset(["subprocess.Popen", "os.system", "os.posix_spawn", "os.spawn", "os.fork", "os.forkpty"])
_EVENTS = frozenset([*OPENING_EVENTS, *LISTING_EVENTS, *_STARTING_EVENTS])
_REDIRECTED_OUTPUT = re.compile(r">+\s*\S+")
_WORD = re.compile(r"""[^\s=<'";|&()]+""")
# These run commands only to learn what machine this is.
_ASK_ABOUT_THE_MACHINE = ("platform", "uuid", "ctypes.util", "joblib.externals.loky.backend.context")
_PASS_VARIABLES_ON = ("os", "collections.abc", "_collections_abc", "warden.runner.formats.fixtures", __name__)


class Listener(Protocol):
    """Hears of each use, in the thread that made it."""

    def used_file(self, path: str, *, is_written: bool = False) -> None: ...

    def listed_for_import(self, folder: str) -> None: ...

    def read_variable(self, name: str) -> None: ...

    def listed_variables(self) -> None: ...

    def imported(self, module: str, member: str) -> None: ...

    def started_process(self) -> None: ...

    def called(self, function: FunctionType) -> None: ...

    def take(self) -> object: ...

    def merge(self, taken: Any) -> None: ...


listener: ContextVar[Listener | None] = ContextVar("listener", default=None)
# True while a classifier's own code runs, and False in Warden's. A thread that a classifier starts has neither.
answering: ContextVar[bool | None] = ContextVar("answering", default=None)
_listeners: list[Listener] = []
_patches = ExitStack()
_lock = threading.Lock()


@contextmanager
def listening(own: Listener) -> Iterator[None]:
    """Report what is used by the classifier that the block calls, by its tasks, and by other threads meanwhile."""
    _install_for_good()
    with _lock:
        if not _listeners:
            _patch()
        _listeners.append(own)
    outer, was_answering = listener.set(own), answering.set(False)
    try:
        yield
    finally:
        listener.reset(outer)
        answering.reset(was_answering)
        with _lock:
            _listeners.remove(own)
            if not _listeners:
                _patches.close()


@contextmanager
def unheard() -> Iterator[None]:
    """Leave out what the block uses, since it is Warden's own work."""
    token = answering.set(False)
    try:
        yield
    finally:
        answering.reset(token)


def report_call(function: FunctionType) -> None:
    """Tell the listeners that a function has been called."""
    for each in _hearing():
        each.called(function)


def _hearing() -> Sequence[Listener]:
    """The listeners for whom a use in this thread counts. Nothing says whose a new thread is, so it counts for all."""
    state = answering.get()
    if state is False or (state is None and threading.get_ident() == threading.main_thread().ident):
        return ()
    return (own,) if (own := listener.get()) else tuple(_listeners)


@cache
def _install_for_good() -> None:
    sys.addaudithook(_audited)  # Python has no way to remove one
    watch_look_ups(_looked_up)


def _patch() -> None:
    """Wrap what has no audit event: reading a variable, importing a module that is loaded, and a pool's spawning."""

    def wrap(owner: Any, name: str, note: Callable[..., None]) -> None:
        real = getattr(owner, name)

        def wrapper(*arguments: Any, **options: Any) -> Any:
            __tracebackhide__ = True
            if hearing := _hearing():
                note(hearing, *arguments, **options)
            return real(*arguments, **options)

        _patches.callback(setattr, owner, name, real)
        setattr(owner, name, wrapper)

    wrap(os._Environ, "__getitem__", _read_variable)  # on the base class, since `os.environ` may get another
    wrap(os._Environ, "__iter__", _listed_variables)
    wrap(builtins, "__import__", _import_statement)
    wrap(importlib._bootstrap, "_gcd_import", _import_by_name)
    wrap(importlib.util, "_find_spec", _looked_for_module)
    wrap(_posixsubprocess, "fork_exec", _started_process)


def _read_variable(hearing: Sequence[Listener], _: object, name: object) -> None:
    if isinstance(name, str | bytes) and _is_classifiers_read():
        for each in hearing:
            each.read_variable(os.fsdecode(name))


def _listed_variables(hearing: Sequence[Listener], _: object) -> None:
    if _is_classifiers_read():
        for each in hearing:
            each.listed_variables()


def _is_classifiers_read() -> bool:
    """Warden goes through the environment for secrets to mask, and every HTTP client does for a proxy."""
    for frame in _frames():
        module = str(frame.f_globals.get("__name__"))
        if module not in _PASS_VARIABLES_ON and not module.startswith("warden.runner.changes."):
            return not (module.startswith("warden.") or frame.f_code.co_name == "getproxies_environment")
    return True


def _import_statement(
    hearing: Sequence[Listener], name: str, globals: Any = None, locals: Any = None, fromlist: Any = (), level: int = 0
) -> None:
    with suppress(ImportError):  # a relative import that is about to fail
        module = resolve_name("." * level + name, (globals or {}).get("__package__"))
        for each in hearing:
            for member in (name for name in fromlist or [""] if name != "__path__"):
                each.imported(module, "" if member == "*" else member)
            if fromlist is None:  # `import a.b` hands over all of `a`
                each.imported(module.partition(".")[0], "")


def _import_by_name(hearing: Sequence[Listener], name: str, package: str | None = None, level: int = 0) -> None:
    _import_statement(hearing, name, {"__package__": package}, level=level)


def _looked_for_module(hearing: Sequence[Listener], name: str, *_: object) -> None:
    _import_statement(hearing, name)


def _started_process(hearing: Sequence[Listener], *_: object) -> None:
    if not any(frame.f_globals.get("__name__") in _ASK_ABOUT_THE_MACHINE for frame in _frames()):
        for each in hearing:
            each.started_process()


def _frames() -> Iterator[FrameType]:
    frame: FrameType | None = sys._getframe()
    while frame:
        yield frame
        frame = frame.f_back


def _audited(event: str, arguments: tuple[Any, ...]) -> None:
    if not (_listeners and event in _EVENTS and (hearing := _hearing())):
        return
    if event == "open":  # a file that is opened as "r+" keeps what it held, which the classifier may read
        is_written = bool(arguments[2] & (os.O_WRONLY | os.O_CREAT | os.O_TRUNC | os.O_APPEND))
        _used_file(hearing, arguments[0], is_written=is_written)
    elif event == "sqlite3.connect":
        is_uri = isinstance(name := arguments[0], str) and name.startswith("file:")
        _used_file(hearing, unquote(urlsplit(name).path) if is_uri else name)
    elif event in _STARTING_EVENTS:
        _started_process(hearing)
        for path in _named_in_command(*arguments[1:3]) if event == "subprocess.Popen" else ():
            _used_file(hearing, path)
    elif sys._getframe(1).f_code.co_filename.startswith("<frozen importlib"):
        for each in hearing:
            each.listed_for_import(absolute_path(arguments[0]))
    else:
        _used_file(hearing, "." if arguments[0] is None else arguments[0], LISTED)


def _named_in_command(command: Any, folder: Any) -> Iterator[str]:
    """What a process opens outside the project is out of sight, but its command may name it."""
    with suppress(TypeError, ValueError):
        for argument in map(os.fsdecode, command[1:]):
            words = {argument, *_WORD.findall(_REDIRECTED_OUTPUT.sub("", argument))}
            yield from filter(os.path.isfile, (os.path.join(os.fsdecode(folder or ""), word) for word in words))


def _looked_up(given: object) -> None:
    """A file that is only looked for, such as an optional rule, changes the answers when it comes or goes."""
    if _listeners:
        with suppress(ValueError):
            _used_file(_hearing(), given, LOOKED_FOR)


def _used_file(hearing: Sequence[Listener], given: object, ending: str = "", *, is_written: bool = False) -> None:
    if hearing and (path := absolute_path(given)):
        for each in hearing:
            each.used_file(path + ending, is_written=is_written)
