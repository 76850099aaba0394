"""Learns the secrets that a contract's or a probe's script puts in its own variables, so that they are masked."""

import os
import re
import shlex
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack
from functools import cached_property
from pathlib import Path

from warden.config.redaction import keep_secrets_in_text, keep_secrets_of_plan
from warden.config.secret_values import hints_at_secret
from warden.probes.statuses import Edit, Site

# `_warden_share STATUS NAME... 0: $_` appends those variables to a file, and returns the status. It suits `sh` too.
_START = (
    '_warden_share() { for _warden_name in "$@"; do case $_warden_name in 0:) break;; '
    "*[!A-Za-z0-9_]*) ;; [A-Za-z]*) "
    r"""eval "printf '%s\\0' $_warden_name \"\${$_warden_name-}\"";; esac; done >>FILE || :; return "$1"; }; """
)
_NAME = re.compile(r"\b[A-Za-z]\w*", re.ASCII)
_ASSIGNS = ("", "export", "local", "declare", "typeset", "readonly", "read", "printf")
_LOADS = ("source", ".", "eval")
_LOOP_VARIABLES = ("key", "keys")


class ScriptSecrets:
    """Has a script report the variables that are named like secrets, each time that it may have set one."""

    def __init__(self) -> None:
        self._files = ExitStack()
        self._is_started = False

    def start(self, script: str) -> str:
        """Mask what a script spells out, and return the code that must come before it."""
        keep_secrets_in_text(script)
        if not (_telling_names(script) or re.search(r"source|eval|\.\s|export", script)):
            return ""
        self._is_started = True
        return _START.replace("FILE", shlex.quote(str(self._file)))

    def edits(self, site: Site) -> Iterator[Edit]:
        """Yield the edits after which a command reports the variables that it may have set."""
        command = site.command
        if command.parts or site.pipeline.followed_by == "&":
            return
        is_computed = command.name == "export" and any(word[:1] in "$`" for _, word in command.words)
        if command.name in _LOADS or is_computed:
            names = "$(compgen -v || :)"  # only bash can list its variables
        elif command.name not in _ASSIGNS or not (names := " ".join(_telling_names(site.text))):
            return
        yield command.start, command.start, "{ "
        yield command.end, command.end, f'; {{ _warden_share $? {names} 0: "${{_-}}"; }} 2>/dev/null; }}'

    def close(self) -> None:
        """Mask the secrets that were reported, and remove the file."""
        with self._files:
            fields = os.fsdecode(self._file.read_bytes()).split("\0") if self._is_started else []
            for name, value in dict.fromkeys(zip(fields[::2], fields[1::2], strict=False)):
                if not name.startswith("BASH") and name not in _LOOP_VARIABLES and os.environ.get(name) != value:
                    keep_secrets_of_plan({name: value})

    @cached_property
    def _file(self) -> Path:
        """On Linux the file has no name, so that its content goes when this process does, even by `kill -9`."""
        unnamed = self._files.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
        place = Path(f"/proc/{os.getpid()}/fd/{unnamed.fileno()}")
        if os.access(place, os.W_OK) and os.path.samestat(place.stat(), os.fstat(unnamed.fileno())):
            return place
        return Path(self._files.enter_context(tempfile.NamedTemporaryFile(prefix="warden-variables-")).name)


def _telling_names(text: str) -> list[str]:
    return [name for name in dict.fromkeys(_NAME.findall(text)) if hints_at_secret(name)]
