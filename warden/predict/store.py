"""Stored replies, so that an interrupted run resumes. One append-only JSON Lines file for each classifier version.

A line holds a reply, or starts a run, or lists what the classifier used in that run.
These are users' data, and must open in every later release: give each new field a default.
"""

import hashlib
import os
import re
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import msgspec

from warden.config.project import find_project
from warden.config.redaction import MASK, redact
from warden.data.data_home import data_home
from warden.outcomes import WardenError
from warden.predict.classifier import Reply, to_json
from warden.predict.dependencies import ENVIRONMENT, PROJECT, Dependencies
from warden.predict.recorder import UseRecorder
from warden.predict.redirections import redirected_files
from warden.progress import progress
from warden.storage import AppendLog, make_folder, open_log

FORMAT = 1
PathArgument = str | os.PathLike[str]
# The first release stored a rate limit as a failure, and left only its message to tell it by.
_STORED_RATE_LIMIT = re.compile(r"HTTP 429\b|RateLimitError\b|\w+: .{0,30}\b429\b")


class _StoredLine(msgspec.Struct, omit_defaults=True, gc=False):
    format: int
    key: str = ""
    reply: msgspec.Raw = msgspec.Raw(b"null")  # null withdraws the key's earlier reply
    parts: dict[str, str] | None = None  # a run starts here, and this is its classifier's fingerprint
    word_sums: dict[str, int] | None = None  # beside `parts`, to tell when only the order in one has changed
    notes_commands: bool = False  # beside `parts`. Without it, a command was recorded as any other process
    reads: dict[str, str | None] | None = None  # the digest of each file, or null for one that was missing
    uses: dict[str, dict[str, str]] | None = None  # the state of each variable, module and so on
    outputs: list[str] | None = None  # the project's files that were written and not read
    unseen: list[str] | None = None  # why the run's replies can't be known to hold


def digest(value: object) -> str:
    return hashlib.sha256(to_json(value)).hexdigest()


def store_folder(named: PathArgument | None) -> Path:
    """Return the folder of stored replies.

    By default it is outside the project, where neither git nor a CI job's upload of `runs/` reaches.
    """
    if named is not None:
        return Path(named).expanduser()
    return data_home() / find_project(Path.cwd(), anywhere=True).name / "answers"


def without_secrets(value: Any) -> Any:
    """Return a value with its secrets masked.

    Each text is masked by itself, so that no mask can break the structure.
    """
    text = to_json(value).decode()
    return value if redact(text) == text else _masked(msgspec.json.decode(text))


def _masked(value: Any) -> Any:
    if isinstance(value, dict):
        return {redact(key): _masked(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_masked(item) for item in value]
    return redact(value) if isinstance(value, str) else value


def _masks_in(answer: Any) -> int:
    return to_json(answer).count(MASK.encode())


class _StoredRun(NamedTuple):
    replies: dict[str, Reply | None]
    used: list[_StoredLine]


class Store:
    """The open file of one classifier's replies.

    Args:
        log: The file.
        dependencies: The state of what the classifier uses, or None if a `cache_key` vouches for all of that.

    Attributes:
        changed: What the classifier used for some stored replies, and has changed since.
        unseen: What it used for some stored replies, and Warden can't see.
        has_masked: Whether a stored answer was passed over, since a secret had been taken out of it.
        has_lesser_record: Whether replies were passed over, since an earlier release recorded too little of them.
    """

    def __init__(self, log: AppendLog, dependencies: Dependencies | None) -> None:
        self.path = log.path
        self.changed: list[str] = []
        self.unseen: list[str] = []
        self.has_masked = self.has_lesser_record = False
        self._log = log
        self._dependencies = dependencies
        self._recorder: UseRecorder | None = None
        if dependencies is None:  # without the key, nothing says which code made these replies
            self._start = _line(parts={}, unseen=["what was used for answers that were stored under a cache_key"])
        else:
            fingerprint = dependencies.fingerprint
            self._start = _line(parts=fingerprint.parts, word_sums=fingerprint.word_sums, notes_commands=True)

    def read(self, keys: Iterable[str]) -> dict[str, Reply]:
        """Return the last usable reply under each key. A line that a kill or a full disk tore is passed over."""
        runs, found = self._runs(set(keys)), {}
        if dependencies := self._dependencies:
            self._learn_outputs(dependencies, [line for run in runs for line in run.used])
            runs = self._unchanged(dependencies, runs)
        for run in runs:
            found.update(run.replies)
        return {key: each for key, each in found.items() if each and not _STORED_RATE_LIMIT.match(each.error or "")}

    @contextmanager
    def recording(self, *, in_this_process: bool) -> Iterator[None]:
        """Store what the classifier uses while the block asks it."""
        if not (self._dependencies and self._dependencies.fingerprint.parts):  # a remote endpoint uses nothing here
            yield
            return
        self._recorder = UseRecorder(self._dependencies)
        with self._recorder.recording(in_this_process=in_this_process):
            try:
                yield
            finally:
                if not self._start and (used := self._newly_used()):  # as a program may write a file as it ends
                    self._log.append(used)

    def add(self, key: str, reply: Reply) -> None:
        """Append a reply, after what was used on the way to it."""
        kept = without_secrets(reply)
        if kept is not reply and _masks_in(kept.get("answer")) > _masks_in(reply.answer):
            kept["masked"] = True
        line = to_json(_StoredLine(FORMAT, key, msgspec.Raw(to_json(kept)))) + b"\n"
        self._log.append(self._start + self._newly_used() + line)
        self._start = b""

    def _newly_used(self) -> bytes:
        if not (self._recorder and (used := self._recorder.collect())):
            return b""
        return _line(**{field: value for field, value in used._asdict().items() if value})

    def _runs(self, wanted: set[str]) -> list[_StoredRun]:
        runs = [_StoredRun({}, [])]
        envelope, reply = msgspec.json.Decoder(_StoredLine).decode, msgspec.json.Decoder(Reply | None).decode
        for number, text in enumerate(self._log.reader(), 1):
            with suppress(msgspec.DecodeError, UnicodeError):
                line = envelope(text)
                if line.format > FORMAT:
                    raise WardenError(f"{self.path}, line {number}: a newer Warden stored this answer. Upgrade.")
                if line.parts is not None:
                    runs.append(_StoredRun({}, []))
                if not line.key:
                    runs[-1].used.append(line)
                elif line.key in wanted:
                    runs[-1].replies[line.key] = reply(line.reply)
        return runs

    def _learn_outputs(self, dependencies: Dependencies, lines: list[_StoredLine]) -> None:
        """Leave out of the whole project what earlier runs wrote, and the files that take this run's output."""
        dependencies.outputs.update(name for line in lines for name in line.outputs or ())
        fingerprint, sources = dependencies.fingerprint, dependencies.sources
        if not fingerprint.parts:
            return
        files = filter(sources.holds, redirected_files(fingerprint.server and fingerprint.server[0]))
        if new := set(map(sources.name_of, files)) - dependencies.outputs:
            dependencies.outputs |= new
            if lines:
                self._log.append(_line(outputs=sorted(new)))
            else:
                self._start += _line(outputs=sorted(new))

    def _unchanged(self, dependencies: Dependencies, runs: list[_StoredRun]) -> list[_StoredRun]:
        """Return the runs for which all that the classifier used is as it was."""
        kept, file_state = [], cache(dependencies.file_state)
        for run in (run for run in runs if run.replies):
            unseen = [why for line in run.used for why in line.unseen or ()]
            changed = [
                name for line in run.used for name, then in (line.reads or {}).items() if file_state(name) != then
            ]
            for line in run.used:
                changed += [name for use in (line.uses or {}).items() for name in dependencies.changes(*use)]
            if unseen or changed:
                self.changed, self.unseen = list(dict.fromkeys(changed)), unseen
            elif PROJECT not in dependencies.fingerprint.uses and _may_have_run_a_command(run):
                self.has_lesser_record = True
            else:
                kept.append(run)
        return [] if dependencies.unseen else kept


def _may_have_run_a_command(run: _StoredRun) -> bool:
    """Return whether a callable started a process, in a release that did not tell a command from a pool."""
    uses = {use for line in run.used for use in line.uses or ()}
    return {PROJECT, ENVIRONMENT} <= uses and not any(line.notes_commands for line in run.used)


def _line(**fields: Any) -> bytes:
    return to_json(_StoredLine(FORMAT, **fields)) + b"\n"


def store_path(folder: PathArgument | None, name: str, store_id: str) -> Path:
    """Return the file that holds a classifier's replies. `store_id` tells it from others of the same name."""
    return store_folder(folder) / f"{re.sub(r'[^A-Za-z0-9_]+', '-', name)[-60:].strip('-')}-{store_id}.jsonl"


def stored_parts(path: Path) -> tuple[dict[str, str], dict[str, int]]:
    """Return the parts of the classifier that began a file, and their word sums. Older files lack either."""
    with suppress(OSError, msgspec.DecodeError, UnicodeError), path.open("rb") as file:
        line = msgspec.json.decode(file.readline(), type=_StoredLine)
        return line.parts or {}, line.word_sums or {}
    return {}, {}


@contextmanager
def open_store(path: Path, name: str, dependencies: Dependencies | None) -> Iterator[Store]:
    """Open a file of replies. A second run of the same classifier waits here, rather than pay for the same rows."""
    make_folder(path.parent, private=True, ignored=not path.parent.is_dir())
    with ExitStack() as stack:
        with progress(f"waiting for another run of {name}"):
            log = stack.enter_context(open_log(path, private=True))
        yield Store(log, dependencies)
