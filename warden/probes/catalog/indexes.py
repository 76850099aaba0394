"""Checks on a table's indexes."""

import re
from collections.abc import Sequence
from typing import Self

from warden.outcomes import UsageError
from warden.postgres.catalog import names as catalog_names
from warden.postgres.catalog.expressions import same_expression
from warden.postgres.catalog.tables import Index, columns_of, indexes_of
from warden.probes.catalog.absence import refuse_pattern
from warden.probes.catalog.members import TableMembers, listed

_IS_EXPRESSION = re.compile(r"[-(:<=>|+*/%^#]")
_ENDS_IN_A_CLASS = re.compile(r"(?i)\s\w+_ops$")
_KEY = re.compile(r"(?is)\s*(?P<key>.*?)(?:\s+(?P<direction>asc|desc))?(?:\s+nulls\s+(?P<nulls>first|last))?\s*")


class IndexChecks(TableMembers):
    """The assertions on indexes. One that is invalid, or that a child lacks, does not count."""

    def has_index(
        self, *columns: str, name: str = "", unique: bool | None = None, using: str = "", where: str | None = None
    ) -> Self:
        """Assert that a valid index is on exactly these columns in this order, or has this name.

        Args:
            *columns: Names of columns, or expressions such as "lower(email)". An operator class and an order, as in
                "created desc", are compared if given.
            name: The index's name.
            unique: Whether it is unique. For True, a partial index counts only if `where` is given.
            using: Its method, such as "gin".
            where: The condition of a partial index, in any spelling. "" requires an index of every row.

        Returns:
            The same table, so that assertions chain.

        Raises:
            Failed: No valid index fits all that is given.
            UsageError: Neither columns nor a name are given.

        Example:
            >>> _ = db.execute("create table users (email text); create unique index on users (lower(email))")
            >>> assert db.table("users").has_index("lower(email)", unique=True)
        """
        if not columns and not name:
            raise UsageError("has_index needs the index's columns, or name=.")
        condition = "" if unique and where is None else where

        def matches(index: Index) -> bool:
            if not index.is_valid or name not in ("", index.name) or using.lower() not in ("", index.method):
                return False
            if unique not in (None, index.is_unique) or (columns and not self._has_keys(index, columns)):
                return False
            if not condition:
                return condition is None or index.condition is None
            return same_expression(self._session, self._found, index.condition, condition)

        indexes = indexes_of(self._session, self._oids)
        match = next(filter(matches, indexes), None)
        have = [each.definition + ("" if each.is_valid else " (invalid)") for each in ([match] if match else indexes)]
        on = f"on ({', '.join(columns)})" if columns else ""
        words = [
            {True: "unique", False: "non-unique", None: ""}[unique],
            using,
            "index",
            name,
            on,
            f"where {where}" if where else "",
        ]
        self._is("indexes", listed(have), " ".join(filter(None, words)), match is not None)
        self._require_indexes_on_heirs([match] if match else [])
        return self

    def has_indexes(self, *names: str, only: bool = False) -> Self:
        """Assert that valid indexes have these names, and with `only` that there is no other.

        Args:
            *names: The indexes' names.
            only: Also assert that there is no other.

        Returns:
            The same table, so that assertions chain.

        Raises:
            Failed: One is missing or invalid, or with `only` there is another.

        Example:
            >>> _ = db.execute("create table users (id int primary key)")
            >>> assert db.table("users").has_indexes("users_pkey", only=True)
        """
        indexes = indexes_of(self._session, self._oids)
        found = [each.name + ("" if each.is_valid else " (invalid)") for each in indexes]
        self._has_names("indexes", found, names, only=only)
        self._require_indexes_on_heirs([each for each in indexes if each.name in names])
        return self

    def lacks_index(self, name: str) -> Self:
        """Assert that the table has no index of this name.

        Args:
            name: The index's name.

        Returns:
            The same table, so that assertions chain.

        Raises:
            Failed: There is such an index.
            UsageError: The name may be a slip for that of something which exists, such as a column.

        Example:
            >>> _ = db.execute("create table users (id int)")
            >>> assert db.table("users").lacks_index("users_by_name")
        """
        refuse_pattern("index", name)
        if "(" in name and not catalog_names.is_quoted(name):
            raise UsageError(f"lacks_index takes an index's name, and {name} is an expression.")
        anywhere = catalog_names.lookalikes(self._session, catalog_names.INDEX, name)
        nearby = [f"another table's index {each.label}" for each in anywhere if each.schema == self._found.schema]
        return self._lacks_member("index", name, nearby)

    def _has_keys(self, index: Index, keys: Sequence[str]) -> bool:
        return len(keys) == len(index.keys) and all(self._is_key(index, *each) for each in enumerate(keys))

    def _is_key(self, index: Index, place: int, given: str) -> bool:
        """Whether a key, as CREATE INDEX would write it, is the index's. Its order and class are compared if given."""
        have, parts = index.keys[place], _KEY.fullmatch(given)
        if have == given or parts is None:
            return have == given
        if parts["direction"] or parts["nulls"]:
            direction = (parts["direction"] or "asc").lower()
            nulls = (parts["nulls"] or ("first" if direction == "desc" else "last")).lower()
            if index.orders[place] != f"{direction} nulls {nulls}":
                return False
        want = re.sub(rf"(?i)\s+{re.escape(index.operator_classes[place])}$", "", parts["key"])
        if want in (have, catalog_names.quoted(have)):
            return True
        if not (_IS_EXPRESSION.search(have) and _IS_EXPRESSION.search(want)) or _ENDS_IN_A_CLASS.search(want):
            return False
        columns = {each.name for each in columns_of(self._session, self._oids)}
        return not {have, want} & columns and same_expression(self._session, self._found, have, want)

    def _require_indexes_on_heirs(self, indexes: list[Index]) -> None:
        """Assert that each table that inherits from this one has these indexes too, under any name."""
        if heirs := self._heirs():
            copies = [each for each in indexes_of(self._session, [each.oid for each in heirs]) if each.is_valid]
            for index in indexes:
                having = (each.table for each in copies if _shape(each) == _shape(index))
                self._require_on_each(f"an index like {index.name}", heirs, having)


def _shape(index: Index) -> tuple[object, ...]:
    return index.keys, index.orders, index.operator_classes, index.method, index.is_unique, index.condition
