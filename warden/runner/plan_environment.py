"""The environment variables that the project's code sees: its settings, and the addresses that it may have."""

import json
import os
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cache

from warden.config.environment import PROCESS
from warden.outcomes import Unavailable
from warden.postgres.address import READ_ONLY_OPTION, VARIABLES, Address
from warden.postgres.programs import find_program
from warden.postgres.throwaway import Throwaway
from warden.runner.plans.database_access import READONLY_URL, URL
from warden.runner.plans.redirects import Redirect
from warden.runner.plans.schedule import Schedule
from warden.runner.shell_guards import path_for_psql, write_bash_start_file
from warden.runner.startup import sitecustomize

_SCREEN_NODE = "--require " + json.dumps(os.path.join(sitecustomize.FOLDER, "screen.cjs"), ensure_ascii=False)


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


def _values(schedule: Schedule, address: Address, reloaded: Sequence[Redirect], *, may_write: bool) -> dict[str, str]:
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
    is_read_only = not may_write and not access.refuses_read_only_option
    if is_read_only:
        # This stops a plan that writes without saying so, even to an address that it has found for itself.
        values["PGOPTIONS"] = f"{values.get('PGOPTIONS', '')} {READ_ONLY_OPTION}".strip()
        values["PYTHONPATH"] = sitecustomize.python_path(values.get("PYTHONPATH", ""))
    if reloaded and access.gateway:
        folder, own_start_file = access.gateway.folder, settings.values.get("BASH_ENV", "")
        values["BASH_ENV"] = write_bash_start_file(folder, reloaded, access.env_file_names, own_start_file)
        # Node looks at these variables alone, each time that a program uses `process.env`.
        names = "=".join(sorted({name for redirect in reloaded for name in redirect.alone}))
        values[sitecustomize.VARIABLE] = json.dumps({**_stand_ins(reloaded), "names": names})
        values["PYTHONPATH"] = sitecustomize.python_path(values.get("PYTHONPATH", ""))
        if _SCREEN_NODE not in values.get("NODE_OPTIONS", ""):
            values["NODE_OPTIONS"] = f"{_SCREEN_NODE} {values.get('NODE_OPTIONS', '')}".strip()
    if psql_folder := _psql_folder(values.get("PATH", os.defpath)):
        values["PATH"] = f"{values.get('PATH', os.defpath)}:{psql_folder}"
    if reloaded and access.gateway:
        values["PATH"] = path_for_psql(access.gateway.folder, values.get("PATH", os.defpath), is_read_only=is_read_only)
    return values


def _stand_ins(reloaded: Sequence[Redirect]) -> dict[str, str]:
    return {sitecustomize.digest(name, each.old[name]): new for each in reloaded for name, new in each.alone.items()}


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
