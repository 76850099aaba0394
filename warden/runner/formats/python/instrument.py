"""Rewrites a module's syntax tree, so that each assertion reports to `watch` as it runs.

`assert a == b` becomes `assert tested(site, left(a) == right(b))`. No value is evaluated twice and no variable is
added, so the code behaves as it did.
"""

import ast
import re
from typing import Any

from _pytest.assertion.rewrite import AssertionRewriter

from warden.runner.formats.python.searches import OF_A_FOLDER, Searches, is_stated, lists_a_folder

CHECKING_NAME = re.compile(r"_*(assert|check|expect|verify|validate|ensure|require|must|should)")
_VERDICT_NAME = re.compile(r"_*(assert|check|expect|verify|validate)_")
_WATCH, _WATCH_BLOCKS = "@warden", "@warden_blocks"  # no program can use these names
_ASSERTING_CALL = re.compile(r"assert(_|[A-Z])")
_ASSERTING_BLOCK = re.compile(r"(\w+\.)*(django_)?assert_(?!raises)\w+\(")
_NOT_ASSERTIONS = ("assert_type", "assert_never")  # these are for type checkers
_EXPECTING_CALLS = ("raises", "warns", "deprecated_call")
_PREDICATES = {
    *("all", "any", "isinstance", "issubclass", "hasattr", "isclose", "allclose", "array_equal", "equals", "exists"),
    *("is_file", "is_dir", "isfile", "isdir", "startswith", "endswith", "issubset", "issuperset", "isdisjoint"),
}
_CATCHES_ANYTHING = re.compile(r"\b(Exception|BaseException|AssertionError)\b")
_OPERATORS = {
    ast.Eq: "==",
    ast.NotEq: "!=",
    ast.Lt: "<",
    ast.LtE: "<=",
    ast.Gt: ">",
    ast.GtE: ">=",
    ast.Is: "is",
    ast.IsNot: "is not",
    ast.In: "in",
    ast.NotIn: "not in",
}


def instrument(tree: ast.Module, source: bytes, path: str, *, explain: bool, config: Any = None) -> None:
    """Change a tree in place.

    Args:
        tree: The parsed module.
        source: Its text.
        path: Its file.
        explain: Whether a failed `assert` shows its values, as in a test module. Otherwise its message is Python's.
        config: pytest's configuration, if there is one yet.
    """
    instrumenter = _Instrumenter(tree, path, is_test_code=explain)
    instrumenter.visit(tree)
    for search, name in instrumenter.searches.items():
        _watch_search(search, name)
    start = 0 if ast.get_docstring(tree) is None else 1
    while start < len(tree.body) and getattr(tree.body[start], "module", "") == "__future__":
        start += 1
    modules = [ast.alias(f"{__package__}.watch", _WATCH), ast.alias(f"{__package__}.watch_blocks", _WATCH_BLOCKS)]
    tree.body.insert(start, ast.Import(modules))
    ast.fix_missing_locations(tree)
    if explain:
        _Explainer(path, config, source).run(tree)
        ast.fix_missing_locations(tree)


class _Explainer(AssertionRewriter):
    """pytest's own rewriting, whose explanations leave out the calls that were added here."""

    def visit_Call(self, call: ast.Call) -> tuple[ast.Name, str]:
        match call.func:
            case ast.Attribute(value=ast.Name(id=name)) if name == _WATCH:
                result, explanation = self.visit(call.args[-1])
                return self.assign(
                    ast.copy_location(ast.Call(call.func, [*call.args[:-1], result], []), call)
                ), explanation
        return super().visit_Call(call)


class _Instrumenter(ast.NodeTransformer):
    def __init__(self, tree: ast.Module, path: str, *, is_test_code: bool) -> None:
        self.searches: dict[ast.AST, str] = {}  # those that an assertion rests on, each with a name
        self._bases = Searches(tree).bases
        self._path = path
        imports = (node for node in tree.body if isinstance(node, ast.ImportFrom))
        self._aliases = {alias.asname: alias.name for node in imports for alias in node.names if alias.asname}
        self._defined = {node.name for node in tree.body if isinstance(node, ast.FunctionDef)}
        self._is_test_code = is_test_code
        self._function: ast.FunctionDef | ast.AsyncFunctionDef | None = None

    def _basis(self, test: ast.AST) -> tuple[str, ...] | None:
        """The names of the searches that a test rests on, or None if it rests on more than those and constants."""
        if (basis := self._bases.get(test)) is None:
            return None
        return tuple(map(self._name, basis))

    def _name(self, search: ast.AST) -> str:
        kind = OF_A_FOLDER if lists_a_folder(search) else ""
        return self.searches.setdefault(search, f"{kind}{len(self.searches)}:{self._path}")

    def visit_Assert(self, node: ast.Assert) -> ast.stmt:
        text, test = f"assert {ast.unparse(node.test)}", node.test
        literal, operator, stated = _literal_in(test), "", (False, False)
        if isinstance(test, ast.Compare) and len(test.ops) == 1:
            operator, stated = _OPERATORS[type(test.ops[0])], (is_stated(test.left), is_stated(test.comparators[0]))
            test.left, test.comparators = _watched("left", test.left), [_watched("right", test.comparators[0])]
        test = _with_operands_watched(test, text)
        if isinstance(test, ast.UnaryOp) and isinstance(test.op, ast.Not):
            test.operand = _watched("negated", test.operand)
        node.test = _watched("tested", test, (text, operator, *stated, literal, self._basis(node)))
        # The exception tells later which frame caught it.
        handler = ast.ExceptHandler(ast.Name("AssertionError", ast.Load()), None, [_told("raised"), ast.Raise()])
        return ast.copy_location(ast.Try([node], [handler], [], []), node)

    def visit_If(self, node: ast.If) -> ast.AST:
        text = f"not ({ast.unparse(node.test)})" if fails(node.body[-1]) else ""
        if not text and node.orelse:
            node.body[:0] = self._avoided(node.orelse[-1], node)
        self.generic_visit(node)
        if text:
            node.test = _watched("guarded", node.test, text, self._basis(node))
        return node

    def visit_Match(self, node: ast.Match) -> ast.AST:
        for case in node.cases[:-1]:
            case.body[:0] = self._avoided(node.cases[-1].body[-1])
        return self.generic_visit(node)

    def visit_Try(self, node: ast.Try) -> ast.AST:
        for handler in node.handlers:
            handler.body[:0] = avoided = self._avoided((node.orelse or node.body)[-1])
            if avoided and _catches_anything(handler):
                handler.body.insert(0, _told("watch_blocks.expected", "except Exception"))
        last = next((each for each in reversed(node.body) if isinstance(each, ast.Assert) and not fails(each)), None)
        if last and self._is_test_code:
            site = ast.copy_location(ast.Constant(f"assert {ast.unparse(last.test)}"), last)
            node.body.insert(node.body.index(last) + 1, ast.Expr(_watched("watch_blocks.reached", site)))
            for handler in filter(_catches_anything, node.handlers):
                handler.body.insert(0, ast.Expr(_watched("watch_blocks.skipped", site)))
        return self.generic_visit(node)

    def visit_For(self, node: ast.For | ast.While) -> list[ast.AST]:
        after = self._avoided((node.orelse or node.body)[-1], node)
        return [self.generic_visit(node), *after]

    def visit_While(self, node: ast.While) -> list[ast.AST]:
        return self.visit_For(node)

    def visit_FunctionDef(self, node: ast.FunctionDef | ast.AsyncFunctionDef) -> ast.AST:
        outer = self._function, self._aliases
        self._function, self._aliases = node, dict(self._aliases)
        self.generic_visit(node)
        self._function, self._aliases = outer
        return node

    def visit_Assign(self, node: ast.Assign) -> ast.AST:
        match node:
            case ast.Assign([ast.Name(alias)], ast.Attribute(attr=name)) if _ASSERTING_CALL.match(name):
                self._aliases[alias] = name  # as in `eq = self.assertEqual`
        return self.generic_visit(node)

    def visit_AsyncFunctionDef(self, node: ast.AsyncFunctionDef) -> ast.AST:
        return self.visit_FunctionDef(node)

    def visit_Return(self, node: ast.Return) -> list[ast.AST]:
        return [*(self._avoided(self._function.body[-1]) if self._function else []), self.generic_visit(node)]

    def _avoided(self, ending: ast.stmt, test: ast.stmt | None = None) -> list[ast.stmt]:
        """If a block ends by failing, a statement that records an assertion for having steered clear of that.

        An application ends a block in that way to say that it can't be reached, which shows nothing.
        """
        is_check = self._is_test_code or (self._function and CHECKING_NAME.match(self._function.name))
        if not (is_check and fails(ending)):
            return []
        text, basis = f"never reaches {ast.unparse(ending)}", self._basis(test) if test else None
        held = _watched("guarded", ast.copy_location(ast.Constant(False), ending), text, basis)
        return [ast.copy_location(ast.Expr(held), ending)]

    def visit_Expr(self, node: ast.Expr) -> ast.AST:
        match node.value:
            case ast.Call(func=ast.Attribute(value=ast.Name("db" | "tx"), attr="value")):
                node.value = _watched("dropped", node.value, ast.unparse(node.value))
            case ast.Call(func=ast.Name(name) | ast.Attribute(attr=name)) if name in _PREDICATES or (
                _VERDICT_NAME.match(name)
                and (name in self._defined or (self._function and self._function.body[-1] is node))
            ):
                node.value = _watched("dropped_test", node.value, ast.unparse(node.value))
        return self.generic_visit(node)

    def visit_Call(self, node: ast.Call) -> ast.expr:
        name = node.func.attr if isinstance(node.func, ast.Attribute) else getattr(node.func, "id", "")
        name = self._aliases.get(name, name)
        if name in ("enter_context", "enterContext") and len(node.args) == 1 and isinstance(node.args[0], ast.Call):
            text = ast.unparse(node.args[0])
            self.generic_visit(node)
            node.args = [_watched("watch_blocks.entering", node.args[0], text, False)]
            return node
        asserts = _ASSERTING_CALL.match(name) and name not in _NOT_ASSERTIONS
        if not asserts and not (name in _EXPECTING_CALLS and len(node.args) > (name != "deprecated_call")):
            return self.generic_visit(node)  # type: ignore[return-value]
        text = ast.unparse(node)
        literal = _literal_in(node.args[0]) if name == "assertTrue" and node.args else ""
        site = text, name, *[*map(is_stated, node.args), False, False][:2], literal, self._basis(node)
        self.generic_visit(node)
        if name == "assertTrue" and node.args:
            node.args[0] = _with_operands_watched(node.args[0], text)
        node.func = _watched("calling", node.func, site)
        return node

    def visit_ExceptHandler(self, node: ast.ExceptHandler) -> ast.AST:
        self.generic_visit(node)
        if _catches_anything(node):
            node.body.insert(0, _told("watch_blocks.caught"))
        return node

    def visit_With(self, node: ast.With) -> ast.stmt:
        texts = [ast.unparse(item.context_expr) for item in node.items]
        last = node.body[-1]
        is_call = isinstance(getattr(last, "value", None), ast.Call | ast.Await)
        must_run = texts[-1].endswith("does_not_raise()")
        calls = [
            (each, ast.unparse(each.value.func))
            for each in (ast.walk(node) if must_run else ())
            if isinstance(each, ast.Expr) and isinstance(each.value, ast.Call)
        ]
        self.generic_visit(node)
        if must_run:
            for statement, function in calls:
                statement.value = _watched("watch_blocks.finished", statement.value, function)
            if all(map(_does_nothing, node.body)):
                node.body.append(_told("watch_blocks.empty_block"))
            elif isinstance(last, ast.For) and node.body == [last]:
                node.body.append(_told("watch_blocks.empty_block", self._name(last)))
            elif isinstance(last, ast.Expr):
                last.value = _watched("watch_blocks.unstarted", last.value, is_call)
        items, node.items = node.items, []
        for item, text in zip(items, texts, strict=True):
            if is_surrounded := bool(_ASSERTING_BLOCK.match(text)):  # pandas's looks at the frame that calls it
                node.items.append(
                    ast.withitem(ast.copy_location(_told("watch_blocks.Around", text).value, item.context_expr))
                )
            item.context_expr = _watched("watch_blocks.entering", item.context_expr, text, is_surrounded)
            node.items.append(item)
        return node


def fails(statement: ast.stmt) -> bool:
    """Return whether a statement fails the check, so that an `if` which leads to it is an assertion."""
    match statement:
        case ast.Expr(ast.Call(func=ast.Attribute(value=ast.Name("pytest" | "warden" | "self"), attr="fail"))):
            return True
        case ast.Raise(exc=ast.Name("AssertionError") | ast.Call(func=ast.Name("AssertionError"))):
            return True
        case ast.Assert(test=ast.Constant(False | 0)):
            return True
    return False


def _catches_anything(handler: ast.ExceptHandler) -> bool:
    return handler.type is None or bool(_CATCHES_ANYTHING.search(ast.unparse(handler.type)))


def _does_nothing(statement: ast.stmt) -> bool:
    match statement:
        case ast.Pass() | ast.Expr(ast.Constant()):
            return True
    return False


def _watch_search(search: ast.AST, name: str) -> None:
    """Have a search report that it has met an item."""
    met = _told("met", name)
    match search:
        case ast.For() | ast.AsyncFor():
            search.body.insert(0, met)
        case ast.comprehension():
            search.ifs.insert(0, met.value)
        case ast.Call() if name.startswith(OF_A_FOLDER):
            search.func = _watched("listing", search.func, name)
        case ast.Call(ast.Name(), [items]):
            search.args = [_watched("iterated", items, name)]
        case ast.Call(args=[array, *_]):
            search.args[0] = _watched("reduced", array, name)
        case (
            ast.Call(ast.Attribute() as part)
            | ast.Subscript(ast.Attribute(attr="loc") as part)
            | (ast.Attribute() | ast.Subscript() as part)
        ):
            part.value = _watched("reduced", part.value, name)


def _callee(function: str) -> ast.expr:
    """One of `watch`'s functions, or one of `watch_blocks`'s if the name says so."""
    module, _, name = function.rpartition(".")
    return ast.Attribute(ast.Name(_WATCH_BLOCKS if module else _WATCH, ast.Load()), name, ast.Load())


def _told(function: str, *site: Any) -> ast.Expr:
    """A statement that calls a watching function."""
    return ast.Expr(ast.Call(_callee(function), [*map(ast.Constant, site)], []))


def _watched(function: str, value: ast.expr, *site: Any) -> ast.expr:
    """A call of a watching function, which takes the value last."""
    return ast.copy_location(ast.Call(_callee(function), [*map(ast.Constant, site), value], []), value)


def _with_operands_watched(test: ast.expr, text: str) -> ast.expr:
    """Watch the parts whose truth decides the whole: those of `and`, `or`, `all` and `any`."""
    match test:
        case ast.BoolOp():
            guards = [_is_guard(part, test.values[after:]) for after, part in enumerate(test.values, 1)]
            test.values = [
                _watched("operand", _with_operands_watched(part, text), text, is_guard and isinstance(test.op, ast.And))
                for part, is_guard in zip(test.values, guards, strict=True)
            ]
        case ast.Call(func=ast.Name("bool"), args=[part]) if not isinstance(part, ast.Starred):
            test.args = [_watched("operand", part, text, False)]
        case ast.Call(func=ast.Name("all" | "any"), args=[items], keywords=[]) if not isinstance(items, ast.Starred):
            test.args = [_watched("each", items, text)]
    return test


def _is_guard(operand: ast.expr, later: list[ast.expr]) -> bool:
    """Whether later operands use this one's value, as in `user and user.name == "ann"`."""
    source = ast.unparse(operand.target if isinstance(operand, ast.NamedExpr) else operand)
    parts = (part for each in later for part in ast.walk(each))
    return any(isinstance(part, ast.Name | type(operand)) and ast.unparse(part) == source for part in parts)


def _literal_in(test: ast.expr) -> str:
    """Why the test, or a part that can decide it, is always true as it is written."""
    match test:
        case ast.BoolOp(ast.Or(), [ast.Compare(comparators=[first]), *others]) if any(
            _is_alternative(other, first) for other in others
        ):
            return "an `or` with a constant. Write `value in (first, second)`"
        case ast.BoolOp(
            ast.Or(), [ast.Compare(first, [ast.NotEq()], [one]), ast.Compare(second, [ast.NotEq()], [other])]
        ) if ast.dump(first) == ast.dump(second) and is_stated(one) and is_stated(other):
            return "an `or` of two `!=`. Write `value not in (first, second)`"
        case ast.Call(ast.Name("type" | "str" | "len" as name), [ast.Compare()]):
            return f"the {name}() of a comparison. Move the closing bracket"
        case ast.Call(ast.Name("Path")):
            return "a path, even if nothing is there. Add .exists()"
        case ast.BoolOp():
            return next(filter(None, map(_literal_in, test.values)), "")
        case ast.Tuple(elts=items) | ast.List(elts=items) | ast.Set(elts=items):
            if any(not isinstance(item, ast.Starred) for item in items):
                return (
                    f"a {type(test).__name__.lower()}. Write `assert condition, message` with no brackets around them"
                )
        case ast.Attribute(value=ast.Call(func=ast.Attribute(attr="judge")), attr="outcome"):
            return "a word, even for a failure. Assert the verdict itself"
        case ast.Dict(keys=keys) if any(keys):
            return "a dictionary. Compare it with something"
        case ast.Constant(str() | bytes() as text) if text:
            return "a text. Write the condition first: `assert condition, message`"
        case ast.JoinedStr():
            return next(filter(None, map(_literal_in, test.values)), "")
    return ""


def _is_alternative(operand: ast.expr, compared: ast.expr) -> bool:
    """Whether an operand was meant to be compared too, as in `code == 200 or 201` or `x == Kind.A or Kind.B`."""
    match operand, compared:
        case ast.Constant(value), _:
            return bool(value)
        case ast.Attribute(value=owner, attr=name), ast.Attribute(value=other):
            return name.isupper() and ast.dump(owner) == ast.dump(other)
    return False
