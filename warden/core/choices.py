"""Notes the figures that a plan reads on sealed rows, and finds where it could have chosen among them.

A figure's *selection* is what it takes from the predictions besides their labels: the rows that its conditions pick,
a column of scores, or a gate. Each selection whose figure is read needs a bar, since a missed bar stays in the record.
"""

import os
from collections.abc import Hashable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from warden.core import assertions
from warden.core.verdict import Verdict
from warden.text import truncated_list

PLAN_NAME = "WARDEN_PLAN_NAME"


class SealedFigure(NamedTuple):
    """A measure that is taken on sealed rows.

    Attributes:
        name: The measure, for a report or a message.
        value: Its value, or None if that is undefined.
        selection: What it takes from the predictions. None if it rests on their labels and the gold alone.
    """

    name: str
    value: float | None
    selection: Hashable | None


@dataclass
class Looks:
    """What one check, with the code that ran before it, has seen of sealed rows."""

    figures: list[SealedFigure] = field(default_factory=list)
    results: dict[int, Any] = field(default_factory=dict)  # the scores and sweeps whose tables were read
    with_a_bar: set[Hashable] = field(default_factory=set)  # the selections that have one in this plan
    latest_bars: list[SealedFigure] = field(default_factory=list)  # from the last first bar on a selection
    earlier: dict[Hashable, str] = field(default_factory=dict)  # selections that earlier checks read
    judged: dict[int, tuple[Verdict, SealedFigure]] = field(default_factory=dict)  # verdicts that are not enforced
    asserted_before: dict[Hashable, int] = field(default_factory=dict)  # other assertions, when a selection was read
    compared: list[str] = field(default_factory=list)  # the figures that were known when a bar was chosen

    @property
    def selections(self) -> dict[Hashable, str]:
        """Each selection that was read, in that order, with the name of a figure on it."""
        return {each.selection: each.name for each in self.figures if each.selection is not None}

    def without_a_bar(self) -> str:
        """Return a message about the selections that were read and have no bar, or "" if there are none."""
        read = self.earlier | self.selections
        if bare := [name for selection, name in read.items() if selection not in self.with_a_bar]:
            return (
                f"On sealed rows, there is no bar on {truncated_list(bare)}. Choosing by such figures would tune the "
                "classifier to those rows. Give each a bar, or read it on an open split."
            )
        return ""

    def choice(self, recording: assertions.Recording) -> str:
        """Return how a check that has ended could have chosen among selections, or "" if it could not."""
        if problem := self.without_a_bar():
            return problem
        read = self.selections
        asserted = len(read) > 1 and _other_assertions(recording) > self.asserted_before[list(read)[1]]
        if compared := list(read.values()) if asserted else self.compared:
            return (
                f"The check read {truncated_list(compared)} on sealed rows, and then asserted more. Choosing by such "
                "figures would tune the classifier to those rows. Assert first, and read the figures last."
            )
        return ""


_looks: dict[str, Looks] = {}  # by plan, since every plan may be imported before the first one runs


def running_plan() -> str:
    """Return the name of the plan that a release is importing or running, or "" outside one."""
    return os.environ.get(PLAN_NAME, "")


def has_looks() -> bool:
    """Return whether anything is noted, of any plan. Most runs never read a sealed row."""
    return bool(_looks)


def take_looks(*, is_settled: bool = False) -> Looks:
    """Return what the running plan has seen since this was last called. Its bars go on counting.

    Args:
        is_settled: A check has just failed the run. Otherwise a later check must answer for what has no bar.
    """
    taken = _current()
    earlier = {} if is_settled else taken.earlier | taken.selections
    _looks[running_plan()] = Looks(with_a_bar=taken.with_a_bar, earlier=earlier)
    return taken


def forget_looks() -> None:
    """Drop all that is noted of the running plan, as it ends."""
    _looks.pop(running_plan(), None)


@contextmanager
def unnoted() -> Iterator[None]:
    """Let Warden itself read figures for the record, which is no look by the plan."""
    plan, looks = running_plan(), take_looks()
    try:
        yield
    finally:
        _looks[plan] = looks


def note_result(result: object) -> None:
    """Note that a plan reads a table of a score's or a sweep's figures, so that the record holds its summary."""
    if running_plan():
        _current().results[id(result)] = result


def look_at(figure: SealedFigure | None, verdict: Verdict | None = None) -> None:
    """Note that a plan reads a figure, or a verdict on it that it may not enforce. None stands for open rows."""
    if figure is None:
        return
    looks = _current()
    looks.asserted_before.setdefault(figure.selection, _other_assertions(assertions.current()))
    looks.figures.append(figure)
    if verdict is not None:
        looks.judged[id(verdict)] = verdict, figure


def hold_to_a_bar(figure: SealedFigure | None) -> None:
    """Note that a bar on a figure is enforced.

    Once two selections have been read, a bar could follow from comparing them. So it must be the first on one of
    them, or come straight after that one and be on another measure, such as its coverage.
    """
    if figure is None or figure.selection is None:
        return
    looks = _current()
    read, is_first = looks.selections, figure.selection not in looks.with_a_bar
    if is_first:
        looks.latest_bars = []
    follows = bool(looks.latest_bars) and looks.latest_bars[0].selection == figure.selection
    is_expected = figure.selection in read and (is_first or (follows and figure not in looks.latest_bars))
    if len(read) > 1 and not is_expected:
        looks.compared = list(read.values())
    looks.with_a_bar.add(figure.selection)
    looks.latest_bars.append(figure)


def hold_to_verdict(verdict: Verdict) -> Verdict:
    """Note that a verdict which was only looked at is now enforced, like any bar, and return it."""
    looks = _current()
    if judged := looks.judged.pop(id(verdict), None):
        looks.figures.remove(judged[1])
        hold_to_a_bar(judged[1])
    return verdict


def _current() -> Looks:
    return _looks.setdefault(running_plan(), Looks())


def _other_assertions(recording: assertions.Recording | None) -> int:
    """Count the assertions that have held so far, apart from bars."""
    if recording is None:
        return 0
    bars = sum(verdict.outcome == "pass" for verdict, _ in recording.verdicts)
    return sum(each.times for each in recording.passed.values()) - bars
