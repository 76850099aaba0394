"""Follows whether a session through the gateway has asked to see only what a role's policies allow."""

import re
from collections.abc import Callable

_CHANGES_ROLE = re.compile(rb"(?i)^set\s+((local|session)\s+)*(role|authorization)\b|(?P<call>set_config\(\s*'role')")
_SETS_POLICIES = re.compile(rb"(?i)set\s+(?:(?P<local>local)\s+|session\s+)?row_security\b\s*(?:=|to\b)\s*'?(\w+)")
_RESETS_POLICIES = re.compile(rb"(?i)reset\s+(row_security|all)\b")
_TRUE = re.compile(rb"(?i)on|1|y(es?)?|t(r(ue?)?)?")


class PolicyChoice:
    """Policies may filter a session while it acts as a role that it chose, or has set `row_security = on`.

    Args:
        current_role: Asks the server whom the session acts as.
    """

    def __init__(self, current_role: Callable[[], object]) -> None:
        self._current_role = current_role
        self._first_role: object = None  # looked up only in a session that changes it
        # The session's own `row_security`, or None if it has set none: in force, after a commit, and after a rollback.
        self._now: bool | None = None
        self._if_committed: bool | None = None
        self._if_rolled_back: bool | None = None

    def may_filter(self, sql: bytes) -> bool:
        """Return whether policies may hide rows from the statement that is about to run."""
        change = _CHANGES_ROLE.search(sql)
        if change and self._first_role is None:
            self._first_role = self._current_role()
        if self._now is not None:
            return self._now
        if change and change["call"]:  # the same statement may go on to read as that role
            return True
        return self._first_role is not None and self._current_role() != self._first_role

    def succeeded(self, sql: bytes) -> None:
        """Take note of a statement that has run."""
        if setting := _SETS_POLICIES.match(sql):
            self._now = None if setting[2].lower() == b"default" else bool(_TRUE.fullmatch(setting[2]))
            if not setting["local"]:
                self._if_committed = self._now
        elif _RESETS_POLICIES.match(sql):
            self._now = self._if_committed = None

    def transaction_ended(self, *, committed: bool) -> None:
        """Forget what was set only for the transaction, or was rolled back with it."""
        kept = self._if_committed if committed else self._if_rolled_back
        self._now = self._if_committed = self._if_rolled_back = kept
