"""A seeded synthetic corpus. Its gold is what each text was generated from; `a` and `b` are simulated annotators.

`python -m example.synthetic FOLDER` writes the gold and the classifier's predictions as files, for `warden score`.
"""

import json
import random
import sys
from dataclasses import dataclass
from pathlib import Path

from example.classify import Classifier

SEED = 18
KEY_PREFIX = "synthetic-"
WORKSPACES = {"north": 900, "south": 700}
PROMPTS = {
    "billing": "invoice, refund, charge, receipt, subscription, overdue, discount, renewal",
    "hiring": "candidate, interview, resume, recruiter, offer, referral, salary, onboarding",
    "legal": "contract, clause, liability, trademark, lawsuit, counsel, audit, renewal",
    "product": "roadmap, feature, prototype, feedback, launch, backlog, mockup, onboarding",
    "security": "breach, phishing, firewall, malware, encryption, patch, audit, incident",
    "operations": "outage, deploy, latency, rollback, capacity, monitoring, backup, incident",
}
# What people also write, and no prompt mentions: the source of the classifier's misses.
_UNLISTED = {
    "billing": ["chargeback", "ledger"],
    "hiring": ["headcount", "applicant"],
    "legal": ["indemnity", "subpoena"],
    "product": ["wireframe", "usability"],
    "security": ["ransomware", "exploit"],
    "operations": ["failover", "pager"],
}
_FREQUENCIES = [6, 4, 2, 5, 2, 3]
_SENTENCES = [
    "Can we go over the {}, the {}, the {} and the {} today?",
    "Notes on the {}: the {} is done, but the {} and the {} are not.",
    "The {} came up again, along with the {}, the {} and the {}.",
]
_SMALL_TALK = ["Lunch is at noon.", "Thanks, see you on Monday.", "The third floor is closed today."]


@dataclass(frozen=True)
class Signal:
    key: str
    workspace: str
    content: str
    gold: list[str]
    a: list[str]
    b: list[str]


def signals() -> list[Signal]:
    chance = random.Random(SEED)
    workspaces = [workspace for workspace, size in WORKSPACES.items() for _ in range(size)]
    return [_signal(f"{KEY_PREFIX}{number:05}", workspace, chance) for number, workspace in enumerate(workspaces)]


def gold_rows() -> list[dict[str, object]]:
    return [{"signal_id": signal.key, "a": signal.a, "b": signal.b, "gold": signal.gold} for signal in signals()]


def _signal(key: str, workspace: str, chance: random.Random) -> Signal:
    [topics] = chance.choices([0, 1, 2], [1, 15, 4])
    gold = sorted(set(chance.choices(list(PROMPTS), _FREQUENCIES, k=topics)))
    sentences = [
        chance.choice(_SENTENCES).format(*chance.choices(PROMPTS[domain].split(", ") + _UNLISTED[domain], k=4))
        for domain in gold
    ]
    if chance.random() < 0.05:  # a passing mention: the source of its false alarms
        aside = chance.choice(list(PROMPTS.values())).split(", ")
        sentences.append("Never mind the {} or the {}.".format(*chance.sample(aside, 2)))
    content = " ".join(sentences or [chance.choice(_SMALL_TALK)])
    return Signal(key, workspace, content, gold, _annotation(gold, chance), _annotation(gold, chance))


def _annotation(gold: list[str], chance: random.Random) -> list[str]:
    return sorted({*gold} ^ {chance.choice(list(PROMPTS))}) if chance.random() < 0.05 else gold


def export(folder: Path) -> None:
    classifier = Classifier(PROMPTS.items())
    predictions = [
        {"signal_id": s.key, "workspace": s.workspace, "labels": classifier.domains(s.content)} for s in signals()
    ]
    folder.mkdir(parents=True, exist_ok=True)
    for name, rows in {"synthetic-gold": gold_rows(), "synthetic-predictions": predictions}.items():
        (folder / f"{name}.jsonl").write_text("".join(f"{json.dumps(row)}\n" for row in rows))


if __name__ == "__main__":
    export(Path(sys.argv[1]))
