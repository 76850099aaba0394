"""What reports cost: `python -m benchmarks.report`. All rows and records are synthetic."""

import os
import shutil
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks.race import WARDEN, timed

# In a new process each time, since imports are most of the cost. The runner's own imports come before the clock starts.
PAGE = """
import sys, time, warden.cli.main, warden.config.project, warden.record.provenance
import warden.report.junit, warden.report.summary
from warden.record.reader import read_run
from pathlib import Path

from benchmarks.race import WARDEN, timed
run = read_run(Path(sys.argv[1]))
started = time.process_time()
from warden.report.files import REPORTS
for kind in ("html", "markdown"):
    REPORTS[kind].render(run)
print(time.process_time() - started)
"""
TRENDS = """
import sys, time
from pathlib import Path

from benchmarks.race import WARDEN, timed
from warden.record.reader import read_run
run = read_run(Path(sys.argv[1]))
started = time.process_time()
from warden.record.history import add_history
add_history(run, Path(sys.argv[1]).parent.parent)
print(time.process_time() - started)
"""
SCORE = """
import warden
def test_score():
    score = warden.score("gold.csv", "predictions.csv", by="team", min_n=50)
    score.macro_f1.at_least(0.5)
    score.min_recall.at_least(0.5)
"""
MANY = """
import pytest
@pytest.mark.parametrize("n", range(2000))
def test_many(n):
    assert n % 10, "x" * 5000
"""


def run_plan(root, plan, rows=0):
    (root / "plans").mkdir(parents=True)
    (root / "plans/01-plan.py").write_text(plan)
    with open(root / "gold.csv", "w") as gold, open(root / "predictions.csv", "w") as predictions:
        gold.write("id,label,team\n")
        predictions.write("id,label\n")
        for row in range(rows):
            gold.write(f"{row},label-{row % 62},team-{row % 7}\n")
            predictions.write(f"{row},label-{(row // 62 if row % 9 == 0 else row) % 62}\n")
    command = [sys.executable, "-m", "warden", "run"]
    subprocess.run(command, cwd=root, env=os.environ | {"DATABASE_URL": ""}, capture_output=True)
    return (root / "runs/latest").resolve()


def milliseconds(script, folder):
    command = [sys.executable, "-c", script, folder / "run.json"]
    return 1000 * statistics.median(float(subprocess.check_output(command)) for _ in range(7))


def main():
    cases = {
        "one check": ("def test_one(): assert __name__", 0),
        "3,000 rows, 62 labels": (SCORE, 3000),
        "a million rows, 62 labels": (SCORE, 1_000_000),
        "2,000 checks, 200 failing": (MANY, 0),
    }
    with tempfile.TemporaryDirectory() as scratch:
        os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # an installed package has its bytecode
        os.environ["PYTHONPYCACHEPREFIX"] = f"{scratch}/bytecode"
        folders = {name: run_plan(Path(scratch, str(n)), *case) for n, (name, case) in enumerate(cases.items())}
        for name, folder in folders.items():
            size = (folder / "report.html").stat().st_size / 1000
            print(f"{name:28} page and summary: {milliseconds(PAGE, folder):6.1f} ms CPU, {size:,.0f} kB")
        folder = folders["3,000 rows, 62 labels"]
        for stored in range(1, 1001):
            shutil.copytree(folder, folder.with_name(f"20200101T{stored:06}-0"), copy_function=os.link)
            if stored in (20, 1000):
                print(f"trends over {stored:5,} stored runs of 3,000 rows: {milliseconds(TRENDS, folder):6.1f} ms CPU")
        for command in ("diff", "report"):
            best = min(timed([*WARDEN, command], cwd=folder.parent.parent) for _ in range(5))
            print(f"warden {command}, with 1,000 stored runs: {best}")


if __name__ == "__main__":
    main()
