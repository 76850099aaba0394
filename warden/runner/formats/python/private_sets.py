"""Decides from a plan's source whether it needs a set of the project's modules that no other plan uses."""

import ast
import inspect
import re

import pytest

from warden.runner.formats.python.module_sets import is_projects

_CHANGES = re.compile(
    r"\b(setenv|delenv|load_dotenv)\(|\bdel \S*environ\[|\.dict\(\s*\S*environ\b"
    r"|\benviron(\[.*\] *\+?=[^=]| *\|=|\.(update|pop|setdefault|clear)\()"
)
_THEN_IMPORTS = re.compile(rf"(?s)({_CHANGES.pattern}).*(\bimport |\b(import_module|reload)\()")


def needs_private_set(plan: pytest.Module) -> bool:
    """Return whether a plan's own checks or fixtures change a variable, which its modules may then keep.

    Such a set runs the session fixtures again, which few that seed data or start a server allow, and it lacks what
    hooks did as the run began. So a plan that has either goes without, unless it imports a module after the change.
    """
    source = plan.path.read_bytes()
    if not _CHANGES.search(source.decode(errors="replace")):
        return False
    nodes = list(ast.walk(ast.parse(source)))
    functions = [ast.unparse(node) for node in nodes if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef)]
    if any(map(_THEN_IMPORTS.search, functions)):
        return True
    return any(map(_CHANGES.search, functions)) and not (_has_set_up_hook(plan) or _uses_session_fixture(plan, nodes))


def _has_set_up_hook(plan: pytest.Module) -> bool:
    conftests = plan.config.pluginmanager._getconftestmodules(plan.path.parent)
    return any(vars(each).keys() & {"pytest_configure", "pytest_sessionstart"} for each in conftests)


def _uses_session_fixture(plan: pytest.Module, nodes: list[ast.AST]) -> bool:
    """Whether the plan leads to one of the project's. Any string may name a fixture, as in `getfixturevalue`."""
    manager = plan.session._fixturemanager
    waiting: list[object] = [*manager._getautousenames(plan)]
    waiting += [node.arg for node in nodes if isinstance(node, ast.arg)]
    waiting += [node.value for node in nodes if isinstance(node, ast.Constant)]
    seen = set()
    while waiting:
        if isinstance(name := waiting.pop(), str) and name not in seen:
            seen.add(name)
            for fixture in manager.getfixturedefs(name, plan) or ():
                code = getattr(inspect.unwrap(fixture.func), "__code__", None)
                if code and fixture.scope in ("session", "package") and is_projects(code.co_filename):
                    return True
                waiting += [*fixture.argnames, *(code.co_consts if code else ())]
    return False
