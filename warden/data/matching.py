"""How predictions are matched with gold rows, and what to say when their ids don't match."""

import re

import numpy as np

from warden.core.private_values import without_personal
from warden.data.cells import quoted
from warden.data.keyed_rows import SHORTENED_NUMBER, Aligned, Items
from warden.data.options import ReadSettings
from warden.data.table import ID_NAMES, INDEX, RowSource
from warden.outcomes import Failed, Unavailable
from warden.text import one_line, pluralize, truncated_list

DRIFT_PERCENT = 10
_COMPARED = 100_000  # absent ids that are searched for a rewritten one
_WRAPPED = re.compile(r"""(?:b|=)?["'](.*?)["']?|\{(.*)\}""")


def id_column_for(table: RowSource, gold: Items, reading: ReadSettings, named: str | None) -> str | None:
    """The id column of `table`, or None if its rows go with the gold's by position."""
    if table is gold.table or reading.by_position:
        return None
    by_position = f"pass {reading.option('by_position', True)} if both have the same rows in the same order"
    if table.is_bare or gold.id_column is None:
        is_list = table.file is None and table.sql is None and (table.is_bare or not table.usual(ID_NAMES))
        if gold.sql is None and (is_list or (table.is_bare and gold.id_column is None)):
            return None
        raise Failed(
            f"{(table if table.is_bare else gold.table).source} has no ids. Give its rows ids, or {by_position}."
        )
    is_index = gold.id_column == INDEX == gold.table.id_fallback
    if named is not None and gold.table.has(named) and not table.has(named):
        named = None  # it names the gold's
    column = table.id_column(named, [] if is_index else [[gold.id_column]])
    if reading.id is None and named is None and is_index != (column == INDEX == table.id_fallback):
        indexed = gold.table if is_index else table
        if all(str(cell).strip().isdecimal() for cell in next(indexed.blocks([INDEX]), ((), [[]]))[1][0][:100]):
            raise Failed(
                f"{indexed.source} has no id column, and its index may only number its rows. Pass "
                f"{reading.option('id', INDEX)} if the index holds the ids, or {by_position}."
            )
    return column


def refuse_drift(gold: Items, table: RowSource, id_column: str | None, joined: Aligned) -> None:
    """Raise Unavailable if no gold row has a row in `table`, and Failed if over a tenth have none."""
    if joined.outside_ids and gold.id_column:
        gold.table.refuse_lost_rows(gold.id_column, joined.outside_ids)
    absent = np.flatnonzero(joined.lines == 0)
    if len(absent) * 100 <= len(gold) * DRIFT_PERCENT:
        return
    ours = truncated_list([one_line(gold.shown_id(row)) for row in absent[:5]], len(absent))
    theirs, cause = "", ""
    if joined.outside_ids and not gold.table.is_sealed:
        strays = [one_line(without_personal(id)) for id in joined.outside_ids[:5]]
        theirs = f"\nonly in {table.source}: {truncated_list(strays, joined.outside)}"
        cause = without_personal(_rewriting(gold.keys[absent[:_COMPARED]].tolist(), joined.outside_ids))
    if len(absent) == len(gold):
        check = f"that {quoted(id_column)} holds the same ids as the gold's {quoted(gold.id_column)}"
        remedy = cause or f"Restore or classify those items, and check {check}."
        raise Unavailable(f"No gold row has a row in {table.source} (gold ids: {ours}). {remedy}{theirs}")
    raise Failed(
        f"The gold has drifted: {len(absent):,} of {pluralize(len(gold), 'gold row')} "
        f"({len(absent) / len(gold):.1%}) have no row in {table.source}, over the limit of {DRIFT_PERCENT}%. "
        f"{cause or 'Restore those items, or label items that exist.'}\nabsent: {ours}{theirs}"
    )


def _rewriting(ours: list[str], theirs: list[str]) -> str:
    """What to say if a program seems to have rewritten one side's ids, or else ""."""
    remedy = "Export the rows again with the ids as text, or make them alike with a jq expression for the id column."
    if short := next(filter(SHORTENED_NUMBER.fullmatch, [*theirs, *ours]), None):
        return f"A spreadsheet has shortened long ids, as in {quoted(short)}. Export them again, as text."
    loose = {_loosened(id): id for id in ours}
    for id in theirs:
        if twin := loose.get(_loosened(id)):
            return f"The gold's {quoted(twin)} and {quoted(id)} look like one id, written two ways. {remedy}"
    return ""


def _loosened(id: str) -> str:
    """An id less what programs add or drop: quotes, case, separators, leading zeros, a zero fraction or time."""
    if match := _WRAPPED.fullmatch(id):
        id = match[1] or match[2] or ""
    id = re.sub(r"[\s,_\-\u200b\ufeff]", "", re.sub(r"\.0+$|[ T]00:00:00$", "", id)).casefold().lstrip("0")
    return id[:15] + "0" * len(id[15:]) if id.isdecimal() else id  # a spreadsheet keeps 15 digits
