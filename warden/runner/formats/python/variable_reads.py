"""Works out which environment variables a piece of the project's code may read."""

import ast
import os
import re
import sys
from collections.abc import Iterable, Iterator
from functools import cache
from pathlib import Path
from types import FrameType

from warden.runner.execution.output import is_library
from warden.runner.plan_environment import steers_connections

VariableChanges = dict[str, str | None]  # None for a variable that is not set
DATABASE_VARIABLES = {"DATABASE_URL", "PGDATABASE"}  # those that differ for a plan with a database of its own
ANY = ""  # the word that every name contains
_READERS = {"environ", "environb", "getenv", "expandvars"}
_NAMED_READ = re.compile(r"""\b(?:environ(?:\.get)?|getenv)[(\[]'\w+'[,)\]]""")
_READ = re.compile(rf"\b({'|'.join(_READERS)})\b")


def current_value(name: str) -> str | None:
    """Return a variable's value, unseen by the hooks that note reads."""
    environ = os.environ
    value = environ._data.get(environ.encodekey(name))  # type: ignore[attr-defined]
    return None if value is None else environ.decodevalue(value)


def current_names() -> list[str]:
    """Return the variables that are set and may differ between plans, unseen by the hooks that note reads."""
    names = map(os.environ.decodekey, list(os.environ._data))  # type: ignore[attr-defined]
    return [name for name in names if may_differ(name)]


def is_plans_own(name: str) -> bool:
    """Return whether a plan may set this variable. It may not choose where it connects."""
    return not steers_connections(name) and name != "PYTEST_CURRENT_TEST"


def may_differ(name: str) -> bool:
    """Return whether two plans may have different settings in this variable."""
    return is_plans_own(name) or name in DATABASE_VARIABLES


def matching(names: Iterable[str], words: Iterable[str]) -> set[str]:
    """Return the names that contain one of the words, which allows for a prefix as in `APP_MODEL`."""
    lowered = [word.lower() for word in words]
    return {name for name in names if any(word in name.lower() for word in lowered)} if lowered else set()


def words_scanned_for() -> set[str]:
    """Return words for the variables that the caller, which is going through all of `os.environ`, may use."""
    frame: FrameType | None = sys._getframe(1)
    while frame and frame.f_code.co_name != "<module>":
        module = str(frame.f_globals.get("__name__"))
        if module == "urllib.request":
            return {"proxy"}
        if module.startswith("pydantic_settings.") and (settings := frame.f_locals.get("settings_cls")):
            fields = settings.model_fields.items()
            aliases = (re.findall(r"'(.+?)'", repr(field.validation_alias)) for _, field in fields)
            return {name for name, _ in fields}.union(*aliases)
        frame = frame.f_back
    return {ANY}


@cache
def words_read_later(file: str) -> frozenset[str]:
    """Return words for the variables that a module's functions and settings classes may read after it has loaded."""
    try:
        return frozenset(_words(ast.parse(Path(file).read_bytes())))
    except (OSError, SyntaxError, ValueError, RecursionError):
        return frozenset([ANY])


def _words(tree: ast.Module) -> Iterator[str]:
    for node in ast.walk(tree):
        is_settings = isinstance(node, ast.ClassDef) and any("Settings" in ast.unparse(base) for base in node.bases)
        if not (is_settings or isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda)):
            continue
        inner = list(ast.walk(node))
        reads = any(getattr(each, "attr", getattr(each, "id", "")) in _READERS for each in inner)
        if reads and _READ.search(_NAMED_READ.sub("", ast.unparse(node))):
            yield ANY
        for each in inner:
            if is_settings and isinstance(each, ast.AnnAssign):
                yield ast.unparse(each.target)
            elif isinstance(each, ast.Constant) and isinstance(text := each.value, str):
                may_be_name = is_settings or text.isupper()  # as in decouple's config("MODEL")
                if may_be_name and text.isidentifier() and len(text) > 2:
                    yield text
        if reads:
            yield from (read.split("'")[1] for read in _NAMED_READ.findall(ast.unparse(node)))


def is_project_reading() -> bool:
    """Return whether a variable is being read for one of the project's modules, which may then keep its value.

    dotenv looks at every variable and keeps none, as do some libraries while they load.
    """
    frame: FrameType | None = sys._getframe(1)
    while frame and frame.f_globals.get("__package__") != "dotenv":
        if frame.f_code.co_name == "<module>":
            return not is_library(frame.f_code.co_filename)
        frame = frame.f_back
    return False


def apply_changes(changes: VariableChanges) -> None:
    """Set or remove each of these variables."""
    for name, value in changes.items():
        if value is None:
            os.environ.pop(name, None)
        else:
            os.environ[name] = value
