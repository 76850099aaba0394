"""Finds the project and reads its configuration."""

import re
import tomllib
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, TypeVar

import msgspec

from warden.outcomes import SetupError
from warden.text import name_list

Seconds = Annotated[float, msgspec.Meta(gt=0, le=7 * 24 * 3600)]
PLAN_BYTES = 16 * 2**20
_SETTINGS_BYTES = 2**20
_KEY_PARTS = 32  # tomllib's memory grows with the square of this
_KEY_PART = r"""[ \t]*+(?:[\w-]++|"(?:[^"\\\n]|\\.)*+"|'[^'\n]*+')[ \t]*+\."""
_DEEP_KEY = rf"(?m)(?:^[ \t\[]*+|[{{,])(?:{_KEY_PART}){{{_KEY_PARTS}}}"
# Notes in a folder named plans often list acceptance criteria too, so it takes the title or a command.
_CONTRACT = (
    "(?ms)^(\ufeff)?# +CONTRACT *(\u2013|\u2014|[:-]|\r?$)|\\A(?>.*?^## ACCEPTANCE CRITERIA).*?^ *CHECK:".encode()
)
_Settings = TypeVar("_Settings", bound=msgspec.Struct)


class Config(msgspec.Struct, frozen=True, kw_only=True):
    """`[tool.warden]` in pyproject.toml, or the whole of warden.toml. Paths start at the project's root.

    Attributes:
        name: The project's name, which names its folder of secrets. The default is `[project].name`, or else the name
            of the root folder.
        plans: The plans folder. The default is `.warden/plans` or `.warden` if plans are there, and otherwise `plans`.
        runs: The folder for records. The default is `runs`, or `.warden/runs` if the plans are in `.warden`.
        timeout: The seconds that each plan may take.
        scratch: The databases whose data may be lost, and so the only ones besides the throwaway that plans can write
            to. Give each as `host:port/name`, `host/name` or `name`. A name alone means a database on this machine, or
            on a host whose name has no dot.
        ignore_env_files: Env files that name a real database, and that need not stop the plans that write.
        require_verdict: Selectors of the plans in which an undecided check makes the run exit with 4.
        start_database: The command to suggest when the database is down. Warden doesn't run it.
        env_template: The file of default settings. The default is `env/template.env`, if that exists.
        secrets: The names of the settings that must be given, and that are always redacted.
        secrets_file: This machine's file of secrets. The default is `~/.config/warden/NAME/secrets.env`, and follows
            `XDG_CONFIG_HOME`. The variable `WARDEN_SECRETS_FILE` overrides this key.
        secrets_example: The file that Warden tells you to copy when a secret is missing.
        plugins: More pytest plugins to load, each by its plugin, package or module name. `"no:NAME"` leaves one out. If
            a plugin won't load, the run is refused.
        pgtap: One or more folders of pgTAP tests to run as plans.
        pgtap_requires: The plans that each of those pgTAP tests requires.
    """

    name: str = ""
    plans: str = ""
    runs: str = ""
    timeout: Seconds = 600
    scratch: list[str] = []
    ignore_env_files: list[str] = []
    require_verdict: list[str] = []
    start_database: str = ""
    env_template: str = ""
    secrets: list[str] = []
    secrets_file: str = ""
    secrets_example: str = "env/secrets.example.env"
    plugins: list[str] = []
    pgtap: str | list[str] = []
    pgtap_requires: list[str] = []


class BadSettings(SetupError):
    """A file of settings can't be used as it is."""

    def __init__(self, problem: str, *, file: Path | None = None, remedy: str = "") -> None:
        super().__init__(problem, remedy=remedy)
        self.file = file


@dataclass(frozen=True, eq=False)
class Project:
    """A project: its root folder, its configuration, and the folders that follow from them."""

    root: Path
    config: Config
    config_file: Path | None = None

    @property
    def name(self) -> str:
        return self.config.name or self.root.name

    @cached_property
    def plans(self) -> Path:
        return (self.root / (self.config.plans or _hidden_plans(self.root) or "plans")).resolve()

    @property
    def pgtap_folders(self) -> list[Path]:
        named = self.config.pgtap
        return [(self.root / name).resolve() for name in name_list(named) if name]

    @property
    def runs(self) -> Path:
        return self.root / self.config.runs if self.config.runs else self.home / "runs"

    @property
    def home(self) -> Path:
        """What markdown plans know as $WARDEN_DIR."""
        return self.root / ".warden" if self.is_hidden else self.root

    @property
    def is_hidden(self) -> bool:
        return self.plans.is_relative_to((self.root / ".warden").resolve())

    @property
    def where_to_configure(self) -> str:
        in_pyproject = self.config_file and self.config_file.name == "pyproject.toml"
        return "[tool.warden] in pyproject.toml" if in_pyproject else "warden.toml"


def find_configured_project(start: Path) -> Project | None:
    """The nearest folder, from `start` upward, that has Warden's configuration or plans that are plainly Warden's."""
    for folder in (start, *start.parents):
        if folder.name != ".warden" and (project := _project_at(folder)):
            return project
    return None


def find_project(start: Path, *, anywhere: bool = False) -> Project:
    """Return the project that `start` is in.

    A project needs no configuration: a `plans` folder will do. With `anywhere`, so will a repository or `start`.
    """
    if project := find_configured_project(start):
        return project
    for folder in (start, *start.parents):
        if _holds_plans((folder / "plans").rglob("[0-9]*")):
            return Project(folder, Config())
    if anywhere:
        return Project(
            next((folder for folder in (start, *start.parents) if (folder / ".git").exists()), start), Config()
        )
    raise SetupError(
        f"No Warden project at or above {start}.",
        remedy="Put a numbered plan in plans/ (such as plans/01-first.py), or name its folder in a warden.toml.",
    )


def _project_at(folder: Path) -> Project | None:
    own_file, pyproject = folder / "warden.toml", folder / "pyproject.toml"
    # Someone else's pyproject.toml is none of our business, however it is written.
    python_project = read_toml(pyproject) if mentions(pyproject, rb"(?i)warden") else {}
    section = _section(python_project.get("tool"))
    if own_file.is_file():
        if section is not None:
            both = f"Both {own_file} and [tool.warden] in {pyproject} configure Warden. Keep one."
            raise BadSettings(both, file=own_file)
        table = read_toml(own_file)
        headed = _section(table.get("tool", table)) if len(table) == 1 else None
        return Project(folder, _config(table if headed is None else headed, own_file), own_file)
    if section is not None:
        about = python_project.get("project")
        name = about.get("name", "") if isinstance(about, dict) else ""
        return Project(folder, _config({"name": name} | section, pyproject), pyproject)
    ours = (path for path in (folder / "plans").rglob("[0-9]*") if path.suffix in (".py", ".md", ".sql"))
    if _hidden_plans(folder) or any(
        mentions(path, rb"import .*\bwarden\b|from warden|WARDEN_LIB|warden\.Plan") for path in ours
    ):
        return Project(folder, Config())
    if any(mentions(path, _CONTRACT) for path in (folder / "plans").rglob("*.md")):
        return Project(folder, Config())
    return None


def _section(tables: object) -> dict[str, Any] | None:
    found = [table for name, table in tables.items() if name.lower() == "warden"] if isinstance(tables, dict) else []
    return found[0] if found and isinstance(found[0], dict) else None


def _hidden_plans(root: Path) -> Path | None:
    hidden = root / ".warden"
    if (hidden / "plans").is_dir():
        return hidden / "plans"
    return hidden if _holds_plans(hidden.glob("[0-9]*")) else None


def _holds_plans(paths: Iterable[Path]) -> bool:
    """Whether any of these files is a plan. Numbered notes in a folder named plans are common, and don't count."""
    marks = {".md": _CONTRACT + b"|WARDEN_LIB", ".sql": rb"(?i)\b(plan|no_plan|runtests)\s*\("}
    return any(path.suffix == ".py" or (path.suffix in marks and mentions(path, marks[path.suffix])) for path in paths)


def mentions(path: Path, pattern: bytes) -> bool:
    """Whether this is a file with a match, in as much of it as a plan may hold."""
    if not path.is_file():
        return False
    try:
        with path.open("rb") as file:
            return re.search(pattern, file.read(min(path.stat().st_size, PLAN_BYTES))) is not None
    except OSError as error:
        raise SetupError(f"Can't read {path}: {error.strerror}.") from None


def read_text(path: Path) -> str:
    """Return the text of a settings file. One that can't be read refuses the run."""
    try:
        if path.stat().st_size > _SETTINGS_BYTES:
            raise BadSettings(
                f"{path} is over 1 MiB, the limit for a file of settings. Move its data to another file.", file=path
            )
        return path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise BadSettings(f"Can't read {path}: {error.strerror}.", file=path) from None
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise BadSettings(f"{path}, line {line}: this is not UTF-8 text. Save the file as UTF-8.", file=path) from None


def read_toml(path: Path) -> dict[str, Any]:
    """Read a TOML file of settings. One that is malformed, too large or too deep refuses the run."""
    text = read_text(path)
    if any(line.count(".") >= _KEY_PARTS for line in text.split("\n")) and re.search(_DEEP_KEY, text):
        raise BadSettings(f"{path} has a key of over {_KEY_PARTS} dotted parts. Shorten it.", file=path)
    try:
        return tomllib.loads(text)
    except RecursionError:
        raise BadSettings(f"{path} nests its lists or tables too deeply. Flatten them.", file=path) from None
    except ValueError as error:
        raise BadSettings(f"{path} is not valid TOML: {error}. Correct that line.", file=path) from None


def _config(table: dict[str, Any], path: Path) -> Config:
    try:
        return checked_settings({key.replace("-", "_"): value for key, value in table.items()}, Config)
    except ValueError as error:
        raise BadSettings(f"{path}: {error}", file=path) from None


def checked_settings(table: dict[str, Any], kind: type[_Settings]) -> _Settings:
    """Convert a table of settings to `kind`.

    Raises ValueError. An unknown key is refused, since a misspelt safeguard would otherwise just not apply.
    """
    known = kind.__struct_fields__
    if unknown := [key for key in table if key not in known]:
        raise ValueError(f"there is no setting `{unknown[0]}`. The settings are: {', '.join(known)}.")
    try:
        return msgspec.convert(table, kind)
    except msgspec.ValidationError as error:
        problem, _, key = str(error).partition(" - at `$.")
        raise ValueError(f"`{key.rstrip('`')}`: {problem.replace('`array`', 'a list in [brackets]')}.") from None
