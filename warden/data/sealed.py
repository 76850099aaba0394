"""A sealed split's file, and its rows, which are given only to a use that has been logged."""

import base64
import gzip
import hashlib
import os
import re
import zlib
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import msgspec

from warden.config.project import find_project
from warden.config.sealed_words import keep_sealed
from warden.data.cells import quoted
from warden.data.data_home import FORMAT, check_format, load
from warden.data.expressions import as_json
from warden.data.files import File
from warden.data.seal import Period, Seal, SealUse, new_use, save_seal, seal_path
from warden.data.seal_remote import PUSH_SEALS, RemoteSeal, SealNotPushed
from warden.data.table import Record, RowSource
from warden.outcomes import Failed, Pending, UsageError
from warden.storage import locked

_HOLDS_LABELS = re.compile(r"(?i)gold|labels?|safe|settled_by|(earlier_)?[a-z]")
_PUSH_TRIES = 5
_FEW = 3  # a value that so few rows have gives those rows away


class _Header(msgspec.Struct, kw_only=True):
    warden_sealed: int = FORMAT
    data_set: str
    split: str


def pack(data_set: str, split: str, content: bytes) -> bytes:
    """Return the content of a sealed split's file: a header, then the rows gzipped and in base64.

    This is not encryption. It keeps the rows from a stray grep, diff or training glob.
    """
    header = msgspec.json.encode(_Header(data_set=data_set, split=split))
    return header + b"\n" + base64.encodebytes(gzip.compress(content, compresslevel=3, mtime=0))


def unpack(packed: bytes, name: str) -> tuple[str, str, bytes]:
    """The data set, the split and its JSON Lines."""
    first, _, rest = packed.partition(b"\n")
    try:
        header = msgspec.json.decode(first, type=_Header)
        check_format(header.warden_sealed, name)
        return header.data_set, header.split, gzip.decompress(base64.b64decode(b"".join(rest.split()), validate=True))
    except (ValueError, OSError, EOFError, zlib.error):
        raise Failed(
            f"The sealed split {name} has changed since it was sealed, and can't be read. Restore it."
        ) from None


def admit(file: File, table: RowSource) -> None:
    """Let a split be gold. Plain rows where a sealed split should be would otherwise be scored like any others."""
    if isinstance(table, SealedRows):
        table.open_for_release()
        return
    path = file.path.resolve()
    data_set, split = path.parent.name, path.stem
    seal = load(seal_path(find_project(Path.cwd(), anywhere=True), data_set, split), Seal)
    if seal and seal.current:
        raise changed(seal)
    if seal or split == "sealed":
        raise Pending(f"{file.name} is meant to be sealed, and is not. Run: warden gold seal {data_set} {split}")


def changed(seal: Seal) -> Failed:
    return Failed(
        f"The split {seal.split} of {seal.data_set} has changed since it was sealed. Restore it, or {_retire(seal)}"
    )


def _retire(seal: Seal) -> str:
    return f"retire it: warden gold seal {seal.data_set} {seal.split} --refresh"


def _digest(value: object) -> str:
    return hashlib.sha256(as_json(value)).hexdigest()


class SealedRows(RowSource):
    """Whoever opens these must show no id and no text."""

    unit = "row"
    is_sealed = True

    def __init__(self, file: File) -> None:
        super().__init__(file.name, file.reading)
        with file.open() as stream:
            data_set, split, content = unpack(stream.read(), file.name)
        self._project = find_project(Path.cwd(), anywhere=True)
        self._seal_path = seal_path(self._project, data_set, split)
        self._sha256 = hashlib.sha256(content).hexdigest()
        self._checked_seal()
        self.rows: list[dict[str, Any]] = msgspec.json.Decoder().decode_lines(content)
        self.names = list({name: None for row in self.rows for name in row})
        values = Counter(
            str(item).strip()
            for row in self.rows
            for name, value in row.items()
            if not _HOLDS_LABELS.fullmatch(name)
            for item in (value if isinstance(value, list) else [value])
            if isinstance(item, str | int)
        )
        self._private = {value for value, rows in values.items() if rows <= _FEW}
        keep_sealed(self._private)

    def records(self) -> Iterator[tuple[Sequence[int], Sequence[Record]]]:
        yield range(1, 1 + len(self.rows)), self.rows

    def malformed(self, line: int, problem: str) -> Failed:
        return Failed(
            f"{self.at(line)}: the row can't be read with these options. It is sealed, so the cause is not shown: "
            "try the same options on an open split."
        )

    def check_showable(self, column: str, names: Collection[str]) -> None:
        if len(names) > _FEW and 2 * sum(name in self._private for name in names) > len(names):
            raise UsageError(f"The values of {quoted(column)} are nearly one a row, so they would show sealed rows.")

    def open_for_release(self) -> None:
        """Log a release's use of the rows. Raises Pending outside a release."""
        if os.environ.get("WARDEN_RELEASE") != "1":
            raise Pending(f"{self.source} is sealed. A plan scores it only under: warden run --release")
        self._log(new_use("", ""))

    def use(self, question: str, answers: Iterable[object]) -> None:
        """Log a column of the predictions, or a gate, before any figure is known.

        Raises:
            Failed: The question was first given other answers, or the first release did not read these.
        """
        self._use(new_use(question, _digest(list(answers))), quoted(question))

    def use_rule(self, rule: str, results: Callable[[], Iterable[object]], *, among: bool = False) -> None:
        """Log what a condition, an expression or a user's metric gives for each row, however it is written.

        Args:
            rule: The rule in words, for a message. It may quote a label, so the seal doesn't hold it.
            results: Gives its result for each row.
            among: Whether it chooses the rows that a figure rests on.

        Raises:
            Failed: The first release read nothing that gave these results.
        """
        digest = _digest(list(results()))
        what = f"a figure among the rows of {quoted(rule)}" if among else f"the results of {quoted(rule)}"
        self._use(new_use(f"rule {digest[:12]}", digest, among=among), what)

    def use_bar(self, bar: str, *, measure: object, selection: object, figure: object, threshold: str) -> None:
        """Log a bar on a figure that takes more from the predictions than their labels.

        Args:
            bar: The bar in words, for a message.
            measure: What it shares with the same bar on another threshold or column.
            selection: What tells those candidates apart.
            figure: What tells it from other figures of that candidate.
            threshold: What the figure must reach.

        Raises:
            Failed: The bar could have been chosen by the candidates' figures.
        """
        question = " ".join(["bar", *(_digest(ascii(each))[:12] for each in (measure, selection, figure))])
        seal, period = self._log(use := new_use(question, _digest([question, threshold])))
        if first := period.bar_fixed_before(use):
            raise Failed(
                f"The split {seal.split} of {seal.data_set} has judged this measure on several thresholds or columns "
                f"since {first.at}, so each keeps the one bar that it had first. {quoted(bar)} could have been chosen "
                f"by their figures. Go back to those bars, or {_retire(seal)}"
            )

    def use_verdict(self, bar: str, *, requirement: object, selection: object, is_met: bool) -> None:
        """Log a missed bar, so that no later release keeps only the selections that met it.

        Args:
            bar: The bar in words, for a message.
            requirement: What it shares with the very same bar on another threshold or column.
            selection: What tells those candidates apart.
            is_met: Whether it passed.

        Raises:
            Failed: It passed, and another selection missed it before the plans changed.
        """
        digest = _digest(ascii(requirement))
        miss = new_use(f"miss {digest[:12]} {_digest(ascii(selection))[:12]}", digest)
        if not is_met:
            self._log(miss)
            return
        seal, period = self._checked_seal()
        if rival := period.earlier_rival(miss):
            raise Failed(
                f"On the split {seal.split} of {seal.data_set}, another threshold or column missed the same bar at "
                f"{rival.at}, and the plans have changed since. {quoted(bar)} could have been kept because it passed. "
                f"Choose on an open split, and {_retire(seal)}"
            )

    def _use(self, use: SealUse, what: str) -> None:
        seal, period = self._log(use)
        split = f"The split {seal.split} of {seal.data_set}"
        if first := period.contradicted_by(use):
            raise Failed(
                f"{split} was spent on another classifier at {first.at}: {what} has changed since. "
                f"Go back to that classifier, or {_retire(seal)}"
            )
        if first := period.closed_to(use):
            raise Failed(
                f"{split} was spent by its first release, at {first.at}, which did not read {what}. A later release "
                f"may read nothing new from the predictions. Measure that on an open split, or {_retire(seal)}"
            )

    def _log(self, use: SealUse) -> tuple[Seal, Period]:
        with locked(self._seal_path.parent):
            seal, period = self._checked_seal()
            if period.add(use):
                remote = None
                if os.environ.get(PUSH_SEALS):
                    seal, period, remote = self._push(use)
                save_seal(self._project, self._seal_path, seal)
                if remote:
                    remote.stage()
        return seal, period

    def _push(self, use: SealUse) -> tuple[Seal, Period, RemoteSeal]:
        for _ in range(_PUSH_TRIES):
            (seal, period), remote = self._checked_seal(), RemoteSeal(self._seal_path)
            remote.add_uses_to(period)
            period.add(use)
            if remote.push(seal):
                return seal, period, remote
        raise SealNotPushed("The branch kept moving while the use of the sealed rows was pushed. Run again.")

    def _checked_seal(self) -> tuple[Seal, Period]:
        seal = load(self._seal_path, Seal)
        if seal is None:
            raise Failed(
                f"{self.source} is sealed, and its seal is not at {self._seal_path}. "
                "Run this in the project that sealed it, or restore the seal from version control."
            )
        if seal.current and seal.current.sha256 == self._sha256:
            return seal, seal.current
        if any(period.sha256 == self._sha256 for period in seal.retired):
            raise Failed(f"{self.source} is a copy of a sealed split that has been retired. Fetch the current one.")
        raise changed(seal)
