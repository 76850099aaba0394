"""Instrumented code behaves as it did, and the application's own assertions are not judged as a check's."""

from tests.support import outcomes

APPLICATION = """
def counted(flags, names, client):
    assert flags and len(flags) < 9
    assert all(names)
    assert client and names
    return len(flags) + len(names)
"""
CHECKS = """
    import warnings
    from unittest import mock
    from pandas._testing import assert_produces_warning
    import app
    def old(): warnings.warn("old", FutureWarning, stacklevel=2)
    def test_pass_application(): assert app.counted([True, False], {"a": 1}, mock.Mock()) == 3
    def test_pass_manager_that_reads_the_stack():
        with assert_produces_warning(FutureWarning, match="old") as seen:
            old()
        print(seen[0])
    def test_fail_manager():
        with assert_produces_warning(FutureWarning, match="old"):
            print()
    def test_fail_manager_whose_failure_is_caught():
        assert __name__
        try:
            with assert_produces_warning(FutureWarning, match="old"):
                print()
        except BaseException: pass
    def test_pass_manager_that_is_to_fail():
        with pytest.raises(AssertionError), assert_produces_warning(FutureWarning, match="old"):
            print()
    def assert_refused(): return pytest.raises(Exception)
    def test_pass_own_manager_that_expects_a_failure(code):
        with assert_refused():
            code.file("app.py").contains("absent")
    def refusing():
        with pytest.raises(ValueError):
            yield
    SUSPENDED = refusing()
    def test_pass_generator_left_in_a_block():
        assert app.__name__
        next(SUSPENDED)
    def test_pass_after_that_generator(): assert app.__name__
    def test_pass_all_stops_at_the_first_false():
        items = iter([1, 0, 2])
        assert not all(items)
        assert list(items) == [2]
"""


def test_instrumented_code_behaves_as_it_did(project):
    project.write("app.py", APPLICATION)
    project.plan("01-a", CHECKS)
    found = outcomes(project.run())
    assert len(found) == CHECKS.count("def test_")
    assert found == {name: name.split("_")[1] for name in found}
