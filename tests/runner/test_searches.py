"""An assertion that rests only on constants, or on a search that met no items, earns no pass."""

import textwrap

from tests.support import detail, outcomes

HEAD = """
    import contextlib, logging, unittest.mock, warnings
    import numpy as np, pandas as pd
    MOST = 0
    case = unittest.TestCase()
    def offenders(rows): return [n for n in rows if n < 0]
    def are_fine(rows):
        for n in rows:
            if n < 0: return False
        return True
    def problems_of(n): return ["negative"] if n < 0 else []
    def table(rows): return pd.DataFrame({"n": rows})
"""
# Each is run on no rows, on good rows and on bad rows.
SEARCHES = {
    "all": "ok = all(n > 0 for n in rows)\nassert ok",
    "all_of_a_map": "assert all(map((0).__lt__, rows)) is True",
    "two": "assert all(n > 0 for n in rows) and not any(n > 9 for n in rows)",
    "filter": "bad = [n for n in rows if n < 0]\nprint(bad)\nassert not bad, bad",
    "two_steps": "bad = [n for n in rows if n < 0]\nworse = {n for n in bad if n < -1}\nassert worse == set()",
    "count": "assert sum(n < 0 for n in rows) <= MOST",
    "share": "assert len([n for n in rows if n < 0]) <= 0.1 * len(rows)",
    "first": "assert next((n for n in rows if n < 0), None) is None",
    "nested": "assert [problem for n in rows for problem in problems_of(n)] == []",
    "append": "bad = []\nfor n in rows:\n  if n < 0: bad.append(n)\nassert len(bad) == 0",
    "extend": "bad = []\nfor n in rows: bad.extend(problems_of(n))\nassert not bad",
    "flag": "ok = True\nwith contextlib.nullcontext():\n  for n in rows: ok &= n > 0\nassert ok",
    "repeats": "assert len(rows) == len(set(rows))",
    "function": "assert not offenders(rows)",
    "early_return": "assert are_fine(rows)",
    "if": "bad = offenders(rows)\nif bad: pytest.fail('bad')",
    "for": "for n in offenders(rows): pytest.fail('bad')",
    "unittest": "case.assertEqual(offenders(rows), [])",
    "array": "ok = np.all(np.array(rows) > 0)\nassert ok",
    "frame": "assert (table(rows) > 0).all().all()",
    "mask": "t = table(rows)\nassert t[t.n < 0].empty",
    "loc": "t = table(rows)\nassert len(t.loc[~(t.n > 0)]) == 0",
    "mask_count": "assert table(rows).n.duplicated().sum() == 0",
    "elementwise": "np.testing.assert_array_less(0, np.array(rows))",
    "close": "assert np.allclose(np.sign(rows), 1)",
    "unique": "assert table(rows).n.is_unique",
}
ROWS = {"error": [], "pass": [1, 2], "fail": [-2, -2]}
CONSTANT = {
    "placeholder": "passed = True\nassert passed",
    "never_added_to": "bad = []\nfor n in [-1]:\n  if n < 0: print(n)\nassert not bad, bad",
    "itself": "assert rows == rows",
    "length": "assert len(rows) >= 0",
    "guard": "if 1 > 2: pytest.fail('never')",
}
SOUND_ON_NO_ROWS = {
    "none": "assert not rows",
    "offenders_copied": "assert [str(n) for n in rows] == []",
    "offenders_appended": "found = []\nfor n in rows: found.append(n)\nassert not found",
    "may_be_none": "assert not rows or not offenders(rows)",
    "other_search": "bad = offenders([1])\nbad += offenders(rows)\nassert not bad",
    "other_test": "bad = offenders(rows)\nif MOST: bad.append(0)\nassert not bad",
    "compared_with_a_result": "assert sorted(rows) == [n for n in rows if n]",
    "callback": "calls = []\nlist(map(calls.append, rows))\nassert calls == []",
    "closure": "hit = False\ndef note(n):\n  nonlocal hit; hit = True\nlist(map(note, rows))\nassert not hit",
    "raised": "raised = False\ntry: rows[0]\nexcept IndexError: raised = True\nassert raised",
    "ended_early": "done = False\nwith contextlib.suppress(IndexError):\n  rows[0]\n  done = True\nassert not done",
    "logs": "assert not [each for each in caplog.records if each.levelno >= logging.ERROR]",
    "warnings": "with warnings.catch_warnings(record=True) as seen: pass\nassert all(each.line for each in seen)",
    "calls": "m = unittest.mock.Mock()\nassert not [each for each in m.call_args_list if each.args]",
    "kept_logs": "said = [each.msg for each in caplog.records]\nassert not any('x' in each for each in said)",
    "empty_array": "np.testing.assert_array_equal(np.array(rows), [])",
    "absent_key": "assert dict(rows).get('a') is None",
    "some_keys": "for key in 'ab': assert dict(rows, b=1).get(key) == dict(b=1).get(key)",
    "alias": "eq = case.assertEqual\neq(rows, [])",
    "same_object": "assert case.longMessage is case.longMessage",
    "keywords": "case.assertEqual(first=rows, second=[])",
}


def test_a_search_must_meet_an_item_and_a_constant_shows_nothing(project):
    checks = [(outcome, name, body, rows) for name, body in SEARCHES.items() for outcome, rows in ROWS.items()]
    checks += [("error", name, body, []) for name, body in CONSTANT.items()]
    checks += [("pass", name, body, []) for name, body in SOUND_ON_NO_ROWS.items()]
    checks += [("error", "keys", "assert dict(rows).get('a') == dict(b=1).get('a')", [])]
    checks += [("error", "keys_unittest", "case.assertEqual(dict(rows).get('a'), dict(b=1).get('a'))", [])]
    functions = (
        f"def test_{outcome}_{name}(caplog, rows={rows}):\n{textwrap.indent(body, '  ')}"
        for outcome, name, body, rows in checks
    )
    project.plan("01-a", "\n".join([textwrap.dedent(HEAD), *functions]))
    record = project.run()
    assert outcomes(record) == {f"test_{outcome}_{name}": outcome for outcome, name, _, _ in checks}
    assert [name for name in SEARCHES if "had no items" not in detail(record, f"test_error_{name}")] == []
    assert [name for name in CONSTANT if "whatever the project" not in detail(record, f"test_error_{name}")] == []
    assert "None on both sides" in detail(record, "test_error_keys")
