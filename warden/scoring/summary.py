"""A score's figures, as run records and `warden score --json` store them.

Stored records must open in every later release: give each new field a default, and change no field's meaning.
It holds ids and label names, never a row's text.
"""

import msgspec

# Lists are cut to these lengths, worst first, so that a summary stays small however large the input.
KEPT_LABELS = 500
KEPT_GROUPS = 200
KEPT_CONFUSIONS = 1_000
KEPT_MISSES = 100
KEPT_LABELS_PER_MISS = 10


class Figure(msgspec.Struct, frozen=True, kw_only=True):
    value: float | None
    low: float | None = None
    high: float | None = None
    why: str | None = None  # why the value is undefined


class LabelFigures(msgspec.Struct, frozen=True, kw_only=True):
    label: str
    tp: int
    fp: int
    fn: int
    precision: float  # written as 1 for a label that is never predicted
    recall: float | None  # None for a label with no gold row
    f1: float | None  # None for a declared label that is in no row


class GroupFigures(msgspec.Struct, frozen=True, kw_only=True):
    group: str
    n: int
    absent: int
    metrics: dict[str, Figure]
    worst_label: str | None = None


class Confusion(msgspec.Struct, frozen=True, kw_only=True):
    """Rows in which `gold` was found (the two are equal), or was missed while `predicted` was wrongly given."""

    gold: str | None  # None: a label was wrongly given, and none was missed
    predicted: str | None  # None: a label was missed, and none was wrongly given
    rows: int


class Miss(msgspec.Struct, frozen=True, kw_only=True):
    id: str
    gold: list[str]
    predicted: list[str] | None  # None: the row is absent
    group: str | None = None


class Source(msgspec.Struct, frozen=True, kw_only=True):
    kind: str  # "file", "query" or "objects"
    name: str  # a file's path, or a query's SQL without its parameters
    column: str
    rows: int  # the gold rows that it has
    sha256: str | None = None


class ScoreSummary(msgspec.Struct, frozen=True, kw_only=True, tag="score", tag_field="kind"):
    n: int
    absent: int
    metrics: dict[str, Figure]
    per_label: list[LabelFigures]  # by name; of more than KEPT_LABELS, those with the lowest recall or F1
    label_count: int
    worst_label: str | None = None
    unmeasured: list[str] = []  # declared labels with no gold row
    unlabelled: int = 0  # rows of the gold that were left out as not yet labelled
    min_n: int | None = None
    by: str | None = None
    each: bool = False
    group: str | None = None  # set if this is the score of one group
    groups: list[GroupFigures] = []  # thinnest first
    group_count: int = 0
    confusions: list[Confusion] = []  # most rows first
    misses: list[Miss] = []  # in the order of the gold
    miss_count: int = 0
    gold: Source | None = None
    predictions: Source | None = None
