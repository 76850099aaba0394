"""What every summary says about where its rows came from, and how one row is shown."""

from typing import Any

import msgspec

from warden.core.rule import DecisionRule
from warden.data.columns import Columns, GoldOrPredictions
from warden.data.dataset import Dataset, Joined
from warden.data.encode import NOTHING
from warden.data.expressions import as_json
from warden.data.gold import Gold
from warden.data.keyed_rows import Items
from warden.data.predictions import Predictions
from warden.measures import summary as stored
from warden.measures.summary import Miss, Source
from warden.stats.bounds import count_of
from warden.text import shortened


def envelope(data: Dataset, rule: DecisionRule, column: str = "") -> dict[str, Any]:
    """Return the fields of `Envelope`. `column` names what was read from a source that is not a gold."""
    return {
        "confidence": rule.level,
        "min_n": rule.fewest_rows,
        "by": data.by,
        "each": bool(data.each),
        "cluster": data.cluster,
        "weights": data.sampling.weights_column,
        "group_count": len(data.groups),
        "gold": msgspec.structs.replace(gold_source(data.items, column), pool=data.sampling.pool),
        "predictions": predictions_source(data.columns.predictions) if isinstance(data, Joined) else None,
    }


def gold_source(gold: Items, column: str = "") -> Source:
    """Describe the source that names the rows."""
    if isinstance(gold, Gold):
        source = _source(gold, column, len(gold))
        return msgspec.structs.replace(source, origin=gold.origin, model_labelled=gold.model_labelled)
    kind, name = ("file", gold.table.source) if gold.path else ("query" if gold.sql else "objects", gold.table.kind)
    source = Source(kind=kind, name=name, column=column, rows=len(gold), sha256=gold.sha256, sql=_sql(gold.sql))
    origin = "model-labelled" if gold.model_labelled and gold.model_labelled.rows else None
    return msgspec.structs.replace(source, origin=origin, model_labelled=gold.model_labelled)


def predictions_source(predictions: Predictions) -> Source:
    """Describe one classifier's side."""
    source = _source(predictions, "", count_of(predictions.failed | ~predictions.absent))
    if live := predictions.live_run:
        return msgspec.structs.replace(source, kind="live", name=f"{live.kind} {live.classifier}", live=live)
    return source


def miss(data: Joined, place: int, *, bounded: bool = False) -> Miss:
    """Show one row of the whole. If `bounded`, it is cut to what a record keeps."""
    columns, groups = data.columns, data.grouping
    found = Miss(
        id=columns.gold.whole_id(place),
        gold=_answer(columns, columns.gold, place),
        predicted=None if columns.predictions.absent[place] else _answer(columns, columns.predictions, place),
        group=groups.names[groups.codes[place]] if groups and groups.codes[place] != NOTHING else None,
        text=columns.text(place),
        failure=columns.predictions.reason(place),
    )
    if not bounded:
        return found
    return Miss(
        id=data.shown_id(place),
        gold=found.gold[: stored.KEPT_LABELS_PER_MISS],
        predicted=found.predicted and found.predicted[: stored.KEPT_LABELS_PER_MISS],
        group=found.group and shortened(found.group, 200),
        failure=found.failure and shortened(found.failure, 200),
        text=found.text and shortened(found.text, stored.KEPT_TEXT),
    )


def _answer(columns: Columns, side: GoldOrPredictions, place: int) -> list[str]:
    """An answer that is neither labels nor a number is a row's own text, which is shown only if `show` is given."""
    if side.has_labels:
        labels = columns.once(("labels", side is columns.gold), lambda: columns.vocabulary.sets(side.sets))
        return labels(side.codes[place])
    if side.answer_column is None or columns.gold.table.is_sealed:
        return []
    value = columns.answer(side, place)
    is_shown = isinstance(value, int | float) or (value is not None and columns.show is not None)
    return [shortened(as_json(value).decode(), stored.KEPT_TEXT)] if is_shown else []


def _sql(sql: str | None) -> str | None:
    return sql and shortened(sql.strip(), 4_000)


def _source(side: GoldOrPredictions, column: str, rows: int) -> Source:
    return Source(
        kind="query" if side.sql is not None else "file" if side.path else "objects",
        name=side.name,
        column=column or str(side.answer_column or ""),
        rows=rows,
        sha256=side.fingerprint,
        sql=_sql(side.sql),
        merged=side.merged,
    )
