"""Functions, procedures and aggregates."""

import re
from dataclasses import dataclass

from warden.postgres.catalog.names import Named
from warden.postgres.catalog.records import Catalog, read_records
from warden.postgres.catalog.types import type_oid
from warden.postgres.script import tokens

_SIGNATURE = re.compile(r'((?:"[^"]*"|[^"(])+)\((.*)\)\s*', re.DOTALL)


@dataclass(slots=True)
class Routine:
    """A function, a procedure or an aggregate."""

    oid: int
    label: str
    kind: str  # "function", "procedure", "aggregate" or "window"
    argument_types: list[int]  # those that a call passes
    optional_arguments: int  # how many of the last ones have defaults
    result: str | None  # such as "SETOF text"
    result_type: int
    returns_set: bool
    language: str
    volatility: str  # "immutable", "stable" or "volatile"
    is_strict: bool
    is_security_definer: bool
    settings: list[str]  # such as 'search_path=""'
    definition: str


_ROUTINES = """
    select oid, oid::regprocedure::text,
           case prokind when 'p' then 'procedure' when 'a' then 'aggregate' when 'w' then 'window' else 'function' end,
           array(select unnest(proargtypes)), pronargdefaults, pg_get_function_result(oid), prorettype, proretset,
           (select lanname from pg_language where oid = prolang),
           case provolatile when 'i' then 'immutable' when 's' then 'stable' else 'volatile' end,
           proisstrict, prosecdef, coalesce(proconfig, '{}'),
           case when prokind <> 'a' then pg_get_functiondef(oid) else (
               select concat('sfunc = ', aggtransfn, ', stype = ', aggtranstype::regtype,
                             ', finalfunc = ' || nullif(aggfinalfn::text, '-'), ', initcond = ' || agginitval)
               from pg_aggregate where aggfnoid = p.oid) end
    from pg_proc p where oid = any(%s)"""


def routines(catalog: Catalog, oids: list[int]) -> list[Routine]:
    """Read the functions, procedures and aggregates with these oids."""
    return read_records(catalog, Routine, _ROUTINES, oids)


def split_signature(signature: str) -> tuple[str, list[str] | None]:
    """The name in "add(int, int)" and the types of its arguments. A bare name has None for them.

    Example:
        >>> split_signature("app.total(numeric(9, 2), text[])")
        ('app.total', ['numeric(9, 2)', 'text[]'])
    """
    if not (match := _SIGNATURE.fullmatch(signature)):
        return signature, None
    arguments, start, depth = [], 0, 0
    for token in tokens(match[2]):
        depth += {"(": 1, ")": -1}.get(token[0], 0)
        if token[0] == "," and not depth:
            arguments.append(match[2][start : token.start()].strip())
            start = token.end()
    last = match[2][start:].strip()
    return match[1], [*arguments, last] if arguments or last else []


def near_arguments(catalog: Catalog, functions: list[Named], arguments: list[str] | None) -> list[Named]:
    """Those of the functions that these types may stand for: a call may leave out defaults, and "f()" often means f."""
    if not arguments:
        return functions
    wanted = [type_oid(catalog, argument) for argument in arguments]
    oids = {
        each.oid
        for each in routines(catalog, [each.oid for each in functions])
        if each.argument_types[: len(wanted)] == wanted
        and len(each.argument_types) - len(wanted) <= each.optional_arguments
    }
    return [each for each in functions if each.oid in oids]


def with_arguments(catalog: Catalog, functions: list[Named], arguments: list[str] | None) -> list[Named]:
    """Those of the functions that take these types. None keeps them all."""
    if arguments is None:
        return functions
    wanted = [type_oid(catalog, argument) for argument in arguments]
    oids = {each.oid for each in routines(catalog, [each.oid for each in functions]) if each.argument_types == wanted}
    return [each for each in functions if each.oid in oids]
