"""Traces a query's column to the private column that it is made from, as `lower(name)` is made from `name`.

It reads the query's text, and that of the views and functions that the query reaches.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import lru_cache

from warden.core.private_values import is_private_name, lists_things, most_private

_TOKEN = re.compile(
    r"""(?is)--[^\n]*|/\*.*?\*/|::\s*\w+|\bdistinct\s+from\b|(?:->>?\s*|(?<=\[))'(?P<key>\w+)'|'(?:[^']|'')*+'"""
    r"""|(?:\w++|"[^"]*+")\.|(?P<token>\w++|"[^"]*+"|[(),\[\]])"""
)
# What stands in parentheses after these words picks or counts values, and is no part of the result.
_GIVES_NO_VALUES = {"count", "length", "char_length", "cardinality", "exists", "in", "on", "over", "filter"}
_CLAUSES = {"where", "group", "having", "order", "limit", "on", "using", "union", "intersect", "except"}


@dataclass
class _Level:
    """The state of the scan within one pair of parentheses."""

    feeds_result: bool = True
    clause: str = ""
    place: int = 0  # in its select list
    is_query: bool = False
    function: list[str] = field(default_factory=list)  # the item of a function in FROM, until its alias is read
    items: list[list[str]] = field(default_factory=list)  # the items of select lists that it stands in


@dataclass
class _Scan:
    """The words of each item of a query's select lists, and its tables. A function's name ends in `(`."""

    items: list[list[str]] = field(default_factory=list)
    outermost: list[tuple[int, list[str]]] = field(default_factory=list)  # each with its place
    tables: list[str] = field(default_factory=list)


class ColumnSources:
    """What a query's columns are made from.

    Attributes:
        tables: The names of the tables that it reads.
    """

    def __init__(self, sql: str, reached: Sequence[tuple[str, Sequence[str]]] = ()) -> None:
        """`reached` has the SQL of each view and function that it reaches, with the names of a function's columns."""
        scan = _scan(sql)
        self._outermost, self._items, self.tables = scan.outermost, [*scan.items], [*scan.tables]
        self._functions: set[str] = set()
        for text, results in reached:
            scan = _scan(text)
            self._items += scan.items
            # A function's only result may be anything that it selects.
            for at, item in [(0, item) for item in scan.items] if len(results) == 1 else scan.outermost:
                self._items += ([*item, name] for name in results[at : at + 1])
            self._functions.update(results)
            self.tables += scan.tables

    def name_of(self, column: str, place: int | None = None) -> str:
        """Return the name by which to judge whether a column is private.

        Args:
            column: The column's name.
            place: Its place, from 0, if that is known.

        Returns:
            The most private of its own name and the names that it is made from, or "" if none is private.

        Example:
            >>> ColumnSources("select lower(name) as who from users where email = 'a'").name_of("who")
            'name'
        """
        names: set[str] = set()
        items = [[column], *(item for at, item in self._outermost if at == place)]
        while items:
            names.update(*items)
            names.update(name for name in self._functions if f"{name}(" in names)
            items = [item for item in self._items if _labels(item) & names and set(item) - names]
        if self.tables and all(map(lists_things, self.tables)):
            names.discard("name")
        return most_private(name for name in sorted(names) if not name.endswith("("))


def _labels(item: list[str]) -> set[str]:
    """Return the names that an item's column may have: that of its function, or its last word."""
    return {word.removesuffix("(") for word in item[:1] + item[-1:]}


@lru_cache(maxsize=64)
def _scan(sql: str) -> _Scan:
    tokens = [token for found in _TOKEN.finditer(sql) if (token := found["key"] or found["token"])]
    words = ["", *(token if token[0] == '"' or is_private_name(token) else token.lower() for token in tokens), ""]
    scan, levels = _Scan(), [_Level()]
    for before, word, after in zip(words, words[1:], words[2:], strict=False):
        level = levels[-1]
        if word in ("(", "["):
            feeds = level.feeds_result and level.clause in ("", "select", "from") and before not in _GIVES_NO_VALUES
            levels.append(_Level(feeds, items=level.items if level.clause != "from" else []))
            if level.clause == "from" and before not in ("from", "join", ",", "lateral"):  # as in `unnest(emails) as x`
                levels[-1].items = [[f"{before}("]]
                scan.items += levels[-1].items
                level.function = levels[-1].items[0]
        elif word in (")", "]"):
            levels = levels[:-1] or levels
        elif word == "select" or (word == "," and level.is_query and level.clause == "select"):
            outer = levels[-2].items if len(levels) > 1 and levels[-2].clause != "from" else []
            level.is_query, level.clause, level.place = True, "select", 0 if word == "select" else level.place + 1
            level.items = [*outer, item := list[str]()]
            scan.items.append(item)
            if len(levels) == 1:
                scan.outermost.append((level.place, item))
        elif word in ("from", "join") and level.is_query:
            level.clause = "from"
        elif word == "when" and level.clause in ("", "select"):
            level.clause = word
        elif word == "then" and level.clause == "when":
            level.clause = "select"
        elif word in _CLAUSES and before not in ("distinct", "within") and (level.is_query or before != "("):
            level.clause = word
        elif level.clause in ("from", "on", "using") and before in ("from", "join", ","):
            scan.tables.append(word.strip('"'))
        elif level.function and word != "as":
            level.function.append(word)
            level.function = []
        elif level.feeds_result and level.clause in ("", "select") and after != "is":
            for item in level.items:
                item.append(f"{word}(" if after == "(" else word.strip('"'))
    return scan
