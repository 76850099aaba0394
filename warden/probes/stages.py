"""Runs a bash script so that each failure which bash passes over is seen, as in a pipeline or a `$(...)`.

`set -eo pipefail` would not do. It fails `grep x file | wc -l` and `yes | head -1`, it changes which way `&&` and `||`
go, and it is blind inside a condition.
"""

import re
import shlex
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from warden.probes.debug_trap import before_each_command

_WATCHER = Path(__file__).with_suffix(".sh")
_WATCH_STAGES = before_each_command('_warden_stages "${PIPESTATUS[@]}" "$_"')
_WATCH_IGNORED = """set -E; trap '_warden_ignored "${PIPESTATUS[@]: -1}" "$BASH_COMMAND" "$_"' ERR"""
_READS_STATUS = re.compile(r"\$\{?\?|PIPESTATUS")
_SEARCH = re.compile(r"(\S*/)?([efz]?grep|pgrep|rg|which)")
_RUNS_ANOTHER = ("git", "xargs", "env", "command", "timeout", "nice", "sudo")
_ASSIGNMENT = re.compile(r"\w+\+?=.*", re.S)
_KEYWORD = re.compile(r"[!{]|if|then|elif|else|while|until|do|time")
_IN_QUOTES = re.compile(r"""\$\(|\\.|["`]|[^"`\\$]+|.""", re.S)
_TOKEN = re.compile(r"""\$'(?:\\.|[^'\\])*'|'[^']*'|\\.|[$<>]\(|[<>]&|&>|>\||\|\||&&|\s+|[^\s'"`\\$<>|&;()]+|.""", re.S)
_FIXED_TEXT = re.compile(r"""'[^']*'|"[^"$`\\]*\"""")
_NOT_COMMANDS = re.compile(r"\(|\s*<")  # $((1 + 1)) and $(<file)
_COMMENT = re.compile(r"#.*")
_HERE_DOCUMENT = re.compile(r"(?<!<)<<(?!<)")
_EXCUSED = re.compile(r"\|\|\s*(true\b|:)")
_NO_MATCH, _NO_MATCH_UNDER_XARGS = 1, 123

_Edit = tuple[int, int, str]  # the start and end of a part of a script, and what replaces it


class Watch:
    """Collects the failures that bash passes over."""

    def __init__(self, report: Path) -> None:
        self._report = report

    def script(self, command: str) -> str:
        """Return a script that runs `command`, and reports here."""
        start = [shlex.join(["source", str(_WATCHER), str(self._report)]), _WATCH_STAGES]
        if not _READS_STATUS.search(command):
            start.append(_WATCH_IGNORED)
        for first, end, text in sorted(_edits(command, self), reverse=True):
            command = command[:first] + text + command[end:]
        return "; ".join([*start, command])

    def missing_command(self) -> str:
        """Describe the first command that was not found, or return an empty string."""
        return next((description for key, description in self._records() if key == "missing"), "")

    def unseen_failure(self) -> str:
        """Describe the first failure, or return an empty string."""
        records = self._records()
        no_match = {key for key, description in records if not description}
        return next((description for key, description in records if key not in no_match), "")

    def _records(self) -> list[tuple[str, str]]:
        lines = self._report.read_text(encoding="utf-8", errors="replace").splitlines()
        return [line.partition("\t")[::2] for line in lines]


@contextmanager
def watching() -> Iterator[Watch]:
    """Give a watch that lasts for the block."""
    with tempfile.NamedTemporaryFile(prefix="warden-stages-") as report:
        yield Watch(Path(report.name))


@dataclass
class _Nest:
    """A quote or a bracket that is open."""

    opener: str = ""
    start: int = 0
    words: list[tuple[int, str]] = field(default_factory=list)  # those of its current command, with their places
    substitutions: list[_Edit] = field(default_factory=list)  # what would watch those in that command
    stage: int = 1  # the place of that command in its pipeline
    no_match: int = 0  # the status by which its latest search says "no match"

    @property
    def closer(self) -> str:
        return ")" if self.opener.endswith("(") else self.opener


def _edits(command: str, watch: Watch) -> Iterator[_Edit]:
    """Yield the edits that put each search, substitution and inner `bash -c` under watch."""
    nests = [_Nest()]
    place, in_word = 0, False
    while found := (_IN_QUOTES if nests[-1].opener == '"' else _TOKEN).match(command, place):
        token, nest = found[0], nests[-1]
        is_code = nest.opener != '"'
        if is_code and not in_word and (comment := _COMMENT.match(command, place)):
            found = comment
        elif token == nest.closer:
            if is_code:
                yield from _end_command(nest, watch)
            nests.pop()
            start, text = nests[-1].words.pop()
            nests[-1].words.append((start, text + command[nest.start : found.end()]))
            nests[-1].substitutions += nest.substitutions
            if nest.opener in ("$(", "`", "<(") and not _NOT_COMMANDS.match(command, nest.start):
                opening = f"{nest.opener}_warden_substitution {nest.no_match} && :; "
                nests[-1].substitutions.append((nest.start - len(nest.opener), nest.start, opening))
            in_word = True
        elif is_code and token in ("|", "||", "&&", "&", ";", ")"):
            yield from _end_command(nest, watch, is_piped=token == "|", is_excused=bool(_EXCUSED.match(command, place)))
            in_word = False
        elif is_code and (token.isspace() or token == "\\\n"):
            if token.isspace() and "\n" in token:
                if nest.words:
                    yield from _end_command(nest, watch)
                if _HERE_DOCUMENT.search(command, 0, place):
                    return  # what follows may be data, which must not change
            in_word = in_word and not token.isspace()
        else:
            start, text = nest.words.pop() if in_word and nest.words else (place, "")
            nest.words.append((start, text + token))
            in_word = True
            if token in ('"', "`", "$(") or (is_code and token in ("(", "<(", ">(")):
                nests.append(_Nest("=(" if token == "(" and text.endswith("=") else token, found.end()))
                in_word = False
        place = found.end()
    yield from _end_command(nests[0], watch)


def _end_command(nest: _Nest, watch: Watch, *, is_piped: bool = False, is_excused: bool = False) -> Iterator[_Edit]:
    """Move on to a nest's next command, and yield the edits for the one that ends."""
    words, stage, substitutions = nest.words, nest.stage, nest.substitutions
    nest.words, nest.stage, nest.substitutions = [], stage + 1 if is_piped else 1, []
    while words and (_KEYWORD.fullmatch(words[0][1]) or _ASSIGNMENT.fullmatch(words[0][1])):
        words = words[1:]
    if is_excused:
        return
    if words or len(substitutions) > 1:  # `name=$(...)` by itself has the status of its one substitution
        yield from substitutions
    names = [word for _, word in words]
    if len(names) < 2 or nest.opener == "=(":  # a pattern of `case`, or an array
        return
    programs = names if names[0] in _RUNS_ANOTHER else names[:1]
    if names[:2] == ["command", "-v"] or any(map(_SEARCH.fullmatch, programs)):
        nest.no_match = _NO_MATCH_UNDER_XARGS if "xargs" in names else _NO_MATCH
        yield words[0][0], words[0][0], f"_warden_search {nest.no_match} {stage if is_piped else 0} "
    for program, option, (start, script) in zip(programs, names[1:], words[2:], strict=False):
        if Path(program).name == "bash" and option == "-c" and _FIXED_TEXT.fullmatch(script) and "sudo" not in names:
            yield start, start + len(script), shlex.quote(watch.script(script[1:-1]))
