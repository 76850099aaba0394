"""A status line for long work: on standard error, only on a terminal, and only once the work has lasted a moment."""

import os
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from warden.text import one_line

_QUIET_SECONDS = 1.0
_REDRAW_SECONDS = 0.2
_ERASE = "\r\x1b[K"


class Progress:
    """Set these as the work goes on. That costs no more than any assignment: a thread does the drawing."""

    def __init__(self, doing: str, total: int | None) -> None:
        self.doing = doing
        self.done = 0
        self.total = total
        self._started = time.monotonic()

    def __str__(self) -> str:
        count = f"{self.done:,} of {self.total:,}, " if self.total else f"{self.done:,}, " if self.done else ""
        return f"[{count}{time.monotonic() - self._started:.0f} s] {one_line(self.doing)}"


class _Line:
    """The one line that all work shares. The innermost work is shown."""

    def __init__(self) -> None:
        self.lock = threading.RLock()
        self.work: list[Progress] = []
        self._drawn = False

    def keep_drawing(self, ended: threading.Event) -> None:
        pause = _QUIET_SECONDS
        while not ended.wait(pause):
            pause = _REDRAW_SECONDS
            with self.lock, suppress(OSError):
                if self.work:  # with wrapping off, so that a long line can still be erased
                    self._drawn = True
                    os.write(2, f"{_ERASE}\x1b[?7l{self.work[-1]}\x1b[?7h".encode())

    def erase(self) -> None:
        if self._drawn:
            self._drawn = False
            with suppress(OSError):
                os.write(2, _ERASE.encode())


_line = _Line()
os.register_at_fork(after_in_child=_line.__init__)  # type: ignore[misc]  # the thread and its lock stay behind


@contextmanager
def progress(doing: str, total: int | None = None) -> Iterator[Progress]:
    """Show `doing` while the block runs. `doing` must hold no secret."""
    work = Progress(doing, total)
    if not (sys.stderr and sys.stderr.isatty()) or os.environ.get("TERM") == "dumb":
        yield work
        return
    ended = threading.Event()
    if not _line.work:
        threading.Thread(target=_line.keep_drawing, args=[ended], daemon=True).start()
    _line.work.append(work)
    try:
        yield work
    finally:
        ended.set()
        with out_of_the_way():
            _line.work = [other for other in _line.work if other is not work]


@contextmanager
def out_of_the_way() -> Iterator[None]:
    """Erase the status line, and keep it away while the block prints."""
    with _line.lock:
        _line.erase()
        yield
