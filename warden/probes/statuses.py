"""Finds what a bash script does with the status of each command, and makes each command report it.

`set -eo pipefail` would not do. It fails `grep x file | wc -l` and `yes | head -1`, it changes which way `&&` and `||`
go, and it is blind inside a condition and inside `echo "$(...)"`.
"""

import re
import shutil
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Literal

from warden.probes.bash_syntax import Pipeline, Pipelines, ShellCommand, callers, parse, walk

NOT_FOUND = 127
NO_INPUT = 258  # no program's status: a file, a folder or a number that the command needs can't be read
_CANNOT_RUN = 126
_SIGPIPE = 141
_STOPPED = (130, 143)  # by SIGINT or SIGTERM
_SEARCH = re.compile(r"(\S*/)?([efz]?grep|rg|ps|pgrep|pidof|lsof|which|type|hash)")
_QUIET = re.compile(r"-[a-zA-Z]*q[a-zA-Z]*|--quiet")
_STOPS_READING = re.compile(r"head\b|[efz]?grep .*(?<= )(-[a-zA-Z]*[qml]|--quiet|--max-count)", re.S)
_GLOB = re.compile(r"""((?:[^*?"'`(]|"[^"`(]*")*/)?(?:[^/"'`(]|"[^"`(/]*")*[*?][^/"'`(]*""")
_LOOKS_UP = re.compile(r"(diff|cmp|expr|printenv|git (config|diff))\b")  # status 1 goes with an ordinary answer
# These fail when their work is done already.
_TIDIES = re.compile(r"(sudo |xargs (-\S+ )*)?(rm|rmdir|mkdir|p?kill(?! -0)|killall|dropdb|docker (rm|stop|kill))( |$)")
_PASSES_TEXT_ON = ("tee", "tail", "head", "cat")
_COMPARES_VARIABLE = re.compile(r"""\[\[ "?\$\{?([A-Za-z_]\w*)\}?"? -(?:eq|ne|lt|le|gt|ge) ["$\w{}-]+ \]\]""")
_OPERAND = r'"?(?:\$\{?([A-Za-z_]\w*)\}?|(\d{1,3}))"?'  # a longer number may be the start of a date
_COMPARES_TEXT = re.compile(rf"\[\[ {_OPERAND} ([<>]) {_OPERAND} \]\]")
_RUNS_ANOTHER = ("git", "xargs", "env", "command", "timeout", "nice", "sudo")
_TESTS = ("test", "[", "[[", "((")
_JUMPS = ("break", "continue", "exit", "return")
_RESULTS = {f"{prefix}{name}" for prefix in ("", "warden_") for name in ("pass", "fail", "skip", "halt")}
# These have no failure to tell of, or one that is their ordinary ending.
_UNWATCHED = {"", "((", "let", "read", "exec", "echo", "printf", "true", ":", "set", "trap", "shift", *_JUMPS}
_UNWATCHED |= {"export", "local", "declare", "readonly", "unset", "shopt", "getopts"}
_STOPS_JOBS = re.compile(r"\$\{?!|kill")
_READS_STATUS = re.compile(r"\$\{?\?|PIPESTATUS")
_WAITS = re.compile(r"\Auntil\b|\Awhile\b(?![^\n;]*\bread\b).*\bsleep\b|\b(break|return)\b(?<!return(?= [1-9$]))", re.S)

# What a script does with a status: nothing, or it branches on it, or it says `|| true`.
Use = Literal["dropped", "tested", "excused"]
Edit = tuple[int, int, str]  # the start and end of a part of a script, and what replaces it


@dataclass(eq=False)
class Site:
    """A command in its place in a script.

    Attributes:
        use: What the script does with its status.
        pipeline: The pipeline of which it is a stage, or the only one.
        is_read: Whether a pipe or a substitution takes its output.
        is_retried: Whether it is in a loop that waits, where only its last try counts.
        replaces: The pipelines that stand before it, joined by `||`.
        function: The script's own function that it calls.
        reports_success: Whether its success is wanted, as evidence about another command.
        echo: The `echo` or `printf` that prints its status, if the script does no more with that.
        is_in_job: Whether it runs in the background.
    """

    command: ShellCommand
    text: str
    use: Use
    pipeline: Pipeline
    is_read: bool = False
    is_retried: bool = False
    replaces: tuple[Pipeline, ...] = ()
    function: ShellCommand | None = None
    reports_success: bool = False
    echo: ShellCommand | None = None
    is_in_job: bool = False

    @property
    def programs(self) -> list[str]:
        """Its name and, if it runs another program, its other words."""
        return _programs(self.command)

    @property
    def is_search(self) -> bool:
        return _is_search(self.command)

    @property
    def is_test(self) -> bool:
        return self.command.name in _TESTS

    @property
    def ends_a_job(self) -> bool:
        """Whether `kill` must reach it. Bash becomes a job's last command only while nothing follows that command."""
        return self.is_in_job and self.use == "excused"

    @property
    def has_early_reader(self) -> bool:
        """Whether a later stage may stop reading before the end."""
        later = [stage for stage in self.pipeline.stages if stage.start > self.command.start]
        return any(_STOPS_READING.match(_words(stage)) for stage in later)

    def is_no_match(self, status: int) -> bool:
        """Return whether this status says only that it found nothing."""
        if self.function:
            return status == 1 and _may_end_in_no(self.function)
        if self.command.name == "find" and "2" in self.command.outputs:  # only its message tells of a missing folder
            return False
        if self.is_read and self.command is self.pipeline.stages[-1] and _LOOKS_UP.match(_words(self.command)):
            return status == 1
        if _listed_folders(self.command):
            return status in (1, 2)
        return self.is_search and status == (123 if "xargs" in self.programs else 1)

    def hides_failure(self, status: int) -> bool:
        """Return whether this status is a failure that the script does not look at."""
        if status in (0, _SIGPIPE) or self.use == "excused":
            return False
        if status == (23 if self.command.name == "curl" else 120) and self.has_early_reader:  # SIGPIPE, or Python's
            return False
        if status in _STOPPED and [*(self.function or self.command).walk()][-1].name == "wait":
            return False
        if self.is_no_match(status):
            return self.use == "dropped" and _is_condition(self.command)
        # To `!` or `if`, these errors look like an honest "no".
        is_error = self.is_search or status in (_CANNOT_RUN, NO_INPUT) or (self.is_test and status > 1)
        return self.use == "dropped" or is_error


def sites(script: str) -> list[Site]:
    """Return every command of a script, at any depth.

    Raises:
        UnreadableScript: It can't be read.
    """
    commands = parse(script)
    functions = {command.defines: command for command in walk(commands) if command.defines}
    results = callers(functions.values(), _RESULTS)
    waited_for = _waited_for(script, commands, functions)
    switches = re.findall(r"\bset [^#\n;]*([-+])\w*o pipefail", script)
    has_pipefail = bool(switches) and "+" not in switches

    def within(commands: Pipelines, last: Use, is_read: bool, is_retried: bool) -> Iterator[Site]:
        """`last` is what becomes of the list's own status."""
        tried: tuple[Pipeline, ...] = ()
        for index, pipeline in enumerate(commands):
            outcome, following = (
                _use(script, commands, index, last, results, functions),
                commands[index + 1 : index + 2],
            )
            reads_stages = any("PIPESTATUS" in _text(script, each) for each in following)
            reads_stages |= pipeline.followed_by == "&" and outcome == "excused"  # `kill %1` must reach each stage
            if all(stage.name in _PASSES_TEXT_ON for stage in pipeline.stages[1:]):  # their own status is not meant
                reads_stages |= not is_read if outcome == "excused" else has_pipefail
            for command in pipeline.stages:
                is_last = command is pipeline.stages[-1]
                use: Use = "dropped" if not (is_last or reads_stages) else outcome
                use = "tested" if (is_last or reads_stages) and pipeline.is_negated and use == "dropped" else use
                is_taken = "1" not in command.outputs and (is_read or not is_last)
                text = script[command.start : command.end]
                site = Site(command, text, use, pipeline, is_taken, is_retried, tried, functions.get(command.name))
                site.echo = _echo_of_status(commands, index) if is_last and not is_read else None
                for each in (site, *inside(site)):
                    each.is_in_job |= pipeline.followed_by == "&"
                    yield each
            if pipeline.is_negated and outcome == "dropped":  # even `set -e` goes past it
                whole = ShellCommand(pipeline.start, pipeline.stages[-1].end, [(pipeline.start, "!")])
                yield Site(whole, script[whole.start : whole.end], outcome, Pipeline([whole]), is_retried=is_retried)
            tried = (*tried, pipeline) if pipeline.followed_by == "||" else ()

    def inside(site: Site) -> Iterator[Site]:
        command, is_retried = site.command, site.is_retried
        if command.defines:
            is_retried = command.defines in waited_for
        elif command.is_loop:
            is_retried = bool(_WAITS.search(site.text))
        for kind, part in command.parts:
            last = site.use if kind == "branch" else "dropped" if kind == "loop" else "tested"
            yield from within(part, last, site.is_read, is_retried)
        is_assignment = not (command.words or command.parts)  # it has the status of its last substitution
        for inner in command.substitutions:
            passes_on = site.use == "excused" or (is_assignment and inner is command.substitutions[-1])
            for each in within(inner, site.use if passes_on else "dropped", True, site.is_retried):
                is_bare = any(each.pipeline is pipeline for pipeline in inner) and "2" not in each.command.outputs
                if each.use == "excused" and each.is_search and is_bare:  # `$(grep ... || true)` allows for no match
                    each.use = "tested"
                yield each

    return list(within(commands, "tested", False, False))


def _waited_for(script: str, commands: Pipelines, functions: dict[str, ShellCommand]) -> set[str]:
    """The functions that a loop which waits may call: by name, through another, or as one's argument."""
    loops = [each for each in walk(commands) if each.is_loop and _WAITS.search(script[each.start : each.end])]
    named = {each.name for loop in loops for each in loop.walk()}
    if any("$" in name for name in named):
        named |= {word for each in walk(commands) for _, word in each.words[1:]}
    while more := {each.name for name in named & functions.keys() for each in functions[name].walk()} - named:
        named |= more
    return named


def _use(
    script: str, commands: Pipelines, index: int, last: Use, results: set[str], functions: dict[str, ShellCommand]
) -> Use:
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
    is_guard = end > index and _guards(pipeline, guarded, results, functions.get(command.name))
    if is_guard or any(_reads_status(script, each, functions) for each in after):
        return "tested"
    is_tidying = _TIDIES.match(_words(command)) or _waits_for_killed(script, command)
    if end == index and is_tidying and not command.substitutions and (after or last == "dropped"):
        return "excused"
    return "dropped" if after else last


def _echo_of_status(commands: Pipelines, index: int) -> ShellCommand | None:
    """The command that follows this one's list of `&&`, if all that it does is print `$?`."""
    end, command = index, commands[index].stages[-1]
    while commands[end].followed_by == "&&" and end + 1 < len(commands):
        end += 1
    is_question = commands[index].is_negated or (end > index and (command.name in _TESTS or _is_search(command)))
    if is_question or commands[end].followed_by != ";" or end + 1 == len(commands):
        return None
    echo, *readers = commands[end + 1].stages
    only_prints = echo.name in ("echo", "printf") and not (
        readers or echo.outputs or re.search(r"[(`]\W*\$\?| -v ", _words(echo))
    )
    return echo if only_prints and "$?" in _words(echo) and not echo.substitutions else None


def _reads_status(script: str, pipeline: Pipeline, functions: dict[str, ShellCommand]) -> bool:
    """Whether a pipeline reads the status of the one before it, or calls a function that starts by doing so."""
    if _words(pipeline.stages[0]) == "return":
        return True
    function = functions.get(pipeline.stages[0].name)
    first = next((each for each in function.walk() if not each.parts), None) if function else None
    return bool(_READS_STATUS.search(_text(script, pipeline) + (script[first.start : first.end] if first else "")))


def _waits_for_killed(script: str, command: ShellCommand) -> bool:
    """Whether a command waits for a job that the script kills by the same variable."""
    variables = re.findall(r"\$\{?(\w+|!)", _words(command)) if command.name == "wait" else []
    return any(re.search(rf"kill\b(?! -0)[^;\n]*\$\{{?{variable}(?!\w)", script) for variable in variables)


def _guards(pipeline: Pipeline, guarded: ShellCommand, results: set[str], function: ShellCommand | None = None) -> bool:
    """Whether `pipeline && guarded` asks a question, and is not two steps of one piece of work."""
    command = pipeline.stages[-1]
    if function and (body := function.parts[0][1][0].stages[0].parts) and body[-1][1]:
        command = body[-1][1][-1].stages[-1]  # whose status the function has
    asks = command.name in _TESTS or _is_search(command) or pipeline.is_negated
    notes_answer = guarded.name == "((" or not (guarded.words or guarded.parts or guarded.substitutions)
    acts = any(each.name in results or each.name in _JUMPS for each in guarded.walk())
    return notes_answer or acts or (asks and not _is_condition(guarded))


def _may_end_in_no(command: ShellCommand) -> bool:
    """Whether a command can have status 1 with nothing amiss: it ends in a search, a guard or some tidying."""
    for kind, part in command.parts:
        if kind != "condition" and part:
            is_guarded = part[-1].is_guarded and _guards(part[-2], part[-1].stages[-1], _RESULTS)
            if is_guarded or any(map(_may_end_in_no, part[-1].stages)):
                return True
    if not command.words and command.substitutions and command.substitutions[-1]:
        return any(map(_may_end_in_no, command.substitutions[-1][-1].stages))
    is_search = _is_search(command) and not _is_condition(command)
    is_step = command.name in ("((", "let", "read") and not command.only_compares
    return is_search or is_step or bool(_TIDIES.match(_words(command)))


def _is_condition(command: ShellCommand) -> bool:
    """Whether a command has no answer but its status."""
    return command.name in _TESTS or (_is_search(command) and any(_QUIET.fullmatch(word) for _, word in command.words))


def _programs(command: ShellCommand) -> list[str]:
    words = [word for _, word in command.words]
    runs_another = command.name in _RUNS_ANOTHER or (command.name == "find" and words[-1] == "+")
    return words if runs_another else words[:1]


def _is_search(command: ShellCommand) -> bool:
    programs = _programs(command)
    return programs[:2] == ["command", "-v"] or any(map(_SEARCH.fullmatch, programs)) or bool(_listed_folders(command))


def _listed_folders(command: ShellCommand) -> list[str]:
    """The folders in which `ls` looks, if all that it is given is patterns."""
    globs = [_GLOB.fullmatch(word) for _, word in command.words[1:] if command.name == "ls" and word[0] != "-"]
    return [glob[1] or "." for glob in globs if glob] if all(globs) else []


def _words(command: ShellCommand) -> str:
    return " ".join(word for _, word in command.words)


def _text(script: str, pipeline: Pipeline) -> str:
    return script[pipeline.stages[0].start : pipeline.stages[-1].end]


def reporting(site: Site, number: int) -> Iterator[Edit]:
    """Yield the edits after which a command calls `_warden_status NUMBER STATUS`, which must return that status.

    The number starts with `+` where a success matters too. The edits suit `sh`, add no line, and leave `$?`, `$_`,
    `$!`, `PIPESTATUS`, `set -e` and `set -x` as they were.
    """
    command, name = site.command, site.command.name

    def report(status: str | int) -> str:
        mark = "+" if site.is_retried or site.replaces or site.reports_success else ""
        return f'{{ _warden_status {mark}{number} {status} "${{_-}}"; }} 2>/dev/null'

    if site.ends_a_job or (site.use == "excused" and name == "wait"):
        return
    before = after = ""
    if site.is_search or command.parts:  # an input that can't be opened gives the status of no match
        files = [word for word in command.inputs if not re.search(r"[(`*?\n]", word)] + _listed_folders(command)
        before = "".join(f"{{ [ -r {file} ]; }} 2>/dev/null || {report(NO_INPUT)} || :; " for file in files)
    if compared := _COMPARES_VARIABLE.fullmatch(site.text):  # `[[` takes an empty text or a word for 0
        before = f'{{ [ "${{{compared[1]}-0}}" -ge 0 ] || [ $? = 1 ]; }} 2>/dev/null || {report(NO_INPUT)} || :; '
    if compared := _COMPARES_TEXT.fullmatch(site.text):  # as text, 9 > 50
        left, right = (f'"${{{compared[each]}-}}"' if compared[each] else compared[each + 1] for each in (1, 4))
        holds, fails = ("-gt", "-le") if compared[3] == ">" else ("-lt", "-ge")
        as_text = f"[[ {left} {compared[3]} {right} ]]"
        differs = f"if {as_text}; then [ {left} {fails} {right} ]; else [ {left} {holds} {right} ]; fi"
        before = f"! {{ {differs}; }} 2>/dev/null || {report(NO_INPUT)} || :; "
    if name == "exit" and site.use == "dropped" and command.words[1:] and command.words[1][1].isdecimal():
        before = f"{report(command.words[1][1])} || :; "
    elif name not in _UNWATCHED or command.only_compares:
        # `&&` keeps `set -e` from striking before the report, but would also turn it off inside a function.
        is_program = not site.function and ("/" in name or name in ("[[", "[", "((", "cd") or shutil.which(name))
        after = f"{' && { case 0 in esac; } 2>/dev/null' if is_program else ''}; {report('$?')}"
    if before or after:
        yield command.start, command.start, f"{{ {before}"
        yield command.end, command.end, f"{after}; }}"


def edited(script: str, edits: Iterable[Edit]) -> str:
    """Return a script with these edits made. Those at one place are made in their order."""
    pieces, place = [], 0
    for start, end, text in sorted(edits, key=lambda edit: edit[:2]):
        pieces += [script[place:start], text]
        place = end
    return "".join([*pieces, script[place:]])
