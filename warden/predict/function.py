"""A Python callable as a classifier: sync or async, in a thread or in a forked process."""

import functools
import inspect
import os
import signal
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from copy import deepcopy
from numbers import Integral, Real
from typing import TYPE_CHECKING, Any

from warden.predict.classifier import Caller, Classifier, parse_answer, to_json
from warden.predict.failures import CallFailed, failure_of_exception
from warden.predict.fingerprint import Fingerprint
from warden.predict.object_graph import add_callable
from warden.predict.use_hooks import answering, listener
from warden.probes.processes import process_tree, signal_each

if TYPE_CHECKING:
    from multiprocessing.connection import Connection

    from warden.predict.event_loop import LoopTask

_forking = threading.Lock()  # so that no child inherits a sibling's end of its pipe


class FunctionClassifier(Classifier):
    """A classifier that calls a Python function."""

    kind = "function"

    def __init__(self, function: Callable[[Any], Any]) -> None:
        self._function = function
        while isinstance(function, functools.partial):
            function = function.func
        named = function if hasattr(function, "__qualname__") else type(function)
        self.name = f"{getattr(named, '__module__', 'builtins')}.{named.__qualname__}"

    def identity(self) -> object:
        script = getattr(sys.modules["__main__"], "__file__", "") if self.name.startswith("__main__.") else ""
        return os.path.basename(script) + self.name

    def add_to(self, fingerprint: Fingerprint) -> None:
        add_callable(fingerprint, self._function)

    def request(self, columns: dict[str, Any], bare: bool) -> Any:
        return next(iter(columns.values())) if bare else columns

    def open(self, timeout: float) -> Caller:
        return _InThread(self._function)


class Isolated(FunctionClassifier):
    """In a process of its own, which can be killed whatever it is doing."""

    def open(self, timeout: float) -> Caller:
        return _InFork(self._function)


class _InThread(Caller):
    def __init__(self, function: Callable[[Any], Any]) -> None:
        self._function = function
        self._task: LoopTask | None = None

    def ask(self, request: Any) -> Any:
        try:
            answer = self._call(request if type(request) is str else deepcopy(request))  # it may be asked again
            if type(answer) is str and answer.isascii():
                return answer
            if isinstance(answer, tuple) and hasattr(answer, "_asdict"):
                answer = answer._asdict()
            elif isinstance(answer, set | frozenset):
                answer = sorted(answer, key=str)
            elif type(answer) is tuple and len(answer) == 2 and _is_confidence(*answer):
                answer = {"label": answer[0], "confidence": answer[1]}
            return parse_answer(to_json(answer))
        except (CallFailed, KeyboardInterrupt):
            raise
        except BaseException as error:  # sys.exit and pytest.skip too: neither may end the run
            raise failure_of_exception(error) from None

    def _call(self, request: Any) -> Any:
        token = answering.set(True)
        try:
            answer = self._function(request)
            if type(answer) is not str and inspect.isawaitable(answer):
                from warden.predict.event_loop import LoopTask

                self._task = LoopTask(answer)
                return self._task.result()
            return answer
        finally:
            answering.reset(token)

    def interrupt(self) -> None:
        if self._task:
            self._task.cancel()


class _InFork(Caller):
    def __init__(self, function: Callable[[Any], Any]) -> None:
        self._function = function
        self._interrupted = False
        self._killing = threading.Lock()  # so that no signal goes to a process id that has been given up
        self._child: tuple[int, Connection] | None = None

    def ask(self, request: Any) -> Any:
        _, pipe = self._child = self._child or self._fork()
        if self._interrupted:  # while it was starting
            self._kill()
        try:
            pipe.send(request)
            answer, used = pipe.recv()
        except (EOFError, OSError):
            self.close()
            raise CallFailed("its process died") from None
        if used and (recorder := listener.get()):
            recorder.merge(used)
        if isinstance(answer, CallFailed):
            raise answer
        return answer

    def interrupt(self) -> None:
        self._interrupted = True
        self._kill()

    def _kill(self) -> None:
        """Kill the forked process and the commands that it started, since one of those may be what hangs."""
        with self._killing:
            if self._child:
                signal_each(process_tree(self._child[0]), signal.SIGKILL)

    def close(self) -> None:
        self._kill()
        with self._killing:
            child, self._child = self._child, None
        if child:
            child[1].close()
            with suppress(ChildProcessError):
                os.waitpid(child[0], 0)

    def _fork(self) -> "tuple[int, Connection]":
        from multiprocessing import Pipe

        with _forking:
            ours, theirs = Pipe()
            if pid := os.fork():
                theirs.close()
                return pid, ours
        try:
            ours.close()
            caller, recorder = _InThread(self._function), listener.get()
            while True:
                try:
                    answer = caller.ask(theirs.recv())
                except CallFailed as failed:
                    answer = failed
                theirs.send((answer, recorder and recorder.take()))
        finally:
            os._exit(0)  # the code above this frame is the parent's


def _is_confidence(first: object, second: object) -> bool:
    """Tells ("spam", 0.9) from a pair of labels."""
    if isinstance(second, Integral):
        return isinstance(first, str)
    return isinstance(second, Real)
