"""Imports the project's own modules with their assertions instrumented, for as long as plans run.

The compiled code is cached under a name of its own, so Python and pytest never load it.
"""

import ast
import marshal
import re
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cache
from importlib.machinery import ModuleSpec, SourceFileLoader
from importlib.util import cache_from_source, source_hash, spec_from_file_location
from pathlib import Path
from types import CodeType, ModuleType

import pytest
from _pytest.assertion.rewrite import AssertionRewritingHook

from warden.config.project import Project
from warden.runner.execution.output import is_library
from warden.runner.formats.python import instrument, searches
from warden.runner.formats.python.module_sets import is_projects, note_project
from warden.runner.formats.python.module_watch import note_found

_MAY_ASSERT = re.compile(rb"[Aa]ssert|\b(pytest|warden)\b")
_COMPILED_ELSEWHERE = re.compile(rb"(?m)^\s*(import|from) numba\b")  # it reads bytecode, and knows only plain asserts
_FINDER = pytest.StashKey["Finder"]()


def install(config: pytest.Config, project: Project) -> "Finder":
    """Instrument each module of the project that is imported until pytest ends. A second call changes nothing."""
    if _FINDER not in config.stash:
        note_project(project.root)
        finder = config.stash[_FINDER] = Finder(config, project.plans)
        sys.meta_path.insert(0, finder)
        config.add_cleanup(lambda: sys.meta_path.remove(finder) if finder in sys.meta_path else None)
    return config.stash[_FINDER]


class Finder:
    """Lets the other finders find a module, and takes over its loading if it is the project's."""

    def __init__(self, config: pytest.Config, plans: Path) -> None:
        self._config = config
        self._plans = f"{plans}/"
        self._plan: Path | None = None

    @contextmanager
    def importing(self, plan: Path) -> Iterator[None]:
        """Expect this plan, which no other finder finds if its name has a dot, as `1.2-login.py` does."""
        if sys.meta_path[0] is not self:  # a library may have put its own first
            sys.meta_path[:] = [self, *(finder for finder in sys.meta_path if finder is not self)]
        self._plan = plan
        try:
            yield
        finally:
            self._plan = None

    def find_spec(self, name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> ModuleSpec | None:
        plan = self._plan
        endings = (f".{plan.stem}", f".{plan.stem.replace('.', '_')}") if plan else ()
        if plan and str(plan.parent) in (path or ()) and f".{name}".endswith(endings):
            return spec_from_file_location(name, plan, loader=_Loader(name, str(plan), self._config, explain=True))
        others = (finder for finder in sys.meta_path[sys.meta_path.index(self) + 1 :] if hasattr(finder, "find_spec"))
        spec = next(filter(None, (finder.find_spec(name, path, target) for finder in others)), None)
        if spec and _is_in_project(spec):
            note_found()
        if spec and spec.origin and type(spec.loader) in (SourceFileLoader, AssertionRewritingHook):
            among_plans = spec.origin.startswith(self._plans)
            if among_plans or not is_library(spec.origin):
                explain = among_plans or isinstance(spec.loader, AssertionRewritingHook)
                spec.loader = _Loader(name, spec.origin, self._config, explain=explain)
            elif name.startswith("warden."):  # pytest would rewrite it, as part of a plugin, which takes seconds
                spec.loader = SourceFileLoader(name, spec.origin)
        return spec


def _is_in_project(spec: ModuleSpec) -> bool:
    places = [spec.origin] if spec.has_location else [f"{folder}/" for folder in spec.submodule_search_locations or ()]
    return any(is_projects(str(place)) for place in places)


class _Loader(SourceFileLoader):
    def __init__(self, name: str, path: str, config: pytest.Config, *, explain: bool) -> None:
        super().__init__(name, path)
        self._config = config
        self._explain = explain

    def get_code(self, fullname: str) -> CodeType | None:
        source = self.get_data(self.path)
        if not self._explain and (not _MAY_ASSERT.search(source) or _COMPILED_ELSEWHERE.search(source)):
            return super().get_code(fullname)
        options = self.path, self._explain, self._config.getini("enable_assertion_pass_hook"), sys.flags.optimize
        key = source_hash(ascii(options).encode() + _version() + source)
        cached = cache_from_source(self.path, optimization="warden")
        with suppress(OSError, ValueError, EOFError, TypeError):
            if (data := self.get_data(cached)).startswith(key):
                return marshal.loads(data[len(key) :])  # type: ignore[no-any-return]
        tree = ast.parse(source, self.path)
        instrument.instrument(tree, source, self.path, explain=self._explain, config=self._config)
        code = compile(tree, self.path, "exec", dont_inherit=True)
        if not sys.dont_write_bytecode:
            self.set_data(cached, key + marshal.dumps(code))
        return code


@cache
def _version() -> bytes:
    """Return a hash that changes with anything that changes the compiled code."""
    sources = (Path(str(module.__file__)).read_bytes() for module in (instrument, searches))
    return source_hash(b"".join(sources) + pytest.__version__.encode())
