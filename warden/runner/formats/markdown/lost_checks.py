"""Finds the paths through a markdown plan on which a check would drop out with no result."""

import shlex
from collections import defaultdict
from collections.abc import Iterable, Iterator

from warden.probes.bash_syntax import Pipeline, Pipelines, ShellCommand, callers, walk
from warden.probes.statuses import Edit, Site

_MAY_PASS = {"pass", "warden_pass", "warden_psql_row_exists", "warden_api_status_eq", "warden_hurl_test"}
_PRINTS = ("echo", "printf")


class LostChecks:
    """Reads a script for the tests that can only pass, and for the exits that come before checks."""

    def __init__(self, script: str, sites: list[Site]) -> None:
        self._script = script
        self._sites = sites
        self._commands = [site.command for site in sites]
        self._may_pass = callers(self._commands, _MAY_PASS)
        self._passes = {"pass", "warden_pass"}
        self._passes |= {each.defines for each in self._commands if each.defines and self._the_pass(each.parts[0][1])}
        self._recorders: dict[str, set[str]] = defaultdict(set)  # by a check's name, the commands that are given it
        for command in self._commands:
            if command.words[1:] and command.name not in _PRINTS:
                self._recorders[_check_name(command)].add(command.name)

    def edits(self) -> Iterator[Edit]:
        """Yield the edits that record an error on the branch where a test that can only pass does not."""
        for site in self._sites:
            if not site.is_retried:
                yield from self._of_if(site.command)
                if site.use == "dropped" and site.pipeline.followed_by == ";" and len(site.pipeline.stages) == 1:
                    yield from self._of_list(site.pipeline, site.replaces[-1] if site.replaces else None)

    def are_after_exit(self, line: int) -> bool:
        """Return whether an exit on this line leaves checks unrun, and its branch has no pass in their place."""
        lines = self._script.split("\n")
        start, end = (sum(len(each) + 1 for each in lines[:count]) for count in (line - 1, line))
        for _, part in (part for command in self._commands for part in command.parts):
            exits = any(each.stages[0].name == "exit" and start <= each.stages[0].start < end for each in part)
            if exits and any(command.name in self._may_pass for command in walk(part)):
                return False
        defined = {id(each) for command in self._commands if command.defines for each in command.walk()}
        return any(
            each.start >= end and each.name in self._may_pass and id(each) not in defined for each in self._commands
        )

    def _of_if(self, command: ShellCommand) -> Iterator[Edit]:
        if [kind for kind, _ in command.parts] != ["condition", "branch", "branch"]:
            return
        first, second = command.parts[1][1], command.parts[2][1]
        for one, other in ((first, second), (second, first)):
            if self._only_prints(other) and (error := self._error(one)):
                if other:
                    yield other[0].start, other[0].start, f"{error}; "
                elif self._script.endswith("fi", 0, command.end):
                    yield command.end - len("fi"), command.end - len("fi"), f"else {error}; "

    def _of_list(self, last: Pipeline, tried: Pipeline | None) -> Iterator[Edit]:
        """`last` ends a list of `&&` and `||`. `tried` is what stands before it, if `||` joins them."""
        end = last.stages[-1].end
        if last.is_guarded and (error := self._error([last])):
            yield end, end, f" || {error}"
        elif tried and tried.is_guarded and self._only_prints([last]) and (error := self._error([tried])):
            yield end, end, f" && {error}"
        elif tried and (not tried.is_guarded or self._only_prints([tried])) and (error := self._error([last])):
            yield tried.stages[-1].end, tried.stages[-1].end, f" && {error}"

    def _error(self, branch: Pipelines) -> str:
        """The code that records a lost check, if a branch only passes it and nothing else gives it a result."""
        command = self._the_pass(branch)
        if not command or self._recorders[name := _check_name(command)] - self._passes:
            return ""
        problem = f"The test for {' '.join(name.split())} did not hold, and nothing records that."
        return f"_warden_record error {shlex.quote(f'{problem} Give it a warden_fail or a warden_skip.')}"

    def _the_pass(self, branch: Pipelines) -> ShellCommand | None:
        """The pass of a branch that does nothing else, but print."""
        steps = [command for command in _steps(branch) if command.name not in _PRINTS]
        return steps[0] if len(steps) == 1 and steps[0].name in self._passes and steps[0].words[1:] else None

    def _only_prints(self, branch: Pipelines) -> bool:
        return all(
            each.name in _PRINTS and each.outputs.get("1", "&2") == "&2" and "WARDEN_RESULT" not in self._text(each)
            for each in _steps(branch)
        )

    def _text(self, command: ShellCommand) -> str:
        return self._script[command.start : command.end]


def _steps(branch: Pipelines) -> Iterable[ShellCommand]:
    """The commands of a branch, through any braces."""
    for command in (command for pipeline in branch for command in pipeline.stages):
        yield from _steps(command.parts[0][1]) if len(command.parts) == 1 else [command]


def _check_name(command: ShellCommand) -> str:
    return command.words[1][1].strip("\"'")
