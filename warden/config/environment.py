"""Settings: from the process environment, then the machine's secrets file, then the project's template."""

import io
import os
import re
import shlex
from collections import deque
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cache
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING

from warden.config.credentials import SHORT_SECRET, is_path
from warden.config.git import repository_root
from warden.config.project import BadSettings, Project, read_text
from warden.config.redaction import keep_if_secret, keep_secret, keep_secrets_in_text
from warden.outcomes import SetupError

if TYPE_CHECKING:
    from dotenv.parser import Binding

    from warden.config.shell import Sourced

SHELL_CONFIG, PROCESS, SECRETS_FILE, TEMPLATE = "warden.config.sh", "environment", "secrets file", "template"
DEFAULT_TEMPLATE = "env/template.env"
SHELL_LIBRARY = Path(__file__).parent.parent / "runner/formats/markdown/lib"
# Where a fork of the bash runner keeps them.
_BASH_TEMPLATE, _BASH_SECRETS_EXAMPLE = ".warden/env/ci-env.template.sh", ".warden/env/secrets.local.example.sh"

_ENV_FILE = re.compile(
    r"\.env([._-].*)?|.*\.env(\.local)?|\.(envrc|flaskenv|secrets|dev\.vars)|(set[_-]?|.*\.)?env(\.\w+)?\.sh"
    r"|alembic\.ini"  # Alembic prefers the address in it to the environment, unless env.py says otherwise
)
# The files in these may go by a bare name, as env/prod and .envs/.local/.db do.
_ENV_FOLDERS = ("env", "envs", ".env", ".envs")
_ENV_GROUPS = ("envs", ".envs")  # which may have a folder for each stage
_EXAMPLE = re.compile(r"(?i)(^|[._-])(examples?|samples?|template|tmpl|tpl|dist|schema)($|[._-])")
_PASSED_OVER = re.compile(r"\.(?!(warden|envs?|devcontainer|docker|config)$).*|node_modules|__pycache__|.*-packages")
_NOT_THE_PROJECT = ("pyvenv.cfg", "conda-meta", "CACHEDIR.TAG", "warden.toml")
_DEEPEST, _MOST_ENTRIES, _LARGEST_ENV_FILE = 4, 50_000, 2**20
_MOST_REFERENCES, _LONGEST_REFERENCE = 20, 10_000  # so that values which double each other stay small
_SINGLE_QUOTED = re.compile(r"(?m)^[ \t]*(?:export[ \t]+)?\w+[ \t]*=[ \t]*'[^']*'(?=[ \t]*(?:#.*)?$)")
_REFERENCE = re.compile(r"\$(?:([A-Za-z_]\w*)|\{(\w+)(?::-((?:[^{}]|\{\w+\})*))?\})")


@dataclass(frozen=True)
class Settings:
    """A project's resolved settings, and where each came from."""

    values: dict[str, str] = field(repr=False)
    sources: dict[str, str] = field(repr=False)
    shell: "Sourced | None" = None  # warden.config.sh

    @property
    def env_files(self) -> list[str]:
        """The env files that markdown plans load for themselves."""
        return self.shell.lists.get("ENV_FILES", []) if self.shell else [".env"]


@cache
def load_settings(project: Project) -> Settings:
    """Resolve every setting, and have the secret ones masked from now on."""
    secrets_path, declared = secrets_file(project), project.config.secrets
    secrets = {name: value for name, value in _secrets(secrets_path).items() if value}
    # CI systems set a secret that they don't have to nothing.
    process = {name: value for name, value in os.environ.items() if value or name not in declared}
    values = secrets | process
    sources = dict.fromkeys(secrets, SECRETS_FILE) | dict.fromkeys(process, PROCESS)
    for name, value in [*values.items(), *secrets.items()]:
        # A database's password is masked with its address, which stays readable.
        private = name in declared or (name in secrets and len(value) >= SHORT_SECRET and not is_path(value))
        if private and name not in ("DATABASE_URL", "DATABASE_READONLY_URL", "PGPASSWORD"):
            keep_secret(value)
    if (project.root / _BASH_SECRETS_EXAMPLE).exists() and not secrets_path.exists():
        declared = [
            *declared,
            *re.findall(r"(?m)^\s*(?:export\s+)?(\w+)=", read_text(project.root / _BASH_SECRETS_EXAMPLE)),
        ]
    if missing := [name for name in dict.fromkeys(declared) if not values.get(name)]:
        raise _missing_secrets(missing, secrets_path, project)
    if os.environ.get("WARDEN_SECRETS_FILE") and not secrets_path.exists() and not declared:
        raise SetupError(
            f"WARDEN_SECRETS_FILE is {secrets_path}, which is not there.",
            remedy="Correct it, or unset it:",
            commands=["unset WARDEN_SECRETS_FILE"],
        )

    for name, value in _template(project, values):
        if sources.setdefault(name, TEMPLATE) == TEMPLATE:
            values[name] = value
    shell = _shell_config(project, values)
    if shell:  # it is a program, which sees all of the above and has the last word
        values |= shell.variables
        sources |= dict.fromkeys(shell.variables, SHELL_CONFIG)
        for variable in shell.lists.get("unexported", []):
            name, _, value = variable.partition("=")
            keep_if_secret(name, value)
        keep_if_secret("API_KEY", values.get(values.get("WARDEN_AUTH_TOKEN_ENV", ""), ""))
    settings = Settings(values, sources, shell)
    for name, value in values.items():
        keep_if_secret(name, value, values)
    for path in env_files(project, settings):
        _keep_secrets_in_env_file(path, values)
    return settings


def env_files(project: Project, settings: Settings) -> list[Path]:
    """List the env files that the project's own code may load, without its examples and templates.

    They are the files that `ENV_FILES` lists, and those named like `.env`, `.env.local`, `prod.env`, `env.sh` or
    `.envs/.local/.postgres`. They are looked for down to four folders below the root, and in each folder above it in
    its git repository, with that folder's own subfolders. Installed packages, hidden folders and other Warden projects
    are passed over. The `.env` that `load_dotenv()` would find counts wherever it is.

    Args:
        project: The project.
        settings: Its settings.

    Returns:
        Absolute paths with no `..` in them. The project's own files come before those above it.
    """
    listed = (Path(os.path.normpath(project.root / name)) for name in settings.env_files)
    found = (path for path in _named_like_env_files(project) if not _EXAMPLE.search(path.name))
    return [path for path in dict.fromkeys([*listed, *found]) if os.path.isfile(path)]


def env_examples(project: Project) -> list[Path]:
    """List the examples of env files, such as `.env.example`, from the folders that `env_files` looks in.

    Args:
        project: The project. Its own template and its example of the secrets file are left out.

    Returns:
        Absolute paths with no `..` in them.
    """
    found = dict.fromkeys(_named_like_env_files(project))
    return [path for path in found if _EXAMPLE.search(path.name) and os.path.isfile(path)]


@cache
def _named_like_env_files(project: Project) -> list[Path]:
    root, top = project.root, repository_root(project.root)
    found = list(_env_files_below(root, _DEEPEST, project))
    for folder in root.parents:
        if top and folder.is_relative_to(top):
            found += _env_files_below(folder, 1, project)
    found += islice(filter(os.path.isfile, (folder / ".env" for folder in (root, *root.parents))), 1)
    templates = {root / (project.config.env_template or DEFAULT_TEMPLATE), root / project.config.secrets_example}
    return [path for path in found if path not in templates]


def _env_files_below(start: Path, deepest: int, project: Project) -> Iterator[Path]:
    folders, seen = deque([(start, 0)]), 0
    while folders and seen < _MOST_ENTRIES:
        folder, depth = folders.popleft()
        try:
            entries = sorted(islice(os.scandir(folder), _MOST_ENTRIES), key=lambda entry: entry.name)
        except OSError:
            continue
        seen += len(entries)
        if depth and any(entry.name in _NOT_THE_PROJECT for entry in entries):
            continue
        for entry in entries:
            if entry.is_dir(follow_symlinks=False):
                path = Path(entry.path)
                is_wanted = folder.name in _ENV_GROUPS or not _PASSED_OVER.fullmatch(entry.name)
                if depth < deepest and is_wanted and path not in (project.runs, project.home / "lib"):
                    folders.append((path, depth + 1))
            elif _is_env_file(entry.name, folder):
                yield Path(entry.path)


def _is_env_file(name: str, folder: Path) -> bool:
    if _EXAMPLE.search(name):
        name = _EXAMPLE.sub(r"\1", name).rstrip("._-")
        return name == "env" or bool(_ENV_FILE.fullmatch(name))
    is_in_env_folder = folder.name in _ENV_FOLDERS or folder.parent.name in _ENV_GROUPS
    return bool(_ENV_FILE.fullmatch(name)) or (is_in_env_folder and "." not in name[1:])


def secrets_file(project: Project) -> Path:
    if chosen := os.environ.get("WARDEN_SECRETS_FILE"):
        return Path(chosen).expanduser().absolute()
    home = Path(os.environ.get("XDG_CONFIG_HOME") or "~/.config")
    in_bash = (project.root / _BASH_SECRETS_EXAMPLE).exists()
    default = home / project.name / "warden-secrets.sh" if in_bash else home / "warden" / project.name / "secrets.env"
    return project.root / Path(project.config.secrets_file or default).expanduser()


def variables_in(paths: Iterable[Path]) -> dict[str, str]:
    """Return the variables in env files that plans source themselves. Lines that don't parse are skipped."""
    return {entry.key: entry.value for path in paths for entry in _entries(path) if entry.key and entry.value}


def _entries(path: Path) -> "list[Binding]":
    from dotenv.parser import parse_stream

    if not (os.access(path, os.R_OK) and path.is_file() and path.stat().st_size <= _LARGEST_ENV_FILE):
        return []
    return list(parse_stream(io.StringIO(path.read_text("utf-8-sig", "replace"))))


def _keep_secrets_in_env_file(path: Path, settings: Mapping[str, str]) -> None:
    """Mask each secret as written and with its references expanded, even one that is overridden or commented out."""
    entries = _entries(path)
    known = {**settings, **{entry.key: entry.value for entry in entries if entry.key and entry.value}}

    def substitute(reference: re.Match[str]) -> str:
        return known.get(reference[1] or reference[2], "")[:_LONGEST_REFERENCE] or reference[3] or ""

    for entry in entries:
        if not (entry.key and entry.value):
            keep_secrets_in_text(entry.original.string)
            continue
        if not _REFERENCE.fullmatch(entry.value) or entry.value[1] != "{":
            keep_if_secret(entry.key, entry.value, known, in_env_file=True)
        known[entry.key] = settings.get(entry.key, "")  # which is what a reference to itself finds
        known[entry.key] = expanded = _REFERENCE.sub(substitute, entry.value, count=_MOST_REFERENCES)
        if expanded != entry.value:
            keep_if_secret(entry.key, expanded, known)


def _secrets(path: Path) -> dict[str, str]:
    if not path.exists():
        return {}
    if path.suffix == ".sh":
        return _sourced(path, os.environ).variables
    return {name: value for name, value, _, _ in _assignments(path)}


def _template(project: Project, values: Mapping[str, str]) -> Iterator[tuple[str, str]]:
    """Yield the defaults in turn, so that `values` holds the earlier ones when a later one refers to them."""
    found = (name for name in (DEFAULT_TEMPLATE, _BASH_TEMPLATE) if (project.root / name).exists())
    if chosen := project.config.env_template or next(found, ""):
        path = project.root / chosen
        if path.suffix == ".sh":
            yield from _sourced(path, _places(project) | dict(values)).variables.items()
            return
        for name, value, line, literal in _assignments(path):
            yield name, value if literal or name in os.environ else _expanded(value, values, f"{path}, line {line}")


def _shell_config(project: Project, values: dict[str, str]) -> "Sourced | None":
    path = project.root / ".warden" / SHELL_CONFIG
    return _sourced(path, values | _places(project), is_config=True) if path.exists() else None


def _places(project: Project) -> dict[str, str]:
    lib = project.home / "lib" if (project.home / "lib").is_dir() else SHELL_LIBRARY
    return {"PROJECT_ROOT": str(project.root), "WARDEN_DIR": str(project.home), "WARDEN_LIB": str(lib)}


def _sourced(path: Path, environment: Mapping[str, str], *, is_config: bool = False) -> "Sourced":
    from warden.config.shell import Sourced

    return Sourced(path, environment, is_config=is_config)


def _assignments(path: Path) -> Iterator[tuple[str, str, int, bool]]:
    """Yield each assignment of an env file: its name, value and line, and whether it is in single quotes."""
    from dotenv.parser import parse_stream

    # python-dotenv takes a backslash for an escape even in single quotes, where a shell doesn't.
    literal = _SINGLE_QUOTED.sub(lambda found: found[0].replace("\\", "\\\\"), read_text(path))
    for entry in parse_stream(io.StringIO(literal)):
        text = entry.original.string
        line = entry.original.line + text[: len(text) - len(text.lstrip())].count("\n")
        if entry.error or (entry.key and (entry.value is None or not entry.key.isidentifier() or "\0" in text)):
            # The line isn't shown: it may hold a secret.
            problem = f"{path}, line {line}: this is not NAME=value. Check its quotes, or start it with #."
            raise BadSettings(problem, file=path)
        if entry.key and entry.value is not None:
            yield entry.key, os.fsdecode(entry.value.encode()), line, text.partition("=")[2].lstrip().startswith("'")


def _expanded(value: str, known: Mapping[str, str], where: str) -> str:
    def substitute(reference: re.Match[str]) -> str:
        name, default = reference[1] or reference[2], reference[3]
        if default is not None:
            return known.get(name) or _expanded(default, known, where)
        if name not in known:
            raise SetupError(f"{where}: ${name} is not set. Set it, or give it a default: ${{{name}:-default}}.")
        return known[name]

    if "$(" in value or "`" in value:
        raise SetupError(
            f"{where}: the template runs no commands. Write the value, in 'single quotes' if it is meant so."
        )
    return _REFERENCE.sub(substitute, os.path.expanduser(value))


def _missing_secrets(missing: list[str], path: Path, project: Project) -> SetupError:
    file = shlex.quote(str(path))
    example = project.root / (_BASH_SECRETS_EXAMPLE if path.suffix == ".sh" else project.config.secrets_example)
    source = shlex.quote(str(example)) if example.is_file() else "/dev/null"
    create = [] if path.exists() else [f"mkdir -p {shlex.quote(str(path.parent))}", f"install -m 600 {source} {file}"]
    commands = [*create, f"${{EDITOR:-vi}} {file}    # fill in {' '.join(f'{name}=...' for name in missing)}"]
    return SetupError(
        f"This project needs secrets that are not set: {', '.join(missing)}.",
        remedy="In CI, set them as environment variables. To mend it here:",
        commands=commands,
    )
