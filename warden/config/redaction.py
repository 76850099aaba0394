"""Keeps secret values out of everything that Warden shows or stores."""

import json
import re
from typing import Any
from urllib.parse import quote, quote_plus

from warden.text import shortened, visible

MASK = "[redacted]"
SHORT_SECRET = 6  # below this, a secret is masked only as a whole word, or it would shred ordinary text

# Passwords that nobody declared, known by where they stand in a URL.
_URL_PASSWORD = re.compile(r"(://[^\s/:@]{0,200}:)[^\s/]{1,500}(?=@)")
_spellings: dict[str, re.Pattern[str]] = {}
_connection_passwords: set[str] = set()


def keep_secret(value: str) -> None:
    """Mask `value` from now on: as it is, line by line, and as URLs, JSON, Python and the shell spell it."""
    lines = [line.strip() for line in value.splitlines() if len(line.strip()) >= SHORT_SECRET]
    escaped = [json.dumps(value)[1:-1], repr(value)[1:-1], repr(value + '"')[1:-2], value.replace("'", "'\"'\"'")]
    encoded = value.encode(errors="surrogateescape")
    for spelling in filter(
        None, [value, *lines, *escaped, repr(encoded)[2:-1], quote(encoded, ""), quote_plus(encoded)]
    ):
        pattern = re.escape(spelling)
        _spellings[spelling] = re.compile(pattern if len(spelling) >= SHORT_SECRET else rf"(?<!\w){pattern}(?!\w)")


def keep_password_secret(password: str, public_names: set[str]) -> None:
    """Mask a database password. One that is also the user's or database's name is masked only as a password."""
    if password in public_names:
        _connection_passwords.add(password)
    else:
        keep_secret(password)


def longest_secret() -> int:
    return max(map(len, _spellings), default=0)


def redact(text: str) -> str:
    for spelling in sorted((spelling for spelling in _spellings if spelling in text), key=len, reverse=True):
        text = _spellings[spelling].sub(MASK, text)
    for password in _connection_passwords:
        text = re.sub(rf"(?i)(password\W{{1,4}}){re.escape(password)}", rf"\1{MASK}", text)
    return _URL_PASSWORD.sub(rf"\1{MASK}", text) if "://" in text else text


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
