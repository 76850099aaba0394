"""Keeps Python code from writing in a read-only plan, and from taking a withheld address out of an env file.

Warden calls `guard_drivers` and `screened` in its own process. Each Python that a plan starts runs this file as it
starts up, so the file needs nothing of Warden's, imports little, and suits older versions of Python.
"""

from __future__ import annotations

import os
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from functools import wraps
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from importlib.util import module_from_spec

TYPE_CHECKING = False  # importing `typing` would slow every start
if TYPE_CHECKING:
    from typing import Any

FOLDER = os.path.dirname(__file__)
VARIABLE = "WARDEN_STAND_INS"  # hands `stand_ins` to other processes, as JSON
_CARRIED = (VARIABLE, "BASH_ENV", "NODE_OPTIONS", "PGOPTIONS")
_READ_ONLY = "-c default_transaction_read_only=on"


def digest(name: str, value: str) -> str:
    """Return the key of a variable's stand-in. It is a hash, so that no process is handed the withheld value."""
    import hashlib

    return hashlib.sha256(f"{name}={value}".encode(errors="surrogatepass")).hexdigest()


def python_path(own: str) -> str:
    """Return a PYTHONPATH that has this folder before a program's own folders."""
    return os.pathsep.join(dict.fromkeys([FOLDER, *(own.split(os.pathsep) if own else [])]))


@contextmanager
def screened(stand_ins: Mapping[str, str]) -> Iterator[None]:
    """Replace withheld values as they enter `os.environ`, and as python-dotenv reads them for any other use.

    A program that is started with an environment of its own is screened too: it is the likeliest to load the file.

    Args:
        stand_ins: Each new value, by the `digest` of the name and value that it replaces.
    """
    import subprocess

    def stand_in(name: str, value: Any) -> Any:
        return stand_ins.get(digest(name, value), value)

    class ScreenedEnviron(os._Environ):  # type: ignore[type-arg]
        def __setitem__(self, name: str, value: str) -> None:
            super().__setitem__(name, stand_in(name, value))

    start = getattr(subprocess.Popen.__init__, "unscreened", subprocess.Popen.__init__)
    is_read_only = _is_read_only()
    carried = {name: os.environ[name] for name in (_CARRIED if stand_ins else ()) if name in os.environ}

    @wraps(start)
    def start_screened(process: Any, *arguments: Any, **options: Any) -> None:
        if (own := options.get("env")) is not None and (stand_ins or is_read_only):
            options["env"] = {**carried, **own, "PYTHONPATH": python_path(str(own.get("PYTHONPATH", "")))}
            if is_read_only:
                options["env"]["PGOPTIONS"] = _read_only_first(options["env"].get("PGOPTIONS"))
        start(process, *arguments, **options)

    with ExitStack() as undo:

        def patch(owner: object, name: str, value: object) -> None:
            undo.callback(setattr, owner, name, getattr(owner, name))
            setattr(owner, name, value)

        vars(start_screened)["unscreened"] = start  # an inner block replaces an outer one
        patch(subprocess.Popen, "__init__", start_screened)
        if not stand_ins:
            yield
            return
        patch(os.environ, "__class__", ScreenedEnviron)
        with suppress(ImportError):
            from dotenv.main import DotEnv

            read = getattr(DotEnv.dict, "unscreened", DotEnv.dict)

            def read_screened(file: DotEnv) -> dict[str, Any]:
                return {name: stand_in(name, value) for name, value in read(file).items()}

            vars(read_screened)["unscreened"] = read
            patch(DotEnv, "dict", read_screened)
        yield


def guard_drivers() -> None:
    """Have Python's Postgres drivers open read-only sessions for as long as PGOPTIONS asks for them.

    asyncpg and pg8000 ignore that variable, and libpq drops it for a connection that has options of its own. No
    driver is imported here: each is guarded when the project's code imports it.
    """
    if any(type(finder).__name__ == _DriverFinder.__name__ for finder in sys.meta_path):
        return
    sys.meta_path.insert(0, _DriverFinder())
    for name, guard in _DRIVERS.items():
        if name in sys.modules:
            guard(sys.modules[name])


def _is_read_only() -> bool:
    return _READ_ONLY in os.environ.get("PGOPTIONS", "")


def _read_only_first(options: object) -> str:
    """Return a connection's options after the read-only one, so that one which asks outright to write still wins."""
    own = str(options or "")
    return own if _READ_ONLY in own else f"{_READ_ONLY} {own}".strip()


def _guard_libpq(connect: Callable[..., Any], parse: Callable[..., Any], keyword: str, place: int) -> Any:
    """Wrap a function that takes a connection string as its argument number `place`, or by the name `keyword`."""

    @wraps(connect)
    def guarded(*arguments: Any, **settings: Any) -> Any:
        if _is_read_only():
            text = arguments[place] if len(arguments) > place else settings.get(keyword)
            own = settings.get("options")
            if own is None and "options" in str(text):
                own = parse(text).get("options")
            if own is not None:  # otherwise libpq reads PGOPTIONS itself
                settings["options"] = _read_only_first(own)
        return connect(*arguments, **settings)

    return guarded


def _guard_psycopg(psycopg: Any) -> None:
    parse, unguarded = psycopg.conninfo.conninfo_to_dict, psycopg.connect
    for kind in (psycopg.Connection, psycopg.AsyncConnection):
        kind.connect = classmethod(_guard_libpq(kind.connect.__func__, parse, "conninfo", 1))
    psycopg.connect = _guard_libpq(unguarded, parse, "conninfo", 0)
    psycopg.connect.unguarded = unguarded


def _guard_psycopg2(psycopg2: Any) -> None:
    psycopg2.connect = _guard_libpq(psycopg2.connect, psycopg2.extensions.parse_dsn, "dsn", 0)


def _guard_asyncpg(asyncpg: Any) -> None:
    connect = asyncpg.connect

    @wraps(connect)
    async def guarded(*arguments: Any, **settings: Any) -> Any:
        if _is_read_only():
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
        if _is_read_only():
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


_DRIVERS = {"asyncpg": _guard_asyncpg, "pg8000": _guard_pg8000, "psycopg": _guard_psycopg, "psycopg2": _guard_psycopg2}


class _DriverFinder:
    """An import hook that guards each driver as soon as it has loaded."""

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        spec = PathFinder.find_spec(name) if name in _DRIVERS else None
        if spec is None or type(spec.loader) is not SourceFileLoader:
            return None
        spec.loader = _DriverLoader(name, spec.loader.path)
        return spec


class _DriverLoader(SourceFileLoader):
    def exec_module(self, module: Any) -> None:
        super().exec_module(module)
        with suppress(AttributeError):  # a project's own module may have a driver's name
            _DRIVERS[self.name](module)


def _run_the_hidden_sitecustomize() -> None:
    """Run the `sitecustomize` of the system or the project, if this one hides it."""
    sys.path[:] = [folder for folder in sys.path if folder != FOLDER]
    spec = PathFinder.find_spec("sitecustomize")
    if spec and spec.loader:
        spec.loader.exec_module(module_from_spec(spec))


if __name__ == "sitecustomize":
    guard_drivers()
    if os.environ.get(VARIABLE):
        import json

        _for_the_whole_process = screened(json.loads(os.environ[VARIABLE]))
        _for_the_whole_process.__enter__()
        # sh or make may have loaded the file already. A host or a port alone may be the plan's own, so those stay.
        os.environ.update({name: value for name, value in os.environ.items() if "://" in value})
    _run_the_hidden_sitecustomize()
