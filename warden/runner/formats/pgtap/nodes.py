"""A pgTAP file as pytest's nodes: one item, which reports a check for each test."""

from collections.abc import Iterable

import msgspec
import pytest

from warden.outcomes import Pending
from warden.record.ids import WHOLE_PLAN
from warden.record.model import Check
from warden.runner import events
from warden.runner.formats.nodes import PlanItem, PlanNode
from warden.runner.formats.pgtap.checks import checks_of
from warden.runner.formats.pgtap.diagnostics import without_rows
from warden.runner.formats.pgtap.extension import provide_pgtap, remove_pgtap
from warden.runner.formats.pgtap.running import TapOutput, run_in_psql, run_statements
from warden.runner.formats.pgtap.tap import TapStream, read_tap


class PgTapFile(PlanNode):
    """A pgTAP file."""

    def own_children(self) -> Iterable[pytest.Item]:
        return [PgTapTests.from_parent(self, name=WHOLE_PLAN)]


class PgTapTests(PlanItem):
    """All the tests of a file, which are known only once it has run."""

    def runtest(self) -> None:
        context = self.plan_node.context
        if not context.may_write:
            raise Pending(
                f"pgTAP writes as it runs, and {context.schedule.address} is not a scratch database.",
                remedy=f"If its data may be destroyed, add it to `scratch` in "
                f"{context.schedule.project.where_to_configure}. Otherwise use a throwaway server:",
                commands=["DATABASE_URL= warden run"],
            )
        printed, is_whole = TapOutput(), False
        try:
            self._run(printed)
            is_whole = True
        finally:
            stream = self._report(printed, is_whole=is_whole)  # after a time-out too, for the tests that did run
        if not self._is_followed_by_pgtap():
            with context.connections.session() as connection:
                remove_pgtap(connection)
        if not self.reported:
            raise Pending(f"Skipped: {stream.skipped or 'no reason given'}")

    def _run(self, printed: TapOutput) -> None:
        context, step = self.plan_node.context, self.plan_node.step
        script = step.plan.pgtap
        assert script
        with context.connections.session() as connection:
            first = provide_pgtap(connection, context.connections.name, file_creates_it=script.creates_extension)
            if script.needs_psql:
                run_in_psql(context.connections.url, step.entry.path, first, printed)
                return
            if first:
                connection.execute(first)
            run_statements(connection, script.statements, printed)

    def _report(self, printed: TapOutput, *, is_whole: bool) -> TapStream:
        source = self.path.read_text("utf-8", errors="replace")
        output = [text for text, _ in printed.lines]
        if not all(text.startswith(("ok ", "1..")) or not text for text in output):  # else the checks say it all
            print(kept := without_rows(whole := "\n".join(output), source))
            if kept != whole:
                self.plan_node.send(events.Withheld(whole))
        stream = read_tap(printed.lines)
        checks = list(checks_of(stream, source))
        if printed.error or (is_whole and stream.problems):
            name, detail = "The file runs all the tests that it plans", printed.error or "\n".join(stream.problems)
            checks.append(Check(id=WHOLE_PLAN, name=name, outcome="error", detail=detail, line=printed.error_line))
        for check in checks:
            check.advisory = self.plan_node.step.plan.declared.advisory
            self.reported.append(check)
            self.plan_node.send(events.Asserted(msgspec.structs.replace(check)))
        return stream

    def _is_followed_by_pgtap(self) -> bool:
        """Whether the next step is a pgTAP file on the same database, which can use the same extension."""
        schedule, index = self.plan_node.context.schedule, self.plan_node.step.index
        both = schedule.steps[index : index + 2]
        running = [step.plan for step in both if not (step.plan.broken or step.entry.left_out)]
        shared = [plan for plan in running if plan.pgtap and not plan.declared.is_fresh]
        return len(shared) == 2 and index not in schedule.sources.values()
