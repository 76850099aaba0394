"""Stored replies: what is reused, and what survives."""

import functools
import signal
import subprocess
import sys
import time

import pytest

import warden
from tests.predict.rows import column, failures, gold, right
from tests.support import REPOSITORY, clean_environment, strict_json
from warden.config.redaction import keep_secret
from warden.outcomes import WardenError, WrongCall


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


@pytest.mark.parametrize(
    "make",
    [
        lambda label: {"x": lambda _: "x", "y": lambda _: "y"}[label],
        lambda label: lambda _: label,
        lambda label: functools.partial(lambda _, give: give, give=label),
        Constant,
        lambda label: Constant(label).__call__,
    ],
)
def test_two_classifiers_of_one_name_and_version_share_no_answers(make):
    for label in "xy":
        assert column(warden.classify(make(label), gold(2), version="1"), "predicted") == [label] * 2
    assert reused(make("x"), gold(2), version="1") == 2


def test_running_again_does_not_wear_failures_away():
    faults = {"y 1"}

    def flaky(text):
        return faults.remove(text) or 1 / 0 if text in faults else text[0]

    for _ in range(2):
        assert failures(warden.classify(flaky, gold(3), version="1")) == [None, "error", None]


def test_a_run_with_no_answer_at_all_is_asked_again():
    key = []
    for wanted in (["error"] * 2, [None] * 2):
        assert failures(warden.classify(lambda text: text[key[0]], gold(2), version="1")) == wanted
        key.append(0)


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
    with path.open("ab") as file:
        file.write(b'{"format":1,"key":"ab\xc3')
    before = path.read_bytes()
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
    assert said.startswith("Can't store an answer")


def test_an_interrupt_reaches_the_caller_and_keeps_what_was_paid_for():
    presses = [KeyboardInterrupt]

    def paid(text):
        if text == "y 3" and presses:
            raise presses.pop()
        return text[0]

    with pytest.raises(KeyboardInterrupt):
        warden.classify(paid, gold(), version="1")
    assert reused(paid, version="1") == 3


def test_the_store_is_private_and_hidden_from_git(tmp_path):
    subprocess.run(["git", "init", "-q", tmp_path], check=True)
    reused(version="1", store=tmp_path / "answers")
    path = stored(tmp_path)
    assert (path.stat().st_mode & 0o777, path.parent.stat().st_mode & 0o777) == (0o600, 0o700)
    assert subprocess.run(["git", "status", "--porcelain"], cwd=tmp_path, capture_output=True).stdout == b""
    assert "x 0" not in path.read_text()


def test_the_first_format_is_read_and_a_later_one_refused(tmp_path):
    reused(rows=gold(1), version="1")
    path = stored(tmp_path)
    key = strict_json(path.read_text())["key"]
    # Were either to change, users would pay again for all that they have stored.
    assert (path.name, key) == (
        "tests-predict-rows-right-4e595c2c33edbef64267cb2e.jsonl",
        "33b85eb22a844f58fc6f6ed2d9ce8a1a-0",
    )
    path.write_text(f'{{"format":1,"key":"{key}","reply":{{"answer":"x","ms":12.5,"attempts":2}}}}\n')
    assert column(warden.classify(right, gold(1), version="1"), "latency_ms") == [12.5]
    path.write_text('{"format":2}\n')
    with pytest.raises(WardenError, match="line 1: a newer Warden"):
        reused(version="1")


def test_a_label_that_is_also_a_secret_still_scores(tmp_path):
    keep_secret("x")
    for _ in range(2):
        made = warden.classify(right, gold(), version="1")
        assert warden.score(gold(), made.save(tmp_path / "p.jsonl")).accuracy.value == 1


def test_saving_is_private_and_spares_the_gold(tmp_path):
    (path := tmp_path / "gold.jsonl").write_text('{"id": 1, "gold": "x", "text": "x"}\n')
    made = warden.classify(right, path)
    assert made.save(tmp_path / "out/p.jsonl").stat().st_mode & 0o777 == 0o600
    assert [strict_json((tmp_path / "out/p.jsonl").read_text())] == made.rows
    for name, said in (("gold.jsonl", "is the gold"), ("p.csv", "JSON Lines")):
        with pytest.raises(WrongCall, match=said):
            made.save(tmp_path / name)
