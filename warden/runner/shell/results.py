"""Turns what a markdown plan records and prints into checks."""

import re
from collections import Counter, deque
from collections.abc import Callable
from typing import Any

import msgspec

from warden.config.redaction import keep_if_secret
from warden.outcomes import Outcome, SkipReason
from warden.record.conclusion import conclude
from warden.record.model import Check, Observation
from warden.runner import events
from warden.runner.agenda import Step
from warden.runner.shell.entries import Entry

_STATUSES: dict[str, tuple[Outcome, SkipReason | None]] = {
    "pass": ("pass", None),
    "fail": ("fail", None),
    "skip": ("skip", "pending"),
    "unavailable": ("skip", "unavailable"),
    "underpowered": ("underpowered", None),
}
_PRINTED_RESULT = re.compile(r"WARDEN_RESULT (pass|fail|skip) (\S*) ?(.*)")
_OWN_COUNT = re.compile(r"(\d{1,9}) passed\b.{0,20}?\b(\d{1,9}) failed(?:\b.{0,20}?\b(\d{1,9}) skipped)?")
_BASH_SAYS = re.compile(r": line (\d{1,9}): (.*)")
_TROUBLE = re.compile(
    r"unbound variable$|syntax error near|syntax error: unexpected|unexpected EOF while|Argument list too"
)
_TESTS_STATUS = re.compile(r"\$\?|^\s*(if|elif|while|until)\s+(!\s*)?(\w+=|warden_psql_)|^[^\[]*warden_psql_[^\[]*\|\|")


class Results:
    def __init__(self, step: Step, script: list[str], send: events.Send, answers: Callable[[str], bool]) -> None:
        self.checks: list[Check] = []
        self._step = step
        self._script = script
        self._send = send
        self._answers = answers  # whether the database at this URL does
        self._entries: deque[Entry] = deque()
        self._unprinted: Counter[str] = Counter()  # the result lines that recorded results have yet to print
        self._last_lines: deque[str] = deque(maxlen=10)
        self._errors: set[tuple[int, str]] = set()
        self._unanswered: Entry | None = None
        self._exit_line: int | None = None  # 0 if the script ran to its end; negative if `set -e` stopped it there
        self._complaint = 0  # the line of bash's latest message
        self._scored_exit = 0  # of `warden score`, if that was the last thing recorded

    def take(self, entries: list[bytes], printed: list[str]) -> None:
        """A result is recorded before it is printed, so read the log first and the entries second."""
        for entry in map(Entry.read, entries):
            self._entries.append(entry)
            if entry.kind == "result":
                self._unprinted[_result_line(entry)] += 1
        for line in printed:
            self._last_lines.append(line)
            if line.startswith("WARDEN_RESULT ") and (result := _PRINTED_RESULT.match(line)):
                self._printed_result(line.rstrip(), result)
            elif ": " in line:
                self._printed_complaint(line)
        while self._entries:
            self._recorded(self._entries.popleft())

    def ended(self, status: int) -> None:
        failed = any(check.outcome in ("fail", "error") for check in self.checks)
        if not self.checks and (count := next(filter(None, map(_OWN_COUNT.search, reversed(self._last_lines))), None)):
            passed, failed = int(count[1]) > 0, int(count[2]) > 0
            if passed or failed:
                self._result("fail" if failed else "pass", "The plan's own count", count[0], 0)
            if int(count[3] or 0):
                self._result("skip", "The plan's own count of skips", count[0], 0)
        # A plan that failed may say so by its status too. One that bash stopped has checks that never ran.
        stopped = self._exit_line is None or self._exit_line < 0
        expected = not stopped and (failed or (status == self._scored_exit and not self._exit_line))
        masked = not status and (self._exit_line or 0) < 0  # by its own `trap 'exit 0' EXIT`
        if (masked or (status and not expected)) and not (self._errors and self._complaint):
            last_code = max(number for number, code in enumerate(self._script, 1) if code.strip())
            line = abs(self._exit_line or 0) or (self._complaint if stopped else last_code)
            how = f"was killed by signal {-status}" if status < 0 else f"ended with status {status}"
            how = "was stopped by `set -e`" if (self._exit_line or 0) < 0 else how
            self._error(line, "\n".join([f"The script {how}.", *filter(_is_own_output, self._last_lines)]))
        elif not self.checks:
            self._error(0, "This plan asserted nothing. Call warden_pass or warden_fail.")

    def _recorded(self, entry: Entry) -> None:
        first, second, third, fourth, fifth, *_ = entry.fields
        if entry.kind not in ("exit", "stopped"):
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
                if keep_if_secret(first, second):
                    self._send(events.Secret(first, second))
            case "unanswered":
                if not any(map(_TESTS_STATUS.search, self._script[max(entry.line - 1, 0) : entry.line + 1])):
                    self._unanswered = entry
            case "unknown":
                self._unknown(first, entry.line)
            case "error":
                self._error(entry.line, first)
            case "exit" | "stopped":  # the first says most: a later one is from the plan's EXIT trap
                if self._exit_line is None or (self._exit_line < 0 and entry.kind == "stopped"):
                    self._exit_line = entry.line if entry.kind == "exit" else -int(first)
            case _:
                self._error(0, "A result was torn, as when background jobs report long details at the same moment.")

    def _printed_result(self, line: str, result: re.Match[str]) -> None:
        if self._unprinted[line] <= 0:
            self._result(result[1], result[2], result[3], 0)
            return
        self._unprinted[line] -= 1
        if any(entry.kind == "result" and _result_line(entry) == line for entry in self._entries):
            while True:  # those before it first, to keep the order
                self._recorded(entry := self._entries.popleft())
                if entry.kind == "result" and _result_line(entry) == line:
                    break

    def _printed_complaint(self, line: str) -> None:
        says = _BASH_SAYS.search(line)
        own = says if says and line.startswith(self._step.entry.path) else None
        if own:
            self._complaint = int(own[1])
        if (own and _TROUBLE.search(line)) or line.endswith(": Argument list too long"):
            advice = "\nPass that much data in a file or a pipe, or use warden score." * line.endswith("too long")
            self._entries.append(
                Entry(int(own[1]) if own else 0, "error", [(own[2] if own else line) + advice, *[""] * 4])
            )
        elif says and (unknown := re.fullmatch(r"(warden_\w+): command not found", says[2])):
            self._entries.append(Entry(int(own[1]) if own else 0, "unknown", [unknown[1], *[""] * 4]))

    def _result(self, status: str, name: str, detail: str, line: int, *, logged: bool = False) -> None:
        outcome, reason = _STATUSES[status]
        doubt, self._unanswered = self._unanswered, None
        if doubt and outcome == "pass":
            outcome = "error"
            detail = f"This passed just after the query at line {doubt.line} failed, and bash reads no answer as 0: "
            detail += doubt.fields[0]
        self._add(Check(name=name or "(unnamed)", outcome=outcome, reason=reason, detail=detail), line, logged)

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

    def _unknown(self, name: str, line: int) -> None:
        self._error(line, f"{name}: command not found. Correct its spelling, or source its file from $WARDEN_LIB.")

    def _error(self, line: int, detail: str) -> None:
        if (line, detail) not in self._errors:
            self._errors.add((line, detail))
            self._add(Check(name="The plan runs soundly to its end", outcome="error", detail=detail), line)

    def _add(self, check: Check, line: int, logged: bool = False) -> None:
        check.line, check.advisory = line or None, check.advisory or self._step.plan.declared.advisory
        self.checks.append(check)
        self._send(events.Asserted(msgspec.structs.replace(check), logged))


def _result_line(entry: Entry) -> str:
    status, name, detail, *_ = entry.fields
    return f"WARDEN_RESULT {status if status in ('pass', 'fail') else 'skip'} {name} {detail}".partition("\n")[
        0
    ].rstrip()


def _is_own_output(line: str) -> bool:
    return not line.startswith(("WARDEN_RESULT ", "  ok  ", "  FAIL ", "  skip ", "  obs  "))
