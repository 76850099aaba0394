"""Describes a schema as text that is the same on Postgres 15 to 18, whoever connects and however the session is set."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from fnmatch import fnmatchcase

from warden.postgres.catalog import access, behaviour, names, tables
from warden.postgres.catalog.extensions import installed_extensions
from warden.postgres.catalog.functions import routines
from warden.postgres.catalog.names import Kind, Named
from warden.postgres.catalog.types import data_types, sequences
from warden.postgres.connections import Connection, Params, QueryRow, Session
from warden.postgres.portable_sql import portable, without_table_prefix

SchemaDescription = dict[str, list[str]]  # the lines about each object, by its heading

# Everything that changes how Postgres prints a definition. With no search path, each name has its schema.
_SETTINGS = """set local search_path = ''; set local datestyle = 'ISO, YMD'; set local intervalstyle = postgres;
               set local timezone = 'UTC'; set local extra_float_digits = 1; set local bytea_output = hex;
               set local standard_conforming_strings = on; set local quote_all_identifiers = off;
               set local lc_monetary = 'C'; set local jit = off"""
_DEFAULT_PRIVILEGES = f"""
    select coalesce((select nspname from pg_namespace where oid = defaclnamespace), ''), pg_get_userbyid(defaclrole),
           case defaclobjtype when 'r' then 'tables' when 'S' then 'sequences' when 'f' then 'functions'
                              when 'T' then 'types' when 'n' then 'schemas' else 'large objects' end, granted.*
    from pg_default_acl left join lateral (
        select {access.GRANTED} from aclexplode(defaclacl) where grantee <> defaclrole) as granted on true"""
_EVENT_TRIGGERS = f"""select evtname, evtevent, evtfoid::regproc::text, coalesce(evttags, '{{}}'),
                             {behaviour.state_of("evtenabled")} from pg_event_trigger"""
_PUBLISHED = """
    select t.pubname, schemaname, tablename, concat(
               (select ' (' || string_agg(attname, ', ' order by attnum) || ')' from pg_attribute
                where attrelid = prrelid and attnum = any(prattrs)),
               ' where ' || pg_get_expr(prqual, prrelid, true),
               case when not (pubinsert and pubupdate and pubdelete and pubtruncate) then ' only for ' || concat_ws(
                   ', ', case when pubinsert then 'insert' end, case when pubupdate then 'update' end,
                   case when pubdelete then 'delete' end, case when pubtruncate then 'truncate' end) end)
    from pg_publication_tables t join pg_publication p using (pubname)
    left join pg_publication_rel on prpubid = p.oid and prrelid = (
        select c.oid from pg_class c join pg_namespace n on n.oid = relnamespace
        where nspname = schemaname and relname = tablename)
    order by 1, 2, 3"""
_GRANTS_ON_THE_CATALOG = """
    select pg_get_userbyid(grantee), lower(privilege_type) || ' on pg_catalog.' || name from (
        select oid::regclass::text, relacl from pg_class where relnamespace = 'pg_catalog'::regnamespace
        union all select oid::regprocedure::text, proacl from pg_proc
        where pronamespace = 'pg_catalog'::regnamespace and proacl is not null
    ) as objects (name, acl), aclexplode(acl)
    where grantee >= 16384 and privilege_type <> 'MAINTAIN'"""  # roles with lower oids are Postgres's own
# Which of these owns `public` depends on the version that made the database.
_STOCK_OWNERS_OF_PUBLIC = "select rolname from pg_roles where rolsuper or rolname = 'pg_database_owner'"


def describe(
    session: Session, schemas: list[str] | None, ignore: list[str], *, owners: bool | None
) -> SchemaDescription:
    """Describe the objects that users made.

    Args:
        session: Where to read the catalog.
        schemas: The schemas to describe. None is all of them, and what lies outside any schema too.
        ignore: Globs for the names of objects to leave out, with or without their schemas.
        owners: Name each object's owner. None names only those that differ from the most common one.
    """
    with session.reading() as connection:
        connection.execute(_SETTINGS)
        described = _Describer(_OneConnection(connection), schemas, ignore, owners).describe()
    return {portable(heading): list(map(portable, lines)) for heading, lines in described.items()}


@dataclass
class _OneConnection:
    connection: Connection

    def inspect(self, sql: str, params: Params = None) -> list[QueryRow]:
        return self.connection.execute(sql, params).fetchall()


@dataclass
class _Describer:
    catalog: _OneConnection
    schemas: list[str] | None
    ignore: list[str]
    owners: bool | None
    description: SchemaDescription = field(default_factory=dict)
    owner_of: dict[str, str] = field(default_factory=dict)  # by heading
    roles: set[str] = field(default_factory=set)  # those that a grant or a policy names

    def describe(self) -> SchemaDescription:
        self._add(names.SCHEMA, lambda found: ((each.oid, f"schema {each.label}", []) for each in found))
        self._add_extensions()
        self._add(names.TYPE, self._types)
        self._add(names.RELATION, self._relations)
        self._add(names.SEQUENCE, self._sequences)
        self._add(names.FUNCTION, self._functions)
        self._add_default_privileges()
        if self.schemas is None:
            for name, event, function, tags, state in sorted(self.catalog.inspect(_EVENT_TRIGGERS)):
                if self._is_wanted("", name):
                    when = f" for {', '.join(tags)}" if tags else ""
                    self.description[f"event trigger {name}"] = [f"on {event}{when} runs {function}, {state}"]
        for publication, schema, table, limits in self.catalog.inspect(_PUBLISHED):
            if self._is_wanted(schema, table) and self._is_wanted("", publication):
                listed = self.description.setdefault(f"publication {publication}", [])
                listed.append(f"table {schema}.{table}{limits}")
        self._add_roles()
        if self.owners is None:
            self._drop_usual_owner()
        return self.description

    def _add_roles(self) -> None:
        """Describe what lets a role past its grants and policies. A role with none of that gets no entry."""
        granted = sorted(self.catalog.inspect(_GRANTS_ON_THE_CATALOG))
        for role in names.own_objects(self.catalog, names.ROLE):
            if role.name in self.roles and self._is_wanted("", role.name):
                [found] = access.role_attributes(self.catalog, [role.oid])
                powers = {"superuser": found.superuser, "bypasses row-level security": found.bypass_rls}
                lines = [power for power, is_held in powers.items() if is_held]
                lines += [f"member of {group}" for group in found.member_of]
                lines += [f"granted {what}" for grantee, what in granted if grantee == role.name]
                if lines:
                    self.description[f"role {role.label}"] = lines

    def _drop_usual_owner(self) -> None:
        """The role that ran the migrations differs between machines. An owner apart from it is part of the schema."""
        if (self.owner_of.get("schema public"),) in self.catalog.inspect(_STOCK_OWNERS_OF_PUBLIC):
            self.description["schema public"].remove(f"owner {self.owner_of.pop('schema public')}")
        for usual, _ in Counter(self.owner_of.values()).most_common(1):
            for heading in (heading for heading, owner in self.owner_of.items() if owner == usual):
                self.description[heading].remove(f"owner {usual}")

    def _is_wanted(self, schema: str, name: str) -> bool:
        if schema and self.schemas is not None and schema not in self.schemas:
            return False
        return not any(fnmatchcase(each, glob) for glob in self.ignore for each in (name, f"{schema}.{name}"))

    def _add(self, kind: Kind, lines_of: Callable[[list[Named]], Iterable[tuple[int, str, list[str]]]]) -> None:
        """Describe the objects of one kind, each with its owner and grants."""
        own = names.own_objects(self.catalog, kind, self.schemas)
        found = [each for each in own if self._is_wanted(each.schema or each.name, each.name)]
        oids = [each.oid for each in found]
        owners = access.owners_of(self.catalog, kind, oids) if self.owners is not False else {}
        grants: dict[int, list[access.Grant]] = {}
        for grant in access.grants_on(self.catalog, kind, oids):
            grants.setdefault(grant.oid, []).append(grant)
        for oid, heading, lines in sorted(lines_of(found), key=lambda entry: entry[1]):
            owner = [f"owner {owners[oid]}"] if owners else []
            self.owner_of |= {heading: owners[oid]} if owners else {}
            self.roles |= {grant.role for grant in grants.get(oid, [])}
            self.description[heading] = [*lines, *owner, *_grant_lines(grants.get(oid, []))]

    def _add_extensions(self) -> None:
        oids = [each.oid for each in names.own_objects(self.catalog, names.EXTENSION) if each.name != "plpgsql"]
        for each in sorted(installed_extensions(self.catalog, oids), key=lambda each: each.name):
            if self._is_wanted(each.schema, each.name):
                self.description[f"extension {each.name}"] = [f"in schema {each.schema}"]

    def _add_default_privileges(self) -> None:
        grants: dict[str, list[access.Grant]] = {}
        for schema, creator, objects, *granted in self.catalog.inspect(_DEFAULT_PRIVILEGES):
            if self._is_wanted(schema, ""):
                heading = f"default privileges on {objects}" + (f" in {schema}" if schema else "")
                listed = grants.setdefault(heading + (f" made by {creator}" if self.owners else ""), [])
                listed += [access.Grant(0, "", *granted)] if granted[0] else []
        self.description |= {heading: _grant_lines(grants[heading]) for heading in sorted(grants)}

    def _types(self, found: list[Named]) -> Iterator[tuple[int, str, list[str]]]:
        types = data_types(self.catalog, [each.oid for each in found])
        attributes: dict[int, list[str]] = {}
        for column in tables.columns_of(self.catalog, [each.relation for each in types if each.relation]):
            attributes.setdefault(column.table, []).append(_column_line(column))
        for each in types:
            lines = [
                *(f"value {value!r}" for value in each.values),
                *attributes.get(each.relation, []),
                each.base and f"of {each.base}",
                "not null" if each.not_null else "",
                each.default and f"default {each.default}",
                *(f"check {check}" for check in each.checks),
                *(f"check {check} not valid" for check in each.unvalidated_checks),
            ]
            noun = each.kind if each.kind in ("enum", "domain") else f"{each.kind} type"
            yield each.oid, f"{noun} {each.label}", list(filter(None, lines))

    def _relations(self, found: list[Named]) -> Iterator[tuple[int, str, list[str]]]:
        oids = [each.oid for each in found]
        members: dict[int, list[str]] = {oid: [] for oid in oids}
        relations = tables.relations(self.catalog, oids)
        partitions = {each.oid for each in relations if each.partition_bound}
        for column in tables.columns_of(self.catalog, oids):
            if column.table in partitions:  # from Postgres 17, it has its parent's
                column.identity = ""
            members[column.table].append(_column_line(column))
        indexed = set()
        for key in tables.constraints_of(self.catalog, oids, pretty=True):
            if key.kind in ("primary key", "unique", "exclusion"):
                indexed.add((key.table, key.name))
            # Versions differ in which copies of a foreign key they make for partitions, and in how they name them.
            if key.kind not in ("not null", "trigger") and not (key.is_copy and key.kind == "foreign key"):
                members[key.table].append(f"constraint {key.name}: {key}")
        for index in tables.indexes_of(self.catalog, oids, pretty=True):
            if (index.table, index.name) not in indexed or not index.is_valid:
                members[index.table].append(f"index: {index.definition}" + ("" if index.is_valid else " (invalid)"))
        for trigger in behaviour.triggers_of(self.catalog, oids):
            # A partition that is described has a line of its own for the trigger.
            is_partly_off = trigger.state in behaviour.FIRING_STATES and {*trigger.disabled_on} - members.keys()
            state = "disabled on a partition" if is_partly_off else trigger.state
            members[trigger.table].append(f"trigger, {state}: {trigger.definition}")
        for rule in behaviour.rules_of(self.catalog, oids):
            members[rule.table].append(f"rule, {rule.state}: {rule.definition}")
        for policy in behaviour.policies_of(self.catalog, oids):
            members[policy.table].append(f"policy {policy.name}: {policy}")
            self.roles.update(policy.roles)
        for each in relations:
            yield each.oid, f"{each.kind} {each.label}", [*members[each.oid], *_relation_lines(each)]

    def _sequences(self, found: list[Named]) -> Iterator[tuple[int, str, list[str]]]:
        for each in sequences(self.catalog, [each.oid for each in found]):
            schema, _, table = (each.table_label or "").replace('"', "").partition(".")
            if each.table and not self._is_wanted(schema, table):
                continue
            options = f"{each.type}, start {each.start}, increment {each.increment}, {each.minimum} to {each.maximum}"
            column = [f"belongs to {each.table_label}.{each.column}"] if each.table else []
            yield each.oid, f"sequence {each.label}", [options + (", cycle" if each.cycle else ""), *column]

    def _functions(self, found: list[Named]) -> Iterator[tuple[int, str, list[str]]]:
        for each in routines(self.catalog, [each.oid for each in found]):
            noun = "window function" if each.kind == "window" else each.kind
            yield each.oid, f"{noun} {each.label}", [each.definition.strip()]


def _column_line(column: tables.Column) -> str:
    words = [
        f"column {column.name}: {column.type}",
        column.collation and f"collate {column.collation}",
        "not null" if column.not_null else "",
        "" if column.is_validated else "not valid",
        column.identity and f"generated {column.identity} as identity",
        column.generated and f"generated always as ({column.expression}) {column.generated}",
        f"default {column.expression}" if column.expression and not column.generated else "",
    ]
    return " ".join(filter(None, words))


def _relation_lines(relation: tables.Relation) -> list[str]:
    parents = ", ".join(relation.parents)
    lines = [
        "row-level security enabled" if relation.has_row_security else "",
        "row-level security forced" if relation.forces_row_security else "",
        relation.partition_key and f"partitioned by {relation.partition_key}",
        f"partition of {parents} {relation.partition_bound}"
        if relation.partition_bound
        else parents and f"inherits {parents}",
        "unlogged" if relation.is_unlogged else "",
        relation.replica_identity and f"replica identity {relation.replica_identity}",
        *(f"option {option}" for option in sorted(relation.options)),
        relation.definition and f"as {without_table_prefix(relation.definition).strip()}",
    ]
    return list(filter(None, lines))


def _grant_lines(grants: list[access.Grant]) -> list[str]:
    by_role: dict[str, set[str]] = {}
    for grant in grants:
        if grant.privilege != "maintain":  # GRANT ALL includes it only from Postgres 17
            column = f" ({grant.column})" if grant.column else ""
            option = " with grant option" if grant.may_grant else ""
            by_role.setdefault(grant.role, set()).add(f"{grant.privilege}{column}{option}")
    return [f"grant to {role}: {', '.join(sorted(by_role[role]))}" for role in sorted(by_role)]
