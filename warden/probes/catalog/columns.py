"""Checks on the columns of a table or a view."""

import json
import re
from collections.abc import Sequence
from enum import Enum
from typing import Any, Self

from warden.core.disclosure import was_fetched_as_private
from warden.outcomes import UsageError
from warden.postgres.catalog.allowed_values import ValueLimits
from warden.postgres.catalog.expressions import is_constant_true, is_type, same_expression, text_literal
from warden.postgres.catalog.tables import Column, columns_of
from warden.postgres.catalog.types import layers_of
from warden.probes.catalog.base import one_of
from warden.probes.catalog.members import TableMembers
from warden.probes.probe import brief, stated
from warden.text import truncated_list

_IS_SQL = re.compile(r"(?i)^'|\(|^(current_\w+|localtime|localtimestamp|session_user)$")
_IS_NULL = re.compile(r"\(*NULL(::[\w .\"\[\]]+(\([\d,]+\))?\)*)*")


class ColumnChecks(TableMembers):
    """The assertions on columns. A column's name is given exactly as it is stored."""

    def has_columns(self, *names: str, only: bool = False) -> Self:
        """Assert that these columns exist, and with `only` that no other does.

        Args:
            *names: The columns' names.
            only: Also assert that there is no other.

        Returns:
            The same table, so that assertions chain.

        Raises:
            Failed: One is missing, or with `only` there is another.

        Example:
            >>> _ = db.execute("create table notes (id int, body text)")
            >>> assert db.table("notes").has_columns("id", "body", only=True)
        """
        return self._has_names("columns", list(self._columns()), names, only=only)

    def lacks_column(self, name: str) -> Self:
        """Assert that no column has this name, in the table or in one that inherits from it.

        Args:
            name: The column's name.

        Returns:
            The same table, so that assertions chain.

        Raises:
            Failed: There is such a column.
            UsageError: The name may be a slip for that of something which exists.

        Example:
            >>> _ = db.execute("create table users (id int)")
            >>> assert db.table("users").lacks_column("password")
        """
        return self._lacks_member("column", name)

    def has_column(
        self,
        name: str,
        type: str | None = None,
        *,
        nullable: bool | None = None,
        default: Any = ...,
        identity: str | bool | None = None,
        generated: str | bool | None = None,
    ) -> Self:
        """Assert that a column exists, and whatever else is given.

        Args:
            name: The column.
            type: Any spelling of its type, such as "int8" or "bigint". A size, as in "char(2)", is compared if given.
            nullable: False takes a validated NOT NULL, on each partition and child too. True takes that neither the
                column, its domain nor a check of its own refuses NULL.
            default: A plain value such as 0 or "draft"; SQL such as "now()" or "current_date"; or None for no default.
                A text is read as SQL if it has a parenthesis or starts with a quote.
            identity: "always", "by default", True for either, or False.
            generated: The SQL that generates it, True for any, or False.

        Returns:
            The same table, so that assertions chain.

        Raises:
            Failed: The column is missing, or differs from what is given.

        Example:
            >>> _ = db.execute("create table notes (state text not null default 'draft')")
            >>> assert db.table("notes").has_column("state", "text", nullable=False, default="draft")
        """
        if nullable not in (None, True, False):
            raise UsageError(f"Give nullable= as True or False, not {nullable!r}.")
        column = self._member("columns", self._columns(), name)
        place = f"{self._label}.{name}"
        if type is not None:
            holds = is_type(self._session, type, column.type_oid, column.type, column.type_modifier)
            self._require(holds, f"type of {place}", column.type, type)
        if nullable is not None:
            have, want = self._nullability(column, ask=nullable), "nullable" if nullable else "not null"
            self._require(have == want, place, have, want)
            if not nullable and (below := self._descendants()):
                copies = columns_of(self._session, [each.oid for each in below])
                having = (each.table for each in copies if each.name == name and each.not_null and each.is_validated)
                self._require_on_each(f"{name} not null", below, having)
        if default is not ...:
            self._has_default(column, place, default)
        if identity is not None:
            kinds = ["always", "by default"]
            if isinstance(identity, bool):
                wanted = kinds if identity else ["none"]
            else:
                wanted = [one_of("identity", identity, kinds)]
            have = column.identity or "none"
            self._require(have in wanted, f"identity of {place}", have, " or ".join(wanted))
        if generated is not None:
            stored = column.expression if column.generated else None
            if isinstance(generated, bool):
                holds, want = bool(stored) == generated, "any" if generated else "none"
            else:
                holds, want = self._same_value(column, stored, generated), generated
            self._require(holds, f"expression that generates {place}", brief(stored or "none"), want)
        return self._held(f"column {place}", "it exists", "it exists") if type is None else self

    def has_default(self, column: str) -> Self:
        """Assert that a column has a default, whichever it is. To say which, use `has_column(default=...)`.

        Args:
            column: The column's name.

        Returns:
            The same table, so that assertions chain.

        Raises:
            Failed: The column is missing, or has no default.

        Example:
            >>> _ = db.execute("create table notes (id serial)")
            >>> assert db.table("notes").has_default("id")
        """
        stored = self._default(self._member("columns", self._columns(), column))
        return self._require(stored is not None, f"default of {self._label}.{column}", brief(stored or "none"), "any")

    def allows_only(self, column: str, *values: Any) -> Self:
        """Assert that a column takes each of these values, and no other but perhaps NULL.

        The limit may come from an enum, a domain, or validated checks that name no other column. Postgres tries each
        value against them, and its planner must prove that no other value could pass.

        Args:
            column: The column.
            *values: Texts, numbers or other plain values, or the members of a Python enum.

        Returns:
            The same table, so that assertions chain.

        Raises:
            Failed: The column refuses one of the values, or might take another.
            UsageError: The values are not given one for each argument.

        Example:
            >>> _ = db.execute("create table reviews (stars int check (stars between 1 and 3))")
            >>> assert db.table("reviews").allows_only("stars", 1, 2, 3)
        """
        if not values or any(value is None or isinstance(value, list | tuple | set) for value in values):
            raise UsageError(
                "Give allows_only the values, one for each argument.",
                remedy="For a list, write *values. For NULL, use has_column(nullable=...).",
            )
        found = self._member("columns", self._columns(), column)
        wanted = list(map(as_text, values))
        limits = ValueLimits(self._session, found)
        allowed = limits.compare(wanted)
        said = {as_text(value): stated(value) if was_fetched_as_private(value) else as_text(value) for value in values}
        # An extra value may be a respelling of a wanted one.
        extra = ["other values"] if allowed.extra and was_fetched_as_private(values) else allowed.extra
        have = truncated_list([*(said[each] for each in said if each not in allowed.missing), *extra], shown=40)
        if not allowed.is_closed:
            have = f"any {found.type}" + (f" that meets {' and '.join(limits.checks)}" if limits.checks else "")
        holds = allowed.is_closed and not allowed.missing and not allowed.extra
        unproved = "" if allowed.is_closed or allowed.extra else "Postgres can't prove that it takes no other value"
        return self._require(
            holds,
            f"values that {self._label}.{column} allows",
            brief(have) or "none",
            brief(f"only {truncated_list(list(said.values()), shown=40)}"),
            extra=truncated_list(extra, shown=20),
            missing=truncated_list([said.get(each, each) for each in allowed.missing], shown=20),
            cause=unproved,
        )

    def _columns(self) -> dict[str, Column]:
        return {column.name: column for column in columns_of(self._session, self._oids)}

    def _nullability(self, column: Column, *, ask: bool) -> str:
        if column.not_null:
            return "not null" if column.is_validated else "not null, but NOT VALID, so older rows may be NULL"
        if ask and not ValueLimits(self._session, column).takes_null():
            return "its domain or a check refuses NULL"
        return "nullable"

    def _default(self, column: Column) -> str | None:
        """What an insert that leaves the column out gives it: its own default, or else its domain's."""
        if column.generated:
            return None
        stored = column.expression or layers_of(self._session, column.type_oid)[0].default
        return None if stored is None or _IS_NULL.fullmatch(stored) else stored

    def _has_default(self, column: Column, place: str, default: Any) -> None:
        stored = self._default(column)
        if default is None:
            holds, want = stored is None, "none"
        elif isinstance(default, str) and _IS_SQL.search(default):
            holds, want = self._same_value(column, stored, default), default
        else:
            is_array = isinstance(default, list | tuple) and column.type.endswith("[]")
            want = as_array_text(default) if is_array else as_text(default)
            is_as_printed = "'" not in want and stored == f"'{want}'::{column.type}"  # saves asking Postgres
            holds = is_as_printed or self._same_value(column, stored, text_literal(want))
            if not holds and stored:  # 0.5 and 0.50 are spelt apart
                plain = layers_of(self._session, column.type_oid)[-1]
                equal = f"({stored})::{plain.unsized} = {text_literal(want)}::{plain.unsized}"
                is_comparable = plain.label != "json" and plain.category != "S"  # json has no "=", and citext's is lax
                holds = is_comparable and is_constant_true(self._session, equal)
        self._require(holds, f"default of {place}", brief(stored or "none"), brief(want) or "''")

    def _plain_type(self, column: Column) -> str:
        """The column's type with no domain and no size, since a cast to varchar(5) would make longer texts equal."""
        return layers_of(self._session, column.type_oid)[-1].unsized

    def _same_value(self, column: Column, stored: str | None, given: str) -> bool:
        return same_expression(self._session, self._found, stored, given, self._plain_type(column))


def as_text(value: Any) -> str:
    """A plain Python value as Postgres would read it."""
    if isinstance(value, Enum):
        return as_text(value.value)
    return json.dumps(value) if isinstance(value, bool | dict | list) else str(value)


def as_array_text(values: Sequence[Any]) -> str:
    """Plain Python values as the text of a Postgres array. None is NULL."""
    escaped = (value if value is None else re.sub(r'(["\\])', r"\\\1", as_text(value)) for value in values)
    return "{" + ",".join("NULL" if text is None else f'"{text}"' for text in escaped) + "}"
