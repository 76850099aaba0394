"""The few messages of Postgres's protocol that Warden's own sockets read and write."""

import socket
import struct
from collections.abc import Mapping
from io import BufferedIOBase
from itertools import takewhile

PROTOCOL = 3 << 16
_ENCRYPTION_REQUESTS = (80877103, 80877104)  # TLS and GSSAPI
_CANCEL_REQUEST = 80877102
_LONGEST_STARTUP = 10_000


def message(kind: bytes, body: bytes = b"") -> bytes:
    """Frame `body` as a message of this kind."""
    return kind + struct.pack("!i", len(body) + 4) + body


def report(fields: Mapping[str, bytes], kind: bytes = b"E") -> bytes:
    """Return an error, or with `kind` N a notice. `fields` go by the protocol's one-letter codes."""
    return message(kind, b"".join(code.encode() + value + b"\0" for code, value in fields.items()) + b"\0")


def refusal(text: str, sqlstate: str = "08004") -> bytes:
    """Return the error that turns a new connection away."""
    return report({"S": b"FATAL", "V": b"FATAL", "C": sqlstate.encode(), "M": text.encode(errors="replace")})


def read_message(stream: BufferedIOBase, longest: int = 2**31) -> tuple[bytes, bytes]:
    """Return the next message's kind and body. Raises EOFError if there is none, or if it is over `longest` bytes."""
    kind, length = struct.unpack("!ci", _read(stream, 5))
    if length > longest:
        raise EOFError
    return kind, _read(stream, length - 4)


def read_first_packet(client: socket.socket, stream: BufferedIOBase) -> bytes:
    """Return a new client's start-up or cancel request, after declining encryption. Raises EOFError if it has none."""
    while True:
        length, code = struct.unpack("!ii", head := _read(stream, 8))
        if code in _ENCRYPTION_REQUESTS:
            client.sendall(b"N")
        elif (code >> 16 == PROTOCOL >> 16 or code == _CANCEL_REQUEST) and length <= _LONGEST_STARTUP:
            return head + _read(stream, length - 8)
        else:
            raise EOFError


def is_cancel_request(packet: bytes) -> bool:
    """Return whether a client's first packet asks to cancel another session's query."""
    return int.from_bytes(packet[4:8]) == _CANCEL_REQUEST


def startup_parameters(packet: bytes) -> dict[str, str]:
    """Return the parameters in a start-up packet. As in Postgres, the last of a repeated name wins."""
    words = packet[8:].decode(errors="replace").split("\0")
    return dict(takewhile(lambda pair: pair[0], zip(words[::2], words[1::2], strict=False)))


def read_startup(client: socket.socket, stream: BufferedIOBase) -> dict[str, str]:
    """Return a new client's parameters, and agree on version 3.0. Raises EOFError if it sends none."""
    if is_cancel_request(packet := read_first_packet(client, stream)):
        raise EOFError
    if int.from_bytes(packet[4:8]) != PROTOCOL:  # it asks for a later minor version
        client.sendall(message(b"v", struct.pack("!ii", PROTOCOL, 0)))
    return startup_parameters(packet)


def _read(stream: BufferedIOBase, size: int) -> bytes:
    if size < 0 or len(data := stream.read(size)) < size:
        raise EOFError
    return data
