"""The audit events and the paths that tell which files a process reads, looks for or lists."""

import importlib.util
import os
import re
from collections.abc import Callable
from contextlib import suppress
from functools import update_wrapper
from pathlib import Path
from typing import Any

LISTED, LOOKED_FOR = "/", "/."  # how a path ends if only a folder's names matter, or only whether it exists
FILE_TIMES = "file times:"  # a use: the code may choose among files by their times or sizes
READS_FILE_TIMES = re.compile(r"\b(st_|get)([mc]time(_ns)?|birthtime|size)\b")
OPENING_EVENTS = frozenset(["open", "sqlite3.connect"])
LISTING_EVENTS = frozenset(["os.listdir", "os.scandir"])


def absolute_path(given: Any) -> str:
    """Return the path in an audit event, or "" if it is a file descriptor or the working folder is gone."""
    try:
        return os.path.abspath(os.fsdecode(given))
    except (OSError, TypeError):
        return ""


def source_of(path: str) -> Path:
    """Return the file that an open stands for: the source of compiled Python, and otherwise the file itself."""
    with suppress(ValueError):
        return Path(importlib.util.source_from_cache(path))
    return Path(path)


def watch_look_ups(note: Callable[[object], None]) -> None:
    """Call `note` with each path that this process asks about, as `os.path.exists` does."""
    for name in ("stat", "lstat", "access"):  # Python has no audit event for these
        watched = _Watched(real := getattr(os, name), note)
        for able in (os.supports_dir_fd, os.supports_fd, os.supports_follow_symlinks, os.supports_effective_ids):
            able.update([watched] if real in able else [])
        setattr(os, name, watched)


class _Watched:
    """`os.stat` or a relative. Like them, and unlike a function, it does not turn into a method in a class."""

    def __init__(self, function: Callable[..., Any], note: Callable[[object], None]) -> None:
        update_wrapper(self, function)
        self.__module__ = "os"
        self._function = function
        self._note = note

    def __call__(self, path: Any, *arguments: Any, **options: Any) -> Any:
        __tracebackhide__ = True
        self._note(path)
        return self._function(path, *arguments, **options)

    def __reduce__(self) -> str:
        return self._function.__name__  # so that it is pickled by its name in `os`
