"""The `scratch` list: which databases its entries name, and the entry to suggest for one."""

import re
from collections.abc import Iterable

from warden.postgres.address import Address

_THIS_MACHINE = ("", "localhost", "127.0.0.1", "::1")
_DEFAULT_SOCKETS = ("/var/run/postgresql", "/run/postgresql", "/tmp")  # where libpq goes when it is given no host
_LOCAL = r"(?:127\.0\.0\.1|::1|host\.docker\.internal|/[^,]*|[^.:,]*)"


def is_scratch(address: Address, entries: Iterable[str]) -> bool:
    """Return whether one of the `scratch` list's entries names this database.

    Production often has the same name as a developer's copy, so a name alone never means a remote server.

    Example:
        >>> here, there = (Address("", "", {"host": host, "dbname": "shop"}) for host in ("::1", "db.example.com"))
        >>> is_scratch(here, ["shop"]), is_scratch(here, ["localhost:5432/shop"]), is_scratch(there, ["shop"])
        (True, True, False)
    """
    place = f"{address.host}:{address.port or 5432}/{address.dbname}"
    is_named = any(re.fullmatch(scratch_pattern(entry), place) for entry in entries)
    return is_named and bool(address.dbname) and not address.indirect


def scratch_pattern(entry: str) -> str:
    """Return a pattern that matches each `HOST:PORT/NAME` which an entry of the `scratch` list stands for."""
    server, slash, name = entry.rpartition("/")
    if not slash:
        return rf"{_LOCAL}(?:,{_LOCAL})*:[\d,]+/{re.escape(name)}"
    servers = [rf"{host_pattern(server)}:[\d,]+"]
    if with_port := re.fullmatch(r"(.*):([\d,]+)", server):
        servers.append(f"{host_pattern(with_port[1])}:{with_port[2]}")
    return f"(?:{'|'.join(servers)})/{re.escape(name)}"


def host_pattern(host: str) -> str:
    """Return a pattern that matches each way to write this host."""
    here = (*_THIS_MACHINE, *_DEFAULT_SOCKETS)
    return f"(?:{'|'.join(map(re.escape, here if host in here else [host]))})"


def is_local(address: Address) -> bool:
    """Return whether the server is on this machine, or has a name with no dot, as a container does."""
    return all(re.fullmatch(_LOCAL, host) for host in address.host.split(","))


def scratch_entry(address: Address) -> str:
    """Return the entry that names this database and no other.

    Example:
        >>> scratch_entry(Address("", "", {"host": "db", "dbname": "shop"}))
        'db:5432/shop'
    """
    return f"{address.host or 'localhost'}:{address.port or 5432}/{address.dbname or 'NAME'}"
