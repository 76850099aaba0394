"""The base class of every kind of classifier, and the reply that a call gives."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any

import msgspec

from warden.core.public import public
from warden.outcomes import Failed
from warden.predict.failures import CallFailed, FailureKind
from warden.predict.fingerprint import Fingerprint

MAX_ANSWER = 16_000_000  # bytes
MAX_NESTING = 100
CERTAIN = 1.00001  # the highest confidence, with room for rounding. A percentage or a logit is past it


class Reply(msgspec.Struct, kw_only=True, omit_defaults=True, gc=False):
    """What came of asking once, retries included. The store keeps it as it is, so change no field's meaning."""

    answer: Any = None
    ms: float | None = None
    attempts: int = 1
    rate_limits: int = 0  # those of the attempts that met one
    failure: FailureKind | None = None
    error: str | None = None
    cut_off: bool = False  # by the time limit, which `ms` then gives
    in_doubt: bool = False  # it was no use, and the classifier may have been down
    masked: bool = False  # a secret was taken out of the answer as it was stored


class UnusableModel(Failed):
    """A model file that no row can be put to."""

    def __init__(self, detail: str, failure: FailureKind) -> None:
        super().__init__(detail)
        self.failure = failure


class Caller(ABC):
    """Makes one call at a time."""

    hint = ""  # a likely cause of a time-out

    @abstractmethod
    def ask(self, request: Any) -> Any:
        """The answer, as plain JSON data."""

    def interrupt(self) -> None:  # noqa: B027
        """End the call in progress, from another thread. The caller is closed afterwards."""

    def close(self) -> None:  # noqa: B027
        """Release what it holds."""


@public(only=["check"])
class Classifier(ABC):
    """What Warden needs in order to ask a function, an endpoint, a program or a model file for predictions."""

    kind: str
    name: str  # for people and files, so it holds no secret
    model: str | None = None  # its identity, where the answers don't give one
    labels: Sequence[str] = ()  # those that it may give, if it says

    def prepare(self) -> None:  # noqa: B027
        """Load it, or say why it can't run here."""

    def identity(self) -> object:
        """What tells it from other classifiers of the same declared version. Only a digest of this is stored."""
        return self.name

    def add_to(self, fingerprint: Fingerprint) -> None:  # noqa: B027
        """Add the arguments and the project's code that its answers depend on. A `cache_key` stands in for these."""

    def request(self, columns: dict[str, Any], bare: bool) -> Any:
        """What it is sent for a row. `bare` says that the plan named one column, and not a list."""
        return columns

    @abstractmethod
    def open(self, timeout: float) -> Caller: ...

    def __repr__(self) -> str:
        return f"<{self.kind} {self.name}>"


def _plain(value: Any) -> object:
    for method in ("tolist", "model_dump"):  # NumPy and pydantic
        if hasattr(value, method):
            return getattr(value, method)()
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, str):
        return str(value)
    raise TypeError(f"a {type(value).__name__} is not JSON data")


to_json = msgspec.json.Encoder(enc_hook=_plain, decimal_format="number").encode


def parse_answer(data: bytes) -> Any:
    if len(data) > MAX_ANSWER:
        raise CallFailed(f"the answer is over the limit of {MAX_ANSWER:,} bytes")
    try:
        answer = msgspec.json.decode(data.removeprefix(b"\xef\xbb\xbf"))
        if data.count(b"[") + data.count(b"{") > MAX_NESTING:
            _refuse_deep(answer, MAX_NESTING)
    except RecursionError:
        raise CallFailed(f"the answer is nested over the limit of {MAX_NESTING} levels") from None
    except (msgspec.DecodeError, UnicodeError):
        said = data.decode(errors="replace").strip()
        raise CallFailed(f"the answer is not JSON: {said}" if said else "the answer is empty", "no_answer") from None
    return answer


def _refuse_deep(value: Any, levels: int) -> None:
    if isinstance(value, list | dict):
        if not levels:
            raise RecursionError
        for item in value.values() if isinstance(value, dict) else value:
            _refuse_deep(item, levels - 1)
