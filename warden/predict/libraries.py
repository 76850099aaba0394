"""Finds the versions of the installed libraries that a classifier uses."""

import hashlib
import os
import re
import sys
from collections.abc import Iterable, Mapping
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from warden.predict.sources import source_text

# These lines of a RECORD differ with the installer and the place: scripts, metadata, bytecode and editable links.
_OF_THE_INSTALLER = re.compile(r"^\.\./|\.dist-info/|\.(pyc|pth),|^_+editable_")
_METADATA_FOLDER = re.compile(r"(.+?)-([^-]+?)(-py[\d.]+)?\.(dist|egg)-info")
_REQUIRED_NAME = re.compile(r"[\w.-]+")
# Any other driver is known by the `paramstyle` of PEP 249, if this process has loaded it.
_DRIVERS = re.compile(
    r"(asyncpg|aiopg|aiomysql|asyncmy|redis|valkey|pymongo|motor|cassandra|neo4j|django\.db"
    r"|psycopg2?|pg8000|pymysql|MySQLdb|pyodbc)(\..*)?"
)
_EMBEDDED_DATABASES = ("sqlite3", "duckdb", "_duckdb")  # their databases are files, which are seen


def library_part(name: str) -> str:
    """Return the name under which a distribution's build is stored and shown."""
    return f"the library {_normalised(name)}"


class Libraries:
    """The distributions that this process can import."""

    def versions(self, package: str, location: Path) -> dict[str, str]:
        """Return the build of each distribution that gives a package, and of all that those require.

        Args:
            package: The name that is imported.
            location: Its file or folder. A package that no distribution lists counts by its files' sizes and times.
        """
        from importlib.metadata import PathDistribution

        name = _normalised(package)
        waiting = [name] if name in self._installed else list(self._distributions.get(package, ()))
        if not waiting:
            files = [path for path in (location, *sorted(location.rglob("*"))) if path.is_file()]
            stamps = [
                (each.st_size, each.st_mtime_ns) for path in files if path.suffix != ".pyc" for each in [path.stat()]
            ]
            return {library_part(package): str(hash(tuple(stamps)))}
        found: dict[str, str] = {}
        while waiting:
            if (name := _normalised(waiting.pop())) in self._installed and name not in found:
                version, folder = self._installed[name]
                found[name] = _build(version, folder)
                required = (
                    each for each in PathDistribution(folder).requires or () if "extra" not in each.partition(";")[2]
                )
                waiting += [match[0] for match in map(_REQUIRED_NAME.match, required) if match]
        return {library_part(name): version for name, version in found.items()}

    @cached_property
    def _installed(self) -> dict[str, tuple[str, Path]]:
        return installed_in(map(Path, sys.path))

    @cached_property
    def _distributions(self) -> Mapping[str, list[str]]:
        from importlib.metadata import packages_distributions

        return packages_distributions()


def installed_in(folders: Iterable[Path]) -> dict[str, tuple[str, Path]]:
    """Return the version and the metadata folder of each distribution. Of two with one name, the first counts."""
    found: dict[str, tuple[str, Path]] = {}
    for folder in folders:
        with suppress(OSError):
            for match in filter(None, map(_METADATA_FOLDER.fullmatch, sorted(os.listdir(folder)))):
                found.setdefault(_normalised(match[1]), (match[2], folder / match[0]))
    return found


def installed_for(program: str) -> dict[str, str]:
    """Return the builds of the Python libraries in the environment that a program belongs to."""
    return builds_in(sorted(Path(program).absolute().parent.parent.glob("lib/python*/*-packages")))


def builds_in(folders: Iterable[Path]) -> dict[str, str]:
    """Return the builds of the Python libraries that are installed in some folders."""
    return {library_part(name): _build(*each) for name, each in installed_in(folders).items()}


def _build(version: str, metadata: Path) -> str:
    """Return a version with a digest of the files that were installed, since one version may be built many times."""
    files = sorted(line for line in source_text(metadata / "RECORD").splitlines() if not _OF_THE_INSTALLER.search(line))
    return f"{version} {hashlib.sha256(ascii(files).encode()).hexdigest()[:16]}"


def entry_points_digest() -> str:
    """Return a digest of the entry points that the installed distributions declare."""
    from importlib.metadata import distributions

    declared = {(point.group, point.name, point.value) for each in distributions() for point in each.entry_points}
    return hashlib.sha256(ascii(sorted(declared)).encode()).hexdigest()[:16]


def is_database_driver(module: str) -> bool:
    """Return whether a library's module talks to a database server."""
    package = module.partition(".")[0]
    follows_the_standard = any(
        "paramstyle" in getattr(sys.modules.get(name), "__dict__", ()) for name in (package, module)
    )
    return package not in _EMBEDDED_DATABASES and (follows_the_standard or bool(_DRIVERS.fullmatch(module)))


def _normalised(name: str) -> str:
    return re.sub(r"[-_.]+", "-", name).lower()
