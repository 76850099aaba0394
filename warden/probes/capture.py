"""Collects what a process prints."""

import os
import select
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

_BLOCK = 2**20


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

    @contextmanager
    def starting(self) -> Iterator[int]:
        """Give the descriptor for a process that the block starts."""
        self._reader, writer = os.pipe()
        os.set_blocking(self._reader, False)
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
