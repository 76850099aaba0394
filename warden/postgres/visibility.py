"""Refuses a query from which the role's rights hid something without an error, in a system view or a function."""

import re
from collections.abc import Callable
from dataclasses import dataclass

import psycopg

from warden.outcomes import WardenError
from warden.postgres.catalog.definitions import named_by, names_in
from warden.postgres.connections import Connection, Params, QueryRow, read_catalog, run_one

# A statement keeps a lock on each view that it read, even through another view or a function.
# row_security is on only where the plan asked for a role, and so for what that role sees.
_VIEWS_READ = """
    select relname::text, c.oid::regclass::text, nspname = 'information_schema', pg_get_viewdef(c.oid),
           (select attname::text from pg_attribute where attrelid = c.oid and attname ~ '_schema$'
            order by attnum limit 1)
    from pg_catalog.pg_class c join pg_catalog.pg_namespace n on n.oid = relnamespace
    where c.oid = any(array(select relation from pg_catalog.pg_locks where pid = pg_backend_pid()))
      and relkind = 'v' and (nspname = 'information_schema' or relname ~ '^pg_(stat|sequences$|user_mappings$)')
      and current_setting('row_security') = 'off'
    order by c.oid"""
_ABOUT_THE_ROLE = ("enabled_roles", "applicable_roles", "administrable_role_authorizations")
_IS_OWNER = re.compile(r"pg_has_role\((?:[^(),]|\([^()]*\))+, 'USAGE'::text\)")
_SYSTEM_SCHEMA = "'^(pg_|information_schema$)'"
_DIGEST = "select md5(string_agg(md5(row(q.*)::text), '' order by md5(row(q.*)::text))) from {query} as q"
_ASK_FOR_A_ROLE = 'To check what one role sees, ask for that role: with db.transaction(role="member") as tx.'

_NO_STATISTICS = "not pg_has_role('pg_read_all_stats', 'usage') and "
_GRANT_STATISTICS = "Grant pg_read_all_stats to the role"
# For each family of views in pg_catalog: SQL for whether it hides something now, and what would show it.
_CATALOG_VIEWS = {
    r"pg_stat_(activity|ssl|gssapi)": (
        _NO_STATISTICS + "exists (select from pg_stat_activity where datid > 0 and not pg_has_role(usesysid, 'usage'))",
        _GRANT_STATISTICS,
    ),
    r"pg_stat_(replication|wal_receiver|statements|progress_\w+)": (
        _NO_STATISTICS + "exists (select from {view})",
        _GRANT_STATISTICS,
    ),
    r"pg_stats": (
        f"""exists (select from pg_attribute join pg_class c on c.oid = attrelid
                    where relkind in ('r', 'p', 'm', 'f') and attnum > 0 and not attisdropped
                      and relnamespace::regnamespace::text !~ {_SYSTEM_SCHEMA}
                      and (not has_column_privilege(c.oid, attnum, 'select') or row_security_active(c.oid)))""",
        "Let the role read every table, with BYPASSRLS",
    ),
    r"pg_stats_ext(_exprs)?": (
        """exists (select from pg_statistic_ext join pg_class c on c.oid = stxrelid
                   where not pg_has_role(relowner, 'usage'))""",
        "Connect as the tables' owner",
    ),
    r"pg_sequences": (
        "exists (select from pg_sequence where not has_sequence_privilege(seqrelid, 'select, usage'))",
        "Grant SELECT on every sequence to the role",
    ),
    r"pg_user_mappings": ("exists (select from pg_user_mappings where umoptions is null)", "Connect as a superuser"),
}
# Views that show every row, and blank only this column.
_BLANKED_COLUMN = {"pg_sequences": "last_value", "pg_user_mappings": "umoptions"}

_CATCHES_DENIAL = re.compile(r"(?is)\bexception\b.*\b(?:when|or)\s+(?:others|insufficient_privilege|sqlstate\s+'42)")
_TEXT = re.compile(r"--[^\n]*|'[^']*'")  # in a query, a name in quotes or in a comment calls nothing
_RUNS_ANY_SQL = re.compile(r"(?i)\bexecute\b")
_FILTERED_TABLE = """
    select c.oid::regclass::text from pg_class c, pg_roles r
    where relrowsecurity and (%(any)s or relname = any(%(names)s)) and current_setting('row_security') = 'off'
      and coalesce(r.oid = %(role)s, rolname = current_user) and not (rolsuper or rolbypassrls)
      and (relforcerowsecurity or not pg_has_role(r.oid, relowner, 'usage'))
    order by 1 limit 1"""


@dataclass(frozen=True)
class _OpenCatalog:
    """The catalog, on a connection that is in a query's transaction."""

    connection: Connection

    def inspect(self, sql: str, params: Params = None) -> list[QueryRow]:
        return read_catalog(self.connection, sql, params)


@dataclass(frozen=True)
class _SystemView:
    """A system view that a statement read."""

    name: str
    sql: str
    is_standard: bool  # it is in information_schema
    definition: str
    schema_column: str | None

    def unfiltered(self) -> str:
        """Return its query as the owner of every object would see it, but for Postgres's own objects."""
        whole = _IS_OWNER.sub("true", self.definition.rstrip("; ")).replace("pg_authid", "pg_roles")
        if self.schema_column is None or self.name.startswith("_"):  # only other views may read those
            return whole
        is_system = f"coalesce({self.schema_column} ~ {_SYSTEM_SCHEMA}, false)"
        # The comment keeps the real view's name from being replaced.
        real = f"information_schema./**/{self.name}"
        return f"select * from ({whole}) as v where not {is_system} union all select * from {real} where {is_system}"


def refuse_partial_views(connection: Connection, sql: str, within: Callable[[str], tuple[str, Params]]) -> None:
    """Raise `WardenError` if the role's rights hid something from the query that this transaction has just run.

    Args:
        connection: The connection, still in the query's transaction.
        sql: The query.
        within: Gives the SQL and the parameters of a statement that has the query as its subquery `{query}`.
    """
    if connection.info.parameter_status("is_superuser") == "on":
        return
    views = [_SystemView(*row) for row in connection.execute(_VIEWS_READ)]
    for view in views:
        for family, (hides, remedy) in _CATALOG_VIEWS.items():
            is_affected = re.fullmatch(family, view.name) and _BLANKED_COLUMN.get(view.name, "") in sql.lower()
            if is_affected and connection.execute(f"select {hides.format(view=view.sql)}").fetchall() == [(True,)]:
                raise _refusal(view.name, remedy)
    standard = [view for view in views if view.is_standard]
    if filtered := [view for view in standard if view.name not in _ABOUT_THE_ROLE]:
        # A view that the query reads through another view or a function can't be replaced, so it must be whole.
        named = " ".join([sql, *(view.definition for view in standard)]).lower()
        indirect = [view for view in filtered if not re.search(rf'information_schema"?\s*\.\s*"?{view.name}\b', named)]
        digests = [within(_DIGEST), *((_DIGEST.format(query=view.sql), []) for view in indirect)]
        if not all(_is_same_unfiltered(connection, standard, *digest) for digest in digests):
            raise _refusal(
                f"information_schema.{filtered[-1].name}",
                "Use a catalog probe such as db.table(name), or query pg_catalog, which shows every object",
            )


def refuse_caught_policies(connection: Connection, sql: str) -> None:
    """Raise `WardenError` if a query reaches a function that would catch the error that a policy gives.

    A caught error leaves no trace, so this follows the names in the text of each view and function.
    """
    if connection.info.parameter_status("is_superuser") == "on":
        return
    catalog = _OpenCatalog(connection)
    # Each has some SQL, the role that it runs as unless that is Warden's, and the function that catches its errors.
    reached: list[tuple[str, int | None, str]] = [(_TEXT.sub("", sql), None, "")]
    for text, role, outer in reached:
        for each in named_by(catalog, text):
            catcher = outer or (each.name if _CATCHES_DENIAL.search(each.sql) else "")
            reader = each.owner or role
            if (step := (each.sql, role if each.is_view else reader, catcher)) in reached:
                continue
            reached.append(step)
            asked = {"any": bool(_RUNS_ANY_SQL.search(each.sql)), "names": names_in(each.sql), "role": reader}
            if catcher and (filtered := catalog.inspect(_FILTERED_TABLE, asked)):
                raise WardenError(
                    f"A policy would hide rows of {filtered[0][0]}, and the function {catcher} would catch the error "
                    "that says so. So the query gives no verdict.",
                    remedy=f"To check every row, connect as a role that has BYPASSRLS. {_ASK_FOR_A_ROLE}",
                )


def _is_same_unfiltered(connection: Connection, views: list[_SystemView], sql: str, params: Params) -> bool:
    """Whether a query gives the same answer on copies of the views that have no test of rights."""
    copies = ", ".join(f'"{view.name}" as not materialized ({view.unfiltered()})' for view in views)
    names = "|".join(view.name for view in views)
    qualifier = re.compile(rf'(?i)"?\binformation_schema"?\s*\.\s*(?="?({names})\b)')
    unfiltered = qualifier.sub("", f"with {copies.replace('%', '%%')} {sql}")
    connection.execute("set local jit = off")  # compiling these views can take seconds
    try:
        return run_one(connection, sql, params).fetchall() == run_one(connection, unfiltered, params).fetchall()
    except psycopg.ProgrammingError:  # such as a catalog behind the view that the role can't read
        return False


def _refusal(view: str, remedy: str) -> WardenError:
    return WardenError(
        f"{view} hides from this role what it has no rights to, so the query gives no verdict.",
        remedy=f"{remedy}. {_ASK_FOR_A_ROLE}",
    )
