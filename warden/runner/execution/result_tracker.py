"""Turns pytest's events into facts that are fit to store, and accounts for every check that never reported."""

import re
from collections import deque
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeVar

import msgspec

from warden.config.redaction import keep_secret, redact, showable, showable_values
from warden.config.sealed_words import keep_sealed
from warden.core.assertions import Assertion
from warden.outcomes import Outcome, SkipReason
from warden.record.ids import StepIds, check_id
from warden.record.model import Check, PlanEntry
from warden.runner import events
from warden.runner.execution.signing import Signer
from warden.runner.plans.order import requirements
from warden.runner.plans.schedule import Schedule, Step
from warden.text import shortened, visible

DETAIL_CHARACTERS = 20_000
NAME_CHARACTERS = 500
ASSERTION_CHARACTERS = 200  # for each of its subject, have and want
_FUNCTION = re.compile(r"\w+(?:::\w+)*(?=\[|$)")  # with its classes, and without its parameters
_Part = TypeVar("_Part", bound=msgspec.Struct)


class ResultTracker:
    """For some steps of a run. Every fact that it hands to `write` is redacted.

    `blockers` holds, by step, the failed checks of requirements that ran in another process.
    """

    def __init__(
        self,
        schedule: Schedule,
        steps: Sequence[int],
        write: Callable[[events.Fact], Any],
        blockers: Mapping[int, Check] | None = None,
    ) -> None:
        self._schedule = schedule
        self._write = write
        self._coming = deque(steps)
        self._step = -1  # the one that is running; those before it are accounted for
        self._ids = StepIds()
        self._signer = Signer(schedule)
        self._added: list[Check] = []  # in the step that is running
        self._importing: int | None = None
        self._waiting: dict[int, dict[str, Check]] = {}
        self._chosen: dict[tuple[int, str], None] = {}
        self._settled: dict[int, Check] = {}  # plans that took pytest down before they began
        self._failed: dict[int, Check] = {}
        self._blockers = dict(blockers or {})  # by step, the first check that blocks the plans which require it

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
            case events.ItemFinished():
                self._waiting[self._step].pop(event.node, None)
                if event.check:
                    self._add(event.check)
            case events.Asserted():
                self._add(event.check, logged=event.logged)
            case events.Observed():
                self._write(event._replace(observation=showable_fields(event.observation)))
            case events.Measured():
                place = self._write(events.Measured(summary := showable_values(event.summary)))
                self._signer.note_evidence(place, summary)
                return place
            case events.Signing():
                return self._completed(msgspec.structs.replace(event.check), check_id)
            case events.Metrics():
                self._write(events.Metrics(showable_values(event.name), showable_values(event.values)))
            case events.Working():
                self._write(events.Working(showable_values(event.text)))
            case events.Secret():
                keep_secret(event.value)
            case events.Sealed():
                keep_sealed(event.values)
            case events.Versions():
                self._write(events.Versions(showable_values(event.versions)))
            case events.Read():
                inputs = [name for name in event.inputs if redact(name) == name]
                unseen = event.unseen if inputs == event.inputs else "reads a file whose name holds a secret"
                self._write(event._replace(inputs=inputs, unseen=showable_values(unseen)))
            case events.WhichRun() | events.Printed() | events.Idle():
                return self._write(event)
        return None

    @property
    def remaining(self) -> list[int]:
        """The steps that have not begun."""
        if self._schedule.options.strict and self._failed:
            return []
        return [index for index in self._coming if index not in self._settled]

    def crashed(self, detail: str) -> bool:
        """Blame the plan that was being imported, or else the check that was running. False if it was neither."""
        if self._importing is not None:
            self._settled[self._importing] = whole_plan(self._schedule.steps[self._importing], "error", None, detail)
            self._importing = None
            return True
        waiting = self._waiting.get(self._step, {})
        running = next((node for step, node in self._chosen if step == self._step and node in waiting), None)
        if running:
            self._add(msgspec.structs.replace(waiting.pop(running), outcome="error", reason=None, detail=detail))
            self._close_step("blocked", "An earlier check of this plan stopped it.")
        else:
            if self._step < 0:
                self._advance_to(self._coming[0], "blocked", "pytest did not get this far.")
            self._add(Check(id="pytest", name="pytest runs the plans", outcome="error", detail=detail))
        return bool(running)

    def close(self, cut_short: str = "") -> str:
        """Close every step that is still open.

        Whatever has not reported by now is not a pass. Returns why the run was cut short, if it was.
        """
        stopped = self._failed and not cut_short
        why = "" if stopped else cut_short or ("pytest stopped early" if self._unfinished() else "")
        detail = "The run stopped at an earlier failure." if stopped else "The run ended before this could finish."
        self._advance_to(len(self._schedule.steps), "blocked", detail)
        self._close_step("blocked", detail)
        return why

    def _unfinished(self) -> bool:
        uncollected = any(index not in self._waiting for index in self.remaining)
        return uncollected or any(node in self._waiting[step] for step, node in self._chosen)

    def _blocker(self, index: int) -> str:
        required = requirements(self._schedule.steps[index].plan)
        if self._schedule.options.strict and self._failed:
            return f"--strict stops at the first failure, which was in {next(iter(self._failed.values())).plan}."
        for earlier, check in self._blockers.items():
            if self._schedule.steps[earlier].plan in required:
                return f"It requires {check.plan}, which failed: {check.name}"
        return ""

    def _advance_to(self, index: int, reason: SkipReason = "pending", detail: str = "pytest did not run it.") -> None:
        while self._coming and self._coming[0] <= index:
            self._close_step(reason, detail)
            step = self._step = self._coming.popleft()
            self._ids = StepIds()
            self._write(events.Beginning(step))
            if step in self._settled:
                self._waiting[step] = {}
                self._add(self._settled[step])
            elif step not in self._waiting:
                self._waiting[step] = {"": whole_plan(self._schedule.steps[step], "skip", reason, detail)}

    def _close_step(self, reason: SkipReason, detail: str) -> None:
        waiting = self._waiting.get(self._step, {})
        for node, check in waiting.items():
            if (self._step, node) in self._chosen:
                check = msgspec.structs.replace(check, reason=reason, detail=detail)
            self._add(check)
        waiting.clear()
        added, self._added = self._added, []
        if added and (error := self._signer.unmatched(self._schedule.steps[self._step], added)):
            self._write(events.Asserted(self._completed(error, self._ids.take)))

    def _completed(self, check: Check, identify: Callable[[str, str], str]) -> Check:
        """Give a check its place and id, redact it, and apply its sign-offs."""
        plan = self._schedule.steps[self._step].plan
        check.plan, check.step = visible(plan.name), self._step
        # Until here, an id holds only the key. A markdown plan's result has none, and goes by its name.
        plan_name = visible(plan.full_name)
        key = (check.id or check.name).removeprefix(f"{plan_name}::")
        # Sign-offs and comparisons rest on ids, so a function's name stays whatever this machine masks.
        function = found[0] if check.id and not plan.script and (found := _FUNCTION.match(key)) else ""
        rest = visible(shortened(redact(key.removeprefix(function)), DETAIL_CHARACTERS))
        check.id = identify(plan_name, function + rest)
        kept = function if check.name == key else ""
        check.name = kept + showable(check.name.removeprefix(kept), NAME_CHARACTERS)
        check.assertions = [_showable_assertion(assertion) for assertion in check.assertions]
        check.detail = showable(check.detail, DETAIL_CHARACTERS)
        check.verdicts = [showable_fields(verdict) for verdict in check.verdicts]
        self._signer.sign(check, self._schedule.steps[self._step])
        return check

    def _add(self, check: Check, *, logged: bool = False) -> None:
        self._added.append(self._completed(check, self._ids.take))
        if check.failed:
            self._failed.setdefault(self._step, check)
        if blocks_dependents(check, self._schedule.steps[self._step]):
            self._blockers.setdefault(self._step, check)
        self._write(events.Asserted(check, logged))


def blocks_dependents(check: Check, step: Step) -> bool:
    """Return whether this check of `step` blocks the plans that require it.

    An advisory plan's failure does so only if the plan writes, since what it wrote may then be incomplete.
    """
    declared = step.plan.declared
    return check.failed or (check.outcome in ("fail", "error") and declared.advisory and declared.needs_write_access)


def whole_plan(step: Step, outcome: Outcome, reason: SkipReason | None, detail: str) -> Check:
    """One check, for a plan whose own checks are unknown."""
    plan = step.plan
    check = Check(plan=plan.name, name=plan.title or plan.name, outcome=outcome, reason=reason, detail=detail)
    check.id, check.step, check.advisory = check_id(plan.full_name), step.index, plan.declared.advisory
    return showable_fields(check)


def _showable_assertion(assertion: Assertion) -> Assertion:
    fields = {name: showable(getattr(assertion, name), ASSERTION_CHARACTERS) for name in ("subject", "have", "want")}
    return msgspec.structs.replace(assertion, **fields)


def showable_entry(entry: PlanEntry) -> PlanEntry:
    """Return a copy with its prose redacted. Plans' names and paths stay, so that they are alike on every machine."""
    names = {"name": visible(entry.name), "path": visible(entry.path), "requires": [*map(visible, entry.requires)]}
    return msgspec.structs.replace(showable_fields(entry), **names)


def showable_fields(part: _Part) -> _Part:
    """Return a copy with its texts redacted.

    Outcomes and other fixed words stay as they are, whatever a secret is. So does a plan's name.
    """
    fields = msgspec.structs.asdict(part)
    fixed = {name: fields.pop(name) for name in ("outcome", "reason", "comparison") if name in fields}
    names = {name: visible(fields.pop(name)) for name in ("plan", "id") if name in fields}
    return type(part)(**{name: showable_values(value) for name, value in fields.items()}, **fixed, **names)
