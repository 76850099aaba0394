import hashlib
import shutil
import subprocess
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support import REPOSITORY, free_port, needs, strict_json
from warden.config.project import find_project
from warden.runner.formats.contract.scope import Scope
from warden.runner.plans import bash_library
from warden.runner.plans.contract import read_contract
from warden.runner.plans.declaration import BadDeclaration
from warden.runner.plans.front_matter import read_front_matter
from warden.runner.plans.script import read_script

STOPS = [
    "cd /nonexistent || exit 1",
    "set -e; f() { false; }; f",
    "set -e; trap 'echo oops' ERR; false",
    ': "${NOT_SET:?}"',
    "return",
    "cat <<END\n  END",
    "y=1.5; if true; then z=$((y + 1)); warden_fail never; fi",
    "[ 0.5 -lt 1 ] && warden_fail low",
    "warden_assert FAIL b",
    'source "$WARDEN_LIB/helpers.sh"',
    "export -f warden_fail warden_assert; bash -c 'warden_fail child'",
]
ENDINGS = {  # the script, from line 4; then the results, and the line of the last
    "early": ("warden_fail a; exit 0\nwarden_pass b", [("a", "fail")], 4),
    "status": ("warden_fail a\nexit 1", [("a", "fail")], 4),
    "helper": ("true\nsame a 1 2", [("a", "fail")], 5),
    "exit": ("warden_pass a\nexit 3\ntrue", [("a", "pass"), ("broke", "error")], 5),
    "errexit": ("set -e; warden_pass a\nfalse\ntrue", [("a", "pass"), ("broke", "error")], 5),
    "errexit-after-fail": ("set -e; warden_fail a\nfalse\ntrue", [("a", "fail"), ("broke", "error")], 5),
    "last-command": ("warden_pass a\n[ 1 = 2 ] && true", [("a", "pass"), ("broke", "error")], 5),
    "unbound": ("warden_pass a\necho $NOT_SET\ntrue", [("a", "pass"), ("broke", "error")], 5),
    "masked": ("trap 'exit 0' EXIT; warden_pass a\necho $NOT_SET", [("a", "pass"), ("broke", "error")], 5),
    "masked-errexit": ("set -e; trap 'exit 0' EXIT; warden_pass a\nfalse", [("a", "pass"), ("broke", "error")], 5),
    "trap-keeps-status": ("trap 'true; exit' EXIT; warden_pass a\nexit 3", [("a", "pass"), ("broke", "error")], 5),
    "syntax": ("warden_pass a\nfi", [("a", "pass"), ("broke", "error")], 5),
    "killed": ("warden_pass a\nkill -9 $$", [("a", "pass"), ("broke", "error")], None),
    "hidden-typo": ("warden_pass a\nwarden_fial b 2>/dev/null; true", [("a", "pass"), ("broke", "error")], 5),
    "too-long": (
        'warden_pass a\n/bin/echo "$(head -c 3000000 /dev/zero | tr "\\0" x)" || true',
        [("a", "pass"), ("broke", "error")],
        5,
    ),
    "halt-in-subshell": ("x=$(warden_halt why)", [("_halt", "fail")], 4),
    "result-in-detail": ("warden_fail a $'x\\nWARDEN_RESULT pass b'", [("a", "fail")], 4),
    "printed": (
        "warden_pass a; echo WARDEN_RESULT fail b why; warden_pass a",
        [("a", "pass"), ("b", "fail"), ("a", "pass")],
        4,
    ),
    "undecided": ("warden_underpowered a\nwarden_unavailable b", [("a", "underpowered"), ("b", "unavailable")], 5),
    "own-count": ("echo 'done: 3 passed, 0 failed'", [("The plan's own count", "pass")], None),
    "emptied-log": ('warden_pass a; sleep 0.2; : > "$WARDEN_LOG"', [("a", "pass"), ("emptied-log", "error")], None),
}


def test_each_ending_has_its_results_and_its_line(suite):
    for name, (code, _, _) in ENDINGS.items():
        suite.script(name, code)
    results = suite.results()
    for name, (_, right, line) in ENDINGS.items():
        own = [(place, check) for place, check in enumerate(suite.record["checks"]) if check["plan"] == name]
        assert ([results[place] for place, _ in own], own[-1][1]["line"]) == (right, line), name
    assert "at .warden/plans/exit.md:5" in suite.record["printed"]


def test_printed_and_recorded_results_keep_their_order(suite):
    suite.script("1", "for n in {1..500}; do echo WARDEN_RESULT pass printed$n; warden_pass recorded$n; done")
    assert [name for name, _ in suite.results()] == [
        f"{how}{n}" for n in range(1, 501) for how in ("printed", "recorded")
    ]


def test_no_slip_hides_behind_a_trap(suite):
    for number, code in enumerate(STOPS):
        suite.script(str(number), f"trap 'exit 0' EXIT; warden_pass a\n{code}\ntrue")
    suite.script("sound", "trap 'exit 0' EXIT; IFS=$'\\n'; warden_pass a ': Argument list too long'; exec true")
    suite.results()
    red = {check["plan"] for check in suite.record["checks"] if check["outcome"] != "pass"}
    assert red == set(map(str, range(len(STOPS))))


def test_a_failure_after_its_plan_has_ended_still_counts(suite):
    suite.script("1", "(until [ -e go ]; do sleep 0.01; done; warden_fail late; touch went) & warden_pass a")
    suite.script("2", "touch go; until [ -e went ]; do sleep 0.01; done; sleep 0.3; warden_pass b")
    assert ("Results come in time", "error") in suite.results()


def test_what_plans_leave_running_is_asked_to_end_and_then_ended(suite):
    server = "bash -c 'trap \"sleep 0.1; echo bye; touch tidied; exit\" TERM; touch up; while :; do sleep 0.05; done' &"
    suite.script("1", f"timeout 60 sleep 61 & {server} until [ -e up ]; do sleep 0.01; done; warden_pass a")
    suite.passes(1)
    assert ((suite.root / "tidied").exists(), suite.processes()) == (True, [])


def test_secrets_are_masked_however_a_plan_comes_by_them(suite):
    suite.configure('ADMIN_PASSWORD=heron-config; PREFLIGHT=("false $ADMIN_PASSWORD" "exit 1" true)')
    code = 'TOKEN=$(echo heron-fetched); BAD_TOKEN=invalid; warden_pass invalid "$TOKEN"'
    suite.script("1", f"{code}; API_KEY=heron-later; echo $API_KEY")
    assert suite.results() == [("invalid", "pass")]
    assert "heron" not in suite.written()
    assert suite.record["printed"].count("pre-flight failed") == 2


def test_an_edited_assert_file_counts_each_result_once(suite):
    edited = 'source "$WARDEN_LIB/audit.sh"; warden_pass() { warden_assert pass "$@"; }\n'
    suite.write(".warden/lib/assert.sh", edited + 'warden_fail() { echo "WARDEN_RESULT fail $1"; }')
    suite.script("1", "warden_pass a; hidden=$(warden_fail b)")
    assert suite.results() == [("a", "pass"), ("b", "fail")]
    assert len((suite.root / ".warden/runs/asserts.jsonl").read_text().splitlines()) == 2


def test_markdown_and_python_plans_share_one_order_and_bare_pytest_agrees(suite):
    suite.script("10-restore", "warden_psql_exec 'create table t ()'; same made $? 0", "destructive: true")
    suite.script("20-wipe", "warden_psql_exec 'drop table t'; same gone $? 0", "destructive: yes\nrequires: 10")
    suite.write(
        ".warden/plans/30-read.py", "import warden\nwarden.Plan(requires=['10'])\ndef test_t(db): db.table('t')"
    )
    suite.script("9-last", "warden_fail last", "tier: slow\nowner: anyone: at all")
    suite.write(".warden/plans/README.md", "Notes.\n```sh\nrm -r nothing\n```\n")
    right = [("made", "pass"), ("test_t", "pass"), ("gone", "pass"), ("last", "fail"), ("README", "pending")]
    assert suite.results() == right
    assert "README.md:2" in suite.record["printed"]
    assert "- SKIP README (no bash block)" in (suite.root / f".warden/runs/{suite.record['run']}.md").read_text()
    done = suite.pytest(".warden/plans")
    record = strict_json((suite.root / ".warden/runs/latest/run.json").read_text())
    assert (done.returncode, [check["name"] for check in record["checks"]]) == (1, [name for name, _ in right])
    assert "1 failed, 3 passed, 1 skipped" in done.stdout
    assert suite.results("--tier", "slow")[0] == ("last", "fail")
    assert suite.results("9", "9") == [("last", "fail")] * 2


def test_the_checks_of_score_and_agree_land_in_the_run(suite):
    suite.write("gold.csv", "id,a,b,gold\n" + "".join(f"{n},{x},{x},{x}\n" for n, x in enumerate("xy" * 10)))
    suite.write("predicted.csv", "id,predicted\n" + "".join(f"{n},{x}\n" for n, x in enumerate("xyxx" * 5)))
    suite.write("empty.csv")
    score = "warden score gold.csv predicted.csv"
    scripts = [
        f"{score} --bar 'accuracy>=0.7' --bar 'recall[y]>=0.9' --min-n 10 | cat >/dev/null",
        f"true\n{score} --bar 'accuracy>=0.7' --min-n 500",
        "warden agree gold.csv --bar 'kappa>=0.5' --min-n 10",
        "warden score empty.csv predicted.csv --bar 'accuracy>=0.7'",
        f"{score} --no-such-flag || true; warden_pass after",
    ]
    for number, code in enumerate(scripts):
        suite.script(str(number), code)
    found = [outcome for _, outcome in suite.results()]
    assert found == ["pass", "fail", "underpowered", "pass", "pending", "error", "pass"]
    thin = suite.record["checks"][2]
    assert (thin["line"], thin["verdicts"][0]["value"]) == (5, 0.75)
    assert [suite.record["evidence"][place]["n"] for place in thin["evidence"]] == [20]


def test_who_may_write(suite, database, database_url):
    write = "warden_psql_exec 'insert into t default values'; same wrote $? 0"
    database.execute("create table t ()")
    suite.script("1-reader", write, "destructive: false")
    suite.script("2-silent", write)
    suite.script("3-writer", write, "destructive: true")
    assert suite.run("--yes", DATABASE_URL=database_url)["exit"] == 3
    suite.write("warden.toml", f"scratch = ['{database_url.rpartition('/')[2]}']")
    assert suite.results(DATABASE_URL=database_url) == [("wrote", "fail"), ("wrote", "pass"), ("3-writer", "pending")]
    assert "write access: 1 plan" in suite.record["printed"].partition("\n\n")[0]

    suite.write(".env", f"DATABASE_URL={database_url}")
    suite.script(
        "3-writer", """source .env; psql "$DATABASE_URL" -c 'delete from t'; warden_pass wiped""", "destructive: true"
    )
    assert suite.results("3") == [("broke", "error")]
    assert database.execute("select count(*) from t") == [(1,)]


def test_a_failed_query_is_not_a_zero(suite, database_url):
    fooled = [
        "n=$(warden_psql_count gone)\n[[ $n -eq 0 ]] && warden_pass none || warden_fail none",
        """test -z "$(warden_psql_one 'table gone')" && warden_pass none || warden_fail none""",
        """n=$(warden_psql_one "select a || b from gone")\nwarden_skip other\n[[ $n -eq 0 ]] && warden_pass none""",
    ]
    aware = [
        'n=$(warden_psql_count gone); same status $? 1\nsame printed "$n" ""',
        "n=$(warden_psql_count gone) || warden_pass gone",
        'for table in gone pg_class; do\nn=$(warden_psql_count $table)\n[ -n "$n" ] && break; done\nwarden_pass waited',
    ]
    for number, code in enumerate(fooled + aware):
        suite.script(str(number), code)
    suite.results(DATABASE_URL=database_url)
    red = [(check["plan"], check["line"]) for check in suite.record["checks"] if check["outcome"] in ("fail", "error")]
    assert red == [("0", 4), ("1", 4), ("2", 4)]


def test_a_skip_is_unavailable_when_the_database_does_not_answer(suite, database_url):
    suite.script("1-a", "warden_pass a; warden_skip b")
    assert (suite.results(DATABASE_URL=database_url)[1], suite.record["exit"]) == (("b", "pending"), 0)
    down = f"postgresql://127.0.0.1:{free_port()}/app"
    assert (suite.results(DATABASE_URL=down)[1], suite.record["exit"]) == (("b", "unavailable"), 4)


def test_a_server_outlives_its_plan_and_a_time_out_ends_only_its_own(suite):
    needs("ps")
    suite.script("1-boot", "(while :; do echo up; sleep 0.05; done) & warden_save_state PID $!; warden_pass booted")
    suite.script("2-hang", "trap 'warden_pass tidied' EXIT; sleep 60 & warden_save_state OWN $!; wait", "timeout: 1")
    alive = 'ps -o stat= -p "$(warden_get_state "$1")" | grep -qv Z'
    suite.script("3-use", f"alive() {{ {alive}; }}; alive PID; same server $? 0; alive OWN; same sleeper $? 1")
    assert [outcome for _, outcome in suite.results()] == ["pass", "pass", "error", "pass", "pass"]


def test_state_keys_are_literal_and_writers_take_turns(suite):
    suite.write(".warden/runs/state", "OLD=C:\\temp\\n=1\n")
    code = r"""
        warden_save_state a.c 1; warden_save_state abc 2; warden_save_state '*' $'x\n=y\nabc=3'
        for n in 1 2 3 4 5 6 7 8; do warden_save_state "key$n" $n & done; wait
        same literal "$(warden_get_state a.c) $(warden_get_state abc) $(warden_get_state '*')" $'1 2 x\n=y\nabc=3'
        same old "$(warden_get_state OLD)" 'C:\temp\n=1'
        same all "$(grep -c ^key .warden/runs/state)" 8
    """
    suite.script("1-a", code)
    suite.passes(3)


def test_phases_preflight_and_the_destructive_gate(suite):
    for name in ("root", "a/1", "b/2", "b/deep/3", "c/4"):
        suite.script(name, f"warden_pass {name}")
    config = 'WARDEN_PHASES=(b a); mark() { echo $1 >> "$PROJECT_ROOT/marks"; }; mark sourced\n'
    config += 'PREFLIGHT=("mark checked" false); RUNTIME_CHECKS=("command -v nothing")\n'
    suite.configure(config + "DESTRUCTIVE=1")
    assert ({outcome for _, outcome in suite.results()}, suite.record["exit"]) == ({"pending"}, 4)
    assert [name for name, _ in suite.results("--force")] == ["root", "b/2", "a/1"]
    assert (suite.root / "marks").read_text().split() == ["sourced", "sourced", "checked"]
    for said in ("pre-flight failed: false", "runtime missing: command -v nothing", "b/deep, c, which", "3 of 5 plans"):
        assert said in suite.record["printed"]
    suite.configure(config)
    assert suite.results("phase:c") == [("c/4", "pass")]
    assert len(suite.results("--release")) == 5
    assert suite.run("--strict")["exit"] == 3


@pytest.mark.parametrize(
    ("config", "said"),
    [("WARDEN_PHASES=(gone)", "'gone'"), ("A=1\nif", "line 3"), ("A=$NOT_SET", "NOT_SET"), ("exit 0", "to its end")],
)
def test_a_broken_config_is_refused(suite, config, said):
    suite.script("1-a", "warden_pass a")
    suite.configure(config)
    record = suite.run()
    assert (record["exit"], said in record["error"]) == (3, True)


def test_the_forks_env_file_and_secrets(suite):
    suite.write("warden.toml", "name = 'app'")
    suite.write(".warden/env/ci-env.template.sh", 'export URL="http://u:$PIN@$(echo here)"\nPIN=default\n')
    suite.write(".warden/env/secrets.local.example.sh", "export PIN=\n")
    suite.write("other.env", "LOADED_TOKEN=heron-loaded")
    code = """
        unset URL; source "$WARDEN_ENV_FILE"; warden_load_env other.env
        echo $PIN $LOADED_TOKEN; same "$PIN $LOADED_TOKEN" "$URL" http://u:heron-$((6 * 7))@here
    """
    suite.script("1-a", code)
    refusal = suite.run()
    assert (refusal["exit"], "machine/app/warden-secrets.sh" in refusal["error"]) == (3, True)
    suite.write("machine/app/warden-secrets.sh", "export PIN='heron-42'")
    suite.passes(1)
    assert "heron" not in suite.written()


def test_a_projects_own_and_edited_libraries_load(suite):
    edited = """
        warden_assert() {
          local status=$1
          [ "$2" = flaky ] && status=skip
          echo "edited says $2"; echo "WARDEN_RESULT $status $2"
          printf '{"name": "%s", "detail": "%s"}\\n' "$2" "${3:-}" >> "$WARDEN_DIR/runs/asserts.jsonl"
        }
    """
    suite.write(".warden/lib/audit.sh", edited)
    suite.write(".warden/lib/db.sh", "warden_psql_one() { echo edited; }")
    suite.write(".warden/lib/own.sh", 'OWN=$(cat "$(dirname "${BASH_SOURCE[0]}")/../fixtures/own")')
    suite.write(".warden/fixtures/own", "found")
    code = """
        source "$WARDEN_LIB/own.sh"; source "$WARDEN_LIB/assert.sh"
        same own "$OWN $(warden_psql_one x)" "found edited"
        warden_fail flaky "$API_TOKEN"; hidden=$(warden_fail hidden)
        warden_underpowered newer
    """
    suite.script("1-a", code)
    right = [("own", "pass"), ("flaky", "pending"), ("hidden", "fail"), ("newer", "underpowered")]
    assert suite.results(API_TOKEN="heron-token") == right
    history = (suite.root / ".warden/runs/asserts.jsonl").read_text().splitlines()
    assert sorted(strict_json(line)["name"] for line in history) == sorted(name for name, _ in right)
    assert "edited says own" in suite.written()
    assert "heron" not in suite.written()
    assert not list(suite.root.glob(".warden/.lib-*"))


def test_a_stock_library_gives_way_to_ours(suite, monkeypatch):
    suite.script("1-a", "true")
    suite.write(".warden/lib/db.sh", "as shipped\n")
    monkeypatch.setitem(bash_library.STOCK, "db.sh", hashlib.sha256(b"as shipped\n").hexdigest())
    with bash_library.library(find_project(suite.root)) as folder:
        assert (folder / "db.sh").resolve().parent == bash_library.SHELL_LIBRARY.resolve()


def test_a_silenced_missing_path_or_failed_search_earns_no_pass(suite):
    scripts = {
        'same rows "$(./no-such-export 2>/dev/null | wc -l)" 0': "error",
        "if ! ./no-such-export &>/dev/null; then warden_pass refused; fi": "error",
        "if ! grep -rq TODO nope/ 2>/dev/null; then warden_pass clean; fi": "error",
        'same count "$(grep -r TODO nope/ | grep -v ok | wc -l)" 0': "error",
        "IFS=$'\\n\\t'; n=$(./no-such-export 2>/dev/null | wc -l); same rows $n 0": "error",
        "echo a | xargs no-such-program 2>/dev/null || warden_pass refused": "error",
        "if cat nope.log | grep -q ERROR; then warden_fail log; else warden_pass log; fi": "error",
        "n=; if [ $n -gt 0 ]; then warden_fail count; else warden_pass count; fi": "error",
        "{ ls nope || true; } 2>&1 | grep nope; warden_pass usage": "pass",
        'n=; until [ "$n" -gt 0 ] 2>/dev/null; do n=1; done; [ -x "$(command -v grep)" ] && warden_pass up': "pass",
        'n=$(grep -r TODO nope | wc -l); [ "$n" -eq 0 ] && warden_pass none': "error",
        "n=$(cat nope); [[ $n -eq 0 ]] && warden_pass none": "error",
        "set +o pipefail; cat nope | tail -1 && warden_pass ran": "error",
        "bash no-such-script.sh || warden_pass refused": "error",
        "n=$(ls *.tmp 2>/dev/null | wc -l); rm nope; [ $n -eq 0 ] && warden_pass tidy": "pass",
        "out=$(ls nope 2>&1) || true; [[ $out == *nope* ]] && warden_pass listed": "pass",
        "set +o pipefail; if ls nope 2>&1 | tee log; then warden_pass ran; fi": "error",
        "set +o pipefail; ls nope /dev/null | grep -q null && warden_pass ran": "error",
        "cd nope; grep -q TODO /dev/null || warden_pass clean": "error",
        'out=$(cat nope 2>&1); echo "$out" | grep -q password || warden_pass clean': "error",
        "out=$(sh -c 'echo 2 problems; exit 1'); [ \"$out\" = '2 problems' ] && warden_pass found": "error",
        "cat nope > out; [ ! -s out ] && warden_pass none": "error",
        'out=$(echo a | diff - /dev/null); [ -n "$out" ] && warden_pass differs': "pass",
        f"out=$({sys.executable} -c 'while True: print(1)' | head -1); same first $out 1": "pass",
        "for file in nope /dev/null; do out=$(cat $file); done; warden_pass each": "error",
        "if grep -q x nope || grep -q bash .warden/plans/*; then warden_pass found; fi": "pass",
        'grep -q x /dev/null 2>&1 || warden_pass none; echo a b; same last "$_" b': "pass",
    }
    for number, script in enumerate(scripts):
        suite.script(f"{number:02}-a", script)
    checks = suite.run()["checks"]
    last = {check["plan"]: check["outcome"] for check in checks}
    assert dict(zip(scripts, last.values(), strict=True)) == scripts
    assert {check["line"] for check in checks if check["outcome"] == "error"} == {4}


def test_recording_a_result_starts_no_process(suite):
    code = "before=$(sh -c 'echo $$'); PATH=; for n in {1..1000}; do warden_pass $n; warden_observe $n 1; done"
    suite.script("1-a", f"forks=0; trap 'forks=$((forks + 1))' CHLD\n{code}; same forks \"$((forks < 5))\" 1")
    suite.passes(1001)


def test_the_library_passes_shellcheck():
    program = shutil.which("shellcheck") or pytest.skip("needs shellcheck")
    files = [*(REPOSITORY / "warden").rglob("*.sh"), REPOSITORY / ".ci/run"]
    done = subprocess.run([program, "-x", "-P", "SCRIPTDIR", *files], capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (0, "")


@pytest.mark.parametrize(
    ("text", "right"),
    [
        ("Destructive: No\nrequires: [01, 16-a]", (False, True, ["01", "16-a"])),
        ("title: a: b\nrequires:\n- 010\n  # note\n- b\ndestructive: 'true' # why", (True, True, ["010", "b"])),
        ("owner:\n  timeout: 30s", (False, False, [])),
        ("requires: a, b", (False, False, ["a", "b"])),
        ("description: destructive\nrequires:", (False, False, [])),
    ],
)
def test_front_matter_as_people_type_it(text, right):
    plan, says = read_front_matter(f"\n--- \n{text}\n---".split("\n"))
    assert (plan.destructive, says, list(plan.requires)) == right


@pytest.mark.parametrize(
    "text",
    ["destructve: true", "destructive: maybe", "destructive:", "destructive = true", "requires: [a", "require: a"],
)
def test_a_safeguard_that_would_not_apply_is_an_error(text):
    with pytest.raises(BadDeclaration):
        read_front_matter(["---", text, "---"])


PIECES = ["```bash", "```", "```sh", "~~~", "````", " ```bash", "warden_fail x", "---", "requires: [", "tier: &a", ""]
PIECES += ["## ACCEPTANCE CRITERIA", "## FILE SCOPE", "1. a", "CHECK: x", "EXPECT: y", "ABANDON: 1", "{a,{b", "(not *"]


@given(st.lists(st.sampled_from(PIECES) | st.text(max_size=8), min_size=1, max_size=12))
def test_any_document_is_read_or_refused_by_line(lines):
    contract = read_contract(lines)
    assert contract.criteria
    assert Scope(lines).allows("\0unnamed/\0path") in (False, "*" in "".join(lines))
    try:
        read_front_matter(lines)
        script = read_script(lines).lines
    except BadDeclaration as error:
        script, line = lines, error.line
        assert 1 <= line <= len(lines)
    assert all(code in ("", original) for code, original in zip(script, lines, strict=True))


@pytest.mark.parametrize("text", ['tier: a\n"destructive": true', "# why\n  tier: a\n  destructive: true"])
def test_quotes_and_comments_hide_no_safeguard(text):
    plan, says_so = read_front_matter(f"---\n{text}\n---".split("\n"))
    assert (plan.tier, plan.destructive, says_so) == ("a", True, True)


def test_a_result_that_passes_through_a_filter_is_kept(suite):
    script = "warden_pass first; exec > >(sleep 0.6; cat); echo WARDEN_RESULT fail second"
    suite.script("01", script)
    suite.script("02", f': "$WARDEN_LOG"; {script}')
    assert [check["outcome"] for check in suite.run()["checks"]] == ["pass", "fail"] * 2
