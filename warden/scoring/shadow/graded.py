"""A queue's rows with their grades, reduced to distinct (gold, old, new) patterns."""

from fractions import Fraction
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import msgspec
import numpy as np

from warden.labels.encode import NOTHING, LabelSets
from warden.labels.gold import Gold
from warden.labels.objects import Objects
from warden.labels.options import Reading
from warden.labels.reader import Rows
from warden.labels.spelling import Vocabulary
from warden.outcomes import Failed, Pending, WrongCall
from warden.scoring.shadow.key import differ, key_path, read_key
from warden.scoring.shadow.summary import Change, Stratum
from warden.scoring.shadow.traffic import spelled_alike
from warden.scoring.summary import KEPT_LABELS_PER_MISS
from warden.stats.bounds import Flags, Ints
from warden.text import one_line, shortened


class Assumed(NamedTuple):
    """Whether a decision is taken as right where its side has no row, and where the row has no grade."""

    absent: bool
    ungraded: bool

    def flipped(self) -> "Assumed":
        return Assumed(not self.absent, not self.ungraded)


class Graded:
    """The key says which rows were drawn, so one that a grader deleted is ungraded, and still counts."""

    def __init__(
        self, queue: Path, grades: Gold | Rows | None, reading: Reading, *, id: str | None, gold_column: str | None
    ) -> None:
        self.key = key = read_key(queue)
        reading = msgspec.structs.replace(
            reading, blank="unlabelled", ignore_case=reading.ignore_case or key.ignore_case
        )
        if not isinstance(grades, Gold):
            try:
                grades = Gold(queue if grades is None else grades, reading, id=id, gold_column=gold_column)
            except Pending:
                if grades is not None or not queue.exists():
                    raise
                raise Pending(f'No row of {one_line(str(queue))} is graded yet. Fill in its "gold" column.') from None
        elif grades.reading.blank == "none":
            raise WrongCall("A blank grade is one not given yet, so read the grades without blank='none'. Write [].")
        if grades.table.is_sealed:
            raise WrongCall(f"{grades.table.source} is a sealed split, and a shadow run would name its rows.")
        self.gold = grades
        rows = grades.rows_of(key.ids)
        rows[grades.unsettled[rows]] = NOTHING  # not graded yet
        if (rows == NOTHING).all():
            if grades.path and grades.path.stem == queue.stem:
                raise Failed(f"No graded row of {grades.table.source} has an id that was queued. Keep the ids as text.")
            raise Pending(f"No row of {one_line(str(queue))} has a grade in {grades.table.source} yet.")
        decided = LabelSets(Objects([], one_line(str(key_path(queue))), reading), "decisions")
        key_codes = np.append(decided.encode(list(key.sets), [1] * len(key.sets)), NOTHING)
        self.vocabulary = Vocabulary([grades.sets, decided], reading)
        self.sets, (gold_places, places) = spelled_alike([grades.sets, decided], self.vocabulary)
        gold = gold_places[np.where(rows == NOTHING, NOTHING, grades.codes[rows])]
        shape, places = (len(self.sets) + 1,) * 2, places[key_codes]
        # The strata are those of the draw, even if labels that differed then are now read as one.
        differs = differ(key.old, key.new)
        pairs, pair = np.unique(np.ravel_multi_index((places[key.old] + 1, places[key.new] + 1), shape), False, True)
        patterns, self._of_row, self._counts = np.unique(
            (pair * shape[0] + gold + 1) * 2 + differs, return_inverse=True, return_counts=True
        )
        pair, gold = np.divmod(patterns // 2, shape[0])
        old, new = np.divmod(pairs[pair], shape[0])
        self._places = {"gold": gold - 1, "old": old - 1, "new": new - 1}
        self.differ: Flags = patterns % 2 == 1
        self.ungraded: Flags = gold == 0
        self.absent: Flags = (old == 0) | (new == 0)
        self.weights = np.array([1.0, key.weight])  # of a disagreement, and of an agreement

    def rows(self, patterns: Flags) -> int:
        return int(self._counts[patterns].sum())

    def by_stratum(self, patterns: Flags) -> Ints:
        return np.array([self.rows(patterns & self.differ), self.rows(patterns & ~self.differ)])

    def weighted(self, by_stratum: Ints) -> Fraction:
        """The rows of the traffic that these stand for."""
        differing, agreeing = by_stratum.tolist()
        return Fraction(differing) + Fraction(agreeing * self.key.agreements, self.key.sampled or 1)

    def ids(self, patterns: Flags) -> list[str]:
        return [self.key.ids[row] for row in np.flatnonzero(patterns[self._of_row]).tolist()]

    def right(self, side: str, assumed: Assumed) -> Flags:
        return self._or_assumed(self._places[side] == self._places["gold"], side, assumed)

    def outcomes(self, side: str, kind: str, label: str | None, assumed: Assumed) -> tuple[Flags, Flags]:
        """Which patterns a side gets right, and which are in the denominator of its accuracy, precision or recall."""
        if label is None:
            return self.right(side, assumed), np.ones_like(self.differ)
        having = np.zeros(len(self.sets) + 1, np.bool_)
        having[self._sets_with.get(label, [])] = True
        right = self._or_assumed(having[self._places[side]] == having[self._places["gold"]], side, assumed)
        # Whether an unknown set has the label follows from the other, given that the decision is right or is wrong.
        own, other = (self._places[each] for each in (("gold", side) if kind == "recall" else (side, "gold")))
        return right, np.where(own != NOTHING, having[own], (other == NOTHING) | (having[other] == right))

    def stratum(self, *, differ: bool) -> Stratum:
        own, key = self.differ == differ, self.key
        return Stratum(
            rows=key.disagreements if differ else key.agreements,
            queued=self.rows(own),
            graded=self.rows(own & ~self.ungraded),
            weight=1.0 if differ else key.weight,
        )

    def commonest_labels(self) -> list[str]:
        places = np.concatenate(list(self._places.values())) + 1
        rows = np.bincount(places, np.tile(self._counts, 3), len(self.sets) + 1)[1:]
        totals = {label: rows[sets].sum() for label, sets in self._sets_with.items()}
        return sorted((label for label, total in totals.items() if total), key=lambda label: (-totals[label], label))

    def changes(self, most: int) -> tuple[list[Change], int]:
        """The largest directions of disagreement, and how many there are."""
        gold, old, new = self._places.values()
        keys, of_pattern = np.unique(((old + 1) * (len(self.sets) + 1) + new + 1)[self.differ], return_inverse=True)
        kinds = self.differ, ~self.ungraded & (old == gold), ~self.ungraded & (new == gold), self.ungraded
        rows = np.array([np.bincount(of_pattern, (self._counts * kind)[self.differ]) for kind in kinds], int)

        def change(at: int) -> Change:
            old, new = (
                [shortened(label, 200) for label in self.sets[place - 1][:KEPT_LABELS_PER_MISS]] if place else None
                for place in divmod(int(keys[at]), len(self.sets) + 1)
            )
            total, old_right, new_right, ungraded = rows[:, at].tolist()
            return Change(old=old, new=new, rows=total, old_right=old_right, new_right=new_right, ungraded=ungraded)

        return list(map(change, np.argsort(-rows[0], kind="stable")[:most].tolist())), len(keys)

    @cached_property
    def _sets_with(self) -> dict[str, list[int]]:
        found: dict[str, list[int]] = {}
        for place, labels in enumerate(self.sets):
            for label in labels:
                found.setdefault(label, []).append(place)
        return found

    def _or_assumed(self, right: Flags, side: str, assumed: Assumed) -> Flags:
        return np.where(self._places[side] == NOTHING, assumed.absent, np.where(self.ungraded, assumed.ungraded, right))
