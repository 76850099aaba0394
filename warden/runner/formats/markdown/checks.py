"""Turns what a markdown plan records and prints into checks."""

import re
from collections import Counter, deque
from collections.abc import Callable
from typing import Any

import msgspec

from warden.config.redaction import keep_if_secret, keep_secret, redact
from warden.core.assertions import Assertion
from warden.core.fingerprints import of_message
from warden.core.private_values import without_private
from warden.outcomes import Outcome, SkipReason
from warden.probes.script_watch import IF_MEANT, UNREADABLE
from warden.record.conclusion import conclude
from warden.record.model import Check, Observation
from warden.record.signoffs.entries import Manual
from warden.runner import events
from warden.runner.formats.markdown.result_file import ResultLine
from warden.runner.formats.markdown.watch import PlanWatch
from warden.runner.plans.schedule import Step

_STATUSES: dict[str, tuple[Outcome, SkipReason | None]] = {
    "pass": ("pass", None),
    "fail": ("fail", None),
    "skip": ("skip", "pending"),
    "manual": ("skip", "pending"),
    "unavailable": ("skip", "unavailable"),
    "underpowered": ("underpowered", None),
}
_PRINTED_RESULT = re.compile(r"WARDEN_RESULT (pass|fail|skip) (\S*) ?(.*)")
_OWN_COUNT = re.compile(r"(\d{1,9}) passed\b.{0,20}?\b(\d{1,9}) failed(?:\b.{0,20}?\b(\d{1,9}) skipped)?")
_BASH_SAYS = re.compile(r": line (\d{1,9}): (.*)")
# After these, bash drops a command, or takes a comparison for false, and goes on.
_TROUBLE = re.compile(
    r"unbound variable$|syntax error|unexpected EOF while|division by 0|bad substitution$"
    r"|[^:\s]: integer (expression )?expected$"
    r"|/\.?lib(-\w+)?/[^/]+: No such file or directory$"
)
_EXEC = re.compile(r"(^|[;&|])\s*exec\s+[^\s<>0-9{]")
_CANNOT_RUN = re.compile(r"([^:]*/[^:]*): (No such file or directory|Permission denied|cannot execute.*)")
_CHECKS_NOTHING = re.compile(r"\s*(#.*|(fi|else|esac|;;|}|exit\b[^;&|]*|echo\b(?!.*WARDEN_)[^;&|]*)\s*)?")


class Results:
    """Builds the checks of one markdown plan as it runs."""

    def __init__(self, step: Step, watch: PlanWatch, send: events.Send, answers: Callable[[str], bool]) -> None:
        self.checks: list[Check] = []
        self._watch = watch
        self._step = step
        self._script = step.plan.script
        self._source = "\n".join(step.plan.script)
        self._send = send
        self._answers = answers  # whether the database at this URL does
        self._entries: deque[ResultLine] = deque()
        self._handled = 0
        self._unprinted: Counter[str] = Counter()  # the result lines that recorded results have yet to print
        self._last_lines: deque[str] = deque(maxlen=10)
        self._errors: set[tuple[int, str]] = set()
        self._ending: ResultLine | None = None  # its last line, or its own `exit`
        self._last_trouble = 0  # the line that bash last complained of, or at which `set -e` struck
        self._scored_exit = 0  # of `warden score`, if that was the last thing recorded

    def take(self, entries: list[bytes], printed: list[str]) -> None:
        """A result is recorded before it is printed, so read the log first and the entries second.

        An entry whose line has not come waits for the next call, as earlier output may still be on its way.
        """
        due = self._handled + len(self._entries)
        for entry in map(ResultLine.read, entries):
            self._entries.append(entry)
            if entry.kind == "result":
                self._unprinted[_result_line(entry)] += 1
        for line in printed:
            self._last_lines.append(line)
            if line.startswith("WARDEN_RESULT ") and (result := _PRINTED_RESULT.match(line)):
                self._printed_result(line.rstrip(), result)
            elif ": " in line and _is_own_output(line):
                self._watch.printed(line)
                self._printed_complaint(line)
        while self._handled < due:
            self._recorded(self._entries.popleft())

    def ended(self, status: int) -> None:
        if (missing := self._watch.missing) and not self._errors:
            self._error(missing.line, "A command on this line was not found. Correct its name, or look for it first.")
        if not self.checks:
            self._take_own_count()
        self._judge_status(status)
        outcomes = {check.outcome for check in self.checks}
        if "pass" in outcomes and not outcomes & {"fail", "error"} and (failure := self._watch.failure_at_end()):
            self._error(failure.line, f"{failure}, and the plan did not look at that. {IF_MEANT}")
        if not self.checks:
            self._error(0, "This plan asserted nothing. Call warden_pass or warden_fail.")
        if self._watch.is_unreadable and not any(check.outcome in ("fail", "error") for check in self.checks):
            self._error(0, f"{UNREADABLE}.")

    def _take_own_count(self) -> None:
        """Record results from the plan's own closing line, such as "3 passed, 1 failed"."""
        if count := next(filter(None, map(_OWN_COUNT.search, reversed(self._last_lines))), None):
            passed, failed, skipped = map(int, count.groups("0"))
            if passed or failed:
                self._result("fail" if failed else "pass", "The plan's own count", count[0], 0)
            if skipped:
                self._result("skip", "The plan's own count of skips", count[0], 0)

    def _judge_status(self, status: int) -> None:
        if self._ending is None:
            replaced_itself = status == 0 and any(map(_EXEC.search, self._script))
            explained = self._errors and self._last_trouble
            if not (replaced_itself or explained):
                how = f"was killed by signal {-status}" if status < 0 else f"stopped early, with status {status}"
                self._stopped(self._last_trouble, how)
            return
        recorded, by_exit, *_ = self._ending.fields
        if by_exit:
            self._judge_early_exit(self._ending.line)
        own = str(status) if recorded == "0" else recorded
        # A plan that failed may say so by its status too, as may the `warden score` that it ends with.
        only_passed = {check.outcome for check in self.checks} == {"pass"}
        if by_exit and own == "0" and only_passed and self._watch.lost_checks.are_after_exit(self._ending.line):
            self._error(self._ending.line, "The script exits before its later checks. Say why with warden_skip.")
        if own in ("0", "") or any(check.outcome in ("fail", "error") for check in self.checks):
            return
        if by_exit or own != str(self._scored_exit):
            last_code = max(number for number, code in enumerate(self._script, 1) if code.strip())
            self._stopped(self._ending.line if by_exit else last_code, f"ended with status {own}")

    def _judge_early_exit(self, line: int) -> None:
        """Record an error if a script exits early after a waived failure.

        A script may stop at a failure, but a waiver of that failure must not excuse the checks that follow it.
        """
        if all(map(_CHECKS_NOTHING.fullmatch, self._script[line:])):
            return
        failures = [self._send(events.Signing(check)) for check in self.checks if check.outcome == "fail"]
        if any(check.standing == "waived" for check in failures) and not any(check.failed for check in failures):
            self._error(line, "The script exits after a waived failure, so the rest of it is untested. Let it go on.")

    def _stopped(self, line: int, how: str) -> None:
        self._error(line, "\n".join([f"The script {how}.", *filter(_is_own_output, self._last_lines)]))

    def _recorded(self, entry: ResultLine) -> None:
        self._handled += 1
        first, second, third, fourth, fifth, *_ = entry.fields
        if entry.kind in ("result", "query"):
            self._scored_exit = 0
        match entry.kind:
            case "result" if first in _STATUSES:
                down = first == "skip" and not self._answers(fourth)
                detail = f"{third}\nThe database does not answer.".strip() if down else third
                self._result("unavailable" if down else first, second, detail, entry.line, logged=bool(fifth))
            case "observation":
                seen = Observation(
                    plan=self._step.plan.name, name=first, value=second, note=third, step=self._step.index
                )
                self._send(events.Observed(seen, logged=bool(fourth)))
            case "checks":
                self._landed(first, entry.line)
            case "variable":
                keep_if_secret(first, second)
            case "secret":
                keep_secret(first)
            case "query":
                self._watch.queried(entry.line, second, int(first))
            case "status":
                self._watch.ended(int(first), int(second))
            case "unknown":
                self._unknown(first, entry.line)
            case "error":
                self._error(entry.line, first)
            case "ended":
                self._ending = self._ending or entry
                self._watch.has_ended = True
            case "stopped":
                self._last_trouble = int(first)
            case _:
                self._error(0, "A result was torn, as when background jobs report long details at the same moment.")

    def _printed_result(self, line: str, result: re.Match[str]) -> None:
        if self._unprinted[line] <= 0:
            self._result(result[1], result[2], result[3], 0)
            return
        self._unprinted[line] -= 1
        while self._entries:  # up to its own entry, to keep the order
            self._recorded(entry := self._entries.popleft())
            if entry.kind == "result" and _result_line(entry) == line:
                break

    def _printed_complaint(self, line: str) -> None:
        says = _BASH_SAYS.search(line)
        own = says if says and line.startswith(self._step.entry.path) else None
        number, complaint = (int(own[1]), own[2]) if own else (0, line)
        if own:
            self._last_trouble = number
        if line.endswith(": Argument list too long"):
            advice = "Pass that much data in a file or a pipe, or use warden score."
            self._entries.append(ResultLine.of(number, "error", f"{complaint}\n{advice}"))
        elif own and _TROUBLE.search(line):
            self._entries.append(ResultLine.of(number, "error", complaint))
        elif says and (unknown := re.fullmatch(r"(.+): command not found", says[2])):
            if own or _is_ours(unknown[1]):
                self._entries.append(ResultLine.of(number, "unknown", unknown[1]))
        elif own and (program := _CANNOT_RUN.fullmatch(complaint)) and self._runs(number, program[1]):
            self._entries.append(
                ResultLine.of(number, "error", f"{complaint}. Correct the path, or make it executable.")
            )

    def _runs(self, number: int, path: str) -> bool:
        """Whether a line runs this file. bash says the same of one that is sourced or redirected."""
        code = "".join(self._script[number - 1 : number])
        name = re.escape(path.rpartition("/")[2])
        return not re.search(rf"(^|[\s;&|(])(source|\.)\s|[<>]\s*[^\s(]*({name}|\$)", code)

    def _result(self, status: str, name: str, detail: str, line: int, *, logged: bool = False) -> None:
        outcome, reason = _STATUSES[status]
        check = Check(name=name or "(unnamed)", outcome=outcome, reason=reason, detail=detail)
        if status == "manual":
            check.manual = Manual(criterion=" ".join(f"{check.name} {detail}".split()))
        if outcome in ("pass", "fail"):
            check.detail = self._screened(detail)
            made = Assertion(subject=check.name, have=check.detail, held=outcome == "pass", line=line or None)
            if not made.held and check.detail != detail:  # so that a waiver covers no other rows
                made.fingerprints = of_message(detail)
            check.assertions = [made]
        self._add(check, line, logged)
        self._judge_failures(outcome)

    def _screened(self, detail: str) -> str:
        """A detail often holds a query's result. What the script spells out stays."""
        return without_private(redact(detail), self._source) if detail not in self._source else detail

    def _judge_failures(self, outcome: str) -> None:
        if (failure := self._watch.failure_before(outcome)) and outcome == "pass" and not self._errors:
            self._error(failure.line, f"{failure}, so the pass after it proves nothing. {IF_MEANT}")

    def _landed(self, document: str, line: int) -> None:
        try:
            checks, evidence = msgspec.json.decode(document, type=tuple[list[Check], list[dict[str, Any]]])
        except msgspec.DecodeError:
            self._error(line, "The checks of a warden command could not be read. Is it another version of Warden?")
            return
        places = [self._send(events.Measured(summary)) for summary in evidence]
        for check in checks:
            check.evidence = [places[place] for place in check.evidence] or places
            self._add(check, line)
        self._scored_exit = conclude(checks).exit
        self._judge_failures("pass" if all(check.outcome == "pass" for check in checks) else "fail")

    def _unknown(self, name: str, line: int) -> None:
        remedy = "source its file from $WARDEN_LIB" if _is_ours(name) else "install it, or look with `command -v`"
        self._error(line, f"{name}: command not found. Correct its spelling, or {remedy}.")

    def _error(self, line: int, detail: str) -> None:
        if (line, detail) not in self._errors:
            self._errors.add((line, detail))
            self._add(Check(id="script", name="The plan runs soundly to its end", outcome="error", detail=detail), line)

    def _add(self, check: Check, line: int, logged: bool = False) -> None:
        check.line, check.advisory = line or None, check.advisory or self._step.plan.declared.advisory
        self.checks.append(check)
        self._send(events.Asserted(msgspec.structs.replace(check), logged))


def _result_line(entry: ResultLine) -> str:
    status, name, detail, *_ = entry.fields
    printed = status if status in ("pass", "fail") else "skip"
    return f"WARDEN_RESULT {printed} {name} {detail}".partition("\n")[0].rstrip()


def _is_ours(command: str) -> bool:
    return command.startswith(("warden_", "_warden_"))


def _is_own_output(line: str) -> bool:
    return not line.startswith(("WARDEN_RESULT ", "  ok  ", "  FAIL ", "  skip ", "  obs  "))
