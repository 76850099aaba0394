"""Makes what a plan's top level does to `os.environ` last for that plan, and for no other.

Python runs a module once, and a module may keep what it read. So plans whose variables are the same share one whole
set of the project's modules, and a plan whose variables differ gets another whole set. What the application sets as
it loads lasts for the plan too, but has no part in that choice.

A plan's variables are known only once its top level has run. So it tries each set that may suit it, and starts again
the moment that it is about to do something in one that the set's other plans didn't.
"""

import sys
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from itertools import takewhile
from pathlib import Path
from traceback import walk_stack, walk_tb
from types import ModuleType
from typing import Any

import pytest

from warden.outcomes import WardenError
from warden.runner.formats.python import borrowed_modules, leftovers
from warden.runner.formats.python.fixture_copies import FixtureCopies
from warden.runner.formats.python.kept_values import Author
from warden.runner.formats.python.module_sets import (
    ModuleCopy,
    ModuleSet,
    defines_nothing,
    is_conftest,
    is_projects,
    reachable,
)
from warden.runner.formats.python.module_watch import ModuleWatch, RunningModules, is_library_setting_up
from warden.runner.formats.python.variable_reads import (
    DATABASE_VARIABLES,
    VariableRead,
    apply_changes,
    changes_between,
    current_value,
    is_plans_own,
    outdated,
)
from warden.runner.plan_environment import current_values

_FIXTURES = pytest.StashKey[dict[ModuleSet, FixtureCopies]]()


class _WrongSet(BaseException):
    """Ends a plan's top level, which must start again with another set of modules."""


class PlanEnvironment(ModuleWatch):
    """One plan's changes to the environment, and its set of the project's modules."""

    def __init__(self, config: pytest.Config, path: Path, *, helpers: Sequence[Path], has_own_database: bool) -> None:
        super().__init__(config)
        self._path = path
        self._helpers = helpers
        self._has_own_database = has_own_database
        self.needs_private_set = False
        self._sets.plan_files.add(str(path))
        self._set: ModuleSet | None = None
        self._changes: dict[str, str | None] = {}
        self._before: dict[str, str] = {}
        self._imported: set[ModuleCopy] = set()
        self._unsuitable: list[ModuleSet] = []
        self._is_at_top_level = self._is_loading_conftests = self._uses_django = self._is_borrowing = False
        self._is_replaying = False
        self._attempt = ExitStack()

    def import_plan(self, load: Callable[[], ModuleType], unload: Callable[[], None]) -> ModuleType:
        """Import the plan with a set of modules that suits it, and note what it leaves changed.

        Args:
            load: Imports the plan.
            unload: Makes the next call of `load` run the plan again.

        Returns:
            The plan's module.
        """
        if self._before:  # it runs twice, and Python has it already
            with self.running():
                return load()
        self._before = current_values()
        while True:
            try:
                return self._import_once(load)
            except _WrongSet:
                apply_changes(changes_between(current_values(), self._before))
                unload()

    def _import_once(self, load: Callable[[], ModuleType]) -> ModuleType:
        own_database = DATABASE_VARIABLES if self._has_own_database else ()
        self._variables = frozenset((name, current_value(name)) for name in own_database)
        self._set, self._imported, self._defaults, self._is_at_top_level = None, set(), {}, True
        leftovers.end_outdated_workers()
        try:
            with self._sets.restored(), self._watching(), self._attempt:
                try:
                    return load()
                finally:
                    self._settle()
        finally:
            self._is_at_top_level = False
            changes = changes_between(self._before, current_values())
            self._changes = {name: value for name, value in changes.items() if is_plans_own(name)}

    def _choose(self, *, is_final: bool) -> ModuleSet:
        """Activate the next set that may suit the plan. It is chosen as late as can be, at the first import."""
        if self._set is None:
            if self.needs_private_set:
                self._set = self._sets.add(self._variables, is_private=True)
            else:
                self._set = self._sets.choose(self._variables, self._variables if is_final else None, self._unsuitable)
            self._enter(self._set)
            if self._is_at_top_level:
                self._attempt.enter_context(borrowed_modules.kept_apart(self._set))
            else:
                self._set.variables = self._variables
        return self._set

    def _enter(self, modules: ModuleSet) -> None:
        if len(self._sets.all) > 1 and modules is not self._sets.active:
            self._sets.note_loaded()
            borrowed_modules.borrow(self._sets, modules)
        self._sets.activate(modules)
        if len(self._sets.all) > 1:
            borrowed_modules.forget_routes()
        for copy in (borrowed := modules.borrowed()):
            modules.kept.adopt(copy.owner.kept, vars(copy.module))
        self._is_borrowing = bool(borrowed)

    def _settle(self) -> None:
        """Keep the set that the top level has run in, or give it up."""
        self._sets.note_loaded()
        if self._set is None and not self._sets.names:
            return  # it has no conftest, and may never need a set
        modules = self._choose(is_final=True)
        if modules in self._unsuitable or modules.variables not in (None, self._variables):
            raise self._give_up()
        modules.variables = self._variables
        self._is_loading_conftests, environment = True, current_values()
        try:
            self._fixtures.load_plugins(self._config, self._path)
        finally:
            apply_changes(changes_between(current_values(), environment))  # the first run's changes still stand
            self._is_loading_conftests = False

    def _give_up(self) -> _WrongSet:
        assert self._set
        self._unsuitable.append(self._set)
        self._set.is_private |= self._set.variables is None
        return _WrongSet()

    @contextmanager
    def running(self) -> Iterator[None]:
        """Put the plan's changes and modules in place. The caller restores the environment afterwards."""
        apply_changes(self._changes)
        leftovers.end_outdated_workers()
        with self._sets.restored():
            if self._set:
                self._enter(self._set)
            try:
                with self._watching():
                    yield
            finally:
                self._sets.active.kept.leave_plan()

    def take_unread_change(self, patched: Collection[str] = ()) -> WardenError | None:
        """Return the error for a change that a check has made in vain since the last call, if there was one."""
        return self._sets.active.kept.take_error(patched)

    @property
    def _fixtures(self) -> FixtureCopies:
        modules = self._set
        assert modules
        known = self._config.stash.setdefault(_FIXTURES, {})
        leftovers.watch_fixtures(self._config, self._sets)
        return known.get(modules) or known.setdefault(modules, FixtureCopies(self._sets, modules))

    def own_fixtures(self, name: str, look_up: Callable[[str], Any]) -> Any:
        """Return the plan's versions of the fixtures that have this name, which `look_up` gives as pytest has them."""
        found = look_up(name)
        if not found or not self._set or len(self._sets.all) == 1:
            return found
        return tuple(self._fixtures.replace(found, lambda other: look_up(other) or ()))

    def require_current(self, *, uses_django: bool) -> None:
        """Raise an error if a module that the plan borrows has read another value, and may have kept it.

        Args:
            uses_django: Whether a check reaches Django's settings and models with no import.
        """
        if self._set and self._is_borrowing:
            held = borrowed_modules.django_copies(self._set)
            if not (uses_django or self._uses_django or self._imported.intersection(held)):
                held = []
            borrowed_modules.refuse_outdated([*self._imported, *held], self._set, self._variables)

    def _before_loading(self) -> None:
        """Choose a set, unless it is only pytest that is looking for the plan's packages."""
        frames = (frame for frame, _ in walk_stack(sys._getframe()))
        if not self._set and (
            not self._is_at_top_level or any(frame.f_code.co_filename == str(self._path) for frame in frames)
        ):
            self._choose(is_final=not self._is_at_top_level)

    def _before_import(self, names: list[str], importer_file: str) -> None:
        __tracebackhide__ = True
        if names[0] in self._sets.library_reads and is_projects(importer_file):
            borrowed_modules.refuse_outdated_library(names[0], self._sets.library_reads[names[0]], self._variables)
        is_django = names[0] == "django" and is_projects(importer_file)
        if is_django or names[0] in self._sets.names:
            self._before_loading()
        if (modules := self._set) is None:
            return
        if is_django and not self._is_at_top_level:
            self.require_current(uses_django=True)
        elif is_django and not self._is_loading_conftests:  # `django.setup()` imports the settings for one plan alone
            self._uses_django = True
            for held in borrowed_modules.django_copies(modules):
                if held not in self._imported and not self._is_loading(held):
                    self._replay(held)
        for copy in filter(None, map(modules.modules.get, names)):
            if copy not in self._imported and sys.modules.get(copy.name) is copy.module and not self._is_loading(copy):
                self._import_loaded(copy, modules)
            callers = list(self._sets.callers())
            self._refuse_for_borrowed(copy.read, callers)
            super()._charge(copy.read, callers)
            for caller in (caller for caller, is_loading in callers if is_loading and caller is not copy):
                caller.written |= copy.written
                caller.written_for_plan |= copy.written_for_plan if self._is_helper(caller) else set()

    @staticmethod
    def _is_loading(copy: ModuleCopy) -> bool:
        return bool(getattr(copy.module.__spec__, "_initializing", False))

    def _import_loaded(self, copy: ModuleCopy, modules: ModuleSet) -> None:
        """Do for this plan what a module did when it loaded for another."""
        __tracebackhide__ = True
        needed = reachable([copy], lambda each: each.imports - self._imported)
        borrowed_modules.refuse_outdated(needed, modules, self._variables)
        borrowed_modules.refuse_mixed(needed, self._sets, modules)
        if needed.intersection(borrowed_modules.django_copies(modules)) and not self._is_at_top_level:
            self.require_current(uses_django=True)
        if self._is_loading_conftests:
            return
        if names := outdated(copy.read, self._variables) - copy.written.keys():
            if self._is_at_top_level:
                raise self._give_up()
            raise WardenError(
                f"{copy.name} read {min(names)} as it loaded for another plan, and it has another value now.",
                remedy=f"Import {copy.name}, and any module that sets {min(names)}, at the top of this plan.",
            )
        self._replay(copy)

    def _replay(self, copy: ModuleCopy) -> None:
        __tracebackhide__ = True
        self._imported |= reachable([copy], lambda each: each.imports - self._imported)
        is_for_plan = all(map(self._is_helper, self._loading()))
        for name, value in list(copy.written.items()):
            if is_for_plan and name in copy.written_for_plan:
                self._set_again(name, value)
                self._note_change(name)
            elif copy.owner is self._set or name not in dict(self._variables):  # else it never saw the plan's value
                self._set_again(name, value)
                self._defaults[name] = value

    def _set_again(self, name: str, value: str | None) -> None:
        self._is_replaying = True
        try:
            apply_changes({name: value})
        finally:
            self._is_replaying = False

    def _loading(self) -> list[ModuleCopy]:
        return [copy for copy, is_loading in self._sets.callers() if is_loading]

    def _is_helper(self, copy: ModuleCopy) -> bool:
        """Whether a module acts for the plan: it is among the plans' helpers, or is a script that defines nothing."""
        file = Path(vars(copy.module).get("__file__") or "")
        return any(map(file.is_relative_to, self._helpers)) or (not copy.module.__package__ and defines_nothing(file))

    def _after_import(self, imported: set[ModuleCopy]) -> None:
        if self._set and not self._is_loading_conftests:
            self._imported |= imported

    def _recover(self, error: Exception) -> bool:
        """Borrow a module that loaded in another set and fails in this one, as when it registers a name twice."""
        __tracebackhide__ = True
        modules = self._set
        frames = [frame for frame, _ in walk_tb(error.__traceback__) if frame.f_code.co_name == "<module>"]
        names = [frame.f_globals.get("__name__", "") for frame in frames if is_projects(frame.f_code.co_filename)]
        copies = (each.modules.get(names[-1]) for each in self._sets.all if names)
        first = next((copy for copy in copies if copy and copy.owner is not modules), None)
        if modules is None or first is None or isinstance(error, WardenError | ImportError):
            return False
        # The error may be about the new value, and the plan may even expect it.
        if changed := borrowed_modules.stale_variables(first.read, self._variables):
            note = f"{first.name} was loaded again, since it reads {min(changed)}, which differs in this plan."
            if note not in getattr(error, "__notes__", ()):
                error.add_note(note)
                error.add_note("If a part of it can't run twice, move that part to a module that reads no variable.")
            return False
        is_known, first.second_load_error = bool(first.second_load_error), repr(error)
        needed = reachable([first], lambda each: each.imports)
        fits = modules.modules.get(first.name) is not first and all(
            modules.modules.get(each.name, each) is each for each in needed - {first}
        )
        if self._is_at_top_level and not is_known and not (fits and modules.variables is not None):
            raise self._give_up()
        if not fits:
            raise WardenError(
                f"{first.name} can't be loaded again for this plan, whose variables differ from another's: {error!r}.",
                remedy=f"Import {first.name} at the top of each plan that uses it, so that they can share it.",
            ) from error
        for each in needed:
            modules.modules[each.name], sys.modules[each.name] = each, each.module
        self._sets.switch_listeners()
        self._is_borrowing = True
        if self._is_at_top_level:
            self._attempt.enter_context(borrowed_modules.kept_apart(modules))
        return True

    def _charge(self, reads: set[VariableRead], callers: RunningModules) -> None:
        __tracebackhide__ = True
        self._refuse_for_borrowed(reads, callers)
        shared = self._set.variables if self._set and self._is_at_top_level else None
        if shared is not None and outdated(reads, shared):
            raise self._give_up()
        super()._charge(reads, callers)

    def _refuse_for_borrowed(self, reads: set[VariableRead], callers: RunningModules) -> None:
        """Stop a borrowed module before it can keep a value that only this plan has."""
        __tracebackhide__ = True
        for copy, _ in callers if self._set else ():
            is_borrowed, its_variables = copy.owner is not self._set, copy.owner.variables or frozenset()
            if is_borrowed and (names := borrowed_modules.stale_variables(reads, its_variables)):
                raise borrowed_modules.refusal(copy, min(names))

    def _note_write(self, name: str) -> None:
        __tracebackhide__ = True
        if self._is_loading_conftests:
            if (own := dict(self._variables)).get(name, current_value(name)) != current_value(name):
                apply_changes({name: own[name]})  # the plan's change came after the conftest's
        elif not self._is_replaying and not is_library_setting_up():
            loading = self._loading()
            helpers = list(takewhile(self._is_helper, loading))
            for copy in loading:
                copy.written[name] = current_value(name)
            for copy in helpers:
                copy.written_for_plan.add(name)
            if helpers != loading:
                self._defaults[name] = current_value(name)
            elif loading or self._is_at_top_level:
                self._note_change(name)
            else:
                original = self._changes.get(name, self._before.get(name))
                self._sets.active.kept.note_change(name, original, self._author())

    def _author(self) -> Author | None:
        """Who has just changed a variable for the check. The application and a conftest's autouse fixtures don't."""
        if not all(self._is_helper(copy) or is_conftest(copy) for copy, _ in self._sets.callers()):
            return None
        for frame, _ in walk_stack(sys._getframe()):
            code = frame.f_code
            if code.co_name == "_clear_dict" and frame.f_globals.get("__name__") == "unittest.mock":
                return None  # `patch.dict` removes them all as it ends
            if code.co_filename == str(self._path):
                break
            if code.co_name == "execute" and isinstance(fixture := frame.f_locals.get("self"), pytest.FixtureDef):
                request = frame.f_locals["request"]
                if fixture.argname in request._fixturemanager._getautousenames(request._pyfuncitem):
                    return None
                return Author(f"The fixture `{fixture.argname}`", fixture.scope in ("session", "package"))
            if frame.f_globals.get("__name__") == leftovers.__name__ and code.co_name == "pytest_runtest_setup":
                return None  # it sets again what a session fixture set for an earlier plan
        return Author("This check")

    def _note_change(self, name: str) -> None:
        __tracebackhide__ = True
        value, earlier = current_value(name), self._variables
        others = {change for change in earlier if change[0] != name}
        is_undone = value == self._before.get(name) and name not in self._defaults
        self._variables = frozenset(others if is_undone else {*others, (name, value)})
        if self._is_at_top_level:
            leftovers.end_outdated_workers()
        modules = self._set
        if modules is None or not self._is_at_top_level or earlier == self._variables:
            return
        if modules.variables is not None:
            if name not in dict(modules.variables):
                raise self._give_up()
            return
        loading = self._loading()
        loaded = (copy for copy in modules.modules.values() if copy not in loading)
        # A function that has read the old value may have cached it, which no other plan can know.
        modules.is_private |= any(read.covers(name) for copy in loaded for read in copy.read_later)
