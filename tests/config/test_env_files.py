"""Which env files count as the project's."""

import pytest

from warden.config.environment import Settings, env_examples, env_files
from warden.config.project import find_project

OWN = [f"repo/qa/suite/{name}" for name in (".dev.vars", "env.sh", "env/prod", ".envs/.local/.postgres")]
IN_REPOSITORY = ["repo/qa/.env", "repo/.env.local", "repo/backend/.env"]
OTHERS = [".env", "repo/.env.example", "repo/other/.env", "repo/other/warden.toml", "repo/qa/suite/warden.toml"]


@pytest.mark.parametrize("in_git", [True, False])
def test_env_files_above_the_root_count(tmp_path, in_git):
    for name in (*OWN, *IN_REPOSITORY, *OTHERS, *(["repo/.git"] if in_git else [])):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
    found = env_files(find_project(tmp_path / "repo/qa/suite"), Settings({}, {}))
    above = IN_REPOSITORY if in_git else ["repo/qa/.env"]
    assert [str(path.relative_to(tmp_path)) for path in found] == [*OWN, *above]


def test_examples_are_listed_apart(tmp_path):
    examples = [".env.example", ".env.local.sample", "env.example", "example.env"]
    (tmp_path / "env").mkdir()
    for name in (*examples, "warden.toml", "example.py", "env/template.env", "env/secrets.example.env"):
        (tmp_path / name).touch()
    project = find_project(tmp_path)
    assert [path.name for path in env_examples(project) if path.is_relative_to(tmp_path)] == examples
    assert not [path for path in env_files(project, Settings({}, {})) if path.is_relative_to(tmp_path)]
