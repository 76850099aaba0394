"""The pytest entry point. It does nothing unless pytest is pointed at the plans of a Warden project."""

from pathlib import Path

import pytest


def pytest_addoption(parser: pytest.Parser) -> None:
    # Prefixed, since another project's own --destructive would collide with ours.
    group = parser.getgroup("warden", "Warden plans")
    group.addoption("--warden-destructive", action="store_true", help="Run destructive plans on a scratch database.")
    group.addoption("--warden-require-verdict", action="store_true", help="Exit 4 if any check is undecided.")
    group.addoption("--warden-tier", action="append", default=[], metavar="TIER", help="Run only this tier's plans.")


def pytest_configure(config: pytest.Config) -> None:
    if config.pluginmanager.has_plugin("warden-session"):
        return
    paths = [(config.invocation_params.dir / str(argument).partition("::")[0]).resolve() for argument in config.args]
    if not config.option.help and any(map(_near_configuration, paths)):
        from warden.runner.bare import start

        start(config, paths)


def _near_configuration(path: Path) -> bool:
    """A cheap first look, so that other projects never load the rest of Warden."""
    for folder in (path, *path.parents):
        try:
            if (folder / "warden.toml").exists() or (folder / ".warden").exists():
                return True
            if b"tool.warden" in (folder / "pyproject.toml").read_bytes():
                return True
        except OSError:
            continue
    return False
