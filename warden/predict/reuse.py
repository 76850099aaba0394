"""Decides which stored replies a run may reuse, and says why it asks again."""

import re
from contextlib import AbstractContextManager
from pathlib import Path

from warden.outcomes import UsageError
from warden.predict.classifier import Classifier
from warden.predict.dependencies import Dependencies
from warden.predict.file_digests import output_test
from warden.predict.fingerprint import RECORDING, Fingerprint
from warden.predict.sources import Sources
from warden.predict.store import PathArgument, Store, digest, open_store, store_path, stored_parts
from warden.text import truncated_list

_ID_LENGTH = 24
_REORDERED = (
    " in order or punctuation only. A set's order differs in each run, so if you build a list or a pattern from a set,"
    " use sorted() on it"
)
_LESSER_RECORD = "the earlier answers have no record of all that the classifier used"
_STORE_ID = re.compile(rf"[0-9a-f]{{{_ID_LENGTH}}}")


class StoredAnswers:
    """The file of replies that belongs to a classifier as it is now.

    Args:
        classifier: The classifier, prepared.
        folder: The folder of the store, or None for the default.
        version: The version that the plan declares.
        watched: The digest of each watched file or folder.
        key: The plan's own word for the classifier's code and arguments, or the id of a file of replies.
        gold: The gold file, which is no input of the classifier's.

    Raises:
        UsageError: `key` is the id of a file, and comes with a version or watched files.
    """

    def __init__(
        self,
        classifier: Classifier,
        folder: PathArgument | None,
        version: str | None,
        watched: dict[str, str],
        key: str | None,
        gold: Path | None,
    ) -> None:
        self._name = classifier.name
        is_output, gold = output_test(folder), gold and gold.resolve()
        self._fingerprint = fingerprint = Fingerprint(Sources())
        self._dependencies = None
        if key is None:
            classifier.add_to(fingerprint)
            if fingerprint.parts:
                fingerprint.add(RECORDING, "3")
            self._dependencies = Dependencies(fingerprint, lambda path: path == gold or is_output(path))
        elif _STORE_ID.fullmatch(key) and (path := store_path(folder, self._name, key)).exists():
            if version is not None or watched:
                raise UsageError(
                    f"cache_key={key!r} names stored answers outright.", remedy="Leave out version and watch."
                )
            self._path, self._is_new = path, False
            return
        identity = [classifier.kind, classifier.identity(), version, sorted(watched.items())]
        if own := key or sorted(self._fingerprint.parts.items()):
            identity.append(own)
        self._path = store_path(folder, self._name, digest(identity)[:_ID_LENGTH])
        self._is_new = not (self._path.exists() and self._path.stat().st_size)

    def open(self) -> AbstractContextManager[Store]:
        """Open the file, to read the replies that may be reused and to add new ones."""
        return open_store(self._path, self._name, self._dependencies)

    def why_asked_again(self, store: Store) -> str | None:
        """Return what kept earlier replies from being reused, and how to reuse them all the same."""
        if unreadable := self._dependencies and self._dependencies.unseen:
            return f"no answer is reused without cache_key=, as Warden can't read {truncated_list(unreadable, shown=2)}"
        if store.changed:
            return f"asked again, as {truncated_list(store.changed, shown=3)} changed"
        if store.unseen:
            return f"asked again, as Warden can't read {truncated_list(store.unseen, shown=2)}"
        if store.has_masked:
            return "asked again, as some answers held a secret, which is never stored"
        if store.has_lesser_record:
            return f"asked again, as {_LESSER_RECORD} ({_how_to_reuse(self._path)})"
        if not (self._is_new and self._fingerprint.parts and (earlier := self._latest_other())):
            return None
        now, (then, word_sums) = self._fingerprint.parts, stored_parts(earlier)
        if not then:
            why = "the earlier answers have no record of the code that made them"
        elif now[RECORDING] != then.get(RECORDING):
            why = _LESSER_RECORD
        elif changed := [name for name in now | then if now.get(name) != then.get(name)]:
            why = f"{truncated_list(changed, shown=3)} changed"
            if all(name in word_sums and word_sums[name] == self._fingerprint.word_sums.get(name) for name in changed):
                why += _REORDERED
        else:
            return None  # the plan changed its version, or a file that it watches
        return f"asked again, as {why} ({_how_to_reuse(earlier)})"

    def _latest_other(self) -> Path | None:
        pattern = f"{self._path.stem[:-_ID_LENGTH]}{'?' * _ID_LENGTH}.jsonl"
        others = [path for path in self._path.parent.glob(pattern) if path != self._path and path.stat().st_size]
        return max(others, key=lambda path: path.stat().st_mtime_ns, default=None)


def _how_to_reuse(path: Path) -> str:
    return f'cache_key="{path.stem[-_ID_LENGTH:]}" reuses those answers'
