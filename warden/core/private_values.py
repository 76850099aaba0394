"""Tells a secret or a piece of personal data by its name, or by how it looks."""

import ast
import re
from functools import lru_cache

_PRIVATE_WORD = (
    r"(?:pass(?:word|wd|phrase|code)|pwd?|secret|tok(?:en)?|jwt|otp|pin|hash|digest|salt|cookie|credential|signature"
    r"|session(?:_?(?:id|key))?|(?:api|access|private|license)_?key|(?:reset|invite|verification|recovery|auth)_code"
    r"|e?mail|(?:tele)?phone|mobile|ssn|tax_id|national_id|passport|card|cvv|iban|salary|birth(?:day|date)?|born|dob"
    r"|addr(?:ess)?|street|postcode|zip(?:code)?|ip|login"
    r"|(?:^|(?:first|last|full|middle|given|family|display|user|customer|sur|nick)_?)name)"
)
_NAMES_A_TEXT = re.compile(rf"(?:^|_){_PRIVATE_WORD}(?:e?s)?(?:_|$)(?!(?:state|status|type|kind|method|id)$)")
_NAMES_A_NUMBER = re.compile(rf"(?:^|_){_PRIVATE_WORD}(?:_(?:number|num|no|date|on))?$")  # not tokens, or token_count
_OTHER_THAN_PRIVATE = re.compile(r"(?:n|num|count|has|is)_|last_login$")
_CREDENTIAL_TABLE = re.compile(r"(?i)session|token|secret|passw|reset|invit|api_?key|credential")
_WORD_BREAK = re.compile(r"(?<=[a-z])(?=[A-Z\d])|[- .]")
_PRIVATE_TEXT = re.compile(
    r"(?<![\w.+-])[\w.+-]++@[\w-]++\.[\w.-]*\w"  # an email address
    r"|\$(?:2[abxy]|argon2|scrypt|pbkdf2)[\w$./+=,-]+"  # a password's hash
    # A social security, phone or card number
    r"|(?<![\w.-])(?:\d{3}-\d\d-\d{4}|\+\d[\d ()-]{7,16}\d|\d{4}([ -]?)\d{4}\1\d{4}\1\d{3,4})(?![\w-])"
    # Random: a long word that goes from digits to letters more than once, or from one case to the other often.
    r"|(?<![A-Za-z0-9])(?=[A-Za-z0-9]{16})(?=(?:[A-Za-z]*+\d++(?=[A-Za-z])){2}|(?:[a-z\d]*+[A-Z]{1,3}+[a-z]?){8})[\w+=-]+"
)
_NAMED_VALUE = re.compile(
    r"""(?<![\w-])(?P<start>(?P<name>\w++)["']?\s*[:=]\s*)(?P<value>'(?:[^']|'')*+'?|"(?:[^"\\]|\\.)*+"?|\d[\d.-]*+)"""
)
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
    name = _WORD_BREAK.sub("_", name).lower()
    return not _OTHER_THAN_PRIVATE.match(name) and bool((_NAMES_A_TEXT if is_text else _NAMES_A_NUMBER).search(name))


def holds_credentials(table: str) -> bool:
    """Return whether a table is named like one whose keys grant access, as those of `sessions` do."""
    return bool(_CREDENTIAL_TABLE.search(table))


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
    """Return a text without the parts that look private or follow a private name, except those that `source` has.

    Example:
        >>> without_private("no user ann@example.com with {'ssn': '1', 'state': 'new'}")
        "no user [a value] with {'ssn': [a value], 'state': 'new'}"
    """

    def named(found: re.Match[str]) -> str:
        value = found["value"].strip("'\"")
        is_hidden = is_private_name(found["name"], is_text=value != found["value"]) and value not in source
        return found["start"] + (LEFT_OUT if is_hidden else found["value"])

    text = _NAMED_VALUE.sub(named, _QUOTED_BY_POSTGRES.sub(rf"\1{LEFT_OUT}", text))
    return _PRIVATE_TEXT.sub(lambda found: found[0] if found[0] in source else LEFT_OUT, text)
