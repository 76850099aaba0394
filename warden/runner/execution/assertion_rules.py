"""Applies the rule that a pass is earned: from what a check asserted to its outcome."""

import re
import warnings
from pathlib import Path
from traceback import walk_tb
from typing import Any

from warden.core.assertions import Assertion, FailedAssertion, Hollow, Locate, Recording, mistaken
from warden.core.disclosure import message_of
from warden.outcomes import WardenError
from warden.record.model import Check
from warden.record.signoffs.entries import Manual
from warden.runner.execution.check_outcome import worsen
from warden.runner.formats.python.callers import Callers
from warden.text import have_want

_NEVER_AWAITED = r"coroutine .* was never awaited"  # Python says so in no other way
_KEEPS_FAILURES = ("concurrent.futures.", "multiprocessing.pool")  # in a result that nobody need read
_NOTHING_ASSERTED = (
    "This check asserted nothing, so it shows nothing. Add an `assert`, a probe's assertion or a bar. If it loops, "
    "assert first that there are rows. If it only has to run without an error, write `with warden.does_not_raise():`. "
    "The application's own assertions don't count: if a helper was taken for it, start the helper's name with assert_."
)
_HOLLOW: dict[Hollow, str] = {
    "no items": "`{}` had no items to look at, so this check shows nothing. Assert first that there are some. "
    "If none is a right answer too, say so: `assert not items or ...`.",
    "no folder": "`{}` searched a folder that is not there, so this check shows nothing. Correct the path. "
    "If no folder is a right answer too, say so: `assert not folder.exists() or ...`.",
    "no keys": "`{}` found None on both sides, so this check shows nothing. Look each key up with [...], or write "
    "`is None` if that is the right answer.",
    "constant": "`{}` holds whatever the project does, so this check shows nothing. Assert on a result. "
    "If the check only has to run without an error, write `with warden.does_not_raise():`.",
}


def account(check: Check, recording: Recording, raised: BaseException | None, plans: Path) -> None:
    """List a check's assertions in it, and worsen its outcome for a failure that was caught or could not happen."""
    recording.failures = [
        failure for failure in recording.failures if _counts(failure, raised, plans, recording.locate)
    ]
    check.assertions = recording.assertions
    errors = [failure.error for failure in recording.failures]  # None stands for a bar
    ended_by_bar = bool(errors) and errors[-1] is None and not recording.went_on
    if raised and check.outcome == "fail" and errors and not ended_by_bar and raised not in errors:
        said = message_of(raised)
        check.assertions.append(Assertion(subject="The failure that ended the check", have=said, held=False))
    for problem, line in recording.mistakes.items():
        worsen(check, "error", problem)
        check.line = line or check.line
    if recording.failures and check.outcome not in ("fail", "error"):
        assertion, error = recording.failures[0].assertion, recording.failures[0].error
        said = (message_of(error) if error else "") or have_want(assertion.subject, assertion.have, assertion.want)
        advice = "The plan caught this failure. To retry, use warden.wait_until; to expect it, pytest.raises."
        worsen(check, "fail", f"{said}\n{advice}")
        check.line = assertion.line or check.line
    for caught in recording.caught:
        worsen(check, caught.outcome, str(caught), caught.reason)


def require_evidence(check: Check, recording: Recording) -> None:
    """Make a check that would pass an error, if it asserted nothing, left a probe unused, or tuned on sealed rows."""
    if recording.choice:
        worsen(check, "error", recording.choice)
    elif recording.unused:
        subject = next(iter(recording.unused.values()))
        worsen(check, "error", f"Nothing was asserted of {subject}. End it with a call to an assertion.")
    elif recording.skipped:
        text, kind = next(iter(recording.skipped.items()))
        worsen(check, "error", f"`{text}` was never decided, because the plan caught a {kind}. Take out the `try`.")
    elif not check.assertions and not recording.manual:
        hollow = (_HOLLOW[why].format(text) for text, why in recording.hollow.items())
        worsen(check, "error", next(hollow, _NOTHING_ASSERTED))


def await_approval(check: Check, recording: Recording) -> None:
    """Leave a manual criterion pending. One that was skipped has not run to its end, so it can't be approved."""
    if recording.manual and check.outcome != "skip":
        text = "\n".join(dict.fromkeys(recording.manual)).strip()
        check.manual = Manual(criterion=" ".join(f"{check.name} {text}".split()))
        if check.outcome == "pass":
            worsen(check, "skip", text, "pending")


def watch_for_dropped_coroutines(plan: Path) -> None:
    """Make the check an error if the plan calls an async function and never awaits it. Call in `catch_warnings`."""
    show = warnings.showwarning

    def noted(message: Warning | str, category: type[Warning], filename: str, *more: Any, **options: Any) -> None:
        if category is RuntimeWarning and filename == str(plan) and re.match(_NEVER_AWAITED, str(message)):
            mistaken(f"The {message}, so it never ran. Use `await` in an async check, or asyncio.run(...).")
        show(message, category, filename, *more, **options)

    warnings.filterwarnings("always", _NEVER_AWAITED, RuntimeWarning)
    warnings.showwarning = noted


def _counts(failure: FailedAssertion, raised: BaseException | None, plans: Path, locate: Locate) -> bool:
    """Whether a failed assertion counts against its check.

    An application may catch its own `assert`, before it reaches a plan. A probe's failure always counts.
    """
    error = failure.error
    if error is None or error is raised or isinstance(error, WardenError) or error.__traceback__ is None:
        return True
    frames = [frame for frame, _ in walk_tb(error.__traceback__)]
    if str(frames[0].f_globals.get("__name__")).startswith(_KEEPS_FAILURES) and isinstance(locate, Callers):
        return not locate.is_applications(frames[-1])
    return any(frame.f_code.co_filename.startswith(f"{plans}/") for frame in frames)
