"""Every check has an id that links and sign-offs can rely on."""

import json

from tests.support import REPOSITORY
from warden.record.ids import StepIds
from warden.record.reader import read_run

PYTHON = """
    {added}
    def test_recall():
        "{sentence}"
        assert __name__
    @pytest.mark.parametrize("case", "abc", ids=["a", "x" * 300 + "1", "x" * 300 + "2"])
    def test_cases(case): assert case != ""
    class TestGroup:
        def test_other(self): assert __name__
"""
MARKDOWN = """
    # Shell
    ```bash
    source "$WARDEN_LIB/assert.sh"
    {added}
    warden_pass "it answers"
    warden_pass "it answers"
    warden score gold.csv given.csv --min-n 1 --bar 'accuracy>=0.9'
    ```
"""
CONTRACT = """
    # CONTRACT: filings
    ## ACCEPTANCE CRITERIA
    {added}
    2. {sentence}
       CHECK: echo yes
       EXPECT: yes
"""


def write(project, sentence, python="", shell="", criterion=""):
    project.write("gold.csv", "id,label\n1,x\n2,y\n")
    project.write("given.csv", "id,predicted\n1,x\n2,y\n")
    project.plan("01-python", PYTHON.format(added=python, sentence=sentence))
    project.write("plans/02-shell.md", MARKDOWN.format(added=shell))
    project.write("plans/03-contract.md", CONTRACT.format(added=criterion, sentence=sentence))
    project.write("plans/04-broken.py", "def (")
    project.plan("api/01-python")


def test_ids_are_unique_and_outlast_rewording_and_new_checks(project):
    write(project, "Recall holds")
    before = [check["id"] for check in project.run()["checks"]]
    assert [id for id in before if "xxx" not in id] == [
        *("01-python::test_recall", "01-python::test_cases[a]", "01-python::TestGroup::test_other"),
        *("02-shell::it answers", "02-shell::it answers#2", "02-shell::accuracy>=0.9"),
        *("03-contract::2", "04-broken::plan", "api/01-python::test_holds"),
    ]
    assert len(set(before)) == len(before) == 11
    assert max(map(len, before)) < 220

    write(project, "Other words", "def test_new(): assert __name__", "warden_pass new", "1. Signed")
    after = [check["id"] for check in project.run()["checks"]]
    assert [id for id in after if id not in before] == ["01-python::test_new", "02-shell::new", "03-contract::1"]
    assert set(before) < set(after)

    record = project.latest()
    for check in record["checks"]:
        del check["id"]
    project.write("old.json", json.dumps(record))
    derived = [check.id for check in read_run(project.root / "old.json").checks]
    assert set(after) - set(derived) == {"01-python::test_recall", "01-python::TestGroup::test_other"}


def test_a_format_1_record_opens_with_ids():
    checks = read_run(REPOSITORY / "tests/record/format-1.json").checks
    assert all(f"{check.plan}::" in check.id for check in checks)
    assert len({(check.step, check.id) for check in checks}) == len(checks)


def test_a_name_that_looks_like_a_repeat_gets_an_id_of_its_own():
    ids = StepIds()
    assert [ids.take("p", key) for key in ("a#2", "a", "a", "a#3")] == ["p::a#2", "p::a", "p::a#3", "p::a#3#2"]
