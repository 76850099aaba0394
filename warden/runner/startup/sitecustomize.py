"""Keeps Python code from taking a withheld address out of an env file, and guards its Postgres drivers.

Warden calls `guard_drivers` and `screened` in its own process. Each Python that a plan starts runs this file as it
starts up, so the file needs nothing outside its folder, imports little, and suits older versions of Python.
"""

from __future__ import annotations

import os
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import wraps
from importlib.machinery import PathFinder
from importlib.util import module_from_spec

TYPE_CHECKING = False  # importing `typing` would slow every start
if TYPE_CHECKING:
    from typing import Any

    ProgramRedirect = Callable[[Any, Any], tuple[Any, Any]]

if TYPE_CHECKING or __package__:
    from warden.runner.startup import _warden_drivers
    from warden.runner.startup import _warden_sessions as sessions
else:
    import _warden_drivers
    import _warden_sessions as sessions

guard_drivers = _warden_drivers.guard_drivers

FOLDER = os.path.dirname(__file__)
VARIABLE = "WARDEN_STAND_INS"  # hands `stand_ins` to other processes, as JSON
PROGRAMS = "warden-programs-"  # starts the name of the folder on PATH that holds the guarded psql
_NODE = '--require "{}"'.format(os.path.join(FOLDER, "sessions.cjs").replace("\\", "\\\\").replace('"', '\\"'))
_ENVIRON = os.environ  # a test may put a dict in its place
_starting: tuple[dict[str, str], ProgramRedirect | None] | None = None  # in a plan, what `screened` does to programs


def digest(name: str, value: str) -> str:
    """Return the key of a variable's stand-in. It is a hash, so that no process is handed the withheld value."""
    import hashlib

    return hashlib.sha256(f"{name}={value}".encode(errors="surrogatepass")).hexdigest()


def guarded(own: Mapping[Any, Any], inherited: Mapping[str, str]) -> dict[str, str]:
    """Return a program's own environment, with what its sessions need from the plan's in order to be guarded."""
    own = {os.fsdecode(name): os.fsdecode(value) for name, value in own.items()}  # Popen takes bytes and paths too
    carried = (VARIABLE, "BASH_ENV") if VARIABLE in inherited else ()
    values = {**{name: inherited[name] for name in carried if name in inherited}, **own}
    values[sessions.VARIABLE] = sessions.rule.text  # a copy of the environment may be an earlier plan's
    folders = own["PYTHONPATH"].split(os.pathsep) if own.get("PYTHONPATH") else []
    values["PYTHONPATH"] = os.pathsep.join(dict.fromkeys([FOLDER, *folders]))
    if _NODE not in own.get("NODE_OPTIONS", ""):
        values["NODE_OPTIONS"] = f"{_NODE} {own.get('NODE_OPTIONS', '')}".strip()
    if "PATH" not in own and (programs := [each for each in os.get_exec_path(inherited) if PROGRAMS in each]):
        values["PATH"] = os.pathsep.join([*programs, os.defpath])
    elsewhere = sessions.READ_ONLY_ELSEWHERE if sessions.READ_ONLY_ELSEWHERE in inherited.get("PGOPTIONS", "") else ""
    if options := f"{elsewhere} {sessions.rule.options(own.get('PGOPTIONS'))}".strip():
        values["PGOPTIONS"] = options
    return values


@contextmanager
def screened(stand_ins: Mapping[str, str], redirect: ProgramRedirect | None) -> Iterator[None]:
    """Replace withheld values as they enter `os.environ`, and as python-dotenv reads them for any other use.

    A program that is started with an environment of its own is screened and guarded too.

    Args:
        stand_ins: Each new value, by the `digest` of the name and value that it replaces.
        redirect: Takes a program's arguments and its own environment or None, and returns those to start it with.
    """
    global _starting

    class ScreenedEnviron(os._Environ):  # type: ignore[type-arg]
        def stand_in(self, name: str, value: Any) -> Any:
            return stand_ins.get(digest(name, value), value)

        def __setitem__(self, name: str, value: str) -> None:
            super().__setitem__(name, self.stand_in(name, value))

    before, kind = _starting, type(os.environ)
    handed_on = (name for name in (VARIABLE, "BASH_ENV", "PATH", "PGOPTIONS") if name in os.environ)
    _starting = {name: os.environ[name] for name in handed_on}, redirect
    _warden_drivers.on_import("guarded programs", {"subprocess": _guard_popen})
    if stand_ins:
        os.environ.__class__ = ScreenedEnviron
        # It is not imported here, where it would hide a script's own dotenv.py.
        _warden_drivers.on_import("screened env files", {"dotenv.main": _screen_dotenv})
    try:
        yield
    finally:
        _starting, _ENVIRON.__class__ = before, kind


def _guard_popen(subprocess: Any) -> None:
    start = subprocess.Popen.__init__

    @wraps(start)
    def start_guarded(process: Any, args: Any, *others: Any, **options: Any) -> None:
        if _starting:
            (inherited, redirect), own = _starting, options.get("env")
            if redirect:
                args, own = redirect(args, own)
            if own is not None:
                options["env"] = guarded(own, inherited)
        start(process, args, *others, **options)

    subprocess.Popen.__init__ = start_guarded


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
    _stand_ins = {}
    if os.environ.get(VARIABLE):
        import json

        _stand_ins = json.loads(os.environ[VARIABLE])
    _for_the_whole_process = screened(_stand_ins, None)
    _for_the_whole_process.__enter__()
    if _stand_ins:
        # sh or make may have loaded the file already. A host or a port alone may be the plan's own, so those stay.
        os.environ.update({name: value for name, value in os.environ.items() if "://" in value})
    _run_the_hidden_sitecustomize()
