"""Finds a parameter that is None, or an `= null`, where NULL makes a condition unknown, and so keeps every row out."""

import re
from collections.abc import Iterator, Sequence
from enum import Flag, auto
from itertools import count
from typing import Any

# psycopg binds a placeholder even inside quotes or a comment, so these are replaced before the SQL is read.
PLACEHOLDER = re.compile(r"%(?:%|(?:\((?P<name>[^)]+)\))?[sbt])")
_TOKEN = re.compile(
    r"""(?P<comment>--[^\n]* | /\*.*?\*/) | e'(?:[^'\\]|\\.|'')*+' | '[^']*+' | "[^"]*+" | (\$(?:[^\W\d]\w*)?\$).*?\2
      | \$\d+ | distinct\s+(?:from|on)\b | is\s+(?:not\s+)?null\b | \w[\w$]*
      | :?= (?!>) | => | [-\#]>>? | [<>~@&?!^][<>=~@&?|*]* | \S""",
    re.VERBOSE | re.DOTALL,
)
_COMPARISON = re.compile(r"=|[<>~@&?].*|[!^].+|i?like|similar|in|between|overlaps")
_EQUALS_NULL = re.compile(r"(?i)(=|<>)\s*null\b")
_CONDITIONS = {"where", "on", "having"}
_SOURCES = {"from", "join"}
_CLAUSES = {"select", "set", "values", "by", "limit", "offset", "returning", *_SOURCES, *_CONDITIONS}
_LOGIC = {"and", "or", "when"}
_SEPARATORS = {",", "then", "else", *_LOGIC}
_NULL_TESTS = {"is null", "is not null", "isnull", "notnull"}


class _Null(Flag):
    """What a part of a statement does with the parameters that are None."""

    ABSENT = 0
    VALUE = auto()  # it may be NULL
    ITEM = auto()  # it may be an array with a NULL in it
    TESTED = auto()  # it asks whether one is NULL
    COMPARED = auto()  # a condition rests on one
    SUBQUERY = auto()  # it is a SELECT in brackets


_Token = str | _Null


def compares_with_null(sql: str, uses: Sequence[Any]) -> bool:
    """Whether a condition rests on a None. `uses` has the value of each placeholder, in the order of the SQL."""
    nulls = {f"${place}": null for place, value in enumerate(uses) if (null := _null_in(value))}
    if not nulls and not _EQUALS_NULL.search(sql):
        return False
    groups: list[list[_Token]] = [[]]
    for word in words_of(sql):
        if word in ("(", "["):
            groups.append([])
        elif word in (")", "]") and len(groups) > 1:
            inner = groups.pop()
            groups[-1].append(_of_group(inner, function=groups[-1][-1] if groups[-1] else ""))
        elif word == "null" and groups[-1][-1:] in (["="], ["<>"], ["!="]):
            groups[-1].append(_Null.VALUE)
        else:
            groups[-1].append(nulls.get(word, word))
    return any(_Null.COMPARED in _of_group(group) for group in groups)


def words_of(sql: str) -> list[str]:
    """Return a statement's words in lower case, with its placeholders as $0, $1 and so on."""
    places = count()
    numbered = PLACEHOLDER.sub(lambda each: "%" if each[0] == "%%" else f" ${next(places)} ", sql).lower()
    return [" ".join(match[0].split()) for match in _TOKEN.finditer(numbered) if not match["comment"]]


def _null_in(value: Any) -> _Null:
    if isinstance(value, list | tuple):
        has_null = any(item is None or (isinstance(item, list | tuple) and _null_in(item)) for item in value)
        return _Null.ITEM if has_null else _Null.ABSENT
    return _Null.VALUE if value is None else _Null.ABSENT


def _of_group(tokens: list[_Token], function: _Token = "") -> _Null:
    """Sum up a statement, or what stands in one pair of brackets. Inner brackets are summed up already."""
    whole = _Null.SUBQUERY if tokens[:1] in (["select"], ["with"]) else _Null.ABSENT
    for clause, body in split_at(tokens, _CLAUSES):
        found = _Null.ABSENT
        for separator, term in split_at(body, _SEPARATORS):
            found |= _of_term(term, clause, separator)
        if _Null.TESTED in found and ("or" in body or "case" in body):  # an optional filter: %s is null or role = %s
            found &= ~(_Null.TESTED | _Null.COMPARED)
        whole |= found if not clause else found & ~_Null.TESTED
    if function == "unnest" and tokens[:1] == [_Null.VALUE]:  # it gives no rows
        return whole | _Null.COMPARED
    if function == "coalesce" and any(_Null.VALUE not in argument for _, argument in split_at(tokens, {","})):
        return whole & ~_Null.VALUE
    return whole


def _of_term(term: list[_Token], clause: str, separator: str) -> _Null:
    """Sum up one selected value, one argument, or one operand of AND or OR."""
    found = _Null.ABSENT
    for token in term:
        if isinstance(token, _Null):
            is_a_table = _Null.SUBQUERY in token and clause in _SOURCES
            found |= token & _Null.COMPARED if is_a_table else token & ~_Null.SUBQUERY
    carried = found & (_Null.VALUE | _Null.ITEM)
    if not carried:
        return found
    words = [token for token in term if isinstance(token, str)]
    if _NULL_TESTS.intersection(words):
        return found & ~carried | (_Null.TESTED if _Null.VALUE in carried else _Null.ABSENT)
    if "distinct from" in words:
        return found & ~carried
    if clause == "set" and separator in ("", ",") and "=" in words:  # an assignment
        words.remove("=")
    is_compared = clause in _CONDITIONS or separator in _LOGIC or any(map(_COMPARISON.fullmatch, words))
    return found & ~carried | _Null.COMPARED if is_compared else found


def split_at(tokens: list[_Token], keywords: set[str]) -> Iterator[tuple[str, list[_Token]]]:
    """Yield each run of tokens between keywords, with the keyword before it."""
    keyword, start = "", 0
    for place, token in enumerate(tokens):
        if isinstance(token, str) and token in keywords:
            yield keyword, tokens[start:place]
            keyword, start = token, place + 1
    yield keyword, tokens[start:]
