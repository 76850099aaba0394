"""Asks Postgres which values a column takes.

Each value is tried against the column's checks, and the planner must prove that no other could meet them.
"""

import re
from dataclasses import dataclass
from itertools import pairwise

from warden.postgres.catalog.expressions import has_folded_call, plans_of, text_literal
from warden.postgres.catalog.names import quoted
from warden.postgres.catalog.tables import Column, constraints_of
from warden.postgres.catalog.types import layers_of
from warden.postgres.connections import Session
from warden.postgres.script import tokens

_INTEGER_BITS = {"smallint": 16, "integer": 32, "bigint": 64}
_WIDEST_RANGE = 100_000  # of whole numbers, each of which is tried
_INTEGER = re.compile(r"-?\d+")
_CONSTANT = re.compile(r"'(?:[^']|'')*'|\b\d+(?:\.\d+)?\b")
_NUMBER = re.compile(r"-?\d+(\.\d+)?")
_EXACT_TEXTS = ("text", "character varying", "character", "name")  # other types of text, as citext, may ignore case
_COLLATION = """select attcollation::regcollation::text, collisdeterministic
                from pg_attribute join pg_collation c on c.oid = attcollation where attrelid = %s and attname = %s"""


@dataclass(frozen=True)
class Allowed:
    """How what a column takes differs from a list of values."""

    missing: list[str]  # listed, and refused
    extra: list[str]  # not listed, and taken; there may be more
    is_closed: bool  # no value but those that were tried can be taken


class ValueLimits:
    """What limits one column: its type, its domains, and the checks that name no other column.

    Attributes:
        checks: The conditions that a new value must meet.
    """

    def __init__(self, session: Session, column: Column) -> None:
        *domains, self._type = layers_of(session, column.type_oid)
        own = [
            each
            for each in constraints_of(session, [column.table])
            if each.kind == "check" and each.columns == [column.name]
        ]
        self._session = session
        self._name = column.name
        self._sized_type = (domains[-1].base if domains else None) or column.type
        collations = session.inspect(_COLLATION, [column.table, column.name])
        self._collate = f" collate {collations[0][0]}" if collations else ""
        self._is_deterministic = not collations or collations[0][1]
        is_inexact = self._type.category == "S" and self._type.label not in _EXACT_TEXTS
        self._exact_type = "text" if is_inexact else self._type.unsized  # whose "=" tells every two values apart
        self._not_null = column.not_null or any(domain.not_null for domain in domains)
        # Only a validated check says anything of the rows that are there.
        self._proven = [str(each.check) for each in own if each.holds and each.is_inherited_by_all]
        self._proven += [check for domain in domains for check in domain.checks]
        self.checks = [str(each.check) for each in own]
        self.checks += [check for domain in domains for check in domain.checks + domain.unvalidated_checks]

    def takes_null(self) -> bool:
        """Whether the column takes NULL."""
        if self._not_null or not self.checks:
            return not self._not_null
        return bool(self._session.fetch(f"select {_all_met(self.checks)} from {self._rows([None])}")[1][0][0])

    def compare(self, wanted: list[str]) -> Allowed:
        """Compare the values that the column takes with these, which are given as text."""
        unknown = [value for value in wanted if self._type.kind == "enum" and value not in self._type.values]
        listed = [value for value in wanted if value not in unknown]
        known = list(dict.fromkeys([*listed, *self._guesses()]))
        value, base = quoted(self._name), self._exact_type
        exactly = f'{value}::{base} collate "C"' if self._collate else value
        fits = "true" if self._sized_type == self._type.label else f"{value} = {value}::{self._sized_type}"
        sql = f"""select warden_text, {exactly} = any({self._array(listed)}::{base}[]),
                         {fits} and {_all_met(self.checks)}, {fits} and {_all_met(self._proven)}
                  from {self._rows([*known, *self._neighbours(known)])}"""
        tried = self._session.fetch(sql)[1]
        missing = [text for text, is_listed, is_taken, _ in tried if is_listed and not is_taken and text in listed]
        extra = [text for text, is_listed, _, may_be_there in tried if may_be_there and not is_listed]
        return Allowed([*unknown, *dict.fromkeys(missing)], list(dict.fromkeys(extra)), self._is_closed(known))

    def _guesses(self) -> list[str]:
        """The values of the column's type that its checks mention. They are only tried, and prove nothing."""
        constants = self._constants()
        if self._type.label in _INTEGER_BITS:
            return [each for each in constants if _INTEGER.fullmatch(each) and int(each) in self._integers]
        if self._type.label == "numeric":
            return [each for each in constants if _NUMBER.fullmatch(each)]
        return constants if self._type.category == "S" else []

    def _neighbours(self, known: list[str]) -> list[str]:
        """More values to try: all that the type has if they are few, or else those beside the known ones."""
        if self._type.kind == "enum":
            return self._type.values
        if self._type.label == "boolean":
            return ["true", "false"]
        if bounds := self._integer_bounds(known):
            return [str(number) for number in range(bounds[0] - 1, bounds[1] + 2) if number in self._integers]
        return [value.swapcase() for value in known] if self._type.category == "S" else []

    @property
    def _integers(self) -> range:
        limit = 2 ** (_INTEGER_BITS[self._type.label] - 1)
        return range(-limit, limit)

    def _is_closed(self, known: list[str]) -> bool:
        """Whether Postgres can prove that no value meets the checks but the known ones and their neighbours."""
        if self._type.kind == "enum" or self._type.label == "boolean":
            return True
        checks = self._provable_checks()
        if not checks or not known:
            return False
        value, base = f"{quoted(self._name)}::{self._exact_type}", self._exact_type
        select = f"select from {self._rows([None])} where"
        met = " and ".join(f"({check})" for check in checks)
        # The planner draws conclusions only between comparisons of one collation, and a check may name its own.
        collations = [""] if self._is_deterministic else []
        collations += [' collate "C"', ' collate "default"'] if self._collate else []
        for collate in collations:
            outside = [" and ".join(f"{value}{collate} <> {text_literal(each)}::{base}" for each in known)]
            if bounds := self._integer_bounds(known):
                outside = [f"{value} <= {bounds[0] - 1}", f"{value} >= {bounds[1] + 1}"]
            plans = plans_of(self._session, *(f"{select} {met} and {each}" for each in outside))
            if all(plan.get("One-Time Filter") == "false" for plan in plans):
                return True
        # The planner does not reason about lists of over 100 values, but it spells equal lists alike.
        in_order = [each for each in self._constants() if each in known]
        uncollated = [check for check in checks if all(token[0] != "COLLATE" for token in tokens(check))]
        queries = (f"{select} {each}" for each in (f"{value} = any({self._array(in_order)}::{base}[])", *uncollated))
        as_list, *as_checks = plans_of(self._session, *queries)
        return self._is_deterministic and as_list in as_checks

    def _provable_checks(self) -> list[str]:
        """The validated checks about which the planner's conclusions hold."""
        checks = [check for check in self._proven if not has_folded_call(self._session, check, self._name)]
        if not checks:
            return []
        # A check that comes out NULL is met, but the planner reasons as WHERE does, where it is not.
        [plan] = plans_of(self._session, f"select {', '.join(checks)} from {self._rows([None])}")
        return [check for check, folded in zip(checks, plan["Output"], strict=True) if not _has_null_constant(folded)]

    def _integer_bounds(self, known: list[str]) -> tuple[int, int] | None:
        if self._type.label not in _INTEGER_BITS or not all(map(_INTEGER.fullmatch, known)):
            return None
        numbers = list(map(int, known))
        return (min(numbers), max(numbers)) if max(numbers) - min(numbers) <= _WIDEST_RANGE else None

    def _constants(self) -> list[str]:
        found = (constant for check in self.checks for constant in _CONSTANT.findall(check))
        return [text[1:-1].replace("''", "'") if text[0] == "'" else text for text in found]

    def _rows(self, texts: list[str] | list[None]) -> str:
        """A subquery with a row for each text, under the column's name and under VALUE, as a domain calls it."""
        cells = ", ".join(f"v{self._collate} as {name}" for name in dict.fromkeys([quoted(self._name), '"value"']))
        array = self._array(texts)
        values = f"{array}::{self._type.unsized}[]"
        return f"(select warden_text, {cells} from unnest({array}, {values}) as u(warden_text, v)) as tried"

    def _array(self, texts: list[str] | list[None]) -> str:
        return f"array[{', '.join('null' if text is None else text_literal(text) for text in texts)}]::text[]"


def _all_met(checks: list[str]) -> str:
    return " and ".join(f"({check}) is not false" for check in checks) or "true"


def _has_null_constant(check: str) -> bool:
    words = [token[0] for token in tokens(check)]
    is_in_array = any(word.startswith("'{") and "NULL" in word for word in words)
    return is_in_array or any(word == "NULL" and before not in ("IS", "NOT") for before, word in pairwise(["", *words]))
