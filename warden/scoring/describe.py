"""A score, written out as plain figures."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import islice
from typing import TYPE_CHECKING

import msgspec
import numpy as np

from warden.labels.encode import NOTHING, LabelSets
from warden.labels.gold import Gold
from warden.labels.predictions import Predictions
from warden.scoring import summary as stored
from warden.scoring.metrics import METRICS, label_counts
from warden.scoring.patterns import Counts, Pairs, Patterns
from warden.scoring.summary import Confusion, Figure, GroupFigures, LabelFigures, Miss, ScoreSummary, Source
from warden.text import shortened

if TYPE_CHECKING:
    from warden.scoring.score import Score

_MOST_SWAPS = 25  # a row with more (missed, wrongly given) pairs than this says nothing of what stands for what


def per_label(counts: Counts) -> list[LabelFigures]:
    return [
        LabelFigures(
            label=label,
            tp=tp,
            fp=fp,
            fn=fn,
            precision=tp / (tp + fp) if tp + fp else 1.0,
            recall=tp / (tp + fn) if tp + fn else None,
            f1=2 * tp / (2 * tp + fp + fn) if tp + fp + fn else None,
        )
        for label, tp, fp, fn, _ in label_counts(counts)
    ]


def misses(score: Score) -> Iterator[Miss]:
    gold, predictions, patterns = score.gold, score.predictions, score.patterns
    sides = [(list(side.sets), _spellings(score, side)) for side in (gold.sets, predictions.sets)]
    names: list[str | None] = [*predictions.group_names, None]

    def labels(side: int, code: int) -> list[str]:
        sets, spellings = sides[side]
        return sorted({spellings[label] for label in sets[code]})

    for row in score.rows[patterns.wrong[patterns.of_row]]:
        predicted = predictions.codes[row]
        yield Miss(
            id=gold.ids[row],
            gold=labels(0, gold.codes[row]),
            predicted=None if predicted == NOTHING else labels(1, predicted),
            group=None if predictions.groups is None else names[predictions.groups[row]],
        )


def summary(score: Score) -> ScoreSummary:
    labels = score.per_label
    if len(labels) > stored.KEPT_LABELS:
        worst = score.worst_label
        lowest = sorted(labels, key=lambda each: (each.label != worst, min(each.recall or 0, each.f1 or 0)))
        labels = sorted(lowest[: stored.KEPT_LABELS], key=lambda each: each.label)
    declared = {score.coding.labels[code] for code in score.coding.declared}
    unmeasured = [each.label for each in score.per_label if each.recall is None and each.label in declared]
    return ScoreSummary(
        n=score.n,
        absent=score.absent,
        metrics=_figures(score.counts),
        per_label=labels,
        label_count=len(score.per_label),
        worst_label=score.worst_label,
        unmeasured=unmeasured[: stored.KEPT_LABELS],
        unlabelled=score.gold.unlabelled,
        min_n=None if score.rule.min_n is None else int(score.rule.min_n),
        by=score.by,
        each=bool(score.each),
        group=score.group,
        groups=group_figures(score, stored.KEPT_GROUPS),
        group_count=len(score.groups),
        confusions=_confusions(score.patterns),
        misses=[_bounded(miss) for miss in islice(misses(score), stored.KEPT_MISSES)],
        miss_count=score.n - score.counts.exact,
        gold=_source(score.gold, len(score.gold)),
        predictions=_source(score.predictions, int(np.count_nonzero(~score.predictions.absent))),
    )


def group_figures(score: Score, most: int | None = None) -> list[GroupFigures]:
    """Thinnest first."""
    groups = sorted(score.groups.items(), key=lambda group: group[1].n - group[1].absent)
    return [_group(name, group) for name, group in groups[:most]]


def _spellings(score: Score, side: LabelSets) -> list[str]:
    return [score.coding.labels[code] for code in score.vocabulary.codes(side)]


def _figures(counts: Counts) -> dict[str, Figure]:
    measured = {name: metric(counts) for name, metric in METRICS.items()}
    return {
        name: Figure(value=each.value, low=each.low, high=each.high, why=each.why if each.exact is None else None)
        for name, each in measured.items()
    }


def _group(name: str, score: Score) -> GroupFigures:
    return GroupFigures(
        group=shortened(name, 200),
        n=score.n,
        absent=score.absent,
        metrics=_figures(score.counts),
        worst_label=score.worst_label,
    )


def _bounded(miss: Miss) -> Miss:
    most = stored.KEPT_LABELS_PER_MISS
    return msgspec.structs.replace(
        miss,
        id=shortened(miss.id, 200),
        gold=miss.gold[:most],
        predicted=miss.predicted and miss.predicted[:most],
        group=miss.group and shortened(miss.group, 200),
    )


def _source(side: Gold | Predictions, rows: int) -> Source:
    if isinstance(side, Predictions) and side.sql is not None:
        kind, name = "query", shortened(side.sql.strip(), 4_000)
    else:
        kind, name = ("file", side.table.source) if side.path else ("objects", "Python objects")
    return Source(kind=kind, name=name, column=side.sets.column, rows=rows, sha256=side.sha256)


def _confusions(patterns: Patterns) -> list[Confusion]:
    """For single labels, the cells of the usual confusion matrix."""
    names: list[str | None] = [*patterns.coding.labels, None]
    none, count = len(names) - 1, len(patterns.weights)
    missed, extra = (np.bincount(pairs.pattern, minlength=count) for pairs in (patterns.fn, patterns.fp))
    swapped = (missed * extra > 0) & (missed * extra <= _MOST_SWAPS)
    lone_missed, lone_extra = (pairs.where(~swapped[pairs.pattern]) for pairs in (patterns.fn, patterns.fp))
    fn = patterns.fn.where(swapped[patterns.fn.pattern])
    repeats = extra[fn.pattern]
    firsts = (np.cumsum(extra) - extra)[fn.pattern] - (np.cumsum(repeats) - repeats)
    instead = patterns.fp.label[np.repeat(firsts, repeats) + np.arange(repeats.sum())]
    cells = [
        (patterns.tp, patterns.tp.label),
        (Pairs(np.repeat(fn.pattern, repeats), np.repeat(fn.label, repeats)), instead),
        (lone_missed, none),
        (Pairs(lone_extra.pattern, np.full_like(lone_extra.label, none)), lone_extra.label),
    ]
    keys, places = np.unique(
        np.concatenate([gold.label * len(names) + given for gold, given in cells]), return_inverse=True
    )
    rows = np.bincount(places, np.concatenate([patterns.weights[gold.pattern] for gold, _ in cells]))
    return [
        Confusion(gold=names[keys[at] // len(names)], predicted=names[keys[at] % len(names)], rows=int(rows[at]))
        for at in np.argsort(-rows, kind="stable")[: stored.KEPT_CONFUSIONS]
    ]
