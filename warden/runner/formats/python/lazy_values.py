"""Empties the caches that an earlier plan filled under another value of an environment variable.

Some modules serve every plan: those that a conftest imported, and those that can't load twice. So when one of the
project's functions reads a variable, Warden notes the empty places that the function is about to fill.
"""

import dis
import inspect
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import _lru_cache_wrapper, cache, cached_property, partial
from types import CodeType, FrameType, FunctionType, ModuleType
from typing import Any

from warden.runner.execution.output import is_library
from warden.runner.formats.python.variable_reads import ANY, VariableChanges, current_names, current_value, matching

_ABSENT = object()
_Reset = Callable[[], object]


@dataclass
class _Filling:
    """One function that read variables, and how to empty what it then filled."""

    namespace: dict[str, Any]
    plan: object
    resets: list[_Reset]
    read: VariableChanges = field(default_factory=dict)
    scanned: set[str] = field(default_factory=set)

    def add(self, read: VariableChanges, scanned: set[str]) -> None:
        for name, value in read.items():
            self.read.setdefault(name, value)
        self.scanned |= scanned

    def outdated(self) -> set[str]:
        names = self.read.keys() | (matching(current_names(), self.scanned) if self.scanned else set())
        return {name for name in names if current_value(name) != self.read.get(name)}


_fillings: dict[tuple[CodeType, int, int], _Filling] = {}  # by the function, and the ids of its globals and its plan
_fixture_reads: dict[object, _Filling] = {}
_being_copied: set[str] = set()  # variables that a copy of the environment has listed and not yet read


def note_read(plan: object, read: VariableChanges, scanned: set[str]) -> None:
    """Charge a read to each of the project's functions that is running.

    Args:
        plan: Stands for the plan that is running.
        read: The variables, with their values.
        scanned: Words for the variables that would have been read if they were set.
    """
    frames, fixture = _callers()
    if fixture is not None and fixture.scope in ("session", "package"):  # it runs once, so nothing would be refilled
        if ANY in scanned:  # a copy of the whole environment, as for a command, says nothing of what is used
            _being_copied.update(read)
        elif not scanned and _being_copied.issuperset(read):
            _being_copied.difference_update(read)
        elif frames:
            _fixture_reads.setdefault(fixture, _Filling({}, plan, [])).add(read, scanned)
        return
    for frame in frames:
        key = frame.f_code, id(frame.f_globals), id(plan)
        if key not in _fillings:
            _fillings[key] = _Filling(frame.f_globals, plan, list(_resets(frame, _looked_at(frames))))
        _fillings[key].add(read, scanned)


def reset_outdated(plan: object, may_use: Callable[[dict[str, Any]], bool]) -> None:
    """Empty what other plans filled from variables that now have other values.

    Args:
        plan: Stands for the plan that is running.
        may_use: Tells, from a module's globals, whether that plan can reach it.
    """
    _being_copied.clear()
    for key, filling in reversed(list(_fillings.items())):
        if filling.plan is plan:
            continue
        if not filling.resets or (filling.outdated() and may_use(filling.namespace)):
            for reset in _fillings.pop(key).resets:
                reset()


def outdated_in_fixture(fixture: object, among: set[str]) -> list[str]:
    """Return which of these variables have changed since a fixture that outlasts its plan read them by name."""
    filling = _fixture_reads.get(fixture)
    return sorted(filling.outdated() & among) if filling else []


def _callers() -> tuple[list[FrameType], Any]:
    """Return the project's running functions, innermost first, and the fixture that pytest is setting up, if any."""
    frames: list[FrameType] = []
    frame: FrameType | None = sys._getframe(1)
    while frame and frame.f_code.co_name != "<module>":
        if frame.f_code.co_name == "_multicall":  # pytest's call of a hook
            return frames, frame.f_locals.get("caller_kwargs", {}).get("fixturedef")
        if _is_projects(frame.f_code.co_filename):
            frames.append(frame)
        frame = frame.f_back
    return frames, None


def _looked_at(frames: list[FrameType]) -> set[str]:
    """Return the names that these functions have used so far. A getter looks at its cache before it fills it."""
    return {name for frame in frames for offset, name in _loads(frame.f_code) if offset <= frame.f_lasti}


@cache
def _loads(code: CodeType) -> list[tuple[int, str]]:
    loads = (each for each in dis.get_instructions(code) if each.opname in ("LOAD_GLOBAL", "LOAD_ATTR", "LOAD_CONST"))
    return [(each.offset, each.argval) for each in loads if isinstance(each.argval, str)]


def _resets(frame: FrameType, looked_at: set[str]) -> Iterator[_Reset]:
    """Yield what empties each cache that a running function may fill."""
    code, namespace = frame.f_code, frame.f_globals
    stored = _stores(code)
    owners = [frame.f_locals[name] for name in ("self", "cls") if name in frame.f_locals]
    owners += [type(owner) for owner in owners if not issubclass(type(owner), type)]
    holders = [*owners, *(namespace[name] for name in code.co_names if name in namespace)]
    resets: list[_Reset] = []
    for name in stored["STORE_GLOBAL"] & looked_at:
        if namespace.get(name) is None:
            resets.append(partial(_restore_item, namespace, name, namespace.get(name, _ABSENT)))
    for holder in holders if code.co_name != "__init__" else ():
        attributes = _attributes(holder)
        is_cached = type(inspect.getattr_static(type(holder), code.co_name, None)) is cached_property
        if is_cached and type(attributes) is dict:
            resets.append(partial(_restore_item, attributes, code.co_name, _ABSENT))
        for name in stored["STORE_ATTR"] & looked_at:
            if inspect.getattr_static(holder, name, None) is None and holder is not None:
                resets.append(partial(_restore_attribute, holder, name, attributes.get(name, _ABSENT)))
    members = [_attributes(holder).get(name) for holder in holders for name in code.co_names]
    if (stored["STORE_SUBSCR"] and _tests_for_key(code)) or "setdefault" in code.co_names:
        tables = [each for each in holders + members if type(each) is dict]
        resets += [partial(_drop_new_keys, table, set(table)) for table in tables]
    candidates = [*namespace.values(), *(value for owner in owners for value in _attributes(owner).values())]
    caches = [each for each in _caches(candidates) if getattr(inspect.unwrap(each), "__code__", None) is code]
    yield from resets
    yield from (each.cache_clear for each in caches)
    if resets or caches:
        yield from _derived_resets(namespace, {code.co_name, *stored["STORE_GLOBAL"]})


def _derived_resets(source: dict[str, Any], names: set[str]) -> Iterator[_Reset]:
    """Yield resets for the getters that call the one with these names, as `get_engine` calls `get_settings`."""
    namespaces = [_attributes(module) for module in list(sys.modules.values())]
    waiting = [
        (value, function)
        for namespace in namespaces
        if namespace is source or _is_projects(str(namespace.get("__file__") or "<built in>"))
        for value in list(namespace.values())
        if type(function := value.__wrapped__ if type(value) is _lru_cache_wrapper else value) is FunctionType
        and function.__globals__ is namespace
    ]
    while callers := [pair for pair in waiting if not names.isdisjoint(pair[1].__code__.co_names)]:
        for value, function in callers:
            waiting.remove((value, function))
            names.add(function.__name__)
            if value is not function:
                yield value.cache_clear
            for name in _stores(function.__code__)["STORE_GLOBAL"]:
                if function.__globals__.get(name, _ABSENT) is None:
                    yield partial(_restore_item, function.__globals__, name, None)


def _caches(values: list[Any]) -> Iterator[Any]:
    for value in values:
        inner = value.__func__ if type(value) in (staticmethod, classmethod) else value
        if type(inner) is _lru_cache_wrapper:
            yield inner


@cache
def _stores(code: CodeType) -> dict[str, set[str]]:
    """Return the names that a function assigns to, by the kind of assignment."""
    stored: dict[str, set[str]] = {"STORE_GLOBAL": set(), "STORE_ATTR": set(), "STORE_SUBSCR": set()}
    for instruction in dis.get_instructions(code):
        if instruction.opname in stored:
            stored[instruction.opname].add(str(instruction.argval))
    return stored


def _tests_for_key(code: CodeType) -> bool:
    """Whether a function has a branch or a handler, without which it would not be a cache that it stores in."""
    return bool(code.co_exceptiontable) or any("JUMP" in each.opname for each in dis.get_instructions(code))


@cache
def _is_projects(file: str) -> bool:
    return not is_library(file)


def _attributes(holder: object) -> Any:
    """Return an object's own attributes. A lazy object is not woken."""
    if holder is not os.environ:
        with suppress(AttributeError):
            lookup = ModuleType if issubclass(type(holder), ModuleType) else object
            return vars(holder) if issubclass(type(holder), type) else lookup.__getattribute__(holder, "__dict__")
    return {}


def _restore_item(table: dict[str, Any], name: str, value: object) -> None:
    if value is _ABSENT:
        table.pop(name, None)
    else:
        table[name] = value


def _restore_attribute(holder: object, name: str, value: object) -> None:
    if name in _attributes(holder):
        with suppress(AttributeError, TypeError, ValueError):
            delattr(holder, name) if value is _ABSENT else setattr(holder, name, value)


def _drop_new_keys(table: dict[Any, Any], keys: set[Any]) -> None:
    for key in table.keys() - keys:
        del table[key]
