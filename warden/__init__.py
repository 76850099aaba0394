"""Warden: acceptance plans that assert Postgres state and gate classifiers on sound statistics."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

__version__ = "0.1.0"

# Names load on first use: pytest imports this package in every run, used or not.
_HOMES = {
    "Failed": "warden.outcomes",
    "Undecided": "warden.outcomes",
    "WardenError": "warden.outcomes",
    "fail": "warden.outcomes",
    "pending": "warden.outcomes",
    "unavailable": "warden.outcomes",
    "underpowered": "warden.outcomes",
}
__all__ = list(_HOMES)

if TYPE_CHECKING:
    from warden.outcomes import Failed as Failed
    from warden.outcomes import Undecided as Undecided
    from warden.outcomes import WardenError as WardenError
    from warden.outcomes import fail as fail
    from warden.outcomes import pending as pending
    from warden.outcomes import unavailable as unavailable
    from warden.outcomes import underpowered as underpowered


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"warden has no {name!r}. It offers: {', '.join(sorted(_HOMES))}")
    return getattr(import_module(_HOMES[name]), name)
