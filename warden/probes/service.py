"""The `service` fixture, which runs the project's own server for the length of a plan."""

import errno
import os
import shlex
import socket
import subprocess
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from http.client import HTTPConnection, HTTPException
from pathlib import Path
from typing import Self

import psutil

from warden.config.redaction import keep_secrets_of_plan
from warden.core.public import public
from warden.outcomes import UsageError, WardenError
from warden.probes.capture import Capture
from warden.probes.processes import process_tree, stop
from warden.probes.value import Value
from warden.text import shortened

HOST = "127.0.0.1"
LOG_LIMIT = 16 * 2**20  # the bytes at the end of a log that can be read at once
_LAST_LINES = 20
_POLL_SECONDS = 0.02
_EXIT_SECONDS = 0.5  # a server that a request has crashed may take a moment to end
_STOP_SECONDS = 5
_IDLE_SECONDS = 0.25
_BUSY_SECONDS = 5  # the longest wait for it to be idle


class Server:
    """A running server. `service.start` makes one, and as a context manager it stops at the end of the block.

    Attributes:
        name: What the log and messages call it.
        port: Its port on 127.0.0.1.
        url: Its address, with no slash at the end.
    """

    def __init__(self, name: str, port: int, arguments: list[str], environment: dict[str, str], root: Path) -> None:
        self.name = name
        self.port = port
        self.url = f"http://{HOST}:{port}"
        self._output = Capture(LOG_LIMIT)
        self._printed = 0  # how much of the output is in the plan's log
        self._is_over = False  # it was stopped, or its death has been reported
        self._children: list[psutil.Process] = []
        try:
            with self._output.starting() as output:
                self._process = subprocess.Popen(
                    arguments, cwd=root, env=environment, stdin=subprocess.DEVNULL, stdout=output, stderr=output
                )
        except (OSError, ValueError) as error:
            raise WardenError(f"The server {name} could not start: {getattr(error, 'strerror', error)}.") from None

    def __repr__(self) -> str:
        return f"<server {self.name} at {self.url}>"

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    @property
    def log(self) -> Value:
        """All that it has printed, once it has finished with the last request, as a value to assert on."""
        self._wait_until_idle()
        if self._output.size() > LOG_LIMIT:
            raise WardenError(f"The log of {self.name} is over {LOG_LIMIT // 2**20} MiB. Make the server log less.")
        return Value(f"log of {self.name}", self._read())

    def stop(self) -> None:
        """Stop it and all that it started, with SIGTERM and then SIGKILL. The end of the plan does this too.

        Raises:
            WardenError: It had died before.

        Example:
            >>> import sys
            >>> server = service.start([sys.executable, "-m", "http.server", "--bind", "127.0.0.1", "{port}"])
            >>> server.stop()  # its output goes to the plan's log
            [http.server] Serving HTTP on 127.0.0.1 port ...
        """
        death = self._death()
        self._end()
        if death:
            raise death

    def _wait_until_ready(self, path: str | bool, seconds: float) -> None:
        deadline = time.monotonic() + seconds
        while (problem := self._not_ready(path, deadline)) and self._process.poll() is None:
            if time.monotonic() > deadline:
                advice = f"It must listen on {HOST}, at $PORT or {{port}}. If it is only slow, raise `timeout`."
                raise self._error(f"was not ready within {seconds:g} s: {problem}", advice)
            time.sleep(_POLL_SECONDS)
        if self._process.poll() is not None:
            advice = "Run it in the foreground." if self._process.returncode == 0 else ""
            raise self._error(f"{self._ending} before it answered", advice)
        with suppress(psutil.Error):
            self._children = psutil.Process(self._process.pid).children(recursive=True)

    def _wait_until_idle(self) -> None:
        """A server answers first, and only then logs, or runs a request's background tasks."""
        deadline, seen, since = time.monotonic() + _BUSY_SECONDS, None, 0.0
        while self._process.poll() is None and (now := time.monotonic()) < deadline:
            size = self._output.size()
            if size != seen or any(map(_is_working, process_tree(self._process.pid))):
                seen, since = size, now
            elif now - since > _IDLE_SECONDS:
                return
            time.sleep(_POLL_SECONDS)

    def _not_ready(self, path: str | bool, deadline: float) -> str:
        """Why it is not ready yet, or an empty string."""
        connection = HTTPConnection(HOST, self.port, timeout=max(min(deadline - time.monotonic(), 5), 0.1))
        try:
            connection.connect()
            if path is False:
                return ""
            connection.request("GET", "/" if path is True else path)
            status = connection.getresponse().status
        except ConnectionRefusedError:
            return f"nothing listens on port {self.port}"
        except (OSError, HTTPException):
            return f"port {self.port} gives no HTTP response"
        finally:
            connection.close()
        return "" if path is True or status // 100 == 2 else f"GET {path} gives status {status}"

    def _death(self) -> WardenError | None:
        """The error for a server that has died, the first time that it is asked for."""
        if self._is_over:
            return None
        is_deaf = self._refuses_connections()  # a reloader or a wrapper may outlive the server
        if is_deaf:
            with suppress(subprocess.TimeoutExpired):
                self._process.wait(_EXIT_SECONDS)
        if self._process.poll() is None and not is_deaf:
            return None
        error = self._error(f"{self._ending} while the plan ran")
        self._end()
        return error

    def _refuses_connections(self) -> bool:
        with socket.socket() as client:
            client.settimeout(_EXIT_SECONDS)  # a busy server is not a dead one
            return client.connect_ex((HOST, self.port)) == errno.ECONNREFUSED

    def _end(self) -> None:
        self._is_over = True
        stop(self._process, _STOP_SECONDS)
        for child in self._children:  # those that outlived it
            with suppress(psutil.Error):
                child.kill()
        self._print_log(whole=True)

    @property
    def _ending(self) -> str:
        if (code := self._process.returncode) is None:
            return "stopped listening"
        return f"was killed by signal {-code}" if code < 0 else f"exited with code {code}"

    def _error(self, what: str, remedy: str = "") -> WardenError:
        lines = [f"  {line}" for line in self._read().splitlines()[-_LAST_LINES:]]
        said = "\n".join(["Its last lines:", *lines]) if lines else "It printed nothing."
        return WardenError(f"The server {self.name} {what}. {said}", remedy=remedy)

    def _print_log(self, *, whole: bool = False) -> None:
        """Add its new lines to the plan's log. An unfinished line waits, as half a secret could not be masked."""
        new, size = self._output.read(since=self._printed)
        start = size - len(new)
        new = new if whole else new[: new.rfind(b"\n") + 1]
        self._printed = start + len(new)
        if new:
            print("\n".join(f"[{self.name}] {line}" for line in new.decode(errors="replace").splitlines()))

    def _read(self) -> str:
        return self._output.read()[0].decode(errors="replace")


@public(only=["start"])
class Service:
    """The `service` fixture. It starts servers at the project's root, with the plan's settings and its database."""

    def __init__(self, root: Path) -> None:
        self._root = root
        self._servers: list[Server] = []

    def start(
        self,
        command: str | Sequence[str | Path],
        *,
        ready: str | bool = True,
        env: Mapping[str, str] | None = None,
        timeout: float = 30,
        name: str | None = None,
    ) -> Server:
        """Start a server on a free port, and wait until it answers. It is stopped when the plan ends.

        Args:
            command: A program and its arguments, or a line of bash. The port is in $PORT, and replaces `{port}`.
            ready: A path that must give a 2xx status. True waits for any HTTP response, and False for the port alone.
            env: More environment variables. The port replaces `{port}` in their values.
            timeout: How many seconds it may take to be ready.
            name: What the log calls it. By default, its program's name.

        Returns:
            The running server.

        Raises:
            WardenError: It could not start, died or was not ready in time. The message shows its last lines.

        Example:
            >>> import sys
            >>> server = service.start([sys.executable, "-m", "http.server", "--bind", "127.0.0.1", "{port}"])
            >>> http.get(server.url).status.found
            200
        """
        if not command:
            raise UsageError("The server's command is empty.")
        if not (isinstance(ready, bool) or (isinstance(ready, str) and ready.startswith("/"))):
            raise UsageError(f'ready={ready!r} must be a path, such as "/health", or True or False.')
        with socket.create_server((HOST, 0)) as taken:
            port = taken.getsockname()[1]

        def with_port(text: object) -> str:
            return str(text).replace("{port}", str(port))

        words = command.split() if isinstance(command, str) else list(map(str, command))
        arguments = ["bash", "-euo", "pipefail", "-c", command] if isinstance(command, str) else words
        keep_secrets_of_plan(env)
        environment = os.environ | {"PORT": str(port), "PYTHONUNBUFFERED": "1"}
        environment |= {key: with_port(value) for key, value in (env or {}).items()}
        server = Server(name or _name_of(words), port, list(map(with_port, arguments)), environment, self._root)
        self._servers.append(server)
        try:
            server._wait_until_ready(ready, timeout)
        except BaseException:
            server._end()
            raise
        return server

    def review(self) -> list[WardenError]:
        """Add each server's new lines to the plan's log, and return an error for each that has newly died."""
        for server in self._servers:
            server._print_log()
        return list(filter(None, (server._death() for server in self._servers)))

    def close(self) -> None:
        """Stop every server, the latest first."""
        while self._servers:
            (server := self._servers.pop())._end()
            server._output.close()


def _is_working(process: psutil.Process) -> bool:
    """Whether any of a process's threads is running, or waiting for a core."""
    with suppress(psutil.Error):
        threads = [psutil.Process(thread.id) for thread in process.threads()] if psutil.LINUX else [process]
        return any(each.status() in (psutil.STATUS_RUNNING, psutil.STATUS_DISK_SLEEP) for each in threads)
    return False


def _name_of(words: list[str]) -> str:
    """Return a short name for a server's command.

    That of `python -m uvicorn` is `uvicorn`. An assignment before the program may hold a secret.
    """
    words = [word for word in words if "=" not in word] or ["server"]
    return shortened(shlex.quote(os.path.basename(words[2] if words[1:2] == ["-m"] and words[2:] else words[0])), 40)
