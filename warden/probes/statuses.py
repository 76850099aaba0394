"""Finds the commands of a bash script whose failure could go unseen, and makes each report its exit status.

`set -eo pipefail` would not do. It fails `grep x file | wc -l` and `yes | head -1`, it changes which way `&&` and `||`
go, and it is blind inside a condition and inside `echo "$(...)"`.
"""

import re
import shutil
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Literal

from warden.probes.bash_syntax import Pipeline, Pipelines, ShellCommand, Syntax

NOT_FOUND = 127
BROKEN_PIPE = re.compile(r"BrokenPipeError|write EPIPE")
_CANNOT_RUN = 126
SIGPIPE = 141  # the next stage had read enough
_SEARCH = re.compile(r"(\S*/)?([efz]?grep|rg|ps|pgrep|pidof|lsof|which|type)")
_QUIET = re.compile(r"-[a-zA-Z]*q[a-zA-Z]*|--quiet")
_RUNS_ANOTHER = ("git", "xargs", "env", "command", "timeout", "nice", "sudo")
_TESTS = ("test", "[", "[[", "((")
_JUMPS = ("break", "continue", "exit", "return")
# These have no failure to tell of, or one that is their ordinary ending.
_UNWATCHED = {"", "((", "let", "read", "wait", "exec", "echo", "printf", "true", ":", "set", "trap", "shift", *_JUMPS}
_UNWATCHED |= {"export", "local", "declare", "readonly", "unset", "shopt", "getopts"}
_STOPS_JOBS = re.compile(r"\$\{?!|kill")
_READS_STATUS = re.compile(r"\$\{?\?|PIPESTATUS")

# What a script does with a status: nothing, or it branches on it, or it says `|| true`.
Use = Literal["dropped", "tested", "excused"]
Edit = tuple[int, int, str]  # the start and end of a part of a script, and what replaces it


@dataclass(frozen=True, eq=False)
class Site:
    """A command in its place in a script.

    Attributes:
        use: What the script does with its status.
        pipeline: The pipeline of which it is a stage, or the only one.
        is_read: Whether the script reads its output, through a pipe, a substitution or a file.
    """

    command: ShellCommand
    text: str
    use: Use
    pipeline: Pipeline
    is_read: bool

    @property
    def programs(self) -> list[str]:
        """Its name and, if it runs another program, its other words."""
        return _programs(self.command)

    @property
    def is_piped(self) -> bool:
        return self.command is not self.pipeline.stages[-1]

    @property
    def is_search(self) -> bool:
        return _is_search(self.command)

    @property
    def is_test(self) -> bool:
        return self.command.name in _TESTS

    @property
    def has_early_reader(self) -> bool:
        """Whether a later stage may stop reading, which makes Python and Node end with a `BROKEN_PIPE` message."""
        return self.is_piped and any(stage.name in ("head", "grep") for stage in self.pipeline.stages[1:])

    def is_no_match(self, status: int) -> bool:
        """Return whether this status says that it is a search which found nothing."""
        if self.command.name == "find" and "2>" in self.text:  # only its message tells a missing folder from no match
            return False
        return self.is_search and status == (123 if "xargs" in self.programs else 1)

    def hides_failure(self, status: int) -> bool:
        """Return whether this status is a failure that the script does not look at."""
        if status in (0, SIGPIPE) or self.use == "excused":
            return False
        if self.is_no_match(status):
            return self.use == "dropped" and _is_condition(self.command)
        # To `!` or `if`, these errors look like an honest "no".
        is_error = self.is_search or status == _CANNOT_RUN or (self.is_test and status > 1)
        return self.use == "dropped" or is_error


def sites(script: str, commands: Pipelines, last: Use = "tested", *, is_read: bool = False) -> Iterator[Site]:
    """Yield every command at any depth. `last` is what becomes of the list's own status."""
    for index, pipeline in enumerate(commands):
        outcome, following = _use(script, commands, index, last), commands[index + 1 : index + 2]
        reads_stages = any("PIPESTATUS" in _text(script, each) for each in following)
        for command in pipeline.stages:
            is_last = command is pipeline.stages[-1]
            use: Use = "dropped" if not (is_last or reads_stages) else outcome
            use = "tested" if is_last and pipeline.is_negated and use == "dropped" else use
            file = command.outputs.get("1")
            is_kept = not file.startswith("/dev/") if file else is_read or not is_last
            site = Site(command, script[command.start : command.end], use, pipeline, is_kept)
            yield site
            yield from _inner_sites(script, site)
        if pipeline.is_negated and outcome == "dropped":  # even `set -e` goes past it
            whole = ShellCommand(pipeline.start, pipeline.stages[-1].end, [(pipeline.start, "!")])
            yield Site(whole, script[whole.start : whole.end], outcome, Pipeline([whole]), is_read)


def _inner_sites(script: str, site: Site) -> Iterator[Site]:
    command = site.command
    for kind, part in command.parts:
        last = site.use if kind == "branch" else "dropped" if kind == "loop" else "tested"
        yield from sites(script, part, last, is_read=site.is_read)
    is_assignment = not (command.words or command.parts)  # it has the status of its last substitution
    for inner in command.substitutions:
        passes_on = site.use == "excused" or (is_assignment and inner is command.substitutions[-1])
        yield from sites(script, inner, site.use if passes_on else "dropped", is_read=True)


def _use(script: str, commands: Pipelines, index: int, last: Use) -> Use:
    pipeline, end = commands[index], index
    while commands[end].followed_by == "&&" and end + 1 < len(commands):
        end += 1
    command, guarded, after = pipeline.stages[-1], commands[end].stages[-1], commands[end + 1 : end + 2]
    if pipeline.followed_by == "&":
        return "excused" if _STOPS_JOBS.search(script) else "dropped"
    if command.name == "cd" and end > index:  # what follows never ran, whatever a test of the whole makes of that
        return "dropped"
    if commands[end].followed_by == "||" and after:
        return "excused" if end == index and after[0].stages[0].name in ("true", ":") else "tested"
    asks = command.name in _TESTS or _is_search(command) or pipeline.is_negated
    is_guard = end > index and (guarded.name in _JUMPS or (asks and not _is_condition(guarded)))
    if is_guard or any(_READS_STATUS.search(_text(script, each)) for each in after):
        return "tested"
    if after and command.name == "false" and end == index:  # this failure can surprise nobody
        return "excused"
    return "dropped" if after else last


def _is_condition(command: ShellCommand) -> bool:
    """Whether a command has no answer but its status."""
    return command.name in _TESTS or (_is_search(command) and any(_QUIET.fullmatch(word) for _, word in command.words))


def _programs(command: ShellCommand) -> list[str]:
    words = [word for _, word in command.words]
    runs_another = command.name in _RUNS_ANOTHER or (command.name == "find" and words[-1] == "+")
    return words if runs_another else words[:1]


def _is_search(command: ShellCommand) -> bool:
    programs = _programs(command)
    return programs[:2] == ["command", "-v"] or any(map(_SEARCH.fullmatch, programs))


def _text(script: str, pipeline: Pipeline) -> str:
    return script[pipeline.stages[0].start : pipeline.stages[-1].end]


def reporting(site: Site, number: int, syntax: Syntax) -> Iterator[Edit]:
    """Yield the edits after which a command calls `_warden_status NUMBER STATUS`, which must return that status.

    They suit `sh` too, add no line, and leave `$?`, `$_`, `$!`, `PIPESTATUS`, `set -e` and `set -x` as they were.
    """
    command, name = site.command, site.command.name

    def report(status: str) -> str:
        return f'{{ _warden_status {number} {status} "${{_-}}"; }} 2>/dev/null'

    if site.pipeline.followed_by == "&" and site.use == "excused":  # `kill $!` must reach the program itself
        return
    before = after = ""
    if site.is_search or command.parts:  # an input that can't be opened gives status 1, and nothing runs
        files = [word for word in command.inputs if not re.search(r"[(`*?\n]", word)]
        before = "".join(f"{{ [ -r {file} ]; }} 2>/dev/null || {report('2')} || :; " for file in files)
    if name == "exit" and site.use == "dropped" and command.words[1:] and command.words[1][1].isdecimal():
        before = f"{report(command.words[1][1])} || :; "
    elif name not in _UNWATCHED:
        # `&&` keeps `set -e` from striking before the report, but would also turn it off inside a function.
        is_program = name not in syntax.functions and ("/" in name or name in ("[[", "cd") or shutil.which(name))
        after = f"{' && { case 0 in *) ;; esac; } 2>/dev/null' if is_program else ''}; {report('$?')}"
    if before or after:
        yield command.start, command.start, f"{{ {before}"
        yield command.end, command.end, f"{after}; }}"


def edited(script: str, edits: Iterable[Edit]) -> str:
    """Return a script with these edits made."""
    pieces, place = [], 0
    for start, end, text in sorted(edits, key=lambda edit: edit[:2]):
        pieces += [script[place:start], text]
        place = end
    return "".join([*pieces, script[place:]])
