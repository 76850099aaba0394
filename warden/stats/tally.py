"""Rows as sparse counts. A unit is what was drawn independently: a row, or a cluster of rows."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from warden.stats.bounds import Flags, Floats, Ints, growth_of_largest

Pairs = tuple[Ints, Ints]  # patterns, and a label for each


def sums(index: Ints, amounts: Floats, size: int) -> Floats:
    return np.bincount(index, amounts, size).astype(float, copy=False)


def distinct(keys: Ints) -> tuple[Ints, Ints]:
    """The sorted distinct values of non-negative keys, and where each key is among them."""
    if len(keys) and keys.max() < 4 * len(keys):  # counting beats sorting
        present = np.bincount(keys) > 0
        return np.flatnonzero(present), (np.cumsum(present) - 1)[keys]
    return np.unique(keys, return_inverse=True)


@dataclass(frozen=True)
class Tally:
    """One entry for each label that a unit touches. Like units are kept once, with their number as a weight."""

    unit: Ints  # of each entry, ascending
    label: Ints  # of each entry
    amounts: Floats  # kinds by entries: true positives, false positives and false negatives, say
    weights: Floats  # of each unit
    labels: int
    clustered: bool = False

    @cached_property
    def entry_weights(self) -> Floats:
        return self.weights[self.unit]

    @cached_property
    def totals(self) -> Floats:
        """Kinds by labels."""
        return np.array([self.by_label(kind) for kind in self.amounts])

    def by_label(self, amounts: Floats) -> Floats:
        return sums(self.label, amounts * self.entry_weights, self.labels)

    def by_unit(self, amounts: Floats) -> Floats:
        return sums(self.unit, amounts, len(self.weights))

    def largest(self, amounts: Floats) -> Floats:
        """For each label, the most that one unit has.

        An adverse unit is this large: with one of the usual size, bounds fail where the large clusters are the bad.
        """
        found = np.zeros(self.labels)
        np.maximum.at(found, self.label, amounts)
        return found

    def clusters(self, amounts: Floats) -> Floats:
        """For each label, how many clusters have any of these amounts. Infinite for independent rows."""
        return self.by_label(np.sign(amounts)) if self.clustered else np.full(self.labels, np.inf)

    def times(self, scale: float) -> "Tally":
        return self if scale == 1 else replace(self, weights=self.weights * scale)

    @property
    def growth(self) -> float:
        """Of the largest cluster, and so of the adverse unit, once `times` has made this a larger sample."""
        if not self.clustered or self.weights.max(initial=1) == 1:
            return 1.0
        sizes = self.by_unit(np.abs(self.amounts).sum(axis=0))
        return float(growth_of_largest(sizes.mean() / (sizes.max() or 1), len(sizes), self.weights.max()))

    def pooled(self) -> "Tally":
        """All labels as one."""
        unit = np.arange(len(self.weights))
        amounts = np.array([self.by_unit(kind) for kind in self.amounts])
        return Tally(unit, np.zeros_like(unit), amounts, self.weights, 1, self.clustered)

    def only(self, label: int) -> "Tally":
        kept = self.label == label
        return replace(self, unit=self.unit[kept], label=self.label[kept] * 0, amounts=self.amounts[:, kept], labels=1)

    def entries_of(self, units: Ints) -> tuple[Ints, Ints]:
        """For every entry of every unit listed: its place in the list, and its place in this tally."""
        sizes = np.bincount(self.unit, minlength=len(self.weights))
        taken = sizes[units]
        place = np.repeat(np.arange(len(units)), taken)
        return place, np.arange(len(place)) + (np.cumsum(sizes)[units] - np.cumsum(taken))[place]


def merged(unit: Ints, label: Ints, amounts: Floats, weights: Floats, labels: int, clustered: bool = False) -> Tally:
    """A tally from entries in any order. Those of one unit and label are added up."""
    keys, where = distinct(unit.astype(np.int64) * labels + label)
    added = np.array([sums(where, kind, len(keys)) for kind in amounts])
    return Tally(keys // max(labels, 1), keys % max(labels, 1), added, weights, labels, clustered)


@dataclass(frozen=True)
class Sample:
    """Rows, as their distinct patterns."""

    patterns: Tally
    codes: Ints | None = None  # each row's pattern: needed for clusters and for pairing
    clusters: Ints | None = None  # each row's cluster, numbered from 0; gaps are fine
    declared: Flags | None = None  # the labels that a claim covers even if no row has them

    @property
    def rows(self) -> int:
        return round(float(self.patterns.weights.sum()))

    @cached_property
    def views(self) -> tuple[Tally, ...]:
        """The rows as independent units and then, if there are clusters, those as units. The wider bound counts."""
        rows = self.patterns
        if self.clusters is None:
            return (rows,)
        if self.codes is None:
            raise ValueError("clusters need each row's pattern code")
        names, cluster = distinct(self.clusters)
        pairs, where = distinct(cluster * len(rows.weights) + self.codes)
        cluster, pattern = np.divmod(pairs, max(len(rows.weights), 1))
        place, entry = rows.entries_of(pattern)
        amounts = rows.amounts[:, entry] * np.bincount(where)[place]
        return rows, merged(cluster[place], rows.label[entry], amounts, np.ones(len(names)), rows.labels, True)

    @property
    def in_one_cluster(self) -> bool:
        return self.clusters is not None and len(self.views[-1].weights) < 2


def classified(
    tp: Pairs,
    fp: Pairs,
    fn: Pairs,
    counts: Ints | Floats,
    labels: int,
    *,
    codes: Ints | None = None,
    clusters: Ints | None = None,
    declared: Flags | None = None,
) -> Sample:
    """A classifier's rows, from where its true positives, false positives and false negatives are.

    `counts` has the rows of each pattern, at least one. A label below `labels` need not be in any pattern.
    """
    unit, label = (np.concatenate(parts) for parts in zip(tp, fp, fn, strict=True))
    amounts = np.repeat(np.eye(3), [len(pairs[0]) for pairs in (tp, fp, fn)], axis=1)
    return Sample(merged(unit, label, amounts, counts.astype(float), labels), codes, clusters, declared)


def single_cell(amounts: Floats, codes: Ints, clusters: Ints | None) -> Sample:
    """Rows with no labels to tell apart. `amounts` is kinds by patterns."""
    unit = np.arange(amounts.shape[1])
    weights = np.bincount(codes, minlength=len(unit)).astype(float)
    return Sample(Tally(unit, np.zeros_like(unit), amounts, weights, 1), codes, clusters)


def evenly_spread(accuracy: float, labels: int) -> Sample:
    """A stand-in for rows not yet labelled, to size a set: one label a row, all equally common and equally hard."""
    label = np.arange(labels)
    counts = np.repeat([accuracy, 1 - accuracy], labels)
    return classified((label, label), (label + labels, np.roll(label, 1)), (label + labels, label), counts, labels)
