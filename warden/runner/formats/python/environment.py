"""Makes what a plan's top level does to `os.environ` last for that plan, and for no other.

Python runs a module once, so a helper that calls `load_dotenv()`, or reads `os.environ["MODEL"]`, would serve every
later plan as it served the first. So Warden notes which variables each of the project's modules reads and sets as it
loads. When another plan imports it, what it set is set again; if what it read has changed, it is loaded afresh.

A function may also read a variable later, and cache it. Plans that differ in such a variable get separate copies of
the modules concerned. Where a module must be shared, `lazy_values` empties its caches between them.
"""

import builtins
import importlib
import os
import re
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from importlib.util import resolve_name
from types import FrameType, ModuleType
from typing import Any

import pytest

from warden.runner.execution.output import is_library
from warden.runner.formats.python import lazy_values
from warden.runner.formats.python.module_copies import (
    ModuleCopy,
    PlanSettings,
    activate,
    copy_with,
    entangled,
    forget,
    install,
    is_being_imported,
    loaded_copies,
    present_copy,
    with_imports,
)
from warden.runner.formats.python.variable_reads import (
    ANY,
    DATABASE_VARIABLES,
    VariableChanges,
    apply_changes,
    current_names,
    current_value,
    is_plans_own,
    is_project_reading,
    matching,
    may_differ,
    words_scanned_for,
)

__all__ = ["DATABASE_VARIABLES", "PlanEnvironment", "modules_named", "note_loading", "outdated_variables"]

_USES_DJANGO = re.compile(rb"(?m)^\s*(import|from) django\b")  # it has one registry of models and signals a process
_machinery: Any = importlib._bootstrap  # `importlib.import_module` goes through it, however that was imported
_active: list["PlanEnvironment"] = []


class PlanEnvironment:
    """One plan's changes to the environment, and the modules that were loaded under them."""

    def __init__(self) -> None:
        self._changes: VariableChanges = {}
        self._settings: PlanSettings | None = None  # known once the plan has been imported
        self._imported_under: dict[str, VariableChanges] = {}  # by module, the changes when the plan had imported it
        self._modules: dict[str, ModuleCopy] = {}
        self._entangled: dict[str, set[str]] = {}  # by module, the variables that plans must agree on to share it
        self._depth = 0  # of import statements
        self._before: dict[str, str | None] | None = None  # the environment, while the plan's top level runs
        self._is_conftest = False

    @property
    def changed(self) -> set[str]:
        """The variables that the plan's top level has changed so far."""
        if self._before is None:
            return set(self._changes)
        names = filter(is_plans_own, {*self._before, *current_names()})
        return {name for name in names if current_value(name) != self._before.get(name)}

    def import_plan(self, load: Callable[[], ModuleType], unload: Callable[[], None]) -> ModuleType:
        """Import the plan, and note what it leaves changed.

        Only then are its settings known. If it shares modules with a plan whose settings differ in a way that they
        may notice, it is imported again with other copies.

        Args:
            load: Imports the plan.
            unload: Makes the next call of `load` run the plan again.

        Returns:
            The plan's module.
        """
        before = {name: current_value(name) for name in current_names() if is_plans_own(name)}
        try:
            module = self._import_once(load, before)
        except Exception:
            if not self._part_from_others():
                raise
        else:
            if not self._part_from_others():
                return module
        apply_changes({name: before.get(name) for name in self._changes})
        self._changes = {}
        unload()
        return self._import_once(load, before)

    def _import_once(self, load: Callable[[], ModuleType], before: VariableChanges) -> ModuleType:
        self._before, self._imported_under = before, {}
        try:
            with self.running():
                return load()
        finally:
            self._changes = {name: current_value(name) for name in self.changed}
            self._settings = {name: (current_value(name), False) for name in DATABASE_VARIABLES}
            self._settings |= {name: (value, self._is_set_late(name)) for name, value in self._changes.items()}
            self._before = None
            for copy in self._modules.values():
                copy.settings = self._settings if copy.settings is None else copy.settings

    def _is_set_late(self, variable: str) -> bool:
        """Whether a module may have cached the value that a variable had before the plan changed it."""
        final = variable, self._changes[variable]
        earlier = (name for name, changes in self._imported_under.items() if final not in changes.items())
        return any(matching([variable], self._modules[name].read_later) for name in earlier if name in self._modules)

    def _part_from_others(self) -> bool:
        """Give up the plan's modules if it can't share one of them. Return whether it did."""
        copies = with_imports(self._modules.values())
        self._entangled = entangled(copies, self._settings or {})
        if not any(map(self._is_anothers, copies)):
            return False
        self._modules = {}
        return True

    def _is_anothers(self, copy: ModuleCopy) -> bool:
        return not copy.differences(self._settings or {}).isdisjoint(self._entangled.get(copy.name, ()))

    @contextmanager
    def loading_conftests(self) -> Iterator[None]:
        """Note what conftests and their imports read. pytest loads a conftest with no import statement."""
        self._depth += 1
        self._is_conftest = True
        with self.running():
            yield

    @contextmanager
    def running(self) -> Iterator[None]:
        """Put the plan's changes back. The caller restores the environment afterwards."""
        apply_changes(self._changes)
        for name in sorted(self._modules):  # packages first
            activate(self._modules[name])
        self._reset_caches()
        environ = os._Environ
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(builtins, "__import__", self._statement_hook(builtins.__import__))
            patch.setattr(_machinery, "_gcd_import", self._import_module_hook(_machinery._gcd_import))
            patch.setattr(environ, "__getitem__", _hooked(environ.__getitem__, self._note_read))
            patch.setattr(environ, "__iter__", _hooked(environ.__iter__, self._note_scan))
            patch.setattr(environ, "__setitem__", _hooked(environ.__setitem__, self._note_write, self._after_write))
            patch.setattr(environ, "__delitem__", _hooked(environ.__delitem__, self._note_write, self._after_write))
            _active.append(self)
            try:
                yield
            finally:
                _active.remove(self)

    def _note_read(self, name: str) -> None:
        if not may_differ(name):
            if name != "PGHOST":  # psycopg reads this one as it connects, and libpq the others unseen
                return
            lazy_values.note_read(self, {"PGDATABASE": current_value("PGDATABASE")}, set())
            return
        read = {name: current_value(name)}
        lazy_values.note_read(self, read, set())
        if self._depth and is_project_reading():
            self._charge(read, {}, {name}, set())
        elif self._depth and is_plans_own(name):
            self._charge(read, {}, set(), set())

    def _note_scan(self) -> None:
        words = words_scanned_for()
        read = {name: current_value(name) for name in matching(current_names(), words)}
        lazy_values.note_read(self, read, words)
        if self._depth and is_project_reading():
            self._charge(read, {}, set(read), words)

    def _note_write(self, name: str, value: str | None = None) -> None:
        if self._depth and is_plans_own(name):
            self._charge({}, {name: value}, set(), set())

    def _after_write(self) -> None:
        if self._before is not None:
            self._reset_caches()

    def _reset_caches(self) -> None:
        if not self._is_conftest:
            lazy_values.reset_outdated(self, self._may_use)

    def _may_use(self, namespace: Mapping[str, Any]) -> bool:
        """Whether the plan can reach the module with these globals."""
        copy = copy_with(namespace)
        if copy is None or copy.by_conftest or copy.loads_once:
            return True
        if self._settings is None and any(is_late for _, is_late in (copy.settings or {}).values()):
            return False  # its plan could not fill it the same way again, and this one may yet give it up
        return copy in with_imports(self._modules.values())

    def _charge(self, read: VariableChanges, written: VariableChanges, kept: set[str], scanned: set[str]) -> None:
        """Charge these to each of the project's modules that is loading."""
        for copy in self._loading():
            copy.read = {name: value for name, value in read.items() if name not in copy.written} | copy.read
            copy.written |= written
            copy.kept |= kept
            copy.scanned |= scanned - {ANY} if copy.loads_once else scanned

    def _loading(self) -> Iterator[ModuleCopy]:
        """Yield the project's modules that are loading, innermost first."""
        frame: FrameType | None = sys._getframe(1)
        while frame:
            if frame.f_code.co_name == "<module>":
                name = frame.f_globals.get("__name__", "")
                if is_being_imported(name) and not is_library(frame.f_code.co_filename):
                    yield self._copy_of(name, frame.f_code.co_filename)
            frame = frame.f_back

    def _copy_of(self, name: str, file: str) -> ModuleCopy:
        """Return the record of a module that is loading."""
        module = sys.modules[name]
        if name not in self._modules or self._modules[name].module is not module:
            self._modules[name] = ModuleCopy(name, module, file, self._is_conftest, False, self._settings)
            loaded_copies.setdefault(name, []).append(self._modules[name])
        return self._modules[name]

    def _statement_hook(self, real: Callable[..., ModuleType]) -> Callable[..., ModuleType]:
        def imported(name: str, globals: Any = None, locals: Any = None, fromlist: Any = (), level: int = 0) -> Any:
            __tracebackhide__ = True
            with self._importing(name, (globals or {}).get("__package__"), fromlist or (), level):
                return real(name, globals, locals, fromlist or (), level)

        return imported

    def _import_module_hook(self, real: Callable[..., ModuleType]) -> Callable[..., ModuleType]:
        def imported(name: str, package: str | None = None, level: int = 0) -> ModuleType:
            __tracebackhide__ = True
            with self._importing(name, package, (), level):
                return real(name, package, level)

        return imported

    @contextmanager
    def _importing(self, name: str, package: str | None, members: Sequence[str], level: int) -> Iterator[None]:
        """Give the block, which is one import, the copies that suit this plan."""
        __tracebackhide__ = True
        if not _active or _active[-1] is not self:  # an inner block's hook has seen to it
            yield
            return
        names = list(modules_named(name, package, members, level))
        self._depth += 1
        try:
            for each in names:
                if each in loaded_copies:
                    self._refresh(each)
            yield
        except BaseException:
            self._drop_failed()
            raise
        finally:
            self._depth -= 1
        imported = [self._modules[each] for each in names if each in self._modules]
        if imported and (importer := next(self._loading(), None)):
            importer.imports += [copy for copy in imported if copy not in importer.imports]
        if imported and not self._depth and self._before is not None:
            changes = {variable: current_value(variable) for variable in self.changed}
            self._imported_under = dict.fromkeys(self._modules, changes) | self._imported_under

    def _drop_failed(self) -> None:
        for name, copy in list(self._modules.items()):
            if name not in sys.modules and copy in loaded_copies[name]:
                loaded_copies[name].remove(self._modules.pop(name))

    def _refresh(self, name: str) -> None:
        """Give this plan the module as it would have loaded it."""
        __tracebackhide__ = True
        # A module that was taken out of sys.modules, or has a stand-in there, is left to Python.
        if name not in self._modules and (present := present_copy(name)):
            current = [copy for copy in loaded_copies[name] if copy.file == present.file and self._is_current(copy)]
            if suitable := next(filter(self._may_share, current), None):
                self._adopt(suitable)
            else:
                self._load_again(present, current)
        if copy := self._modules.get(name):
            self._charge(copy.read, {} if copy.by_conftest else copy.written, copy.kept, copy.scanned)

    def _load_again(self, present: ModuleCopy, current: list[ModuleCopy]) -> None:
        """Load a new copy in place of the present one. If that fails, share one of the current copies after all."""
        __tracebackhide__ = True
        forget(present.name)
        try:
            module = _machinery._find_and_load(present.name, _machinery._gcd_import)
        except BaseException as error:
            self._drop_failed()
            install(present.name, present.module)
            if not (current and isinstance(error, Exception)):
                raise
            current[0].loads_once = True  # as when it registers a name with a library
            self._adopt(current[0])
        else:
            for member, value in list(vars(present.module).items()):
                inner = f"{present.name}.{member}"
                if inner not in loaded_copies and sys.modules.get(inner, module) is value:  # compiled, or a bare folder
                    vars(module).setdefault(member, value)

    def _adopt(self, copy: ModuleCopy) -> None:
        for each in sorted(with_imports([copy]), key=lambda each: each.name):
            if not (copy.loads_once and ANY in each.scanned):  # the plan's own import of that one may load it again
                activate(self._modules.setdefault(each.name, each))
        if not copy.by_conftest:  # what a conftest sets lasts for the run
            apply_changes(copy.written)
        self._reset_caches()

    def _is_current(self, copy: ModuleCopy) -> bool:
        """Whether a module that was loaded earlier would load the same way now.

        A conftest's fixtures hold the modules that it imported, so only a plan's own change parts it from them.
        """
        if not copy.by_conftest:
            return copy.is_current()
        return self._is_conftest or not copy.outdated(self.changed | DATABASE_VARIABLES)

    def _may_share(self, copy: ModuleCopy) -> bool:
        """Whether a module, and all that it imported, is safe from what other plans make it cache."""
        if copy.by_conftest or copy.loads_once or self._settings is None:
            return True
        copies = with_imports([copy])
        if self._before is None:  # a check imports it
            self._entangled |= entangled(copies, self._settings)
        return not any(map(self._is_anothers, copies))


def note_loading(name: str, file: str, source: bytes) -> None:
    """Note that one of the project's modules is about to run.

    Args:
        name: The module's full name.
        file: Its path.
        source: That file's contents.
    """
    if not _active:
        return
    plan = _active[-1]
    if is_being_imported(name):
        plan._copy_of(name, file).loads_once = bool(_USES_DJANGO.search(source))
    elif plan._before is not None and (copy := plan._modules.get(name)):
        copy.is_reloaded = True
        settings = {variable: (current_value(variable), True) for variable in plan.changed}
        is_first_import = plan._settings is None and copy.settings is not None
        if is_first_import and entangled([copy], settings).get(name, set()) & settings.keys():
            raise ImportError(f"Another plan uses {name}.")  # so `import_plan` starts again, with other copies


def outdated_variables(namespace: Mapping[str, Any], among: set[str]) -> list[str]:
    """Return which of these variables have changed since the module with these globals, or its imports, read them."""
    copy = copy_with(namespace)
    return sorted(copy.outdated(among)) if copy else []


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


def _hooked(method: Any, before: Callable[..., None], after: Callable[[], None] | None = None) -> Any:
    """Wrap a method of `os.environ`, so that `before` gets its arguments and `after` is called when it returns."""

    def hooked(environ: Any, *arguments: Any) -> Any:
        __tracebackhide__ = True
        is_watched = environ is os.environ and all(isinstance(each, str) for each in arguments)
        if is_watched:
            before(*arguments)
        result = method(environ, *arguments)
        if is_watched and after:
            after()
        return result

    return hooked
