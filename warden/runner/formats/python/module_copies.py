"""The copies of the project's modules that a run has loaded, and the variables that each depends on."""

import sys
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from types import ModuleType
from typing import Any

from warden.runner.formats.python.variable_reads import (
    VariableChanges,
    current_names,
    current_value,
    matching,
    words_read_later,
)

# By variable, a plan's value, and whether the plan set it only after it had imported code that may read it
PlanSettings = dict[str, tuple[str | None, bool]]


@dataclass(eq=False)
class ModuleCopy:
    """One module, with the variables that it read and set as it loaded, itself or through what it imported."""

    name: str
    module: ModuleType
    file: str
    by_conftest: bool
    loads_once: bool
    settings: PlanSettings | None  # of the plan that loaded it, which are known when that plan has been imported
    read: VariableChanges = field(default_factory=dict)
    written: VariableChanges = field(default_factory=dict)
    kept: set[str] = field(default_factory=set)  # what the project's code read, and not only dotenv or a library
    scanned: set[str] = field(default_factory=set)  # words for what it would have read, had that been set
    imports: list["ModuleCopy"] = field(default_factory=list)
    is_reloaded: bool = False  # by a plan's own call of `importlib.reload`

    @property
    def read_later(self) -> frozenset[str]:
        """Words for the variables that it may read after it has loaded."""
        return words_read_later(self.file) | (self.kept | self.scanned if self.is_reloaded else set())

    def is_current(self) -> bool:
        """Return whether it would read the same values if it loaded now."""
        if self.scanned and matching(current_names(), self.scanned) - self.read.keys() - self.written.keys():
            return False
        return all(current_value(name) in (value, self.written.get(name, value)) for name, value in self.read.items())

    def outdated(self, among: set[str]) -> list[str]:
        """Return which of these variables it may have kept another value of."""
        kept = self.kept & among | matching(among, self.scanned)
        return [name for name in kept if current_value(name) != self.written.get(name, self.read.get(name))]

    def differences(self, settings: PlanSettings) -> set[str]:
        """Return the variables in which these settings differ from those of the plan that loaded it."""
        own = settings if self.settings is None else self.settings
        return {name for name, _ in own.items() ^ settings.items()}


loaded_copies: dict[str, list[ModuleCopy]] = {}  # by the module's name


def with_imports(copies: Iterable[ModuleCopy]) -> list[ModuleCopy]:
    """Return these copies, and all that they imported as they loaded."""
    found = list(dict.fromkeys(copies))
    seen = set(found)
    for copy in found:
        new = [each for each in copy.imports if each not in seen]
        seen.update(new)
        found += new
    return found


def entangled(copies: list[ModuleCopy], settings: PlanSettings) -> dict[str, set[str]]:
    """Find the modules that a plan can't share with plans that have other settings.

    A value that one module reads may be kept by a module that imports it, or in one that it imports.

    Args:
        copies: The plan's modules, with all that they import.
        settings: The plan's.

    Returns:
        By each module's name, the variables that plans must agree on to share it.
    """
    differing = set().union(*(copy.differences(settings) for copy in copies))
    if not differing:
        return {}
    fixed = set(with_imports(copy for copy in copies if copy.by_conftest or copy.loads_once))
    free = [copy for copy in copies if copy not in fixed]
    neighbours: dict[ModuleCopy, list[ModuleCopy]] = {copy: [] for copy in free}
    for copy in free:
        for other in copy.imports:
            if other in neighbours and _has_contents(other.module):
                neighbours[copy].append(other)
                neighbours[other].append(copy)
    found: dict[str, set[str]] = {}
    for group in _groups(neighbours):
        if variables := matching(differing, set().union(*(copy.read_later for copy in group))):
            found |= {copy.name: variables for copy in group}
    return found


def _groups(neighbours: Mapping[ModuleCopy, list[ModuleCopy]]) -> Iterator[list[ModuleCopy]]:
    waiting = set(neighbours)
    while waiting:
        group = [waiting.pop()]
        for copy in group:
            group += waiting.intersection(neighbours[copy])
            waiting.difference_update(neighbours[copy])
        yield group


def _has_contents(module: ModuleType) -> bool:
    """Whether a module is more than a package that only holds others."""
    own = (value for name, value in vars(module).items() if not name.startswith(("__", "@")))
    return "__path__" not in vars(module) or any(type(value) is not ModuleType for value in own)


def install(name: str, module: ModuleType) -> None:
    """Make imports of this name give this module."""
    previous, sys.modules[name] = sys.modules.get(name), module
    package, _, member = name.rpartition(".")
    if package in sys.modules:
        held = vars(sys.modules[package]).get(member, previous)
        if held is previous or (type(held) is ModuleType and held.__name__ == name):
            setattr(sys.modules[package], member, module)


def forget(name: str) -> None:
    """Make the next import of a module run it again."""
    module = sys.modules.pop(name, None)
    package, _, member = name.rpartition(".")
    if package in sys.modules and module and vars(sys.modules[package]).get(member) is module:
        delattr(sys.modules[package], member)


def copy_with(namespace: Mapping[str, Any]) -> ModuleCopy | None:
    """Return the copy that has these globals."""
    copies = loaded_copies.get(namespace.get("__name__", ""), [])
    return next((copy for copy in copies if vars(copy.module) is namespace), None)


def present_copy(name: str) -> ModuleCopy | None:
    """Return the copy that `sys.modules` has under this name."""
    return next((copy for copy in loaded_copies[name] if copy.module is sys.modules.get(name)), None)


def activate(copy: ModuleCopy) -> None:
    """Put a copy in place of another. A stand-in that the project put in `sys.modules` stays."""
    if present_copy(copy.name):
        install(copy.name, copy.module)


def is_being_imported(name: str) -> bool:
    """Return whether a module is being imported by its name, as a plan or a script never is."""
    with suppress(KeyError, AttributeError):
        return bool(sys.modules[name].__spec__._initializing)  # type: ignore[union-attr]
    return False
