"""What the pytest side tells the recorder. Under `warden run`, these cross from the child process to its parent."""

from collections.abc import Callable, Iterable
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


class ItemFinished(NamedTuple):
    node: str
    check: Check | None  # None if the item has reported checks of its own instead


class Asserted(NamedTuple):
    """One result of a markdown plan, whose checks are not known beforehand."""

    check: Check
    logged: bool = False  # already, by a project's edited library


class Signing(NamedTuple):
    """The answer is a copy of the check with its sign-offs applied. Nothing is recorded."""

    check: Check


class Observed(NamedTuple):
    observation: Observation
    logged: bool = False


class Secret(NamedTuple):
    """A secret that a plan has come by, to be masked from now on."""

    value: str


class Sealed(NamedTuple):
    """The ids and texts of a sealed split that a plan has opened, to be masked from now on."""

    values: list[str]


class WhichRun(NamedTuple):
    """The answer is the run's id."""


class Metrics(NamedTuple):
    name: str
    values: Any


class Versions(NamedTuple):
    versions: dict[str, str]


class Read(NamedTuple):
    """What a plan that has finished depended on."""

    step: int
    inputs: list[str]  # each as KIND:NAME; see changes/inputs.py
    unseen: str  # what it did whose inputs can't be seen, such as "runs a command"
    uses_database: bool


class Debugging(NamedTuple):
    """The debugger has taken the terminal, or has given it back."""

    active: bool


class Withheld(NamedTuple):
    """A failure's whole message, which may quote rows. It is for the terminal under -s, and for no file."""

    text: str


class Printed(NamedTuple):
    step: int | None  # None before the first plan
    text: str


class Working(NamedTuple):
    """The status line of long work within a check."""

    text: str


class Idle(NamedTuple):
    """Nothing has happened for a moment."""


class Ended(NamedTuple):
    status: int  # pytest's own exit code


# What a record is written from; and all that a result tracker hears.
Fact = Beginning | Asserted | Observed | Measured | Metrics | Versions | Read | Printed | WhichRun | Working | Idle
Event = Fact | Importing | Collected | ItemFinished | Signing | Secret | Sealed | Debugging | Withheld | Ended
ShowLines = Callable[[Iterable[str]], None]
PYTEST_FINISHED = (0, 1, 5)  # its exit codes for passes, failures and no tests
ANSWERED = (Beginning, Signing, Measured, WhichRun, Debugging)


class Send(Protocol):
    def __call__(self, event: Event, /) -> Any: ...
