"""Turns pgTAP's tests into checks."""

import re
from collections.abc import Iterator
from textwrap import dedent

from warden.core.assertions import Assertion
from warden.core.fingerprints import of_message
from warden.record.model import Check
from warden.runner.formats.pgtap.diagnostics import without_rows
from warden.runner.formats.pgtap.tap import TapStream, TapTest

# pgTAP's own restatements of what the check already shows
_RESTATEMENT = re.compile(r"(?m)^(Failed (\(TODO\) )?test \d+|Looks like you (failed|planned) \d+).*\n?")


def checks_of(stream: TapStream, source: str = "", within: str = "") -> Iterator[Check]:
    """Yield a check for each test. A function that `runtests` ran gives one for each of its own tests.

    Of the rows that a failure quotes, only the cells that stand in `source`, the text of the file, are kept.
    """
    for test in stream.tests:
        name = f"{within}{test.description or f'test {test.number}'}"
        if test.subtests is None or test.directive:
            yield _check(test, name, source)
            continue
        inner = list(checks_of(test.subtests, source, f"{name}: "))
        yield from inner
        if test.subtests.problems or not (test.is_ok or any(check.outcome == "fail" for check in inner)):
            said = without_rows("\n".join(test.subtests.comments), source) or "\n".join(test.subtests.problems)
            yield Check(name=name, outcome="error", detail=said, line=test.line)
        elif not inner:
            yield (
                _check(test, name, source) if not test.is_ok else _pending(name, test.subtests.skipped or "", test.line)
            )


def _check(test: TapTest, name: str, source: str) -> Check:
    whole = dedent(_RESTATEMENT.sub("", "\n".join(test.comments))).strip()
    said = without_rows(whole, source)
    found = None if test.is_ok or said == whole else of_message(whole)  # so that a waiver tells the rows apart
    if test.directive == "TODO":
        state = "It passes now, so take the TODO away." if test.is_ok else said
        return _pending(name, f"TODO: {test.reason}\n{state}", test.line)
    if test.directive == "SKIP" and test.is_ok:
        return _pending(name, f"Skipped: {test.reason or 'no reason given'}", test.line)
    have, want = (line[1] if (line := re.search(rf"(?m)^ *{key}: (.*)", said)) else "" for key in ("have", "want"))
    if test.is_ok or not (have or want):
        have, want = "ok" if test.is_ok else "not ok", "ok"
    return Check(
        name=name,
        outcome="pass" if test.is_ok else "fail",
        detail="" if test.is_ok else said or "pgTAP found it false.",
        line=test.line,
        assertions=[Assertion(subject=name, have=have, want=want, held=test.is_ok, line=test.line, fingerprints=found)],
    )


def _pending(name: str, detail: str, line: int | None) -> Check:
    return Check(name=name, outcome="skip", reason="pending", detail=detail.strip(), line=line)
