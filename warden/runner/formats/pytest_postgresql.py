"""Points pytest-postgresql's fixtures at the run's server, in place of one that the plugin would start or assume."""

import os
import sys
from collections.abc import Callable, Iterator
from typing import Any

import pytest

from warden.postgres.address import READ_ONLY_OPTION, READ_WRITE_OPTION
from warden.runner.formats.pytest_compat import visible_fixtures
from warden.runner.plan_context import PlanContext

_SERVER_FIXTURES = ("postgresql_proc", "postgresql_noproc")


def server_fixtures(node: pytest.Collector, context: PlanContext) -> dict[str, Callable[..., object]]:
    """Return stand-ins for the plugin's own two server fixtures, if it is loaded. Those of a conftest stay."""
    plugin = sys.modules.get("pytest_postgresql.plugin")
    if plugin is None or not node.config.pluginmanager.is_registered(plugin):
        return {}

    def server(request: pytest.FixtureRequest) -> Iterator[Any]:
        address = context.spare_database((request.fixturename or "").removeprefix("postgresql_"))
        fixture = plugin.factories.postgresql_noproc(
            host=address.host or "localhost",
            port=address.port or 5432,
            user=address.user,
            password=address.settings.get("password"),
            dbname=address.dbname,
        )
        options = os.environ.get("PGOPTIONS", "").replace(READ_ONLY_OPTION, READ_WRITE_OPTION) or READ_WRITE_OPTION
        with pytest.MonkeyPatch.context() as patch:  # it creates databases of its own, whatever the plan declares
            patch.setenv("PGOPTIONS", options)
            yield from fixture.__wrapped__(request)

    def is_plugins_own(name: str) -> bool:
        definitions = visible_fixtures(node, name)
        return bool(definitions and definitions[-1].func is getattr(plugin, name).__wrapped__)

    return dict.fromkeys(filter(is_plugins_own, _SERVER_FIXTURES), server)
