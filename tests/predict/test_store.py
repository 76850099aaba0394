"""Stored replies: what is reused, and what survives."""

import dataclasses
import functools
import os
import signal
import subprocess
import sys
import time
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

import warden
from tests.predict.rows import column, failures, gold, right
from tests.support import REPOSITORY, clean_environment, strict_json
from warden.config.redaction import keep_secret
from warden.outcomes import UsageError, WardenError


def reused(function=right, rows=None, **options):
    return warden.classify(function, rows or gold(), **options).live_run.reused


def stored(tmp_path):
    [path] = tmp_path.rglob("answers/*.jsonl")
    return path


def test_nothing_is_stored_without_a_version_or_a_watched_file(tmp_path):
    assert (reused(), reused(), list(tmp_path.iterdir())) == (0, 0, [])


def test_reuse_takes_the_same_version_and_input():
    assert [reused(version=version) for version in ("1", "1", "2", "1")] == [0, 6, 0, 6]
    edited = [*gold(5), {"id": "r5", "gold": "y", "text": "y, edited"}]
    assert column(warden.classify(right, edited, version="1"), "reused") == [True] * 5 + [False]
    assert reused(version="1", repeats=3) == 6


def test_reuse_takes_the_same_watched_files(tmp_path):
    (prompts := tmp_path / "prompts").mkdir()
    counts = []
    for name, text in [("a", "one"), ("a", "one"), ("a", "two"), ("b", ""), ("b", "")]:
        (prompts / name).write_text(text)
        counts.append(reused(watch=prompts))
    assert counts == [0, 6, 0, 0, 6]


class Constant:
    def __init__(self, label):
        self.label = label

    def __call__(self, _):
        return self.label


class Private:
    def __init__(self, label):
        self._config = SimpleNamespace(models=[Slotted(label)], api_key=str(time.time_ns()))

    def __call__(self, _):
        return self._config.models[0].label


@dataclasses.dataclass(slots=True)
class Slotted:
    label: str


def bound(read, value):
    return functools.partial(lambda _, given: read(given), given=value)


@pytest.mark.parametrize(
    "make",
    [
        lambda label: {"x": lambda _: "x", "y": lambda _: "y"}[label],
        lambda label: lambda _: label,
        lambda label: functools.partial(lambda _, give: give, give=label),
        Constant,
        lambda label: Constant(label).__call__,
        lambda label: functools.cache(Constant(label)),
        Private,
        lambda label: bound(lambda given: given["model"], {"model": label}),
        lambda label: bound(min, {label, "z"}),
        lambda label: bound(str, Path(label)),
        lambda label: bound(lambda given: "xy"[given[0]], np.array(["xy".index(label)])),
    ],
)
def test_two_classifiers_of_one_name_and_version_share_no_answers(make):
    for label in "xy":
        assert column(warden.classify(make(label), gold(2), version="1"), "predicted") == [label] * 2
    assert reused(make("x"), gold(2), version="1") == 2


def test_two_scripts_share_no_answers_and_each_resumes(tmp_path):
    for name, label, wanted in [("a", "x", "x False"), ("b", "y", "y False"), ("a", "x", "x True")]:
        (script := tmp_path / f"{name}.py").write_text(f"""if True:
            import functools, logging, os, threading, urllib3, warden
            def ask(text, held): return {label!r}
            held = [logging.getLogger("a"), threading.Lock(), urllib3.PoolManager(), os.environ, set("abcdef")]
            row = warden.classify(functools.partial(ask, held=held), {gold(2)}, version="1").rows[0]
            print(row["predicted"], row["reused"], end="")
        """)
        environment = clean_environment(STARTED=time.time(), PYTHONPATH=REPOSITORY, HOME=tmp_path)
        assert subprocess.check_output([sys.executable, script], env=environment, text=True) == wanted


def test_a_new_key_keeps_the_answers_and_any_other_setting_does_not(serve):
    url = serve(lambda _, body: body["text"][0]).url
    script = "import json\nwhile True: print(json.dumps(json.loads(input()) | {'label': 'x'}))"
    for make in (
        lambda key, other: warden.Endpoint(f"{url}/?key={key}&code={other}"),
        lambda key, other: warden.Endpoint(url, headers={"Authorization": key, "X-Model-Key": other}),
        lambda key, other: warden.Program([sys.executable, "-c", script, "--api-key", key, f"--model={other}"]),
        lambda key, other: warden.Program([sys.executable, "-c", script], env={"A_API_KEY": key, "MODEL": other}),
    ):
        settings = [("A1" * 10, "de"), ("B2" * 10, "de"), ("B2" * 10, "fr")]
        assert [reused(make(*each), gold(2), version="1") for each in settings] == [0, 2, 0]


FAULTS = {}


def provider(text):
    """Gives or raises what FAULTS has for a row's number."""
    given = FAULTS.get(int(text[2:]), text[0])
    if isinstance(given, type):
        raise given
    return given


def on_a_bad_day(faults, **options):
    FAULTS.update(faults)
    try:
        return warden.classify(provider, gold(), cache_key="1", **options)
    finally:
        FAULTS.clear()


@pytest.mark.parametrize("fault", [OSError, {"error": "busy"}, "unsure"])
@pytest.mark.parametrize("row", [1, 5])
def test_running_again_does_not_wear_failures_away(fault, row):
    first, second = on_a_bad_day({row: fault}), on_a_bad_day({})
    assert failures(second) == failures(first) != [None] * 6


@pytest.mark.parametrize("fault", [OSError, {"error": "out of credit"}, {"status": "loading"}])
def test_the_failures_of_an_outage_are_asked_again(fault):
    outage = dict.fromkeys(range(2, 6), fault)
    with pytest.raises(KeyboardInterrupt):
        on_a_bad_day(outage | {4: KeyboardInterrupt})
    assert on_a_bad_day(outage | {2: "x"}, stop_after=2).live_run.stopped
    assert on_a_bad_day(outage).live_run.made == 3  # to the end, but with no answer of its own
    made = on_a_bad_day({})
    assert (failures(made), column(made, "reused")) == ([None] * 6, [True] * 3 + [False] * 3)


def test_replies_that_were_read_wrongly_are_not_paid_for_again():
    answers = {row: {"intent": "x"} for row in range(6)}
    assert on_a_bad_day(answers, stop_after=4).live_run.stopped
    assert on_a_bad_day(answers, fields={"label": "intent"}).live_run.reused == 4


def test_a_key_in_the_environment_of_a_script_is_not_stored(tmp_path, monkeypatch):
    monkeypatch.setenv("ACME_API_KEY", "maple-Otter-41")
    made = on_a_bad_day({1: {"error": "no such key: maple-Otter-41"}})
    assert "no such key: [redacted]" in made.live_run.first_error
    assert "maple" not in stored(tmp_path).read_text()


def test_an_answer_that_was_masked_is_asked_again_and_not_scored_with_its_mask(tmp_path):
    key = "sk_live_" + "a1B2" * 5

    def reply(text):
        return {"label": "x", "reply": f"Use {key}" if text.startswith("x") else "A [redacted] name"}

    rows = [{"id": label, "gold": label, "text": label} for label in "xy"]
    first, second = (warden.classify(reply, rows, version="1") for _ in range(2))
    assert (column(second, "answer"), column(second, "reused")) == (column(first, "answer"), [False, True])
    assert "held a secret" in second.live_run.asked_again
    assert key not in stored(tmp_path).read_text()


def test_earlier_answers_that_a_command_may_have_made_are_reused_only_by_their_key(tmp_path, monkeypatch):
    (tmp_path / "shop").mkdir()
    monkeypatch.chdir(tmp_path / "shop")

    def forking(text):
        os.waitpid(os.fork() or os._exit(0), 0)
        return right(text)

    assert [reused(forking, version="1") for _ in range(2)] == [0, 6]
    path = stored(tmp_path)
    path.write_text(path.read_text().replace(',"notes_commands":true', ""))
    unasked = warden.classify(forking, gold(), version="1", max_calls=0).live_run
    assert (unasked.reused, f'cache_key="{path.stem[-24:]}"' in unasked.asked_again) == (0, True)
    assert reused(forking, cache_key=path.stem[-24:]) == 6
    assert [reused(forking, version="1") for _ in range(2)] == [0, 6]


def test_stored_replies_answer_to_the_time_limit_of_today():
    def slow(text):
        time.sleep(0.5 * (text == "y 1"))
        return text[0]

    seen = [warden.classify(slow, gold(2), version="1", timeout=limit).rows[1] for limit in (0.2, 0.2, 30, 0.3)]
    assert failures(seen) == ["timeout", "timeout", None, "timeout"]
    assert column(seen, "reused") == [False, True, False, True]


def test_kill_9_and_a_torn_line_lose_no_answer(tmp_path):
    script = """if True:
        import os, sys, warden
        from tests.predict.rows import gold
        def paid(text):
            if text == "x 40" and sys.argv[1:]: os.kill(os.getpid(), 9)
            return text[0]
        made = warden.classify(paid, gold(60), version="1")
        print(made.live_run.reused, made.live_run.made, made.live_run.failures)
    """

    def run(*arguments):
        command = [sys.executable, "-c", script, *arguments]
        return subprocess.run(command, cwd=REPOSITORY, env=clean_environment(), capture_output=True, text=True)

    assert run("die").returncode == -signal.SIGKILL
    path = stored(tmp_path)
    before = path.read_bytes()
    with path.open("ab") as file:
        file.write(b'{"format":1,"key":"ab\xc3')
    assert [run().stdout, run().stdout] == ["40 20 {}\n", "60 0 {}\n"]
    assert path.read_bytes().startswith(before)


def test_two_runs_at_once_pay_once():
    script = """if True:
        import time, warden
        from tests.predict.rows import gold
        print(warden.classify(lambda text: time.sleep(0.1) or text[0], gold(), version="1").live_run.made)
    """
    options = {"cwd": REPOSITORY, "env": clean_environment(), "stdout": subprocess.PIPE}
    runs = [subprocess.Popen([sys.executable, "-c", script], **options) for _ in range(2)]
    assert sorted(int(run.communicate(timeout=60)[0]) for run in runs) == [0, 6]


def test_a_full_disk_stops_the_spending():
    script = """if True:
        import resource, warden
        from tests.predict.rows import gold
        resource.setrlimit(resource.RLIMIT_FSIZE, (500, 500))
        asked = []
        try: warden.classify(lambda text: asked.append(text) or text[0], gold(500), version="1", concurrency=2)
        except warden.WardenError as error: print(len(asked), error)
    """
    command = [sys.executable, "-Bc", script]
    done = subprocess.run(command, cwd=REPOSITORY, env=clean_environment(), capture_output=True, text=True, timeout=20)
    asked, said = done.stdout.split(" ", 1)
    assert int(asked) < 12
    assert said.startswith("Can't write")


def test_an_interrupt_reaches_the_caller_and_keeps_what_was_paid_for():
    with pytest.raises(KeyboardInterrupt):
        on_a_bad_day({3: KeyboardInterrupt})
    assert on_a_bad_day({}).live_run.reused == 3


def test_the_store_is_private_and_hidden_from_git(tmp_path):
    subprocess.run(["git", "init", "-q", tmp_path], check=True)
    reused(version="1", store=tmp_path / "answers")
    path = stored(tmp_path)
    assert (path.stat().st_mode & 0o777, path.parent.stat().st_mode & 0o777) == (0o600, 0o700)
    assert subprocess.run(["git", "status", "--porcelain"], cwd=tmp_path, capture_output=True).stdout == b""
    assert "x 0" not in path.read_text()


def test_the_first_format_is_read_and_a_later_one_refused(tmp_path):
    line = '{"format":1,"key":"33b85eb22a844f58fc6f6ed2d9ce8a1a-0","reply":{"answer":"x","ms":12.5,"attempts":2}}\n'
    (path := tmp_path / "tests-predict-rows-right-4e595c2c33edbef64267cb2e.jsonl").write_text(line)
    made = warden.classify(right, gold(1), version="1", store=tmp_path)
    assert made.live_run.reused == 0  # nothing in the file says which code made it
    assert 'cache_key="4e595c2c33edbef64267cb2e" reuses' in made.live_run.said

    vouched = {"cache_key": "4e595c2c33edbef64267cb2e", "store": tmp_path}
    assert column(warden.classify(right, gold(1), **vouched), "latency_ms") == [12.5]
    with pytest.raises(UsageError, match="Leave out version"):
        reused(version="2", **vouched)
    path.write_text(line.replace('"answer":"x"', '"failure":"error","error":"HTTP 429: slow down"'))
    assert failures(warden.classify(right, gold(1), **vouched)) == [None]
    path.write_text('{"format":2}\n')
    with pytest.raises(WardenError, match="line 1: a newer Warden"):
        reused(**vouched)


def test_a_label_that_is_also_a_secret_still_scores(tmp_path):
    keep_secret("x")
    for _ in range(2):
        made = warden.classify(right, gold(), version="1")
        assert warden.score(gold(), made.save(tmp_path / "p.jsonl")).accuracy.value == 1


def test_saving_is_private_and_spares_the_gold(tmp_path):
    (path := tmp_path / "gold.jsonl").write_text('{"id": 1, "gold": "x", "text": "x"}\n')
    (tmp_path / "other.jsonl").write_text(path.read_text())
    made = warden.classify(right, path)
    made.save(tmp_path / "out/p.jsonl")
    assert made.save(tmp_path / "out/p.jsonl").stat().st_mode & 0o777 == 0o600
    assert [strict_json((tmp_path / "out/p.jsonl").read_text())] == made.rows
    for name, said in (("gold.jsonl", "is the gold"), ("p.csv", "JSON Lines"), ("other.jsonl", "something other")):
        with pytest.raises(UsageError, match=said):
            made.save(tmp_path / name)


def test_watching_the_whole_project_leaves_out_only_what_a_run_writes(project):
    body = """
    def test_live():
        rows = [{"id": 1, "gold": "x", "text": "x"}]
        made = warden.classify(str, rows, watch=".", store="answers")
        assert made.live_run.reused == int(os.environ["REUSED"])
    """
    project.plan("01-live", body)
    assert [project.run(REUSED=count)["exit"] for count in (0, 1)] == [0, 0]
    for folder in ("runs", "answers"):
        (project.root / folder / "best.pt").write_text("weights")
        assert project.run(REUSED=0)["exit"] == 0
