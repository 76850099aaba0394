"""What a program prints reaches no report with its private values, and checks still match all of it."""

import re
from datetime import date, timedelta

import pytest

from tests.support import detail, outcomes
from warden.config.redaction import redact, showable
from warden.core.private_values import without_private

PRIVATE = re.compile(rb"person\d|\$2b\$|Quillon|7351\d\d|Wisteria|Tulip")
USERS = """
    create table users as select n as id, 'person' || n || '@example.com' as email, '$2b$12$' || md5(n::text) as hash,
        'Quillon' as surname, 735100 + n as salary, 'trial' as plan from generate_series(1, 40) n
"""
CONTRACT = """# CONTRACT — work

## REQUEST
Do it.

## ACCEPTANCE CRITERIA
1. Passes.
   CHECK: psql "$DATABASE_URL" -Atc "select plan, email, hash from users"
   EXPECT: example.com
   EVIDENCE: MET person1@example.com
2. Fails.
   CHECK: psql "$DATABASE_URL" -c "table users"
   EXPECT: (0 rows)
   EVIDENCE: pending
3. Settings.
   CHECK: cat inputs/mail.yml
   EXPECT: none
   EVIDENCE: pending
"""
PLAN = """
    import json
    PSQL = 'psql "$DATABASE_URL" -c "select id, surname, salary, plan from users"'
    def test_aligned(command): command.run(PSQL).stdout.contains("(0 rows)")
    def test_expanded(command): command.run(PSQL + " -x").stdout.lacks("RECORD")
    def test_exit(command): command.run(PSQL, exit_code=1)
    def test_matches_the_whole(command): command.run(PSQL).stdout.matches("Quil+on")
    @pytest.fixture
    def url(service):
        return service.start([sys.executable, "-m", "http.server", "-b", "127.0.0.1", "{port}"]).url + "/inputs/u.json"
    def test_status(http, url): http.get(url, status=403)
    def test_nested_field(http, url): http.get(url).body.jq(".address.line1").equals("")
    def test_nested_object(http, url): http.get(url).body.jq(".address").equals({})
    def test_score(db):
        score = warden.score("inputs/gold.csv", db.query("select email as id, plan as predicted from users"))
        assert all("@" in miss.id for miss in score.misses())
        score.accuracy.at_least(0.9)
"""


def test_a_markdown_results_detail_holds_no_private_value_and_its_waiver_covers_no_other(project):
    plan = 'warden_fail active "found $(cat inputs/found), not admin@example.org"'
    project.write("plans/01-a.md", f'```bash\nsource "$WARDEN_LIB/assert.sh"\n{plan}\n```')
    project.write("inputs/found", "person1@example.com")
    [check] = project.run()["checks"]
    assert check["detail"] == "found [a value], not admin@example.org"
    reports = [path for path in (project.root / "runs").rglob("*") if path.is_file() and path.suffix != ".log"]
    assert [path.name for path in reports if PRIVATE.search(path.read_bytes())] == []
    project.warden("waive", check["id"], "--reason", "It is known.", "--until", str(date.today() + timedelta(7)))
    assert project.run()["verdict"] == "accepted"
    project.write("inputs/found", "other@example.com")
    assert project.run()["verdict"] == "fail"


def test_private_values_in_output_reach_no_file(project, database, database_url):
    database.execute(USERS)
    project.settings["DATABASE_URL"] = database_url
    project.write("plans/work.md", CONTRACT)
    project.write("inputs/mail.yml", "port: 25\npassword: Tulip2024!\n")
    project.write("inputs/mail.json", '{"smtp": {"password": "Tulip-Garden"}}')
    project.write("inputs/u.json", '{"plan": "trial", "address": {"line1": "14 Wisteria Lane"}}')
    gold = (f"person{n}@example.com,{'paid' if n < 20 else 'trial'}\n" for n in range(1, 41))
    project.write("inputs/gold.csv", "id,label\n" + "".join(gold))
    project.plan("01-output", PLAN)
    project.plan("02-file", "import json\ndef test_file(): assert json.load(open('inputs/mail.json')) == {}")
    records = [project.run("plans/work.md", "--write-evidence", "-s"), project.run("1", "2")]
    found = outcomes(records[0]) | outcomes(records[1])
    assert [name for name in found if found[name] != "fail"] == ["1. Passes.", "test_matches_the_whole"]
    files = [path for path in project.root.rglob("*") if path.is_file() and path.parent.name != "inputs"]
    assert [path.name for path in files if PRIVATE.search(path.read_bytes())] == []
    assert "Quillon" in records[0]["printed"]
    assert "MET exit=0 marker-found :: trial|[a value]|[a value]" in (project.root / "plans/work.md").read_text()
    assert "(40 rows)" in detail(records[0], "2. Fails.")
    assert "warden run -s" in detail(records[0], "2. Fails.")
    for name in ("aligned", "expanded", "exit", "status"):
        assert "trial" in detail(records[1], f"test_{name}")
        assert detail(records[1], f"test_{name}").count("warden run -s") == 1
    assert "missed: line 2, line 3" in detail(records[1], "test_score")


@pytest.mark.parametrize(
    ("printed", "allowed"),
    [
        (" surname \n---------\n Ng\n(1 row)", " surname \n---------\n [a value]\n(1 row)"),
        (" id | iban\n----+-----\n  1 | a|b", " id | iban\n----+-----\n [a value]"),
        (
            "-[ RECORD 1 ]\nstreet | a+\n       | b\nplan   | c",
            "-[ RECORD 1 ]\nstreet | [a value]\nplan   | c",
        ),
        (
            '{"address": {"geo": [1.5], "type": "home", "lines": ["a}"]}, "plan": "b"}',
            '{"address": {"geo": [[a value]], "type": "home", "lines": [[a value]]}, "plan": "b"}',
        ),
        ("{'emails': ['a', 'b", "{'emails': [[a value], [a value]"),
    ],
)
def test_a_value_is_known_by_the_name_that_it_stands_under(printed, allowed):
    assert without_private(printed) == allowed


@pytest.mark.parametrize(
    "printed",
    [
        " Schema | Name  \n--------+-------\n public | users\n(1 row)",
        " emails | email_verified \n--------+----------------\n     12 | t\n(1 row)",
        "Login\n-----\n  the page loads",
        '{"tokens": {"input": 12}, "session": {"status": "open"}}',
        "--- PASS: TestLogin2\npassword: required\npassword: ${DB_PASSWORD}",
        'input("Password: "); f(["password=", "x"]); password = form.get("p")',
        "{'password': '', 'password_policy': 'strict', 'api_key': '$KEY', 'token': 'the'}",
    ],
)
def test_counts_statuses_and_ordinary_words_stay(printed):
    assert without_private(showable(printed, 400), "strict $KEY the") == printed


@pytest.mark.parametrize(
    "text", ["{'password': 'Tulip'}", 'DB_PASSWORD="Tulip a"', r"{\"clientSecret\":\"Tulip\"}", "password: Tulip24!"]
)
def test_a_stated_password_is_not_shown_but_stays_in_what_is_compared(text):
    assert "Tulip" not in showable(text, 400)
    assert redact(text) == text
