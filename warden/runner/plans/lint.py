"""Finds code in a plan that looks like a check or an assertion, and would never run as one."""

import ast
import re
from collections import Counter
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

from warden.outcomes import Pending, WardenError

_Function = ast.FunctionDef | ast.AsyncFunctionDef
_Owner = ast.ClassDef | None
_ASSERTING_CALL = re.compile(
    r"assert[_A-Z].*|(check|expect|verify)_.*|raises|warns|at_least|at_most|wait_until|does_not_raise|invariant|fail"
)
# pytest, unittest or Python itself calls these by their names.
_CALLED_BY_NAME = re.compile(r"pytest_.*|(async)?(set_?up|tear_?down)_?(module|function|class|method)?|__.*__", re.I)
_EXPECTS = re.compile(r"[rR]aise|[wW]arns")
_EXPECTS_ERROR = re.compile(r"(\w+\.)?(raises|assertRaises\w*)\((?!.*(AssertionError|Failed))")
_EXPECTED_VALUE = re.compile(r"expected|want|(pytest\.)?approx\(.*")
_ONLY_MARKS = re.compile(r"(\w+\.)*(mark\.|given\b|settings\b|example\b|patch\b|staticmethod|classmethod)")


class Flaw(NamedTuple):
    """A mistake in a plan's source, and its line."""

    error: WardenError
    line: int


def find_flaws(module: ast.Module) -> dict[str, Flaw]:
    """Slips that a check's other assertions would hide, by the qualified name of the function that has them."""
    return dict(_flaws(module.body, ""))


def defined_checks(body: list[ast.stmt], prefix: str = "") -> Iterator[tuple[str, int]]:
    """The qualified name and line of each function that is named like a check, and is no fixture or inner helper."""
    for node in body:
        if isinstance(node, _Function) and node.name.startswith("test_"):
            if not any("fixture" in ast.unparse(decorator) for decorator in node.decorator_list):
                yield prefix + node.name, node.lineno
            if nested := list(defined_checks(node.body)):
                names = _mentions(node)
                yield from ((f"{node.name}.{name}", line) for name, line in nested if name.split(".")[0] not in names)
        elif isinstance(node, ast.ClassDef):
            yield from defined_checks(node.body, f"{node.name}.")
        else:
            yield from defined_checks(_inner_statements(node), prefix)


def uncalled_functions(module: ast.Module) -> dict[str, Flaw]:
    """By name, the functions that assert, and that neither pytest nor the plan calls, such as `tset_x`."""
    candidates = list(_other_functions(module.body, None))
    if not candidates:
        return {}
    mentioned = _mentions(ast.Module([each for each in module.body if not _runs_as_script(each)], []))
    mentioned["main"] += any(map(_runs_as_script, module.body))  # the plan is a script too
    asserting = {function.name for function, _ in candidates if _asserts(function, set())}
    return {
        function.name: _uncalled(function)
        for function, owner in candidates
        if mentioned[function.name] == _mentions(function)[function.name]
        and (owner is None or _holds_checks(owner) or not mentioned[owner.name])
        and _asserts(function, asserting)
    }


def _runs_as_script(statement: ast.stmt) -> bool:
    return isinstance(statement, ast.If) and ast.unparse(statement.test) == "__name__ == '__main__'"


def _uncalled(function: _Function) -> Flaw:
    remedy = "Start its name with test_, call it from a check, or delete it."
    return Flaw(WardenError(f"{function.name} asserts, and nothing calls it.", remedy=remedy), function.lineno)


def _other_functions(body: list[ast.stmt], owner: _Owner) -> Iterator[tuple[_Function, _Owner]]:
    """Those that are not checks, and that no decorator may have registered elsewhere, each with its class."""
    for node in body:
        if isinstance(node, _Function):
            is_check = node.name.startswith("test_") or (node.name.startswith("test") and node.col_offset == 0)
            is_check = is_check or (node.name.startswith("test") and owner is not None and _holds_checks(owner))
            plain = all(_ONLY_MARKS.match(ast.unparse(decorator)) for decorator in node.decorator_list)
            if plain and not is_check and not _CALLED_BY_NAME.fullmatch(node.name):
                yield node, owner
            yield from _other_functions(node.body, None)
        elif isinstance(node, ast.ClassDef):
            yield from _other_functions(node.body, node)
        else:
            yield from _other_functions(_inner_statements(node), owner)


def _holds_checks(owner: ast.ClassDef) -> bool:
    return owner.name.startswith("Test") or any(ast.unparse(base).endswith("TestCase") for base in owner.bases)


def _mentions(tree: ast.AST) -> Counter[object]:
    """How often each name is used: as a variable, as an attribute, or in quotes."""
    fields = {ast.Name: "id", ast.Attribute: "attr", ast.Constant: "value"}
    return Counter(getattr(node, fields[type(node)]) for node in ast.walk(tree) if type(node) in fields)


def _asserts(function: _Function, asserting: set[str]) -> bool:
    if sorted(function.name.lower().partition("_")[0]) == sorted("test"):  # tset_x or Test_x, whatever it calls
        return True
    if any(argument.arg in ("db", "http") for argument in function.args.args):
        return True
    for node in ast.walk(function):
        match node:
            case ast.Assert():
                return True
            case ast.Call(func=ast.Attribute(value=ast.Name(id="code" | "command"), attr="file" | "run")):
                return True
            case ast.Call(func=ast.Name(id=name) | ast.Attribute(attr=name)):
                if name in asserting or _ASSERTING_CALL.fullmatch(name):
                    return True
    return False


def _inner_statements(node: ast.AST) -> list[ast.stmt]:
    """Those directly within an `if`, a loop, a `with`, a `try` or a `match`."""
    inner: list[ast.stmt] = []
    for child in ast.iter_child_nodes(node):
        if isinstance(child, ast.stmt):
            inner.append(child)
        elif isinstance(child, ast.ExceptHandler | ast.match_case):
            inner += child.body
    return inner


def _flaws(body: list[ast.stmt], prefix: str) -> Iterator[tuple[str, Flaw]]:
    first_lines: dict[str, int] = {}
    for node in body:
        if not isinstance(node, _Function | ast.ClassDef):
            continue
        name = prefix + node.name
        if isinstance(node, ast.ClassDef):
            yield from _flaws(node.body, f"{name}.")
        elif flaw := _function_flaw(node):
            yield name, flaw
        if (first := first_lines.setdefault(name, node.lineno)) != node.lineno:
            hidden = WardenError(f"{name} is also defined at line {first}, and that one never runs. Rename one.")
            yield name, Flaw(hidden, node.lineno)


def _function_flaw(function: _Function) -> Flaw | None:
    lines = [line for line in function.body if not isinstance(line, ast.Pass)]
    if lines and all(isinstance(line, ast.Expr) and isinstance(line.value, ast.Constant) for line in lines):
        return Flaw(Pending("This check has no body yet."), function.lineno)
    for first, second in pairwise(function.body):
        if isinstance(first, ast.Return):
            return Flaw(
                WardenError(f"Line {second.lineno} never runs. Take out the `return` before it."), second.lineno
            )
    for statement in _statements(function.body):
        if isinstance(statement, ast.Expr) and (problem := _dropped(statement.value)):
            return Flaw(WardenError(f"Line {statement.lineno} checks nothing: {problem}."), statement.lineno)
        if _has_value_for_message(statement):
            problem = "compares nothing with the value after its comma, which is only a message. Write =="
            return Flaw(WardenError(f"Line {statement.lineno} {problem}."), statement.lineno)
        if (name := _compared_into(statement)) and _mentions(function)[name] == 1:
            problem = f"checks nothing: {name} is never read. Assert it"
            return Flaw(WardenError(f"Line {statement.lineno} {problem}."), statement.lineno)
        if isinstance(statement, ast.With | ast.AsyncWith) and _ends_unreached(statement):
            problem = "never runs, as the block has raised before it. Move it out of the `with` block"
            return Flaw(WardenError(f"Line {statement.body[-1].lineno} {problem}."), statement.body[-1].lineno)
    return None


def _has_value_for_message(statement: ast.stmt) -> bool:
    """Whether an assertion has a comma where it was meant to compare, as in `assert total, 42`."""
    match statement:
        case ast.Assert(test, ast.expr() as message) | ast.Expr(
            ast.Call(ast.Attribute(attr="assertTrue"), [test, message])
        ):
            if isinstance(message, ast.Constant):
                return type(message.value) in (int, float, bool)
            is_value = isinstance(message, ast.Compare) or _EXPECTED_VALUE.fullmatch(ast.unparse(message))
            return bool(is_value) and not isinstance(test, ast.Compare | ast.BoolOp | ast.UnaryOp)
    return False


def _compared_into(statement: ast.stmt) -> str:
    """The variable in which a statement keeps the result of a comparison."""
    match statement:
        case ast.Assign([ast.Name(name)], ast.Compare() | ast.Call(ast.Name("all" | "any"))) if name[0] != "_":
            return name
    return ""


def _ends_unreached(block: ast.With | ast.AsyncWith) -> bool:
    """Whether a block of `pytest.raises` makes the call that is to raise, and then asserts."""
    expects_error = _EXPECTS_ERROR.match(ast.unparse(block.items[0].context_expr))
    match block.body:
        case [*earlier, last] if expects_error and re.match(r"assert (?!False|0)|self\.assert", ast.unparse(last)):
            return any(isinstance(each, ast.Expr) and isinstance(each.value, ast.Call | ast.Await) for each in earlier)
    return False


def _statements(body: list[ast.stmt]) -> Iterator[ast.stmt]:
    """Yield statements at any depth, but not under `try` or `pytest.raises`, where they may be there only to raise."""
    for statement in body:
        yield statement
        if isinstance(statement, ast.For | ast.AsyncFor | ast.While | ast.If):
            yield from _statements(statement.body + statement.orelse)
        elif isinstance(statement, ast.With | ast.AsyncWith) and not _EXPECTS.search(ast.unparse(statement.items[0])):
            yield from _statements(statement.body)


def _dropped(value: ast.expr) -> str | None:
    """What is wrong with an expression whose value is thrown away."""
    match value:
        case ast.Compare() | ast.UnaryOp(ast.Not()):
            return "the comparison's result is dropped. Put `assert` before it"
        case ast.BoolOp(values=[*_, last]):
            return _dropped(last)
        case ast.Tuple(elts=[ast.Compare() as first, *_]) | ast.ListComp(elt=ast.Compare() as first):
            return _dropped(first)
        case ast.GeneratorExp() | ast.Lambda() | ast.Call(func=ast.Name("map" | "filter")):
            return "what is inside it never runs. Write a `for` loop, or call it"
        case ast.Call(func=ast.Attribute(value=ast.Name("pytest"), attr="raises" | "warns"), args=[_]):
            return "it is never entered. Use it in a `with` statement"
        case ast.Call(func=ast.Name(name)) if re.fullmatch(r"([A-Z]\w*)?(Error|Exception)", name):
            return "the exception is never raised. Put `raise` before it"
        case ast.Call(func=ast.Attribute(value=ast.Name("re"), attr="search" | "match" | "fullmatch")):
            return "the match is dropped. Put `assert` before it"
        case ast.Call(
            func=ast.Attribute(attr="called_once" | "called_with" | "called_once_with" | "not_called" as name)
        ):
            return f"a mock makes up .{name}. Write .assert_{name}"
        case ast.Attribute(attr=name):
            return f"it stops at .{name}. End it with a call to an assertion"
        case ast.Call(func=ast.Attribute(attr="judge"), args=[ast.Constant(str() as bar)]) if "=" in bar:
            return "the verdict is dropped. Put `assert` before it"
    return None
