"""What the pytest side tells the recorder. Under `warden run`, these cross from the child process to its parent."""

from typing import Any, NamedTuple, Protocol

from warden.record.model import Check, Observation


class Importing(NamedTuple):
    step: int


class Collected(NamedTuple):
    """Every check that must be accounted for, by step and node id, as it stands if it never runs."""

    checks: dict[int, dict[str, Check]]
    chosen: list[tuple[int, str]]  # those that will run, in order


class Beginning(NamedTuple):
    """A plan is about to run. The answer is why it is blocked, or nothing."""

    step: int


class Measured(NamedTuple):
    """The answer is the summary's place in the record."""

    summary: dict[str, Any]


class Finished(NamedTuple):
    node: str
    check: Check


class Metrics(NamedTuple):
    name: str
    values: Any


class Versions(NamedTuple):
    versions: dict[str, str]


class Ended(NamedTuple):
    status: int  # pytest's own exit code


Event = Importing | Collected | Beginning | Measured | Finished | Observation | Metrics | Versions | Ended
ANSWERED = (Beginning, Measured)


class Send(Protocol):
    def __call__(self, event: Event, /) -> Any: ...
