"""Finds the project and reads its configuration."""

import tomllib
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, TypeVar

import msgspec

from warden.outcomes import Refused

Seconds = Annotated[float, msgspec.Meta(gt=0, le=7 * 24 * 3600)]
_Settings = TypeVar("_Settings", bound=msgspec.Struct)


class Config(msgspec.Struct, frozen=True, kw_only=True):
    """`[tool.warden]` in pyproject.toml, or the whole of warden.toml. Paths start at the project's root."""

    name: str = ""
    plans: str = ""
    runs: str = ""
    timeout: Seconds = 600
    scratch: list[str] = []
    require_verdict: list[str] = []
    start_database: str = ""
    env_template: str = ""
    secrets: list[str] = []
    secrets_file: str = ""
    secrets_example: str = "env/secrets.example.env"
    plugins: list[str] = []


@dataclass(frozen=True)
class Project:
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
    def runs(self) -> Path:
        default = ".warden/runs" if self.plans.is_relative_to(self.root / ".warden") else "runs"
        return self.root / (self.config.runs or default)

    @property
    def where_to_configure(self) -> str:
        in_pyproject = self.config_file and self.config_file.name == "pyproject.toml"
        return "[tool.warden] in pyproject.toml" if in_pyproject else "warden.toml"


def find_configured_project(start: Path) -> Project | None:
    """The nearest folder, from `start` upward, that has Warden's configuration or a `.warden` folder."""
    for folder in (start, *start.parents):
        if project := _project_at(folder):
            return project
    return None


def find_project(start: Path) -> Project:
    """A project needs no configuration: a `plans` folder will do."""
    if project := find_configured_project(start):
        return project
    for folder in (start, *start.parents):
        if any((folder / "plans").rglob("[0-9]*.py")):
            return Project(folder, Config())
    raise Refused(
        f"No Warden project at or above {start}.\n"
        "Put a numbered plan in plans/ (such as plans/01-first.py), or name its folder in a warden.toml."
    )


def _project_at(folder: Path) -> Project | None:
    own_file, pyproject = folder / "warden.toml", folder / "pyproject.toml"
    # Someone else's pyproject.toml is none of our business, however it is written.
    python_project = _read_toml(pyproject) if pyproject.is_file() and b"warden" in pyproject.read_bytes() else {}
    section = python_project.get("tool", {}).get("warden")
    if own_file.is_file():
        if section is not None:
            raise Refused(f"Both {own_file} and [tool.warden] in {pyproject} configure Warden. Keep one.")
        return Project(folder, _config(_read_toml(own_file), own_file), own_file)
    if isinstance(section, dict):
        name = python_project.get("project", {}).get("name", "")
        return Project(folder, _config({"name": name} | section, pyproject), pyproject)
    return Project(folder, Config()) if _hidden_plans(folder) else None


def _hidden_plans(root: Path) -> Path | None:
    hidden = root / ".warden"
    if (hidden / "plans").is_dir():
        return hidden / "plans"
    return hidden if any(hidden.glob("[0-9]*.py")) else None


def read_text(path: Path) -> str:
    """A file of settings. One that can't be read refuses the run."""
    try:
        return path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise Refused(f"Can't read {path}: {error.strerror}.") from None
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise Refused(f"{path}, line {line}: this is not UTF-8 text. Save the file as UTF-8.") from None


def _read_toml(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(read_text(path))
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise Refused(f"{path} is not valid TOML: {error}. Correct that line.") from None


def _config(table: dict[str, Any], path: Path) -> Config:
    try:
        return checked_settings({key.replace("-", "_"): value for key, value in table.items()}, Config)
    except ValueError as error:
        raise Refused(f"{path}: {error}") from None


def checked_settings(table: dict[str, Any], kind: type[_Settings]) -> _Settings:
    """Raises ValueError. An unknown key is refused, since a misspelt safeguard would otherwise just not apply."""
    known = kind.__struct_fields__
    if unknown := [key for key in table if key not in known]:
        raise ValueError(f"there is no setting `{unknown[0]}`. The settings are: {', '.join(known)}.")
    try:
        return msgspec.convert(table, kind)
    except msgspec.ValidationError as error:
        problem, _, key = str(error).partition(" - at `$.")
        raise ValueError(f"`{key.rstrip('`')}`: {problem.replace('`array`', 'a list in [brackets]')}.") from None
