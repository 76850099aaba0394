import json
import shutil
import subprocess

import pytest
import yaml

import warden
from tests.support import clean_environment, detail, outcomes
from warden.data.sealed import pack, unpack

PLAN = """
def test_quality():
    gold = warden.read_gold(os.environ["XDG_DATA_HOME"] + "/warden/app/t/sealed.jsonl")
    score = warden.score(gold, "predictions.jsonl", min_n=10, show="text", baseline="old.jsonl")
    score.accuracy.at_least(float(os.environ.get("BAR", 0.5)))
"""


def truth(number):
    return "xy"[number % 2]


def predict(team, name="predictions.jsonl", wrong=(), rows=range(60)):
    team.jsonl(name, [{"id": f"row-{n:03}", "predicted": truth(n + (n in wrong))} for n in rows])


@pytest.fixture
def team(team):
    rows = [{"id": f"row-{n:03}", "label": truth(n), "text": f"private words, number {n:03}"} for n in range(60)]
    team.gold("import", "t", team.jsonl("rows.jsonl", rows), "--labels", "x,y", "--annotator", "ann")
    team.gold("adjudicate", "t")
    team.gold("split", "t", "development=20", "sealed=20")
    team.sealed, team.file = team.rows("t/sealed.jsonl"), team.data / "t/sealed.jsonl"
    team.gold("seal", "t")
    predict(team, wrong=range(0, 60, 4))
    predict(team, "old.jsonl", wrong=range(0, 60, 3))
    return team


def seal(team):
    return json.loads((team.root / "seals/t/sealed.json").read_text())


def assert_hidden(team, *outputs):
    files = [path for folder in ("runs", "seals") for path in (team.root / folder).rglob("*") if path.is_file()]
    everything = "\n".join([*map(str, outputs), *(path.read_text(errors="replace") for path in files)])
    assert [row for row in team.sealed if row["signal_id"] in everything or row["text"] in everything] == []


def test_a_release_that_is_killed_as_it_logs_a_use_leaves_no_draft_among_the_seals(team):
    team.plan("01-release", "os.replace = lambda *_: os.kill(os.getpid(), 9)" + PLAN)
    assert outcomes(team.run("--release")) == {"test_quality": "error"}
    assert [path.name for path in (team.root / "seals/t").iterdir()] == ["sealed.json"]
    assert seal(team)["current"]["uses"] == []


def test_only_a_release_scores_it_and_only_for_one_classifier(team):
    team.plan("01-release", PLAN)
    assert outcomes(team.run(WARDEN_RELEASE=1)) == {"test_quality": "pending"}
    assert seal(team)["current"]["uses"] == []
    first, again = team.run("--release"), team.run("--release", BAR=0.99)
    assert (first["exit"], again["exit"]) == (0, 1)
    assert "missed: (sealed)" in detail(again, "test_quality")

    predict(team)
    other = team.run("--release")
    assert (other["exit"], "spent on another classifier" in detail(other, "test_quality")) == (1, True)
    uses = [use["classifier"] for use in seal(team)["current"]["uses"] if use["question"] == "predictions for gold"]
    assert uses[0] == uses[1] != uses[2]
    assert_hidden(team, first, again, other)

    copy = shutil.copy(team.file, team.root / "copy.jsonl")
    team.gold("seal", "t", "--refresh")
    assert (seal(team)["current"], len(seal(team)["retired"][0]["uses"])) == (None, 5)
    assert team.rows("t/sealed-retired-1.jsonl") == team.sealed
    assert len(team.fixture()) == warden.read_gold(team.data / "t/logs/ann.jsonl").n == 60
    team.gold("split", "t")
    assert not [row for row in team.rows("t/sealed.jsonl") if row in team.sealed]
    with pytest.raises(warden.Undecided, match="meant to be sealed"):
        warden.read_gold(team.file)
    team.gold("seal", "t")
    assert team.run("--release")["exit"] == 0
    with pytest.raises(warden.Failed, match="retired"):
        warden.read_gold(copy)


def test_it_supplies_its_own_planned_size_and_asks_for_no_top_up(team):
    predict(team)
    team.plan("01-quality", PLAN.replace("min_n=10", "planned_n=500"))
    passed, undecided = (team.run("--release", BAR=bar)["checks"][0]["verdicts"][0] for bar in ("0.85", "0.9"))
    assert (passed["outcome"], passed["planned_n"], passed["low"]) == ("pass", 20, pytest.approx(0.04 ** (1 / 20)))
    assert (undecided["more_rows"], undecided["forecast_rows"]) == (None, 31)
    assert "seal a larger one" in undecided["remedy"]


def test_no_file_gives_its_rows_outside_a_release(team):
    copy = shutil.copy(team.file, team.root / "gold.csv")
    for path in (team.file, copy):
        assert team.call("score", path, "predictions.jsonl")[0] == team.call("agree", path)[0] == 4
        assert "sealed split" in team.refusal("import", "u", path, "--labels", "x,y", exit=2)
        assert "sealed split" in team.refusal("split", "u", "a=1", "--from", path, exit=2)
        assert team.call("score", team.data / "t-labels.jsonl", path)[0] == 2
    assert team.gold("import", "t", "rows.jsonl", "--annotator", "bo")["sealed"] == 20
    outputs = [team.gold("adjudicate", "t"), team.gold("split", "t"), team.gold("seal", "t"), team.file.read_text()]
    for name in ("t-labels.jsonl", "t/logs/ann.jsonl"):
        gold = warden.read_gold(team.data / name)
        assert gold.n == 40
        outputs.append(gold.ids)
    leaks = team.gold("leaks", team.file, "rows.jsonl", exit=1)
    assert leaks["found"]["exact"]["count"] == 20
    assert team.gold("label", "t", "--from", "rows.jsonl", "--annotator", "bo")["left"] == 0
    assert_hidden(team, *outputs, leaks, team.call("gold", "leaks", "rows.jsonl", team.file))


def test_no_message_or_file_of_a_release_shows_a_row(team, monkeypatch):
    monkeypatch.setenv("WARDEN_RELEASE", "1")
    call = ("score", team.file, "predictions.jsonl")
    outputs = [team.call(*call, "--misses", "misses.csv", "--show", "text", "--baseline", "old.jsonl", "--json")]
    assert outputs[0][0] == 0
    outputs += [(team.root / "misses.csv").read_text(), team.call(*call, "--bar", "count[gold=x]<=0")]
    for options in (
        ["--by", "text"],
        ["--by", "signal_id"],
        ["--gold-column", ".text | error"],
        ["--gold-column", "text"],
    ):
        outputs.append(team.call(*call, *options))
        assert outputs[-1][0] in (1, 2)
    outputs.append(team.call(*call, "--bar", "rate[.text | error]<=0.1"))
    predict(team, rows=range(30))
    outputs.append(team.call(*call))
    assert "drifted" in outputs[-1][2]
    with pytest.raises(warden.Failed) as mismatch:
        warden.read_gold(team.file, id_pattern="[0-9]+")
    assert_hidden(team, *outputs, mismatch.value)


def test_a_live_classifier_is_scored_on_it_and_its_errors_are_masked(team):
    body = """
    def classifier(text):
        if int(text[-3:]) == int(os.environ["UNLUCKY"]):
            raise ValueError(f"can't classify {text}")
        return "xy"[int(text[-3:]) % 2]

    def test_live():
        gold = warden.read_gold(os.environ["XDG_DATA_HOME"] + "/warden/app/t/sealed.jsonl")
        warden.score(gold, warden.classify(classifier, gold, retries=0), min_n=10).accuracy.at_least(1)
    """
    team.plan("01-live", body)
    record = team.run("--release", UNLUCKY=team.sealed[0]["text"][-3:])
    assert "19 of 20" in detail(record, "test_live")
    assert_hidden(team, record)


@pytest.mark.parametrize("workers", [(), ("-n", 2)])
def test_what_a_plan_prints_of_a_row_is_masked(team, workers):
    body = """
    def test_careless():
        gold = warden.read_gold(os.environ["XDG_DATA_HOME"] + "/warden/app/t/sealed.jsonl")
        print(list(gold.table.records()))
        assert gold.ids == []
    """
    team.plan("01-careless", body)
    team.plan("02-other")
    record = team.run("--release", *workers)
    assert record["exit"] == 1
    assert len(seal(team)["current"]["uses"]) == 1
    assert_hidden(team, record)


@pytest.mark.parametrize("change", ["repacked", "appended", "plain"])
def test_a_changed_split_fails_until_it_is_refreshed(team, change):
    packed = team.file.read_bytes()
    easier = unpack(packed, "")[2].partition(b"\n")[2]
    team.file.write_bytes(
        {"repacked": pack("t", "sealed", easier), "appended": packed + easier, "plain": easier}[change]
    )
    with pytest.raises(warden.Failed, match="has changed since it was sealed"):
        warden.read_gold(team.file)
    assert "has changed" in team.refusal("seal", "t", exit=1)
    team.gold("seal", "t", "--refresh")
    team.gold("split", "t")
    assert sorted(team.rows("t/sealed.jsonl"), key=str) == sorted(team.sealed, key=str)
    assert team.gold("seal", "t")["state"] == "sealed"


def test_doctor_does_not_take_it_for_missing(team):
    team.plan(
        "01-release", f"def test_quality(): warden.score('{team.file}', 'predictions.jsonl').accuracy.at_least(1)"
    )
    said = team.warden("doctor").stdout
    assert ("is sealed. A plan scores it only" in said, "cp YOUR_FILE" in said) == (True, False)


def test_deleting_the_seal_opens_nothing(team):
    shutil.rmtree(team.root / "seals")
    with pytest.raises(warden.Failed, match="its seal is not at"):
        warden.read_gold(team.file)
    assert "Restore the seal" in team.refusal("seal", "t", exit=1)
    assert team.gold("seal", "t", "--refresh")["rows_file"].endswith("sealed-retired-1.jsonl")


def test_stale_or_unsettled_rows_are_not_sealed(team):
    team.answers("bo", {team.rows("t/development.jsonl")[0]["signal_id"]: "z"}, text="")
    team.jsonl(team.data / "t-labels.jsonl", [row | {"note": "by hand"} for row in team.fixture().values()])
    assert "differs from the rows" in team.refusal("seal", "t", "development", exit=1)
    team.gold("adjudicate", "t")
    assert "1 unsettled row" in team.refusal("seal", "t", "development", exit=1)


def test_plans_and_their_commands_see_the_release_and_nothing_else_does(team):
    body = """
    AT_IMPORT = os.environ.get("WARDEN_RELEASE")
    def test_sees(command):
        command.run("test x$WARDEN_RELEASE = x$EXPECTED")
        assert (AT_IMPORT or "") == os.environ["WARDEN_RELEASE"] == os.environ["EXPECTED"]
    """
    team.plan("01-sees", body)
    check = '[ "x$WARDEN_RELEASE" = "x$EXPECTED" ] && warden_pass markdown'
    team.write("plans/02-sees.md", f'# Sees\n\n```bash\nsource "$WARDEN_LIB/assert.sh"\n{check}\n```\n')
    for record in (team.run("--release", EXPECTED=1), team.run(EXPECTED="", WARDEN_RELEASE=1)):
        assert outcomes(record) == {"test_sees": "pass", "markdown": "pass"}, record["printed"]


def test_the_release_recipe_pushes_each_use_before_it_takes_place(team, tmp_path):
    def shell(script, cwd=team.root):
        environment = clean_environment(GIT_CONFIG_GLOBAL="/dev/null")
        done = subprocess.run(["bash", "-ec", script], cwd=cwd, env=environment, check=True, capture_output=True)
        return done.stdout.decode()

    team.plan("01-release", PLAN.replace("    score =", "    open('read', 'w').close()\n    score ="))
    team.warden("init", "--ci", "github-release")
    [job] = yaml.safe_load((team.root / ".github/workflows/warden-release.yml").read_text())["jobs"].values()
    release = job["steps"][-1]["with"]["args"].split()
    commit_all = "git add . && git -c user.name=test -c user.email=test@example.com commit -qm change"
    shell(f"git init -qb main --bare ../origin && git init -qb main && {commit_all}")
    assert "needs a branch with an upstream" in detail(team.run(*release), "test_quality")
    shell("git remote add origin ../origin && git push -qu origin main")
    shell(f"git clone -q --depth 1 file://{tmp_path}/origin stale; git clone -q origin other", tmp_path)

    (hook := tmp_path / "origin/hooks/pre-receive").write_text("#!/bin/sh\necho protected branch; exit 1\n")
    hook.chmod(0o755)
    refused = team.run(*release)
    assert (refused["exit"], refused["evidence"], (team.root / "read").exists()) == (1, [], False)
    assert "protected branch" in detail(refused, "test_quality")
    hook.unlink()

    shell(f"touch later && {commit_all} && git push -q", tmp_path / "other")
    assert "have: " in detail(team.run(*release, BAR=0.99), "test_quality")
    assert not (team.root / "later").exists()
    assert json.loads(shell("git show main:seals/t/sealed.json", tmp_path / "origin")) == seal(team)
    shell("git pull -q --ff-only && test -e later")

    team.root = tmp_path / "stale"  # checked out before that release
    predict(team)
    assert "spent on another classifier" in detail(team.run(*release), "test_quality")


def test_no_slip_with_the_files_brings_sealed_rows_back(team):
    team.jsonl(team.data / "t-labels.jsonl", [*team.fixture().values(), *team.sealed])  # a backup is put back
    assert team.gold("adjudicate", "t")["n"] == len(team.fixture()) == 40
    (team.data / "t/splits.json").unlink()
    for call in (["adjudicate", "t"], ["split", "t", "sealed=20"], ["label", "t", "--from", "rows.jsonl"]):
        assert "says which rows are sealed" in team.refusal(*call, exit=1)


def test_used_rows_are_not_sealed_under_their_retired_name(team, monkeypatch):
    monkeypatch.setenv("WARDEN_RELEASE", "1")
    warden.score(team.file, "predictions.jsonl")
    team.gold("seal", "t", "--refresh")
    assert "used and retired" in team.refusal("seal", "t", "sealed-retired-1", exit=1)


def test_a_row_that_is_sealed_during_a_sitting_leaves_that_log(team):
    terminal = team.terminal("label", "t", "--from", "rows.jsonl", "--annotator", "bo", "--sample", 40)
    terminal.page()
    team.gold("seal", "t", "development")
    terminal.press("1" * 40)
    terminal.finish()
    assert warden.read_gold(team.data / "t/logs/bo.jsonl").n == 20


def test_no_counterexample_is_sought_among_its_rows(team, monkeypatch):
    monkeypatch.setenv("WARDEN_RELEASE", "1")
    with pytest.raises(warden.WardenError, match="would show a row") as refusal:
        warden.invariant(lambda text: "xy"[text.islower()], team.file, under="case")
    assert_hidden(team, refusal.value)


def test_a_split_named_sealed_is_not_scored_before_it_is_sealed(team):
    team.gold("split", "u", "sealed=20", "--from", "rows.jsonl")
    for path in (team.data / "u/sealed.jsonl", "../data/warden/app/u/sealed.jsonl"):
        with pytest.raises(warden.Undecided, match="warden gold seal u sealed"):
            warden.read_gold(path)


def test_the_predictions_copy_of_a_row_is_not_shown_either(team, monkeypatch):
    monkeypatch.setenv("WARDEN_RELEASE", "1")
    team.jsonl("own.jsonl", [{"id": row["signal_id"], "label": "x", "text": row["text"]} for row in team.sealed])
    as_labels = team.call("score", team.file, "own.jsonl", "--predicted-column", "text")
    as_numbers = team.call("sweep", team.file, "own.jsonl", "--grid", "text=0.5")
    assert (as_labels[0], as_numbers[0], "line" in as_numbers[2]) == (2, 1, False)
    assert not any(use["classifier"] for use in seal(team)["current"]["uses"]), "a slip must not spend the seal"
    assert_hidden(team, as_labels, as_numbers)


def test_live_predictions_for_sealed_rows_are_not_saved(team):
    body = """
    def test_live():
        gold = warden.read_gold(os.environ["XDG_DATA_HOME"] + "/warden/app/t/sealed.jsonl")
        warden.classify(lambda _: "x", gold).save("live.jsonl")
    """
    team.plan("01-live", body)
    assert "would show its ids" in detail(team.run("--release"), "test_live")
    assert not (team.root / "live.jsonl").exists()


def test_no_threshold_can_be_tuned_on_it_in_one_grid_or_across_releases(team):
    def scores(shift=0):
        rows = ({"id": f"row-{n:03}", "predicted": truth(n), "confidence": (n + shift) / 100} for n in range(60))
        team.jsonl("scores.jsonl", rows)

    def spent(record):
        return {check["name"] for check in record["checks"] if " was spent " in check["detail"]}

    body = """
    SEALED, CUT = os.environ["XDG_DATA_HOME"] + "/warden/app/t/sealed.jsonl", float(os.environ["CUT"])
    def sweep(*cuts): return warden.sweep(SEALED, "scores.jsonl", {"confidence": cuts}, min_n=1, min_coverage=0.1)
    def score(): return warden.score(SEALED, "scores.jsonl", min_n=1)

    def test_grid(): sweep(0.1, 0.2).coverage.at_least(0.1)
    def test_gate(): sweep(CUT).coverage.at_least(0.1)
    def test_second_gate(): sweep(0.05).coverage.at_least(0.1)
    def test_column(): score().measure("p90[confidence]").at_most(1)
    def test_condition(): score().measure(f"rate[confidence>={CUT}]").at_least(0.1)
    def test_second_condition(): score().measure("rate[confidence>=0.05]").at_least(0.1)
    def test_labels(): score().accuracy.at_least(0.5)
    """
    team.plan("01-release", body)
    scores()
    first = team.run("--release", CUT=0.2)
    assert (outcomes(first)["test_grid"], spent(first)) == ("error", {"test_second_gate"})
    assert list(outcomes(first).values()).count("pass") == 5
    assert outcomes(team.run("--release", CUT=0.2)) == outcomes(first)
    assert spent(team.run("--release", CUT=0.4)) == {"test_gate", "test_second_gate", "test_condition"}
    scores(shift=0.5)
    assert set(outcomes(first)) - spent(team.run("--release", CUT=0.2)) == {"test_grid", "test_labels"}
    assert "confidence>" not in json.dumps(seal(team))


def scores_with_columns(team):
    rows = (
        {"id": f"row-{n:03}", "predicted": truth(n), "p": n / 100, "q": n % 2, "r": 0.5, "sure": n >= 30}
        for n in range(60)
    )
    team.jsonl("scores.jsonl", rows)


SCORING = """
    SEALED, CUTS = os.environ["XDG_DATA_HOME"] + "/warden/app/t/sealed.jsonl", (0.1, 0.25, 0.4)
    def score(**options): return warden.score(SEALED, "scores.jsonl", min_n=1, **options)
    def right(among): return score().rate(".gold == .predicted", among=among)
    def cells(): return [right(f"p>={cut}") for cut in CUTS]
"""


def checks(**lines):
    return "".join(f"    def test_{name}(): {line}\n" for name, line in lines.items())


def test_a_plan_cannot_choose_on_it_and_may_hold_several_bars(team):
    scores_with_columns(team)
    choosing = {
        "best": "max(cells(), key=lambda each: each.value).at_least(0.1)",
        "printed": "print(found := cells()); found[-1].at_least(0.1)",
        "function": "assert max(score().rate(lambda row: row['p'] >= cut).value for cut in CUTS) > 0.1",
        "forms": 'max(map(right, ["sure", "p>0.1"]), key=lambda each: each.low).at_least(0.1)',
        "judged": 'assert "pass" in [score().judge(f"rate[p>={cut}]>=0.1").outcome for cut in CUTS]',
        "fallback": 'score().rate("p>=0.1").value > 2 or score().rate("p>=0.4").at_least(0.1)',
        "columns": 'assert max(score(probability_column=name).auc["y"].value for name in "qr") > 0.5',
        "floor": "assert max([each.at_least(0.1) and each.value for each in cells()]) >= 0.9",
        "again": "[(each.value, each.at_least(0.1)) for each in cells()]; cells()[-1].at_least(0.1)",
        "groups": 'max(score(by="sure").groups.values(), key=lambda it: it.accuracy.value).accuracy.at_least(0.1)',
        "gate": 'print(warden.sweep(SEALED, "scores.jsonl", {"p": 0.1}).pick); right("sure").at_least(0.1)',
    }
    for number, (name, line) in enumerate(choosing.items(), 10):
        team.plan(f"{number}-{name}", SCORING + checks(**{name: line}))
    early = "    BEST = max(cells(), key=lambda each: each.value)\n"
    team.plan("30-early", SCORING + early + checks(skipped="pytest.skip()", early="BEST.at_least(0.1)"))
    honest = """
    def test_tiers():
        print(score().rate("gold=x").value, score().accuracy, score().per_label)
        for cut in CUTS:
            print((share := score().rate(f"p>={cut}")).value)
            share.at_least(0.1)
            assert score().judge(f"count[p>={cut}]>=1")
        print([score().rate(f"p>={cut}").value for cut in CUTS])

    def test_each():
        grouped = score(by=".gold[0]", each=True)
        grouped.rate("p>=0.1").at_least(0.1)
        print([group.rate("p>=0.1") for group in grouped.groups.values()])
        assert grouped.absent == 0
    """
    team.plan("40-honest", SCORING + honest)
    record = team.run("--release")
    refused = [f"test_{name}" for name in [*choosing, "early"]]
    others = {"test_skipped": "pending", "test_tiers": "pass", "test_each": "pass"}
    assert outcomes(record) == dict.fromkeys(refused, "error") | others
    assert all("Choosing by such figures" in detail(record, name) for name in refused)
    seen = {each["name"]: each["value"] for each in record["observations"] if each["plan"] == "40-honest"}
    assert (seen["accuracy"], "rate[p>=0.4]" in seen, "rate[p>=0.1] in .gold[0] x" in seen) == (1, True, True)
    assert any("per_label" in each for each in record["evidence"])
    assert_hidden(team, record)


def test_a_later_release_reads_nothing_new_from_the_predictions_however_it_is_written(team):
    scores_with_columns(team)
    first = {
        "rate": 'right("p>=0.1").at_least(0.1)',
        "share": 'score().rate("p>=0.25").at_least(0.1)',
        "auc": 'score(probability_column="r").auc["y"].at_least(0.1)',
    }
    team.plan("01-release", SCORING + checks(**first))
    assert team.run("--release")["exit"] == 0
    new = {
        "sign": 'right("p>0.39").at_least(0.1)',
        "function": "right(lambda row: row.p >= 0.4).at_least(0.1)",
        "column": 'right("sure").at_least(0.1)',
        "id": 'right(lambda row: row.id >= "row-040").at_least(0.1)',
        "groups": 'score(by=".p >= 0.4").groups["true"].accuracy.at_least(0.1)',
        "moved": 'right("p>=0.25").at_least(0.1)',
        "model": 'score(probability_column="q").auc["y"].at_least(0.1)',
    }
    allowed = first | {
        "respelt": 'right("p>0.095").at_least(0.2)',
        "gold": 'right(lambda row: row.gold == "x").at_least(0.1)',
        "labels": "score().macro_f1.at_least(0.1)",
    }
    team.plan("01-release", SCORING + checks(**new, **allowed))
    for later in (team.run("--release"), team.run("--release")):  # a refused read earns no place in the log
        assert outcomes(later) == {f"test_{name}": "fail" if name in new else "pass" for name in new | allowed}
        assert all("spent by its first release" in detail(later, f"test_{name}") for name in new)
    assert 'did not read the results of "p>0.39"' in detail(later, "test_sign")


def test_candidates_that_all_meet_easy_bars_keep_those_bars(team):
    scores_with_columns(team)
    floors = {"floors": "[each.at_least(0) for each in cells()]", "alone": 'score().rate("sure").at_least(0.1)'}
    floors["unrelated"] = 'score().rate("r>0").at_least(0.1)'
    team.plan("01-release", SCORING + checks(**floors))
    assert team.run("--release")["exit"] == 0
    team.plan("01-release", SCORING + checks(**floors, raised="cells()[-1].at_least(0.9)"))
    team.plan("02-respelt", SCORING + checks(respelt='right("p>0.395").at_least(0.9)'))
    team.plan("03-single", SCORING + checks(single='score().rate("sure").at_least(0.2)'))
    for later in (team.run("--release"), team.run("--release", "-n", 2)):
        assert [name for name, outcome in outcomes(later).items() if outcome != "pass"] == [
            "test_raised",
            "test_respelt",
        ]
        assert "each keeps the one bar that it had first" in detail(later, "test_respelt")


def test_a_later_release_cannot_keep_only_the_candidate_that_met_the_bar(team):
    scores_with_columns(team)
    kept = {"low": 'score().rate("p>=0.1").at_least(0.5)', "other": 'score().rate("r>0").at_least(0.5)'}
    team.plan("01-release", SCORING + checks(high='score().rate("p>=0.5").at_least(0.5)', **kept))
    for _ in range(2):
        assert outcomes(team.run("--release")) == {"test_high": "fail", "test_low": "pass", "test_other": "pass"}
    team.plan("01-release", SCORING + checks(**kept))
    assert outcomes(later := team.run("--release")) == {"test_low": "fail", "test_other": "pass"}
    assert "missed the same bar" in detail(later, "test_low")


def test_the_best_of_several_candidates_takes_no_second_bar_in_a_later_check(team):
    scores_with_columns(team)
    floors = "SEEN.extend((each.value, each.at_least(0)) for each in cells())"
    team.plan("01-release", f"{SCORING}    SEEN = []\n" + checks(floors=floors, best="cells()[-1].at_least(0.9)"))
    assert outcomes(team.run("--release")) == {"test_floors": "pass", "test_best": "fail"}


def test_shards_share_the_first_release_and_a_plan_gets_no_second_turn(team):
    scores_with_columns(team)
    team.plan("01-one", SCORING + checks(one='right("p>=0.1").at_least(0.1)'))
    team.plan("02-two", SCORING + checks(two='right("p>=" + os.environ["CUT"]).at_least(0.1)'))
    shards = [outcomes(team.run("--release", "--shard", f"{number}/2", CUT=0.25)) for number in (1, 2)]
    assert [list(each.values()) for each in shards] == [["pass"], ["pass"]]
    assert team.run("--release", "-n", 2, CUT=0.25)["exit"] == 0
    assert outcomes(team.run("--release", CUT=0.4)) == {"test_one": "pass", "test_two": "fail"}


@pytest.mark.parametrize("has_releases", [False, True])
def test_an_older_seal_allows_what_it_allowed_and_then_closes(team, monkeypatch, has_releases):
    def release(name, among):
        monkeypatch.setenv("WARDEN_RELEASE_ID", name)
        return warden.score(team.file, "scores.jsonl").rate("gold=x", among=among)

    scores_with_columns(team)
    monkeypatch.setenv("WARDEN_RELEASE", "1")
    release("first", "p>=0.1")
    stored = seal(team)
    kept = ("at", "question", "classifier", "release")[: 4 if has_releases else 3]
    uses = [{key: use[key] for key in kept} for use in stored["current"]["uses"] if not use["among"]]
    stored["current"]["uses"] = uses if has_releases else uses[:1]  # the oldest logged only the labels
    (team.root / "seals/t/sealed.json").write_text(json.dumps(stored))
    release("second", "p>=0.1")
    with pytest.raises(warden.Failed, match="spent by its first release"):
        release("third", "p>0.39")


def test_the_command_may_hold_several_thresholds_to_bars_and_shows_none_without(team, monkeypatch):
    monkeypatch.setenv("WARDEN_RELEASE", "1")
    scores_with_columns(team)
    call = ["score", team.file, "scores.jsonl", "--min-n", 1, "--bar", "count[p>=0.1]>=1"]
    assert team.call(*call, "--bar", "count[p>=0.4]>=1")[0] == 0
    code, printed, said = team.call(*call, "--measure", "count[p>=0.4]")
    assert (code, printed, "there is no bar on count[p>=0.4]" in said) == (2, "", True)
