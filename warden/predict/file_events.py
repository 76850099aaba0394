"""Asks Linux which files are read and written in some folders, whether by native code or by another process."""

import ctypes
import os
import struct
import sys
import threading
from collections.abc import Iterable
from contextlib import suppress
from typing import NamedTuple

MAX_FOLDERS = 20_000
_ACCESS, _MODIFY, _CLOSE_NOWRITE, _OPEN, _MOVED_TO, _CREATE = 0x1, 0x2, 0x10, 0x20, 0x80, 0x100
_OVERFLOW, _IS_FOLDER = 0x4000, 0x4000_0000
_READ, _WRITTEN = _ACCESS | _CLOSE_NOWRITE, _MODIFY | _MOVED_TO | _CREATE
_HEADER = struct.Struct("iIII")  # the watch, the mask, a cookie, and the length of the name


class Touched(NamedTuple):
    """The paths that were used since the last look."""

    read: set[str]
    written: set[str]
    listed: set[str]
    opened: set[str]  # and no more, as a file is that is mapped into memory, or is yet to be written


class FileEvents:
    """An inotify instance. It can't tell which process used a file, so another's use counts too.

    Attributes:
        is_complete: False once an event may have been missed, as on a system without inotify.
    """

    def __init__(self) -> None:
        self._libc = ctypes.CDLL(None)
        self._descriptor = self._libc.inotify_init1(os.O_NONBLOCK | os.O_CLOEXEC) if sys.platform == "linux" else -1
        self._folders: dict[int, str] = {}
        self.is_complete = self._descriptor >= 0

    def watch(self, folders: Iterable[str]) -> None:
        """Report the files that are directly in these folders. A file stands for itself."""
        for folder in folders if self.is_complete else ():
            watch = self._libc.inotify_add_watch(self._descriptor, os.fsencode(folder), _READ | _WRITTEN | _OPEN)
            if watch < 0 or len(self._folders) >= MAX_FOLDERS:
                self.is_complete = False
                return
            self._folders.setdefault(watch, folder)

    def take(self) -> Touched | None:
        """Return what was used since the last call, or None if nothing was."""
        data = b""
        with suppress(OSError):  # nothing more is waiting
            while True:
                data += os.read(self._descriptor, 1 << 16)
        if not data:
            return None
        masks: dict[str, int] = {}
        place = 0
        while place < len(data):
            watch, mask, _, length = _HEADER.unpack_from(data, place)
            place += _HEADER.size + length
            self.is_complete &= not mask & _OVERFLOW
            if folder := self._folders.get(watch):
                name = os.fsdecode(data[place - length : place].rstrip(b"\0"))
                path = os.path.join(folder, name) if name else folder
                masks[path] = masks.get(path, 0) | mask
        touched = Touched(set(), set(), set(), set())
        for path, mask in masks.items():
            if mask & _IS_FOLDER:
                touched.listed.update([path] if mask & _ACCESS else [])
                continue
            if mask & _READ:
                touched.read.add(path)
            elif not mask & _WRITTEN:
                touched.opened.add(path)
            if mask & _WRITTEN:
                touched.written.add(path)
        return touched

    def close(self) -> None:
        """Stop watching. The kernel takes some milliseconds over that, so nothing waits for it."""
        if self._descriptor >= 0:
            threading.Thread(target=os.close, args=[self._descriptor], daemon=True).start()
        self._descriptor = -1
