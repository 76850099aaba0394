"""Finds the SQL errors that psql prints. When it reads a script, it goes on after each and exits with 0."""

import re

from warden.probes.statuses import Site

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
