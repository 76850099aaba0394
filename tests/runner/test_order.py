from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support import outcomes, strict_json
from warden.outcomes import SetupError
from warden.runner.plans.order import order, requirements
from warden.runner.plans.plan_file import PlanFile


def ordered(wanted, **needs):
    """Plans are letters, and capitals are destructive. `a="Xb"` makes a require X and b."""
    plans = {name: PlanFile(Path(name)) for name in wanted + "".join(needs) + "".join(needs.values())}
    for name, required in needs.items():
        plans[name].requires = [plans[other] for other in required]
    return "".join(plan.name for plan, _ in order([plans[name] for name in wanted], lambda plan: plan.name.isupper()))


@pytest.mark.parametrize(
    ("wanted", "needs", "expected"),
    [
        ("cba", {}, "cba"),
        ("a", {"a": "R"}, "Ra"),
        ("RWa", {"a": "R"}, "RaW"),
        ("WaR", {"a": "R"}, "WRa"),
        ("RWab", {"a": "R", "b": "a"}, "RabW"),
        ("RWa", {"a": "RW"}, "RWa"),
        ("RWa", {"a": "WR"}, "RWRa"),
        ("RWX", {"X": "R"}, "RXW"),
        ("RXa", {"X": "R", "a": "R"}, "RaX"),
        ("RXY", {"X": "R", "Y": "R"}, "RXRY"),
        ("RSab", {"a": "R", "b": "S"}, "RaSb"),
    ],
)
def test_plans_are_ordered_by_their_requirements(wanted, needs, expected):
    assert ordered(wanted, **needs) == expected


def test_requirements_that_undo_each_other_are_refused():
    with pytest.raises(SetupError, match="undo one another"):
        ordered("a", a="XY", X="R", Y="R")


@st.composite
def projects(draw):
    plans = []
    for number in range(draw(st.integers(1, 7))):
        name = draw(st.sampled_from("rW")) + str(number)
        required = draw(st.lists(st.sampled_from(plans), unique=True, max_size=2)) if plans else []
        plans.append(PlanFile(Path(name), requires=required))
    return draw(st.lists(st.sampled_from(plans), unique=True, min_size=1))


@settings(max_examples=300)
@given(projects())
def test_no_other_destructive_plan_runs_between_a_plan_and_its_requirements(wanted):
    def writes(plan):
        return plan.name.startswith("W")

    try:
        steps = [plan for plan, _ in order(wanted, writes)]
    except SetupError:
        assert any(len(plan.requires) > 1 for goal in wanted for plan in (goal, *requirements(goal)))
        return
    assert set(steps) == {plan for goal in wanted for plan in (goal, *requirements(goal))}
    for place, plan in enumerate(steps):
        for required in plan.requires:
            since = steps[:place][::-1]
            assert set(filter(writes, since[: since.index(required)])) <= set(requirements(plan))


def listed(project, *arguments):
    return [plan["name"] for plan in strict_json(project.warden("list", "--json", *arguments).stdout)["plans"]]


def test_selectors_choose_plans_in_the_order_given(project):
    for name in ("1-one", "10-ten", "09-nine", "api/01-boot", "api/02-login", "api/deep/03-more"):
        project.plan(name)
    project.write("plans/helpers.py", "raise SystemExit")
    assert listed(project) == ["1-one", "09-nine", "10-ten", "01-boot", "02-login", "03-more"]
    assert listed(project, "10", "9", "10-t") == ["10-ten", "09-nine"]
    assert listed(project, "1") == ["1-one", "01-boot"]
    assert listed(project, "phase:api") == ["01-boot", "02-login"]
    assert listed(project, "login", "plans/api/deep", "plans/1-one.py") == ["02-login", "03-more", "1-one"]
    record = project.run("10", "api/01-boot")
    assert [check["plan"] for check in record["checks"]] == ["10-ten", "01-boot"]
    assert "2 of 6 plans" in record["printed"].splitlines()[-1]


def test_plans_of_one_name_in_two_folders_both_run(project):
    project.plan("a/01-boot")
    project.plan("b/01-boot", "def test_other(): assert False")
    assert outcomes(project.run()) == {"test_holds": "pass", "test_other": "fail"}


def test_a_plan_that_its_tier_leaves_out_is_pending(project):
    project.plan("01-base", "def test_base(): assert __name__", tier="slow")
    project.plan("02-fast", "def test_fast(): assert __name__", tier="fast", requires=["01-base"])
    project.plan("03-heavy", "import a_library_that_is_not_installed", tier="slow")
    record = project.run("--tier", "fast")
    assert outcomes(record) == {"test_base": "pass", "test_fast": "pass", "03-heavy": "pending"}
    assert "2 of 3 plans" in record["printed"]


def test_a_failure_blocks_all_that_depends_on_it(project):
    project.plan("01-a", "def test_a(): assert False")
    project.plan("02-b", "def test_b(): assert __name__", requires=["01-a"])
    project.plan("03-c", "def test_c(): assert __name__", requires=["2"])
    project.plan("04-d", "def test_d(): assert __name__")
    expected = {"test_a": "fail", "test_b": "blocked", "test_c": "blocked", "test_d": "pass"}
    assert outcomes(project.run("3", "4")) == expected
    assert project.pytest("plans/03-c.py", "plans/04-d.py").returncode == 1
    assert outcomes(project.latest()) == expected


@pytest.mark.parametrize(("required", "said"), [("02-b", "cycle"), ("01-a", "cycle"), ("07-gone", "is no plan")])
def test_requirements_that_cannot_be_met_are_refused(project, required, said):
    project.plan("01-a", requires=[required])
    project.plan("02-b", requires=["01-a"])
    record = project.run()
    assert record["exit"] == 3
    assert said in record["error"]


def test_a_requirement_runs_again_after_another_plans_writes(project):
    restore = "@pytest.fixture(scope='module')\ndef made(db): db.execute('create table t ()')\n"
    restore += "def test_made(made): assert __name__"
    project.plan("01-restore", restore, destructive=True)
    for name in ("02-drop", "03-drop"):
        drop = "def test_drop(db): db.execute('drop table t'); db.lacks_table('t')"
        project.plan(name, drop, destructive=True, requires=["01"])
    for run in (project.run, lambda: project.pytest("plans") and project.latest()):
        steps = [(check["plan"], check["outcome"]) for check in run()["checks"]]
        assert steps == [(name, "pass") for name in ("01-restore", "02-drop", "01-restore", "03-drop")]


def test_the_order_table_is_kept_current(project):
    project.plan("01-a")
    project.write("SEQUENCE.md", "# Ours\n")
    assert project.warden("list", "--write", "SEQUENCE.md").returncode == 0
    assert project.warden("list", "--check", "SEQUENCE.md").returncode == 0
    project.plan("02-b", requires=["01-a"])
    assert project.warden("list", "--check", "SEQUENCE.md").returncode == 1
    project.warden("list", "--write", "SEQUENCE.md")
    text = (project.root / "SEQUENCE.md").read_text()
    assert (text[:7], text.count("| Step |"), text.count("| 02-b |")) == ("# Ours\n", 1, 1)
    project.write("SEQUENCE.md", text.replace("list: end", "") + "Keep me.")
    assert project.warden("list", "--write", "SEQUENCE.md").returncode == 2
