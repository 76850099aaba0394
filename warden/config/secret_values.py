"""Finds the secrets in a setting: by the words of its name, by the look of its value, and among the pairs inside it."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from itertools import islice
from urllib.parse import unquote

from warden.config.credentials import SHORT_SECRET, is_path, looks_like_key, random_runs, snake_case

# A word of a name counts if it ends in one of these, as GITHUBTOKEN does.
_CLEAR_WORD = (
    r"passw(or)?d|passphrase|secret(?!ar)|basic_?auth|(api|access|auth)_?tokens?(?![a-z])"
    r"|(api|access|account|private|subscription|functions|signing|encryption|master)_?keys?(?![a-z])"
)
_SECRET_WORD = re.compile(
    rf"({_CLEAR_WORD})[a-z]*|(token|(?<!by)(?<!ask)(?<!com)pass|passcode|pwd?|creds|mnemonic|authorization)(?![a-z])"
)
_KEY_WORD = r"keys?|tokens|auth|credentials?|cookie|hook|salt|pepper|hmac|psk"
_RELATED_WORD = re.compile(rf"({_KEY_WORD}|jwt|bearer|dsn|signature|session|(?<![a-z])(pat|sk|sig|pin|pem))(?![a-z])")
# The end of a name that only says which of several it is.
_VARIANT = re.compile(r"(_?\d+|_(prod|production|live|stage|staging|dev|test|qa|ci|local|old|new|admin)){1,4}$")
# A name says what its value is by its last word: ADMIN_TOKEN is a token, and TOKEN_STRATEGY is not.
# These words may follow, as they only say whose it is, where it is used or how it is written.
_NAMES_A_SECRET = re.compile(
    rf"(({_SECRET_WORD.pattern})(_(for|of)(_\w+)?)?|({_CLEAR_WORD})[a-z]*_({_KEY_WORD}))"
    r"(_(root|owner|superuser|guest|app|api|web|bot|worker|db|database|postgres|pg|mysql|redis|smtp|mail|main|master"
    r"|primary|secondary|replica|backup|read|write|readonly|ro|rw|uat|demo|sandbox|preview|nightly|eu|us|uk|east|west"
    r"|current|previous|value|plain|raw|string|base|confirm|confirmation|[a-z]))*$"
    r"|passw(or)?d_[a-z]+$"  # people choose plain words for these
)
_MAY_NAME_A_SECRET = re.compile(rf"({_RELATED_WORD.pattern}|seed)$|{_CLEAR_WORD}")
_PUBLIC_ID = re.compile(
    r"(^|_)(id|model|name|bucket|image|tag|version|release|commit|sha|rev(ision)?|ref|digest|checksum"
    r"|files?|path|dir|host|region|address)$"
)
# A name that says what else its value is: TOKEN_FILE, PASSWORD_POLICY, MAX_TOKEN, SORT_KEY.
_SAYS_OTHERWISE = re.compile(
    r"_(user|username|email|fields?|columns?|env|type|mode|labels?|header|prefix|scheme|pattern|regex"
    r"|backend|provider|store|manager|policy|validators?|issuer|audience|scopes?|subject|strength|hash|hasher|algorithm"
    r"|reset|rotation|template|limit|length|ttl|timeout|lifetime|age|expiry|expires?|expiration|in|seconds|minutes"
    r"|hours|days)$"
    rf"|^(max|min|num)_|(^|_)(sort|partition|primary|foreign|cache|public)_keys?$|{_PUBLIC_ID.pattern}"
)
_HINT_IN_REQUEST = re.compile(r"auth|key|token|secret|cookie|pass|sig|code|session")
_LONG_SECRET = 16  # characters
# Defaults, switches, shares and tokenizers' marks. Masking one would garble ordinary text, and so give it away.
_WELL_KNOWN = re.compile(
    r"(?i)postgres(ql)?|password|secret|example|default|testing|development|(en|dis)abled|argon2id|scram-sha-256|0\.\d+"
    r"|<\|?[a-z_]+\|?>|\[[a-z]+\]"
)
_NUMBER = re.compile(r"[-+]?[\d.,_]++(e-?\d+|ms|[smhdk])?")
_VARIABLE_NAME = re.compile(r"[A-Z]+(_[A-Z]+)+")
_SEPARATORS = re.compile(r"[-_./:, ]+")
_WORD = re.compile(r"[A-Z]{0,15}|[A-Za-z][a-z]{1,14}(?:[A-Z][a-z]{1,14})*|[a-z]|\d{1,8}")
_NUMBERED_WORD = re.compile(r"[A-Za-z]{0,7}\d{1,3}[A-Za-z]?")  # oauth2, RS256, cl100k, 4o
_MOST_NUMBERED_WORDS = 2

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
_LONG_WORD = re.compile(r"(?<![\w+/.~-])[\w+/.~-]{16,}", re.ASCII)
_NAME_BEFORE = re.compile(
    r"""(?<![\w.-])(?:(--[\w-]++) |([\w.-]++)\\?["']? ?[=:] ?)\\?["']?(?i:bearer |basic |token )?\Z"""
)
# A quote that ends a text, as in input("Password: "), opens no value. One with no quotes ends its line.
_STATED_SECRET = re.compile(
    r"""(?i:passw(?:or)?d|passphrase|secret|(?:api|access|secret|private)[_-]?key|(?:api|access|auth)[_-]?token)"""
    r"""(?:\\?["'])?[ \t]*+(?::|=>?)[ \t]*+"""
    r"""(?:(?P<quote>\\?["'])(?![\s)\]},;]|(?P=quote))(?P<quoted>(?:\\.|[^\\\n]){1,200}?)(?P=quote)(?!\w)"""
    r"""|(?P<bare>[^\s"'`\\()\[\]{}<>,;=]{6,200}+)(?=["']?\r?$|\\n))""",
    re.MULTILINE,
)
_PLACEHOLDER = re.compile(r"\$[A-Za-z_]+|[$%]?[{(<\[].*[})>\]]s?|\*+")
_DIGIT_OR_CAPITAL = re.compile(r"[\dA-Z]")
_LONGEST_NAME = 60  # characters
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
    if in_env_file and not _PUBLIC_ID.search(_VARIANT.sub("", name)):
        found += _random_parts(value)
    return list(dict.fromkeys(found))


def is_secret_in_request(name: str, value: str) -> bool:
    """Return whether to mask a part of an HTTP request: a header, a query parameter or a segment of the path."""
    is_opaque = len(value) >= _LONG_SECRET and not reads_as_setting(value)
    return len(value) >= SHORT_SECRET and bool(_HINT_IN_REQUEST.search(name.lower()) or is_opaque or random_runs(value))


def without_evident_keys(text: str, mask: str) -> str:
    """Mask the keys that a text gives away: by their prefix, or as a random value after a secret's name.

    Example:
        >>> without_evident_keys('{"api_key": "q7Kx2Lm9Xw4Rt8Zp", "id": "q7Kx2Lm9Xw4Rt8Zp"}', "***")
        '{"api_key": "***", "id": "q7Kx2Lm9Xw4Rt8Zp"}'
    """

    def judged(word: re.Match[str]) -> str:
        if not _DIGIT_OR_CAPITAL.search(word[0]):
            return word[0]
        before = _NAME_BEFORE.search(text, max(word.start() - _LONGEST_NAME, 0), word.start())
        name = snake_case(before[1] or before[2]) if before else ""
        is_named = _SECRET_WORD.search(name) and not _SAYS_OTHERWISE.search(name) and not is_path(word[0])
        return mask if is_named and looks_like_key(word[0]) else _ISSUED_KEY.sub(mask, word[0])

    return _LONG_WORD.sub(judged, text)


def without_stated_secrets(text: str, mask: str) -> str:
    """Mask a value after a name as clear as `password`, random or not, if it is quoted or is no plain word.

    Example:
        >>> without_stated_secrets("{'password': 'tulip', 'password_policy': 'strict'}, password: missing", "***")
        "{'password': '***', 'password_policy': 'strict'}, password: missing"
    """

    def stated(pair: re.Match[str]) -> str:
        value = pair["quoted"] or pair["bare"]
        is_prose = pair["bare"] and (_are_plain_words(value) or _NUMBER.fullmatch(value))
        is_reference = _PLACEHOLDER.fullmatch(value) or _VARIABLE_NAME.fullmatch(value) or is_path(value)
        if is_prose or is_reference:
            return pair[0]
        return mask.join(pair[0].rsplit(value, 1))

    return _STATED_SECRET.sub(stated, text)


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


@lru_cache(1024)
def hints_at_secret(name: str) -> bool:
    """Return whether any word of a name has to do with secrets.

    Example:
        >>> hints_at_secret("GITHUBTOKEN"), hints_at_secret("TOKENIZER")
        (True, False)
    """
    return bool(_SECRET_WORD.search(name := snake_case(name)) or _RELATED_WORD.search(name))


def reads_as_setting(value: str) -> bool:
    """Return whether a value is made of words and numbers, as a model's name, a label or a relative path is.

    Example:
        >>> reads_as_setting("gpt-4o-mini"), reads_as_setting("ab12-cd34-ef56")
        (True, False)
    """
    others = [piece for piece in _SEPARATORS.split(value) if not _WORD.fullmatch(piece)]
    are_words = len(others) <= _MOST_NUMBERED_WORDS and all(map(_NUMBERED_WORD.fullmatch, others))
    return are_words or bool(_NUMBER.fullmatch(value))


def _is_secret(name: str, value: str) -> bool:
    """Judge a value whose name has to do with secrets. The clearer the name, the less the value counts."""
    is_address = _URL.fullmatch(value) or ("dsn" in name and "=" in value)
    if is_address and "hook" in name:
        return True
    name = _VARIANT.sub("", name)
    if not _SAYS_OTHERWISE.search(name):
        if _NAMES_A_SECRET.search(name):
            return True
        if _MAY_NAME_A_SECRET.search(name):
            is_short_and_plain = len(value) < _LONG_SECRET and (_NUMBER.fullmatch(value) or _are_plain_words(value))
            return not (is_address or is_short_and_plain or value.startswith(("./", "../")))
    return not (is_address or reads_as_setting(value))


def _named_secrets(name: str, value: str) -> list[str]:
    """Return the value if its name marks it, with the parts that may be quoted alone, as a list's items are."""
    if not hints_at_secret(name) or len(value) < SHORT_SECRET or _WELL_KNOWN.fullmatch(value) or is_path(value):
        return []
    if _VARIABLE_NAME.fullmatch(value) and hints_at_secret(value):  # it says where the secret is
        return []
    if not _is_secret(name, value):
        return _random_parts(value)
    if _URL.fullmatch(value):
        return [value]
    items = (item for item in re.split(r"[,;:\s]+", value) if re.fullmatch(r"[\w+/=.~-]{6,}", item))
    return [value, *(item for item in items if not (item.isdecimal() or _are_plain_words(item)))]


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
    return random_runs(_URL.sub(lambda url: "" if url[1].startswith("postgres") else url[2].replace("/", " "), value))
