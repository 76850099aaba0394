"""Keeps a plan from running on old settings, or on the shared database, through the project's fixtures."""

from contextlib import ExitStack, nullcontext
from typing import Any

import pytest

from warden.runner.execution.selection import Wrapper
from warden.runner.formats.nodes import PlanModule
from warden.runner.formats.python.module_watch import loading_conftests
from warden.runner.formats.python.private_sets import needs_private_set


class ConftestWatch:
    """A pytest plugin that watches conftests load, and gives each plan the fixtures of its own set of modules."""

    def __init__(self) -> None:
        self._watching = ExitStack()

    def start(self, config: pytest.Config) -> None:
        """Begin watching. It ends when the session starts."""
        self._watching.enter_context(loading_conftests(config))

    @pytest.hookimpl(tryfirst=True)
    def pytest_load_initial_conftests(self, early_config: pytest.Config) -> None:
        self.start(early_config)

    def pytest_sessionstart(self) -> None:
        self._watching.close()

    def pytest_unconfigure(self) -> None:
        self._watching.close()

    @pytest.hookimpl(tryfirst=True)
    def pytest_collection(self, session: pytest.Session) -> None:
        manager: Any = session._fixturemanager
        registered = manager.getfixturedefs

        def look_up(name: str, node: Any) -> Any:
            plan = node.getparent(PlanModule) if isinstance(node, pytest.Item | pytest.Collector) else None
            if plan is None:
                return registered(name, node)
            return plan.environment.own_fixtures(name, lambda each: registered(each, node))

        manager.getfixturedefs = look_up

    @pytest.hookimpl(tryfirst=True)
    def pytest_collectstart(self, collector: pytest.Collector) -> None:
        """The plan's conftests have loaded, and no plugin has imported it yet."""
        if isinstance(collector, PlanModule) and not (collector.step.plan.broken or collector.step.entry.left_out):
            collector.environment.needs_private_set = needs_private_set(collector)

    @pytest.hookimpl(wrapper=True)
    def pytest_make_collect_report(self, collector: pytest.Collector) -> Wrapper:
        """A subfolder's conftest loads when its folder is collected, and the project's other tests change nothing."""
        is_plans = collector.getparent(PlanModule) or not isinstance(collector, pytest.Directory | pytest.Module)
        with nullcontext() if is_plans else loading_conftests(collector.config):
            return (yield)

    def pytest_runtest_setup(self, item: pytest.Item) -> None:
        """Earlier plans have run by now, so what they made a shared module read is known."""
        plan = item.getparent(PlanModule)
        if plan and isinstance(item, pytest.Function):
            plan.environment.take_unread_change()  # that of a check which did not reach its end
            info = item._fixtureinfo
            asked = (each[-1].func.__module__ for name, each in info.name2fixturedefs.items() if name in info.argnames)
            is_django = item.get_closest_marker("django_db") or any(name.startswith("pytest_django") for name in asked)
            plan.environment.require_current(uses_django=bool(is_django))

    @pytest.hookimpl(wrapper=True, trylast=True)
    def pytest_runtest_call(self, item: pytest.Item) -> Wrapper:
        """A check whose change to a variable had no effect has judged the old setting."""
        result = yield
        monkeypatch = getattr(item, "funcargs", {}).get("monkeypatch")
        patched = [name for _, name, _ in getattr(monkeypatch, "_setattr", ())]
        if (plan := item.getparent(PlanModule)) and (error := plan.environment.take_unread_change(patched)):
            raise error
        return result
