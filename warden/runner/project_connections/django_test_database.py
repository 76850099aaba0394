"""Lets any plan use the test database that Django creates for itself, as it does for pytest-django's `django_db`."""

import os
from functools import wraps
from typing import Any

import pytest

from warden.postgres.address import READ_ONLY_OPTION, READ_WRITE_OPTION
from warden.runner.project_connections.tracking import forget, running_database
from warden.runner.startup._warden_drivers import on_import


def allow_django_test_database(suffix: str) -> None:
    """Patch Django when the project's code imports it.

    Args:
        suffix: Ends the test database's name, so that chains which run side by side don't share one.
    """
    patches = {
        "django.db.backends.base.base": _let_it_write,
        "django.db.backends.postgresql.creation": lambda creation: _add_to_name(suffix, creation),
    }
    on_import("Django's test database", patches)


def _add_to_name(suffix: str, creation: Any) -> None:
    name = creation.DatabaseCreation._get_test_db_name
    creation.DatabaseCreation._get_test_db_name = wraps(name)(lambda self: name(self) + suffix)


def _let_it_write(base: Any) -> None:
    connect = base.BaseDatabaseWrapper.connect

    @wraps(connect)
    def connect_to_any(self: Any) -> None:
        if not _is_for_djangos_test_database(self):
            connect(self)
            return
        with pytest.MonkeyPatch.context() as patch:
            options = os.environ.get("PGOPTIONS", "").replace(READ_ONLY_OPTION, READ_WRITE_OPTION)
            patch.setenv("PGOPTIONS", options or READ_WRITE_OPTION)
            connect(self)
        forget(self.connection)

    base.BaseDatabaseWrapper.connect = connect_to_any


def _is_for_djangos_test_database(wrapper: Any) -> bool:
    """Whether Django connects to create or use a test database on the run's server, which any plan may write to."""
    plan, settings = running_database(), wrapper.settings_dict
    if wrapper.vendor != "postgresql" or not plan.may_create_others:
        return False
    if any(settings[key] and str(settings[key]) != os.environ.get(f"PG{key}") for key in ("HOST", "PORT")):
        return False
    name = settings["NAME"] or ""
    is_named_so = name.startswith(settings["TEST"].get("NAME") or "test_")
    return wrapper.alias == "__no_db__" or (is_named_so and name != plan.name and not plan.is_another_plans(name))
