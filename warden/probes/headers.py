"""Checks on the headers of an HTTP response."""

import re
from collections.abc import KeysView
from typing import Any, Self

from warden.outcomes import UsageError
from warden.probes.probe import shown
from warden.probes.value import Value
from warden.text import truncated_list

# HTTP allows * and | in a name too, but a plan that writes them means a pattern.
_HEADER_NAME = re.compile(r"\w+([-.]+\w+)*", re.ASCII)
# Standard headers whose names are also words in other headers' values, such as a cookie's Expires.
_ALSO_WORDS = ("age", "allow", "date", "expires", "link", "location", "priority", "server", "upgrade", "via", "warning")
_COOKIE_VALUE = re.compile(r"(?m)^([^=;\n]*=)[^;\n]+")
_ATTRIBUTES = ("domain", "expires", "httponly", "max-age", "partitioned", "path", "priority", "samesite", "secure")


class _ByName(dict[str, str]):
    """Headers by their names, which are kept in lower case and looked up in any case."""

    def __contains__(self, name: object) -> bool:
        return super().__contains__(str(name).lower())

    def __getitem__(self, name: str) -> str:
        return super().__getitem__(name.lower())

    def get(self, name: str, default: Any = None) -> Any:
        return super().get(name.lower(), default)

    def keys(self) -> KeysView[str]:  # type: ignore[override]
        return KeysView(self)


class Headers(Value):
    """A response's headers. Names are compared in any case, in `.found` too, which lists them in lower case.

    A header that was sent more than once has its values joined by ", ". Set-Cookie has one cookie a line.
    """

    def __init__(self, subject: str, sent: list[tuple[str, str]]) -> None:
        values: dict[str, list[str]] = {}
        for name, value in sent:
            values.setdefault(name.lower(), []).append(value)
        joined = {name: ("\n" if name == "set-cookie" else ", ").join(each) for name, each in values.items()}
        super().__init__(subject, _ByName(joined), asked_for=False)

    def contains(self, part: Any) -> Self:
        """Assert that a header of this name was sent.

        Args:
            part: The header's name, in any case.

        Returns:
            The same headers, so that assertions chain.

        Raises:
            Failed: It was not sent.

        Example:
            >>> assert http.get(f"{url}/health").headers.contains("Cache-Control")
        """
        return self._require(self._was_sent(part), self.subject, self._shown(), f"a header named {part}")

    def lacks(self, part: Any, *, exact: bool = False) -> Self:
        """Assert that no header of this name was sent.

        Args:
            part: The header's name, in any case.
            exact: It is meant as a name, even if another header has it in its value.

        Returns:
            The same headers, so that assertions chain.

        Raises:
            Failed: It was sent.
            UsageError: `part` is not a header's name, or was sent as part of a header's value.

        Example:
            >>> assert http.get(f"{url}/health").headers.lacks("X-Powered-By")
        """
        absent = not self._was_sent(part) and part.replace("_", "-") not in self.found
        word = re.compile(rf"(?i)(?<![\w-]){re.escape(part)}(?![\w-])")
        # Vary and Access-Control-* list the names of other headers.
        holders = [name for name, value in self.found.items() if word.search(value) and not _lists_names(name)]
        if absent and holders and not exact and part.lower() not in _ALSO_WORDS:
            raise UsageError(
                f"No header is named {part}, but {holders[0]} has that in its value, and `lacks` is about names.",
                remedy=f'Write .header("{holders[0]}").lacks(...), or for the name, lacks("{part}", exact=True).',
            )
        return self._require(absent, self.subject, self._shown(), f"no header named {part}")

    def jq(self, expression: str) -> Value:
        """Apply a jq expression to the headers, as an object whose keys are in lower case.

        Args:
            expression: The jq expression.

        Returns:
            Its one result, to assert on.

        Raises:
            UsageError: The expression names a header with capitals, and so would find nothing.

        Example:
            >>> assert http.get(f"{url}/health").headers.jq('.["cache-control"]').equals("no-store")
        """
        for word in re.findall(r"[\w-]+", expression):
            if word != word.lower() and word.lower() in self.found:
                raise UsageError(f"In jq, headers' names are in lower case. Write {word.lower()}, not {word}.")
        return super().jq(expression)

    def _was_sent(self, name: Any) -> bool:
        if not isinstance(name, str) or not (_HEADER_NAME.fullmatch(name) or name in self.found):
            raise UsageError(
                f"{name!r} is not a header's name.",
                remedy="For a value, write .header(name). For a pattern of names, write "
                """.headers.jq('keys | join(" ")').lacks_match("access-control-|x-debug").""",
            )
        return name.lower() in self.found

    def _part(self, subject: str, found: Any) -> Value:
        has_cookie = any(cookie in str(found) for cookie in self.found.get("set-cookie", "").splitlines())
        return Cookies(subject, found) if has_cookie else HeaderValue(subject, found)

    def _is_showable(self) -> bool:
        return False

    def _shown(self) -> str:
        return truncated_list(sorted(self.found), shown=40) or "no headers"


class HeaderValue(Value):
    """A header's text, or a part of the headers. What a plan forbids is looked for in any case."""

    _ignores_case = True

    def _has_item(self, item: Any) -> bool:
        return super()._has_item(item) or (isinstance(item, str) and super()._has_item(item.lower()))

    def _part(self, subject: str, found: Any) -> Value:
        return type(self)(subject, found)


class Cookies(HeaderValue):
    """A value that holds Set-Cookie headers. A failure shows their names and attributes, and not their values."""

    def contains(self, part: Any) -> Self:
        """Assert that a cookie has an attribute, such as "Secure" or "Path=/", or that any other text is there.

        Args:
            part: The attribute, in any case, or the text.

        Returns:
            The same value, so that assertions chain.

        Raises:
            Failed: It is not there. A cookie's name or value does not count as an attribute.

        Example:
            >>> assert http.post(f"{url}/login", json={"user": "demo"}).cookie("session").contains("httponly")
        """
        if not (wanted := self._as_attributes(part)):
            return super().contains(part)
        having = [all(_has(cookie, *each) for each in wanted.items()) for cookie in self._attributes()]
        names = {line.partition("=")[0] for line in self.found.splitlines()}
        holds = all(having) if len(names) == 1 else any(having)  # one name may be set for several paths
        return self._check(holds, "the attribute {}", part)

    def _lacks_text(self, given: str, want: str, *, is_pattern: bool, exact: bool = False) -> Self:
        if is_pattern or not (unwanted := self._as_attributes(given)):
            return super()._lacks_text(given, want, is_pattern=is_pattern, exact=exact)
        is_there = any(all(_may_have(cookie, *each) for each in unwanted.items()) for cookie in self._attributes())
        return self._check(not is_there, want, given)

    def _attributes(self) -> list[dict[str, str]]:
        return [_attributes_in(line) for line in self.found.splitlines()]

    def _as_attributes(self, part: Any) -> dict[str, str]:
        """Return what a plan gives as attributes, or nothing if it is some other text."""
        if not isinstance(part, str) or not isinstance(self.found, str):
            return {}
        attributes = _attributes_in(f";{part}")
        is_a_cookie = "=" in part and f"\n{part.partition('=')[0]}=" in f"\n{self.found}"
        return attributes if attributes.keys() <= set(_ATTRIBUTES) and not is_a_cookie else {}

    def _is_showable(self) -> bool:
        return False

    def _shown(self) -> str:
        return shown(_COOKIE_VALUE.sub(r"\1[a value]", self.found)) if isinstance(self.found, str) else super()._shown()


def cookies_named(name: str, lines: list[str]) -> str:
    """Return the Set-Cookie lines of this name that a browser would keep: the last for each domain and path.

    A line that clears the cookie counts only if no other sets it.
    """
    by_scope = {}
    for line in lines:
        if line.partition("=")[0].strip() == name:
            attributes = _attributes_in(line)
            by_scope[attributes.get("domain"), attributes.get("path")] = line
    with_value = [line for line in by_scope.values() if _COOKIE_VALUE.match(line)]
    return "\n".join(with_value or by_scope.values())


def _attributes_in(line: str) -> dict[str, str]:
    """Return the attributes in a Set-Cookie line, by their names in lower case."""
    pairs = (each.partition("=") for each in line.split(";")[1:] if each.strip())
    return {name.strip().lower(): value.strip() for name, _, value in pairs}


def _has(attributes: dict[str, str], name: str, value: str) -> bool:
    """Whether a cookie has an attribute, with this value if one is given. A part of a date is enough."""
    if name not in attributes or not value:
        return name in attributes
    if name == "expires":
        return attributes[name].startswith(value)
    return attributes[name] == value if name == "path" else attributes[name].lower() == value.lower()


def _may_have(attributes: dict[str, str], name: str, value: str) -> bool:
    """Whether a cookie has a forbidden attribute. A path, a number or a domain is compared whole, the rest in part."""
    if name not in attributes or not value:
        return name in attributes
    have, unwanted = (each.lower().strip('"').lstrip(".").rstrip("/") for each in (attributes[name], value))
    if name == "max-age" and re.fullmatch(r"-?\d+", have) and re.fullmatch(r"-?\d+", unwanted):
        return max(int(have), 0) == max(int(unwanted), 0)  # zero and less both clear the cookie
    is_whole = (name == "path" and value.startswith("/")) or (name == "domain" and "." in unwanted.rstrip("."))
    return have == unwanted if is_whole else unwanted in have


def _lists_names(header: str) -> bool:
    return header == "vary" or header.startswith("access-control-")
