"""What runs when a table is read or written: its triggers, policies and rules."""

from dataclasses import dataclass

from warden.postgres.catalog.records import Catalog, read_records

FIRING_STATES = ("enabled", "enabled always")


@dataclass(slots=True)
class Trigger:
    """A trigger that a user made."""

    table: int
    name: str
    timing: str  # "before", "after" or "instead of"
    events: list[str]  # "insert", "delete", "truncate", and "update" or "update of a, b"
    for_each: str  # "row" or "statement"
    is_conditional: bool  # it has a WHEN clause
    function_oid: int
    function: str
    state: str  # "enabled", "enabled always", "enabled on replicas only" or "disabled"
    disabled_on: list[int]  # the partitions on which its copy does not fire
    definition: str

    @property
    def fires(self) -> bool:
        """Whether it fires in an ordinary session, on the table and on each of its partitions."""
        return self.state in FIRING_STATES and not self.disabled_on


@dataclass(slots=True)
class Policy:
    """A row-level security policy."""

    table: int
    name: str
    command: str  # "all", "select", "insert", "update" or "delete"
    is_permissive: bool
    roles: list[str]
    using: str | None
    with_check: str | None

    def __str__(self) -> str:
        clauses = [
            "" if self.is_permissive else "as restrictive",
            f"for {self.command} to {', '.join(self.roles)}",
            f"using ({self.using})" if self.using else "",
            f"with check ({self.with_check})" if self.with_check else "",
        ]
        return " ".join(filter(None, clauses))


@dataclass(slots=True)
class Rule:
    """A rewrite rule, other than the one that defines a view."""

    table: int
    name: str
    state: str  # as a trigger's
    definition: str


def state_of(column: str) -> str:
    """SQL that spells out whether a trigger or a rule is enabled."""
    return f"""case {column} when 'O' then 'enabled' when 'A' then 'enabled always'
                             when 'R' then 'enabled on replicas only' else 'disabled' end"""


# The bits of tgtype are TRIGGER_TYPE_* in Postgres's pg_trigger.h.
_TRIGGERS = f"""
    select tgrelid, tgname,
           case when tgtype & 2 > 0 then 'before' when tgtype & 64 > 0 then 'instead of' else 'after' end,
           array_remove(array[
               case when tgtype & 8 > 0 then 'delete' end,
               case when tgtype & 4 > 0 then 'insert' end,
               case when tgtype & 32 > 0 then 'truncate' end,
               case when tgtype & 16 > 0 then concat('update', ' of ' || (
                   select string_agg(attname, ', ' order by attnum) from pg_attribute
                   where attrelid = tgrelid and attnum = any(tgattr))) end], null),
           case when tgtype & 1 > 0 then 'row' else 'statement' end, tgqual is not null,
           tgfoid, tgfoid::regproc::text, {state_of("tgenabled")},
           array(select copy.tgrelid from pg_trigger copy
                 where copy.tgname = t.tgname and copy.tgparentid <> 0 and copy.tgenabled not in ('O', 'A')
                 and copy.tgrelid = any(array(select relid from pg_partition_tree(t.tgrelid) where level > 0))),
           pg_get_triggerdef(oid, true)
    from pg_trigger t where tgrelid = any(%s) and not tgisinternal order by tgname"""
_POLICIES = """
    select polrelid, polname,
           case polcmd when 'r' then 'select' when 'a' then 'insert' when 'w' then 'update' when 'd' then 'delete'
                       else 'all' end,
           polpermissive,
           array(select case role when 0 then 'public' else pg_get_userbyid(role) end
                 from unnest(polroles) as role order by 1),
           pg_get_expr(polqual, polrelid, true), pg_get_expr(polwithcheck, polrelid, true)
    from pg_policy where polrelid = any(%s) order by polname"""
_RULES = f"""select ev_class, rulename, {state_of("ev_enabled")}, pg_get_ruledef(oid, true)
             from pg_rewrite where ev_class = any(%s) and rulename <> '_RETURN' order by rulename"""


def triggers_of(catalog: Catalog, tables: list[int]) -> list[Trigger]:
    """The triggers of these tables, by name."""
    return read_records(catalog, Trigger, _TRIGGERS, tables)


def policies_of(catalog: Catalog, tables: list[int]) -> list[Policy]:
    """The policies of these tables, by name."""
    return read_records(catalog, Policy, _POLICIES, tables)


def rules_of(catalog: Catalog, tables: list[int]) -> list[Rule]:
    """The rules of these tables, by name."""
    return read_records(catalog, Rule, _RULES, tables)
