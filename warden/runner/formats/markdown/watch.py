"""Applies the rule on unseen failures to a markdown plan, which has a verdict at each of its results."""

import re
import shlex
from collections.abc import Iterator

from warden.probes.bash_syntax import ShellCommand
from warden.probes.script_secrets import ScriptSecrets
from warden.probes.script_watch import Failure, ScriptWatch
from warden.probes.statuses import Edit, Site

# An entry of the result file, in a form that `sh` can write too.
_REPORT = r"""printf '0\037status\037%s\037%s\n' "$1" "$2" >>"${WARDEN_RESULTS:-/dev/null}" || :"""
_REPORTS_ITSELF = re.compile(
    r"warden(_(pass|fail|skip|assert|underpowered|unavailable|manual|observe|halt))?(\s|$)|(source|\.) \S*WARDEN_LIB"
)
_OTHER_RESULT = re.compile(r"""\bwarden_(?:fail|skip|unavailable|underpowered) +("[^"]*"|'[^']*'|[^\s;]+)""")


class PlanWatch(ScriptWatch):
    """Watches the script of one markdown plan."""

    def __init__(self, text: str, secrets: ScriptSecrets) -> None:
        super().__init__(_REPORT, secrets)
        self._has_other_result = {name.strip("\"'") for name in _OTHER_RESULT.findall(text)}
        self._queries: dict[int, Failure] = {}  # by line, those that failed
        self.rewritten = self.script(text)

    def queried(self, line: int, sql: str, status: int) -> None:
        """Note how a query of the shell library ended. It may have been called from a file that is not watched."""
        self._queries.pop(line, None)
        if status:
            self._queries[line] = Failure(line, sql, status)

    def ended(self, number: int, status: int) -> None:
        super().ended(number, status)
        site, _ = self._sites[number]
        if status and self._queries and site.use != "dropped" and not (site.is_test or site.is_search):
            self._queries.popitem()  # its status reached the plan, which looks at it

    def failure_before(self, outcome: str) -> Failure | None:
        """Return the unseen failure that came before a result. A failed query stands until a pass or a fail."""
        failure = self.take_failure() or next(iter(self._queries.values()), None)
        if outcome in ("pass", "fail"):
            self._queries = {}
        return failure

    def _edits(self, site: Site, line: int) -> Iterator[Edit]:
        if not _REPORTS_ITSELF.match(site.text):
            yield from super()._edits(site, line)
        yield from self._missing_branch(site)

    def _missing_branch(self, site: Site) -> Iterator[Edit]:
        """Give `TEST && warden_pass NAME`, and an `if` that only passes, a branch for when the test does not hold."""
        command = site.command
        if site.is_retried:
            return
        if site.pipeline.is_guarded and site.use == "dropped" and site.pipeline.followed_by == ";":
            yield from self._unproven(command, command.end, " || {}")
        elif re.fullmatch(r"if\s.*\sfi", site.text, re.S) and len(command.parts) == 3 and not command.parts[2][1]:
            for pipeline in command.parts[1][1] if len(command.parts[1][1]) == 1 else []:
                yield from self._unproven(pipeline.stages[0], command.end - len("fi"), "else {}; ")

    def _unproven(self, command: ShellCommand, place: int, form: str) -> Iterator[Edit]:
        if command.name == "warden_pass" and command.words[1:]:
            name = command.words[1][1].strip("\"'")
            if name not in self._has_other_result:
                problem = f"The test for {name} did not hold, and nothing records that. Add a warden_fail for it."
                yield place, place, form.format(f"_warden_record error {shlex.quote(' '.join(problem.split()))}")
