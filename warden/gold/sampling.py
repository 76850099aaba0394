"""Which rows an annotator is offered next."""

import heapq
from collections import Counter, defaultdict
from collections.abc import Collection, Mapping
from hashlib import blake2b
from typing import Any, NamedTuple

from warden.gold.dataset import Source
from warden.gold.rows import as_text, cells_by_row, fields, named_columns, shown_columns
from warden.labels.items import ID_NAMES
from warden.labels.table import Table

# Rows that another annotator has done come first, or two annotators would have nothing to compare.
_SECOND_OPINION, _NEW, _SKIPPED = range(3)


class Row(NamedTuple):
    id: str
    shown: dict[str, Any]
    kept: dict[str, Any]
    group: str


class Sample(NamedTuple):
    rows: list[Row]
    left: int  # the rows that this annotator could be offered, these included


def rank(seed: object, key: str) -> bytes:
    """A place in a shuffle that is the same on every machine, and that other keys don't change."""
    return blake2b(f"{seed}\0{key}".encode(errors="surrogatepass"), digest_size=8).digest()


def draw(
    table: Table,
    source: Source,
    size: int,
    *,
    sealed: Collection[str],
    done: Collection[str],
    skipped: Mapping[str, int],
    by_others: Collection[str],
    only_new: bool,
) -> Sample:
    """One pass, which holds the fields of few more rows than it offers in each group."""
    shown = shown_columns(table, source.show, required=True)
    kept = named_columns(table, "keep", source.keep)
    by = named_columns(table, "by", [source.by])
    columns = [*shown, *kept, *by]
    own: Counter[str] = Counter()
    labelled: Counter[str] = Counter()
    waiting: dict[tuple[int, str], list[Any]] = defaultdict(list)
    seen, left = set(), 0
    for line, id, *cells in cells_by_row(table, table.column("id", "id", source.id, ID_NAMES), columns):
        if id in seen or id in sealed:
            continue
        seen.add(id)
        group = as_text(table, line, by[0], cells[-1]).strip() if by else ""
        is_done, has_label = id in done, id in by_others
        if is_done or has_label:
            own[group] += is_done
            labelled[group] += 1
            if is_done or only_new:
                continue
        left += 1
        stage = _SKIPPED if id in skipped else _SECOND_OPINION if has_label else _NEW
        queue = waiting[stage, group]
        queue.append((skipped.get(id, 0), rank("", id), id, line, cells))
        if len(queue) > 2 * size + 64:
            queue.sort()
            del queue[size:]
    rows: list[Row] = []
    for stage, counts in [(_SECOND_OPINION, own), (_NEW, labelled), (_SKIPPED, labelled)]:
        turns = [
            (counts[group] + place, item, group)
            for (its_stage, group), queue in waiting.items()
            if its_stage == stage
            for place, item in enumerate(sorted(queue))
        ]
        for _, (*_, id, line, cells), group in heapq.nsmallest(size - len(rows), turns):
            copied = fields(table, line, columns, cells)
            rows.append(Row(id, {name: copied.pop(name) for name in shown}, copied, group))
    return Sample(rows, left)
