"""Gets a reply for each request: from the store where it may, and otherwise by calling."""

from collections import deque
from collections.abc import Sequence
from contextlib import ExitStack
from time import monotonic
from typing import Any, NamedTuple

import msgspec

from warden.config.redaction import MASK
from warden.outcomes import UsageError
from warden.predict.answers import Answer, AnswerReader
from warden.predict.calls import Calls
from warden.predict.classifier import Classifier, Reply
from warden.predict.function import FunctionClassifier, Isolated
from warden.predict.pacing import CallLimits
from warden.predict.store import Store
from warden.progress import progress


class Asked(NamedTuple):
    """A request's reply, the answer that was parsed from it, and whether it came from the store."""

    reply: Reply
    answer: Answer
    reused: bool = False

    @classmethod
    def unanswered(cls, reply: Reply) -> "Asked":
        return cls(reply, Answer(failure=reply.failure, error=reply.error))


def as_classifier(given: object, *, isolate: bool = False) -> Classifier:
    if isinstance(given, Classifier):
        if isolate:
            raise UsageError("isolate=True is for a Python callable.")
        return given
    if not callable(given):
        raise UsageError(
            "A classifier is a callable, a warden.Endpoint, a warden.Program, a warden.Model or a warden.Guard, "
            f"not a {type(given).__name__}."
        )
    return Isolated(given) if isolate else FunctionClassifier(given)


def requests_for(classifier: Classifier, inputs: Sequence[dict[str, Any]], *, bare: bool) -> list[Any]:
    try:
        return [classifier.request(columns, bare) for columns in inputs]
    except TypeError as error:
        raise UsageError(f"The request to {classifier.name} can't be made: {error}.") from error


def ask_all(
    calls: Calls, requests: Sequence[Any], reader: AnswerReader, store: Store | None = None, keys: Sequence[str] = ()
) -> list[Asked]:
    asked: list[Any] = [None] * len(requests)
    stored = store.read(keys) if store else {}
    for place, key in enumerate(keys):
        if store and key in stored and (reply := _under(calls.limits, stored[key])):
            answer = reader.read(reply)
            is_masked = answer.failure == "unknown_label" and MASK in str(answer.error)  # a label that is a secret too
            if is_masked or (reply.masked and not answer.failure):  # it could score otherwise than the real answer
                store.has_masked = True
            elif not (answer.failure and stored[key].in_doubt):
                asked[place] = Asked(reply, answer, reused=True)
    waiting = [(place, request) for place, request in enumerate(requests) if asked[place] is None]
    keeper = _Keeper(store) if store else None

    with progress(f"asking {calls.classifier.name}", len(waiting)) as work, ExitStack() as stack:
        if store and waiting:
            stack.enter_context(store.recording(in_this_process=calls.classifier.kind not in ("program", "endpoint")))
            stack.callback(calls.close)  # first, so that what a program writes as it ends is seen

        def receive(place: int, reply: Reply) -> str | None:
            asked[place] = Asked(reply, answer := reader.read(reply))
            if keeper:
                keeper.add(keys[place], reply, failed=bool(answer.failure))
            work.done += 1
            return answer.error if answer.failure else None

        calls.ask(waiting, receive)

    if keeper and keeper.has_answers and not calls.outage:
        keeper.confirm(monotonic())
    why = f"the run stopped, as {calls.stopped}" if calls.stopped else calls.rate_limited
    not_run = Asked.unanswered(Reply(attempts=0, failure="not_run", error=why))
    return [each or not_run for each in asked]


class _Keeper:
    """Failures are stored and reused like answers, or running again would wear the failure rate down.

    Those of an outage say nothing of their rows, and a run may be killed in one. So a failure is in doubt until a call
    that began after it is answered, or until a run that had answers comes to its end.
    """

    def __init__(self, store: Store) -> None:
        self.has_answers = False
        self._store = store
        self._in_doubt: deque[tuple[float, str, Reply]] = deque()

    def add(self, key: str, reply: Reply, *, failed: bool) -> None:
        if failed:  # stored all the same, since other `fields` or `labels` may make an answer of it
            self._store.add(key, msgspec.structs.replace(reply, in_doubt=True))
            self._in_doubt.append((monotonic(), key, reply))
        else:
            self._store.add(key, reply)
            self.has_answers = True
            self.confirm(monotonic() - (reply.ms or 0) / 1000)

    def confirm(self, until: float) -> None:
        while self._in_doubt and self._in_doubt[0][0] <= until:
            self._store.add(*self._in_doubt.popleft()[1:])


def _under(limits: CallLimits, stored: Reply) -> Reply | None:
    """A stored reply as today's limits would have left it. None if they would have let the call go otherwise."""
    allowed_ms = limits.timeout * 1000
    if (stored.ms or 0) > allowed_ms:
        return limits.timed_out(stored.attempts, stored.rate_limits)
    had_less_time = stored.cut_off and stored.ms != allowed_ms
    return None if had_less_time or stored.attempts - stored.rate_limits > limits.retries + 1 else stored
