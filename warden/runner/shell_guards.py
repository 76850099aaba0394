"""Writes the files that keep a plan's scripts from writing to a database that may not be lost."""

import hashlib
import os
import re
import shlex
import shutil
import sys
import tempfile
from collections.abc import Iterable, Sequence
from functools import cache
from pathlib import Path

from warden.outcomes import Unavailable
from warden.postgres.address import READ_ONLY_OPTION
from warden.postgres.programs import GUARDED_PROGRAMS, find_program
from warden.runner.debug_trap import before_each_command
from warden.runner.plans.redirects import Redirect
from warden.runner.startup._warden_programs import PROGRAMS
from warden.runner.startup.sitecustomize import FOLDER

_PASSWORD = re.compile(r"(?<=://)[^/]*@|password\s*=.*")
# Without `set -e`, printf fails on a readonly variable and the script goes on, as it would not after an assignment.
_REPLACE = """_warden_replace_{number}() {{
  local _warden_flags=$-; set +e
  {steps} || [[ ${{PGOPTIONS-}} == *"{option}"* ]] || export PGOPTIONS="${{PGOPTIONS-}} {option}"
  [[ $_warden_flags != *e* ]] || set -e
}}
"""
_GUARDED = """#!/bin/sh
exec {python} -ISc {code} {program} {psql} "$@"
"""
_RUN_GUARD = f"import sys; sys.path.append({FOLDER!r}); import _warden_programs as guard; guard.main(*sys.argv[1:])"
_POSTGRES_PROGRAM = re.compile(r"pg_\w+|postgres|dropuser|(?:init|cluster|reindex|vacuum)db")


def write_bash_start_file(folder: Path, redirects: Sequence[Redirect], env_files: Iterable[str], own: str) -> str:
    """Write a start-up file for bash that keeps `source .env` from restoring a withheld address.

    Args:
        folder: A private folder that lasts for the run.
        redirects: What takes the place of each address.
        env_files: The names of the files that hold them.
        own: The user's own BASH_ENV, which still runs.

    Returns:
        The file's path.
    """
    usable = list(enumerate(each for each in redirects if all(map(str.isidentifier, each.old))))
    checks = [_check(number, each) for number, each in usable if len(each.old) == 1]
    if in_parts := [_check(number, each) for number, each in usable if len(each.old) > 1]:
        # Halfway through a file, its host stands beside the name from another.
        loading = " | ".join(f"*/{shlex.quote(name)}" for name in sorted({".env", *env_files}))
        checks.append(f"case /${{BASH_SOURCE[1]-}} in {loading}) ;; *) {'; '.join(in_parts)};; esac")
    first = f"source {shlex.quote(own)}\n" if os.path.isfile(own) else ""
    functions = "".join(_replacing_function(number, each) for number, each in usable)
    script = os.fsencode(first + functions + (before_each_command("; ".join(checks)) if checks else ""))
    path = folder / f"start-{hashlib.sha256(script).hexdigest()[:12]}.sh"  # an earlier plan's servers may read theirs
    if not path.exists():
        path.write_bytes(script)
    return str(path)


def _check(number: int, redirect: Redirect) -> str:
    """Return bash that looks for one address. It is short, since it runs before every command."""
    # The patterns leave out the password, so that the file doesn't hold it.
    patterns = {name: "*".join(map(shlex.quote, _PASSWORD.split(redirect.old[name]))) for name in redirect.identifying}
    is_absent = " || ".join(f"${{{name}-}} != {pattern}" for name, pattern in patterns.items())
    return f"[[ {is_absent} ]] || _warden_replace_{number}"


def _replacing_function(number: int, redirect: Redirect) -> str:
    """Return bash that replaces one address. If a variable is `readonly`, the script's sessions become read-only."""
    steps = " && ".join(f"printf -v {name} %s {shlex.quote(new)}" for name, new in redirect.together.items())
    return _REPLACE.format(number=number, steps=steps, option=READ_ONLY_OPTION)


@cache
def guarded_path(folder: Path, path: str) -> str:
    """Return a PATH on which psql and its relatives are read-only unless their database may be lost.

    Args:
        folder: A private folder that lasts for the run.
        path: The PATH without them. If it has no psql, the one beside the server is added.
    """
    if not (psql := shutil.which("psql", path=path)):
        try:
            psql = str(find_program("psql"))
        except Unavailable:
            return path
        path = f"{path}{os.pathsep}{os.path.dirname(psql)}"
    own = Path(tempfile.mkdtemp(prefix=GUARDED_PROGRAMS, dir=folder))
    for name in PROGRAMS:
        if found := shutil.which(name, path=path):
            words = {"python": sys.executable, "code": _RUN_GUARD}
            words |= {"program": os.path.abspath(found), "psql": os.path.abspath(psql)}
            (own / name).write_bytes(os.fsencode(_GUARDED.format_map({k: shlex.quote(v) for k, v in words.items()})))
            (own / name).chmod(0o700)
    for name in os.listdir(os.path.dirname(os.path.abspath(psql))):  # for scripts that look in psql's folder
        if name not in PROGRAMS and _POSTGRES_PROGRAM.fullmatch(name) and (found := shutil.which(name, path=path)):
            (own / name).symlink_to(os.path.abspath(found))
    return f"{own}{os.pathsep}{path}"
