"""A plan as pytest's nodes."""

import inspect
import sys
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from pathlib import Path
from types import ModuleType
from typing import Any

import pytest

from warden.outcomes import Pending, WardenError
from warden.record.ids import WHOLE_PLAN
from warden.record.model import Check
from warden.runner.events import Importing, Send
from warden.runner.formats.fixtures import register_fixtures
from warden.runner.formats.python import loader
from warden.runner.formats.python.environment import PlanEnvironment
from warden.runner.plan_context import PlanContext
from warden.runner.plans.declaration import Plan
from warden.runner.plans.lint import Flaw
from warden.runner.plans.schedule import Step

_ENVIRONMENTS = pytest.StashKey[dict[Path, PlanEnvironment]]()


class PlanItem(pytest.Item):
    """A check that is not a Python function."""

    def __init__(self, *, title: str = "", line: int | None = None, **options: Any) -> None:
        super().__init__(**options)
        self.title = title
        self.line = line
        self.detail = ""  # what it says if it passes
        self.reported: list[Check] = []  # checks that it has sent itself, and that stand for it if it passes

    @property
    def plan_node(self) -> "PlanNode":
        assert isinstance(self.parent, PlanNode)
        return self.parent

    def repr_failure(self, excinfo: pytest.ExceptionInfo[BaseException], style: object = None) -> str:
        return str(excinfo.value)  # pytest's own would parse the source of every frame, and Warden never shows it

    def reportinfo(self) -> tuple[Path, int, str]:
        return self.path, (self.line or 1) - 1, self.title or self.path.stem


class WholePlan(PlanItem):
    """Stands for what can't run: a plan that was left out or can't be read or imported, or a check out of reach."""

    def __init__(self, *, ending: BaseException, **options: Any) -> None:
        super().__init__(**options)
        self._ending = ending

    def runtest(self) -> None:
        raise self._ending


class PlanNode(pytest.File):
    """One step of the run, in any format."""

    def __init__(self, *, context: PlanContext, send: Send, **options: Any) -> None:
        super().__init__(**options)
        self.context = context
        self.step: Step = context.step
        self.send = send
        self.checks: dict[str, Check] = {}  # by node id: all that it has, whether or not pytest then selects them
        self.items: list[pytest.Item] = []  # the same, as pytest's nodes
        self._children: list[pytest.Item | pytest.Collector] | None = None

    def own_children(self) -> Iterable[pytest.Item | pytest.Collector]:
        raise NotImplementedError

    def collect(self) -> Iterable[pytest.Item | pytest.Collector]:
        if self._children is None:
            plan, left_out = self.step.plan, self.step.entry.left_out
            ending, line = plan.broken or (Pending(left_out), 1)
            if plan.broken or left_out:
                self._children = [WholePlan.from_parent(self, name=WHOLE_PLAN, ending=ending, line=line)]
            else:
                self._children = list(self.own_children())
            self.items = list(_items(self._children))
            self.checks = {item.nodeid: self.describe(item) for item in self.items}
        return self._children

    def describe(self, item: pytest.Item) -> Check:
        """The check, as it stands if it is never run. A function's name is its docstring's first line."""
        plan = self.step.plan
        name, line = plan.title or plan.name, None
        if isinstance(item, pytest.Function):
            sentence = (inspect.getdoc(item.function) or "").strip().partition("\n")[0]
            case = item.name.removeprefix(item.originalname)
            name = f"{sentence} {case}".strip() if sentence else item.name
            code = getattr(inspect.unwrap(item.function), "__code__", None)
            line = code.co_firstlineno if code and code.co_filename == str(self.path) else None
        elif isinstance(item, PlanItem):
            name, line = item.title or name, item.line
        marks = list(item.iter_markers("advisory"))  # arguments are an error, which the mark must not excuse
        advisory = (plan.declared.advisory or bool(marks)) and not any(mark.args or mark.kwargs for mark in marks)
        detail = "pytest's options did not select it."
        key = "::".join(node.name for node in item.listchain()[len(self.listchain()) :])
        return Check(id=key, name=name, outcome="skip", reason="pending", detail=detail, advisory=advisory, line=line)


class PlanModule(PlanNode, pytest.Module):
    """A Python plan."""

    _import_error: BaseException | None = None

    @property
    def environment(self) -> PlanEnvironment:
        """One for the file, which is imported once even if it runs twice."""
        known = self.config.stash.setdefault(_ENVIRONMENTS, {})
        if self.path not in known:
            project, is_fresh = self.context.schedule.project, self.step.plan.declared.is_fresh
            helpers = [folder for folder in (project.plans, project.home / "lib") if folder != project.root]
            known[self.path] = PlanEnvironment(self.config, self.path, helpers=helpers, has_own_database=is_fresh)
        return known[self.path]

    def own_children(self) -> list[pytest.Item | pytest.Collector]:
        try:
            children = self._imported_children()
            collected = {name for item in _items(children) for name in _qualified_names(item)}
            if not collected:
                raise WardenError("This plan has no check. A check is a function whose name starts with test_.")
        except KeyboardInterrupt:
            raise
        except BaseException as error:
            return [WholePlan.from_parent(self, name=WHOLE_PLAN, ending=error, line=1)]
        missed = WardenError("pytest never runs this. Define it at the top level, or in a Test class with no __init__.")
        plan = self.step.plan
        unreached = {name: Flaw(missed, line) for name, line in plan.defined.items()} | plan.uncalled
        return children + [
            WholePlan.from_parent(self, name=name, title=name.rpartition(".")[2], ending=flaw.error, line=flaw.line)
            for name, flaw in unreached.items()
            if name not in collected
        ]

    def _getobj(self) -> ModuleType:
        """Import the plan. An error waits for collection, since a plugin such as pytest-asyncio may ask sooner."""
        if self.step.plan.broken or self.step.entry.left_out:
            return ModuleType(self.path.stem)
        project = self.context.schedule.project
        for folder in map(str, (project.plans, project.plans.parent, project.root)):
            if folder not in sys.path:
                sys.path.insert(0, folder)
        self.send(Importing(self.step.index))
        try:
            with self.context.entered(), pytest.MonkeyPatch.context() as patch:
                patch.setattr(self.config.option, "importmode", "importlib")  # two folders may each have a 01-setup.py
                with loader.install(self.config, project).importing(self.path):
                    return self.environment.import_plan(lambda: pytest.Module._getobj(self), self._unload)  # type: ignore[no-untyped-call]
        except KeyboardInterrupt:
            raise
        except BaseException as error:
            self._import_error = error
            return ModuleType(self.path.stem)

    def _unload(self) -> None:
        for name, module in list(sys.modules.items()):
            if type(module) is ModuleType and vars(module).get("__file__") == str(self.path):
                del sys.modules[name]

    def _imported_children(self) -> list[pytest.Item | pytest.Collector]:
        module = self.obj
        if self._import_error:
            raise self._import_error
        register_fixtures(self, self.context, self.send)
        with self.context.entered(), self.environment.running(), ExitStack() as restore:
            # Whatever the project's other tests are named
            for key, name in (("python_functions", "test"), ("python_classes", "Test")):
                self.config.getini(key).append(name)
                restore.callback(self.config.getini(key).pop)
            children = list(pytest.Module.collect(self))
        declared = [value for value in vars(module).values() if issubclass(type(value), Plan)]  # wakes no lazy object
        if any(_comparable(plan) != _comparable(self.step.plan.declared) for plan in declared):
            raise WardenError("warden.Plan is read without running the plan. Write it at this file's top level.")
        return children


def _items(nodes: Iterable[pytest.Item | pytest.Collector]) -> Iterator[pytest.Item]:
    for node in nodes:
        yield from [node] if isinstance(node, pytest.Item) else _items(node.collect())


def _qualified_names(item: pytest.Item) -> list[str]:
    """The names under which a plan's source may define this check: as `test_x`, or in its class or a base of that."""
    name, owner = getattr(item, "originalname", item.name), getattr(item, "cls", None)
    return [name, *(f"{base.__name__}.{name}" for base in (owner.__mro__ if owner else ()))]


def _comparable(plan: Plan) -> list[object]:
    values = (getattr(plan, name) for name in Plan.__struct_fields__)
    return [list(value) if isinstance(value, tuple | set) else value for value in values]
