"""Restores a dump, whole or not at all."""

import gzip
import os
import re
import shutil
import subprocess
import tarfile
import tempfile
import zlib
from pathlib import Path
from typing import IO

from psycopg.conninfo import conninfo_to_dict, make_conninfo

from warden.outcomes import Unavailable, WardenError
from warden.postgres.programs import find_program

_ARCHIVE_OPTIONS = ["--exit-on-error", "--clean", "--if-exists", "--no-owner", "--no-privileges"]
_SCRIPT_OPTIONS = ["--no-psqlrc", "--quiet", "--set=ON_ERROR_STOP=1", "--file=-"]


def restore(url: str, dump: Path) -> None:
    """Plain SQL, gzipped or not, goes through psql; pg_dump's archives through pg_restore."""
    if not dump.exists():
        raise Unavailable(f"There is no dump at {dump}. Make one with: pg_dump --no-owner --file {dump} DATABASE")
    if _is_archive(dump):
        _run("pg_restore", [*_ARCHIVE_OPTIONS, str(dump.absolute())], url, dump)
        return
    with dump.open("rb") as raw, tempfile.TemporaryFile() as unpacked:
        script: IO[bytes] = raw
        if dump.suffix == ".gz":
            try:
                shutil.copyfileobj(gzip.GzipFile(fileobj=raw), unpacked)
            except (OSError, EOFError, zlib.error) as error:
                raise WardenError(f"Can't unpack {dump}: {error}. Fetch it again.") from None
            script = unpacked
        _check_script(script, dump)
        _run("psql", _SCRIPT_OPTIONS, url, dump, script)


def _is_archive(dump: Path) -> bool:
    if dump.is_dir():
        return True
    with dump.open("rb") as file:
        return file.read(5) == b"PGDMP" or (dump.suffix == ".tar" and tarfile.is_tarfile(dump))


def _check_script(script: IO[bytes], dump: Path) -> None:
    """psql would follow \\connect past the scratch list, and would restore half a file without a word."""
    script.seek(0)
    unfinished = False
    number = 0
    for number, line in enumerate(script, 1):
        if b"\\c" in line and re.search(rb"(^|;)\s*\\c(onnect)?\b", line):
            raise WardenError(f"{dump}, line {number}: this switches database. Dump one database, without --create.")
        if line.startswith(b"-- PostgreSQL database dump"):
            unfinished = b"complete" not in line
    if unfinished or not number:
        raise WardenError(f"{dump} is cut short: it ends at line {number}, before the dump does. Make it again.")
    os.lseek(script.fileno(), 0, os.SEEK_SET)


def _run(program: str, options: list[str], url: str, dump: Path, script: IO[bytes] | None = None) -> None:
    settings = conninfo_to_dict(url)
    password = settings.pop("password", None)  # anyone on the machine can read a command line
    done = subprocess.run(
        [find_program(program), "--no-password", "--single-transaction", "-d", make_conninfo("", **settings), *options],
        env=os.environ | ({"PGPASSWORD": str(password)} if password else {}),
        stdin=script or subprocess.DEVNULL,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        text=True,
        errors="replace",
    )
    if done.returncode:
        said = re.sub(r"(?m)^.*\bNOTICE: .*\n", "", done.stderr).replace("psql:<stdin>:", "line ").strip()
        raise WardenError(f"Restoring {dump} failed:\n{said}")
