"""Tells which measures on sealed rows are alternatives to each other."""

import os
from collections.abc import Hashable
from contextlib import suppress
from functools import partial
from numbers import Number

from warden.core.choices import SealedCell
from warden.data.dataset import Dataset, Joined
from warden.data.sealed import THRESHOLD
from warden.measures.registry import Quantity


def cell_of(quantity: Quantity, data: Dataset) -> SealedCell | None:
    """Return the cell that a measure is among its alternatives, or None if the rows are not sealed."""
    if not (data.items.table.is_sealed and isinstance(data, Joined)):
        return None
    columns, plan = data.columns, os.environ.get("PYTEST_CURRENT_TEST", "").partition("::")[0]
    clauses = quantity.argument if isinstance(quantity.argument, tuple) else ()
    shapes, numbers = zip(("", ()), *map(_shape_and_numbers, clauses), strict=True)
    rows = plan, data.items.table.source, columns.gold.answer_column, columns.role, data.group
    grid = *rows, quantity.kind, quantity.delta, shapes if clauses else str(quantity.argument)
    return SealedCell(grid, (numbers, columns.predictions.answer_column, columns.probability), quantity.name)


def _shape_and_numbers(clause: object) -> tuple[Hashable, Hashable]:
    """Split a condition into its thresholds and all the rest. A function's are the numbers that it is given."""
    if not callable(clause):
        return "".join(THRESHOLD.sub("#", text := str(clause)).split()), tuple(
            each[0] for each in THRESHOLD.finditer(text)
        )
    held: list[object] = []
    while isinstance(clause, partial):
        held += [*clause.args, *clause.keywords.values()]
        clause = clause.func
    if (code := getattr(clause, "__code__", None)) is None:
        held += getattr(clause, "__dict__", {}).values()
    else:
        held += [*(clause.__defaults__ or ()), *(clause.__kwdefaults__ or {}).values(), *code.co_consts]
        held += map(clause.__globals__.get, code.co_names)
        for cell in clause.__closure__ or ():
            with suppress(ValueError):  # a cell that is still empty
                held.append(cell.cell_contents)
    texts = tuple(each for each in held if isinstance(each, str))
    shape: object = (code.co_code, code.co_names) if code else type(clause)
    return (shape, texts), tuple(each for each in held if isinstance(each, Number))
