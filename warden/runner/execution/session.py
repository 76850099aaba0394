"""The hooks that run a schedule inside pytest, under `warden run` and bare pytest alike."""

import gc
import inspect
import signal
import threading
import time
import warnings
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import cached_property, wraps
from typing import TYPE_CHECKING, Any

import msgspec
import pytest

from warden.config.redaction import redact
from warden.core import assertions, choices, disclosure
from warden.core.differences import explain_unequal_texts
from warden.core.measure import Evidence, listening
from warden.core.verdict import Verdict
from warden.outcomes import Blocked, WardenError
from warden.postgres.throwaway import Throwaway
from warden.record.model import Check, Observation
from warden.runner import events
from warden.runner.execution.assertion_rules import (
    account,
    await_approval,
    require_evidence,
    watch_for_dropped_coroutines,
)
from warden.runner.execution.check_outcome import TimedOut, judge, note_unreached, worsen
from warden.runner.execution.pytest_report import copy_to_report
from warden.runner.execution.selection import PlanSelection, Wrapper
from warden.runner.formats.nodes import PlanItem, PlanModule, PlanNode, WholePlan
from warden.runner.formats.python.callers import Callers
from warden.runner.formats.python.database_use import uses_database
from warden.runner.formats.python.shadowing import project_fixtures_kept
from warden.runner.formats.python.statements import note_statements
from warden.runner.plans.schedule import Schedule
from warden.runner.project_connections.django_test_database import allow_django_test_database
from warden.runner.project_connections.drivers import track_drivers
from warden.runner.project_connections.pools import renew_pools
from warden.runner.project_connections.session_fixtures import tied_to_plan

if TYPE_CHECKING:
    import asyncio

    from warden.runner.execution.plan_loop import RunCoroutine


def plan_plugins(schedule: Schedule, steps: Sequence[int], throwaway: Throwaway, send: events.Send) -> list[object]:
    """Return the pytest plugins that run these steps, and start tracking the connections of the project's code."""
    track_drivers()
    renew_pools()
    allow_django_test_database(f"_{steps[0] + 1}" if 0 < len(steps) < len(schedule.steps) else "")
    return [PlanSelection(schedule, steps, throwaway, send), PlanSession(schedule, send)]


_LARGE_PLAN_SECONDS = 0.3  # a collection takes a few hundredths of a second, which quick plans are spared


_ADVISORY_ARGUMENTS = (
    "pytest.mark.advisory takes no arguments, and nothing would record or enforce these. To accept a shortfall with a "
    "reason and a date, remove the mark and run: warden waive CHECK --reason TEXT --until DATE"
)


class _RunningPlan:
    def __init__(self, node: PlanNode, blocked: str) -> None:
        self.node = node
        self.stopped: WardenError | None = Blocked(blocked) if blocked else None
        self.prepared = False
        self.started = time.monotonic()
        self.deadline = self.started + node.step.seconds
        self.reported: list[tuple[BaseException, Check]] = []  # fixtures' failures, which pytest raises again
        self.evidence: dict[int, tuple[Evidence, int]] = {}  # by id(), with its place in the record
        self.run_async: RunCoroutine | None = None
        self.exit = ExitStack()
        self.exit.enter_context(node.context.entered())
        if isinstance(node, PlanModule):
            self.exit.enter_context(node.environment.running())
            self.exit.enter_context(project_fixtures_kept(node, node.context.schedule.project.plans))
            rule = disclosure.Disclosure(
                str(node.path), self._uses_database, lambda text: node.send(events.Withheld(text))
            )
            self.exit.enter_context(disclosure.applying(rule))

    def _uses_database(self) -> bool:
        has_connected = "connections" in vars(self.node.context)  # as after `request.getfixturevalue("db")`
        return has_connected or self._reaches_a_driver

    @cached_property
    def _reaches_a_driver(self) -> bool:
        return uses_database(self.node.path, self.node.items)


@contextmanager
def _threads_watched() -> Iterator[None]:
    """Raise the first exception that ends one of the block's threads, which Python would only print."""
    errors: list[BaseException] = []
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(threading, "excepthook", lambda ended: errors.append(ended.exc_value))
        yield
    if errors := [error for error in errors if error and not isinstance(error, SystemExit)]:
        raise errors[0]


class PlanSession:
    """The pytest plugin that runs a schedule's plans, and reports their events."""

    __name__ = "warden-session"  # pytest registers it under this name

    def __init__(self, schedule: Schedule, send: events.Send) -> None:
        self._schedule = schedule
        self._send = send
        self._plan: _RunningPlan | None = None
        self._check: Check | None = None
        self._called = False
        self._recording: assertions.Recording | None = None  # of the check that has just been called

    def pytest_configure(self, config: pytest.Config) -> None:
        config.addinivalue_line("markers", "advisory: a Warden check that is shown and never moves the verdict")
        if getattr(config.option, "dist", "no") != "no" or getattr(config.option, "numprocesses", None):
            raise pytest.UsageError("pytest's own -n would break the order of plans. Use `warden run -n`, or -n0.")
        # Values in full, as half a secret can't be redacted. Details are cut afterwards.
        config.getini("verbosity_assertions")
        config._inicache["verbosity_assertions"] = "2"

    def pytest_assertrepr_compare(self, op: str, left: object, right: object) -> list[str] | None:
        """Explain where two unequal texts differ.

        pytest's own account of two long texts has every equal line, so the one that differs would be cut out.
        """
        is_texts = self._plan is not None and op == "==" and isinstance(left, str) and isinstance(right, str)
        return explain_unequal_texts(str(left), str(right)) if is_texts else None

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
        self._note_looks(None)
        check.seconds = round(time.monotonic() - started, 4)
        self._check = None
        spoken_for = isinstance(item, PlanItem) and item.reported and check.outcome == "pass"
        self._send(events.ItemFinished(item.nodeid, None if spoken_for else check))
        if self._schedule.options.strict and self._signed(check).failed:
            plan.stopped = Blocked("--strict stops at the first failure.")
        if nextitem is None or nextitem.getparent(PlanNode) is not node:
            self._leave_plan()
            if nextitem and time.monotonic() - plan.started > _LARGE_PLAN_SECONDS:
                plan.evidence.clear()
                gc.collect()  # a score's rows sit in reference cycles, and would pile up from plan to plan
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
                plan.node.context.prepare_database()
            except WardenError as error:
                plan.stopped = error
        if plan.stopped:
            raise plan.stopped.with_traceback(None)
        if any(mark.args or mark.kwargs for mark in item.iter_markers("advisory")):
            raise WardenError(_ADVISORY_ARGUMENTS)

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
        callers = Callers(item.path, self._schedule.project)
        with warnings.catch_warnings(), listening(assertions.judged), assertions.recording(callers) as made:
            self._recording, made.is_waived = made, self._has_waiver
            warnings.simplefilter("error", pytest.PytestReturnNotNoneWarning)
            watch_for_dropped_coroutines(item.path)
            with self._time_limit(item), self._plan.node.context.explaining_refusals(), _threads_watched():
                try:
                    return (yield)
                finally:
                    self._note_looks(made)
                    for verdict, evidence in made.verdicts:
                        self._measured(verdict, evidence)

    def pytest_pyfunc_call(self, pyfuncitem: pytest.Function) -> None:
        """Have pytest await an async check that neither pytest-asyncio nor AnyIO has taken."""
        plan, function = self._plan, pyfuncitem.obj
        if plan and inspect.iscoroutinefunction(function):
            from warden.runner.execution.plan_loop import plan_loop

            run = plan.run_async = plan.run_async or plan.exit.enter_context(plan_loop(self._async_runner))
            pyfuncitem.obj = wraps(function)(lambda **fixtures: run(function(**fixtures)))

    @pytest.hookimpl(wrapper=True)
    def pytest_fixture_setup(self, fixturedef: pytest.FixtureDef[Any], request: pytest.FixtureRequest) -> Wrapper:
        if self._plan is None or fixturedef.scope not in ("session", "package"):
            return (yield)
        with tied_to_plan(fixturedef, request, self._plan.node, self._plan.node.context):
            return (yield)

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_runtest_makereport(self, item: pytest.Item, call: pytest.CallInfo[None]) -> Wrapper:
        """Record the outcome of one phase of a check.

        The outcome comes from what was raised, not from pytest's report, which `xfail` can turn green.
        """
        report = yield
        plan, check = self._plan, self._check
        if plan is None or check is None:
            return report
        before = check.outcome
        if call.excinfo:
            self._raised(plan, check, call.excinfo.value)
            if call.when == "teardown":  # it may be the whole plan's fixture, which one check's mark doesn't cover
                check.advisory = plan.node.step.plan.declared.advisory
        elif call.when == "call" and isinstance(item, PlanItem):
            worsen(check, "pass", item.detail)
        if call.when == "call" and self._recording and assertions.current() is None:  # else it is only a subtest
            recording = self._recording
            self._weigh(plan, check, item, call.excinfo.value if call.excinfo else None)
            await_approval(check, recording)
        if call.excinfo and call.when != "teardown":
            in_set_up = call.when == "setup" or isinstance(item, WholePlan)
            note_unreached(check, call.excinfo.value, self._schedule.project.root, in_set_up=in_set_up)
        if call.excinfo or call.when == "call" or check.outcome != before:
            copy_to_report(check, report, item, self._signed)
        report.sections = [(title, redact(text)) for title, text in report.sections]
        return report

    def pytest_sessionfinish(self) -> None:
        self._leave_plan()
        if "_async_runner" in vars(self):
            self._async_runner.close()

    @cached_property
    def _async_runner(self) -> "asyncio.Runner":
        import asyncio

        return asyncio.Runner(loop_factory=asyncio.new_event_loop)

    def _signed(self, check: Check) -> Check:
        """The check as the record will have it, once its sign-offs are applied."""
        return check if check.outcome == "pass" else self._send(events.Signing(check))

    def _has_waiver(self) -> bool:
        return self._check is not None and self._send(events.Signing(self._check)).waiver is not None

    def _weigh(self, plan: _RunningPlan, check: Check, item: pytest.Item, raised: BaseException | None) -> None:
        """Settle what the check's assertions, or the lack of any, mean for its outcome."""
        recording, self._recording = self._recording, None
        assert recording
        account(check, recording, raised, self._schedule.project.plans)
        note_statements(check, getattr(item, "function", None), str(item.path))
        if check.outcome != "pass" or isinstance(item, PlanItem):
            return
        name, flaws = getattr(getattr(item, "function", None), "__qualname__", ""), plan.node.step.plan.flaws
        if flaw := flaws.get(name) or flaws.get(name.partition(".")[0]):
            judge(check, flaw.error, item.path, self._schedule.project.root)
            check.line = flaw.line
        else:
            require_evidence(check, recording)

    def _raised(self, plan: _RunningPlan, check: Check, error: BaseException) -> None:
        if earlier := next((first for raised, first in plan.reported if raised is error and first is not check), None):
            worsen(check, "skip", f"It needs the same fixture as this check, which failed: {earlier.name}", "blocked")
            return
        judge(check, error, plan.node.path, self._schedule.project.root)
        if not self._called and check.failed:
            plan.reported.append((error, check))

    def _measured(self, verdict: Verdict, evidence: Evidence | None) -> None:
        plan, check = self._plan, self._check
        assert plan
        assert check
        check.verdicts.append(verdict)
        worsen(check, verdict.outcome, verdict.detail)
        if evidence is not None:
            self._attach(plan, check, evidence)

    def _note_looks(self, recording: assertions.Recording | None) -> None:
        """Record what the plan has read of sealed rows, and any choice that the check could have made by it."""
        plan, check = self._plan, self._check
        assert plan
        assert check
        if not choices.has_looks():
            return
        looks = choices.take_looks(is_settled=recording is None and self._signed(check).failed)
        if recording:
            recording.choice = looks.choice(recording)
        step = plan.node.step
        for name, value, _ in dict.fromkeys(looks.figures):
            seen = Observation(plan=step.plan.name, name=name, value=value, note="read on sealed rows", step=step.index)
            self._send(events.Observed(seen))
        shown = [evidence for _, evidence in recording.verdicts] if recording else []
        for result in looks.results.values():
            if not any(result is each for each in shown):
                self._attach(plan, check, result)

    def _attach(self, plan: _RunningPlan, check: Check, evidence: Evidence) -> None:
        if id(evidence) not in plan.evidence:
            with choices.unnoted():
                summary = msgspec.to_builtins(evidence.summary())
            plan.evidence[id(evidence)] = evidence, self._send(events.Measured(summary))
        _, place = plan.evidence[id(evidence)]
        if place not in check.evidence:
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
            choices.forget_looks()
            self._plan.exit.close()
            self._send(events.Versions(self._plan.node.context.versions()))
        self._plan = None
