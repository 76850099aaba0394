import pytest

from tests.support import Project, strict_json

PLAN = """
    def test_accuracy(observe):
        '''Accuracy holds'''
        observe("speed", {speed})
        warden.score("gold.csv", "predictions.csv", min_n=4).accuracy.at_least({bar})
    def test_{other}(): assert __name__
"""


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("diff"))
    project.write("predictions.csv", "id,label\n1,a\n2,a\n3,b\n4,b\n")
    for gold, changes in (("abab", (3, 0.8, "old")), ("aaab", (5, 0.7, "new"))):
        project.write("gold.csv", "id,gold\n" + "".join(f"{n},{label}\n" for n, label in enumerate(gold, 1)))
        project.plan("01-a", PLAN.format(**dict(zip(("speed", "bar", "other"), changes, strict=True))))
        project.run()
    return project


def test_diff_compares_the_last_two_runs(project):
    done = project.warden("diff")
    text = " ".join(done.stdout.split())
    assert done.returncode == 0
    for expected in (
        "LOOSENED 01-a: Accuracy holds",
        "(accuracy from ≥ 0.8 to ≥ 0.7; its value of 0.750 misses the old bar; fail → pass)",
        "OTHER GOLD 01-a: gold.csv, 4 rows",
        "CHECK GONE 01-a: test_old (was pass)",
        "NEW CHECK 01-a: test_new",
        "01-a accuracy 0.500 0.750 +0.250 on other gold",
        "01-a speed 3 5 +2",
    ):
        assert text.count(expected) == 1


def test_runs_are_named_by_id_or_path(project):
    found = strict_json(project.warden("diff", "--json").stdout)
    old, new = found["old"]["run"], found["new"]["run"]
    assert strict_json(project.warden("diff", old[-6:], "--json").stdout) == found
    backwards = strict_json(project.warden("diff", f"runs/{new}/run.json", f"runs/{old}", "--json").stdout)
    assert [(bar["old"], bar["new"], bar["loosened"]) for bar in backwards["bars"]] == [(0.7, 0.8, False)]
    assert "No outcome, metric, bar or gold changed." in project.warden("diff", "latest", new).stdout


@pytest.mark.parametrize(
    ("name", "said"), [("2", "could be any of"), ("nope", "is no run"), ("a/b", "no run's record")]
)
def test_a_name_that_fits_no_one_run_is_a_wrong_call(project, name, said):
    done = project.warden("diff", name)
    assert (done.returncode, said in done.stderr) == (2, True)


def test_the_reports_say_that_the_bar_and_the_gold_changed(project):
    page = (project.root / "runs/latest/report.html").read_text()
    for expected in ("1 bar loosened", "1 gold changed", "was 0.500", "the bar was 0.8", "up from 3"):
        assert expected in page
    assert "was 0.500 (on other gold) (the bar was 0.8)" in (project.root / "runs/latest/summary.md").read_text()


def test_one_run_is_too_few(tmp_path):
    (project := Project(tmp_path)).plan("01-a")
    project.run()
    done = project.warden("diff")
    assert (done.returncode, "holds 1 run." in done.stderr) == (2, True)
