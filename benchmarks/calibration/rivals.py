"""Macro-F1 against the point-value rule and `scipy.stats.bootstrap`, on the same samples."""

import time

import numpy as np
from scipy.stats import bootstrap
from sklearn.metrics import f1_score

from benchmarks.calibration import cells, worlds
from warden.stats.f1 import macro_f1


def bootstrapped(world, rows, clusters, resamples, rng):
    """The point value, then the percentile bootstrap's one-sided bounds. Clusters are resampled whole."""
    gold, said = world.gold[rows], world.old[rows]
    counts = np.hstack([2.0 * (gold & said), 1.0 * gold + said])
    if clusters is not None:
        counts = np.add.reduceat(counts, np.flatnonzero(np.diff(clusters, prepend=-1)))

    def statistic(drawn, axis=-1):
        weights = np.array([np.bincount(one, minlength=len(counts)) for one in np.atleast_2d(drawn)], float)
        hits, trials = np.hsplit(weights @ counts, 2)
        macro = (hits / np.maximum(trials, 1)).sum(1) / np.maximum((trials > 0).sum(1), 1)
        return macro.reshape(drawn.shape[:-1])

    units = np.arange(len(counts))
    level = 2 * cells.CONFIDENCE - 1
    found = bootstrap([units], statistic, n_resamples=resamples, confidence_level=level, method="percentile", rng=rng)
    return float(statistic(units)), *found.confidence_interval


def side_by_side(shape, rows, draws, resamples, seed):
    """The true value, and methods by (low, high) by draws, for Warden, the bootstrap and the point value."""
    subject, world = cells.classifier("macro_f1", shape, seed), worlds.world(shape, seed)
    rng, found = subject.rng(rows, seed), []
    for _ in range(draws):
        drawn = subject.clusters.draw(rows, rng)
        value, *theirs = bootstrapped(world, *drawn, resamples, rng)
        found.append([subject.estimate(*drawn).bounds(cells.CONFIDENCE)[:2], theirs, (value, value)])
    return subject.truth, np.moveaxis(np.array(found, float), 0, -1)


def timing(seed, rows=100_000):
    """CPU seconds from rows in memory to macro-F1 and its bounds: Warden's, then the script's."""
    world, rng = worlds.world(worlds.Shape(10, skew=1), seed), np.random.default_rng(seed)
    drawn = world.clusters.draw(rows, rng)[0]
    gold, said = world.gold[drawn].argmax(1), world.old[drawn].argmax(1)

    def ours():
        return macro_f1(world.sample(world.old, drawn, None)).bounds(cells.CONFIDENCE)[:2]

    def theirs():
        options = {"paired": True, "vectorized": False, "batch": 20, "method": "percentile", "rng": rng}
        score = lambda a, b: f1_score(a, b, average="macro")  # noqa: E731
        return bootstrap((gold, said), score, n_resamples=2000, confidence_level=0.9, **options).confidence_interval

    def timed(run):
        start = time.process_time()
        bounds = run()
        return time.process_time() - start, *bounds

    return timed(ours), timed(theirs)
