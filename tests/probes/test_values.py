import re
from datetime import date
from decimal import Decimal

import pytest

from warden.core import assertions
from warden.outcomes import Failed, Unavailable, UsageError, WardenError
from warden.probes.value import Value
from warden.probes.wait import wait_until

HOLDS = [
    (Decimal("0.1"), "equals", 0.1),
    (Decimal("0.8"), "at_least", 0.8),
    (0.3, "at_most", Decimal("0.3")),
    ([1, {"a": [2]}], "equals", (1.0, {"a": (2,)})),
    (None, "equals", None),
    (date(2026, 1, 2), "at_least", date(2026, 1, 1)),
    ("one two", "contains", "two"),
    ([1, 2], "lacks", 3),
    ("a\nb", "matches", "^b$"),
    ("a\r\nb", "matches", "^a$"),
    ("a\nb", "lacks_match", "^c$"),
]
FAILS = [
    (1, "equals", True),
    ("1", "equals", 1),
    (float("nan"), "at_least", 0),
    (Decimal("NaN"), "at_most", 0),
    (None, "at_least", 0),
    (None, "at_most", 0),
    ("9", "at_least", "10"),
    (None, "lacks", "x"),
    (5, "lacks", "x"),
    ({"key": 1}, "contains", 1),
    (12, "matches", "1"),
    (None, "lacks_match", "1"),
]


@pytest.mark.parametrize(("found", "assertion", "expected"), HOLDS)
def test_a_true_assertion_on_a_value_passes(found, assertion, expected):
    assert getattr(Value("it", found), assertion)(expected)


@pytest.mark.parametrize(("found", "assertion", "expected"), FAILS)
def test_fails_with_have_and_want(found, assertion, expected):
    with pytest.raises(Failed, match=r"^it\nhave: .+\nwant: .+$"):
        getattr(Value("it", found), assertion)(expected)


def test_between_takes_both_ends():
    assert Value("it", 1).between(1, 2).between(0, 1)
    with pytest.raises(Failed):
        Value("it", 3).between(1, 2)


@pytest.mark.parametrize("misuse", [bool, lambda v: v == "x", lambda v: v != "x", lambda v: v.contains("")])
def test_a_probe_cannot_pass_unasserted(misuse):
    with pytest.raises(UsageError):
        misuse(Value("it", "x"))


def test_jq_picks_a_value_out_of_json():
    body = Value("body", '{"ok": false, "items": [1, 2], "id": 9007199254740993}')
    assert body.jq(".ok").equals(False)
    assert body.jq(".items | length").equals(2)
    assert body.jq(".id | tostring").equals("9007199254740993")
    for expression in (".items[]", "empty", ".ok[0]"):
        with pytest.raises(Failed):
            body.jq(expression)
    with pytest.raises(WardenError, match="rounds"):
        body.jq(".id")
    with pytest.raises(UsageError):
        body.jq(".[")
    with pytest.raises(Failed, match="<html>"):
        Value("body", "<html>").jq(".")


ORDER = '{"errors": [1], "next": null, "items": [], "data": {"lost": 2}, "rows": [{"id": 1}, {"id": 2, "late": true}]}'


@pytest.mark.parametrize(
    "expression",
    [
        ".erors | length",
        ".lost",
        ".data.lots",
        '.["erors"]',
        ".rows | map(select(.lat))",
        "[.rows[].lat != null] | any",
    ],
)
def test_jq_fails_on_a_field_that_is_not_there(expression):
    with pytest.raises(Failed, match="no such field"):
        Value("body", ORDER).jq(expression)


@pytest.mark.parametrize(
    ("expression", "result"),
    [
        (".next", None),
        (".warnings? | length", 0),
        (".meta?.page.size", None),
        (".meta.warnings // []", []),
        ('has("debug") and .debug', False),
        (".items | map(.price)", []),
        ("[.items[].price]", []),
        (".rows | map(select(.late)) | length", 1),
        ("{n: .next} | .n", None),
        ("to_entries | map(select(.value == null) | .key)", ["next"]),
        ('"a.b" | length', 3),
    ],
)
def test_jq_reads_a_field_that_is_null_optional_or_never_reached(expression, result):
    assert Value("body", ORDER).jq(expression).equals(result)


def test_wait_until_retries_and_then_fails_with_the_last_failure():
    attempts = iter([Unavailable("down"), AssertionError("not yet"), None, False, "ready"])

    def probe():
        if isinstance(attempt := next(attempts), Exception):
            raise attempt
        return attempt

    assert wait_until(probe, every=0) == "ready"
    with pytest.raises(Failed, match=r"(?s)Still not so.*have: 1"):
        wait_until(lambda: Value("it", 1).equals(2), seconds=0.02)
    with pytest.raises(UsageError):
        wait_until(lambda: Value("it", 1))


@pytest.mark.parametrize("found", [["secret key"], {"a": {"b": "secret"}}])
def test_text_deep_inside_does_not_satisfy_lacks(found):
    with pytest.raises(WardenError, match="inside it"):
        Value("it", found).lacks("secret")


def test_an_item_of_another_type_does_not_satisfy_lacks():
    with pytest.raises(UsageError, match="same type"):
        Value("it", ["5"]).lacks(5)


def test_long_values_that_differ_show_the_difference():
    lines = [f"line {number}" for number in range(5000)]
    changed = [*lines[:2500], "line 2500 ", *lines[2501:]]
    cases = {
        r"column 501:\n  found:  'a{30}Xa{29}'\n  wanted: 'a{30}Ya{29}'": (
            "X".center(1001, "a"),
            "Y".center(1001, "a"),
        ),
        r"(?s)line 2,501, column 10.*\n  - line 2500\n  \+ line 2500 \n": ("\n".join(changed), "\n".join(lines)),
        r"\n  -  'line 2500',\n  \+  'line 2500 ',": (changed, lines),
    }
    for said, (found, wanted) in cases.items():
        with pytest.raises(Failed, match=said) as failure:
            Value("it", found).equals(wanted)
        assert len(str(failure.value)) < 2000


def test_a_pass_records_only_the_texts_that_the_plan_spells_out():
    from_a_row = "".join(reversed("hsah-terces"))
    with assertions.recording() as recorded:
        Value("it", "a body").contains("body").lacks(from_a_row)
        Value("n", 3).at_least(2)
    assert [(each.have, each.want) for each in recorded.assertions] == [
        ("a text of 6 characters", "something that contains 'body'"),
        ("a text of 6 characters", "something that lacks a text of 11 characters"),
        ("3", ">= 2"),
    ]


def test_a_plain_assert_on_long_texts_shows_the_difference(project):
    body = """
        def test_texts():
            text = "".join(f"line {n}\\n" for n in range(900))
            assert text == text.replace("line 450", "LINE 450")
    """
    project.plan("01-texts", body)
    assert re.search(r"- LINE 450\s+\+ line 450", project.run()["printed"])
