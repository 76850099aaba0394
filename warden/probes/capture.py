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
    """

    def __init__(self, limit: int) -> None:
        self._limit = limit
        self._kept = bytearray()
        self._size = 0
        self._is_open = True
        self._listener: Callable[[bytes], None] | None = None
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

    def close(self) -> None:
        """Keep nothing from now on."""
        with self._lock:
            self._limit = 0
            self._kept.clear()

    def hand_over(self, listener: Callable[[bytes], None], since: int) -> None:
        """Give a listener the bytes from the offset `since` on, and all later ones as they come. Keep nothing."""
        with self._lock:
            if since < self._size:
                listener(bytes(self._kept[since - self._size :]))
            self._listener = listener
        self.close()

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
            if data and self._listener:
                self._listener(data)
