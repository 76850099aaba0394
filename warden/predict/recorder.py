"""Records what a classifier uses while it answers, so that its answers are reused only while that is unchanged."""

import os
import sys
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from types import FunctionType
from typing import NamedTuple

from warden.predict.dependencies import ENVIRONMENT, PROJECT, SERVER, SOURCES, Dependencies, State
from warden.predict.file_events import FileEvents, Touched
from warden.predict.file_reads import FILE_TIMES, LISTED, LOOKED_FOR, source_of
from warden.predict.libraries import is_database_driver
from warden.predict.tripwires import remove_tripwire, set_tripwire
from warden.predict.use_hooks import listening, report_call, unheard
from warden.predict.variables import names_a_database

_REWRITTEN = "rewritten"  # no digest equals this. It stands for a file's content before the classifier changed it


class Used(NamedTuple):
    """What a classifier has used since the last reply was stored."""

    reads: dict[str, str | None]
    uses: dict[str, State]
    outputs: list[str]
    unseen: list[str]


class _Heard(NamedTuple):
    """One use, as a forked process hands it to its parent."""

    kind: str  # "read", "written", "searched" (by an import), "use", "library" or "unseen"
    name: str
    state: State | None = None  # if it had to be worked out at once


class UseRecorder:
    """Listens to the hooks and to the file system, and turns what it hears into states to store."""

    def __init__(self, dependencies: Dependencies) -> None:
        self._dependencies = dependencies
        self._sources = dependencies.sources
        self._heard: deque[_Heard] = deque()
        self._known: set[object] = set()  # what has been heard of, other than files
        self._stored: set[str] = set()  # the uses and the paths that `collect` has dealt with
        self._read: set[str] = set()
        self._written: set[str] = set()
        self._unclaimed: set[str] = set()  # written, and not yet told from the files that are read
        self._wired: dict[FunctionType, str] = {}
        self._plans: list[str] = []
        self._has_library = False

    @contextmanager
    def recording(self, *, in_this_process: bool) -> Iterator[None]:
        """Record while the block asks the classifier."""
        fingerprint = self._dependencies.fingerprint
        self._events = FileEvents()
        try:
            self._begin(in_this_process)
            named = fingerprint.named_paths | self._sources.named_places()
            self._events.watch(self._sources.places_to_watch(self._dependencies.is_wardens, named))
            self._events.take()  # Warden's own listing of the folders
            with listening(self):
                yield
        finally:
            self._events.close()
            while self._wired:
                remove_tripwire(self._wired.popitem()[0])

    def _begin(self, in_this_process: bool) -> None:
        dependencies, fingerprint = self._dependencies, self._dependencies.fingerprint
        for use in fingerprint.all_uses():
            self._use(use, at_once=True)
        if fingerprint.server:  # one that started before an edit may run the old code, so its answers end with it
            files = (self._sources.root / name for name in dependencies.state(PROJECT).keys() - dependencies.outputs)
            if any(path.is_file() and path.stat().st_mtime > fingerprint.server[1] for path in files):
                self._use(SERVER)
        if in_this_process:
            if (pools := sys.modules.get("multiprocessing")) and pools.active_children():
                self.started_process()  # a library may hand work to a pool that it started before
            self._plans = list(self._sources.running_plans())
            for name, functions in dependencies.unreached.items():
                for function in functions:
                    set_tripwire(function, report_call)
                    self._wired[function] = name

    def used_file(self, path: str, *, is_written: bool = False) -> None:
        self._heard.append(_Heard("written" if is_written else "read", path))
        if path.endswith("-info/entry_points.txt"):
            self._use("entry points:")

    def listed_for_import(self, folder: str) -> None:
        self._heard.append(_Heard("searched", folder))

    def read_variable(self, name: str) -> None:
        if (use := f"variable:{name}") not in self._known:
            if ENVIRONMENT not in self._known and names_a_database(name, self._dependencies.environment):
                self._heard.append(_Heard("unseen", f"the database (it reads {name})"))
            self._use(use)

    def listed_variables(self) -> None:
        self._use(ENVIRONMENT)

    def started_process(self) -> None:
        self._use(PROJECT)
        self._heard.append(_Heard("use", ENVIRONMENT))

    def ran_command(self, name: str) -> None:
        if (why := f"what the command {name} uses") not in self._known:
            self._known.add(why)
            self._heard.append(_Heard("unseen", why))

    def used_library(self, module: str) -> None:
        self._heard.append(_Heard("library", module))

    def used_libraries_beside(self, path: str) -> None:
        """Another Python has opened a file. If that is a library's, all that is installed with it counts."""
        folder, found, _ = path.rpartition("-packages/")
        if found:
            self._use(f"libraries:{self._sources.name_of(Path(folder + found))}")

    def imported(self, module: str, member: str) -> None:
        if (module, member) in self._known:
            return
        with unheard():
            if self._dependencies.is_own(package := module.partition(".")[0]):
                self._use(f"import:{module}:{member}", at_once=True)
            elif package not in sys.stdlib_module_names and package != "warden":
                self._use(f"import:{package}:")
                self.used_library(module)
        self._known.add((module, member))

    def called(self, function: FunctionType) -> None:
        """A library has called a function of the project's. Any source file, or the plan, may have handed it over."""
        if name := self._wired.get(function):
            with unheard():
                self._use(f"function:{name}", at_once=True)
            self._use(SOURCES)
            self._heard += (_Heard("read", path) for path in self._plans)

    def _use(self, use: str, *, at_once: bool = False) -> None:
        """Note a use. The state of an object is worked out `at_once`, before the classifier can change it."""
        if use in self._known:
            return
        dependencies = self._dependencies
        self._heard.append(_Heard("use", use, dependencies.state(use) if at_once else None))
        self._known.add(use)
        if at_once:
            self._heard += [_Heard("use", each) for each in dependencies.implied_by(use)]
            self._heard += [_Heard("unseen", why) for why in dependencies.unseen]
            for function in [each for each in list(self._wired) if id(each) in dependencies.covered]:
                if self._wired.pop(function, None):
                    remove_tripwire(function)

    def take(self) -> list[_Heard]:
        """Remove and return what has been heard."""
        return [self._heard.popleft() for _ in range(len(self._heard))]

    def merge(self, taken: list[_Heard]) -> None:
        """Count what a forked process heard."""
        self._heard += taken

    def collect(self) -> Used | None:
        """Return what has been used and was not returned before, or None if there is nothing."""
        touched = self._events.take()
        if self._has_library and not self._events.is_complete and PROJECT not in self._stored:
            self._heard.append(_Heard("use", PROJECT))  # its native code may have read any file
        if not (touched or self._heard):
            return None
        used, heard = Used({}, {}, [], []), self.take()
        opened = touched.opened - self._stored if touched else ()
        heard += [_Heard("use", self._file_use(path)) for path in opened if not self._is_wardens(path)]
        for kind, name, state in heard:
            if kind == "use":
                self._add_use(used, name, state)
            elif kind == "unseen" or (kind == "library" and is_database_driver(name)):
                why = name if kind == "unseen" else f"the database (it uses {name.partition('.')[0]})"
                self._dependencies.unseen += [] if why in self._dependencies.unseen else [why]
        self._add_files(used, heard, touched or Touched(set(), set(), set(), set()))
        if self._dependencies.unseen and "unseen" not in self._stored:
            self._stored.add("unseen")
            used.unseen.extend(self._dependencies.unseen)
        return used if any(used) else None

    def _add_use(self, used: Used, use: str, state: State | None) -> None:
        if use in self._stored:
            return
        self._stored.add(use)
        used.uses[use] = self._dependencies.state(use) if state is None else state
        for implied in self._dependencies.implied_by(use):
            self._add_use(used, implied, None)
        if use.startswith("import:") and not self._has_library:
            self._has_library = any(name.startswith("the library ") for name in used.uses[use])
            if self._has_library and not self._events.is_complete:
                self._add_use(used, PROJECT, None)
        if state is None and use.startswith((PROJECT, SOURCES, "file:")) and (own := self._events.take()):
            # Warden has just read these files itself, and looked into each that may hold saved predictions.
            counted = {os.path.normpath(self._sources.root / name) for name in used.uses[use]}
            others = [path for path in (own.read | own.opened) - counted if not path.endswith((".jsonl", ".ndjson"))]
            self._heard += [_Heard("read", path) for path in others if path in own.read and not self._is_wardens(path)]
            self._heard += [_Heard("use", self._file_use(path)) for path in others if path in own.opened]
            self._unclaimed |= own.written

    def _add_files(self, used: Used, heard: list[_Heard], touched: Touched) -> None:
        """Add the files that were read. One that the classifier writes, such as its log, is its output."""
        dependencies, stored = self._dependencies, self._stored
        written = {name for kind, name, _ in heard if kind == "written"}
        stored.update(path + ending for path in written for ending in ("", LOOKED_FOR))
        stored.update(name + LISTED + LISTED for kind, name, _ in heard if kind == "searched")
        paths = {name for kind, name, _ in heard if kind == "read"}
        paths |= {path for path in touched.read - stored if not self._is_wardens(path)}
        if self._has_library:  # as for a glob in native code
            paths |= {path + LISTED for path in touched.listed if path + LISTED + LISTED not in stored}
        self._read |= touched.read
        for path in sorted(paths - stored):
            stored.add(path)
            if name := self._name_of(path):
                state = dependencies.file_state(name)
                used.reads[name] = _REWRITTEN if state and path in touched.written else state
                if FILE_TIMES in stored and name.endswith((LISTED, LOOKED_FOR)):
                    self._add_use(used, FILE_TIMES + name, None)
        if self._events.is_complete:  # or a read of the file may have been missed
            written |= touched.written | self._unclaimed
        self._unclaimed = set()
        for path in written - self._written - self._read:
            self._written.add(path)
            if self._is_output(Path(path)):
                used.outputs.append(self._sources.name_of(Path(path)))

    def _file_use(self, path: str) -> str:
        return f"file:{self._sources.name_of(Path(path))}"

    def _is_wardens(self, path: str) -> bool:
        """Another worker of the same run reads plans, gold and records."""
        return self._sources.is_plan(Path(path)) or self._dependencies.is_wardens(Path(path))

    def _is_output(self, path: Path) -> bool:
        """Return whether a file that was written, and not read, is no input.

        A server may have read it as it started, so for a server only a new file is an output.
        """
        dependencies = self._dependencies
        is_servers = dependencies.fingerprint.server and self._sources.name_of(path) in dependencies.state(PROJECT)
        is_counted = self._sources.holds(path) or str(path) in dependencies.fingerprint.named_paths
        return is_counted and not is_servers

    def _name_of(self, path: str) -> str | None:
        """Return the name under which a path is stored, or None if it is the system's or a library's."""
        root = self._sources.root
        ending = next((each for each in (LISTED, LOOKED_FOR) if path.endswith(each)), "")
        real = Path(os.path.realpath(given := source_of(path)))
        is_passed_through = ending == LOOKED_FOR and not real.is_relative_to(root) and real.is_dir()
        if is_passed_through or not (self._sources.may_be_input(real) or self._sources.holds(given)):
            return None
        self._stored.add(f"{real}{ending}")
        # A link goes by its own name, since it may be pointed at another file, unless it leads to the project.
        leads_in = real.is_relative_to(root) and not given.is_relative_to(root)
        return self._sources.name_of(real if leads_in else given) + ending
