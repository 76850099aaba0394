"""Checks on a type or a domain."""

from typing import Any, Self

from warden.core.disclosure import was_fetched_as_private
from warden.outcomes import UsageError
from warden.postgres.catalog import names
from warden.postgres.catalog.expressions import is_type, text_literal
from warden.postgres.catalog.tables import columns_of
from warden.postgres.catalog.types import DataType, data_types
from warden.postgres.errors import DatabaseError
from warden.probes.catalog.base import OwnedObject, one_of
from warden.probes.catalog.columns import as_array_text, as_text
from warden.probes.probe import stated, wanted

_REFUSES_VALUE = ("22", "23")  # the SQLSTATE classes of bad data and of a violated constraint


class Type(OwnedObject):
    """An enum, a domain, a composite type or another type, as `db.type` finds it."""

    kind = names.TYPE

    def has_kind(self, kind: str) -> Self:
        """Assert that it is an "enum", a "domain", or a "composite", "range" or "base" type.

        Args:
            kind: One of those five words.

        Returns:
            The same type, so that assertions chain.

        Raises:
            Failed: It is of another kind.

        Example:
            >>> assert db.type("daterange").has_kind("range")
        """
        kinds = ["enum", "domain", "composite", "range", "base"]
        return self._is("kind", self._type().kind, one_of("kind", kind, kinds))

    def has_values(self, *values: Any, only: bool = False, ordered: bool = False) -> Self:
        """Assert that it is an enum with these values.

        Args:
            *values: Texts, or the members of a Python enum.
            only: It has no other.
            ordered: They sort in this order.

        Returns:
            The same type, so that assertions chain.

        Raises:
            Failed: It is not an enum, or its values differ from what is given.

        Example:
            >>> _ = db.execute("create type mood as enum ('low', 'high')")
            >>> assert db.type("mood").has_values("low", "high", only=True, ordered=True)
        """
        found, wanted = self.has_kind("enum")._type().values, list(map(as_text, values))
        self._has_names("values", found, wanted, only=only)
        if ordered:
            in_order = [value for value in found if value in wanted]
            self._is("order of the values", ", ".join(in_order), ", ".join(wanted), in_order == wanted)
        return self

    def has_base_type(self, type: str) -> Self:
        """Assert the type that a domain or a range is built on, in any spelling. A size is compared if given.

        Args:
            type: The base type, such as "numeric".

        Returns:
            The same type, so that assertions chain.

        Raises:
            Failed: It is built on another type, or on none.

        Example:
            >>> _ = db.execute("create domain code as varchar(3)")
            >>> assert db.type("code").has_base_type("varchar(3)")
        """
        found = self._type()
        holds = bool(found.base) and is_type(self._session, type, found.base_oid, str(found.base), found.base_modifier)
        return self._is("base type", found.base or "none", type, holds)

    def has_columns(self, *names: str, only: bool = False) -> Self:
        """Assert that it is a composite type with these attributes, and with `only` that it has no other.

        Args:
            *names: The attributes' names.
            only: Also assert that there is no other.

        Returns:
            The same type, so that assertions chain.

        Raises:
            Failed: One is missing, or with `only` there is another.

        Example:
            >>> _ = db.execute("create type pair as (low int, high int)")
            >>> assert db.type("pair").has_columns("low", "high", only=True)
        """
        columns = columns_of(self._session, [self.has_kind("composite")._type().relation])
        return self._has_names("columns", [each.name for each in columns], names, only=only)

    def has_column(self, name: str, type: str | None = None) -> Self:
        """Assert that it is a composite type with this attribute, of this type if one is given.

        Args:
            name: The attribute's name.
            type: Its type, in any spelling.

        Returns:
            The same type, so that assertions chain.

        Raises:
            Failed: The attribute is missing, or is of another type.

        Example:
            >>> _ = db.execute("create type pair as (low int, high int)")
            >>> assert db.type("pair").has_column("low", "integer")
        """
        columns = columns_of(self._session, [self.has_kind("composite")._type().relation])
        found = self._member("columns", {each.name: each for each in columns}, name)
        holds = type is None or is_type(self._session, type, found.type_oid, found.type, found.type_modifier)
        return self._is(f"column {name}", found.type, type or "any type", holds)

    def accepts(self, *values: Any) -> Self:
        """Assert that Postgres takes each of these values as the type, with a domain's constraints. None is NULL.

        Args:
            *values: The values to try.

        Returns:
            The same type, so that assertions chain.

        Raises:
            Failed: Postgres refuses one.
            UsageError: No value is given.

        Example:
            >>> _ = db.execute("create domain price as numeric check (value >= 0)")
            >>> assert db.type("price").accepts(0, 9.99)
        """
        return self._try(values, "accepted")

    def rejects(self, *values: Any) -> Self:
        """Assert that Postgres refuses each of these values as the type. None is NULL.

        Args:
            *values: The values to try.

        Returns:
            The same type, so that assertions chain.

        Raises:
            Failed: Postgres takes one.
            UsageError: No value is given.

        Example:
            >>> _ = db.execute("create domain price as numeric check (value >= 0)")
            >>> assert db.type("price").rejects(-1, "free")
        """
        return self._try(values, "rejected")

    def _try(self, values: tuple[Any, ...], want: str) -> Self:
        if not values:
            raise UsageError("Give some values to try.")
        for value in values:
            # As an element of an array, a text goes through the type's own input function, which cuts nothing short.
            array = text_literal(as_array_text([value]))
            have, cause = "accepted", ""
            try:
                self._session.read(f"select cardinality({array}::{self._found.sql}[])")
            except DatabaseError as error:
                if not error.sqlstate.startswith(_REFUSES_VALUE):
                    raise
                have, cause = "rejected", "" if was_fetched_as_private(value) else error.message
            subject = f"{stated(value) if have == want else wanted(value)} as {self._label}"
            self._require(have == want, subject, have, want, cause=cause)
        return self

    def _type(self) -> DataType:
        return self._one(data_types(self._session, self._oids))
