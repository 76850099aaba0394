"""A condition that can't test what it seems to is refused before it runs."""

from warden.probes.fixed_conditions import fixed_condition

LOOP = "bad=0; ls | while read -r f; do"
FIXED = [
    "[ $n=0 ]",
    '[[ "$n"=="0" ]]',
    "[[ -f a && ! ${n}!=0 ]]",
    'test "$(ls | wc -l)"=0',
    "[ -n $empty ]",
    "if [ $n > 5 ]; then :; fi",
    "test $n > 5",
    "[[ 9 > 50 ]]",
    "[[ ${#rows[@]} < 20 ]]",
    f"{LOOP} bad=$((bad + 1)); done; echo $bad; [ $bad = 0 ]",
    f"{LOOP} ((bad++)); done; if (( bad == 0 )); then :; fi",
]
SOUND = [
    '[ "$n" = 0 ]; [ "$n" ]; [ "${n:=0}" ]; [ "$(grep a=b f)" ]; [ "$a" = b=c ]; [[ $a == b=* ]]; [[ $a =~ b||c=d ]]',
    '[ -n "$x" ]; [[ -n $x ]]; [ -z $x ]',
    r'[ $a \> $b ]; [ $n -gt 5 ] 2>/dev/null; [ -f a ] > "$log"; test "$a" >/dev/null',
    "[[ $code < 400 ]]; [[ ${#rows[@]} > 0 ]]; [[ $day > 2024-01-01 ]]",
    "echo '[ $n=0 ]' # [ $n=0 ]",
    "bad=0; while read -r f; do bad=1; done < <(ls); [ $bad = 0 ]",
    "ls | { bad=0; while read -r f; do bad=1; done; [ $bad = 0 ]; }",
    f"shopt -s lastpipe; {LOOP} bad=1; done; [ $bad = 0 ]",
    f"{LOOP} bad=1; done; bad=$(ls | wc -l); [ $bad = 0 ]",
    f"{LOOP} bad=1; warden_fail $f; done; [ $bad = 0 ]",
]


def test_just_the_fixed_conditions_are_found():
    assert [script for script in FIXED + SOUND if fixed_condition(script)] == FIXED


def test_the_run_and_doctor_name_the_line(suite):
    suite.script("01", "n=3; [ $n=0 ] && warden_pass none || warden_fail none")
    assert [(check["outcome"], check["line"]) for check in suite.run()["checks"]] == [("error", 4)]
    assert "01.md:4: `[ $n=0 ]` tests one word" in suite.warden("doctor").stdout
