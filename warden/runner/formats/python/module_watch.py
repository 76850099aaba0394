"""Notes which variables the project's modules read and set, and what they import."""

import builtins
import importlib
import os
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from importlib.util import resolve_name
from traceback import walk_stack
from typing import Any

import pytest

from warden.runner.formats.python.listeners import note_listeners
from warden.runner.formats.python.module_sets import ModuleCopy, ModuleSets, bind_to_package, is_projects
from warden.runner.formats.python.variable_reads import VariableRead, Variables, is_plans_own, words_scanned_for

RunningModules = list[tuple[ModuleCopy, bool]]  # innermost first, each with whether it is loading
_machinery: Any = importlib._bootstrap  # `importlib.import_module` goes through it, however that was imported
_SETS = pytest.StashKey[ModuleSets]()
_active: list["ModuleWatch"] = []


class ModuleWatch:
    """Hooks imports and `os.environ`. As it is, it serves conftests, whose changes last for the run."""

    def __init__(self, config: pytest.Config) -> None:
        self._config = config
        self._sets = config.stash.setdefault(_SETS, ModuleSets())
        self._variables: Variables = frozenset()  # those that the plan has set itself
        self._defaults: dict[str, str | None] = {}  # those that the application has set as it loaded
        note_listeners(self._sets)

    @contextmanager
    def _watching(self) -> Iterator[None]:
        environ, real_import, real_import_module = os._Environ, builtins.__import__, _machinery._gcd_import
        get, scan, put, remove = environ.__getitem__, environ.__iter__, environ.__setitem__, environ.__delitem__

        def is_watched(mapping: object, name: object = "") -> bool:
            return mapping is os.environ and isinstance(name, str) and _active[-1:] == [self]

        def imported(name: str, globals: Any = None, locals: Any = None, fromlist: Any = (), level: int = 0) -> Any:
            __tracebackhide__ = True
            names = modules_named(name, (globals or {}).get("__package__"), fromlist or (), level)
            return self._import(list(names), real_import, name, globals, locals, fromlist or (), level)

        def imported_by_name(name: str, package: str | None = None, level: int = 0) -> Any:
            __tracebackhide__ = True
            return self._import(list(modules_named(name, package, (), level)), real_import_module, name, package, level)

        def read(mapping: Any, name: Any) -> Any:
            __tracebackhide__ = True
            if is_watched(mapping, name) and sys._getframe(1).f_code.co_name != "__iter__":  # else it is in a scan
                # psycopg reads PGHOST as it connects, and libpq reads the database's name unseen.
                self._note_read(["PGDATABASE" if name == "PGHOST" else name], is_whole_name=True)
            return get(mapping, name)

        def scanned(mapping: Any) -> Any:
            __tracebackhide__ = True
            if is_watched(mapping):
                self._note_read(words_scanned_for(), is_whole_name=False)
            return scan(mapping)

        def written(mapping: Any, name: Any, *value: Any) -> None:
            __tracebackhide__ = True
            put(mapping, name, *value) if value else remove(mapping, name)
            if is_watched(mapping, name) and is_plans_own(name):
                self._note_write(name)

        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(builtins, "__import__", imported)
            patch.setattr(_machinery, "_gcd_import", imported_by_name)
            patch.setattr(environ, "__getitem__", read)
            patch.setattr(environ, "__iter__", scanned)
            patch.setattr(environ, "__setitem__", written)
            patch.setattr(environ, "__delitem__", written)
            _active.append(self)
            try:
                yield
            finally:
                _active.remove(self)

    def _import(self, names: list[str], real: Callable[..., Any], *arguments: Any) -> Any:
        __tracebackhide__ = True
        if _active[-1:] != [self] or not names:  # an inner block's hook has seen to it
            return real(*arguments)
        importer_file = arguments[1].get("__file__") if isinstance(arguments[1], dict) else None
        self._before_import(names, str(importer_file or "<unknown>"))
        try:
            result = real(*arguments)
        except Exception as error:
            if not self._recover(error):
                raise
            return self._import(names, real, *arguments)
        if self._sets.named(names[0]):
            imported = set(filter(None, map(self._sets.named, names)))
            for name in names:
                bind_to_package(name)  # a compiled module is loaded once, whichever copy its package is
            if importer := next(self._sets.callers(), None):
                copy, is_loading = importer
                (copy.imports if is_loading else copy.imports_later).update(imported)
            self._after_import(imported)
        return result

    def _note_read(self, words: Iterable[str], *, is_whole_name: bool) -> None:
        __tracebackhide__ = True
        callers = list(self._sets.callers())
        if callers and not _is_called_by("dotenv"):  # it looks at every variable, and keeps none
            defaults = frozenset(self._defaults.items())
            self._charge({VariableRead(word, is_whole_name, self._variables, defaults) for word in words}, callers)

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


def _is_called_by(package: str) -> bool:
    for frame, _ in walk_stack(sys._getframe(1)):
        if frame.f_code.co_name == "<module>":
            break
        if frame.f_globals.get("__package__") == package:
            return True
    return False
