"""Roles, owners and privileges."""

from collections.abc import Sequence
from dataclasses import dataclass

from warden.postgres.catalog import names
from warden.postgres.catalog.names import Kind
from warden.postgres.catalog.records import Catalog, read_records

COLUMN_PRIVILEGES = ("select", "insert", "update", "references")
_TABLE_PRIVILEGES = (*COLUMN_PRIVILEGES, "delete", "truncate", "trigger")
_HAS_MAINTAIN = 170000  # the first version of Postgres with that privilege


@dataclass(frozen=True)
class _Privileges:
    noun: str  # as in has_table_privilege
    all: tuple[str, ...]
    default: str  # the letter that acldefault takes


_OF_TABLES = _Privileges("table", _TABLE_PRIVILEGES, "r")
_PRIVILEGES = {
    names.RELATION: _OF_TABLES,
    names.VIEW: _OF_TABLES,
    names.SEQUENCE: _Privileges("sequence", ("usage", "select", "update"), "s"),
    names.FUNCTION: _Privileges("function", ("execute",), "f"),
    names.TYPE: _Privileges("type", ("usage",), "T"),
    names.SCHEMA: _Privileges("schema", ("usage", "create"), "n"),
    names.DATABASE: _Privileges("database", ("connect", "create", "temporary"), "d"),
}


@dataclass(slots=True)
class RoleAttributes:
    """What a role may do, and its place among other roles."""

    login: bool
    superuser: bool
    bypass_rls: bool
    create_db: bool
    create_role: bool
    replication: bool
    inherit: bool
    members: list[str]  # those to which it was granted directly
    member_of: list[str]  # directly or through other roles


@dataclass(slots=True)
class Grant:
    """A privilege on an object or one of its columns, given to a role other than the owner."""

    oid: int
    column: str
    role: str
    privilege: str
    may_grant: bool


_ROLES = """
    select rolcanlogin, rolsuper, rolbypassrls, rolcreatedb, rolcreaterole, rolreplication, rolinherit,
           array(select distinct pg_get_userbyid(member) from pg_auth_members where roleid = r.oid order by 1),
           array(with recursive above as (
                     select roleid from pg_auth_members where member = r.oid
                     union select m.roleid from pg_auth_members m join above on m.member = above.roleid)
                 select pg_get_userbyid(roleid) from above order by 1)
    from pg_roles r where oid = any(%s)"""
GRANTED = "case grantee when 0 then 'public' else pg_get_userbyid(grantee) end, lower(privilege_type), is_grantable"
_COLUMN_GRANTS = f"select attrelid, attname, {GRANTED} from pg_attribute, aclexplode(attacl) where attrelid = any(%s)"


def role_attributes(catalog: Catalog, oids: list[int]) -> list[RoleAttributes]:
    """Read the attributes of the roles with these oids."""
    return read_records(catalog, RoleAttributes, _ROLES, oids)


def owners_of(catalog: Catalog, kind: Kind, oids: list[int]) -> dict[int, str]:
    """The owner of each of these objects."""
    column = "datdba" if kind == names.DATABASE else f"{kind.prefix}owner"
    sql = f"select oid, pg_get_userbyid({column}) from {kind.table} where oid = any(%s)"
    return dict(read_records(catalog, lambda oid, owner: (oid, owner), sql, oids))


def grants_on(catalog: Catalog, kind: Kind, oids: list[int]) -> list[Grant]:
    """What has been granted on these objects, with what Postgres grants by default."""
    owner = f"{kind.prefix}owner"
    granted = f"coalesce({kind.prefix}acl, acldefault('{_PRIVILEGES[kind].default}', {owner}))"
    sql = (
        f"select oid, '', {GRANTED} from {kind.table}, aclexplode({granted}) where oid = any(%s) and grantee <> {owner}"
    )
    on_columns = read_records(catalog, Grant, _COLUMN_GRANTS, oids) if _PRIVILEGES[kind] is _OF_TABLES else []
    return read_records(catalog, Grant, sql, oids) + on_columns


def privileges_of(catalog: Catalog, kind: Kind, oids: list[int], role: str, column: str = "") -> dict[str, str]:
    """For each privilege that applies, whether a role has it on any of the objects: "yes", "no" or "on some columns".

    Postgres answers, so those that come from PUBLIC, an inherited role, ownership or being a superuser count.
    """
    of = _PRIVILEGES[kind]
    applicable: Sequence[str] = COLUMN_PRIVILEGES if column else of.all
    listed = "%(privileges)s::text[]"
    holds, in_part = f"has_{of.noun}_privilege(%(role)s::name, object, privilege)", "false"
    if column:
        holds = "has_column_privilege(%(role)s::name, object, %(column)s::text, privilege)"
    elif of is _OF_TABLES:
        listed += (
            f" || case when current_setting('server_version_num')::int >= {_HAS_MAINTAIN} then array['maintain'] end"
        )
        in_part = """case when privilege = any(%(of columns)s::text[])
                          then has_any_column_privilege(%(role)s::name, object, privilege) end"""
    sql = f"""select privilege, case when bool_or({holds}) then 'yes' when bool_or({in_part}) then 'on some columns'
                                     else 'no' end
              from unnest({listed}) with ordinality as listed (privilege, place), unnest(%(oids)s::oid[]) as object
              group by place, privilege order by place"""
    params = {"role": "public" if role == "PUBLIC" else role, "oids": oids, "column": column}
    return dict(catalog.inspect(sql, {**params, "privileges": list(applicable), "of columns": list(COLUMN_PRIVILEGES)}))
