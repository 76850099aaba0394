"""Finds a change to a variable that has no effect, because some code has kept the value that it read before."""

import ast
import dis
import re
from collections.abc import Iterable
from functools import cache
from pathlib import Path
from types import CodeType, FrameType
from typing import Any, NamedTuple

from warden.outcomes import WardenError
from warden.runner.formats.python.variable_reads import VariableRead, current_value

_CHANGES = re.compile(
    r"\b(setenv|delenv|load_dotenv)\(|\bdel \S*environ\[|\.dict\(\s*\S*environ\b"
    r"|\benviron(\[.*\] *\+?=[^=]| *\|=|\.(update|pop|setdefault|clear)\()"
)


def changes_variables_in_functions(plan: Path) -> bool:
    """Return whether a plan's own checks or fixtures change the environment, going by its source."""
    source = plan.read_bytes()
    if not _CHANGES.search(source.decode(errors="replace")):
        return False
    functions = (
        node for node in ast.walk(ast.parse(source)) if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef)
    )
    return any(_CHANGES.search(ast.unparse(function)) for function in functions)


class Keeper(NamedTuple):
    """Code that stores what it reads: a module as it loads, or a function with a cache or a global."""

    name: str
    namespace: dict[str, Any]
    cached: Any = None  # the function, as `functools.cache` has wrapped it
    globals: tuple[str, ...] = ()  # those that the function assigns

    @property
    def still_holds(self) -> bool:
        """Whether nothing has emptied the cache, or set the globals back to None."""
        if self.cached:
            return bool(self.cached.cache_info().currsize)
        return not self.globals or any(self.namespace.get(name) is not None for name in self.globals)


def keeper_of(frames: Iterable[FrameType]) -> Keeper | None:
    """Return the innermost of these frames' code that stores what it reads."""
    for frame in frames:
        code, namespace = frame.f_code, frame.f_globals
        module = str(namespace.get("__name__"))
        if code.co_name == "<module>":
            return Keeper(module, namespace)
        if hasattr(type(function := namespace.get(code.co_qualname)), "cache_info"):
            return Keeper(f"{module}.{code.co_name}()", namespace, cached=function)
        if assigned := _assigned_globals(code):
            return Keeper(f"{module}.{code.co_name}()", namespace, globals=assigned)
    return None


@cache
def _assigned_globals(code: CodeType) -> tuple[str, ...]:
    return tuple(each.argval for each in dis.get_instructions(code) if each.opname == "STORE_GLOBAL")


class _Kept(NamedTuple):
    read: VariableRead
    keeper: Keeper
    changes: dict[str, str | None]  # those that checks had made by then


class KeptValues:
    """What one set of modules has kept, and the changes that the running check has made in vain."""

    def __init__(self) -> None:
        self._kept: dict[tuple[str, str], _Kept] = {}
        self._before: dict[str, str | None] = {}  # the values that the running plan's checks have replaced
        self._unread: dict[str, Keeper] = {}

    def note_read(self, reads: Iterable[VariableRead], keeper: Keeper | None) -> None:
        """Note a look at the environment, and who stores its result."""
        for read in reads:
            self._unread = {name: each for name, each in self._unread.items() if not read.covers(name)}
            if keeper and read.word:  # a copy of the whole environment is most often for a command
                self._kept[keeper.name, read.word] = _Kept(read, keeper, self._changes())

    def note_change(self, name: str, original: str | None, *, is_asked_for: bool) -> None:
        """Note that a variable has just changed during a check.

        Args:
            name: The variable.
            original: Its value at the plan's start.
            is_asked_for: Whether the check relies on the change.
        """
        self._before[name], value = original, current_value(name)
        stale = (
            kept.keeper
            for kept in self._kept.values()
            if kept.read.covers(name) and kept.changes.get(name, original) != value
        )
        if is_asked_for and value != original and (keeper := next(stale, None)):
            self._unread[name] = keeper

    def take_error(self) -> WardenError | None:
        """Return the error for a change since the last call that nothing has read."""
        unread, self._unread = self._unread, {}
        for name, keeper in unread.items():
            if keeper.still_holds:
                return WardenError(
                    f"This check changes {name} to no effect: {keeper.name} read it earlier and kept the old value, "
                    "and nothing has read it since.",
                    remedy=f"Set {name} at the top of a plan of its own, before its imports. Or clear what was kept, "
                    "or take out the change.",
                )
        return None

    def leave_plan(self) -> None:
        """Empty the caches that were filled under a check's change, which must reach no other plan."""
        for key, kept in list(self._kept.items()):
            if kept.keeper.cached and any(map(kept.read.covers, kept.changes)):
                kept.keeper.cached.cache_clear()
                del self._kept[key]
        self._before.clear()
        self._unread.clear()

    def _changes(self) -> dict[str, str | None]:
        return {name: now for name, before in self._before.items() if (now := current_value(name)) != before}
