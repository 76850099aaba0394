"""What a connection string names, and its password."""

import re
from dataclasses import dataclass, field
from urllib.parse import unquote

from warden.outcomes import Refused

_URL = re.compile(r"postgres(?:ql)?://(?:(?P<user>[^:@/]*)(?::(?P<password>[^@/]*))?@)?(?P<hosts>[^@/?]*)"
                  r"(?:/(?P<dbname>[^?]*))?(?:\?(?P<options>.*))?")  # fmt: skip


@dataclass(frozen=True)
class Address:
    """A user's database. Parsed here as libpq does it, since loading the driver would slow every run."""

    url: str = field(repr=False)
    host: str
    port: str
    dbname: str
    user: str
    passwords: tuple[str, ...] = field(repr=False)

    def __str__(self) -> str:
        user = f"{self.user}@" if self.user else ""
        return f"{user}{self.host or 'local socket'}{':' if self.port else ''}{self.port}/{self.dbname}"

    def is_named_by(self, entry: str) -> bool:
        """Whether an entry of the `scratch` list, as `name`, `host/name` or `host:port/name`, means this database."""
        names = (self.dbname, f"{self.host}/{self.dbname}", f"{self.host}:{self.port or 5432}/{self.dbname}")
        return bool(self.dbname) and entry in names


def parse_address(url: str, source: str) -> Address:
    # SQLAlchemy writes the driver into the scheme, and teams share one DATABASE_URL between tools.
    url = re.sub(r"^(postgres(?:ql)?)\+\w+://", r"\1://", url.strip())
    fields = _url_fields(url) if "://" in url.partition("=")[0] else _keyword_fields(url)
    if fields is None:
        # The value isn't shown: in a string that won't parse, there is no telling which part is the password.
        raise Refused(
            f"DATABASE_URL ({source}) is not a Postgres connection string.\n"
            "Write it as postgresql://USER:PASSWORD@HOST:PORT/NAME, with any @ / ? or % in the password "
            "percent-encoded (%40 %2F %3F %25)."
        )
    last = dict(fields)
    return Address(
        url=url,
        host=last.get("hostaddr") or last.get("host", ""),
        port=last.get("port", ""),
        dbname=last.get("dbname", ""),
        user=last.get("user", ""),
        passwords=tuple(value for key, value in fields if key.endswith("password")),
    )


def _url_fields(url: str) -> list[tuple[str, str]] | None:
    match = _URL.fullmatch(url)
    if not match or "@" in (match["dbname"] or "") or re.search(r"%(?![0-9a-fA-F]{2})|%00", url):
        return None
    hosts = [re.fullmatch(r"(?:\[(.*)\]|([^:]*))(?::(\d*))?", host) for host in match["hosts"].split(",")]
    options = [option.partition("=") for option in (match["options"] or "").split("&") if option]
    if not all(hosts) or not all(equals for _, equals, _ in options):
        return None
    fields = [
        *((key, match[key]) for key in ("user", "password", "dbname")),
        ("host", ",".join(host[1] or host[2] for host in hosts if host)),
        ("port", ",".join(host[3] or "" for host in hosts if host)),
    ]
    given = [(key, value) for key, value in fields if value] + [(key, value) for key, _, value in options]
    typed_password = [("typed password", match["password"])] if match["password"] else []
    return [(unquote(key), unquote(value)) for key, value in given] + typed_password


def _keyword_fields(text: str) -> list[tuple[str, str]] | None:
    from psycopg import ProgrammingError
    from psycopg.conninfo import conninfo_to_dict

    try:
        return [(key, str(value)) for key, value in conninfo_to_dict(text).items()]
    except ProgrammingError:
        return None
