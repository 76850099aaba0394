"""Digests of the environment variables that a classifier's answers depend on."""

import hashlib
import re
from collections.abc import Iterable, Mapping
from pathlib import Path

from warden.config.credentials import is_credential

NAMES_A_DATABASE = re.compile(r"PG[A-Z]+(_TIMEOUT)?|DATABASE_(READONLY_)?URL")
# Warden, pytest and the shell set these anew for each run. A proxy only carries the request.
_OF_THIS_RUN = re.compile(rf"(WARDEN|PYTEST)_\w+|{NAMES_A_DATABASE.pattern}|(OLD)?PWD|SHLVL|TMPDIR|_|(?i:\w+_proxy)")
# These tell one terminal, login or CI job from the next. They count only if they are read by name.
_OF_THIS_SESSION = re.compile(
    r"(SSH|XDG_SESSION|TERM|ITERM|TMUX|VSCODE|GNOME|KITTY|WEZTERM|KONSOLE|ALACRITTY|DBUS|GITHUB|RUNNER|ACTIONS|CI"
    r"|GITLAB|BUILDKITE|CIRCLE)(_\w+)?|COLORTERM|COLUMNS|LINES|DISPLAY|XAUTHORITY|WINDOW(ID)?|STY|GPG_TTY|HOSTNAME"
    r"|INVOCATION_ID|JOURNAL_STREAM|SYSTEMD_EXEC_PID|SECURITYSESSIONID|MAKE(FLAGS|LEVEL)|MFLAGS|BASH_ENV"
)


def variable_digests(names: Iterable[str], environment: Mapping[str, str], root: Path) -> dict[str, str]:
    """Return a digest for each of these variables that is set, except credentials and those of one run.

    The project's root is taken out of each value, so that the digest is the same in every checkout.
    """
    return {
        f"${name}": hashlib.sha256(ascii(value.replace(str(root), "\0")).encode()).hexdigest()[:16]
        for name in names
        if (value := environment.get(name)) is not None
        and not (_OF_THIS_RUN.fullmatch(name) or is_credential(name, value))
    }


def environment_digests(environment: Mapping[str, str], root: Path) -> dict[str, str]:
    """Return the digests of a whole environment, for a reader that may use any variable in it."""
    return variable_digests((name for name in environment if not _OF_THIS_SESSION.fullmatch(name)), environment, root)
