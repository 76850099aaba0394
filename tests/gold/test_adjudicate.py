import json

import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import cohen_kappa_score

import warden

ANN = {"1": "x", "2": "x", "3": "y", "4": "y", "5": "z"}
BO = {"1": "x", "2": "y", "3": "y", "4": "z"}


@pytest.fixture
def team(team):
    team.answers("ann", ANN)
    team.answers("bo", BO)
    return team


def golds(team):
    return {id: row["gold"] for id, row in team.fixture().items()}


def edit(team, id, **changes):
    rows = [row | changes if row["signal_id"] == id else row for row in team.fixture().values()]
    (team.data / "t-labels.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))


def test_disagreements_stay_in_the_file_marked(team):
    found = team.gold("adjudicate", "t")
    assert [found["rows"][basis] for basis in ("agreed", "unsettled", "one_annotator")] == [2, 2, 1]
    kappa = cohen_kappa_score([ANN[id] for id in BO], list(BO.values()))
    assert found["agreement"]["metrics"]["kappa"]["value"] == pytest.approx(kappa)
    row = {"signal_id": "2", "a": ["x"], "b": ["y"], "gold": {"unsettled": ["x", "y"]}, "text": "about 2"}
    assert team.fixture()["2"] == row
    score = warden.score(team.data / "t-labels.jsonl", ANN, min_n=3, blank="unlabelled")
    assert (score.n, score.unsettled, score.thinnest_n, score.accuracy.value) == (5, 2, 3, 0.6)
    assert "unsettled: 2 rows" in score.judge("accuracy>=0.9").detail
    assert warden.score(team.data / "t-labels.jsonl", ANN, min_n=4).judge("accuracy>=0.1").outcome == "underpowered"


def test_only_disagreements_are_asked_and_a_kill_loses_no_decision(team):
    terminal = team.terminal("adjudicate", "t", "--annotator", "cy")
    page = terminal.page()
    assert all(part in page for part in ("1 of 2", "about 2", "ann: x", "bo: y"))
    assert "about 4" in terminal.press("3")
    terminal.process.kill()
    terminal.process.wait()
    assert team.gold("adjudicate", "t")["rows"]["settled"] == 1
    assert (team.fixture()["2"]["gold"], team.fixture()["2"]["settled_by"]) == (["z"], "cy")
    team.gold("adjudicate", "t", "--reopen", "2")
    assert golds(team)["2"] == {"unsettled": ["x", "y"]}


def test_a_settled_answer_is_never_overwritten(team):
    team.gold("adjudicate", "t")
    edit(team, "2", gold=["z"], note="by hand")
    for annotator in ("ann", "bo"):
        team.answers(annotator, {"1": "y", "2": "x"})
    assert team.gold("adjudicate", "t")["overruled"] == ["1", "2"]
    assert (golds(team)["1"], golds(team)["2"], team.fixture()["2"]["note"]) == (["x"], ["z"], "by hand")
    team.gold("adjudicate", "t", "--reopen", "1")
    assert golds(team)["1"] == ["y"]


def test_a_file_made_by_other_means_loses_nothing(team):
    rows = [{"id": "1", "a": "z", "b": "z", "label": "z"}, {"id": "9", "label": "x"}]
    team.gold("adjudicate", "t", "--output", team.jsonl("mine.jsonl", rows))
    first, second, *_ = map(json.loads, (team.root / "mine.jsonl").read_text().splitlines())
    assert (first["gold"], first["a"], first["earlier_a"], second) == ("z", ["x"], "z", {"signal_id": "9", "gold": "x"})


def test_gold_is_not_written_over_rows_that_it_would_lose(team):
    mine = team.jsonl("mine.jsonl", [{"id": "1", "gold": {"topic": "x"}}])
    before = mine.read_text()
    assert "other dimensions" in team.refusal("adjudicate", "t", "--output", mine, exit=1)
    team.gold("adjudicate", "t")
    assert "both hold rows" in team.refusal("adjudicate", "t", "--output", mine, exit=2)
    assert mine.read_text() == before


def test_a_sitting_keeps_settings_that_changed_meanwhile(team):
    terminal = team.terminal("adjudicate", "t")
    terminal.page()
    team.answers("abe", {"9": "w"}, "--labels", "x,y,z,w")
    terminal.press("q")
    terminal.finish()
    assert team.answers("abe", {"8": "w"}, "--ignore-case")["added"] == {"abe": 1}
    assert team.gold("adjudicate", "t")["annotators"] == {"ann": "a", "bo": "b", "abe": "c"}


def test_a_lone_answer_and_a_safe_label_only_stand_in(team):
    team.gold("adjudicate", "t", "--safe", "z")
    assert (golds(team)["2"], golds(team)["5"]) == (["z"], ["z"])
    team.answers("bo", {"2": "x", "5": "x"})
    assert team.gold("adjudicate", "t")["rows"]["safe_label"] == 2
    team.gold("adjudicate", "t", "--safe", "")
    assert (golds(team)["2"], golds(team)["5"]) == (["x"], {"unsettled": ["x", "z"]})


SETS = st.lists(st.sampled_from("xyz"), unique=True, max_size=2)
MEASURES = ["accuracy", "micro_f1", "recall[x]", "precision[x]", "f1[x]", "rate[predicted=x among gold!=y]"]


@given(st.lists(st.tuples(SETS, SETS, SETS, st.booleans()), min_size=1, max_size=8))
def test_no_way_of_settling_rows_scores_worse_than_leaving_them_unsettled(rows):
    rows = [(["x"], ["x"], ["x"], True), (["y"], ["y"], ["y"], True), *rows]
    marked = [
        {"id": n, "gold": a if set(a) == set(b) else {"unsettled": sorted({*a, *b})}}
        for n, (a, b, *_) in enumerate(rows)
    ]
    settled = {n: a if first else b for n, (a, b, _, first) in enumerate(rows)}
    predictions = {n: row[2] for n, row in enumerate(rows)}
    before, after = (warden.score(gold, predictions, min_n=1) for gold in (marked, settled))
    for measure in [*MEASURES, "macro_f1"]:
        assert before.judge(f"{measure}>=0.5").value <= after.judge(f"{measure}>=0.5").value + 1e-12, measure
    for measure in MEASURES:
        assert before.judge(f"{measure}<=0.5").value >= after.judge(f"{measure}<=0.5").value - 1e-12, measure


def test_an_unsettled_row_helps_no_sweep():
    gold = [{"id": n, "gold": "x" if n else {"unsettled": ["x"]}} for n in range(21)]
    scores = [{"id": n, "predicted": "x", "cosine": 0.9} for n in range(21)]
    swept = warden.sweep(gold, scores, grid={"cosine": [0.5]}, min_n=1)
    with pytest.raises(warden.Failed, match=r"0\.952"):
        swept.accuracy.at_least(1)


def test_a_third_annotator_who_disputes_an_agreed_row_is_heard(team):
    team.gold("adjudicate", "t")
    team.answers("cy", {"1": "z", "3": "y"})
    assert (team.gold("adjudicate", "t")["overruled"], golds(team)["1"]) == (["1"], ["x"])
