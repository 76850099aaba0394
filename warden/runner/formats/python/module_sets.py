"""Whole sets of the project's modules, of which one at a time is in `sys.modules`."""

import ast
import re
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from types import FrameType, ModuleType
from typing import Any, NamedTuple

from warden.runner.execution.output import is_library
from warden.runner.formats.python.kept_values import KeptValues
from warden.runner.formats.python.variable_reads import VariableRead, Variables

_source_folders: list[Path] = []


class Subscription(NamedTuple):
    """A function of the project's that a library calls on some event."""

    connect: Callable[[], object]
    disconnect: Callable[[], bool]  # returns whether it was still connected


@dataclass(eq=False)
class ModuleCopy:
    """One of the project's modules. What it read and set includes what the code that it called or imported did."""

    name: str
    module: ModuleType
    owner: "ModuleSet"
    read: set[VariableRead] = field(default_factory=set)  # as it loaded
    read_later: set[VariableRead] = field(default_factory=set)  # in its functions
    written: dict[str, str | None] = field(default_factory=dict)  # as it loaded
    written_for_plan: set[str] = field(default_factory=set)  # those that a helper set, and not the application
    listeners: list[Subscription] = field(default_factory=list)
    imports: set["ModuleCopy"] = field(default_factory=set)
    imports_later: set["ModuleCopy"] = field(default_factory=set)
    second_load_error: str = ""


@dataclass(eq=False)
class ModuleSet:
    """The modules of the plans that have the same variables."""

    first_variables: Variables = frozenset()  # when those plans first imported one of the project's modules
    variables: Variables | None = None  # at the end of their top level; None until a plan has taken the set
    is_private: bool = False  # to one plan, or to none
    modules: dict[str, ModuleCopy] = field(default_factory=dict)
    kept: KeptValues = field(default_factory=KeptValues)

    def borrowed(self) -> list[ModuleCopy]:
        """Return the modules that it has from other sets, since they can't load twice."""
        return [copy for copy in self.modules.values() if copy.owner is not self]


class ModuleSets:
    """All the sets of one pytest session."""

    def __init__(self) -> None:
        self.active = ModuleSet()
        self.all = [self.active]
        self.plan_files: set[str] = set()
        self.names: set[str] = set()  # of the modules in any set
        self.library_reads: dict[str, set[VariableRead]] = {}  # by installed package, as it loaded
        self._copies: dict[int, ModuleCopy] = {}  # by the id of their globals
        self._seen: set[str] = set()
        self._silenced: set[ModuleCopy] = set()  # those whose listeners are disconnected

    def add(self, first_variables: Variables, *, is_private: bool = False) -> ModuleSet:
        """Start an empty set."""
        self.all.append(ModuleSet(first_variables, is_private=is_private))
        return self.all[-1]

    def plain(self) -> ModuleSet:
        """Return the set for code that changes no variable, such as conftests."""
        plain = (each for each in self.all if not (each.first_variables or each.variables or each.is_private))
        return next(plain, None) or self.add(frozenset())

    def choose(self, first: Variables, final: Variables | None, unsuitable: list[ModuleSet]) -> ModuleSet:
        """Return the fullest set that may suit a plan, or a new one.

        Args:
            first: The plan's variables when it first imports one of the project's modules.
            final: Those at the end of its top level, if they are known.
            unsuitable: The sets that it has tried.
        """
        self.note_loaded()
        for each in self.all:
            if each.variables is None and not each.is_private:  # only conftests have used it
                if each is self.all[0] and not any(map(_is_application, each.modules.values())):
                    each.first_variables = first
                else:
                    each.variables = frozenset()
        untried = [each for each in self.all if not each.is_private and each not in unsuitable]
        suitable = [
            each
            for each in untried
            if each.first_variables == first and (final is None or each.variables in (None, final))
        ]
        return max(suitable, key=lambda each: len(each.modules), default=None) or self.add(first)

    def activate(self, wanted: ModuleSet) -> None:
        """Put a set's modules and listeners in place of the active one's. A stand-in in `sys.modules` stays."""
        if wanted is self.active:
            return
        self.note_loaded()
        for name, copy in sorted(self.active.modules.items()):  # packages first, so that they keep their members
            if sys.modules.get(name) is not copy.module:
                del self.active.modules[name]
            elif wanted.modules.get(name) is not copy:
                del sys.modules[name]
                package, _, member = name.rpartition(".")
                if package in sys.modules and vars(sys.modules[package]).get(member) is copy.module:
                    delattr(sys.modules[package], member)
        for name, copy in sorted(wanted.modules.items()):
            sys.modules.setdefault(name, copy.module)
            bind_to_package(name)
        self.active, self._seen = wanted, set(sys.modules)
        self.switch_listeners()

    def switch_listeners(self) -> None:
        """Connect the listeners of the active set's modules, and disconnect all others."""
        copies = [copy for copy in self._copies.values() if copy.listeners]
        ours = {copy for copy in copies if copy.owner is self.active}.union(self.active.borrowed())
        for copy in copies:
            if copy not in ours and copy not in self._silenced:
                copy.listeners = [listener for listener in copy.listeners if listener.disconnect()]
        for copy in copies:
            if copy in ours and copy in self._silenced:
                for listener in copy.listeners:
                    listener.connect()
        self._silenced = set(copies) - ours

    @contextmanager
    def restored(self) -> Iterator[None]:
        """Activate the present set again after the block."""
        before = self.active
        try:
            yield
        finally:
            self.activate(before)

    def note_loaded(self) -> None:
        """Add the project's newly loaded modules to the active set."""
        for name in sys.modules.keys() - self._seen:
            self.named(name)
        self._seen = set(sys.modules)

    def named(self, name: str) -> ModuleCopy | None:
        """Return the module that `sys.modules` has under this name, if it is the project's."""
        module = sys.modules.get(name)
        if not issubclass(type(module), ModuleType):
            return None
        assert module is not None
        namespace = object.__getattribute__(module, "__dict__")  # wakes no lazy module
        copy = self._copies.get(id(namespace))
        if copy is None:
            if name == "__main__" or namespace.get("__file__") in self.plan_files or not _is_source(namespace):
                return None
            copy = self._copies[id(namespace)] = ModuleCopy(name, module, self.active)
        self.active.modules[name] = copy
        self.names.add(name)
        return copy

    def with_globals(self, namespace: dict[str, Any]) -> ModuleCopy | None:
        """Return the project's module that has these globals."""
        if id(namespace) not in self._copies:
            self.named(str(namespace.get("__name__")))
        return self._copies.get(id(namespace))

    def callers(self) -> Iterator[tuple[ModuleCopy, bool]]:
        """Yield the project's modules that are running, innermost first, and whether each is loading."""
        return ((copy, frame.f_code.co_name == "<module>") for frame, copy in self.frames())

    def frames(self) -> Iterator[tuple[FrameType, ModuleCopy]]:
        """Yield the running frames of the project's modules, innermost first.

        What a library does as it loads is not for them, so the walk ends there.
        """
        frame: FrameType | None = sys._getframe(1)
        while frame:
            if is_projects(frame.f_code.co_filename):
                if copy := self.with_globals(frame.f_globals):
                    yield frame, copy
            elif frame.f_code.co_name == "<module>":
                return
            frame = frame.f_back


def reachable(copies: Iterable[ModuleCopy], step: Callable[[ModuleCopy], Iterable[ModuleCopy]]) -> set[ModuleCopy]:
    """Return these modules, and all that repeated steps lead to from them."""
    found, waiting = set(), list(copies)
    while waiting:
        if (copy := waiting.pop()) not in found:
            found.add(copy)
            waiting += step(copy)
    return found


def bind_to_package(name: str) -> None:
    """Make a loaded module an attribute of its package, as its import did for the package that was there then."""
    package, _, member = name.rpartition(".")
    if name in sys.modules and issubclass(type(sys.modules.get(package)), ModuleType):
        vars(sys.modules[package]).setdefault(member, sys.modules[name])


def is_conftest(copy: ModuleCopy) -> bool:
    """Return whether a module is a `conftest.py`."""
    return copy.name.rpartition(".")[2] == "conftest"


def _is_application(copy: ModuleCopy) -> bool:
    """Whether a module that loaded before any plan is more than a conftest or a package that read no variable."""
    file = Path(vars(copy.module).get("__file__") or "__init__.py")
    return bool(copy.read or copy.read_later) or file.name not in ("conftest.py", "__init__.py")


def _is_source(namespace: dict[str, Any]) -> bool:
    """Whether a module is a Python file or a bare folder of the project's. A compiled module can't load twice."""
    if isinstance(file := namespace.get("__file__"), str):
        return file.endswith(".py") and is_projects(file)
    path = namespace.get("__path__")
    folders = getattr(path, "_path", path)  # a namespace package's own list would look for its parent
    return isinstance(folders, list) and bool(folders) and all(is_projects(f"{folder}/") for folder in folders)


@cache
def defines_nothing(file: Path) -> bool:
    """Return whether a module is there only for its effects, as it has no function, class or variable."""
    try:
        nodes = ast.walk(ast.parse(file.read_bytes()))
    except (OSError, SyntaxError):
        return False
    definitions = ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef
    return not any(
        isinstance(node, definitions) or (isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store))
        for node in nodes
    )


def note_project(root: Path) -> None:
    """Say where the project's source is, so that an installed copy of one of its packages counts as its own."""
    _source_folders[:] = [root, root / "src"]
    is_projects.cache_clear()
    _is_installed_from_project.cache_clear()


@cache
def is_projects(file: str) -> bool:
    """Return whether a file is the project's, and not a library's, even one that `pip install --target` put there."""
    if installed := re.match(r".*/(?:site|dist)-packages/(?!warden/)\w+/", file):
        return _is_installed_from_project(Path(installed[0]))
    places = (each for each in (Path(file), *Path(file).parents) if str(each.parent) in sys.path)
    return not is_library(file) and not any(each.name in _installed_in(each.parent) for each in places)


@cache
def _is_installed_from_project(package: Path) -> bool:
    """Whether the project has the source of each module of an installed package. The name alone may be a wrapper's."""
    sources = [source for folder in _source_folders if (source := folder / package.name).is_dir()]
    modules = [file.name for file in package.glob("*.py") if file.name != "_version.py"] if sources else []
    return any(modules and all((source / name).exists() for name in modules) for source in sources)


@cache
def _installed_in(folder: Path) -> set[str]:
    """The names of the files and folders that pip has installed in a folder."""
    with suppress(OSError):
        records = (record.read_text(errors="replace") for record in folder.glob("*.dist-info/RECORD"))
        return {line.partition(",")[0].partition("/")[0] for record in records for line in record.splitlines()}
    return set()
