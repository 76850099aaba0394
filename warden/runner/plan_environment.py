"""The environment variables that the project's code sees: its settings, and the addresses that it may have."""

import json
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from warden.config.environment import PROCESS
from warden.postgres.address import READ_ONLY_ELSEWHERE, VARIABLES, Address
from warden.postgres.programs import without_guarded_programs
from warden.postgres.throwaway import Throwaway
from warden.runner.plans.read_only_role import READONLY_URL, URL
from warden.runner.plans.redirects import Redirect
from warden.runner.plans.schedule import Schedule
from warden.runner.plans.writable import writable_pattern
from warden.runner.shell_guards import guarded_path, write_bash_start_file
from warden.runner.startup import _warden_sessions as sessions
from warden.runner.startup import sitecustomize


@contextmanager
def plan_environment(
    schedule: Schedule,
    throwaway: Throwaway,
    *,
    may_write: bool = False,
    address: Address | None = None,
    redirect: Callable[[Any, Any], tuple[Any, Any]] | None = None,
) -> Iterator[None]:
    """Set `os.environ` for the project's code, and put it back afterwards.

    Args:
        schedule: The run.
        throwaway: The run's throwaway server, whether or not it is used.
        may_write: Whether the code belongs to a plan that may write.
        address: A database of the plan's own, in place of the one that plans share.
        redirect: Changes the arguments and the `env` of each program that the code starts.
    """
    schedule.access.open(throwaway)
    sitecustomize.guard_drivers()
    address = address or schedule.access.handed_address(throwaway)
    reloaded = schedule.access.reloaded(address)
    before, kind, outer_rule = current_values(), type(os.environ), sessions.rule
    os.environ.__class__ = os._Environ
    sessions.rule = sessions.SessionRule(_rule(schedule, throwaway, may_write=may_write))
    os.environ.pop("PGOPTIONS", None)  # an earlier plan's has no say in this one's
    try:
        _replace(_values(schedule, throwaway, address, reloaded, may_write=may_write))
        with sitecustomize.screened(_stand_ins(reloaded), redirect):
            yield
    finally:
        sessions.rule = outer_rule
        _replace(before)
        os.environ.__class__ = kind


def current_values() -> dict[str, str]:
    """Return all variables, unseen by the hooks that note reads, which would also make this slow."""
    environ: Any = os.environ
    return {environ.decodekey(name): environ.decodevalue(value) for name, value in environ._data.copy().items()}


def steers_connections(name: str) -> bool:
    """Return whether this variable is Warden's to set, whatever a conftest or a plan's top level gave it."""
    return name in (URL, READONLY_URL) or (name.startswith("PG") and "_" not in name)


def _rule(schedule: Schedule, throwaway: Throwaway, *, may_write: bool) -> str:
    """State for one plan which of its sessions are read-only."""
    access = schedule.access
    settings = {} if may_write or access.role.refuses_read_only_option else {sessions.SETTING: "on"}
    if access.role.filtered_reader:
        settings["row_security"] = "off"
    watched = writable_pattern([], [], filter(None, [access.role.filtered_reader]), [])
    run = {"began": access.began, "folder": str(access.folder(throwaway)), "is_new_server": sessions.IS_NEW_SERVER}
    return json.dumps({"free": access.writable(throwaway), "settings": settings, "watched": watched, **run})


def _values(
    schedule: Schedule, throwaway: Throwaway, address: Address, reloaded: Sequence[Redirect], *, may_write: bool
) -> dict[str, str]:
    settings, access = schedule.settings, schedule.access
    values = {name: value for name, value in current_values().items() if not steers_connections(name)}
    values.pop("WARDEN_RESULTS", None)  # of a markdown plan that started this run
    for name, value in settings.values.items():
        if not steers_connections(name):
            values |= {} if settings.sources[name] == PROCESS else {name: value}
        elif access.address and name not in (*VARIABLES.values(), "PGAPPNAME", READONLY_URL):
            values[name] = value
    replacements = access.replacements(address).items()
    values |= {name: value for name, value in replacements if name == READONLY_URL or not steers_connections(name)}
    # With the PG* variables, a bare `psql` reaches this database too, and never the default one.
    url = access.database_url(address)
    values |= {URL: url, "WARDEN_PSQL_URL": address.url, "WARDEN_DATABASE_URL": url}
    values |= address.variables
    values["WARDEN_RELEASE"] = "1" if schedule.options.release else ""
    values[sessions.VARIABLE] = sessions.rule.text
    folder = access.folder(throwaway)
    values["PATH"] = guarded_path(folder, without_guarded_programs(values.get("PATH", os.defpath)))
    if reloaded:
        own_start_file = settings.values.get("BASH_ENV", "")
        values["BASH_ENV"] = write_bash_start_file(folder, reloaded, access.env_file_names, own_start_file)
        # Node looks at these variables alone, each time that a program uses `process.env`.
        names = "=".join(sorted({name for redirect in reloaded for name in redirect.alone}))
        values[sitecustomize.VARIABLE] = json.dumps({**_stand_ins(reloaded), "names": names})
    is_asked_of_all = may_write and access.only_the_relay_writes(throwaway)
    return sitecustomize.guarded(values, {"PGOPTIONS": READ_ONLY_ELSEWHERE} if is_asked_of_all else {})


def _stand_ins(reloaded: Sequence[Redirect]) -> dict[str, str]:
    return {sitecustomize.digest(name, each.old[name]): new for each in reloaded for name, new in each.alone.items()}


def _replace(values: dict[str, str]) -> None:
    now = current_values()
    for name in now.keys() - values.keys():
        del os.environ[name]
    os.environ.update({name: value for name, value in values.items() if now.get(name) != value})
