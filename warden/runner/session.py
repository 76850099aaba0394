"""The hooks that run an agenda inside pytest, under `warden run` and bare pytest alike."""

import signal
import time
import warnings
from collections.abc import Generator, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from importlib import import_module
from pathlib import Path
from typing import Any

import msgspec
import pytest

from warden.config.redaction import redact, showable
from warden.measure import Evidence, listening
from warden.outcomes import Blocked, WardenError
from warden.postgres.throwaway import Throwaway
from warden.probes.ledger import unasserted
from warden.record.model import Check
from warden.record.store import detail_with_label, status_of
from warden.runner import events
from warden.runner.accountant import DETAIL_CHARACTERS
from warden.runner.agenda import Agenda, Step
from warden.runner.collection import PlanItem, PlanModule, PlanNode, WholePlan
from warden.runner.judging import TimedOut, judge, worsen
from warden.runner.order import requirements
from warden.runner.surroundings import Surroundings
from warden.verdict import Verdict

Wrapper = Generator[None, Any, Any]
_PYTEST_OUTCOMES: dict[str, Any] = {"pass": "passed", "fail": "failed", "skip": "skipped"}


class _RunningPlan:
    def __init__(self, node: PlanNode, blocked: str) -> None:
        self.node = node
        self.stopped: WardenError | None = Blocked(blocked) if blocked else None
        self.prepared = False
        self.deadline = time.monotonic() + node.step.seconds
        self.reported: list[tuple[BaseException, Check]] = []  # fixtures' failures, which pytest raises again
        self.evidence: dict[int, tuple[Evidence, int]] = {}
        self.exit = ExitStack()
        self.exit.enter_context(node.surroundings.entered())


class PlanSession:
    __name__ = "warden-session"  # pytest registers it under this name

    def __init__(self, agenda: Agenda, steps: Sequence[int], throwaway: Throwaway, send: events.Send) -> None:
        self._agenda = agenda
        self._steps = [agenda.steps[index] for index in steps]
        self._places = {place for step in self._steps for place in (step.plan.path, *step.plan.path.parents)}
        self._throwaway = throwaway
        self._send = send
        self._nodes: dict[int, PlanNode] = {}
        self._plan: _RunningPlan | None = None
        self._check: Check | None = None
        self._called = False
        self._unasserted: list[str] = []

    def pytest_configure(self, config: pytest.Config) -> None:
        config.addinivalue_line("markers", "advisory: a Warden check that is shown and never moves the verdict")
        if getattr(config.option, "dist", "no") != "no" or getattr(config.option, "numprocesses", None):
            raise pytest.UsageError("pytest's own -n would break the order of plans. Use `warden run -n`, or -n0.")
        # Values in full, as half a secret can't be redacted. Details are cut afterwards.
        config.getini("verbosity_assertions")
        config._inicache["verbosity_assertions"] = "2"

    @pytest.hookimpl(tryfirst=True)
    def pytest_ignore_collect(self, collection_path: Path) -> bool | None:
        if collection_path.is_relative_to(self._agenda.project.plans):
            return collection_path not in self._places
        return None

    @pytest.hookimpl(wrapper=True)
    def pytest_collect_file(self, file_path: Path, parent: pytest.Collector) -> Wrapper:
        others = yield
        if not file_path.is_relative_to(self._agenda.project.plans):
            return others
        return [self._node(step, parent) for step in self._steps if step.plan.path == file_path]

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_collection_modifyitems(self, session: pytest.Session, items: list[pytest.Item]) -> Wrapper:
        for step in self._steps:
            if not step.plan.path.is_relative_to(self._agenda.project.plans):  # a contract, named by its path
                items += session.genitems(self._node(step, session))
        collected = list(items)
        yield
        # -k chooses among the checks that were asked for. What their plans require still runs whole.
        kept = {node.step.plan for item in items if (node := item.getparent(PlanNode))}
        required = {other for plan in kept for other in requirements(plan)}
        whole = {item for item in collected if (parent := item.getparent(PlanNode)) and parent.step.plan in required}
        items[:] = [item for item in collected if item in whole] + [item for item in items if item not in whole]
        # Sorted last, so that no other plugin's order stands
        items.sort(key=lambda item: plan.step.index if (plan := item.getparent(PlanNode)) else -1)

    def pytest_collection_finish(self, session: pytest.Session) -> None:
        chosen = [(node.step.index, item.nodeid) for item in session.items if (node := item.getparent(PlanNode))]
        self._send(events.Collected({index: node.checks for index, node in self._nodes.items() if node.checks}, chosen))

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_protocol(self, item: pytest.Item, nextitem: pytest.Item | None) -> Wrapper:
        node = item.getparent(PlanNode)
        if node is None:
            return (yield)
        plan = self._plan = self._plan or _RunningPlan(node, self._send(events.Beginning(node.step.index)))
        described = node.checks.get(item.nodeid) or node.describe(item)
        check = self._check = msgspec.structs.replace(described, outcome="pass", reason=None, detail="")
        check.verdicts, check.evidence, self._called = [], [], False
        started = time.monotonic()
        result = yield
        if not self._called and check.outcome == "pass":
            worsen(check, "skip", "pytest did not call it.", "pending")
        check.seconds = round(time.monotonic() - started, 4)
        self._check = None
        spoken_for = isinstance(item, PlanItem) and item.reported and check.outcome == "pass"
        self._send(events.Finished(item.nodeid, None if spoken_for else check))
        if check.failed and self._agenda.options.strict:
            plan.stopped = Blocked("--strict stops at the first failure.")
        if nextitem is None or nextitem.getparent(PlanNode) is not node:
            self._leave_plan()
        return result

    @pytest.hookimpl(tryfirst=True, specname="pytest_runtest_setup")
    def pytest_runtest_setup_or_stop(self, item: pytest.Item) -> None:
        plan = self._plan
        if plan is None or (
            isinstance(item, WholePlan) and (plan.node.step.entry.left_out or plan.node.step.plan.broken)
        ):
            return
        if not plan.stopped and not plan.prepared:
            plan.prepared = True
            try:
                plan.node.surroundings.prepare_database()
            except WardenError as error:
                plan.stopped = error
        if plan.stopped:
            raise plan.stopped.with_traceback(None)

    @pytest.hookimpl(wrapper=True, trylast=True)
    def pytest_runtest_setup(self, item: pytest.Item) -> Wrapper:
        with self._time_limit(item):
            return (yield)

    pytest_runtest_teardown = pytest_runtest_setup

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_call(self, item: pytest.Item) -> Wrapper:
        if self._plan is None:
            return (yield)
        self._called = True
        with warnings.catch_warnings(), listening(self._measured), unasserted() as self._unasserted:
            warnings.simplefilter("error", pytest.PytestReturnNotNoneWarning)
            warnings.simplefilter("error", pytest.PytestUnhandledThreadExceptionWarning)
            with self._time_limit(item):
                return (yield)

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_makereport(self, item: pytest.Item, call: pytest.CallInfo[None]) -> Wrapper:
        """The outcome comes from what was raised, not from pytest's report, which `xfail` can turn green."""
        report = yield
        plan, check = self._plan, self._check
        if plan is None or check is None:
            return report
        before = check.outcome
        if call.excinfo:
            self._raised(plan, check, call.excinfo.value)
            if call.when == "teardown":  # it may be the whole plan's fixture, which one check's mark doesn't cover
                check.advisory = plan.node.step.plan.declared.advisory
        elif call.when == "call" and check.outcome == "pass" and isinstance(item, pytest.Function):
            name = getattr(item.function, "__qualname__", "")
            if flaw := plan.node.step.plan.flaws.get(name) or plan.node.step.plan.flaws.get(name.partition(".")[0]):
                judge(check, flaw.error, item.path, self._agenda.project.root)
                check.line = flaw.line
            elif self._unasserted:
                worsen(
                    check,
                    "error",
                    f"Nothing was asserted of {self._unasserted[0]}. End it with a call to an assertion.",
                )
        elif call.when == "call" and isinstance(item, PlanItem):
            worsen(check, "pass", item.detail)
        if call.excinfo or call.when == "call" or check.outcome != before:
            _mirror(_with_reported(check, item), report, item)
        report.sections = [(title, redact(text)) for title, text in report.sections]
        return report

    def pytest_sessionfinish(self) -> None:
        self._leave_plan()

    def _node(self, step: Step, parent: pytest.Collector) -> PlanNode:
        if step.index not in self._nodes:
            kind: type[PlanNode] = PlanModule
            if step.plan.contract:
                kind = import_module("warden.runner.contract.nodes").ContractFile
            elif not step.plan.is_python:
                kind = import_module("warden.runner.shell.nodes").ShellFile
            surroundings = Surroundings(self._agenda, step, self._throwaway)
            self._nodes[step.index] = kind.from_parent(
                parent, path=step.plan.path, surroundings=surroundings, send=self._send
            )
        return self._nodes[step.index]

    def _raised(self, plan: _RunningPlan, check: Check, error: BaseException) -> None:
        if earlier := next((first for raised, first in plan.reported if raised is error and first is not check), None):
            worsen(check, "skip", f"It needs the same fixture as this check, which failed: {earlier.name}", "blocked")
            return
        judge(check, error, plan.node.path, self._agenda.project.root)
        if not self._called and check.failed:
            plan.reported.append((error, check))

    def _measured(self, verdict: Verdict, evidence: Evidence | None) -> None:
        plan, check = self._plan, self._check
        assert plan
        assert check
        check.verdicts.append(verdict)
        worsen(check, verdict.outcome, verdict.detail)
        if evidence is not None:
            if id(evidence) not in plan.evidence:
                plan.evidence[id(evidence)] = (
                    evidence,
                    self._send(events.Measured(msgspec.to_builtins(evidence.summary()))),
                )
            if (place := plan.evidence[id(evidence)][1]) not in check.evidence:
                check.evidence.append(place)

    @contextmanager
    def _time_limit(self, item: pytest.Item) -> Iterator[None]:
        """Stops Python code where it is, so that fixtures still clean up. `warden run` kills what this can't stop."""
        plan, check = self._plan, self._check
        if plan is None or check is None or plan.stopped or item.config.getoption("usepdb", False):
            yield
            return

        def stop(*_: object) -> None:
            detail = f"The plan passed its time limit of {plan.node.step.seconds:g} s. Mend it, or raise `timeout`."
            plan.stopped = Blocked("The plan had passed its time limit.")
            worsen(check, "error", detail)  # even if the check swallows the exception
            raise TimedOut("It was stopped at:")

        handler = signal.signal(signal.SIGALRM, stop)
        try:
            signal.setitimer(signal.ITIMER_REAL, max(plan.deadline - time.monotonic(), 0.01))
            yield
        finally:
            signal.setitimer(signal.ITIMER_REAL, 0)
            signal.signal(signal.SIGALRM, handler)

    def _leave_plan(self) -> None:
        if self._plan:
            self._plan.exit.close()
            self._send(events.Versions(self._plan.node.surroundings.versions()))
        self._plan = None


def _with_reported(check: Check, item: pytest.Item) -> Check:
    """To pytest, a markdown plan is one test, with the worst outcome of its assertions."""
    whole = msgspec.structs.replace(check)
    for part in item.reported if isinstance(item, PlanItem) else ():
        if part.outcome != "pass":
            worsen(whole, part.outcome, f"line {part.line}: {part.name}: {part.detail}", part.reason)
    return whole


def _mirror(check: Check, report: pytest.TestReport, item: pytest.Item) -> None:
    """Other plugins know only pytest's three outcomes, so Warden's goes in an attribute."""
    report.outcome = _PYTEST_OUTCOMES[status_of(check)]
    vars(report).pop("wasxfail", None)
    vars(report)["warden_outcome"] = check.outcome
    detail = showable(detail_with_label(check), DETAIL_CHARACTERS)
    report.longrepr = (str(item.path), check.line or 1, detail) if report.skipped else detail if report.failed else None
