"""Has Python's Postgres drivers open read-only sessions in a read-only plan.

`sitecustomize` imports this by its bare name in each Python that a plan starts, so the same limits apply to it.
"""

from __future__ import annotations

import os
import sys
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import wraps
from importlib.machinery import ModuleSpec, SourceFileLoader

TYPE_CHECKING = False  # importing `typing` would slow every start
if TYPE_CHECKING:
    from typing import Any

_READ_ONLY = "-c default_transaction_read_only=on"


def guard_drivers() -> None:
    """Have Python's Postgres drivers open read-only sessions for as long as PGOPTIONS asks for them.

    asyncpg and pg8000 ignore that variable, and libpq drops it for a connection that has options of its own. No
    driver is imported here: each is guarded when the project's code imports it.
    """
    on_import(
        "read-only sessions",
        {"asyncpg": _guard_asyncpg, "pg8000": _guard_pg8000, "psycopg": _guard_psycopg, "psycopg2": _guard_psycopg2},
    )


def on_import(purpose: str, patches: Mapping[str, Callable[[Any], None]]) -> None:
    """Patch each of some modules as soon as it has loaded, or now if it has loaded already.

    Args:
        purpose: What the patches are for. A second call with the same purpose does nothing.
        patches: The function that takes each module, by the module's full name.
    """
    if any(getattr(finder, "warden_purpose", None) == purpose for finder in sys.meta_path):
        return
    finder = _PatchingFinder(purpose, patches)
    sys.meta_path.insert(0, finder)
    for name in patches:
        if name in sys.modules:
            finder.patch(name, sys.modules[name])


def is_read_only() -> bool:
    """Return whether PGOPTIONS asks for read-only sessions, as it does in a plan that may not write."""
    return _READ_ONLY in os.environ.get("PGOPTIONS", "")


def read_only_first(options: object) -> str:
    """Return a connection's options after the read-only one, so that one which asks outright to write still wins."""
    own = str(options or "")
    return own if _READ_ONLY in own else f"{_READ_ONLY} {own}".strip()


def _guard_libpq(connect: Callable[..., Any], parse: Callable[..., Any], keyword: str, place: int) -> Any:
    """Wrap a function that takes a connection string as its argument number `place`, or by the name `keyword`."""
    from inspect import iscoroutinefunction

    def read_only(arguments: tuple[Any, ...], settings: dict[str, Any]) -> dict[str, Any]:
        if is_read_only():
            text = arguments[place] if len(arguments) > place else settings.get(keyword)
            own = settings.get("options")
            if own is None and "options" in str(text):
                own = parse(text).get("options")
            if own is not None:  # otherwise libpq reads PGOPTIONS itself
                settings["options"] = read_only_first(own)
        return settings

    def guarded(*arguments: Any, **settings: Any) -> Any:
        return connect(*arguments, **read_only(arguments, settings))

    async def guarded_coroutine(*arguments: Any, **settings: Any) -> Any:
        return await connect(*arguments, **read_only(arguments, settings))

    return wraps(connect)(guarded_coroutine if iscoroutinefunction(connect) else guarded)


def _guard_psycopg(psycopg: Any) -> None:
    parse, unguarded = psycopg.conninfo.conninfo_to_dict, psycopg.connect
    for kind in (psycopg.Connection, psycopg.AsyncConnection):
        kind.connect = classmethod(_guard_libpq(kind.connect.__func__, parse, "conninfo", 1))
    psycopg.connect = psycopg.Connection.connect  # as in psycopg, or it could not be pickled
    psycopg.connect.__func__.unguarded = unguarded


def _guard_psycopg2(psycopg2: Any) -> None:
    psycopg2.connect = _guard_libpq(psycopg2.connect, psycopg2.extensions.parse_dsn, "dsn", 0)


def _guard_asyncpg(asyncpg: Any) -> None:
    connect = asyncpg.connect

    @wraps(connect)
    async def guarded(*arguments: Any, **settings: Any) -> Any:
        if is_read_only():
            own = settings.get("server_settings") or {}
            with suppress(asyncpg.ProtocolViolationError):  # a pooler refuses the setting, and nothing can pass it
                read_only = {"default_transaction_read_only": "on", **own}
                return await connect(*arguments, **{**settings, "server_settings": read_only})
        return await connect(*arguments, **settings)

    asyncpg.connect = asyncpg.connection.connect = guarded  # pools use the second


def _guard_pg8000(pg8000: Any) -> None:
    start = pg8000.core.CoreConnection.__init__

    @wraps(start)
    def guarded(connection: Any, *arguments: Any, **settings: Any) -> None:
        if is_read_only():
            own = settings.get("startup_params") or {}
            try:
                read_only = {"default_transaction_read_only": "on", **own}
                start(connection, *arguments, **{**settings, "startup_params": read_only})
                return
            except pg8000.exceptions.DatabaseError as error:
                if not (isinstance(error.args[0], dict) and error.args[0].get("C") == "08P01"):  # as for asyncpg
                    raise
        start(connection, *arguments, **settings)

    if "startup_params" in start.__code__.co_varnames:  # older releases have no way to send a setting
        pg8000.core.CoreConnection.__init__ = guarded


class _PatchingFinder:
    """An import hook that leaves finding and loading to the hooks after it, and then patches the module."""

    def __init__(self, purpose: str, patches: Mapping[str, Callable[[Any], None]]) -> None:
        self.warden_purpose = purpose
        self._patches = patches

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        if name not in self._patches:
            return None
        later = [finder for finder in sys.meta_path[sys.meta_path.index(self) + 1 :] if hasattr(finder, "find_spec")]
        spec = next(filter(None, (finder.find_spec(name, path, target) for finder in later)), None)
        if spec and isinstance(spec.loader, SourceFileLoader):
            spec.loader = _PatchingLoader(spec.loader, self.patch)
        return spec

    def patch(self, name: str, module: Any) -> None:
        with suppress(AttributeError):  # a project's own module may have a driver's name
            self._patches[name](module)


class _PatchingLoader(SourceFileLoader):
    def __init__(self, loader: SourceFileLoader, patch: Callable[[str, Any], None]) -> None:
        super().__init__(loader.name, loader.path)
        self._loader = loader
        self._patch = patch

    def exec_module(self, module: Any) -> None:
        module.__loader__ = module.__spec__.loader = self._loader
        self._loader.exec_module(module)
        self._patch(self.name, module)
