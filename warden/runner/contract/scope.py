"""Which paths a contract's FILE SCOPE allows. It is written for people, so only what is plainly a path counts."""

import re
from collections.abc import Iterator

_MOST_ALTERNATIVES = 10_000
_BULLET = re.compile(r"\s*(?:[-*+]|\d+[.)])\s+")
_NOTE = re.compile(r"(?<!\S)\([^()]*\)(?![/\w])|\[gated\b[^\]]*\]")
_EXCLUDES = re.compile(
    r"(?i)(?<![^\s(*_])(?:un(?:touched|changed|modified)|exclud(?:ed|es|ing)|except|never|not|no|nothing|don't|without|"
    r"out[ -]of[ -]scope|outside|off[ -]limits|read-only|frozen|forbidden|leave)(?![^\s:,*_)])"
)
_FILLERS = {"NEW", "new", "and", "&", "→", "->", "DELETE", "delete", "only"}


class Scope:
    def __init__(self, lines: list[str]) -> None:
        self._allowed: list[str] = []
        self._excluded: list[str] = []
        excluding = under_excluding_label = False
        for line, starts_entry in _joined(lines):
            text = _without_notes(line, self._excluded)
            if starts_entry and not _BULLET.match(line):
                under_excluding_label = False
            excluding = (excluding and not starts_entry) or under_excluding_label
            for item in _items(text[bullet.end() :] if (bullet := _BULLET.match(text)) else text):
                self._take(item, excluding)
                excluding = excluding or bool(_EXCLUDES.search(item))
            if text.rstrip("*_ ").endswith(":") or text.startswith("#"):
                under_excluding_label = bool(_EXCLUDES.search(text))

    def allows(self, path: str) -> bool:
        """What is excluded by name stays so under a wider pattern."""
        if path in self._allowed:
            return True
        return any(_matches(pattern, path) for pattern in self._allowed) and not any(
            _matches(pattern, path) for pattern in self._excluded
        )

    def _take(self, item: str, excluding: bool) -> None:
        exclusion = _EXCLUDES.search(item)
        everything = re.match(r"(?i)\W*repo-wide\b", item)
        words = _words(re.sub(r"^[^`]*?:[*_]*(\s+|$)", "", item))  # less a label
        if everything and not excluding:
            self._allowed.append("**")
        elif exclusion and exclusion[0].lower() in ("except", "excluding") and not excluding:
            self._take(item[: exclusion.start()], False)
            words = _words(item[exclusion.end() :])
        if excluding or exclusion:
            self._excluded += [path for word in words if len(words) == 1 or _is_path(word) for path in _expanded(word)]
        elif not everything and (len(words) == 1 or all(map(_is_path, words))):
            self._allowed += [path for word in words for path in _expanded(word)]


def _joined(lines: list[str]) -> Iterator[tuple[str, bool]]:
    """Lines, with those that wrap inside brackets made one; and whether each starts a bullet or a paragraph."""
    pending, fresh = "", True
    for line in lines:
        if not pending:
            labelled = re.match(r"\s*[\w *]+:\**(\s|$)", line)
            fresh = fresh or bool(_BULLET.match(line) or labelled)
        pending = f"{pending} {line.strip()}" if pending else line
        if (
            not line.strip()
            or len(pending) > 10_000
            or all(pending.count(a) <= pending.count(b) for a, b in ("()", "{}"))
        ):
            if pending.strip():
                yield pending, fresh
            pending, fresh = "", not line.strip()
    if pending:
        yield pending, fresh


def _without_notes(line: str, excluded: list[str]) -> str:
    def drop(note: re.Match[str]) -> str:
        if re.match(r"(?i)\((except|excluding|not)\s", note[0]):
            excluded.extend(filter(_is_path, _words(note[0][1:-1].replace(",", " "))))
        return ""

    for _ in range(3):  # notes within notes
        line = _NOTE.sub(drop, line)
    return re.sub(r"\s(?:—|\u2013|--)\s[^;]*", "", line)


def _items(text: str) -> list[str]:
    return [item.strip() for item in re.split(r"(?:[,;]|\s\+\s|\.\s+)(?![^{}]{0,1000}\})", text) if item.strip()]


def _words(item: str) -> list[str]:
    item = re.sub(r"\{[^{}]*\}", lambda braces: braces[0].replace(" ", ""), item)
    words = (quoted or bare.rstrip(".") for quoted, bare in re.findall(r"`([^`]+)`\.?|([^\s`]+)", item))
    return [word.removeprefix("./") for word in words if word and word not in _FILLERS]


def _is_path(word: str) -> bool:
    return bool(re.search(r"[/.*]|file$", word))


def _expanded(pattern: str) -> list[str]:
    done: list[str] = []
    waiting = [pattern]
    while waiting and len(done) < _MOST_ALTERNATIVES:
        current = waiting.pop()
        if braces := re.search(r"\{([^{}]*)\}", current):
            waiting += [
                current[: braces.start()] + part.strip() + current[braces.end() :] for part in braces[1].split(",")
            ]
        else:
            done.append(current)
    return done


def _matches(pattern: str, path: str) -> bool:
    """`*` stays within a folder and `**` crosses folders. A folder's name covers all that is in it."""
    pieces = {"**/": "(?:.*/)?", "**": ".*", "*": "[^/]*", "?": "[^/]"}
    body = re.sub(r"\*\*/|\*\*|\*|.", lambda piece: pieces.get(piece[0], re.escape(piece[0])), pattern.strip("/"))
    within = "(?:/.*)?" if pattern.endswith("/") or "*" not in pattern.rpartition("/")[2] else ""
    return re.fullmatch(body + within, path, re.DOTALL) is not None
