"""Shares bash's one DEBUG trap among the parts of Warden that must run before each command of a script."""

import shlex

# `set -T` would make a script's own RETURN trap fire in every function that it calls, and so clean up too early.
_SPARE_RETURN_TRAPS = r"case $BASH_COMMAND in trap\ *RETURN* | builtin\ trap\ *RETURN* | trap\ *\ return) set +T;; esac"
# The trap's output is dropped, which keeps it out of what `set -x` prints. BASH_XTRACEFD moves that to another file.
_SET_TRAP = (
    "_warden_trap() { _warden_fd=${BASH_XTRACEFD-}; local fd=${_warden_fd//[!0-9]}; "
    r"""trap "{ _warden_hook \"\$_\"; } ${fd:+$fd>/dev/null} 2>/dev/null" DEBUG; }"""
)
_FOLLOW_TRACES = '[[ ${BASH_XTRACEFD-} == "${_warden_fd-}" ]] || _warden_trap'


def before_each_command(code: str) -> str:
    """Return a line of bash that adds `code` to what runs before each command, in functions and subshells too.

    The code becomes part of a function, so that bash parses it only once. The trap passes `$_` to that function, which
    leaves `$_` as it was.
    """
    own = shlex.quote(f"{_SPARE_RETURN_TRAPS}; {_FOLLOW_TRACES}")  # `case` is not last, as its trace isn't flushed
    return (
        f'[[ ${{_warden_hooks-}} ]] || _warden_hooks={own}; _warden_hooks={shlex.quote(code)}"; $_warden_hooks"; '
        f'eval "_warden_hook() {{ $_warden_hooks; }}"; {_SET_TRAP}; set -T; _warden_trap'
    )
