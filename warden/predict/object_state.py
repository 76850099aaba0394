"""Lists the state of one Python object, for a fingerprint to walk."""

import gc
import inspect
import os
import random
import re
import sys
import weakref
from collections import defaultdict, deque
from collections.abc import Iterable, Iterator
from contextlib import suppress
from contextvars import ContextVar
from functools import cached_property, lru_cache
from types import CodeType, MappingProxyType, UnionType
from typing import Any

from warden.config.credentials import is_credential, looks_like_key, without_scheme
from warden.config.redaction import known_secrets

# Objects of these types move data or guard it, and have no say in an answer. Their state differs in every run.
_MACHINERY = re.compile(
    r"(_thread|selectors|_?socket|_?ssl|logging|_abc|_json|anyio|http\.(client|cookiejar)|multiprocessing\.synchronize"
    r"|asyncio\.(locks|\w*events)|concurrent\.futures\.thread|httpcore\d?|httpx\d?\._transports\.default|loguru|tqdm"
    r"|aiohttp\.(connector|cookiejar)|urllib3\.(connection|connectionpool|poolmanager)|opentelemetry|structlog)\..*"
    r"|threading\.(\w*(Lock|Semaphore|Thread)|Condition)|_weakrefset\.WeakSet|weakref\.(WeakKeyDictionary|finalize)"
    r"|httpx\d?\._client\.ClientState|warden\.runner\.formats\.fixtures\.Env"
)
# These reach a database, a command or pytest's parameters, none of which shows in their own state.
_FIXTURES = ("warden.probes.", "warden.runner.", "_pytest.")
# scikit-learn's vectorizers keep an id() in the first, and the providers' clients fill in the others when first used.
_BOOKKEEPING = ("_stop_words_id", "_platform", "_lazy_tracer")
_NATIVE_FLAGS = 1 << 7 | 1 << 8  # only a type written in C can't be instantiated, or can't be changed
_Memoized = type(lru_cache(print))


class HiddenState(Exception):
    """An object has state that can't be seen from Python."""


def state_of(value: Any, *, is_own: bool) -> list[object]:
    """Return all that tells an object from others of its type.

    Args:
        value: Anything but a Python function, a class or a module.
        is_own: Whether its class is the project's.

    Raises:
        HiddenState: The object is written in C, and pickle can't save it.
    """
    kind = type(value)
    if kind in (list, tuple):
        return list(value)
    if kind in (dict, MappingProxyType):
        return without_credentials(value.items())
    if kind is CodeType:  # all but its file's name and its line numbers
        counts = (value.co_argcount, value.co_posonlyargcount, value.co_kwonlyargcount, value.co_flags)
        return [value.co_code, value.co_consts, value.co_names, value.co_varnames, value.co_exceptiontable, *counts]
    if _is_machinery(value):
        return []
    if str(kind.__module__).startswith(_FIXTURES):
        raise HiddenState(f"it holds a fixture's {kind.__qualname__}")
    attributes = _attributes(value)
    if not is_own:
        attributes = {name: item for name, item in attributes.items() if not _is_derived(kind, name)}
    named = without_credentials(sorted(attributes.items(), key=lambda pair: pair[0]))
    if (contents := _builtin_contents(value)) is not None:
        return [kind, *contents, *named]
    if not is_own and _says_what_to_save(kind) and (saved := _pickled(value)) is not None:
        return [kind, *map(_without_bookkeeping, saved)]
    if any(map(is_native, kind.__mro__[:-1])):
        if (saved := _pickled(value)) is None:
            raise HiddenState(f"it holds a {kind.__module__}.{kind.__qualname__}")
        return [kind, *saved, *named]
    return [kind, *named]


def without_credentials(pairs: Iterable[tuple[Any, Any]]) -> list[object]:
    """Return the names and values in one list, less the values of credentials."""
    return [each for name, value in list(pairs) for each in (name, unless_credential(name, value))]


def unless_credential(name: object, value: object) -> object:
    """Return a value, or a placeholder if it is a credential, so that a new key does not restart a paid run.

    In code, "password" or "api_key" may name a keyword or a prompt. So the value must also look like a key, or be a
    secret that Warden knows from the environment or an env file.
    """
    if not (isinstance(name, str) and isinstance(value, str) and is_credential(name, value)):
        return value
    bare = without_scheme(value)
    return "\0a credential" if looks_like_key(bare) or bare.strip() in known_secrets() else value


def cached_results(value: Any) -> list[object]:
    """Return what a memoized function has cached, which may have come from files that it will not read again."""
    if type(value) is not _Memoized or not value.cache_info().currsize:
        return []
    held = [each for each in gc.get_referents(value) if type(each) is not object and each is not vars(value)]
    return [each for each in held if not (type(each) is dict and _holds_links(each))]


def _holds_links(cache: dict[Any, Any]) -> bool:
    """A bounded cache keeps its keys and results in a linked list, and an index of that list."""
    return type(next(iter(cache.values()), None)).__name__ == "_lru_list_elem"


def is_native(kind: type) -> bool:
    """Return whether a class is written in C, and so may keep state outside its attributes."""
    has_native_parts = kind.__flags__ & _NATIVE_FLAGS or inspect.isbuiltin(vars(kind).get("__new__"))
    return bool(has_native_parts) and kind.__name__ != "Generic"


def _is_machinery(value: object) -> bool:
    shared = (os.environ, sys.stdout, sys.stderr, random.random.__self__)  # type: ignore[attr-defined]
    name = f"{type(value).__module__}.{type(value).__name__}"
    return any(value is each for each in shared) or bool(_MACHINERY.fullmatch(name))


def _builtin_contents(value: Any) -> list[Any] | None:
    """Return the contents of a built-in type that pickle can't save, or saves by name alone. None for any other."""
    if isinstance(value, dict):
        return [dict(value), value.default_factory if isinstance(value, defaultdict) else None]
    if isinstance(value, set | frozenset):
        return [frozenset(value)]
    if isinstance(value, list | tuple | deque):
        return list(value)
    if inspect.ismethod(value) or inspect.isbuiltin(value):
        return [getattr(value, "__func__", value.__name__), value.__self__]
    if hasattr(type(value), "__objclass__"):  # a method or a slot of a type
        return [value.__name__]
    if type(value) is _Memoized:
        return [value.__wrapped__]
    if isinstance(value, property):
        return [value.fget, value.fset]
    if isinstance(value, staticmethod | classmethod):
        return [value.__func__]
    if isinstance(value, re.Pattern):
        return [value.pattern, value.flags]
    if isinstance(value, UnionType):
        return list(value.__args__)
    if isinstance(value, weakref.ref):
        return [value()]
    if isinstance(value, ContextVar):
        with suppress(LookupError):  # it is not set, and has no default
            return [value.get()]
        return [None]
    return None


def _attributes(value: object) -> dict[str, object]:
    named = {}
    with suppress(AttributeError):
        named.update(object.__getattribute__(value, "__dict__"))
    for base in type(value).__mro__:
        for name, member in vars(base).items() if "__slots__" in vars(base) else ():
            if inspect.ismemberdescriptor(member):
                with suppress(AttributeError):  # a slot that was never set
                    named[name] = member.__get__(value)
    return named


def _says_what_to_save(kind: type) -> bool:
    """A library knows which of its attributes are state, and which are caches."""
    return any(inspect.isfunction(getattr(kind, name)) for name in ("__reduce__", "__getstate__"))


def _pickled(value: object) -> list[object] | None:
    try:
        saved = value.__reduce_ex__(4)
    except Exception:
        return None
    return [saved] if isinstance(saved, str) else [list(each) if isinstance(each, Iterator) else each for each in saved]


def _without_bookkeeping(saved: object) -> object:
    return {name: item for name, item in saved.items() if name not in _BOOKKEEPING} if type(saved) is dict else saved


def _is_derived(kind: type, name: str) -> bool:
    return name in _BOOKKEEPING or isinstance(inspect.getattr_static(kind, name, None), cached_property)
