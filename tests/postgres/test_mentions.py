import pytest

from warden.postgres.address import Address, socket_address
from warden.postgres.address_parts import engine_variable
from warden.postgres.env_databases import confirmed, find_mentions
from warden.postgres.scratch import is_scratch, scratch_entry

ELSEWHERE = socket_address("/elsewhere", 1, "ann", "app")


@pytest.mark.parametrize(
    "variables",
    [
        {"DSN": "postgresql+asyncpg://ann:heron@db.test/app"},
        {"DSN": "pg://ann:heron@db.test/app"},
        {"DSN": "asyncpg://ann:heron@db.test/app"},
        {"DSN": "postgis://ann:heron@db.test:5433/app?sslmode=require"},
        {"DSN": "postgres://ann:her%zon@heron@db.test/app"},
        {"SPRING_URL": "jdbc:postgresql://db.test/app?user=ann&password=heron"},
        {"DSN": "host=db.test password=heron dbname='app'"},
        {"CONFIG": '{"a": "postgres://ann:heron@db.test/app", "b": 1}'},
        {"ARGUMENTS": "--quiet --database=postgres://ann:heron@db.test/app --yes"},
        {"DB_HOST": "db.test", "DB_DATABASE": "app", "DB_PASSWORD": "heron", "DB_CONNECTION": "pgsql"},
        {"APP_POSTGRES_SERVER": "db.test", "APP_POSTGRES_DB": "app", "APP_POSTGRES_PASSWORD": "heron"},
        {"PGHOST": "db.test", "PGPASSWORD": "heron"},
        {"PGSERVICE": "db.test"},
    ],
)
def test_an_address_is_found_and_replaced_however_it_is_written(variables):
    [mention] = find_mentions(variables)
    after = str(variables | mention.redirected(variables, ELSEWHERE))
    assert (mention.address.host, "db.test" in after, "heron" in after) == ("db.test", False, False)


@pytest.mark.parametrize(
    "variables",
    [
        {"DATABASE_URL": "sqlite:///app.db", "CACHE": "redis://db.test/0"},
        {"DB_HOST": "db.test", "DB_NAME": "app", "DB_PORT": "3306"},
        {"DB_HOST": "db.test", "DB_NAME": "app", "DB_ENGINE": "django.db.backends.mysql"},
        {"POSTGRES_PASSWORD": "heron", "SMTP_HOST": "mail.test", "SMTP_PORT": "25", "MAIL_NAME": "app"},
        {"HOST": "0.0.0.0", "PORT": "3000", "SERVER_NAME": "shop", "DATABASE": "app", "RESET_DB": "true"},
        {"REDIS_HOST": "db.test", "REDIS_PORT": "6380", "REDIS_DB": "0", "CACHE_HOST": "a", "CACHE_DB": "1"},
        {"MYSQL_HOST": "db.test", "MYSQL_DATABASE": "app", "MYSQLHOST": "db.test", "MYSQLDATABASE": "app"},
        {"TYPEORM_CONNECTION": "mysql", "TYPEORM_HOST": "db.test", "TYPEORM_DATABASE": "app"},
        {"MYSQL_HOST": "db.test", "MYSQL_PORT": "3306", "DB_NAME": "app"},
        {"DB_HOST": "db.test:3306", "DB_NAME": "app"},
        {"DB_HOST": "db.test", "DB_NAME": "app", "MYSQL_ROOT_PASSWORD": "heron"},
        {"DB_HOST": "db.test", "DB_NAME": "app", "DATABASE_URL": "mysql://db.test/app"},
        {"DB_CONNECTION": "sqlite", "DB_PORT": "5432", "DB_NAME": "app"},
        {"VECTOR_DB_HOST": "db.test", "VECTOR_DB_PORT": "6333", "KEY": "gpg://db.test/app"},
        {"NOTION_DATABASE_NAME": "Tasks", "DB_NAME": "app.duckdb"},
        {"DB_HOST": "mariadb", "DB_NAME": "app"},
        {"MONGO_URL": "mongodb://db.test", "DB_NAME": "app", "MONGODB_HOST": "db.test"},
        {"DB_NAME": "app.sqlite3", "NOTION_DATABASE": "abc", "VECTOR_DB": "chroma", "DB_CONTAINER_NAME": "db"},
    ],
)
def test_other_servers_are_left_alone(variables):
    assert find_mentions(variables) == []


@pytest.mark.parametrize(
    "names",
    [
        "SQL_HOST SQL_PORT SQL_DATABASE",
        "DB_HOST DB_PORT POSTGRES_DB",
        "DATABASE__HOST DATABASE__PORT DATABASE__NAME",
        "DBHOST DBPORT DBNAME",
        "db_host db_port db_name",
        "host port dbname",
        "HOST PORT DATABASE",
        "dbHost dbPort dbName",
        "db.host db.port db.name",
        "TYPEORM_HOST TYPEORM_PORT TYPEORM_DATABASE",
        "DB_HOST_DEV DB_PORT_DEV DB_NAME_DEV",
        "POSTGRES_HOST POSTGRES_PORT POSTGRES_DB_PROD",
        "HOST_DB PORT_DB NAME_DB",
        "APPDB_SERVER APPDB_SERVER_PORT APPDB_NAME",
        "DB_SHOP_HOST DB_SHOP_PORT DB_SHOP_NAME",
        "DB_HOST DB_PORT REPORTS_DB_NAME",
        "RDS_HOSTNAME RDS_PORT RDS_DB_NAME",
        "PGHOST PGPORT PGDATABASE",
    ],
)
def test_parts_are_known_by_their_words(names):
    others = {"MAIL_HOST": "mail.test", "REDIS_DB": "0", "DB_POOL_SIZE": "5", "DB_TABLE_NAME": "t", "APP_NAME": "a"}
    [mention] = find_mentions(others | dict(zip(names.split(), ["db.test", "6543", "shop"], strict=True)))
    assert str(mention.address) == "db.test:6543/shop"


@pytest.mark.parametrize(
    ("text", "addresses"),
    [
        ("POSTGRES_DB=shop POSTGRES_USER=ann POSTGRES_PORT=6543", ["ann@localhost:6543/shop"]),
        ("HOST=web.test PORT=9000 DB_NAME=shop", ["localhost/shop"]),
        ("HOST=db.test PORT=5432 DB_NAME=shop DB_USER=ann", ["ann@db.test:5432/shop"]),
        ("host=db.test db_name=shop password=heron", ["db.test/shop"]),
        ("DB_HOST=localhost:5433 DB_NAME=shop URL=postgres://localhost:5433/shop", ["localhost:5433/shop"] * 2),
        ("DB_HOST=db.test DB_USER=ann", ["ann@db.test/"]),
        ("POSTGRES_DB=shop URL=postgres://db.test:6543/shop", ["db.test:6543/shop"] * 2),
        ("DB_HOST=a DB_NAME=shop TEST_DB_NAME=trial DB_REPLICA_HOST=b", ["a/shop", "a/trial", "b/shop"]),
        ("DATABASE=postgres SQL_HOST=a SQL_DATABASE=shop POSTGRES_HOST_AUTH_METHOD=trust", ["a/shop"]),
        ("DB_CONNECTION=mysql DB_HOST=a DB_NAME=b POSTGRES_HOST=c POSTGRES_DB=shop", ["c/shop"]),
    ],
)
def test_an_address_that_lacks_a_part_or_shares_one_still_counts(text, addresses):
    found = find_mentions(variables_of(text))
    assert [str(mention.address) for mention in found] == addresses


def variables_of(text):
    return dict(pair.split("=") for pair in text.split())


@pytest.mark.parametrize(
    "text",
    [
        "DB_NAME=shop",
        "DB_NAME=shop DB_TYPE=primary",
        "SQL_HOST=db.test SQL_DATABASE=shop",
        "TYPEORM_HOST=db.test TYPEORM_DATABASE=shop",
        "DB_HOST_2=db.test DB_NAME_2=shop",
        "DB_NAME=shop DB_USER=ann TEST_DATABASE_URL=sqlite:///t.db",
        "DB_NAME=shop DB_USER=ann MONGO_URL=mongodb://db.test",
        "DB_NAME=shop MONGO_URL=mongodb://db.test/logs",
        "DB_NAME=shop MYSQL_DATABASE=legacy",
        "DB_NAME=shop DB_PORT=6543 MYSQL_PASSWORD=heron",
        "DB_NAME=shop DB_HOST=rediscover.db.test",
        "DB_NAME=shop DB_HOST=oracle-vm.test",
    ],
)
def test_an_address_of_no_plain_kind_is_a_guess_until_its_engine_is_given(text):
    variables = variables_of(text)
    [guess] = find_mentions(variables)
    engine = engine_variable(guess.parts["dbname"])
    [sure] = find_mentions(variables | {engine: "postgresql"})
    assert (guess.is_guess, sure.is_guess, find_mentions(variables | {engine: "other"})) == (True, False, [])


@pytest.mark.parametrize(
    "text", ["DB_PORT=5432", "DB_HOST=a:5432", "DB_HOST=postgres", "DB_USER=postgres", "DB_CLIENT=pg", "PGHOST=a"]
)
def test_one_sign_of_postgres_is_enough(text):
    [mention] = find_mentions(variables_of(f"DB_NAME=shop {text}"))
    assert not mention.is_guess


def test_a_known_name_or_server_confirms_a_guess():
    known = Address("", "", {"host": "127.0.0.1", "port": "6543", "dbname": "shop"})
    texts = ["DB_NAME=shop", "DB_NAME=crm DB_PORT=6543", "DB_NAME=crm", "DB_NAME=crm DB_PORT=6544"]
    mentions = [each for text in texts for each in find_mentions(variables_of(text))]
    assert [each.is_guess for each in confirmed(mentions, [known])] == [False, False, True, True]


@pytest.mark.parametrize(
    ("host", "entry", "expected"),
    [
        ("127.0.0.1", "shop", True),
        ("/run/postgresql", "shop", True),
        ("postgres", "shop", True),
        ("db.example.com", "shop", False),
        ("10.0.0.5", "shop", False),
        ("localhost,db.example.com", "shop", False),
        ("db.example.com", "db.example.com/shop", True),
        ("127.0.0.1", "localhost:5432/shop", True),
        ("127.0.0.1", "localhost:5433/shop", False),
    ],
)
def test_a_name_alone_on_the_scratch_list_means_no_remote_server(host, entry, expected):
    address = Address("", "", {"host": host, "dbname": "shop"})
    assert (is_scratch(address, [entry]), is_scratch(address, [scratch_entry(address)])) == (expected, True)
