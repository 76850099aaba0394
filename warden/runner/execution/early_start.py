"""Under bare pytest, settles the schedule and the database before any conftest is imported."""

import atexit
import os
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

import pytest

from warden.config.project import find_configured_project
from warden.outcomes import WardenError
from warden.postgres.throwaway import Throwaway
from warden.runner.execution.conftest_watch import ConftestWatch
from warden.runner.formats.nodes import PlanNode
from warden.runner.formats.python import loader
from warden.runner.plan_environment import plan_environment, steers_connections
from warden.runner.plans.discovery import at_path, find_plans
from warden.runner.plans.schedule import Options, Schedule, prepare
from warden.runner.project_connections.drivers import track_drivers
from warden.runner.startup import _warden_sessions as sessions


@dataclass(frozen=True)
class Started:
    """What `start_early` found for these paths: a schedule and its server, an error, or no plans at all."""

    paths: list[Path]
    schedule: Schedule | None = None
    throwaway: Throwaway | None = None
    error: WardenError | None = None


_STARTED = pytest.StashKey[Started]()
_HELD = "warden-held-environment"


def start_early(config: pytest.Config, paths: list[Path]) -> Started:
    """Prepare the plans among `paths`, and give conftests the plans' environment.

    A second call with the same paths returns the first one's result.
    """
    if _STARTED in config.stash and config.stash[_STARTED].paths == paths:
        return config.stash[_STARTED]
    if earlier := config.pluginmanager.get_plugin(_HELD):  # a conftest's own option hid the real paths
        earlier.release()
        config.pluginmanager.unregister(earlier)
    started = Started(paths)
    try:
        if schedule := _schedule(config, paths):
            started = Started(paths, schedule, throwaway := Throwaway())
            config.add_cleanup(throwaway.close)
            loader.install(config, schedule.project)
            config.pluginmanager.register(held := _HeldEnvironment(schedule, throwaway), _HELD)
            config.add_cleanup(held.release_until_exit)
            config.pluginmanager.register(watch := ConftestWatch())
            watch.start(config)
    except WardenError as error:
        config.known_args_namespace.noconftest = True  # nothing of the project's may run now
        started = Started(paths, error=error)
    config.stash[_STARTED] = started
    return started


def _schedule(config: pytest.Config, paths: list[Path]) -> Schedule | None:
    projects = (project for path in paths if (project := find_configured_project(path)))
    project = next((project for project in projects if any(path.is_relative_to(project.plans) for path in paths)), None)
    if project is None:
        return None
    plans = find_plans(project)
    wanted = [plan for path in paths if path.is_relative_to(project.plans) for plan in at_path(path, plans)]
    given = config.known_args_namespace
    options = Options(
        destructive=given.warden_destructive, require_verdict=given.warden_require_verdict, tiers=given.warden_tier
    )
    return prepare(project, plans, list(dict.fromkeys(wanted)), options) if wanted else None


class _HeldEnvironment:
    """Holds the plans' environment for conftests and their hooks. The project's other tests run in their own."""

    def __init__(self, schedule: Schedule, throwaway: Throwaway) -> None:
        track_drivers()  # a conftest may connect as it loads
        self._held: ExitStack | None = ExitStack()
        self._held.enter_context(plan_environment(schedule, throwaway))
        self._given = dict(os.environ)

    def pytest_collection_finish(self, session: pytest.Session) -> None:
        if not all(item.getparent(PlanNode) for item in session.items):
            self.release()

    def release(self) -> None:
        """Give the process its own environment again, with what conftests have set."""
        if self._held:
            changed = {name: value for name, value in os.environ.items() if self._given.get(name) != value}
            self._held.close()
            self._held = None
            os.environ.update({name: value for name, value in changed.items() if not steers_connections(name)})

    def release_until_exit(self) -> None:
        """Release it for whatever called pytest, and put it back for the exit handlers that plans have registered."""
        if self._held:
            atexit.register(_guard_again, dict(os.environ), sessions.rule)  # the last to be registered runs first
            self.release()


def _guard_again(variables: dict[str, str], rule: sessions.SessionRule) -> None:
    os.environ.update(variables)
    sessions.rule = rule
