"""Shares bash's one DEBUG trap among the parts of Warden that must run before each command of a script."""

import shlex

# `set -T` would make a script's own RETURN trap fire in every function that it calls, and so clean up too early.
_SPARE_RETURN_TRAPS = r"case $BASH_COMMAND in trap\ *RETURN* | builtin\ trap\ *RETURN* | trap\ *\ return) set +T;; esac"


def before_each_command(code: str) -> str:
    """Return a line of bash that adds `code` to what runs before each command, in functions and subshells too.

    Its standard error is dropped, which keeps it out of what `set -x` prints.
    """
    return (
        f"[[ ${{_warden_hooks-}} ]] || _warden_hooks={shlex.quote(_SPARE_RETURN_TRAPS)}; "
        f'_warden_hooks={shlex.quote(code)}"; $_warden_hooks"; set -T; trap "{{ $_warden_hooks; }} 2>/dev/null" DEBUG'
    )
