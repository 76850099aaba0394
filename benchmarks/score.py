"""`warden score` beside the script that an engineer would write, as whole processes, on synthetic rows.

    python benchmarks/score.py [--rows 1000 1000000] [--formats jsonl csv] [--labels 20] [--repeats 3]

Rows have one or two labels, and the predictions come in another order than the gold. Each time is the best of
the repeats, which alternate between the two. The run stops if their answers differ.
"""

import argparse
import json
import math
import multiprocessing
import os
import random
import subprocess
import sys
import tempfile
import time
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


class Timing(NamedTuple):
    seconds: float
    cpu_seconds: float
    megabytes: float
    answers: tuple[float, ...]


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
    answers = tuple(metrics[name]["value"] for name in ("macro_f1", "min_recall"))
    return Timing(seconds, usage.ru_utime + usage.ru_stime, megabytes, answers)


def compare(folder: Path, rows: int, suffix: str, label_count: int, repeats: int) -> tuple[Timing, Timing]:
    paths = [folder / f"{name}.{suffix}" for name in ("gold", "predictions")]
    # In a process of its own: a child's peak memory starts from its parent's.
    writer = multiprocessing.Process(target=write_rows, args=(*paths, rows, label_count))
    writer.start()
    writer.join()
    script = [sys.executable, "-c", SCRIPT, *map(str, paths)]
    warden = [sys.executable, "-m", "warden", "score", *map(str, paths), "--json", "--separator", "|"]
    warden += ["--bar", "macro_f1>=0.5", "--bar", "min_recall>=0.5", "--min-n", "500"]
    pairs = [(timed(script), timed(warden)) for _ in range(repeats)]
    for theirs, ours in pairs:
        if not all(map(math.isclose, theirs.answers, ours.answers)):
            sys.exit(f"The answers differ: {theirs.answers} from the script, {ours.answers} from Warden")
    return min(theirs for theirs, _ in pairs), min(ours for _, ours in pairs)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--rows", type=int, nargs="+", default=[1_000, 1_000_000])
    parser.add_argument("--formats", nargs="+", choices=["jsonl", "csv"], default=["jsonl", "csv"])
    parser.add_argument("--labels", type=int, default=20)
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()
    print("| Rows | Format | Script | Warden | Times as fast | By CPU time | Share of the memory |")
    print("|---|---|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        for rows in options.rows:
            for suffix in options.formats:
                theirs, ours = compare(Path(folder), rows, suffix, options.labels, options.repeats)
                cells = [
                    f"{rows:,}",
                    suffix,
                    *(f"{side.seconds:.2f} s, {side.megabytes:.0f} MB" for side in (theirs, ours)),
                    f"{theirs.seconds / ours.seconds:.1f}",
                    f"{theirs.cpu_seconds / ours.cpu_seconds:.1f}",
                    f"{ours.megabytes / theirs.megabytes:.2f}",
                ]
                print(f"| {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
