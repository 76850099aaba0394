"""The environment variables that the project's code sees: its settings, and the addresses that it may have."""

import hashlib
import json
import os
import re
import shlex
import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path

from warden.config.environment import PROCESS
from warden.outcomes import Unavailable
from warden.postgres.address import READ_ONLY_OPTION, VARIABLES, Address
from warden.postgres.programs import find_program
from warden.postgres.throwaway import Throwaway
from warden.runner.debug_trap import before_each_command
from warden.runner.plans.database_access import READONLY_URL, URL
from warden.runner.plans.schedule import Schedule
from warden.runner.startup import sitecustomize

_Reloaded = Mapping[tuple[str, str], str]  # what stands in for a name and value from an env file
_SCREEN_NODE = "--require " + json.dumps(os.path.join(sitecustomize.FOLDER, "screen.cjs"), ensure_ascii=False)
_PASSWORD = re.compile(r"(?<=://)[^/]*@|password\s*=.*")


@contextmanager
def plan_environment(
    schedule: Schedule, throwaway: Throwaway, *, may_write: bool = False, address: Address | None = None
) -> Iterator[None]:
    """Set `os.environ` for the project's code, and put it back afterwards.

    Args:
        schedule: The run.
        throwaway: The run's throwaway server, whether or not it is used.
        may_write: Whether the code belongs to a plan that may write.
        address: A database of the plan's own, in place of the one that plans share.
    """
    schedule.access.open(throwaway)
    sitecustomize.guard_drivers()
    address = address or schedule.access.handed_address(throwaway)
    reloaded = schedule.access.reloaded(address)
    before, kind = dict(os.environ), type(os.environ)
    os.environ.__class__ = os._Environ
    _replace(_values(schedule, address, reloaded, may_write=may_write))
    try:
        with sitecustomize.screened(_stand_ins(reloaded)):
            yield
    finally:
        _replace(before)
        os.environ.__class__ = kind


def steers_connections(name: str) -> bool:
    """Return whether this variable is Warden's to set, whatever a conftest or a plan's top level gave it."""
    return name in (URL, READONLY_URL) or (name.startswith("PG") and "_" not in name)


def _values(schedule: Schedule, address: Address, reloaded: _Reloaded, *, may_write: bool) -> dict[str, str]:
    settings, access = schedule.settings, schedule.access
    values = {name: value for name, value in os.environ.items() if not steers_connections(name)}
    values.pop("WARDEN_RESULTS", None)  # of a markdown plan that started this run
    for name, value in settings.values.items():
        if not steers_connections(name):
            values |= {} if settings.sources[name] == PROCESS else {name: value}
        elif access.address and name not in (*VARIABLES.values(), "PGAPPNAME", READONLY_URL):
            values[name] = value
    replacements = access.replacements(address).items()
    values |= {name: value for name, value in replacements if name == READONLY_URL or not steers_connections(name)}
    # With the PG* variables, a bare `psql` reaches this database too, and never the default one.
    values |= {URL: address.written, "WARDEN_PSQL_URL": address.url, "WARDEN_DATABASE_URL": address.written}
    values |= address.variables
    values["WARDEN_RELEASE"] = "1" if schedule.options.release else ""
    if not may_write and (access.may_be_lost or reloaded):
        # This stops a plan that writes without saying so, even to an address that it has found for itself.
        values["PGOPTIONS"] = f"{values.get('PGOPTIONS', '')} {READ_ONLY_OPTION}".strip()
        values["PYTHONPATH"] = sitecustomize.python_path(values.get("PYTHONPATH", ""))
    if reloaded and access.gateway:
        values["BASH_ENV"] = _screen_bash(reloaded, access.gateway.folder, settings.values.get("BASH_ENV", ""))
        values[sitecustomize.VARIABLE] = json.dumps(_stand_ins(reloaded))
        values["PYTHONPATH"] = sitecustomize.python_path(values.get("PYTHONPATH", ""))
        if _SCREEN_NODE not in values.get("NODE_OPTIONS", ""):
            values["NODE_OPTIONS"] = f"{_SCREEN_NODE} {values.get('NODE_OPTIONS', '')}".strip()
    if folder := _psql_folder(values.get("PATH", os.defpath)):
        values["PATH"] = f"{values.get('PATH', os.defpath)}:{folder}"
    return values


def _stand_ins(reloaded: _Reloaded) -> dict[str, str]:
    return {sitecustomize.digest(name, old): new for (name, old), new in reloaded.items()}


def _screen_bash(reloaded: _Reloaded, folder: Path, own_start_file: str) -> str:
    """Write a start-up file for bash that keeps `source .env` from restoring a withheld address. Return its path."""
    cases = []
    for (name, old), new in reloaded.items():
        if name.isidentifier() and not re.search("PASS|PWD|USER", name) and old != new:
            pattern = "*".join(map(shlex.quote, _PASSWORD.split(old)))  # so that the file holds no password
            cases.append(f"case ${{{name}-}} in {pattern}) {name}={shlex.quote(new)};; esac")
    first = f"source {shlex.quote(own_start_file)}\n" if os.path.isfile(own_start_file) else ""
    script = os.fsencode(first + (before_each_command("; ".join(cases)) if cases else ""))
    path = folder / f"start-{hashlib.sha256(script).hexdigest()[:12]}.sh"  # an earlier plan's servers may read theirs
    if not path.exists():
        path.write_bytes(script)
    return str(path)


@cache
def _psql_folder(path: str) -> str:
    """Return psql's folder if psql is not on PATH but is beside the server, and otherwise ""."""
    if not shutil.which("psql", path=path):
        with suppress(Unavailable):
            return str(find_program("psql").parent)
    return ""


def _replace(values: dict[str, str]) -> None:
    for name in os.environ.keys() - values.keys():
        del os.environ[name]
    os.environ.update({name: value for name, value in values.items() if os.environ.get(name) != value})
