"""When a text counts as absent: only if no reasonable reading of it is found in any spelling of what is searched."""

import html
import json
import re
import unicodedata
import warnings
from collections.abc import Iterator
from contextlib import suppress
from urllib.parse import unquote

from warden.outcomes import UsageError, WardenError
from warden.probes.equality import COLOUR_CODE, compiled, composed, literal, plain_text, searched_text
from warden.probes.probe import shown, stated

_UNDECODED = re.compile("[\udc80-\udcff\ufffd]")
# What a regular expression has and other text seldom does. Brackets, dots and stars alone are common in code.
_PATTERN_SYNTAX = re.compile(r"\\[bdswBDSW.()\[\]{}$*+?|]|[^\s|]\|[^\s|]|^\^|\$$|\.[*+]|\(\?|\[\^?\w-\w|\{\d+(,\d*)?\}")
# What only grep reads as syntax: a\|b, \<word\>, x\{2\} and [0-9]\+. A shell's pipe has a space or a pipe after it.
_GREP_SYNTAX = re.compile(r"[^|\\]\\\|(?!\s|\\[s| ]|$)|\\<\w|\w\\>|\\\{\d+(,\d*)?\\\}|((?<!\\)\]|\\[sw])\\[+?]")
# What Python makes of \b and \1 in a string that has no r before it.
_LOST_BACKSLASHES = {8: r"\b", 1: r"\1", 2: r"\2", 3: r"\3"}
_MARKUP = re.compile(r"\s*<")
_JSON_PUNCTUATION = re.compile(r'(?<=")\s*([:,])\s*')
_JSON_DOCUMENT = re.compile(r'\s*(\{\s*"|\[\s*["{\[\d]|"(?!""))')
_JSON_IN_A_LINE = re.compile(r'(?m)(?:[{\[] ?|^data: ?)".*')
_JSON_TEXT = re.compile(r'"(?:[^"\\\n]++|\\.)*+"?')
# Escapes of HTML and of URLs that occur in names and addresses.
_WEB_ESCAPE = re.compile(r"&#?\w{1,32};(?!#?\w{1,32};)|%40|(?:%[89A-Fa-f][0-9A-Fa-f])+")


class ForbiddenText:
    """A text, or a regular expression, that a plan says is not there.

    Attributes:
        given: What the plan wrote.
    """

    def __init__(self, given: str, *, is_pattern: bool = False, ignore_case: bool = False, exact: bool = False) -> None:
        self.given = given
        self._pattern = compiled(given) if is_pattern else literal(given)
        if not is_pattern and _JSON_PUNCTUATION.search(given):  # JSON is written with and without spaces
            pieces = _JSON_PUNCTUATION.split(searched_text(given))
            self._pattern = re.compile(r"\s*".join(map(re.escape, filter(None, pieces))))
        if ignore_case and not (is_pattern and "[" in given):  # a class such as [A-Z] is about case
            self._pattern = re.compile(self._pattern.pattern, self._pattern.flags | re.IGNORECASE)
        self._other_readings = [] if exact else list(_other_readings(given, is_pattern))

    def place_in(self, text: str, subject: str) -> str | None:
        """Return the number of the first line that has it, as in "3" or "3 (escaped)", or None if it is surely absent.

        Raises:
            UsageError: It is there if read another way, such as a literal text that was meant as a pattern.
            WardenError: The text has bytes that were not decoded, and they could be what is looked for.
        """
        spellings = self._spellings(text)
        for spelling in spellings:
            if match := self._pattern.search(spelling):
                return str(_line_at(spelling, match.start()))
        plain = spellings[0]
        for start, decoded, keeps_lines in _unescaped(plain):
            for match in (match for form in self._unicode_forms(decoded) for match in self._pattern.finditer(form)):
                if self._is_about_content(match[0], plain):
                    line = _line_at(match.string, match.start()) if keeps_lines else _line_at(plain, start)
                    return f"{line} (escaped)"
        for reading, how, remedy in self._other_readings:
            if match := next((each for each in reading.finditer(plain) if each[0]), None):
                raise UsageError(
                    f"{subject} has {stated(self.given)} on line {_line_at(plain, match.start())}, if {how}.",
                    remedy=remedy,
                )
        if not self.given.isascii() and _UNDECODED.search(text):
            raise WardenError(
                f"{subject} is not all UTF-8, so letters outside ASCII can't be looked for in it.",
                remedy="Save or send it as UTF-8.",
            )
        return None

    def _spellings(self, text: str) -> list[str]:
        spellings = [plain_text(text)]
        if "\0" in text:  # wide characters, as in UTF-16
            spellings.append(text.replace("\0", "").replace("\r\n", "\n"))
        if "\x1b" in text:
            spellings.insert(0, COLOUR_CODE.sub("", spellings[0]))
        if "\r" in spellings[0]:  # a progress bar starts its line again
            spellings.append(spellings[0].replace("\r", "\n"))
        return list(dict.fromkeys([*spellings, *self._unicode_forms(spellings[0]), text]))

    def _unicode_forms(self, text: str) -> list[str]:
        decomposed = text if composed(self.given) == self.given else unicodedata.normalize("NFD", text)
        return list(dict.fromkeys([text, composed(text), decomposed]))

    def _is_about_content(self, matched: str, whole: str) -> bool:
        """Escaping is the cure for a tab, for non-ASCII text as such, and for a tag in a page, so those don't count."""
        if "<" in matched and _MARKUP.match(whole):
            return False
        return any(each.isalnum() if each.isascii() else each in self.given for each in matched)


def _other_readings(given: str, is_pattern: bool) -> Iterator[tuple[re.Pattern[str], str, str]]:
    """Yield what else the plan may have meant: a pattern, how it differs, and how to settle it."""
    raw = given.translate(_LOST_BACKSLASHES)
    has_syntax = _PATTERN_SYNTAX.search(raw)
    if is_pattern and raw == given:
        if not has_syntax:  # between quotes it is the pattern itself, as in the plan's own file
            text = re.escape(given)
            reading = re.compile(rf"""{text}(?:(?!["'])|(?<!["']{text}))""")
            yield reading, "it is read as plain text", "For plain text, use lacks."
    elif has_syntax and is_pattern:
        yield from _reading(raw, "its backslashes are kept", 'Put an r before the quotes, as in r"\\bword\\b".')
    elif has_syntax:
        text = repr(given) if stated(given) == shown(given) else "..."
        remedy = f"For the very text, write lacks({text}, exact=True). For a pattern, write lacks_match({text})."
        yield from _reading(raw, "it is read as a regular expression", remedy)
    if _GREP_SYNTAX.search(raw):
        remedy = (
            r"Give lacks_match Python's syntax: a|b, (a), a+, a{2} and \bword\b. "
            "For the character itself, write [|], or use lacks(..., exact=True)."
        )
        for operators in ("|(){}+?", "|"):  # the two syntaxes are often mixed
            yield from _reading(_from_grep(raw, operators), "it is read as grep reads it", remedy)


def _reading(pattern: str, how: str, remedy: str) -> list[tuple[re.Pattern[str], str, str]]:
    """Return one other reading, or none if it is no regular expression."""
    try:
        with warnings.catch_warnings(action="ignore"):
            return [(re.compile(pattern, re.MULTILINE), how, remedy)]
    except (re.error, OverflowError):
        return []


def _from_grep(pattern: str, operators: str) -> str:
    """Translate a basic regular expression, in which these operators need a backslash and are plain without one."""
    swaps = {r"\<": r"\b", r"\>": r"\b"}
    for each in operators:
        swaps |= {each: f"\\{each}", f"\\{each}": each}
    return re.sub(r"\\?.", lambda piece: swaps.get(piece[0], piece[0]), pattern)


def _unescaped(text: str) -> Iterator[tuple[int, str, bool]]:
    """Yield each escaped part of a text: where it starts, what it says, and whether its lines are the text's."""
    if "\\" in text:
        is_document = _JSON_DOCUMENT.match(text)
        for span in [(0, len(text))] if is_document else (line.span() for line in _JSON_IN_A_LINE.finditer(text)):
            for quoted in _JSON_TEXT.finditer(text, *span):
                # A notebook has each line of code on a line of its own, and a cell's last has no escape.
                is_alone = text.endswith("  ", 0, quoted.start()) and text.startswith("\n", quoted.end())
                if is_alone or "\\" in quoted[0]:
                    with suppress(ValueError):
                        yield quoted.start(), json.loads(quoted[0]), False
    if ("&" in text or "%" in text) and (decoded := _WEB_ESCAPE.sub(_web_character, text)) != text:
        yield 0, decoded, True


def _web_character(escape: re.Match[str]) -> str:
    """Decode an escape, unless it is one that makes markup harmless, which a plan may be checking for."""
    decoded = unquote(html.unescape(escape[0]))
    before, after = escape.string[escape.start() - 1 : escape.start()], escape.string[escape.end() : escape.end() + 1]
    is_markup = decoded in '<>"\n' or (decoded == "'" and not (before.isalpha() and after.isalpha()))
    return escape[0] if is_markup else decoded


def _line_at(text: str, position: int) -> int:
    return text.count("\n", 0, position) + 1
