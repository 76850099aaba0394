"""What is written out in a source file, and so is in the repository already and may stand in a report."""

import ast
import linecache
from functools import cache


@cache
def source_of(file: str) -> str:
    """Return a file's text, which is empty if the file can't be read."""
    return "".join(linecache.getlines(file))


@cache
def syntax_of(file: str) -> ast.Module:
    """Return a file's syntax tree, which is empty if the file can't be read as Python."""
    try:
        return ast.parse(source_of(file))
    except (SyntaxError, ValueError, RecursionError):
        return ast.Module([], [])


@cache
def literals_in(file: str) -> frozenset[object]:
    """Return the texts and numbers that are written out in a file."""
    literals: set[object] = set()
    for node in ast.walk(syntax_of(file)):
        match node:
            case ast.Constant(value) | ast.keyword(arg=value):
                literals.add(value)
            case ast.UnaryOp(ast.USub(), ast.Constant(int() | float() as number)):
                literals.add(-number)
    return frozenset(literals)


@cache
def assert_at(file: str, line: int) -> ast.Assert | None:
    """Return the `assert` statement that covers a line of a file, if one does."""
    statements = (node for node in ast.walk(syntax_of(file)) if isinstance(node, ast.Assert))
    return next((node for node in statements if node.lineno <= line <= (node.end_lineno or 0)), None)
