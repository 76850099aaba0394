"""Runs an agenda to its record: here, or on workers."""

from collections.abc import Sequence
from contextlib import closing

from warden.outcomes import Refused, WrongCall
from warden.postgres.throwaway import Throwaway
from warden.progress import progress
from warden.record.model import Run
from warden.runner.agenda import Agenda
from warden.runner.events import Show
from warden.runner.plan_file import PlanFile
from warden.runner.recorder import Recorder
from warden.runner.supervisor import interruption, supervise
from warden.runner.turns import turn_at_database


def launch(
    agenda: Agenda,
    wanted: list[PlanFile],
    pytest_args: Sequence[str],
    show: Show,
    *,
    workers: int,
    remote: Sequence[str],
) -> Run:
    """`workers` are local ones, and `remote` are pytest-xdist's --tx values."""
    with turn_at_database(agenda), progress("starting", len(agenda.steps)) as work:
        workers = min(workers, len(agenda.chains)) if workers else 0
        if workers > 1 or (remote and agenda.steps):
            from warden.runner.parallel.controller import LOCAL, run_on_workers
            from warden.runner.writer import RunWriter

            specs = [*[LOCAL] * workers, *remote]
            return run_on_workers(agenda, wanted, specs, pytest_args, RunWriter(agenda, show, work))
        # A signal that comes between plans or during the last writes must not leave the record unfinished.
        late: list[str] = []
        with interruption(late.append), closing(Throwaway()) as throwaway:
            recorder = Recorder(agenda, show, work)
            try:
                return recorder.finish(late[0] if late else supervise(agenda, pytest_args, recorder, throwaway))
            except (WrongCall, Refused):
                recorder.finish("pytest refused its arguments or plugins")
                raise
