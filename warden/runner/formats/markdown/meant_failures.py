"""Finds the failures that a markdown plan means, though it never looks at their status.

Plans for the bash runner are full of both kinds: a negative test that reads a message, and clean-up.
"""

import re
from collections import defaultdict

from warden.probes.bash_syntax import ShellCommand
from warden.probes.statuses import Site

_COMPLAINT = re.compile(
    r"error|usage|invalid|fail|denied|refus|reject|violat|duplicate|unknown|unrecogni|unsupported|unauthori|forbidden"
    r"|missing|required|expired|malformed|already exists|no such|not (found|allowed|exist)|cannot|can't|could not|must "
    r"|read-only",
    re.IGNORECASE,
)
# A report of success may use those words too: "0 failed", "no errors", "passed|failed".
_PRAISE = re.compile(r"\b(0|no(?! such)|none|zero|without|ok|pass(ed|ing)?|succe\w+|up.to.date)\b", re.IGNORECASE)
_HTTP_ERROR = re.compile(r"""["']?(000|[45]\d\d)["']?""")
_COMPARISON = re.compile(r"""(?:\[\[?|test) "?\$\{?\w+\}?"? (?:==?|=~|-eq) ((?:(?! -[ao] |&&|\|\|).)+?)(?: \]\]?)?""")
_FINDS_TEXT = re.compile(r"[ef]?grep|rg")
_INVERTS = re.compile(r"-[a-zA-Z]*[vLc][a-zA-Z]*|--(invert-match|files-without-match|count)")
_DIFFERS = ("diff", "cmp")
_CHORE = re.compile(
    r"(cp|mv|ln|unlink|chmod|cat|head|tail|ls|source|\.|unalias|p?kill(?! -0)|rm|dropuser"
    r"|git (branch -[dD]|tag -d|worktree remove)|docker[ -](compose .*?|volume |network )(down|stop|rm))\s.*"
    r"""|psql .* -\w*c ["'](?i:drop) [^;]*;?["'][^;]*""",
    re.DOTALL,
)


class MeantFailures:
    """Reads a script for its chores, and for the tests that look for a command's complaint."""

    def __init__(self, script: str, sites: list[Site]) -> None:
        self._script = script
        self._sites = {id(site.command): site for site in sites}
        self._calls: dict[int, list[Site]] = defaultdict(list)  # by the id of a function
        for site in sites:
            self._calls[id(site.function)].append(site)
        self._helper_calls = {  # for a command in a function, the calls of that function
            each: self._calls[id(site.command)]
            for site in sites
            if site.command.defines
            for each in self._inside(site.command)
        }
        self._chores = {each for site in sites for each in self._chores_of(site)}
        self._readers: dict[Site, list[Site]] = defaultdict(list)  # the tests that hold only if a command complains
        writers: dict[str, list[Site]] = {}  # by variable or file, the commands that last wrote to it
        for site in sites:
            for test, wanted in self._tests(site):
                for source in self._sources(site, writers):
                    if all(_is_complaint(text, source) for text in wanted):
                        self._readers[source].append(test)
                        test.reports_success = True
            writers |= dict.fromkeys(_targets(site.command), self._inside(site.command))

    def covers(self, site: Site, status: int, held: set[Site]) -> bool:
        """Return whether the plan means this failure, given the tests that have held since its last result."""
        if site.command.name in _DIFFERS:
            return status == 1 and any(stage.name in ("wc", "grep") for stage in site.pipeline.stages)
        return site in self._chores or not held.isdisjoint(self._readers.get(site, ()))

    def _chores_of(self, site: Site) -> list[Site]:
        command = site.command
        if any(each.is_read for each in [site, *self._helper_calls.get(site, [])]) or len(site.pipeline.stages) > 1:
            return []
        is_alone = site.pipeline.followed_by == ";" and command.outputs.get("1", "/dev/null") == "/dev/null"
        if is_alone and is_silenced(site) and _CHORE.fullmatch(site.text):
            return self._inside(command) if "kill" in command.name else [site]
        uses = self._calls[id(command)] if command.defines else [site]
        if not command.parts or any(use.use != "excused" or use.is_read for use in uses):
            return []
        inner = self._inside(command)
        may_assert = any(each.function or each.command.name.startswith("warden") for each in inner)
        return [] if may_assert or not uses else [each for each in inner if not each.is_read]

    def _tests(self, site: Site) -> list[tuple[Site, list[str]]]:
        """The tests that a command makes, each with the texts that it may look for. A helper's are its arguments."""
        if site.function:
            return [(each, [_arguments(site)]) for each in self._inside(site.function) if "$" in _wanted_text(each)]
        if "$" in (wanted := _wanted_text(site)) and (calls := self._helper_calls.get(site)):
            return [(site, list(map(_arguments, calls)))]
        return [(site, [wanted])] if wanted else []

    def _sources(self, test: Site, writers: dict[str, list[Site]]) -> list[Site]:
        """The commands whose output a test reads: through a pipe, a variable or a file."""
        stages = test.pipeline.stages
        text = self._script[stages[0].start : test.command.end]
        names = [*re.findall(r"\$\{?(\w+)", text), *(word for stage in stages for _, word in stage.words[1:])]
        piped = [each for stage in stages[:-1] for each in self._inside(stage)]
        return piped + [each for name in names for each in writers.get(name.strip('"'), [])]

    def _inside(self, command: ShellCommand) -> list[Site]:
        return [self._sites[id(each)] for each in command.walk()]


def is_silenced(site: Site) -> bool:
    """Return whether a command's messages are thrown away."""
    return site.command.outputs.get("2") == "/dev/null"


def _targets(command: ShellCommand) -> list[str]:
    """The variables and files that a command writes to."""
    words = command.words[1:] if command.name in ("local", "export") else [] if command.words else command.assignments
    files = [file.strip('"') for file in command.outputs.values() if file != "/dev/null"]
    return [word.partition("=")[0] for _, word in words] + files


def _arguments(call: Site) -> str:
    return " ".join(word for _, word in call.command.words[1:])


def _wanted_text(site: Site) -> str:
    """The text that a test holds on finding, if the script branches on that test."""
    if site.use != "tested" or site.command is not site.pipeline.stages[-1]:
        return ""
    if compared := _COMPARISON.fullmatch(site.text):
        return compared[1]
    words = [word for _, word in site.command.words[1:]]
    if _FINDS_TEXT.fullmatch(site.command.name) and not any(map(_INVERTS.fullmatch, words)):
        return next((word for word in words if not word.startswith("-")), "")
    return ""


def _is_complaint(wanted: str, source: Site) -> bool:
    wanted = re.sub(r"\$\{?\w+\}?", "", wanted)  # a variable's name says nothing of its value
    if "http_code" in source.text:
        return bool(_HTTP_ERROR.fullmatch(wanted))
    return bool(_COMPLAINT.search(wanted) and not _PRAISE.search(wanted)) and not source.is_search
