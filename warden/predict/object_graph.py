"""Fingerprints a Python callable by walking all that it can reach: arguments, attributes, globals and code.

The project's functions count by their bytecode, so a comment, or an edit to code that the callable can't reach,
changes nothing. A library's functions and classes count by name and version, and its objects by their state.
What the callable imports, reads or starts as it answers is left to the recorder, which sees it happen.
"""

import dis
import hashlib
import os
import re
import sys
import zlib
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path, PurePath
from types import CodeType, FunctionType, ModuleType
from typing import Any

from warden.predict.file_reads import FILE_TIMES, READS_FILE_TIMES
from warden.predict.fingerprint import Fingerprint
from warden.predict.libraries import is_database_driver
from warden.predict.object_state import (
    HiddenState,
    cached_results,
    is_native,
    state_of,
    unless_credential,
    without_credentials,
)
from warden.predict.tripwires import code_of

MAX_OBJECTS = 2_000_000
_SCALARS = (type(None), bool, int, float, complex, type(...))
_FILE_NAME = re.compile(r"[\w./-]{1,255}\.(?!py$)[A-Za-z]\w{0,11}")
_FOLDER_NAME = re.compile(r"(\.\./|/)[^\0\n]{1,255}")
_WORD = re.compile(rb"\w+")
_EVALUATES = {"eval", "exec", "globals"}
_REFLECTS = {
    *("__subclasses__", "__globals__", "f_globals", "f_locals", "getmodule", "get_objects"),
    *("__annotations__", "get_annotations", "get_type_hints"),
}
_CLASS_DATA = ("__doc__", "__annotations__", "__pydantic_fields__")


def add_callable(fingerprint: Fingerprint, function: object, name: str = "its arguments") -> None:
    """Add the arguments of a callable, and the code and data that it can reach, to a fingerprint."""
    _Walk(fingerprint).run((name, function))


def add_import(fingerprint: Fingerprint, module: ModuleType, member: str) -> None:
    """Add a module's member, such as `a` or `a.b`, and all that it can reach. An empty `member` adds the module."""
    walk = _Walk(fingerprint)
    walk.follow_module(module, member.split(".") if member else None)
    walk.run()


class _Walk:
    """Each function, class and global is a part of its own, and waits in a queue, so long chains don't recurse."""

    def __init__(self, fingerprint: Fingerprint) -> None:
        self._fingerprint = fingerprint
        self._sources = fingerprint.sources
        self._waiting: deque[tuple[str, object]] = deque()
        self._globals = fingerprint.reached_globals
        self._seen = fingerprint.reached
        self._count = self._depth = self._word_sum = 0
        self._libraries: set[str] = set()
        self._reflects = False
        self._behind_reflection: list[tuple[str, object]] = []  # walked only if some code uses reflection

    def run(self, *parts: tuple[str, object]) -> None:
        self._waiting += parts
        while self._waiting and self._count <= MAX_OBJECTS:
            name, value = self._waiting.popleft()
            try:
                self._word_sum = 0
                self._fingerprint.add(name, self._digest(value))
                self._fingerprint.word_sums[name] = self._fingerprint.word_sums.get(name, 0) + self._word_sum
            except HiddenState as error:
                self._fingerprint.unreadable.append(f"{name} ({error})")
            except Exception as error:  # an object's own methods may raise anything
                self._fingerprint.unreadable.append(f"{name} (reading it raised {type(error).__name__})")
            if self._reflects:
                self._waiting.extend(self._behind_reflection)
                self._behind_reflection.clear()

    def _digest(self, value: Any) -> str:
        self._count += 1
        if self._count > MAX_OBJECTS:
            raise HiddenState(f"over {MAX_OBJECTS:,} objects")
        kind = type(value)
        if kind is str:
            self._note_file(value)
            self._word_sum += sum(map(zlib.crc32, _WORD.findall(value.encode(errors="replace"))))
            return ascii(value)
        if kind in _SCALARS:
            self._word_sum += zlib.crc32((text := repr(value)).encode())
            return text
        if id(value) not in self._seen:
            self._seen[id(value)] = f"cycle to {self._depth}", value
            self._depth += 1
            contents = [kind.__qualname__, *map(self._digest, self._contents(value))]
            self._depth -= 1
            self._seen[id(value)] = hashlib.sha256(",".join(contents).encode()).hexdigest(), value
        return self._seen[id(value)][0]

    def _contents(self, value: Any) -> Iterable[object]:
        """All that tells a value from others of its type."""
        kind = type(value)
        if kind in (bytes, bytearray, memoryview):
            return [hashlib.sha256(value).hexdigest()]
        if kind is frozenset:
            return sorted(map(self._digest, value))
        if kind is FunctionType:
            return self._function(value)
        if isinstance(value, type):
            return self._class(value)
        if isinstance(value, ModuleType):
            self.follow_module(value, None)
            return [value.__name__]
        if isinstance(value, PurePath):
            self._note_file(str(value))
            return [self._sources.name_of(Path(value)) if value.is_absolute() else str(value)]
        cached = cached_results(value)
        if cached and not self._is_own(value.__module__):
            cached = []
        return [*state_of(value, is_own=self._is_own_class(kind)), *cached]

    def _function(self, function: FunctionType) -> list[object]:
        code, names = code_of(function), function.__globals__
        cells = []
        for name, cell in zip(code.co_freevars, function.__closure__ or (), strict=True):
            with suppress(ValueError):  # a cell that is still empty
                cells.append((name, cell.cell_contents))
        module = str(names.get("__name__"))
        if module.startswith("warden.runner.changes."):  # its stand-in for `import_module`, which holds the run's state
            return [code.co_name]
        if not self._sources.is_own(module, names.get("__file__")):
            self._note_library(module)
            return [module, code.co_qualname, *without_credentials(cells), getattr(function, "__wrapped__", None)]
        self._waiting.append((f"{module}.{code.co_qualname}", code))
        with suppress(Exception):  # from Python 3.14, reading annotations evaluates them
            self._behind_reflection.append((f"{module}.{code.co_qualname}'s annotations", function.__annotations__))
        self._follow_code(code, names)
        defaults = zip(code.co_varnames[: code.co_argcount][::-1], (function.__defaults__ or ())[::-1], strict=False)
        bound = [*cells, *defaults, *(function.__kwdefaults__ or {}).items(), *vars(function).items()]
        return [module, code.co_qualname, code, *without_credentials(bound)]

    def _class(self, kind: type) -> list[object]:
        if self._is_own_class(kind):
            members = [(name, each) for name, each in vars(kind).items() if _is_class_member(name, each)]
            self._waiting.append(
                (f"{kind.__module__}.{kind.__qualname__}", [kind.__bases__, type(kind), dict(members)])
            )
            self._behind_reflection.append((f"the subclasses of {kind.__qualname__}", type.__subclasses__(kind)))
        else:
            self._note_library(str(kind.__module__))
        return [kind.__module__, kind.__qualname__]

    def _is_own_class(self, kind: type) -> bool:
        return not is_native(kind) and self._is_own(str(kind.__module__))

    def _is_own(self, module: str) -> bool:
        return self._sources.is_own(module, getattr(sys.modules.get(module), "__file__", None))

    def _follow_code(self, code: CodeType, names: dict[str, Any]) -> None:
        """Queue the globals that a function reads."""
        steps = [step for each in _nested_code(code) for step in dis.get_instructions(each)]
        if any(isinstance(step.argval, str) and step.argval in _REFLECTS for step in steps):
            self._reflects = True
            self._fingerprint.uses.add("sources:")
        if any(READS_FILE_TIMES.fullmatch(name) for each in _nested_code(code) for name in each.co_names):
            self._fingerprint.uses.add(FILE_TIMES)
        for place, step in enumerate(steps):
            if step.opname in ("LOAD_GLOBAL", "LOAD_NAME") and step.argval in names:
                self._follow_global(names, step.argval, _attribute_chain(steps, place + 1))
            elif step.opname == "LOAD_GLOBAL" and step.argval in _EVALUATES:
                self._follow_namespace(names)

    def _follow_global(self, names: dict[str, Any], name: str, attributes: list[str]) -> None:
        value = names[name]
        if name.startswith("@"):  # added by whatever rewrote the module's asserts
            return
        if isinstance(value, ModuleType) and attributes:
            self._fingerprint.add(f"{names.get('__name__')}.{name}", value.__name__)
            self.follow_module(value, attributes)
        elif (id(names), name) not in self._globals:
            self._globals.add((id(names), name))
            value = Path(value) if name == "__file__" else unless_credential(name, value)
            self._waiting.append((f"{names.get('__name__')}.{name}", value))

    def follow_module(self, module: ModuleType, attributes: list[str] | None) -> None:
        """Queue the attribute that the code reads, or all of a module that is handed around."""
        names = vars(module)
        if not self._sources.is_own(module.__name__, file := names.get("__file__")):
            self._note_library(module.__name__)
            if module is sys and attributes and attributes[0] == "modules":
                self._fingerprint.uses.add("sources:")
            elif attributes and _is_library_data(module, attributes[0]):
                self._follow_global(names, attributes[0], attributes[1:])
        elif file and not file.endswith(".py"):  # compiled
            self._fingerprint.add_files([Path(file)])
        elif attributes and attributes[0] in names:
            self._follow_global(names, attributes[0], attributes[1:])
        else:
            self._follow_namespace(names)

    def _follow_namespace(self, names: dict[str, Any]) -> None:
        for name in sorted(names):
            is_new = isinstance(value := names[name], ModuleType) and value.__name__ not in self._fingerprint.loaded
            if not (name.startswith("__") or is_new):  # a module that answering has loaded is seen as it loads
                self._follow_global(names, name, [])

    def _note_library(self, module: str) -> None:
        package = module.partition(".")[0]
        if package in sys.stdlib_module_names or package == "warden" or module in self._libraries:
            return
        self._libraries.add(module)
        self._fingerprint.uses.add(f"import:{package}:")
        if (
            is_database_driver(module)
            and (why := f"the database (it uses {package})") not in self._fingerprint.unreadable
        ):
            self._fingerprint.unreadable.append(why)

    def _note_file(self, text: str) -> None:
        if text.isupper() and text.isidentifier():  # a variable may hold the path
            text = os.environ.get(text, text)
        is_file = "." in text and _FILE_NAME.fullmatch(text) and os.path.isfile(text)
        if not (is_file or ("/" in text and _FOLDER_NAME.fullmatch(text) and os.path.isdir(text))):
            return
        if self._sources.may_be_input(path := Path(os.path.abspath(text))):
            self._fingerprint.named_paths.add(str(path))


def _is_library_data(module: ModuleType, name: str) -> bool:
    """Whether `module.name` leads to a library's setting or registry, which the project may have filled in."""
    package = module.__name__.partition(".")[0]
    is_library = package not in sys.stdlib_module_names and package != "warden"
    return is_library and name in vars(module) and not callable(vars(module)[name])


def _nested_code(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _nested_code(constant)


def _attribute_chain(steps: list[dis.Instruction], place: int) -> list[str]:
    """The names that follow a global in `module.part.name`."""
    names = []
    while steps[place].opname in ("LOAD_ATTR", "LOAD_METHOD"):
        names.append(steps[place].argval)
        place += 1
    return names


def _is_class_member(name: str, member: object) -> bool:
    """Whether a class's attribute belongs in its fingerprint. Most names with two underscores are only bookkeeping."""
    is_method = isinstance(member, FunctionType | staticmethod | classmethod | property)
    return is_method or name in _CLASS_DATA or not name.startswith("__")
