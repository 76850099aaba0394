"""A contract as pytest's nodes: an item for each criterion, and two more under `--base`."""

import os
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import pytest

from warden.core import assertions, disclosure
from warden.core.manual import manual
from warden.outcomes import Pending, WardenError
from warden.probes.command import TimedOutCommand, run_to_end
from warden.probes.probe import brief
from warden.probes.psql_errors import STOP_AT_ERRORS, names_psql, sql_errors
from warden.probes.script_watch import IF_MEANT, watching
from warden.runner import events
from warden.runner.execution.check_outcome import TimedOut
from warden.runner.formats.contract.evidence import (
    evidence_of,
    expects_status,
    holds_alone,
    rival_answer,
    screened,
    write_evidence,
)
from warden.runner.formats.contract.scope import Scope
from warden.runner.formats.nodes import PlanItem, PlanNode
from warden.runner.plans.contract import Contract, Criterion, read_contract
from warden.runner.plans.git_history import Repository
from warden.text import pluralize, truncated_list

CHECK_SECONDS = 120


class _Item(PlanItem):
    def __init__(self, *, judge: Callable[[], str], **options: Any) -> None:
        super().__init__(**options)
        self._judge = judge

    def runtest(self) -> None:
        self.detail = self._judge()


class ContractFile(PlanNode):
    """The pytest collector of a contract."""

    def own_children(self) -> Iterator[pytest.Item]:
        contract, schedule = self.step.plan.contract, self.context.schedule
        assert contract
        first_lines = {criterion.number: criterion.line for criterion in reversed(contract.criteria)}
        for criterion in contract.criteria:
            line = criterion.problem[0] if criterion.problem else criterion.line
            judge = partial(self._judge, criterion)
            is_first = criterion.number is not None and first_lines[criterion.number] == criterion.line
            name = str(criterion.number) if is_first else f"line-{criterion.line}"
            yield _Item.from_parent(self, name=name, title=criterion.name, line=line, judge=judge)
        if schedule.options.base:
            title = f"scope: the changes since {schedule.options.base} are within FILE SCOPE"
            yield _Item.from_parent(self, name="scope", title=title, judge=partial(self._within_scope, contract))
            title = "request: the REQUEST is as it was first committed"
            yield _Item.from_parent(self, name="request", title=title, judge=partial(self._same_request, contract))

    def _judge(self, criterion: Criterion) -> str:
        if criterion.problem:
            raise WardenError(f"{self.step.entry.path}, line {criterion.problem[0]}: {criterion.problem[1]}")
        if criterion.abandoned:
            raise Pending(f"Abandoned: {criterion.abandoned}")
        if not criterion.command:
            manual(criterion.more_text)
            return ""
        command, expected = criterion.command, criterion.values["EXPECT"]
        environment = dict(os.environ)
        seconds = _seconds(environment.get("GATES_TIMEOUT", ""))
        try:
            with watching() as watch:
                script = os.fsdecode(watch.script(command).encode())
                status, output, _ = run_to_end(
                    ["bash", "-c", script], command, environment, seconds=seconds, merged=True
                )
                unseen = watch.unseen_failure(output)
                errors = sql_errors(output)[watch.psql_failures :] if names_psql(command) else []
        except (TimedOutCommand, TimedOut) as error:
            limit = self.step.seconds if isinstance(error, TimedOut) else seconds
            self._note(criterion, f"NOT-MET timeout={limit:g}s")
            raise
        allowed, is_cut = screened(output, criterion)
        print(f"$ {command}\n{allowed}")
        if is_cut:
            self.send(events.Withheld(output))
        status, found = (128 - status if status < 0 else status), holds_alone(expected, output)
        unexpected = (each for each, echo in watch.echoed if not expects_status(expected, each.status, echo))
        if found and not unseen and (failure := next(unexpected, None)):
            unseen = f"{failure}, which is printed, but is not what EXPECT asks for"
        if errors and found and not (status or unseen or any(holds_alone(expected, error) for error in errors)):
            self._note(criterion, evidence_of(status, found, allowed, "an SQL statement failed"))
            raise WardenError(
                f"An SQL statement failed, so the output of `{command}` proves nothing. The log has the error.",
                remedy=f"{STOP_AT_ERRORS} Correct the SQL. If the error is meant, EXPECT it.",
            )
        if found and not (status or unseen) and (rival := rival_answer(expected, output, command)):
            self._note(criterion, evidence_of(status, found, allowed, "the number is ambiguous"))
            raise WardenError(f"The output of `{command}` holds {expected}, but not as its answer.", remedy=rival)
        evidence = self._note(criterion, evidence_of(status, found, allowed, unseen))
        want = f"exit 0, and {expected} in the output"
        if status or unseen or not found:
            have = f"exit {status}, {brief(allowed.strip()) or 'no output'}"
            notes = [f"{unseen}. {IF_MEANT}"] if unseen and not status else []
            if not found and expected in output:
                notes.append("it is there only as part of a longer word or number")
            more = disclosure.advice_on(output) if is_cut else ""
            raise assertions.failed(f"`{command}`", have, want, note="; ".join(notes), more=more)
        assertions.held(f"`{command}`", want, want)
        return evidence

    def _note(self, criterion: Criterion, evidence: str) -> str:
        if self.context.schedule.options.write_evidence:
            write_evidence(self.path, criterion, evidence)
        return evidence

    def _within_scope(self, contract: Contract) -> str:
        schedule = self.context.schedule
        root, changed = schedule.changes[self.step.plan]
        ours = [self.path.resolve(), schedule.project.runs.resolve(), schedule.project.root / ".warden/logs"]
        scope = Scope(contract.scope)
        outside = [
            name for name in changed if not any(map((root / name).is_relative_to, ours)) and not scope.allows(name)
        ]
        if outside:
            have = f"{pluralize(len(outside), 'file')} outside it: {truncated_list(outside, shown=50)}"
            raise assertions.failed("FILE SCOPE", have, "none", mend="undo those changes, or have the scope widened")
        return assertions.held("FILE SCOPE", f"{pluralize(len(changed), 'changed file')}, none outside it", "none").have

    def _same_request(self, contract: Contract) -> str:
        commit, text = Repository(self.path.parent).first_version(self.path.resolve())
        first = read_contract(text.removeprefix("\ufeff").replace("\r\n", "\n").split("\n")).request
        if first != contract.request:
            was = f"{brief(first)} (in {commit[:12]})"
            mend = "restore it; a changed request gets a new contract"
            raise assertions.failed("REQUEST", brief(contract.request), "unchanged", was=was, mend=mend)
        if not first:
            raise Pending("The contract has no REQUEST to compare.")
        return assertions.held("REQUEST", f"unchanged since {commit[:12]}", "unchanged").have


def _seconds(setting: str) -> float:
    if setting and not (setting.isdecimal() and int(setting)):
        raise WardenError(f"GATES_TIMEOUT is {setting!r}. Give it a whole number of seconds.")
    return int(setting or CHECK_SECONDS)
