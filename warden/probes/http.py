"""Checks on what an HTTP server answers."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from email.message import Message
from typing import Any, NoReturn, Self

import msgspec
import urllib3

from warden.config.redaction import keep_secrets_of_plan
from warden.core import assertions, disclosure
from warden.core.private_values import is_private_path
from warden.outcomes import Unavailable, UsageError, WardenError
from warden.probes.headers import Cookies, Headers, HeaderValue, cookies_named
from warden.probes.probe import Probe, shown, stated_url
from warden.probes.value import Value
from warden.text import truncated_list

BODY_LIMIT = 256 * 2**20
_JQ_FIELD = re.compile(r"\.(\w+)")
_JQ_PATH = re.compile(r"(?:\.\w+(?:\?|\[[\d:-]*\])*)+")
_ARCHIVES = (b"\x1f\x8b", b"PK\x03\x04")  # how gzip and zip files start


class _Body(Value):
    """A body, or a part of one. In a plan that uses a database, a failure leaves out what is under a private name."""

    _path: tuple[str, ...] = ()

    def _part(self, subject: str, found: Any) -> Value:
        part = _Body(subject, found)
        last = ["", *_JQ_PATH.findall(subject.removeprefix(self.subject))][-1]
        part._path = (*self._path, *_JQ_FIELD.findall(last))
        return part

    def _is_showable(self) -> bool:
        is_text = isinstance(self.found, str | list | dict)
        return not (is_private_path(self._path, is_text=is_text) and disclosure.in_force())

    def _shown(self) -> str:
        return shown(self.found) if self._is_showable() or isinstance(self.found, bool | None) else "a private value"

    def _fail(self, want: str, **more: str) -> NoReturn:
        if not self._is_showable():
            more["more"] = disclosure.withhold(shown(self.found), f"{self.subject}: ")
        super()._fail(want, **more)


class _UnsearchableBody(Value):
    """A body in which no text could be found, whatever the resource holds."""

    def __init__(self, subject: str, found: str, cause: str) -> None:
        super().__init__(subject, found, asked_for=False)
        self._cause = cause

    def _lacks_text(self, given: str, want: str, *, is_pattern: bool, exact: bool = False) -> Self:
        raise UsageError(f"Nothing could be found in the {self.subject}, since {self._cause}.")


@dataclass(eq=False)
class Response(Probe):
    """What a server answered.

    Attributes:
        status: The status code.
        body: The text, decoded by the charset that the response declares, or else as UTF-8.
        headers: The headers, to assert that one was or was not sent.
    """

    status: Value
    body: Value
    headers: Headers

    def header(self, name: str) -> Value:
        """Assert that a header was sent, and return its text as a value to assert on.

        Args:
            name: The header's name, in any case. If it was sent more than once, the value holds all of its texts.

        Returns:
            Its text, to assert on.

        Raises:
            Failed: It was not sent.

        Example:
            >>> assert http.get(f"{url}/health").header("Cache-Control").contains("no-store")
        """
        self.headers.contains(name)
        kind = Cookies if name.lower() == "set-cookie" else HeaderValue
        return kind(f"{name} in the {self.headers.subject}", self.headers.found[name.lower()], asked_for=False)

    def cookie(self, name: str) -> Value:
        """Assert that a cookie was set, and return its Set-Cookie line, with its attributes, as a value to assert on.

        Args:
            name: The cookie's name. As in a browser, the last one counts for each domain and path.

        Returns:
            Its Set-Cookie line, to assert on.

        Raises:
            Failed: It was not set.

        Example:
            >>> assert http.post(f"{url}/login", json={"user": "demo"}).cookie("session").contains("HttpOnly")
        """
        lines = self.headers.found.get("set-cookie", "").splitlines()
        cookies = dict.fromkeys(line.partition("=")[0].strip() for line in lines)
        subject = f"cookies in the {self.headers.subject}"
        assertions.require(name in cookies, subject, truncated_list(list(cookies), shown=20) or "none", name)
        return Cookies(f"cookie {name} in the {self.headers.subject}", cookies_named(name, lines), asked_for=False)


class Http:
    """The `http` fixture, which checks a server's responses. It follows no redirect and never retries."""

    def get(self, url: str, **options: Any) -> Response:
        """Send a GET request, and assert on its status.

        Args:
            url: The whole address, from http:// or https://.
            **options: The keywords of `request`, such as `status` and `headers`.

        Returns:
            The response, to assert on.

        Raises:
            Failed: The status is not the one required, which by default is any 2xx.
            Unavailable: The server takes no connection.

        Example:
            >>> assert http.get(f"{url}/health").body.jq(".ok").equals(True)
        """
        return self.request("GET", url, **options)

    def post(self, url: str, **options: Any) -> Response:
        """Send a POST request, and assert on its status.

        Args:
            url: The whole address, from http:// or https://.
            **options: The keywords of `request`, such as `json` and `status`.

        Returns:
            The response, to assert on.

        Raises:
            Failed: The status is not the one required, which by default is any 2xx.
            Unavailable: The server takes no connection.

        Example:
            >>> assert http.post(f"{url}/notes", json={}, status=422)
        """
        return self.request("POST", url, **options)

    def request(
        self,
        method: str,
        url: str,
        *,
        status: int | str | None = "2xx",
        json: Any = None,
        body: str | bytes | None = None,
        headers: Mapping[str, str] | None = None,
        timeout: float = 30,
    ) -> Response:
        """Send a request and assert on its status, so that an error page never satisfies `lacks`.

        Args:
            method: Such as "PUT".
            url: The whole address, from http:// or https://.
            status: The status to require, or its class, such as "4xx". None allows any, and asserts nothing.
            json: Data to send as JSON.
            body: Text or bytes to send as they are.
            headers: Headers to send.
            timeout: How many seconds to wait for the connection, and for each read.

        Returns:
            The response, to assert on.

        Raises:
            Failed: The status is another.
            Unavailable: The server takes no connection.
            WardenError: The response is cut short, too large, or in an encoding that can't be read.

        Example:
            >>> assert http.request("DELETE", f"{url}/notes/1", status=204)
        """
        subject = f"{method} {stated_url(url)}"
        if not url.startswith(("http://", "https://")):
            raise UsageError(f"{subject}: the address must start with http:// or https://.")
        wanted = f"{status:d}" if isinstance(status, int) else str(status).lower()
        if status is not None and not re.fullmatch(r"[1-9](\d\d|xx)", wanted):
            raise UsageError(f'{subject}: give status= as one code or one class, such as 200 or "2xx", not {status!r}.')
        keep_secrets_of_plan(headers)
        if json is not None:
            if body is not None:
                raise UsageError(f"{subject}: give json= or body=, not both.")
            body, headers = msgspec.json.encode(json), {"Content-Type": "application/json", **(headers or {})}
        try:
            with (
                urllib3.PoolManager(retries=False, timeout=timeout) as pool,
                pool.request(method, url, body=body, headers=headers, redirect=False, preload_content=False) as answer,
            ):
                content = answer.read(BODY_LIMIT + 1)
                answer.read(1)  # notices a body that was cut short
        except (urllib3.exceptions.NewConnectionError, urllib3.exceptions.ConnectTimeoutError) as error:
            raise Unavailable(f"{subject}: no connection ({error.__cause__}).", remedy="Start the server.") from None
        except urllib3.exceptions.HTTPError as error:
            raise WardenError(f"{subject}: {error}") from None
        raw = _text(answer, content, subject)
        text = raw.removeprefix("\ufeff")
        if status is not None and wanted not in (str(answer.status), f"{answer.status // 100}xx"):
            more = disclosure.outputs(body=text)
            raise assertions.failed(f"status of {subject}", str(answer.status), wanted, None, None, **more)
        response = Response(
            Value(f"status of {subject}", answer.status, asked_for=False),
            _body(f"body of {subject}", method, content, text, raw),
            Headers(f"headers of {subject}", list(answer.headers.items())),
        )
        return response if status is None else response._held(f"status of {subject}", str(answer.status), wanted)


def _body(subject: str, method: str, content: bytes, text: str, raw: str) -> Value:
    if method.upper() == "HEAD":
        return _UnsearchableBody(subject, text, "the answer to HEAD has none")
    if content.startswith(_ARCHIVES):
        return _UnsearchableBody(subject, text, "it is an archive")
    return _Body(subject, text, asked_for=False, raw=raw)


def _text(answer: urllib3.BaseHTTPResponse, content: bytes, subject: str) -> str:
    """Decode a body. One that can't be decoded is an error, since nothing would be found in it."""
    if len(content) > BODY_LIMIT:
        raise WardenError(f"{subject}: the body is over {BODY_LIMIT // 2**20} MiB.")
    packings = {each.strip() for each in answer.headers.get("Content-Encoding", "").lower().split(",")}
    if content and (unread := packings - {"", "identity", *answer.CONTENT_DECODERS}):
        raise WardenError(
            f"{subject}: the body is packed as {truncated_list(sorted(unread))}, which Warden can't unpack.",
            remedy='Ask for another encoding: headers={"Accept-Encoding": "gzip"}.',
        )
    declared = Message()
    declared["Content-Type"] = answer.headers.get("Content-Type", "")
    charset = declared.get_content_charset() or "utf-8"
    try:
        return content.decode("utf-8" if charset == "binary" else charset, errors="replace")
    except (LookupError, UnicodeError):
        raise WardenError(f"{subject}: the response declares the charset {charset!r}, which is unknown.") from None
