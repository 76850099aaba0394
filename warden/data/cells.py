"""A cell: one column of one row, in a form that is the same for every format and can key a dict."""

import datetime
import enum
import numbers
import re
import unicodedata
import uuid
from collections.abc import Mapping, Sequence
from contextlib import suppress
from decimal import Decimal
from typing import Any, TypeAlias

import msgspec

from warden.core import disclosure
from warden.text import one_line, pluralize, shortened, truncated_list

MISSING = msgspec.UNSET  # the row has no such key
UNSETTLED = "unsettled"  # the one key of a gold cell that is a mark
EXACT_FLOATS = 2**53  # from here on, a float no longer tells whole numbers apart
_PLAIN_NUMBER = re.compile(r"[-+]?((0|[1-9][0-9]*)(\.[0-9]*)?|\.[0-9]+)([eE][-+]?[0-9]{1,2})?")
ZERO_DECIMALS = re.compile(r"^(-?[0-9]+)\.0+$")  # pandas writes 1 as 1.0 in a column that has a blank
_DECORATED = re.compile(r"""(?s)([*_`]+)(.+)\1|["'\u2018\u201c(\[](.+)["'\u2019\u201d)\]]|(.*[^.,;:!])[.,;:!]+""")
_WORDS = {"true": True, "false": False}
YES_OR_NO = dict.fromkeys(("true", "t", "yes", "y", "on", "1"), True)
YES_OR_NO |= dict.fromkeys(("false", "f", "no", "n", "off", "0"), False)
# What a spreadsheet leaves where a formula failed.
_ERRORS = frozenset(
    {"#N/A", "#VALUE!", "#REF!", "#DIV/0!", "#NAME?", "#NUM!", "#NULL!", "#SPILL!", "#CALC!", "#ERROR!", "#BUSY!"}
)


class Unusable(msgspec.Struct, frozen=True):
    """A value that can't be an id, a label or a number. It is refused where it is used."""

    what: str


class Unsettled(Unusable, frozen=True):
    """The mark that stands in a row's gold while annotators disagree, with the labels that any of them gave."""

    labels: "tuple[Cell, ...]"


Cell: TypeAlias = "str | int | float | tuple[Cell, ...] | Unusable | msgspec.UnsetType | None"


def to_cell(value: Any, *, in_list: bool = False) -> Cell:
    """Convert any value to a cell. True becomes "true", as a dict would take it for 1; 1.0 is 1; NaN is a blank."""
    if type(value) is str and value.isascii():
        return value
    if isinstance(value, enum.Enum) and value is not MISSING:
        value = value.value
    if isinstance(value, str):
        return str(value) if value.isascii() or _is_text(value) else Unusable("text with half a surrogate pair")
    if value is None or value is MISSING or type(value) is int:
        return value
    if isinstance(value, list | tuple | set | frozenset):
        return Unusable("a list") if in_list else tuple([to_cell(item, in_list=True) for item in value])
    if isinstance(value, bool):
        return "true" if value else "false"
    if isinstance(value, float):
        if value != value:
            return None
        return int(value) if value.is_integer() and abs(value) < EXACT_FLOATS else float(value)
    if hasattr(value, "tolist"):  # numpy's arrays and scalars
        return to_cell(value.tolist(), in_list=in_list)
    if isinstance(value, numbers.Integral | uuid.UUID | Decimal | datetime.date | datetime.time):
        return str(value)
    if isinstance(value, Mapping) and len(value) == 1:
        if isinstance(value.get(UNSETTLED), list):
            return Unsettled("an object", tuple([to_cell(item, in_list=True) for item in value[UNSETTLED]]))
        if isinstance(value.get("choices"), list):  # as Label Studio exports several labels
            return to_cell(value["choices"], in_list=in_list)
    if isinstance(value, bytes) and value.isascii():
        return value.decode()
    if type(value).__name__ == "NAType":  # pandas.NA
        return None
    return Unusable("an object" if isinstance(value, Mapping) else f"a value of type {type(value).__name__}")


def _is_text(value: str) -> bool:
    try:
        value.encode()
    except UnicodeEncodeError:
        return False
    return True


def typed(cell: Any) -> Any:
    """A cell of a CSV file or a sheet, as the number, boolean or null that its text stands for."""
    if not isinstance(cell, str):
        return cell
    if is_blank(text := cell.strip()):
        return None
    if text.lower() in _WORDS:
        return _WORDS[text.lower()]
    if _PLAIN_NUMBER.fullmatch(text) and abs(value := float(text)) < EXACT_FLOATS:
        return int(value) if value.is_integer() else value
    return embedded(text)


def embedded(text: str) -> Any:
    """The list or object that a text cell holds as JSON, or else the text."""
    if text.lstrip().startswith(("[", "{")):
        with suppress(msgspec.DecodeError, RecursionError):
            return msgspec.json.decode(text)
    return text


def is_error(cell: object) -> bool:
    """Whether a cell holds a spreadsheet's error value, such as #N/A."""
    return isinstance(cell, str) and cell.strip() in _ERRORS


def is_blank(cell: object) -> bool:
    """Whether a cell holds nothing that can be used: it is null, missing, empty or a spreadsheet's error value."""
    if isinstance(cell, str):
        return (text := cell.strip()) in ("", "\\N") or text in _ERRORS  # Postgres's COPY writes NULL as \N
    return cell is None or cell is MISSING


def spelt(label: object) -> str:
    """Return a label from Python as files spell it."""
    return str(label).lower() if isinstance(label, bool) else str(label)


def normalised(label: object) -> str:
    """A label or a group as it is compared: in NFC, with plain spaces, and with nothing invisible at either end."""
    text = str(label).strip()
    if text.isascii():
        return text
    return unicodedata.normalize("NFC", text.replace("\xa0", " ").strip("\u200b\u200e\u200f\u2060\ufeff").strip())


def folded(label: str) -> str:
    """A label with its case ignored."""
    return unicodedata.normalize("NFC", label.casefold())


def loosened(label: str) -> str:
    """A label less its case, and the quotes, emphasis or full stop around it. C++ and A- keep their marks."""
    label = unicodedata.normalize("NFKC", label)
    while len(label) < 100 and (match := _DECORATED.fullmatch(label)):
        label = match[match.lastindex or 0].strip()
    return ZERO_DECIMALS.sub(r"\1", folded(label))


def quoted(text: object) -> str:
    """A user's id, label or column name, fit for a message."""
    return f'"{one_line(shortened(str(text), 120))}"'


def listed_labels(labels: Sequence[str], column: str) -> str:
    """Name the first labels of a column for a message, unless it may be a table's column of something private."""
    listed = truncated_list([quoted(label) for label in labels]) or "none"
    if not disclosure.hides_labels(labels, column):
        return listed
    return f"{pluralize(len(labels), 'value')} ({disclosure.withhold(listed, f'{quoted(column)}: ')})"


def described(cell: Cell) -> str:
    """What a cell holds, to finish the sentence "the id is ..."."""
    if isinstance(cell, Unusable):
        return cell.what
    if isinstance(cell, tuple):
        return "a list"
    if cell is MISSING:
        return "missing"
    return "blank" if is_blank(cell) and not is_error(cell) else quoted(cell)
