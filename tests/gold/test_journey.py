"""From no labels to a verdict on the repository's own plan 25, which is never edited."""

import re
import shlex
import shutil

from tests.support import REPOSITORY, detail, outcomes

MACRO_F1 = "Macro-F1 is at least 0.85"
ROWS = "select lookup_key as id, workspace_id as workspace, content from signals"


def keys(page, slips=lambda number: False):
    number = int(re.search(r"note (\d+)", page)[1])
    return "12"[(number + slips(number)) % 2]


def test_pending_then_underpowered_then_a_verdict(team, database, database_url):
    for folder in ("plans", "lib", "example", "env"):
        shutil.copytree(REPOSITORY / folder, team.root / folder)
    team.write("warden.toml", 'name = "warden-example"')
    team.settings["DATABASE_URL"] = database_url
    database.execute((team.root / "example/schema.sql").read_text())
    database.execute("""
        insert into signals select 's' || n, 'north', 'note ' || n from generate_series(1, 600) n;
        insert into knowledge_domains (id, slug) values ('0', 'billing'), ('1', 'legal');
        insert into domain_signals select 's' || n, (n % 2)::text, 'classifier' from generate_series(1, 600) n
    """)

    record = team.run("25")
    assert outcomes(record)[MACRO_F1] == "pending"
    assert "warden gold label cr18 --from FILE" in detail(record, MACRO_F1)

    start = ["--sql", ROWS, "--labels", "billing,legal", "--sample", 40]
    team.terminal("label", "cr18", *start, "--annotator", "ann").answer(keys)
    team.terminal("label", "cr18", "--sample", 40, "--annotator", "bo").answer(
        lambda page: keys(page, lambda number: number % 5 == 0)
    )
    asked = []
    said = team.terminal("adjudicate", "cr18").answer(lambda page: asked.append(page) or keys(page))
    assert asked
    assert all(re.search(r"kappa 0\.\d.*note \d*[05]\b.*ann: .*bo: ", page, re.DOTALL) for page in asked)
    assert f"they differ on {len(asked)} of 40 rows" in said

    record = team.run("25")
    assert outcomes(record)[MACRO_F1] == "underpowered"
    mend = re.search(r"to mend it: warden gold (.*) && warden gold (.*)", detail(record, MACRO_F1))
    assert mend[1] == "label cr18 --new --by workspace --sample 460"
    team.terminal(*shlex.split(mend[1]), LOGNAME="bo").answer(keys)
    team.terminal(*shlex.split(mend[2])).finish()

    record = team.run("25")
    assert (outcomes(record)[MACRO_F1], record["exit"]) == ("pass", 0)
