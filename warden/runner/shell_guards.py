"""Keeps a shell script that loads an env file from writing to the database in it."""

import hashlib
import os
import re
import shlex
import shutil
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path

from warden.postgres.address import READ_ONLY_OPTION
from warden.runner.debug_trap import before_each_command
from warden.runner.plans.redirects import Redirect

_PASSWORD = re.compile(r"(?<=://)[^/]*@|password\s*=.*")
# Without `set -e`, printf fails on a readonly variable and the script goes on, as it would not after an assignment.
_REPLACE = """_warden_replace_{number}() {{
  local _warden_flags=$-; set +e
  {steps} || [[ ${{PGOPTIONS-}} == *"{option}"* ]] || export PGOPTIONS="${{PGOPTIONS-}} {option}"
  [[ $_warden_flags != *e* ]] || set -e
}}
"""
_PSQL = """#!/bin/sh
case ${{PGOPTIONS-}} in "" | *default_transaction_read_only*) ;; *) PGOPTIONS="{option} $PGOPTIONS" ;; esac
exec {psql} "$@"
"""
_BESIDE_PSQL = ("pg_dump", "pg_dumpall", "pg_restore", "pg_isready")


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


def path_for_psql(folder: Path, path: str, *, is_read_only: bool) -> str:
    """Return the PATH for a plan. In a read-only one, its `psql` stays read-only when a script sets PGOPTIONS.

    Args:
        folder: A private folder that lasts for the run.
        path: The PATH so far, which may be that of another plan.
        is_read_only: Whether the plan's sessions are read-only.
    """
    wrappers = folder / "psql"
    path = os.pathsep.join(each for each in path.split(os.pathsep) if Path(each).parent != wrappers)
    if not is_read_only or not (found := shutil.which("psql", path=path)):
        return path
    psql = Path(found).absolute()
    own = wrappers / f"{os.getpid()}-{hashlib.sha256(bytes(psql)).hexdigest()[:12]}"  # workers write theirs at once
    with suppress(FileExistsError):
        own.mkdir(parents=True)
        (own / "psql").write_bytes(os.fsencode(_PSQL.format(option=READ_ONLY_OPTION, psql=shlex.quote(str(psql)))))
        (own / "psql").chmod(0o700)
        for name in _BESIDE_PSQL:  # for scripts that look for them in psql's folder
            if psql.with_name(name).exists():
                (own / name).symlink_to(psql.with_name(name))
    return f"{own}{os.pathsep}{path}"
