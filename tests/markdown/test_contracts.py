import subprocess

import pytest

from tests.support import outcomes
from warden.runner.formats.contract.evidence import holds_alone
from warden.runner.formats.contract.scope import Scope
from warden.runner.plans.contract import read_contract

SOUND = "1. Sound.\n   CHECK: echo yes\n   EXPECT: yes\n   EVIDENCE: pending\n"


def contract(criteria=SOUND, request="Do it."):
    return f"# CONTRACT — work\n\n## REQUEST\n{request}\n\n## ACCEPTANCE CRITERIA\n{criteria}\n## FILE SCOPE\nsrc/\n"


@pytest.mark.parametrize(
    ("expected", "alone", "within"),
    [
        (
            "0",
            ["0", "lost: 0.", "(0)", "a,0", "done...0", "x-0"],
            ["10", "0.5", "1.0", "1,0", ".0", "-0", "n: -0", "v0"],
        ),
        ("ok", ["ok!", "\x1b[32mok\x1b[0m", "okay, ok"], ["broken", "ok_not", "éok"]),
        ("[a+b]", ["x[a+b]y"], ["aab"]),
        ("3 passed", ["= 3 passed in"], ["13 passed", "0.3 passed"]),
    ],
)
def test_the_expected_text_must_stand_alone(expected, alone, within):
    assert [output for output in alone + within if holds_alone(expected, output)] == alone


@pytest.mark.parametrize(
    ("criteria", "line"),
    [
        ("", 1),
        (f"CHECK: true\n{SOUND}", 7),
        (f"{SOUND}1. Again.", 11),
        (f"{SOUND}2. Empty.\nCHECK: true\nEXPECT:", 11),
        (f"{SOUND}ABANDON: 2 no such criterion", 11),
        (f"{SOUND}ABANDON: 1", 11),
        (f"{SOUND}2. Bulleted.\n   - CHECK: false", 12),
        (f"{SOUND}2. Lower case.\n   check: false", 12),
        (f"{SOUND}2) Misnumbered.\nCHECK: true\nEXPECT: x", 11),
        (f"{SOUND}2. Manual.\n 3. Indented.\nCHECK: true\nEXPECT: x", 12),
        (f"{SOUND}2) Manual.", 11),
        (f"{SOUND}2. Wrapped.\nCHECK: echo x \\\n && false\nEXPECT: x", 12),
        (f"{SOUND}## Backend\n2. Lost.\nCHECK: false", 13),
        (f"{SOUND}```\n2. Hidden.", 11),
    ],
)
def test_a_malformed_criterion_is_named_by_line(criteria, line):
    found = read_contract(contract(criteria).split("\n")).criteria
    assert [criterion.problem[0] for criterion in found if criterion.problem] == [line]


@pytest.mark.parametrize(
    ("text", "inside", "outside"),
    [
        ("a.py, b.py; `c d.py` + Makefile.", ["a.py", "b.py", "c d.py", "Makefile"], ["x/a.py", "aXpy"]),
        ("docs/, lib/**, src/*.py", ["docs/a/b", "lib/a/b", "src/a.py"], ["docs2", "src/x/a.py"]),
        ("src/{read,\nwrite}.py (imports,\none.py)", ["src/read.py", "src/write.py"], ["one.py"]),
        ("- old.md → new.md\n- NEW c.py [gated 2026-01-31] — like d.py", ["old.md", "new.md", "c.py"], ["d.py"]),
        ("**Tests:** a.py and b.py, its tests, mirrors `c.py`", ["a.py", "b.py"], ["tests/x", "c.py"]),
        ("a.py (API unchanged), exclude.py, app/(auth)/[id].ts", ["a.py", "exclude.py", "app/(auth)/[id].ts"], []),
        ("- a.py\n- Untouched on purpose: b.py,\n  c.py\n- d.py", ["a.py", "d.py"], ["b.py", "c.py"]),
        ("a.py\n\nOut of scope:\n- b.py\n- c.py\n\nAlso: d.py", ["a.py", "d.py"], ["b.py", "c.py"]),
        ("repo-wide — a rename\nDo not touch Makefile", ["x/y"], ["Makefile"]),
        ("src/ (except src/a.py), lib/ except lib/b.py", ["src/b.py", "lib/a.py"], ["src/a.py", "lib/b.py"]),
        ("**Backend (API)**\n- a.py\n***\n*Docs:* b.md", ["a.py", "b.md"], ["Makefile"]),
        ("- a.py — do not touch\n- b.py (untouched)\n- c.py (no new imports)", ["c.py"], ["a.py", "b.py"]),
        ("Exclusions: a.py\nKeep as is: b.py\nDon\u2019t touch: Makefile", [], ["a.py", "b.py", "Makefile"]),
        ("**Out of scope**\n- a.py\n### In\nb.py\n### Out of scope\n\nc.py", ["b.py"], ["a.py", "c.py"]),
        ("src/ — except src/b.py", ["src/a.py"], ["src/b.py"]),
        ("- `a.py`: no more globals\n- b.py - add export\n- c.py and its tests", ["a.py", "b.py", "c.py"], []),
        ("Not repo-wide: a.py", [], ["a.py", "b.py"]),
    ],
)
def test_file_scope_as_people_write_it(text, inside, outside):
    assert list(filter(Scope(text.split("\n")).allows, inside + outside)) == inside


def test_contracts_in_the_plans_folder_run_with_the_rest(project):
    project.plan("01-a")
    project.write("plans/work.md", contract())
    project.write("plans/README.md", "```bash\ntouch ran\n```")
    assert outcomes(project.run()) == {"test_holds": "pass", "1. Sound.": "pass"}
    assert project.pytest("plans").returncode == 0
    assert outcomes(project.latest()) == {"test_holds": "pass", "1. Sound.": "pass"}
    assert project.run("1", "--write-evidence")["exit"] == project.run("gone.md")["exit"] == 2


def test_evidence_keeps_every_other_byte_and_no_secret(project):
    criteria = (
        SOUND.replace("echo yes", "echo yes $API_TOKEN") + "2. Slow.\n\tCHECK: sleep 60\n\tEXPECT: x\n\tEVIDENCE:\n"
    )
    before = ("\ufeff" + contract(criteria)).replace("\n", "\r\n").rstrip().encode()
    (project.root / "real.md").write_bytes(before)
    (project.root / "real.md").chmod(0o640)
    (project.root / "work.md").symlink_to("real.md")
    record = project.run("work.md", "--write-evidence", API_TOKEN="heron-token", GATES_TIMEOUT=1)
    assert list(outcomes(record).values()) == ["pass", "error"]
    after = before.replace(b"pending", b"MET exit=0 marker-found :: yes [redacted]")
    assert (project.root / "real.md").read_bytes() == after.replace(b"EVIDENCE:\r", b"EVIDENCE: NOT-MET timeout=1s\r")
    assert ((project.root / "real.md").stat().st_mode & 0o777, (project.root / "work.md").is_symlink()) == (0o640, True)


def test_the_request_is_followed_through_renames_but_not_copies(project, tmp_path_factory):
    def git(commands):
        identity = "git config user.name t && git config user.email t@t"
        subprocess.run(f"git init -q && {identity} && {commands}", shell=True, cwd=project.root, check=True)

    def judged(name, *, base="HEAD"):
        return [check["reason"] or check["outcome"] for check in project.run(name, "--base", base)["checks"][1:]]

    project.write(".gitignore", "runs/")
    project.write("old.md", contract())
    git("git add -A && git commit -qm first && git tag first")
    project.write("copy.md", contract(request="Do more."))
    assert judged("copy.md") == ["pass", "pending"]
    git("git add -A && git commit -qm copy")
    assert judged("copy.md") == ["pass", "pass"]
    git("git mv old.md new.md && sed -i 's/Do it/Do less/' new.md && git commit -qam rename")
    assert judged("new.md", base="first") == ["fail", "fail"]
    assert project.run("new.md", "--base", "nothing")["exit"] == 2
    clone = tmp_path_factory.mktemp("shallow")
    git(f"git clone -q --depth 1 file://{project.root} {clone}")
    project.root = clone
    assert judged("new.md") == ["pass", "unavailable"]


@pytest.mark.parametrize("unseen", ["\x1b[1m", "\u200b", "\ufeff"])
def test_an_invisible_character_hides_no_criterion(unseen):
    lines = ["## ACCEPTANCE CRITERIA", "1. A", "CHECK: false", "EXPECT: 1", f"{unseen}2. B", "CHECK: echo 1"]
    first, second = read_contract(lines).criteria
    assert (first.command, second.problem[0]) == ("false", 5)


def test_incidental_text_does_not_meet_a_criterion(project):
    project.write("src/a.py", "TODO\n")
    project.write("src/b.py", "done\n")
    suite = "sh suite.sh"
    project.write("suite.sh", "echo 'assert 1 == 0'; echo '1 failed, 1 passed'; exit 1")
    cases = [
        (r"printf ' count\n-----\n 7\n(1 row)\n'", "1", "error"),
        (r"printf ' count\n-----\n 7\n(1 row)\n'", "7", "pass"),
        (r"printf ' count\n-----\n 7\n(1 row)\n'", "(1 row)", "pass"),
        ("grep -rc TODO src", "0", "error"),
        ("grep -rc TODO src", "src/b.py:0", "pass"),
        ("grep -rc FIXME src || true", "0", "pass"),
        ("echo '0 retries'; echo 7", "0", "error"),
        ("echo 'read: 10'; echo 'lost: 0'", "0", "pass"),
        ("echo '1 passed'; echo $?", "1", "error"),
        (f"{suite}; echo $?", "0", "fail"),
        (f'{suite}; echo "exit $?"', "passed", "fail"),
        (f'{suite} && true; echo "exit $?"', "1 passed", "fail"),
        (f'{suite}; echo "exit $?"', "exit 1", "pass"),
        (f"{suite}; printf 'rc=%s' $?", "rc=1", "pass"),
        (f"{suite}; echo $(( $? == 0 ))", "0", "pass"),
        ("[ $HOME=0 ] && echo OK", "OK", "error"),
    ]
    criteria = (f"{n}. Case\n   CHECK: {check}\n   EXPECT: {text}\n" for n, (check, text, _) in enumerate(cases, 1))
    project.write("plans/01-contract.md", contract("".join(criteria)))
    checks = zip(cases, project.run()["checks"], strict=True)
    assert [(*case[:2], check["outcome"]) for case, check in checks] == cases
