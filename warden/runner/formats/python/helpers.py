"""Tells the project's helpers, whose assertions are a check's, from its application, whose assertions are not.

An application asserts on its way to an answer or to other work, which says nothing of whether that is right. A helper
is called for its assertions: they are the last thing that it does, or its name says so.
"""

import ast
import dis
import re
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from types import CodeType, FrameType
from typing import Literal

from warden.runner.execution.output import is_library
from warden.runner.formats.python.instrument import CHECKING_NAME, fails

_TEST_CODE = re.compile(r"(^|/)(tests?/|conftest\.py$|test_\w*\.py$|\w*_test\.py$)")
# An application may be kept in lib/, and may have a module of helpers in its package.
_HELPER_MODULE = re.compile(r"(^\.warden|^(lib/)?(\w+_)?helpers?|(^|[/_])(asserts|assertions|testing))(/|\.py$)")
_CALLED_BY_PYTHON = re.compile(r"__(?!call__|a?exit__)\w+__")  # such as a constructor
_ASSERTING_CALL = re.compile(r"\b(assert\w+|raises|warns)$")
_CLOSING_CALL = re.compile(r"print|observe|_?log\w*\.\w+|.*\.(close|rollback|clear|unlink|cleanup)", re.IGNORECASE)
_AWAITING = ("SEND", "YIELD_VALUE", "RESUME", "JUMP_BACKWARD_NO_INTERRUPT", "END_SEND")

_Result = Literal["none", "argument", "answer", "generator"]
_Definition = ast.FunctionDef | ast.AsyncFunctionDef


@dataclass(frozen=True)
class _FunctionShape:
    """What a function's source says of it."""

    is_named_check: bool
    is_wrapper: bool  # a decorator's, which only passes the call on
    ends_by_asserting: bool
    last_lines: frozenset[int]  # of the statements with which it can end, which may call a helper
    result: _Result


@cache
def is_test_code(file_name: str, root: Path, plans: Path) -> bool:
    """Return whether a file is in the plans folder, or among the project's own tests."""
    return file_name.startswith(f"{plans}/") or bool(_TEST_CODE.search(_within(root, file_name)))


def is_helping(frame: FrameType, root: Path) -> bool:
    """Return whether what one of the project's functions is now doing, or calling, is a helper's assertion."""
    code = frame.f_code
    if code.co_name.lstrip("_").startswith(("<", "assert")):  # a comprehension goes by its function
        return True
    if (functions := _functions(code.co_filename, root)) is None:
        return True
    function = functions.get(code.co_firstlineno)
    if function is None or _CALLED_BY_PYTHON.fullmatch(code.co_name):
        return False
    if function.is_wrapper:
        return True
    ends_here = function.ends_by_asserting or frame.f_lineno in function.last_lines
    match function.result:
        case "none":
            return (function.is_named_check or ends_here) and not _is_framework(frame.f_back)
        case "argument":
            return ends_here and (function.is_named_check or _drops_answer(frame.f_back))
        case "answer":
            return function.ends_by_asserting and function.is_named_check
        case "generator":  # as under `contextmanager`
            return function.ends_by_asserting


def _within(root: Path, file_name: str) -> str:
    """The folders above the project say nothing about a file."""
    return file_name.removeprefix(f"{root}/") if file_name.startswith(f"{root}/") else Path(file_name).name


def _package(frame: FrameType) -> str:
    return str(frame.f_globals.get("__name__")).partition(".")[0]


def _is_framework(caller: FrameType | None) -> bool:
    """Whether the caller is an installed library, which calls the application's commands and handlers."""
    return bool(caller and is_library(caller.f_code.co_filename) and _package(caller) not in sys.stdlib_module_names)


def _drops_answer(caller: FrameType | None) -> bool:
    """Whether the project's code throws away the result of the call that this frame is making."""
    while caller:
        following = _next_instruction(caller.f_code, caller.f_lasti)
        if following != "RETURN_VALUE" and _package(caller) != "asyncio":  # these only hand the result on
            return following == "POP_TOP" and not is_library(caller.f_code.co_filename)
        caller = caller.f_back
    return False


@cache
def _next_instruction(code: CodeType, offset: int) -> str:
    later = (each.opname for each in dis.get_instructions(code) if each.offset > offset)
    return next((name for name in later if name not in _AWAITING), "")


@cache
def _functions(file_name: str, root: Path) -> dict[int, _FunctionShape] | None:
    """A module's functions, each by its first line. None if the whole module is a helper."""
    if _HELPER_MODULE.search(_within(root, file_name)):
        return None
    try:
        nodes = list(ast.walk(ast.parse(Path(file_name).read_bytes())))
    except (OSError, SyntaxError, ValueError):
        return {}
    if any(map(_imports_pytest, nodes)):
        return None
    functions = (node for node in nodes if isinstance(node, _Definition))
    return {min(part.lineno for part in (node, *node.decorator_list)): _shape(node) for node in functions}


def _shape(function: _Definition) -> _FunctionShape:
    endings = list(_endings(function.body))
    calls = [each for each in endings if isinstance(each, ast.Expr | ast.Return)]
    return _FunctionShape(
        is_named_check=bool(CHECKING_NAME.match(function.name)),
        is_wrapper=bool(function.col_offset and function.args.vararg and not function.args.args),
        ends_by_asserting=any(map(_asserts, endings)),
        last_lines=frozenset(line for each in calls for line in range(each.lineno, (each.end_lineno or 0) + 1)),
        result=_result(function),
    )


def _result(function: _Definition) -> _Result:
    """Say what a function gives back. `True`, which it could only ever give, is as good as nothing."""
    own = list(_own_nodes(function))
    if any(isinstance(node, ast.Yield | ast.YieldFrom) for node in own):
        return "generator"
    returned = {ast.unparse(node.value) for node in own if isinstance(node, ast.Return) and node.value} - {
        "None",
        "True",
    }
    arguments = {each.arg for each in ast.walk(function.args) if isinstance(each, ast.arg)}
    roots = {re.split(r"[.\[)]", text.removeprefix("len("))[0] for text in returned}
    return "none" if not roots else "argument" if roots <= arguments else "answer"


def _imports_pytest(node: ast.AST) -> bool:
    if isinstance(node, ast.Import):
        return any(alias.name == "pytest" for alias in node.names)
    return isinstance(node, ast.ImportFrom) and node.module == "pytest"


def _endings(body: list[ast.stmt]) -> Iterator[ast.stmt]:
    """The statements with which a block's work can end."""
    if last := next((each for each in reversed(body) if not _only_closes(each)), None):
        yield last
        inner = [getattr(last, part, []) for part in ("body", "orelse", "finalbody")]
        for block in [*inner, *(case.body for case in getattr(last, "cases", []))]:
            yield from _endings(block)


def _only_closes(statement: ast.stmt) -> bool:
    """Whether a statement only reports, tidies up, or hands back what was checked, or its size, or a part of it."""
    match statement:
        case ast.Expr(ast.Call(func=function) | ast.Await(ast.Call(func=function))):
            return bool(_CLOSING_CALL.fullmatch(ast.unparse(function)))
        case ast.Return(ast.Call(func=ast.Name("len"))):
            return True
        case ast.Return(None | ast.Constant(None | True) | ast.Name() | ast.Attribute() | ast.Subscript()):
            return True
    return False


def _asserts(statement: ast.stmt) -> bool:
    match statement:
        case ast.Expr(ast.Call(func=function)) | ast.With(items=[ast.withitem(ast.Call(func=function)), *_]):
            return bool(_ASSERTING_CALL.search(ast.unparse(function)))
    return isinstance(statement, ast.Assert) or fails(statement)


def _own_nodes(node: ast.AST) -> Iterator[ast.AST]:
    """All that is within a function, outside the functions that it defines."""
    for child in ast.iter_child_nodes(node):
        if not isinstance(child, _Definition | ast.Lambda):
            yield child
            yield from _own_nodes(child)
