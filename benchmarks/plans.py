"""`warden run` beside what it replaces, as whole processes, on synthetic rows in a throwaway Postgres.

    python benchmarks/plans.py [--rows 1000 100000 1000000] [--repeats 3]

Plan 25, with all its checks and reports, runs against a script with psycopg and scikit-learn. Plans of code checks run
against bare pytest. Each time is the best of the repeats, which alternate. The run stops if the answers differ.
"""

import argparse
import json
import math
import multiprocessing
import os
import random
import shutil
import subprocess
import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path

from warden.postgres.throwaway import Throwaway

REPOSITORY = Path(__file__).parent.parent
WARDEN = [sys.executable, "-m", "warden", "run"]
SCRIPT = """
import collections, json, os, psycopg
from sklearn.metrics import precision_recall_fscore_support
from sklearn.preprocessing import MultiLabelBinarizer

gold = {row["signal_id"]: row["gold"] for row in map(json.loads, open(os.environ["WARDEN_CR18_LABELS"]))}
with psycopg.connect(os.environ["DATABASE_URL"]) as connection:
    rows = connection.execute('''
        select s.lookup_key, s.workspace_id, array_remove(array_agg(d.slug), null) from signals s
        left join domain_signals ds on ds.signal_id = s.lookup_key and ds.source = 'classifier'
        left join knowledge_domains d on d.id = ds.domain_id group by 1, 2''').fetchall()
predicted = {key: labels for key, _, labels in rows}
thinnest = min(collections.Counter(workspace for key, workspace, _ in rows if key in gold).values())
wanted, given = list(gold.values()), [predicted.get(key, []) for key in gold]
binarizer = MultiLabelBinarizer(sparse_output=True).fit(wanted + given)
_, recall, f1, _ = precision_recall_fscore_support(binarizer.transform(wanted), binarizer.transform(given))
json.dump({"macro_f1": f1.mean(), "min_recall": recall.min()}, open("script.json", "w"))
"""


def load(url: str, gold_path: Path, rows: int) -> None:
    import psycopg

    chance, domains = random.Random(rows), [f"domain-{number}" for number in range(20)]
    keys = [f"{chance.getrandbits(80):021x}" for _ in range(rows)]
    gold = {key: chance.sample(domains, chance.choice((1, 1, 2))) for key in keys}
    filed = {key: labels if chance.random() < 0.95 else chance.sample(domains, 1) for key, labels in gold.items()}
    lines = (json.dumps({"signal_id": key, "a": x, "b": x, "gold": x}) + "\n" for key, x in gold.items())
    gold_path.write_text("".join(lines))
    tables = {
        "signals (lookup_key, workspace_id)": ((key, f"w{number % 2}") for number, key in enumerate(keys)),
        "knowledge_domains (id, slug)": zip(domains, domains, strict=True),
        "domain_signals": ((key, domain, "classifier") for key, labels in filed.items() for domain in labels),
    }
    with psycopg.connect(url, autocommit=True) as connection:
        connection.execute((REPOSITORY / "example/schema.sql").read_text())
        connection.execute("set session_replication_role = replica")
        for table, values in tables.items():
            with connection.cursor().copy(f"copy {table} from stdin") as copy:
                for row in values:
                    copy.write_row(row)
        connection.execute("vacuum analyze")


def timed(command: list[str], folder: Path) -> tuple[float, float]:
    """Seconds, and the peak megabytes of its largest process."""
    start = time.perf_counter()
    with subprocess.Popen(command, cwd=folder, stdout=subprocess.DEVNULL) as process:
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"{command[:5]} ended with status {status}")
    return time.perf_counter() - start, usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)


def compare(work: str, baseline: list[str], ours: list[str], folder: Path, repeats: int) -> None:
    pairs = [(timed(baseline, folder), timed(ours, folder)) for _ in range(repeats)]
    theirs, warden = map(min, zip(*pairs, strict=True))
    cells = [work, *(f"{seconds:.2f} s, {megabytes:.0f} MB" for seconds, megabytes in (theirs, warden))]
    print(f"| {' | '.join(cells)} | {theirs[0] / warden[0]:.2f} | {warden[1] / theirs[1]:.2f} |", flush=True)


def code_checks(folder: Path, count: int, repeats: int) -> None:
    (folder / "plans").mkdir(parents=True)
    ours = "def test_{}(code): code.file('test_bare.py').contains('def')\n"
    bare = "def test_{}(): assert 'def' in open('test_bare.py').read(100)\n"
    (folder / "plans/01-code.py").write_text("".join(map(ours.format, range(count))))
    (folder / "test_bare.py").write_text("".join(map(bare.format, range(count))))
    pytest = [sys.executable, "-m", "pytest", "-q", "--disable-plugin-autoload", "test_bare.py"]
    compare(f"{count:,} code check{'s' * (count > 1)}, against pytest", pytest, WARDEN, folder, repeats + 2)


def markdown_plan(folder: Path, count: int, repeats: int) -> None:
    """The baseline records each result with jq, as the bash runner does, and leaves out that runner's other work."""
    (folder / ".warden/plans").mkdir(parents=True)
    calls = "".join(f"warden_pass check-{number} 'a detail'\n" for number in range(count))
    (folder / ".warden/plans/01-many.md").write_text(f'```bash\nsource "$WARDEN_LIB/assert.sh"\n{calls}```\n')
    with_jq = """warden_pass() { echo "ok $1"; jq -cn --arg name "$1" --arg detail "$2" '$ARGS.named' >>log; }"""
    compare(
        f"{count:,} markdown assertions, against jq", ["bash", "-c", f"{with_jq}\n{calls}"], WARDEN, folder, repeats
    )


def plan_25(folder: Path, url: str, rows: int, repeats: int) -> None:
    for part in ("plans", "lib", "example", "env"):
        shutil.copytree(REPOSITORY / part, folder / part)
    os.environ |= {"DATABASE_URL": url, "WARDEN_CR18_LABELS": str(folder / "gold.jsonl")}
    # In a process of its own: a child's peak memory starts from its parent's.
    loader = multiprocessing.Process(target=load, args=(url, folder / "gold.jsonl", rows))
    loader.start()
    loader.join()
    compare(
        f"plan 25, {rows:,} rows, against the script", [sys.executable, "-c", SCRIPT], [*WARDEN, "25"], folder, repeats
    )
    ours = json.loads((folder / "runs/latest/run.json").read_text())["metrics"]["cr18"]
    for name, value in json.loads((folder / "script.json").read_text()).items():
        if not math.isclose(value, ours[name]):
            sys.exit(f"{name} differs: {value} from the script, {ours[name]} from Warden")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--rows", type=int, nargs="*", default=[1_000, 100_000, 1_000_000])
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # an installed package has its bytecode
    print("| Work | Baseline | Warden | Times as fast | Share of the memory |\n|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as scratch, closing(Throwaway()) as server:
        for count in (1, 1000):
            code_checks(Path(scratch, f"checks-{count}"), count, options.repeats)
        markdown_plan(Path(scratch, "markdown"), 1000, options.repeats)
        server.start()
        for rows in options.rows:
            plan_25(Path(scratch, f"rows-{rows}"), server.url, rows, options.repeats)


if __name__ == "__main__":
    main()
