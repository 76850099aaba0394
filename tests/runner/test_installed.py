"""Warden as other projects meet it."""

import pytest

from tests.support import Project, outcomes, warden

UNRELATED = """
    import sys, pytest
    def test_untouched(request):
        assert [name for name in sys.modules if name.startswith(("warden.", "psycopg", "msgspec"))] == [
            "warden.runner", "warden.runner.plugin"]
        with pytest.raises(pytest.FixtureLookupError):
            request.getfixturevalue("db")
"""


def test_unused_it_changes_nothing(tmp_path):
    other = Project(tmp_path)
    other.write("pyproject.toml", "[project]\nname = 'other'")
    other.write("conftest.py", "def pytest_addoption(parser): parser.addoption('--destructive')")
    other.write("plans/01-ours.py", "raise SystemExit")
    other.write("plans/test_theirs.py", "def test_theirs(): assert __name__")
    other.write("tests/test_other.py", UNRELATED)
    for folder in ("tests", "plans"):
        done = other.pytest(folder, "-q")
        assert (done.returncode, done.stdout.splitlines()[-1][:8]) == (0, "1 passed")
    assert not (tmp_path / "runs").exists()


def test_a_projects_own_tests_do_not_run_its_plans(project):
    project.plan("01-a", "def test_plan(): assert False")
    project.write("test_own.py", "def test_own(): assert __name__")
    assert project.pytest().returncode == 0
    assert project.pytest("plans", "--collect-only").returncode == 0
    assert not (project.root / "runs").exists()


def test_a_projects_pytest_options_do_not_reach_its_plans(project):
    project.plan("01-a", "def test_plan(): assert False")
    project.write("pytest.ini", "[pytest]\naddopts = --cov -k nothing\nrequired_plugins = pytest-cov")
    assert outcomes(project.run(PYTEST_ADDOPTS="-k nothing")) == {"test_plan": "fail"}


def test_code_checks_load_no_heavy_library(project):
    project.plan("01-a", "def test_light(code, db): assert 'numpy' not in sys.modules")
    project.plan("00-b", "def test_lighter(code): assert not {'numpy', 'psycopg'} & set(sys.modules)")
    assert project.run()["verdict"] == "pass"


@pytest.mark.parametrize(
    ("config", "text", "plans", "runs"),
    [
        ("pyproject.toml", "[tool.warden]\nplans = 'accept'\nruns = 'out/runs'", "accept", "out/runs"),
        ("warden.toml", "", ".warden", ".warden/runs"),
        ("README", "", ".warden/plans", ".warden/runs"),
        ("README", "", "plans", "runs"),
    ],
)
def test_the_project_is_found_from_a_subfolder(tmp_path, config, text, plans, runs):
    project = Project(tmp_path)
    project.write(config, text)
    project.write("lib/shared.py", "NAME = 'src/deep/file'")
    project.write("src/deep/file")
    project.write(f"{plans}/01-a.py", "from lib.shared import NAME\ndef test_file(code): code.file(NAME)")
    assert warden("run", cwd=tmp_path / "src/deep").returncode == 0
    assert warden("run", cwd=tmp_path / plans).returncode == 0
    assert (tmp_path / runs / "latest/junit.xml").exists()
