"""Checks on a table or a view. Its columns, indexes, keys, triggers and policies have modules of their own."""

from typing import Self

from warden.postgres.catalog import names
from warden.postgres.catalog.tables import Relation, children_of, relations
from warden.probes.catalog.base import one_of
from warden.probes.catalog.columns import ColumnChecks
from warden.probes.catalog.indexes import IndexChecks
from warden.probes.catalog.keys import KeyChecks
from warden.probes.catalog.policies import PolicyChecks
from warden.probes.catalog.triggers import TriggerChecks
from warden.probes.rows import Rows
from warden.probes.value import Value

_STRATEGIES = ("range", "list", "hash")


class Table(ColumnChecks, IndexChecks, KeyChecks, TriggerChecks, PolicyChecks):
    """A table or a view, as `db.table` finds it."""

    kind = names.RELATION

    @property
    def rows(self) -> Rows:
        """All of its rows, to assert on or to score."""
        self._withdraw_existence()
        return Rows(self._session, f"select * from {self._found.sql}", subject=f"table {self._label}")

    def has_kind(self, kind: str) -> Self:
        """Assert that it is a "table", a "foreign table", a "view" or a "materialized view".

        Args:
            kind: One of those four kinds.

        Returns:
            The same object, so that assertions chain.

        Raises:
            Failed: It is of another kind.

        Example:
            >>> assert db.table("pg_tables").has_kind("view")
        """
        return self._is(
            "kind", self._relation().kind, one_of("kind", kind, ["table", "foreign table", "view", "materialized view"])
        )

    def is_partitioned_by(self, strategy: str, *columns: str) -> Self:
        """Assert that the table is partitioned.

        Args:
            strategy: "range", "list" or "hash".
            *columns: The partition key, in order. It is compared only if given.

        Returns:
            The same object, so that assertions chain.

        Raises:
            Failed: It is not partitioned, or is partitioned in another way.

        Example:
            >>> _ = db.execute("create table events (day date) partition by range (day)")
            >>> assert db.table("events").is_partitioned_by("range", "day")
        """
        have = self._relation().partition_key or "not partitioned"
        method = one_of("strategy", strategy, _STRATEGIES).upper()
        want = f"{method} ({', '.join(columns)})" if columns else method
        return self._is("partition key", have, want, want in (have, have.replace('"', ""), have.partition(" ")[0]))

    def has_partitions(self, *names: str, only: bool = False) -> Self:
        """Assert that these tables are its own partitions, and with `only` that no other is. Leave out their schemas.

        Args:
            *names: The partitions' names.
            only: Also assert that there is no other.

        Returns:
            The same object, so that assertions chain.

        Raises:
            Failed: One is not its partition, or with `only` there is another.

        Example:
            >>> _ = db.execute('''create table events (day date) partition by range (day);
            ...                   create table events_rest partition of events default''')
            >>> assert db.table("events").has_partitions("events_rest", only=True)
        """
        key = self._relation().partition_key
        self._is("partition key", key or "not partitioned", "any", key is not None)
        return self._has_names("partitions", children_of(self._session, self._found.oid), names, only=only)

    def is_partition_of(self, parent: str, *, bound: str = "") -> Self:
        """Assert that the table is a partition of another.

        Args:
            parent: The partitioned table.
            bound: Its values as Postgres prints them, such as "FOR VALUES IN ('north')" or "DEFAULT".

        Returns:
            The same object, so that assertions chain.

        Raises:
            Failed: It is not that table's partition, or has another bound.

        Example:
            >>> _ = db.execute('''create table events (day date) partition by range (day);
            ...                   create table events_rest partition of events default''')
            >>> assert db.table("events_rest").is_partition_of("events", bound="DEFAULT")
        """
        table = self._relation()
        self._has_parent("partitioned table", table.parents if table.partition_bound else [], parent)
        return self._is("partition bound", str(table.partition_bound), bound) if bound else self

    def inherits_from(self, parent: str) -> Self:
        """Assert that the table inherits directly from another.

        Args:
            parent: The other table's name.

        Returns:
            The same object, so that assertions chain.

        Raises:
            Failed: It does not inherit directly from that table.

        Example:
            >>> _ = db.execute("create table cities (name text); create table capitals () inherits (cities)")
            >>> assert db.table("capitals").inherits_from("cities")
        """
        return self._has_parent("parents", self._relation().parents, parent)

    def _has_parent(self, aspect: str, parents: list[str], parent: str) -> Self:
        found = names.find(self._session, names.RELATION, parent)
        return self._is(aspect, ", ".join(parents) or "none", parent, found is not None and found.label in parents)

    def _relation(self) -> Relation:
        return self._one(relations(self._session, self._oids))


class View(Table):
    """A view or a materialized view, as `db.view` finds it."""

    kind = names.VIEW

    @property
    def definition(self) -> Value:
        """Its query as Postgres prints it, as a value to assert on."""
        return Value(f"definition of {self._label}", self._relation().definition)

    def is_security_invoker(self) -> Self:
        """Assert that the view reads its tables as the caller, so that their policies apply to the caller.

        Returns:
            The same object, so that assertions chain.

        Raises:
            Failed: It reads its tables as its owner.

        Example:
            >>> _ = db.execute("create view one with (security_invoker) as select 1")
            >>> assert db.view("one").is_security_invoker()
        """
        return self._has_option("security_invoker")

    def is_security_barrier(self) -> Self:
        """Assert that the view's own conditions run before any function in the caller's query sees a row.

        Returns:
            The same object, so that assertions chain.

        Raises:
            Failed: It is not a security barrier.

        Example:
            >>> _ = db.execute("create view one with (security_barrier) as select 1")
            >>> assert db.view("one").is_security_barrier()
        """
        return self._has_option("security_barrier")

    def _has_option(self, name: str) -> Self:
        options = self._relation().options
        value = dict(option.split("=", 1) for option in options).get(name, "off")
        [(is_on,)] = self._session.inspect("select %s::boolean", [value])  # it is stored as it was typed
        return self._is("options", ", ".join(options) or "none", name, is_on)
