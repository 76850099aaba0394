"""Finds an empty list among a statement's parameters that settles its answer, whatever the tables hold."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

from warden.postgres.null_parameters import split_at, words_of

_EMPTY = "[]"
_CLAUSES = {"select", "from", "join", "left", "full", "right", "where", "on", "group", "having", "order", "limit"}
_OVERLAPS = ("&&", "?|")

_Tokens = list[Any]  # words, and a list for what stands in each pair of brackets


def ignores_rows(sql: str, uses: Sequence[Any]) -> bool:
    """Whether an empty list keeps every row out. `uses` has the value of each placeholder, in the order of the SQL."""
    empty = {f"${place}" for place, value in enumerate(uses) if isinstance(value, list | tuple) and not value}
    if not empty:
        return False
    groups: list[_Tokens] = [[]]
    for word in words_of(sql):
        if word == "(":
            groups[-1].append(inner := _Tokens())
            groups.append(inner)
        elif word == ")":
            groups = groups[:-1] or groups
        else:
            groups[-1].append(_EMPTY if word in empty else word)
    selected = [body for clause, body in split_at(groups[0], _CLAUSES) if clause == "select"]
    return _is_empty(groups[0]) or any(
        _truth(body) is not None or any(word == "filter" and _is_empty(inner) for word, inner in pairwise(body))
        for body in selected
    )


def _is_empty(tokens: Any) -> bool:
    """Whether what stands in brackets is an empty array, or a query that reads no row."""
    if not isinstance(tokens, list) or not tokens or "union" in tokens:
        return False
    if tokens[:1] == [_EMPTY]:
        return "|" not in tokens
    if tokens[0] == "cast":
        return _is_empty(tokens[-1])
    is_outer = False
    for clause, body in split_at(tokens, _CLAUSES):
        is_outer |= clause in ("left", "full", "right")
        if clause in ("where", "having") or (clause == "on" and not is_outer):
            if _truth(body) is False:
                return True
        elif clause in ("select", "from", "join") and not is_outer:
            sources = [inner for word, inner in pairwise([clause, *body]) if word in ("unnest", "from", "join")]
            if any(map(_is_empty, sources)):
                return True
    return False


def _truth(tokens: _Tokens) -> bool | None:
    """Return what a condition is for every row because of an empty list, or None if it depends on the row."""
    if not tokens or "case" in tokens:
        return None
    for operator, decisive in (("or", True), ("and", False)):
        if operator in tokens:
            parts = {_truth(part) for _, part in split_at(tokens, {operator})}
            return decisive if decisive in parts else None if None in parts else not decisive
    match tokens:
        case ["not", *rest] | [*rest, "is", "not", "true"] | [*rest, "is" | "=", "false"]:
            return None if (inner := _truth(rest)) is None else not inner
        case [list() as rest] if "select" not in rest:
            return _truth(rest)
        case [*_, "all", items] | [*_, "not", "in", items] if _is_empty(items):
            return True
        case [*_, "any" | "some" | "in" | "exists", items] if _is_empty(items):
            return False
    return False if _EMPTY in tokens and any(each in tokens for each in _OVERLAPS) else None
