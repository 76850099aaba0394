"""Keeps a plan from choosing among thresholds, or among columns, by their figures on sealed rows.

Choosing takes a look at one figure, with no bar on it, and then a turn to another. A plan that holds each to a bar
chooses nothing, since a bar that is missed stays in the record.
"""

from collections.abc import Hashable
from typing import NamedTuple

from warden.core.verdict import Verdict
from warden.outcomes import UsageError


class SealedCell(NamedTuple):
    """One of the ways to take a measure on sealed rows.

    Attributes:
        grid: What it shares with its alternatives: the plan, the rows, and the measure without its thresholds.
        choice: What tells it from them: its thresholds, and the columns of the predictions.
        name: The measure, for a message.
    """

    grid: Hashable
    choice: Hashable
    name: str


_looked_at: dict[Hashable, SealedCell] = {}  # for each grid, the cell whose figure was read and that has no bar yet
_with_a_bar: set[tuple[Hashable, Hashable]] = set()
_judged: dict[int, tuple[Verdict, SealedCell]] = {}


def look_at(cell: SealedCell | None, verdict: Verdict | None = None) -> None:
    """Note that a plan reads a cell's figure, or a verdict that it may not enforce. None stands for open rows.

    Raises:
        UsageError: The plan has read another cell of the grid, and held it to no bar.
    """
    if cell:
        if (cell.grid, cell.choice) not in _with_a_bar:
            _refuse_a_choice(cell)
            _looked_at[cell.grid] = cell
        if verdict is not None:
            _judged[id(verdict)] = verdict, cell


def hold_to_a_bar(cell: SealedCell | None) -> None:
    """Note that a bar on a cell is enforced.

    Raises:
        UsageError: The plan has read another cell of the grid, and held it to no bar.
    """
    if cell and (cell.grid, cell.choice) not in _with_a_bar:
        _refuse_a_choice(cell)
        _looked_at.pop(cell.grid, None)
        _with_a_bar.add((cell.grid, cell.choice))


def hold_to_verdict(verdict: Verdict) -> Verdict:
    """Note that a verdict which was only looked at is now enforced, and return it."""
    if judged := _judged.pop(id(verdict), None):
        hold_to_a_bar(judged[1])
    return verdict


def _refuse_a_choice(cell: SealedCell) -> None:
    if (other := _looked_at.get(cell.grid)) and other.choice != cell.choice:
        raise UsageError(
            f"This plan read {other.name} on sealed rows, held it to no bar, and now takes it with other thresholds "
            "or columns. Choosing among them would tune them to the sealed rows.",
            remedy="Choose on an open split. If each is a criterion, give it its bar before you read the next.",
        )
