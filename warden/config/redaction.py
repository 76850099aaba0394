"""Keeps secret values out of everything that Warden shows or stores."""

import json
import os
import re
from typing import Any
from urllib.parse import unquote

from warden.config.sealed_words import without_sealed
from warden.text import shortened, visible

MASK = "[redacted]"
SHORT_SECRET = 6  # below this, a secret is masked only as a whole word, or it would shred ordinary text

# Passwords that nobody declared, known by where they stand in a URL.
_URL_PASSWORD = re.compile(r"(://[^\s/:@]{0,200}:)[^\s/]{1,500}(?=@)")
_NAMES_A_PLACE = re.compile(r"(?i)PGPASSWORD$|.*_(FILE|PATH|FIELD|ENV|DIR|NAME)$")  # PGPASSWORD goes with its address
_SECRET_NAME = re.compile(r"(?i)PASSWORD|PASSWD|SECRET|(^|_)(TOKEN|PASS)$|_PWD$|(API|ACCESS|PRIVATE)_?KEY$")
_MAYBE_SECRET_NAME = re.compile(r"(?i)_(KEY|PAT|CREDENTIALS?|WEBHOOK|WEBHOOK_URL)$")  # as SORT_KEY is not
_PASSWORD_WITHIN = re.compile(r"://[^\s/:@]*:([^\s/]+)@|\bpassword=([^\s&;]+)")
_LONG_SECRET = 16
_RECOGNISABLE = 12  # characters from either end of a secret that someone else has cut short
_LONGEST_ESCAPE = 24  # the most that one character can grow to
_secrets: dict[str, re.Pattern[str]] = {}
_connection_passwords: set[str] = set()


def keep_secret(value: str) -> None:
    """Mask `value` from now on: whole or line by line, however URLs, JSON, Python or the shell have escaped it."""
    lines = [line.strip() for line in value.splitlines() if len(line.strip()) >= SHORT_SECRET]
    for secret in {value.strip(), *lines} - {""} - _secrets.keys():
        pattern = "".join(map(_spellings, secret))
        _secrets[secret] = re.compile(pattern if len(secret) >= SHORT_SECRET else rf"(?<!\w){pattern}(?!\w)")


def keep_if_secret(name: str, value: str) -> bool:
    """Mask a variable that is named like a secret, or the password inside it. Returns whether that was news."""
    known = len(_secrets)
    named = _SECRET_NAME.search(name) or (len(value) >= _LONG_SECRET and _MAYBE_SECRET_NAME.search(name))
    if named and len(value) >= SHORT_SECRET and not _NAMES_A_PLACE.match(name) and not is_path(value):
        keep_secret(value)
    elif within := _PASSWORD_WITHIN.search(value):
        password = within[1] or within[2]
        if len(password) >= SHORT_SECRET and value.count(password) == 1:  # else it is the user's name too
            keep_secret(unquote(password))
    return len(_secrets) > known


def is_path(value: str) -> bool:
    """A place on this machine, which messages need to show."""
    return (
        value.startswith(("/", "~/"))
        and value.count("/") > 1
        and os.path.isdir(os.path.expanduser("/".join(value.split("/")[:2])))
    )


def known_secrets() -> list[str]:
    return sorted(_secrets, key=len, reverse=True)


def _spellings(character: str) -> str:
    if character.isascii() and character.isalnum():
        return character
    data = character.encode(errors="surrogateescape")
    escapes = [json.dumps(character)[1:-1], ascii(character)[1:-1], repr(data)[2:-1], f"\\{character}"]
    forms = [re.sub(r"\\\\", r"\\\\{1,8}", re.escape(escape)) for escape in escapes]
    forms += [re.escape(character), f"(?i:{''.join(f'%{byte:02x}' for byte in data)})"]
    if character == "'":
        forms.insert(0, "'\"'\"'")
    if character == " ":  # pytest wraps a long string at a space, as two literals
        forms += [r"\+", r""" ['"]\n[-+\s]{0,80}['"]"""]
    return f"(?:{'|'.join(dict.fromkeys(forms))})"


def keep_password_secret(password: str, public_names: set[str]) -> None:
    """Mask a database password. One that is also the user's or database's name is masked only as a password."""
    if password in public_names:
        _connection_passwords.add(password)
    else:
        keep_secret(password)


def longest_secret() -> int:
    """In characters, however it is escaped."""
    return _LONGEST_ESCAPE * max(map(len, _secrets), default=0)


def redact(text: str) -> str:
    for secret in known_secrets():
        text = _secrets[secret].sub(MASK, text)
    for secret in _secrets:
        if len(secret) > _RECOGNISABLE and "/" not in secret:  # addresses share their ends with public ones
            if secret[:_RECOGNISABLE] in text:
                text = _without_start_of(secret, text, MASK)
            if secret[-_RECOGNISABLE:] in text:
                text = _without_start_of(secret[::-1], text[::-1], MASK[::-1])[::-1]
    text = without_sealed(text)
    for password in _connection_passwords:
        text = re.sub(rf"(?i)(password\W{{1,4}}){re.escape(password)}", rf"\1{MASK}", text)
    return _URL_PASSWORD.sub(rf"\1{MASK}", text) if "://" in text else text


def _without_start_of(secret: str, text: str, mask: str) -> str:
    first, *others = text.split(secret[:_RECOGNISABLE])
    same = [len(os.path.commonprefix([rest, secret[_RECOGNISABLE:]])) for rest in others]  # noqa: RUF071
    return mask.join([first, *(rest[length:] for rest, length in zip(others, same, strict=True))])


def showable(text: str, limit: int) -> str:
    """Redact before cutting: half a secret can't be recognised later."""
    return visible(shortened(redact(text), limit))


def showable_values(data: Any) -> Any:
    """JSON-shaped data, with every text in it redacted and fit to store."""
    if isinstance(data, str):
        return visible(redact(data))
    if isinstance(data, dict):
        return {showable_values(key): showable_values(value) for key, value in data.items()}
    if isinstance(data, list | tuple):
        return [showable_values(value) for value in data]
    return data
