"""Digests of the environment variables that a classifier's answers depend on."""

import hashlib
import re
from collections.abc import Iterable, Mapping
from pathlib import Path

from warden.config.credentials import is_credential
from warden.postgres.programs import GUARDED_PROGRAMS

_NAMES_A_DATABASE = re.compile(r"PG[A-Z]+(_TIMEOUT)?|DATABASE_(READONLY_)?URL")
# Warden, pytest and the shell set these anew for each run. A proxy only carries the request.
_OF_THIS_RUN = re.compile(
    rf"(WARDEN|PYTEST)_\w+|{_NAMES_A_DATABASE.pattern}|(OLD)?PWD|SHLVL|TMPDIR|BASH_ENV|_|(?i:\w+_proxy)"
)
# These tell one terminal, login or CI job from the next. They count only if they are read by name.
_OF_THIS_SESSION = re.compile(
    r"(SSH|XDG_SESSION|TERM|ITERM|TMUX|VSCODE|GNOME|KITTY|WEZTERM|KONSOLE|ALACRITTY|DBUS|GITHUB|RUNNER|ACTIONS|CI"
    r"|GITLAB|BUILDKITE|CIRCLE)(_\w+)?|COLORTERM|COLUMNS|LINES|DISPLAY|XAUTHORITY|WINDOW(ID)?|STY|GPG_TTY|HOSTNAME"
    r"|INVOCATION_ID|JOURNAL_STREAM|SYSTEMD_EXEC_PID|SECURITYSESSIONID|MAKE(FLAGS|LEVEL)|MFLAGS"
)
_GATEWAY = r"warden-see-DATABASE_READONLY_URL-[0-9a-f]+"  # the folder of a run's sockets
_GUARDS_ON_PATH = re.compile(rf"[^:]*/{GUARDED_PROGRAMS}[^:]*:")
_RANDOM_PASSWORD = 32  # characters, as the throwaway's has


def names_a_database(name: str, environment: Mapping[str, str]) -> bool:
    """Return whether a variable leads to the run's database, by its name or because Warden has redirected it."""
    value = environment.get(name, "")
    return bool(_NAMES_A_DATABASE.fullmatch(name)) or (name != "PATH" and _without_address(value, environment) != value)


def variable_digests(names: Iterable[str], environment: Mapping[str, str], root: Path) -> dict[str, str]:
    """Return a digest for each of these variables that is set, except credentials and those of one run.

    The project's root and the database's address are taken out, so that a digest is the same in each checkout and run.
    """
    digests = {}
    for name in names:
        value = environment.get(name)
        if value is not None and not (_OF_THIS_RUN.fullmatch(name) or is_credential(name, value)):
            value = _GUARDS_ON_PATH.sub("", value) if name == "PATH" else _without_address(value, environment)
            digests[f"${name}"] = hashlib.sha256(ascii(value.replace(str(root), "\0")).encode()).hexdigest()[:16]
    return digests


def _without_address(value: str, environment: Mapping[str, str]) -> str:
    """Return a value without the parts of a database's address that Warden draws anew for each run."""
    password, port = environment.get("PGPASSWORD", ""), environment.get("PGPORT", "")
    if len(password) >= _RANDOM_PASSWORD and port.isdecimal():
        value = re.sub(rf"(^|[:=]){port}(?!\w)", "\\1\0", value.replace(password, "\0"))
    return re.sub(_GATEWAY, "\0", value)


def environment_digests(environment: Mapping[str, str], root: Path) -> dict[str, str]:
    """Return the digests of a whole environment, for a reader that may use any variable in it."""
    return variable_digests((name for name in environment if not _OF_THIS_SESSION.fullmatch(name)), environment, root)
