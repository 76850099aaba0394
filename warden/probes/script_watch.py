"""The rule for every bash script that Warden judges: a failure whose status the script ignores voids the verdict."""

import re
import shlex
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from warden.probes.bash_syntax import ShellCommand, UnreadableScript
from warden.probes.probe import brief
from warden.probes.psql_errors import hides_messages, runs_psql, stopping_at_errors
from warden.probes.script_secrets import ScriptSecrets
from warden.probes.statuses import NO_INPUT, NOT_FOUND, Edit, Site, edited, reporting, sites

IF_MEANT = "If that is meant, write { COMMAND || true; }"
UNREADABLE = "Warden can't follow this script's syntax, so move it to a file"
_EXPORTS_FUNCTIONS = re.compile(r"\b(export|declare|typeset) +-\w*f|\bset +(-\w*a|-o allexport)")
_BROKEN_PIPE = re.compile(r"BrokenPipeError|write EPIPE")
_SEARCH_ERROR = re.compile(r"(?m)^(find|[efz]?grep|rg): .*(No such file|Permission denied)")
_SINGLE_QUOTED = re.compile(r"'[^']*'")
_VARIABLE = r"\$(?:[A-Za-z_]\w*|\d|\{\w+\})"
_DOUBLE_QUOTED = re.compile(rf'"(?:[^"$`\\]|\\.|{_VARIABLE})*"', re.ASCII)
_STAND_IN = re.compile("\0(\\d+)\0")  # for a variable in the text of `sh -c`; no script can hold a NUL


class Failure(NamedTuple):
    """A command that failed, and the line of the outermost script on which it stands."""

    line: int
    text: str
    status: int

    def __str__(self) -> str:
        if self.status == NOT_FOUND:
            return f"{brief(self.text)} was not found"
        lack = "was given no whole number" if self.text.startswith("[[") else "could not read its input"
        if re.fullmatch(r"\[\[ \S+ [<>] \S+ \]\]", self.text):
            lack = "compared numbers as text, where -gt or -lt gives the other answer"
        how = lack if self.status == NO_INPUT else f"exited with {self.status}"
        return f"`{brief(self.text)}` {how}"


class ScriptWatch:
    """Makes a script's commands report their statuses, and keeps the failures that the script does not look at.

    Args:
        report: Shell code that passes on a command's number, `$1`, and its status, `$2`, for `ended`.
        secrets: What learns the script's secrets.

    Attributes:
        missing: The first command that was not found.
        is_unreadable: Whether the script's syntax was too much for the parser, so that nothing reports.
    """

    def __init__(self, report: str, secrets: ScriptSecrets) -> None:
        self.missing: Failure | None = None
        self.is_unreadable = False
        self._start = f'_warden_status() {{ case $1:$2 in [0-9]*:0) ;; *) {report};; esac; return "$2"; }}; '
        self._secrets = secrets
        self._sites: list[tuple[Site, int]] = []  # each with its line
        self._failures: list[tuple[Site, Failure]] = []
        self._saw_broken_pipe = self._saw_search_error = False

    def script(self, text: str) -> str:
        """Return a script that does what `text` does, and reports."""
        try:
            return self._rewritten(text, sites(text))
        except UnreadableScript:
            self.is_unreadable = True
            return self._rewritten(text, [])

    def printed(self, text: str) -> None:
        """Note what the script printed. Some statuses have two meanings, which only a message tells apart."""
        self._saw_broken_pipe |= bool(_BROKEN_PIPE.search(text))
        self._saw_search_error |= bool(_SEARCH_ERROR.search(text))

    def ended(self, number: int, status: int) -> None:
        """Note how a command ended."""
        site, line = self._sites[number]
        if status == NOT_FOUND:
            self.missing = self.missing or Failure(line, site.text, status)
            return
        if site.is_retried and status != NO_INPUT and not self._is_hidden(site, status):
            self._failures = [each for each in self._failures if each[0] is not site or _lacked_input(each, status)]
        if status == 0 and site.is_search and site.command is site.pipeline.stages[-1]:  # a later alternative held
            tried = list(map(id, site.replaces))
            self._failures = [each for each in self._failures if id(each[0].pipeline) not in tried]
        if status and site.text.startswith("wait -n"):  # the status of a job has reached the script
            jobs = (each for each in self._failures if each[0].is_in_job and each[1].status == status)
            if job := next((each for each in jobs if self._is_hidden(each[0], status)), None):
                self._failures.remove(job)
        if status:
            self._failures.append((site, Failure(line, site.text, status)))

    def take_failure(self) -> Failure | None:
        """Return the first failure that the script did not look at, and start afresh."""
        found = next((failure for site, failure in self._failures if self._is_hidden(site, failure.status)), None)
        self._failures, self._saw_search_error = [], False
        return found

    def _is_hidden(self, site: Site, status: int) -> bool:
        if self._saw_search_error and site.command.name in ("xargs", "find") and site.is_no_match(status):
            return site.use != "excused"
        return site.hides_failure(status) and not (self._saw_broken_pipe and site.has_early_reader)

    def _rewritten(self, text: str, found: list[Site], outer_line: int = 0, more: Iterable[Edit] = ()) -> str:
        sharing = self._secrets.start(text)
        start = self._start + sharing
        if _EXPORTS_FUNCTIONS.search(text):
            start += f'[ -z "${{BASH-}}" ] || export -f _warden_status{" _warden_share" if sharing else ""}; '
        edits, line, counted = list[Edit](), 1, 0
        for site in found:
            place = site.command.start
            line, counted = line + text.count("\n", counted, place) - text.count("\n", place, counted), place
            edits += self._edits(site, outer_line or line)
        return start + edited(text, [*edits, *more])

    def _edits(self, site: Site, line: int) -> Iterator[Edit]:
        self._sites.append((site, line))
        yield from reporting(site, len(self._sites) - 1)
        yield from self._secrets.edits(site)
        if not self._shows_errors(site):
            yield from stopping_at_errors(site)
        words, is_left_alone = site.command.words, site.ends_a_job or "sudo" in site.programs
        if (place := place_of_script(site.programs, [word for _, word in words])) and not is_left_alone:
            start, word = words[place]
            with suppress(UnreadableScript):  # it is judged by its status, as a script in a file is
                yield start, start + len(word), self._inner_script(word, line)

    def _shows_errors(self, site: Site) -> bool:
        """Whether the verdict is drawn from the messages of this command, so that it need not stop at an SQL error."""
        return False

    def _inner_script(self, word: str, line: int) -> str:
        """Rewrite the quoted script of `sh -c`. Its variables are still expanded by the outer shell."""
        variables: list[str] = []

        def unquoted(found: re.Match[str]) -> str:
            variables.append(found[0])
            return found[1] or f"\0{len(variables) - 1}\0"

        if _DOUBLE_QUOTED.fullmatch(word):
            text = re.sub(rf'\\([$`"\\])|{_VARIABLE}', unquoted, word[1:-1], flags=re.ASCII)
        elif _SINGLE_QUOTED.fullmatch(word):
            text = word[1:-1]
        else:
            raise UnreadableScript
        found, first = sites(text), len(self._sites)
        if any(_STAND_IN.fullmatch(site.text) for site in found):  # the variable holds code, of any shape
            raise UnreadableScript
        quoted = shlex.quote(self._rewritten(text, found, line))
        for site, _ in self._sites[first:]:
            site.text = _STAND_IN.sub(lambda mark: variables[int(mark[1])], site.text)
        return _STAND_IN.sub(lambda mark: f"""'"{variables[int(mark[1])]}"'""", quoted)


def _lacked_input(earlier: tuple[Site, Failure], status: int) -> bool:
    """Whether a status may be that of the very try which found no input, and so can't make up for it."""
    return earlier[1].status == NO_INPUT and status != 0


class CommandWatch(ScriptWatch):
    """Watches a contract's or a probe's script, which is judged once, when it has ended.

    Attributes:
        found_no_match: Whether a search found nothing, which may be only because an earlier stage failed.
        psql_failures: How many calls of psql said by their exit status that they had failed.
        echoed: The failures whose status the script only printed, each with the command that printed it.
    """

    def __init__(self, report: Path, secrets: ScriptSecrets) -> None:
        # A report that can't be written, as on a full disk, ends the script. The handler also sees a background job.
        super().__init__(f'echo "$1 $2" >>{shlex.quote(str(report))} || kill $$', secrets)
        self._start += 'command_not_found_handle() { echo "$1: command not found" >&2; _warden_status "?$1" 127; }; '
        self._report = report
        self.found_no_match = False
        self.psql_failures = 0
        self.echoed: list[tuple[Failure, ShellCommand]] = []

    def unseen_failure(self, printed: str) -> str:
        """Read the reports, and describe the first failure that the script did not look at, if there was one."""
        self.printed(printed)
        report = self._report.read_text(encoding="utf-8", errors="replace")
        for number, name, code in re.findall(r"(?ms)^(?:\+?(\d+)|\?(.*?)) (\d+)$", report):
            if not number:
                self.missing = self.missing or Failure(0, name, NOT_FOUND)
                continue
            self.ended(int(number), status := int(code))
            site, _ = self._sites[int(number)]
            self.found_no_match |= site.is_no_match(status)
            self.psql_failures += status != 0 and runs_psql(site) and not hides_messages(site)
        self.echoed = [
            (failure, site.echo)
            for site, failure in self._failures
            if site.echo and self._is_hidden(replace(site, use="dropped"), failure.status)
        ]
        return UNREADABLE if self.is_unreadable else str(self.missing or self.take_failure() or "")

    def _shows_errors(self, site: Site) -> bool:
        return not hides_messages(site)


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
def watching() -> Iterator[CommandWatch]:
    """Give a watch that lasts for the block. When it ends, the secrets that the script came by are masked."""
    with tempfile.NamedTemporaryFile(prefix="warden-statuses-") as report, closing(ScriptSecrets()) as secrets:
        yield CommandWatch(Path(report.name), secrets)
