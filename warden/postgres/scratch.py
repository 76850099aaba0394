"""The `scratch` list: which databases its entries name, and the entry to suggest for one."""

from collections.abc import Iterable
from dataclasses import replace

from warden.postgres.address import Address

_THIS_MACHINE = ("", "localhost", "127.0.0.1", "::1")


def is_scratch(address: Address, entries: Iterable[str]) -> bool:
    """Return whether one of the `scratch` list's entries names this database.

    Production often has the same name as a developer's copy, so a name alone never means a remote server.

    Example:
        >>> here, there = (Address("", "", {"host": host, "dbname": "shop"}) for host in ("::1", "db.example.com"))
        >>> is_scratch(here, ["shop"]), is_scratch(here, ["localhost:5432/shop"]), is_scratch(there, ["shop"])
        (True, True, False)
    """
    hosts = _THIS_MACHINE if address.host in _THIS_MACHINE else [address.host]
    spellings = [replace(address, settings={**address.settings, "host": host}) for host in hosts]
    usable = [entry for entry in entries if entry != address.dbname or is_local(address)]
    return not address.indirect and any(each.is_named_by(entry) for each in spellings for entry in usable)


def is_local(address: Address) -> bool:
    """Return whether the server is on this machine, or has a name with no dot, as a container does."""
    return all(
        host in (*_THIS_MACHINE, "host.docker.internal") or host.startswith("/") or not {".", ":"} & set(host)
        for host in address.host.split(",")
    )


def scratch_entry(address: Address) -> str:
    """Return the entry that names this database and no other.

    Example:
        >>> scratch_entry(Address("", "", {"host": "db", "dbname": "shop"}))
        'db:5432/shop'
    """
    return f"{address.host or 'localhost'}:{address.port or 5432}/{address.dbname or 'NAME'}"
