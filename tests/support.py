"""Helpers that tests share."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

REPOSITORY = Path(__file__).parent.parent


def shared(path):
    """A path in the reference data beside the checkout. The test skips where that is missing."""
    found = REPOSITORY.parent / "shared" / path
    if not found.exists():
        pytest.skip(f"the reference data is not beside this checkout: ../shared/{path}")
    return found


def clean_environment(**settings):
    """This process's environment, less whatever would point Warden at someone's database, gold or CI job."""
    ours = ("DATABASE_URL", "PG", "WARDEN_", "PYTEST_", "GITHUB_", "NO_COLOR")
    kept = {name: value for name, value in os.environ.items() if not name.startswith(ours)}
    return kept | {name: str(value) for name, value in settings.items()}


def warden(*args, cwd=None, **settings):
    """Run the real command. Keywords are environment variables."""
    command = [sys.executable, "-P", "-m", "warden", *map(str, args)]
    return subprocess.run(
        command, cwd=cwd, env=clean_environment(**settings), capture_output=True, text=True, timeout=120
    )


def strict_json(text):
    return json.loads(text, parse_constant=lambda constant: pytest.fail(f"{constant} is not JSON"))
