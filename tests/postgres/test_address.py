import pytest
from psycopg.conninfo import conninfo_to_dict

from warden.outcomes import SetupError
from warden.postgres.address import parse_address
from warden.postgres.scratch import is_scratch


@pytest.mark.parametrize(
    "url",
    [
        "postgresql://",
        "postgres://ann@db.test/app",
        "postgresql://ann:p%40ss:w#rd@db.test:6432/my%20app?sslmode=disable",
        "postgresql://ann:what?@db.test/app",
        "postgresql://[::1]:5433/app",
        "postgresql://one:1,two:2/app",
        "postgresql://%2Frun%2Fpostgresql/app",
        "postgresql://db.test/scratch?dbname=live&host=elsewhere&password=hidden&user=bo",
        "postgresql://db.test/scratch?%64bname=live",
        "postgresql:///app?host=/run/postgresql&port=5433",
        "host=db.test dbname='my app' password='a b' user=ann",
    ],
)
def test_an_address_is_read_as_libpq_reads_it(url):
    address, expected = parse_address(url, "test"), conninfo_to_dict(url)
    for key in ("host", "port", "dbname", "user"):
        assert getattr(address, key) == expected.get(key, "")
    if "password" in expected:
        assert expected["password"] in address.passwords
        assert expected["password"] not in f"{address} {address!r}"


@pytest.mark.parametrize(
    "url",
    [
        "mysql://ann:Otter41@db/app",
        "postgresql://ann:Otter41@x@db/app",
        "postgresql://ann:Otter41/x@db/app",
        "postgresql://ann:12/Otter41@db/app",
        "postgresql://ann:Otter41%zz@db/app",
        "postgresql:/ann:Otter41@db/app",
        "ann:Otter41@db/app",
    ],
)
def test_a_string_that_does_not_parse_is_refused_unseen(url):
    with pytest.raises(SetupError, match="percent-encoded") as refusal:
        parse_address(url, "test")
    assert "Otter41" not in str(refusal.value)


def test_a_driver_in_the_scheme_is_dropped():
    assert parse_address("postgresql+psycopg://db/app", "test").url == "postgresql://db/app"


def test_scratch_entries_match_exactly():
    address = parse_address("postgresql://ann@localhost/app_test", "test")
    assert all(is_scratch(address, [each]) for each in ["app_test", "localhost/app_test", "localhost:5432/app_test"])
    assert not is_scratch(address, ["app", "*", ".*", "", "db/app_test", "localhost:5433/app_test", "localhost"])
    assert not is_scratch(parse_address("postgresql://localhost", "test"), [""])


def test_what_the_url_leaves_out_comes_from_the_environment():
    address = parse_address("postgresql://localhost/app", "test", {"PGPORT": "6000", "PGDATABASE": "other"})
    assert [is_scratch(address, [f"localhost:{port}/app"]) for port in (5432, 6000)] == [False, True]


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("schema=public&pgbouncer=true&connection_limit=1", {}),
        ("schema=My%20App&sslmode=require", {"options": '-csearch_path="My\\ App"', "sslmode": "require"}),
        ("ssl=true&prepared_statement_cache_size=0", {"sslmode": "require"}),
    ],
)
def test_other_tools_parameters_are_kept_for_them_and_translated_for_libpq(query, expected):
    address = parse_address(written := f"postgresql+asyncpg://db/app?{query}", "test")
    assert conninfo_to_dict(address.url) == {"host": "db", "dbname": "app", **expected}
    assert address.with_database("copy").written == written.replace("/app", "/copy")


def test_a_service_file_is_read_when_the_address_is(tmp_path):
    (tmp_path / "services").write_text("[live]\nhost=db.test\ndbname=app\n")
    address = parse_address("postgresql://?service=live", "test", {"PGSERVICEFILE": str(tmp_path / "services")})
    assert (address.host, address.dbname, address.indirect) == ("db.test", "app", True)
