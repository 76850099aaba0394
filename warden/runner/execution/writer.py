"""Writes a run's record, its logs and its lines on the terminal, from facts that arrive in the order of its steps."""

import os
import time
from collections.abc import Iterable
from contextlib import suppress
from typing import Any

import msgspec

from warden.config.redaction import showable_values
from warden.progress import Progress
from warden.record.conclusion import settle
from warden.record.model import Run, Shard
from warden.record.provenance import gather_provenance, note_written_files
from warden.record.writer import IMPORTS_LOG, INPUTS_FILE, RecordError, RunFolder, log_name
from warden.report.files import write_reports
from warden.report.terminal import RunPrinter
from warden.runner import events
from warden.runner.changes.inputs import stored_inputs
from warden.runner.execution.reporting import Reporting
from warden.runner.execution.result_tracker import showable_entry, showable_fields
from warden.runner.plans.schedule import Schedule
from warden.text import now, visible

_SAVE_AFTER_SECONDS = 0.25
_SHARE_OF_TIME_SAVING = 0.02


class RunWriter:
    """Builds a run's record from its facts, and shows and saves them as they arrive."""

    def __init__(self, schedule: Schedule, reporting: Reporting, progress: Progress | None = None) -> None:
        self._reporting = reporting
        self._progress = progress or Progress("", None)
        self._clock = time.monotonic()
        self._unsaved = False
        self._imports = b""
        self._schedule = schedule
        self._reads: list[events.Read] = []
        self.folder = RunFolder(schedule.project.runs)
        self.run = Run(
            run=self.folder.run_id,
            started=now(),
            cut_short="Warden is still running, or was killed",
            database=showable_fields(schedule.database),
            provenance=gather_provenance(schedule.project.root, schedule.project.runs),
            notes=showable_values(schedule.notes),
            shard=schedule.shard and _showable_shard(schedule.shard),
            project_plans=len({step.plan for step in schedule.steps}) + len(schedule.not_selected),
            not_selected=[visible(plan.full_name) for plan in schedule.not_selected],
            narrowed=showable_values(schedule.narrowed),
            plans=[showable_entry(step.entry) for step in schedule.steps],
        )
        self._save()  # from here on, `latest` is never an earlier run's green
        self._printer = RunPrinter(self.run, verbose=reporting.verbose)
        self._show(self._printer.opening())

    def write(self, fact: events.Fact) -> Any:
        """Record and show one fact, and return the answer to it, if it has one."""
        try:
            return self._write(fact)
        except RecordError as error:
            self._save_breakage(error)
            raise

    def _write(self, fact: events.Fact) -> Any:
        run = self.run
        match fact:
            case events.Beginning():
                self._progress.doing, self._progress.done = run.plans[fact.step].name, fact.step
                self._progress.within = ""
                self._show(self._printer.begin(fact.step))
            case events.Asserted():
                run.checks.append(fact.check)
                self._unsaved = True
                if not fact.logged:
                    self.folder.log_check(fact.check)
                self._show(self._printer.check(fact.check))
            case events.Observed():
                run.observations.append(fact.observation)
                if not fact.logged:
                    self.folder.log_observation(fact.observation)
                self._show(self._printer.observation(fact.observation))
            case events.Measured():
                run.evidence.append(fact.summary)
                return len(run.evidence) - 1
            case events.Metrics():
                run.metrics[fact.name] = fact.values
                self.folder.write_metrics(fact.name, fact.values)
            case events.Versions() if run.provenance:
                run.provenance.versions |= fact.versions
            case events.Printed(step=int(step)):
                log = run.plans[step].log = log_name(step, run.plans[step].name)
                self.folder.write(self.folder.path / log, fact.text.encode())
            case events.Printed():  # once for each process that imports plans
                self._imports += fact.text.encode()
                self.folder.write(self.folder.path / IMPORTS_LOG, self._imports)
            case events.Read():
                self._reads.append(fact)
            case events.Working():
                self._progress.within = fact.text
            case events.WhichRun():
                return run.run
        if self._unsaved and time.monotonic() > self._next_save:  # so that even kill -9 leaves the finished checks
            self._save()
        return None

    def finish(self, cut_short: str) -> Run:
        self.run.cut_short = cut_short
        note_written_files(self.run, self.folder.started)
        if self._reads:
            inputs = stored_inputs(self._schedule, self._reads, self.folder.started)
            self.folder.write(self.folder.path / INPUTS_FILE, msgspec.json.encode(inputs))
        self.folder.sync_logs()
        self._save()
        unwritten = write_reports(self.run, self.folder, self._reporting.against)
        self._show(self._printer.closing(os.path.relpath(self.folder.path), unwritten))
        return self.run

    def _show(self, lines: Iterable[str]) -> None:
        if shown := list(lines):
            self._reporting.show(shown)

    def _save_breakage(self, error: RecordError) -> None:
        """Let the record say how the process exits, if the record itself can still be written."""
        self.run.cut_short = error.problem
        settle(self.run)
        self.run.exit = error.exit_code
        with suppress(RecordError):
            self.folder.save(self.run)

    def _save(self) -> None:
        run, start = self.run, time.monotonic()
        settle(run)
        run.seconds = round(start - self._clock, 3)
        self.folder.save(run)
        self._unsaved = False
        self._next_save = start + max(_SAVE_AFTER_SECONDS, (time.monotonic() - start) / _SHARE_OF_TIME_SAVING)


def _showable_shard(shard: Shard) -> Shard:
    plans, not_selected = [*map(showable_entry, shard.plans)], [*map(visible, shard.not_selected)]
    return msgspec.structs.replace(shard, plans=plans, not_selected=not_selected)
