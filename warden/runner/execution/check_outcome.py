"""Decides a check's outcome from what it raised and measured."""

import re
import sys
import traceback
from contextlib import suppress
from pathlib import Path

import pytest

from warden.core.assertions import Assertion
from warden.core.disclosure import message_of, notes_of
from warden.outcomes import WORST_FIRST, Outcome, SkipReason, WardenError
from warden.record.model import Check
from warden.runner.execution.output import is_library
from warden.runner.execution.unreached import first_unreached

_SHOWN_FRAMES = 6


class TimedOut(BaseException):
    """Not an Exception, so that a plan's `except Exception` lets it through."""


def worsen(check: Check, outcome: Outcome, detail: str, reason: SkipReason | None = None) -> None:
    """Give a check this outcome if it is worse than the one that it has, and add to its detail."""
    if WORST_FIRST.index(reason or outcome) < WORST_FIRST.index(check.label):
        check.outcome, check.reason = outcome, reason
    if detail not in check.detail:
        check.detail = f"{check.detail}\n{detail}".strip()


def judge(check: Check, error: BaseException, plan: Path, root: Path) -> None:
    outcome, reason, detail = _classify(error)
    frames = _own_frames(error)
    if isinstance(error, pytest.fail.Exception) and outcome == "fail" and not frames:
        outcome = "error"  # this is how pytest itself reports a check that it can't run
    if lines := [frame.lineno for frame in frames if frame.filename == str(plan)]:
        check.line = lines[-1]
    if outcome == "error" and not isinstance(error, WardenError):
        for frame in frames[-_SHOWN_FRAMES:]:
            detail += f"\n  {frame.filename.removeprefix(f'{root}/')}:{frame.lineno}: {frame.line}"
    # pytest shows the object behind `os.environ.get(...)`, and nobody knows which of those values are secret.
    detail = re.sub(r"environ\(\{.*\}\)", "os.environ", "\n".join([detail, *notes_of(error)]))
    if outcome == check.outcome == "fail" and detail not in check.detail:  # a waiver of the first must not cover it
        check.assertions = [*check.assertions, Assertion(subject="A later failure", have=detail, held=False)]
    worsen(check, outcome, detail, reason)


def note_unreached(check: Check, error: BaseException, root: Path, *, in_set_up: bool) -> None:
    """Record what the error kept from running, in a check that has been judged to fall short."""
    if check.outcome not in ("fail", "underpowered"):
        return
    outcome, frames = _classify(error)[0], _own_frames(error)
    stopped_at = (frames[-1].filename, frames[-1].lineno or 0) if frames else None
    # An error that leaves the outcome as it was adds nothing that a waiver would notice.
    unnoticed = outcome != check.outcome or (outcome != "fail" and any(v.outcome == outcome for v in check.verdicts))
    if in_set_up or any(frame.name in ("setUp", "asyncSetUp") for frame in frames):  # unittest's are part of the call
        check.unreached = "its own code"
    elif place := stopped_at if unnoticed else first_unreached(frames):
        check.unreached = f"the code from {place[0].removeprefix(f'{root}/')}:{place[1]} on"


def _classify(error: BaseException) -> tuple[Outcome, SkipReason | None, str]:
    unittest = sys.modules.get("unittest")
    match error:
        case WardenError():
            return error.outcome, error.reason, str(error)
        case BaseExceptionGroup():
            parts = Check(name="", outcome="pass")
            for part in error.exceptions:
                judge(parts, part, Path(), Path())
            return parts.outcome, parts.reason, parts.detail
        case _ if isinstance(error, (pytest.skip.Exception, pytest.xfail.Exception)) or (
            unittest and isinstance(error, unittest.SkipTest)
        ):
            return "skip", "pending", str(error) or "Skipped by the plan."
        case AssertionError() | pytest.fail.Exception():
            return "fail", None, message_of(error) or "An assertion failed."
        case TimedOut():
            return "error", None, str(error)
        case pytest.FixtureLookupError():
            return "error", None, error.msg or f"There is no fixture named {error.argname!r}."
        case pytest.PytestReturnNotNoneWarning():
            return "error", None, "The check returned a value, which checks nothing. Write `assert`, not `return`."
        case pytest.Collector.CollectError() if error.__cause__:
            return "error", None, _described(error.__cause__)
    return "error", None, _described(error)


def _described(error: BaseException) -> str:
    """The exception's type and message, as a traceback ends."""
    summary = traceback.TracebackException(type(error), error, None)
    summary.__notes__ = None
    said = "".join(summary.format_exception_only()).strip()
    with suppress(Exception):  # its `__str__` may be broken, and the summary then says so
        if (allowed := message_of(error)) != str(error):
            return f"{said.partition(':')[0]}: {allowed}"
    return said


def _own_frames(error: BaseException) -> list[traceback.FrameSummary]:
    """The project's frames, less those of pytest, Warden and other libraries."""
    if isinstance(error, pytest.Collector.CollectError) and error.__cause__:
        error = error.__cause__
    return [frame for frame in traceback.extract_tb(error.__traceback__) if not is_library(frame.filename)]
