"""The seal that a project commits for a split: the hash of its rows, and a log of each use."""

import hashlib
import os
from collections.abc import Iterable
from pathlib import Path

import msgspec

from warden.config.project import Project
from warden.core.choices import running_plan
from warden.data.data_home import FORMAT
from warden.storage import write_file
from warden.text import now, pretty_json

RELEASE_ID = "WARDEN_RELEASE_ID"  # the variable by which the processes of one release know each other
_THIS_PROCESS = os.urandom(6).hex()


class SealUse(msgspec.Struct, kw_only=True):
    """One look at the sealed rows."""

    at: str
    question: str  # the predictions for a gold column, another of their columns, a gate, a rule, a bar or a miss
    classifier: str  # a hash of its values, or of a bar's threshold; empty if the rows were opened and not scored
    release: str = ""  # the same for all the uses of one release run; the oldest seals have none
    plan: str | None = None  # the plan that made it; None in older seals
    among: bool = False  # it chose the rows that a figure rests on

    @property
    def plans_hash(self) -> str:
        """The hash of all the plans of its release, or "" if that is not known."""
        return self.release.partition("-")[2]

    @property
    def plans(self) -> str:
        """What it shares with the uses of other releases that ran the same plans."""
        return self.plans_hash or self.release


class Period(msgspec.Struct, kw_only=True):
    """One set of rows, from the day it is sealed until it is retired."""

    sha256: str
    rows: int
    sealed_at: str
    retired_at: str | None = None
    uses: list[SealUse] = []

    def add(self, use: SealUse) -> bool:
        """Log a use, unless its release has logged it already. Return whether it was added."""
        own = [each for each in self.uses if each.release == use.release]
        key = use.question, use.classifier, use.plan, use.among
        same = ((each.question, each.classifier, each.plan, each.among) == key for each in own)
        if own and (not use.classifier or any(same)):
            return False
        openings = [each for each in own if not each.classifier]  # this use says what became of them
        self.uses = [*(each for each in self.uses if each not in openings), use]
        return True

    def contradicted_by(self, use: SealUse) -> SealUse | None:
        """Return the first use that asked the same question as this logged one, if it had other values."""
        first = self._first_to_ask(use.question)
        return None if first.classifier == use.classifier else first

    def closed_to(self, use: SealUse) -> SealUse | None:
        """Return the use at which the first release began, unless that release read the values of this logged one.

        While no plan changes, each plan's first reads belong to the first release, since a shard or an interrupted
        run leaves some plans out. The oldest seals logged only labels, so their next release counts as the first.
        """
        reads = [each for each in self.uses if each.classifier and each.release and self._stands(each)]
        first, plans_first = reads[0], next(each for each in reads if each.plan == use.plan)
        if use.among and first.plan is None:  # older seals didn't log which rows a figure rested on
            first = next(each for each in reads if each.among)
        is_late_plan = bool(first.plans_hash) and plans_first.plans_hash == first.plans_hash

        def allows(each: SealUse) -> bool:
            if each.plan is None:  # an older seal, which let a later release add to it
                return True
            is_late = is_late_plan and (each.release, each.plan) == (plans_first.release, use.plan)
            return (each.release == first.release or is_late) and (each.among or not use.among)

        return None if any(allows(each) for each in reads if each.classifier == use.classifier) else first

    def bar_fixed_before(self, use: SealUse) -> SealUse | None:
        """Return the first bar on a measure that has several candidates, if this logged bar could follow from them.

        It could if its figure had another bar before, or if other plans than the first bar's have brought it in.
        """
        measure = use.question.split()[:2]
        bars = [each for each in self.uses if each.question.split()[:2] == measure]
        place = [(each.question, each.classifier) for each in bars].index((use.question, use.classifier))
        earlier, own = bars[:place], bars[place]
        if len({each.question.split()[2] for each in earlier}) < 2:
            return None
        return bars[0] if own.plans != bars[0].plans or any(each.question == own.question for each in earlier) else None

    def earlier_rival(self, miss: SealUse) -> SealUse | None:
        """Return a miss of the same bar by another selection, if the plans have changed since."""
        rivals = (each for each in self.uses if each.classifier == miss.classifier and each.question != miss.question)
        return next((each for each in rivals if each.plans != miss.plans), None)

    def _first_to_ask(self, question: str) -> SealUse:
        return next(each for each in self.uses if each.question == question and each.classifier)

    def _stands(self, use: SealUse) -> bool:
        """Whether no earlier use contradicts it. Older seals logged several rules of a release as one question."""
        first = self.contradicted_by(use)
        return first is None or (use.plan is None and use.release == first.release)


class Seal(msgspec.Struct, kw_only=True):
    """The content of `seals/DATA_SET/SPLIT.json`."""

    format: int = FORMAT
    data_set: str
    split: str
    current: Period | None = None
    retired: list[Period] = []


def seal_path(project: Project, data_set: str, split: str) -> Path:
    """Return where the project keeps the seal of a split."""
    return project.home / "seals" / Path(data_set).name / f"{Path(split).name}.json"


def save_seal(project: Project, path: Path, seal: Seal) -> None:
    """Write a seal. Its draft stays out of `seals/`, since a release job commits that folder whatever happened."""
    write_file(path, pretty_json(seal), drafts=project.runs / ".drafts")


def new_release_id(plans: Iterable[Path]) -> str:
    """Return an id for a release run: a random part, then a hash of the files of its plans."""
    hashes = sorted(hashlib.sha256(path.read_bytes()).digest() for path in plans if os.access(path, os.R_OK))
    return f"{os.urandom(6).hex()}-{hashlib.sha256(b''.join(hashes)).hexdigest()[:12]}"


def new_use(question: str, classifier: str, *, among: bool = False) -> SealUse:
    """Return a use that this release makes now."""
    release, plan = os.environ.get(RELEASE_ID) or _THIS_PROCESS, running_plan()
    return SealUse(at=now(), question=question, classifier=classifier, release=release, plan=plan, among=among)
