"""Builds HTML. Every string is text, and is escaped, unless one of these functions made it."""

from collections.abc import Iterable, Sequence
from functools import cache
from html import escape
from typing import Literal, LiteralString, TypeAlias

from warden.text import shortened, visible

NAME_CHARACTERS = 200


class Markup(str):
    """Anything done to it as a string gives a plain string again, which is then escaped."""

    __slots__ = ()


Child: TypeAlias = "str | Iterable[Child] | Literal[False, 0] | None"


def joined(*children: Child) -> Markup:
    return Markup("".join([_rendered(child) for child in children if child]))


def tag(spec: LiteralString, /, *children: Child, **attributes: str | float | None) -> Markup:
    """`spec` is an element and its classes: "td.number". Further classes go in `kind`.

    An attribute that is None or False is left out, and `aria_label` is written as aria-label.
    """
    name, classes = _parsed(spec)
    if kind := attributes.pop("kind", None):
        classes = f"{classes} {kind}".lstrip()
    written = f' class="{escape(classes)}"' if classes else ""
    for key, value in attributes.items():
        if value is not None and value is not False:
            written += f' {key.replace("_", "-")}="{"" if value is True else escape(visible(str(value)))}"'
    end = "" if name in ("meta", "link", "input", "br") else f"</{name}>"
    return Markup(f"<{name}{written}>{joined(*children)}{end}")


def named(text: str) -> Markup:
    """A label, id or group: its spaces are kept, and its direction doesn't affect its neighbours."""
    first, *words = shortened(text, NAME_CHARACTERS).split("_", 8)
    return tag("bdi", first, [[Markup("_<wbr>"), word] for word in words])  # a long name wraps between its words


def table(heads: Sequence[Child], rows: Iterable[Sequence[Child]], kinds: Sequence[str], shown: int = 0) -> Markup:
    """`kinds` has each column's classes. Rows past the first `shown` are folded away, unless they are few."""

    def line(cell: LiteralString, cells: Sequence[Child]) -> Markup:
        return tag("tr", [tag(cell, each, kind=kind) for each, kind in zip(cells, kinds, strict=True)])

    lines = [line("td", row) for row in rows]
    cut = shown if shown and len(lines) > shown + 3 else len(lines)
    rest = lines[cut:]
    body = tag("table", tag("thead", line("th", heads)), tag("tbody", lines[:cut]), rest and tag("tbody.rest", rest))
    unfold = rest and tag("label.unfold", tag("input", type="checkbox"), f"Show all {len(lines):,}")
    return tag("div.table", tag("div.scroll", body), unfold)


def section(title: Child, note: Child, *content: Child) -> Markup:
    """One figure of a piece of evidence."""
    return tag("section.figure", tag("h5", title), note and tag("p.note", note), content)


def facts(rows: Iterable[tuple[str, Child]]) -> Markup:
    """Terms and their values. A term with no value is left out."""
    return tag("dl.facts", [tag("div", tag("dt", term), tag("dd", value)) for term, value in rows if value])


class Room:
    """The bytes that a part of the page may still take."""

    def __init__(self, size: int) -> None:
        self.left = size

    def take(self, markup: Markup) -> Markup | None:
        size = len(markup.encode())
        if size > self.left:
            return None
        self.left -= size
        return markup


@cache
def _parsed(spec: str) -> tuple[str, str]:
    name, *classes = spec.split(".")
    return name, " ".join(classes)


def _rendered(child: Child) -> str:
    if isinstance(child, Markup):
        return child
    if isinstance(child, str):
        return escape(child if child.isprintable() else visible(child), quote=False)
    return joined(*child or ())
