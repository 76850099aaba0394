"""A router that answers when it is sure: the nearest Domain by embedding, if its cosine and margin are high enough.

The embedding is a count of the words that the Domains' prompts use. Its rows are synthetic, with one Domain each.
`python -m example.router FOLDER` writes the gold and the scores as files, for `warden sweep`.
"""

import json
import random
import re
import sys
from pathlib import Path

import warden
from example.synthetic import PROMPTS

SEED = 31
ROWS = 2_000
_TOPICS = {domain: prompt.split(", ") for domain, prompt in PROMPTS.items()}
_WORDS = sorted({word for words in _TOPICS.values() for word in words})


def embed(text: str) -> list[int]:
    words = re.findall(r"[a-z]+", text.lower())
    return [words.count(word) for word in _WORDS]


def gold_rows() -> list[dict[str, str]]:
    """Three words in five are from any Domain: the source of the router's doubts and mistakes."""
    chance, rows = random.Random(SEED), []
    for number in range(ROWS):
        domain = chance.choice(list(_TOPICS))
        words = map(chance.choice, chance.choices([_TOPICS[domain], _WORDS], [2, 3], k=chance.randint(6, 30)))
        rows.append({"id": f"synthetic-request-{number:04}", "text": " ".join(words), "gold": domain})
    return rows


def scores(rows: list[dict[str, str]]) -> list[dict[str, object]]:
    centroids = {domain: embed(prompt) for domain, prompt in PROMPTS.items()}
    return warden.centroid_scores({row["id"]: embed(row["text"]) for row in rows}, centroids)


if __name__ == "__main__":
    folder, gold = Path(sys.argv[1]), gold_rows()
    folder.mkdir(parents=True, exist_ok=True)
    for name, written in {"router-gold": gold, "router-scores": scores(gold)}.items():
        (folder / f"{name}.jsonl").write_text("".join(f"{json.dumps(row)}\n" for row in written))
