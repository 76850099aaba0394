"""Checks on a table's triggers and rules."""

import re
from collections.abc import Sequence
from typing import Self

from warden.postgres.catalog import names
from warden.postgres.catalog.behaviour import FIRING_STATES, Trigger, rules_of, triggers_of
from warden.probes.catalog.base import one_of
from warden.probes.catalog.members import TableMembers
from warden.text import name_list

_EVENTS = ("insert", "update", "delete", "truncate")


class TriggerChecks(TableMembers):
    """The assertions on triggers and rules. Those that Postgres makes for foreign keys are left out."""

    def has_trigger(
        self,
        name: str,
        *,
        function: str = "",
        timing: str = "",
        events: str | Sequence[str] = (),
        for_each: str = "",
        conditional: bool | None = None,
        enabled: bool = True,
    ) -> Self:
        """Assert that a trigger exists and is enabled, and whatever else is given.

        Args:
            name: The trigger.
            function: The function that it runs.
            timing: "before", "after" or "instead of".
            events: All of those that fire it: "insert", "update", "delete" or "truncate". An update of some columns
                only is written "update of a, b".
            for_each: "row" or "statement".
            conditional: Whether it has a WHEN clause.
            enabled: It fires in ordinary sessions, on each partition and child too. False requires that it does not.

        Returns:
            The same table, so that assertions chain.

        Raises:
            Failed: The trigger is missing, or differs from what is given.

        Example:
            >>> _ = db.execute('''create table notes (id int); create trigger skip before update on notes
            ...                   for each row execute function suppress_redundant_updates_trigger()''')
            >>> assert db.table("notes").has_trigger("skip", timing="before", events="update", for_each="row")
        """
        trigger = self._member("triggers", {each.name: each for each in triggers_of(self._session, self._oids)}, name)
        of = f"trigger {name}"
        state = "disabled on a partition" if trigger.state in FIRING_STATES and not trigger.fires else trigger.state
        self._is(
            of,
            state,
            "enabled" if enabled else "disabled",
            trigger.fires if enabled else trigger.state not in FIRING_STATES,
        )
        if enabled:
            self._require_triggers_on_heirs([trigger])
        if function:
            candidates = names.find_all(self._session, names.FUNCTION, function.removesuffix("()"))
            holds = any(each.oid == trigger.function_oid for each in candidates)
            self._is(f"function of {of}", trigger.function, function, holds)
        if timing:
            self._is(f"timing of {of}", trigger.timing, one_of("timing", timing, ["before", "after", "instead of"]))
        if events:
            wanted = name_list(events)
            holds = sorted(map(_event, wanted)) == sorted(map(_event, trigger.events))
            self._is(f"events of {of}", " or ".join(trigger.events), " or ".join(sorted(wanted)), holds)
        if for_each:
            self._is(f"level of {of}", trigger.for_each, one_of("for_each", for_each, ["row", "statement"]))
        if conditional is not None:
            want = "a WHEN clause" if conditional else "no WHEN clause"
            self._is(of, trigger.definition, want, trigger.is_conditional == conditional)
        return self

    def has_triggers(self, *names: str, only: bool = False) -> Self:
        """Assert that enabled triggers have these names, and with `only` that there is no other.

        Args:
            *names: The triggers' names.
            only: Also assert that there is no other.

        Returns:
            The same table, so that assertions chain.

        Raises:
            Failed: One is missing or disabled, or with `only` there is another.

        Example:
            >>> _ = db.execute("create table notes (id int)")
            >>> assert db.table("notes").has_triggers(only=True)
        """
        own, below = triggers_of(self._session, self._oids), {each.oid: each.label for each in self._descendants()}
        found = [each.name + ("" if each.fires else " (disabled)") for each in own]
        if only and below:  # a write to the table fires their row triggers too
            known = {each.name for each in own}
            others = [each for each in triggers_of(self._session, list(below)) if each.for_each == "row"]
            found += [f"{each.name} (on {below[each.table]})" for each in others if each.name not in known]
        self._has_names("triggers", found, names, only=only)
        self._require_triggers_on_heirs([each for each in own if each.name in names])
        return self

    def lacks_trigger(self, name: str) -> Self:
        """Assert that the table has no trigger of this name, enabled or not.

        Args:
            name: The trigger's name.

        Returns:
            The same table, so that assertions chain.

        Raises:
            Failed: There is such a trigger.
            UsageError: The name may be a slip for that of something which exists.

        Example:
            >>> _ = db.execute("create table notes (id int)")
            >>> assert db.table("notes").lacks_trigger("old_audit")
        """
        return self._lacks_member("trigger", name)

    def has_rules(self, *names: str, only: bool = False) -> Self:
        """Assert that enabled rewrite rules have these names, and with `only` that there is no other.

        Args:
            *names: The rules' names.
            only: Also assert that there is no other.

        Returns:
            The same table, so that assertions chain.

        Raises:
            Failed: One is missing or disabled, or with `only` there is another.

        Example:
            >>> _ = db.execute("create table log (id int); create rule keep as on delete to log do instead nothing")
            >>> assert db.table("log").has_rules("keep", only=True)
        """
        rules = rules_of(self._session, self._oids)
        found = [each.name + ("" if each.state in FIRING_STATES else " (disabled)") for each in rules]
        return self._has_names("rules", found, names, only=only)

    def lacks_rule(self, name: str) -> Self:
        """Assert that the table has no rewrite rule of this name.

        Args:
            name: The rule's name.

        Returns:
            The same table, so that assertions chain.

        Raises:
            Failed: There is such a rule.
            UsageError: The name may be a slip for that of something which exists.

        Example:
            >>> _ = db.execute("create table log (id int)")
            >>> assert db.table("log").lacks_rule("keep")
        """
        return self._lacks_member("rule", name)

    def _require_triggers_on_heirs(self, triggers: list[Trigger]) -> None:
        """An update or a delete reaches the rows of the tables that inherit, and fires only their own row triggers."""
        needed = [each for each in triggers if each.for_each == "row" and each.events != ["insert"]]
        if needed and (heirs := self._heirs()):
            copies = [each for each in triggers_of(self._session, [each.oid for each in heirs]) if each.fires]
            for trigger in needed:
                having = (each.table for each in copies if _shape(each) == _shape(trigger))
                self._require_on_each(f"a trigger like {trigger.name}", heirs, having)


def _shape(trigger: Trigger) -> tuple[object, ...]:
    return trigger.function_oid, trigger.timing, trigger.events, trigger.for_each, trigger.is_conditional


def _event(text: str) -> list[str]:
    """An event's keyword, then the columns that it names, in one order."""
    keyword, *columns = re.split(r"(?i)\s+of\s+", text, maxsplit=1)
    return [one_of("An event", keyword, _EVENTS), *sorted(name.strip() for each in columns for name in each.split(","))]
