"""The present state of each thing that a classifier was seen to use.

A use has a name such as `variable:MODEL`, which is stored with its state. The state maps the names that a person would
know to digests, so that a run can say what changed.
"""

import gc
import hashlib
import io
import os
import sys
from collections import ChainMap, defaultdict
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from functools import cache, cached_property
from importlib.util import find_spec
from pathlib import Path
from types import FunctionType

import msgspec

from warden.config.credentials import is_credential, looks_like_key
from warden.config.secret_values import hints_at_secret
from warden.data.live import FAILURE
from warden.predict.classifier import MAX_ANSWER, to_json
from warden.predict.file_reads import FILE_TIMES, LISTED, LOOKED_FOR, READS_FILE_TIMES
from warden.predict.fingerprint import Fingerprint
from warden.predict.libraries import Libraries, builds_in, entry_points_digest, library_part
from warden.predict.library_settings import library_settings
from warden.predict.object_graph import add_callable, add_import
from warden.predict.sources import UnknownSources, file_digest, is_source, source_text
from warden.predict.variables import environment_digests, variable_digests

State = dict[str, str]
PROJECT, SOURCES, ENVIRONMENT, SERVER = "project:", "sources:", "environment:", "server:"
_LONGEST_KEY = 10_000  # bytes


class Dependencies:
    """Works out each state once, as it was before the classifier answered.

    Args:
        fingerprint: What is known of the classifier before it answers.
        is_wardens: Tells the files that are Warden's to read and write: the gold, and its own records.

    Attributes:
        unseen: Why some state can't be known. With any, no answer is reused.
        outputs: The project's files that a run has written and not read.
        covered: The ids of the objects that the states so far take in.
    """

    def __init__(self, fingerprint: Fingerprint, is_wardens: Callable[[Path], bool]) -> None:
        self.fingerprint = fingerprint
        self.sources = fingerprint.sources
        self.is_wardens = is_wardens
        self.environment = dict(os.environ)
        self.unseen: list[str] = list(fingerprint.unreadable)
        self.outputs: set[str] = set()
        self.covered: set[int] = set()
        self._states: dict[str, State] = {}
        self._implied: dict[str, set[str]] = {}
        self._libraries = Libraries()
        self._settings = library_settings(self.sources) if fingerprint.reached else {}  # only for a callable
        self.location = cache(_location)

    def state(self, use: str) -> State:
        """Return the state of one use."""
        if use not in self._states:
            self._states.setdefault(use, self._work_out(use))  # another thread's may be earlier, and so truer
        return self._states[use]

    def implied_by(self, use: str) -> set[str]:
        """Return the uses that came to light as a state was worked out, such as the libraries that a module calls."""
        return self._implied.get(use, set())

    def changes(self, use: str, then: Mapping[str, str]) -> list[str]:
        """Return the names of what differs from a stored state."""
        now = self.state(use)
        left_out = self.outputs if use.startswith((PROJECT, "file:")) else ()
        return [name for name in {**now, **then} if now.get(name) != then.get(name) and name not in left_out]

    def is_own(self, package: str) -> bool:
        """Return whether a top-level package is the project's."""
        location = self.location(package)
        return package == "__main__" or (location is not None and self.sources.is_own(package, str(location)))

    def file_state(self, name: str) -> str | None:
        """Return the digest of a file, or of what the ending of `name` says was seen of it. None if it is missing."""
        path = self.sources.root / name
        if name.endswith(LOOKED_FOR):
            return "exists" if os.path.exists(path) else None
        if not name.endswith(LISTED):
            return self._digest(path)
        with suppress(OSError):
            names = [ascii(each) for each in sorted(os.listdir(path)) if each != "__pycache__"]
            return hashlib.sha256(to_json(names)).hexdigest()
        return None

    @cached_property
    def unreached(self) -> dict[str, list[FunctionType]]:
        """The project's functions that the fingerprint does not cover, by name. A library may hold any of them."""
        found = defaultdict(list)
        for each in gc.get_objects():
            if type(each) is FunctionType and id(each) not in self.fingerprint.reached:
                module, file = str(each.__globals__.get("__name__")), each.__globals__.get("__file__")
                if module == "__main__" or (isinstance(file, str) and self.sources.is_own(module, file)):
                    found[f"{module}.{each.__code__.co_qualname}"].append(each)
        return dict(found)

    def _work_out(self, use: str) -> State:
        kind, _, name = use.partition(":")
        root = self.sources.root
        match kind:
            case "variable":
                return variable_digests([name], self.environment, root)
            case "environment":
                return environment_digests(self.environment, root)
            case "import":
                return self._imported(use, *name.rsplit(":", 1))
            case "function":
                functions = frozenset(self.unreached.get(name, ()))
                return self._walked(use, lambda fingerprint: add_callable(fingerprint, functions, name))
            case "file":  # one that may have been read. It does not count if it turns out to be an output
                return self._digests([root / name])
            case "file times" if name:
                return self._times(name)
            case "sources":
                return self._project_files(is_source)
            case "project":
                return self._project_files(lambda path: path.suffix != ".log" and not holds_predictions(path))
            case "libraries":
                return builds_in([Path(os.path.normpath(root / name))])
            case "entry points":
                return {"the installed entry points": entry_points_digest()}
            case "server":
                return {"the server's process": ascii(self.fingerprint.server)}
        return {}  # no state of a later release's is equal to this, unless it is empty too

    def _imported(self, use: str, module: str, member: str) -> State:
        package = module.partition(".")[0]
        if (location := self.location(package)) and not self.is_own(package):
            if package == "django":  # it loads the project's settings and applications into its own globals
                self._implied[use] = {SOURCES}
            state = self._libraries.versions(package, location)
            for name, settings in self._settings.items():
                if name == package or library_part(name) in state:
                    self.unseen += settings.unreadable
                    state |= settings.parts
            return state
        loaded = self.fingerprint.loaded
        if module in loaded and module in sys.modules:
            is_to_be_loaded = f"{module}.{member}" not in loaded and self.sources.files_of(f"{module}.{member}")
            if not is_to_be_loaded:
                return self._walked(use, lambda fingerprint: add_import(fingerprint, sys.modules[module], member))
        # What the module reads and imports as it loads is seen then.
        files = [*self.sources.files_of(module), *self.sources.files_of(f"{module}.{member}")]
        if any(READS_FILE_TIMES.search(source_text(file)) for file in files):
            self._implied[use] = {FILE_TIMES}
        return self._digests(files)

    def _walked(self, use: str, add: Callable[[Fingerprint], None]) -> State:
        """Walk on from the fingerprint. What that covers is left out, since answering may have changed it by now."""
        more = Fingerprint(self.sources)
        more.reached = ChainMap(new := {}, self.fingerprint.reached)  # type: ignore[var-annotated]
        more.reached_globals, more.loaded = set(self.fingerprint.reached_globals), self.fingerprint.loaded
        add(more)
        self.unseen += more.unreadable
        self.covered.update(new)
        self._implied[use] = more.all_uses()
        return more.parts

    def _project_files(self, is_wanted: Callable[[Path], bool]) -> State:
        try:
            return self._digests(self.sources.every_file(is_wanted, self.is_wardens))
        except UnknownSources:
            self.unseen.append("the project (it has too many files to read)")
            return {}

    def _digests(self, paths: Iterable[Path]) -> State:
        return {self.sources.name_of(path): digest[:16] for path in paths if (digest := self._digest(path))}

    def _digest(self, path: Path) -> str | None:
        return _size_and_time(path) if self.sources.is_large_cached_file(path) else _content_digest(path)

    def _times(self, name: str) -> State:
        """Return the size and time of a file that was looked at, or of each entry of a folder that was listed."""
        path = self.sources.root / name
        paths = [path] if os.path.isfile(path) else []
        if name.endswith(LISTED):
            with suppress(OSError):
                paths = [each for each in path.iterdir() if each.name != "__pycache__" and not self.is_wardens(each)]
        return {f"the time of {self.sources.name_of(each)}": time for each in paths if (time := _size_and_time(each))}


def holds_predictions(path: Path) -> bool:
    """Return whether `LivePredictions.save` wrote a file."""
    if path.suffix.lower() not in (".jsonl", ".ndjson") or not path.is_file():
        return False
    with suppress(OSError, msgspec.DecodeError, UnicodeError), path.open("rb") as file:
        first = msgspec.json.decode(file.readline(3 * MAX_ANSWER))
        return isinstance(first, dict) and FAILURE in first and "failed_answer" in first
    return False


def _location(package: str) -> Path | None:
    """Return the file or the folder of a top-level package, without importing it."""
    with suppress(ImportError, ValueError):
        if spec := find_spec(package):
            return Path(next(iter(spec.submodule_search_locations or ()), spec.origin or ""))
    return None


def _size_and_time(path: Path) -> str | None:
    with suppress(OSError):
        status = path.stat()
        return hashlib.sha256(to_json([status.st_size, status.st_mtime_ns])).hexdigest()
    return None


def _holds_a_key(path: Path) -> bool:
    """Return whether a file is named like a credential, as `huggingface/token` is, and has nothing else in it."""
    with suppress(OSError):
        if hints_at_secret(path.stem) and path.is_file() and path.stat().st_size <= _LONGEST_KEY:
            return looks_like_key(text := source_text(path).strip()) and is_credential(path.stem, text)
    return False


def _content_digest(path: Path) -> str | None:
    """Return the digest of a file. That of an env file, or of a file that holds only a key, leaves credentials out."""
    if _holds_a_key(path):
        return "a credential"
    if not (path.name.startswith(".env") or path.suffix == ".env") or not path.is_file():
        return file_digest(path)
    from dotenv.parser import parse_stream

    with suppress(OSError):
        entries = parse_stream(io.StringIO(path.read_text("utf-8-sig", "backslashreplace")))
        kept = [each.original.string for each in entries if not is_credential(each.key or "", each.value or "")]
        return hashlib.sha256(to_json(kept)).hexdigest()
    return None
