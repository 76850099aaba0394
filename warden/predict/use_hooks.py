"""Tells a listener of each file, variable, module and process that a Python classifier uses while it answers."""

import os
import re
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from importlib.util import resolve_name
from types import FrameType, FunctionType
from typing import Any, Protocol
from urllib.parse import unquote, urlsplit

from warden.predict.file_reads import LISTED, LISTING_EVENTS, LOOKED_FOR, absolute_path
from warden.predict.process_hooks import STARTING_EVENTS, ImportCall, UseListener, add_listener, remove_listener
from warden.predict.startup.sitecustomize import WRITING, own_command

_REDIRECTED_OUTPUT = re.compile(r">+\s*\S+")
_WORD = re.compile(r"""[^\s=<'";|&()]+""")
# These run commands only to learn what machine this is.
_ASK_ABOUT_THE_MACHINE = ("platform", "uuid", "ctypes.util", "joblib.externals.loky.backend.context")
_HOOKS = ("warden.predict.process_hooks", __name__)
_PASS_VARIABLES_ON = ("os", "collections.abc", "_collections_abc", "warden.runner.formats.fixtures")


class Listener(Protocol):
    """Hears of each use, in the thread that made it."""

    def used_file(self, path: str, *, is_written: bool = False) -> None: ...

    def listed_for_import(self, folder: str) -> None: ...

    def read_variable(self, name: str) -> None: ...

    def listed_variables(self) -> None: ...

    def imported(self, module: str, member: str) -> None: ...

    def started_process(self) -> None: ...

    def ran_command(self, name: str) -> None: ...

    def used_library(self, module: str) -> None: ...

    def used_libraries_beside(self, path: str) -> None: ...

    def called(self, function: FunctionType) -> None: ...

    def take(self) -> object: ...

    def merge(self, taken: Any) -> None: ...


listener: ContextVar[Listener | None] = ContextVar("listener", default=None)
# True while a classifier's own code runs, and False in Warden's. A thread that a classifier starts has neither.
answering: ContextVar[bool | None] = ContextVar("answering", default=None)
_listening: list[Listener] = []


@contextmanager
def listening(own: Listener) -> Iterator[None]:
    """Report what is used by the classifier that the block calls, by its tasks, and by other threads meanwhile."""
    _listening.append(own)
    add_listener(relay := _Relay(own))
    outer, was_answering = listener.set(own), answering.set(False)
    try:
        yield
    finally:
        listener.reset(outer)
        answering.reset(was_answering)
        remove_listener(relay)
        _listening.remove(own)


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
    for each in filter(_is_heard_by, tuple(_listening)):
        each.called(function)


def _is_heard_by(own: Listener) -> bool:
    """Return whether a use in this thread counts for a listener. One in a new thread counts for all."""
    state = answering.get()
    if state is False or (state is None and threading.get_ident() == threading.main_thread().ident):
        return False
    return listener.get() in (own, None)


class _Relay(UseListener):
    """Passes on those of the process's uses that are one classifier's."""

    def __init__(self, own: Listener) -> None:
        self._own = own

    def audited(self, event: str, arguments: tuple[Any, ...]) -> None:
        if not _is_heard_by(self._own):
            return
        if event == "open":
            self._used_file(arguments[0], is_written=bool(arguments[2] & WRITING))
        elif event == "sqlite3.connect":
            is_uri = isinstance(name := arguments[0], str) and name.startswith("file:")
            self._used_file(unquote(urlsplit(name).path) if is_uri else name)
        elif event in STARTING_EVENTS:
            if command := own_command(event, arguments):
                self._own.ran_command(command)
            elif not any(frame.f_globals.get("__name__") in _ASK_ABOUT_THE_MACHINE for frame in _frames()):
                self._own.started_process()
            for path in _named_in_command(*arguments[1:3]) if event == "subprocess.Popen" else ():
                self._used_file(path)
        elif event in LISTING_EVENTS:
            if next(_frames()).f_code.co_filename.startswith("<frozen importlib"):
                self._own.listed_for_import(absolute_path(arguments[0]))
            else:
                self._used_file("." if arguments[0] is None else arguments[0], LISTED)

    def importing(self, call: ImportCall) -> None:
        if not _is_heard_by(self._own):
            return
        with suppress(ImportError):  # a relative import that is about to fail
            module = resolve_name("." * call.level + call.name, (call.importer or {}).get("__package__"))
            for member in (name for name in call.members or [""] if name != "__path__"):
                self._own.imported(module, "" if member == "*" else member)
            if call.importer is not None and not call.members:  # `import a.b` hands over all of `a`
                self._own.imported(module.partition(".")[0], "")

    def looked_up(self, path: object) -> None:
        """A file that is only looked for, such as an optional rule, changes the answers when it comes or goes."""
        if _is_heard_by(self._own):
            with suppress(ValueError):
                self._used_file(path, LOOKED_FOR)

    def read_variable(self, name: str) -> None:
        if _is_heard_by(self._own) and _is_classifiers_read():
            self._own.read_variable(name)

    def listed_variables(self) -> None:
        if _is_heard_by(self._own) and _is_classifiers_read():
            self._own.listed_variables()

    def _used_file(self, given: object, ending: str = "", *, is_written: bool = False) -> None:
        if path := absolute_path(given):
            self._own.used_file(path + ending, is_written=is_written)


def _is_classifiers_read() -> bool:
    """Warden goes through the environment for secrets to mask, and every HTTP client does for a proxy."""
    for frame in _frames():
        module = str(frame.f_globals.get("__name__"))
        if module not in _PASS_VARIABLES_ON:
            return not (module.startswith("warden.") or frame.f_code.co_name == "getproxies_environment")
    return True


def _frames() -> Iterator[FrameType]:
    """Yield the frames that led to a hook, innermost first."""
    frame: FrameType | None = sys._getframe()
    while frame:
        if frame.f_globals.get("__name__") not in _HOOKS:
            yield frame
        frame = frame.f_back


def _named_in_command(command: Any, folder: Any) -> Iterator[str]:
    """What a process opens outside the project is out of sight, but its command may name it."""
    with suppress(TypeError, ValueError):
        for argument in map(os.fsdecode, command[1:]):
            words = {argument, *_WORD.findall(_REDIRECTED_OUTPUT.sub("", argument))}
            yield from filter(os.path.isfile, (os.path.join(os.fsdecode(folder or ""), word) for word in words))
