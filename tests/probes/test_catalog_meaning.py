"""The catalog probes go by what a schema does: in any spelling, for any role, and on each partition and child."""

import pytest

from warden.outcomes import Failed, Pending, UsageError
from warden.probes.database import Database

SCHEMA = """
do $$ begin create role meaning_reader; exception when duplicate_object then end $$;
create extension citext;
create collation lax (provider = icu, locale = 'und-u-ks-level1', deterministic = false);
create function is_admin() returns boolean immutable language plpgsql
    as $$ begin return current_setting('app.admin', true) is not distinct from 'on'; end $$;
create function is_short(text) returns boolean immutable return $1 in ('a', 'b');
create function nothing(text) returns text immutable return null;
create function touch() returns trigger language plpgsql as 'begin return new; end';
create table members (org int, role varchar(9), level int check (level > 0), since timestamptz);
alter table members enable row level security;
create table no_rows (org int, role text) partition by list (org);
create table docs (id int, org int, title text);
alter table docs enable row level security;
grant select on members, no_rows, docs to meaning_reader;

create table owners (id int primary key) partition by range (id);
create table owners_1 partition of owners default;
create table events (id int, owner int references owners) partition by range (id);
create table events_1 partition of events default partition by range (id);
create table events_1a partition of events_1 default;
create trigger logged after insert on events for each row execute function touch();
create constraint trigger balanced after insert on events for each row execute function touch();
alter table events enable row level security;
create policy known on events using (exists (select from owners where owners.id = events.owner));

create table base (id int primary key, n int not null, owner int references owners, check (n > 0) no inherit);
create table kid (primary key (id), foreign key (owner) references owners, constraint own check (n > 0))
    inherits (base);
create index on base (n);
create index kid_n on kid (n);
create trigger touched before update on base for each row execute function touch();
create trigger touched before update on kid for each row execute function touch();
create trigger routed before insert on base for each row execute function touch();
"""
MEMBER = "exists (select from members m where m.org = docs.org{})"
# A policy's condition, another spelling of it, and a condition that means something else.
CONDITIONS = [
    ("org in (select org from members)", "org = any(select m.org from members m)", "id in (select org from members)"),
    ("org in (select org from members)", None, "org in (select org from members where role = 'admin')"),
    ("org in (select org from no_rows)", None, "org in (select org from no_rows where role = 'admin')"),
    ("org > all (select org from members)", None, "org > any (select org from members)"),
    ("org = (select org from members limit 1)", None, "org = (select org from members limit 2)"),
    ("org in (values (1), (2))", None, "org in (values (1), (3))"),
    (MEMBER.format(""), "exists(select * from members where org=docs.org)", MEMBER.format(" and role = 'admin'")),
    (MEMBER.format(""), None, "exists (select count(*) from members m where m.org = docs.org)"),
    (MEMBER.format(" and level < 0"), None, MEMBER.format(" and level < -1")),
    (MEMBER.format(" and (role in ('a', 'b') and level > 1.5)"), None, MEMBER.format(" and role in ('a', 'c')")),
    (
        MEMBER.format(" and since > now() - interval '1 day'"),
        None,
        MEMBER.format(" and since > now() - '2 day'::interval"),
    ),
    ("org = (select current_setting('app.org')::int)", None, "org = (select current_setting('app.id')::int)"),
    ("org = 1 or is_admin()", "ORG=1 OR IS_ADMIN()", "org = 1"),
    ("title collate lax = 'a'", None, "title = 'a'"),
]
GRANTED = "grant select on events_1a to meaning_reader"
SECURED = f"{GRANTED}; alter table events_1a enable row level security"
# A call that holds, and a change to a partition or a child after which it must not.
BELOW = [
    ('table("events").has_foreign_key("owner", "owners")', "alter table events_1a disable trigger all"),
    ('table("events").has_foreign_key("owner", "owners")', "alter table owners_1 disable trigger all"),
    ('table("events_1a").has_foreign_key("owner", "owners")', "alter table owners_1 disable trigger all"),
    ('table("events").has_constraint("balanced")', "alter table events_1a disable trigger balanced"),
    ('table("events").lacks_trigger("old")', "create trigger old after insert on events_1a execute function touch()"),
    (
        'table("events").has_triggers("logged", "balanced", only=True)',
        "create trigger old after insert on events_1a for each row execute function touch()",
    ),
    ('table("events").lacks_index("old")', "create index old on events_1a (id)"),
    ('table("events").lacks_privileges("meaning_reader")', GRANTED),
    ('table("events").has_privileges("meaning_reader", only=True)', "grant select (id) on events_1 to meaning_reader"),
    ('table("events").has_row_security()', GRANTED),
    ('table("events").has_policy("known")', f"{SECURED}; create policy known on events_1a using (true)"),
    ('table("events").has_policies("known", only=True)', f"{SECURED}; create policy more on events_1a using (true)"),
    ('table("base").has_primary_key("id")', "alter table kid drop constraint kid_pkey"),
    ('table("base").has_foreign_key("owner", "owners")', "alter table kid disable trigger all"),
    ('table("base").has_check("n > 0")', "alter table kid drop constraint own"),
    ('table("base").has_constraints("base_n_check")', "alter table kid drop constraint own"),
    ('table("base").has_index("n")', "drop index kid_n"),
    ('table("base").has_indexes("base_n_idx")', "drop index kid_n"),
    ('table("base").has_trigger("routed").has_trigger("touched")', "alter table kid disable trigger touched"),
    ('table("base").lacks_column("secret")', "alter table kid add secret text"),
    ('table("kid").has_unique("id")', "create table grandkid (unique (id)) inherits (kid)"),
]


@pytest.fixture(scope="module")
def db(module_db):
    module_db.execute(SCHEMA)
    return module_db


@pytest.fixture
def tx(db):
    with db.transaction() as transaction:
        yield transaction


@pytest.mark.parametrize(("stored", "same", "other"), CONDITIONS)
def test_a_condition_matches_its_own_spellings_only_whoever_asks(tx, stored, same, other):
    tx.execute(f"create policy p on docs using ({stored})")
    for role in (None, "meaning_reader"):
        with tx.transaction(role=role) as inner:
            assert inner.table("docs").has_policy("p", using=stored).has_policy("p", using=same or f" {stored} ")
            with pytest.raises(Failed):
                inner.table("docs").has_policy("p", using=other)


def test_a_subquery_is_compared_outside_a_transaction_and_its_mistakes_are_named(db):
    events = db.table("events")
    with pytest.raises(Exception, match='"ownerz" does not exist'):
        events.has_policy("known", using="exists (select from ownerz)")
    assert events.has_policy("known", using="exists (select 1 from owners o where o.id = owner)")
    assert db.value("show debug_print_parse") == "off"


@pytest.mark.parametrize(("call", "change"), BELOW)
def test_a_table_has_only_what_its_partitions_and_children_have(tx, call, change):
    assert eval(f"tx.{call}")
    tx.execute(change)
    with pytest.raises(Failed):
        eval(f"tx.{call}")


def test_a_partition_that_is_as_well_guarded_as_its_table_passes(tx):
    tx.execute(SECURED)
    assert tx.table("events").has_policy("known")
    tx.execute("create policy known on events_1a using (exists (select from owners where owners.id = owner))")
    assert tx.table("events").has_policy("known").has_policies("known", only=True)
    tx.execute("alter table events force row level security")
    with pytest.raises(Failed, match="not events_1, events_1a"):
        tx.table("events").has_row_security(forced=True)


def test_not_null_must_reach_each_child(tx):
    assert tx.table("base").has_column("n", nullable=False)
    with pytest.raises(UsageError, match="True or False"):
        tx.table("base").has_column("n", nullable="NO")
    if int(tx.value("show server_version_num")) < 180000:
        tx.execute("alter table kid alter n drop not null")
    else:
        tx.execute(
            "alter table base alter constraint base_n_not_null no inherit; alter table kid alter n drop not null"
        )
    with pytest.raises(Failed, match="but not kid"):
        tx.table("base").has_column("n", nullable=False)


def test_a_snapshot_sees_triggers_that_are_disabled_on_a_partition(db, tmp_path):
    updating = Database(db._session, lambda: db.url, None, tmp_path, update_snapshots=True)
    with pytest.raises(Pending):
        updating.matches_snapshot("s", ignore="*_1*")
    assert "disabled" not in (tmp_path / "s").read_text()
    for change in ("owners_1 disable trigger all", "events_1a disable trigger logged"):
        with db.transaction() as tx:
            tx.execute(f"alter table {change}")
            with pytest.raises(Failed, match="disabled"):
                tx.matches_snapshot(tmp_path / "s", ignore="*_1*")


@pytest.mark.parametrize(
    ("column", "holds"),
    [
        ("citext check (x in ('a', 'b'))", False),
        ("citext check (x::text in ('a', 'b'))", True),
        ("text collate lax check (x in ('a', 'b'))", False),
        ("text collate lax check (x collate \"C\" in ('a', 'b'))", True),
        ("text collate \"C\" check (x in ('a', 'b'))", True),
        ("text check (x collate lax in ('a', 'b'))", False),
        ("text check (x in ('a', 'b') or is_admin())", False),
        ("text check (is_short(x))", True),
        ("text check (x in ('a', 'b') or (length(x) > 5 and nothing(x) = 'c'))", False),
    ],
)
def test_allowed_values_are_told_apart_exactly(tx, column, holds):
    tx.execute(f"create table tried (x {column})")
    if holds:
        assert tx.table("tried").allows_only("x", "a", "b")
    else:
        with pytest.raises(Failed):
            tx.table("tried").allows_only("x", "a", "b")


def test_a_default_is_what_an_insert_would_get(tx):
    tx.execute("""create domain state as text default 'new';
                  create table tried (a state, b varchar(5) default null, c citext default 'Draft',
                                      d bool default is_admin())""")
    table = tx.table("tried").has_column("a", default="new").has_column("b", default=None)
    for column, default in (("a", None), ("c", "draft"), ("d", False)):
        with pytest.raises(Failed):
            table.has_column(column, default=default)
    with pytest.raises(Failed):
        table.has_default("b")


def test_an_index_key_is_written_as_in_create_index(tx):
    tx.execute("create index on docs (id desc, lower(title) text_pattern_ops desc nulls last, (id - org))")
    docs, keys = tx.table("docs"), ["id DESC", "LOWER(title) text_pattern_ops desc nulls last", "id-org asc"]
    assert docs.has_index(*keys).has_index('"id"', "lower(title)", "id - org")
    for place, key in ((0, "id asc"), (0, "id desc nulls last"), (1, "lower(title) text_ops"), (2, "org-id")):
        with pytest.raises(Failed):
            docs.has_index(*keys[:place], key, *keys[place + 1 :])


def test_a_setting_is_compared_as_postgres_reads_it(tx):
    tx.execute("""create function listed() returns int set search_path = "$user", public set jit = false return 1;
                  create function one_name() returns int set search_path = 'public, pg_temp' return 1""")
    assert tx.function("listed").has_setting("search_path", "$user,PUBLIC").has_setting("jit", "off")
    for name, value in (("listed", "public, $user"), ("listed", ""), ("one_name", "public, pg_temp")):
        with pytest.raises(Failed):
            tx.function(name).has_setting("search_path", value)


def test_a_dropped_overload_is_provable_unless_a_call_would_still_work(tx):
    tx.execute("create function purge(days int, hard bool default false) returns int return 1")
    assert tx.lacks_function("purge(text)")
    assert tx.lacks_function('"purge"(int)')
    with pytest.raises(UsageError, match=r"purge\(integer,boolean\) exists"):
        tx.lacks_function("purge(int)")
