"""Synthetic populations whose true values are known, because they are counted over every row."""

from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr

from warden.stats.tally import classified

POPULATION = 60_000
CORRELATION = 0.3  # between the errors of two rows of one cluster


class Shape(NamedTuple):
    labels: int
    skew: int = 0  # label k is 1/k^skew as common as the first; with any skew, rarer labels are harder
    multi: bool = False
    cluster: int = 1  # mean rows in a cluster
    error: float = 0.15
    sizes: str = "geometric"  # or "equal", or "lopsided": heavy-tailed, with errors in proportion to size

    def __str__(self):
        kinds = [("even", "skewed", "very skewed")[self.skew], "multi" if self.multi else "single"]
        text = ", ".join([f"{self.labels} labels", *kinds, f"{self.error:.0%} errors"]) + in_clusters(self.cluster)
        return text if self.sizes == "geometric" else f"{text} ({self.sizes})"


def in_clusters(size):
    return f", clusters of {size}" if size > 1 else ""


@dataclass
class Clusters:
    """A population's rows, in runs. A sample draws whole runs."""

    sizes: np.ndarray
    lopsided: bool = False

    @classmethod
    def of(cls, mean, rng, sizes="geometric"):
        count = POPULATION // mean
        if sizes == "lopsided":
            return cls(np.ceil(rng.lognormal(np.log(mean) - 0.8, 1.2, count).clip(0, 40 * mean)).astype(int), True)
        return cls(np.full(count, mean) if sizes == "equal" else rng.geometric(1 / mean, count))

    @cached_property
    def of_row(self):
        return np.repeat(np.arange(len(self.sizes)), self.sizes)

    @cached_property
    def _ends(self):
        return np.cumsum(self.sizes)

    @cached_property
    def mean(self):
        return self.sizes.mean()

    def draw(self, rows, rng):
        """About so many rows, and the cluster of each (None if they are independent)."""
        if self.mean == 1:
            return rng.integers(len(self.sizes), size=rows), None
        drawn = rng.integers(len(self.sizes), size=max(2, round(rows / self.mean)))
        sizes = self.sizes[drawn]
        cluster = np.repeat(np.arange(len(drawn)), sizes)
        return np.arange(len(cluster)) + (self._ends[drawn] - np.cumsum(sizes))[cluster], cluster

    def chances(self, mean, rng):
        """Each row's chance of an error, which the rows of a cluster share."""
        if self.mean == 1:
            return np.full(len(self.sizes), mean)
        if self.lopsided:
            mean = np.minimum(mean * self.sizes / self.sizes[self.of_row].mean(), 0.9)
        size = 1 / CORRELATION - 1
        return rng.beta(mean * size, (1 - mean) * size, len(self.sizes))[self.of_row]

    def topics(self, shares, rng):
        """Each row's category. Half of a cluster's rows take the cluster's own."""
        own, shared = (rng.choice(len(shares), count, p=shares) for count in (len(self.of_row), len(self.sizes)))
        return np.where(rng.random(len(own)) < 0.5, shared[self.of_row], own)


def zipf(labels, skew):
    shares = 1 / np.arange(1, labels + 1) ** float(skew)
    return shares / shares.sum()


class World:
    """Gold, an old classifier, and a new one that redraws the old one's answer on `churn` of the clusters."""

    def __init__(self, shape, seed, churn=0.2, new_error=None):
        rng = np.random.default_rng([seed, shape.labels, shape.skew, shape.multi, shape.cluster])
        self.shape, self.clusters = shape, Clusters.of(shape.cluster, rng, shape.sizes)
        self._shares = zipf(shape.labels, shape.skew)
        self._topic = self.clusters.topics(self._shares, rng)
        self.gold = self._one_hot(self._topic)
        if shape.multi:
            self.gold |= rng.random(self.gold.shape, np.float32) < 0.6 * self._shares
            self.gold[rng.random(len(self.gold)) < 0.1] = False
        self.old = self._predict(shape.error, rng)
        redrawn = (rng.random(len(self.clusters.sizes)) < churn)[self.clusters.of_row]
        self.new = np.where(redrawn[:, None], self._predict(new_error or shape.error, rng), self.old)

    def _one_hot(self, label):
        return label[:, None] == np.arange(self.shape.labels)

    def _predict(self, error, rng):
        hardness = np.linspace(0.8, 1.2, self.shape.labels) if self.shape.skew else np.ones(self.shape.labels)
        chance = self.clusters.chances(error, rng)
        if self.shape.multi:  # a hard row tends to go wrong on several labels at once
            chance = (chance * rng.choice([0.5, 3.0], len(chance), p=[0.8, 0.2]))[:, None] * hardness
            missed, added = rng.random((2, *self.gold.shape), np.float32)
            return np.where(self.gold, missed >= chance, added < chance * 1.4 * self._shares)
        other = self.clusters.topics(self._shares, rng)
        while (same := other == self._topic).any():
            other[same] = rng.choice(self.shape.labels, same.sum(), p=self._shares)
        wrong = rng.random(len(other)) < chance * hardness[self._topic]
        return self._one_hot(np.where(wrong, other, self._topic))

    def truth(self, predicted):
        """The population's values. A figure for one label is for the last, which is the rarest."""
        hits, gold, said = (self.gold & predicted).sum(0), self.gold.sum(0), predicted.sum(0)
        return {
            "macro_f1": np.mean(2 * hits / (gold + said)),
            "micro_f1": 2 * hits.sum() / (gold + said).sum(),
            "accuracy": np.mean((self.gold == predicted).all(1)),
            "min_recall": np.min(hits / gold),
            "f1": 2 * hits[-1] / (gold + said)[-1],
            "recall": hits[-1] / gold[-1],
            "precision": hits[-1] / said[-1],
        }

    def sample(self, predicted, rows, clusters):
        """The rows as the product takes them, each its own pattern, with every label declared."""
        labels = self.shape.labels
        gold, said = self.gold.take(rows, 0), predicted.take(rows, 0)
        pairs = (np.divmod(np.flatnonzero(found), labels) for found in (gold & said, said > gold, gold > said))
        options = {"codes": np.arange(len(rows)), "clusters": clusters, "declared": np.ones(labels, bool)}
        return classified(*pairs, np.ones(len(rows)), labels, **options)

    def right(self, predicted, rows):
        return (self.gold[rows] == predicted[rows]).all(1)


world = lru_cache(maxsize=2)(World)


def panel(shares, annotators, slip, missing, cluster, rng):
    """Ratings of rows with a true category. An annotator who slips draws from the shares instead."""
    clusters = Clusters.of(cluster, rng)
    topic = clusters.topics(np.array(shares), rng)
    size = (len(topic), annotators)
    slips = rng.random(size) < clusters.chances(slip, rng)[:, None]
    ratings = np.where(slips, rng.choice(len(shares), size, p=shares), topic[:, None])
    return np.where(rng.random(size) < missing, -1, ratings), clusters


COLUMNS = {
    "normal": lambda z, u: 100 + 15 * z,
    "exponential": lambda z, u: -np.log(ndtr(z)),
    "lognormal 0.5": lambda z, u: np.exp(0.5 * z),
    "lognormal 1": lambda z, u: np.exp(z),
    "lognormal 1.5": lambda z, u: np.exp(1.5 * z),
    "90% zeros": lambda z, u: np.exp(z) * (u < 0.1),
    "1% time-outs at 30x": lambda z, u: np.where(z > np.quantile(z, 0.99), 30, np.exp(0.5 * z)),
    "0.1% time-outs at 300x": lambda z, u: np.where(z > np.quantile(z, 0.999), 300, np.exp(0.5 * z)),
}


def column(kind, cluster, rng):
    clusters = Clusters.of(cluster, rng)
    shared, own = rng.normal(size=len(clusters.sizes))[clusters.of_row], rng.normal(size=len(clusters.of_row))
    normal = CORRELATION**0.5 * shared + (1 - CORRELATION) ** 0.5 * own
    return COLUMNS[kind](normal, rng.random(len(own))), clusters
