"""Finds a markdown plan's calls of psql that failed unseen. To bash, a query that fails has found no rows."""

from warden.probes.psql_errors import goes_on_after_errors, runs_psql, sql_errors
from warden.probes.statuses import SIGPIPE, Site


def is_psql_call(site: Site) -> bool:
    """Return whether a command runs psql, by itself or through the shell library."""
    return runs_psql(site) or site.command.name.startswith("warden_psql_")


class PsqlCalls:
    """Follows the calls of psql between one result of a script and the next."""

    def __init__(self) -> None:
        self._failed: list[Site] = []  # whose output the script used, without a look at the status or the error
        self._went_on: list[Site] = []  # that exited with 0, as they would after an error too
        self._unexplained_errors = 0  # those in the log, less one for each call that failed

    def printed(self, line: str) -> None:
        """Note a line of the plan's log."""
        self._unexplained_errors += len(sql_errors(line))

    def ended(self, site: Site, status: int) -> None:
        """Note how a call ended."""
        self._failed = [each for each in self._failed if each is not site]  # as in a loop that waits for the database
        if status not in (0, SIGPIPE) and "2>" not in site.text:
            self._unexplained_errors -= 1
        if not runs_psql(site) or site.use == "excused" or ("2>&1" in site.text and not site.command.outputs):
            return
        if site.hides_failure(status) and site.is_read:
            self._failed.append(site)
        elif status == 0 and goes_on_after_errors(site) and (site.use == "tested" or site.is_read):
            self._went_on.append(site)

    def take_doubt(self) -> Site | None:
        """Return a call whose failure looked like an answer, and start afresh."""
        doubted = self._failed + (self._went_on if self._unexplained_errors > 0 else [])
        self._failed, self._went_on, self._unexplained_errors = [], [], 0
        return next(iter(doubted), None)
