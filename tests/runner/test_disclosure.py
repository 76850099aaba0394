"""No report holds a row that a plan fetched, by any driver and in any shape, unless the plan picked it out."""

import re
from datetime import date, timedelta
from uuid import UUID

import pytest

from tests.support import Project, detail, outcomes
from warden.core.column_sources import ColumnSources
from warden.core.private_values import is_private, is_private_key, without_private
from warden.runner.formats.python.database_use import uses_database

PRIVATE = re.compile(rb"(?i)person\d|\$2b\$|Quillon|7351\d\d|1961-0|date\(1961|feedface|hushed")
USERS = """
    drop table if exists users, tags, sessions, members, orders, presets, training_sessions, shop_sessions, plans
        cascade;
    drop function if exists people, greeting, refuse;
    create table users as select n as id, 'person' || n || '@example.com' as email,
        '$2b$12$' || repeat(md5(n::text), 2) as hash, 'trial' as plan, 'Quillon' || chr(96 + n) as name,
        735100 + n as salary, date '1961-03-01' + n as born, ('feedface-0000-4000-8000-00000000000' || n)::uuid as code
    from generate_series(1, 3) n;
    alter table users add unique (email), add check (salary > 0);
    create table tags as select unnest(array['a', 'c']) as tag;
    create table sessions (id uuid primary key); insert into sessions select code from users;
    create table members (handle text primary key); insert into members select email from users;
    create table orders (id text primary key); insert into orders values ('ord_01HQ3K5V7N8M9P2R4T6W8Y0Z1A');
    create table presets (id text primary key); insert into presets values ('dark-mode');
    create table plans (name text primary key); insert into plans values ('starter');
    create table training_sessions (id uuid primary key); insert into training_sessions values (md5('a')::uuid);
    create table shop_sessions (id uuid primary key, expires date); insert into shop_sessions select code from users;
    create view staff (id, who, pay, tier) as select name, lower(name), salary, plan from users;
    create materialized view "Payroll" as select who as payee, pay as amount from staff;
    create view visits as select id from sessions;
    create function people() returns table (tier text, who text) language sql as 'select plan, name from users';
    create function refuse(t text) returns int language plpgsql as 'begin raise ''no %'', t using hint = t; end';
    create function greeting(n int) returns text language plpgsql as 'begin return (select min(name) from users); end'
"""
PRIVATE_CELLS = """
    import dataclasses, json, pydantic
    from shop import store
    def test_error_raised_by_a_function(db): db.rows("select refuse(email) from users")
    def test_error_raised_through_a_driver(): store.run("select refuse(email) from users")
    def test_other_rejection(db): db.rejects("select refuse(email) from users", code="23505")
    def test_json_subscript(db): db.query("select (to_jsonb(u))['name'] as a from users u limit 1").value.equals("x")
    def test_wanted_cell(db): db.query("select 'x'").value.equals(db.rows("select id, name from users")[:1])
    def test_tried_cell(db): db.type("pg_catalog.uuid").accepts(db.value("select min(name) from users"))
    def test_allowed_cell(db): db.table("tags").allows_only("tag", db.value("select min(name) from users"))
    def test_wanted_in_a_file(db, code): code.file("export.py").contains(db.value("select min(name) from users"))
    @pytest.fixture(scope="module")
    def api(db, service, tmp_path_factory):
        folder, [user] = tmp_path_factory.mktemp("api"), db.rows("select email, name, plan from users limit 1")
        (folder / user[0]).write_text(json.dumps(dict(zip(["email", "name", "plan"], user))))
        serve = "import http.server as h, os; h.SimpleHTTPRequestHandler.log_message = lambda *_: None; "
        serve += f"os.chdir({str(folder)!r}); h.test(h.SimpleHTTPRequestHandler, port={{port}}, bind='127.0.0.1')"
        return f"{service.start([sys.executable, '-c', serve]).url}/{user[0]}"
    def test_other_status(http, api): http.get(api, status=403)
    def test_body_field(http, api): http.get(api).body.jq(".name").equals("x")
    def test_public_body_field(http, api): http.get(api).body.jq(".plan").equals("paid")
    def test_view_value(db): db.query("select min(who) from staff").value.equals("x")
    def test_view_key(db): db.table("staff").rows.is_empty()
    def test_view_of_sessions(db): db.table("visits").rows.is_empty()
    def test_view_of_a_view(db): assert db.rows('select amount from "Payroll"') == []
    def test_view_field(db): db.table("Payroll").rows.jq("map(.payee)").equals([])
    def test_view_public_column(db): assert db.value("select min(tier) from staff") == "paid"
    def test_function_column(db): assert db.rows("select who from people()") == []
    def test_function_public_column(db): assert db.value("select min(tier) from people()") == "paid"
    def test_function_value(db): db.query("select upper(greeting(1)) as said").value.equals("x")
    EXPORT = [sys.executable, "-c", "import json, shop.store as s; print(json.dumps([*map(dict, s.records())]))"]
    def test_uncompared_text(db):
        for id, text in db.rows("select id, name || ' ' from users"): assert id and text.startswith("x")
    def test_is_none(db):
        for id, text in db.rows("select id, name || ' ' from users"): assert text is None
    def test_private_column(db):
        for id, one, other in db.rows("select id, name, salary from users"): assert one == other, f"{one} {other}"
    def test_private_variable():
        surname, salary = store.run("select name || '.', salary + 10 from users")[0]
        assert surname == salary, f"{surname} has {salary}"
    def test_random_text(db): assert db.value("select 'feed' || 'face' || md5('a')") == "other"
    def test_one_private_column(db): assert db.rows("select name from users") == []
    def test_session_key(db): db.table("sessions").rows.is_empty()
    def test_address_key(db): db.table("members").rows.is_empty()
    def test_dicts_for_ids(db): db.query("select id from users").equals([*map(dict, store.records())])
    def test_aggregate(db): db.query("select json_agg(u) from users u").value.equals(None)
    def test_record(db): db.query("select (id, name)::text from users limit 1").value.equals("")
    def test_private_value(db): db.query("select salary from users where id = 1").value.at_most(5)
    def test_private_field(db): db.query("table users").jq("map(.name) | sort").equals([])
    def test_wrapped_array(db): db.query("select array_agg(name) from users").value.equals(None)
    def test_wrapped_text(db): db.query("select string_agg(lower(name), ' ') from users").value.equals(None)
    def test_wrapped_number(db): db.query("select max(salary) + 30 from users").value.equals(None)
    def test_wrapped_cell(db): assert db.rows("select id, upper(name) from users")[0][1] == "other"
    def test_wrapped_key(db): db.query("select name || 'x' as id from users").is_empty()
    def test_wrapped_field(db): db.query("select name || 'y' as who from users").jq('map(.who) | join(" ")').equals("")
    def test_row_as_csv(db): db.query("select id, name || 'z' as who from users").jq(".[0] | [.[]] | @csv").equals("")
    def test_row_as_entries(db):
        db.query("select id, name || 'w' as who from users").jq(".[0] | to_entries | map(.value)").equals([])
    def test_counted_names(db): db.query("select count(name) from users where salary > 0").value.equals(0)
    def test_counted_fields(db): db.query("table users").jq("map(.email) | length").equals(0)
    def test_public_field(db): db.query("table users").jq('map(select(.name != "") | .plan) | unique').equals([])
    def test_random_key(db): db.table("orders").rows.is_empty()
    def test_preset_key(db): db.table("presets").rows.is_empty()
    def test_name_of_a_thing(db): db.table("plans").rows.is_empty()
    def test_training_key(db): db.table("training_sessions").rows.is_empty()
    def test_login_key(db): db.table("shop_sessions").rows.is_empty()
    def test_catalog(db): db.query("select tablename from pg_tables where tablename like 'mem%'").is_empty()
    def test_output(command): command.run(EXPORT).stdout.equals("[]")
    def test_psql(db, command): command.run(["psql", db.url, "-c", "update users set salary = -salary"])
    def test_labels(db):
        warden.score({n: "a" for n in (1, 2, 3)}, db.query("select id, name from users")).accuracy.at_least(0.5)
    def test_classifier():
        gold = [{"id": user["id"], "gold": "a", "text": user["name"]} for user in store.records()]
        warden.score(gold, warden.classify(store.account, gold, cache_key="1"), min_n=3).accuracy.at_least(0.5)
    def test_error_exit():
        try: store.account(store.records()[0]["name"])
        except LookupError as error: sys.exit(error)
    def test_error_exit_text(): sys.exit(f"bad user {store.records()[0]['name']}")
    def test_error_attribute(): getattr(store, store.records()[0]["email"])
    def test_error_model(): pydantic.create_model("User", name=(int, ...))(**store.records()[0])
    def test_error_cast_in_db(db): db.rows("select name::int from users")
    def test_negated(db): assert not db.rows("table users")
    def test_dataclass():
        Point = dataclasses.make_dataclass("Point", ["x", "y"])
        assert Point(1, 2) == Point(1, 3)
    def test_path(): assert "/".join(["", "api", "v2"]) == "other"
    def test_column_names(db):
        sql = "select attname, 1 from pg_attribute where attrelid = 'tags'::regclass and attnum > 0"
        assert dict(db.rows(sql)) == {}
    def test_passes(db):
        for id, pay in db.rows("select id, salary from users"):
            assert pay > 0
            db.query("select from users where id = %s and salary = %s", [id, pay]).count.equals(1)
        for (number,) in store.run("select salary + 20 from users"): assert number is not None
        for user in store.records():
            db.query(f"select from users where email = '{user['email']}' and name = '{user['name']}'").count.equals(1)
        db.query("select born from users where id = 1").value.at_most(db.value("select current_date"))
"""
THROUGH_A_SCRIPT = """
    import json
    def test_script(command): assert json.loads(command.run([sys.executable, "export.py"]).stdout.found) == []
"""
THROUGH_DB = """
    import collections, json, pandas, unittest, unittest.mock
    User = collections.namedtuple("User", "id email hash plan name salary born code")
    @pytest.fixture(scope="module")
    def rows(db): return db.rows("table users")
    @pytest.fixture
    def checked(rows): assert rows == []
    @pytest.fixture
    def counted(rows): assert len(rows) == 4
    def test_lists(rows): assert [list(row) for row in rows] == []
    def test_dicts(rows): assert [dict(zip("abcd", row)) for row in rows] == []
    def test_keyed(rows): assert {row[4]: row[5] for row in rows} == {"ann": 1}
    def test_sets(rows): assert {row[4] for row in rows} == {"ann"}
    def test_named(rows): assert User(*rows[0]).id == 0
    def test_frame(rows): assert pandas.DataFrame(rows).empty
    def test_frames(rows): pandas.testing.assert_frame_equal(pandas.DataFrame(rows), pandas.DataFrame(rows[::-1]))
    def test_unittest(rows): unittest.TestCase().assertEqual(rows, [])
    def test_mock(rows):
        (send := unittest.mock.Mock())(rows)
        send.assert_not_called()
    def test_no_text(rows): assert [row[5:] for row in rows] == []
    def test_transformed(rows): assert [row[1].upper()[:7] for row in rows] == []
    def test_joined(rows): assert " ".join(map(str, rows[0][:2])) == "other"
    def test_json(rows): assert not rows, json.dumps(rows[0], default=str)
    def test_message(rows): assert not rows, f"user {rows[0][0]} is one of {rows} here"
    def test_records(db): assert db.rows("select users from users") == []
    def test_record_texts(db): assert db.rows("select (id, name)::text from users") == []
    def test_record_json(db): assert db.value("select to_jsonb(users) from users limit 1") == {}
    def test_in_fixture(checked): assert __name__
    def test_counted_in_fixture(counted): assert __name__
    def test_waits(rows):
        def is_empty(): assert rows == []
        warden.wait_until(is_empty, seconds=0)
    def test_caught(rows):
        try: assert rows == []
        except AssertionError: pass
    def test_block(rows):
        with warden.does_not_raise(): int(rows[0][1])
    def test_raises(rows):
        with pytest.raises(ValueError, match="other"): int(rows[0][1])
    def test_raised(rows): raise AssertionError(f"these are wrong: {rows}")
    def test_count(rows): assert len(rows) == 0
    def test_picked(db): assert db.value("select plan from users limit 1") == "paid"
    def test_cell(rows): assert rows[0][3] == "paid"
    def test_column(db): assert [tag for (tag,) in db.rows("select tag || tag from tags order by 1")] == ["aa", "bb"]
    def test_loop(db):
        for table in ["tags", "users"]:
            assert db.value(f"select count(*) from {table}") < 3
    def test_range(rows):
        count = len(rows)
        assert 5 < count < 9, "too few users"
    def test_chosen(db): warden.fail(f"tags: {db.rows('select 1, upper(tag) from tags')}")
    def test_error_key(rows): {}[rows[0][5]]
    def test_error_value(rows): float(rows[0][4])
    def test_error_index(rows): [].index(rows[0])
    def test_error_library(rows): pandas.to_datetime(rows[0][4])
    def test_error_frame(rows): pandas.DataFrame(rows)[4].mean()
    def test_error_typo(rows): rows.frist
    def test_error_unpack(rows): first, second = rows
    def test_error_missing_key(rows): {}["state"]
    def test_error_note(rows):
        (error := RuntimeError("stopped")).add_note(f"at {rows[0]}")
        raise error
    def test_key(db): assert open(".env").read().split("=")[-1].strip() == "other"
    def test_keeps_its_message(rows):
        with pytest.raises(AssertionError, match=rows[0][4]):
            assert rows == []
"""
THROUGH_THE_APPLICATION = """
    from shop import store
    def test_orm(): assert store.users() == []
    def test_error_account(): store.account(store.users()[0].email)
    def test_error_parameters(): store.run("select nothing where :email = ''", email=store.users()[0].email)
    def test_error_key_detail(): store.run("insert into users (email) select email from users")
    def test_error_row_detail(): store.run("update users set salary = -salary")
    def test_error_cast(): store.run("select email::int from users")
"""
STORE = """
    import os, sqlalchemy
    engine = sqlalchemy.create_engine(os.environ["DATABASE_URL"].replace("postgresql:", "postgresql+psycopg:"))
    def run(sql, **values):
        with engine.connect() as connection:
            return connection.execute(sqlalchemy.text(sql), values).all()
    def users(): return run("table users")
    def records(): return [row._mapping for row in run("select id, email, name, salary from users")]
    def account(email): raise LookupError(f"There is no account for {email}")
"""
THROUGH_ASYNCPG = """
    async def fetch(sql, *values):
        import asyncpg
        connection = await asyncpg.connect(os.environ["DATABASE_URL"])
        try: return await connection.fetch(sql, *values)
        finally: await connection.close()
    async def test_asyncpg(): assert await fetch("table users") == []
    async def test_error_argument(): await fetch("select $1::int", (await fetch("table users"))[0]["email"])
    async def test_error_number(): await fetch("select $1::text", (await fetch("table users"))[0]["salary"])
    async def test_error_asyncpg_detail(): await fetch("update users set salary = -salary")
"""
PGTAP = """
    begin;
    select plan(6);
    update users set name = name || E'\\n"' || name || '", again' where id = 2;
    select results_eq('select id, plan, email from users order by 1', $$values (1, 'paid', 'x')$$, 'results');
    select is_empty('table users', 'empty');
    select set_eq('select tag from tags', array['a', 'b'], 'one column');
    select lives_ok('update users set salary = -salary where id = 2', 'lives');
    select throws_ok('select email::int from users', '23505', null, 'throws');
    select is((select users from users where id = 2), null, 'record');
    rollback;
"""
MARKDOWN = """
    ---
    requires: [01-load]
    destructive: true
    ---
    # Salaries
    ```bash
    source "$WARDEN_LIB/assert.sh"; source "$WARDEN_LIB/db.sh"
    warden_psql_exec "update users set salary = -salary" && warden_pass updates || warden_fail updates
    ```
"""
WITHOUT_A_DATABASE = """
    def test_explained(): assert sorted("ba") + ["c" * 2] == ["a", "b"]
    def test_prints():
        print(open(".env").read())
        assert 1 == 2
"""


def files_that_leak(project):
    files = [path for path in project.root.rglob("*") if path.is_file() and path.name != ".env"]
    return {path.name: found[0] for path in files if (found := PRIVATE.search(path.read_bytes()))}


@pytest.fixture(scope="module")
def ran(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("disclosure"))
    project.write("warden.toml")
    project.write(".env", "SENTRY_DSN=https://hushed123456@sentry.example/1\nSTRIPE_SK=sk_live_" + "hushed654321\n")
    project.write("shop/__init__.py")
    project.write("shop/store.py", STORE)
    project.plan("01-load", "def test_loads(db): assert db.execute(os.environ['USERS']) == []", destructive=True)
    project.plan("02-db", THROUGH_DB, requires=["01-load"])
    project.plan("03-application", THROUGH_THE_APPLICATION, requires=["01-load"], destructive=True)
    project.plan("04-asyncpg", THROUGH_ASYNCPG, requires=["01-load"], destructive=True)
    project.plan("05-plain", WITHOUT_A_DATABASE)
    project.plan("08-cells", PRIVATE_CELLS, requires=["01-load"], destructive=True)
    project.plan("09-script", THROUGH_A_SCRIPT, requires=["01-load"], destructive=True)
    project.write(
        "export.py", "import json, shop.store; print(json.dumps([*map(list, shop.store.users())], default=str))"
    )
    project.write("plans/06-salaries.md", MARKDOWN)
    project.write("plans/07-tap.sql", "-- requires: 01-load\n" + PGTAP)
    return project, project.run("-s", USERS=USERS)


def test_rows_and_printed_keys_reach_no_file(ran):
    project, record = ran
    passing = ("test_loads", "test_keeps_its_message", "test_passes")
    for name, outcome in outcomes(record).items():
        assert outcome == ("pass" if name in passing else "error" if "_error_" in name else "fail"), name
    assert files_that_leak(project) == {}
    assert any("STRIPE_SK=[redacted]" in path.read_text() for path in project.root.glob("runs/**/*.log"))


@pytest.mark.parametrize(
    ("name", "shown"),
    [
        ("test_count", "have: 3\nwant: 0\nwhere: rows has 3 items"),
        ("test_counted_in_fixture", "have: 3\nwant: 4"),
        ("test_picked", "have: 'trial'\nwant: 'paid'"),
        ("test_view_public_column", "have: 'trial'"),
        ("test_function_public_column", "have: 'trial'"),
        ("test_public_body_field", "have: 'trial'"),
        ("test_other_status", '"plan": "trial"'),
        ("test_error_raised_by_a_function", "no [a value]"),
        ("test_cell", "have: 'trial'\nwant: 'paid'"),
        ("test_column", "have: ['aa', 'cc']\nwant: ['aa', 'bb']\ndiffers: first at [1]"),
        ("test_loop", "where: table = 'users'"),
        ("test_range", "too few users\nassert 5 < count < 9\nhave: False\nwant: true\nwhere: count = 3"),
        ("test_message", "user 1 is one of [a value] here"),
        ("test_no_text", "have: [(<int>, <date>, <UUID>), (<int>, <date>, <UUID>), and 1 more]"),
        ("test_negated", "have: 3 items: [(1, <str>"),
        ("test_dataclass", "want: Point(x=1, y=3)\ndiffers: first at .y, which is 2 and not 3"),
        ("test_error_cast_in_db", "To see it, run the statement in psql"),
        ("test_path", "have: '/api/v2'"),
        ("test_column_names", "extra {'tag'}"),
        ("test_error_model", "name: Input should be a valid integer"),
        ("test_error_exit", "SystemExit: There is no account for [a value]"),
        ("test_classifier", "first error: LookupError: There is no account for [a value] (call the classifier"),
        ("test_output", '"id": 1, "email": [a value]'),
        ("test_psql", "users_salary_check"),
        ("test_labels", '"name" of the predictions query has 3 values'),
        ("test_session_key", "add show=['id']"),
        ("test_counted_names", "have: 3"),
        ("test_counted_fields", "have: 3"),
        ("test_public_field", "have: ['trial']"),
        ("test_random_key", "ord_01HQ3K5V7N8M9P2R4T6W8Y0Z1A"),
        ("test_preset_key", "dark-mode"),
        ("test_name_of_a_thing", "starter"),
        ("test_training_key", "0cc175b9-"),
        ("test_catalog", "members"),
        ("test_chosen", "[(1, 'A'), (1, 'C')]"),
        ("test_error_typo", "'list' object has no attribute 'frist'"),
        ("test_error_unpack", "too many values to unpack (expected 2"),
        ("test_error_missing_key", "KeyError: 'state'"),
        ("test_error_account", "There is no account for [a value]"),
        ("test_error_parameters", 'column "nothing" does not exist'),
        ("test_error_key_detail", "users_email_key"),
        ("test_error_asyncpg_detail", "users_salary_check"),
        ("test_explained", "Left contains one more item: 'cc'"),
        ("results", "want: (1,paid,x)"),
        ("one column", "(c)"),
        ("lives", "CONSTRAINT: users_salary_check"),
    ],
)
def test_a_failure_still_shows_what_the_plan_wrote_or_picked_out(ran, name, shown):
    assert shown in detail(ran[1], name)


def test_a_message_that_is_cut_down_says_once_how_to_see_the_whole(ran):
    names = ("lists", "negated", "error_note", "error_exit", "private_value", "aggregate", "output", "psql", "labels")
    for name in names:
        assert detail(ran[1], f"test_{name}").count("warden run -s") == 1, name


def test_values_are_private_by_name_or_by_look():
    texts = ["a@b.co", "078-05-1120", "+44 20 7946 0958", "4111 1111 1111 1111", "k3Jd92hfLq0x7Tb1", "$2b$12$abc"]
    names = ["api_token", "passwordHash", "e-mail", "emails", "first_name", "name", "session_id", "card_number"]
    assert all(map(is_private, texts))
    assert all(is_private("x", name) for name in names)
    texts = [
        "/api/v2/orders",
        "2024-01-02 10:00:00",
        "ORD-2024-000123",
        "202601011234567",
        "AbstractBaseUserManager",
        str(UUID(int=7**45)),
    ]
    names = ["table_name", "state", "email_status", "description", "zipper", "shipping"]
    assert not any(map(is_private, texts))
    assert not any(is_private("x", name) for name in names)
    assert not any(is_private(7, name) for name in ["tokens", "token_count", "n_card", "emails"])


@pytest.mark.parametrize(
    ("sql", "source"),
    [
        ('SELECT LOWER(u."Name") FROM users u', "Name"),
        ("select coalesce(plan, profile->>'surname') from users", "surname"),
        ("select extract(year from born) from users", "born"),
        ("select array[plan, name] from users", "name"),
        ("select (select max(name) from users where id = 1)", "name"),
        ("with q as (select lower(name) as who, id from users) select max(who) from q", "name"),
        ("select max(lower) from (select id, lower(name) from users) q", "name"),
        ("select plan from users union select name from users", "name"),
        ("select case when id = 1 then name end from users", "name"),
        ("select percentile_disc(0.5) within group (order by salary) from users", "salary"),
        ("select max(x) from users, unnest(emails) as x", "emails"),
        ("select max(u.name) from plans p, users u", "name"),
        ("select max(name) from django_migrations", ""),
        ("select plan, name from users where email = 'a' order by born", ""),
        ("select plan from (select plan, name from users) q", ""),
        ("select distinct on (email) plan from users -- name", ""),
        ("select count(distinct email) filter (where name = 'email') from users", ""),
        ("select sum(case when email = '' then 1 else 0 end) from users", ""),
        ("select string_agg(plan, ',' order by name) from users where id in (select salary from users)", ""),
    ],
)
def test_a_column_is_as_private_as_those_that_it_is_made_from(sql, source):
    assert ColumnSources(sql).name_of("result", 0) == source


def test_a_random_key_is_private_only_where_it_may_grant_access():
    places = [("id", "magic_links"), ("key", "devices"), ("id", "chat_sessions"), ("id", "PasswordReset")]
    assert all(is_private_key("k3Jd92hfLq0x7Tb1", column, table, []) for column, table in places)
    assert not any(is_private_key("k3Jd92hfLq0x7Tb1", "id", table, []) for table in ("authors", "secretaries"))


def test_output_keeps_versions_and_commits_but_not_a_token_that_looks_like_one():
    digits = "9fceb02d0ae598e95dc970b74767f19372d61af8"
    said = f"react@18.2.0 needs lodash@4.17.21 for icon@2x.png in ListV2ObjectsS3Client; HEAD is {digits}"
    assert without_private(said) == said
    assert without_private(f"ann@163.com has {digits}") == "[a value] has [a value]"


def test_dash_s_shows_whole_messages_on_the_terminal(ran):
    printed = ran[1]["printed"]
    assert "AssertionError: assert [[1, 'person1@example.com'" in printed
    assert "KeyError: 735101" in printed
    assert "where id = 1`: 735101" in printed
    assert "hushed" not in printed
    assert "have: (1,trial,person1@example.com)" in printed


def test_waivers_tell_apart_failures_whose_values_are_hidden(project, database, database_url):
    project.plan(
        "01-a",
        """
        def names(db): return db.rows("select 0, name from users")
        def test_asserts(db): assert names(db) == []
        def test_raises(db): raise AssertionError(f"found {names(db)}")
        """,
    )
    project.settings["DATABASE_URL"] = database_url
    database.execute("create table users as select 'Quillona' as name")
    project.run()
    until = date.today() + timedelta(days=7)
    for name in ("test_asserts", "test_raises"):
        assert project.warden("waive", f"01-a::{name}", "--reason", "known", "--until", str(until)).returncode == 0
    assert project.run()["verdict"] == "accepted"
    database.execute("update users set name = 'Quillonb'")
    assert [check["waiver"].get("lapsed", "") != "" for check in project.run()["checks"]] == [True, True]
    assert files_that_leak(project) == {}


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("import json, warden, pandas, pytest", False),
        ("import shelf.text", False),
        ("def test_a():\n    import psycopg2", True),
        ("from django.db import connection", True),
        ("from shelf import models", True),
        ("import shelf.views", True),
        ("import importlib; importlib.import_module('shelf.models')", True),
        ("import pandas; pandas.read_sql_table('users', address)", True),
        ("import subprocess; subprocess.run(['psql', '-c', 'table users'])", True),
        ("from subprocess import run", True),
        ("import pytest_postgresql", True),  # which is installed, and requires psycopg
    ],
)
def test_a_plan_uses_a_database_if_its_imports_reach_a_driver(project, monkeypatch, source, expected):
    project.write("shelf/__init__.py")
    project.write("shelf/text.py", "import re")
    project.write("shelf/models.py", "import sqlalchemy.orm")
    project.write("shelf/views.py", "from .models import User")
    project.write("plans/01-a.py", source)
    monkeypatch.syspath_prepend(project.root)
    assert uses_database(project.root / "plans/01-a.py", []) is expected
