"""Learns the secrets that a bash script puts in its variables or hands to a program, so that they are masked."""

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
_NAMED_VALUE = re.compile(r"""-*([A-Za-z][\w-]*)=(?=.)|"([A-Za-z][\w-]*)(?:=|: (?:[A-Z]\w+ )?)(?=\$)""", re.ASCII)
_OPTION = re.compile(r"--?([A-Za-z][\w-]*)", re.ASCII)
_ONE_COMPUTED_WORD = re.compile(r"""(?!.*(\$@|@\]|\{@))(\$\(.*\)|".*\$.*")""", re.S)


class ScriptSecrets:
    """Has a script report the variables that are named like secrets, each time that it may have set one.

    Args:
        shortest: The length below which a reported value is not masked.
    """

    def __init__(self, shortest: int = 0) -> None:
        self._shortest = shortest
        self._files = ExitStack()
        self._is_started = False
        self._taken = 0  # how many bytes of the file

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
        if command.name not in _ASSIGNS or command.name in ("read", "printf"):
            yield from _given_values(site)
        if command.parts or site.pipeline.followed_by == "&":
            return
        is_computed = command.name == "export" and any(word[:1] in "$`" for _, word in command.words)
        if command.name in _LOADS or is_computed:
            names = "$(compgen -v || :)"  # only bash can list its variables
        elif command.name not in _ASSIGNS or not (names := " ".join(_telling_names(site.text))):
            return
        yield command.start, command.start, "{ "
        yield command.end, command.end, f'; {{ _warden_share $? {names} 0: "${{_-}}"; }} 2>/dev/null; }}'

    def take(self) -> None:
        """Mask the secrets that have been reported."""
        if self._is_started and self._file.stat().st_size > self._taken:
            *fields, _ = self._file.read_bytes()[self._taken :].split(b"\0")
            pairs = list(zip(fields[::2], fields[1::2], strict=False))
            self._taken += sum(len(name) + len(value) + 2 for name, value in pairs)
            for name, value in (map(os.fsdecode, pair) for pair in dict.fromkeys(pairs)):
                is_own = not name.startswith("BASH") and name not in _LOOP_VARIABLES and os.environ.get(name) != value
                if is_own and len(value) >= self._shortest:
                    keep_secrets_of_plan({name: value})

    def close(self) -> None:
        """Mask the secrets that were reported, and remove the file."""
        with self._files:
            self.take()

    @cached_property
    def _file(self) -> Path:
        """On Linux the file has no name, so that its content goes when this process does, even by `kill -9`."""
        unnamed = self._files.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
        place = Path(f"/proc/{os.getpid()}/fd/{unnamed.fileno()}")
        if os.access(place, os.W_OK) and os.path.samestat(place.stat(), os.fstat(unnamed.fileno())):
            return place
        return Path(self._files.enter_context(tempfile.NamedTemporaryFile(prefix="warden-variables-")).name)


def _given_values(site: Site) -> Iterator[Edit]:
    """Have a command report the values that only its program gets: a variable's, an option's or a header's."""
    command, previous = site.command, ""
    for start, word in [*command.assignments, *command.words]:
        named = _NAMED_VALUE.match(word)
        label, value = (named, word[named.end() :]) if named else (_OPTION.fullmatch(previous), word)
        name, end, previous = label[label.lastindex or 0].replace("-", "_") if label else "", start + len(word), word
        quote = '"' if named and named[2] else ""  # the value starts inside quotes
        is_assignment = (start, word) in command.assignments and value[0] != "("
        if site.is_test or name in _LOOP_VARIABLES or not _telling_names(name):
            continue
        name = name if is_assignment else f"given_{name}"  # the script's own variable may be read-only
        share = f"_warden_share 0 {name} 0:"
        is_one_word = is_assignment or _ONE_COMPUTED_WORD.fullmatch(quote + value)
        # Each replaces the word's last character, so that it precedes what is added at the command's end.
        if is_one_word and ("$(" in value or "`" in value):
            yield end - len(value), end - len(value), f'{quote}"$({name}={quote}'
            yield end - 1, end, f'{word[-1]}; {{ {share}; printf %s "${name}"; }} 2>/dev/null)"'
        elif is_one_word and "\n" not in value:  # it can be expanded twice, and so stays as it is
            yield end - 1, end, f'{word[-1]}"$({{ {name}={quote}{value}; {share}; }} 2>/dev/null)"'


def _telling_names(text: str) -> list[str]:
    return [name for name in dict.fromkeys(_NAME.findall(text)) if hints_at_secret(name)]
