"""The functions that instrumented `with` and `try` blocks call. Outside a check, they record nothing."""

import inspect
import re
import sys
from contextlib import ExitStack, suppress
from subprocess import CompletedProcess
from traceback import walk_tb
from typing import Any, TypeGuard

import pytest

from warden.core import assertions
from warden.core.assertions import Assertion, Recording
from warden.outcomes import Failed, Undecided, WardenError
from warden.runner.execution.output import is_library
from warden.runner.formats.python.callers import is_applications, running_plan
from warden.runner.formats.python.vacuous import (
    EXPECTATIONS,
    EXPECTS_ERROR,
    RETURN_EXIT_CODES,
)

_CATCH_ANYTHING = {Exception, BaseException, AssertionError}
_SLIPS = (NameError, AttributeError, TypeError, ImportError, ModuleNotFoundError)
_NAMES_UNDECIDED = re.compile(r"Undecided|Pending|Unavailable|Blocked|Underpowered")
_ANY_EXCEPTION = re.compile(r"\((Base)?Exception\)")
_ROW_PROBES = ("warden.probes.rows", "warden.probes.row_checks")


def empty_block(loop: str = "") -> None:
    """Report a `does_not_raise` block that holds no code, or only a loop that met no item."""
    if (into := assertions.current()) and loop not in into.searches:
        remedy = "Its loop had no items" if loop else "Put the code that must not raise inside it"
        assertions.mistaken(f"The block of `does_not_raise()` is empty. {remedy}.")


def unstarted(is_call: bool, value: Any) -> None:
    """Look at the value with which a `does_not_raise` block ends."""
    if inspect.isgenerator(value) or inspect.isasyncgen(value):
        assertions.mistaken("The block of `does_not_raise()` ends with a generator that never runs. Loop over it.")
    elif inspect.isroutine(value) and not is_call:
        assertions.mistaken("The block of `does_not_raise()` ends with a function that is never called. Add ().")


def finished(function: str, result: Any) -> Any:
    """Look at a result that a `does_not_raise` block drops. A command that fails raises nothing by itself."""
    code = result.returncode if isinstance(result, CompletedProcess) else function in RETURN_EXIT_CODES and result
    if type(code) is int and code:
        assertions.mistaken(
            f"The block of `does_not_raise()` drops exit code {code} of `{function}`, which raises nothing. "
            "Use command.run(...), or subprocess.run(..., check=True)."
        )
    return result


def caught() -> None:
    """Keep an outcome of Warden's that `except Exception` has just taken, such as malformed gold or a server down."""
    error, into = sys.exception(), assertions.current()
    if into and (isinstance(error, Failed | Undecided) or _stopped_a_probe(error)) and into.locate() is not None:
        into.caught[assertions.MOST_ASSERTIONS :] = []
        into.caught.append(error)
    elif into and isinstance(error, AssertionError | pytest.fail.Exception):  # as from `self.fail(...)`
        own = [name for name in _files_of(error) if not is_library(name)]
        if own[-1:] == [running_plan()]:
            _record_once(into, Assertion(subject="A failure that the plan raised", held=False), error)


def expected(text: str, *more_slips: type[BaseException]) -> None:
    """Report an exception that was expected as any `Exception`, if it came of a slip in the plan's own line."""
    error = sys.exception()
    if error and type(error) in (*_SLIPS, *more_slips) and set(_files_of(error)) == {running_plan()}:
        kind = type(error).__name__
        assertions.mistaken(f"`{text}` was met by the plan's own {kind}. Mend that line, or name the exception.")


def skipped(text: str) -> None:
    """Note an `assert` that `except Exception` has just kept from its end. A later attempt may still reach it."""
    if (into := assertions.current()) and into.locate() is not None:
        into.skipped[text] = type(sys.exception()).__name__


def reached(text: str) -> None:
    """Note that an `assert` under `except Exception` has run to its end."""
    if into := assertions.current():
        into.skipped.pop(text, None)


def entering(text: str, is_surrounded: bool, manager: Any) -> Any:
    """Watch a `with` block, if it is one such as `pytest.raises(...)` or `self.assertLogs()`.

    One that `is_surrounded` is left to `Around`, unless it expects an error or a warning in pytest's or unittest's way.
    """
    if assertions.current() is None:
        return manager
    if type(manager) is suppress and _CATCH_ANYTHING.intersection(suppressed := vars(manager)["_exceptions"]):
        return _Suppressing(*suppressed)
    kinds = {kind.__name__ for kind in type(manager).__mro__}
    name = "" if is_surrounded else text.partition("(")[0].rpartition(".")[2]
    if kinds & EXPECTATIONS or (name.startswith(("assert", "django_assert")) and hasattr(manager, "__exit__")):
        return _Expectation(text, manager, forgives=bool(kinds & EXPECTS_ERROR) or name.startswith("assertRaises"))
    return manager


class Around:
    """Stands before a manager such as `assert_produces_warning(...)` in its `with`, and records how that ended."""

    def __init__(self, text: str) -> None:
        self._text = text

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: type[BaseException] | None, error: BaseException | None, traceback: Any) -> None:
        into, frame = assertions.current(), sys._getframe(1)
        if into is None or is_applications(frame):
            return
        if error is None:
            assertions.held(self._text, "", "")
        elif isinstance(error, AssertionError | pytest.fail.Exception) and traceback.tb_lineno == frame.f_lineno:
            _record_once(into, Assertion(subject=self._text, have="not so", held=False), error)


class _Suppressing(suppress):
    def __exit__(self, *ending: Any) -> bool:
        if ending[0]:
            caught()
        return super().__exit__(*ending)


class _Expectation:
    """Counts once its block has ended as it expects. A failure is what `pytest.raises` may be there to see."""

    def __init__(self, text: str, manager: Any, *, forgives: bool) -> None:
        self._text = text
        self._manager = manager
        self._forgives = forgives
        self._stack = ExitStack()

    def __enter__(self) -> Any:
        entered = self._manager.__enter__()
        self._attempt = self._stack.enter_context(assertions.attempt())
        return entered

    def __exit__(self, kind: type[BaseException] | None, error: BaseException | None, traceback: Any) -> Any:
        __tracebackhide__ = True
        self._stack.close()
        if isinstance(error, Undecided) and self._forgives and not _NAMES_UNDECIDED.search(self._text):
            assertions.keep(self._attempt)
            return False  # a database that is down has not rejected anything
        if error and self._forgives and _ANY_EXCEPTION.search(self._text):
            expected(self._text, AssertionError)
        try:
            caught = self._manager.__exit__(kind, error, traceback)
            if caught and self._forgives:
                self._attempt.forgive()
        except BaseException as unmet:
            if unmet is not error:
                assertions.record(Assertion(subject=self._text, have="not so", held=False), unmet)
            raise
        finally:
            assertions.keep(self._attempt)
        if (caught or error is None) and not is_applications(sys._getframe(1)):
            assertions.held(self._text, kind.__name__ if kind else "", "")
        return caught


def _record_once(into: Recording, assertion: Assertion, error: BaseException) -> None:
    if all(failure.error is not error for failure in into.failures):
        assertions.record(assertion, error)


def _stopped_a_probe(error: BaseException | None) -> TypeGuard[WardenError]:
    """Whether an assertion on rows could not be made, as when its SQL names a column that is not there."""
    frames = walk_tb(error.__traceback__) if isinstance(error, WardenError) else ()
    modules = (str(frame.f_globals.get("__name__")) for frame, _ in frames)
    return next((module for module in modules if module.startswith("warden.")), "") in _ROW_PROBES


def _files_of(error: BaseException) -> list[str]:
    return [frame.f_code.co_filename for frame, _ in walk_tb(error.__traceback__)]
