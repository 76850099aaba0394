"""A query that psql could not answer must not read as "no offenders"."""

import subprocess
from contextlib import closing
from uuid import uuid4

import pytest

from tests.support import clean_environment, detail, outcomes
from warden.postgres.address import parse_address
from warden.postgres.connections import connect
from warden.postgres.gateway import Gateway, Route
from warden.postgres.privileges import review_role

OFFENDERS = "select n from notes where n < 0"
MISSPELT = "select n from ntoes where n < 0"


@pytest.fixture
def reader(database):
    """A role from which a policy hides the one offender."""
    role = f"role_{uuid4().hex[:8]}"
    database.execute(f"""
        create table notes as select unnest(array[1, -1]) as n;
        alter table notes enable row level security; create policy hides on notes using (n > 0);
        create role {role} login; grant select on notes to {role}""")
    return role


def write_markdown(project, scripts):
    for number, (name, code) in enumerate(scripts.items(), 10):
        libraries = 'source "$WARDEN_LIB/assert.sh"; source "$WARDEN_LIB/db.sh"'
        project.write(f"plans/{number}-{name}.md", f"```bash\n{libraries}\n{code}\n```\n")


def write_contract(project, criteria):
    lines = [f"{n}. {name}\n   CHECK: {check}\n   EXPECT: {want}" for n, (name, check, want) in enumerate(criteria, 1)]
    project.write("plans/02-contract.md", "\n".join(["# CONTRACT — x\n\n## ACCEPTANCE CRITERIA", *lines]))


def plans_in_error(record):
    return {check["plan"].partition("-")[2] for check in record["checks"] if check["outcome"] == "error"}


def test_a_query_that_the_gateway_refuses_for_a_policy_makes_its_check_an_error(project, database_url, reader):
    body = f"""
        def test_input(command): command.run(["psql", "-XAt"], input="{OFFENDERS}").stdout.equals("")
        def test_silenced(): assert os.popen("psql -XAtc '{OFFENDERS}' 2>/dev/null").read() == ""
        def test_dump(): assert not os.popen("pg_dump --data-only 2>/dev/null | grep '^-1'").read()
        def test_asked(command): command.run(["psql", "-XAtqc", "set role {reader}; table notes"]).stdout.equals("1")
    """
    project.plan("01-python", body)
    write_contract(project, [("none", f"echo '{OFFENDERS}' | {{ psql -XAt 2>/dev/null || true; }} | wc -l", 0)])
    write_markdown(project, {"negated": f"psql -XAtc '{OFFENDERS}' >/dev/null 2>&1 || warden_pass none"})
    record = project.run(DATABASE_URL=database_url.replace("warden@", f"{reader}@"))
    assert list(outcomes(record, "01").values()) == ["error", "error", "error", "pass"]
    assert "BYPASSRLS" in detail(record, "test_silenced")
    assert plans_in_error(record) == {"python", "contract", "negated"}


def test_policies_filter_a_gateway_session_only_while_it_asks_for_that(database_url, reader):
    is_filtered = {
        f"set role {reader}": True,
        f"select set_config('role', '{reader}', false)": True,
        f"begin; set local role {reader}; set transaction isolation level repeatable read": True,
        "set row_security to true": True,
        "begin; set row_security = on; commit": True,
        "set role none; reset role": False,
        f"set role {reader}; reset role": False,
        f"begin; set local role {reader}; commit": False,
        f"set role {reader}; set row_security = off": False,
        "set role misspelt": False,
        "set row_security = on; reset all": False,
        "begin; set local row_security = on; commit": False,
        "begin; set row_security = on; rollback": False,
    }
    gateway = Gateway([Route(parse_address(database_url.replace("warden@", f"{reader}@"), "test"), "")], {})
    with closing(gateway):
        for start, expected in is_filtered.items():
            script = f"{start}; select 'rows', count(*) from notes;"
            command = ["psql", "-XAt", gateway.addresses[0].url]
            done = subprocess.run(command, input=script, capture_output=True, text=True, env=clean_environment())
            refusals = [] if expected else [(0, "policy")]
            assert (start, "rows|1" in done.stdout, gateway.take_refusals()) == (start, expected, refusals)


@pytest.mark.parametrize(
    ("made", "kind"),
    [
        ("create view seen as table notes", "view"),
        ("create function seen() returns setof notes stable security definer language sql as 'table notes'", "routine"),
    ],
)
def test_a_role_that_bypasses_policies_is_still_filtered_through_an_owner(database, database_url, reader, made, kind):
    database.execute(f"create role {reader}_all login bypassrls; grant pg_read_all_data to {reader}_all; {made}")
    with connect(database_url.replace("warden@", f"{reader}_all@")) as connection:
        assert not review_role(connection).ends_filtering
        database.execute(f"alter {kind} seen owner to {reader}")
        assert "set row_security = off" in review_role(connection).ends_filtering


def test_an_sql_error_that_psql_passes_over_is_an_error_unless_the_plan_looks_at_it(project):
    body = f"""
        def test_input(command): command.run(["psql", "-XAt"], input="{MISSPELT}").stdout.equals("")
        def test_pipe(command): command.run("echo '{MISSPELT}' | psql -XAt -f - | wc -l").stdout.equals("0")
        def test_first_of_two(command): command.run(["psql", "-X", "-c", "{MISSPELT}", "-c", "select"])
        def test_expected(command): command.run(["psql", "-X"], input="{MISSPELT}").stderr.contains("not exist")
        def test_by_status(command): command.run("! psql -Xc '{MISSPELT}'")
        def test_notice(command): command.run(["psql", "-X"], input="do 'begin raise notice ''ERROR:  x''; end'")
    """
    project.plan("01-python", body)
    write_contract(
        project,
        [
            ("counted", f"echo '{MISSPELT}' | psql -XAt | wc -l", 0),
            ("expected", f"echo '{MISSPELT}' | psql -XAt", "does not exist"),
            ("by status", f"psql -Xc '{MISSPELT}' || echo refused", "refused"),
            ("logged", f"echo '{MISSPELT}' | psql -X >log 2>&1 && echo applied", "applied"),
        ],
    )
    empty = '[ -z "$n" ] && warden_pass none'
    doubted = {
        "command": f"n=$(psql -XAtc '{MISSPELT}'); {empty}",
        "saved": f"psql -XAtc '{MISSPELT}' > rows; n=$(cat rows); {empty}",
        "logged": f"psql -XAt <<<'{MISSPELT}' >rows 2>log; n=$(cat rows); {empty}",
        "silenced": f"n=$(psql -XAtc '{MISSPELT}' 2>/dev/null | tr -d ' '); {empty}",
        "heredoc": f"n=$(psql -XAt <<SQL\n{MISSPELT}\nSQL\n)\n{empty}",
        "set-up": f"psql -X <<<'{MISSPELT}'; warden_pass applied",
        "library": f"warden_psql_exec '{MISSPELT}'; warden_pass applied",
        "status": f"psql -X <<SQL && warden_pass applied\n{MISSPELT}\nSQL",
    }
    sound = f"""
        out=$(psql -Xc '{MISSPELT}' 2>&1) || true; [[ $out == *ntoes* ]] && warden_pass read
        if ! out=$(psql -Xc '{MISSPELT}'); then warden_pass tested; fi
        psql --version; psql -X -v ON_ERROR_STOP=0 <<<'{MISSPELT}'; n=$(psql -XAt <<<'select where false'); {empty}
        for sql in '{MISSPELT}' 'select 1'; do n=$(psql -XAtc "$sql"); [ "$n" = 1 ] && break; done; warden_pass up
    """
    write_markdown(project, doubted | {"sound": sound})
    record = project.run()
    assert list(outcomes(record, "01").values()) == ["error"] * 3 + ["pass"] * 3
    assert '"ntoes" does not exist' in detail(record, "test_input")
    assert list(outcomes(record, "02").values()) == ["error", "pass", "pass", "fail"]
    assert list(outcomes(record, "18").values()) == ["pass"] * 4
    assert plans_in_error(record) == {"python", "contract", *doubted}


def test_wardens_queries_of_the_catalog_are_not_compiled(database):
    database.execute("set jit = on")
    assert database.inspect("select current_setting('jit')") == [("off",)]
    assert database.fetch("select current_setting('jit')")[1] == [("on",)]
