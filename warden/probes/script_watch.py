"""Runs a contract's or a probe's bash script so that each failure which bash passes over is seen."""

import re
import shlex
import tempfile
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from warden.probes.bash_syntax import UnreadableScript, parse
from warden.probes.probe import brief
from warden.probes.psql_errors import runs_psql, stopping_at_errors
from warden.probes.script_secrets import ScriptSecrets
from warden.probes.statuses import BROKEN_PIPE, NOT_FOUND, Edit, Site, edited, reporting, sites

# A report that can't be written, as on a full disk, ends the script. The handler also sees a background job.
_START = (
    '_warden_status() {{ [ $2 = 0 ] || echo "$1 $2" >>{report} || kill $$; return "$2"; }}; '
    'command_not_found_handle() {{ echo "$1: command not found" >&2; _warden_status "?$1" 127; }}; '
)
_EXPORTS_FUNCTIONS = re.compile(r"\b(export|declare|typeset) +-\w*f")
_SEARCH_ERROR = re.compile(r"(?m)^(find|[efz]?grep|rg): .*(No such file|Permission denied)")
_FIXED_TEXT = re.compile(r"""'[^']*'|"[^"$`\\]*\"""")


class ScriptWatch:
    """Collects the statuses of a script's commands."""

    def __init__(self, report: Path, secrets: ScriptSecrets) -> None:
        self._report = report
        self._secrets = secrets
        self._sites: list[Site] = []
        self._is_unreadable = False

    def script(self, command: str) -> str:
        """Return a script that does what `command` does, and reports here."""
        start = _START.format(report=shlex.quote(str(self._report)))
        start += (sharing := self._secrets.start(command))
        if _EXPORTS_FUNCTIONS.search(command):
            start += f"export -f _warden_status{' _warden_share' if sharing else ''}; "
        try:
            return start + edited(command, list(self._edits(command)))
        except UnreadableScript:
            self._is_unreadable = True
            return start + command

    def missing_command(self) -> str:
        """Describe the first command that was not found, or return an empty string."""
        missing = (text for _, text, status in self._failures() if status == NOT_FOUND)
        return next((f"{brief(text)} was not found" for text in missing), "")

    def unseen_failure(self, printed: str) -> str:
        """Describe the first failure that the script did not look at, or return an empty string."""
        if self._is_unreadable:
            return "Warden can't follow this script's syntax, so move it to a file"
        hidden = (
            f"`{brief(text)}` exited with {status}"
            for site, text, status in self._failures()
            if site and _hides_failure(site, status, printed)
        )
        return self.missing_command() or next(hidden, "")

    def found_no_match(self) -> bool:
        """Return whether a search found nothing, which may be only because an earlier stage failed."""
        return any(site and site.is_no_match(status) for site, _, status in self._failures())

    def psql_failures(self) -> int:
        """Return how many calls of psql said by their exit status that they had failed."""
        return sum(runs_psql(site) for site, _, _ in self._failures() if site)

    def _edits(self, script: str) -> Iterator[Edit]:
        syntax = parse(script)
        for site in sites(script, syntax.commands):
            self._sites.append(site)
            yield from reporting(site, len(self._sites) - 1, syntax)
            yield from stopping_at_errors(site)
            yield from self._secrets.edits(site)
            words = site.command.words
            if (place := place_of_script(site.programs, [word for _, word in words])) and "sudo" not in site.programs:
                start, inner = words[place]
                if _FIXED_TEXT.fullmatch(inner):
                    yield start, start + len(inner), shlex.quote(self.script(inner[1:-1]))

    def _failures(self) -> Iterator[tuple[Site | None, str, int]]:
        report = self._report.read_text(encoding="utf-8", errors="replace")
        for number, name, status in re.findall(r"(?ms)^(?:(\d+)|\?(.*?)) (\d+)$", report):
            site = self._sites[int(number)] if number else None
            yield site, site.text if site else name, int(status)


def _hides_failure(site: Site, status: int, printed: str) -> bool:
    """Some statuses have two meanings, which only a program's message tells apart."""
    if site.is_no_match(status) and site.command.name in ("xargs", "find") and _SEARCH_ERROR.search(printed):
        return site.use != "excused"
    return site.hides_failure(status) and not (site.has_early_reader and BROKEN_PIPE.search(printed))


def place_of_script(programs: list[str], words: list[str]) -> int:
    """Return which word is the script of `bash -c` or `sh -c`, or 0. `programs` are the first words, that may run."""
    shell = next((place for place, word in enumerate(programs) if Path(word).name in ("bash", "sh")), len(words))
    for place in range(shell + 1, len(words) - 1):
        if re.fullmatch(r"-[a-z]*c[a-z]*", words[place]) and not words[place + 1].startswith("-"):
            return place + 1
        if not (words[place].startswith("-") or words[place - 1].endswith("o")):  # as in `-o pipefail`
            break
    return 0


@contextmanager
def watching() -> Iterator[ScriptWatch]:
    """Give a watch that lasts for the block. When it ends, the secrets that the script came by are masked."""
    with tempfile.NamedTemporaryFile(prefix="warden-statuses-") as report, closing(ScriptSecrets()) as secrets:
        yield ScriptWatch(Path(report.name), secrets)
