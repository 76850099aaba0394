"""Runs conftests and the project's pytest plugins again in a set of modules, and gives its plans their fixtures."""

import copy
import dis
import inspect
import sys
from collections.abc import Callable, Sequence
from importlib.util import module_from_spec
from pathlib import Path
from types import CellType, FunctionType, ModuleType
from typing import Any

import pytest

from warden.outcomes import WardenError
from warden.runner.formats.python.borrowed_modules import stale_variables
from warden.runner.formats.python.module_sets import ModuleCopy, ModuleSet, ModuleSets

_Fixtures = Sequence["pytest.FixtureDef[Any]"]


class FixtureCopies:
    """The project's fixtures, as one set of modules defines them."""

    def __init__(self, sets: ModuleSets, modules: ModuleSet) -> None:
        self._sets = sets
        self._modules = modules
        self._loaded: dict[ModuleCopy, ModuleType | Exception] = {}
        self._fixtures: dict[object, pytest.FixtureDef[Any]] = {}

    def load_plugins(self, config: pytest.Config, plan: Path) -> None:
        """Run the plugins and conftests that apply to a plan, unless they are this set's. The set must be active.

        An error waits until one of that file's fixtures is used.
        """
        manager = config.pluginmanager
        plugins = [each for _, each in manager.list_name_plugin() if type(each) is ModuleType]
        conftests = manager._getconftestmodules(plan.parent)
        for plugin in [*(each for each in plugins if each not in manager._conftest_plugins), *conftests]:
            original = self._foreign(vars(plugin))
            if original and original not in self._loaded:
                try:
                    self._loaded[original] = self._load(original)
                except Exception as error:
                    self._loaded[original] = error

    def _foreign(self, namespace: dict[str, Any]) -> ModuleCopy | None:
        found = self._sets.with_globals(namespace)
        is_ours = found is None or found.owner is self._modules or self._modules.modules.get(found.name) is found
        return None if is_ours else found

    def _load(self, original: ModuleCopy) -> ModuleType:
        """Load a module by its file, since several conftests may have one name."""
        spec = original.module.__spec__
        if getattr(sys.modules.get(original.name), "__file__", None) == original.module.__file__:
            return sys.modules[original.name]
        assert spec
        assert spec.loader
        module = sys.modules[original.name] = module_from_spec(spec)
        try:
            self._sets.named(original.name)
            spec.loader.exec_module(module)
        except BaseException:
            del sys.modules[original.name]
            raise
        return module

    def replace(self, fixtures: _Fixtures, look_up: Callable[[str], _Fixtures]) -> _Fixtures:
        """Return this set's versions of some fixtures.

        Args:
            fixtures: As pytest registered them.
            look_up: Gives the registered fixtures that have a name.
        """
        for fixture in fixtures:
            if fixture not in self._fixtures:
                self._fixtures[fixture] = fixture  # for now, as it may ask for its namesake
                needed = [each for name in fixture.argnames for each in look_up(name)]
                original = self._foreign(getattr(inspect.unwrap(fixture.func), "__globals__", {}))
                if original or list(self.replace(needed, look_up)) != needed:
                    self._fixtures[fixture] = self._copy(fixture, original)
        return [self._fixtures[fixture] for fixture in fixtures]

    def _copy(self, fixture: "pytest.FixtureDef[Any]", original: ModuleCopy | None) -> "pytest.FixtureDef[Any]":
        """Return a fixture that keeps its own value, and runs this set's function."""
        new: Any = copy.copy(fixture)
        new.cached_result, new._finalizers, new.warden_original = None, [], fixture
        if original is None:
            return new  # type: ignore[no-any-return]
        source = inspect.unwrap(fixture.func)
        module: Any = self._loaded.get(original) or getattr(self._modules.modules.get(original.name), "module", None)
        before, _ = _definition(vars(original.module).get(source.__qualname__))
        after, marker = _definition(vars(module).get(source.__qualname__)) if module else (None, None)
        stale = stale_variables(original.read | original.read_later, self._modules.variables or frozenset())
        if stale and _may_return_what_a_hook_stored(source, original.module):
            module = WardenError(
                f"This plan sets {min(stale)}, but its fixture `{fixture.argname}` may return what a hook in "
                f"{original.module.__file__} stored under the old value. Hooks don't run again.",
                remedy="Make that value in a session fixture, and not in the hook.",
            )
        elif marker and (function := _rewrapped(fixture.func, before, after)):
            new.func, new.params = function, marker.params
            return new  # type: ignore[no-any-return]

        def refuse(**_: object) -> None:
            if isinstance(module, WardenError):
                raise module
            failure = f" Loading it again raised {module!r}." if isinstance(module, Exception) else ""
            raise WardenError(
                f"This plan has variables or a database of its own, so it needs its own `{fixture.argname}` from "
                f"{original.module.__file__}.{failure}",
                remedy="Define that fixture at the top level of a file that can run twice.",
            )

        new.func = refuse
        return new  # type: ignore[no-any-return]


def _may_return_what_a_hook_stored(fixture: Any, module: ModuleType) -> bool:
    """Whether a fixture looks at pytest's `config` or `session` for something that a hook may have put there."""
    hooks = [each for name, each in vars(module).items() if name.startswith("pytest_") and inspect.isfunction(each)]
    instructions = [each for hook in hooks for each in dis.get_instructions(hook)]
    stored = {each.argval for each in instructions if each.opname == "STORE_ATTR"}
    stored |= {"stash" for each in instructions if each.argval == "stash"}
    names = {*fixture.__code__.co_names, *fixture.__code__.co_varnames}
    return bool(names & {"config", "pytestconfig", "session"} and names & stored)


def _definition(decorated: Any) -> tuple[Any, Any]:
    """Return the function that `pytest.fixture` was given, and its options. pytest 8.4 changed where they are."""
    if marker := getattr(decorated, "_fixture_function_marker", None):
        return decorated._get_wrapped_function(), marker
    if marker := getattr(decorated, "_pytestfixturefunction", None):
        return decorated.__pytest_wrapped__.obj, marker
    return None, None


def _rewrapped(function: Any, before: object, after: object) -> Any:
    """Return `after` inside the wrappers that a plugin such as pytest-asyncio has put around `before`, or None."""
    if function is before:
        return after
    inner = getattr(function, "__wrapped__", None)
    if type(function) is not FunctionType or not inner or not (replaced := _rewrapped(inner, before, after)):
        return None
    cells = tuple(CellType(replaced) if cell.cell_contents is inner else cell for cell in function.__closure__ or ())
    if not any(cell.cell_contents is replaced for cell in cells):
        return None
    wrapper = FunctionType(function.__code__, function.__globals__, function.__name__, function.__defaults__, cells)
    vars(wrapper).update(vars(function), __wrapped__=replaced)
    return wrapper
