"""The audit events and the paths that tell which files a process reads, looks for or lists."""

import importlib.util
import os
import re
from contextlib import suppress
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
