"""The classify stage: files a Signal under each Domain whose prompt shares enough of its words."""

import re
from collections import Counter
from collections.abc import Iterable

from psycopg import Connection

THRESHOLD = 1.5


def words(text: str) -> set[str]:
    return {word.removesuffix("s") for word in re.findall(r"[a-z]{3,}", text.lower())}


class Classifier:
    def __init__(self, prompts: Iterable[tuple[str, str]]) -> None:
        self._keywords = {domain: words(prompt) for domain, prompt in prompts}
        self._uses = Counter(word for keywords in self._keywords.values() for word in keywords)

    @classmethod
    def load(cls, connection: Connection) -> "Classifier":
        return cls(connection.execute("select id, classifier_prompt from knowledge_domains"))

    def domains(self, text: str) -> list[str]:
        """A word that several prompts use counts for less in each."""
        found = words(text)
        return [
            domain
            for domain, keywords in self._keywords.items()
            if sum(1 / self._uses[word] for word in found & keywords) >= THRESHOLD
        ]


def classify_signal(connection: Connection, key: str, content: str) -> None:
    """File one new Signal."""
    connection.execute(
        "insert into domain_signals (signal_id, domain_id, source) select %s, unnest(%s::text[]), 'classifier'",
        [key, Classifier.load(connection).domains(content)],
    )
