"""Runs the async checks that no plugin has taken."""

import asyncio
import contextvars
from collections.abc import Callable, Coroutine, Iterator
from contextlib import contextmanager
from typing import Any

RunCoroutine = Callable[[Coroutine[Any, Any, Any]], Any]


@contextmanager
def plan_loop(runner: asyncio.Runner) -> Iterator[RunCoroutine]:
    """Lend an event loop to one plan, and afterwards cancel the tasks that the plan left on it.

    The loop itself outlives the plan, since a pool that a module keeps belongs to the loop that first used it.

    Yields:
        A function that runs a coroutine to its end, with the plan's own context variables.
    """
    loop, context = runner.get_loop(), contextvars.copy_context()
    asyncio.set_event_loop(loop)
    try:
        yield lambda coroutine: runner.run(coroutine, context=context)
    finally:
        if left := [task for task in asyncio.all_tasks(loop) if not _serves_a_pool(task)]:
            for task in left:
                task.cancel()
            loop.run_until_complete(asyncio.gather(*left, return_exceptions=True))
        asyncio.set_event_loop(None)


def _serves_a_pool(task: asyncio.Task[Any]) -> bool:
    """Whether this is one of the workers without which psycopg_pool can open no connection."""
    frame = getattr(task.get_coro(), "cr_frame", None)
    return frame is not None and frame.f_globals.get("__package__") == "psycopg_pool"
