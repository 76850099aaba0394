"""Finds the objects that a plan names."""

import re
from dataclasses import dataclass

from warden.outcomes import UsageError
from warden.postgres.catalog.records import Catalog, is_own_object, is_own_schema

_PART = r'\s*("(?:[^"]|"")+"|[^."]*[^."\s])\s*'
_QUALIFIED_NAME = re.compile(rf"(?:{_PART}\.)?{_PART}")
_PUNCTUATION = "_- '`\"[]()"


@dataclass(frozen=True)
class Kind:
    """A kind of object, and where the catalog keeps it."""

    noun: str
    table: str
    prefix: str  # of that table's columns, as in relname and relowner
    is_visible: str = ""  # the function that says whether the search path finds it, if it is in a schema
    condition: str = "true"
    label: str = "quote_ident(o.{prefix}name)"  # SQL for what messages call it


def _relations(noun: str, varieties: str) -> Kind:
    condition = f"o.relkind in ({', '.join(map(repr, varieties))})"
    return Kind(noun, "pg_class", "rel", "pg_table_is_visible", condition, "o.oid::regclass::text")


RELATION = _relations("table", "rpfvm")
TABLE = _relations("table", "rpf")
VIEW = _relations("view", "vm")
INDEX = _relations("index", "iI")
SEQUENCE = _relations("sequence", "S")
ANY_RELATION = _relations("relation", "rpfvmS")  # but for indexes, which nobody takes for tables
FUNCTION = Kind("function", "pg_proc", "pro", "pg_function_is_visible", label="o.oid::regprocedure::text")
TYPE = Kind(
    "type",
    "pg_type",
    "typ",
    "pg_type_is_visible",
    # Not the types that come with another object: an array, a multirange, or a table's row.
    """o.typtype <> 'm' and not exists (select from pg_type e where e.oid = o.typelem and e.typarray = o.oid)
       and not exists (select from pg_class c where c.oid = o.typrelid and c.relkind <> 'c')""",
    "format_type(o.oid, null)",
)
SCHEMA = Kind("schema", "pg_namespace", "nsp")
ROLE = Kind("role", "pg_roles", "rol")
EXTENSION = Kind("extension", "pg_extension", "ext")
DATABASE = Kind("database", "pg_database", "dat", condition="o.datname = current_database()")


@dataclass(frozen=True)
class Named:
    """An object that was found."""

    oid: int
    name: str
    label: str  # as SQL would name it, with its schema only if the search path does not find it
    schema: str
    is_visible: bool

    @property
    def sql(self) -> str:
        """Its whole name, quoted."""
        return f"{quoted(self.schema)}.{quoted(self.name)}" if self.schema else quoted(self.name)


def quoted(name: str) -> str:
    """A name as an SQL identifier."""
    return '"' + name.replace('"', '""') + '"'


def split_name(kind: Kind, text: str) -> tuple[str, str]:
    """The schema, or "", and the name. Each keeps its quotes."""
    if isinstance(text, str) and text.strip() and not kind.is_visible:
        return "", text.strip()
    if not isinstance(text, str) or not (match := _QUALIFIED_NAME.fullmatch(text)):
        raise UsageError(f"{text!r} is not the name of a {kind.noun}.", remedy="Write name, or schema.name.")
    return match[1] or "", match[2]


def find_all(catalog: Catalog, kind: Kind, text: str) -> list[Named]:
    """The objects that have this name, read as in SQL or exactly as it is spelt. Only functions share a name."""
    schema, name = split_name(kind, text)
    where, params = f"o.{kind.prefix}name = any(%s::name[])", [spellings(name)]
    if schema:
        return _select(catalog, kind, f"{where} and n.nspname = any(%s::name[])", [*params, spellings(schema)])
    return [each for each in _select(catalog, kind, where, params) if each.is_visible]


def find(catalog: Catalog, kind: Kind, text: str) -> Named | None:
    """The object that has this name, if there is one."""
    return only_one(find_all(catalog, kind, text), text)


def only_one(found: list[Named], text: str) -> Named | None:
    """The one object that a name found, if any. More than one is a `UsageError`."""
    if len(found) > 1:
        choices = " and ".join(each.label for each in found)
        raise UsageError(
            f"{text} could mean {choices}.", remedy="Name one of them, with double quotes around its name."
        )
    return found[0] if found else None


def loosely(name: str) -> str:
    """A name without its case and punctuation, in which it is easy to slip."""
    return name.casefold().translate(str.maketrans("", "", _PUNCTUATION))


def lookalikes(catalog: Catalog, kind: Kind, text: str) -> list[Named]:
    """What a name may have been meant for.

    Unless it is quoted, that is the name in any case and with any punctuation. If it has no schema, it is in any.
    """
    schema, name = split_name(kind, text)
    parts = {f"o.{kind.prefix}name": name, **({"n.nspname": schema} if schema else {})}
    punctuation = _PUNCTUATION.replace("'", "''")
    loose = f"""translate(lower({{}}::text collate "default"), '{punctuation}', '')"""
    if kind == EXTENSION:  # pgvector installs as vector
        loose = f"regexp_replace({loose}, '^pg', '')"
    tests = [
        f"{column} = %s::name" if is_quoted(part) else f"{loose.format(column)} = {loose.format('%s::name')}"
        for column, part in parts.items()
    ]
    if kind.is_visible and not schema:
        tests.append(f"({kind.is_visible}(o.oid) or {is_own_schema('n.nspname')})")
    return _select(catalog, kind, " and ".join(tests), [spellings(part)[-1] for part in parts.values()])


def own_objects(catalog: Catalog, kind: Kind, schemas: list[str] | None = None) -> list[Named]:
    """The objects of a kind that neither Postgres nor an extension made, in these schemas or in all."""
    tests = [is_own_schema("n.nspname" if kind.is_visible else f"o.{kind.prefix}name")] if kind != EXTENSION else []
    if kind != ROLE:
        tests.append(is_own_object(kind.table, "o.oid"))
    if schemas is not None and kind.is_visible:
        return _select(catalog, kind, " and ".join([*tests, "n.nspname = any(%s::name[])"]), [schemas])
    return _select(catalog, kind, " and ".join(tests), [])


def still_exists(catalog: Catalog, kind: Kind, oid: int) -> bool:
    """Whether an object that was found has not been dropped since."""
    return bool(catalog.inspect(f"select from {kind.table} where oid = %s", [oid]))


def _select(catalog: Catalog, kind: Kind, where: str, params: list[list[str]] | list[str]) -> list[Named]:
    place, join = "'', true", ""
    if kind.is_visible:
        place = f"n.nspname, {kind.is_visible}(o.oid)"
        join = f"join pg_namespace n on n.oid = o.{kind.prefix}namespace"
    sql = f"""select o.oid, o.{kind.prefix}name, {kind.label.format(prefix=kind.prefix)}, {place}
              from {kind.table} o {join} where {kind.condition} and {where}"""
    return sorted((Named(*row) for row in catalog.inspect(sql, params)), key=lambda each: each.label)


def is_quoted(part: str) -> bool:
    """Whether a name is in double quotes."""
    return len(part) > 2 and part[0] == part[-1] == '"'


def spellings(part: str) -> list[str]:
    """What a name means in SQL, then what it is when read exactly as spelt."""
    if is_quoted(part):
        return [part[1:-1].replace('""', '"')]
    return [part.encode().lower().decode(), part]  # Postgres folds only ASCII letters
