"""A failure that bash passes over, or a text in another spelling, never makes a probe hold."""

import sys

import pytest

from warden.outcomes import Failed
from warden.probes.command import Command


@pytest.fixture
def shell(tmp_path):
    (tmp_path / "app.py").write_text("a\n")
    return Command(tmp_path)


@pytest.mark.parametrize(
    "script",
    [
        "echo $(cat nope.csv | wc -l)",
        "echo $(cat nope.csv | grep x | wc -l)",
        "! grep -q TODO nope.py && echo clean",
        "# it's a comment\ntrue\ngrep -q TODO nope.py || echo clean",
        'test -z "$(grep -r TODO nope/)" && echo clean',
        "diff <(cat nope1) <(cat nope2) && echo clean",
        "grep TODO app.py | cat",
        'TOKEN="$NOT_SET" ls',
        'dir=.; sh -c "cat $dir/nope | wc -l"',
        'test -z "$(cat nope)" && echo clean',
        'test -z "`cat nope`" && echo clean',
        'export found=$(cat nope); test -z "$found"',
        "for name in $(ls nope); do false; done",
        "bash -c 'cat nope | wc -l'",
        ["bash", "-c", "cat nope | wc -l"],
        "cat <<END >/dev/null\ntext\nEND\necho $(cat nope)",
        "! grep -q a app.py\necho done",
        "own() { cat nope; echo done; }; own",
        "echo 'own() { cat nope; echo done; }' >own.sh; source own.sh; own",
        'timeout 5 bash -c "cat nope; echo done"',
    ],
)
def test_a_failure_inside_a_script_fails_it(shell, script):
    with pytest.raises(Failed):
        shell.run(script)


@pytest.mark.parametrize(
    ("script", "output"),
    [
        ("echo $(cat app.py | grep x | wc -l)", "0"),
        ("! grep -q TODO app.py && echo clean", "clean"),
        ('test -z "$(grep TODO app.py)" && echo clean', "clean"),
        ("diff <(grep x app.py | sort) <(grep y app.py) && echo clean", "clean"),
        ("{ grep x nope || true; } | wc -l", "0"),
        ("cat <<END\ngrep x y | z\nEND", "grep x y | z"),
        ("echo first last >/dev/null; echo $_", "last"),
        ('echo $((1 + 1)) "$(<app.py)" `echo b`', "2 a b"),
        ('test -z "$(command -v no-such-program)" && echo absent', "absent"),
        ('if found=$(cat nope); then echo "$found"; else echo none; fi', "none"),
        ('echo "[$(cat nope || true)]"', "[]"),
        ('(exit 3) || echo "$(echo $?)"', "3"),
        ("bash -c 'grep x app.py | wc -l; echo \"$0\"' name", "0\nname"),
        ("own() {\n grep a $1\n}\nexport -f own; echo app.py | xargs bash -ec 'own $0'", "a"),
        ('echo "$(cat <<END | cat\na)\nEND\n)"', "a)"),
        ("exec 2>&1; set -x; ls app.py", "+ ls app.py\napp.py"),
        ('words=(grep x); echo "${words[@]}" \\\n grep y', "grep x grep y"),
    ],
)
def test_a_sound_script_runs_as_it_is_written(shell, script, output):
    assert shell.run(script).stdout.found == output


def test_the_status_of_a_search_can_be_required(shell):
    assert shell.run("grep x app.py | cat", exit_code=1)
    assert shell.run("grep x nope", exit_code=2)
    assert shell.run("ls nope | tail -1", exit_code=2)
    with pytest.raises(Failed, match="`cat nope` exited with 1"):
        shell.run("cat nope | grep ERROR", exit_code=1)


def test_colour_codes_do_not_hide_a_text(shell):
    output = shell.run(["echo", "\x1b[31mERROR\x1b[0m: x"]).stdout
    assert output.lacks("ERROR: y")
    with pytest.raises(Failed):
        output.lacks("ERROR: x")


def test_padding_does_not_hide_a_row(module_db):
    assert module_db.query("select 'ab '::text, 1").lacks([("ab", 1)])
    with pytest.raises(Failed):
        module_db.query("select 'ab'::char(5), 1").lacks([("ab", 1)])


def test_a_contract_tells_a_missing_path_from_no_match(project):
    checks = [
        "! grep -q TODO {}",
        'test -z "$(grep -r TODO {})"',
        "diff <(cat {0}) <(cat {0})",
        "diff <(grep TODO {}) /dev/null",
    ]
    commands = [check.format(path) for path in ("/dev/null", "nope") for check in checks]
    lines = [f"{n}. Case {n}\n   CHECK: {each} && echo clean\n   EXPECT: clean" for n, each in enumerate(commands, 1)]
    project.write("plans/01-contract.md", "\n".join(["# CONTRACT: paths", "## ACCEPTANCE CRITERIA", *lines]))
    assert [check["outcome"] for check in project.run()["checks"]] == ["pass"] * 4 + ["fail"] * 4


def test_a_contract_fails_on_a_failure_that_it_goes_past(project):
    right = {
        "cat nope > out; echo clean": "fail",
        "for name in a b; do test -f $name; done; echo clean": "fail",
        "cd . && cat nope > out; echo clean": "fail",
        "count=$(cat nope); echo clean": "fail",
        "no-such-program & wait; echo clean": "fail",
        "true && cat nope > out && echo done; echo clean": "fail",
        "(cat nope; true) && echo clean": "fail",
        "for program in false true; do $program; done && echo clean": "fail",
        'test -z "$(cd nope && grep -r x .)" && echo clean': "fail",
        "! grep -q x < nope && echo clean": "fail",
        "while read line; do false; done < nope; echo clean": "fail",
        "grep -q needed /dev/null; echo clean": "fail",
        "(echo clean; exit 3) | cat": "fail",
        "own() { cat nope; }; own | wc -l && echo clean": "fail",
        "(cd . && grep x /dev/null) | wc -l && echo clean": "pass",
        "for name in a b; do grep -q x /dev/null && echo $name; done | wc -l && echo clean": "pass",
        "for try in nope /dev/null; do cat $try && break; done; echo clean": "pass",
        "[[ a == a && which != b ]] && case a in a|grep) echo clean;; esac": "pass",
        "cat nope | cat; test ${PIPESTATUS[0]} = 1 && echo clean": "pass",
        "echo clean\n   && cat nope": "error",
        "echo clean\n          cat nope": "error",
        "echo clean\n   A note for the reader.": "pass",
        "cat nope & wait; echo clean": "fail",
        "sh -c 'cat nope | wc -l' && echo clean": "fail",
        "! /dev/null && echo clean": "fail",
        '[ "" -gt 0 ] || echo clean': "fail",
        'test -z "$(cat nope)" && echo clean || true': "fail",
        "sh -euc 'grep x /dev/null | wc -l; ls . </dev/null' && echo clean": "pass",
        f"{sys.executable} -c 'while True: print(1)' | head -1 | wc -l && echo clean": "pass",
        "bash -e -o nounset -c 'cat nope | wc -l' && echo clean": "fail",
        "echo a > file; ! grep -q a file; echo clean": "fail",
        "test -f nope && test -e .; echo clean": "fail",
        "echo nope | xargs grep x | wc -l && echo clean": "fail",
        "find nope -exec grep x {} + | wc -l && echo clean": "fail",
        "find /dev/null -exec grep x {} + | wc -l && echo clean": "pass",
        "! cat /dev/null | grep -q a; ! test -f nope && ls; echo clean": "pass",
        "ps -o pid= -p 4194303 | wc -l && echo clean": "pass",
        "cat nope; test $? = 1 && echo clean": "pass",
        "cat nope || true; echo clean": "pass",
        "[ -f nope ] && cat nope; echo clean": "pass",
        "grep x /dev/null; count=$(grep -c x /dev/null); cat /dev/null | grep x; echo clean": "pass",
        "sleep 9 & kill $!; wait $!; n=0; ((n++)); echo clean": "pass",
        "echo 'ls nope; ls .' > own.sh; source own.sh; bash own.sh; echo clean": "pass",
    }
    lines = [f"{n}. Case {n}\n   CHECK: {each}\n   EXPECT: clean" for n, each in enumerate(right, 1)]
    project.write("plans/01-contract.md", "\n".join(["# CONTRACT: failures", "## ACCEPTANCE CRITERIA", *lines]))
    assert dict(zip(right, (check["outcome"] for check in project.run()["checks"]), strict=True)) == right


def test_reopening_an_output_loses_none_of_it(shell):
    done = shell.run("echo ERROR >/dev/stderr; echo done >/dev/stderr; seq 100000 >/dev/stdout; sleep 1 &")
    assert (done.stderr.found, len(done.stdout.found.split())) == ("ERROR\ndone", 100000)


@pytest.mark.parametrize(
    "script",
    [
        "exec > >(tee run.log) 2>&1; echo ERROR",
        "exec > >(sleep 0.6; cat) 2>&1; echo ERROR",
        "exec > >(sleep 0.6; cat) 2>&1; sleep 600 & echo $! >server; echo ERROR",
        "sleep 600 <&0 & echo $! >server; echo ERROR",
    ],
)
def test_output_that_passes_through_a_filter_is_complete(shell, script):
    try:
        assert shell.run(script).stdout.equals("ERROR")
    finally:
        shell.run("if [ -f server ]; then kill $(cat server); fi")
