"""Tells a secret or a piece of personal data by its name, or by how it looks."""

import ast
import re
from collections.abc import Iterable, Sequence
from functools import cache, lru_cache
from pathlib import Path

from warden.config.git import GitFailed, git

_PRIVATE_WORD = (
    r"(?:pass(?:word|wd|phrase|code)|pwd?|secret|tok(?:en)?|jwt|otp|pin|hash|digest|salt|cookie|credential|signature"
    r"|session(?:_?(?:id|key))?|(?:api|access|private|license)_?key|(?:reset|invite|verification|recovery|auth)_code"
    r"|e?mail|(?:tele)?phone|mobile|ssn|tax_id|national_id|passport|card|cvv|iban|salary|birth(?:day|date)?|born|dob"
    r"|addr(?:ess)?|street|postcode|zip(?:code)?|ip|login"
    r"|(?:^|(?:first|last|full|middle|given|family|display|user|customer|sur|nick)_?)name)"
)
_DESCRIBES = re.compile(r"state|status|type|kind|method|id")
_NAMES_A_TEXT = re.compile(rf"(?:^|_){_PRIVATE_WORD}(?:e?s)?(?:_|$)(?!(?:{_DESCRIBES.pattern})$)")
_NAMES_A_NUMBER = re.compile(rf"(?:^|_){_PRIVATE_WORD}(?:_(?:number|num|no|date|on))?$")  # not tokens, or token_count
_OTHER_THAN_PRIVATE = re.compile(r"(?:n|num|count|has|is)_|last_login$")
_CREDENTIAL_TABLE = re.compile(
    r"token(?!i[sz])|secret(?!ar)|passw|api_?key|credential|(?:^|_)(?:resets?(?:_|$)|invit)"
    r"|(?:^_?|(?:user|account|admin|customer|member|auth|login|web|http|browser|app|api)s?_?)session"
)
_COLUMN_OF_A_LOGIN = re.compile(
    r"expir|token|revoked|user_agent|last_(?:activ|seen|access)|^(?:ip|data|payload)(?:_|$)"
)
_MAY_GRANT_ACCESS = re.compile(
    r"session|auth(?!ors?(?:_|$))|login|magic|nonce|verif|confirm|licen[cs]e|voucher|coupon"
    r"|(?:^|_)(?:key|code|link|share|grant|otp)s?$"
)
_TABLE_OF_THINGS = re.compile(
    r"^pg_|(?:^|_)(?:migration|migrations_lock|product|plan|tier|role|permission|tag|label|categor(?:y|ie)|feature|flag"
    r"|setting|preset|status(?:e)?|type|countr(?:y|ie)|currenc(?:y|ie)|language|queue|model)s?$"
)
_WORD_BREAK = re.compile(r"(?<=[a-z])(?=[A-Z\d])|[- .]")
_PERSONAL_TEXT = re.compile(
    # An email address, unlike react@18.2.0 or icon@2x.png
    r"(?<![\w.+-])[\w.+-]++@(?!v?\d+\.(?:\d|x\b)|\dx\.)[\w-]++\.[\w.-]*\w"
    r"|\$(?:2[abxy]|argon2|scrypt|pbkdf2)[\w$./+=,-]+"  # a password's hash
    # A social security, phone or card number
    r"|(?<![\w.-])(?:\d{3}-\d\d-\d{4}|\+\d[\d ()-]{7,16}\d"
    r"|(?:[3-6]\d|2[2-7])\d\d([ -]?)\d{4}\1\d{4}\1\d{3,4})(?![\w-])"
)
# A long word that goes from digits to letters more than once, or from one case to the other often. A name in camel
# case, such as ListV2ObjectsS3Client, is not one.
_RANDOM_TEXT = (
    r"(?<![A-Za-z0-9])(?=[A-Za-z0-9]{16})(?!(?:[A-Z][a-z]{3,}+(?:[A-Z]\d)?)++\b)"
    r"(?=(?:[A-Za-z]*+\d++(?=[A-Za-z])){2}|(?:[a-z\d]*+[A-Z]{1,3}+[a-z]?){8})[\w+=-]+"
)
_PRIVATE_TEXT = re.compile(f"{_PERSONAL_TEXT.pattern}|{_RANDOM_TEXT}")
_DIGEST = re.compile(r"[\da-f]{40}|[\da-f]{64}")
_INTRODUCES_DIGEST = re.compile(
    r"(?i:(?<![a-z])(?:head|commit|rev|revision|sha(?:1|256)?|checksum)(?:_?(?:id|sha|hash))?(?: is| now| at)*\W{1,5})$"
)
_NAME = r"""(?<![\w-])(?P<start>(?P<name>\w++)["']?\s*[:=]\s*)"""
_VALUE = r"""(?P<value>'(?:[^']|'')*+'?|"(?:[^"\\]|\\.)*+"?|\d[\d.-]*+)"""
_NAMED_VALUE = re.compile(_NAME + r"""(?!["'][)\],;])""" + _VALUE)  # not the quote that ends input("Email: ")
_NAMED_COLLECTION = re.compile(_NAME + r"""(?=[{\[]\s*["'{\d])""")
_PART_OF_A_COLLECTION = re.compile(r"""[{}\[\]]|(?P<key>(?:["']?[\w-]++["']?)\s*:\s*)|(?<!\w)""" + _VALUE)
# As psql prints rows: under a header and a rule, or with \x as one field on each line.
_TABLE = re.compile(r"(?m)^(?P<header>[ |].*+|[^|\n]*+\|.*+)\n[-+|]{3,}+\r?\n(?P<rows>(?:[ |].*+\n?)++)")
_RECORD = re.compile(r"(?m)^-\[ RECORD \d+ \].*+(?:\n[^|\n]*+\|.*+)++")
_FIELD = re.compile(r"(?m)^(?P<start>(?P<name>[^\s|][^|\n]*+)\| )(?P<value>.*+(?:\n ++\|.*+)*+)")
_NUMBER = re.compile(r"-?\d[\d.-]*")
_QUOTED_BY_POSTGRES = re.compile(r"(Failing row contains |Key \([^=\n]{1,200}\)=)\(.*")
_CONVERSIONS = ("str", "int", "float", "repr", "Decimal")

LEFT_OUT = "[a value]"


def is_private(value: object, name: str = "") -> bool:
    """Return whether a value is a secret or personal data.

    Args:
        value: The value. NULL, true and false never are.
        name: The name of its column, variable or key.

    Example:
        >>> is_private(4711, "card"), is_private(4711, "card_count"), is_private("ann@example.com")
        (True, False, True)
    """
    if value is None or isinstance(value, bool):
        return False
    is_text = isinstance(value, str | bytes | list | tuple)
    return is_private_name(name, is_text=is_text) or (isinstance(value, str) and bool(_PRIVATE_TEXT.search(value)))


@lru_cache(maxsize=1024)
def is_private_name(name: str, *, is_text: bool = True) -> bool:
    """Return whether a column, variable or key that holds a text, or else a number, is named like private data."""
    name = _in_words(name)
    return not _OTHER_THAN_PRIVATE.match(name) and bool((_NAMES_A_TEXT if is_text else _NAMES_A_NUMBER).search(name))


def most_private(names: Iterable[str]) -> str:
    """Return a name under which even a number is private, or else one under which a text is, or else ""."""
    return max(filter(is_private_name, names), key=lambda name: is_private_name(name, is_text=False), default="")


def is_private_path(fields: Sequence[str], *, is_text: bool = True) -> bool:
    """Return whether a field has a private name, or is nested under one and is not a status, a type or an id.

    Example:
        >>> is_private_path(["address", "line1"]), is_private_path(["session", "status"])
        (True, False)
    """
    return any(is_private_name(name, is_text=is_text) and not _DESCRIBES.fullmatch(fields[-1]) for name in fields)


def looks_personal(text: str) -> bool:
    """Return whether a text holds an email address, a password's hash, or a phone, card or social security number."""
    return bool(_PERSONAL_TEXT.search(text))


def without_personal(text: str) -> str:
    """Return a text without the parts that make it look personal."""
    return _PERSONAL_TEXT.sub(LEFT_OUT, text)


def is_private_key(value: object, column: str, table: str, columns: Iterable[str]) -> bool:
    """Return whether a value of a table's primary key is private. Looking random does not make it so, as ids do.

    Args:
        value: The value.
        column: The name of its column.
        table: The name of its table.
        columns: The names of all of that table's columns.

    Example:
        >>> [is_private_key("ord_01HQ3K5V7N8M9P2R4T6W", "id", table, []) for table in ("orders", "sessions")]
        [False, True]
    """
    if holds_credentials(table, columns) and not isinstance(value, int):
        return True
    if not isinstance(value, str) or any(_MAY_GRANT_ACCESS.search(_in_words(name)) for name in (table, column)):
        return is_private(value, column)
    return is_private_name(column) or looks_personal(value)


def holds_credentials(table: str, columns: Iterable[str]) -> bool:
    """Return whether a table's keys grant access, as those of `sessions` do and those of `training_sessions` don't."""
    table = _in_words(table)
    is_of_logins = "session" in table and any(_COLUMN_OF_A_LOGIN.search(_in_words(column)) for column in columns)
    return is_of_logins or bool(_CREDENTIAL_TABLE.search(table))


def lists_things(table: str) -> bool:
    """Return whether a table is named like one whose column `name` names no person, as `products` is."""
    return bool(_TABLE_OF_THINGS.search(_in_words(table)))


def _in_words(name: str) -> str:
    return _WORD_BREAK.sub("_", name).lower()


def name_of(expression: ast.expr) -> str:
    """Return the name that an expression's value goes by: "card" for `card`, `row.card` and `row["card"].strip()`."""
    match expression:
        case ast.Name(name) | ast.Attribute(attr=name) | ast.Subscript(slice=ast.Constant(str() as name)):
            return name
        case ast.Call(ast.Attribute(attr="get"), [ast.Constant(str() as name), *_]):
            return name
        case ast.Call(ast.Name(function), [inner]) if function in _CONVERSIONS:
            return name_of(inner)
        case ast.Call(ast.Attribute(inner, method)) if hasattr(str, method) and method not in (
            "count",
            "find",
            "index",
        ):
            return name_of(inner)
        case ast.Subscript(inner) | ast.FormattedValue(inner) | ast.NamedExpr(inner):
            return name_of(inner)
    return ""


def without_private(text: str, source: str = "") -> str:
    """Return a text without the parts that look private or are under a private name, except those that `source` has.

    Example:
        >>> without_private("no user ann@example.com with {'ssn': '1', 'state': 'new'}")
        "no user [a value] with {'ssn': [a value], 'state': 'new'}"
    """

    def named(found: re.Match[str]) -> str:
        value = found["value"].strip("'\"")
        is_hidden = is_private_name(found["name"], is_text=value != found["value"]) and value not in source
        return found["start"] + (LEFT_OUT if is_hidden else found["value"])

    def by_look(found: re.Match[str]) -> str:
        before = found.string[max(found.start() - 40, 0) : found.start()]
        is_digest = _DIGEST.fullmatch(found[0]) and (_INTRODUCES_DIGEST.search(before) or found[0] in _commits())
        return found[0] if is_digest or found[0] in source else LEFT_OUT

    text = _without_nested(_without_columns(text, source), source)
    text = _NAMED_VALUE.sub(named, _QUOTED_BY_POSTGRES.sub(rf"\1{LEFT_OUT}", text))
    return _PRIVATE_TEXT.sub(by_look, text)


def _without_columns(text: str, source: str) -> str:
    """Leave out the cells of a printed table that stand in a column with a private name."""

    def cell(name: str, padded: str) -> str:
        name, value = name.strip(), padded.strip()
        is_public = name == "Name" or value in ("t", "f") or value in source  # \dt lists tables under "Name"
        if is_public or not is_private_name(name, is_text=not _NUMBER.fullmatch(value)):
            return padded
        return f"{' ' * padded.startswith(' ')}{LEFT_OUT}{' ' * padded.endswith(' ')}"

    def row(names: list[str], line: str) -> str:
        if len(cells := line.split("|")) != len(names):  # a cell holds a bar, so no column is certain
            return cell(most_private(name.strip() for name in names if name.strip() != "Name"), line)
        return "|".join(map(cell, names, cells))

    def table(found: re.Match[str]) -> str:
        rows = (row(found["header"].split("|"), line) for line in found["rows"].split("\n"))
        return found[0].removesuffix(found["rows"]) + "\n".join(rows)

    def record(found: re.Match[str]) -> str:
        return _FIELD.sub(lambda field: field["start"] + cell(field["name"], field["value"]), found[0])

    return _RECORD.sub(record, _TABLE.sub(table, text))


def _without_nested(text: str, source: str) -> str:
    """Leave out the values in each object or list that follows a private name. Its keys stay."""
    pieces, done = [], 0
    for named in _NAMED_COLLECTION.finditer(text):
        if named.start() < done or not is_private_name(named["name"]):
            continue
        path = [named["name"]]  # and the latest key at each depth
        for part in _PART_OF_A_COLLECTION.finditer(text, named.end()):
            if part["key"]:
                path[-1] = part["key"].strip("'\": \n")
            elif part["value"]:
                value = part[0].strip("'\"")
                if is_private_path(path, is_text=value != part[0]) and value not in source:
                    pieces += [text[done : part.start()], LEFT_OUT]
                    done = part.end()
            elif part[0] in "{[":
                path.append("")
            elif len(path := path[:-1]) == 1:
                break
        else:
            break  # it is never closed, so all the rest was read
    return "".join(pieces) + text[done:]


@cache
def _commits() -> set[str]:
    """Return the ids of the repository's latest commits, which look just like some tokens."""
    try:
        return set(git(Path(), "rev-list", "--all", "--max-count=5000", seconds=5).split())
    except GitFailed:
        return set()
