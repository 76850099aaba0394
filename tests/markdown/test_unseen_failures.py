"""One rule for contracts and markdown plans: a failure whose status the script ignores voids the verdict."""

import sys

from tests.support import needs

FILES = {
    "crash": "#!/bin/sh\necho boom >&2; exit 1",
    "suite": "#!/bin/sh\necho '1 failed, 1 passed'; exit 1",
    "lenient": "#!/bin/sh\ncat nope; echo fine",
    "third-time": '#!/bin/sh\necho x >>"$1"; [ $(wc -l <"$1") -ge 3 ] && echo up',
    "src/app.py": "a\n",
}
UNSEEN = [
    "false",
    "./crash",
    "./crash >/dev/null 2>&1",
    "n=$(./crash 2>/dev/null | wc -l)",
    "./suite 2>&1 | grep -q passed && ok=1",
    "./suite |& grep -c passed",
    "out=$(./suite 2>&1); [[ $out == *passed* ]]",
    "./crash && ./lenient",
    "./crash & wait",
    "./crash & job=$!; wait $job",
    "rows() { ./crash; }; n=$(rows | wc -l)",
    "rows() { ./crash; }; n=$(rows)",
    "verify() { [ a = b ] || return 1; }; verify",
    "verify() { grep -q x src/app.py; }; verify",
    "for program in ./crash true; do $program; done",
    "printf '%s\\n' ./crash true | while read -r program; do $program; sleep 0; done",
    'for try in 1 2; do out=$(./crash); [ -n "$out" ] && break; done',
    "sh -c './crash | wc -l'",
    'dir=.; sh -c "cd $dir && ./crash | wc -l"',
    'dir=.; bash -c "n=\\$(${dir}/crash); echo \\"\\$n\\""',
    "grep -q needed src/app.py",
    "[ -f nope ]",
    "status=; if [ $status != ok ]; then exit 1; fi",
    "! grep -q TODO nope && grep -q a src/app.py",
    "n=$(ls scr/*.bak 2>/dev/null | wc -l)",
    "diff src/app.py /dev/null",
    "diff src/app.py /dev/null | tail -1",
    "kill -0 4194303",
    "source nope.sh",
    "sleep 0; load() { $1 | cat; }; load ./crash; load true",
    "load() { for each in ./crash true; do $each; [ -d src ] || return 1; done; }; load",
    "n=null; if [[ $n -eq 0 ]]; then echo none; fi",
    "n=$(./crash | head -1 || true)",
    "./crash | grep -c x || true",
    "found=$(grep -r TODO scr || true)",
    "sleep 9 & server=$!; ./crash & job=$!; wait $job; kill $server",
    "build() { ./crash; }; build && echo built",
    "n=3; (( n == 0 ))",
    "n=3; none() { (( n < 1 )); }; none",
    "n=9; if [[ $n > 50 ]]; then echo many; fi",
    'a=10; b=9; if [[ "$a" < ${b} ]]; then echo fewer; fi',
    "./crash & ./crash & wait -n; rc=$?; wait",
    "./crash & wait -n",
    "has() { grep -q x src/app.py; return; }; has",
]
SOUND = [
    "n=0; ((n++)); ((n -= 1)); ((n = n > 5)); (( n == 0 )); (( n > 0 )) && echo some",
    "n=0; while (( n < 2 )); do ((n++)); done",
    "code=200; day=20230101; v=5.2.1; [[ $code < 400 ]]; [[ $day < 2024 ]]; [[ $v > 4 ]]; [[ $code > 0 ]]",
    "(sleep 0.1; exit 2) & wait -n; [ $? = 2 ]",
    "has() { grep -q x src/app.py; return; }; if has; then exit 1; fi",
    "start=1; [ $(( $(date +%s) - start )) -gt 0 ]",
    "./crash || true",
    "{ ./suite || true; } 2>&1 | grep -q failed",
    "out=$(./suite 2>&1); [ $? = 1 ]",
    "if out=$(./suite); then exit 1; fi",
    "./crash && has_tool=1",
    "./crash && { ready=1; exit 1; }",
    "./lenient",
    "stop() { kill 4194303 2>/dev/null; }; stop",
    'retry() { for try in 1 2 3; do "$@" && return; done; }; up() { ./third-time $$.f | grep -q up; }; retry up',
    'readonly token=$\'a\\n\'; [ "$(printf %s. --token "$token" --token "$(echo b)")" = "--token.$token.--token.b." ]',
    "./crash 2>&1 | tail -1 || true",
    "n=' 3'; m=-1; [[ $n -gt 0 ]] && [[ ${m} -lt $n ]]",
    "echo 4194303 | xargs kill",
    "rm nope; rmdir nope; mkdir src; kill 4194303 2>/dev/null",
    "sleep 9 & job=$!; kill $job; wait $job",
    'n=$(ls src/*.bak 2>/dev/null | wc -l); dir=src; n=$(ls -1 "$dir"/*.bak *.tmp | wc -l)',
    "count() { grep -c x src/app.py; }; n=$(count)",
    "count() { local n; n=$(grep -c x src/app.py); }; count",
    'say() { [ -n "${VERBOSE-}" ] && echo "$1"; }; say hello',
    "each() { for file in src/*; do [ -d $file ] && echo $file; done; }; each",
    "has() { grep -q x src/app.py; }; if has; then exit 1; fi",
    "grep -q a nope 2>/dev/null || grep -q a gone || grep -q a src/app.py",
    "for try in 1 2 3 4; do ./third-time $$.a | grep -q up && break; done",
    'until [ "$(./third-time $$.b)" = up ]; do sleep 0; done',
    'out=; while [ -z "$out" ]; do out=$(./third-time $$.c); sleep 0; done',
    "up() { ./third-time $$.d | grep -q up; }; until up; do :; done",
    "for try in 1 2 3; do grep -q up <$$.e && break; echo up >$$.e; done",
    "changes=$(diff src/app.py /dev/null); editor=$(printenv NOT_SET); n=$(expr 1 - 1)",
    f"{sys.executable} -c 'while True: print(1)' | head -1",
    "curl -s file:///dev/zero | head -c 1 | wc -c",
    "name='a b'; [ \"$(sh -c \"echo '$name' \\\"\\$0\\\" | cat\" c)\" = 'a b c' ]",
    'code="ls src &"; sh -c "$code"; sh -c "cd . && $code"',
    "set -a; own() { ls src; }; set +a; bash -c 'ls src'",
    "found=$(grep -r TODO src || true); found=$(grep a nope 2>/dev/null || true); found=$({ grep a nope || true; })",
    "stop() { kill $1; }; sleep 9 & job=$!; stop $job; wait $job",
    "stop() { kill $1; wait $1; }; sleep 9 & stop $!",
    "sleep 9 & job=$!; kill -9 $job; sleep 0; wait $job",
    "has() { grep -q $1 src/app.py; }; has x && echo found",
    "refused() { local status=$?; echo $status; }; ./crash; refused",
    'file=./$$.g; for try in 1 2; do n=$(wc -l <"$file"); [ "$n" = 1 ] && break; echo >$file; done',
    "set -e; [ a = b ] && exit 1; ! ./crash; set +e",
]
SAYS = "ended"


def lay_out(project):
    needs("curl")
    for name, text in FILES.items():
        project.write(name, text)
        (project.root / name).chmod(0o755)


def test_a_contract_fails_on_just_the_unseen_failures(project):
    lay_out(project)
    scripts = UNSEEN + SOUND
    lines = [f"{n}. Case\n   CHECK: {each}; echo {SAYS}\n   EXPECT: {SAYS}" for n, each in enumerate(scripts, 1)]
    project.write("plans/01-contract.md", "\n".join(["# CONTRACT: failures", "## ACCEPTANCE CRITERIA", *lines]))
    checks = zip(scripts, project.run()["checks"], strict=True)
    assert [script for script, check in checks if check["outcome"] != "pass"] == UNSEEN


def red_scripts(suite, scripts):
    """Run each as a plan, and give the first error of those that have one."""
    for number, script in enumerate(scripts):
        suite.script(f"{number:02}", script)
    checks = suite.run()["checks"]
    assert len({check["plan"] for check in checks}) == len(scripts)
    return {scripts[int(check["plan"])]: check for check in reversed(checks) if check["outcome"] == "error"}


def test_a_markdown_plan_errs_on_the_same_ones(suite):
    lay_out(suite)
    red = red_scripts(suite, [f"set +uo pipefail; {script}\nwarden_pass {SAYS}" for script in UNSEEN + SOUND])
    assert [script.partition("; ")[2].partition("\n")[0] for script in reversed(red)] == UNSEEN
    assert {check["line"] for check in red.values()} == {4}
    assert all("|| true" in check["detail"] and "\0" not in check["detail"] for check in red.values())


def test_killing_a_job_stops_its_server_as_in_plain_bash(suite):
    suite.write("server.sh", "echo $$ >pid; exec sleep 60")
    jobs = [
        "sh server.sh 2>&1 | sed 's/^/[api] /'",
        "(sh server.sh)",
        "(cd . && sh server.sh)",
        "bash -c 'sh server.sh'",
    ]
    stop = """
        until [ -s pid ]; do sleep 0.05; done
        kill %1
        for _ in {1..100}; do if kill -0 "$(cat pid)" 2>/dev/null; then sleep 0.05; else break; fi; done
        if kill -0 "$(cat pid)" 2>/dev/null; then warden_fail stopped; else warden_pass stopped; fi
    """
    for number, job in enumerate(jobs):
        suite.script(f"{number:02}", f"rm -f pid; {job} &{stop}")
    assert [check["outcome"] for check in suite.run()["checks"]] == ["pass"] * len(jobs)


def test_only_a_fail_or_a_skip_accounts_for_a_failure(suite):
    lay_out(suite)
    suite.write("helpers.sh", "rows() { ./crash; }")
    suite.write("gold.csv", "id,gold,predicted\n" + "".join(f"{n},{x},{x}\n" for n, x in enumerate("xy" * 5)))
    unsound = [
        "source helpers.sh; same none \"$(rows)\" ''",
        "./crash; warden score gold.csv --bar 'accuracy>=0.7' --min-n 10",
        "./crash; echo WARDEN_RESULT pass printed",
        "./crash; echo '1 passed, 0 failed'",
        "warden_wait_port 127.0.0.1 not-a-port 1; warden_pass up",
        "coproc cat; warden_pass unread",
        "warden_pass first; ./suite; warden_summary",
        'cat >rows <<END\n\\$(a) "$(./crash)\nEND\nwarden_pass written',
    ]
    sound = [
        "./crash; warden_fail first; warden_pass second",
        'version=$(./crash); [ -z "$version" ] && warden_skip tool; warden_pass second',
        "cat >rows <<'END'\n$(./crash)\nEND\nsame kept \"$(cat rows)\" '$(./crash)'",
        "if ./crash | tee log; then warden_fail accepted; else warden_pass refused; fi",
        'no() { warden_fail "$1"; }; ./crash && no accepted; warden_pass refused',
        "./crash && warden_fail accepted; warden_pass refused",
    ]
    assert list(reversed(red_scripts(suite, unsound + sound))) == unsound


def test_a_markdown_plan_may_read_a_complaint_and_clean_up(suite):
    lay_out(suite)
    suite.write("refuse", "#!/bin/sh\necho 'usage: 0 errors allowed' >&2; exit 2")
    (suite.root / "refuse").chmod(0o755)
    verdict = "&& warden_pass a || warden_fail a"
    status = "code=$(curl -s -o /dev/null -w '%{http_code}' file:///no/such/file)"
    has = f'has() {{ echo "$1" | grep -q "$2" {verdict}; }}'
    says = f'says() {{ out=$($1 2>&1); [[ $out == *"$2"* ]] {verdict}; }}'
    unsound = [
        f"./suite 2>&1 | grep -qE 'passed|failed' {verdict}",
        f"./refuse 2>&1 | grep -q '0 errors' {verdict}",
        f"./refuse 2>&1 | grep -qv invalid {verdict}",
        f"! ./crash 2>&1 | grep -q error {verdict}",
        f"out=$(./crash 2>&1); [[ $out != *error* ]] {verdict}",
        f"out=$(./crash 2>&1); [[ $out == *error* || -n $out ]] {verdict}",
        f"n=$(./refuse 2>&1 | grep -c usage); [ $n -le 5 ] {verdict}",
        f"./crash; ./refuse 2>&1 | grep -q usage {verdict}",
        f"out=$(./crash); out=$(./refuse 2>&1); [[ $out == *usage* ]] {verdict}",
        f"for each in refuse crash; do ./$each 2>&1 | grep -q usage {verdict.replace('fail', 'pass')}; done",
        f"{status}; [ $code != 500 ] {verdict}",
        f"n=$(diff src/app.py nope | wc -l); [ $n = 0 ] {verdict}",
        f'{has}; errors=$(./suite); has "$errors" 1',
        f'{has.replace("echo", "! echo")}; out=$(./crash 2>&1); has "$out" error',
        f"{says}; says ./refuse usage; says ./suite passed",
        "cp nope copy; warden_pass a",
        "cat nope >copy 2>/dev/null; warden_pass a",
        "n=$(cat nope 2>/dev/null); warden_pass a",
        "rows() { cat nope 2>/dev/null; echo; }; n=$(rows); warden_pass a",
        "checks() { ./crash; warden_pass a; }; checks || true",
        "rows() { ./crash; echo; }; rows || true; rows; warden_pass a",
    ]
    sound = [
        f"./refuse 2>&1 | grep -qi 'Usage' {verdict}",
        f'out=$(./refuse 2>&1); echo "$out" | grep -q usage {verdict}',
        f'own() {{ local out=$(./refuse 2>&1); grep -q usage <<<"$out" {verdict}; }}; own',
        'out=$(./refuse 2>&1); if [[ "$out" == *"usage"* ]]; then warden_pass a; else warden_fail a; fi',
        f'log=$$.log; ./refuse 2>"$log"; grep -q usage "$log" {verdict}',
        f"{status}; [ $code = 000 ] {verdict}",
        f"n=$(diff src/app.py /dev/null | grep -c '^<'); [ $n = 1 ] {verdict}",
        f'{has}; out=$(./refuse 2>&1); has "$out" usage',
        f"{says}; says ./refuse usage",
        "source nope 2>/dev/null; cp nope copy 2>/dev/null; tail -5 nope 2>/dev/null; warden_pass a",
        "kill $(cat nope.pid 2>/dev/null) 2>/dev/null; git branch -D nope &>/dev/null; warden_pass a",
        "tidy() { ./crash; ./crash; }; tidy || true; { ./crash; ./crash; } || true; warden_pass a",
        "tidy() { ./crash; echo tidied; }; trap tidy EXIT; warden_pass a",
        "warden_pass a; ./crash 2>/dev/null; echo tidied",
    ]
    scripts = [f"set +o pipefail; {script}" for script in unsound + sound]
    scripts.append(f"out=$(./crash 2>&1 | tail -1); [ $? = 1 ] {verdict}")
    for number, script in enumerate(scripts):
        suite.script(f"{number:02}", script)
    red = [(scripts[int(each["plan"])], each["outcome"]) for each in suite.run()["checks"] if each["outcome"] != "pass"]
    assert red == [(script, "error") for script in scripts[: len(unsound)]]


def test_a_word_that_the_locale_lacks_does_not_break_the_run(suite):
    suite.script("01", "warden_pass café")
    checks = suite.run(LC_ALL="C", PYTHONUTF8="0", PYTHONCOERCECLOCALE="0")["checks"]
    assert [(check["name"], check["outcome"]) for check in checks] == [("café", "pass")]


def test_no_check_drops_out_without_a_result(suite):
    lay_out(suite)
    unsound = [
        "[ 1 = 0 ] && warden_pass 'no orphans'; warden_pass other",
        "./crash && warden_pass runs # why\nwarden_pass other",
        "if grep -q x src/app.py; then\n  warden_pass found\nfi\nwarden_pass other",
        "for n in 1 2; do [ $n = 1 ] && warden_pass row-$n; done; true",
        "[ 1 = 0 ] && warden_pass a || echo FAILED; warden_pass other",
        "[ 1 = 1 ] && echo FAILED || warden_pass a; warden_pass other",
        "grep -q a src/app.py || warden_pass clean; warden_pass other",
        "if [ 1 = 0 ]; then echo good; warden_pass a; else echo FAILED >&2; fi; warden_pass other",
        "if [ 1 = 1 ]; then echo FAILED; else warden_pass a; fi; warden_pass other",
        'ok() { warden_pass "$1"; }; [ 1 = 0 ] && { ok a; }; ok other',
        "warden_pass first\n[ -f nope ] || { echo skipping; exit 0; }\nsame second 1 2",
    ]
    sound = [
        "[ 1 = 1 ] && warden_pass held; if true; then warden_pass too; fi",
        "[ 1 = 0 ] && warden_pass empty\n[ 1 != 0 ] && warden_fail empty",
        "held() { [ 1 = 0 ] && warden_pass a; }; held || warden_skip b",
        "if [ -f optional ]; then same a 1 1; fi; warden_pass other",
        "for n in 1 2; do [ $n = 2 ] && warden_pass up && break; done",
        "grep -q x src/app.py || warden_pass clean; [ 1 = 1 ] && warden_pass a || echo FAILED",
        "[ 1 = 0 ] && echo FAILED || warden_pass a; if false; then echo FAILED; else warden_pass b; fi",
        "[ 1 = 0 ] && warden_pass optional || true; warden_pass other",
        "if true; then\n  warden_pass cached\n  exit 0\nfi\nwarden_pass built",
        "warden_pass first\n[ -f nope ] || { warden_skip second; exit 0; }\nwarden_pass second",
        "warden_pass first\n[ -f nope ] || exit 0\nrm nope",
    ]
    red = red_scripts(suite, unsound + sound)
    assert list(reversed(red)) == unsound
    assert "The test for no orphans did not hold" in red[unsound[0]]["detail"]


def test_a_function_that_asserts_and_is_never_called_is_an_error(suite):
    check = "check_rows() { same rows 1 1; }\n"
    unsound = [
        f"{check}warden_pass other",
        f"{check}{check}check_rows",
        f"{check}# check_rows\necho 'check_rows is next'; warden_pass other",
        "function check_rows {\n  [ \"$(echo a | awk '{print $1}')\" = a ] || warden_fail rows\n}\nwarden_pass other",
    ]
    sound = [
        f"{check}main() {{ check_rows; }}; main",
        f"{check}trap check_rows EXIT",
        f"{check}for each in check_rows; do $each; done",
        f'{check}for each in rows; do "check_$each"; done',
        f"{check}for each in $(compgen -A function check_); do $each; done",
        f"{check}checks=(check_rows); ${{checks[0]}}",
        f"{check}case a in a) check_rows;; esac",
        'skip() { warden_skip "$@"; }; tidy() { rm -f nope; }; warden_pass other',
    ]
    red = red_scripts(suite, unsound + sound)
    assert list(reversed(red)) == unsound
    assert {check["line"] for check in red.values()} == {4}
    assert "00.md:4: check_rows asserts, and nothing calls it" in suite.warden("doctor").stdout


def test_a_secret_that_only_a_program_is_given_is_masked(project):
    project.write("tool", '#!/bin/sh\necho "rejected ${TOKEN-} $*"')
    (project.root / "tool").chmod(0o755)
    login = "$(echo he)ron-{}-7Kq2Lm9X"
    calls = [
        "TOKEN=LOGIN ./tool",
        't=LOGIN; MODE=a TOKEN="$t" ./tool | cat',
        "env TOKEN=$(echo LOGIN) ./tool",
        './tool --token "$(echo LOGIN)"',
        "./tool --api-key=$(echo LOGIN)",
        './tool -H "Authorization: Bearer $(echo LOGIN)"',
        "sh -c 'TOKEN=LOGIN ./tool'",
        "own() { local token=LOGIN; ./tool $token; }; own",
    ]
    lines = [
        f"{n}. Case\n   CHECK: {call.replace('LOGIN', login.format(n))}\n   EXPECT: absent"
        for n, call in enumerate(calls, 1)
    ]
    project.write("plans/01-contract.md", "\n".join(["# CONTRACT: secrets", "## ACCEPTANCE CRITERIA", *lines]))
    steps = [f'warden_fail a "$({call.replace("LOGIN", login.format(f"m{n}"))})"' for n, call in enumerate(calls)]
    project.write("plans/02-plan.md", "\n".join(["```bash", 'source "$WARDEN_LIB/assert.sh"', *steps, "```"]))
    record = project.run()
    stored = "".join(path.read_text() for path in (project.root / "runs").rglob("*") if path.is_file())
    assert [check["detail"] for check in record["checks"] if "heron" in str(check)] == []
    assert "heron" not in stored + record["printed"]
    assert ["[redacted]" in check["detail"] for check in record["checks"]] == [True] * 2 * len(calls)
