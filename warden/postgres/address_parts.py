"""Finds the variables that give a Postgres address part by part, such as DB_HOST with POSTGRES_DB.

A variable is judged by the words of its name, in any case and order. Unless something shows that a database is of
another kind, it is taken for Postgres.
"""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

_POSTGRES = {"pg", "postgres", "postgresql", "postgre", "pgsql", "psql", "postgis", "pgbouncer"}
_DATABASE = {"db", "database"}
_DATABASE_WORDS = _POSTGRES | _DATABASE | {"sql", "rds", "datasource"}
# The first part that fits is taken, so DB_SERVER_PORT is a port.
_PART_WORDS = {
    "port": {"port"},
    "password": {"password", "passwd", "pass", "pwd"},
    "user": {"user", "username"},
    "host": {"host", "hostname", "server", "addr", "address", "endpoint", "ip"},
    "engine": {"connection", "engine", "driver", "type", "dialect", "client", "adapter", "vendor", "backend"},
}
_KNOWN_WORDS = _DATABASE_WORDS.union(*_PART_WORDS.values(), {"name"})
_STAGES = {"dev", "development", "test", "testing", "stage", "staging", "prod", "production", "local", "live", "ci"}
_KNOWN = "|".join(sorted(_KNOWN_WORDS, key=len, reverse=True))
_RUN_TOGETHER = re.compile(rf"(|.+?(?=db))((?:{_KNOWN}){{1,4}})")  # PGHOST, DBNAME, APPDB
_OTHER_SERVERS = re.compile(
    r"(?i)mysql|maria|sqlite|mssql|sqlsrv|sql_?server|oracle|mongo|redis|valkey|smtp|influx|dynamo|couch|neo4j|duckdb"
    r"|clickhouse|snowflake|cassandra|elastic|cosmos|arango"
)
_OTHER_DATABASES_URL = re.compile(r"(jdbc:)?(mysql|mariadb|mongodb|mssql|sqlserver|sqlite)[\w+]*:")
_OTHER_SERVERS_PORTS = ("3306", "1433", "1521", "27017", "6379")  # MySQL, SQL Server, Oracle, MongoDB and Redis
_WEB_AND_MAIL_SERVERS = {"0.0.0.0", "::", "80", "443", "3000", "4000", "5000", "8000", "8080", "25", "465", "587"}
_SHELLS_OWN = ("HOSTNAME", "PWD", "USER")
_SWITCH_OR_NUMBER = r"true|false|yes|no|on|off|none|null|\d+(\.\d+)?"
_VALUES = {
    "port": re.compile(r"[\d,]+"),
    "host": re.compile(rf"(?i)(?!({_SWITCH_OR_NUMBER})$|.*://)\S+"),
    "dbname": re.compile(rf"(?i)(?!({_SWITCH_OR_NUMBER}|.*\.(db|sqlite3?|mmdb))$)[^/:=]+"),
}
_LONGEST_NAME = 100


@dataclass(frozen=True)
class _Variable:
    """A variable that may hold a part of an address.

    Attributes:
        part: The libpq keyword that it may stand for, or "engine".
        owner: The words that say whose address it is, such as "reports" in REPORTS_DB_HOST.
    """

    name: str
    value: str
    words: Sequence[str]
    part: str
    owner: frozenset[str]

    @property
    def database_words(self) -> set[str]:
        return _DATABASE_WORDS.intersection(self.words)


def find_groups(variables: Mapping[str, str]) -> list[dict[str, str]]:
    """Return each group of variables that may name a Postgres database, as the variable of each libpq keyword.

    A group has a database's name, a host, or both. One variable can be in several groups.

    Example:
        >>> find_groups({"HOST": "0.0.0.0", "db_host": "db", "POSTGRES_DB": "shop", "REDIS_DB": "0"})
        [{'dbname': 'POSTGRES_DB', 'host': 'db_host'}]
    """
    known = [each for name, value in variables.items() for each in _classify(name, value)]
    names = [each for each in known if each.part == "dbname" and _names_a_database(each, known)]
    parts = [each for each in known if each.part != "dbname"]
    groups = [_group(name, parts) for name in names]
    taken = {group["host"].name for group in groups if "host" in group}
    hosts = (each for each in parts if each.name not in taken and _is_a_databases_host(each))
    groups += [_group(host, parts + names) for host in hosts]
    has_other_url = any(map(_OTHER_DATABASES_URL.match, variables.values()))
    return [
        {part: each.name for part, each in group.items() if part != "engine"}
        for group in groups
        if not _is_another_kind(group, has_other_url=has_other_url)
    ]


def _classify(name: str, value: str) -> Iterator[_Variable]:
    if not value or name in _SHELLS_OWN or len(name) > _LONGEST_NAME:
        return
    words: list[str] = []
    for word in map(str.lower, re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+", name)):
        together = _RUN_TOGETHER.fullmatch(word)
        words += [*filter(None, [together[1]]), *re.findall(_KNOWN, together[2])] if together else [word]
    is_of_a_database = not _DATABASE_WORDS.isdisjoint(words)
    part = next((part for part, own in _PART_WORDS.items() if own.intersection(words)), "")
    if not part and is_of_a_database and (_DATABASE | {"name"}).intersection(words):
        part = "dbname"
    if part and (part not in _VALUES or _VALUES[part].fullmatch(value)):
        owner = frozenset(words) - (_KNOWN_WORDS if is_of_a_database else _PART_WORDS[part])
        yield _Variable(name, value, words, part, owner)


def _names_a_database(variable: _Variable, known: Sequence[_Variable]) -> bool:
    """DB_NAME and POSTGRES_DB do by themselves. SHOP_DB does only beside a host or a port of the same owner."""
    words = [word for word in variable.words if word not in _STAGES and not word.isdigit()]
    *_, before, last = ["", "", *words]
    if re.search(r"\b(db|database) name\b|\bname (db|database)$", " ".join(words)):
        return True
    if before in _DATABASE_WORDS and last in (*_DATABASE, "name"):
        return True
    owners = (variable.owner, variable.owner - _STAGES)
    others = [each for each in known if each.part in ("host", "port") and each.owner in owners]
    is_an_engine = variable.value.lower() in _POSTGRES or _OTHER_SERVERS.fullmatch(variable.value)
    return not is_an_engine and len(_group(variable, others)) > 1


def _is_a_databases_host(variable: _Variable) -> bool:
    """Only one word may follow the host's, so that POSTGRES_HOST_AUTH_METHOD is none."""
    is_host = variable.part == "host" and not _PART_WORDS["host"].isdisjoint(variable.words[-2:])
    return is_host and bool(variable.database_words) and variable.name != "PGHOSTADDR"


def _group(first: _Variable, others: Sequence[_Variable]) -> dict[str, _Variable]:
    """Complete an address with the variables whose names are most like this one's."""

    def likeness(other: _Variable) -> tuple[int, ...]:
        prefix = other.words[0] == first.words[0]
        return len(other.owner), prefix, len(other.database_words & first.database_words), -len(other.words)

    fitting = [each for each in others if each.database_words and each.owner <= first.owner]
    plain = [each for each in others if not each.database_words and each.owner == first.owner]
    if _are_the_databases(plain, first, [each for each in fitting if each.owner == first.owner]):
        fitting += plain
    found = {each.part: each for each in sorted(fitting, key=likeness) if each.part != first.part}
    return {first.part: first, **found}


def _are_the_databases(plain: Sequence[_Variable], first: _Variable, explicit: Sequence[_Variable]) -> bool:
    """Whether a plain HOST and PORT belong to the database. Beside DB_NAME, they are more often a web server's."""
    values = {each.value for each in plain}
    if values & _WEB_AND_MAIL_SERVERS or any(each.part == "host" for each in explicit):
        return False
    is_plain_too = len(first.database_words - _POSTGRES) == 1 and not re.search(r"(?i)[\W_]name|postg|pg", first.name)
    has_password = any(each.part == "password" for each in plain)
    return "5432" in values or (not explicit and (is_plain_too or has_password))


def _is_another_kind(group: Mapping[str, _Variable], *, has_other_url: bool) -> bool:
    """Whether the names, the port, the engine or the host show that a group's server is not Postgres."""
    first = next(iter(group.values()))
    port, engine, host = (group[part].value if part in group else "" for part in ("port", "engine", "host"))
    if _OTHER_SERVERS.search(first.name):
        return True
    if first.database_words & _POSTGRES or port == "5432" or re.search(r"(?i)postg|pg", engine):
        return False
    is_of_the_url = has_other_url and not (host or port)  # MONGO_URL with DB_NAME
    return port in _OTHER_SERVERS_PORTS or bool(_OTHER_SERVERS.search(f"{engine} {host}")) or is_of_the_url
