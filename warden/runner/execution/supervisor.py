"""Runs pytest in a child process, so that no crash, hang or `os._exit(0)` can lose a result or fake one."""

import gc
import os
import select
import signal
import socket
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress

from warden.outcomes import SetupError, UsageError
from warden.postgres.throwaway import Throwaway
from warden.probes.processes import CLEANUP_SECONDS, stop_session
from warden.runner import events
from warden.runner.execution.channel import Channel
from warden.runner.execution.child import run_child
from warden.runner.execution.orphan_guard import OrphanGuard
from warden.runner.execution.output import LiveOutput, Output, last_words
from warden.runner.execution.result_tracker import ResultTracker
from warden.runner.plans.schedule import Schedule

STOPPING_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
GRACE_SECONDS = CLEANUP_SECONDS + 2  # for fixtures to clean up, after a time-out or Ctrl-C
_POLL_SECONDS = 0.1
_CONTROL_C = "Ctrl-C"
_PYTEST_USAGE_ERROR = 4


def supervise(
    schedule: Schedule,
    pytest_args: Sequence[str],
    tracker: ResultTracker,
    throwaway: Throwaway,
    echo: Callable[[str], None] | None = None,
) -> str:
    """Run the tracker's steps, and give `echo` their output as it comes. Returns what interrupted them, if anything."""
    supervisor = _Supervisor(schedule, pytest_args, tracker, throwaway, LiveOutput(echo) if echo else None)
    with interruption(supervisor.interrupt):
        supervisor.run()
    return supervisor.interrupted


@contextmanager
def interruption(interrupt: Callable[[str], None]) -> Iterator[None]:
    def handle(number: int, _: object) -> None:
        interrupt(_CONTROL_C if number == signal.SIGINT else signal.Signals(number).name)

    with ExitStack() as handlers:
        for number in STOPPING_SIGNALS:
            if signal.getsignal(number) != signal.SIG_IGN:  # as under nohup
                handlers.callback(signal.signal, number, signal.signal(number, handle))
        yield


class _Supervisor:
    def __init__(
        self,
        schedule: Schedule,
        pytest_args: Sequence[str],
        tracker: ResultTracker,
        throwaway: Throwaway,
        live: LiveOutput | None,
    ) -> None:
        self._live = live
        self._debugging = False
        self._schedule = schedule
        self._pytest_args = pytest_args
        self._tracker = tracker
        self._throwaway = throwaway
        self.interrupted = ""
        self._told = False
        self._child = 0
        self._deadline = self._limit = 0.0
        self._output = Output()
        self._log_step: int | None = None
        self._ended: events.Ended | None = None

    def run(self) -> None:
        """Run the plans in a child process. After a crash, those that have not begun go on in a new child."""
        while (steps := self._tracker.remaining) and not self.interrupted:
            crash = self._run_child(steps)
            said = self._output.text().strip()
            self._store_output()
            if self.interrupted or (self._ended and self._ended.status in events.PYTEST_FINISHED):
                return
            if self._ended:
                self._refuse_bad_start(self._ended.status, said)
            if not self._tracker.crashed(f"{crash}\n{last_words(said)}".strip()):
                return

    def interrupt(self, why: str) -> None:
        if self._debugging and why == _CONTROL_C:  # it cancels a line or a statement there, and the run goes on
            self._signal_child(signal.SIGINT)
            return
        self._deadline = time.monotonic() + (0 if self.interrupted else GRACE_SECONDS)
        self.interrupted = why
        self._told = self._signal_child(signal.SIGINT)

    def _refuse_bad_start(self, status: int, said: str) -> None:
        """Refuse the run if pytest could not use its plugins or its arguments, since no plan is to blame."""
        project = self._schedule.project
        unloaded = [name for name in project.config.plugins if f'ing plugin "{name}"' in said]
        if unloaded and self._log_step is None:
            raise SetupError(
                f"`plugins` in {project.where_to_configure} lists {unloaded[0]!r}, which pytest can't load. "
                f"Install it, or take it out.\n{last_words(said)}"
            )
        if status == _PYTEST_USAGE_ERROR and self._pytest_args:
            raise UsageError(f"pytest refused the arguments after --:\n{said}")

    def _run_child(self, steps: list[int]) -> str:
        """Run these steps in a new child process. Return how it ended, in case that was a crash."""
        ours, theirs = socket.socketpair()
        printed, output = os.pipe()
        self._ended = self._log_step = None
        self._debugging = False
        schedule = self._schedule
        self._allow(schedule.steps[steps[0]].seconds if schedule.options.debug else schedule.project.config.timeout)
        sys.stdout.flush()
        signal.pthread_sigmask(signal.SIG_BLOCK, STOPPING_SIGNALS)  # until each side is ready for them
        gc.freeze()  # or the child would copy every page of this process, just to look for garbage there
        if (child := os.fork()) == 0:
            ours.close()
            os.close(printed)
            run_child(self._schedule, steps, self._pytest_args, self._throwaway, Channel(theirs), output)
        self._child = child
        guard = OrphanGuard(child)
        signal.pthread_sigmask(signal.SIG_UNBLOCK, STOPPING_SIGNALS)
        theirs.close()
        os.close(output)
        os.set_blocking(printed, False)
        status = None
        try:
            self._tracker.handle(events.Idle())
            status = self._watch(Channel(ours), printed)
            overran = time.monotonic() >= self._deadline
        finally:
            if status is None:
                os.kill(child, signal.SIGKILL)
            stop_session(child)
            self._child = 0
            self._drain(printed)
            ours.close()
            os.close(printed)
            guard.dismiss()
        if status is None:
            status = os.waitpid(child, 0)[1]
        code = os.waitstatus_to_exitcode(status)
        if self._ended:
            return "pytest stopped before it had run every check."
        if overran:
            return f"The plan passed its time limit of {self._limit:g} s, and was killed. Mend it, or raise `timeout`."
        if code < 0:
            return f"The plan's process died ({signal.strsignal(-code)})."
        return f"The plan's process exited ({code})."

    def _watch(self, channel: Channel, printed: int) -> int | None:
        """Follow the child until it ends, overruns or dies. Return its wait status, if that is known."""
        status = None
        sources = [channel.end.fileno(), printed]
        while not self._ended and time.monotonic() < self._deadline:
            ready, _, _ = select.select(sources, [], [], _POLL_SECONDS if status is None else 0)
            if printed in ready and not self._drain(printed):
                sources.remove(printed)
            # A secret is reported before it can be printed, so output waits until every report has been read.
            if self._live and not select.select(sources[:1], [], [], 0)[0]:
                self._live.show(prompting=self._debugging)
            if self.interrupted and not self._told:  # it had no process group of its own yet
                self._told = self._signal_child(signal.SIGINT)
            if sources[0] in ready:
                if not channel.read():
                    break
                while channel.arrived:
                    self._handle(channel.arrived.popleft(), channel, printed)
            elif status is not None:
                break
            else:  # a process that it forked may be holding the channel open
                self._tracker.handle(events.Idle())
                child, exit_status = os.waitpid(self._child, os.WNOHANG)
                status = exit_status if child else None
        return status

    def _handle(self, event: events.Event, channel: Channel, printed: int) -> None:
        if isinstance(event, events.Ended):
            self._ended = event
        if isinstance(event, events.Debugging):
            self._drain(printed)
            self._debugging = event.active
        if isinstance(event, events.Withheld) and self._live and not self._schedule.options.debug:
            self._drain(printed)
            self._live.add(f"{event.text}\n".encode(errors="backslashreplace"))
        if isinstance(event, events.Importing | events.Beginning):
            self._allow(self._schedule.steps[event.step].seconds)
        if isinstance(event, events.Beginning):
            self._drain(printed)
            self._store_output()
            self._log_step = event.step
        answer = self._tracker.handle(event)
        if isinstance(event, events.ANSWERED):
            with suppress(ConnectionError):
                channel.send(answer)

    def _allow(self, seconds: float) -> None:
        if not self.interrupted:
            self._limit, self._deadline = seconds, time.monotonic() + seconds + min(GRACE_SECONDS, seconds + 2)

    def _drain(self, printed: int) -> bool:
        """Take one pipeful. False once nothing can write to it any more."""
        try:
            data = os.read(printed, 2**20)
        except BlockingIOError:
            return True
        if not self._debugging:  # what a person looks at there, such as rows, is stored in no log
            self._output.add(data)
        if self._live:
            self._live.add(data)
        return bool(data)

    def _store_output(self) -> None:
        if self._live:
            self._live.show(last=True)
        text, self._output = self._output.text(), Output()
        if text:
            self._tracker.handle(events.Printed(self._log_step, text))

    def _signal_child(self, number: int) -> bool:
        if self._child:
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(self._child, number)
                return True
        return False
