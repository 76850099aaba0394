"""Finds the failures in a markdown plan that the script could take for an answer.

A search of a missing file looks like "no match", and the output of a program that crashed looks like "no offenders".
"""

import re
import shutil

from warden.probes.bash_syntax import UnreadableScript, parse
from warden.probes.psql_errors import stopping_at_errors
from warden.probes.statuses import BROKEN_PIPE, NOT_FOUND, Site, edited, reporting, sites
from warden.runner.formats.markdown.psql_calls import PsqlCalls, is_psql_call

_COMPARISONS = ("-eq", "-ne", "-lt", "-le", "-gt", "-ge")
_OWN_NAME = re.compile(r"[\w.-]+")
_PATTERN_TEST = re.compile(r"\[\[ [^!]*(=~|= *\*)")
_EQUALS_WORDS = re.compile(r"""(\[\[?|test) "?\$\w+"? ==? ["']?[\d ]*[A-Za-z][^|]*""")
_SAYS_NO = re.compile(r"(diff|cmp|expr|printenv|git (config|diff))\b")  # by status 1, which is no failure


class FailedCommands:
    """Follows how the commands of one script end.

    Attributes:
        script: The script, with its commands reporting their statuses.
        missing: The line of the first command that was not found.
    """

    def __init__(self, script: str) -> None:
        self.missing: int | None = None
        self._text = self.script = script
        self._psql = PsqlCalls()
        self._saw_broken_pipe = False
        self._sites: list[Site] = []
        self._failed: dict[Site, None] = {}  # since the last result or the last match
        self._found_nothing: set[int] = set()  # the ids of pipelines
        try:
            syntax = parse(script)
        except UnreadableScript:  # bash will say what is wrong with it
            return
        self._sites = list(filter(_is_followed, sites(script, syntax.commands)))
        edits = [edit for site in self._sites for edit in stopping_at_errors(site)]
        edits += [edit for number, site in enumerate(self._sites) for edit in reporting(site, number, syntax)]
        self.script = edited(script, edits)

    def printed(self, line: str) -> None:
        """Note a line of the plan's log."""
        self._psql.printed(line)
        self._saw_broken_pipe = self._saw_broken_pipe or bool(BROKEN_PIPE.search(line))

    def ended(self, number: int, status: int) -> None:
        """Note how a command ended."""
        site = self._sites[number]
        if status == NOT_FOUND:
            self.missing = self.missing or self._line(site)
        elif is_psql_call(site):
            self._psql.ended(site, status)
        elif status == 0 and (site.is_search or _PATTERN_TEST.match(site.text)):
            self._found_nothing = set()  # what was found is evidence, if its source was expected to fail
            self._failed = {each: None for each in self._failed if not (each.is_search or "2>" in each.text)}
        elif status == 0 and _EQUALS_WORDS.fullmatch(site.text):  # the output is just what the plan expects
            self._failed = {each: None for each in self._failed if each.is_piped or not each.is_read}
        elif site.is_no_match(status):
            self._found_nothing.add(id(site.pipeline))
        elif site.hides_failure(status) and not (status == 1 and (site.is_test or _SAYS_NO.match(site.text))):
            self._failed[site] = None
        else:
            self._failed.pop(site, None)  # as in a loop that tries again

    def take_doubt(self) -> tuple[int, str] | None:
        """Return the line and text of a command whose failure looked like an answer, and start afresh."""
        site = next(filter(self._misleads, self._failed), self._psql.take_doubt())
        self._failed, self._found_nothing = {}, set()
        return (self._line(site), site.text) if site else None

    def _misleads(self, site: Site) -> bool:
        if self._saw_broken_pipe and site.has_early_reader:
            return False
        if site.is_search or site.is_test or site.command.name == "cd" or id(site.pipeline) in self._found_nothing:
            return True
        if "2>&1" in site.text and not (site.is_piped or site.command.outputs):  # $(... 2>&1) asks for its message
            return site.is_read and bool(self._found_nothing)
        return site.is_read and site.command.outputs.get("2") != "/dev/null"

    def _line(self, site: Site) -> int:
        return self._text.count("\n", 0, site.command.start) + 1


def _is_followed(site: Site) -> bool:
    """Whether a command is a program or a comparison. Warden's own functions say for themselves how they went."""
    name = site.command.name
    if site.pipeline.followed_by == "&" or name == "!":
        return False
    if name.startswith("warden"):
        return is_psql_call(site)
    if site.is_test:
        compares_text = _PATTERN_TEST.match(site.text) or _EQUALS_WORDS.fullmatch(site.text)
        return bool(compares_text) or any(word in _COMPARISONS for _, word in site.command.words)
    return (
        site.is_search
        or is_psql_call(site)
        or name == "cd"
        or not _OWN_NAME.fullmatch(name)
        or bool(shutil.which(name))
    )
