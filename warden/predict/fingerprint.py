"""What is known of a classifier before it answers, as digests: its arguments, and the code that it can reach."""

import hashlib
import os
import sys
from collections.abc import Iterable, MutableMapping
from pathlib import Path

from warden.predict.sources import Sources, file_digest

RECORDING = "what Warden records"  # a part, so that answers with a lesser record are not taken for unchanged


class Fingerprint:
    """The parts of one classifier. If any part differs, answers that were stored before are not reused.

    Attributes:
        parts: The digest of each part, under a name that a person would know it by.
        word_sums: A checksum of each part that ignores the order of its words. It only explains a change.
        unreadable: The parts whose state Warden can't see. With any, no answer is reused.
        uses: What it is known to use beyond those parts, named as `Dependencies.state` takes them.
        named_paths: Files and folders that a callable holds the path of. Native code may open them.
        server: The id of the local process that answers, and when it started.
        reached: Each object that a walk has met, with its digest. It is held, so that its id is not given to another.
        reached_globals: Each global that a walk has met, as its namespace's id and its name.
        loaded: The modules that were loaded before the classifier answered.
    """

    def __init__(self, sources: Sources) -> None:
        self.sources = sources
        self.parts: dict[str, str] = {}
        self.word_sums: dict[str, int] = {}
        self.unreadable: list[str] = []
        self.uses: set[str] = set()
        self.named_paths: set[str] = set()
        self.server: tuple[int, float] | None = None
        self.reached: MutableMapping[int, tuple[str, object]] = {}
        self.reached_globals: set[tuple[int, str]] = set()
        self.loaded = frozenset(sys.modules)

    def add(self, name: str, content: str | None) -> None:
        """Add a part. Parts that share a name count as one."""
        self.parts[name] = hashlib.sha256(ascii([self.parts.get(name), content]).encode()).hexdigest()[:16]

    def all_uses(self) -> set[str]:
        """Return `uses`, with a use for each of the named files."""
        return self.uses | {
            f"file:{self.sources.name_of(Path(path))}" for path in self.named_paths if os.path.isfile(path)
        }

    def add_files(self, paths: Iterable[Path]) -> None:
        """Add the contents of files."""
        for path in paths:
            if (name := self.sources.name_of(path)) not in self.parts:
                self.add(name, file_digest(path))
