"""A markdown plan as pytest's nodes: one item, which reports a check for each assertion."""

import os
import shlex
import sys
from collections.abc import Iterable
from contextlib import ExitStack, closing
from functools import cache
from pathlib import Path

import pytest

from warden.config.environment import PROCESS
from warden.config.redaction import known_secrets
from warden.outcomes import Pending
from warden.probes.script_secrets import ScriptSecrets
from warden.record.model import Check
from warden.report.summary import NO_BLOCK
from warden.runner import events
from warden.runner.debug_trap import before_each_command
from warden.runner.execution.output import Output
from warden.runner.formats.markdown import result_file
from warden.runner.formats.markdown.checks import Results
from warden.runner.formats.markdown.process import run_script
from warden.runner.formats.markdown.state import default_key_file
from warden.runner.formats.markdown.temporary_files import clear_abandoned_folders, private_files
from warden.runner.formats.markdown.watch import PlanWatch
from warden.runner.formats.nodes import PlanItem, PlanNode
from warden.runner.plans.bash_library import library, own_files
from warden.storage import write_file

_LIBRARY = pytest.StashKey[Path]()
_SHORTEST_SECRET = 10  # a shorter value is more often a word, which would then vanish from the names of checks


class ShellFile(PlanNode):
    """The pytest collector of a markdown plan."""

    def own_children(self) -> Iterable[pytest.Item]:
        return [ShellPlan.from_parent(self, name="plan")]


class ShellPlan(PlanItem):
    """The pytest item that runs a markdown plan's script."""

    def runtest(self) -> None:
        node, script = self.plan_node, self.plan_node.step.plan.script
        context, project = node.context, node.context.schedule.project
        if not any(map(str.strip, script)):
            raise Pending(NO_BLOCK)
        text = "\n".join(script)
        own_code = "".join(path.read_text(errors="replace") for path in own_files(project) if path.is_file())
        environment, output = dict(os.environ), Output()
        with ExitStack() as stack:
            secrets = stack.enter_context(closing(ScriptSecrets(_SHORTEST_SECRET)))
            watch = PlanWatch(text, secrets)
            results = Results(node.step, watch, node.send, cache(context.answers))
            self.reported = results.checks
            folder = stack.enter_context(private_files(self._files(watch.rewritten, environment)))
            environment |= self._variables(folder, environment) | {"WARDEN_LIB": str(self._library())}

            def take(new_entries: list[bytes], printed: bytes) -> None:
                secrets.take()
                printed = printed.replace(os.fsencode(environment["WARDEN_SCRIPT"]), os.fsencode(node.step.entry.path))
                lines = printed.decode(errors="replace")
                output.add(printed)
                sys.stdout.write(lines)
                results.take(new_entries, lines.removesuffix("\n").split("\n") if lines else [])

            try:
                status = run_script(
                    self._command(),
                    environment,
                    take,
                    self._failed_late,
                    reads_own_log="WARDEN_LOG" in text + own_code,
                )
            finally:
                results.take([], [])  # the entries that were waiting
                self._store_log(output, environment["WARDEN_RUN_ID"])
        results.ended(status)
        context.explain_refused_write(
            " ".join(each.detail for each in results.checks if each.outcome in ("fail", "error"))
        )

    def _library(self) -> Path:
        """Return the shell library's folder.

        It lasts for the run, since a plan's background jobs may source it later.
        """
        if _LIBRARY not in self.config.stash:
            clear_abandoned_folders()
            stack = ExitStack()
            self.config.add_cleanup(stack.close)
            self.config.stash[_LIBRARY] = stack.enter_context(library(self.plan_node.context.schedule.project))
        return self.config.stash[_LIBRARY]

    def _failed_late(self, line: str) -> None:
        detail = (
            f"A background job of {self.plan_node.step.plan.name} failed after that plan ended: {line}\nAdd `wait`."
        )
        self.plan_node.send(events.Asserted(Check(name="Results come in time", outcome="error", detail=detail)))

    def _command(self) -> str:
        env_files = shlex.join(self.plan_node.context.schedule.settings.env_files)
        steps = [f"ENV_FILES=({env_files})", 'source "$WARDEN_LIB/_start.sh"']
        if self.plan_node.step.plan.declared.destructive:
            steps.append(before_each_command('_warden_keep_database "$_"'))
        return "; ".join([*steps, 'source "$WARDEN_SCRIPT"'])

    def _files(self, script: str, environment: dict[str, str]) -> dict[str, str]:
        """The first content of each of the plan's private files."""
        schedule = self.plan_node.context.schedule
        # What came from the process environment is inherited anyway.
        chosen = {name for name, source in schedule.settings.sources.items() if source != PROCESS} | {"DATABASE_URL"}
        exported = sorted(filter(str.isidentifier, chosen & environment.keys()))
        return {
            # Line 1 is never code, and a trap set in a sourced file sees that file's line numbers.
            "plan.md": """trap '[[ $- != *e* || $BASH_SUBSHELL != 0 ]] || _warden_stopped "$LINENO"' ERR; """
            + f"{script}\n_warden_end\n",
            "env.sh": "".join(f"export {name}={shlex.quote(environment[name])}\n" for name in exported),
            "results.secrets": "".join(f"{secret}\0" for secret in known_secrets()),
            "results": "",
            "log": "",
        }

    def _variables(self, folder: Path, environment: dict[str, str]) -> dict[str, str]:
        schedule, plan = self.plan_node.context.schedule, self.plan_node.step.plan
        return {
            "PROJECT_ROOT": str(schedule.project.root),
            "WARDEN_DIR": str(schedule.project.home),
            "WARDEN_RUNS": str(schedule.project.runs),
            "WARDEN_RUN_ID": self.plan_node.send(events.WhichRun()),
            "WARDEN_PLAN_NAME": plan.name,
            "WARDEN_LOG": str(folder / "log"),
            "WARDEN_ENV_FILE": str(folder / "env.sh"),
            "WARDEN_SCRIPT": str(folder / "plan.md"),
            "WARDEN_STATE_KEY_FILE": str(default_key_file()),
            "WARDEN_PYTHON": sys.executable,
            "WARDEN_CLEARED_DATABASE": environment.get("DATABASE_URL", ""),
            result_file.VARIABLE: str(folder / "results"),
        }

    def _store_log(self, output: Output, run_id: str) -> None:
        """Store a plan's log where the bash runner kept it. A second plan of the same name gets a file of its own."""
        project, step = self.plan_node.context.schedule.project, self.plan_node.step
        if project.is_hidden:
            path = project.home / "logs" / f"{step.plan.name}-{run_id}.log"
            path = path.with_name(f"{step.plan.name}-{step.index + 1}-{run_id}.log") if path.exists() else path
            write_file(path, output.text().encode())
