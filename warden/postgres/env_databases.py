"""Finds the Postgres databases that environment variables lead to, whatever the variables are called."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

from warden.outcomes import SetupError
from warden.postgres.address import LOOPBACK, SCHEME, Address, parse_address
from warden.postgres.address_parts import find_groups

_URL_WITHIN = re.compile(rf"^\s*{SCHEME}\S*\s*$|{SCHEME}[^\s\"']*")
_KEYWORDS = re.compile(r"\s*(?=.*\bdbname\s*=)(?=.*\b(host|hostaddr|user)\s*=)\w+\s*=.*")
_HOST_AND_PORT = re.compile(r"(?P<host>[\w.-]+):(?P<port>\d+)")
_REDIRECTING = {"PGSERVICE": "service", "PGHOSTADDR": "hostaddr"}  # each wins over PGHOST


@dataclass(frozen=True)
class Mention:
    """A database that one variable names by a connection string, or that several name part by part.

    Attributes:
        name: The variable that holds the string, or else the host or the database's name.
        parts: For an address in several variables, the variable of each libpq keyword.
        is_guess: Whether nothing in those variables shows that the database is Postgres.
    """

    name: str
    address: Address
    parts: Mapping[str, str] = field(default_factory=dict)
    is_guess: bool = False

    @property
    def place_names(self) -> list[str]:
        """The variables that give the host and the database's name."""
        return [name for key, name in self.parts.items() if key in ("host", "dbname")] or [self.name]

    def redirected(self, variables: Mapping[str, str], target: Address) -> dict[str, str]:
        """Return new values for this mention's `variables`, so that they lead to `target` instead."""
        if self.parts:
            settings = {**target.settings, "port": target.port or "5432"}
            if "host" in self.parts and _HOST_AND_PORT.fullmatch(variables[self.parts["host"]]):
                settings["host"] = f"{target.host}:{settings['port']}"
            return {name: settings.get(key, "") for key, name in self.parts.items()}
        written = self.address.written
        return {self.name: variables[self.name].replace(written, target.written_like(written))}


def find_mentions(variables: Mapping[str, str]) -> list[Mention]:
    """Return each database that `variables` name.

    Example:
        >>> found = find_mentions({"REPORTS": "postgres://db/sales", "DB_HOST": "db", "DB_NAME": "app"})
        >>> [mention.address.dbname for mention in found]
        ['sales', 'app']
    """
    whole = [mention for name, value in variables.items() for mention in _mentions_in(name, value)]
    groups = find_groups(variables)
    return whole + [replace(_mention_of_group(parts, variables, whole), is_guess=guess) for parts, guess in groups]


def confirmed(mentions: Iterable[Mention], known: Iterable[Address]) -> list[Mention]:
    """Return the mentions, of which those that share a name or a server with a `known` database are guesses no more."""

    def signs(address: Address) -> set[object]:
        server = ("localhost" if address.host in LOOPBACK else address.host, address.port)
        return {sign for sign in (address.dbname, address.port and server) if sign}

    of_postgres = {sign for address in known for sign in signs(address)}
    return [replace(each, is_guess=False) if signs(each.address) & of_postgres else each for each in mentions]


def _mentions_in(name: str, value: str) -> Iterator[Mention]:
    for text in _URL_WITHIN.findall(value) or ([value] if _KEYWORDS.fullmatch(value) else []):
        try:
            yield Mention(name, parse_address(text, name))
        except SetupError:  # a more lenient driver may connect with it all the same
            tail = re.search(r"@([\w.-]+)(?::(\d+))?/([\w.-]+)(\?|$)", text.strip())
            settings = {"host": tail[1], "port": tail[2] or "", "dbname": tail[3]} if tail else {"host": "unknown"}
            yield Mention(name, Address(text.strip(), "", settings))
    if value and name in _REDIRECTING:
        yield Mention(name, Address("", "", {_REDIRECTING[name]: value, "host": value}), {_REDIRECTING[name]: name})


def _mention_of_group(parts: dict[str, str], variables: Mapping[str, str], whole: Sequence[Mention]) -> Mention:
    """A group with no host or no name takes it from a connection string that agrees with it, or else is local."""
    settings = {key: variables[name] for key, name in parts.items()}
    if joined := _HOST_AND_PORT.fullmatch(settings.get("host", "")):
        settings |= joined.groupdict()
    given = {key: settings[key] for key in ("host", "port", "dbname") if key in settings}
    if "host" not in given or "dbname" not in given:
        addresses = (mention.address for mention in whole if not mention.parts)
        places = ({"host": each.host, "port": each.port or "5432", "dbname": each.dbname} for each in addresses)
        settings = next((place for place in places if given.items() <= place.items()), {"host": "localhost"}) | settings
    return Mention(parts.get("host") or parts["dbname"], Address("", "", settings), parts)
