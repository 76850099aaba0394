"""Keeps track of probes that a check makes and never asserts on, which would otherwise pass in silence."""

from collections.abc import Iterator
from contextlib import contextmanager

_open: dict[object, str] = {}


def opened(probe: object, subject: str) -> None:
    _open[probe] = subject


def used(probe: object) -> None:
    _open.pop(probe, None)


@contextmanager
def unasserted() -> Iterator[list[str]]:
    """Afterwards, the list names those that were made in the block and left unused."""
    left: list[str] = []
    _open.clear()
    try:
        yield left
    finally:
        left += _open.values()
        _open.clear()
