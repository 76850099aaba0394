"""Checks on a table's constraints."""

from collections.abc import Callable, Sequence
from typing import Self

from warden.outcomes import UsageError
from warden.postgres.catalog import names
from warden.postgres.catalog.expressions import same_expression
from warden.postgres.catalog.tables import FOREIGN_KEY_ACTIONS, Constraint, constraints_of, indexes_of
from warden.probes.catalog.base import one_of
from warden.probes.catalog.members import TableMembers, listed
from warden.probes.value import Value
from warden.text import name_list, truncated_list


class KeyChecks(TableMembers):
    """The assertions on constraints. One that is NOT VALID, is not enforced, or that a child lacks does not count."""

    def has_primary_key(self, *columns: str) -> Self:
        """Assert that the primary key is on these columns, in this order. With none, any primary key will do.

        Args:
            *columns: The key's columns.

        Returns:
            The same table, so that assertions chain.

        Raises:
            Failed: There is no primary key, or it is on other columns.

        Example:
            >>> _ = db.execute("create table users (id int primary key)")
            >>> assert db.table("users").has_primary_key("id")
        """
        want = f"PRIMARY KEY ({', '.join(columns)})" if columns else "a primary key"
        self._constraint(want, lambda each: each.kind == "primary key" and columns in ((), tuple(each.columns)))
        return self

    def has_unique(self, *columns: str) -> Self:
        """Assert that a unique constraint, a primary key or a whole unique index is on these columns, in any order.

        Args:
            *columns: The columns that are unique together.

        Returns:
            The same table, so that assertions chain.

        Raises:
            Failed: Nothing keeps these columns unique. Nothing can, in a table that others inherit from.
            UsageError: No column is given.

        Example:
            >>> _ = db.execute("create table members (team int, person int, unique (team, person))")
            >>> assert db.table("members").has_unique("person", "team")
        """
        if not columns:
            raise UsageError("has_unique needs the columns.")
        unique = [each for each in indexes_of(self._session, self._oids) if each.is_unique]
        whole = [each for each in unique if each.is_valid and not each.condition and {*each.keys} == {*columns}]
        have = [each.definition + ("" if each.is_valid else " (invalid)") for each in whole or unique]
        heirs = [each.label for each in self._heirs()]
        if whole and heirs:
            have = [f"{have[0]}, which does not cover the rows of {truncated_list(heirs)}"]
        return self._is("unique indexes", listed(have), f"UNIQUE ({', '.join(columns)})", bool(whole) and not heirs)

    def has_foreign_key(
        self,
        columns: str | Sequence[str],
        references: str,
        to: str | Sequence[str] = (),
        *,
        on_delete: str = "",
        on_update: str = "",
    ) -> Self:
        """Assert that a foreign key is there, validated and enforced.

        Args:
            columns: This table's column or columns.
            references: The other table.
            to: Its columns. They are compared only if given.
            on_delete: "no action", "restrict", "cascade", "set null" or "set default".
            on_update: The same choices.

        Returns:
            The same table, so that assertions chain.

        Raises:
            Failed: No validated and enforced foreign key fits all that is given.

        Example:
            >>> _ = db.execute("create table users (id int primary key)")
            >>> _ = db.execute("create table notes (author int references users)")
            >>> assert db.table("notes").has_foreign_key("author", "users", "id", on_delete="no action")
        """
        ours, theirs = name_list(columns), name_list(to)
        given = {"on_delete": on_delete, "on_update": on_update}
        actions = {key: one_of(key, action, list(FOREIGN_KEY_ACTIONS)) for key, action in given.items() if action}
        target = names.find(self._session, names.RELATION, references)

        def matches(each: Constraint) -> bool:
            same_table = target is not None and each.referenced_table == target.oid
            same_actions = all(getattr(each, key) == FOREIGN_KEY_ACTIONS[action] for key, action in actions.items())
            return same_table and same_actions and each.columns == ours and theirs in ([], each.referenced_columns)

        want = f"FOREIGN KEY ({', '.join(ours)}) REFERENCES {references}" + (f"({', '.join(theirs)})" if theirs else "")
        want += "".join(f" {key.replace('_', ' ')} {action}".upper() for key, action in actions.items())
        self._constraint(want, matches)
        return self

    def has_check(self, condition: str) -> Self:
        """Assert that a validated check has this condition, in any spelling that Postgres reads as the same.

        Args:
            condition: The condition, in SQL.

        Returns:
            The same table, so that assertions chain.

        Raises:
            Failed: No validated check has this condition.

        Example:
            >>> _ = db.execute("create table orders (total numeric check (total >= 0))")
            >>> assert db.table("orders").has_check("total>=0")
        """
        self._constraint(
            f"CHECK ({condition})", lambda each: same_expression(self._session, self._found, each.check, condition)
        )
        return self

    def has_constraint(self, name: str) -> Value:
        """Assert that a validated constraint of any kind has this name.

        Args:
            name: The constraint's name.

        Returns:
            Its definition, as a value to assert on.

        Raises:
            Failed: It is missing, or not validated.

        Example:
            >>> _ = db.execute("create table users (id int primary key)")
            >>> assert db.table("users").has_constraint("users_pkey").contains("PRIMARY KEY")
        """
        found = self._constraint(f"a validated constraint named {name}", lambda each: each.name == name)
        definition = Value(f"constraint {name} of {self._label}", found.definition, asked_for=False)
        definition._asserted = True
        return definition

    def has_constraints(self, *names: str, only: bool = False) -> Self:
        """Assert that validated constraints have these names, and with `only` that there is no other but NOT NULL.

        Args:
            *names: The constraints' names.
            only: Also assert that there is no other.

        Returns:
            The same table, so that assertions chain.

        Raises:
            Failed: One is missing or not validated, or with `only` there is another.

        Example:
            >>> _ = db.execute("create table users (id int primary key)")
            >>> assert db.table("users").has_constraints("users_pkey", only=True)
        """
        constraints = constraints_of(self._session, self._oids)
        made = [each for each in constraints if each.name in names or not (each.is_copy or each.kind == "not null")]
        found = [each.name + ("" if each.holds else " (not validated, or not enforced)") for each in made]
        self._has_names("constraints", found, names, only=only)
        self._require_on_heirs([each for each in made if each.name in names])
        return self

    def lacks_constraint(self, name: str) -> Self:
        """Assert that the table has no constraint of this name, validated or not.

        Args:
            name: The constraint's name.

        Returns:
            The same table, so that assertions chain.

        Raises:
            Failed: There is such a constraint.
            UsageError: The name may be a slip for that of something which exists.

        Example:
            >>> _ = db.execute("create table users (id int)")
            >>> assert db.table("users").lacks_constraint("users_pkey")
        """
        return self._lacks_member("constraint", name)

    def _constraint(self, want: str, matches: Callable[[Constraint], bool]) -> Constraint:
        """Assert that a constraint matches and holds for every row, and return it."""
        constraints = constraints_of(self._session, self._oids)
        found = [each for each in constraints if each.holds and matches(each)][:1]
        have = [f"{each.name}: {each}" for each in found or constraints if found or each.kind != "not null"]
        self._is("constraints", listed(have), want, bool(found))
        self._require_on_heirs(found)
        return found[0]

    def _require_on_heirs(self, constraints: list[Constraint]) -> None:
        """Assert that each table that inherits from this one has these constraints too, under any name."""
        if heirs := self._heirs():
            copies = [each for each in constraints_of(self._session, [each.oid for each in heirs]) if each.holds]
            for constraint in constraints:
                having = (each.table for each in copies if _rule_of(each) == _rule_of(constraint))
                self._require_on_each(_rule_of(constraint), heirs, having)


def _rule_of(constraint: Constraint) -> str:
    return constraint.definition.removesuffix(" NO INHERIT")
