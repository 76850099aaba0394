"""A check passes only if it asserted something, and the record lists what."""

import json
import re

import pytest

from tests.support import detail, outcomes

HELPERS = """
    import pytest

    def is_even(number): assert number % 2 == 0
    def assert_nothing(): pass
    def refuses_zero():
        with pytest.raises(ZeroDivisionError): 1 / 0
    def classify(text):
        assert text
        return "x"
    def tolerant(number):
        try: assert number > 0, "too small"
        except AssertionError as error: return str(error)
    def names(first):
        assert first == first + 0
        return sorted(locals())
    class App:
        def __init__(self): self.callback = print
        def start(self): assert self.callback
"""
APPLICATION = """
    import click
    import numpy as np
    from lib import helpers

    def first(rows):
        found = iter(rows)
        assert found
        return next(found)
    def run(count=2):
        assert count > 0
        return count
    def migrate():
        helpers.is_even(2)
        np.testing.assert_equal(1, 1)
        _validate(1)
        return "done"
    def load(path):
        assert path
        rows = [path]
        rows.sort()
    def total(rows):
        result = sum(rows)
        assert result >= 0
        return result
    def validate_order(order):
        assert order
        if order < 0: return False
        return True
    def dispatch(kind):
        if kind: sorted([kind])
        else: raise AssertionError("unknown kind")
    def export():
        rows = list((2, 1))
        assert rows
        rows.sort()
    def nightly():
        _validate(1)
        export()
    def stream():
        for row in [1]:
            _validate(row)
            yield row
    class Router:
        def __init__(self, size): assert size
    async def reply(text):
        assert text
        return "hello"
    @click.command()
    def command():
        size = len("a")
        assert size
        print(size)
    def _validate(count): assert count
    def predict(rows):
        answers = dict.fromkeys(rows, "y")
        assert len(answers) == len(rows)
        return answers
    def check_reply(text):
        assert text
        return "safe"
    def each(callback): return [callback(1)]
"""
RULES = """
    import contextlib, functools

    def total(rows):
        assert rows is not None
        return sum(rows)
    def check_login(name):
        reply = {"status": 200, "token": name}
        assert reply["status"] == 200
        return reply["token"]
    def check_rows(rows):
        assert rows
        return rows
    def assert_refused(function):
        try: function()
        except KeyError: return
        raise AssertionError("accepted")
    def timed(function):
        def wrapper(*arguments):
            result = function(*arguments)
            sum(range(3))
            return result
        return wrapper
    @timed
    def check_timed(value): assert value
    def tidy(rows):
        assert rows
        rows.clear()
        print("fine")
    def both(rows):
        sorted_rows(rows)
        not_negative(1)
        return len(rows)
    async def fetched(value):
        assert value
        return value
    def logged(function):
        @functools.wraps(function)
        def wrapper(*arguments): return function(*arguments)
        return wrapper
    @logged
    def wrapped(value):
        assert value
        return value
    @contextlib.contextmanager
    def unchanged(rows):
        before = list(rows)
        yield before
        assert rows == before
    class Page:
        def shows(self, text):
            assert text
            return self
    def sorted_rows(rows):
        assert rows
        for first, second in zip(rows, rows[1:]):
            assert first < second
        return True
    def two_sorted_rows(rows):
        sorted_rows(rows[:2])
    def not_negative(number):
        if number < 0: raise AssertionError("negative")
    def check_and_log(value):
        assert value
        print(value)
    def assert_and_give(value):
        assert value
        return value
"""
CONFTEST = """
    import pytest

    @pytest.fixture
    def checked():
        assert __name__
        yield
        assert __name__

    @pytest.fixture
    def expect():
        def positive(number): assert number > 0
        return positive
"""
CHECKS = """
    import asyncio, contextlib, re, subprocess, threading, unittest, warnings
    from concurrent.futures import ThreadPoolExecutor
    from pathlib import Path
    from unittest import mock
    import numpy as np
    from numpy.testing import assert_allclose as close
    from click.testing import CliRunner
    from lib import billing, helpers, tables
    from shop import app, helpers as shop_helpers, rules

    GOLD = [{"id": n, "text": "t", "label": "x"} for n in range(4)]
    def scored(label, **rule):
        return warden.score(dict.fromkeys("abcd", "x"), dict.fromkeys("abcd", label), labels=["x", "y"], **rule)
    async def ready(): return False
    def third_time():
        calls = iter(range(99))
        return lambda: next(calls) >= 2
    def in_thread(function):
        with ThreadPoolExecutor() as pool: pool.submit(function, 2).result()
    async def classify_later(text):
        assert text
        return "x"
    def classify_in_thread(text):
        in_thread(helpers.is_even)
        return "x"

    def test_error_true(): assert True
    def test_error_constants(): assert 1 + 1 == 2
    def test_pass_true_or_false():
        if app.run(): assert True
        else: assert False
    def test_pass_true_if_it_raises():
        try: {}[0]
        except KeyError: assert True
        else: assert False
    def test_pass_match(): assert re.search("a", "cat")
    def test_pass_application_asserts_an_iterator(): assert app.first([3]) == 3
    def test_pass_helper(): helpers.is_even(2)
    def test_pass_helper_that_expects(): helpers.refuses_zero()
    def test_pass_conftest_helper(expect): expect(1)
    def test_pass_thread(): in_thread(helpers.is_even)
    def test_pass_probe(code): code.file("warden.toml")
    def test_pass_bar(): scored("x", min_n=1).accuracy.at_least(0.9)
    def test_pass_judge(): assert scored("x", min_n=1).judge("accuracy>=0.9")
    def test_pass_leaks(): warden.check_leaks(GOLD[:1], [{"id": 9, "text": "other words", "label": "x"}])
    def test_pass_raises():
        with pytest.raises(KeyError): {}[0]
    def test_pass_raises_called(): pytest.raises(KeyError, {}.pop, 0)
    def test_pass_warns():
        with pytest.warns(UserWarning): warnings.warn("old")
    def test_pass_numpy(): np.testing.assert_equal([1], [1])
    def test_pass_renamed(): close(1.0, 1.0)
    def test_pass_mock(): mock.Mock().assert_not_called()
    def test_pass_does_not_raise():
        with warden.does_not_raise(): int("1")
    def test_pass_wait(): warden.wait_until(third_time(), every=0)
    def test_pass_wait_for_probe(command):
        holds = third_time()
        warden.wait_until(lambda: command.run("true" if holds() else "false"), every=0)
    def test_pass_wait_for_bar():
        holds = third_time()
        warden.wait_until(lambda: scored("x" if holds() else "y", min_n=1).accuracy.at_least(0.9), every=0)
    def test_pass_expected_failure(code):
        with pytest.raises(warden.Failed): code.file("absent")
        with pytest.raises(warden.Failed): scored("y", min_n=1).accuracy.at_least(0.9)
    def test_pass_application_is_unchanged():
        helpers.App().start()
        assert (helpers.tolerant(0), helpers.names(1)) == ("too small", ["first"])
    def test_pass_all(): assert all(n for n in [1, 2])
    def test_pass_walrus():
        assert (n := 3) > 2 and (m := n + 1) == 4
        assert m == 4

    def test_pass_helper_that_ends_by_asserting(): rules.sorted_rows([1])
    def test_pass_helper_of_a_helper(): rules.two_sorted_rows([1, 2])
    def test_pass_helper_by_name(): rules.assert_and_give(1)
    def test_pass_helper_that_raises(): rules.not_negative(1)
    def test_pass_helper_that_answers(): print(rules.check_login("ann"))
    def test_pass_helper_that_tidies_up(): rules.tidy([1])
    def test_pass_helper_in_a_comprehension(): [rules.tidy([n]) for n in range(2)]
    def test_pass_helper_in_a_thread(): in_thread(rules.check_and_log)
    def test_pass_helper_of_helpers_that_answers(): rules.both([1, 2])
    def test_pass_async_helper(): asyncio.run(rules.fetched(1))
    def test_pass_awaited_helper():
        async def check(): await rules.fetched(1)
        asyncio.run(check())
    def test_pass_decorated_helper(): rules.wrapped(1)
    def test_pass_helper_around_a_block():
        with rules.unchanged([1]): pass
    def test_pass_method(): rules.Page().shows("a")
    def test_pass_helper_in_lib(): tables.counted([1])
    def test_error_application_in_lib(): print(billing.total([1]))
    def test_error_applications_helpers(): print(shop_helpers.total([1]))
    def test_error_preconditions(): app.load("rows.csv")
    def test_error_assertion_on_the_way(): app.export()
    def test_error_validation_on_the_way(): app.nightly()
    def test_error_applications_generator(): list(app.stream())
    def test_error_postcondition(): app.total([1, 2])
    def test_error_dropped_answer(): app.validate_order(-1)
    def test_pass_helper_whose_result_is_kept(): print(rules.check_rows([1]))
    def test_pass_helper_that_fails_last(): rules.assert_refused({}.popitem)
    def test_fail_helper_that_fails_last(): rules.assert_refused(dict)
    def test_pass_timed_helper(): rules.check_timed(1)
    def test_pass_else_fails():
        try: {}[0]
        except KeyError: pass
        else: pytest.fail("found")
    def test_pass_found_in_a_loop():
        for number in [1]:
            if number: break
        else: assert False
    def test_pass_loop_over_offenders():
        for offender in range(0): pytest.fail(offender)
    def test_error_dropped_closeness():
        assert __name__
        np.allclose([1], [2])
    def test_error_dropped_expectation():
        assert __name__
        pytest.raises(KeyError)
    def test_error_unreachable_branch(): app.dispatch(1)
    def test_error_or_number(): assert len("") == 200 or 201
    def test_error_or_member(): assert 0 == re.RegexFlag.I or re.RegexFlag.M
    def test_error_after_the_raising_call():
        with pytest.raises(KeyError):
            {}.pop(0)
            assert 1 == 2
    def test_error_swallowed_before_it_is_decided():
        try:
            assert __name__
            assert {}["absent"] == 1
        except Exception: pass
    def test_pass_decided_at_the_second_attempt():
        for found in ({}, {"key": 1}):
            try:
                assert found["key"] == 1
                break
            except Exception: pass
    def test_fail_helper_in_a_pool():
        with ThreadPoolExecutor() as pool: pool.map(helpers.is_even, [2, 3])
    def test_pass_applications_own_failure_in_a_pool():
        with ThreadPoolExecutor() as pool: assert pool.submit(app.load, "").exception()
    def test_error_all_of_a_mapping(): assert all({"db": True, "cache": False})
    def test_error_number_as_message(): assert len("abc"), 4
    def test_error_constructor(): app.Router(1)
    def test_error_async_application(): print(asyncio.run(app.reply("hello")))
    def test_error_applications_command(): CliRunner().invoke(app.command)
    def test_pass_if_then_fail():
        if app.run() > 2: warden.fail("wrong")
    def test_error_if_then_fail_on_no_rows():
        for row in []:
            if row: pytest.fail("wrong")
    def test_pass_helper_that_checks(): rules.check_and_log(1)
    def test_error_application_that_checks(): print(app.check_reply("hello"))
    def test_pass_callback(): app.each(positive)
    def positive(number): assert number > 0
    def test_pass_looked_up(): assert getattr(app, "run", None)
    def test_pass_array(): assert (np.array([1]) > 0).all()

    def test_error_application(): print(app.run())
    def test_error_application_with_helpers(): print(app.migrate())
    def test_error_application_scored(): warden.score({"a": "x"}, app.predict(["a"]), labels=["x", "y"])
    def test_fail_application(): app.run(0)
    def test_error_score_is_there(): assert scored("y") is not None
    def test_error_empty_array(): assert (np.array([]) > 0).all()
    def test_error_all_of_empty_array(): assert np.all(np.array([]) > 0)
    def test_error_process(): assert subprocess.run(["false"])
    def test_error_false_row(db): assert db.rows("select false")
    def test_error_wait_for_tuple(): warden.wait_until(lambda: (False, "down"))
    def test_error_dropped_among_others(db):
        assert db.value("select true")
        db.value("select false")
    def test_error_swallowed_bad_query(db):
        assert __name__
        with contextlib.suppress(Exception): db.query("select absent").is_empty()
    def test_error_swallowed_bad_comparison(db):
        assert __name__
        with contextlib.suppress(Exception): db.query("select absent").equals([(1,)])
    def test_pass_swallowed_refusal(db):
        with contextlib.suppress(Exception): db.value("select absent")
        assert __name__
    def test_error_truth_values(): assert [n > 0 for n in [1, -2]]
    def test_error_numpy_truth_values(): assert [n > 0 for n in np.array([-1])]
    def test_error_wait_for_triple(): warden.wait_until(lambda: (False, "down", 3))
    def test_pass_filtered(): assert [n for n in [0, 1] if n < 1]
    def test_pass_found_rows(db): assert db.rows("select 0, 1") and db.rows("select false, 1, 2")
    def test_error_count_of_none(db): assert db.rows("select count(*) where false")
    def test_error_sum_of_none(db): assert db.rows("select sum(1) where false")
    def test_error_not_any_of_none_picked(): assert not any(n < 0 for n in [1] if n > 1)
    def test_error_dropped_generator(code):
        assert __name__
        (code.file(name) for name in ["absent"])
    def test_error_dropped_map(code):
        assert __name__
        map(code.file, ["absent"])
    def test_error_dropped_comparisons():
        assert __name__
        1 == 1 and 1 == 2
    def test_error_dropped_comparison_with_message():
        assert __name__
        1 == 2, "they differ"
    def test_pass_some_flags():
        flags = [bool(0)]
        assert flags and not any(flags)
    def test_error_not_any_of_nothing(): assert not any(n < 0 for n in [])
    def test_pass_not_any(): assert not any(n < 0 for n in [1])
    def test_fail_not_any(): assert not any(n < 0 for n in [-1])
    def test_pass_no_offenders(): assert not any(n for n in [1] if n < 0)
    def test_pass_no_errors(): assert not any([])
    def test_error_dropped_all():
        assert __name__
        all(n > 0 for n in [-1])
    def test_error_dropped_any():
        assert __name__
        any(n > 0 for n in [-1])
    def test_error_dropped_isinstance():
        assert __name__
        isinstance(1, str)
    def test_pass_all_as_a_loop(code): all(code.file(name) for name in ["warden.toml"])
    def test_error_empty_block():
        with warden.does_not_raise(): pass
    def test_pass_only_entered():
        with warden.does_not_raise(), open("warden.toml"): pass
    def test_error_pass(): pass
    def test_error_print(): print("TODO")
    def test_error_no_bar(): scored("y")
    def test_error_guard_before_an_answer(): rules.total([1])
    def test_error_dropped_value(db): db.value("select false")
    def test_error_no_rows(db):
        for row in db.rows("select 1 where false"): assert row
    def test_error_all_of_nothing(): assert all(n > 0 for n in [])
    def test_error_fixture(checked): pass
    def test_error_late_fixture(request): request.getfixturevalue("checked")
    def test_error_empty_helper(): helpers.assert_nothing()
    def test_error_classifier(): warden.classify(helpers.classify, GOLD)
    def test_error_async_classifier(): warden.classify(classify_later, GOLD)
    def test_error_classifier_thread(): warden.classify(classify_in_thread, GOLD)
    def test_error_uncalled_probe(db): assert db.table("pg_catalog.pg_class").has_primary_key
    def test_error_uncalled_in_and(): assert 1 == 1 and "a".isdigit
    def test_error_uncalled_in_all(): assert all(text.isdigit for text in "ab")
    def test_error_coroutine(): assert ready()
    def test_error_coroutine_compared(): assert ready() is not None
    def test_error_coroutine_dropped():
        assert __name__
        ready()
    def test_error_wait_async(): warden.wait_until(ready)
    def test_error_wait_uncalled(): warden.wait_until(lambda: "a".isdigit)
    def test_error_generator(): assert (n for n in [])
    def test_error_filter(): assert filter(None, [])
    def test_error_text(): assert f"{1} == 2"
    def test_error_or_text(): assert 1 == 1 or "b"
    def test_error_misspelt_mock(): assert mock.Mock().was_called_once()
    def test_error_unsafe_mock(): mock.Mock(unsafe=True).assert_caled()
    def test_error_raises_not_entered(): assert pytest.raises(KeyError)
    def test_error_dropped_verdict():
        assert __name__
        scored("y", min_n=1).judge("accuracy>=0.9")

    def check_total(total): return total == 3
    def test_error_dropped_verdict_of_a_helper():
        check_total(app.run())
        assert __name__
    def test_pass_called_for_its_effect():
        app.validate_order(-1)
        assert __name__
    def test_error_comparison_never_read():
        assert __name__
        matches = app.run() == 3
    def test_error_never_raised():
        assert __name__
        if app.run() != 3: ValueError("wrong")
    def test_error_dropped_match():
        assert __name__
        re.search("b", "a")
    def test_error_dropped_mock_test():
        assert __name__
        mock.Mock(unsafe=True).called_once_with(1)
    def test_error_after_return():
        assert __name__
        return
        assert app.run() == 3
    def test_error_misspelt_call_raises():
        with pytest.raises(Exception): app.rnu()
    def test_error_misspelt_call_is_caught():
        try: app.rnu()
        except Exception: pass
        else: pytest.fail("accepted")
    def test_error_own_assert_raises():
        with pytest.raises(Exception): assert app.run() == 3
    def test_pass_factory_does_not_raise():
        with warden.does_not_raise(): third_time()
    def test_error_uncalled_does_not_raise():
        with warden.does_not_raise(): app.run
    def test_pass_named_attribute_error():
        with pytest.raises(AttributeError): app.removed
    def test_pass_applications_type_error():
        with pytest.raises(Exception): app.total(3)
    def test_fail_swallowed_raise():
        try:
            app.run()
            raise AssertionError("accepted")
        except Exception: pass
    def test_error_generator_does_not_raise():
        with warden.does_not_raise(): app.stream()
    def test_error_no_items_do_not_raise():
        with warden.does_not_raise():
            for count in range(0): app.run(count)
    def test_pass_items_do_not_raise():
        with warden.does_not_raise():
            for count in [1]: app.run(count)
    def test_pass_match_statement():
        match app.run():
            case 2: pass
            case _: pytest.fail("wrong")
    def test_error_comma_for_equals(expected=3): assert app.run(), expected
    def test_pass_value_as_message(expected=2): assert app.run() == expected, expected
    def test_error_not_one_or_not_other(count=2): assert count != 2 or count != 3
    def test_error_misplaced_bracket(): assert type(app.run() == str)
    def test_error_path(): assert Path("absent")
    def test_error_inverted(): assert ~(app.run() == 2)
    def test_error_mapping_of_truth_values(): assert dict(db=True, cache=False)
    def test_error_mock_differs(): assert mock.Mock().send().status != "error"
    def test_error_mock_lacks(): assert "error" not in mock.MagicMock().send()

    def test_fail_judge(): assert scored("y", min_n=1).judge("accuracy>=0.9")
    def test_fail_swallowed_probe(code):
        assert __name__
        try: code.file("absent")
        except Exception: pass
    def test_fail_swallowed_assert():
        assert __name__
        with contextlib.suppress(AssertionError): assert 1 == 2
    def test_fail_swallowed_helper():
        assert __name__
        try: helpers.is_even(3)
        except Exception: pass
    def test_fail_swallowed_library():
        assert __name__
        try: close(1, 2)
        except Exception: pass
    def test_fail_swallowed_wait():
        assert __name__
        with contextlib.suppress(Exception): warden.wait_until(lambda: False, seconds=0)
    def test_fail_swallowed_bad_gold():
        assert __name__
        try: warden.score([*GOLD, GOLD[0] | {"label": "y"}], GOLD).accuracy.at_least(0.9)
        except Exception: pass
    def test_unavailable_swallowed():
        assert __name__
        with contextlib.suppress(Exception): warden.unavailable("down")
    def test_pass_caught_by_name():
        with contextlib.suppress(warden.Undecided): warden.pending("later")
        assert __name__
    def test_fail_in_a_future():
        def inner(): assert False
        assert __name__
        with ThreadPoolExecutor() as pool: pool.submit(inner)
    def test_fail_verdicts(): assert [scored("y", min_n=1).judge(bar) for bar in ["accuracy>=0.9"]]
    def test_error_outcome(): assert scored("y", min_n=1).judge("accuracy>=0.9").outcome
    def test_error_bool(): assert bool("a".isdigit)
    def test_error_wait_for_db(db): warden.wait_until(lambda: db)
    def test_error_never_awaited():
        with warden.does_not_raise(): ready()
    def test_unavailable_is_no_expected_error():
        with pytest.raises(Exception): warden.unavailable("down")
    def test_pass_exit_stack():
        with contextlib.ExitStack() as stack: stack.enter_context(pytest.raises(KeyError)), {}[0]
    def test_fail_raised():
        with warden.does_not_raise(): int("x")
    def test_fail_not_raised():
        with pytest.raises(KeyError): pass
    def test_underpowered_judge(): assert scored("x").judge("accuracy>=0.9")

    class TestCase(unittest.TestCase):
        def setUp(self): self.assertEqual(len("a"), 1)
        def test_pass_unittest(self): self.assertEqual(len("a"), 1)
        def test_pass_unittest_raises(self):
            with self.assertRaises(KeyError): {}[0]
        def test_pass_all_is_true(self): self.assertTrue(all(n for n in [1]))
        def test_error_all_of_nothing_is_true(self): self.assertTrue(all(n for n in []))
        def test_error_any_of_nothing_is_false(self): self.assertFalse(any(n < 0 for n in []))
        def test_pass_any_is_false(self): self.assertFalse(any(n < 0 for n in [1]))
        def test_error_constant(self): self.assertTrue(True)
        def test_error_true_of_two(self): self.assertTrue(app.run(), 3)
        def test_error_true_or_constant(self): self.assertTrue(app.run() == 3 or 4)
        def test_error_after_what_raises(self):
            with self.assertRaises(KeyError):
                {}.pop(0)
                self.assertEqual(app.run(), 3)
        def test_fail_swallowed_fail(self):
            try:
                app.run()
                self.fail("accepted")
            except Exception: pass
        def test_error_misspelt_call(self):
            with self.assertRaises(Exception): app.rnu()
        def test_error_only_set_up(self): pass
        def test_error_true_method(self): self.assertTrue("a".isdigit)
        def test_error_never_entered(self): self.assertRaises(KeyError)
"""


@pytest.mark.parametrize("runner", ["warden", "workers", "pytest"])
def test_only_an_assertion_that_could_fail_earns_a_pass(project, runner):
    project.write("lib/helpers.py", HELPERS)
    project.write("shop/app.py", APPLICATION)
    project.write("shop/rules.py", RULES)
    project.write("lib/tables.py", "def counted(rows):\n  assert rows\n  return len(rows)")
    for module in ("lib/billing.py", "shop/helpers.py"):
        project.write(module, "def total(rows):\n  assert rows\n  return sum(rows)")
    project.write("conftest.py", CONFTEST)
    project.plan("01-checks", CHECKS)
    project.plan("02.1-dotted", "def test_pass_dotted(): assert __name__")
    project.pytest("plans") if runner == "pytest" else project.run(*(["-n", "2"] if runner == "workers" else []))
    record = project.latest()
    found = outcomes(record)
    assert len(found) == CHECKS.count("def test_") + 1
    assert {name: detail(record, name) for name, outcome in found.items() if name.split("_")[1] != outcome} == {}
    assert all(check["assertions"] for check in record["checks"] if check["outcome"] == "pass")
    for name in ("pass", "no_bar", "no_rows", "fixture", "classifier", "async_classifier", "classifier_thread"):
        assert "warden.does_not_raise()" in detail(record, f"test_error_{name}")
    assert "assert <Verdict accuracy>=0.9: fail>" in detail(record, "test_fail_judge")
    assert "never called" in detail(record, "test_error_uncalled_probe")
    assert "never awaited" in detail(record, "test_error_wait_async")


def test_the_record_lists_assertions_without_data_and_within_bounds(project):
    project.write("warden.toml", 'secrets = ["API_TOKEN"]')
    project.write("row.txt", "ann@example.com")
    project.plan(
        "01-a",
        """
        def test_values():
            total, state, email = 2 + 2, "se" + "nt".lower(), open("row.txt").read()
            assert total == 4
            assert 1 < total
            assert state == "sent"
            assert email == email.lower()
            assert [(1, email)] != []
            assert "API_TOKEN" in os.environ
            assert os.environ["API_TOKEN"] == "hunter2-hunter2"
        def test_many(code):
            for n in range(10_000): assert n >= 0
            for n in range(200): exec_probe(code, n)
        def exec_probe(code, n): code.file("row.txt").lacks(str(n) * 900)
        def test_failure():
            found = 3
            assert found == 4
        """,
    )
    record = project.run(API_TOKEN="hunter2-hunter2")
    values, many, failure = (check["assertions"] for check in record["checks"])
    assert values[0] == {"subject": "assert total == 4", "have": "4", "want": "4", "line": 4}
    assert [(each["have"], each["want"]) for each in values[1:5]] == [
        ("1", "< 4"),
        ("'sent'", "'sent'"),
        ("a text of 15 characters", "a text of 15 characters"),
        ("a list of 1 item", "!= []"),
    ]
    assert not any(text in json.dumps(record) for text in ("ann@example.com", "hunter2", "PATH"))
    assert (many[0]["times"], sum(each.get("times", 1) for each in many)) == (10_000, 10_400)
    assert len(json.dumps(many)) < 30_000
    assert failure[0].pop("fingerprints")
    assert failure[0].pop("statement")
    assert failure == [{"subject": "assert found == 4", "have": "3", "want": "4", "held": False, "line": 17}]
    assert detail(record, "test_failure") == "assert 3 == 4"


def test_a_secret_that_is_observed_as_a_number_is_masked(project):
    project.write("warden.toml", 'secrets = ["PIN"]')
    body = "pin = int(os.environ['PIN']); observe('pin', pin); write_metrics('m', {'a': [pin, 7]}); assert __name__"
    project.plan("01-a", f"def test_a(observe, write_metrics): {body}")
    assert project.run(PIN="73310492")["verdict"] == "pass"
    files = [path for path in (project.root / "runs").rglob("*") if path.is_file()]
    assert [path.name for path in files if re.search(rb"73,?310,?492", path.read_bytes())] == []


def test_a_failed_assert_stores_no_whole_row(project, database, database_url):
    database.execute("create table users as select n as id, 'person' || n as email from generate_series(1, 100) n")
    project.plan(
        "01-a",
        """
        import unittest
        @pytest.fixture(scope="module")
        def rows(db): return db.rows("table users")
        def test_equal(rows): assert rows == []
        def test_none(rows): assert not rows, rows
        def test_count(rows): assert len(rows) == 0
        def test_one(rows): assert rows[70] is None
        def test_unittest(rows): unittest.TestCase().assertEqual(rows, [])
        def test_own_data(db): assert db.rows("select 1, 'ann'") == [(1, "bob")]
        """,
    )
    record = project.run(DATABASE_URL=database_url)
    assert set(outcomes(record).values()) == {"fail"}
    assert "have: 100" in detail(record, "test_count")
    assert "'ann'" in detail(record, "test_own_data")
    files = [path for path in (project.root / "runs").rglob("*") if path.is_file()]
    assert [path.name for path in files if re.search(rb"person\d", path.read_bytes())] == []


def test_the_projects_own_tests_never_load_instrumented_code(project):
    project.write("lib/helpers.py", HELPERS)
    project.write("conftest.py", CONFTEST)
    project.plan("01-a", "from lib import helpers\ndef test_a(expect): helpers.is_even(2); expect(1)")
    own = """
        import sys, conftest
        from lib import helpers
        def test_own():
            assert "@warden" not in vars(helpers) | vars(conftest)
            assert "warden.core.assertions" not in sys.modules
    """
    project.write("tests/test_own.py", own)
    for _ in range(2):  # the second time, each finds the other's cached code
        assert project.run(PYTHONDONTWRITEBYTECODE="")["verdict"] == "pass"
        assert project.pytest("tests", PYTHONDONTWRITEBYTECODE="").returncode == 0
    project.write("lib/helpers.py", HELPERS.replace("% 2 == 0", "% 2 == 1"))
    assert project.run(PYTHONDONTWRITEBYTECODE="")["verdict"] == "fail"


def test_nothing_that_holds_checks_drops_out_unseen(project):
    check, script = "def test_a(): assert False\n", "# T\n```bash\nwarden_fail x\n```\n"
    strays = {
        "routing.py": check,
        "02-r.PY": check,
        "03-s.py.txt": check,
        "api/notes.md": script,
        "04-t.markdown": script,
    }
    harmless = {
        "shared.py": "class Base:\n  def test_inherited(self): assert __name__",
        "README.md": script,
        "01-a.py~": check,
    }
    for name, text in (strays | harmless).items():
        project.write(f"plans/{name}", text)
    project.plan(
        "01-a",
        """
        from shared import Base
        def tset_x(): assert False
        def check_rows(db): db.query("select 1").is_empty()
        def Test_z(): print()
        def by_hand(): assert False
        if __name__ == "__main__": by_hand()
        def used(): assert __name__
        def unused_and_harmless(): return 1
        def test_inner():
            def forgotten(): assert False
            used()
        class TestOne(Base):
            def test_same(self): assert __name__
            def tst_y(self): assert False
        class TestTwo:
            def __init__(self): pass
            def test_same(self): assert False
        """,
    )
    project.write("plans/05-syntax.md", "# S\n```bash\nwarden_pass a\nif true; then\nfi fi\n```\n")
    project.write("plans/06-contract.md", "# CONTRACT: c\n## ACCEPTANCE CRITERIA\n1. It runs\n   CHECK: true\n")
    record = project.run()
    assert {check["id"].partition("#")[0] for check in record["checks"] if check["outcome"] == "error"} == {
        *(
            f"01-a::{name}"
            for name in ("tset_x", "Test_z", "by_hand", "check_rows", "forgotten", "tst_y", "TestTwo.test_same")
        ),
        *(f"{name}::plan" for name in ("routing", "02-r", "03-s.py", "api/notes", "04-t")),
        *("05-syntax::script", "06-contract::1"),
    }
    doctor = project.warden("doctor")
    assert doctor.returncode != 0
    for place in (*strays, "01-a.py:3: tset_x", "05-syntax.md:5: syntax error", "06-contract.md:3: It has CHECK"):
        assert place in doctor.stdout
    assert "shared.py" not in doctor.stdout


@pytest.mark.parametrize("flags", [[], ["-n", "2"]])
def test_what_a_plan_does_to_the_environment_lasts_for_that_plan_only(project, flags):
    project.write("lib/settings.env", "MODEL=from-file\n")
    project.write("lib/loads.py", "from dotenv import load_dotenv\nload_dotenv('lib/settings.env')")
    project.write("lib/reads.py", "import os\nMODEL = os.environ.get('MODEL', 'old')")
    project.write("lib/app.py", "from lib.reads import MODEL")
    heads = {
        "01-plain": ("", "old"),
        "02-sets": ("os.environ['MODEL'] = 'new'", "new"),
        "03-plain": ("", "old"),
        "04-loads": ("import lib.loads", "from-file"),
        "05-loads-again": ("from lib import loads", "from-file"),
        "06-sets-then-loads": ("os.environ['MODEL'] = 'own'\nimport lib.loads", "own"),
        "07-plain": ("", "old"),
    }
    for name, (head, model) in heads.items():
        body = f"""
def test_{name[:2]}(command):
    import lib.reads
    assert [os.environ.get("MODEL", "old"), app.MODEL, lib.reads.MODEL] == [{model!r}] * 3
    command.run("echo ${{MODEL:-old}}").stdout.equals({model!r})
"""
        project.plan(name, f"{head}\nfrom lib import app\n{body}")
    record = project.run(*flags)
    assert [(check["outcome"], check["detail"]) for check in record["checks"]] == [("pass", "")] * len(heads)


@pytest.mark.parametrize("runner", ["warden", "pytest"])
def test_a_module_that_a_conftest_imported_never_keeps_a_plans_old_setting(project, runner):
    project.write(".env", "MODEL=old\nCOLOUR=red")
    project.write("settings.py", "import os, dotenv\ndotenv.load_dotenv('.env')\nMODEL = os.environ['MODEL']")
    project.write("late.py", "import os\nMODEL = os.environ['MODEL']\nMODE = os.environ.get('MODE')")
    project.write(
        "conftest.py",
        """
        import os, pytest, settings
        @pytest.fixture
        def loaded(): return settings
        @pytest.fixture(autouse=True)
        def harmless(): return os.getcwd()
        """,
    )
    project.write("plans/api/conftest.py", "import os, late\nos.environ['MODE'] = 'testing'\nlate.IS_FIRST = True")
    same = "import settings\ndef test_{}(loaded): assert loaded is settings and settings.MODEL == 'old'"
    project.plan("1-plain", same.format("pass_plain"))
    project.plan(
        "2-sets",
        """
        os.environ["MODEL"] = "new"
        import settings
        def test_pass_import(): assert settings.MODEL == "new"
        def test_pass_fixture(loaded): assert loaded is settings
        """,
    )
    project.plan("3-sets-another", "os.environ['COLOUR'] = 'blue'\n" + same.format("pass_another"))
    project.plan(
        "api/4-sets", "os.environ['MODEL'] = 'new'\nimport late\ndef test_pass_late(): assert late.MODEL == 'new'"
    )
    project.plan("api/5-plain", "import late\ndef test_pass_loaded_once(): assert late.IS_FIRST")
    project.settings["PYTHONPATH"] = project.root
    record = project.run() if runner == "warden" else project.pytest("plans") and project.latest()
    assert [name for name, outcome in outcomes(record).items() if name.split("_")[1] != outcome] == []
    assert len(record["checks"]) == 6


CRITERIA = {
    "./no-such-export | wc -l": "fail",
    "(echo '1 failed, 0 passed'; exit 1) | tail -1": "fail",
    "false; false | true && echo 0": "fail",
    "false | wc -l; true": "fail",
    'echo "$(false | wc -l)"': "fail",
    'test -z "$(no-such-command 2>/dev/null)" && echo 0': "fail",
    "grep x no-such-file | wc -l": "fail",
    "false | grep -c x || true": "fail",
    "echo 0; echo a | grep x": "fail",
    "grep x warden.toml | wc -l": "pass",
    "echo a | LC_ALL=C grep -E 'x|y' 2>&1 | wc -l": "pass",
    'echo "$(grep "x" warden.toml | wc -l)"': "pass",
    "echo warden.toml | xargs grep x | wc -l": "pass",
    "yes 0 | grep 0 | head -1 && true": "pass",
    "{ false || true; } | wc -l": "pass",
    "echo 'grep 0 | b' | cut -c6": "pass",
    "echo a | grep -q x || echo 0": "pass",
}


def test_a_failing_stage_or_a_missing_command_is_never_a_pass(project):
    lines = [f"{n}. C\n   CHECK: {command}\n   EXPECT: 0" for n, command in enumerate(CRITERIA, 1)]
    project.write("plans/01-contract.md", "\n".join(["# CONTRACT: stages", "## ACCEPTANCE CRITERIA", *lines]))
    counts = {"02-silenced": "no-such-command 2>/dev/null", "03-path": "./no-such-export", "04-sound": "true"}
    for name, command in counts.items():
        script = f'source "$WARDEN_LIB/assert.sh"\n[ "$({command} | wc -l)" -eq 0 ] && warden_pass none'
        project.write(f"plans/{name}.md", f"# T\n```bash\n{script}\n```\n")
    checks = project.run()["checks"]
    assert dict(zip(CRITERIA, (check["outcome"] for check in checks), strict=False)) == CRITERIA
    assert "` exited with 1" in checks[1]["detail"]
    assert [check["plan"] for check in checks if check["outcome"] == "error"] == ["02-silenced", "03-path"]
