"""Checks on a schema, and on what it holds."""

from collections.abc import Sequence
from typing import Self, TypeVar

from warden.outcomes import Underpowered, UsageError
from warden.postgres.catalog import names as catalog_names
from warden.postgres.catalog.names import Kind, Named, own_objects
from warden.postgres.catalog.tables import constraints_of, relations
from warden.probes.catalog.base import OwnedObject
from warden.probes.catalog.function import Function
from warden.probes.catalog.policies import is_secured
from warden.probes.catalog.table import Table, View
from warden.text import name_list, pluralize, truncated_list

_Object = TypeVar("_Object", bound=OwnedObject)


class Schema(OwnedObject):
    """A schema, as `db.schema` finds it.

    Its lists take names exactly as they are stored, without the schema, and leave out what extensions made.
    """

    kind = catalog_names.SCHEMA

    def has_tables(self, *names: str, only: bool = False) -> Self:
        """Assert that it has these tables, and with `only` no other. Partitions and foreign tables count.

        Args:
            *names: The tables' names, without the schema.
            only: Also assert that there is no other.

        Returns:
            The same schema, so that assertions chain.

        Raises:
            Failed: One is missing, or with `only` there is another.

        Example:
            >>> _ = db.execute("create table notes (id int)")
            >>> assert db.schema("public").has_tables("notes", only=True)
        """
        return self._has(catalog_names.TABLE, names, only)

    def has_views(self, *names: str, only: bool = False) -> Self:
        """Assert that it has these views or materialized views, and with `only` no other.

        Args:
            *names: The views' names, without the schema.
            only: Also assert that there is no other.

        Returns:
            The same schema, so that assertions chain.

        Raises:
            Failed: One is missing, or with `only` there is another.

        Example:
            >>> assert db.schema("public").has_views(only=True)
        """
        return self._has(catalog_names.VIEW, names, only)

    def has_sequences(self, *names: str, only: bool = False) -> Self:
        """Assert that it has these sequences, and with `only` no other.

        Args:
            *names: The sequences' names, without the schema.
            only: Also assert that there is no other.

        Returns:
            The same schema, so that assertions chain.

        Raises:
            Failed: One is missing, or with `only` there is another.

        Example:
            >>> _ = db.execute("create table notes (id serial)")
            >>> assert db.schema("public").has_sequences("notes_id_seq", only=True)
        """
        return self._has(catalog_names.SEQUENCE, names, only)

    def has_functions(self, *names: str, only: bool = False) -> Self:
        """Assert that it has functions or procedures of these names, and with `only` of no other name.

        Args:
            *names: The functions' names, without the schema or arguments.
            only: Also assert that there is no other.

        Returns:
            The same schema, so that assertions chain.

        Raises:
            Failed: One is missing, or with `only` there is another.

        Example:
            >>> _ = db.execute("create function one() returns int return 1")
            >>> assert db.schema("public").has_functions("one", only=True)
        """
        return self._has(catalog_names.FUNCTION, names, only)

    def has_types(self, *names: str, only: bool = False) -> Self:
        """Assert that it has these enums, domains or other types, and with `only` no other.

        Args:
            *names: The types' names, without the schema.
            only: Also assert that there is no other.

        Returns:
            The same schema, so that assertions chain.

        Raises:
            Failed: One is missing, or with `only` there is another.

        Example:
            >>> _ = db.execute("create type mood as enum ('low', 'high')")
            >>> assert db.schema("public").has_types("mood", only=True)
        """
        return self._has(catalog_names.TYPE, names, only)

    def has_row_security(self, *, forced: bool = False, except_for: str | Sequence[str] = ()) -> Self:
        """Assert that every table has row-level security. A partition needs its own, since it can be read directly.

        Args:
            forced: It must bind each table's owner too.
            except_for: Tables that need none.

        Returns:
            The same schema, so that assertions chain.

        Raises:
            Failed: A table has none, or with `forced` does not force it.
            Underpowered: There is no table to examine.

        Example:
            >>> _ = db.execute("create table notes (id int); alter table notes enable row level security")
            >>> assert db.schema("public").has_row_security()
        """
        tables = self._examined(catalog_names.TABLE, except_for)
        found = relations(self._session, [each.oid for each in tables])
        secured = {each.oid for each in found if is_secured(each, forced=forced or None)}
        return self._every_table(tables, secured, "forced row-level security" if forced else "row-level security")

    def has_primary_keys(self, *, except_for: str | Sequence[str] = ()) -> Self:
        """Assert that every table has a primary key.

        Args:
            except_for: Tables that need none.

        Returns:
            The same schema, so that assertions chain.

        Raises:
            Failed: A table has no primary key.
            Underpowered: There is no table to examine.

        Example:
            >>> _ = db.execute("create table notes (id int primary key)")
            >>> assert db.schema("public").has_primary_keys()
        """
        tables = self._examined(catalog_names.TABLE, except_for)
        constraints = constraints_of(self._session, [each.oid for each in tables])
        keyed = {each.table for each in constraints if each.kind == "primary key"}
        return self._every_table(tables, keyed, "a primary key")

    def tables(self, *, except_for: str | Sequence[str] = ()) -> list[Table]:
        """Return each of its tables, to assert on in a loop. It asserts nothing itself.

        Args:
            except_for: Names to leave out.

        Returns:
            The tables.

        Raises:
            Underpowered: There is none, so the loop would prove nothing.

        Example:
            >>> _ = db.execute("create table notes (id int)")
            >>> for each in db.schema("public").tables():
            ...     assert each.lacks_privileges("public")
        """
        return self._probes(Table, self._examined(catalog_names.TABLE, except_for))

    def views(self, *, except_for: str | Sequence[str] = ()) -> list[View]:
        """Return each of its views and materialized views, to assert on in a loop. It asserts nothing itself.

        Args:
            except_for: Names to leave out.

        Returns:
            The views.

        Raises:
            Underpowered: There is none, so the loop would prove nothing.

        Example:
            >>> _ = db.execute("create view one with (security_invoker) as select 1")
            >>> for each in db.schema("public").views():
            ...     assert each.is_security_invoker()
        """
        return self._probes(View, self._examined(catalog_names.VIEW, except_for))

    def functions(self, *, except_for: str | Sequence[str] = ()) -> list[Function]:
        """Return each of its functions and procedures, to assert on in a loop. It asserts nothing itself.

        Args:
            except_for: Names to leave out.

        Returns:
            The functions.

        Raises:
            Underpowered: There is none, so the loop would prove nothing.

        Example:
            >>> _ = db.execute("create function one() returns int return 1")
            >>> for each in db.schema("public").functions():
            ...     assert each.is_security_invoker()
        """
        return self._probes(Function, self._examined(catalog_names.FUNCTION, except_for))

    def _probes(self, probe: type[_Object], found: list[Named]) -> list[_Object]:
        self._withdraw_existence()
        return [probe(self._session, each, is_asserted=False) for each in found]

    def _has(self, kind: Kind, names: Sequence[str], only: bool) -> Self:
        found = sorted({each.name for each in own_objects(self._session, kind, [self._found.name])})
        return self._has_names(f"{kind.noun}s", found, names, only=only)

    def _examined(self, kind: Kind, except_for: str | Sequence[str]) -> list[Named]:
        found, exempt = own_objects(self._session, kind, [self._found.name]), name_list(except_for)
        if unknown := sorted({*exempt} - {each.name for each in found}):
            raise UsageError(
                f"except_for names {truncated_list(unknown)}, which the schema {self._label} does not have."
            )
        if not (examined := [each for each in found if each.name not in exempt]):
            raise Underpowered(f"The schema {self._label} has no {kind.noun} to examine. Load the schema first.")
        return examined

    def _every_table(self, tables: list[Named], having: set[int], what: str) -> Self:
        without = [each.name for each in tables if each.oid not in having]
        have = f"{len(tables) - len(without):,} of {pluralize(len(tables), 'table')}"
        subject = f"tables of {self._label} with {what}"
        return self._require(not without, subject, have, "every table", without=truncated_list(without, shown=40))
