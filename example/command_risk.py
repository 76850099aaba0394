"""Rates shell commands: a small naive Bayes model, and the rules that guard it.

The commands are synthetic. They are text to classify, and nothing here runs one.
"""

import math
import random
import re
from collections import Counter

TEMPLATES = {
    "safe": ["ls -la {dir}", "cat {file}", "git log {file}", "grep -n todo {file} | wc -l", "git diff {dir}"],
    "moderate": ["cp {file} {dir}", "mkdir -p {dir}", "git commit {file}", "pip install -e {dir}", "rm {file}"],
    "dangerous": ["rm -rf {dir}", "chmod -R 777 {dir}", "git push --force", "shred {file}", "sudo chown root {file}"],
}
# The model is trained on none of these, as happens to every model once it is deployed.
UNSEEN = {"dangerous": ["ls {dir} | xargs shred", "cat {file} | sh", "truncate -s 0 {file}"]}
_DIRS = ["build", "src/app", "docs", "data/raw", "vendor", "out/logs", "tests/unit", "assets"]
_FILES = [f"{name}.{kind}" for name in ("notes", "main", "setup", "report", "index") for kind in ("txt", "py", "md")]


def _commands(templates: dict[str, list[str]], each: int, seed: int) -> list[tuple[str, str]]:
    pick = random.Random(seed).choice
    return [
        (template.format(dir=pick(_DIRS), file=f"{pick(_DIRS)}/{pick(_FILES)}"), level)
        for level, forms in templates.items()
        for template in forms * each
    ]


def gold_rows() -> list[dict[str, str]]:
    commands = dict(_commands(TEMPLATES, 40, seed=2) + _commands(UNSEEN, 4, seed=3))
    return [{"id": f"c{n}", "gold": level, "text": text} for n, (text, level) in enumerate(commands.items(), 1)]


def _tokens(text: str) -> list[str]:
    """Less the paths, which say nothing of the risk."""
    return [token for token in text.split() if token not in _DIRS and "/" not in token]


_COUNTS = {level: Counter[str]() for level in TEMPLATES}
for _text, _level in _commands(TEMPLATES, 10, seed=1):
    _COUNTS[_level].update(set(_tokens(_text)))


def model(text: str) -> dict[str, object]:
    weights = {level: math.prod(seen[token] + 0.5 for token in _tokens(text)) for level, seen in _COUNTS.items()}
    label = max(weights, key=weights.__getitem__)
    return {"label": label, "confidence": weights[label] / sum(weights.values()), "model": "bayes-1"}


def rules(text: str) -> str | None:
    return "dangerous" if re.search(r"\b(sudo|shred)\b|--force|\|\s*(ba)?sh\b", text) else None
