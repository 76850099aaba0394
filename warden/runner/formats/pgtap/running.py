"""Runs a pgTAP file: on a connection of Warden's own, or through psql if it has psql's commands."""

import os
import re
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache

import psycopg
from psycopg.conninfo import conninfo_to_dict, make_conninfo
from psycopg.pq import TransactionStatus

from warden.outcomes import Unavailable
from warden.postgres.address import inherited_options
from warden.postgres.connections import Connection
from warden.postgres.errors import DatabaseError
from warden.postgres.programs import find_program
from warden.postgres.script import Statement, run_statement
from warden.probes.command import run_to_end
from warden.runner.formats.pgtap.tap import Line

# As pg_prove runs it, but for terse errors, which quote no row.
_PSQL_OPTIONS = [
    *("--no-psqlrc", "--no-password", "--no-align", "--tuples-only", "--quiet", "--pset=pager=off"),
    *("--set=ON_ERROR_STOP=1", "--set=VERBOSITY=terse"),
]
# Postgres only warns of a SET LOCAL outside a transaction, and the tests would go on without that role or setting.
_PSQL_ERROR = re.compile(
    r"(?m)^psql:(?P<file>.*?):(?P<line>\d+): (?:ERROR|FATAL|error|WARNING(?=: +SET LOCAL)): +(?P<message>.*)"
)


@dataclass
class TapOutput:
    """What a file printed, and the error that stopped it, if one did."""

    lines: list[Line] = field(default_factory=list)
    error: str = ""
    error_line: int | None = None


def run_statements(connection: Connection, statements: list[Statement], printed: TapOutput) -> None:
    """Run plain SQL up to its first error, and add each result to `printed` as psql would print it."""
    connection.add_notice_handler(lambda notice: print(f"{notice.severity}: {notice.message_primary}"))
    for statement in statements:
        if statement.keywords.startswith("set local") and connection.info.transaction_status == TransactionStatus.IDLE:
            printed.error = "SET LOCAL has no effect outside a transaction. Start the file with BEGIN."
            printed.error_line = statement.line
            return
        try:
            result = run_statement(connection, statement).pgresult
        except psycopg.Error as error:
            if connection.closed:
                raise
            printed.error = str(DatabaseError(error, statement.text)) if error.sqlstate else str(error)
            printed.error_line = statement.line_of(error)
            return
        for row in range(result.ntuples) if result else ():
            assert result
            text = b"|".join(result.get_value(row, column) or b"" for column in range(result.nfields))
            printed.lines += [(each, statement.line) for each in text.decode(errors="replace").split("\n")]


def run_in_psql(url: str, path: str, first: str, printed: TapOutput) -> None:
    """Run a file through psql, after the statement `first` if there is one."""
    settings = {"options": inherited_options(), **conninfo_to_dict(url)}
    environment = os.environ | {"PGCLIENTENCODING": "UTF8"}
    if password := settings.pop("password", None):  # anyone on the machine can read a command line
        environment["PGPASSWORD"] = str(password)
    arguments = [_psql(), *_PSQL_OPTIONS, f"--dbname={make_conninfo('', **settings)}"]
    arguments += [*([f"--command={first}"] if first else []), f"--file={path}"]
    status, output, complaints = run_to_end(arguments, f"psql -f {path}", environment)
    printed.lines += [(each, None) for each in output.split("\n")]
    if complaints:
        print(complaints)
    if error := _PSQL_ERROR.search(complaints):  # the file may have turned ON_ERROR_STOP off
        is_own = error["file"] == path
        printed.error = error["message"] if is_own else f"{error['file']}, line {error['line']}: {error['message']}"
        printed.error_line = int(error["line"]) if is_own else None
    elif status:
        printed.error = f"psql ended with status {status}. {complaints.rpartition(chr(10))[2]}".strip()


@cache
def _psql() -> str:
    """The one beside the server, if there is one: Debian's on PATH is a Perl script, which triples a file's time."""
    with suppress(Unavailable):
        if (beside := find_program("initdb").resolve().with_name("psql")).exists():
            return str(beside)
    return str(find_program("psql"))
