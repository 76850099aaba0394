"""Finds a markdown plan's missing commands, and the searches and comparisons that could not be made.

To `if` and `!`, each of these looks like an honest "no".
"""

import re

from warden.probes.bash_syntax import Pipeline, UnreadableScript, parse
from warden.probes.statuses import NOT_FOUND, Site, edited, reporting, sites
from warden.runner.formats.markdown.psql_calls import PsqlCalls, is_psql_call

_COMPARISONS = ("-eq", "-ne", "-lt", "-le", "-gt", "-ge")
_OWN_NAME = re.compile(r"[\w.-]+")


class Searches:
    """Follows a script's searches and what feeds them, its comparisons, and the commands that it names by a path.

    Attributes:
        script: The script, with those commands reporting their statuses.
        missing: The line of the first command that was not found.
        psql: Its calls of psql.
    """

    def __init__(self, script: str) -> None:
        self.missing: int | None = None
        self._text = self.script = script
        self.psql = PsqlCalls(script)
        self._sites: list[Site] = []
        self._failed: list[Site] = []  # since the last result or the last match
        self._found_nothing: list[Pipeline] = []
        try:
            syntax = parse(script)
        except UnreadableScript:  # bash will say what is wrong with it
            return
        found = [site for site in sites(script, syntax.commands) if site.pipeline.followed_by != "&"]
        searching = {id(site.pipeline) for site in found if site.is_search}
        self._sites = [
            site
            for site in found
            if id(site.pipeline) in searching or _compares(site) or _may_go_missing_unseen(site) or is_psql_call(site)
        ]
        edits = (edit for number, site in enumerate(self._sites) for edit in reporting(site, number, syntax))
        self.script = edited(script, edits)

    def ended(self, number: int, status: int) -> None:
        """Note how a command ended."""
        site = self._sites[number]
        if is_psql_call(site):
            self.psql.ended(site, status)
        if status == NOT_FOUND:
            self.missing = self.missing or self._line(site)
        elif status == 0 and (site.is_search or _compares(site)):
            self._failed, self._found_nothing = [], []
        elif _compares(site):
            self._failed += [site] if status > 1 and site.hides_failure(status) else []
        elif site.is_no_match(status):
            self._found_nothing.append(site.pipeline)
        elif site.hides_failure(status) and (site.is_search or site.is_piped):
            self._failed.append(site)

    def take_doubt(self) -> tuple[int, str] | None:
        """Return the line and text of a command whose failure looked like "no", and start afresh."""
        failed, unmatched = self._failed, set(map(id, self._found_nothing))
        self._failed, self._found_nothing = [], []
        doubted = (site for site in failed if site.is_search or _compares(site) or id(site.pipeline) in unmatched)
        site = next(doubted, self.psql.take_doubt())
        return (self._line(site), site.text) if site else None

    def _line(self, site: Site) -> int:
        return self._text.count("\n", 0, site.command.start) + 1


def _compares(site: Site) -> bool:
    return site.command.name in ("[", "test") and any(word in _COMPARISONS for _, word in site.command.words)


def _may_go_missing_unseen(site: Site) -> bool:
    """Bash tells its handler only of a name that is not on PATH. Of any other it prints a line, which may be hidden."""
    name = site.command.name
    return len(site.programs) > 1 or bool(name and name[0] not in "[(" and not _OWN_NAME.fullmatch(name))
