"""A plan as pytest's nodes."""

import inspect
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import pytest

from warden.outcomes import Pending, WardenError
from warden.record.model import Check
from warden.runner.agenda import Step
from warden.runner.declaration import Plan
from warden.runner.events import Importing, Send
from warden.runner.fixtures import register_fixtures
from warden.runner.surroundings import Surroundings


class WholePlan(pytest.Item):
    """Stands for a plan whose checks are unknown: it was left out, or it doesn't import."""

    def __init__(self, *, ending: BaseException, line: int = 1, **options: Any) -> None:
        super().__init__(**options)
        self._ending = ending
        self._line = line

    def runtest(self) -> None:
        raise self._ending

    def reportinfo(self) -> tuple[Path, int, str]:
        return self.path, self._line - 1, self.path.stem


class PlanModule(pytest.Module):
    def __init__(self, *, surroundings: Surroundings, send: Send, **options: Any) -> None:
        super().__init__(**options)
        self.surroundings = surroundings
        self.step: Step = surroundings.step
        self.checks: dict[str, Check] = {}  # by node id: all that it has, whether or not pytest then selects them
        self._send = send
        self._children: list[pytest.Item | pytest.Collector] | None = None

    def collect(self) -> Iterable[pytest.Item | pytest.Collector]:
        if self._children is None:
            self._children = self._own_children()
            self.checks = {item.nodeid: self.describe(item) for item in _items(self._children)}
        return self._children

    def describe(self, item: pytest.Item) -> Check:
        """The check, as it stands if it is never run. Its name is its docstring's first line."""
        plan = self.step.plan
        name, line = plan.title or plan.name, None
        if isinstance(item, pytest.Function):
            sentence = (inspect.getdoc(item.function) or "").strip().partition("\n")[0]
            case = item.name.removeprefix(item.originalname)
            name = f"{sentence} {case}".strip() if sentence else item.name
            code = getattr(inspect.unwrap(item.function), "__code__", None)
            line = code.co_firstlineno if code and code.co_filename == str(self.path) else None
        elif isinstance(item, WholePlan):
            line = item.reportinfo()[1] + 1
        advisory = plan.declared.advisory or item.get_closest_marker("advisory") is not None
        detail = "pytest's options did not select it."
        return Check(name=name, outcome="skip", reason="pending", detail=detail, advisory=advisory, line=line)

    def _own_children(self) -> list[pytest.Item | pytest.Collector]:
        plan = self.step.plan
        ending, line = plan.broken or (Pending(self.step.entry.left_out), 1)
        if plan.broken or self.step.entry.left_out:
            return [WholePlan.from_parent(self, name="plan", ending=ending, line=line)]
        self._send(Importing(self.step.index))
        try:
            children = self._imported_children()
            if not list(_items(children)):
                raise WardenError("This plan has no check. A check is a function whose name starts with test_.")
        except KeyboardInterrupt:
            raise
        except BaseException as error:
            return [WholePlan.from_parent(self, name="plan", ending=error)]
        return children

    def _imported_children(self) -> list[pytest.Item | pytest.Collector]:
        project = self.surroundings.agenda.project
        for folder in map(str, (project.plans, project.plans.parent, project.root)):
            if folder not in sys.path:
                sys.path.insert(0, folder)
        register_fixtures(self, self.surroundings, self._send)
        rewritten = self.config.getini("python_files")
        with self.surroundings.entered(), pytest.MonkeyPatch.context() as patch:
            patch.setattr(self.config.option, "importmode", "importlib")  # two folders may each have a 01-setup.py
            rewritten.append("[0-9]*.py")  # so that a failed `assert` shows its values
            try:
                children = list(super().collect())
            finally:
                rewritten.pop()
        declared = [value for value in vars(self.obj).values() if isinstance(value, Plan)]
        if any(_comparable(plan) != _comparable(self.step.plan.declared) for plan in declared):
            raise WardenError("warden.Plan is read without running the plan. Write it at this file's top level.")
        return children


def _items(nodes: Iterable[pytest.Item | pytest.Collector]) -> Iterator[pytest.Item]:
    for node in nodes:
        yield from [node] if isinstance(node, pytest.Item) else _items(node.collect())


def _comparable(plan: Plan) -> list[object]:
    values = (getattr(plan, name) for name in Plan.__struct_fields__)
    return [list(value) if isinstance(value, tuple | set) else value for value in values]
