"""Copies each measure's earlier values into a run's record, so that its report needs no other file."""

from itertools import islice
from pathlib import Path

from warden.record.model import Earlier, Run
from warden.record.readings import readings, same_readings
from warden.record.stored import BadRecord, read_run, run_ids

# These bound the cost, however many runs are stored and however large they are.
EARLIER_RUNS = 20
MOST_MEASURES = 200
_MOST_BYTES = 16 * 2**20


def add_trends(run: Run, runs: Path) -> None:
    current = list(islice(readings(run), MOST_MEASURES))
    if not current:
        return
    room = _MOST_BYTES
    for name in [name for name in run_ids(runs) if name < run.run][: -EARLIER_RUNS - 1 : -1]:
        path = runs / name / "run.json"
        try:
            if (room := room - path.stat().st_size) < 0:
                break
            earlier = read_run(path)
        except (OSError, BadRecord):
            continue  # another run's record must never cost this one its own
        if not run.follows(earlier):
            continue
        for old, new in same_readings(list(readings(earlier)), current):
            if old.value is not None:
                other_gold = bool(new.gold_changes(old))
                point = Earlier(run=name, value=old.value, bar=old.bar, outcome=old.outcome, other_gold=other_gold)
                run.trends.setdefault(new.place, []).insert(0, point)
