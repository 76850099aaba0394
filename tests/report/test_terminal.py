import pytest

from tests.support import Project

SOUND = """
    def test_one(observe):
        observe("rows", 7)
        assert len("abc") == 3
    def test_two(): assert __name__
"""


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("terminal"))
    project.plan("01-sound", SOUND)
    project.plan("02-sound", SOUND)
    project.plan("03-mixed", "def test_holds(): assert __name__\ndef test_broken(): warden.fail('it leaks')")
    return project


def test_a_passing_plan_is_one_line_and_a_failure_keeps_its_detail(project):
    plans = project.warden("run").stdout.split("\n\n")[1:3]
    assert plans[0].splitlines() == ["pass  01-sound  (2 checks)", "pass  02-sound  (2 checks)"]
    assert " ".join(plans[1].split()) == "03-mixed FAIL test_broken it leaks at plans/03-mixed.py:3 pass 1 other check"


def test_verbose_shows_each_check_and_observation(project):
    printed = " ".join(project.warden("run", "01", "-v").stdout.split())
    assert "01-sound observed rows = 7 pass test_one" in printed
    assert "pass test_two" in printed


def test_the_run_ends_with_what_changed_against_the_named_base(project):
    base = project.run()["run"]
    project.plan("03-mixed", "@pytest.mark.advisory\ndef test_broken(): warden.fail('it leaks')")
    printed = " ".join(project.warden("run", "--against", base).stdout.split())
    assert f"({base}, verdict fail): 1 check gone, 1 check made advisory." in printed
    assert "NOW ADVISORY 03-mixed: test_broken (fail → advisory fail)" in printed
    stored = len(list((project.root / "runs").iterdir()))
    assert project.warden("run", "--against", "nowhere/run.json").returncode == 2
    assert len(list((project.root / "runs").iterdir())) == stored
