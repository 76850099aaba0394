"""`warden score` beside the script that an engineer would write, as whole processes, on synthetic rows.

    python benchmarks/score.py [--rows 1000 1000000] [--formats jsonl csv] [--labels 20] [--repeats 3]
    python benchmarks/score.py --features [--rows 1000 1000000]

Rows have one or two labels, and the predictions come in another order than the gold. Each time is the best of
the repeats, which alternate between the two. The run stops if their answers differ.

--features times clusters, a baseline, rates and agreement, each beside a script that gives the value and no bounds.
"""

import argparse
import contextlib
import json
import math
import multiprocessing
import os
import random
import shlex
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

SCRIPT = """
import csv, json, sys
from sklearn.metrics import precision_recall_fscore_support
from sklearn.preprocessing import MultiLabelBinarizer

def read(path, column):
    with open(path, newline="") as file:
        if path.endswith(".csv"):
            return {row["signal_id"]: row[column].split("|") for row in csv.DictReader(file)}
        return {row["signal_id"]: row[column] for row in map(json.loads, file)}

gold, predictions = read(sys.argv[1], "gold"), read(sys.argv[2], "labels")
wanted, given = list(gold.values()), [predictions.get(id, []) for id in gold]
binarizer = MultiLabelBinarizer(sparse_output=True).fit(wanted + given)
_, recall, f1, support = precision_recall_fscore_support(
    binarizer.transform(wanted), binarizer.transform(given), zero_division=0
)
print(json.dumps({"metrics": {"macro_f1": {"value": f1.mean()}, "min_recall": {"value": recall[support > 0].min()}}}))
"""


_ROWS = """
import json, sys
def read(path):
    return {row["signal_id"]: row for row in map(json.loads, open(path))}
def answer(name, value):
    print(json.dumps({"metrics": {name: {"value": float(value)}}}))
gold = read(sys.argv[1])
"""
_MACRO_F1 = """
from sklearn.metrics import f1_score
from sklearn.preprocessing import MultiLabelBinarizer
wanted = [row["gold"] for row in gold.values()]
binarizer = MultiLabelBinarizer(sparse_output=True).fit(wanted)
truth = binarizer.transform(wanted)
def macro_f1(path):
    rows = read(path)
    return f1_score(truth, binarizer.transform([rows[id]["labels"] for id in gold]), average="macro")
"""
_KAPPA = """
from sklearn.metrics import cohen_kappa_score
from sklearn.preprocessing import MultiLabelBinarizer
binarizer = MultiLabelBinarizer().fit(row["gold"] for row in gold.values())
a, b = (binarizer.transform([row[who] for row in gold.values()]) for who in "ab")
answer("kappa", min(map(cohen_kappa_score, a.T, b.T)))
"""
_RATE = "rate[gold=domain-0 among predicted=domain-1]"
_RATES = f"""
import numpy, scipy.stats
new = read(sys.argv[2])
hits = ["domain-0" in gold[id]["gold"] for id in gold if "domain-1" in new[id]["labels"]]
scipy.stats.binomtest(sum(hits), len(hits)).proportion_ci(0.9)
numpy.percentile([new[id]["latency"] for id in gold], 90)
answer({_RATE!r}, sum(hits) / len(hits))
"""
# For each: the rest of the script, and Warden's arguments.
FEATURES = {
    "--cluster": (_MACRO_F1 + 'answer("macro_f1", macro_f1(sys.argv[2]))', "score gold new --cluster chat"),
    "--baseline": (
        _MACRO_F1 + 'answer("delta_macro_f1", macro_f1(sys.argv[2]) - macro_f1(sys.argv[3]))',
        "score gold new --baseline old --bar delta_macro_f1>=-0.5",
    ),
    "a rate and p90": (_RATES, f"score gold new --bar '{_RATE}<=0.9' --bar p90[latency]<=2000"),
    "agree": (_KAPPA, "agree gold --bar kappa>=0.1"),
}


class Timing(NamedTuple):
    seconds: float
    cpu_seconds: float
    megabytes: float
    answers: dict[str, float]


def write_rows(gold_path: Path, predictions_path: Path, rows: int, label_count: int) -> None:
    chance = random.Random(rows)
    labels = [f"domain-{number}" for number in range(label_count)]

    def some_labels() -> list[str]:
        return chance.sample(labels, chance.choice((1, 1, 2)))

    gold = [(f"sig-{number:08d}", some_labels()) for number in range(rows)]
    predictions = [(id, wanted if chance.random() < 0.9 else some_labels()) for id, wanted in gold]
    chance.shuffle(predictions)
    for path, column, pairs in ((gold_path, "gold", gold), (predictions_path, "labels", predictions)):
        with path.open("w") as file:
            if path.suffix == ".csv":
                file.write(f"signal_id,{column}\n")
                file.writelines(f"{id},{'|'.join(given)}\n" for id, given in pairs)
            else:
                file.writelines(json.dumps({"signal_id": id, column: given}) + "\n" for id, given in pairs)


def write_wide_rows(folder: Path, rows: int, label_count: int) -> None:
    """Gold with two annotators and conversations of five rows; new and old predictions, with latencies."""
    chance = random.Random(rows)
    labels = [f"domain-{number}" for number in range(label_count)]

    def like(wanted: list[str] | None) -> list[str]:
        return wanted if wanted and chance.random() < 0.9 else chance.sample(labels, chance.choice((1, 1, 2)))

    gold = [(f"sig-{number:08d}", like(None), f"chat-{number // 5}") for number in range(rows)]
    with (folder / "gold").open("w") as file:
        for id, x, chat in gold:
            print(json.dumps({"signal_id": id, "gold": x, "a": like(x), "b": like(x), "chat": chat}), file=file)
    for name in ("new", "old"):
        with (folder / name).open("w") as file:
            for id, x, _ in chance.sample(gold, rows):
                latency = round(chance.lognormvariate(5, 1), 2)
                print(json.dumps({"signal_id": id, "labels": like(x), "latency": latency}), file=file)


def timed(command: list[str]) -> Timing:
    start = time.perf_counter()
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        output = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    seconds = time.perf_counter() - start
    if status:
        sys.exit(f"{command[:4]} ended with status {status}")
    metrics = json.loads(output)["metrics"]
    megabytes = usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
    answers = {name: figure["value"] for name, figure in metrics.items()}
    return Timing(seconds, usage.ru_utime + usage.ru_stime, megabytes, answers)


def compare(folder: Path, rows: int, suffix: str, label_count: int, repeats: int) -> tuple[Timing, Timing]:
    paths = [folder / f"{name}.{suffix}" for name in ("gold", "predictions")]
    apart(write_rows, *paths, rows, label_count)
    script = [sys.executable, "-c", SCRIPT, *map(str, paths)]
    warden = [sys.executable, "-m", "warden", "score", *map(str, paths), "--json", "--separator", "|"]
    warden += ["--bar", "macro_f1>=0.5", "--bar", "min_recall>=0.5", "--min-n", "500"]
    return race(script, warden, repeats)


def apart(write: Callable[..., None], *args: object) -> None:
    """In a process of its own: a child's peak memory starts from its parent's."""
    writer = multiprocessing.Process(target=write, args=args)
    writer.start()
    writer.join()


def race(script: list[str], warden: list[str], repeats: int) -> tuple[Timing, Timing]:
    pairs = [(timed(script), timed(warden)) for _ in range(repeats)]
    for theirs, ours in pairs:
        if not all(math.isclose(value, ours.answers[name], abs_tol=1e-12) for name, value in theirs.answers.items()):
            sys.exit(f"The answers differ: {theirs.answers} from the script, {ours.answers} from Warden")
    return min(theirs for theirs, _ in pairs), min(ours for _, ours in pairs)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--rows", type=int, nargs="+", default=[1_000, 1_000_000])
    parser.add_argument("--formats", nargs="+", choices=["jsonl", "csv"], default=["jsonl", "csv"])
    parser.add_argument("--labels", type=int, default=20)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--features", action="store_true")
    options = parser.parse_args()
    second = "Work" if options.features else "Format"
    print(f"| Rows | {second} | Script | Warden | Times as fast | By CPU time | Share of the memory |")
    print("|---|---|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        for rows in options.rows:
            if not options.features:
                for suffix in options.formats:
                    show(rows, suffix, *compare(Path(folder), rows, suffix, options.labels, options.repeats))
                continue
            apart(write_wide_rows, Path(folder), rows, options.labels)
            for work, (rest, arguments) in FEATURES.items():
                script = [sys.executable, "-c", _ROWS + rest, "gold", "new", "old"]
                warden = [sys.executable, "-m", "warden", *shlex.split(arguments), "--json"]
                show(rows, work, *race(script, warden, options.repeats))


def show(rows: int, work: str, theirs: Timing, ours: Timing) -> None:
    cells = [
        f"{rows:,}",
        work,
        *(f"{side.seconds:.2f} s, {side.megabytes:.0f} MB" for side in (theirs, ours)),
        f"{theirs.seconds / ours.seconds:.1f}",
        f"{theirs.cpu_seconds / ours.cpu_seconds:.1f}",
        f"{ours.megabytes / theirs.megabytes:.2f}",
    ]
    print(f"| {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
