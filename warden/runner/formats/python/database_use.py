"""Tells from a plan's imports and fixtures whether it can read a database.

Only files are consulted. What is loaded or connected at the moment would depend on the plans that ran before.
"""

import ast
import re
import sys
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cache
from importlib.util import find_spec
from pathlib import Path

import pytest

from warden.core.source_text import literals_in, syntax_of
from warden.runner.execution.output import is_library

# Drivers and the libraries built on them, by the names of their modules and distributions
_DRIVERS = re.compile(
    r"(?i)(psycopg|asyncpg|aiopg|pg8000|pgdb|sqlalchemy|sqlmodel|django|peewee|tortoise|pony|piccolo|databases|prisma"
    r"|supabase|postgrest|connectorx|adbc|pyodbc|sqlite3|aiosqlite|pymysql|mysql(db|client)?|pymongo)(?![a-z])"
)
_NAMES_A_DATABASE = re.compile(r"DATABASE_(READONLY_)?URL|postgres(ql)?(\+\w+)?://|\bpsql\b")
# pandas and Polars load the driver themselves, and the others start a program.
_READS_ROWS = ("read_sql", "read_database", "popen", "create_subprocess_")
_FIXTURES = {"db", "command", "service"}  # a program that a plan starts is given the database's address
_STARTS_PROGRAMS = {"subprocess", "sh", "plumbum", "pexpect"}
_HARNESS = ("warden", "pytest", "_pytest")


def uses_database(plan: Path, checks: Iterable[pytest.Item]) -> bool:
    """Return whether a plan takes `db` or starts a program, or whether its code or its fixtures reach a driver.

    Args:
        plan: The plan's file.
        checks: All of its checks, whether or not they are selected.
    """
    files, packages = {str(plan)}, set[str]()
    for check in checks:
        if not isinstance(check, pytest.Function):
            continue
        if _FIXTURES.intersection(check.fixturenames):
            return True
        for definitions in check._fixtureinfo.name2fixturedefs.values():
            for code, function in ((getattr(each.func, "__code__", None), each.func) for each in definitions):
                if code and not is_library(code.co_filename):
                    files.add(code.co_filename)
                else:
                    packages.add(str(function.__module__).partition(".")[0])
    waiting = list(files)
    while waiting:
        if _mentions_a_database(file := waiting.pop()):
            return True
        for module in _imported_by(file):
            packages.add(module.partition(".")[0])
            found = set(_project_files(module, file)) - files
            files |= found
            waiting += found
    if packages & _STARTS_PROGRAMS:
        return True
    packages -= {"", *_HARNESS}
    return any(map(_DRIVERS.match, packages)) or any(map(_requires_a_driver, packages - sys.stdlib_module_names))


def _mentions_a_database(file: str) -> bool:
    """Whether code names an address or psql, with which it can read rows through a tool that is not known here."""
    names = (getattr(node, "attr", "") or getattr(node, "id", "") for node in ast.walk(syntax_of(file)))
    texts = (literal for literal in literals_in(file) if isinstance(literal, str))
    return any(name.startswith(_READS_ROWS) for name in names) or any(map(_NAMES_A_DATABASE.search, texts))


def _imported_by(file: str) -> Iterator[str]:
    """Yield each name that may be a module which the file imports, anywhere. A relative one starts with its dots."""
    for node in ast.walk(syntax_of(file)):
        match node:
            case ast.Import(names):
                yield from (alias.name for alias in names)
            case ast.ImportFrom(module, names, level):
                yield from ("." * level + ".".join(filter(None, [module, alias.name])) for alias in names)
            case ast.Call(
                ast.Name("import_module" | "__import__") | ast.Attribute(attr="import_module" | "importorskip"),
                [ast.Constant(str() as name), *_],
            ):
                yield name


def _project_files(module: str, importer: str) -> Iterator[str]:
    """Yield the project's files that an import runs, without running any."""
    parts = module.lstrip(".").split(".")
    if level := len(module) - len(module.lstrip(".")):
        folders = list(Path(importer).parents[level - 1 : level])
    else:
        folders = [place.parent for place in _places_of(parts[0]) if not is_library(f"{place}/")]
        folders.append(Path(importer).parent)
    for folder in folders:
        for depth in range(1, len(parts) + 1):
            path = folder.joinpath(*parts[:depth])
            yield from (str(file) for file in (Path(f"{path}.py"), path / "__init__.py") if file.is_file())


def _places_of(package: str) -> list[Path]:
    """Where a top-level module's file is, or a package's folders."""
    with suppress(ImportError, ValueError):
        if spec := find_spec(package):
            places = spec.submodule_search_locations or ([spec.origin] if spec.has_location and spec.origin else [])
            return [*map(Path, places)]
    return []


@cache
def _requires_a_driver(package: str) -> bool:
    """Whether an installed package needs a driver, as the project's own application may."""
    from importlib.metadata import distributions

    for place in _places_of(package):
        if not is_library(str(place)):
            continue
        for distribution in distributions(path=[str(place.parent)]):
            if re.search(rf"(?m)^{re.escape(place.name)}[/,]", distribution.read_text("RECORD") or ""):
                return any(_DRIVERS.match(each) and "extra" not in each for each in distribution.requires or [])
    return False
