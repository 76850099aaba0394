"""Works out which addresses a plan's sessions may write to, as a pattern that Python and Node can both match."""

import re
from collections.abc import Iterable, Iterator
from contextlib import closing, suppress

from warden.postgres.address import Address
from warden.postgres.copy_names import copy_prefix
from warden.postgres.scratch import host_pattern, scratch_pattern

_ANY = ".*"
_CONNECT_SECONDS = 5
_LONGEST = 30_000  # characters. The pattern travels in an environment variable.


def writable_pattern(
    scratch: Iterable[str], own_servers: Iterable[Address], readers: Iterable[Address], others: Iterable[str]
) -> str:
    """Return a pattern that matches each `USER@HOST:PORT/NAME` whose sessions need not be made read-only.

    Args:
        scratch: The entries of the `scratch` list.
        own_servers: An address on each server of Warden's own, all of whose databases count.
        readers: Addresses whose role can't write.
        others: More patterns.
    """
    patterns = [f"{_ANY}@{scratch_pattern(entry)}" for entry in scratch]
    patterns += [f"{_ANY}@{server}/{_ANY}" for address in own_servers for server in _servers(address)]
    for address in readers:
        user, name = re.escape(address.user) or _ANY, re.escape(address.dbname or address.user)
        patterns += [f"{user}@{server}/{name}" for server in _servers(address)]
    return "|".join([*patterns, *others]) or "(?!)"


def created_on(scratch: Address, *, may_ask: bool) -> list[str]:
    """Return patterns for a scratch database, and for those that appear on its server from now on.

    Args:
        scratch: Its address.
        may_ask: Whether to ask the server which databases it has. Otherwise only Warden's own copies count as new.
    """
    names = f"(?:{re.escape(scratch.dbname)}|{copy_prefix(scratch.dbname)}{_ANY})"
    existing = "|".join(map(re.escape, _databases(scratch) if may_ask else []))
    if 0 < len(existing) < _LONGEST:
        names = f"(?:{names}|(?!(?:{existing})$).+)"
    return [f"{_ANY}@{server}/{names}" for server in _servers(scratch)]


def _databases(address: Address) -> list[str]:
    """The server's databases. There are none if it is down, or is behind a pooler, which may give them other names."""
    import psycopg

    from warden.postgres.connections import connect

    query = "select datname from pg_catalog.pg_database where pg_catalog.pg_backend_pid() = %s"
    with suppress(psycopg.Error), closing(connect(address.full_url, connect_timeout=_CONNECT_SECONDS)) as connection:
        return [name for (name,) in connection.execute(query, [connection.info.backend_pid])]
    return []


def _servers(address: Address) -> Iterator[str]:
    hosts, ports = address.host.split(","), address.port.split(",")
    for host, port in zip(hosts, ports * len(hosts), strict=False):  # one port may serve for every host
        yield f"{host_pattern(host)}:{re.escape(port or '5432')}"
