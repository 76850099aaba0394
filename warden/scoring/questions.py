"""What annotators answer, and the coefficients of their answers to one question."""

from __future__ import annotations

from copy import copy
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from warden.labels.annotations import Annotations, Dimension
from warden.labels.cells import quoted
from warden.labels.encode import NOTHING, Codes
from warden.labels.options import MAX_QUESTIONS
from warden.outcomes import Failed
from warden.scoring.patterns import Integers, Mask
from warden.stats import agreement as stats
from warden.stats.bounds import Undefined
from warden.stats.tally import distinct
from warden.text import counted
from warden.verdict import Bar, Measurement, Rule, Verdict

if TYPE_CHECKING:
    from warden.scoring.agreement import Agreement

TITLES = {"raw": "raw agreement", "kappa": "Cohen's kappa", "fleiss": "Fleiss' kappa", "alpha": "Krippendorff's alpha"}


@dataclass(frozen=True, eq=False)
class Question:
    """Which label a row has in a dimension or, given `label`, whether it has that one."""

    dimension: Dimension
    label: int | None
    judged: bool

    @property
    def label_name(self) -> str | None:
        return None if self.label is None else self.dimension.labels[self.label]

    @property
    def name(self) -> str:
        return ":".join(filter(None, [self.dimension.name, self.label_name]))

    def answers(self, patterns: Integers) -> Codes:
        """Patterns by ratings: a category's number, or NOTHING."""
        sets = self.dimension.sets
        categories = [min(each, default=0) if self.label is None else self.label in each for each in sets]
        return np.array([*categories, NOTHING], np.int32)[self.dimension.ratings[patterns]]


def questions(annotations: Annotations, per_label: bool) -> list[Question]:
    found = []
    for dimension in annotations.dimensions:
        flags = bool(dimension.labels) and (per_label or any(len(each) != 1 for each in dimension.sets))
        found += [] if flags else [Question(dimension, None, judged=True)]
        found += [Question(dimension, label, judged=flags) for label in range(len(dimension.labels))]
    if len(found) > MAX_QUESTIONS:
        raise Failed(f"The ratings have over {MAX_QUESTIONS:,} labels, the limit. Are those the right columns?")
    return found


def differ(ratings: Codes) -> Mask:
    """Which patterns have two ratings that differ."""
    highest = ratings.max(axis=1, initial=NOTHING, keepdims=True)
    found: Mask = ((ratings != highest) & (ratings != NOTHING)).any(axis=1)
    return found


class Answers:
    """The patterns of some rows, counted once for every question."""

    def __init__(self, annotations: Annotations, pattern: Codes, clusters: Codes | None) -> None:
        self._dimensions = annotations.dimensions
        self._clusters = clusters
        patterns, self.of_row = distinct(pattern)
        self.patterns: Integers = patterns.astype(np.int64)
        self.counts = np.bincount(self.of_row)
        self._ratings: dict[Question, stats.Ratings] = {}

    @cached_property
    def paired(self) -> int:
        rated = [(each.ratings[self.patterns] != NOTHING).sum(axis=1) > 1 for each in self._dimensions]
        return int(self.counts[np.logical_or.reduce(rated)].sum())

    def ratings(self, question: Question) -> stats.Ratings:
        if question not in self._ratings:
            answers = question.answers(self.patterns)
            if len(question.dimension.annotators) == 2:
                answers = answers[:, :2]
            if self._clusters is None:
                self._ratings[question] = Repeated(answers, self.counts)
            else:
                self._ratings[question] = stats.Ratings(answers[self.of_row], self._clusters)
        return self._ratings[question]

    def differing(self, question: Question) -> Mask:
        """Which rows' answers differ."""
        return differ(question.answers(self.patterns))[self.of_row]


class Repeated(stats.Ratings):
    """Ratings whose rows each stand for several, so that a question costs nothing for each row."""

    def __init__(self, ratings: Codes, repeats: Integers) -> None:
        super().__init__(ratings)
        repeats = repeats[(ratings != NOTHING).sum(axis=1) > 1]
        self.rows = int(repeats.sum())
        self._counts = np.bincount(self._codes, repeats).astype(np.int64)
        self._votes = replace(self._votes, weights=self._counts.astype(float))

    def raw(self) -> stats.Coefficient:
        in_full = copy(self)  # this one coefficient counts the rows itself
        in_full._codes = np.repeat(np.arange(len(self._counts)), self._counts)
        return stats.Ratings.raw(in_full)


@dataclass(frozen=True)
class Coefficient:
    kind: str
    question: Question

    def measure(self, agreement: Agreement, comparison: str) -> Measurement:
        ratings, people = agreement.answers.ratings(self.question), len(self.question.dimension.annotators)
        if self.kind == "kappa" and people != 2:
            why = f"Cohen's kappa is for two annotators, and here {people:,} rated"
            value, estimate = stats.Coefficient(None, Undefined(why + ": use fleiss or alpha" * (people > 2)))
        else:
            value, estimate = getattr(ratings, "cohen" if self.kind == "kappa" else self.kind)()
        name = self.question.name
        return Measurement(
            title=TITLES[self.kind] + (f" on {quoted(name)}" if name else ""),
            exact=value,
            why=estimate.bounds(0.95).why if value is None else "",
            basis=counted(ratings.rows, "row"),
            rows=ratings.rows,
            rows_are="with two ratings",
            estimator=lambda: estimate,
        )

    def notes(self, agreement: Agreement, bar: Bar, rule: Rule, verdict: Verdict) -> list[str]:
        if verdict.outcome == "pass" or not (rows := agreement.answers.differing(self.question)).any():
            return []
        return [f"ratings differ on: {agreement.listed(rows)}"]
