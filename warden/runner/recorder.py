"""The record of a run whose steps all run here, one after another."""

from warden.progress import Progress
from warden.record.model import Run
from warden.runner.accountant import Accountant
from warden.runner.agenda import Agenda
from warden.runner.writer import RunWriter, Show


class Recorder(Accountant):
    def __init__(self, agenda: Agenda, show: Show, progress: Progress | None = None) -> None:
        self._writer = RunWriter(agenda, show, progress)
        super().__init__(agenda, range(len(agenda.steps)), self._writer.write)

    def finish(self, cut_short: str = "") -> Run:
        return self._writer.finish(self.close(cut_short))
