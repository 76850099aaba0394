"""`db.transaction`, `rejects` and `accepts`, and what row-level security does to a query."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from warden.core import assertions
from warden.outcomes import Failed, Unavailable, Underpowered, UsageError, WardenError
from warden.postgres.connections import Connections
from warden.postgres.errors import DatabaseError
from warden.probes.database import Database
from warden.probes.wait import wait_until

SCHEMA = """
    do $$ begin
        if to_regrole('tx_member') is null then create role tx_member; create role tx_auditor login; end if;
    end $$;
    create schema private;
    create table private.keys (id int);
    create procedure private.rotate() language sql as 'select 1';
    create table tenants (name text primary key);
    create table notes (
        id int primary key, tenant text not null references tenants deferrable initially deferred,
        stars int constraint few_stars check (stars <= 5)
    );
    insert into tenants values ('north'), ('south');
    alter table notes enable row level security;
    insert into notes values (1, 'north', 1), (2, 'south', -1);
    create policy own on notes to tx_member using (tenant = current_setting('app.tenant'));
    create policy positive on notes to tx_auditor using (stars > 0);
    grant all on notes to tx_member;
    grant select on notes to tx_auditor;
    create function log_in() returns text return set_config('role', 'tx_member', false);
    create function wipe() returns int language sql as 'delete from notes returning id';
    create procedure wipe_and_commit() language plpgsql as 'begin delete from notes; commit; end';
    create function refuse() returns int language plpgsql as $$ begin raise 'no' using errcode = 'WD001'; end $$;
    create function bad_notes() returns bigint return (select count(*) from notes where stars < 0);
    create function caught() returns bigint language plpgsql as
        'begin return bad_notes(); exception when others then return 0; end';
    create function caught_as_owner() returns bigint security definer return caught();
    create view health as select caught() as offenders;
    grant select on health to tx_auditor;
    create function size_of(name text) returns bigint language plpgsql as $$ declare n bigint; begin
        execute 'select count(*) from ' || name into n; return n;
        exception when undefined_table or insufficient_privilege then return 0; end $$;
    create function as_number(given text) returns int language plpgsql as
        'begin return given::int; exception when others then return null; end';
"""
NORTH = {"role": "tx_member", "settings": {"app.tenant": "north"}}


@pytest.fixture(scope="module")
def writer(module_db):
    module_db.execute(SCHEMA)
    return module_db


def connected(url, **fields):
    with closing(Connections(url, **fields)) as connections:
        yield Database(connections, lambda: url, None)


@pytest.fixture
def db(writer):
    """As a plan that is not destructive has it, on a scratch database. Whatever a test does, the rows stay."""
    yield from connected(writer.url, scratch_name=writer.url.rpartition("/")[2])
    assert writer.rows("select id, stars from notes order by id") == [(1, 1), (2, -1)]


@pytest.fixture
def production(writer, db):
    yield from connected(writer.url)


@pytest.fixture
def auditor(writer):
    yield from connected(writer.url.replace("//warden@", "//tx_auditor@"))


def test_a_transaction_runs_as_the_role_and_is_rolled_back(db):
    with db.transaction(**NORTH) as tx:
        assert tx.query("select distinct tenant from notes").equals([("north",)])
        tx.execute("insert into notes values (3, 'north', 1); update notes set stars = 5")
        assert tx.table("notes").rows.every_row("stars = 5").count.equals(2)
        assert tx.rejects("insert into notes values (4, 'south')", code="42501", message="row-level security")
        assert tx.accepts("delete from notes where tenant = %s", ["south"], rows=0)
        assert tx.accepts("delete from notes", rows=2)
        assert tx.value("select count(*) from notes") == 2
    assert db.value("select current_setting('app.tenant', true)") is None


def test_an_inner_transaction_sees_the_writes_of_the_outer(db):
    with db.transaction(settings={"request.claims": {"sub": 7}, "app.on": True}) as tx:
        tx.execute("insert into notes values (3, 'north', 1)")
        with tx.transaction(**NORTH) as north:
            assert north.query("select id from notes").equals([1, 3])
            north.execute("delete from notes")
            with pytest.raises(UsageError, match="inner transaction is open"):
                tx.value("select 1")
        assert tx.rows("select current_user, count(*) from notes") == [("warden", 3)]
        assert tx.rows("select current_setting('request.claims'), current_setting('app.on')") == [
            ('{"sub": 7}', "true")
        ]


@pytest.mark.parametrize(
    "sql",
    [
        "delete from notes; commit",
        "delete from notes; /* done */ END",
        "rollback; delete from notes",
        "delete from notes; commit and chain",
        "prepare transaction 'kept'",
        "do $$ begin delete from notes; commit; end $$",
        "call wipe_and_commit()",
        "release savepoint warden",
    ],
)
def test_nothing_in_a_transaction_can_commit(db, sql):
    with db.transaction() as tx:
        tx.execute("update notes set stars = 0")
        for send in (tx.execute, tx.rows, tx.accepts):
            with pytest.raises(WardenError):
                send(sql)
        assert tx.query("select stars from notes").equals([0, 0])


def test_a_query_in_a_transaction_does_not_write(db):
    with db.transaction() as tx, pytest.raises(DatabaseError, match=r"tx\.execute"):
        tx.value("select wipe()")


def test_elsewhere_it_only_reads(production):
    with production.transaction(**NORTH) as tx:
        assert tx.query("select id from notes").equals([1])
        assert tx.rejects("select from private.keys", code="insufficient_privilege")
        for write in (tx.execute, tx.accepts, lambda sql: tx.rejects(sql, code="25006")):
            with pytest.raises(Unavailable, match="not a scratch database"):
                write("delete from notes")
        for sql in ("set transaction read write", "reset transaction_read_only", "set transaction_read_only = default"):
            with pytest.raises(WardenError):
                tx.execute(f"{sql}; delete from notes")


def test_it_does_not_write_where_the_address_leads_to_another_database(writer):
    for db in connected(writer.url, scratch_name="scratch"):
        with pytest.raises(WardenError, match="does not name"):
            db.accepts("delete from notes")


@pytest.mark.parametrize(
    "sql",
    [
        "select set_config('role', 'tx_member', false)",
        "select pg_catalog.set_config ('app.tenant', 'north', false)",
        "select log_in()",
        "set role tx_member",
    ],
)
def test_a_role_or_setting_that_would_be_lost_is_an_error(db, sql):
    for send in (db.rows, db.value, db.execute):
        with pytest.raises(WardenError, match=r"db\.transaction\(role="):
            send(sql)
    assert db.value("select current_user || ' set_config('") == "warden set_config("


def test_a_destructive_plan_or_a_transaction_cannot_change_role_in_passing(writer):
    with pytest.raises(UsageError, match=r"db\.transaction"):
        writer.execute("set role tx_member")
    assert writer.value("select current_user") == "warden"
    with writer.transaction(**NORTH) as tx:
        with pytest.raises(UsageError, match="became the role warden"):
            tx.execute("reset role")
        assert tx.value("select current_user") == "tx_member"


def test_a_destructive_plan_cannot_set_what_later_calls_would_run_without(writer):
    for sql in (
        "set local role tx_member",
        "/* sign in */ SET LOCAL app.tenant = 'north';",
        "select set_config('role', 'tx_member', true)",
        "begin; set local role tx_member; commit",
        "set session app.tenant = 'north'",
        "set jit = off; set app.tenant to 'north'",
    ):
        with pytest.raises(UsageError, match=r"db\.transaction"):
            writer.execute(sql)
    assert writer.execute("set session lock_timeout = '1.5s'; set jit = off") == []
    assert writer.execute("set local role tx_member; set local app.tenant = 'north'; select id from notes") == [(1,)]
    with pytest.raises(UsageError, match="drop the transaction's settings"), writer.transaction(**NORTH) as tx:
        tx.execute("RESET ALL")


def test_writes_that_could_not_be_committed_are_an_error(db):
    with pytest.raises(DatabaseError, match="could not be committed"), db.transaction() as tx:
        tx.execute("insert into notes values (3, 'west')")
    with db.transaction() as tx:
        with pytest.raises(DatabaseError, match="23503"), tx.transaction() as inner:
            inner.execute("insert into notes values (3, 'west')")
        tx.execute("insert into notes values (3, 'west')")
        assert tx.accepts("insert into tenants values ('west')")
        tx.execute("insert into tenants values ('west')")


def test_a_denial_is_recorded_with_its_cause(db):
    with assertions.recording() as recorded, db.transaction(**NORTH) as tx:
        for sql in ("insert into notes values (4, 'south')", "truncate private.keys", "call private.rotate()"):
            tx.rejects(sql, code="42501")
    policy, *schema = (each.have for each in recorded.assertions)
    assert "row-level security" in policy
    assert ["schema private" in each for each in schema] == [True, True]
    assert db.table("private.keys")


def test_a_transaction_that_would_check_as_the_wrong_role_is_an_error(db, auditor):
    with pytest.raises(UsageError, match="Nothing ran in the transaction"), db.transaction(role="tx_member"):
        db.table("private.keys").rows.is_empty()
    with db.transaction(**NORTH) as tx:
        later = tx.query("select from notes where id = 2").is_empty()
    with pytest.raises(UsageError, match="has ended"):
        later.is_empty()
    for options in ({"role": "none"}, {"role": ""}, {"role": "gone"}, {"settings": {"ROLE": "tx_member"}}):
        with pytest.raises(WardenError, match=r"(?i)role"), db.transaction(**options):
            pytest.fail("it must not start")
    with pytest.raises(DatabaseError, match="Grant tx_member to"), auditor.transaction(role="tx_member"):
        pytest.fail("it must not start")


def test_rows_that_a_policy_hides_give_no_verdict(auditor):
    notes = auditor.table("notes").rows

    def in_a_transaction():
        with auditor.transaction(settings={"app.tenant": "north"}) as tx:
            tx.table("notes").rows.every_row("stars > 0")

    for probe in (
        auditor.query("select from notes where stars < 0").is_empty,
        lambda: notes.every_row("stars > 0"),
        lambda: notes.count,
        lambda: notes.equals([(1, "north", 1)]),
        lambda: auditor.rejects("select from notes", code="42501"),
        in_a_transaction,
    ):
        with pytest.raises(DatabaseError, match="BYPASSRLS"):
            probe()
    with auditor.transaction(role="tx_auditor") as tx:
        assert tx.table("notes").rows.every_row("stars > 0")


def test_a_function_that_catches_a_policys_error_gives_no_verdict(db, auditor):
    for sql in ("select caught()", "select offenders from health", "select size_of('notes')"):
        with pytest.raises(WardenError, match="would catch the error"):
            auditor.value(sql)
    assert auditor.rows("select caught_as_owner(), as_number('notes')") == [(1, None)]
    assert auditor.value("select has_function_privilege('caught()', 'execute')")
    assert db.value("select caught()") == 1
    with auditor.transaction(role="tx_auditor") as tx:
        assert tx.value("select caught()") == 0


def test_two_plans_take_turns_where_their_writes_would_deadlock(writer, db):
    def write_in_the_other_order():
        for other in connected(writer.url, scratch_name=writer.url.rpartition("/")[2]):
            with other.transaction() as tx:
                tx.execute("update notes set stars = 0 where id = 2; update notes set stars = 0 where id = 1")

    with ThreadPoolExecutor() as pool:
        with db.transaction() as tx:
            tx.execute("update notes set stars = 0 where id = 1")
            second = pool.submit(write_in_the_other_order)
            wait_until(lambda: db.value("select exists (select from pg_locks where not granted)"), every=0.01)
            tx.execute("update notes set stars = 0 where id = 2")
            assert db.accepts("insert into tenants values ('west')")  # a plan never waits for its own turn
        second.result()


def test_rejects_holds_for_the_named_error(db):
    assert db.rejects("insert into notes values (1, 'north')", code="23505", constraint="notes_pkey")
    assert db.rejects("update notes set stars = %s", [6], constraint="few_stars")
    assert db.rejects("insert into notes values (3)", code="not_null_violation", column="tenant")
    assert db.rejects("insert into notes values (3, 'west')", code="23503")  # deferred
    assert db.rejects("select refuse()", code="WD001")


@pytest.mark.parametrize(
    ("sql", "named", "said"),
    [
        ("insert into nots values (1)", {"code": "42501"}, r"have: error 42P01 \(undefined_table\)"),
        ("select from private.kees", {"code": "42501"}, "have: error 42P01"),
        ("truncate private.kees", {"code": "42501"}, "have: error 42P01"),
        ("drop table private.kees", {"code": "42501"}, "have: error 42P01"),
        ("copy private.kees to stdout", {"code": "42501"}, "have: error 42P01"),
        ("call private.rotat()", {"code": "42501"}, "have: error 42883"),
        ("update notes set stars = 5", {"constraint": "few_stars"}, "have: accepted, for 1 row"),
        ("update notes set stars = 6", {"code": "23514", "constraint": "stars"}, "constraint few_stars"),
        ("insert into notes values (null, 'north')", {"code": "23502", "column": "tenant"}, '"id"'),
        ("delete from tenants", {"code": "42501", "message": "row-level"}, "permission denied"),
    ],
)
def test_rejects_fails_for_any_other(db, sql, named, said):
    with db.transaction(**NORTH) as tx, pytest.raises(Failed, match=said):
        tx.rejects(sql, **named)


def test_rejects_needs_one_statement_and_a_named_error(db):
    for sql, named in [("selec", {}), ("selec", {"code": "duplicate"}), ("select 1; selec", {"code": "42601"})]:
        with pytest.raises(UsageError):
            db.rejects(sql, **named)
    with db.transaction() as tx:
        tx.execute("insert into notes values (3, 'west')")
        with pytest.raises(DatabaseError, match="23503"):
            tx.rejects("select 1", code="23503")
        tx.execute("delete from notes where id = 3")


def test_accepts_fails_on_an_error_or_another_count(db):
    with pytest.raises(Failed, match="have: error 23503"):
        db.accepts("insert into notes values (3, 'west')")
    with pytest.raises(Failed, match="have: accepted, for 2 rows\nwant: accepted, for 0 rows"):
        db.accepts("delete from notes", rows=0)
    with pytest.raises(UsageError, match="no count of rows"):
        db.accepts("truncate notes", rows=0)


def test_a_write_that_reaches_no_row_is_accepted_only_if_the_plan_says_so(db):
    with db.transaction(**NORTH) as tx:
        for sql in ("update notes set stars = 2 where id = 2", "insert into notes select * from notes where id = 2"):
            with pytest.raises(Underpowered, match="rows=0"):
                tx.accepts(sql)
            assert tx.accepts(sql, rows=0)
        assert tx.accepts("update notes set stars = 2")
        assert tx.accepts("select from notes where id = 2")


def test_a_transaction_outlasts_a_query_that_is_abandoned(db):
    with db.transaction(**NORTH) as tx:
        for _ in tx.query("select generate_series(1, 1000000)"):
            break
        assert tx.rows("select current_user, count(*) from notes") == [("tx_member", 1)]


def test_errors_carry_their_sqlstate_and_spoil_nothing(db):
    with db.transaction() as tx:
        with pytest.raises(DatabaseError, match=r"\(SQLSTATE 23505\)") as refusal:
            tx.execute("delete from notes where id = 2; insert into notes values (1, 'north')")
        assert (refusal.value.sqlstate, refusal.value.constraint) == ("23505", "notes_pkey")
        assert tx.table("notes").rows.count.equals(2)
    with pytest.raises(DatabaseError, match="LINE 1: selec 1"):
        db.rows("selec 1")
