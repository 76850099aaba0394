"""The files that a command writes beside its output."""

import os
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import chain, count
from pathlib import Path
from typing import Any

import msgspec

from warden.cli.output import print_lines
from warden.data.spreadsheet import ROW_SUFFIXES, spreadsheet_bytes
from warden.outcomes import UsageError
from warden.storage import create_file, write_file, writing
from warden.text import inert, one_line, visible

_SECOND, _UNTOUCHED = 10**9, 123_000  # nanoseconds
_BY_FLAG = {"--html": (".html", ".htm"), "--writeup-to": (".md", ".markdown", ".txt")}
# How each flag's own files start: as a table, as JSON, or as an empty list. A spreadsheet saves a table differently.
_OWN_OUTPUT = {
    "--misses": re.compile(
        rb'\xef\xbb\xbf"id"."gold"."predicted"."absent"(."(group|text|failure)")*(\r|$)'
        rb'|\[?\{"id":".*?","gold":\[.*?\],"predicted":(null|\[.*?\]),"group":(null|".*?"),"text":|\[\]$'
    ),
    "--disagreements": re.compile(
        rb'\xef\xbb\xbf"id"."dimension"."annotator"."labels"(\r|$)'
        rb'|\[?\{"id":".*?","dimension":(null|".*?"),"ratings":\{|\[\]$'
    ),
    "--html": re.compile(rb"(?s)<!doctype html>.*Content-Security-Policy.*<title>[^<]*Warden"),
    "--writeup-to": re.compile(rb"# Confidence gate sweep\n"),
}


def check_destinations(outputs: Mapping[str, Path | None], inputs: Sequence[Path | None]) -> None:
    """Refuse, before any work is done, an output that can't be written or would destroy another file.

    Args:
        outputs: Where each flag writes, if it was given.
        inputs: The files that the command reads.

    Raises:
        UsageError: For a wrong ending, a missing folder, or a file that the same flag did not write.
    """
    for flag, path in outputs.items():
        if path is None:
            continue
        if os.path.exists(path) and any(path.samefile(each) for each in inputs if each):
            raise UsageError(f"{flag} {path} would overwrite an input file. Name another.")
        *others, last = suffixes = _BY_FLAG.get(flag, ROW_SUFFIXES)
        if path.suffix.lower() not in suffixes:
            raise UsageError(f"{flag} {path}: end the name in {', '.join(others)} or {last}.")
        if not os.path.isdir(path.parent):
            raise UsageError(f"{flag} {path} can't be written: there is no folder {path.parent}.")
        if (start := _start_of(path)) and not _OWN_OUTPUT[flag].match(start):
            raise UsageError(
                f"{flag} {path} would overwrite a file that {flag} did not write.",
                remedy="Name another file, or delete that one.",
            )


def _start_of(path: Path) -> bytes:
    with writing(path):
        if not path.is_file():
            return b""
        with path.open("rb") as stream:
            return stream.read(4096).strip()


def write_editable(path: Path, content: bytes | Iterable[bytes]) -> None:
    """Write a file in which people take notes. If the earlier one has been saved since it was written, keep a copy.

    The fraction of a second in its time of modification marks a file as untouched, since its content has no room for
    a mark.
    """
    with writing(path):
        if path.is_file() and path.stat().st_size and path.stat().st_mtime_ns % _SECOND != _UNTOUCHED:
            edited, content = path.read_bytes(), content if isinstance(content, bytes) else b"".join(content)
            if edited != content:
                copies = (path.with_stem(f"{path.stem}.edited-{number}") for number in count(1))
                copy = next(each for each in copies if create_file(each, edited, private=True))
                print_lines([visible(f"{path} may have been edited, so it is kept as {copy}.")], err=True)
        write_file(path, content)
        if path.is_file():
            written = path.stat()
            os.utime(path, ns=(written.st_atime_ns, written.st_mtime_ns - written.st_mtime_ns % _SECOND + _UNTOUCHED))


def write_rows(
    flag: str, path: Path, rows: Iterable[Any], header: Sequence[str], cells: Callable[[Any], Iterable[Sequence[str]]]
) -> None:
    """Write rows as JSON, or as a table in which each row is the lines that `cells` gives for it."""
    suffix = path.suffix.lower()
    if suffix == ".json":
        write_editable(path, msgspec.json.encode(list(rows)) + b"\n")
    elif suffix == ".jsonl":
        write_editable(path, (msgspec.json.encode(row) + b"\n" for row in rows))
    else:
        lines = (map(inert, map(one_line, line)) for row in rows for line in cells(row))
        write_editable(path, spreadsheet_bytes(chain([header], lines), suffix))
