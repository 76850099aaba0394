"""The process in which `warden run` runs pytest. It reports each result to its parent as it comes."""

import atexit
import gc
import os
import signal
import sys
import threading
import traceback
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from typing import Any, NoReturn

from warden.config import sealed_words
from warden.config.environment import SHELL_LIBRARY
from warden.config.redaction import watching_for_secrets
from warden.postgres.throwaway import Throwaway
from warden.probes.processes import ask_session_to_end
from warden.progress import has_terminal, relay_progress
from warden.runner import events
from warden.runner.execution.channel import Channel
from warden.runner.plan_environment import plan_environment, steers_connections
from warden.runner.plans.schedule import Schedule

# Plans must not depend on how the project's other tests are run. Arguments after `--` can turn these back on.
_PYTEST_OPTIONS = (
    *("--override-ini=addopts=", "--override-ini=required_plugins=", "--override-ini=strict_config=false"),
    # A setting may be that of a plugin which is left out, and Warden, itself a plugin, is already imported.
    *("-Wignore::pytest.PytestConfigWarning", "-Wignore::pytest.PytestAssertRewriteWarning", "-pno:pastebin"),
    *("--capture=no", "--tb=native", "--no-summary", "-qq", "--color=no"),
)
_NO_AUTOLOAD = "PYTEST_DISABLE_PLUGIN_AUTOLOAD"  # the flag for this is not in every pytest 8


def run_child(
    schedule: Schedule,
    steps: Sequence[int],
    pytest_args: Sequence[str],
    throwaway: Throwaway,
    channel: Channel,
    output: int,
) -> NoReturn:
    """Call this in a fresh fork, with signals blocked. Everything that it or its commands print goes to `output`."""
    try:
        watched = has_terminal()
        os.setsid()  # so that one signal reaches all that the plans start
        throwaway.leave_to_parent()
        signal.signal(signal.SIGINT, signal.default_int_handler)
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
        signal.signal(signal.SIGHUP, signal.SIG_DFL)
        keyboard = os.dup(0) if schedule.options.debug else None  # for the debugger alone
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        os.dup2(output, 1)
        os.dup2(output, 2)
        sys.stdout = sys.stderr = open(1, "w", buffering=1, encoding="utf-8", errors="backslashreplace", closefd=False)  # noqa: SIM115
        signal.pthread_sigmask(signal.SIG_SETMASK, [])
        guards = ExitStack()  # never closed, since exit handlers and threads run after pytest has ended
        status = _run_pytest(schedule, steps, pytest_args, throwaway, channel, watched, keyboard, guards)
        _stop_workers()
        atexit._run_exitfuncs()
        ask_session_to_end(os.getpid())  # while their output still has a reader, so that they can say goodbye
        sys.stdout.flush()
        channel.send(events.Ended(status))
    except KeyboardInterrupt:
        pass
    except BaseException:
        traceback.print_exc()
    finally:
        os._exit(0)  # the code above this frame is the parent's


def _stop_workers() -> None:
    """End the processes that `multiprocessing` would wait for at exit, such as joblib's idle workers."""
    if multiprocessing := sys.modules.get("multiprocessing"):
        for worker in multiprocessing.active_children():
            worker.terminate()


def _run_pytest(
    schedule: Schedule,
    steps: Sequence[int],
    pytest_args: Sequence[str],
    throwaway: Throwaway,
    channel: Channel,
    watched: bool,
    keyboard: int | None,
    guards: ExitStack,
) -> int:
    import pytest

    from warden.runner.changes.input_watch import InputWatch
    from warden.runner.execution.conftest_watch import ConftestWatch
    from warden.runner.execution.plugins import NO_PLUGINS, choose_plugins
    from warden.runner.execution.session import plan_plugins
    from warden.runner.formats.nodes import PlanNode
    from warden.runner.formats.python import loader

    project, printed, process, sending = schedule.project, sys.stdout, os.getpid(), threading.Lock()

    def send(event: events.Event) -> Any:
        if os.getpid() != process:
            os._exit(1)  # a plan's own fork must not report the remaining checks a second time
        with sending:
            if isinstance(event, events.Beginning):
                with suppress(ValueError, OSError):
                    sys.stdout.flush()
            channel.send(event)
            return channel.receive() if isinstance(event, events.ANSWERED) else None

    if watched and keyboard is None:
        relay_progress(lambda text: send(events.Working(text)))

    class Supervised:
        interrupted = False  # pytest.exit can claim any exit code

        def pytest_keyboard_interrupt(self) -> None:
            self.interrupted = True

        @pytest.hookimpl(tryfirst=True)
        def pytest_load_initial_conftests(self, early_config: pytest.Config) -> None:
            loader.install(early_config, project)

        @pytest.hookimpl(specname="pytest_load_initial_conftests")
        def pytest_before_conftests(self) -> None:
            """Restore the connection variables that the run has vetted.

            Plugins have loaded by now, and one such as pytest-env may have named a database that this run did not vet.
            """
            for name in [name for name in os.environ if name == _NO_AUTOLOAD or steers_connections(name)]:
                del os.environ[name]
            os.environ.update(vetted)

        @pytest.hookimpl(tryfirst=True)
        def pytest_configure(self) -> None:
            sys.stdout = open(os.devnull, "w")  # noqa: SIM115  (pytest's own report is written to this)

        def pytest_sessionstart(self) -> None:
            sys.stdout = printed

        def pytest_sessionfinish(self) -> None:
            gc.freeze()  # or pytest's last collection would walk every library's objects

        def pytest_collectreport(self, report: pytest.CollectReport) -> None:
            if report.failed:
                print(report.longreprtext, file=printed)

        def pytest_internalerror(self, excrepr: object) -> None:
            print(excrepr, file=printed)

        def pytest_collection_finish(self, session: pytest.Session) -> None:
            if strays := [item for item in session.items if not item.getparent(PlanNode)]:
                raise pytest.UsageError(f"{strays[0].path} is not a plan.")

    os.chdir(project.root)
    sys.path.insert(0, str(project.root))
    os.environ.pop("PYTEST_ADDOPTS", None)
    if any(schedule.steps[step].plan.is_python for step in steps):
        chosen = choose_plugins(project, [*(step.plan for step in schedule.steps), *schedule.not_selected])
        plugins = list(chosen.arguments)
    else:  # nothing of the project's Python is needed
        chosen, plugins = NO_PLUGINS, [*NO_PLUGINS.arguments, "--noconftest", f"--config-file={os.devnull}"]
    if not pytest_args:  # only an option could call on these
        plugins += ["-pno:stepwise", "-pno:setuponly", "-pno:setupplan"]
    start = project.plans if project.plans.is_dir() else SHELL_LIBRARY  # holds no test
    arguments = [f"--rootdir={project.root}", *_PYTEST_OPTIONS, *plugins, str(start), *pytest_args]
    supervised = Supervised()
    guards.enter_context(plan_environment(schedule, throwaway))  # conftests load before any plan, and are held like one
    guards.enter_context(watching_for_secrets(lambda secret: send(events.Secret(secret))))
    vetted = {name: value for name, value in os.environ.items() if name == _NO_AUTOLOAD or steers_connections(name)}
    os.environ[_NO_AUTOLOAD] = "" if chosen.autoload else "1"
    sealed_words.listeners[:] = [lambda values: send(events.Sealed(list(values)))]
    watch: list[object] = [ConftestWatch()]
    if not pytest_args and keyboard is None:  # a pass with their help says nothing of an ordinary run
        watch.append(InputWatch(schedule, send))
    if keyboard is not None:
        from warden.runner.execution.debugger import Debugger

        watch.append(Debugger(keyboard, printed, send))
    status = pytest.main(arguments, [*plan_plugins(schedule, steps, throwaway, send), *watch, supervised])
    return int(pytest.ExitCode.INTERRUPTED if supervised.interrupted else status)
