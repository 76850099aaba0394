"""Finds out whether a role can write, and gives the SQL for one that can't."""

from dataclasses import dataclass

from psycopg import sql

from warden.postgres.connections import Connection

READER = "warden_reader"

# Functions that act with more than their caller's rights, or where a rollback doesn't reach: those of dblink, those in
# a language that can open files and sockets, and Postgres's own that need a grant and do more than read.
_ACTS_OUTSIDE = """(
    prorettype not in ('trigger'::regtype, 'event_trigger'::regtype) and provolatile = 'v' and (prosecdef
        or prolang in (select oid from pg_language where lanispl and not lanpltrusted))
    or probin ~ '(^|/)dblink$' and proname ~ '^dblink(_exec|_open|_send_query)?$'
    or prolang in (select oid from pg_language where lanname in ('c', 'internal')) and proacl is not null
        and proname ~ '^(lo_export|pg_file_(write|unlink|rename)|pg_promote|pg_stat_(statements_)?reset.*)$')"""
# A role can do whatever any role that it may SET ROLE to can do. The has_*_privilege functions count PUBLIC's grants.
_WAYS_TO_WRITE = f"""
with roles as (
    select *, case when rolname = session_user then 'it' else format('its role %I', rolname) end as who
    from pg_roles where pg_has_role(session_user, oid, 'member')
), schemas as (
    select oid, nspname from pg_namespace where nspname !~ '^pg_(toast_)?temp_'
), relations as (
    select c.oid, relkind from pg_class c join schemas s on s.oid = relnamespace
    where c.oid <> 'pg_catalog.pg_settings'::regclass
)
select reason from (
    select who || ' is a superuser' from roles where rolsuper
    union all select who || ' can create roles' from roles where rolcreaterole
    union all select who || ' can create databases' from roles where rolcreatedb
    union all select who || ' can manage replication' from roles where rolreplication
    union all select 'it is a member of ' || rolname from roles
        where rolname in ('pg_write_all_data', 'pg_write_server_files', 'pg_execute_server_program',
            'pg_signal_backend', 'pg_maintain')
    union all select format('%s owns %s', who, case
            when dbid in (0, (select oid from pg_database where datname = current_database()))
            then pg_describe_object(classid, objid, 0) else 'something in another database' end)
        from roles r join pg_shdepend on refobjid = r.oid and deptype = 'o'
        where classid <> 'pg_default_acl'::regclass and not exists (
            select from pg_class c where classid = 'pg_class'::regclass and c.oid = objid and relpersistence = 't')
    union all select format('%s can write to %s', who, c.oid::regclass) from roles r, relations c
        where case when relkind in ('r', 'p', 'v', 'f') then
            has_table_privilege(r.oid, c.oid, 'insert, update, delete, truncate, trigger')
            or has_any_column_privilege(r.oid, c.oid, 'insert, update') end
    union all select format('%s can advance the sequence %s', who, c.oid::regclass) from roles r, relations c
        where case when relkind = 'S' then has_sequence_privilege(r.oid, c.oid, 'usage, update') end
    union all select format('%s can create tables in the schema %I', who, nspname) from roles r, schemas s
        where has_schema_privilege(r.oid, s.oid, 'create')
    union all select who || ' can create schemas' from roles r
        where has_database_privilege(r.oid, current_database(), 'create')
    union all select format('%s can use the foreign server %I', who, srvname) from roles r, pg_foreign_server f
        where has_server_privilege(r.oid, f.oid, 'usage')
    union all select format('it can change the large object %s', m.oid)
        from pg_largeobject_metadata m, aclexplode(lomacl)
        where privilege_type = 'UPDATE' and (grantee = 0 or grantee in (select oid from roles))
    union all select format('%s can call %s, which %s', who, p.oid::regprocedure,
            case when prosecdef then 'runs with its owner''s rights' else 'acts outside its transaction' end)
        from roles r, pg_proc p
        where {_ACTS_OUTSIDE}
            and has_function_privilege(r.oid, p.oid, 'execute') and has_schema_privilege(r.oid, pronamespace, 'usage')
) as found (reason) limit 1
"""
# What PUBLIC may do, every role may do. So these must be taken back before any role is read-only.
_PUBLIC_GRANTS = f"""
select format('revoke create on schema %I from public;', nspname) from pg_namespace
    where nspname !~ '^pg_' and has_schema_privilege('public', oid, 'create')
union all select format('revoke execute on routine %s from public;', oid::regprocedure) from pg_proc
    where {_ACTS_OUTSIDE} and has_function_privilege('public', oid, 'execute')
union all select format('revoke insert, update, delete, truncate, trigger on %s from public;', oid::regclass)
    from pg_class where oid <> 'pg_catalog.pg_settings'::regclass and case when relkind in ('r', 'p', 'v', 'f') then
        has_table_privilege('public', oid, 'insert, update, delete, truncate, trigger')
        or has_any_column_privilege('public', oid, 'insert, update') end
union all select format('revoke usage, update on sequence %s from public;', oid::regclass) from pg_class
    where case when relkind = 'S' then has_sequence_privilege('public', oid, 'usage, update') end
"""
# A view, and a SECURITY DEFINER function, read a table under their owner's policies, whoever uses them.
_IS_FILTERED_FOR_AN_OWNER = """exists (
    select from pg_catalog.pg_roles r where not (rolsuper or rolbypassrls)
        and (t.relforcerowsecurity or not pg_catalog.pg_has_role(r.oid, t.relowner, 'usage'))
        and r.oid in (
            select v.relowner from pg_catalog.pg_depend d
                join pg_catalog.pg_rewrite w on w.oid = d.objid join pg_catalog.pg_class v on v.oid = w.ev_class
                where d.refclassid = 'pg_catalog.pg_class'::regclass and d.refobjid = t.oid
                    and d.classid = 'pg_catalog.pg_rewrite'::regclass and v.relkind = 'v'
            union all select proowner from pg_catalog.pg_proc
                where prosecdef and pg_catalog.has_function_privilege(oid, 'execute')))"""
# The setting must be the server's or the role's own, since a client's options don't reach every driver. One for this
# database wins over one for the role alone.
_ENDS_FILTERING = f"""
select pg_catalog.format('alter role %I in database %I set row_security = off;', session_user, current_database())
from pg_catalog.pg_settings where name = 'row_security' and (setting = 'on' or source = 'client')
    and exists (
        select from pg_catalog.pg_class t
        where relrowsecurity and (pg_catalog.row_security_active(t.oid) or {_IS_FILTERED_FOR_AN_OWNER}))
    and not exists (
        select from pg_catalog.pg_db_role_setting where 'row_security=off' = any (setconfig) and source = 'client'
            and setrole = (select oid from pg_catalog.pg_roles where rolname = session_user)
            and setdatabase in (0, (select oid from pg_catalog.pg_database where datname = current_database())))
"""


@dataclass(frozen=True)
class RoleReview:
    """What stands in the way of giving a role to the project's own code.

    Attributes:
        way_to_write: One way in which it could write, or "".
        ends_filtering: If a policy can hide rows from it unnoticed, the SQL that makes such a query an error.
    """

    way_to_write: str
    ends_filtering: str


def way_to_write(connection: Connection, *, only_host: bool = True) -> str:
    """Return one way in which the connection's role could write, such as "it can write to orders".

    Args:
        connection: An idle connection.
        only_host: Whether its address names no other host, to which a client could move.

    Returns:
        An empty string if there is none, or if the only host is a standby.
    """
    with connection.transaction(force_rollback=True):
        connection.execute("set transaction read only; set local search_path = pg_catalog; set local jit = off")
        is_standby = connection.execute("select pg_is_in_recovery()").fetchone() == (True,)
        if is_standby and only_host:
            return ""
        found = connection.execute(_WAYS_TO_WRITE).fetchone()
    return str(found[0]) if found else ""


def review_role(connection: Connection, *, only_host: bool = True) -> RoleReview:
    """Find out whether the connection's role can write, and whether a policy can hide rows from it unnoticed.

    Args:
        connection: An idle connection.
        only_host: Whether its address names no other host, to which a client could move.

    Returns:
        What stands in the way of giving this role to the project's own code.
    """
    with connection.transaction(force_rollback=True):
        connection.execute("set local jit = off")
        found = connection.execute(_ENDS_FILTERING).fetchone()
    return RoleReview(way_to_write(connection, only_host=only_host), str(found[0]) if found else "")


def reader_role_sql(connection: Connection) -> list[str]:
    """Return the statements that create a role which reads this database and can't write to it."""
    statements = [f"create role {READER} login password 'CHOOSE_ONE';"]
    if connection.info.server_version >= 140000:
        statements.append(f"grant pg_read_all_data to {READER};")
    else:
        schemas = "select nspname from pg_namespace where nspname !~ '^(pg_|information_schema$)' order by 1"
        names = ", ".join(sql.Identifier(name).as_string() for (name,) in connection.execute(schemas))
        statements += [f"grant usage on schema {names} to {READER};"]
        statements += [f"grant select on all tables in schema {names} to {READER};"]
    # A query that a policy would filter is then an error, and not a smaller answer.
    statements.append(f"alter role {READER} set row_security = off;")
    return statements + [statement for (statement,) in connection.execute(_PUBLIC_GRANTS)]
