import re

from tests.support import Project, strict_json

PLAN = """
    def test_holds(): assert __name__
    def test_broken():
        '''Broken, at 100%: a::b'''
        warden.fail("first 50%\\n::add-mask::x\\nsee ##[error]y")
    def test_thin(): warden.underpowered("label 5 more")
"""


def on_github(folder):
    files = {"GITHUB_STEP_SUMMARY": folder / "summary", "GITHUB_OUTPUT": folder / "output"}
    return {"GITHUB_ACTIONS": "true", "GITHUB_WORKSPACE": folder} | files


def obeyed(text):
    """The lines that GitHub's runner takes as commands."""
    return [line for line in text.splitlines() if line.lstrip().startswith("::") or "##[" in line]


def test_a_run_annotates_the_plans_line_and_fills_the_steps_summary(tmp_path):
    project = Project(tmp_path / "service")
    project.plan("01-a", PLAN)
    done = project.warden("run", "--json", **on_github(tmp_path))
    folder = project.root / "runs" / strict_json(done.stdout)["run"]
    assert obeyed(done.stderr) == [
        "::error file=service/plans/01-a.py,line=5,title=fail%3A Broken%2C at 100%25%3A a%3A%3Ab"
        "::first 50%25%0A::add-mask::x%0Asee ##[error]y",
        "::warning file=service/plans/01-a.py,line=6,title=underpowered%3A test_thin::label 5 more",
    ]
    assert done.stderr.splitlines()[-1].startswith("FAIL")
    assert (tmp_path / "summary").read_text().strip() == (folder / "summary.md").read_text().strip()
    assert (tmp_path / "output").read_text() == f"verdict=fail\nfolder={folder}\n"


def test_no_verdict_is_an_error_and_annotations_stop_at_what_github_shows(project):
    project.plan("01-a", "@pytest.mark.parametrize('n', range(30))\ndef test_later(n): warden.pending('no gold')")
    done = project.warden("run", **on_github(project.root) | {"GITHUB_STEP_SUMMARY": project.root})
    assert done.returncode == 4
    assert re.findall(r"(?m)^::(\w+)", done.stderr) == ["error"] + ["warning"] * 11
    assert "Can't write to GITHUB_STEP_SUMMARY" in done.stderr


def test_elsewhere_there_is_no_annotation(project):
    project.plan("01-a", "def test_broken(): assert 1 > 2")
    done = project.warden("run")
    assert obeyed(done.stdout + done.stderr) == []
