"""Finds one secret in a text, however it was escaped, encoded, case-folded or cut short on the way."""

import base64
import json
import os
import re
from functools import cache, cached_property

from warden.config.credentials import SHORT_SECRET, is_path

LONGEST_ESCAPE = 24  # the most that one character can grow to
_RECOGNISABLE = 12  # characters from either end of a secret that someone else has cut short
PLAIN_WORD = re.compile(r"[a-z]{1,9}")
_HTML_NAMES = {"&": "amp", "<": "lt", ">": "gt", '"': "quot", "'": "apos"}
_BASE64_CHARACTER = r"[A-Za-z0-9+/_-]"
_WORD_START = r"(?:(?<!\w)|(?<=\\[nrt])|(?<=%[0-9A-Fa-f]{2}))"
_WRAP = r"(?:\r?\n|(?:\\r)?\\n)?"


class Spellings:
    """The forms that a secret may take. A pattern is compiled only once a text holds a piece of its form."""

    def __init__(self, secret: str) -> None:
        self.secret = secret
        data = secret.encode(errors="surrogateescape")
        # Masking a short secret or a plain word inside other words would shred ordinary text.
        self._whole_word = len(secret) < SHORT_SECRET or bool(PLAIN_WORD.fullmatch(secret))
        # Postgres folds an unquoted name, and only its ASCII letters.
        folded = [] if self._whole_word else [os.fsdecode(data.lower()), secret.lower(), secret.upper()]
        self._cases = list(dict.fromkeys([secret, *folded]))
        self._piece = max(re.findall(r"[A-Za-z0-9]*", secret), key=len).lower()
        self._base64 = _base64_cores(data) if len(secret) >= SHORT_SECRET else []
        self._hex = [data.hex(), data.hex().upper()] if len(secret) >= SHORT_SECRET else []
        # An address or a path shares its ends with public ones.
        self._has_own_ends = len(secret) > _RECOGNISABLE and "://" not in secret and not is_path(secret)
        self._base64_pieces = [piece for core in self._base64 for piece in (core[:8], core[-8:])]

    def mask_whole(self, text: str, lowered: str, mask: str) -> str:
        """Replace each whole occurrence. `lowered` is the text in lower case, before any masking."""
        if self._piece in lowered:
            text = self._escaped.sub(mask, text)
        if len(text) >= len(self.secret):
            if any(piece in text for piece in self._base64_pieces):
                text = self._encoded.sub(mask, text)
            for digits in self._hex:
                text = text.replace(digits, mask)
        return text

    def mask_ends(self, text: str, mask: str) -> str:
        """Replace the start or the end of the secret, where the rest was cut off."""
        if not self._has_own_ends:
            return text
        if self.secret[:SHORT_SECRET] in text or self.secret[-SHORT_SECRET:] in text:
            text = self._beside_ellipsis.sub(mask, text)
        for form in (*self._cases, *self._base64):
            if form[:_RECOGNISABLE] in text:
                text = _without_start_of(form, text, mask)
            if form[-_RECOGNISABLE:] in text:
                text = _without_start_of(form[::-1], text[::-1], mask[::-1])[::-1]
        return text

    @cached_property
    def _beside_ellipsis(self) -> re.Pattern[str]:
        """A pattern for ends that are too short to be known by themselves, as in pydantic's `wJalrXUtn...`."""
        lengths = range(_RECOGNISABLE - 1, SHORT_SECRET - 1, -1)
        starts = "|".join(re.escape(self.secret[:length]) for length in lengths)
        ends = "|".join(re.escape(self.secret[-length:]) for length in lengths)
        return re.compile(rf"(?:{starts})(?=\.{{3}}|…)|(?:(?<=\.{{3}})|(?<=…))(?:{ends})")

    @cached_property
    def _escaped(self) -> re.Pattern[str]:
        pattern = "|".join("".join(map(_escapes, case)) for case in self._cases)
        return re.compile(rf"{_WORD_START}(?:{pattern})(?!\w)" if self._whole_word else pattern)

    @cached_property
    def _encoded(self) -> re.Pattern[str]:
        """A pattern that matches the secret inside base64 text.

        The characters on either side of a core hold a few of the secret's bits, so they go too.
        """
        cores = "|".join(_WRAP.join(map(_escapes, core)) for core in self._base64)
        return re.compile(f"{_BASE64_CHARACTER}?(?:{cores}){_BASE64_CHARACTER}?={{0,2}}")


def _base64_cores(data: bytes) -> list[str]:
    """What base64 makes of `data` whatever stands around it, at each of the three places where it may start."""
    cores = []
    for before, skipped in enumerate((0, 2, 3)):
        for encode in (base64.b64encode, base64.urlsafe_b64encode):
            cores.append(encode(bytes(before) + data).decode()[skipped : (before + len(data)) * 4 // 3])
    return list(dict.fromkeys(cores))


@cache
def _escapes(character: str) -> str:
    """A pattern for one character, as URLs, JSON, Python, HTML, SQL, CSV and the shell write it."""
    if character.isascii() and character.isalnum():
        return character
    data, code = character.encode(errors="surrogateescape"), ord(character)
    escapes = [json.dumps(character)[1:-1], ascii(character)[1:-1], repr(data)[2:-1], f"\\{character}"]
    name = f"|{_HTML_NAMES[character]}" if character in _HTML_NAMES else ""
    forms = [
        f"&(?:amp;)?(?i:#0*{code}|#x0*{code:x}{name});",
        f"(?i:{''.join(f'%(?:25)?{byte:02x}' for byte in data)})",
        rf"\\{{1,8}}(?i:u{code:04x})",
        *(re.sub(r"\\\\", r"\\\\{1,8}", re.escape(escape)) for escape in escapes),
        re.escape(character),
    ]
    if character in "'\"":
        forms = ["'\"'\"'", r"'\\''", character * 2, *forms]
    if character == " ":  # pytest wraps a long string at a space, as two literals
        forms += [r"\+", r""" ['"]\n[-+\s]{0,80}['"]"""]
    return f"(?:{'|'.join(dict.fromkeys(forms))})"


def _without_start_of(secret: str, text: str, mask: str) -> str:
    first, *others = text.split(secret[:_RECOGNISABLE])
    same = [len(os.path.commonprefix([rest, secret[_RECOGNISABLE:]])) for rest in others]  # noqa: RUF071
    return mask.join([first, *(rest[length:] for rest, length in zip(others, same, strict=True))])
