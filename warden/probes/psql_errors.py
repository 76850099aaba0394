"""Finds the SQL errors that psql prints. When it reads a script, it goes on after each and exits with 0."""

import re
from collections.abc import Iterator

from warden.probes.statuses import Edit, Site

STOP_AT_ERRORS = "psql goes on after an error in a script, unless it is given -v ON_ERROR_STOP=1."
# The server's errors have exactly two spaces, unlike those of most logs. The others are psql's own.
_ERROR = re.compile(
    r"(?m)^(?:psql:.*?:\d+: )?(ERROR:  \S.*(?:\n(?:DETAIL|HINT):  .*)*|(?:error: )?invalid command \\.*)"
)
_NAMES_PSQL = re.compile(r"(?<![\w.-])psql(?![\w./-])")
_COMMAND_OPTION = re.compile(r"-[AbeEHnqStwxXz01]*c.*|--command(=.*)?", re.DOTALL)
_ASKS_VERSION = ("--version", "-V", "--help")  # which psql wants first


def sql_errors(printed: str) -> list[str]:
    """Return each error in what psql printed, with its detail and its hint."""
    return _ERROR.findall(printed)


def names_psql(command: str) -> bool:
    """Return whether psql is among the words of a command or a script."""
    return bool(_NAMES_PSQL.search(command))


def runs_psql(site: Site) -> bool:
    """Return whether a command is psql, or a program such as `env` that runs it."""
    return site.command.name != "git" and any(program.rpartition("/")[2] == "psql" for program in site.programs)


def hides_messages(site: Site) -> bool:
    """Return whether a command's error output goes to a file, a pipe or a substitution."""
    target = site.command.outputs.get("2")
    return site.is_read if target == "&1" else target is not None


def stopping_at_errors(site: Site) -> Iterator[Edit]:
    """Yield the edit that makes psql's status tell of an SQL error. With a single -c, it always does."""
    if runs_psql(site) and site.use != "excused" and "ON_ERROR_STOP" not in site.text and not site.is_search:
        words = site.command.words
        if sum(bool(_COMMAND_OPTION.fullmatch(word)) for _, word in words) != 1 and words[-1][1] not in _ASKS_VERSION:
            end = next(start + len(word) for start, word in words if word.rpartition("/")[2] == "psql")
            yield end - 1, end, "l -v ON_ERROR_STOP=1"  # a replacement, so that it precedes what is added at the end
