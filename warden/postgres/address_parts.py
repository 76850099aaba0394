"""Finds the variables that give a Postgres address part by part, such as DB_HOST with POSTGRES_DB.

A variable is judged by the words of its name, in any case and order. A group is left out if something shows that its
database is of another kind. It is a guess unless something shows that it is Postgres.
"""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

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
_OTHER_SQL_SERVERS = r"mysql|maria|mssql|sqlsrv|sql[_ ]?server|oracle"
_OTHER_SERVERS = (
    rf"{_OTHER_SQL_SERVERS}|sqlite|mongo|redis|valkey|smtp|influx|dynamo|couch|neo4j|duck ?db|clickhouse|snowflake"
    r"|cassandra|elastic|cosmos|arango|surreal|qdrant|milvus|chroma|weaviate|pinecone|notion|airtable|firestore"
    r"|athena|bigquery|databricks"
)
_OTHER_SERVERS_WORD = re.compile(rf"(?i)(?<![a-z])({_OTHER_SERVERS})(base|search|{_KNOWN}){{0,3}}(?![a-z])")
_OTHER_DATABASES_URL = re.compile(r"(?:jdbc:)?(?:mysql|mariadb|mongodb|mssql|sqlserver)[\w+]*://[^/?]*/?([^?]*)")
_OTHER_SERVERS_PORTS = {
    *("3306", "3307", "1433", "1521", "27017", "6379"),  # MySQL twice, SQL Server, Oracle, MongoDB and Redis
    *("6333", "6334", "19530", "8123", "8086", "9200"),  # Qdrant twice, Milvus, ClickHouse, InfluxDB and Elasticsearch
    *("5984", "7687", "9042"),  # CouchDB, Neo4j and Cassandra
}
_SAYS_POSTGRES = re.compile(r"(?i)postg|psycopg|asyncpg|npgsql|(?<![a-z])(pg|pgsql|psql|pgvector|pgbouncer)(?![a-z])")
_WEB_AND_MAIL_SERVERS = {"0.0.0.0", "::", "80", "443", "3000", "4000", "5000", "8000", "8080", "25", "465", "587"}
_SHELLS_OWN = ("HOSTNAME", "PWD", "USER")
_SWITCH_OR_NUMBER = r"true|false|yes|no|on|off|none|null|\d+(\.\d+)?"
_VALUES = {
    "port": re.compile(r"[\d,]+"),
    "host": re.compile(rf"(?i)(?!({_SWITCH_OR_NUMBER})$|.*://)\S+"),
    "dbname": re.compile(rf"(?i)(?!({_SWITCH_OR_NUMBER}|.*\.(db3?|sqlite3?|mmdb|duckdb|ddb|mdb|accdb|json))$)[^/:=]+"),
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


def find_groups(variables: Mapping[str, str]) -> Iterator[tuple[dict[str, str], bool]]:
    """Yield each group of variables that may name a Postgres database.

    A group has a database's name, a host, or both. One variable can be in several groups.

    Yields:
        The variable of each libpq keyword, and whether it is only a guess that the database is Postgres.

    Example:
        >>> list(find_groups({"HOST": "0.0.0.0", "db_host": "db", "POSTGRES_DB": "shop", "REDIS_DB": "0"}))
        [({'dbname': 'POSTGRES_DB', 'host': 'db_host'}, False)]
    """
    known = [each for name, value in variables.items() for each in _classify(name, value)]
    names = [each for each in known if each.part == "dbname" and _names_a_database(each, known)]
    parts = [each for each in known if each.part != "dbname"]
    groups = [_group(name, parts) for name in names]
    taken = {group["host"].name for group in groups if "host" in group}
    hosts = (each for each in parts if each.name not in taken and _is_a_databases_host(each))
    groups += [_group(host, parts + names) for host in hosts]
    in_other_urls = {url[1] for url in map(_OTHER_DATABASES_URL.match, variables.values()) if url}
    for group in groups:
        kind = _kind(group)
        if kind == "postgres" or (kind == "unknown" and not _is_a_neighbours(group, known, in_other_urls)):
            yield {part: each.name for part, each in group.items() if part != "engine"}, kind == "unknown"


def engine_variable(name: str) -> str:
    """Return a variable that would say what kind of database the variable `name` belongs to.

    Example:
        >>> engine_variable("DB_NAME"), engine_variable("reportsDbHost")
        ('DB_ENGINE', 'REPORTS_DB_ENGINE')
    """
    owner = [word for word in _words(name) if word not in _KNOWN_WORDS]
    return "_".join([*sorted(owner, key=str.isdigit), "db", "engine"]).upper()


def _words(name: str) -> list[str]:
    words: list[str] = []
    for word in map(str.lower, re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+", name)):
        together = _RUN_TOGETHER.fullmatch(word)
        words += [*filter(None, [together[1]]), *re.findall(_KNOWN, together[2])] if together else [word]
    return words


def _classify(name: str, value: str) -> Iterator[_Variable]:
    if not value or name in _SHELLS_OWN or len(name) > _LONGEST_NAME:
        return
    words = _words(name)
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
    is_an_engine = variable.value.lower() in _POSTGRES or _OTHER_SERVERS_WORD.fullmatch(variable.value)
    return not is_an_engine and len(_group(variable, others)) > 1


def _is_a_databases_host(variable: _Variable) -> bool:
    """Only one word may follow the host's, so that POSTGRES_HOST_AUTH_METHOD is none."""
    is_host = variable.part == "host" and not _PART_WORDS["host"].isdisjoint(variable.words[-2:])
    return is_host and bool(variable.database_words) and variable.name != "PGHOSTADDR"


def _group(first: _Variable, others: Sequence[_Variable]) -> dict[str, _Variable]:
    """Complete an address with the variables whose names are most like this one's."""

    def likeness(other: _Variable) -> tuple[int, ...]:
        prefix = other.words[0] == first.words[0]
        is_stated = other.words[-2:] == ["db", "engine"]  # which a refusal asks for, so it beats DB_TYPE
        return len(other.owner), is_stated, prefix, len(other.database_words & first.database_words), -len(other.words)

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


def _kind(group: Mapping[str, _Variable]) -> Literal["postgres", "other", "unknown"]:
    """What a group's own names and values say of its server. The first sign in this order decides."""
    first = next(iter(group.values()))
    values = {part: each.value for part, each in group.items()}
    engine, (host, _, port) = values.get("engine", ""), values.get("host", "").partition(":")
    port = values.get("port", port)
    if _OTHER_SERVERS_WORD.search(f"{first.name} {' '.join(first.words)}"):
        return "other"
    if first.database_words & _POSTGRES or _SAYS_POSTGRES.search(engine):
        return "postgres"
    if re.search(rf"(?i){_OTHER_SERVERS}|^other$", engine) or port in _OTHER_SERVERS_PORTS:
        return "other"
    has_its_words = any(each.database_words & _POSTGRES for part, each in group.items() if part in ("host", "port"))
    if port == "5432" or has_its_words or _SAYS_POSTGRES.search(host) or values.get("user") == "postgres":
        return "postgres"
    # Oracle also rents out machines, which people name after it.
    return "other" if _OTHER_SERVERS_WORD.search(re.sub(r"oracle(?=.*\.)", "", host)) else "unknown"


def _is_a_neighbours(group: Mapping[str, _Variable], known: Sequence[_Variable], in_other_urls: set[str]) -> bool:
    """Whether a group completes the address of another kind of server, as DB_NAME does beside MYSQL_HOST.

    Args:
        group: A group that doesn't say what it is.
        known: The variables around it.
        in_other_urls: The database in each URL of another kind of server, or "" for a URL that has none.
    """
    is_only_a_name = group.keys() == {"dbname"}
    if "port" in group or ("host" in group and ":" in group["host"].value):  # it would be that server's usual one
        return False
    if "dbname" in group and (group["dbname"].value in in_other_urls or (is_only_a_name and "" in in_other_urls)):
        return True
    servers = f"(?i){_OTHER_SQL_SERVERS}|mongo" if is_only_a_name else f"(?i){_OTHER_SQL_SERVERS}"
    theirs = [each for each in known if each.part != "engine" and re.match(servers, each.name)]
    places = (each for each in theirs if each.part in ("host", "dbname") and each.part in group)
    return bool(theirs) and all(each.value == group[each.part].value for each in places)
