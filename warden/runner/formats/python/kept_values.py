"""Finds a change to a variable that has no effect, because some code has kept the value that it read before."""

import dis
from collections.abc import Collection, Iterable
from functools import cache
from types import CodeType, FrameType
from typing import Any, NamedTuple

from warden.outcomes import WardenError
from warden.runner.formats.python.variable_reads import VariableRead, current_value


class Author(NamedTuple):
    """The code that has changed a variable for a check's sake."""

    name: str  # as a message starts
    outlasts_plan: bool = False  # as a session fixture does


class Keeper(NamedTuple):
    """Code that stores what it reads: a module as it loads, or a function with a cache or a global."""

    name: str
    namespace: dict[str, Any]
    cached: Any = None  # the function, as `functools.cache` has wrapped it
    globals: tuple[str, ...] = ()  # those that the function assigns
    unset: tuple[str, ...] = ()  # those of them that were None when it read

    @property
    def still_holds(self) -> bool:
        """Whether nothing has emptied the cache, or set the globals back to None."""
        if self.cached:
            return bool(self.cached.cache_info().currsize)
        return not self.globals or any(self.namespace.get(name) is not None for name in self.globals)

    def empty(self) -> None:
        """Make a function read again when it is next called."""
        if self.cached:
            self.cached.cache_clear()
        self.namespace.update(dict.fromkeys(self.unset))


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
            unset = tuple(name for name in assigned if namespace.get(name, False) is None)
            return Keeper(f"{module}.{code.co_name}()", namespace, globals=assigned, unset=unset)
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
        self._temporary: set[str] = set()  # those of their variables that later plans must not see
        self._unread: dict[str, tuple[Author, Keeper]] = {}

    def note_read(self, reads: Iterable[VariableRead], keeper: Keeper | None) -> None:
        """Note a look at the environment, and who stores its result."""
        for read in reads:
            self._unread = {name: each for name, each in self._unread.items() if not read.covers(name)}
            if keeper and read.word:  # a copy of the whole environment is most often for a command
                self._kept[keeper.name, read.word] = _Kept(read, keeper, self._changes())

    def note_change(self, name: str, original: str | None, author: Author | None) -> None:
        """Note that a variable has just changed during a check.

        Args:
            name: The variable.
            original: Its value at the plan's start.
            author: Who changed it, if the check relies on the change.
        """
        self._before[name], value = original, current_value(name)
        if author is None or value == original:
            return
        if not author.outlasts_plan:
            self._temporary.add(name)
        stale = (
            kept.keeper
            for kept in self._kept.values()
            if kept.read.covers(name) and kept.changes.get(name, original) != value
        )
        if keeper := next(stale, None):
            self._unread[name] = author, keeper

    def adopt(self, owner: "KeptValues", namespace: dict[str, Any]) -> None:
        """Take in what a borrowed module, which has these globals, kept in the set that loaded it."""
        self._kept = {key: kept for key, kept in owner._kept.items() if kept.keeper.namespace is namespace} | self._kept

    def take_error(self, patched: Collection[str]) -> WardenError | None:
        """Return the error for a change since the last call that nothing has read.

        Args:
            patched: The attributes that the check has replaced. One that is named like a variable is its kept value.
        """
        unread, self._unread = self._unread, {}
        for name, (author, keeper) in unread.items():
            is_patched = any(f"_{name}".lower().endswith(f"_{each.lstrip('_')}".lower()) for each in patched)
            if keeper.still_holds and not is_patched:
                return WardenError(
                    f"{author.name} changes {name} to no effect: {keeper.name} read it earlier and kept the old "
                    "value, and nothing has read it since.",
                    remedy=f"Set {name} at the top of a plan of its own, before its imports. Or clear or patch what "
                    "was kept, or take out the change.",
                )
        return None

    def leave_plan(self) -> None:
        """Empty the caches and globals that were filled under a check's change, which must reach no other plan."""
        for key, kept in list(self._kept.items()):
            can_empty = kept.keeper.cached or kept.keeper.unset
            if can_empty and any(map(kept.read.covers, self._temporary.intersection(kept.changes))):
                kept.keeper.empty()
                del self._kept[key]
        self._before.clear()
        self._temporary.clear()
        self._unread.clear()

    def _changes(self) -> dict[str, str | None]:
        return {name: now for name, before in self._before.items() if (now := current_value(name)) != before}
