"""`warden sweep` and `warden shadow` beside the scripts that an engineer would write, on synthetic JSON Lines.

The scripts give no bounds and no cross-validation.
"""

import json
import random
import sys
from pathlib import Path

from benchmarks.race import WARDEN, apart, race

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
print(json.dumps({"": right[pick].mean()}))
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
print(json.dumps({"": len(differing)}))
"""
SCORE = """
from sklearn.metrics import accuracy_score, classification_report
rows = read("graded").values()
truth, old, new, weights = ([row[key] for row in rows] for key in ("gold", "old", "new", "weight"))
for side in old, new:
    classification_report(truth, side, sample_weight=weights, zero_division=0)
print(json.dumps({"": accuracy_score(truth, new, sample_weight=weights)}))
"""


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


def sweep_and_shadow(rows, repeats):
    def both(command, script, answer, ours):
        baseline = [sys.executable, "-c", READ + script]
        race(f"`warden {command}`, {rows:,} rows", baseline, [*ours, "--json"], repeats, lambda out: {"": answer(out)})

    apart(write_rows, rows)
    both("sweep", SWEEP, lambda out: out["pick"]["accuracy"], [*WARDEN, "sweep", "gold.jsonl", "new.jsonl"])
    afresh = ["sh", "-c", 'rm -f queue.*; exec "$@"', "sh"]  # a queue that is there would not be written again
    drawing = [*afresh, *WARDEN, "shadow", "queue", "old.jsonl", "new.jsonl", "--to", "queue.jsonl"]
    both("shadow queue", QUEUE, lambda out: out["disagreements"], drawing)
    apart(grade)
    scoring = [*WARDEN, "shadow", "score", "queue.jsonl", "graded.jsonl"]
    both("shadow score", SCORE, lambda out: out["metrics"]["accuracy"]["value"], scoring)
