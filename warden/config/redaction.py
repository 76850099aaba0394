"""Keeps secret values out of everything that Warden shows or stores."""

import os
import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import lru_cache
from typing import Any

from warden.config.credentials import SHORT_SECRET
from warden.config.sealed_words import without_sealed
from warden.config.secret_values import (
    hints_at_secret,
    pairs_in,
    reads_as_setting,
    secrets_in_variable,
    without_evident_keys,
    without_stated_secrets,
)
from warden.config.spellings import LONGEST_ESCAPE, PLAIN_WORD, Spellings
from warden.text import shortened, visible

MASK = "[redacted]"

# Passwords that nobody declared, known by where they stand in a URL.
_URL_PASSWORD = re.compile(r"(://[^\s/:@]{0,200}:)[^\s/]{1,500}(?=@)")
_RANDOM_PART = re.compile(r"(?<![A-Za-z0-9])(?=[A-Za-z]*+[0-9])[A-Za-z0-9]{16,}")
_NAME_IN_ADDRESS = re.compile(r"(?:/|user=|dbname=)([^\s/:@?&]+)")
_REMEMBERED_LENGTH = 300
_LONGEST_KEY = 10_000  # characters
_LEAST_SECRET_NUMBER = 100_000
_secrets: dict[str, Spellings] = {}  # longest first
_connection_passwords: set[str] = set()
_listeners: list[Callable[[str], object]] = []


def keep_secret(value: str) -> None:
    """Mask `value` from now on, in every spelling: whole, line by line, and each random-looking part of it."""
    global _secrets
    if not (value := value.strip()) or value in _secrets:
        return
    lines = [line.strip() for line in value.splitlines() if len(line.strip()) >= SHORT_SECRET]
    parts = _RANDOM_PART.findall(value) if len(lines) == 1 else []  # a parser's error may quote one word of it
    known = {secret: Spellings(secret) for secret in (value, *lines, *parts)} | _secrets
    _secrets = dict(sorted(known.items(), key=lambda item: -len(item[0])))  # replaced, as threads may be reading it
    _masked_and_remembered.cache_clear()
    for listener in _listeners:
        listener(value)


def keep_if_secret(name: str, value: str, among: Mapping[str, str] = os.environ, *, in_env_file: bool = False) -> None:
    """Mask a variable that is a secret, or the secrets inside it.

    Args:
        name: Its name.
        value: Its value.
        among: The variables that it stands with, which say whether `PGPASSWORD` is a user's or a database's name too.
        in_env_file: Whether it stands in an env file, where a random-looking value needs no telling name.
    """
    if name == "PGPASSWORD":
        in_address = _NAME_IN_ADDRESS.findall(among.get("DATABASE_URL", ""))
        if value in _connection_passwords or value in (among.get("PGUSER"), among.get("PGDATABASE"), *in_address):
            _connection_passwords.update(filter(None, [value]))
            return
    for secret in secrets_in_variable(name, value, in_env_file=in_env_file):
        keep_secret(secret)
    if name.endswith("_FILE") and hints_at_secret(name) and os.path.isfile(value):  # as Docker hands secrets over
        with suppress(OSError), open(value, encoding="utf-8-sig", errors="replace") as file:
            if len(words := file.read(_LONGEST_KEY).split()) == 1:
                keep_if_secret(name.removesuffix("_FILE"), words[0], among)


def keep_secrets_in_text(text: str) -> None:
    """Mask the secrets that a script or a comment spells out after a telling name. Words and `$NAME` are left alone."""
    for name, value in pairs_in(text):
        if not (reads_as_setting(value) or re.search(r"[$`*\\{(<\[]", value)):
            keep_if_secret(name, value)


def keep_secrets_of_plan(named: Mapping[str, str] | None) -> None:
    """Mask the secrets among variables or headers that a plan sets itself.

    A plain word is left alone: there it is a test's input, as in API_KEY=invalid, and it stands in checks' names too.
    """
    for name, value in (named or {}).items():
        if isinstance(value, str) and not PLAIN_WORD.fullmatch(value):
            keep_if_secret(name, value)


@contextmanager
def watching_for_secrets(listener: Callable[[str], object] = lambda _: None) -> Iterator[None]:
    """Mask each secret that enters `os.environ` in the block, however briefly.

    Args:
        listener: Called with every secret that this process learns in the block, by any route.
    """
    putenv, process = os.putenv, os.getpid()

    def watched_putenv(name: Any, value: Any, /) -> None:
        putenv(name, value)
        if name != b"PYTEST_CURRENT_TEST":
            keep_secrets_of_plan({os.fsdecode(name): os.fsdecode(value)})

    _listeners.append(lambda secret: os.getpid() == process and listener(secret))
    os.putenv = watched_putenv  # os.environ sets every variable through it
    try:
        yield
    finally:
        os.putenv = putenv
        _listeners.pop()


def known_secrets() -> list[str]:
    """Return the secrets that are being masked, longest first."""
    return list(_secrets)


def keep_password_secret(password: str, public_names: set[str]) -> None:
    """Mask a database password. One that is also the user's or database's name is masked only as a password."""
    if password in public_names:
        _connection_passwords.add(password)
    else:
        keep_secret(password)


def longest_secret() -> int:
    """Return the most characters that a known secret can take, however it is escaped."""
    return LONGEST_ESCAPE * max(map(len, _secrets), default=0)


def redact(text: str) -> str:
    """Return the text with every known secret, sealed row, evident key and password in a URL masked."""
    text = without_evident_keys(redact_known(text), MASK)
    for password in _connection_passwords:
        text = re.sub(rf"(?i)(password\W{{1,4}}){re.escape(password)}", rf"\1{MASK}", text)
    return _URL_PASSWORD.sub(rf"\1{MASK}", text) if "://" in text else text


def redact_for_people(text: str) -> str:
    """Redact a text, and mask what follows a name such as `password` too.

    That may be a row's data, so nothing that is compared or reused, such as a stored answer or an id, is masked so.
    """
    return without_stated_secrets(redact(text), MASK)


def redact_known(text: str) -> str:
    """Mask only the known secrets and sealed rows, so that an address given as an example stays readable."""
    return without_sealed(_masked_and_remembered(text) if len(text) <= _REMEMBERED_LENGTH else _masked(text))


def _masked(text: str) -> str:
    lowered = text.lower()
    for secret in _secrets.values():
        text = secret.mask_whole(text, lowered, MASK)
    for secret in _secrets.values():
        text = secret.mask_ends(text, MASK)
    return text


_masked_and_remembered = lru_cache(4096)(_masked)  # names, keys and labels recur in every check


def showable(text: str, limit: int) -> str:
    """Return text that is redacted, cut to `limit` and printable. It is redacted first, while secrets are whole."""
    return visible(shortened(redact_for_people(text), limit))


def showable_values(data: Any) -> Any:
    """JSON-shaped data, with every text in it redacted and fit to store."""
    if isinstance(data, str):
        return visible(redact(data))
    if isinstance(data, dict):
        return {showable_values(key): showable_values(value) for key, value in data.items()}
    if isinstance(data, list | tuple):
        return [showable_values(value) for value in data]
    return data


def without_secret_numbers(data: Any) -> Any:
    """Mask each whole number in JSON-shaped data that spells a secret, unless it is short enough to be a mere count."""
    if isinstance(data, dict):
        return {without_secret_numbers(key): without_secret_numbers(value) for key, value in data.items()}
    if isinstance(data, list | tuple):
        return [without_secret_numbers(value) for value in data]
    return MASK if type(data) is int and data >= _LEAST_SECRET_NUMBER and str(data) in _secrets else data
