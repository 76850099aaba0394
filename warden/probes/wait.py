"""Waits for a probe to hold."""

import time
from collections.abc import Callable
from typing import TypeVar

from warden.core import assertions
from warden.core.disclosure import message_of
from warden.core.truthiness import always_true
from warden.core.verdict import Verdict
from warden.outcomes import Failed, Unavailable, Underpowered, UsageError
from warden.probes.probe import outlined, shown

_Result = TypeVar("_Result")


def wait_until(probe: Callable[[], _Result], *, seconds: float = 30, every: float = 0.2) -> _Result:
    """Call a function again and again, until it returns something true, as each of Warden's assertions does.

    A failed assertion, a server that is down and a table that is still empty all mean "not yet". Any other error ends
    the wait. Only the last attempt is recorded.

    Args:
        probe: A function of no arguments.
        seconds: How long to keep trying.
        every: The pause between attempts, in seconds.

    Returns:
        What the function returned.

    Raises:
        Failed: If time runs out.
        UsageError: If the function returns something that is true by its type alone, such as a coroutine.

    Example:
        >>> warden.wait_until(lambda: 6 * 7, seconds=5)
        42
    """
    __tracebackhide__ = True
    if not callable(probe):
        raise UsageError("wait_until needs a function to call again and again: wait_until(lambda: ...).")
    deadline, want = time.monotonic() + seconds, f"true within {seconds:g} s"
    while True:
        with assertions.attempt() as attempt:
            try:
                result = probe()
                if why := always_true(result):
                    raise UsageError(f"What wait_until was given is always true: it is {why}.")
                last: str | Exception = "" if result else f"it returned {shown(result)}"
            except (AssertionError, Unavailable, Underpowered) as error:
                last = error
        if last == "":
            attempt.forgive()
            assertions.keep(attempt)
            if isinstance(result, Verdict) and not attempt.verdicts:
                assertions.judged(result)
            elif not type(result).__module__.startswith("warden."):  # a probe or a bar has recorded itself
                assertions.held("wait_until", outlined(result), want)
            return result
        left = deadline - time.monotonic()
        if left <= 0:
            said = last if isinstance(last, str) else message_of(last) or "an assertion failed"
            failure = Failed(f"Still not so after {seconds:g} s: {said}")
            assertions.record(assertions.Assertion(subject="wait_until", have="not so", want=want, held=False), failure)
            raise failure
        time.sleep(min(every, left))
