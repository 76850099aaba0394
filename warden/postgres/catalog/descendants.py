"""A table's partitions and the tables that inherit from it. A query of the table reads their rows too."""

from dataclasses import dataclass

from warden.postgres.catalog.records import Catalog, read_records


@dataclass(slots=True)
class Descendant:
    """A partition of a table, or a table that inherits from it, at any depth."""

    oid: int
    name: str
    label: str
    is_partition: bool
    is_granted: bool  # a role that policies bind, other than its owner, may use its rows directly


_DESCENDANTS = """
    with recursive below (oid) as (
        select inhrelid from pg_inherits where inhparent = any(%s)
        union select inhrelid from pg_inherits join below on inhparent = below.oid)
    select oid, relname, oid::regclass::text, relispartition, exists (
        select from (select relacl union all select attacl from pg_attribute where attrelid = c.oid) as lists (acl),
                    aclexplode(acl)
        where privilege_type in ('SELECT', 'INSERT', 'UPDATE', 'DELETE') and grantee <> relowner
              and grantee not in (select r.oid from pg_roles r where rolsuper or rolbypassrls))
    from below join pg_class c using (oid) order by 3"""


def descendants_of(catalog: Catalog, table: int) -> list[Descendant]:
    """The partitions of a table and the tables that inherit from it, at any depth, by name."""
    # Most tables have none, and planning the recursion takes several times as long as asking that.
    has_any = catalog.inspect("select from pg_inherits where inhparent = %s limit 1", [table])
    return read_records(catalog, Descendant, _DESCENDANTS, [table]) if has_any else []
