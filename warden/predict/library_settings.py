"""Finds the libraries' globals that the project's code assigns, as in `openai.base_url = ...`.

A library's other globals are left alone, since many hold caches that differ in each run.
"""

import re
import sys
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from types import ModuleType
from typing import Any

from warden.predict.fingerprint import Fingerprint
from warden.predict.object_graph import add_import
from warden.predict.sources import Sources, source_text

_ASSIGNED = re.compile(
    r"(?<![\w.])(\w++(?:\.\w++)++)(?:\[[^]\n]{0,200}\])?[ \t]*[+|]?=(?!=)"
    r"""|setattr\(\s*["']?([\w.]++)(?:,\s*["'](\w+))?"""
)


def library_settings(sources: Sources) -> dict[str, Fingerprint]:
    """Return a fingerprint of the assigned globals' present values, for each top-level package that has any."""
    assigned = set()
    for file, names in _loaded_code(sources):
        for target in _ASSIGNED.findall(source_text(file)):
            first, _, member = ".".join(filter(None, target)).partition(".")
            module = names.get(first, sys.modules.get(first))
            if member and isinstance(module, ModuleType) and not _own_file(module, sources):
                assigned.add((module.__name__, member))
    found: dict[str, Fingerprint] = defaultdict(lambda: Fingerprint(sources))
    for name, member in sorted(assigned):
        if name in sys.modules:
            add_import(found[name.partition(".")[0]], sys.modules[name], member)
    return dict(found)


def _loaded_code(sources: Sources) -> Iterator[tuple[str, dict[str, Any]]]:
    """Yield the file and the globals of the running plan, and of each of the project's other loaded modules."""
    yield from sources.running_plans().items()
    for module in list(sys.modules.values()):
        if type(module) is ModuleType and (file := _own_file(module, sources)) and not sources.is_plan(Path(file)):
            yield file, vars(module)


def _own_file(module: ModuleType, sources: Sources) -> str | None:
    file = vars(module).get("__file__")
    return file if isinstance(file, str) and sources.is_own(str(vars(module).get("__name__")), file) else None
