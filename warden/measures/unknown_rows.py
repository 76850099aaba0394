"""The patterns of a score's rows, with the unknown ones as they are reported, at their worst, or at their best."""

import heapq
from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import NDArray

from warden.data.cells import listed_labels, quoted
from warden.data.columns import Columns, require_labels
from warden.data.dataset import Joined
from warden.data.encode import NOTHING, Codes
from warden.measures.patterns import (
    ALL_RIGHT,
    ALL_WRONG,
    SETTLED_FOR_IT,
    SPOILT,
    UNSETTLED,
    Coding,
    Counts,
    Patterns,
    Sets,
)
from warden.measures.registry import Assume, Quantity
from warden.outcomes import Failed
from warden.stats.bounds import Flags

# Given the counts and the label that a bar names, says how much a metric falls if one label is wrongly given once more:
# a function of that label's code, and of the weight of the rows that were given it already.
Harm = Callable[[Counts, int | None], Callable[[int, float], float]]
LabelCodes = tuple[int, ...] | None  # the codes of some wrong labels, or None for the row's gold
Filled = Sequence[tuple[int, LabelCodes]]


def patterns(data: Joined) -> Patterns:
    """Return the patterns as they are reported, where an unanswered row is a plain miss."""
    return data.once("patterns", lambda: _as_reported(data))


def without_label(data: Joined, quantity: Quantity | None = None, comparison: str = "") -> Flags:
    """Return the rows whose predicted labels are unknown: absent, failed, blank or off the list."""
    return data.unanswered | _spoilt(data)


def assumed(data: Joined, assume: Assume, harm: Harm | None = None, label: int | None = None) -> Patterns:
    """Return the patterns under an assumption.

    Under "at most", absent and unsettled rows are right, and at the worst so is every unknown row. Under "at least",
    an unknown row at its worst misses its gold labels and takes the wrong ones that `harm` finds costliest.
    """
    plain, is_worst, filled = patterns(data), assume.case == "worst", assume.filled
    if assume.comparison == "<=" and (is_worst or plain.absent.any() or data.unanswered.any()):
        rows = without_label(data) if is_worst else data.unanswered
        return data.once(("right", is_worst, filled), lambda: _right(data, rows, filled))
    if is_worst and without_label(data).any():
        return data.once(("wrong", harm, label, filled), lambda: _wrong(data, harm, label, filled))
    return plain


def answers(data: Joined, quantity: Quantity, most: int, *, any_label: bool) -> list[LabelCodes]:
    """Return what an unknown row could have been given: its gold, a wrong label if that matters, or no label."""
    plain = patterns(data)
    by_rows = plain.universe[np.argsort((plain.counts.tp + plain.counts.fn)[plain.universe], kind="stable")].tolist()
    labels = [*by_rows[:-1][:most], *by_rows[-1:]]  # the rarest, and the commonest
    if quantity.argument is not None:
        labels = [data.columns.vocabulary.code(quantity.argument)]
    return [None, *((label,) for label in labels if any_label), ()]


def _spoilt(data: Joined) -> Flags:
    return np.asarray(data.own(data.columns.predictions.blank) | data.own(data.columns.off_list))


def _states(data: Joined) -> NDArray[np.int8]:
    states = np.zeros(data.n, np.int8)
    states[_spoilt(data) | data.own(data.columns.predictions.failed)] = SPOILT
    states[data.unsettled] = UNSETTLED
    return states


def _as_reported(data: Joined) -> Patterns:
    columns, states = data.columns, _states(data)
    coding = columns.once("coding", lambda: _coding(columns))
    gold, predicted = data.own(columns.gold.codes), data.own(columns.predictions.codes)
    return Patterns(coding, gold, predicted, states if states.any() else None, data.sampling)


def _coding(columns: Columns) -> Coding:
    gold, predictions, vocabulary = columns.gold, columns.predictions, columns.vocabulary
    require_labels(gold, predictions)
    wanted, given = vocabulary.codes(gold.sets), vocabulary.codes(predictions.sets)
    allowed = set(vocabulary.declared or wanted)
    if allowed and given and allowed.isdisjoint(given):
        ours, theirs = (
            listed_labels([vocabulary.labels[code] for code in sorted(set(codes))], column or "")
            for codes, column in ((allowed, gold.answer_column), (given, predictions.answer_column))
        )
        raise Failed(
            f"The two sides have no label in common: the gold has {ours}, and "
            f"{quoted(predictions.answer_column)} of {predictions.table.source} has {theirs}.",
            remedy="Check that it is the right column, and spell the labels alike. If both sides are right as they "
            f"are, declare every label with {gold.reading.option('labels', ['A', 'B'])}.",
        )
    if vocabulary.declared:
        given = [code if code in allowed else NOTHING for code in given]
    sets = Sets.of(gold.sets.sets, wanted), Sets.of(predictions.sets.sets, given)
    return Coding(vocabulary.labels, vocabulary.declared, *sets)


def _with(data: Joined, states: NDArray[np.int8], filled: Filled) -> tuple[Coding, Codes]:
    """Give some rows an answer, and change their `states` in place. As in `_dealt`, a label is wrong for any row."""
    coding, predicted = patterns(data).coding, data.own(data.columns.predictions.codes).copy()
    for place, (row, answer) in enumerate(filled, len(coding.predicted.sizes)):
        predicted[row], states[row] = place, ALL_RIGHT if answer is None else ALL_WRONG
    return coding.predicting([answer or () for _, answer in filled]), predicted


def _right(data: Joined, rows: Flags, filled: Filled) -> Patterns:
    states = _states(data)
    unsettled = states == UNSETTLED
    states[rows] = ALL_RIGHT
    states[unsettled] = SETTLED_FOR_IT
    coding, predicted = _with(data, states, filled)
    return Patterns(coding, data.own(data.columns.gold.codes), predicted, states, data.sampling)


def _wrong(data: Joined, harm: Harm | None, label: int | None, filled: Filled) -> Patterns:
    columns, states = data.columns, _states(data)
    gold, (coding, predicted) = data.own(columns.gold.codes), _with(data, states, filled)
    rows = np.setdiff1d(np.flatnonzero(without_label(data)), np.array([row for row, _ in filled], int), True)
    states[rows], predicted[rows] = ALL_WRONG, NOTHING
    missed = Patterns(coding, gold, predicted, states, data.sampling)
    if harm is None or not len(rows):
        return missed

    width, weights = max(len(coding.labels), 1), data.sampling.weights
    weights = np.ones(data.n) if weights is None else weights
    settled = ~data.unsettled[rows]  # any label could be wrong for an unsettled row
    place, own = np.divmod(coding.gold.keys(np.where(settled, gold[rows], NOTHING), width), width)
    labels = coding.declared or sorted({*coding.gold.labels.tolist(), *coding.predicted.labels.tolist()})
    sizes = coding.predicted.sizes[columns.predictions.codes[~(columns.predictions.blank | columns.off_list)]]
    wanted = np.minimum(sizes.max(initial=1), len(labels) - np.bincount(place, minlength=len(rows)))
    order = np.lexsort((np.bincount(place, own + 1, len(rows)), -weights[rows]))  # the same in any order of rows
    room = len(rows) - np.bincount(own, minlength=width)
    dealt = _dealt(
        harm(missed.weighted, label), labels, room.tolist(), wanted[order].tolist(), weights[rows][order].tolist()
    )

    sets: dict[tuple[int, ...], int] = {}
    predicted[rows[order]] = [len(coding.predicted.sizes) + sets.setdefault(each, len(sets)) for each in dealt]
    return Patterns(coding.predicting(sets), gold, predicted, states, data.sampling)


def _dealt(
    cost: Callable[[int, float], float], labels: list[int], room: list[int], wanted: list[int], weights: list[float]
) -> list[tuple[int, ...]]:
    """Give each row its wrong labels, the costliest first.

    Only a label's total matters to a metric, so a label is limited by `room`, the rows whose gold lacks it, and not
    by which rows those are. That can only overstate the harm.
    """
    heap = sorted((-cost(label, 0), label, 0.0) for label in labels if room[label])
    dealt = []
    for count, weight in zip(wanted, weights, strict=True):
        taken = [heapq.heappop(heap) for _ in range(min(count, len(heap)))]
        dealt.append(tuple(label for _, label, _ in taken))
        for _, label, added in taken:
            room[label] -= 1
            if room[label]:
                heapq.heappush(heap, (-cost(label, added + weight), label, added + weight))
    return dealt
