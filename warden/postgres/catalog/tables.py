"""Tables and views, with their columns, indexes and constraints."""

from dataclasses import dataclass

from warden.postgres.catalog.records import Catalog, read_records

FOREIGN_KEY_ACTIONS = {"no action": "a", "restrict": "r", "cascade": "c", "set null": "n", "set default": "d"}


@dataclass(slots=True)
class Relation:
    """A table or a view."""

    oid: int
    label: str
    kind: str  # "table", "foreign table", "view" or "materialized view"
    is_unlogged: bool
    has_row_security: bool
    forces_row_security: bool
    options: list[str]  # such as "security_invoker=true"
    replica_identity: str  # "" for the default
    partition_key: str | None  # such as "RANGE (created_at)"
    partition_bound: str | None  # such as "FOR VALUES IN ('north')"
    parents: list[str]
    definition: str | None  # a view's query


@dataclass(slots=True)
class Column:
    """A column of a table or a view, or an attribute of a composite type."""

    table: int
    name: str
    type_oid: int
    type_modifier: int  # its size or precision, in Postgres's encoding; -1 for none
    type: str
    not_null: bool  # declared, whether or not the rows have been checked
    is_validated: bool  # from Postgres 18, NOT NULL may be NOT VALID
    expression: str | None  # its default, or what generates it
    identity: str  # "always", "by default" or ""
    generated: str  # "stored", "virtual" or ""
    collation: str | None  # unless it is its type's


@dataclass(slots=True)
class Index:
    """An index of a table."""

    table: int
    name: str
    keys: list[str]  # the name of each column, or the text of an expression
    orders: list[str]  # of each key, such as "desc nulls first"
    operator_classes: list[str]  # of each key
    method: str
    is_unique: bool
    is_valid: bool  # on each partition too
    condition: str | None  # of a partial index
    definition: str


@dataclass(slots=True)
class Constraint:
    """A constraint of a table."""

    table: int
    name: str
    kind: str  # "primary key", "unique", "foreign key", "check", "exclusion", "not null" or "trigger"
    columns: list[str]
    is_validated: bool
    is_enforced: bool  # a foreign key is not while its triggers are disabled, even on one partition
    is_copy: bool  # Postgres made it for a partition
    is_inherited_by_all: bool  # false for a NO INHERIT check or NOT NULL of a table that has children
    definition: str
    check: str | None
    referenced_table: int
    referenced_columns: list[str]
    on_delete: str  # a value of FOREIGN_KEY_ACTIONS
    on_update: str

    @property
    def holds(self) -> bool:
        """Whether every row is known to meet it."""
        return self.is_validated and self.is_enforced

    def __str__(self) -> str:
        return self.definition if self.is_enforced else f"{self.definition} (its triggers are disabled)"


def _column_names(numbers: str, table: str) -> str:
    return f"""array(select (select attname from pg_attribute where attrelid = {table} and attnum = number)
                     from unnest({numbers}) as number)"""


_RELATIONS = """
    select oid, oid::regclass::text,
           case relkind when 'v' then 'view' when 'm' then 'materialized view' when 'f' then 'foreign table'
                        else 'table' end,
           relpersistence = 'u', relrowsecurity, relforcerowsecurity, coalesce(reloptions, '{}'),
           case when relkind not in ('r', 'p') then '' when relreplident = 'f' then 'full'
                when relreplident = 'n' then 'nothing' when relreplident = 'i' then 'index' else '' end,
           pg_get_partkeydef(oid), pg_get_expr(relpartbound, oid),
           array(select inhparent::regclass::text from pg_inherits where inhrelid = c.oid order by inhseqno),
           case when relkind in ('v', 'm') then pg_get_viewdef(oid, true) end
    from pg_class c where oid = any(%s)"""
_COLUMNS = """
    select attrelid, attname, atttypid, atttypmod, format_type(atttypid, atttypmod), attnotnull,
           attnum <> all(array(select conkey[1] from pg_constraint
                               where conrelid = attrelid and contype = 'n' and not convalidated)),
           case when atthasdef then
               (select pg_get_expr(adbin, adrelid) from pg_attrdef where adrelid = attrelid and adnum = attnum) end,
           case attidentity when 'a' then 'always' when 'd' then 'by default' else '' end,
           case attgenerated when 's' then 'stored' when 'v' then 'virtual' else '' end,
           case when attcollation <> 0 and attcollation <> (select typcollation from pg_type where oid = atttypid)
                then attcollation::regcollation::text end
    from pg_attribute where attrelid = any(%s) and attnum > 0 and not attisdropped order by attrelid, attnum"""
_INDEXES = """
    select indrelid, relname,
           array(select coalesce((select attname::text from pg_attribute
                                  where attrelid = indrelid and attnum = indkey[place - 1]),
                                 pg_get_indexdef(indexrelid, place, true))
                 from generate_series(1, indnkeyatts) as place),
           array(select case option & 1 when 0 then 'asc' else 'desc' end
                        || case option & 2 when 0 then ' nulls last' else ' nulls first' end
                 from unnest(indoption) as option),
           array(select (select opcname from pg_opclass where oid = class) from unnest(indclass) as class),
           (select amname from pg_am where oid = relam), indisunique,
           indisvalid and (relkind <> 'I' or not exists (
               select from pg_partition_tree(i.indexrelid) join pg_index part on part.indexrelid = relid
               where not part.indisvalid)),
           pg_get_expr(indpred, indrelid), pg_get_indexdef(indexrelid, 0, :pretty)
    from pg_index i join pg_class on pg_class.oid = indexrelid where indrelid = any(%s) order by relname"""
_DISABLED = """select tgparentid, tgconstraint, tgfoid from pg_trigger
               where tgenabled not in ('O', 'A') and tgconstraint <> 0"""
# A disabled trigger spoils its own constraint, and those that it was copied from. One on the referenced side of a
# foreign key also spoils the copies on the referencing table's partitions, which have no such triggers of their own.
_UNENFORCED = f"""
    with recursive disabled as (
        {_DISABLED}
        union select t.tgparentid, t.tgconstraint, t.tgfoid from pg_trigger t join disabled d on t.oid = d.tgparentid
    ), above (oid, is_referenced_side) as (
        select tgconstraint, tgfoid::regproc::text ~ 'RI_FKey_(?!check)' from disabled
        union select conparentid, is_referenced_side from pg_constraint join above using (oid) where conparentid <> 0
    ), below (oid) as (
        select oid from above where is_referenced_side
        union select copy.oid from pg_constraint copy join below on conparentid = below.oid)
    select oid from above union select oid from below"""
_CONSTRAINTS = f"""
    select conrelid, conname,
           case contype when 'p' then 'primary key' when 'u' then 'unique' when 'f' then 'foreign key'
                        when 'c' then 'check' when 'x' then 'exclusion' when 'n' then 'not null' else 'trigger' end,
           {_column_names("conkey", "conrelid")}, convalidated, oid <> all(:unenforced), conparentid <> 0,
           not (contype in ('c', 'n') and connoinherit and exists (select from pg_inherits where inhparent = conrelid)),
           pg_get_constraintdef(oid, :pretty), pg_get_expr(conbin, conrelid), confrelid,
           {_column_names("confkey", "confrelid")},
           confdeltype::text, confupdtype::text
    from pg_constraint c where conrelid = any(%s) order by conname"""


def relations(catalog: Catalog, oids: list[int]) -> list[Relation]:
    """Read the tables and views with these oids."""
    return read_records(catalog, Relation, _RELATIONS, oids)


def columns_of(catalog: Catalog, tables: list[int]) -> list[Column]:
    """The columns of these tables, in their order."""
    return read_records(catalog, Column, _COLUMNS, tables)


def indexes_of(catalog: Catalog, tables: list[int], *, pretty: bool = False) -> list[Index]:
    """The indexes of these tables, by name. A `pretty` definition has no needless parentheses."""
    return read_records(catalog, Index, _INDEXES.replace(":pretty", str(pretty)), tables)


def constraints_of(catalog: Catalog, tables: list[int], *, pretty: bool = False) -> list[Constraint]:
    """The constraints of these tables, by name. A `pretty` definition has no needless parentheses."""
    # As a subquery, the recursion's estimated cost would make Postgres compile the whole query, which is slow.
    unenforced = catalog.inspect(_UNENFORCED) if catalog.inspect(f"{_DISABLED} limit 1") else []
    oids = ",".join(str(oid) for (oid,) in unenforced)
    sql = _CONSTRAINTS.replace(":pretty", str(pretty)).replace(":unenforced", f"'{{{oids}}}'::oid[]")
    return read_records(catalog, Constraint, sql, tables)


def children_of(catalog: Catalog, table: int) -> list[str]:
    """The names of a table's own partitions, or of the tables that inherit from it, without their schemas."""
    sql = (
        "select relname from pg_inherits join pg_class on oid = inhrelid where inhparent = %s and not inhdetachpending"
    )
    return sorted(name for (name,) in catalog.inspect(sql, [table]))
