"""Shares bash's one DEBUG trap among the parts of Warden that must run before each command of a script."""

import shlex

# `set -T` would make a script's own RETURN trap fire in every function that it calls, and so clean up too early.
_SPARE_RETURN_TRAPS = "[[ $BASH_COMMAND != trap*RETURN ]] || set +T"


def before_each_command(code: str) -> str:
    """Return one line of bash that makes `code` run before each later command, in functions and subshells too.

    It runs ahead of any code that was added earlier, and so sees `PIPESTATUS` as the script left it.
    """
    return (
        f"[[ ${{_warden_hooks-}} ]] || _warden_hooks={shlex.quote(_SPARE_RETURN_TRAPS)}; "
        f'_warden_hooks={shlex.quote(code)}"; $_warden_hooks"; set -T; trap "$_warden_hooks" DEBUG'
    )
