"""Finds the secrets in a setting: by the words of its name, by the look of its value, and among the pairs inside it."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from itertools import islice
from typing import Literal
from urllib.parse import unquote

from warden.config.credentials import SHORT_SECRET, is_path, snake_case

# What a name says of its value: that it is a secret (DB_PASSWORD), that it often is (MAPS_KEY), that it has to do with
# one (TOKEN_FOR_CI), or nothing.
Mark = Literal["certain", "likely", "related", "none"]

# A word of a name counts if it ends in one of these, as GITHUBTOKEN does.
_CERTAIN = r"token|(?<![a-z])pass|pass(?:code|phrase)|(?<![a-z])pwd?|creds|authorization|mnemonic"
_LIKELY = r"keys?|tokens|(?<!by)(?<!ask)(?<!com)pass|pwd?|auth|credentials?|cookie|hook|salt|pepper|hmac|psk"
_RELATED = r"jwt|bearer|dsn|signature|session|(?<![a-z])(?:pat|sk|sig|pin|pem)"
_ENDS_LIKELY = re.compile(rf"(?:{_LIKELY})$")
_HAS_A_MARK = re.compile(rf"(?:{_CERTAIN}|{_LIKELY}|{_RELATED})(?![a-z])")
_CERTAIN_ANYWHERE = re.compile(
    r"passw(or)?d|passphrase|secret(?!ar)|basic_?auth|(api|access|auth)_?tokens?(?![a-z])"
    r"|(api|access|account|private|subscription|functions|signing|encryption|master)_?keys?(?![a-z])"
)
# Words after a secret's that only say whose it is, where it is used or how it is written.
_WHOSE = (
    r"(?:_(?:root|owner|superuser|guest|app|api|web|bot|worker|db|database|postgres|pg|mysql|redis|smtp|mail|main"
    r"|master|primary|secondary|replica|backup|read|write|readonly|ro|rw|uat|demo|sandbox|preview|eu|us|uk|east|west"
    r"|current|previous|value|plain|raw|string|base|confirm|confirmation|[a-z]))*"
)
_ENDS_CERTAIN = re.compile(
    rf"(?:{_CERTAIN}|(?:{_CERTAIN_ANYWHERE.pattern})[a-z]*(?:_(?:{_LIKELY}|(?:for|of)(?:_\w+)?))?){_WHOSE}$"
)
_SOMEONES_PASSWORD = re.compile(r"passw(?:or)?d_[a-z]+$")  # people choose plain words for these
# Last words that describe a secret, as in PASSWORD_POLICY.
_DESCRIBES = re.compile(
    r"_(?:header|prefix|scheme|backend|provider|store|manager|policy|validators?|issuer|audience|scopes?|subject"
    r"|strength|hash|reset|template|timeout|lifetime|age|expiry|expires?|expiration|in|seconds|minutes|hours|days)$"
)
# The end of a name that only says which of several it is.
_VARIANT = re.compile(r"(?:_?\d+|_(?:prod|production|live|stage|staging|dev|test|qa|ci|local|old|new|admin)){1,4}$")
# A name that says what else its value is: TOKEN_FILE, MAX_TOKEN, SORT_KEY, GIT_COMMIT.
_SAYS_OTHERWISE = re.compile(
    r"(?:^|_)(?:files?|path|dir|fields?|columns?|env|name|type|mode|model|labels?|limit|length|ttl|host|user|username"
    r"|email|region|bucket|image|tag|id|version|release|commit|sha|rev|revision|ref|digest|checksum"
    r"|pattern|regex|address|algorithm|hasher)$|(?:^|_)(?:bos|eos|pad|unk|sep|cls|mask)_token$"
    r"|^(?:max|min|num)_|(?:^|_)(?:sort|partition|primary|foreign|cache|public)_keys?$"
)
_LONG_SECRET = 16  # characters
# Defaults and switches that everyone knows. Masking one would garble ordinary words, and so give it away.
_WELL_KNOWN = re.compile(r"(?i)postgres(ql)?|password|secret|example|default|testing|development|(en|dis)abled")
_NUMBER = re.compile(r"[-+]?[\d.,_]++(e-?\d+|ms|[smhdk])?")
_VARIABLE_NAME = re.compile(r"[A-Z]+(_[A-Z]+)+")
_SEPARATORS = re.compile(r"[-_./:, ]+")
_WORD = re.compile(r"[A-Z]{0,15}|[A-Za-z][a-z]{1,14}(?:[A-Z][a-z]{1,14})*|[a-z]|\d{1,8}")
_NUMBERED_WORD = re.compile(r"[A-Za-z]{0,7}\d{1,3}[A-Za-z]?")  # oauth2, RS256, cl100k, 4o
_MOST_NUMBERED_WORDS = 2
_BASE64_RUN = re.compile(r"[A-Za-z0-9+/_-]{20,}={0,2}")
_ALPHANUMERIC_RUN = re.compile(r"[A-Za-z0-9]{16,}")
_SYLLABLE = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|\d+")
_UNSPEAKABLE = re.compile(r"(?i)[b-df-hj-np-tv-xz]{7}|\d[a-z]++\d++[a-z]++\d|^(?=.*\d)(?=.*[a-f])[\da-f]{20,}$")

_URL = re.compile(r"([A-Za-z][\w+.-]{0,30})://[^\s/?#]*(\S*)")
_PUBLIC_NAME = re.compile(r"(?i)(?:/|\b(?:user|username|user id|uid|dbname|database)=)([^\s/:@?&;]+)")
_URL_PASSWORD = re.compile(r"://[^\s/:@]*:([^\s/]+|(?!\d*/)[^\s@,]{1,200})@")
# A web address with a user and no password, where services such as Sentry and GitHub take a key.
_USER_ALONE = re.compile(r"https?://([^\s/:@]+):?@")
_LIKE_A_KEY = re.compile(r"(?=.*[0-9]).{12,}|.{20,}")
# Keys that their issuers mark with a prefix, which are secret under any name.
_ISSUED_KEY = re.compile(
    r"(?<![\w-])(?:[sr]k_(?:live|test)_\w{6,}|(?:whsec_|gh[pousr]_|github_pat_|glpat-|xox[abprs]-)[\w+/=-]{10,}"
    r"|sk-(?=[\w-]*[A-Za-z0-9]{16})[\w-]+|(?:hf|npm)_[A-Za-z0-9]{30,}|AIza[\w-]{35})"
)
# A colon after a host, or in a chain such as an ARN, makes no pair.
_PAIR_NAME = re.compile(
    r"""(?<![\w.-])(?:([\w.-]{1,100}+)[ \t]*=|(?<![/@:])([\w.-]{1,100}+)\\?["']?:(?!//|\d{1,5}(?:[/,]|$)))[ \t]*"""
)
_MOST_PAIRS = 1000  # values may overlap, so the work must have an end
_PAIR_VALUE = re.compile(
    r""""((?:\\.|[^"\\]){0,20000}+)"|\\?["']([^"']{0,20000}?)\\?["']"""
    r"|((?:(?i:bearer|basic|token) )?(?:(?!,[\w-]{1,100}[=:])[^\s&;\"']){1,4000})"
)


def secrets_in_variable(name: str, value: str, *, in_env_file: bool = False) -> list[str]:
    """Return what to mask of a variable, a header or an option.

    Args:
        name: Its name, in any style.
        value: Its value.
        in_env_file: Whether it stands in an env file, where a random-looking value needs no telling name.

    Returns:
        The whole value if it is a secret, and then the secrets inside it.

    Example:
        >>> secrets_in_variable("CACHE_URL", "redis://app:opensesame@cache/0")
        ['opensesame']
    """
    if len(value) < SHORT_SECRET or name in ("PWD", "OLDPWD"):  # the shell's folders
        return []
    name = snake_case(name)
    found = [*_named_secrets(name, value), *_secrets_in_address(name, value), *_ISSUED_KEY.findall(value)]
    public = set(_PUBLIC_NAME.findall(value))  # a password may be the user's or the database's name too
    for inner_name, inner in dict.fromkeys(pairs_in(value)):
        if inner not in public:
            found += _named_secrets(snake_case(inner_name), inner)
    if in_env_file and not _SAYS_OTHERWISE.search(_VARIANT.sub("", name)):
        found += _random_parts(value)
    return list(dict.fromkeys(found))


def pairs_in(text: str) -> Iterator[tuple[str, str]]:
    """Yield each `name=value`, `name: value` and JSON pair in a text whose name hints at a secret, up to 1,000.

    Example:
        >>> list(pairs_in('{"user": "ann", "token": "a%2Fb"} https://maps.example/?key=a%2Fb'))
        [('token', 'a%2Fb'), ('key', 'a/b')]
    """
    names = ((pair[1] or pair[2], pair.end()) for pair in _PAIR_NAME.finditer(text))
    for name, start in islice((each for each in names if hints_at_secret(each[0])), _MOST_PAIRS):
        if found := _PAIR_VALUE.match(text, start):
            value = found[1] or found[2] or unquote(found[3] or "")
            with suppress(ValueError):
                value = json.loads(f'"{found[1]}"', strict=False) if found[1] else value
            yield name, value


def hints_at_secret(name: str) -> bool:
    """Return whether any word of a name has to do with secrets.

    Example:
        >>> hints_at_secret("GITHUBTOKEN"), hints_at_secret("TOKENIZER")
        (True, False)
    """
    return _mark(snake_case(name)) != "none"


def reads_as_setting(value: str) -> bool:
    """Return whether a value is made of words and numbers, as a model's name, a label or a relative path is.

    Example:
        >>> reads_as_setting("gpt-4o-mini"), reads_as_setting("ab12-cd34-ef56")
        (True, False)
    """
    others = [piece for piece in _SEPARATORS.split(value) if not _WORD.fullmatch(piece)]
    are_words = len(others) <= _MOST_NUMBERED_WORDS and all(map(_NUMBERED_WORD.fullmatch, others))
    return are_words or bool(_NUMBER.fullmatch(value))


@lru_cache(1024)
def _mark(name: str) -> Mark:
    is_certain = _CERTAIN_ANYWHERE.search(name)
    if not (is_certain or _HAS_A_MARK.search(name)):
        return "none"
    name = _VARIANT.sub("", name)
    if _SAYS_OTHERWISE.search(name):
        return "related"
    if _ENDS_CERTAIN.search(name) or (_SOMEONES_PASSWORD.search(name) and not _DESCRIBES.search(name)):
        return "certain"
    return "likely" if _ENDS_LIKELY.search(name) or (is_certain and not _DESCRIBES.search(name)) else "related"


def _named_secrets(name: str, value: str) -> list[str]:
    """Return the value if its name marks it, with the parts that may be quoted alone, as a list's items are."""
    mark = _mark(name)
    if mark == "none" or len(value) < SHORT_SECRET or _WELL_KNOWN.fullmatch(value) or is_path(value):
        return []
    if _VARIABLE_NAME.fullmatch(value) and hints_at_secret(value):  # it says where the secret is
        return []
    if _URL.fullmatch(value):
        return [value] if mark == "certain" or "hook" in name else _random_parts(value)
    if mark == "certain":
        is_secret = True
    elif value.startswith(("./", "../")):
        is_secret = False
    elif mark == "likely":
        is_secret = len(value) >= _LONG_SECRET or not (_NUMBER.fullmatch(value) or _are_plain_words(value))
    elif _SAYS_OTHERWISE.search(_VARIANT.sub("", name)):
        return _random_parts(value)
    else:
        is_secret = not reads_as_setting(value) and not any(pairs_in(value))
    items = (item for item in re.split(r"[,;:\s]+", value) if re.fullmatch(r"[\w+/=.~-]{6,}", item))
    return [value, *(item for item in items if not (item.isdecimal() or _are_plain_words(item)))] if is_secret else []


def _are_plain_words(value: str) -> bool:
    return reads_as_setting(value) and not re.search(r"\d", value)


def _secrets_in_address(name: str, value: str) -> Iterator[str]:
    for password in dict.fromkeys(_URL_PASSWORD.findall(value)):
        if len(password) >= SHORT_SECRET and value.count(password) == 1 and not _WELL_KNOWN.fullmatch(password):
            yield unquote(password)
    for user in _USER_ALONE.findall(value):
        if len(user) >= SHORT_SECRET and ("dsn" in name.split("_") or _LIKE_A_KEY.fullmatch(user)):
            yield unquote(user)


def _random_parts(value: str) -> list[str]:
    """Return the long stretches that spell no words. A host, a database's name and a path are not among them."""
    if is_path(value):
        return []
    value = _URL.sub(lambda url: "" if url[1].startswith("postgres") else url[2].replace("/", " "), value)
    broken = (run for run in _BASE64_RUN.findall(value) if _has_random_case(run))
    unbroken = (run for run in _ALPHANUMERIC_RUN.findall(value) if _has_random_case(run) or _UNSPEAKABLE.search(run))
    return [*broken, *unbroken]


def _has_random_case(run: str) -> bool:
    """Return whether its case changes too often for a name in camel case."""
    syllables = _SYLLABLE.findall(run)
    return len(re.findall(r"[a-z]\d*[A-Z]", run)) >= 3 and sum(map(len, syllables)) < 3.4 * len(syllables)
