"""Notes what each plan imports, reads and runs, so that `--changed` can tell which plans a change affects."""

import os
import re
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from os import access  # as it is before the hooks
from typing import Any
from urllib.parse import unquote, urlsplit

import pytest

from warden.predict.file_reads import LISTING_EVENTS, OPENING_EVENTS, absolute_path, source_of
from warden.predict.process_hooks import STARTING_EVENTS, ImportCall, UseListener, add_listener
from warden.predict.sources import Sources
from warden.runner import events
from warden.runner.changes.callers import caller, is_within, running_frames
from warden.runner.changes.input_graph import SHARED, InputGraph, module_file, module_namespace
from warden.runner.execution.output import is_installed, is_library
from warden.runner.execution.selection import Wrapper
from warden.runner.formats.nodes import PlanNode
from warden.runner.formats.python.module_watch import modules_named
from warden.runner.plans.schedule import Schedule

_RUNNER = frozenset(["warden", "pytest", "_pytest", "pluggy"])
_RUNNER_MODULES = ("warden.", "_pytest.", "msgspec._")
# These start Postgres's programs, jq and git, on nothing but what they were given.
_OWN_PROGRAMS = ("warden.postgres.", "warden.data.", "warden.record.", "warden.config.")
_COPY_VARIABLES = ("warden.runner.", "warden.probes.", "warden.postgres.", "warden.config.", "_pytest.", "dotenv.")
_IMPORT_SYSTEM = ("importlib._bootstrap_external", "_frozen_importlib_external", "importlib.metadata")
_WORD = re.compile(r"""[^\s'"=;&|<>()`$]+""")
_MOST_WORDS = 5_000


class InputWatch(UseListener):
    """A pytest plugin. Creating it hooks the process for good, so it is only for the child of `warden run`."""

    def __init__(self, schedule: Schedule, send: events.Send) -> None:
        project = schedule.project
        self._send = send
        self._root = project.root
        self._sources = Sources(project)
        folders = {project.root, project.root / "src", project.plans, project.plans.parent}
        self._search = [str(folder) for folder in folders if folder.is_dir()]
        self._plans = {str(step.plan.path) for step in schedule.steps}
        self._graph = InputGraph()
        self._current = SHARED
        self._written: set[str] = set()  # the files that the running check has made anew
        self._known: dict[tuple[str, str], str | None] = {}
        add_listener(self)

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_make_collect_report(self, collector: pytest.Collector) -> Wrapper:
        with self._within(collector.getparent(PlanNode)):
            return (yield)

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_protocol(self, item: pytest.Item, nextitem: pytest.Item | None) -> Wrapper:
        plan = item.getparent(PlanNode)
        with self._within(plan):
            for definitions in getattr(getattr(item, "_fixtureinfo", None), "name2fixturedefs", {}).values():
                self.pytest_fixture_setup(definitions[-1])  # it may have been set up for an earlier plan
            result = yield
        if plan and (nextitem is None or nextitem.getparent(PlanNode) is not plan):
            self._report(plan)
        return result

    @pytest.hookimpl(tryfirst=True)
    def pytest_fixture_setup(self, fixturedef: "pytest.FixtureDef[Any]") -> None:
        """A plugin's fixture gives a plan its library, and through that the project's code, with no import."""
        module = str(getattr(fixturedef.func, "__module__", ""))
        if owner := self._owner_of(module, module_file(module)):
            self._graph.owners[self._current].imports.add(owner)

    def audited(self, event: str, arguments: tuple[Any, ...]) -> None:
        if event == "open":
            self._opened(absolute_path(arguments[0]), arguments[2])
        elif event in OPENING_EVENTS:  # SQLite's, which may be given a URI
            path = absolute_path(unquote(urlsplit(name).path) if (name := str(arguments[0]))[:5] == "file:" else name)
            for each in (path, f"{path}-wal"):
                self._opened(each, os.O_RDONLY)
        elif event in LISTING_EVENTS:
            is_wanted = not is_within(*_IMPORT_SYSTEM) and self._is_for_project()  # imports are followed by name
            if is_wanted and (path := absolute_path("." if arguments[0] is None else arguments[0])):
                self._note(f"listing:{path}")
        elif event in STARTING_EVENTS:
            self._started(arguments if event == "subprocess.Popen" else None)
        elif event == "ctypes.dlopen":
            if arguments[0] and (owner := next(self._owners(), None)) and not caller().startswith("warden."):
                self._graph.compiled.add(owner)
        elif not (caller().startswith(_OWN_PROGRAMS) or ".s.PGSQL." in str(arguments[1])):
            self._note_unseen("connects to a service")

    def imported(self, call: ImportCall) -> None:
        name, importer, members, level, _ = call
        if not level and name.startswith(_RUNNER_MODULES):
            return
        package, owner = name.partition(".")[0], self._owner(importer) if importer else None
        if owner and not owner.startswith("/"):  # a library, which counts as a whole
            if not level and package != owner and (found := self._owner_of(name, module_file(name))):
                self._graph.owners[owner].imports.add(found)
            return
        if importer and not owner and (level or package in _RUNNER or package in sys.stdlib_module_names):
            return
        running = owner or next(self._owners(), None)
        is_wanted = bool(owner or (running and not caller().startswith("warden.")))
        noted, within = self._graph.owners[running or self._current], (importer or {}).get("__package__")
        if "*" in members:
            *_, whole = "", *modules_named(name, within, (), level)
            members = module_namespace(whole).get("__all__", ())
        for each in modules_named(name, within, members, level):
            found = self._owner_of(each, module_file(each)) or ""
            if found.startswith("/"):
                noted.imports.add(found)
                if running and not running.startswith("/"):  # as `mock.patch` or Django does for the plan
                    self._graph.owners[self._current].imports.add(found)
            elif is_wanted and package not in _RUNNER:
                noted.imports.update([found] if found else [])
                noted.inputs.update(self._places(each))

    def looked_up(self, path: object) -> None:
        if (
            self._is_for_project()
            and (found := absolute_path(path))
            and not is_installed(found)
            and found not in self._written
        ):
            self._note(f"entry:{found}")

    def read_variable(self, name: str) -> None:
        reader = caller()
        if reader == "warden.runner.formats.fixtures" or (reader and not reader.startswith(_COPY_VARIABLES)):
            self._note(f"variable:{name}")

    @contextmanager
    def _within(self, plan: PlanNode | None) -> Iterator[None]:
        before, self._current = self._current, str(plan.path) if plan else self._current
        self._written.clear()
        try:
            yield
        finally:
            self._current = before

    def _report(self, node: PlanNode) -> None:
        plan = node.step.plan
        folders = [folder for folder in plan.path.parents if plan.is_python and folder.is_relative_to(self._root)]
        loaded_first = [f"{folder}/{name}" for folder in folders for name in ("conftest.py", "__init__.py")]
        inputs, unseen, has_driver = self._graph.gather([str(plan.path), SHARED, *loaded_first])
        if not plan.is_python:
            inputs.update(self._named_in(plan.script, str(self._root)))
            unseen = "runs SQL" if plan.pgtap else "runs commands"
        uses_database = has_driver or bool(unseen) or "connections" in vars(node.context)
        self._send(events.Read(node.step.index, list(inputs), unseen, uses_database))

    def _is_for_project(self) -> bool:
        """Whether the caller is any code but pytest's, or Warden's as it looks for installed libraries.

        pytest looks at every file as it collects, and at its own temporary folders.
        """
        return not caller().startswith(("_pytest.", "warden.runner.formats.python.module_sets"))

    def _opened(self, path: str, flags: int) -> None:
        if flags & (os.O_TRUNC | os.O_EXCL):
            self._written.add(path)
        elif path and flags & os.O_ACCMODE != os.O_WRONLY and path not in self._written and not is_installed(path):
            path = str(source_of(path)) if "/__pycache__/" in path else path
            if self._current or path not in self._plans:
                self._note(f"file:{path}", always=True)

    def _started(self, popen: tuple[Any, ...] | None) -> None:
        if is_within("platform", "ctypes.util", "uuid"):  # they ask about the machine
            return
        for frame in running_frames():
            if not is_library(frame.f_code.co_filename):
                break
            if frame.f_code.co_name == "<module>" and self._owner(frame.f_globals):
                return  # a library looks at the machine as it loads
        if popen:
            words = popen[1] if isinstance(popen[1], list | tuple) else [popen[1]]
            texts = [os.fsdecode(word) for word in words if isinstance(word, str | bytes | os.PathLike)]
            for name in self._named_in(texts, absolute_path(popen[2] or ".")):
                self._note(name)
        if not caller().startswith(_OWN_PROGRAMS):
            self._note_unseen("runs a command")

    def _named_in(self, texts: Sequence[str], folder: str) -> Iterator[str]:
        """The project's files and folders that a command's words name."""
        words = dict.fromkeys([*texts, *(word for text in texts for word in _WORD.findall(text))])
        for word in list(words)[:_MOST_WORDS]:
            path = os.path.normpath(os.path.join(folder, word))
            with suppress(UnicodeEncodeError):  # the locale has no such file name
                if path.startswith(f"{self._root}/") and path.isprintable() and access(path, os.F_OK):
                    yield f"tree:{path}"

    def _places(self, module: str) -> list[str]:
        """Where a new file would take the place of a library, or satisfy an import that failed."""
        package, _, member = module.rpartition(".")
        if module in sys.builtin_module_names or (
            package and (module in sys.modules or member in module_namespace(package))
        ):
            return []
        folders = module_namespace(package).get("__path__", ()) if package else self._search
        return [f"entry:{folder}/{member}{end}" for folder in folders for end in (".py", "/__init__.py")]

    def _note(self, name: str, *, always: bool = False) -> None:
        for owner in self._charged(always=always):
            self._graph.owners[owner].inputs.add(name)

    def _note_unseen(self, what: str) -> None:
        for owner in self._charged(always=False):
            if owner == SHARED or owner.startswith("/") or not self._current:
                self._graph.owners[owner].unseen = self._graph.owners[owner].unseen or what

    def _charged(self, *, always: bool) -> set[str]:
        """Those that now depend on what is being used: the code that is running, and the plan.

        Outside a plan, what the project's code uses counts for all plans. What a plugin uses counts for the plans
        that use the plugin, unless it counts `always`.
        """
        owners = set(self._owners())
        is_shared = (always or any(owner.startswith("/") for owner in owners)) and self._plans.isdisjoint(owners)
        return owners | {self._current} if self._current or is_shared else owners

    def _owners(self) -> Iterator[str]:
        """The project's modules and the libraries that are running, innermost first."""
        return filter(None, (self._owner(frame.f_globals) for frame in running_frames()))

    def _owner(self, namespace: Mapping[str, Any]) -> str | None:
        return self._owner_of(str(namespace.get("__name__") or ""), str(namespace.get("__file__") or ""))

    def _owner_of(self, name: str, file: str) -> str | None:
        """Return the file or library that a module belongs to, or None for Python's own code, Warden's and pytest's."""
        if (name, file) not in self._known:
            package = name.partition(".")[0]
            self._known[name, file] = None  # until the answer is found, which looks at files and so comes back here
            if file and package not in _RUNNER and name != "__main__":
                if not is_library(file) or (is_installed(file) and self._sources.is_own(name, file)):
                    self._known[name, file] = os.path.abspath(file)
                elif is_installed(file):
                    self._known[name, file] = package
        return self._known[name, file]
