"""An agreement, written out as plain figures."""

from collections.abc import Collection, Iterator
from itertools import islice

import msgspec
import numpy as np

from warden.core.rule import DecisionRule
from warden.data.encode import NOTHING
from warden.measures import engine
from warden.measures import summary as stored
from warden.measures.agreement_questions import AGREEMENT, AgreementQuestion, Rated, alpha, differ
from warden.measures.registry import Quantity
from warden.measures.sources import envelope
from warden.stats.bounds import Flags, count_of
from warden.text import shortened

_ALL = tuple(metric.name for metric in AGREEMENT)


def disagreements(agreement: Rated, *, for_record: bool = False) -> Iterator[stored.Disagreement]:
    answers, rows = agreement.answers, agreement.rows
    id_of = agreement.items.shown_id if for_record else agreement.items.whole_id
    differing = _differing(agreement)
    for place in np.flatnonzero(np.logical_or.reduce(differing)[answers.of_row]):
        own = answers.of_row[place]
        for dimension, differs in zip(agreement.annotations.dimensions, differing, strict=True):
            if differs[own]:
                pattern = answers.patterns[own]
                given = zip(dimension.raters[pattern].tolist(), dimension.ratings[pattern].tolist(), strict=True)
                ratings = {
                    dimension.annotators[who]: [dimension.labels[label] for label in sorted(dimension.sets[code])]
                    for who, code in given
                    if code != NOTHING
                }
                yield stored.Disagreement(id=id_of(rows[place]), dimension=dimension.name or None, ratings=ratings)


def summary(agreement: Rated, rule: DecisionRule, barred: Collection[str], whole: bool) -> stored.AgreementSummary:
    """Summarise an agreement. If any coefficients are `barred`, only those get bounds for each question."""
    judged, bounded = agreement.asked(None), _ALL if whole or not barred else barred
    annotators = sorted({name for dimension in agreement.annotations.dimensions for name in dimension.annotators})
    return stored.AgreementSummary(
        n=agreement.answers.paired,
        unpaired=agreement.n - agreement.answers.paired,
        annotators=[shortened(name, 200) for name in annotators[: stored.KEPT_GROUPS]],
        annotator_count=len(annotators),
        metrics=_lowest(agreement, rule),
        level=agreement.level,
        lowest={each.name: agreement.lowest(each, judged).argument.name for each in AGREEMENT}
        if len(judged) > 1
        else {},
        questions=question_figures(agreement, rule, None if whole else stored.KEPT_LABELS, bounded=bounded),
        question_count=len(agreement.questions),
        disagreements=[
            _bounded(each) for each in islice(disagreements(agreement, for_record=True), stored.KEPT_MISSES)
        ],
        disagreement_count=int(agreement.answers.counts[np.logical_or.reduce(_differing(agreement))].sum()),
        groups=group_figures(agreement, rule, None if whole else stored.KEPT_GROUPS),
        **envelope(agreement, rule, agreement.columns),
    )


def question_figures(
    agreement: Rated, rule: DecisionRule, most: int | None = None, *, bounded: Collection[str] = _ALL
) -> list[stored.Question]:
    """Return the figures of each question.

    Judged ones come first, and then those with the lowest alpha. `bounded` has the coefficients to give bounds for.
    """

    def rank(question: AgreementQuestion) -> tuple[bool, bool, float]:
        value = engine.measured(agreement, Quantity(alpha, question)).value
        return not question.judged, value is None, value or 0

    def figures(question: AgreementQuestion) -> stored.Question:
        rows = agreement.answers.differing(question)
        return stored.Question(
            name=question.name,
            dimension=question.dimension.name or None,
            label=question.label_name,
            judged=question.judged,
            n=agreement.answers.ratings(question).rows,
            metrics={
                each.name: _figure(agreement, Quantity(each, question), rule, each.name in bounded)
                for each in AGREEMENT
            },
            disagreement_count=count_of(rows),
            ids=agreement.ids(rows, stored.KEPT_IDS),
        )

    return list(map(figures, sorted(agreement.questions, key=rank)[:most]))


def group_figures(agreement: Rated, rule: DecisionRule, most: int | None = None) -> list[stored.GroupAgreement]:
    """Return the figures of each group, smallest first. Without `most`, each has its questions too."""
    return [
        stored.GroupAgreement(
            group=shortened(name, 200),
            n=group.answers.paired,
            metrics=_lowest(group, rule, bounded=place < stored.BOUNDED_GROUPS),
            questions=[]
            if most
            else question_figures(group, rule, bounded=_ALL if place < stored.BOUNDED_GROUPS else ()),
        )
        for place, (name, group) in enumerate(
            sorted(agreement.groups.items(), key=lambda each: each[1].answers.paired)[:most]
        )
    ]


def _lowest(agreement: Rated, rule: DecisionRule, *, bounded: bool = True) -> dict[str, stored.Figure]:
    judged = agreement.asked(None)
    return {each.name: _figure(agreement, agreement.lowest(each, judged), rule, bounded) for each in AGREEMENT}


def _figure(agreement: Rated, quantity: Quantity, rule: DecisionRule, bounded: bool) -> stored.Figure:
    """Return a coefficient's figure. Its title leaves the question out, since its label gives that."""
    level = f" ({agreement.level})" if quantity.metric is alpha and agreement.level != "nominal" else ""
    found = engine.figure(agreement, quantity, rule, bounded=bounded)
    return msgspec.structs.replace(found, title=Quantity(quantity.metric).title + level)


def _differing(agreement: Rated) -> list[Flags]:
    """For each dimension, the patterns in which two sets differ."""
    return [differ(each.ratings[agreement.answers.patterns]) for each in agreement.annotations.dimensions]


def _bounded(row: stored.Disagreement) -> stored.Disagreement:
    most = stored.KEPT_LABELS_PER_MISS
    ratings = {shortened(who, 200): labels[:most] for who, labels in islice(row.ratings.items(), most)}
    return msgspec.structs.replace(row, id=shortened(row.id, 200), ratings=ratings)
