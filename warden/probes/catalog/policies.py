"""Checks on a table's row-level security."""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Self

from warden.postgres.catalog.behaviour import Policy, policies_of
from warden.postgres.catalog.descendants import Descendant
from warden.postgres.catalog.expressions import same_expression
from warden.postgres.catalog.tables import Relation, relations
from warden.probes.catalog.base import one_of
from warden.probes.catalog.members import TableMembers
from warden.probes.probe import brief
from warden.text import name_list

_COMMANDS = ("all", "select", "insert", "update", "delete")


class PolicyChecks(TableMembers):
    """The assertions on row-level security. A policy counts only while that is enabled on its table."""

    def has_row_security(self, *, forced: bool | None = None) -> Self:
        """Assert that row-level security is enabled, and with `forced` that it binds the table's owner too.

        A query that names a partition or a child skips this table's policies. So one that is granted to a role needs
        row-level security too, and with `forced` each one does.

        Args:
            forced: Whether it is forced.

        Returns:
            The same table, so that assertions chain.

        Raises:
            Failed: It is not enabled, or differs from `forced`.

        Example:
            >>> _ = db.execute("create table notes (id int); alter table notes enable row level security")
            >>> assert db.table("notes").has_row_security()
        """
        table = self._one(relations(self._session, self._oids))
        want = {True: "enabled and forced", False: "enabled and not forced", None: "enabled"}[forced]
        self._is("row-level security", row_security_of(table), want, is_secured(table, forced=forced))
        if exposed := self._descendants() if forced else self._granted_descendants():
            found = relations(self._session, [each.oid for each in exposed])
            having = (each.oid for each in found if is_secured(each, forced=forced or None))
            self._require_on_each("row-level security, since a role can query them directly,", exposed, having)
        return self

    def lacks_row_security(self) -> Self:
        """Assert that row-level security is not enabled.

        Returns:
            The same table, so that assertions chain.

        Raises:
            Failed: It is enabled.

        Example:
            >>> _ = db.execute("create table countries (code text)")
            >>> assert db.table("countries").lacks_row_security()
        """
        return self._is(
            "row-level security", row_security_of(self._one(relations(self._session, self._oids))), "disabled"
        )

    def has_policy(
        self,
        name: str,
        *,
        command: str = "",
        roles: str | Sequence[str] = (),
        using: str | None = None,
        with_check: str | None = None,
        permissive: bool | None = None,
    ) -> Self:
        """Assert that row-level security is enabled and has this policy, with whatever else is given.

        Args:
            name: The policy.
            command: "all", "select", "insert", "update" or "delete".
            roles: All of the roles that it applies to. "public" is everyone.
            using: Its USING condition, in any spelling that Postgres reads as the same. "" requires none.
            with_check: Its WITH CHECK condition, likewise.
            permissive: False requires a restrictive policy.

        Returns:
            The same table, so that assertions chain.

        Raises:
            Failed: Row-level security is off, or the policy is missing or differs from what is given.

        Example:
            >>> _ = db.execute('''create table notes (author text); alter table notes enable row level security;
            ...                   create policy own on notes for select using (author = current_user)''')
            >>> assert db.table("notes").has_policy("own", command="select", using="author = current_user")
        """
        policy = self._member("policies", self._policies(), name)
        self.has_row_security()
        of = f"policy {name}"
        self._is(of, brief(str(policy)), "it exists", True)
        if command:
            self._is(f"command of {of}", policy.command, one_of("command", command, _COMMANDS))
        if roles:
            wanted = sorted("public" if role == "PUBLIC" else role for role in name_list(roles))
            self._is(f"roles of {of}", ", ".join(sorted(policy.roles)), ", ".join(wanted))
        for clause, stored, given in (("USING", policy.using, using), ("WITH CHECK", policy.with_check, with_check)):
            if given is not None:
                holds = same_expression(self._session, self._found, stored, given) if given else stored is None
                self._is(f"{clause} of {of}", brief(stored or "none"), brief(given or "none"), holds)
        if permissive is not None:
            kinds = {True: "permissive", False: "restrictive"}
            self._is(f"kind of {of}", kinds[policy.is_permissive], kinds[bool(permissive)])
        self._require_policies_below([policy])
        return self

    def has_policies(self, *names: str, only: bool = False) -> Self:
        """Assert that these policies are in force, and with `only` that there is no other.

        One more permissive policy can open a table, so `only=True` is usually what is wanted.

        Args:
            *names: The policies' names.
            only: Also assert that there is no other.

        Returns:
            The same table, so that assertions chain.

        Raises:
            Failed: One is not in force, or with `only` there is another.

        Example:
            >>> _ = db.execute('''create table notes (id int); alter table notes enable row level security;
            ...                   create policy everyone on notes using (true)''')
            >>> assert db.table("notes").has_policies("everyone", only=True)
        """
        own, below = self._policies(), {each.oid: each.label for each in self._granted_descendants()}
        others = [each for each in policies_of(self._session, list(below)) if each.name not in own]
        found = [*own, *(f"{each.name} (on {below[each.table]})" for each in others)]
        self._has_names("policies", found, names, only=only)
        if names:
            self.has_row_security()._require_policies_below([own[name] for name in names if name in own])
        return self

    def lacks_policy(self, name: str) -> Self:
        """Assert that the table has no policy of this name.

        Args:
            name: The policy's name.

        Returns:
            The same table, so that assertions chain.

        Raises:
            Failed: There is such a policy.
            UsageError: The name may be a slip for that of something which exists.

        Example:
            >>> _ = db.execute("create table notes (id int)")
            >>> assert db.table("notes").lacks_policy("everyone")
        """
        return self._lacks_member("policy", name)

    def _granted_descendants(self) -> list[Descendant]:
        return [each for each in self._descendants() if each.is_granted]

    def _require_policies_below(self, policies: list[Policy]) -> None:
        """Assert that each partition or child that a role can query has these policies, or shows no row at all."""
        below = {each.oid: each for each in self._granted_descendants()}
        copies = policies_of(self._session, list(below)) if below else []
        open_tables = [below[oid] for oid in sorted({each.table for each in copies if each.is_permissive})]
        for policy in policies:
            having = (each.table for each in copies if self._moved_here(each, below[each.table], policy.name) == policy)
            self._require_on_each(f"a policy like {policy.name}", open_tables, having)

    def _moved_here(self, policy: Policy, table: Descendant, name: str) -> Policy:
        """A descendant's policy, as it would read on this table under `name`."""
        qualifier = re.compile(rf"(?<![\w.\"']){re.escape(table.name)}(?=\.)")
        using, with_check = (
            each and qualifier.sub(lambda _: self._found.name, each) for each in (policy.using, policy.with_check)
        )
        return replace(policy, table=self._found.oid, name=name, using=using, with_check=with_check)

    def _policies(self) -> dict[str, Policy]:
        return {each.name: each for each in policies_of(self._session, self._oids)}


def is_secured(table: Relation, *, forced: bool | None) -> bool:
    """Whether a table has row-level security, which binds the owner or not as `forced` says. None takes either."""
    return table.has_row_security and forced in (None, table.forces_row_security)


def row_security_of(table: Relation) -> str:
    """The state of a table's row-level security, in words."""
    if not table.has_row_security:
        return "disabled"
    return "enabled and forced" if table.forces_row_security else "enabled"
