"""Reads which databases the project's env files name, and says how to settle one that stops a run."""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from warden.config.environment import variables_in
from warden.config.project import Project
from warden.postgres.address import SCHEME
from warden.postgres.address_parts import engine_variable
from warden.postgres.env_databases import Mention, find_mentions
from warden.postgres.scratch import scratch_entry

_LARGEST = 2**20
_URL = re.compile(rf"{SCHEME}[^\s\"';}}]*")


@dataclass(frozen=True)
class EnvFile:
    """An env file's variables, with `${NAME}` expanded, and the databases that they name.

    Attributes:
        is_example: Whether it is one such as `.env.example`, which a program loads only after a script has copied it.
    """

    path: Path
    variables: dict[str, str] = field(repr=False)
    mentions: list[Mention]
    is_example: bool = False


def read_env_file(path: Path, *, is_example: bool = False) -> EnvFile:
    """Read a file that dotenv or bash may load.

    A URL on a line that only bash understands, such as `: ${URL:=postgres://...}`, goes by the name "line N".
    """
    from dotenv.main import resolve_variables

    written = variables_in([path])
    variables = {name: value or "" for name, value in resolve_variables(written.items(), override=True).items()}
    for number, line in enumerate(_lines(path), 1):
        urls = _URL.findall(re.split(r"(?:^|\s)#", line)[0])
        if unread := [url for url in urls if not any(url in value for value in written.values())]:
            variables[f"line {number}"] = " ".join(unread)
    return EnvFile(path, variables, find_mentions(variables), is_example)


def ways_to_settle(project: Project, found: Sequence[tuple[str, Mention]]) -> str:
    """Return the lines of configuration, any one of which lets plans that may write start.

    Args:
        project: The project.
        found: Each database that may not be lost, after the path of its env file from the project's root.
    """
    config, addresses = project.config, [mention.address for _, mention in found]
    choices = []
    if all(address.dbname and not address.indirect for address in addresses):
        scratch = list(dict.fromkeys([*config.scratch, *map(scratch_entry, addresses)]))
        choices.append(f"If its data may be destroyed:\n  scratch = {json.dumps(scratch)}")
    files = list(dict.fromkeys([*config.ignore_env_files, *(file for file, _ in found)]))
    choices.append(
        "If no program that these plans start prefers that file to its environment, as a Makefile's `include` does:\n"
        f"  ignore_env_files = {json.dumps(files)}"
    )
    return f"Settle it with one line in {project.where_to_configure}. " + "\n".join(choices)


def ways_to_settle_guess(project: Project, mention: Mention, file: str | None) -> str:
    """Return the lines that say what a database is, when its variables don't.

    Args:
        project: The project.
        mention: The database, which may or may not be Postgres.
        file: The path of its env file from the project's root, or None if the settings name it.
    """
    config, engine = project.config, engine_variable(mention.parts.get("dbname") or mention.name)
    choices = [f"If it is not a Postgres database, set this beside {mention.name}:\n  {engine}=other"]
    if mention.address.dbname:
        scratch = json.dumps([*config.scratch, scratch_entry(mention.address)])
        choices.append(f"If its data may be destroyed, add to {project.where_to_configure}:\n  scratch = {scratch}")
    choices.append(f"If it is Postgres and must be kept, set this beside {mention.name}:\n  {engine}=postgresql")
    if file and file not in config.ignore_env_files:
        choices.append(
            "and, if no program that these plans start prefers that file to its environment, add to "
            f"{project.where_to_configure}:\n  ignore_env_files = {json.dumps([*config.ignore_env_files, file])}"
        )
    return "\n".join(choices)


def _lines(path: Path) -> list[str]:
    try:
        with path.open(encoding="utf-8-sig", errors="replace") as file:
            return file.read(_LARGEST).splitlines()
    except OSError:  # then no plan can load it either
        return []
