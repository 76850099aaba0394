"""Reads a connection string: which database it names, and how libpq reaches it."""

import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from urllib.parse import quote, unquote

from warden.outcomes import SetupError

# SQLAlchemy writes the driver into the scheme, and Django's helpers, Tortoise and node-postgres have their own.
SCHEME = (
    r"(?:jdbc:)?(?:postgres(?:ql)?|postgis|pgsql|psql|(?<![a-z])pgx?|asyncpg|aiopg|psycopg[23]?|timescale(?:db|gis)?)"
    r"(?:\+\w+)?://"
)
# The variables that say where libpq connects and as whom, by the keyword that each stands for.
VARIABLES = {
    "host": "PGHOST",
    "port": "PGPORT",
    "user": "PGUSER",
    "dbname": "PGDATABASE",
    "password": "PGPASSWORD",
    "hostaddr": "PGHOSTADDR",
    "service": "PGSERVICE",
    "passfile": "PGPASSFILE",
    "sslcert": "PGSSLCERT",
    "sslkey": "PGSSLKEY",
    "channel_binding": "PGCHANNELBINDING",
    "require_auth": "PGREQUIREAUTH",
    "target_session_attrs": "PGTARGETSESSIONATTRS",
    "sslmode": "PGSSLMODE",
    "sslrootcert": "PGSSLROOTCERT",
}
READ_ONLY_OPTION = "-c default_transaction_read_only=on"
READ_WRITE_OPTION = "-c default_transaction_read_only=off"
# It means the same to Postgres as READ_ONLY_OPTION, but whatever knows that a database may be lost takes it out again.
READ_ONLY_ELSEWHERE = "--default_transaction_read_only=on"
_MAIN_KEYS = ("host", "hostaddr", "port", "user", "dbname", "password")
_URL = re.compile(rf"(?P<scheme>{SCHEME})(?:(?P<user>[^:@/]*)(?::(?P<password>[^@/]*))?@)?(?P<hosts>[^@/?]*)"
                  r"(?:/(?P<dbname>[^?]*))?(?:\?(?P<query>.*))?")  # fmt: skip
# Parameters of Prisma, SQLAlchemy, node-postgres and Supabase, which libpq would refuse.
_OTHER_TOOLS_KEYS = {
    *("pgbouncer", "connection_limit", "pool_timeout", "socket_timeout", "statement_cache_size", "sslaccept"),
    *("sslidentity", "prepared_statement_cache_size", "async_fallback", "uselibpqcompat", "supa"),
}
LOOPBACK = ("localhost", "127.0.0.1", "::1")


@dataclass(frozen=True)
class Address:
    """A database, and who connects to it. It is parsed here, since loading the driver would slow every run.

    Attributes:
        written: The string as the user wrote it, which is what their application expects.
        url: The same string, without the parts that only other tools understand.
        settings: libpq's keywords, from the string and then from the PG* variables.
    """

    written: str = field(repr=False)
    url: str = field(repr=False)
    settings: Mapping[str, str] = field(repr=False)
    passwords: tuple[str, ...] = field(default=(), repr=False)

    @property
    def host(self) -> str:
        """The host's name, its IP address or its socket folder. It is empty for the default socket."""
        return self.settings.get("hostaddr") or self.settings.get("host", "")

    @property
    def port(self) -> str:
        """The port, or an empty string for the default."""
        return self.settings.get("port", "")

    @property
    def dbname(self) -> str:
        """The database's name, or an empty string if the address gives none."""
        return self.settings.get("dbname", "")

    @property
    def user(self) -> str:
        """The role's name, or an empty string if the address gives none."""
        return self.settings.get("user", "")

    @property
    def indirect(self) -> bool:
        """Whether a service file or `hostaddr` has a say in where this leads."""
        return bool(self.settings.get("service") or self.settings.get("hostaddr"))

    @property
    def full_url(self) -> str:
        """A connection string that leads here whatever the PG* variables have since been set to."""
        settings = dict.fromkeys(_MAIN_KEYS, "") | dict(self.settings)
        return "postgresql://?" + "&".join(f"{key}={_quoted(value)}" for key, value in settings.items())

    @property
    def variables(self) -> dict[str, str]:
        """The PG* variables that lead any of Postgres's tools here."""
        return {name: self.settings[key] for key, name in VARIABLES.items() if self.settings.get(key)}

    def __str__(self) -> str:
        user = f"{self.user}@" if self.user else ""
        return f"{user}{self.host or 'local socket'}{':' if self.port else ''}{self.port}/{self.dbname}"

    def is_same_database(self, other: "Address") -> bool:
        """Return whether both addresses name one database, whoever connects to it."""
        same_host = self.host == other.host or (self.host in LOOPBACK and other.host in LOOPBACK)
        return same_host and (self.port or "5432", self.dbname) == (other.port or "5432", other.dbname)

    def written_like(self, other: str) -> str:
        """Return this address with the scheme of the connection string `other`, such as `postgresql+asyncpg://`."""
        scheme = re.match(SCHEME, other)
        return re.sub(f"^{SCHEME}", scheme[0], self.url) if scheme else self.url

    def with_database(self, dbname: str) -> "Address":
        """Return the address of another database on the same server."""
        if dbname == self.dbname:
            return self

        def renamed(text: str) -> str:
            if not (match := _URL.fullmatch(text)):
                return text + " dbname='{}'".format(re.sub(r"['\\]", r"\\\g<0>", dbname))
            query = "&".join(part for part in (match["query"] or "").split("&") if not part.startswith("dbname="))
            return f"{text[: match.end('hosts')]}/{_quoted(dbname)}{'?' if query else ''}{query}"

        return Address(renamed(self.written), renamed(self.url), {**self.settings, "dbname": dbname}, self.passwords)


def inherited_options() -> str:
    """Return PGOPTIONS for Warden's own connections, which reach the throwaway without passing its relay."""
    return os.environ.get("PGOPTIONS", "").replace(READ_ONLY_ELSEWHERE, "").strip()


def socket_address(folder: str, port: int, user: str, dbname: str) -> Address:
    """Return the address of a Unix socket in `folder`.

    The folder is given twice: SQLAlchemy finds it only in the query, and some other tools only before the path.
    """
    host, user = _quoted(folder), f"{_quoted(user)}@" if user else ""
    return parse_address(f"postgresql://{user}{host}:{port}/{_quoted(dbname)}?host={host}", "Warden's own")


def parse_address(
    text: str, source: str, environment: Mapping[str, str] | None = None, *, name: str = "DATABASE_URL"
) -> Address:
    """Read a URL or a `keyword=value` string as libpq would.

    Args:
        text: The connection string.
        source: Where it came from, for the error.
        environment: Its PG* variables supply what the string leaves out.
        name: The setting that holds the string, for the error.

    Raises:
        SetupError: The text is not a Postgres connection string.
    """
    text = text.strip()
    parsed = _read_url(text) if "://" in text.partition("=")[0] else _read_keywords(text)
    if parsed is None:
        # The value isn't shown: in a string that won't parse, there is no telling which part is the password.
        raise SetupError(
            f"{name} ({source}) is not a Postgres connection string.",
            remedy="Write it as postgresql://USER:PASSWORD@HOST:PORT/NAME, with any @ / ? or % in the password "
            "percent-encoded (%40 %2F %3F %25).",
        )
    url, fields = parsed
    environment = environment or {}
    settings = {key: environment[variable] for key, variable in VARIABLES.items() if environment.get(variable)}
    if service := dict(fields).get("service", settings.get("service")):
        settings |= _service_settings(service, environment)
    return Address(text, url, settings | dict(fields), tuple(value for key, value in fields if key == "password"))


def _read_url(text: str) -> tuple[str, list[tuple[str, str]]] | None:
    """Return the URL as libpq accepts it and its fields, or None if it is malformed."""
    match = _URL.fullmatch(text)
    if not match or "@" in (match["dbname"] or "") or re.search(r"%(?![0-9a-fA-F]{2})|%00", text):
        return None
    hosts = [re.fullmatch(r"(?:\[(.*)\]|([^:]*))(?::(\d*))?", host) for host in match["hosts"].split(",")]
    pairs = [pair.partition("=") for pair in (match["query"] or "").split("&") if pair]
    if not all(hosts) or not all(equals for _, equals, _ in pairs):
        return None
    given = [(unquote(key), unquote(value)) for key, _, value in pairs]
    query = _for_libpq(given)
    rest = text[match.end("scheme") :]
    if query != given:
        rest = text[match.end("scheme") : match.start("query") - 1]
        rest += "?" + "&".join(f"{key}={_quoted(value)}" for key, value in query) if query else ""
    fields = [
        *((key, match[key]) for key in ("user", "password", "dbname")),
        ("host", ",".join(host[1] or host[2] for host in hosts if host)),
        ("port", ",".join(host[3] or "" for host in hosts if host)),
    ]
    scheme = "postgres://" if match["scheme"] == "postgres://" else "postgresql://"
    return scheme + rest, [(key, unquote(value)) for key, value in fields if value] + query


def _for_libpq(query: list[tuple[str, str]]) -> list[tuple[str, str]]:
    """Translate or drop the parameters that belong to other tools."""
    kept = []
    search_path = ""
    for key, value in query:
        if key in ("schema", "currentSchema"):
            search_path = "" if value == "public" else '"{}"'.format(value.replace('"', '""'))
        elif key in ("ssl", "sslmode"):
            modes = {"true": "require", "1": "require", "no-verify": "require", "false": "disable", "0": "disable"}
            kept.append(("sslmode", modes.get(value, value)))
        elif key not in _OTHER_TOOLS_KEYS:
            kept.append((key, value))
    if search_path:
        option = "-csearch_path=" + re.sub(r"[\s\\]", r"\\\g<0>", search_path)
        kept.append(("options", f"{dict(kept).get('options', '')} {option}".strip()))
    return kept


def _read_keywords(text: str) -> tuple[str, list[tuple[str, str]]] | None:
    from psycopg import ProgrammingError
    from psycopg.conninfo import conninfo_to_dict

    try:
        return text, [(key, str(value)) for key, value in conninfo_to_dict(text).items()]
    except ProgrammingError:
        return None


def _service_settings(service: str, environment: Mapping[str, str]) -> dict[str, str]:
    """Ask libpq what its service file says."""
    from unittest.mock import patch

    from psycopg.pq import Conninfo

    libpq_variables = {name: value for name, value in environment.items() if name.startswith("PG")}
    with patch.dict(os.environ, libpq_variables | {"PGSERVICE": service}):
        defaults = {option.keyword.decode(): os.fsdecode(option.val or b"") for option in Conninfo.get_defaults()}
    return {key: defaults[key] for key in VARIABLES if defaults.get(key)}


def _quoted(text: str) -> str:
    return quote(text, safe="", errors="surrogateescape")
