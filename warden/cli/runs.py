"""Tab completion for the commands that take a stored run."""

from contextlib import suppress

import click
from click.shell_completion import CompletionItem

from warden.outcomes import WardenError
from warden.record.stored import run_ids, runs_folder


def complete_run(context: click.Context, parameter: click.Parameter, typed: str) -> list[CompletionItem]:
    """The newest runs whose ids start as typed, or else paths."""
    with suppress(WardenError):
        if found := [name for name in (*run_ids(runs_folder()), "latest") if name.startswith(typed)]:
            return [CompletionItem(name) for name in found[:-21:-1]]
    return [CompletionItem(typed, type="file")]
