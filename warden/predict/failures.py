"""Why one call gave no answer, and whether to make it again: from an HTTP status, an exception or an error object."""

import math
import time
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Literal

from warden.config.redaction import showable
from warden.core import disclosure

ERROR_CHARACTERS = 500
_READ_CHARACTERS = 100_000
_SEE_THE_REST = " (call the classifier on that row to see what is left out)"

FailureKind = Literal[
    "timeout",
    "error",
    "no_answer",
    "unknown_label",
    "refusal",
    "truncated",
    "not_run",
    "no_file",
    "load_error",
    "contract_mismatch",
]
Limit = Literal["rate", "quota"]  # a rate limit passes if one waits, and a quota does not

_RATE_LIMITS = {"rate_limit_error", "rate_limit_exceeded", "429"}
_QUOTAS = {"insufficient_quota", "billing_not_active", "billing_error", "enforced_spend_limit_reached"}
# The OpenAI client's `parse` raises these in place of returning the reply.
_BY_EXCEPTION: dict[str, FailureKind] = {
    "LengthFinishReasonError": "truncated",
    "ContentFilterFinishReasonError": "refusal",
}


@dataclass(eq=False)
class CallFailed(Exception):
    """One call gave no answer.

    Attributes:
        error: What happened, with secrets masked, and less what may come from a database's rows.
        failure: The reason that the row gets, if this is its last call.
        transient: Whether the same call may work if it is made again.
        wait: The pause that the other side asked for, in seconds.
        limit: Set if the account's rate limit or quota is the cause, which says nothing of the classifier.
    """

    error: str
    failure: FailureKind = "error"
    transient: bool = False
    wait: float | None = None
    limit: Limit | None = None

    def __post_init__(self) -> None:
        allowed = disclosure.without_private(self.error[:_READ_CHARACTERS])
        is_cut = allowed != self.error[:_READ_CHARACTERS] or allowed.endswith(_SEE_THE_REST)
        self.error = showable(allowed.removesuffix(_SEE_THE_REST), ERROR_CHARACTERS) + (_SEE_THE_REST if is_cut else "")
        super().__init__(self.error, self.failure, self.transient, self.wait, self.limit)  # so that it can be pickled


def failure_of_status(error: str, status: int, headers: Mapping[str, str], body: object) -> CallFailed:
    """Return the failure that an HTTP status stands for. `body` is the reply's JSON, or None."""
    named = {str(name).lower(): str(value) for name, value in headers.items()}
    codes = _codes(body)
    if status == 402 or (status == 429 and (codes & _QUOTAS or named.get("x-should-retry") == "false")):
        return CallFailed(error, limit="quota")
    if status == 429:
        return CallFailed(error, wait=_wait(named), limit="rate")
    if "content_filter" in codes:  # Azure's way to decline a prompt
        return CallFailed(error, "refusal")
    advice = named.get("x-should-retry")
    transient = advice == "true" or (advice != "false" and (status in (408, 409) or status >= 500))
    return CallFailed(error, transient=transient, wait=_wait(named) if transient else None)


def failure_of_exception(error: BaseException) -> CallFailed:
    """Return the failure that a callable's exception stands for. Those of HTTP clients carry a status and headers."""
    whole, allowed = str(error), disclosure.cut_down(error)
    said = f"{type(error).__name__}: {allowed}".removesuffix(": ") + (_SEE_THE_REST if allowed != whole else "")
    for cause in _chain(error):
        response = getattr(cause, "response", None)
        response = cause if response is None else response
        if isinstance(response, dict):  # botocore
            about = response.get("ResponseMetadata", {})
            status, headers = about.get("HTTPStatusCode"), about.get("HTTPHeaders")
        else:
            status = getattr(response, "status_code", None) or getattr(response, "status", None)
            headers = getattr(response, "headers", None)
        if isinstance(status, int):
            reply = f"{type(error).__name__}: {whole}".removesuffix(": ")  # a server's words are in no source file
            known: Any = headers if hasattr(headers, "items") else {}
            return failure_of_status(reply, status, known, getattr(cause, "body", None))
        names = [kind.__name__ for kind in type(cause).__mro__]
        if failure := _BY_EXCEPTION.get(names[0]):
            return CallFailed(said, failure)
        if any("Timeout" in name for name in names):
            return CallFailed(said, "timeout")
        if any(name.endswith("ConnectionError") or name == "NetworkError" for name in names):
            return CallFailed(said, transient=True)
    return CallFailed(said)


def limit_in(answer: object) -> Limit | None:
    """Return the limit that a provider's error object reports, when a gateway or a callable gives it as an answer."""
    if not (isinstance(answer, dict) and isinstance(answer.get("error"), dict)):
        return None
    codes = _codes(answer)
    return "quota" if codes & _QUOTAS else "rate" if codes & _RATE_LIMITS else None


def _codes(body: object) -> set[str]:
    """The words by which an error object names its kind. Some clients hand over only the inner object."""
    error = body.get("error", body) if isinstance(body, dict) else None
    if not isinstance(error, dict):
        return set()
    details = error.get("details")
    detail = details.get("error_code") if isinstance(details, dict) else None
    return {str(code) for code in (error.get("type"), error.get("code"), detail) if code}


def _chain(error: BaseException | None) -> Iterator[BaseException]:
    """An exception, then those that it was raised from."""
    for _ in range(10):
        if error is None:
            return
        yield error
        error = error.__cause__


def _wait(headers: Mapping[str, str]) -> float | None:
    """Return the seconds that a response asks the client to wait, if it says.

    `retry-after-ms` comes first, as in the providers' clients. RFC 9110's `Retry-After` is seconds or a date.
    """
    for name, per_second in (("retry-after-ms", 1000), ("retry-after", 1)):
        with suppress(KeyError, ValueError):
            if 0 <= (seconds := float(headers[name]) / per_second) < math.inf:
                return seconds
    from email.utils import mktime_tz, parsedate_tz

    with suppress(ValueError, OverflowError):
        if date := parsedate_tz(headers.get("retry-after", "")):
            return max(0.0, mktime_tz(date) - time.time())
    return None
