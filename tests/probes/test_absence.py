"""A negative probe never passes just because what it looks for could not have matched."""

import json
import re
from contextlib import closing
from enum import Enum
from uuid import UUID, uuid4

import pytest

from warden.outcomes import Failed, UsageError, WardenError
from warden.postgres.connections import Connections
from warden.probes.code import Code
from warden.probes.command import Command
from warden.probes.database import Database
from warden.probes.headers import Cookies, Headers
from warden.probes.value import Value

UID = "a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11"
DECOMPOSED = "Jose\u0301"
ITEMS = [{"id": 42, "owner": "south", "uid": UID}]
NOTEBOOK = json.dumps({"cells": [{"source": ['key = "abc"\n', "import pdb"]}]}, indent=1)
SCHEMA = f"""
    create extension citext;
    create collation loose (provider = icu, locale = 'und-u-ks-level1', deterministic = false);
    create table users as select 1 as id, 'Bo@X.test'::citext as email, '{UID}'::uuid as uid, true as admin,
        '{{"debug": true, "n": 7}}'::jsonb as prefs, '{{admin,ops}}'::text[] as tags, 5::numeric(8, 2) as price,
        'abc'::bytea as raw, '1 day'::interval as gap, 'admin' as role, 'José' collate loose as name;
    alter table users add primary key (id);
    create table hidden (ssn text);
    create sequence counter;
    create view all_columns as select table_name, column_name from information_schema.columns;
    grant select on hidden to pg_monitor;
"""


class Role(Enum):
    ADMIN = "admin"


class TextRole(str, Enum):  # noqa: UP042
    ADMIN = "admin"


@pytest.mark.parametrize(
    ("text", "probe", "given", "outcome"),
    [
        ('print("x")  # TODO', "lacks_match", "\bprint\b", UsageError),
        ('print("x")  # TODO', "lacks", "TODO|FIXME", UsageError),
        ('print("x")  # TODO', "lacks", r"print\(", UsageError),
        ('print("x")  # TODO', "lacks", "^print", UsageError),
        ('print("x")  # TODO', "lacks_match", 'print("x")', UsageError),
        ("anything", "matches", "TODO|", UsageError),
        ("a\n\nb", "matches", r"^\s*$", None),
        (NOTEBOOK, "lacks", 'key = "', Failed),
        (NOTEBOOK, "lacks_match", "^import pdb", Failed),
        (r'{"url": "https:\/\/staging"}', "lacks", "https://staging", Failed),
        ('event: a\ndata: {"t": "Jos\\u00e9"}', "lacks", "José", Failed),
        ('a 5" nail\nINFO {"t": "Jos\\u00e9"}', "lacks", "José", Failed),
        ('{"admin": true}', "lacks", '"admin":true', Failed),
        ("<p>O&#39;Brien</p>", "lacks", "O'Brien", Failed),
        ("GET /?to=ann%40x.test", "lacks", "ann@x.test", Failed),
        *((DECOMPOSED, "contains", each, None) for each in ("José", DECOMPOSED, "\u0301")),
        *((DECOMPOSED, "matches", each, None) for each in (r"^\w{4}$", r"e\u0301")),
        (DECOMPOSED, "contains", "Jose", Failed),
        (DECOMPOSED, "lacks", "José", Failed),
        (DECOMPOSED, "lacks_match", r"Jos\u00e9", Failed),
        (json.dumps([DECOMPOSED]), "lacks", "José", Failed),
        ("José", "lacks", DECOMPOSED, Failed),
        ("José", "lacks", "\u0301", None),
        ("a breakpoint here", "lacks", "breakpoint()", None),
        ("a: int", "lacks", "int | None", None),
        ("DEBUG", "lacks", "[DEBUG]", None),
        ("TODO", "lacks_match", "TODO[|]FIXME", None),
        *(("a\r\nb\r\n", "lacks", each, Failed) for each in ("\r", "\r\n", "a\nb", "a\r\nb")),
        *(("a\r\nb\r\n", "lacks_match", each, Failed) for each in (r"\r", r"\r\n", r"\r$", "^a$")),
        ("a\nb\n", "lacks", "\r\n", None),
        ("a\nb\n", "contains", "\r\n", Failed),
        ("a\r\nb\r\n", "contains", "\r\n", None),
        ("a\r\nb\r\n", "matches", r"a\r$", None),
        ("a\r\nb\r\n", "matches", r"a\s$", Failed),
        ("a\rb\r", "matches", "^b$", None),
        ("\ufeffid", "lacks", "\ufeff", Failed),
        ("\ufeffid", "lacks_match", "^id", Failed),
        ("\ufeffid", "matches", "^id", None),
        *(
            ("DEBUG = 11", "lacks_match", each, UsageError)
            for each in (r"TODO\|DEBUG", r"\(A\|G\) =", r"\<DEBUG\>", r"1\{2\}", r"[0-9]\+", "DEBUG[[:space:]]*=")
        ),
        ("DEBUG", "lacks", r"TODO\|DEBUG", UsageError),
        ("pdb", "lacks_match", r"print\(\|pdb", UsageError),
        ("curl x; true", "lacks_match", r"curl .*\|\s*sh|x \|\| true", None),
        ("two words", "lacks_match", "\x08", None),
        ('lacks_match("colou?r")', "lacks_match", "colou?r", None),
        (r'{"a": "\t"}', "lacks", "\t", None),
        (r'{"a": "Jos\u00e9"}', "lacks_match", r"[^\x00-\x7f]", None),
        (r'<p>&lt;script&gt;</p> {"a": "\u003cscript>"}', "lacks", "<script>", None),
        ("<a title='&#39; onload=x'>", "lacks", "' onload", None),
    ],
)
def test_a_text_is_absent_only_under_every_reading(tmp_path, text, probe, given, outcome):
    (tmp_path / "file").write_text(text)
    for subject in (Value("it", text), Code(tmp_path).file("file")):
        if outcome is None:
            assert getattr(subject, probe)(given)
        else:
            with pytest.raises(outcome):
                getattr(subject, probe)(given)


@pytest.mark.parametrize(
    ("found", "given"),
    [
        *((ITEMS, each) for each in (42, "42", 42.0, {"id": 42}, {"id": "42"}, UUID(UID), UID.upper(), [7, 42])),
        *((["admin", "x"], each) for each in (["admin", "root"], {"admin"}, Role.ADMIN, re.compile("a"), b"admin")),
        ({"debug": True, "n": 1}, {"debug": True}),
        ({"debug": True}, {"debug": True, "trace": True}),
        ([True], "true"),
        *(({"passwordHash": "x"}, each) for each in ("password_hash", "password", "PASSWORD-HASH")),
        ([{"user": {"Debug": 1}}], "debug"),
        (["is_admin"], "isAdmin"),
        (["started", "ERROR in job 7"], "ERROR"),
        (["job 7 started", "TimeoutError"], "Error"),
        (["config/.env"], ".env"),
        (["sk_live_4eC39HqLyjWD"], "sk_live"),
        ({"node_modules/lodash": {}}, "lodash"),
        ({"tools": "npm:lodash@4"}, "lodash"),
        ([{"role": "billing_admin"}], "admin"),
        ([5], "5.00"),
        ([None, None], "ann"),
        ([DECOMPOSED], "José"),
        ({"José": 1}, DECOMPOSED),
        ([{"name": DECOMPOSED}], {"name": "José"}),
    ],
)
def test_an_item_in_another_form_is_not_absent(found, given):
    with pytest.raises(UsageError):
        Value("it", found).lacks(given)


def test_an_item_that_is_absent_in_every_form_passes():
    assert Value("it", ITEMS).lacks(7).lacks("north").lacks({"id": 7}).lacks(UUID(int=1)).lacks([7, 8]).lacks(None)
    assert Value("it", [[1, 2]]).lacks([2, 1]).lacks([])
    assert Value("it", {"debug": False}).lacks({"debug": True}).lacks("trace")
    assert Value("it", ["007", "Admin"]).lacks("07.0").lacks(TextRole.ADMIN)


def test_a_text_is_searched_as_it_was_before_trimming():
    body = Value("it", "id", raw="\ufeffid").equals("id").matches("^id").contains("\ufeff")
    with pytest.raises(Failed):
        body.lacks("\ufeff")


def test_the_last_line_end_of_a_commands_output_is_searched(tmp_path):
    output = Command(tmp_path).run(["printf", r"a\r\n"]).stdout
    assert output.equals("a").matches("^a$").lacks("\n").lacks_match("^$").contains("\r\n")
    for line_end in ("\r", "\r\n"):
        with pytest.raises(Failed):
            output.lacks(line_end)


def test_a_name_is_compared_whole():
    packages = Value("it", {"lodash-es": "^4", "lodash.merge": "^4", "@types/moment": "1"})
    assert packages.lacks("lodash").lacks("moment")
    assert Value("it", ["editor", "billing_admin"]).lacks("admin")
    with pytest.raises(Failed):
        packages.lacks("lodash-es")


def test_exact_settles_what_could_be_read_two_ways(tmp_path):
    (tmp_path / "file").write_text("price")
    for subject in (Value("it", "price"), Code(tmp_path).file("file")):
        with pytest.raises(UsageError) as refused:
            subject.lacks("price|safe")
        assert "lacks('price|safe', exact=True)" in refused.value.remedy
        assert "lacks_match('price|safe')" in refused.value.remedy
        assert subject.lacks("price|safe", exact=True)
        with pytest.raises(Failed):
            subject.lacks("price", exact=True)
    assert Value("it", {"has_password": True}).lacks("password", exact=True)


def test_a_header_is_named_whole_and_by_no_pattern():
    headers = Headers("it", [("Access-Control-Max-Age", "5"), ("Set-Cookie", "a=b; Secure; Expires=Wed, 21 Oct 2037")])
    for name in ("Access-Control-*", "Access-Control-", "Server|Set-Cookie", "^Set-Cookie$", "Secure"):
        with pytest.raises(UsageError):
            headers.lacks(name)
    assert headers.lacks("Expires").lacks("Secure", exact=True)
    with pytest.raises(Failed):
        headers.jq('keys | join(" ")').lacks_match("access-control-|x-debug")


def test_a_forbidden_cookie_attribute_is_compared_whole():
    cookie = Cookies("it", "a=b; Path=/app/; Max-Age=3600; Domain=app.example.com; Expires=Wed, 21 Oct 2037")
    assert cookie.lacks("Max-Age=0").lacks("Path=/;").lacks("Domain=.example.com")
    for there in ("max-age=3600", "Path=/app", "Domain=.APP.example.com", "Domain=app", "Domain=", "Expires=2037"):
        with pytest.raises(Failed):
            cookie.lacks(there)
    with pytest.raises(Failed):
        Cookies("it", "a=b; Max-Age=-1").lacks("Max-Age=0")


@pytest.fixture(scope="module")
def db(module_db):
    module_db.execute(SCHEMA)
    return module_db


def test_a_row_is_read_in_its_columns_types(db):
    there = {
        "email": "bo@x.test",
        "uid": UID.upper(),
        "admin": 1,
        "not not admin": "true",
        "price": "5",
        "raw": "abc",
        "gap": "24 hours",
        "name": "JOSE",
        "role": TextRole.ADMIN,
        "prefs": {"debug": True},
        "id::text": 1,
        "(id, role)": ((1, "admin"),),
        "'NaN'::float8": float("nan"),
    }
    for column, given in there.items():
        with pytest.raises(Failed, match="1 of 1 row"):
            db.query(f"select {column} from users").lacks([given])
    never = [
        ("role", {"role": "admin"}),
        ("role", Role.ADMIN),
        ("role, id", (1, "admin")),
        ("tags", "admin"),
        ("prefs", "debug"),
        ("id", True),
    ]
    for columns, given in never:
        with pytest.raises(UsageError):
            db.query(f"select {columns} from users").lacks([given])
    absent = [(str(UUID(int=1)), "admin", ["admin", "ops"]), (UID, "Admin", ["admin", "ops"]), (UID, "admin", ["ops"])]
    assert db.query("select uid, role, tags from users").lacks([*absent, (None, None, None)])
    assert db.query("show row_security").lacks(["maybe"])


def test_a_row_with_its_texts_swapped_or_decomposed_is_not_absent(db):
    people = db.query("values (1, %s, 'admin'), (2, 'Bo', 'member')", [DECOMPOSED])
    for row, cause in [((2, "member", "Bo"), "another order"), ((1, "José", "admin"), "another Unicode form")]:
        with pytest.raises(UsageError, match=cause):
            people.lacks([row])
        assert people.lacks([row], exact=True)
    assert people.lacks([(2, "Bo", "admin"), (1, "member", "Bo"), (3, "Cy", "owner")])
    assert db.query("values ('draft', 'sent'), ('sent', 'paid'), ('paid', 'draft')").lacks([("sent", "draft")])


def test_a_file_is_found_in_either_unicode_form(tmp_path):
    (tmp_path / f"{DECOMPOSED}.csv").touch()
    with pytest.raises(Failed):
        Code(tmp_path).lacks_file("José.*")


def test_an_empty_list_is_refused_where_it_keeps_every_row_out(db):
    for sql in (
        "select from users where role = any(%s)",
        "select from users where admin and (role like any(%s::text[]) or id = any(cast(%s as int[])))",
        "select from users where not (role <> all(%s)) order by 1 + id",
        "select from users where tags && %s",
        "select from users where role in (select unnest(%s::text[]))",
        "select from users join unnest(%s::text[]) as banned on banned = role",
        "select from (select from users where id = any(%s)) as q",
        "select count(*) filter (where id = any(%s)) from users",
        "select not exists (select from users where id = any(%s))",
    ):
        with pytest.raises(UsageError, match="empty list"):
            db.rows(sql, [[]] * sql.count("%s"))
    for probe in (
        lambda: db.query("select from users where role = any(%(roles)s)", {"roles": []}).is_empty(),
        lambda: db.table("users").rows.every_row("role <> all(%s)", [[]]),
        lambda: db.accepts("delete from users where id = any(%s)", [[]], rows=0),
    ):
        with pytest.raises(UsageError, match="empty list"):
            probe()
    for condition in (
        "role <> all(%s)",
        "not role = any(%s)",
        "not (tags && %s)",
        "(role = any(%s)) is not true",
        "role not in (select unnest(%s::text[]))",
        "not exists (select from unnest(%s::text[]) as exempt where exempt = role)",
        "cardinality(%s::text[]) = 0 or role = any(%s)",
        "role = any(%s::text[] || role)",
        "tags <> %s",
    ):
        assert db.query(f"select id from users where {condition}", [[]] * condition.count("%s")).equals([1])
    assert db.query("select id from users left join unnest(%s::text[]) as a on a = any(%s)", [[], []]).equals([1])
    assert db.table("users").rows.every_row("admin or id = any(%s)", [[]])
    with pytest.raises(Failed):
        db.table("users").rows.every_row("role = any(%s)", [[]])


def test_a_parameter_that_no_row_could_match_is_refused(db):
    for value in (("admin", "root"), ["admin", "root"], "admin,root", Role.ADMIN, None):
        for probe in (
            lambda value: db.query("select from users where role in (%s)", [value]).is_empty(),
            lambda value: db.rows("select from users where %(n)s = %(n)s and role in (%(v)s)", {"v": value, "n": 1}),
            lambda value: db.table("users").rows.every_row("role not in (%s)", [value]),
            lambda value: db.accepts("delete from users where role in (%s)", [value], rows=0),
        ):
            with pytest.raises(UsageError):
                probe(value)
    for condition, value in [
        ("role = any(%(v)s)", ["admin", "root"]),
        ("tags = %(v)s", ["admin", "ops"]),
        ("role in (%(v)s)", TextRole.ADMIN),
        ("%(v)s::text is null or role = %(v)s", None),
    ]:
        assert db.query(f"select id from users where {condition}", {"v": value}).equals([1]).count.equals(1)
    assert db.accepts("update users set role = %s where id = 2", [None], rows=0)


def test_a_none_is_refused_unless_null_means_something_in_its_place(db):
    for condition, *values in [
        ("role = any(%s)", None),
        ("role <> all(%s)", ["member", None]),
        ("role = null",),
        ("id = %s and role != NULL", 1),
        ("role <> all(coalesce(%s::text[], '{}'))", ["member", None]),
        ("role not in (%s, %s)", "member", None),
        ("role not in (select unnest(%s::text[]))", [None]),
        ("role not in (values (%s))", None),
        ("lower(role) = lower(%s)", None),
        ("id between %s and %s", 0, None),
        ("%s = role", None),
        ("starts_with(role, %s)", None),
        ("role like %s || '%%'", None),
        ("tags && array[%s]", None),
        ("id > %s and coalesce(admin, true)", None),
        ("coalesce(role, '') = %s", None),
        ("coalesce(role = %s, false)", None),
        ("role = coalesce(%s::text, %s)", None, None),
        ("role = %s /* is null */ or role = ') is null'", None),
        ("(%s::text is null or role = %s) and id = %s", None, None, None),
        ("(%s::text is null or role = %s)", "admin", None),
        ("id in (select id from (select id from users where role = %s) as q)", None),
    ]:
        with pytest.raises(UsageError, match="None"):
            db.query(f"select id from users where {condition}", values).is_empty()
    for sql in ("select count(*) filter (where id = %s) from users", "select %s > 1", "select from unnest(%s::int[])"):
        with pytest.raises(UsageError, match="None"):
            db.rows(sql, [None])
    for sql, *values in [
        ("select id from users where (%s::text is null or role = %s) and id = %s", None, None, 1),
        ("select id from users where role = %s or (cast(%s as text) is null)", None, None),
        ("select id from users where case when %s::text is null then true else role = %s end", None, None),
        ("select id from users where role IS DISTINCT FROM %s", None),
        ("select id from users where role = coalesce(lower(%s), role)", None),
        ("select id from users where id = 1 order by id limit %s", None),
        ("select id from (select id, %s::text as note from users) as q where id = 1", None),
        ("select num_nulls(%s::text) from users where id = 1", None),
        ("select num_nulls(make_interval(days => %s))", None),
        ("select cardinality(%s::text[])", [None]),
        ("select id from users where role <> '= null' and case when admin then true else null end",),
    ]:
        assert db.query(sql, values).equals([1]).every_row("true").is_unique().count.equals(1)
    assert db.accepts("update users set id = 3, role = lower(%s), raw = null where id = 2", [None], rows=0)
    assert db.accepts("insert into hidden select %s where false", [None], rows=0)


@pytest.fixture(scope="module")
def reader(db):
    """`db` as a role that may only read `users` and `all_columns`."""
    role = f"reader_{uuid4().hex[:8]}"
    db.execute(f"create role {role} login; grant select on users, all_columns to {role}")
    url = f"{db.url}{'&' if '?' in db.url else '?'}user={role}"
    with closing(Connections(url)) as connections:
        yield Database(connections, lambda: url, None)
    db.execute(f"drop owned by {role}; drop role {role}")


@pytest.mark.parametrize(
    "offenders",
    [
        "information_schema.columns where column_name = 'ssn'",
        "INFORMATION_SCHEMA.role_table_grants where grantee = 'pg_monitor' and table_name like 'hid%'",
        "information_schema.table_constraints where table_name = 'users'",
        "all_columns where column_name = 'ssn'",
        "pg_stats where attname = 'ssn'",
        "pg_stat_activity where state = 'idle'",
        "pg_sequences where last_value > 0",
    ],
)
def test_a_view_that_hides_rows_from_the_role_gives_no_verdict(reader, offenders):
    with pytest.raises(WardenError, match="hides from this role"):
        reader.query(f"select from {offenders}").is_empty()
    with reader.transaction() as tx, pytest.raises(WardenError, match="hides from this role"):
        tx.value(f"select count(*) from {offenders}")


def test_what_the_role_sees_whole_gives_a_verdict(db, reader):
    role, columns = reader.value("select current_user"), "select * from information_schema.columns"
    assert reader.query(f"{columns} where table_name = %s;", ["users"]).count.equals(11)
    assert reader.query(f"{columns} where column_name = 'gone'").is_empty()
    assert reader.query("select from information_schema.foreign_tables").is_empty()
    assert reader.query("select sequencename from pg_sequences").equals(["counter"])
    with reader.transaction(role=role) as tx:
        assert tx.query(f"{columns} where column_name = 'ssn'").is_empty()
    db.execute(f"grant select on hidden to {role}")
    assert reader.query(columns).has_no_nulls("column_name")
    assert reader.query("select column_name from all_columns").contains(["ssn"])
    assert reader.query("select from pg_stats where attname = 'gone'").is_empty()
    db.execute(f"revoke select on hidden from {role}")
