"""A bar on a score: which rows it counts, which groups it judges, and what the verdict then says."""

from __future__ import annotations

from typing import TYPE_CHECKING

import msgspec
import numpy as np

from warden.labels.cells import quoted
from warden.labels.encode import NOTHING
from warden.outcomes import WORST_FIRST, WrongCall
from warden.scoring.metrics import Metric, label_counts, ratio, worst_label
from warden.text import counted, one_line, shortened, some
from warden.verdict import Bar, Measurement, Thinnest, Verdict, judge, noted

if TYPE_CHECKING:
    from warden.scoring.score import Score


def check_bar(bar: Bar) -> None:
    """Refuse a bar that no score could judge, before any row is read."""
    Metric.parse(bar.measure)
    if not 0 <= bar.threshold <= 1:
        raise WrongCall(f"{bar.measure} lies between 0 and 1, so {bar.written} is no bar for it. For 85%, write 0.85.")


def decide(score: Score, metric: Metric, bar: Bar) -> Verdict:
    check_bar(bar)
    pooled = _judged(score, metric, bar)
    if score.each:
        return _judged_in_each(score, metric, bar, pooled)
    if pooled.outcome != "pass":
        return pooled
    values = {name: _measured(group, metric, bar).exact for name, group in score.groups.items()}
    short = sorted((value, name) for name, value in values.items() if value is not None and not bar.is_met_by(value))
    names = [
        f"{quoted(name)} ({bar.shown(value)})" for value, name in (short if bar.comparison == ">=" else short[::-1])
    ]
    return noted(pooled, f"judged pooled; on its own, the bar is missed in {score.by} {some(names)}" if names else "")


def _measured(score: Score, metric: Metric, bar: Bar) -> Measurement:
    """Absent rows never help: they count as wrong under "at least", and as right under "at most"."""
    measurement = metric.of(score.counts)
    if bar.comparison == "<=" and score.absent:
        highest = metric.of(score.counts.with_absent_right())
        measurement = msgspec.structs.replace(highest, rows=measurement.rows)
    if score.group is None:
        return measurement
    return msgspec.structs.replace(measurement, title=f"{measurement.title} in {score.by} {quoted(score.group)}")


def _judged(score: Score, metric: Metric, bar: Bar) -> Verdict:
    rows = {
        name: group.n - group.absent if metric.label is None else metric.of(group.counts).rows
        for name, group in score.groups.items()
    }
    thinnest, notes = None, []
    if rows:
        name = min(rows, key=rows.__getitem__)
        thinnest = Thinnest(f"{score.by} {quoted(name)}", rows[name])
    verdict = judge(_measured(score, metric, bar), bar, score.rule, thinnest)
    needed = score.rule.required_rows()
    if len(lacking := [needed - have for have in rows.values() if have < needed]) > 1:
        notes.append(f"{len(lacking):,} groups are short, by {counted(sum(lacking), 'row')} in all")
    if verdict.outcome == "fail" and bar.comparison == ">=":
        notes += _what_failed(score, metric, bar)
    if score.absent:
        counted_as = "wrong" if bar.comparison == ">=" else "right, which is the worst case for this bar"
        notes.append(f"absent: {counted(score.absent, 'gold row')} with no prediction, counted as {counted_as}")
    if metric.kind in ("macro_f1", "min_recall"):
        declared = [score.coding.labels[code] for code in score.coding.declared]
        with_gold = {each.label for each in label_counts(score.counts) if each.tp + each.fn} if declared else ()
        if unmeasured := [quoted(label) for label in declared if label not in with_gold]:
            notes.append(f"unmeasured: {some(unmeasured)} (declared, with no gold row)")
    return noted(verdict, *notes)


def _judged_in_each(score: Score, metric: Metric, bar: Bar, pooled: Verdict) -> Verdict:
    """The worst of the groups' verdicts and the pooled one."""
    unplaced = np.flatnonzero(score.predictions.groups == NOTHING)
    verdicts = {}
    for name, group in score.groups.items():
        verdict = _judged(group, metric, bar)
        if verdict.outcome == "pass" and len(unplaced):
            worst_case = _judged(score.part(name, np.concatenate([group.rows, unplaced])), metric, bar)
            if worst_case.outcome != "pass":
                doubt = (
                    f"but it would miss the bar if it held the {counted(len(unplaced), 'absent row')} whose "
                    f"{score.by} is unknown: restore them, or give the gold that column"
                )
                verdict = msgspec.structs.replace(noted(verdict, doubt), outcome="underpowered")
        verdicts[name] = verdict
    sign = 1 if bar.comparison == ">=" else -1
    ranked = sorted(
        verdicts, key=lambda name: (WORST_FIRST.index(verdicts[name].outcome), sign * (verdicts[name].value or 0))
    )
    worst = verdicts[ranked[0]]
    if WORST_FIRST.index(pooled.outcome) < WORST_FIRST.index(worst.outcome):
        return pooled
    if worst.outcome == "pass":
        return noted(pooled, f"each {score.by} meets it too; the nearest is {quoted(ranked[0])}")
    others = [f"{quoted(name)} ({verdicts[name].outcome})" for name in ranked[1:] if verdicts[name].outcome != "pass"]
    return noted(worst, f"also: {some(others)}" if others else "")


def _what_failed(score: Score, metric: Metric, bar: Bar) -> list[str]:
    """The labels and rows to look at first."""
    patterns, notes = score.patterns, []
    kind, label = metric
    labels = label_counts(score.counts)
    if kind == "min_recall" and (worst := worst_label(score.counts)):
        kind, label = "recall", worst.label
        recalls = [(ratio(each.tp, each.tp + each.fn), each.label) for each in labels]
        below = sorted((value, name) for value, name in recalls if value is not None and name != label)
        if names := [f"{quoted(name)} ({bar.shown(value)})" for value, name in below if not bar.is_met_by(value)]:
            notes.append(f"also below: {some(names)}")
    elif kind == "macro_f1":
        f1s = sorted((each.f1, each.label) for each in score.per_label if each.f1 is not None and each.f1 < 1)
        notes.append("lowest F1: " + ", ".join(f"{quoted(name)} ({value:.3f})" for value, name in f1s[:3]))
    wrong = patterns.wrong
    if label is not None:
        code = score.vocabulary.code(label)
        missed, extra = patterns.having(patterns.fn, code), patterns.having(patterns.fp, code)
        wrong = {"recall": missed, "precision": extra, "f1": missed | extra}[kind]
    rows = score.rows[wrong[patterns.of_row]]
    ids = [one_line(shortened(score.gold.ids[row], 120)) for row in rows[:5]]
    return [*notes, f"{'wrongly given to' if kind == 'precision' else 'missed'}: {some(ids, len(rows))}"]
