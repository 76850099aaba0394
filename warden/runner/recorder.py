"""The record of a run whose steps all run here, one after another."""

from functools import cached_property
from typing import TYPE_CHECKING

from warden.progress import Progress
from warden.record.model import Run
from warden.runner.accountant import Accountant
from warden.runner.agenda import Agenda
from warden.runner.events import Show

if TYPE_CHECKING:
    from warden.runner.writer import RunWriter


class Recorder(Accountant):
    """The record opens at the first event, so that loading the reports can overlap with pytest's own start."""

    def __init__(self, agenda: Agenda, show: Show, progress: Progress | None = None) -> None:
        super().__init__(agenda, range(len(agenda.steps)), lambda fact: self._writer.write(fact))
        self._show = show
        self._progress = progress

    def finish(self, cut_short: str = "") -> Run:
        return self._writer.finish(self.close(cut_short))

    @cached_property
    def _writer(self) -> "RunWriter":
        from warden.runner.writer import RunWriter

        return RunWriter(self._agenda, self._show, self._progress)
