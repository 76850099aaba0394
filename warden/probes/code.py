"""Checks on the project's files."""

import codecs
import glob
import re
import unicodedata
from collections.abc import Iterator
from pathlib import Path
from typing import Self

from warden.core import assertions
from warden.outcomes import UsageError, WardenError
from warden.probes.equality import compiled, is_found, literal
from warden.probes.forbidden_text import ForbiddenText
from warden.probes.probe import Probe, stated, wanted
from warden.probes.value import Value
from warden.text import pluralize, truncated_list

# What other tools read in a glob and Python does not. A pattern with one of these would match nothing, or too little.
_NOT_GLOB = {
    r"\{[^{}]*,[^{}]*\}": "Braces are not expanded. Write one call for each choice.",
    r"\([^()]*\|[^()]*\)": "Choices with | are not expanded. Write one call for each choice.",
    r"[^/]\*\*|\*\*[^/]": "** crosses folders only when it stands alone, as in src/**/*.py.",
    r"\\": "Separate folders with /.",
    r"^~/|^$": "Give a path from the project's root.",
}


class Code:
    """The `code` fixture, which checks the project's files. Paths start at the project's root."""

    def __init__(self, root: Path) -> None:
        self._root = root

    def file(self, path: str | Path) -> "Files":
        """Assert that a file exists, so that a missing file never satisfies `lacks`.

        Args:
            path: The file's path, from the project's root.

        Returns:
            The file, to assert on its text.

        Raises:
            Failed: There is no such file.

        Example:
            >>> _ = command.run("echo 'DEBUG = False' > settings.py")
            >>> assert code.file("settings.py").contains("DEBUG = False")
        """
        if not (self._root / path).is_file():
            have = "a folder" if (self._root / path).is_dir() else f"nothing at {self._root / path}"
            mend = "for a pattern, use code.files" if "*" in str(path) else ""
            raise assertions.failed(str(path), have, "a file", mend=mend)
        return Files(self._root, str(path), [str(path)]).exists()

    def files(self, pattern: str) -> "Files":
        """Assert that a glob matches at least one file.

        Args:
            pattern: A glob, in which `**` crosses folders. Hidden files match too.

        Returns:
            The files, to assert on the text of each.

        Raises:
            Failed: It matches no file.

        Example:
            >>> _ = command.run("mkdir src; echo 'import os' > src/app.py")
            >>> assert code.files("src/**/*.py").lacks("import pdb")
        """
        names = [name for name in self._matches(pattern) if (self._root / name).is_file()]
        if not names:
            raise assertions.failed(pattern, f"no match under {self._root}", "at least one file")
        return Files(self._root, pattern, names).exists()

    def lacks_file(self, pattern: str | Path) -> bool:
        """Assert that nothing has this path or matches this glob.

        Its folder must exist, since a misspelt folder lacks everything. To assert that a folder is gone, name it.

        Args:
            pattern: A path or a glob, from the project's root.

        Returns:
            True, so that the call may follow `assert`.

        Raises:
            Failed: Something matches, or the folder to look in is missing.

        Example:
            >>> assert code.lacks_file("**/*.orig")
        """
        pattern = str(pattern)
        path = pattern.strip().rstrip("/")
        # As in .gitignore, a leading slash may stand for the project's root.
        readings = dict.fromkeys([pattern, path, glob.escape(path), path.lstrip("/")])
        if names := next(filter(None, map(self._matches, readings)), None):
            raise assertions.failed(pattern, truncated_list(names), "no such file")
        folder = re.split(r"[*?\[]", path)[0].rpartition("/")[0]
        if not (self._root / folder).is_dir():
            gone = next(
                each for each in [*Path(folder).parents[::-1], Path(folder)] if not (self._root / each).is_dir()
            )
            mend = f'check the spelling; if the whole folder should be gone, write lacks_file("{gone}")'
            raise assertions.failed(pattern, f"no folder {folder}", "a folder with no such file", mend=mend)
        assertions.held(pattern, "no such file", "no such file")
        return True

    def _matches(self, pattern: str) -> list[str]:
        for unsupported, remedy in _NOT_GLOB.items():
            if re.search(unsupported, pattern):
                raise UsageError(f"{pattern!r} is not a glob that Warden can read.", remedy=remedy)
        readings = {pattern, pattern.replace("[", "[[]")}  # brackets may be part of a name, as in app/[id]/page.tsx
        readings |= {unicodedata.normalize(form, each) for each in readings for form in ("NFC", "NFD")}
        found = (glob.glob(each, root_dir=self._root, recursive=True, include_hidden=True) for each in readings)
        return sorted(set().union(*found))


class Files(Probe):
    """One file or more, read as UTF-8. Each assertion raises `Failed` if it does not hold, and returns the files.

    Attributes:
        names: Their paths, from the project's root.
    """

    def __init__(self, root: Path, subject: str, names: list[str]) -> None:
        self._root = root
        self._subject = subject
        self.names = names

    def exists(self) -> Self:
        """Assert that the files exist, as `code.file` and `code.files` have done already.

        Returns:
            The same files, so that assertions chain.

        Raises:
            Failed: A file is missing. The call that looks for it raises this.

        Example:
            >>> _ = command.run("touch LICENSE")
            >>> assert code.file("LICENSE").exists()
        """
        return self._held(self._subject, pluralize(len(self.names), "file"), "at least one file")

    def contains(self, text: str, *, in_any: bool = False) -> Self:
        """Assert that each file has this text.

        Args:
            text: What to look for. Its case matters.
            in_any: One file that has it is enough.

        Returns:
            The same files, so that assertions chain.

        Raises:
            Failed: A file lacks the text, or with `in_any` every file does.

        Example:
            >>> _ = command.run("echo one > a.txt; echo two > b.txt")
            >>> assert code.files("*.txt").contains("two", in_any=True)
        """
        return self._present(literal(text), "{}", text, in_any)

    def matches(self, pattern: str, *, in_any: bool = False) -> Self:
        """Assert that a regular expression is found in each file.

        Args:
            pattern: It may be found anywhere. ^ and $ match at each line.
            in_any: One file that has it is enough.

        Returns:
            The same files, so that assertions chain.

        Raises:
            Failed: A file has no match, or with `in_any` none has one.

        Example:
            >>> _ = command.run("echo 'port = 80' > app.toml")
            >>> assert code.file("app.toml").matches("^port = [0-9]+$")
        """
        return self._present(compiled(pattern), "a match for {}", pattern, in_any)

    def lacks(self, text: str, *, exact: bool = False) -> Self:
        """Assert that no file has this text. A failure gives the places, and none of the files' text.

        Args:
            text: The text, taken literally.
            exact: It is not meant as a regular expression, though it looks like one.

        Returns:
            The same files, so that assertions chain.

        Raises:
            Failed: A file has the text.
            UsageError: The text looks like a regular expression, and a file has a match for it.

        Example:
            >>> _ = command.run("echo done > notes.txt")
            >>> assert code.file("notes.txt").lacks("TODO")
        """
        return self._absent(ForbiddenText(text, exact=exact), "no {}")

    def lacks_match(self, pattern: str) -> Self:
        """Assert that a regular expression is found in no file.

        Args:
            pattern: The regular expression.

        Returns:
            The same files, so that assertions chain.

        Raises:
            Failed: A file has a match.
            UsageError: A file has it as plain text, or has a match for it with the backslashes that
                a string with no `r` lost.

        Example:
            >>> _ = command.run("echo 'import os' > app.py")
            >>> assert code.file("app.py").lacks_match("^import pdb")
        """
        return self._absent(ForbiddenText(pattern, is_pattern=True), "no match for {}")

    def jq(self, expression: str) -> Value:
        """Read one file as JSON, and return the one result of a jq expression as a value to assert on.

        Args:
            expression: The jq expression.

        Returns:
            Its result, to assert on.

        Raises:
            Failed: The file is not JSON, or the expression does not give one result.
            UsageError: The expression is not jq, or there are several files.

        Example:
            >>> _ = command.run("echo '[1, 2]' > list.json")
            >>> assert code.file("list.json").jq("length").equals(2)
        """
        if len(self.names) > 1:
            raise UsageError(f"jq reads one file, and {self._subject} matches {len(self.names)}.")
        [(name, text)] = self._texts()
        return Value(name, text.removeprefix("\ufeff")).jq(expression)

    def _present(self, pattern: re.Pattern[str], want: str, given: str, in_any: bool) -> Self:
        without = [name for name, text in self._texts() if not is_found(pattern, text)]
        having = len(self.names) - len(without)
        if not having or (without and not in_any):
            scope = f" in {'any' if in_any else 'each'} of {len(self.names):,} files" if len(self.names) > 1 else ""
            raise assertions.failed(
                self._subject, f"none in {truncated_list(without)}", want.format(wanted(given)) + scope
            )
        return self._held(self._subject, f"found in {pluralize(having, 'file')}", want.format(stated(given)))

    def _absent(self, forbidden: ForbiddenText, want: str) -> Self:
        # Places only: what a plan forbids is often a secret.
        places = [f"{name}:{line}" for name, text in self._texts() if (line := forbidden.place_in(text, name))]
        have = f"found at {truncated_list(places)}" if places else f"none in {pluralize(len(self.names), 'file')}"
        return self._require(not places, self._subject, have, want.format(stated(forbidden.given)))

    def _texts(self) -> Iterator[tuple[str, str]]:
        """Yield each file's name and text, as it is stored. Invalid bytes are kept as surrogates."""
        for name in self.names:
            try:
                text = (self._root / name).read_bytes().decode(errors="surrogateescape")
            except OSError as error:
                raise WardenError(f"Can't read {name}: {error.strerror}.") from None
            if text[:2].encode(errors="surrogateescape") in (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE):
                raise WardenError(f"{name} is UTF-16, in which nothing would be found. Save it as UTF-8.")
            yield name, text
