"""Builds a run's record from events, and accounts for every check that never reported."""

import os
import time
from collections.abc import Callable, Iterable
from typing import Any, TypeVar

import msgspec

from warden.config.redaction import keep_if_secret, showable, showable_values
from warden.outcomes import Outcome, SkipReason
from warden.record.conclusion import conclude
from warden.record.model import Check, Run
from warden.record.provenance import gather_provenance
from warden.record.store import RunFolder, now
from warden.report import terminal
from warden.report.files import write_reports
from warden.runner import events
from warden.runner.agenda import Agenda
from warden.runner.order import requirements

DETAIL_CHARACTERS = 20_000
NAME_CHARACTERS = 500
_SAVE_EVERY_SECONDS = 2
_Part = TypeVar("_Part", bound=msgspec.Struct)


class Recorder:
    def __init__(self, agenda: Agenda, show: Callable[[Iterable[str]], None]) -> None:
        self._agenda = agenda
        self._show = show
        self._clock = self._saved = time.monotonic()
        self.folder = RunFolder(agenda.project.runs)
        self.run = Run(
            run=self.folder.run_id,
            started=now(),
            cut_short="Warden is still running, or was killed",
            database=_showable(agenda.database),
            provenance=gather_provenance(agenda.project.root, agenda.project.runs),
            project_plans=len({step.plan for step in agenda.steps}) + len(agenda.not_selected),
            not_selected=showable_values([plan.full_name for plan in agenda.not_selected]),
            plans=[_showable(step.entry) for step in agenda.steps],
        )
        self.step = -1  # the plan that is running; those before it are accounted for
        self._importing: int | None = None
        self._waiting: dict[int, dict[str, Check]] = {}
        self._chosen: dict[tuple[int, str], None] = {}
        self._settled: dict[int, Check] = {}  # plans that took pytest down before they began
        self._failed: dict[int, Check] = {}
        self._spoiled: dict[int, Check] = {}  # advisory plans that failed to write what others need
        self._save()  # from here on, `latest` is never an earlier run's green
        show([*terminal.opening_lines(self.run), *showable_values(agenda.notes)])

    def handle(self, event: events.Event) -> Any:
        match event:
            case events.Importing():
                self._importing = event.step
            case events.Collected():
                self._importing = None
                self._waiting |= event.checks
                self._chosen = dict.fromkeys(event.chosen)
            case events.Beginning():
                self._advance_to(event.step)
                return self._blocker(event.step)
            case events.Measured():
                self.run.evidence.append(showable_values(event.summary))
                return len(self.run.evidence) - 1
            case events.Finished():
                self._waiting[self.step].pop(event.node, None)
                if event.check:
                    self._add(event.check)
            case events.Asserted():
                self._add(event.check, logged=event.logged)
            case events.Observed():
                self.run.observations.append(observation := _showable(event.observation))
                if not event.logged:
                    self.folder.log_observation(observation)
                self._show(terminal.observation_lines(observation))
            case events.Secret():
                keep_if_secret(*event)
            case events.WhichRun():
                return self.run.run
            case events.Versions() if self.run.provenance:
                self.run.provenance.versions |= event.versions
            case events.Metrics():
                self.run.metrics[event.name] = showable_values(event.values)
                self.folder.write_metrics(event.name, self.run.metrics[event.name])
        return None

    @property
    def remaining(self) -> list[int]:
        """The steps that have not begun."""
        if self._agenda.options.strict and self._failed:
            return []
        return [index for index in range(self.step + 1, len(self.run.plans)) if index not in self._settled]

    def crashed(self, detail: str) -> bool:
        """Blame the plan that was being imported, or else the check that was running. False if it was neither."""
        if self._importing is not None:
            self._settled[self._importing] = self._placeholder(self._importing, "error", None, detail)
            self._importing = None
            return True
        waiting = self._waiting.get(self.step, {})
        running = next((node for step, node in self._chosen if step == self.step and node in waiting), None)
        if running:
            self._add(msgspec.structs.replace(waiting.pop(running), outcome="error", reason=None, detail=detail))
            self._close_step("blocked", "An earlier check of this plan stopped it.")
        else:
            self._advance_to(max(self.step, 0), "blocked", "pytest did not get this far.")
            self._add(Check(name="pytest runs the plans", outcome="error", detail=detail))
        return bool(running)

    def finish(self, cut_short: str = "") -> Run:
        """Whatever has not reported by now is not a pass."""
        stopped = self._failed and not cut_short
        self.run.cut_short = "" if stopped else cut_short or ("pytest stopped early" if self._unfinished() else "")
        detail = "The run stopped at an earlier failure." if stopped else "The run ended before this could finish."
        self._advance_to(len(self.run.plans), "blocked", detail)
        self._save()
        write_reports(self.run, self.folder)
        folder = os.path.relpath(self.folder.path)
        self._show(terminal.closing_lines(self.run, folder))
        return self.run

    def _unfinished(self) -> bool:
        uncollected = any(index not in self._waiting for index in self.remaining)
        return uncollected or any(node in self._waiting[step] for step, node in self._chosen)

    def _blocker(self, index: int) -> str:
        required = requirements(self._agenda.steps[index].plan)
        if self._agenda.options.strict and self._failed:
            return f"--strict stops at the first failure, which was in {next(iter(self._failed.values())).plan}."
        for earlier, check in (self._failed | self._spoiled).items():
            if self._agenda.steps[earlier].plan in required:
                return f"It requires {check.plan}, which failed: {check.name}"
        return ""

    def _advance_to(self, index: int, reason: SkipReason = "pending", detail: str = "pytest did not run it.") -> None:
        while self.step < index:
            self._close_step(reason, detail)
            self.step += 1
            if self.step < len(self.run.plans):
                self._show(terminal.plan_lines(self.run.plans[self.step]))
                if self.step in self._settled:
                    self._waiting[self.step] = {}
                    self._add(self._settled[self.step])
                elif self.step not in self._waiting:
                    self._waiting[self.step] = {"": self._placeholder(self.step, "skip", reason, detail)}
        if time.monotonic() - self._saved > _SAVE_EVERY_SECONDS:
            self._save()

    def _close_step(self, reason: SkipReason, detail: str) -> None:
        waiting = self._waiting.get(self.step, {})
        for node, check in waiting.items():
            if (self.step, node) in self._chosen:
                check = msgspec.structs.replace(check, reason=reason, detail=detail)
            self._add(check)
        waiting.clear()

    def _placeholder(self, index: int, outcome: Outcome, reason: SkipReason | None, detail: str) -> Check:
        plan = self._agenda.steps[index].plan
        name, advisory = plan.title or plan.name, plan.declared.advisory
        return Check(name=name, outcome=outcome, reason=reason, detail=detail, advisory=advisory)

    def _add(self, check: Check, *, logged: bool = False) -> None:
        plan = self.run.plans[self.step]
        check.plan, check.step = plan.name, self.step
        check.name = showable(check.name, NAME_CHARACTERS)
        check.detail = showable(check.detail, DETAIL_CHARACTERS)
        check.verdicts = [_showable(verdict) for verdict in check.verdicts]
        self.run.checks.append(check)
        if check.failed:
            self._failed.setdefault(self.step, check)
        elif (
            check.outcome in ("fail", "error")
            and plan.destructive
            and self._agenda.steps[self.step].plan.declared.advisory
        ):
            self._spoiled.setdefault(self.step, check)
        if not logged:
            self.folder.log_check(check)
        self._show(terminal.check_lines(check, plan.path))

    def _save(self) -> None:
        run = self.run
        run.verdict, run.exit, run.why = conclude(
            run.checks, must_decide=lambda check: run.plans[check.step].must_decide, cut_short=run.cut_short
        )
        self._saved = time.monotonic()
        run.seconds = round(self._saved - self._clock, 3)
        self.folder.save(run)


def _showable(part: _Part) -> _Part:
    """Outcomes and other fixed words stay as they are, whatever a secret is."""
    fields = msgspec.structs.asdict(part)
    fixed = {name: fields.pop(name) for name in ("outcome", "comparison") if name in fields}
    return type(part)(**{name: showable_values(value) for name, value in fields.items()}, **fixed)
