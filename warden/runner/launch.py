"""Runs an agenda to its record: here, or on workers."""

from collections.abc import Sequence
from contextlib import closing

from warden.outcomes import WrongCall
from warden.postgres.throwaway import Throwaway
from warden.progress import progress
from warden.record.model import Run
from warden.runner.agenda import Agenda
from warden.runner.plan_file import PlanFile
from warden.runner.recorder import Recorder
from warden.runner.supervisor import interruption, supervise
from warden.runner.turns import turn_at_database
from warden.runner.writer import RunWriter, Show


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
        if workers > 1 or remote:
            from warden.runner.chains import chains_for_workers
            from warden.runner.parallel.controller import run_on_workers

            workers = min(workers, len(chains_for_workers(agenda)))
            if workers > 1 or remote:
                writer = RunWriter(agenda, show, work)
                return run_on_workers(agenda, wanted, [*["popen"] * workers, *remote], pytest_args, writer)
        # A signal that comes between plans or during the last writes must not leave the record unfinished.
        late: list[str] = []
        with interruption(late.append), closing(Throwaway()) as throwaway:
            recorder = Recorder(agenda, show, work)
            try:
                return recorder.finish(late[0] if late else supervise(agenda, pytest_args, recorder, throwaway))
            except WrongCall:
                recorder.finish("pytest refused its arguments")
                raise
