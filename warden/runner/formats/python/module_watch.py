"""Notes which variables the project's modules read and set, and what they import."""

import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from importlib.util import resolve_name
from traceback import walk_stack
from typing import Any

import pytest

from warden.predict.process_hooks import STARTING_EVENTS, ImportCall, UseListener, add_listener, remove_listener
from warden.runner.changes.callers import caller, is_within
from warden.runner.execution.output import is_installed
from warden.runner.formats.python.kept_values import keeper_of
from warden.runner.formats.python.listeners import note_listeners
from warden.runner.formats.python.module_sets import ModuleCopy, ModuleSets, bind_to_package, is_conftest, is_projects
from warden.runner.formats.python.variable_reads import VariableRead, Variables, is_plans_own, words_scanned_for

RunningModules = list[tuple[ModuleCopy, bool]]  # innermost first, each with whether it is loading
_LOOK_AT_THE_MACHINE = ("posixpath", "tempfile", "shutil", "getpass", "gettext", "locale", "subprocess", "sysconfig")
_SETS = pytest.StashKey[ModuleSets]()
_active: list["ModuleWatch"] = []


class ModuleWatch(UseListener):
    """Hears of imports and `os.environ`. As it is, it serves conftests, whose changes last for the run."""

    def __init__(self, config: pytest.Config) -> None:
        self._config = config
        self._sets = config.stash.setdefault(_SETS, ModuleSets())
        self._variables: Variables = frozenset()  # those that the plan has set itself
        self._defaults: dict[str, str | None] = {}  # those that the application has set as it loaded
        note_listeners(self._sets)

    @contextmanager
    def _watching(self) -> Iterator[None]:
        add_listener(self)
        _active.append(self)
        try:
            yield
        finally:
            _active.remove(self)
            remove_listener(self)

    def importing(self, call: ImportCall) -> None:
        __tracebackhide__ = True
        if names := self._names(call):
            self._before_import(names, str((call.importer or {}).get("__file__") or "<unknown>"))

    def imported(self, call: ImportCall) -> None:
        if (names := self._names(call)) and self._sets.named(names[0]):
            imported = set(filter(None, map(self._sets.named, names)))
            for name in names:
                bind_to_package(name)  # a compiled module is loaded once, whichever copy its package is
            if importer := next(self._sets.callers(), None):
                copy, is_loading = importer
                (copy.imports if is_loading else copy.imports_later).update(imported)
            self._after_import(imported)

    def recovers(self, error: Exception) -> bool:
        __tracebackhide__ = True
        return self._is_innermost and self._recover(error)

    def read_variable(self, name: str) -> None:
        __tracebackhide__ = True
        if self._is_innermost and sys._getframe(2).f_code.co_name != "__iter__":  # else it is in a scan
            # psycopg reads PGHOST as it connects, and libpq reads the database's name unseen.
            self._note_read(["PGDATABASE" if name == "PGHOST" else name], is_whole_name=True)

    def listed_variables(self) -> None:
        __tracebackhide__ = True
        if self._is_innermost:
            self._note_read(words_scanned_for(), is_whole_name=False)

    def wrote_variable(self, name: str) -> None:
        __tracebackhide__ = True
        if self._is_innermost and is_plans_own(name):
            self._note_write(name)

    def audited(self, event: str, arguments: tuple[Any, ...]) -> None:
        if event in STARTING_EVENTS and not caller().startswith("warden.postgres."):  # a program may read any variable
            self._sets.active.kept.note_read([VariableRead("", False, self._variables)], None)

    @property
    def _is_innermost(self) -> bool:
        return _active[-1:] == [self]

    def _names(self, call: ImportCall) -> list[str]:
        is_harness = not call.level and call.name.partition(".")[0] in ("warden", "_pytest")
        if is_harness or call.is_look_up or not self._is_innermost:
            return []
        return list(modules_named(call.name, (call.importer or {}).get("__package__"), call.members, call.level))

    def _note_read(self, words: Iterable[str], *, is_whole_name: bool) -> None:
        __tracebackhide__ = True
        if (reader := caller()).startswith("_pytest.") or _is_called_by("dotenv") or is_within("unittest.mock"):
            return  # they look at a variable only to set it, or for themselves
        defaults = frozenset(self._defaults.items())
        reads = {VariableRead(word, is_whole_name, self._variables, defaults) for word in words}
        if not reader.startswith("warden.") and not is_within(*_LOOK_AT_THE_MACHINE):
            frames = (frame for frame, copy in self._sets.frames() if not is_conftest(copy))
            self._sets.active.kept.note_read(reads, keeper_of(frames))
            for library in _loading_libraries():
                self._sets.library_reads.setdefault(library, set()).update(read for read in reads if read.word)
        if callers := list(self._sets.callers()):
            self._charge(reads, callers)

    def _charge(self, reads: set[VariableRead], callers: RunningModules) -> None:
        for copy, is_loading in callers:
            (copy.read if is_loading else copy.read_later).update(reads)

    def _note_write(self, name: str) -> None:
        """A variable has just been set or removed."""

    def _before_loading(self) -> None:
        """One of the project's modules has been found, and is about to run."""

    def _before_import(self, names: list[str], importer_file: str) -> None:
        for name in names:
            if copy := self._sets.active.modules.get(name):
                self._charge(copy.read, list(self._sets.callers()))

    def _after_import(self, imported: set[ModuleCopy]) -> None:
        """An import has given these modules."""

    def _recover(self, error: Exception) -> bool:
        """An import has failed. Return whether to try it again."""
        return False


@contextmanager
def loading_conftests(config: pytest.Config) -> Iterator[None]:
    """Note what conftests and their imports read, and load them among the modules of plans that change nothing."""
    watch = ModuleWatch(config)
    watch._sets.activate(watch._sets.plain())
    with watch._watching():
        yield


def note_found() -> None:
    """Note that one of the project's modules is about to load, so that the plan which imports it has a set by then."""
    if _active:
        _active[-1]._before_loading()


def modules_named(name: str, package: str | None, members: Sequence[str], level: int) -> Iterator[str]:
    """Yield all that an import statement may load, outermost first."""
    if level:
        try:
            name = resolve_name("." * level + name, package)
        except ImportError:
            return
    parts = name.split(".")
    yield from (".".join(parts[:length]) for length in range(1, len(parts) + 1))
    yield from (f"{name}.{member}" for member in members)


def is_library_setting_up() -> bool:
    """Return whether a library is loading, or Django is setting its time zone. Each happens for one plan alone."""
    top = next((frame for frame, _ in walk_stack(sys._getframe()) if frame.f_code.co_name == "<module>"), None)
    is_loading = top and top.f_globals.get("__name__") != "__main__" and not is_projects(top.f_code.co_filename)
    return bool(is_loading) or _is_called_by("django.conf")


def _loading_libraries() -> Iterator[str]:
    """Yield the installed packages that are loading, as far out as the project's own code."""
    for frame, _ in walk_stack(sys._getframe()):
        file = frame.f_code.co_filename
        if is_projects(file):
            return
        if frame.f_code.co_name == "<module>" and is_installed(file):
            yield str(frame.f_globals.get("__name__")).partition(".")[0]


def _is_called_by(package: str) -> bool:
    for frame, _ in walk_stack(sys._getframe(1)):
        if frame.f_code.co_name == "<module>":
            break
        if frame.f_globals.get("__package__") == package:
            return True
    return False
