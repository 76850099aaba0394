"""Each probe of the catalog, on a pass and on its nearest miss, and against pgTAP where that has the same assertion."""

import re
from pathlib import Path

import pytest

from warden.core import assertions
from warden.outcomes import Failed, Underpowered, UsageError, WardenError

# A call on `db` and pgTAP's counterpart. In «a|b», a makes the call hold and b makes it fail.
CASES = r"""
table("«owners|owner»")                                          -- has_table('«owners|owner»')
table("«locked.archive|archive»")
table("«OldLinks|oldlinks»")                                     -- has_table('«OldLinks|oldlinks»')
table('«OWNERS|"OWNERS"»')
lacks_table("«owners_pkey|owners»")                              -- hasnt_table('«owners_pkey|owners»')
lacks_table("«NewLinks|OldLinks»")                               -- hasnt_table('«NewLinks|OldLinks»')
lacks_table("«public|pubic».archive")
view("«heavy_pets|pets»")                                        -- has_view('«heavy_pets|pets»')
lacks_view('"«pets|heavy_pets»"')                                -- hasnt_view('«pets|heavy_pets»')
view("«counts|ids»").has_kind("materialized view")               -- has_materialized_view('«counts|ids»')
view("«heavy_pets|pet_owners»").is_security_invoker()
view("«pet_owners|heavy_pets»").is_security_barrier()
view("heavy_pets").definition.contains("> «9|8»")
table("pets").has_columns("id", "«vet|age»")                     -- has_column('pets', '«vet|age»')
table("events").has_columns("day"«, "owner"|», only=True)        -- columns_are('events', array['day'«, 'owner'|»])
table("pets").lacks_column("«age|vet»")                          -- hasnt_column('pets', '«age|vet»')
table("OldLinks").lacks_column('"«url|Url»"')
table("owners").has_column("id", "«int8|int»")                   -- col_type_is('owners', 'id', '«bigint|integer»')
table("owners").has_column("name", "varchar(«20|21»)")   -- col_type_is('owners', 'name', 'character varying(«20|21»)')
table("owners").has_column("name", "«varchar|text»")
table("owners").has_column("joined", "timestamptz(«3|6»)")
table("owners").has_column("wait", "interval «day|hour»")
table("owners").has_column("fee", "«price|numeric»")             -- col_type_is('owners', 'fee', '«price|numeric»')
table("OldLinks").has_column("colour", "«Colour|mood»")
table("owners").has_column("«name|mood»", nullable=False)        -- col_not_null('owners', '«name|mood»')
table("owners").has_column("«mood|name»", nullable=True)         -- col_is_null('owners', '«mood|name»')
table("owners").has_column("«note|fee»", nullable=True)
table("owners").has_column("«note|email»", nullable=True)
table("owners").has_default("«mood|name»")                       -- col_has_default('owners', '«mood|name»')
table("owners").has_column("«name|mood»", default=None)          -- col_hasnt_default('owners', '«name|mood»')
table("owners").has_column("mood", default="«low|high»")         -- col_default_is('owners', 'mood', '«low|high»'::mood)
table("owners").has_column("active", default=«False|True»)       -- col_default_is('owners', 'active', «false|true»)
table("owners").has_column("joined", default="«NOW()|clock_timestamp()»")
table("owners").has_column("joined", default="current_«timestamp|date»")
table("owners").has_column("note", default="«'now()'|now()»")
table("owners").has_column("fee", default=«0.5|0.501»)
table("owners").has_column("prefs", default={"a": «1|2»})
table("owners").has_column("tags", default=[«'a"b'|»])
table("owners").has_index("prefs->>'«theme|font»'")
table("pets").has_column("id", default="nextval('«pets_id_seq|invoices»')")
table("owners").has_column("id", identity="«always|by default»")
table("«owners|pets»").has_column("id", identity=True)
table("owners").has_column("doubled", generated="id*«2|3»")
table("owners").has_column("«fee|doubled»", generated=False)
table("owners").allows_only("mood", "low"«, "high"|»)
table("owners").allows_only("mood", "low", "high"«|, "other"»)
table("limits").allows_only("«listed|negated»", "draft", "sent")
table("limits").allows_only("«listed|folded»", "draft", "sent")
table("limits").allows_only("listed", "draft"«, "sent"|»)
table("limits").allows_only("listed", "draft", "sent"«|, "paid"»)
table("limits").allows_only("sized", "cat", "o'possum"«, "100%"|»)
table("limits").allows_only("padded", "a", "«bb|b»")
table("limits").allows_only("either", "s"«, "l"|»)
table("limits").allows_only("«narrowed|loose»", "a", "b")
table("limits").allows_only("«grade|holed»", "a", "b")
table("limits").allows_only("«caseless|late»", "a", "b")
table("limits").allows_only("cut", "abc"«|, "abcd"»)
table("limits").allows_only("n", 1, «2, |»3)
table("limits").allows_only("«stars|unbounded»", 1, 2, 3)
table("limits").allows_only(«"half", 0.5, 1|"ratio", 1, 2»)
table("limits").allows_only("flag", «True|False»)
table("limits").allows_only("feeling", "low"«|, "high"»)
table("limits").allows_only("many", *(f"v{n}" for n in range(150, «0|1», -1)))
table("pets").has_index(«"tenant", "owner"|"owner", "tenant"»)
table("owners").has_index(name="owners_«prefs|pref»")            -- has_index('owners', 'owners_«prefs|pref»')
table("owners").has_index("prefs", using="«gin|btree»")     -- index_is_type('owners', 'owners_prefs', '«gin|btree»')
table("owners").has_index(name="owners_«email|prefs»", unique=True) -- index_is_unique('owners', 'owners_«email|prefs»')
table("owners").has_index("«LOWER|upper»(email)")
table("owners").has_index("«name|mood»", unique=True)
table("owners").has_index("mood", unique=True, where="active and fee«>|>=»1")
table("owners").has_index("«name|mood»", where="")
table("owners").has_index("«prefs|name»", unique=False)
table("«pets|locked.archive»").has_row_security(forced=False)
table("events").has_indexes(«"events_pkey", |»only=True)    -- indexes_are('events', '{«events_pkey|»}'::name[])
table("pets").lacks_index("pets_«key|pkey»")                     -- hasnt_index('pets', 'pets_«key|pkey»')
table("«pets|visits»").has_primary_key()                         -- has_pk('«pets|visits»')
table("owners").has_primary_key("«id|name»")                     -- col_is_pk('owners', '«id|name»')
table("pets").has_unique("tenant"«, "owner"|»)                   -- col_is_unique('pets', array['tenant'«, 'owner'|»])
table("owners").has_unique("«name|mood»")                        -- col_is_unique('owners', '«name|mood»')
table("pets").has_foreign_key("owner", "owners", "«id|name»")    -- fk_ok('pets', 'owner', 'owners', '«id|name»')
table("pets").has_foreign_key("owner", "«owners|gone»")
table("pets").has_foreign_key("«owner|vet»", "owners", on_delete="cascade")
table("pets").has_foreign_key("owner", "owners", on_update="«no action|cascade»")
table("pets").has_foreign_key("«vet|id»", "owners")
table(«"pets").has_foreign_key("vet", "owners"|"visits").has_foreign_key("pet", "pets"»)
table("pets").has_check("weight«>|>=»0")
table("pets").has_constraint("«heavy|unchecked»")
table("pets").has_constraint("pet_«owner|vet»").contains("CASCADE")
table("events").has_constraints("events_pkey"«, "events_owner_fkey"|», only=True)
table("pets").lacks_constraint("«light|unchecked»")
table("pets").has_trigger("«touched|touch»")                     -- has_trigger('pets', '«touched|touch»')
table("pets").has_trigger("touched", function="«touch|names»")   -- trigger_is('pets', 'touched', '«touch|names»')
table("pets").has_trigger("touched", timing="«before|after»")
table("pets").has_trigger("touched", events=["update"«, "insert"|»])
table("pets").has_trigger("weighed", events="update« of weight|»")
table("pets").has_trigger("touched", for_each="«row|statement»")
table("pets").has_trigger("«touched|weighed»", conditional=False)
table("owners").has_trigger("off"«, enabled=False|»)
table("«events_2030|events»").has_trigger("logged")
table("pets").has_triggers("touched"«, "weighed"|», only=True)   -- triggers_are('pets', array['touched'«, 'weighed'|»])
table("owners").lacks_trigger("«on|off»")                        -- hasnt_trigger('owners', '«on|off»')
table("visits").has_rules(«"keep", |»only=True)                  -- rules_are('visits', '{«keep|»}'::name[])
table("visits").lacks_rule("«drop|keep»")                        -- hasnt_rule('visits', '«drop|keep»')
table("«pets|visits»").has_row_security()
table("«locked.archive|pets»").has_row_security(forced=True)
table("«visits|pets»").lacks_row_security()
table(«"pets").has_policy("own"|"visits").has_policy("idle"»)
table("pets").has_policy("own", command="«select|all»")    -- policy_cmd_is('pets', 'own'::name, '«select|all»')
table("pets").has_policy("own", roles="shop_«reader|clerk»") -- policy_roles_are('pets', 'own', '{shop_«reader|clerk»}')
table("pets").has_policy("own", using="tenant=current_setting('app.«tenant|user»')")
table("pets").has_policy("known", with_check="exists (select from owners where id = «owner|vet»)")
table("pets").has_policy("«known|own»", using="")
table("pets").has_policy("«own|known»", permissive=True)
table("pets").has_policies("own"«, "known"|», only=True)         -- policies_are('pets', array['own'«, 'known'|»])
table("visits").lacks_policy("«own|idle»")
table("«events|cities»").is_partitioned_by("range")              -- is_partitioned('«events|cities»')
table("events").is_partitioned_by("range", "«day|owner»")
table("events").has_partitions("events_2030"«, "events_rest"|», only=True)
    -- partitions_are('events', array['events_2030'«, 'events_rest'|»])
table(«"events").has_partitions("events_rest"|"cities").has_partitions("capitals"»)
table("events_rest").is_partition_of("«events|pets»")            -- is_partition_of('events_rest', '«events|pets»')
table("events_«rest|2030»").is_partition_of("events", bound="DEFAULT")
table("capitals").inherits_from("«cities|pets»")                 -- is_ancestor_of('«cities|pets»', 'capitals')
table("owners").has_owner("shop_«owner|clerk»")                  -- table_owner_is('owners', 'shop_«owner|clerk»')
table("owners").has_privileges("shop_reader", "select"«|, "insert"», only=True)
    -- table_privs_are('owners', 'shop_reader', array['SELECT'«|, 'INSERT'»])
table("owners").has_privileges("shop_«reader|clerk»", "select", only=True)
table("owners").has_privileges("shop_temp", "«select|update»")
table("owners").has_privileges("shop_«owner|clerk»", "all", only=True)
table("owners").has_privileges("shop_clerk", "select", "update", column="«note|name»", only=True)
    -- column_privs_are('owners', '«note|name»', 'shop_clerk', array['SELECT', 'UPDATE'])
table("owners").lacks_privileges("«public|shop_temp»")
table("owners").lacks_privileges("shop_clerk", "«delete|update»")
table("pets").lacks_privileges("shop_«clerk|root»", "delete")
function("add(int4, «integer|text»)")                  -- has_function('add', array['integer', '«integer|text»'])
function("«touch|touched»")                                      -- has_function('«touch|touched»')
lacks_function('"«add|touch»"()')
lacks_function("«sub|add»")                                      -- hasnt_function('«sub|add»')
lacks_function("add(«text, text|numeric(9, 2), decimal»)")
function("add(int, int)").returns("«int4|int8»")
    -- function_returns('add', array['integer', 'integer'], '«integer|bigint»'::text)
function("names()").returns("«setof |»text")                     -- function_returns('names', '«setof |»text')
function("pairs").returns("table(id «integer|text»)")
function("touch").has_language("«plpgsql|sql»")                  -- function_lang_is('touch', '«plpgsql|sql»')
function("add(«int, int|numeric, numeric»)").has_volatility("immutable")
    -- volatility_is('add', '{«integer,integer|numeric,numeric»}'::name[], 'immutable')
function("«names|touch»").is_security_definer()                  -- is_definer('«names|touch»')
function("«touch|names»").is_security_invoker()                  -- isnt_definer('«touch|names»')
function("add(«int, int|numeric, numeric»)").is_strict()
    -- is_strict('add', '{«integer,integer|numeric,numeric»}'::name[])
function("«tidy|touch»").has_kind("procedure")                   -- is_procedure('«tidy|touch»')
function("«total|touch»").has_kind("aggregate")                  -- is_aggregate('«total|touch»')
function("«names|touch»").has_setting("search_path")
function("names").has_setting("search_path", "«|public»")
function("touch").definition.contains("return «new|old»")
function("«touch|names»").has_privileges("shop_clerk", "execute")
    -- function_privs_are('«touch|names»', '{}', 'shop_clerk', array['EXECUTE'])
function("touch").has_owner("«warden|shop_owner»")
    -- function_owner_is('touch', '{}'::name[], '«warden|shop_owner»')
type("«pair|pets»")                                              -- has_composite('«pair|pets»')
lacks_type("«moods|mood»")                                       -- hasnt_type('«moods|mood»')
type("«price|mood»").has_kind("domain")                          -- has_domain('«price|mood»')
has_enum("mood", "high"«, "low"|»)
type("mood").has_values(«"low", "high"|"high", "low"», ordered=True)
    -- enum_has_labels('mood', array[«'low', 'high'|'high', 'low'»])
type("price").has_base_type("«numeric|float8»")          -- domain_type_is('price', '«numeric|double precision»')
type("price").has_base_type("numeric(6, «2|1»)")
type("pair").has_columns("low"«, "high"|», only=True)
type("pair").has_column("high", "varchar(«5|6»)")
type("price").accepts(0, «9.99|-1»)
type("price").rejects(None, «-1|0»)
type("code").rejects("«abcd|abc»")
sequence("«invoices|pets»")                                      -- has_sequence('«invoices|pets»')
lacks_sequence('"«pets|invoices»"')                              -- hasnt_sequence('«pets|invoices»')
sequence("invoices").has_options(type="«int4|int8»", start=1000)
sequence("invoices").has_options(increment=5, minimum=1, cycle=«True|False»)
sequence("pets_id_seq").belongs_to("pets", "«id|vet»")
sequence("invoices").lacks_privileges("shop_«clerk|root»")
    -- sequence_privs_are('invoices', 'shop_«clerk|root»', '{}')
schema("«shop|shops»")                                           -- has_schema('«shop|shops»')
lacks_schema("«shops|shop»")                                     -- hasnt_schema('«shops|shop»')
has_schemas("public", "shop"«, "locked"|», only=True)            -- schemas_are(array['public', 'shop'«, 'locked'|»])
schema("shop").has_owner("shop_«owner|clerk»")                   -- schema_owner_is('shop', 'shop_«owner|clerk»')
schema("shop").has_privileges("shop_reader", "«usage|create»", only=True)
    -- schema_privs_are('shop', 'shop_reader', array['«USAGE|CREATE»'])
schema("locked").has_tables(«"archive", |»only=True)             -- tables_are('locked', '{«archive|»}'::name[])
schema("«locked|public»").has_views(only=True)                   -- views_are('«locked|public»', '{}'::name[])
schema("«locked|public»").has_sequences(only=True)               -- sequences_are('«locked|public»', '{}'::name[])
schema("public").has_functions("touch", "add", "names", "pairs", "tidy"«, "total"|», only=True)
schema("public").has_types("mood", "Colour", "pair", "span", "price", "grade"«, "code"|», only=True)
schema("«locked|public»").has_row_security(forced=True)
schema("public").has_primary_keys(except_for=[*UNKEYED«, "capitals"|»])
role("shop_«clerk|clerks»")                                      -- has_role('shop_«clerk|clerks»')
lacks_role("shop_«clerks|clerk»")                                -- hasnt_role('shop_«clerks|clerk»')
has_roles("shop_clerk", "«pg_monitor|monitor»")
role("shop_«root|owner»").has_attributes(superuser=True)         -- is_superuser('shop_«root|owner»')
role("shop_«owner|root»").has_attributes(bypass_rls=False, create_db=True)
role("shop_reader").has_members("shop_«clerk|temp»", only=True)
    -- is_member_of('shop_reader', 'shop_«clerk|temp»'::name)
role("shop_«temp|owner»").is_member_of("shop_reader")
role("shop_«owner|temp»").is_not_member_of("shop_reader")
role("shop_«owner|root»").is_not_member_of("shop_reader")
extension("«citext|hstore»")                                     -- has_extension('«citext|hstore»')
lacks_extension("«hstore|citext»")                               -- hasnt_extension('«hstore|citext»')
has_extensions(«"citext", |»only=True)
extension("citext").has_version("«1.2|1.20»", or_later=True)
extension("citext").is_in_schema("«shop|public»")                -- has_extension('«shop|public»', 'citext'::name)
database().has_owner("«warden|shop_owner»")
    -- db_owner_is(current_database(), '«warden|shop_owner»')
database().lacks_privileges("shop_clerk", "«create|connect»")
"""
UNKEYED = ["visits", "OldLinks", "limits", "cities", "payloads", "payloads_1"]
PAIRS = [[part.strip() for part in case.partition("--")[::2]] for case in re.split(r"\n(?! )", CASES.strip())]


def side(text, number):
    return re.sub(r"«(.*?)\|(.*?)»", lambda choice: choice[number], text)


@pytest.fixture(scope="module")
def db(module_db):
    module_db.execute(Path(__file__).with_name("catalog.sql").read_text())
    return module_db


@pytest.mark.parametrize("call", [call for call, _ in PAIRS])
def test_a_probe_holds_and_fails_on_its_nearest_miss(db, call):
    with assertions.recording() as recorded:
        assert eval(f"db.{side(call, 1)}")
    assert {bool(each.held and each.have and each.want) for each in recorded.assertions} == {True}
    with pytest.raises(Failed, match=r"(?s)\nhave: .+\nwant: .+"):
        eval(f"db.{side(call, 2)}")


def test_pgtap_gives_the_same_outcome_for_each_check(db):
    if not db.rows("select 1 from pg_available_extensions where name = 'pgtap'"):
        pytest.skip("needs pgTAP")
    with db.transaction() as tx:
        tx.execute("create extension pgtap; select no_plan()")
        calls = [side(call, number) for _, call in PAIRS if call for number in (1, 2)]
        passed = {call: tx.execute(f"select {call}")[0][0].startswith("ok") for call in calls}
    assert [call for place, call in enumerate(calls) if passed[call] != (place % 2 == 0)] == []


@pytest.mark.parametrize(
    ("call", "said"),
    [
        ('lacks_table("oldlinks")', '"OldLinks" exists'),
        ('lacks_table("archive")', "locked.archive exists"),
        ('lacks_table("pet*")', "not a pattern"),
        ('table("pets").lacks_column("vet, owner")', "not a pattern"),
        ('table("pets").lacks_index("public.pets_pkey")', "it exists, as pets_pkey"),
        ('lacks_table("")', "not the name of a table"),
        ('lacks_role("SHOP_Clerk ")', "it exists"),
        ('lacks_function("add(integr, int)")', 'type "integr" does not exist'),
        ('function("add")', "Give its arguments' types"),
        ('table("pets").has_columns()', "one for each argument"),
        ('table("pets").has_columns(["id"])', "one for each argument"),
        ('table("pets").allows_only("tenant", ["a"])', "one for each argument"),
        ('table("pets").has_column("id", "integr")', 'type "integr" does not exist'),
        ('table("pets").lacks_index("tenant")', "the column tenant exists"),
        ('table("owners").lacks_index("lower(email)")', "is an expression"),
        ('table("pets").lacks_index("owners_email")', "another table's index owners_email exists"),
        ('table("owners").lacks_constraint("owners_email")', "the index owners_email exists"),
        ('table("pets").lacks_constraint("weight")', "the column weight exists"),
        ('table("OldLinks").lacks_column("url")', "the column Url exists"),
        ('table("visits").lacks_trigger("keep")', "the rule keep exists"),
        ('lacks_table("old_links")', 'the table "OldLinks" exists'),
        ("lacks_table(\"'pets'\")", "the table pets exists"),
        ("lacks_table('\"public.pets\"')", "the table pets exists"),
        ('lacks_view("pets")', "the table pets exists"),
        ('lacks_type("mood[]")', "mood exists"),
        ('lacks_role("shop-clerk")', "shop_clerk exists"),
        ('lacks_extension("ci_text")', "citext exists"),
        ('lacks_extension("pg_citext")', "citext exists"),
        ('lacks_function("add()")', r'public."add"\(\)'),
        ('table("pets").lacks_privileges("shop_clrk")', 'role "shop_clrk" does not exist'),
        ('table("pets").lacks_privileges("public", "selct")', "Choose from: select"),
        ('table("pets").has_privileges("public")', "lacks_privileges"),
        ('table("pets").has_check("true); drop table pets; select (1")', "multiple commands"),
        ('role("shop_clerk").is_not_member_of("shop_admn")', "no role named"),
        ('schema("locked").has_row_security(except_for="gone")', "does not have"),
    ],
)
def test_a_call_that_could_mislead_never_passes(db, call, said):
    with pytest.raises(WardenError, match=said):
        eval(f"db.{call}")


def test_a_schema_with_no_tables_proves_nothing(db):
    with pytest.raises(Underpowered):
        db.schema("shop").has_row_security()
    with pytest.raises(Underpowered):
        db.schema("shop").functions()  # it has only an extension's


def test_asking_for_what_an_object_holds_earns_no_pass(db):
    with assertions.recording() as recorded:
        assert len(db.schema("public").functions(except_for="add")) == 5
        assert len(db.schema("public").views()) == 8
        assert db.table("pets").rows.fetch() == []
        [archive] = db.schema("locked").tables()
    assert recorded.assertions == []
    assert archive.has_primary_key("id")


def test_a_name_that_two_tables_answer_to_is_refused(db):
    with db.transaction() as tx:
        tx.execute("create table oldlinks ()")
        assert tx.table("oldlinks").has_columns(only=True)
        with pytest.raises(UsageError, match="could mean"):
            tx.table("OldLinks")


def test_a_probe_sees_later_changes_and_a_dropped_table_lacks_nothing(db):
    db.execute("create table brief (id int)")
    table = db.table("brief").lacks_column("note")
    db.execute("alter table brief add note text")
    assert table.has_column("note")
    db.execute("drop table brief")
    for probe in (lambda: table.lacks_column("id"), lambda: table.lacks_privileges("public"), table.lacks_row_security):
        with pytest.raises(WardenError, match="was dropped"):
            probe()


def test_a_role_with_no_privileges_sees_the_same_catalog(db):
    with db.transaction(role="shop_temp") as tx:
        assert tx.table("locked.archive").has_primary_key("id")
        assert tx.table("limits").allows_only("listed", "draft", "sent")
        assert tx.table("pets").has_check("weight>0")
        with pytest.raises(Failed, match="it exists"):
            tx.lacks_table("locked.archive")


def test_constraints_that_postgres_18_has_not_checked_do_not_count(db):
    if int(db.value("show server_version_num")) < 180000:
        pytest.skip("needs Postgres 18")
    with db.transaction() as tx:
        tx.execute("""
            alter table pets add not null tenant not valid, add constraint soft check (id in (1, 2)) not enforced,
                add foreign key (id) references locked.archive not enforced
        """)
        pets = tx.table("pets")
        for probe in (
            lambda: pets.has_column("tenant", nullable=False),
            lambda: pets.has_column("tenant", nullable=True),
            lambda: pets.has_constraint("soft"),
            lambda: pets.allows_only("id", 1, 2),
            lambda: pets.has_foreign_key("id", "locked.archive"),
        ):
            with pytest.raises(Failed):
                probe()
