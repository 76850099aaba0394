"""The predictions that a live run made."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from warden.data.gold import Gold
from warden.data.live import FAILURE, LiveRun
from warden.outcomes import UsageError
from warden.predict.classifier import to_json
from warden.predict.dependencies import holds_predictions
from warden.predict.replies import Asked
from warden.predict.store import PathArgument, without_secrets
from warden.storage import write_file

PredictionRow = dict[str, Any]


def row_of(id: str, asked: Asked, model: str | None) -> PredictionRow:
    """Build one row of the predictions from a reply.

    A failed row has no `answer` and no `latency_ms`, or what it said, or how fast, could help a bar.
    """
    reply, answer, reused = asked
    failed = answer.failure is not None
    return {
        "id": id,
        "predicted": answer.predicted,
        "confidence": None if failed else answer.confidence,
        "latency_ms": None if failed else reply.ms,
        "cost": answer.cost,
        "model": answer.model or model,
        "answer": None if failed else reply.answer,
        "attempts": reply.attempts,
        "reused": reused,
        FAILURE: answer.failure,
        "error": answer.error,
        "failed_after_ms": reply.ms if failed else None,
        "failed_answer": reply.answer if failed else None,
    }


def _line(row: PredictionRow, unmasked: tuple[str, ...]) -> bytes:
    """Encode a row as a line of JSON, with secrets masked in all but the `unmasked` columns.

    Its id and labels come from the plan's own lists, and a mask there would change the score.
    """
    return to_json(without_secrets(row) | {name: row[name] for name in unmasked}) + b"\n"


class LivePredictions:
    """What `warden.classify` returns: one row for each gold row, in the same order.

    `warden.score` takes it like any other predictions.

    Attributes:
        rows: The rows, each a dictionary with `id` and `predicted`.
        live_run: What the record keeps of the run, such as its `calls`, `retries` and `failures`.
    """

    def __init__(self, rows: list[PredictionRow], live_run: LiveRun, gold: Gold, *, has_known_labels: bool) -> None:
        self.rows = rows
        self._unmasked = ("id", "predicted") if has_known_labels else ("id",)
        self.live_run = live_run
        self._gold_path = gold.path
        self._is_sealed = gold.table.is_sealed

    def __iter__(self) -> Iterator[PredictionRow]:
        return iter(self.rows)

    def __len__(self) -> int:
        return len(self.rows)

    def __repr__(self) -> str:
        return f"<Predictions of {self.live_run.classifier}: {self.live_run.said}>"

    @property
    def saved_by_guard(self) -> int:
        """The rows of the highest level that the model alone would have rated lowest, or not at all."""
        if self.live_run.saved is None:
            raise UsageError("These predictions were made with no warden.Guard.")
        return sum(self.live_run.saved.values())

    def save(self, path: PathArgument) -> Path:
        """Write the rows as JSON Lines that only this user can read: whole, or not at all.

        Args:
            path: A new file, or one that an earlier `save` wrote.

        Returns:
            The path.

        Raises:
            UsageError: The gold is sealed, or the file holds something else.

        Example:
            >>> warden.classify(str, [{"id": 1, "gold": "a", "text": "a"}]).save("predictions.jsonl").name
            'predictions.jsonl'
        """
        if self._is_sealed:
            raise UsageError(
                "These predictions are for a sealed split, so a file of them would show its ids. Score them as they "
                "are. To use the replies again, give warden.classify() a version."
            )
        path = Path(path).expanduser()
        if path.suffix.lower() not in (".jsonl", ".ndjson"):
            raise UsageError(f"Predictions are saved as JSON Lines, so name the file {path.stem}.jsonl.")
        if self._gold_path and path.exists() and self._gold_path.exists() and path.samefile(self._gold_path):
            raise UsageError(f"{path} is the gold. Save the predictions under another name.")
        if path.is_file() and path.stat().st_size and not holds_predictions(path):
            raise UsageError(f"{path} holds something other than saved predictions.", remedy="Name another file.")
        write_file(path, b"".join(_line(row, self._unmasked) for row in self.rows), private=True)
        return path
