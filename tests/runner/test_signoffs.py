"""Approvals and waivers, through the real commands."""

import re
import subprocess
import tomllib

import psycopg
import pytest

from tests.support import REPOSITORY
from warden.record.reader import read_run
from warden.record.signoffs.offer import offer

SIGNER = {"GIT_AUTHOR_NAME": "Test Signer", "GIT_AUTHOR_EMAIL": "signer@example.com", "GIT_CONFIG_GLOBAL": "/dev/null"}
CONTRACT = """
# CONTRACT - notice

## ACCEPTANCE CRITERIA
1. The notice is there.
   CHECK: cat docs/notice.md
   EXPECT: year
2. Counsel has read the notice,
   and agrees with it.
   EVIDENCE: pending
3. It is translated.
ABANDON: 3 no translator yet

## FILE SCOPE
docs/
"""
SCRIPT = """---
scope: docs/*.md
---
# Script

```bash
source "$WARDEN_LIB/assert.sh"
warden_manual looks "The page looks right"
warden_fail slow "took ${TOOK:-3} tries in 0.$RANDOM s"
warden_pass fine
```
"""
PYTHON = """
def test_read():
    warden.manual("Someone has read it.")
    assert not os.environ.get("BROKEN")

def test_accuracy():
    score = warden.score("gold.csv", "new.csv", min_n=10)
    score.accuracy.at_least(float(os.environ.get("BAR", 0.9)))

def test_backlog():
    assert int(os.environ.get("BACKLOG", 7)) <= 5
"""


def write_rows(project, name, column, wrong=0, rows=20):
    project.write(name, f"id,{column}\n" + "".join(f"r{n},{'xy'[(n + (n < wrong)) % 2]}\n" for n in range(rows)))


def sign(project, verb, check, *options, exit=0):
    given = {"--reason": "known <b>"} | ({"--until": "2099-01-31"} if verb == "waive" else {})
    given |= dict(zip(options[::2], options[1::2], strict=True))
    done = project.warden(verb, check, *(word for option in given.items() for word in option))
    assert (done.returncode, "Traceback" in done.stderr) == (exit, False), done.stderr
    return done.stdout + done.stderr


def lapses(record):
    entries = {check["id"]: check["approval"] or check["waiver"] for check in record["checks"]}
    return {id: entry["lapsed"] for id, entry in entries.items() if entry and entry["lapsed"]}


def paste_every_offer(project):
    run = read_run(project.root / "runs/latest/run.json")
    lines = "\n".join(found.lines for check in run.checks if (found := offer(run, check)))
    lines = lines.replace('by = ""', 'by = "Test Signer"').replace('reason = ""', 'reason = "known"')
    (project.root / "signoffs.toml").write_text(lines)


@pytest.fixture
def project(project):
    project.settings |= SIGNER
    return project


@pytest.fixture
def release(project):
    project.write("docs/notice.md", "Kept for a year.")
    project.write("plans/01-contract.md", CONTRACT)
    project.write("plans/02-script.md", SCRIPT)
    project.plan("03-python", PYTHON, scope=["docs"])
    project.plan("04-after", "def test_after(): assert __name__", requires=["03"])
    write_rows(project, "gold.csv", "gold")
    write_rows(project, "new.csv", "predicted", wrong=4)
    assert project.run()["verdict"] == "fail"
    return project


def test_a_signed_release_is_accepted_however_it_is_run(release):
    for check in ("01-contract::2", "2::looks", "03::test_read"):
        sign(release, "approve", check)
    for check in ("01::3", "02-script::slow", "03::test_accuracy", "03::test_backlog"):
        sign(release, "waive", check)
    entries = tomllib.loads((release.root / "signoffs.toml").read_text())
    assert {entry["by"] for kind in entries.values() for entry in kind} == {"Test Signer <signer@example.com>"}
    assert entries["waiver"][2]["shortfall"] == [{"bar": "accuracy>=0.9 with min_n=10", "seen": 0.8}]

    def standings(record):
        signed = ("approval", "waiver")
        return [(c["id"], c["outcome"], *(kind for kind in signed if c[kind])) for c in record["checks"]]

    serial = release.run("--release", "--strict")
    assert (serial["verdict"], serial["exit"], lapses(serial)) == ("accepted", 0, {})
    assert standings(serial) == [
        ("01-contract::1", "pass"),
        ("01-contract::2", "pass", "approval"),
        ("01-contract::3", "skip", "waiver"),
        ("02-script::looks", "pass", "approval"),
        ("02-script::slow", "fail", "waiver"),
        ("02-script::fine", "pass"),
        ("03-python::test_read", "pass", "approval"),
        ("03-python::test_accuracy", "fail", "waiver"),
        ("03-python::test_backlog", "fail", "waiver"),
        ("04-after::test_after", "pass"),
    ]
    junit = (release.root / "runs/latest/junit.xml").read_text()
    assert ("<failure" in junit, "Waived by Test Signer" in junit, "<b>" in junit) == (False, True, False)

    shards = [release.run("--shard", f"{number}/2")["run"] for number in (1, 2)]
    assert release.warden("merge", *shards).returncode == 0
    for record in (release.latest(), release.run("-n", 2)):
        assert (record["verdict"], standings(record)) == ("accepted", standings(serial))
    bare = release.pytest("plans")
    assert (bare.returncode, standings(release.latest())) == (0, standings(serial)), bare.stdout


def test_each_sign_off_lapses_for_its_own_reasons_and_says_which(release):
    paste_every_offer(release)
    write_rows(release, "new.csv", "predicted", wrong=3)
    release.write("unrelated.txt")
    release.write("plans/01-contract.md", CONTRACT.replace("pending", "MET").replace("notice,\n  ", "notice,"))
    assert release.run(BACKLOG=6)["verdict"] == "accepted"

    write_rows(release, "new.csv", "predicted", wrong=5)
    release.write("plans/01-contract.md", CONTRACT.replace("agrees with", "can live with"))
    release.write("docs/notice.md", "Kept for one year.")
    release.write("docs/more.txt")
    record = release.run(BACKLOG=8, TOOK=4)
    assert (record["exit"], record["checks"][1]["reason"]) == (1, "pending")
    approved = "2. Counsel has read the notice, and agrees with it."
    assert lapses(record) == {
        "01-contract::2": f'The criterion\'s text has changed. It was: "{approved}"',
        "02-script::looks": "In the plan's scope, docs/notice.md has changed.",
        "02-script::slow": lapses(record)["02-script::slow"],
        "03-python::test_read": "In the plan's scope, docs/more.txt is new, docs/notice.md has changed.",
        "03-python::test_accuracy": "The value is 0.750, which is worse than its floor of 0.800.",
        "03-python::test_backlog": "The value is 8, which is worse than its floor of 7.",
    }
    assert "took 4 tries" in lapses(record)["02-script::slow"]

    write_rows(release, "new.csv", "predicted", wrong=4)
    found = lapses(release.run("03", BAR=0.95, BROKEN=1, BACKLOG="many"))
    assert "Its bar has changed" in found["03-python::test_accuracy"]
    assert "outcome is fail, and an approval can't change that" in found["03-python::test_read"]
    assert "an error can't be waived" in found["03-python::test_backlog"]

    write_rows(release, "gold.csv", "gold", wrong=1)
    path = release.root / "signoffs.toml"
    path.write_text(re.sub(r"until = \S+", f"until = {record['started'][:10]}", path.read_text(), count=1))
    found = lapses(release.run("01", "03", BACKLOG=5))
    assert found["01-contract::3"] == f"It ran out on {record['started'][:10]}."
    assert found["03-python::test_accuracy"] == "The gold has changed."
    assert found["03-python::test_backlog"] == "The check passes, so it needs no waiver."


def test_the_commands_refuse_what_cannot_be_signed(project):
    body = """
    def test_fails(): assert 7 <= 5
    def test_passes(): assert __name__
    def test_breaks(): raise KeyError
    def test_down(): warden.unavailable("down")
    def test_waits(): warden.pending("later")
    @pytest.mark.advisory(reason="known", until="2099-01-01")
    def test_excused(): assert 7 <= 5
    """
    project.plan("01-a", body)
    assert "runs first" in sign(project, "approve", "01::test_fails", exit=2)
    excused = project.latest()["checks"][-1]
    assert (excused["outcome"], excused["advisory"], "warden waive" in excused["detail"]) == ("error", False, True)
    for verb, check, options, said in (
        ("approve", "01::test_waits", [], "not a manual criterion"),
        ("waive", "01::test_breaks", [], "an error can't be waived"),
        ("waive", "01::test_down", [], "unavailable"),
        ("waive", "01::test_passes", [], "needs no waiver"),
        ("waive", "01::test_gone", [], "which has 01-a::test_fails"),
        ("waive", "test_fails", [], "names no check"),
        ("waive", "01::test_fails", ["--floor", 6], "already worse"),
        ("waive", "01::test_fails", ["--until", "2020-01-01"], "after today"),
        ("waive", "01::test_fails", ["--until", "01/02/2099"], "year first"),
        ("waive", "01::test_fails", ["--reason", " "], "blank"),
    ):
        assert said in sign(project, verb, check, *options, exit=2)
    project.settings["GIT_AUTHOR_NAME"] = ""
    assert "git config" in sign(project, "waive", "01::test_fails", exit=3)
    assert not (project.root / "signoffs.toml").exists()


def test_an_entry_that_names_no_check_is_an_error_unless_its_plan_did_not_run(project):
    project.plan("01-a", "def test_old(): assert 7 <= 5\ndef test_other(): assert __name__", tier="slow")
    project.plan("02-b", "def test_b(): assert __name__", tier="quick")
    sign(project, "waive", "01::test_old")
    for narrowed in (["--tier", "quick"], ["--", "-k", "other"]):
        assert project.run(*narrowed)["exit"] == 0
    project.plan("01-a", "def test_new(): assert __name__")
    record = project.run()
    assert (record["exit"], record["checks"][1]["id"]) == (1, "01-a::sign-offs")
    assert "signoffs.toml, line 4: 01-a::test_old names no check" in record["checks"][1]["detail"]
    (project.root / "plans/01-a.py").unlink()
    refused = project.run()
    assert (refused["exit"], "there is no plan 01-a" in refused["error"]) == (3, True)
    assert "there is no plan 01-a" in project.warden("doctor").stdout


def test_a_contract_outside_the_plans_folder_is_signed_by_its_path(project):
    project.plan("01-a", "def test_a(): assert __name__")
    for folder in ("one", "two"):
        project.write(f"{folder}/CONTRACT.md", "# CONTRACT\n\n## ACCEPTANCE CRITERIA\n1. It reads well.\n")
    assert project.run("one/CONTRACT.md")["exit"] == 4
    sign(project, "approve", "CONTRACT::1")
    assert [project.run(*named)["exit"] for named in (["one/CONTRACT.md"], ["two/CONTRACT.md"], [])] == [0, 4, 0]


def test_a_large_scope_is_hashed_by_folder_and_a_mistyped_one_is_an_error(project):
    for number in range(60):
        project.write(f"src/part{number % 3}/file{number}.py")
    project.write(".gitignore", "*.log")
    subprocess.run(["git", "init", "-q"], cwd=project.root, check=True)
    project.plan("01-a", "def test_a(): warden.manual('It reads well.')", scope=["**"])
    project.plan("02-b", "def test_b(): warden.manual('It reads well.')", scope=["scr/"])
    sign(project, "approve", "01::test_a")
    project.write("src/part0/ignored.log")
    first, mistyped = project.run()["checks"]
    assert (first["outcome"], mistyped["outcome"], "matches no file" in mistyped["detail"]) == ("pass", "error", True)
    (project.root / "src/part1/file1.py").unlink()
    assert lapses(project.run("01")) == {"01-a::test_a": "In the plan's scope, src/part1/ has changed."}


def test_a_record_from_before_sign_offs_opens_and_is_not_signed(project):
    old = REPOSITORY / "tests/record/format-1.json"
    checks = read_run(old).checks
    assert {check.standing for check in checks} <= {"binding", "advisory"}
    project.plan("01-a")
    assert "a Warden with no sign-offs" in sign(project, "waive", checks[0].id, "--run", old, exit=2)


def test_a_waiver_of_offending_rows_lapses_when_there_are_more(project, database_url):
    def keep(rows):
        with psycopg.connect(database_url) as connection:
            connection.execute(f"drop table if exists t; create table t as select generate_series(1, {rows}) id")

    project.plan("01-a", 'def test_rows(db): db.query("select * from t").is_empty()')
    project.settings["DATABASE_URL"] = database_url
    keep(3)
    sign(project, "waive", "01::test_rows")
    keep(2)
    assert project.run()["verdict"] == "accepted"
    keep(4)
    assert lapses(project.run()) == {"01-a::test_rows": "The value is 4, which is worse than its floor of 3."}


def test_a_waiver_does_not_cover_a_second_failure_of_the_same_check(project):
    body = """
    @pytest.fixture
    def guarded():
        yield
        assert not os.environ.get("WORSE")

    def test_in_teardown(guarded): assert 7 <= 5

    def test_after_a_caught_one():
        try:
            assert 7 <= 5
        except AssertionError:
            if os.environ.get("WORSE"):
                warden.fail("something else")
    """
    project.plan("01-a", body)
    project.run()
    paste_every_offer(project)
    assert project.run()["verdict"] == "accepted"
    assert len(lapses(project.run(WORSE=1))) == 2
