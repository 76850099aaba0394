"""What evaluation rows share with training rows."""

import unicodedata
from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import Any

import msgspec

from warden.gold import similar
from warden.gold.rows import TEXT_NAMES, as_text, group_name, moment, named_columns, open_rows
from warden.labels.cells import quoted
from warden.labels.encode import NOTHING, Ratings, folded, read_ids
from warden.labels.gold import GOLD_NAMES, Gold
from warden.labels.items import ID_NAMES
from warden.labels.options import Reading
from warden.labels.table import Table
from warden.outcomes import Failed, Pending, WrongCall
from warden.text import counted, one_line, shortened, some

KINDS = {
    "id": "with an id that is in training",
    "group": "in a group that is in training",
    "exact": "with a text that is in training",
    "normalised": "with a text that is in training, case and punctuation aside",
    "near": "with only a near-duplicate in training",
    "time": "of training later than the earliest evaluation row",
    "labels": "whose text is also there with other labels",
}
NEAR = 0.8
_GROUP_NAMES = [name + end for name in ("group", "conversation", "thread", "customer") for end in ("", "_id")]
_MOST_OTHERS = 10


class Match(msgspec.Struct, omit_defaults=True):
    id: str  # an evaluation row; under "time", a training row
    others: list[str] = []
    similarity: float | None = None


class Finding(msgspec.Struct):
    count: int
    allowed: bool
    rows: list[Match]  # empty if either side is sealed


class Leaks(msgspec.Struct, kw_only=True):
    evaluation_rows: int
    training_rows: int
    sealed: bool
    found: dict[str, Finding]
    unchecked: dict[str, str]  # why

    @property
    def leaking(self) -> list[str]:
        return [kind for kind, finding in self.found.items() if finding.count and not finding.allowed]

    def lines(self, kind: str) -> Iterator[str]:
        finding = self.found[kind]
        yield f"{counted(finding.count, 'row')} {KINDS[kind]}"
        if finding.rows:
            yield some([_pair(match) for match in finding.rows[:3]], finding.count)


def check_leaks(
    evaluation: Any,
    training: Any,
    *,
    id: str | None = None,
    text: str | Sequence[str] | None = None,
    gold_column: str | None = None,
    group: str | Sequence[str] = (),
    time: str | None = None,
    near: float = NEAR,
    allow: str | Collection[str] = (),
    separator: str | None = None,
    encoding: str | None = None,
) -> Leaks:
    """Raise Failed if evaluation rows leak into training. Each is a file, a query, Python objects or read gold."""
    leaks = find_leaks(
        evaluation,
        training,
        Reading(separator=separator, encoding=encoding),
        id=id,
        text=[] if text is None else _listed(text) or [""],
        gold_column=gold_column,
        group=_listed(group),
        time=time,
        near=near,
        allow=_listed(allow),
    )
    if leaks.leaking:
        found = [f"{kind}: {': '.join(leaks.lines(kind))}" for kind in leaks.leaking]
        head = f"The {counted(leaks.evaluation_rows, 'evaluation row')} are not independent of the training rows."
        raise Failed("\n".join([head, *found, "Take those rows out of training, and train again."]))
    return leaks


def find_leaks(
    evaluation: Any,
    training: Any,
    reading: Reading,
    *,
    id: str | None,
    text: Sequence[str],
    gold_column: str | None,
    group: Sequence[str],
    time: str | None,
    near: float,
    allow: Sequence[str],
) -> Leaks:
    if unknown := [kind for kind in allow if kind not in KINDS]:
        raise WrongCall(f"{reading.option('allow', unknown[0])} is no kind of leak. They are: {', '.join(KINDS)}.")
    if not 0.5 <= near <= 1:
        raise WrongCall(f"{reading.option('near', near)} must be a similarity from 0.5 to 1.")
    named = [id, *text, gold_column, *group, time]
    tables = [
        source.table if isinstance(source, Gold) else open_rows(source, what, reading, named, sealed_too=True)
        for source, what in [(evaluation, "evaluation rows"), (training, "training rows")]
    ]
    group = group or [name for name in _GROUP_NAMES if all(table.find(name) for table in tables)]
    text = text or [name for name in TEXT_NAMES if all(table.find(name) for table in tables)][:1]
    ours, theirs = (_Side(table, id, text, gold_column, group, time) for table in tables)
    found: dict[str, list[Match]] = {}
    if ours.has_ids and theirs.has_ids:
        known = set(theirs.names)
        found["id"] = [Match(name) for name in ours.names if name in known]
    if group:
        by_column = [_shared(ours, theirs, *columns) for columns in zip(ours.groups, theirs.groups, strict=True)]
        found["group"] = list({match.id: match for matches in by_column for match in matches}.values())
    if ours.texts:
        found["exact"] = _shared(ours, theirs, ours.texts, theirs.texts)
        found["normalised"] = _shared(ours, theirs, ours.plain, theirs.plain)
        found["near"] = _near(ours, theirs, near)
    if time:
        earliest = min(ours.times)
        found["time"] = [Match(name) for name, at in zip(theirs.names, theirs.times, strict=True) if at > earliest]
    if ours.texts and ours.labels:
        found["labels"] = _conflicts(ours, theirs)
    if all(kind in allow for kind in found):
        raise WrongCall("Nothing is left to check. Compare the rows by id, text, group or time.")
    why = {
        "id": "both sides need an id column",
        "group": f"name the column with {reading.option('group', 'COLUMN')}",
        "time": f"name the column with {reading.option('time', 'COLUMN')}",
        "labels": "it needs texts and labels",
    }
    sealed = any(table.is_sealed for table in tables)
    return Leaks(
        evaluation_rows=len(ours.names),
        training_rows=len(theirs.names),
        sealed=sealed,
        found={kind: Finding(len(rows), kind in allow, [] if sealed else rows) for kind, rows in found.items()},
        unchecked={kind: why.get(kind, "texts are not compared") for kind in KINDS if kind not in found},
    )


class _Separators(dict[int, int | None]):
    """For `str.translate`. Marks stay, since they are the vowels of many scripts."""

    def __missing__(self, code: int) -> int | None:
        category = unicodedata.category(chr(code))
        self[code] = code if category[0] in "LNM" else None if category == "Cf" else ord(" ")
        return self[code]


_SEPARATORS = _Separators()


def plain(text: str) -> str:
    """Letters and digits, in one case and form, with one space between words. A text with none stays as it is."""
    return " ".join(unicodedata.normalize("NFKC", text).casefold().translate(_SEPARATORS).split()) or text.strip()


class _Side:
    def __init__(
        self,
        table: Table,
        id: str | None,
        text: Sequence[str],
        gold_column: str | None,
        group: Sequence[str],
        time: str | None,
    ) -> None:
        id_column = _optional(table, "id", id, ID_NAMES)
        label_column = _optional(table, "gold_column", gold_column, GOLD_NAMES)
        texts = named_columns(table, "text", text) if text else [_text_column(table)]
        groups = [table.column("group", "group", name, ()) for name in group]
        time_column = time and table.column("time", "time", time, ())
        self.has_ids = id_column is not None
        self.names: list[str] = []
        self.texts: list[str] = []
        self.groups: list[list[str]] = [[] for _ in groups]
        self.times: list[float] = []
        ratings, codes = Ratings(table, label_column or ""), []
        columns = [name for name in dict.fromkeys([id_column, label_column, time_column, *texts, *groups]) if name]
        for lines, block in table.blocks(columns) if columns else ():
            cells = dict(zip(columns, block, strict=True))

            def read(column: str, how: Any, lines: Sequence[int] = lines, cells: Any = cells) -> list[Any]:
                return [how(table, line, column, cell) for line, cell in zip(lines, cells[column], strict=True)]

            self.names += (
                read_ids(table, cells[id_column], lines) if id_column else (f"{table.unit} {n}" for n in lines)
            )
            self.texts += (" ".join(parts).strip() for parts in zip(*(read(c, as_text) for c in texts), strict=True))
            self.times += read(time_column, moment) if time_column else ()
            for names, column in zip(self.groups, groups, strict=True):
                names += read(column, group_name)
            if label_column:
                usable: list[Any] = [
                    cell if isinstance(cell, str | int | float | tuple) else None for cell in cells[label_column]
                ]
                codes += ratings.encode(usable, lines).tolist()
        if columns and not self.names:
            raise Pending(f"There is no row in {table.source} yet.")
        for column, values in [*zip(groups, self.groups, strict=True), *((name, self.texts) for name in texts)]:
            if not any(values):
                raise Failed(f"{table.source}: {quoted(column)} is blank in every row, so it can show no leak.")
        self.plain = list(map(plain, self.texts))
        sets = [frozenset(folded(ratings.labels[label]) for label in each) for each in ratings.sets]
        self.labels = [None if code == NOTHING else sets[code] for code in codes]


def _optional(table: Table, keyword: str, named: str | None, ranks: Sequence[Sequence[str]]) -> str | None:
    there = named or any(table.find(name) for rank in ranks for name in rank)
    return table.column(keyword.removesuffix("_column"), keyword, named, ranks) if there else None


def _text_column(table: Table) -> str:
    try:
        return table.column("text", "text", None, [[name] for name in TEXT_NAMES])
    except Failed as error:
        raise Failed(f"{error} To compare no text, pass {table.reading.option('text', '')}.") from None


def _shared(ours: _Side, theirs: _Side, our_keys: list[str], their_keys: list[str]) -> list[Match]:
    common = set(our_keys).intersection(their_keys) - {""}
    holders: dict[str, list[str]] = {key: [] for key in common}
    for name, key in zip(theirs.names, their_keys, strict=True):
        if key in common and len(holders[key]) < _MOST_OTHERS:
            holders[key].append(name)
    return [Match(name, holders[key]) for name, key in zip(ours.names, our_keys, strict=True) if key in common]


def _near(ours: _Side, theirs: _Side, least: float) -> list[Match]:
    holders = {text: name for text, name in zip(theirs.plain, theirs.names, strict=True) if text}
    texts, others = [text for text in dict.fromkeys(ours.plain) if text and text not in holders], list(holders)
    alike = {texts[row]: pair for row, pair in similar.nearest(texts, others, least).items()}
    return [
        Match(name, [holders[others[alike[text][0]]]], round(alike[text][1], 4))
        for name, text in zip(ours.names, ours.plain, strict=True)
        if text in alike
    ]


def _conflicts(ours: _Side, theirs: _Side) -> list[Match]:
    """Evaluation rows whose text has other labels in training, or in another evaluation row."""
    wanted = set(ours.plain) - {""}
    given: dict[str, dict[frozenset[str], str]] = {}
    for side in (theirs, ours):
        for name, text, labels in zip(side.names, side.plain, side.labels, strict=False):
            if labels is not None and text in wanted and len(sets := given.setdefault(text, {})) <= _MOST_OTHERS:
                sets.setdefault(labels, name)
    return [
        Match(name, [other for its_labels, other in given[text].items() if its_labels != labels])
        for name, text, labels in zip(ours.names, ours.plain, ours.labels, strict=True)
        if labels is not None and len(given.get(text, ())) > 1
    ]


def _pair(match: Match) -> str:
    return one_line(shortened(match.id, 60) + (f" ({shortened(match.others[0], 60)})" if match.others else ""))


def _listed(names: str | Iterable[str]) -> list[str]:
    return [names] if isinstance(names, str) else list(names)
