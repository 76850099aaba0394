"""Messages between `warden run` and its own fork."""

import pickle
import socket
from collections.abc import Iterator
from typing import Any

_HEADER = 8


class Channel:
    def __init__(self, end: socket.socket) -> None:
        self.end = end
        self._buffer = bytearray()

    def send(self, message: object) -> None:
        data = pickle.dumps(message)
        self.end.sendall(len(data).to_bytes(_HEADER) + data)

    def receive(self) -> Any:
        """Waits for one message."""
        while self.read():
            for message in self.messages():
                return message
        raise EOFError

    def read(self) -> bool:
        """Take what has come. False once the other side has gone."""
        try:
            data = self.end.recv(2**20)
        except ConnectionError:
            return False
        self._buffer += data
        return bool(data)

    def messages(self) -> Iterator[Any]:
        """Those that have come whole. It never waits, so a child that dies mid-message can't hang its parent."""
        while len(self._buffer) >= (size := _HEADER + int.from_bytes(self._buffer[:_HEADER])):
            message = pickle.loads(self._buffer[_HEADER:size])
            del self._buffer[:size]
            yield message
