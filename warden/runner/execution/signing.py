"""Applies a project's sign-offs to a run's checks as they finish, in every mode of running."""

from collections.abc import Sequence
from functools import cache
from typing import Any

from warden.config.project import Project
from warden.config.redaction import showable_values
from warden.outcomes import SetupError, WardenError
from warden.record.ids import WHOLE_PLAN, check_id
from warden.record.model import Check
from warden.record.signoffs.entries import Manual
from warden.record.signoffs.file import Signoffs, read_signoffs
from warden.record.signoffs.findings import gold_of
from warden.record.signoffs.offer import approve_command
from warden.record.signoffs.standing import sign
from warden.runner.plans.plan_file import PlanFile
from warden.runner.plans.schedule import Schedule, Step
from warden.text import now, one_line, truncated_list, visible


@cache
def project_signoffs(project: Project) -> Signoffs:
    """Read the sign-offs once for a run, so that nothing a plan does to the file counts in that run."""
    return read_signoffs(project.root)


def check_signoffs(schedule: Schedule) -> None:
    """Check the sign-offs before any plan runs, as `refuse_unknown_plans` does."""
    refuse_unknown_plans(schedule.project, [*(step.plan for step in schedule.steps), *schedule.not_selected])


def refuse_unknown_plans(project: Project, plans: Sequence[PlanFile]) -> None:
    """Read the sign-offs, and check that each is for one of the project's plans.

    Raises:
        SetupError: If the file is malformed, or an entry names a plan that the project lacks.
    """
    names = {visible(plan.full_name) for plan in plans}
    for (path, id), place in project_signoffs(project).places.items():
        name, separator, _ = id.partition("::")
        if not (separator and ((project.root / path).is_file() if path else name in names)):
            problem = f"there is no plan {one_line(path or name)}" if separator else "an id is PLAN::CHECK"
            raise SetupError(f"{place}: {one_line(id)} names no check: {problem}.", remedy=_mend(name, sorted(names)))


class Signer:
    """Signs the checks of some steps of a run."""

    def __init__(self, schedule: Schedule) -> None:
        check_signoffs(schedule)  # bare pytest has no earlier chance to
        self._project = schedule.project
        self._signoffs = project_signoffs(schedule.project)
        self._today = now()[:10]
        self._gold: dict[int, dict[str, Any]] = {}  # by place in the record
        self._files: dict[int, dict[str, str]] = {}  # by step

    def note_evidence(self, place: int, summary: dict[str, Any]) -> None:
        """Remember which gold a summary was measured on."""
        self._gold[place] = {"gold": summary.get("gold")}

    def sign(self, check: Check, step: Step) -> None:
        """Complete a manual criterion, and put the check's sign-offs beside it. The check must have its id."""
        if check.manual:
            self._complete_manual(check, step)
        key = _outside_path(step), check.id
        approval, waiver = self._signoffs.approvals.get(key), self._signoffs.waivers.get(key)
        gold = gold_of(self._gold.get(place, {}) for place in check.evidence) if waiver else []
        sign(check, approval, waiver, gold, self._today)
        for entry in filter(None, (check.approval, check.waiver)):
            entry.by, entry.reason, entry.lapsed = showable_values([entry.by, entry.reason, entry.lapsed])

    def unmatched(self, step: Step, checks: Sequence[Check]) -> Check | None:
        """Return an error if a sign-off names a check that this finished step does not have."""
        ids, name = {check.id for check in checks}, visible(step.plan.full_name)
        # A plan that could not be read has no list of its checks, and nor has a script that did not pass throughout.
        stopped = bool(step.plan.script) and any(
            check.outcome != "pass" and check.standing == "binding" and not check.manual for check in checks
        )
        if stopped or check_id(name, WHOLE_PLAN) in ids:
            return None
        # These are checks only when a plan is left out, or a contract is run with --base.
        sometimes = {check_id(name, key) for key in (WHOLE_PLAN, *(("scope", "request") if step.plan.contract else ()))}
        lines = [
            f"{place}: {id} names no check of this plan. {_mend(id, sorted(ids))}"
            for (path, id), place in self._signoffs.places.items()
            if path == _outside_path(step) and id.startswith(f"{name}::") and id not in ids and id not in sometimes
        ]
        if not lines:
            return None
        return Check(id="sign-offs", name="Each sign-off names a check", outcome="error", detail="\n".join(lines))

    def _complete_manual(self, check: Check, step: Step) -> None:
        from warden.runner.execution.scope_files import hash_scope

        assert check.manual
        try:
            if step.index not in self._files:
                hashes = hash_scope(self._project, step.plan)
                self._files[step.index] = {visible(path): digest for path, digest in hashes.items()}
        except WardenError as error:
            check.outcome, check.reason, check.detail = "error", None, showable_values(str(error))
            return
        check.manual = Manual(criterion=showable_values(check.manual.criterion), files=self._files[step.index])
        if check.label == "pending":
            check.detail = f"{check.detail}\nIt needs a person's sign-off: {approve_command(check)}".strip()


def _outside_path(step: Step) -> str:
    return step.entry.path if step.entry.outside else ""


def _mend(given: str, known: list[str]) -> str:
    from difflib import get_close_matches

    near = get_close_matches(given, known[:5000], cutoff=0.75)
    return f"Correct it, or delete the entry.{f' The nearest: {truncated_list(near)}.' if near else ''}"
