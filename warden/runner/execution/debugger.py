"""`warden run --pdb`: stops at each failure and each `breakpoint()`, while the plan's fixtures are still up."""

import os
import pdb
import sys
from types import FrameType, TracebackType
from typing import Any, TextIO

import pytest

from warden.outcomes import WardenError
from warden.runner import events
from warden.runner.execution.output import is_library
from warden.runner.formats.nodes import PlanNode


class Debugger:
    """A pytest plugin. The debugger reads the keyboard itself, and prints through the supervisor, which masks secrets.

    Args:
        keyboard: The descriptor of the run's standard input.
        screen: Where the plans print.
        send: Tells the supervisor when the debugger has the terminal.
    """

    def __init__(self, keyboard: int, screen: TextIO, send: events.Send) -> None:
        self._keyboard = open(keyboard, errors="replace")  # noqa: SIM115
        # A copy of the descriptor, which `capfd` does not capture
        self._screen = open(os.dup(screen.fileno()), "w", 1, "utf-8", "backslashreplace")  # noqa: SIM115
        self._send = send

    @pytest.hookimpl(trylast=True)
    def pytest_sessionstart(self, session: pytest.Session) -> None:
        self._session = session
        pdb.set_trace = self._set_trace  # which `breakpoint()` calls

    def pytest_exception_interact(self, node: pytest.Item, call: pytest.CallInfo[None]) -> None:
        plan, error = node.getparent(PlanNode), call.excinfo.value if call.excinfo else None
        if plan is None or error is None or self._session.shouldfail:
            return
        while isinstance(error, BaseExceptionGroup):
            error = error.exceptions[0]
        if isinstance(error, pytest.Collector.CollectError) and error.__cause__:
            error = error.__cause__
        if isinstance(error, WardenError) and error.outcome not in ("fail", "error"):
            return
        frames = _frames(error.__traceback__)
        own = [frame for frame in frames if frame.f_code.co_filename == str(plan.path)]
        own = own or [frame for frame in frames if not is_library(frame.f_code.co_filename)]
        if own:
            self._send(events.Debugging(True))  # first, so that the whole message is stored in no log
            print(f"\n{plan.step.plan.full_name}::{node.name}\n{type(error).__name__}: {error}", file=self._screen)
            debugger = self._debugger(own[-1])
            debugger.reset()
            debugger.interaction(None, error.__traceback__)

    def _set_trace(self, *, header: str | None = None, **_: object) -> None:
        if header:
            print(header, file=self._screen)
        self._debugger(None).set_trace(sys._getframe(1))

    def _debugger(self, start: FrameType | None) -> pdb.Pdb:
        send, session, keyboard = self._send, self._session, self._keyboard

        class PlanPdb(pdb.Pdb):
            def setup(self, f: FrameType | None, tb: TracebackType | None) -> None:
                super().setup(f, tb)
                if start:  # what the plan called is still there, for `down`
                    self.curindex = [frame for frame, _ in self.stack].index(start)
                    self.curframe = start
                    vars(self)["curframe_locals"] = start.f_locals

            def interaction(self, frame: FrameType | None, traceback: Any) -> None:
                send(events.Debugging(True))
                stdin, sys.stdin = sys.stdin, keyboard  # for `interact`
                try:
                    super().interaction(frame, traceback)
                finally:
                    sys.stdin = stdin
                    send(events.Debugging(False))

            def set_quit(self) -> None:
                session.shouldfail = "The debugger was quit."
                super().set_quit()

        return PlanPdb(stdin=keyboard, stdout=self._screen, nosigint=True)


def _frames(trace: TracebackType | None) -> list[FrameType]:
    frames = []
    while trace:
        frames.append(trace.tb_frame)
        trace = trace.tb_next
    return frames
