"""Finds the assertions that rest on nothing but constants and searches.

A search is a loop, a comprehension or a reduction that tests items, as `[row for row in rows if row.late]` does. If it
meets no items, its result was fixed before the check ran, and asserting that result is no more evidence than
`assert True`. Values are followed through a function's variables, and out of the functions of the same file.
"""

import ast
import re
from collections.abc import Iterator

_Scope = ast.FunctionDef | ast.AsyncFunctionDef
_Comprehension = ast.ListComp | ast.SetComp | ast.DictComp | ast.GeneratorExp
_Basis = frozenset[ast.AST]  # the searches behind a value. A constant has none, and any other value has no basis
_Variables = dict[str, _Basis]

OF_A_FOLDER = "folder "  # starts the name of a search for files
_CONSTANT: _Basis = frozenset()
_LIMIT: _Basis = frozenset([ast.AST()])  # such as MOST_LATE or len(rows): evidence, except as the bar for a search
_RESULT = "return"  # stands for what a function gives back
_BUILT_INS = {"len", "sum", "any", "bool", "list", "set", "tuple", "dict", "sorted", "next", "max", "min"}
# To have logged, sent or called nothing is a finding.
_CAPTURES = {"caplog", "recwarn", "capsys", "capfd", "outbox", "call_args_list", "await_args_list", "mock_calls"}
_TESTS = ast.Compare | ast.BoolOp | ast.IfExp
_ORDERS = ast.Lt | ast.LtE | ast.Gt | ast.GtE
_ON_ONE_VALUE = re.compile(r"assert(True|False|Is(Not)?None)")  # unittest's
_ON_TWO_VALUES = re.compile(r"assert(\w*Equal|Is(Not)?|(Not)?In|Greater|Less)")


class Searches:
    """What each test in a module rests on. Make it before the tree is changed."""

    def __init__(self, tree: ast.Module) -> None:
        self.bases: dict[ast.AST, _Basis] = {}  # by `assert`, `if`, `for` or unittest's call
        self._results: _Variables = {}
        functions = [node for node in ast.walk(tree) if isinstance(node, _Scope)]
        for function in sorted(functions, key=lambda each: each.name.startswith("test")):
            self._shared = set(_shared_names(function))
            self._captured = set(_CAPTURES)
            self._mutable: set[str] = set()
            variables = self._follow(function.body, {_RESULT: _CONSTANT})
            if function.col_offset == 0 and not function.decorator_list and _has_search(variables.get(_RESULT)):
                self._results[function.name] = variables[_RESULT]

    def _follow(self, block: list[ast.stmt], known: _Variables) -> _Variables:
        """Note the tests in a block, and return what is known of the variables after it."""
        for statement in block:
            if (test := _test_of(statement)) and (basis := self._decided(test, known)) is not None:
                self.bases[statement.value if isinstance(statement, ast.Expr) else statement] = basis
            known = self._after(statement, known)
        return known

    def _after(self, statement: ast.stmt, known: _Variables) -> _Variables:
        searched = {name: basis for name, basis in known.items() if _has_search(basis)}
        changed = set(_changed_names(statement))
        if mutable := self._mutable.difference(searched):
            changed |= mutable & _names(statement)  # whatever is given an empty list may fill it
        kept = {name: basis for name, basis in known.items() if name not in changed}
        added = None  # what the statement adds to the variables that it changes
        match statement:
            case ast.Assign([ast.Name(name)], value) | ast.AnnAssign(ast.Name(name), _, ast.expr() as value):
                if isinstance(value, ast.Attribute | _Comprehension) and self._is_captured(value):
                    self._captured.add(name)
                if name not in self._shared and (basis := self._basis(value, kept | searched)) is not None:
                    kept[name] = basis
                    self._mutable |= set() if isinstance(value, ast.Constant) else {name}
            case ast.AugAssign(value=value) | ast.Return(ast.expr() as value):
                added = self._decided(value, kept | searched)
            case ast.For(iter=items, orelse=[]) | ast.AsyncFor(iter=items, orelse=[]) if _tests_items(statement):
                self._follow(statement.body, kept)
                added = self._search(statement, items, known)
            case ast.With(managers, body) | ast.AsyncWith(managers, body):
                for each in managers:
                    if each.optional_vars and "catch_warnings" in ast.unparse(each.context_expr):
                        self._captured |= _names(each.optional_vars)
                given = set().union(*map(_names, managers))
                inside = self._follow(body, {name: basis for name, basis in known.items() if name not in given})
                kept |= {name: basis for name, basis in inside.items() if _has_search(basis)}  # it may end early
            case _:
                for block in _blocks(statement):
                    self._follow(block, kept)
        return kept if added is None else kept | {name: known[name] | added for name in changed & known.keys()}

    def _decided(self, test: ast.expr, known: _Variables) -> _Basis | None:
        basis = self._basis(test, known)
        return None if basis is None or basis == _LIMIT else basis - _LIMIT

    def _basis(self, value: ast.expr, known: _Variables) -> _Basis | None:
        if is_stated(value):
            return _CONSTANT
        match value:
            case ast.Name(name):
                return known.get(name, _LIMIT if name.isupper() else None)
            case ast.Compare(first, [ast.Eq()], [second]) if _are_one_variable(first, second):
                return _CONSTANT
            case ast.Compare(ast.Call(ast.Name("len")), [ast.GtE()], [ast.Constant(0)]):
                return _CONSTANT
            case ast.Compare(
                ast.Call(ast.Attribute(ast.Name("db" | "tx"), "rows")), [ast.IsNot()], [ast.Constant(None)]
            ):
                return _CONSTANT
            case ast.Compare(first, [ast.Eq()], [second]) if counted := _counted_for_repeats(first, second):
                return frozenset([counted])
            case ast.Compare(first, operators, others):
                bases = [self._basis(side, known) for side in (first, *others)]
                if isinstance(operators[0], _ORDERS):
                    bases = [_LIMIT if basis is None else basis for basis in bases]
                return _joined(bases)
            case ast.BoolOp() | ast.BinOp(op=ast.Add()):
                parts = (part for part in ast.iter_child_nodes(value) if isinstance(part, ast.expr))
                return _joined([self._decided(part, known) for part in parts])
            case ast.BinOp(first, _, second):
                return _joined([self._basis(first, known), self._basis(second, known)])
            case ast.UnaryOp(operand=part) | ast.Await(part) | ast.Attribute(part, "empty" | "size"):
                return self._basis(part, known)
            case ast.Attribute(attr="is_unique") | ast.Subscript(slice=ast.Compare() | ast.BinOp(op=ast.BitAnd())):
                return frozenset([value])
            case ast.Subscript(slice=ast.BinOp(op=ast.BitOr()) | ast.UnaryOp(ast.Invert()) | ast.Call(ast.Attribute())):
                return frozenset([value])  # rows picked by a mask
            case ast.Call():
                return self._of_call(value, known)
            case _ if isinstance(value, _Comprehension):
                first_loop, *inner = value.generators
                item = value.value if isinstance(value, ast.DictComp) else value.elt
                if inner or first_loop.ifs or isinstance(item, _TESTS):
                    return self._search(first_loop, first_loop.iter, known)
                return basis if _has_search(basis := self._basis(first_loop.iter, known)) else None
        return None

    def _of_call(self, call: ast.Call, known: _Variables) -> _Basis | None:
        match call.func, call.args:
            case _, [ast.Starred(), *_]:
                return None
            case _ if lists_a_folder(call):
                return frozenset([call])
            case ast.Attribute(ast.Constant(str()), "join"), [items]:
                return basis if _has_search(basis := self._basis(items, known)) else None
            case ast.Name("all" | "any" as name), [items] if name == "all" or _tests_each(items):
                return None if self._is_captured(items) else frozenset([call])
            case ast.Name("list" | "set" | "dict"), [] if not call.keywords:
                return _CONSTANT
            case ast.Name(name), [first, *_] if name in _BUILT_INS:
                basis = None if is_stated(first) else self._basis(first, known)
                return _LIMIT if basis is None and name == "len" else basis
            case ast.Name(name), _:
                return self._results.get(name)
            case (
                (ast.Attribute(array, "all" | "any"), [])
                | (ast.Attribute(ast.Compare() | ast.Call() as array, "sum"), [])
                | (ast.Attribute(ast.Name("np" | "numpy" | "torch"), "all" | "any"), [array])
                | (ast.Attribute(ast.Name("np" | "numpy"), "allclose"), [array, ast.Constant()])
            ):
                return basis if _has_search(basis := self._basis(array, known)) else frozenset([call])
        return None

    def _search(self, loop: ast.AST, items: ast.expr, known: _Variables) -> _Basis | None:
        """A search among the finds of another is one search in two steps."""
        earlier = (search for search in self._basis(items, known) or () if not lists_a_folder(search))
        return None if self._is_captured(items) else frozenset([loop, *earlier])

    def _is_captured(self, items: ast.expr) -> bool:
        return any(getattr(node, "id", getattr(node, "attr", "")) in self._captured for node in ast.walk(items))


def is_stated(node: ast.expr) -> bool:
    """Return whether a value is written out in the source."""
    match node:
        case ast.Call(func=ast.Name("approx") | ast.Attribute(attr="approx"), args=[expected, *_]):
            return is_stated(expected)
    return not any(isinstance(part, ast.Name) for part in ast.walk(node))


def lists_a_folder(node: ast.AST) -> bool:
    """Return whether a node is a call that finds no files, and raises nothing, if its folder is not there."""
    match node:
        case ast.Call(ast.Attribute(attr="glob" | "rglob" | "iglob" | "walk") | ast.Name("glob" | "iglob")):
            return True
    return False


def _test_of(statement: ast.stmt) -> ast.expr | None:
    match statement:
        case ast.Assert(test) | ast.If(test) | ast.For(iter=test, body=[_], orelse=[]):
            return test
        case ast.Expr(ast.Call(ast.Attribute(attr=name), [test, *_])) if _ON_ONE_VALUE.fullmatch(name):
            return test
        case ast.Expr(ast.Call(ast.Attribute(attr=name), [first, second, *_])) if _ON_TWO_VALUES.fullmatch(name):
            return ast.Compare(first, [ast.Eq() if name.endswith("Equal") else ast.Is()], [second])
    return None


def _joined(bases: list[_Basis | None]) -> _Basis | None:
    return None if None in bases else _CONSTANT.union(*filter(None, bases))


def _has_search(basis: _Basis | None) -> bool:
    return bool(basis and basis != _LIMIT)


def _tests_each(items: ast.expr) -> bool:
    """Whether a comprehension's items are tests, and not the offenders that it picks out."""
    return isinstance(items, ast.GeneratorExp | ast.ListComp) and not isinstance(items.elt, ast.Name | ast.Constant)


def _tests_items(loop: ast.stmt) -> bool:
    """Whether a loop does more than copy its items, which may be offenders that a query has found."""
    deciding = _TESTS | ast.If | ast.Try | ast.AugAssign | ast.comprehension
    return any(isinstance(node, deciding) or getattr(node, "attr", "") == "extend" for node in ast.walk(loop))


def _are_one_variable(first: ast.expr, second: ast.expr) -> bool:
    computed = ast.Call | ast.Await | ast.comprehension
    return ast.dump(first) == ast.dump(second) and not any(isinstance(node, computed) for node in ast.walk(first))


def _counted_for_repeats(first: ast.expr, second: ast.expr) -> ast.Call | None:
    """The call of `set` in `len(ids) == len(set(ids))`."""
    for one, other in ((first, second), (second, first)):
        match one, other:
            case ast.Call(ast.Name("len"), [items]), ast.Call(ast.Name("len"), [ast.Call(ast.Name("set")) as distinct]):
                return distinct if [*map(ast.dump, distinct.args)] == [ast.dump(items)] else None
    return None


def _names(tree: ast.AST) -> set[str]:
    return {node.id for node in ast.walk(tree) if isinstance(node, ast.Name)}


def _shared_names(function: _Scope) -> Iterator[str]:
    """The variables that other code can change at any time."""
    for node in ast.walk(function):
        if isinstance(node, ast.Global | ast.Nonlocal):
            yield from node.names
        elif isinstance(node, _Scope | ast.Lambda) and node is not function:
            yield from _names(node)


def _changed_names(statement: ast.stmt) -> Iterator[str]:
    for node in ast.walk(statement):
        match node:
            case ast.Name(name, ast.Store()) | ast.Subscript(ast.Name(name), _, ast.Store()):
                yield name
            case ast.Call(ast.Attribute(ast.Name(name), "append" | "extend" | "add" | "update" | "insert")):
                yield name
            case ast.MatchAs(name=str(name)) | ast.alias(asname=str(name)) | ast.alias(name):
                yield name
            case ast.Return() | ast.Yield() | ast.YieldFrom():
                yield _RESULT


def _blocks(statement: ast.stmt) -> list[list[ast.stmt]]:
    """Those that run as part of a statement."""
    if isinstance(statement, _Scope | ast.ClassDef):
        return []
    branches = [*getattr(statement, "handlers", []), *getattr(statement, "cases", [])]
    return [getattr(statement, name, []) for name in ("body", "orelse", "finalbody")] + [each.body for each in branches]
