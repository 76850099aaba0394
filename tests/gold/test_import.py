import json
import subprocess

import pytest

import warden

LABELS = ("--labels", "shopping,travel")


def test_labels_are_mapped_marked_and_imported_once(team):
    team.write("old.csv", "Last year\n\nID;Label;Text\n1;marketing;shoes\n2;travel;trains\n")
    call = ("import", "t", "old.csv", *LABELS, "--map", "marketing=shopping")
    assert team.gold(*call)["added"] == {"imported": 2}
    first, _ = before = team.rows("t/logs/imported.jsonl")
    assert (first["labels"], first["action"], first["shown"]) == (["shopping"], "import", {"Text": "shoes"})
    assert {name: count for name, count in team.gold(*call).items() if count} == {"known": 2}
    assert team.rows("t/logs/imported.jsonl") == before


def test_importing_again_keeps_a_later_correction(team):
    team.answers("ann", {"1": "x"})
    with (team.data / "t/logs/ann.jsonl").open("a") as log:
        log.write(json.dumps(team.rows("t/logs/ann.jsonl")[0] | {"action": "label", "labels": ["y"]}) + "\n")
    assert team.answers("ann", {"1": "x"})["added"] == {}
    assert warden.score(team.data / "t/logs/ann.jsonl", {"1": "y"}).accuracy.value == 1
    assert team.answers("ann", {"1": "z"})["changed"] == 1


def test_a_second_unnamed_file_cannot_hide_a_disagreement(team):
    team.write("one.csv", "id,label\n1,travel\n")
    team.write("two.csv", "id,label\n1,shopping\n")
    team.gold("import", "t", "one.csv", *LABELS)
    assert "--annotator NAME" in team.refusal("import", "t", "two.csv", exit=2)


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("2,spam", 'line 3: "spam" is not among the declared labels'),
        ("2,Travel", "--ignore-case"),
        ("2,travel|shopping", "--separator '|'"),
        ("2,[]", "0 labels"),
        ("2,", "--blank unlabelled"),
        ("1,shopping", 'lines 2 and 3: the id "1" is there twice'),
    ],
)
def test_a_bad_row_is_refused_by_line_with_nothing_written(team, row, message):
    team.write("old.csv", f"id,label\n1,travel\n{row}\n")
    assert message in team.refusal("import", "t", "old.csv", *LABELS, exit=1)
    assert not team.data.exists()


def annotation(who, at="2025-01-01", cancelled=False, **controls):
    result = [{"from_name": name, "type": "choices", "value": {"choices": x}} for name, x in controls.items()]
    return {"completed_by": who, "updated_at": at, "was_cancelled": cancelled, "result": result}


def test_a_label_studio_export(team):
    ann = {"id": 3, "email": "ann@example.com"}
    tasks = [
        {
            "id": 901,
            "data": {"id": "s1", "text": "shoes", "kind": "travel"},
            "annotations": [
                annotation(ann, "2025-02-01", kind=["marketing"], mood=["calm"]),
                annotation(ann, kind=["travel"], mood=["calm"]),
                annotation(7, kind=["travel"]),
                annotation(8, cancelled=True),
            ],
            "predictions": [annotation(None, kind=["travel"])],
        },
        {"id": 902, "data": {"id": "s2", "text": "trains", "kind": "travel"}, "annotations": [annotation(7)]},
        {"id": 903, "data": {"id": "s3", "text": "boats"}, "annotations": []},
    ]
    team.write("export.json", json.dumps(tasks, indent=1))
    assert "--gold-column" in team.refusal("import", "t", "export.json", *LABELS, exit=1)
    options = ["--labels", "kind=shopping,travel", "--labels", "mood=calm,cross", "--map", "marketing=shopping"]
    found = team.gold("import", "t", "export.json", *options, "--blank", "unlabelled")
    assert (found["added"], found["unlabelled"]) == ({"ann@example.com": 1, "label-studio-7": 1}, 1)
    team.gold("adjudicate", "t")
    assert team.fixture() == {
        "s1": {
            "signal_id": "s1",
            "a": {"kind": ["shopping"], "mood": ["calm"]},
            "b": {"kind": ["travel"]},
            "gold": {"kind": {"unsettled": ["shopping", "travel"]}, "mood": ["calm"]},
            "text": "shoes",
        }
    }
    assert warden.score(team.data / "t-labels.jsonl", {"s1": "travel"}, gold_column=".gold.kind").unsettled == 1
    team.write("export.json", json.dumps([tasks[0], {"data": {}, "annotations": [{"result": 3}]}]))
    assert "task 2: this is not a task" in team.refusal("import", "t", "export.json", exit=1)


def test_another_machines_log_keeps_its_annotator(team):
    team.answers("ann", {"1": "x"})
    assert team.gold("import", "u", team.data / "t/logs/ann.jsonl", "--labels", "x")["added"] == {"ann": 1}


def test_a_second_batch_with_the_same_ids_replaces_no_answer(team):
    team.write("one.csv", "id,label,text\n1,x,I was charged twice this month\n")
    team.write("two.csv", "id,label,Text\n1,y,Please countersign the lease\n")
    team.gold("import", "t", "one.csv", "--labels", "x,y", "--annotator", "ann")
    for annotator in ("ann", "bo"):
        assert "line 2: t already has the id" in team.refusal(
            "import", "t", "two.csv", "--annotator", annotator, exit=1
        )
    team.write("two.csv", "id,label,text\n1,y,I was charged twice this month!!\n")
    assert team.gold("import", "t", "two.csv", "--annotator", "ann")["changed"] == 1


def test_importing_again_brings_in_a_column_and_undoes_no_correction(team):
    team.write("one.csv", "id,label,text,firm\n1,x,about 1,acme\n")
    call = ("import", "t", "one.csv", "--labels", "x,y", "--annotator", "ann")
    team.gold(*call)
    team.answers("ann", {"1": "y"})
    team.gold("adjudicate", "t")
    assert "--keep COLUMN" in team.refusal("split", "t", "a=1", "--group", "firm", exit=1)
    assert [team.gold(*call, "--keep", "firm")["widened"] for _ in range(2)] == [1, 0]
    team.gold("adjudicate", "t")
    assert (team.fixture()["1"]["gold"], team.fixture()["1"]["firm"]) == (["y"], "acme")


def test_a_mistyped_dimension_can_be_dropped_and_one_in_use_cannot(team):
    team.write("one.csv", "id,topic\n1,x\n")
    team.gold("import", "t", "one.csv", "--labels", "topic=x,y", "--labels", "topc=x,y")
    assert "has answered" in team.refusal("import", "t", "one.csv", "--labels", "topic=", exit=2)
    team.gold("import", "t", "one.csv", "--labels", "topc=")
    assert "topc" not in (team.data / "t/dataset.json").read_text()


def test_git_ignores_a_data_folder_inside_the_repository(team, monkeypatch):
    monkeypatch.setenv("XDG_DATA_HOME", "data")
    team.answers("ann", {"1": "x"})
    team.gold("adjudicate", "t")
    git = subprocess.run(
        "git init -q && git status --short -uall", shell=True, capture_output=True, text=True, check=True
    )
    assert (team.root / "data/warden/app/t-labels.jsonl").exists()
    assert "answers.jsonl" in git.stdout
    assert "data/" not in git.stdout
