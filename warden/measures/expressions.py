"""jq on joined rows, as conditions and numeric columns both use it. `data.expressions` says which rows are unknown."""

import re
from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from warden.config.sealed_words import MASK
from warden.data.cells import folded, normalised, quoted
from warden.data.columns import Columns, Field, combinations
from warden.data.expressions import Expression, ExpressionFailure, KeyUse, as_json, is_expression
from warden.data.values import LARGEST_NUMBER
from warden.outcomes import UsageError
from warden.stats.bounds import Flags, Floats
from warden.text import one_line, shortened

QUOTED = r""""(?:[^"\\]|\\.)*"|(?<!\w)'[^']*'"""
_STARTS_A_TERM = r"(?:^|\(|\b(?:and|or|if)\s)\s*"
_COMPARISON = re.compile(rf'{_STARTS_A_TERM}\.(\w+)\s*(?:[=!]=|[<>]=?)\s*("|true\b|false\b|-?[0-9])')
_TWO_COLUMNS = re.compile(rf"{_STARTS_A_TERM}\.(\w+)\s*(?:[=!]=|[<>]=?)\s*\.(\w+)\s*(?:$|\)|and\b|or\b|then\b)")
_AS_A_TRUTH = re.compile(
    rf"{_STARTS_A_TERM}\.(\w+)\s*(?:and\b|or\b|then\b|\|\s*not\b)|\b(?:and|or)\s+\.(\w+)\s*(?:\)|$)"
)
NO_VALUE = frozenset(("n/a", "#n/a", "nan", "null"))  # what exports write for a blank
_EQUALS_TEXT = re.compile(rf"(?<![\w\]])\.(\w+)\??\s*[=!]=\s*\[?\s*({QUOTED})")
_BY_PLACE = re.compile(r"\.(gold|predicted)\s*(?:\[[-\d:]+\]|\|\s*(?:first\b|last\b|\.\[[-\d:]+\]))")
_LABEL = re.compile(
    r"\.(?:gold|predicted)(?:\[-?\d*\])?\s*(?:[=!]=|\|\s*(?:index|contains|IN)\(|[|;]\s*(?:any\()?\s*\.\s*[=!]=)"
    rf"\s*\[?\s*((?:(?:{QUOTED})(?:\s*,\s*)?)+)"
)


class Evaluated(NamedTuple):
    """An expression's outputs, once for each distinct combination of the columns that it reads."""

    outputs: list[list[Any] | None]  # None where the row is unknown
    places: Any  # each row's combination
    firsts: list[int]  # the first row that has each
    fields: dict[str, Field]


def unquoted(text: str) -> str:
    """Return a name or a value without the quotes around it."""
    text = text.strip()
    return re.sub(r'\\(["\\])', r"\1", text[1:-1]) if re.fullmatch(QUOTED, text) else text


def shown(columns: Columns, text: str, limit: int) -> str:
    """Return a row's own text for a message, unless the rows are sealed."""
    return MASK if columns.gold.table.is_sealed else one_line(shortened(text, limit))


def refuse_misspelt(labels: Iterable[str], columns: Columns) -> None:
    """Refuse a label that no row has: jq and functions compare labels letter for letter."""
    for label in labels:
        if columns.gold.table.is_sealed and label not in columns.vocabulary.labels:  # it may be a row's own text
            raise UsageError("A condition compares the labels with one that no row has. Correct it, or declare it.")
        if (spelling := columns.vocabulary.spelling(label)) != label:
            raise UsageError(f"No row has the label {quoted(label)}. Write it as {quoted(spelling)}.")


def value_key(value: Any) -> str:
    """Return a value as a comparison takes it: neither case nor the spelling of a whole number matters."""
    return folded(normalised(int(value) if isinstance(value, float) and value.is_integer() else value))


def is_doubtful(key: str, wanted: str) -> bool:
    """Whether a value that isn't the one wanted is a stand-in for a blank, or is that one with stray punctuation."""
    return key in NO_VALUE or key.strip(".,;:!?'\"`*_ ") == wanted


def doubted(
    fields: Iterable[Field], named: Collection[str], columns: Columns, compared: Iterable[tuple[str, str]] = ()
) -> Flags:
    """Return the rows whose text may be a misspelling of what a condition looks for.

    Args:
        fields: The columns that it reads. A predicted label that no gold row has is in doubt.
        named: The texts that it names, which are in no doubt.
        columns: The rows.
        compared: Each column that it compares letter for letter, with the text. "Send." is in doubt beside "send".
    """

    def is_near(wanted: str, value: Any) -> bool:
        items = value if isinstance(value, list) else [value]
        return any(
            isinstance(each, str) and each not in named and is_doubtful(value_key(each), wanted) for each in items
        )

    reads_answers = any(field.is_answer for field in fields)
    rows = columns.given_any([label for label in columns.strays if label not in named] if reads_answers else [])
    has_vocabulary = columns.gold.has_labels or columns.vocabulary.declared
    for name, text in compared:
        if columns.has(name) and not (has_vocabulary and columns.field(name).is_labels):
            rows |= columns.field(name).where(partial(is_near, value_key(text)))
    return rows


def doubted_by_jq(expression: str, fields: Iterable[Field], columns: Columns) -> Flags:
    """Return `doubted` for the texts that a jq expression quotes."""
    compared = [(name, unquoted(text)) for name, text in _EQUALS_TEXT.findall(expression)]
    return doubted(fields, set(map(unquoted, re.findall(QUOTED, expression))), columns, compared)


def evaluate(expression: str, columns: Columns) -> Evaluated:
    """Run a jq expression on the columns that it names.

    Raises:
        UsageError: It does not compile, fails on a row, names a key that no row has, or compares unlike types.
    """
    parsed = Expression(expression)
    list(parsed.values([]))  # refuses what doesn't compile
    fields = _fields(expression, parsed.uses, columns)
    _refuse_other_types(expression, fields, columns)
    if any(field.is_labels for field in fields.values()):
        _refuse_places_in_rankings(expression, fields, columns)
        for labels in _LABEL.findall(expression):
            refuse_misspelt(map(unquoted, re.findall(QUOTED, labels)), columns)

    places, firsts = combinations(list(fields.values()), len(columns.gold))
    known = np.ones(len(firsts), np.bool_)
    for name, field in fields.items():
        readable = parsed.readable(name, field.values, blank_is_an_answer=columns.reading.blank == "none")
        known &= np.append(readable, False)[field.codes[firsts]]
    asked = np.flatnonzero(known).tolist()
    codes = {name: field.codes[firsts].tolist() for name, field in fields.items()}
    rows = ({name: field.values[codes[name][at]] for name, field in fields.items()} for at in asked)
    outputs: list[list[Any] | None] = [None] * len(firsts)
    for at, given in zip(asked, Expression(f"[{expression}\n]").values(rows), strict=True):
        if isinstance(given, ExpressionFailure):
            row, cause = quoted(columns.gold.shown_id(firsts[at])), shown(columns, given.cause, 200)
            raise UsageError(f"{one_line(shortened(expression, 200))} fails for {row}: {cause}")
        outputs[at] = given
    return Evaluated(outputs, places, firsts, fields)


def reads_predictions(name: str, columns: Columns) -> bool:
    """Return whether a column, or any that a jq expression names, is one of the predictions'."""
    names = [use.key for use in Expression(name).uses if columns.has(use.key)] if is_expression(name) else [name]
    return any(side is columns.predictions for each in names for side, _ in columns.sides(each))


def numbers(name: str, columns: Columns) -> Floats:
    """Return a numeric column, or what a jq expression gives, with NaN where it is unknown."""
    if not is_expression(name) or any(name in side.table.names for side in (columns.gold, columns.predictions)):
        return columns.numbers(name)

    def read() -> Floats:
        outputs, places, firsts, fields = evaluate(name, columns)
        values = np.full(len(outputs), np.nan)
        for at, given in enumerate(outputs):
            if not given or given == [None]:
                continue
            with suppress(TypeError, ValueError, OverflowError):
                values[at] = float(*given)
            if not abs(values[at]) < LARGEST_NUMBER:
                problem = f"{quoted(name)} gives {shown(columns, as_json(given).decode()[1:-1], 60)}"
                raise columns.malformed(name, firsts[at], f"{problem}, where one finite number should be.")
        by_row = np.where(doubted_by_jq(name, fields.values(), columns), np.nan, values[places])
        if columns.gold.table.is_sealed and columns.may_be_predicted(fields):
            columns.gold.table.use_rule(name, by_row.tolist)
        return by_row

    return columns.once(("jq numbers", name), read)


def _fields(expression: str, uses: Sequence[KeyUse], columns: Columns) -> dict[str, Field]:
    """Return the columns that an expression reads.

    jq takes a misspelt key for null, so a key that is neither a column nor inside one is refused.
    """
    fields = {use.key: columns.field(use.key) for use in uses if columns.has(use.key)}
    nested = b"".join(as_json([v for v in field.values if isinstance(v, dict | list)]) for field in fields.values())
    for use in uses:
        if use.is_plain and use.key not in fields and as_json(use.key) + b":" not in nested:
            with suppress(*([UsageError] if use.after.startswith("?") else [])):
                fields[use.key] = columns.field(use.key)
    if not fields and not any(use.is_plain for use in uses):
        raise UsageError(f"The jq expression {quoted(expression)} names no column. Write one, as in '.latency > 800'.")
    return fields


def _refuse_places_in_rankings(expression: str, fields: dict[str, Field], columns: Columns) -> None:
    """Refuse an expression that indexes a ranked answer.

    jq gets labels sorted, so `.predicted[0]` would be taken for the first answer, and would not be.
    """
    for name in set(_BY_PLACE.findall(expression)) & fields.keys():
        if fields[name].is_labels and any(len(labels) > 1 for labels in fields[name].values):
            answers = columns.answers(columns.gold if name == "gold" else columns.predictions).values
            lists = (list(map(str, each)) for each in answers if isinstance(each, list))
            if any(each != sorted(each) for each in lists):
                raise UsageError(
                    f"{quoted(expression)} picks from .{name} by place. jq gets those labels sorted, and the rows "
                    "list them in another order.",
                    remedy="For their own order, use recall_at[K], mrr or a @warden.metric. For the sorted one, write "
                    f"(.{name} | sort | first).",
                )


def _refuse_other_types(expression: str, fields: dict[str, Field], columns: Columns) -> None:
    def values(name: str) -> list[Any]:
        return [value for value in fields[name].values if value is not None] if name in fields else []

    def types(examples: Iterable[Any]) -> set[type]:
        return {float if type(value) is int else type(value) for value in examples}

    literals = [(name, "" if text == '"' else text.isalpha() or 0) for name, text in _COMPARISON.findall(expression)]
    compared = [(name, types([example])) for name, example in literals]
    compared += [(one or other, {bool}) for one, other in _AS_A_TRUTH.findall(expression)]
    compared += [(name, types(values(other))) for name, other in _TWO_COLUMNS.findall(expression)]
    for name, wanted in compared:
        if wanted and values(name) and wanted.isdisjoint(types(values(name))):
            example = shown(columns, as_json(values(name)[0]).decode(), 60)
            raise UsageError(
                f"{one_line(shortened(expression, 200))} compares .{name}, which holds values such as {example}, with "
                f"another type. Compare like with like, or write it without jq, as in '{name}=VALUE'."
            )
