"""Matches the workers and session fixtures that outlive a plan with the variables of the plan that uses them next."""

import sys
import time
from collections.abc import Generator
from contextlib import suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import pytest

from warden.outcomes import WardenError
from warden.runner.formats.python.module_sets import ModuleSet, ModuleSets
from warden.runner.formats.python.variable_reads import apply_changes, changes_between, is_plans_own
from warden.runner.plan_environment import current_values

if TYPE_CHECKING:
    import psutil

_SECONDS_TO_STOP = 3
_workers_variables: dict[str, str] = {}


def end_outdated_workers() -> None:
    """End the processes that joblib keeps for its next call, if the variables have changed since the last look."""
    global _workers_variables
    before, _workers_variables = _workers_variables, current_values() | {"PYTEST_CURRENT_TEST": ""}
    for name in ("joblib.externals.loky.reusable_executor", "loky.reusable_executor"):
        if before != _workers_variables and (workers := getattr(sys.modules.get(name), "_executor", None)):
            workers.shutdown(kill_workers=True)


def watch_fixtures(config: pytest.Config, sets: ModuleSets) -> None:
    """Register the plugins that watch session fixtures, unless they are there already."""
    if not config.pluginmanager.has_plugin("warden-repeated-fixtures"):
        config.pluginmanager.register(RepeatedFixtures(sets), "warden-repeated-fixtures")
        config.pluginmanager.register(FixtureVariables(sets))


class FixtureVariables:
    """The pytest plugin that gives a plan the variables of each session fixture that an earlier plan set up."""

    def __init__(self, sets: ModuleSets) -> None:
        self._sets = sets
        self._changes: dict[tuple[ModuleSet, object], dict[str, str | None]] = {}
        self._given_to: dict[object, object] = {}  # the plan that last had each fixture's variables

    @pytest.hookimpl(wrapper=True)
    def pytest_fixture_setup(self, fixturedef: "pytest.FixtureDef[Any]", request: Any) -> Generator[None, Any, Any]:
        """Note what the fixture sets, and what the application that it may hold set as it loaded."""
        if fixturedef.scope not in ("session", "package"):
            return (yield)
        before = current_values()
        result = yield
        after, modules = current_values(), self._sets.active
        loaded = (change for copy in modules.modules.values() for change in copy.written.items())
        changes = {name: value for name, value in loaded if after.get(name) == value} | changes_between(before, after)
        self._changes[modules, fixturedef] = {name: value for name, value in changes.items() if is_plans_own(name)}
        self._given_to[fixturedef] = request._pyfuncitem.getparent(pytest.Module)
        return result

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_setup(self, item: pytest.Item) -> None:
        """Set them before the first of a plan's checks that uses the fixture."""
        if isinstance(item, pytest.Function) and self._changes:
            plan = item.getparent(pytest.Module)
            for *_, fixture in item._fixtureinfo.name2fixturedefs.values():
                if fixture.cached_result and self._given_to.get(fixture, plan) is not plan:
                    self._given_to[fixture] = plan
                    apply_changes(self._changes.get((self._sets.active, fixture), {}))


@dataclass
class _SetUp:
    """One run of a fixture, with the processes that it started and the ports that it listens at itself."""

    fixture: "pytest.FixtureDef[Any]"
    request: Any
    modules: ModuleSet
    processes: set["psutil.Process"]
    own_ports: set[int]

    def end(self) -> None:
        """Tear the fixture down, and give its servers a moment to stop."""
        deadline = time.monotonic() + (_SECONDS_TO_STOP if self.fixture.cached_result else 0)
        self.processes.update(*map(_descendants, self.processes))
        self.fixture.finish(self.request)
        while self.ports() and time.monotonic() < deadline:
            time.sleep(0.05)
        self.own_ports &= self.ports()  # the next run may take the same port

    def ports(self) -> set[int]:
        """Return the ports at which its servers listen now."""
        import psutil

        family = self.processes.union(*map(_descendants, self.processes))
        return (self.own_ports & _listening(psutil.Process())).union(*map(_listening, family))


class RepeatedFixtures:
    """The pytest plugin that keeps apart the runs of one session fixture in several sets of modules."""

    def __init__(self, sets: ModuleSets) -> None:
        self._sets = sets
        self._runs: dict[object, list[_SetUp]] = {}

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_fixture_setup(self, fixturedef: "pytest.FixtureDef[Any]", request: Any) -> Generator[None, Any, Any]:
        """End the fixture's run for a plan with variables of its own, and refuse a server that is another set's."""
        if len(self._sets.all) == 1 or fixturedef.scope not in ("session", "package"):
            return (yield)
        import psutil

        modules, process = self._sets.active, psutil.Process()
        runs = self._runs.setdefault(getattr(fixturedef, "warden_original", fixturedef), [])
        earlier = [run for run in runs if run.fixture is not fixturedef]
        for run in earlier:
            if run.modules.variables or run.modules.is_private:  # plans that set nothing keep theirs
                run.end()
        taken = max((run.ports() for run in earlier), key=len, default=set())
        processes, ports = _descendants(process), _listening(process)
        failure: BaseException
        try:
            result = yield
        except (Exception, pytest.fail.Exception) as error:
            if not earlier or (isinstance(error, WardenError) and error.outcome == "skip"):
                raise
            failure = error
        else:
            started, opened = _descendants(process) - processes, _listening(process) - ports
            runs.append(new := _SetUp(fixturedef, request, modules, started, opened))
            if len(new.ports() - taken) >= len(taken):
                return result
            failure = WardenError(
                f"The server that `{fixturedef.argname}` started for another plan still listens at port {min(taken)}, "
                "and would answer for this plan.",
                remedy='Have the fixture take a free port and wait for its server, or give it scope="module".',
            )
        both = BaseExceptionGroup(
            "A fixture ran again.", [failure, _why_again(fixturedef.argname, earlier[-1], modules)]
        )
        kept: Any = (both, None) if pytest.version_tuple[:2] >= (8, 3) else both
        fixturedef.cached_result = (None, fixturedef.cache_key(request), kept)  # for the plan's other checks
        raise both


def _why_again(fixture: str, earlier: _SetUp, modules: ModuleSet) -> WardenError:
    names = {name for name, _ in (earlier.modules.variables or frozenset()) ^ (modules.variables or frozenset())}
    difference = ", ".join(sorted(names - {"PGDATABASE"})) or "how they set their variables"
    return WardenError(
        f"The session fixture `{fixture}` ran again, since this plan and an earlier one differ in {difference}.",
        remedy="Make the fixture safe to run twice, or run this plan by itself.",
    )


def _descendants(process: "psutil.Process") -> set["psutil.Process"]:
    import psutil

    with suppress(psutil.Error):
        return set(process.children(recursive=True))
    return set()


def _listening(process: "psutil.Process") -> set[int]:
    """The TCP ports at which a process listens."""
    import psutil

    with suppress(psutil.Error):
        sockets = process.net_connections("tcp")
        return {each.laddr.port for each in sockets if each.status == psutil.CONN_LISTEN}
    return set()
