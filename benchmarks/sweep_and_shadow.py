"""`warden sweep` and `warden shadow` beside the scripts that an engineer would write, on synthetic JSON Lines.

    python benchmarks/sweep_and_shadow.py [--rows 1000 1000000] [--repeats 3]

Each time is the best of the repeats, which alternate between the two. The run stops if their answers differ.
The scripts give no bounds and no cross-validation.
"""

import argparse
import contextlib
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

READ = """
import json, random
def read(name):
    return {row["id"]: row for row in map(json.loads, open(name + ".jsonl"))}
"""
SWEEP = """
import numpy as np
from sklearn.metrics import classification_report
gold, scores = read("gold"), read("new")
truth = np.array([row["gold"] for row in gold.values()])
given, cosine, margin = (np.array([scores[id][key] for id in gold]) for key in ("label", "cosine", "margin"))
right = truth == given
gates = [(cosine >= c) & (margin >= m) for c in (.5, .6, .65, .7, .75, .8) for m in (.02, .05, .08, .12, .2)]
pick = max((gate for gate in gates if gate.mean() >= 0.5), key=lambda gate: (right[gate].mean(), gate.sum()))
classification_report(truth[pick], given[pick], zero_division=0)
print(json.dumps({"pick": {"accuracy": right[pick].mean()}}))
"""
QUEUE = """
old, new = read("old"), read("new")
differing = [id for id in old if old[id]["label"] != new[id]["label"]]
agreed = sorted(id for id in old if old[id]["label"] == new[id]["label"])
weights = dict.fromkeys(differing, 1) | dict.fromkeys(random.Random(0).sample(agreed, len(agreed) // 10), 10)
with open("by-script.jsonl", "w") as file:
    for id, weight in weights.items():
        row = {"id": id, "text": old[id]["text"], "old": old[id]["label"], "new": new[id]["label"], "weight": weight}
        file.write(json.dumps(row) + "\\n")
print(json.dumps({"disagreements": len(differing)}))
"""
SCORE = """
from sklearn.metrics import accuracy_score, classification_report
rows = read("graded").values()
truth, old, new, weights = ([row[key] for row in rows] for key in ("gold", "old", "new", "weight"))
for side in old, new:
    classification_report(truth, side, sample_weight=weights, zero_division=0)
print(json.dumps({"metrics": {"accuracy": {"value": accuracy_score(truth, new, sample_weight=weights)}}}))
"""
# Warden's arguments, the script, and where both have the answer.
JOBS = [
    ("sweep gold.jsonl new.jsonl", SWEEP, ["pick", "accuracy"]),
    ("shadow queue old.jsonl new.jsonl --to queue.jsonl", QUEUE, ["disagreements"]),
    ("shadow score queue.jsonl graded.jsonl", SCORE, ["metrics", "accuracy", "value"]),
]


def write_rows(rows):
    chance, labels = random.Random(rows), [f"domain-{number}" for number in range(20)]
    files = {"gold": [], "old": [], "new": []}
    for number in range(rows):
        id, gold, cosine = f"sig-{number:08d}", chance.choice(labels), chance.uniform(0.4, 1)
        old, new = (gold if chance.random() < 0.85 + 0.14 * cosine else chance.choice(labels) for _ in range(2))
        files["gold"].append({"id": id, "gold": gold})
        files["old"].append({"id": id, "label": old, "text": f"A synthetic request, number {number}"})
        files["new"].append({"id": id, "label": new, "cosine": round(cosine, 6), "margin": round(chance.random(), 6)})
    chance.shuffle(files["new"])
    for name, written in files.items():
        Path(f"{name}.jsonl").write_text("".join(f"{json.dumps(row)}\n" for row in written))


def grade():
    def column(name, key):
        return {row["id"]: row[key] for row in map(json.loads, Path(f"{name}.jsonl").read_text().splitlines())}

    known = {"gold": column("gold", "gold"), "old": column("old", "label"), "new": column("new", "label")}
    rows = map(json.loads, Path("queue.jsonl").read_text().splitlines())
    graded = (row | {name: labels[row["id"]] for name, labels in known.items()} for row in rows)
    Path("graded.jsonl").write_text("".join(f"{json.dumps(row)}\n" for row in graded))


def apart(work, *args):
    """In a process of its own: a child's peak memory starts from its parent's."""
    process = multiprocessing.Process(target=work, args=args)
    process.start()
    process.join()


def timed(arguments, keys):
    """Seconds, CPU seconds, megabytes and the answer."""
    start = time.perf_counter()
    with subprocess.Popen([sys.executable, *arguments], stdout=subprocess.PIPE) as process:
        answer, usage = json.load(process.stdout), os.wait4(process.pid, 0)[2]
    for key in keys:
        answer = answer[key]
    megabytes = usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
    return time.perf_counter() - start, usage.ru_utime + usage.ru_stime, megabytes, answer


def compare(arguments, script, keys, repeats):
    pairs = []
    for _ in range(repeats):
        for drawn in Path().glob("queue.*") if script is QUEUE else ():
            drawn.unlink()
        pairs.append((timed(["-c", READ + script], keys), timed(["-m", "warden", *arguments.split(), "--json"], keys)))
    theirs, ours = map(min, zip(*pairs, strict=True))
    if not math.isclose(theirs[3], ours[3]):
        sys.exit(f"The answers differ: {theirs[3]} from the script, {ours[3]} from Warden")
    sides = (f"{side[0]:.2f} s, {side[2]:.0f} MB" for side in (theirs, ours))
    return [*sides, f"{theirs[0] / ours[0]:.1f}", f"{theirs[1] / ours[1]:.1f}", f"{ours[2] / theirs[2]:.2f}"]


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--rows", type=int, nargs="+", default=[1_000, 1_000_000])
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()
    print(
        "| Command | Rows | Script | Warden | Times as fast | By CPU time | Share of the memory |\n" + "|---" * 7 + "|"
    )
    for rows in options.rows:
        with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
            apart(write_rows, rows)
            for arguments, script, keys in JOBS:
                if script is SCORE:
                    apart(grade)
                name = " ".join(filter(str.isalpha, arguments.split()))
                cells = [name, f"{rows:,}", *compare(arguments, script, keys, options.repeats)]
                print(f"| {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
