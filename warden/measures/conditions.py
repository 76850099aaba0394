"""Which rows meet a condition: comparisons such as `gold=hold and latency>800`, a jq expression or a function.

A condition is worked out once for each distinct combination of the columns that it reads.
"""

import operator
import re
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from warden.data.cells import YES_OR_NO, is_blank, quoted
from warden.data.columns import Columns, Field, combinations
from warden.data.expressions import is_expression
from warden.measures.expressions import (
    NO_VALUE,
    QUOTED,
    doubted,
    doubted_by_jq,
    evaluate,
    is_doubtful,
    refuse_misspelt,
    shown,
    unquoted,
    value_key,
)
from warden.measures.row import Reads, Row, Unknown
from warden.outcomes import UsageError
from warden.stats.bounds import Flags
from warden.text import one_line, shortened, truncated_list

Condition = str | Callable[[Any], object]

_ORDERINGS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
_COMPARISON = re.compile(rf"({QUOTED}|[^=!<>]+?)\s*(?:(==?|!=|<=?|>=?)\s*({QUOTED}|[^=<>]*))?", re.DOTALL)


class Truth(NamedTuple):
    """A condition's answer for every gold row."""

    holds: Flags
    unknown: Flags  # absent, blank where it matters, or unreadable. Such a row is never in `holds`
    predicted: bool  # the classifier has a say in it
    names: tuple[str, ...] = ()  # the columns that it reads

    def by_row(self) -> list[int]:
        """Return 1 for each row where it holds, 0 where it doesn't, and -1 where that is unknown."""
        return list(np.where(self.unknown, -1, self.holds).tolist())


def truth(condition: Condition | None, columns: Columns) -> Truth:
    """Work out a condition, once. Every row meets None."""
    if condition is None:
        return Truth(np.ones(len(columns.gold), np.bool_), np.zeros(len(columns.gold), np.bool_), False)
    if callable(condition):
        work_out: Callable[[Any, Columns], Truth] = _function
    elif isinstance(condition, str) and condition.strip():
        condition = condition.strip()
        work_out = _jq if is_expression(condition) or re.match(r"\w+\(|\w+ *\|", condition) else _comparisons
    else:
        raise UsageError(f"A condition is text such as 'gold=hold', or a function of a row, not {condition!r}.")

    def logged() -> Truth:
        found = work_out(condition, columns)
        if columns.gold.table.is_sealed and columns.may_be_predicted(found.names):
            columns.gold.table.use_rule(_located(condition), found.by_row)
        return found

    return columns.once(("truth", condition), logged)


def denominator(condition: Condition | None, columns: Columns) -> Truth:
    """Work out the condition that chooses the rows of a figure, which a sealed split logs as a use of its own."""
    found, table = truth(condition, columns), columns.gold.table
    if condition is not None and table.is_sealed and columns.may_be_predicted(found.names):
        columns.once(("among", condition), lambda: table.use_rule(_located(condition), found.by_row, among=True))
    return found


def _located(condition: Condition) -> str:
    """Return a condition in words, with the file and line of a function, which may have no name."""
    code = getattr(condition, "__code__", None)
    return f"{code.co_name} at {Path(code.co_filename).name}:{code.co_firstlineno}" if code else said(condition)


def said(condition: Condition) -> str:
    """Return a condition in words, for a name or a message."""
    if isinstance(condition, str):
        return one_line(shortened(condition.strip(), 200))
    name = getattr(condition, "__name__", "<")
    return "the condition" if name.startswith("<") else name


def split(text: str, words: str) -> list[str]:
    """Return the parts of `text` and, between them, the `words` that divide it. Words in quotes divide nothing."""
    parts, start = [], 0
    for match in re.finditer(rf"{QUOTED}|(?<=\s)({words})(?=\s)", text, re.IGNORECASE):
        if match[1]:
            parts += [text[start : match.start()].strip(), match[1]]
            start = match.end()
    return [*parts, text[start:].strip()]


def _by_row(answers: Iterable[bool | None], places: Any, fields: Mapping[str, Field], in_doubt: Flags) -> Truth:
    known = np.array([*(-1 if answer is None else answer for answer in answers), -1], np.int8)[places]
    known[in_doubt] = -1
    return Truth(known == 1, known == -1, any(field.predicted for field in fields.values()), tuple(fields))


def _comparisons(text: str, columns: Columns) -> Truth:
    parts = split(text, "and|or|&&|&")
    if "or" in map(str.lower, parts[1::2]):
        raise UsageError(f"{quoted(text)}: for 'or', write a jq expression, such as '.a == 1 or .b == 2'.")
    terms = [_comparison(part, columns) for part in parts[::2]]
    holds = np.logical_and.reduce([term.holds for term in terms])
    may_hold = np.logical_and.reduce([term.holds | term.unknown for term in terms])
    names = tuple(name for term in terms for name in term.names)
    return Truth(holds, may_hold & ~holds, any(term.predicted for term in terms), names)


def _comparison(text: str, columns: Columns) -> Truth:
    if not (match := _COMPARISON.fullmatch(text)):
        raise UsageError(
            f"{quoted(text)} is not a condition. Write a column, one of = != < <= > >=, and a value, as in "
            "'gold=hold and latency>800'; or a jq expression."
        )
    name, sign, wanted = unquoted(match[1]), match[2] or "=", unquoted(match[3]) if match[2] else "true"
    if sign in _ORDERINGS:
        numbers, limit = columns.numbers(name), _number(wanted)
        if limit is None:
            raise UsageError(f"{quoted(text)}: {sign} compares numbers, and {quoted(wanted)} is not one.")
        predicted = all(side is columns.predictions for side, _ in columns.sides(name))
        return Truth(_ORDERINGS[sign](numbers, limit), np.isnan(numbers), predicted, (name,))
    field = columns.labels(name) or columns.field(name)
    named = _spellings(wanted, columns) if field.is_labels else set()
    matches = _label_test(wanted, named, columns) if field.is_labels else _value_test(text, wanted, field, columns)
    blank_is_an_answer = field.predicted and columns.reading.blank == "none"

    def answer(value: Any) -> bool | None:
        if not wanted:
            return (is_blank(value) or value == []) != (sign == "!=")
        if is_blank(value):
            return sign == "!=" if blank_is_an_answer else None
        found = set(map(matches, value if isinstance(value, list) else [value]))
        return None if None in found and True not in found else (True in found) != (sign == "!=")

    return _by_row(map(answer, field.values), field.codes, {name: field}, doubted([field], named, columns))


def _number(value: Any) -> float | None:
    with suppress(TypeError, ValueError, OverflowError):
        return number if np.isfinite(number := float(value)) else None
    return None


def _spellings(wanted: str, columns: Columns) -> set[str]:
    """Return every spelling of a label, except those that are declared as labels of their own."""
    vocabulary = columns.vocabulary
    alike = {label for label in vocabulary.labels if value_key(label) == value_key(wanted)}
    declared = alike & {vocabulary.labels[code] for code in vocabulary.declared}
    if wanted and (not alike or len(declared) > 1):
        alike = alike - declared | {vocabulary.spelling(wanted)}
    return alike


def _label_test(wanted: str, spellings: set[str], columns: Columns) -> Callable[[Any], bool | None]:
    if columns.gold.has_labels or columns.vocabulary.declared:
        return spellings.__contains__
    return lambda label: label in spellings or (None if is_doubtful(value_key(label), value_key(wanted)) else False)


def _value_test(text: str, wanted: str, field: Field, columns: Columns) -> Callable[[Any], bool | None]:
    key, number = value_key(wanted), _number(wanted)
    if any(isinstance(value, dict) for value in field.values):
        raise UsageError(f"{quoted(text)} compares an object with a value. Reach inside it with a jq expression.")
    if key in YES_OR_NO:
        keys = {value_key(value) for value in field.values if not is_blank(value)}
        if key in ("true", "false") and keys and not keys & YES_OR_NO.keys():
            held = shown(columns, truncated_list([quoted(each) for each in sorted(keys)]), 1000)
            raise UsageError(
                f"{quoted(text)} asks for true or false, and the column holds {held}. Compare it with one."
            )
        if key in ("true", "false") or keys - NO_VALUE <= YES_OR_NO.keys():
            return lambda value: None if (found := YES_OR_NO.get(value_key(value))) is None else found is YES_OR_NO[key]

    def matches(value: Any) -> bool | None:
        if value is not None and (value_key(value) == key or (type(value) is float and value == number)):
            return True
        return None if value is None or is_doubtful(value_key(value), key) else False

    return matches


def _answer(value: Any, condition: Condition, columns: Columns, row: int) -> bool | None:
    if value is None or isinstance(value, bool | np.bool_):
        return None if value is None else bool(value)
    found = shown(columns, repr(value), 60)
    raise UsageError(
        f"{said(condition)} must give true or false, and gives {found} for {quoted(columns.gold.shown_id(row))}."
    )


def _jq(expression: str, columns: Columns) -> Truth:
    outputs, places, firsts, fields = evaluate(expression, columns)

    def answer(given: list[Any] | None, row: int) -> bool | None:
        found = {None} if given is None else {_answer(output, expression, columns, row) for output in given}
        return True in found or (None if None in found else False)

    return _by_row(map(answer, outputs, firsts), places, fields, doubted_by_jq(expression, fields.values(), columns))


def _function(function: Callable[[Row], object], columns: Columns) -> Truth:
    """Which columns it reads is learnt by calling it: each new one starts the work again."""
    reads = Reads(function, columns)
    read, asked = reads.fields, reads.labels
    while True:
        known, answers = len(read), []
        places, firsts = combinations(list(read.values()), len(columns.gold))
        for row in firsts:
            try:
                answers.append(_answer(function(Row(reads, row)), function, columns, row))
            except Unknown:
                answers.append(None)
            except Exception as error:
                values = (field.values[field.codes[row]] for field in read.values())
                if not (isinstance(error, TypeError) and None in values):  # as from `None > 800`
                    error.add_note(f"on the row {quoted(columns.gold.shown_id(row))}")
                    raise
                answers.append(None)
            if len(read) > known:
                break
        else:
            if len(set(answers) - {None}) < 2:  # if it tells rows apart, it may well look for labels that are rare
                refuse_misspelt(sorted(asked), columns)
            compared = [(name, text) for name, text in reads.compared if name in read and isinstance(text, str)]
            named = asked | {text for _, text in compared}
            return _by_row(answers, places, read, doubted(read.values(), named, columns, compared))
