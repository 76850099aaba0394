"""Settings: from the process environment, then the machine's secrets file, then the project's template."""

import io
import os
import re
import shlex
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from warden.config.project import Project, read_text
from warden.config.redaction import SHORT_SECRET, keep_secret
from warden.outcomes import Refused

PROCESS, SECRETS_FILE, TEMPLATE = "environment", "secrets file", "template"
DEFAULT_TEMPLATE = "env/template.env"

_SECRET_NAME = re.compile(r"(?i)PASSWORD|PASSWD|SECRET|(^|_)TOKEN$|(API|ACCESS|PRIVATE)_?KEY$")
_REFERENCE = re.compile(r"\$(?:([A-Za-z_]\w*)|\{(\w+)(?::-((?:[^{}]|\{\w+\})*))?\})")


@dataclass(frozen=True)
class Settings:
    values: dict[str, str] = field(repr=False)
    sources: dict[str, str] = field(repr=False)


def load_settings(project: Project) -> Settings:
    """Resolve every setting, and have the secret ones masked from now on."""
    secrets_path = secrets_file(project)
    declared = project.config.secrets
    secrets = (
        {name: value for name, value, _, _ in _assignments(secrets_path) if value} if secrets_path.exists() else {}
    )
    # CI systems set a secret that they don't have to nothing.
    process = {name: value for name, value in os.environ.items() if value or name not in declared}
    values = secrets | process
    sources = dict.fromkeys(secrets, SECRETS_FILE) | dict.fromkeys(process, PROCESS)
    if missing := [name for name in declared if name not in values]:
        raise Refused(_how_to_provide(missing, secrets_path, project))

    template = project.root / (project.config.env_template or DEFAULT_TEMPLATE)
    if project.config.env_template or template.exists():
        for name, value, line, literal in _assignments(template):
            if sources.setdefault(name, TEMPLATE) == TEMPLATE:
                values[name] = value if literal else _expanded(value, values, f"{template}, line {line}")

    for name, value in [*values.items(), *secrets.items()]:
        suspected = len(value) >= SHORT_SECRET and (name in secrets or _SECRET_NAME.search(name))
        if name not in ("DATABASE_URL", "PGPASSWORD", "WARDEN_SECRETS_FILE") and (name in declared or suspected):
            keep_secret(value)  # a database's password is masked with its address, which stays readable
    return Settings(values, sources)


def secrets_file(project: Project) -> Path:
    if chosen := os.environ.get("WARDEN_SECRETS_FILE"):
        return Path(chosen).expanduser().absolute()
    home = Path(os.environ.get("XDG_CONFIG_HOME") or "~/.config")
    return (
        project.root / Path(project.config.secrets_file or home / "warden" / project.name / "secrets.env").expanduser()
    )


def _assignments(path: Path) -> Iterator[tuple[str, str, int, bool]]:
    """Each name, its value, its line, and whether it is in single quotes."""
    from dotenv.parser import parse_stream

    for entry in parse_stream(io.StringIO(read_text(path))):
        text = entry.original.string
        line = entry.original.line + text[: len(text) - len(text.lstrip())].count("\n")
        if entry.error or (entry.key and (entry.value is None or not entry.key.isidentifier() or "\0" in text)):
            # The line isn't shown: it may hold a secret.
            raise Refused(f"{path}, line {line}: this is not NAME=value. Check its quotes, or start it with #.")
        if entry.key and entry.value is not None:
            yield entry.key, entry.value, line, text.partition("=")[2].lstrip().startswith("'")


def _expanded(value: str, known: Mapping[str, str], where: str) -> str:
    def substitute(reference: re.Match[str]) -> str:
        name, default = reference[1] or reference[2], reference[3]
        if default is not None:
            return known.get(name) or _expanded(default, known, where)
        if name not in known:
            raise Refused(f"{where}: ${name} is not set. Set it, or give it a default: ${{{name}:-default}}.")
        return known[name]

    if "$(" in value or "`" in value:
        raise Refused(f"{where}: the template runs no commands. Write the value, in 'single quotes' if it is meant so.")
    return _REFERENCE.sub(substitute, os.path.expanduser(value))


def _how_to_provide(missing: list[str], path: Path, project: Project) -> str:
    file, example = shlex.quote(str(path)), project.root / project.config.secrets_example
    source = shlex.quote(str(example)) if example.is_file() else "/dev/null"
    create = [] if path.exists() else [f"mkdir -p {shlex.quote(str(path.parent))}", f"install -m 600 {source} {file}"]
    commands = [*create, f"${{EDITOR:-vi}} {file}    # fill in {' '.join(f'{name}=...' for name in missing)}"]
    return "\n".join(
        [
            f"This project needs secrets that are not set: {', '.join(missing)}. To mend it:",
            *(f"  {command}" for command in commands),
            "In CI, set them as environment variables instead.",
        ]
    )
