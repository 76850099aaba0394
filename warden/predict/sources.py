"""Tells a project's own code from its libraries, and lists the files that a classifier may use."""

import glob
import hashlib
import os
import re
import sys
import tempfile
import traceback
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import cache
from itertools import pairwise
from pathlib import Path
from typing import Any

from warden.config.project import Project, find_project

MAX_SOURCE_FILES = 20_000
_SOURCE_SUFFIXES = {
    *(".py", ".pyx", ".js", ".mjs", ".cjs", ".jsx", ".ts", ".mts", ".tsx", ".go", ".rs", ".rb", ".php", ".r", ".jl"),
    *(".java", ".kt", ".scala", ".cs", ".swift", ".c", ".cc", ".cpp", ".h", ".sh", ".pl", ".lua", ".ex", ".jq"),
}
_LIBRARY_FOLDERS = {"site-packages", "dist-packages", "node_modules"}
_SYSTEM_FOLDERS = [
    *(Path(folder).resolve() for folder in ("/dev", "/proc", "/run", "/sys", "/usr/lib")),
    *(Path("/etc", name).resolve() for name in ("hostname", "hosts", "resolv.conf", "ssl", "pki")),
    Path(os.__file__).resolve().parent,
    Path(__file__).resolve().parents[1],
]
# Tools keep their own state in these, and change it on their own.
_OF_TOOLS = re.compile(
    r"__pycache__|\.(git(ignore)?|hg|svn|jj|idea|vscode|tox|nox|hypothesis|warden|ipynb_checkpoints|DS_Store"
    r"|coverage(\..*)?|(mypy|pytest|ruff)_cache|.*\.sw[op])"
)
# Where tools keep logins, which they renew on their own.
_CREDENTIAL_FILE = re.compile(
    r"/\.(aws|azure|oci|ssh|gnupg|kube|docker|config/(gcloud|gh)|netrc|pgpass|postgresql|databrickscfg)(/|$)"
    r"|/\.(.*/)?(credentials(\.json|\.toml)?|stored_tokens)$"
)
_LARGE_CACHED_FILE = 64 * 2**20  # bytes
_PATH_OR_VARIABLE = re.compile(r"""["'](/[\w./-]+|[A-Z][A-Z\d_]+(?=["']))""")
_NEIGHBOUR = re.compile(r"""["'=\s]/?((?:\.\./)+[\w.-]+)|(?:parent|dirname|\.\.["']).{0,60}?["'](\w[\w.-]*)["'/]""")


class UnknownSources(Exception):
    """The project has too many files to list."""


class Sources:
    """The code of the project that holds the working folder, or of the one that is given."""

    def __init__(self, project: Project | None = None) -> None:
        self._project = project or find_project(Path.cwd(), anywhere=True)
        self.root = self._project.root.resolve()
        self._is_own: dict[tuple[str, str | None], bool] = {}
        self._has_package = cache(self._find_package)  # a library has hundreds of modules

    def is_own(self, module: str, file: str | None) -> bool:
        """Return whether a module is the project's: neither Python's, Warden's nor an installed library's."""
        if (module, file) not in self._is_own:
            package = module.partition(".")[0]
            if file and _LIBRARY_FOLDERS.intersection(file.split(os.sep)):  # the project itself may be installed
                own = self._has_package(package)
            else:
                shadows = bool(file and Path(file).is_relative_to(self.root))
                own = package not in sys.stdlib_module_names or shadows
            self._is_own[module, file] = own and package != "warden"
        return self._is_own[module, file]

    def _find_package(self, package: str) -> bool:
        return any((folder / package / "__init__.py").exists() for folder in (self.root, self.root / "src"))

    def holds(self, path: Path) -> bool:
        """Return whether an absolute path is in the project, and outside the libraries that are installed there."""
        return path.is_relative_to(self.root) and not _LIBRARY_FOLDERS.intersection(path.parts)

    def may_be_input(self, path: Path) -> bool:
        """Return whether a file that a classifier read may shape its answers, unlike the system's and a library's."""
        for folder, package in pairwise(path.parts):
            if folder in _LIBRARY_FOLDERS:
                return self._has_package(package)  # the project itself may be installed
        if path.is_relative_to(self.root):
            return self.holds(path)
        is_systems = path.name in _LIBRARY_FOLDERS or any(map(path.is_relative_to, _SYSTEM_FOLDERS))
        return not (is_systems or _CREDENTIAL_FILE.search(str(path)))

    def is_large_cached_file(self, path: Path) -> bool:
        """Return whether a file is too large to read in each run, and in a hidden folder outside the project."""
        path = Path(os.path.normpath(path))
        is_cached = not path.is_relative_to(self.root) and any(part[0] == "." for part in path.parts)
        return is_cached and os.path.isfile(path) and os.path.getsize(path) > _LARGE_CACHED_FILE

    def named_places(self) -> set[str]:
        """Return the folders and files that the project's source names: by a path, or by a variable that holds one.

        A file brings those that share its stem, as a model's weights do. Other programs may be busy in the rest of its
        folder, and their reads can't be told from the classifier's.
        """
        found: set[Path] = set()
        with suppress(UnknownSources, OSError):
            siblings = set(os.listdir(self.root.parent))
            for file in self.every_file(is_source, lambda _: False):
                quoted, neighbours = _paths_named_in(file, file.stat().st_mtime_ns)
                for path in map(Path, filter(os.path.isabs, (os.environ.get(each, each) for each in quoted))):
                    found.add(path)
                    found.update(path.parent.glob(f"{glob.escape(path.stem)}.*") if os.path.isfile(path) else [])
                for relative, name in neighbours:
                    found.update([self.root / relative, file.parent / relative] if relative else [])
                    found.update([self.root.parent / name] if name in siblings else [])
        return {os.path.normpath(path) for path in found if path.suffix != ".log" and os.path.exists(path)}

    def name_of(self, path: Path) -> str:
        """Return a path from the project's root, so that it is the same in every checkout."""
        return os.path.relpath(path, self.root)

    def every_file(self, is_wanted: Callable[[Path], bool], is_output: Callable[[Path], bool]) -> list[Path]:
        """Return the wanted files of the project, without plans and outputs.

        Libraries are left out too, but for the file that lists a `node_modules` folder's versions.

        Raises:
            UnknownSources: There are more than MAX_SOURCE_FILES.
        """
        found: list[Path] = []
        for parent, names in _walk(self.root, is_output):
            paths = (Path(parent, name) for name in [*names, "node_modules/.package-lock.json"])
            found += [path for path in paths if is_wanted(path) and path.is_file() and not is_output(path)]
            if len(found) > MAX_SOURCE_FILES:
                raise UnknownSources
        return sorted(path for path in found if not self.is_plan(path))

    def places_to_watch(self, is_output: Callable[[Path], bool], named: Iterable[str]) -> Iterator[str]:
        """Yield the project's folders, and the folders and files outside it that `named` has."""
        yield from (parent for parent, _ in _walk(self.root, is_output))
        for path in map(Path, sorted(named)):
            is_apart = not (path.is_relative_to(self.root) or self.root.is_relative_to(path))
            is_everyones = str(path) in (tempfile.gettempdir(), os.path.expanduser("~"))
            if is_apart and self.may_be_input(path) and not is_everyones:
                yield from [str(path)] if os.path.isfile(path) and os.access(path, os.R_OK) else []
                for parent, _ in _walk(path, is_output):  # an import may read only the compiled file
                    yield from filter(os.path.isdir, (parent, os.path.join(parent, "__pycache__")))

    def is_plan(self, path: Path) -> bool:
        """Return whether a file is one of the project's numbered plans."""
        return path.name[:1].isdigit() and self._project.plans in path.parents

    def running_plans(self) -> dict[str, dict[str, Any]]:
        """Return the files of the plans whose code led to this call, with their globals."""
        files = {frame.f_code.co_filename: frame.f_globals for frame, _ in traceback.walk_stack(sys._getframe())}
        return {file: names for file, names in files.items() if self.is_plan(Path(file))}

    def files_of(self, module: str) -> list[Path]:
        """Return the project's files that this process would load a module from."""
        stems = [Path(folder, *module.split(".")).absolute() for folder in sys.path]
        files = [file for stem in stems for file in (Path(f"{stem}.py"), stem / "__init__.py") if file.is_file()]
        return [file for file in files if self.is_own(module, str(file))] if not module.endswith(".") else []


@cache
def _paths_named_in(file: Path, _modified: int) -> tuple[set[str], set[tuple[str, str]]]:
    """Return a source file's absolute paths and variables, and its paths to neighbouring folders."""
    text = source_text(file)
    return set(_PATH_OR_VARIABLE.findall(text)), set(_NEIGHBOUR.findall(text))


def _walk(top: Path, is_output: Callable[[Path], bool]) -> Iterator[tuple[str, list[str]]]:
    """Yield each folder with the names of its files, through links, and without libraries and tools' own."""
    visited = set()
    for parent, folders, names in os.walk(top, followlinks=True):
        real = os.path.realpath(parent)
        if real in visited or "pyvenv.cfg" in names or "conda-meta" in folders or not os.access(parent, os.R_OK):
            folders.clear()
            continue
        visited.add(real)
        kept = (name for name in sorted(folders) if not (name in _LIBRARY_FOLDERS or _OF_TOOLS.fullmatch(name)))
        folders[:] = [name for name in kept if not is_output(Path(parent, name))]
        yield parent, [name for name in names if not _OF_TOOLS.fullmatch(name)]


def is_source(path: Path) -> bool:
    """Return whether a file is named like source code, in any language."""
    return path.suffix.lower() in _SOURCE_SUFFIXES


def source_text(path: str | Path) -> str:
    """Return the text of a source file to search, or "" if it can't be read."""
    with suppress(OSError):
        return Path(path).read_text(errors="replace")
    return ""


def file_digest(path: Path) -> str | None:
    """Return the SHA-256 of a file, or None if there is no file to read."""
    with suppress(OSError):
        if path.is_file():
            with path.open("rb") as file:
                return hashlib.file_digest(file, "sha256").hexdigest()
    return None
