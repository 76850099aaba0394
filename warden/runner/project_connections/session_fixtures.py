"""Has a fixture that outlives a plan clean up in the database where it was set up, with the same access."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import pytest

from warden.runner.plan_context import PlanContext
from warden.runner.project_connections import tracking


@contextmanager
def tied_to_plan(
    fixture: pytest.FixtureDef[Any], request: Any, plan: pytest.Collector, context: PlanContext
) -> Iterator[None]:
    """Arrange the teardown of a session or package fixture that the block sets up, if it uses a database.

    It would otherwise be torn down in whichever plan came last. A fresh plan's database ends with the plan, so there
    the fixture ends too, and the next plan that asks for it sets it up again.

    Args:
        fixture: The fixture.
        request: pytest's request for it.
        plan: The running plan's node.
        context: What that plan runs in.
    """
    teardown, uses = ExitStack(), tracking.uses()

    def enter_again() -> None:
        if not context.is_entered:
            teardown.enter_context(context.entered())

    fixture.addfinalizer(teardown.close)  # finalizers run last to first
    try:
        yield
    finally:
        if tracking.uses() != uses:
            if context.is_fresh:
                plan.addfinalizer(lambda: fixture.finish(request))
            else:
                fixture.addfinalizer(enter_again)
