"""Applies the rule on unseen failures to a markdown plan, which has a verdict at each of its results."""

import re
from collections.abc import Iterable, Iterator

from warden.probes.script_secrets import ScriptSecrets
from warden.probes.script_watch import Failure, ScriptWatch
from warden.probes.statuses import Edit, Site
from warden.runner.formats.markdown.lost_checks import LostChecks
from warden.runner.formats.markdown.meant_failures import MeantFailures, is_silenced

# An entry of the result file, in a form that `sh` can write too.
_REPORT = r"""printf '0\037status\037%s\037%s\n' "$1" "$2" >>"${WARDEN_RESULTS:-/dev/null}" || :"""
_REPORTS_ITSELF = re.compile(
    r"warden(_(pass|fail|skip|assert|underpowered|unavailable|manual|observe|halt))?(\s|$)|(source|\.) \S*WARDEN_LIB"
)


class PlanWatch(ScriptWatch):
    """Watches the script of one markdown plan.

    Attributes:
        has_ended: Whether the script has reached its end, so that only its traps still run.
    """

    def __init__(self, text: str, secrets: ScriptSecrets) -> None:
        super().__init__(_REPORT, secrets)
        self._queries: dict[int, Failure] = {}  # by line, those that failed
        self._held: set[Site] = set()  # since the last result
        self._in_traps: set[Site] = set()
        self.has_ended = False
        self.rewritten = self.script(text)

    def queried(self, line: int, sql: str, status: int) -> None:
        """Note how a query of the shell library ended. It may have been called from a file that is not watched."""
        self._queries.pop(line, None)
        if status:
            self._queries[line] = Failure(line, sql, status)

    def ended(self, number: int, status: int) -> None:
        super().ended(number, status)
        site, _ = self._sites[number]
        (self._held.discard if status else self._held.add)(site)
        if self.has_ended:
            self._in_traps.add(site)
        if status and self._queries and site.use != "dropped" and not (site.is_test or site.is_search):
            self._queries.popitem()  # its status reached the plan, which looks at it

    def failure_before(self, outcome: str) -> Failure | None:
        """Return the unseen failure that came before a result. A failed query stands until a pass or a fail."""
        failure = next(iter(self._queries.values()), self.take_failure())
        self._held.clear()
        if outcome in ("pass", "fail"):
            self._queries = {}
        return failure

    def failure_at_end(self) -> Failure | None:
        """Return the unseen failure that came after the last result, unless it is clean-up: silenced, or in a trap."""
        self._failures = [each for each in self._failures if not (is_silenced(each[0]) or each[0] in self._in_traps)]
        return self.take_failure()

    def _is_hidden(self, site: Site, status: int) -> bool:
        return super()._is_hidden(site, status) and not self._meant.covers(site, status, self._held)

    def _edits(self, site: Site, line: int) -> Iterator[Edit]:
        if not _REPORTS_ITSELF.match(site.text):
            yield from super()._edits(site, line)

    def _rewritten(self, text: str, found: list[Site], outer_line: int = 0, more: Iterable[Edit] = ()) -> str:
        if outer_line:  # the text of `sh -c`
            return super()._rewritten(text, found, outer_line)
        self.lost_checks = LostChecks(text, found)
        self._meant = MeantFailures(text, found)
        return super()._rewritten(text, found, more=self.lost_checks.edits())
