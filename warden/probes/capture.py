"""Collects what a process prints."""

import os
import select
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from glob import glob

_BLOCK = 2**20
_IDLE_SECONDS = 0.25
_FILTER_SECONDS = 15


class Capture:
    """A pipe that is read for as long as anything can write to it, as a server left in the background may.

    A file would not do: `> /dev/stderr` empties it, and a full disk cuts it short unseen.

    Args:
        limit: How many bytes to keep, from the end.
        listener: What is given the bytes as they come. It must not raise.
    """

    def __init__(self, limit: int, listener: Callable[[bytes], None] = lambda _: None) -> None:
        self._listener = listener
        self._limit = limit
        self._kept = bytearray()
        self._size = 0
        self._is_open = True
        self._lock = threading.Lock()
        self._ended = threading.Event()

    @contextmanager
    def starting(self) -> Iterator[int]:
        """Give the descriptor for a process that the block starts."""
        self._reader, writer = os.pipe()
        os.set_blocking(self._reader, False)
        self._name = pipe_name(writer)
        try:
            yield writer
        finally:
            os.close(writer)
            threading.Thread(target=self._follow, daemon=True).start()

    def read(self, since: int = 0) -> tuple[bytes, int]:
        """Return the bytes that are kept from the offset `since` on, and how many have been written in all."""
        with self._lock:
            self._take()
            dropped = self._size - len(self._kept)
            return bytes(memoryview(self._kept)[max(0, since - dropped) :]), self._size

    def size(self) -> int:
        """Return how many bytes have been written."""
        with self._lock:
            self._take()
            return self._size

    def listen(self, listener: Callable[[bytes], None]) -> None:
        """Change the listener, once it has had all that is written so far."""
        with self._lock:
            self._take()
            self._listener = listener

    def close(self) -> None:
        """Keep nothing from now on."""
        with self._lock:
            self._limit = 0
            self._kept.clear()

    def _follow(self) -> None:
        waiting = select.poll()
        waiting.register(self._reader, select.POLLIN)
        while self._is_open:
            waiting.poll()
            self.size()
        os.close(self._reader)

    def _take(self) -> None:
        """One read empties a pipe, since a pipe holds no more than a block."""
        with suppress(BlockingIOError):
            data = os.read(self._reader, _BLOCK) if self._is_open else b""
            self._is_open = bool(data)
            self._size += len(data)
            self._kept += data
            del self._kept[: max(0, len(self._kept) - self._limit)]
            self._listener(data)
            if not data:
                self._ended.set()


def pipe_name(descriptor: int) -> str:
    """Return what /proc calls a pipe."""
    return f"pipe:[{os.fstat(descriptor).st_ino}]"


def wait_for_filters(captures: Sequence[Capture], own_input: str = "") -> None:
    """Wait for the rest of an ended command's output, which a filter such as `>(tee log)` may still hold.

    A server in the background keeps the pipes open for good, so the wait also ends once no filter has work left.

    Args:
        captures: The command's outputs.
        own_input: The `pipe_name` of its standard input. A process that only inherited this is no filter.
    """
    started = busy = time.monotonic()
    for capture in captures:
        capture.size()
        while not capture._ended.wait(0.02):
            now = time.monotonic()
            if _has_busy_filter({each._name for each in captures}, own_input):
                busy = now
            if now > min(busy + _IDLE_SECONDS, started + _FILTER_SECONDS):
                return


def _has_busy_filter(outputs: set[str], own_input: str) -> bool:
    """Whether a process that holds one of these pipes reads from another, which has more for it or has ended."""
    for folder in glob("/proc/[0-9]*/fd"):
        with suppress(OSError):
            source = os.readlink(f"{folder}/0")
            if not source.startswith("pipe:") or source == own_input or folder == f"/proc/{os.getpid()}/fd":
                continue
            if any(os.path.basename(os.path.realpath(each)) in outputs for each in glob(f"{folder}/*")):
                with open(f"{folder}/0", "rb", buffering=0) as pipe:
                    waiting = select.poll()
                    waiting.register(pipe, select.POLLIN)
                    if waiting.poll(0):
                        return True
    return False
