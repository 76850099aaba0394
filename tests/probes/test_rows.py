"""The short forms on rows, and what a failure may hold of them."""

import re
from datetime import UTC, datetime, timedelta

import pytest

from tests.support import detail, outcomes
from warden.outcomes import Failed, Underpowered, UsageError
from warden.probes.database import Database

SCHEMA = """
    create table teams (id int primary key);
    create table users (
        user_no int primary key, email text, password_hash text check (password_hash <> 'x'), team int, age int,
        seen timestamptz default now() - interval '2 hours', local timestamp default timezone('UTC', now())
    );
    create index users_by_email on users (email, age);
    create table sessions (token text primary key);
    create table events (n int primary key) partition by hash (n);
    create table events_0 partition of events for values with (modulus 1, remainder 0);
    insert into teams values (1);
    insert into users values (701, 'ann@private.example', 'bcrypt-ann', 1, 30),
                             (702, 'bo@private.example', 'bcrypt-bo', 2, 30), (703, null, null, null, -1);
    insert into sessions values ('private-cookie');
"""
DAY = timedelta(days=1)


@pytest.fixture
def db(database, database_url):
    database.execute(SCHEMA)
    return Database(database, lambda: database_url, None)


def test_short_forms_that_hold(db):
    users, known = db.table("users").rows, db.query("select * from users where user_no <> %(n)s", {"n": 702})
    assert users.is_unique("email").is_unique("team", "age").is_unique().has_no_nulls("user_no", "age")
    assert known.has_no_orphans("team", "teams").has_no_orphans(["team"], "teams", ["id"])
    assert users.is_fresh("seen", within=DAY)
    assert known.is_fresh("local", within=timedelta(minutes=9), zone="UTC")
    assert db.query("select age from users").contains([30, 30]).lacks([31])
    assert db.query("select from users where email = %s", ["a"]).uses_index("users_by_email", discourage_seqscan=True)
    assert db.query("select from events where n = 1").uses_index("events_pkey", discourage_seqscan=True)


def test_short_forms_that_do_not(db):
    users, ages = db.table("users").rows, db.query("select age from users")
    db.execute("analyze")
    failures = {
        "2 of 3 rows repeat another\n.*\noffending: 2 rows\n  user_no": lambda: users.is_unique("age"),
        "no repeated row": db.query("values (null), (null)").is_unique,
        "1 of 3 rows offend": users.has_no_nulls,
        "1 of 2 rows offend(.|\n)*702": lambda: users.has_no_orphans("team", "teams"),
        "the newest is 2:00": lambda: users.is_fresh("seen", within=timedelta(hours=1)),
        "the newest is 9:00": lambda: users.is_fresh("local", within=timedelta(hours=1), zone="Asia/Tokyo"),
        "in the past": lambda: db.query("select now() + '1 day' as t union select 'infinity'").is_fresh(
            "t", within=DAY
        ),
        "missing: 1 row": lambda: ages.contains([-1, -1]),
        "2 of 3 rows offend": lambda: ages.lacks([30]),
        "Seq Scan of users": lambda: db.query("select * from users where email = 'a'").uses_index("users_by_email"),
        "read whole and filtered": lambda: db.query("select from users where age + 1 = 2").uses_index(
            "users_by_email", discourage_seqscan=True
        ),
        "extra: 1 row": lambda: db.query("show row_security").equals(["maybe"]),
        "found as int, given as str": lambda: db.table("teams").rows.equals(["1"]),
        "no such index": lambda: users.uses_index("gone"),
    }
    for said, probe in failures.items():
        with pytest.raises(Failed, match=said):
            probe()


def test_short_forms_prove_nothing_on_no_rows(db):
    none = db.query("select * from users where false")
    for probe in (
        none.is_unique,
        none.has_no_nulls,
        lambda: none.has_no_orphans("team", "teams"),
        lambda: none.lacks([]),
        lambda: none.equals(none),
        lambda: db.table("teams").rows.contains([]),
    ):
        with pytest.raises(Underpowered):
            probe()


def test_jqs_all_proves_nothing_on_no_items(db):
    nobody = db.query("select age from users where false")
    for expression in ("all(.age > 0)", "map(.age > 0) | all", "all(.[]; .age > 0)"):
        with pytest.raises(Underpowered, match="met no items"):
            nobody.jq(expression)
        assert db.query("select age from users where age > 0").jq(expression).equals(True)
        assert db.query("select age from users").jq(expression).equals(False)
    assert nobody.jq("length == 0 or all(.age > 0)").equals(True)


def test_the_rows_of_a_count_are_not_counted(db):
    with pytest.raises(UsageError, match=r"Use \.value"):
        db.query("SELECT count(*) from users where false").count.at_least(1)
    assert db.query("select count(*) from users group by team").count.equals(3)


def test_what_could_never_be_equal_is_refused_with_its_cause(db):
    seen, naive = db.query("select seen from users limit 1"), datetime(2020, 1, 1)
    refusals = {
        "with a zone, which can't be compared with a date and time with no zone": lambda: seen.value.at_least(naive),
        "with no zone": lambda: seen.equals([naive]),
        "An item of .* no zone": lambda: seen.lacks([naive]),
        "compared with text": lambda: seen.value.equals("2020-01-01"),
        "has no zone": lambda: db.table("users").rows.is_fresh("local", within=DAY),
        "is integer, and a value": lambda: db.query("select age from users").lacks(["thirty"]),
        "rows of that length": lambda: db.table("users").rows.lacks([701]),
        "no column 'emial'": lambda: db.table("users").rows.is_empty(show="emial"),
    }
    for said, probe in refusals.items():
        with pytest.raises(UsageError, match=said):
            probe()
    assert seen.value.at_least(naive.replace(tzinfo=UTC))


def test_offending_rows_are_a_table_of_keys_and_named_columns(db):
    with pytest.raises(Failed) as failure:
        db.table("users").rows.every_row("age > 30", show=["email", "age"])
    assert str(failure.value).splitlines()[3:9] == [
        "offending: 3 rows",
        "  user_no  email                age",
        "  -------  -----                ---",
        "  701      ann@private.example  30",
        "  702      bo@private.example   30",
        "  703      NULL                 -1",
    ]


def test_a_long_cell_that_may_be_shown_gets_a_diff(db):
    with pytest.raises(Failed, match=r"(?s)differ in: body.*column 201"):
        db.query("select 1 as id, repeat('a', 400) as body").equals([(1, "a" * 200 + "b" + "a" * 199)], show="body")


def test_no_stored_file_holds_a_row(project):
    project.write("schema.sql", SCHEMA)
    checks = {
        "every_row": "users.every_row('age < 0')",
        "is_empty": "users.is_empty()",
        "equals": "users.equals(db.rows('select * from users where age < 0'))",
        "ordered": "db.query('select * from users order by 1').equals(users.fetch()[::-1], ordered=True)",
        "same_rows_as": "db.query('select * from users limit 1').same_rows_as(users)",
        "value": "users.value",
        "jq": "users.jq('map(select(.age > 0))').equals([])",
        "jq_error": "users.jq('.[].email + 1')",
        "unique": "users.is_unique('age')",
        "secret_key": "db.table('sessions').rows.is_empty()",
        "parameter": "db.query('select from users where email = %s', [email]).is_empty()",
        "lacks": "command.run('cat', input=email).stdout.lacks(email)",
        "detail": "db.execute(\"update users set password_hash = 'x'\")",
        "cast": "db.rows('select email::int from users')",
        "json": "db.rows('select email::json from users')",
        "accepts": "db.accepts('create unique index on users ((email > $$a$$), left(password_hash, 6))')",
        "passes": "db.query('select min(email) from users').value.equals(email).lacks(email + '!').contains(email)",
    }
    body = """
        @pytest.fixture(scope="module")
        def users(db):
            db.restore("schema.sql")
            return db.table("users").rows.every_row("true")

        @pytest.fixture
        def email(db, users):
            return db.value("select min(email) from users")
    """
    tests = "".join(f"\n        def test_{name}(db, command, users, email): {call}" for name, call in checks.items())
    project.plan("01-users", body + tests, destructive=True)
    record = project.run()
    assert [name for name, outcome in outcomes(record).items() if outcome == "pass"] == ["test_passes"]
    assert "701" in detail(record, "test_every_row")
    stored = [path for path in (project.root / "runs").rglob("*") if path.is_file()]
    assert {"run.json", "summary.md", "report.html"} <= {path.name for path in stored}
    for text in (record["printed"], *(path.read_text(errors="replace") for path in stored)):
        assert not re.search(r"private\.example|bcrypt|private-cookie", text)
