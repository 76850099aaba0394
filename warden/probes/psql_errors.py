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


def sql_errors(printed: str) -> list[str]:
    """Return each error in what psql printed, with its detail and its hint."""
    return _ERROR.findall(printed)


def names_psql(command: str) -> bool:
    """Return whether psql is among the words of a command or a script."""
    return bool(_NAMES_PSQL.search(command))


def runs_psql(site: Site) -> bool:
    """Return whether a command is psql, or a program such as `env` that runs it."""
    return any(program.rpartition("/")[2] == "psql" for program in site.programs)


def goes_on_after_errors(site: Site) -> bool:
    """Return whether this call of psql may exit with 0 after an error. With a single -c, it never does."""
    commands = [word for _, word in site.command.words if _COMMAND_OPTION.fullmatch(word)]
    return len(commands) != 1 and "ON_ERROR_STOP" not in site.text


def stopping_at_errors(site: Site) -> Iterator[Edit]:
    """Yield the edit that makes psql's status tell of an error, if its messages go to a file and its answer is used."""
    is_used = site.use == "tested" or (site.use == "dropped" and site.is_read)
    if is_used and "2" in site.command.outputs and runs_psql(site) and goes_on_after_errors(site):
        end = next(start + len(word) for start, word in site.command.words if word.rpartition("/")[2] == "psql")
        yield end, end, " -v ON_ERROR_STOP=1"
