"""Runs pytest in a child process, so that no crash, hang or `os._exit(0)` can lose a result or fake one."""

import os
import re
import select
import signal
import socket
import sys
import time
from collections.abc import Callable, Iterable, Sequence
from contextlib import ExitStack, closing, suppress

from warden.outcomes import WrongCall
from warden.postgres.throwaway import Throwaway
from warden.record.model import Run
from warden.runner import events
from warden.runner.agenda import Agenda
from warden.runner.channel import Channel
from warden.runner.child import run_child
from warden.runner.output import Output, last_words
from warden.runner.recorder import Recorder

GRACE_SECONDS = 3  # for fixtures to clean up, after a time-out or Ctrl-C
_POLL_SECONDS = 0.1
_PYTEST_FINISHED, _PYTEST_USAGE_ERROR = (0, 1, 5), 4


def supervise(agenda: Agenda, pytest_args: Sequence[str], show: Callable[[Iterable[str]], None]) -> Run:
    with ExitStack() as stack:
        recorder = Recorder(agenda, show)
        supervisor = _Supervisor(agenda, pytest_args, recorder, stack.enter_context(closing(Throwaway())))
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            if signal.getsignal(number) != signal.SIG_IGN:  # as under nohup
                stack.callback(signal.signal, number, signal.signal(number, supervisor.interrupt))
        supervisor.run()
        return recorder.finish(supervisor.interrupted)


class _Supervisor:
    def __init__(self, agenda: Agenda, pytest_args: Sequence[str], recorder: Recorder, throwaway: Throwaway) -> None:
        self._agenda = agenda
        self._pytest_args = pytest_args
        self._recorder = recorder
        self._throwaway = throwaway
        self.interrupted = ""
        self._child = 0
        self._deadline = self._limit = 0.0
        self._output = Output()
        self._log_step: int | None = None
        self._ended: events.Ended | None = None

    def run(self) -> None:
        """After a crash, the plans that have not begun go on in a new child."""
        while (steps := self._recorder.remaining) and not self.interrupted:
            crash = self._run_child(steps)
            said = self._output.text().strip()
            self._store_output()
            if self.interrupted or (self._ended and self._ended.status in _PYTEST_FINISHED):
                return
            if self._ended and self._ended.status == _PYTEST_USAGE_ERROR and self._pytest_args:
                self._recorder.finish("pytest refused its arguments")
                raise WrongCall(f"pytest refused the arguments after --:\n{said}")
            if not self._recorder.crashed(f"{crash}\n{last_words(said)}".strip()):
                return

    def interrupt(self, number: int, _: object) -> None:
        self._deadline = time.monotonic() + (0 if self.interrupted else GRACE_SECONDS)
        self.interrupted = "Ctrl-C" if number == signal.SIGINT else signal.Signals(number).name
        self._signal_child(signal.SIGINT)

    def _run_child(self, steps: list[int]) -> str:
        """Returns how it ended, in case that was a crash."""
        ours, theirs = socket.socketpair()
        (printed, output), (watched, lifeline) = os.pipe(), os.pipe()
        self._ended = self._log_step = None
        self._allow(self._agenda.project.config.timeout)
        sys.stdout.flush()
        if (child := os.fork()) == 0:
            ours.close()
            os.close(printed)
            os.close(lifeline)
            run_child(self._agenda, steps, self._pytest_args, self._throwaway, Channel(theirs), output, watched)
        self._child = child
        theirs.close()
        os.close(output)
        os.close(watched)
        os.set_blocking(printed, False)
        try:
            status = self._watch(Channel(ours), printed)
            overran = time.monotonic() >= self._deadline
        finally:
            self._signal_child(signal.SIGKILL)  # with whatever its plans left running
            self._child = 0
            self._drain(printed)
            ours.close()
            os.close(printed)
            os.close(lifeline)
        if status is None:
            status = os.waitpid(child, 0)[1]
        code = os.waitstatus_to_exitcode(status)
        if self._ended:
            return "pytest stopped before it had run every check."
        if overran:
            return f"The plan passed its time limit of {self._limit:g} s, and was killed. Mend it, or raise `timeout`."
        return (
            f"The plan's process died ({signal.strsignal(-code)})."
            if code < 0
            else f"The plan's process exited ({code})."
        )

    def _watch(self, channel: Channel, printed: int) -> int | None:
        """Until the child ends, overruns or dies. Returns its wait status, if that is known."""
        status = None
        sources = [channel.end.fileno(), printed]
        while not self._ended and time.monotonic() < self._deadline:
            ready, _, _ = select.select(sources, [], [], _POLL_SECONDS if status is None else 0)
            if printed in ready and not self._drain(printed):
                sources.remove(printed)
            if sources[0] in ready:
                if not channel.read():
                    break
                for event in channel.messages():
                    self._handle(event, channel, printed)
            elif status is not None:
                break
            else:  # a process that it forked may be holding the channel open
                child, exit_status = os.waitpid(self._child, os.WNOHANG)
                status = exit_status if child else None
        return status

    def _handle(self, event: events.Event, channel: Channel, printed: int) -> None:
        if isinstance(event, events.Ended):
            self._ended = event
        if isinstance(event, events.Importing | events.Beginning):
            self._allow(self._agenda.steps[event.step].seconds)
        if isinstance(event, events.Beginning):
            self._drain(printed)
            self._store_output()
            self._log_step = event.step
        answer = self._recorder.handle(event)
        if isinstance(event, events.ANSWERED):
            with suppress(ConnectionError):
                channel.send(answer)

    def _allow(self, seconds: float) -> None:
        if not self.interrupted:
            self._limit, self._deadline = seconds, time.monotonic() + seconds + GRACE_SECONDS

    def _drain(self, printed: int) -> bool:
        """Take one pipeful. False once nothing can write to it any more."""
        try:
            data = os.read(printed, 2**20)
        except BlockingIOError:
            return True
        self._output.add(data)
        return bool(data)

    def _store_output(self) -> None:
        text, self._output = self._output.text(), Output()
        if not text:
            return
        folder, log = self._recorder.folder, "logs/imports.log"
        if self._log_step is not None:
            plan = self._recorder.run.plans[self._log_step]
            log = plan.log = f"logs/{self._log_step + 1}-{re.sub(r'[^A-Za-z0-9_.-]', '_', plan.name)[:200]}.log"
        folder.write(folder.path / log, text.encode())

    def _signal_child(self, number: int) -> None:
        if self._child:
            with suppress(ProcessLookupError, PermissionError):  # it is gone
                os.killpg(self._child, number)
