"""`warden run`, with all its checks and reports, beside what it replaces. Rows are synthetic."""

import json
import os
import random
import shutil
import sys
from contextlib import closing
from itertools import islice
from pathlib import Path

from benchmarks.race import WARDEN, apart, race
from benchmarks.score import write_rows
from warden.postgres.throwaway import Throwaway

REPOSITORY = Path(__file__).parent.parent
RUN = [*WARDEN, "run"]
SCRIPT = """
import collections, json, os, psycopg
from sklearn.metrics import precision_recall_fscore_support
from sklearn.preprocessing import MultiLabelBinarizer

gold = {row["signal_id"]: row["gold"] for row in map(json.loads, open(os.environ["WARDEN_CR18_LABELS"]))}
with psycopg.connect(os.environ["DATABASE_URL"]) as connection:
    rows = connection.execute('''
        select s.lookup_key, s.workspace_id, array_remove(array_agg(d.slug), null) from signals s
        left join domain_signals ds on ds.signal_id = s.lookup_key and ds.source = 'classifier'
        left join knowledge_domains d on d.id = ds.domain_id where WANTED group by 1, 2''', PARAMS).fetchall()
predicted = {key: labels for key, _, labels in rows}
thinnest = min(collections.Counter(workspace for key, workspace, _ in rows if key in gold).values())
wanted, given = list(gold.values()), [predicted.get(key, []) for key in gold]
binarizer = MultiLabelBinarizer(sparse_output=True).fit(wanted + given)
_, recall, f1, _ = precision_recall_fscore_support(binarizer.transform(wanted), binarizer.transform(given))
print(json.dumps({"macro_f1": f1.mean(), "min_recall": recall.min()}))
"""


def load(url: str, gold_path: Path, rows: int, labelled: int) -> None:
    import psycopg

    chance, domains = random.Random(rows), [f"domain-{number}" for number in range(20)]
    keys = [f"{chance.getrandbits(80):021x}" for _ in range(rows)]
    gold = {key: chance.sample(domains, chance.choice((1, 1, 2))) for key in keys}
    filed = {key: labels if chance.random() < 0.95 else chance.sample(domains, 1) for key, labels in gold.items()}
    lines = (
        json.dumps({"signal_id": key, "a": x, "b": x, "gold": x}) + "\n" for key, x in islice(gold.items(), labelled)
    )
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


def code_checks(count: int, repeats: int) -> None:
    Path("plans").mkdir()
    ours = "def test_{}(code): code.file('test_bare.py').contains('def')\n"
    bare = "def test_{}(): assert 'def' in open('test_bare.py').read()\n"
    Path("plans/01-code.py").write_text("".join(map(ours.format, range(count))))
    Path("test_bare.py").write_text("".join(map(bare.format, range(count))))
    pytest = [sys.executable, "-m", "pytest", "-q", "--disable-plugin-autoload", "test_bare.py"]
    race(f"{count:,} code check{'s' * (count > 1)}, against bare pytest", pytest, RUN, repeats, None)


def markdown_plan(count: int, repeats: int) -> None:
    """The baseline records each result with jq, as the bash runner does, and leaves out that runner's other work."""
    Path(".warden/plans").mkdir(parents=True)
    calls = "".join(f"warden_pass check-{number} 'a detail'\n" for number in range(count))
    Path(".warden/plans/01-many.md").write_text(f'```bash\nsource "$WARDEN_LIB/assert.sh"\n{calls}```\n')
    with_jq = """warden_pass() { echo "ok $1"; jq -cn --arg name "$1" --arg detail "$2" '$ARGS.named' >>log; }"""
    race(
        f"{count:,} markdown checks, against a jq call each", ["bash", "-c", f"{with_jq}\n{calls}"], RUN, repeats, None
    )


def plan_25(rows: int, repeats: int, labelled: int = 0) -> None:
    """With `labelled`, only that many rows have gold, and the script asks for just those too."""
    for part in ("plans", "lib", "example", "env"):
        shutil.copytree(REPOSITORY / part, part)
    script = SCRIPT.replace("WANTED", "s.lookup_key = any(%s)" if labelled else "true")
    script = script.replace("PARAMS", "[list(gold)]" if labelled else "None")
    work = f"Plan 25, {labelled:,} gold rows of {rows:,}" if labelled else f"Plan 25, {rows:,} rows"
    with closing(Throwaway()) as server:
        server.start()
        settings = ["env", f"DATABASE_URL={server.url}", f"WARDEN_CR18_LABELS={os.getcwd()}/gold.jsonl"]
        apart(load, server.url, Path("gold.jsonl"), rows, labelled or rows)
        ours = [*settings, *RUN, "25", "--json"]
        race(work, [*settings, sys.executable, "-c", script], ours, repeats, lambda run: run["metrics"]["cr18"])


def workers(count: int, rows: int, repeats: int) -> None:
    """Independent plans, each of which scores its own rows."""
    Path("plans").mkdir()
    apart(write_rows, Path("gold.jsonl"), Path("predictions.jsonl"), rows, 20)
    plan = "import warden\ndef test_f1(): warden.score('gold.jsonl', 'predictions.jsonl').macro_f1.at_least(0.5)\n"
    for number in range(count):
        Path(f"plans/{number}.py").write_text(plan)
    race(f"`-n 2`, {count} plans of {rows:,} rows, against a serial run", RUN, [*RUN, "-n", "2"], repeats, None)
