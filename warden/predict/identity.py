"""What tells one classifier from another of the same name, so that neither is given the other's stored answers."""

import enum
import functools
import hashlib
import inspect
import numbers
import os
import re
import sys
import time
from collections.abc import Iterable
from contextlib import suppress
from typing import Any

_DEPTH = 16
_LIBRARY_STEP = 4  # a library's object holds its settings near the top, and connections and caches further down
_CREDENTIAL = re.compile(
    r"(?i)(.*[-_])?(auth|authorization|cookie|password|secret|signature|"
    r"(api|access|secret|subscription|functions)[-_]?key|(api|access|auth)[-_]?token)"
)
_MAYBE_CREDENTIAL = re.compile(r"(?i)[-_]*(key|code|sig)|(.*[-_])?token")
_RANDOM = re.compile(r"[^\W_]{16}")  # unlike the name of a model


def without_credentials(named: Iterable[tuple[Any, Any]]) -> list[tuple[Any, Any]]:
    """A new key must not make a paid run start again. The names are few, since any other value may choose the model."""
    return [(name, value) for name, value in named if not _is_credential(name, value)]


def _is_credential(name: object, value: object) -> bool:
    if not (isinstance(name, str) and isinstance(value, str)):
        return False
    looks_like_one = _MAYBE_CREDENTIAL.fullmatch(name) and " " not in value and _RANDOM.search(value)
    return bool(_CREDENTIAL.fullmatch(name) or looks_like_one)


def settings(function: object) -> object:
    """What a name leaves out: a lambda's code, and the data bound into a partial, a closure or an object."""
    return _Walk().of(function, _DEPTH)


class _Walk:
    def __init__(self) -> None:
        self._seen: dict[int, tuple[int, object]] = {}  # each is held, so that its id is not given to another

    def of(self, value: Any, depth: int) -> object:
        if isinstance(value, str | bytes | numbers.Number | enum.Enum | os.PathLike | re.Pattern | type | None):
            return None if _is_clock_reading(value) else repr(value)
        if depth <= 0:
            return None
        if id(value) in self._seen:
            return self._seen[id(value)][0]
        self._seen[id(value)] = len(self._seen), value
        if isinstance(value, dict):
            is_environment = "PATH" in value and "HOME" in value  # which differs from run to run
            return None if is_environment else self._named(value.items(), depth - 1)
        if isinstance(value, set | frozenset):
            return sorted((self.of(item, depth - 1) for item in value), key=repr)
        if (parts := self._parts(value)) is not None:
            return [self.of(part, depth - 1) for part in parts]
        return self._attributes(value, depth)

    def _parts(self, value: Any) -> list[Any] | None:
        if isinstance(value, list | tuple):
            return list(value)
        if isinstance(value, functools.partial):
            return [value.func, *value.args, value.keywords]
        if inspect.ismethod(value) or inspect.isbuiltin(value):
            return [getattr(value, "__func__", value.__name__), value.__self__]
        if inspect.ismodule(value):
            return [value.__name__]
        if not inspect.isfunction(value):
            return None
        code, cells = value.__code__, {}
        for name, cell in zip(code.co_freevars, value.__closure__ or (), strict=True):
            with suppress(ValueError):  # a cell that is still empty
                cells[name] = cell.cell_contents
        defaults = zip(reversed(code.co_varnames[: code.co_argcount]), reversed(value.__defaults__ or ()), strict=False)
        bound = [*defaults, *(value.__kwdefaults__ or {}).items(), *cells.items()]
        parts = [value.__qualname__, *(item for _, item in without_credentials(bound))]
        return [*parts, code.co_code, code.co_names, code.co_consts] if value.__name__ == "<lambda>" else parts

    def _attributes(self, value: Any, depth: int) -> object:
        kind = type(value)
        package = kind.__module__.partition(".")[0]
        if package == "numpy" and hasattr(value, "tobytes"):
            is_plain = not value.dtype.hasobject
            return hashlib.sha256(value.tobytes()).hexdigest() if is_plain else self.of(value.tolist(), depth - 1)
        if package in (*sys.stdlib_module_names, "_pytest", "warden") and not kind.__name__.endswith("Namespace"):
            return self.of(getattr(value, "__wrapped__", None), depth - 1)  # locks, loggers and files choose nothing
        slots = [name for base in kind.__mro__ for name, each in vars(base).items() if inspect.ismemberdescriptor(each)]
        named = [*getattr(value, "__dict__", {}).items(), *((name, getattr(value, name, None)) for name in slots)]
        if "-packages" in (getattr(sys.modules.get(kind.__module__), "__file__", None) or "") and depth < _DEPTH:
            named, depth = [(name, item) for name, item in named if not name.startswith("_")], depth - _LIBRARY_STEP
        return [kind.__qualname__, self._named(named, depth - 1)]

    def _named(self, named: Iterable[tuple[Any, Any]], depth: int) -> object:
        pairs = [(self.of(name, depth), item) for name, item in without_credentials(list(named))]
        return [(name, self.of(item, depth)) for name, item in sorted(pairs, key=lambda pair: str(pair[0]))]


def _is_clock_reading(value: object) -> bool:
    """Such as a rate limiter holds. It would differ in every run."""
    if type(value) is not float or value < 100 or round(value, 3) == value:
        return False
    return any(abs(value - now) < 86_400 for now in (time.time(), time.monotonic()))
