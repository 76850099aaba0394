"""The project's views and functions that a piece of SQL names, with the SQL that they run."""

import re
from dataclasses import dataclass

from warden.postgres.catalog.records import Catalog

_WORD = re.compile(r'[^\W\d]\w*|(?<=")[^"]+(?=")')
# Lower oids are Postgres's own objects.
_VIEWS = "from pg_class where relname = any(%(names)s) and relkind in ('v', 'm') and oid >= 16384"
_FUNCTIONS = "from pg_proc where proname = any(%(names)s) and prokind = 'f' and probin is null and oid >= 16384"
_DEFINITIONS = f"""
    select relname::text, true, coalesce(pg_get_viewdef(oid, true), ''), '{{}}'::text[],
           case when coalesce(array_to_string(reloptions, ','), '') !~* 'security_invoker=(t|y|on|1)' then relowner end
    {_VIEWS}
    union all
    select proname::text, false, coalesce(nullif(prosrc, ''), pg_get_functiondef(oid)),
           coalesce(proargnames[array_position(proargmodes, 't'):], proargnames[array_position(proargmodes, 'o'):],
                    array[proname::text]),
           case when prosecdef then proowner end
    {_FUNCTIONS}"""


@dataclass(frozen=True)
class Definition:
    """A view or a function."""

    name: str
    is_view: bool
    sql: str
    results: tuple[str, ...]  # the names of a function's columns
    owner: int | None  # the role as which it reads tables, unless that is its caller


def names_in(sql: str) -> list[str]:
    """Return each word that could be the name of an object. A function's text may run SQL that is in quotes."""
    return sorted({*_WORD.findall(sql), *_WORD.findall(sql.lower())})


def named_by(catalog: Catalog, sql: str) -> list[Definition]:
    """Return the views and functions, in any schema, whose names stand in the SQL."""
    names = {"names": names_in(sql)}
    found = catalog.inspect(f"select {_VIEWS} union all select {_FUNCTIONS}", names) and catalog.inspect(
        _DEFINITIONS, names
    )
    return [Definition(name, is_view, text, tuple(results), owner) for name, is_view, text, results, owner in found]


def reached_by(catalog: Catalog, sql: str) -> tuple[Definition, ...]:
    """Return the views and functions that the SQL names, those that they name, and so on."""
    reached: list[Definition] = []
    while sql and (new := [each for each in named_by(catalog, sql) if each not in reached]):
        reached += new
        sql = "\n".join(each.sql for each in new)
    return tuple(reached)
