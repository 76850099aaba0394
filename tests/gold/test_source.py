"""The rows' source changes, or was not fully copied, between sittings."""

import pytest

ROWS = [{"id": n, "text": f"words {n**9} of a row", "Firm": f"f{n % 3}"} for n in range(2, 8)]


@pytest.fixture
def team(team):
    team.jsonl("rows.jsonl", ROWS)
    team.terminal("label", "t", "--from", "rows.jsonl", "--labels", "x,y", "--annotator", "ann").answer(lambda _: "1")
    return team


def test_a_second_opinion_is_on_the_text_that_the_first_saw(team):
    team.jsonl("rows.jsonl", [ROWS[0] | {"text": "[removed]"}, *ROWS[1:]])
    pages = []
    said = team.terminal("label", "t", "--annotator", "anne").answer(lambda page: pages.append(page) or "1")
    assert "anne is a new annotator. If you are ann" in pages[0]
    assert all(row["text"] in "".join(pages) for row in ROWS)
    assert "kept as they were: 2" in said


def test_other_rows_under_the_same_ids_are_refused(team):
    team.jsonl("rows.jsonl", [row | {"text": "quite another matter"} for row in ROWS])
    assert "other texts under the ids of 6" in team.refusal("label", "t", "--annotator", "ann", exit=1)
    team.jsonl("rows.jsonl", [*ROWS, ROWS[1], ROWS[0] | {"text": "a reply"}])
    assert 'line 8: the id "2" is there twice' in team.refusal("label", "t", "--annotator", "ann", exit=1)


def test_a_split_fetches_a_group_that_nobody_kept(team):
    team.gold("adjudicate", "t")
    team.gold("split", "t", "a=4", "b=2", "--group", "firm")
    (team.root / "rows.jsonl").unlink()
    team.gold("adjudicate", "t")
    team.gold("split", "t")
    assert [len({row["Firm"] for row in team.rows(f"t/{name}.jsonl")}) for name in "ab"] == [2, 1]
