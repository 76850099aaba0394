"""Keeps Python code from taking a withheld address out of an env file, and guards its Postgres drivers.

Warden calls `guard_drivers` and `screened` in its own process. Each Python that a plan starts runs this file as it
starts up, so the file needs nothing outside its folder, imports little, and suits older versions of Python.
"""

from __future__ import annotations

import os
import sys
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from functools import wraps
from importlib.machinery import PathFinder
from importlib.util import module_from_spec

TYPE_CHECKING = False  # importing `typing` would slow every start
if TYPE_CHECKING:
    from typing import Any

if TYPE_CHECKING or __package__:
    from warden.runner.startup import _warden_drivers
else:
    import _warden_drivers

guard_drivers = _warden_drivers.guard_drivers

FOLDER = os.path.dirname(__file__)
VARIABLE = "WARDEN_STAND_INS"  # hands `stand_ins` to other processes, as JSON
_CARRIED = (VARIABLE, "BASH_ENV", "NODE_OPTIONS", "PGOPTIONS")
_ENVIRON = os.environ  # a test may put a dict in its place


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

    class ScreenedEnviron(os._Environ):  # type: ignore[type-arg]
        def stand_in(self, name: str, value: Any) -> Any:
            return stand_ins.get(digest(name, value), value)

        def __setitem__(self, name: str, value: str) -> None:
            super().__setitem__(name, self.stand_in(name, value))

    start = getattr(subprocess.Popen.__init__, "unscreened", subprocess.Popen.__init__)
    is_read_only = _warden_drivers.is_read_only()
    carried = {name: os.environ[name] for name in (_CARRIED if stand_ins else ()) if name in os.environ}

    @wraps(start)
    def start_screened(process: Any, *arguments: Any, **options: Any) -> None:
        if (own := options.get("env")) is not None and (stand_ins or is_read_only):
            options["env"] = {**carried, **own, "PYTHONPATH": python_path(str(own.get("PYTHONPATH", "")))}
            if is_read_only:
                options["env"]["PGOPTIONS"] = _warden_drivers.read_only_first(options["env"].get("PGOPTIONS"))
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
        # It is not imported here, where it would hide a script's own dotenv.py.
        _warden_drivers.on_import("screened env files", {"dotenv.main": _screen_dotenv})
        yield


def _screen_dotenv(dotenv: Any) -> None:
    """Have python-dotenv replace what `os.environ` would, for as long as that is screened."""
    read = dotenv.DotEnv.dict

    @wraps(read)
    def read_screened(file: Any) -> Any:
        values, stand_in = read(file), getattr(_ENVIRON, "stand_in", lambda _, value: value)
        return type(values)((name, stand_in(name, value)) for name, value in values.items())

    dotenv.DotEnv.dict = read_screened


def _run_the_hidden_sitecustomize() -> None:
    """Run the `sitecustomize` of the system or the project, if this one hides it."""
    sys.path[:] = [folder for folder in sys.path if folder != FOLDER]
    spec = PathFinder.find_spec("sitecustomize")
    if spec and spec.loader:
        module = sys.modules["sitecustomize"] = module_from_spec(spec)  # for programs that import it
        spec.loader.exec_module(module)


if __name__ == "sitecustomize":
    guard_drivers()
    if os.environ.get(VARIABLE):
        import json

        _for_the_whole_process = screened(json.loads(os.environ[VARIABLE]))
        _for_the_whole_process.__enter__()
        # sh or make may have loaded the file already. A host or a port alone may be the plan's own, so those stay.
        os.environ.update({name: value for name, value in os.environ.items() if "://" in value})
    _run_the_hidden_sitecustomize()
