"""An HTTP endpoint as a classifier."""

import os
import re
import shutil
import sys
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any
from urllib.parse import parse_qsl, unquote, urlencode

import urllib3

from warden.config.credentials import is_credential
from warden.config.redaction import keep_secret
from warden.config.secret_values import is_secret_in_request
from warden.outcomes import UsageError
from warden.predict.classifier import MAX_ANSWER, Caller, Classifier, parse_answer, to_json
from warden.predict.dependencies import PROJECT
from warden.predict.failures import CallFailed, failure_of_status
from warden.predict.fingerprint import Fingerprint
from warden.predict.libraries import installed_for
from warden.predict.proxy import is_loopback, port_of, proxy_for
from warden.predict.variables import environment_digests

if TYPE_CHECKING:
    import psutil

_PUBLIC_HEADER = re.compile(r"(?i)accept.*|content-.*|user-agent")


class Endpoint(Classifier):
    """An HTTP endpoint as a classifier. Each row is a POST of JSON, and no redirect is followed.

    It goes through the proxy that HTTPS_PROXY or HTTP_PROXY names, unless NO_PROXY exempts its host.

    Args:
        url: The address. Only its scheme, host and port are ever shown.
        headers: Headers to send, such as a key.
        body: Makes the request's JSON from the row's input. By default, the input columns are sent.

    Raises:
        UsageError: The address or a header is malformed.

    Example:
        >>> warden.Endpoint("https://models.example.com/v1/route", body=lambda text: {"inputs": text})
        <endpoint https://models.example.com>
    """

    kind = "endpoint"

    def __init__(
        self, url: str, *, headers: Mapping[str, str] | None = None, body: Callable[[Any], Any] | None = None
    ) -> None:
        try:
            address = urllib3.util.parse_url(url.strip())
        except (ValueError, AttributeError):
            address = urllib3.util.Url()
        if address.scheme not in ("http", "https") or not address.host:
            raise UsageError("The endpoint's address must start with http:// or https://, and name a host.")
        self.name = f"{address.scheme}://{address.netloc}"  # a path or a query may hold a key
        self._address = address
        self._target = address.request_uri
        self._body = body
        self._headers = urllib3.HTTPHeaderDict({"Content-Type": "application/json", "Accept": "application/json"})
        if address.auth:
            self._headers.update(urllib3.make_headers(basic_auth=unquote(address.auth)))
            _hide("password", unquote(address.auth.rpartition(":")[2]))
        for name, value in (headers or {}).items():
            if not isinstance(value, str) or not re.fullmatch(r"[ -~]+", value.strip()):
                raise UsageError(f"The header {name!r} must be one line of ASCII text, and not blank.")
            self._headers[name] = value.strip()
        for name, value in self._headers.items():
            if not _PUBLIC_HEADER.fullmatch(name):
                for part in (value, *re.findall(r"(?:^\w+ |=)([^\s;]+)", value)):  # "Bearer x", "session=x; id=y"
                    _hide(name, part)
        for name, value in parse_qsl(address.query or ""):
            _hide(name, value)
        for segment in (address.path or "").split("/"):
            _hide("", unquote(segment))

    def identity(self) -> object:
        path, _, query = self._target.partition("?")
        choosing = urlencode([pair for pair in parse_qsl(query, keep_blank_values=True) if not is_credential(*pair)])
        headers = sorted(pair for pair in self._headers.items() if not is_credential(*pair))
        return [self.name, f"{path}?{choosing}".removesuffix("?"), headers]

    def add_to(self, fingerprint: Fingerprint) -> None:
        """A server that runs in the project's folder, on this machine, may read any of the project's files."""
        if not is_loopback(self._address.host):
            return
        import psutil

        port = port_of(self._address)
        for process in psutil.process_iter():
            with suppress(psutil.Error):
                if fingerprint.sources.holds(Path(process.cwd())) and any(
                    each.status == psutil.CONN_LISTEN and each.laddr.port == port for each in process.net_connections()
                ):
                    _add_server(fingerprint, process)

    def request(self, columns: dict[str, Any], bare: bool) -> Any:
        return to_json(self._body(next(iter(columns.values())) if bare else columns) if self._body else columns)

    def prepare(self) -> None:
        self._proxy = proxy_for(self._address)

    def open(self, timeout: float) -> Caller:
        options: dict[str, Any] = {"timeout": timeout, "retries": False, "headers": self._headers}
        if not (proxy := self._proxy):
            return _Connection(urllib3.PoolManager(**options), self.name, self._target)
        login = urllib3.make_headers(proxy_basic_auth=unquote(proxy.auth)) if proxy.auth else None
        pool = urllib3.ProxyManager(f"{proxy.scheme}://{proxy.netloc}", proxy_headers=login, **options)
        return _Connection(pool, self.name, self._target)


class _Connection(Caller):
    def __init__(self, pool: urllib3.PoolManager, server: str, target: str) -> None:
        self._pool = pool
        self._url = server + target
        self._target = target

    def ask(self, request: bytes) -> Any:
        try:
            with self._pool.urlopen("POST", self._url, body=request, redirect=False, preload_content=False) as response:
                content = response.read(MAX_ANSWER + 1)
                response.read(1)  # notices a body that was cut short
        except urllib3.exceptions.ProxyError as error:
            cause = error.original_error.__cause__ or error.original_error
            raise CallFailed(f"the proxy {self._pool.proxy} failed: {cause}", transient=True) from None
        except urllib3.exceptions.NewConnectionError as error:
            raise CallFailed(f"no connection: {error.__cause__}", transient=True) from None
        except urllib3.exceptions.TimeoutError:
            raise CallFailed("the connection timed out", "timeout") from None
        except urllib3.exceptions.SSLError as error:
            raise CallFailed(f"TLS failed: {error}") from None
        except urllib3.exceptions.HTTPError as error:
            raise CallFailed(f"the connection broke: {error}", transient=True) from None
        if response.status // 100 != 2:
            said = content[:100_000].decode(errors="replace").replace(self._target.lstrip("/") or "\0", "...").strip()
            error_text = f"HTTP {response.status}: {said}".removesuffix(": ")
            body = None
            with suppress(CallFailed):
                body = parse_answer(content)
            raise failure_of_status(error_text, response.status, response.headers, body)
        return parse_answer(content)

    def close(self) -> None:
        self._pool.clear()


def _add_server(fingerprint: Fingerprint, server: "psutil.Process") -> None:
    """Add a local server: the whole project, and the server's command, environment and libraries."""
    root = fingerprint.sources.root
    fingerprint.uses.add(PROJECT)
    if server.pid == os.getpid():
        environment, program = dict(os.environ), sys.executable
        fingerprint.add_files(map(Path, fingerprint.sources.running_plans()))
    else:
        environment, (first, *arguments) = server.environ(), server.cmdline()
        program = shutil.which(first, path=environment.get("PATH")) or os.path.join(server.cwd(), first)
        fingerprint.server = server.pid, server.create_time()
        fingerprint.add("the server's command", ascii(arguments))
    for name, content in (environment_digests(environment, root) | installed_for(program)).items():
        fingerprint.add(name, content)


def _hide(name: str, value: str) -> None:
    """Have a request's value masked if it is a secret, since a server may echo what it was sent."""
    if is_secret_in_request(name, value):
        keep_secret(value)
