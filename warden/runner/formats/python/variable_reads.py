"""The variables in which plans may differ, and the reads of them that a piece of code has made."""

import os
import re
import sys
from collections.abc import Iterable, Mapping
from types import FrameType
from typing import NamedTuple

from warden.runner.plan_environment import steers_connections

# The variables that a plan has changed, with their values. None stands for one that it removed.
Variables = frozenset[tuple[str, str | None]]
DATABASE_VARIABLES = ("DATABASE_URL", "PGDATABASE")  # those that differ for a plan with a database of its own


class VariableRead(NamedTuple):
    """One look at the environment, under a plan's changes."""

    word: str
    is_whole_name: bool  # or it is a pattern, which stands for each name that it is found in, in any case
    under: Variables
    defaults: Variables = frozenset()  # what the application had set by then

    def covers(self, name: str) -> bool:
        """Return whether this look would have seen a variable."""
        return name == self.word if self.is_whole_name else bool(re.search(self.word, name, re.IGNORECASE))


def outdated(reads: Iterable[VariableRead], variables: Variables) -> set[str]:
    """Return the variables for which these reads would get another value under these changes."""
    names = set()
    for read in reads:
        same = {name for name, _ in read.defaults & variables}
        names |= {name for name, _ in read.under ^ variables if name not in same and read.covers(name)}
    return names


def current_value(name: str) -> str | None:
    """Return a variable's value, unseen by the hooks that note reads."""
    environ = os.environ
    value = environ._data.get(environ.encodekey(name))  # type: ignore[attr-defined]
    return None if value is None else environ.decodevalue(value)


def is_plans_own(name: str) -> bool:
    """Return whether a plan may set this variable. It may not choose where it connects."""
    return not steers_connections(name) and name != "PYTEST_CURRENT_TEST"


def words_scanned_for() -> set[str]:
    """Return patterns for the variables that the caller, which is going through all of `os.environ`, may use."""
    frame: FrameType | None = sys._getframe(1)
    while frame and frame.f_code.co_name != "<module>":
        module = str(frame.f_globals.get("__name__"))
        if module == "urllib.request":
            return {"proxy"}
        if module.startswith("pydantic_settings.") and (settings := frame.f_locals.get("settings_cls")):
            fields = settings.model_fields.items()
            aliases = (re.findall(r"'(.+?)'", repr(field.validation_alias)) for _, field in fields)
            prefix = re.escape(getattr(source := frame.f_locals.get("self"), "env_prefix", ""))
            nested = re.escape(getattr(source, "env_nested_delimiter", None) or "=")  # no name has "="
            named = (f"{prefix}{re.escape(name)}" for name, _ in fields)
            aliased = (f"({prefix})?{re.escape(alias)}" for each in aliases for alias in each)
            return {f"^{name}($|{nested})" for name in (*named, *aliased)}
        frame = frame.f_back
    return {""}  # every name contains it


def apply_changes(changes: Mapping[str, str | None]) -> None:
    """Set or remove each of these variables."""
    for name, value in changes.items():
        if value is None:
            os.environ.pop(name, None)
        else:
            os.environ[name] = value


def changes_between(before: Mapping[str, str | None], after: Mapping[str, str | None]) -> dict[str, str | None]:
    """Return the changes that turn one environment into another."""
    return {name: after.get(name) for name in {*before, *after} if before.get(name) != after.get(name)}
