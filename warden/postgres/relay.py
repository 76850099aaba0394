"""Carries connections to the throwaway server, which itself listens only on a socket in a private folder.

Postgres can't take over a port that is already listening, so a server that starts on first use needs a relay.
"""

import hashlib
import hmac
import socket
import struct
import threading
from base64 import b64decode
from collections.abc import Callable
from contextlib import suppress

from warden.postgres import wire
from warden.postgres.address import READ_ONLY_ELSEWHERE

_ASK_FOR_PASSWORD = wire.message(b"R", struct.pack("!i", 3))  # in clear text, which stays on the loopback interface
_LOGIN_SECONDS = 60
_LONGEST_PASSWORD = 10_000
_BUFFER_BYTES = 2**17


def log_in(client: socket.socket, is_right: Callable[[str, bytes], bool]) -> bytes:
    """Ask a new client for its password.

    Args:
        client: Its socket.
        is_right: Says whether a role's name and a password go together.

    Returns:
        The client's first packet, for the server. It no longer has the option that is meant for other servers.

    Raises:
        EOFError: The client has left, or has been turned away.
    """
    client.settimeout(_LOGIN_SECONDS)
    with client.makefile("rb") as requests:
        packet = wire.read_first_packet(client, requests)
        if not wire.is_cancel_request(packet):  # that has a key of its own, which Postgres checks
            role = wire.startup_parameters(packet).get("user", "")
            client.sendall(_ASK_FOR_PASSWORD)
            kind, password = wire.read_message(requests, longest=_LONGEST_PASSWORD)
            if kind != b"p" or not is_right(role, password[:-1]):
                client.sendall(wire.refusal(f'password authentication failed for user "{role}"', "28P01"))
                raise EOFError
    client.settimeout(None)
    return wire.message(b"", packet[4:].replace(READ_ONLY_ELSEWHERE.encode(), b""))


def matches_stored_password(role: str, password: bytes, stored: bytes) -> bool:
    """Return whether a password is the one that Postgres has stored for a role.

    Args:
        role: The role's name.
        password: What the client gave.
        stored: The role's `rolpassword`, which is a SCRAM secret (RFC 5803) or an MD5 hash. Empty matches nothing.
    """
    if not stored.startswith(b"SCRAM-SHA-256$"):
        return hmac.compare_digest(stored, b"md5" + hashlib.md5(password + role.encode()).hexdigest().encode())
    _, rounds, salt, stored_key, _ = stored.replace(b":", b"$").split(b"$")
    salted = hashlib.pbkdf2_hmac("sha256", password, b64decode(salt), int(rounds))
    client_key = hmac.digest(salted, b"Client Key", "sha256")
    return hmac.compare_digest(hashlib.sha256(client_key).digest(), b64decode(stored_key))


def relay(client: socket.socket, server: socket.socket) -> None:
    """Pass on what each side sends, until both have finished."""
    requests = threading.Thread(target=_copy, args=[client, server], daemon=True)
    requests.start()
    _copy(server, client)
    requests.join()


def _copy(source: socket.socket, target: socket.socket) -> None:
    buffer = memoryview(bytearray(_BUFFER_BYTES))
    with suppress(OSError):
        while size := source.recv_into(buffer):
            target.sendall(buffer[:size])
    for end, direction in ((target, socket.SHUT_WR), (source, socket.SHUT_RD)):
        with suppress(OSError):
            end.shutdown(direction)
