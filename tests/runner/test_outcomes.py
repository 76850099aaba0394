"""How each way for a check to end becomes an outcome, and the outcomes an exit code."""

import pytest

from tests.support import detail, outcomes

ENDINGS = """
    import threading, unittest
    from hypothesis import given, strategies

    def thin(right=3):
        gold = {n: "x" for n in range(3)}
        return warden.score(gold, {n: "xy"[n >= right] for n in gold}, min_n=500)

    def test_pass(): assert __name__
    def test_assert():
        found = [1, 2]
        assert found == [1, 3]
    def test_warden_fail(): warden.fail("no")
    def test_pytest_fail(): pytest.fail("no")
    def test_pending(): warden.pending("later")
    def test_unavailable(): warden.unavailable("down")
    def test_underpowered(): warden.underpowered("thin")
    def test_exception(): {}["key"]
    def test_returns_false(): return False
    def test_exits(): sys.exit(0)
    def test_pytest_skip(): pytest.skip("later")
    def test_unknown_fixture(nothing): pass
    async def test_async(): assert False
    @pytest.mark.skip
    def test_marked_skip(): assert __name__
    @pytest.mark.xfail
    def test_xfail(): assert False
    @pytest.mark.xfail
    def test_xfail_undecided(): thin().accuracy.at_least(0.5)
    @pytest.mark.parametrize("case", [], ids=lambda _: "NOTSET")
    def test_no_cases(case): assert __name__
    def test_subtest(subtests):
        with subtests.test(): assert False
    def test_thread():
        thread = threading.Thread(target=lambda: 1 / 0)
        thread.start(); thread.join()
    @given(strategies.integers())
    def test_property(number): assert number < 10

    def test_thin_measure(): thin().macro_f1.at_least(0.5)
    def test_thin_then_failure():
        thin().macro_f1.at_least(0.5)
        assert False
    def test_swallowed_failure():
        try: warden.score({1: "x"}, {1: "y"}, min_n=1, labels=["x", "y"]).accuracy.at_least(0.5)
        except Exception: pass
    def test_compared_measure(): thin().macro_f1 >= 0.85

    def test_no_body(): ...
    def test_dropped_comparison(): 1 == 2
    def test_tuple(): assert (1 == 2, "message")
    def test_uncalled(code): assert code.file("warden.toml").exists
    def test_unused_query(db): db.query("delete from t")
    def test_placeholder():
        "test_placeholder"
        pass
    def test_unused_value(command): command.run("echo false").stdout.jq(".")
    def test_unasserted_exit(command): assert command.run("exit 3", exit_code=None)
    def test_bare_score(): assert thin()
    def test_uncalled_bar(): assert thin().macro_f1.at_least
    @pytest.mark.xfail(run=False)
    def test_xfail_not_run(): assert __name__
    def test_outer():
        def test_indented_by_mistake(): assert False
        assert __name__
    class TestWithInit:
        def __init__(self): pass
        def test_never_collected(self): assert False
    def test_twice(): assert False
    def test_twice(): assert __name__

    @pytest.fixture
    def leaks():
        yield
        raise OSError("cleanup")
    def test_teardown(leaks): assert __name__

    @pytest.fixture(scope="module")
    def shared(): warden.fail("malformed")
    def test_first_user(shared): assert __name__
    def test_second_user(shared): assert __name__

    class TestCase(unittest.TestCase):
        def test_unittest(self): self.assertEqual(1, 2)
        @unittest.expectedFailure
        def test_expected_failure(self): self.assertEqual(1, 2)
"""
EXPECTED = {
    "pass": ["pass", "outer"],
    "fail": [
        *("assert", "warden_fail", "pytest_fail", "xfail", "subtest", "property", "thin_then_failure"),
        *("swallowed_failure", "first_user", "unittest", "expected_failure", "async"),
    ],
    "error": [
        *("exception", "returns_false", "exits", "unknown_fixture", "thread", "compared_measure"),
        *("dropped_comparison", "tuple", "uncalled", "unused_query", "twice", "teardown"),
        *("unused_value", "unasserted_exit", "uncalled_bar", "bare_score", "indented_by_mistake", "never_collected"),
    ],
    "underpowered": ["underpowered", "xfail_undecided", "thin_measure"],
    "pending": [
        "pending",
        "pytest_skip",
        "marked_skip",
        "no_cases[NOTSET]",
        "no_body",
        "placeholder",
        "xfail_not_run",
    ],
    "unavailable": ["unavailable"],
    "blocked": ["second_user"],
}


@pytest.mark.parametrize("runner", ["warden", "pytest"])
def test_every_ending_has_its_outcome(project, runner):
    project.plan("01-endings", ENDINGS)
    done = project.warden("run") if runner == "warden" else project.pytest("plans")
    record = project.latest()
    expected = {f"test_{name}": outcome for outcome, names in EXPECTED.items() for name in names}
    assert outcomes(record) == expected | ({"test_subtest": "error"} if pytest.version_tuple < (9,) else {})
    assert (record["verdict"], done.returncode) == ("fail", 1)
    assert done.stdout.splitlines()[-1].startswith("FAIL")
    assert "have: [1, 2]\nwant: [1, 3]" in detail(record, "test_assert")
    assert "number=10" in detail(record, "test_property")
    assert "at_least" in detail(record, "test_compared_measure")
    assert "plans/01-endings.py:18" in detail(record, "test_exception")


@pytest.mark.parametrize(
    ("other", "flags", "verdict", "exit_code"),
    [
        ("assert __name__", [], "pass", 0),
        ("warden.pending('')", [], "incomplete", 0),
        ("warden.underpowered('')", [], "incomplete", 0),
        ("warden.unavailable('')", [], "incomplete", 4),
        ("warden.pending('')", ["--require-verdict"], "incomplete", 4),
        ("warden.underpowered('')", ["--release"], "incomplete", 4),
        ("assert False", ["--require-verdict"], "fail", 1),
    ],
)
def test_each_mix_of_outcomes_gives_its_verdict_and_exit_code(project, other, flags, verdict, exit_code):
    project.plan("01-a", f"def test_holds(): assert __name__\ndef test_other(): {other}")
    record = project.run(*flags)
    assert (record["verdict"], record["exit"]) == (verdict, exit_code)
    assert record["printed"].splitlines()[-1].startswith(verdict.upper())


def test_a_run_of_skips_verifies_nothing(project):
    project.plan("01-a", "def test_later(): warden.pending('later')")
    record = project.run()
    assert record["exit"] == 4
    assert "nothing was verified" in record["printed"].splitlines()[-1]
    assert project.pytest("plans").returncode == 4


@pytest.mark.parametrize(
    "arguments", [["99"], ["1", "nothing"], ["phase:none"], [""], ["--tier", "none"], ["--none"], ["--release", "1"]]
)
def test_a_usage_error_is_named_and_runs_nothing(project, arguments):
    project.plan("01-a")
    done = project.warden("run", *arguments)
    assert done.returncode == 2
    assert (arguments[-1] if "--release" not in arguments else "--release") in done.stderr
    assert not (project.root / "runs").exists()


def test_the_config_can_require_a_verdict_of_some_plans(project):
    project.plan("01-a")
    project.plan("02-b", "def test_later(): warden.pending('')")
    project.plan("03-c", "def test_later(): warden.pending('')")
    project.write("warden.toml", 'require_verdict = ["03"]')
    assert project.run("1", "2")["exit"] == 0
    assert project.run("1", "3")["exit"] == 4
    project.write("warden.toml", 'require_verdict = ["04"]')
    assert project.run()["exit"] == 3


def test_advisory_checks_are_shown_and_move_nothing(project):
    project.plan("01-a", "def test_holds(): assert __name__\n@pytest.mark.advisory\ndef test_nice(): assert False")
    project.plan("02-b", "def test_down(): warden.unavailable('')\ndef test_fine(): assert __name__", advisory=True)
    project.plan("03-c", "def test_after(): assert __name__", requires=["01-a"])
    record = project.run("--strict", "--require-verdict")
    assert (record["verdict"], record["exit"]) == ("pass", 0)
    assert outcomes(record)["test_nice"] == "fail"
    assert "test_nice (advisory)" in record["printed"]
    assert project.pytest("plans").returncode == 0
    assert project.run("2")["exit"] == 4


def test_strict_accounts_for_what_it_did_not_run(project):
    project.plan("01-a", "def test_one(): assert False\ndef test_two(): open('ran', 'w')")
    project.plan("02-b", "def test_three(): open('ran', 'w')")
    assert outcomes(project.run("--strict")) == {"test_one": "fail", "test_two": "blocked", "test_three": "blocked"}
    assert not (project.root / "ran").exists()


def test_a_plan_that_cannot_run_is_an_error_and_the_others_run(project):
    project.write("plans/01-syntax.py", "x = 1\ndef broken(:\n")
    project.write("plans/02-import.py", "import nothing_by_this_name")
    project.write("plans/03-empty.py", "def check_misnamed(): assert False")
    project.write("plans/04-computed.py", "import warden\nplan = warden.Plan(destructive=bool(1))")
    project.write("plans/05-misspelt.py", "import warden\nplan = warden.Plan(require=['01'])")
    project.write("plans/06-hidden.py", "import warden\nif True:\n  plan = warden.Plan(tier='x')\ndef test_a(): pass")
    project.write("plans/07-exits.py", "raise SystemExit(0)")
    project.plan("08-class", "class TestIt:\n  @pytest.mark.parametrize('a', [1])\n  def test_a(self): pass")
    project.plan("09-sound")
    record = project.run()
    assert [check["outcome"] for check in record["checks"]] == ["error"] * 8 + ["pass"]
    assert "plans/01-syntax.py:2" in record["printed"]
    assert "no setting `require`" in detail(record, "05-misspelt")
    assert project.warden("list").returncode == 1


def test_what_pytest_deselects_is_undecided(project):
    project.plan("01-a", "def test_easy(): assert __name__\nclass TestMore:\n  def test_hard(self): assert False")
    expected = {"test_easy": "pass", "test_hard": "pending"}
    record = project.run("--", "-k", "easy")
    assert (outcomes(record), record["verdict"]) == (expected, "incomplete")
    assert project.pytest("plans/01-a.py::test_easy", "--warden-require-verdict").returncode == 4
    assert outcomes(project.latest()) == expected
    for option in ("--collect-only", "--setup-only"):
        assert project.run("--", option)["exit"] == 4
    assert project.warden("run", "--", "--no-such-option").returncode == 2


def test_k_does_not_deselect_what_a_plan_requires(project):
    project.plan("01-a", "def test_prepare(): assert open('prepared', 'w').write('x')")
    project.plan(
        "02-b", "def test_chosen(code): code.file('prepared')\ndef test_other(): assert __name__", requires=["01"]
    )
    assert list(outcomes(project.run("2", "--", "-k", "chosen")).values()) == ["pass", "pass", "pending"]


def test_advisory_marks_hide_no_broken_set_up(project):
    fixture = "@pytest.fixture(scope='module', autouse=True)\ndef tidy():\n  yield\n  assert False\n"
    project.plan(
        "01-a", f"{fixture}def test_a(): assert __name__\n@pytest.mark.advisory\ndef test_b(): assert __name__"
    )
    project.plan("02-restore", "def test_restore(): 1 / 0", destructive=True, advisory=True)
    project.plan("03-c", "def test_c(db): db.lacks_table('old')", requires=["02"])
    assert project.run("1")["exit"] == 1
    assert outcomes(project.run("3")) == {"test_restore": "error", "test_c": "blocked"}


def test_checks_that_pytest_would_pass_over_are_run_or_named(project):
    project.write("pytest.ini", "[pytest]\npython_functions = test_unit_*")
    project.plan("01-a", "def test_unit_one(): assert __name__\ndef test_real(): assert False")
    project.plan("cr-19")
    record = project.run()
    assert outcomes(record)["test_real"] == "fail"
    assert "cr-19.py holds checks, and never runs" in detail(record, "cr-19")
