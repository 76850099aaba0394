"""Checks a project's set-up without running a plan. Each finding that isn't sound has the command that mends it."""

import os
import shlex
import stat
from collections.abc import Iterator
from contextlib import chdir, closing
from dataclasses import replace
from pathlib import Path
from typing import Literal

import msgspec

from warden.config.environment import DEFAULT_TEMPLATE, Settings, load_settings, secrets_file
from warden.config.project import BadSettings, Project, find_project
from warden.outcomes import Failed, Pending, Unavailable, WardenError
from warden.postgres.programs import NotInstalled
from warden.postgres.throwaway import Throwaway
from warden.record.signoffs.file import FILE_NAME
from warden.report.plan_order import has_order_table, sync_order_table
from warden.runner.database_doctor import describe_access
from warden.runner.execution.signing import project_signoffs, refuse_unknown_plans
from warden.runner.plan_context import PlanContext
from warden.runner.plans.database_access import UnsafeEnvFile
from warden.runner.plans.declaration import Plan
from warden.runner.plans.discovery import find_plans
from warden.runner.plans.gold_files import GoldFile, find_gold_files
from warden.runner.plans.lint import Flaw
from warden.runner.plans.plan_file import PlanFile
from warden.runner.plans.schedule import Options, Schedule, arrange, prepare
from warden.runner.plans.script import syntax_flaw
from warden.text import pluralize, truncated_list


class DoctorFinding(msgspec.Struct, frozen=True):
    """One result of `warden doctor`, with the commands that mend it."""

    subject: str
    status: Literal["ok", "warning", "fault"]  # a warning leaves checks undecided, or may be meant so
    detail: str
    mend: list[str] = []  # shell commands


def diagnose(start: Path) -> Iterator[DoctorFinding]:
    try:
        project = find_project(start)
    except WardenError as error:
        yield _fault("config", error, ["warden init"])
        return
    yield DoctorFinding(
        "config", "ok", _shown(project.config_file) if project.config_file else "none, so the defaults apply"
    )
    yield _runs(project)

    settings = None
    try:
        settings = load_settings(project)
        yield DoctorFinding(
            "settings", "ok", f"{pluralize(len(project.config.secrets), 'secret')} required, none missing"
        )
    except WardenError as error:
        yield _fault("settings", error, [_edit(project.root / (project.config.env_template or DEFAULT_TEMPLATE))])
    yield from _secrets_mode(secrets_file(project))

    try:
        plans = find_plans(project)
        yield from _plans(project, plans)
        yield from _signoffs(project, plans)
    except WardenError as error:
        empty = not any(project.plans.rglob("[0-9]*"))
        places = [project.plans, project.config_file]
        search = f"grep -rn 'requires\\|require_verdict' {' '.join(map(_quoted, filter(None, places)))}"
        yield _fault("plans", error, ["warden init" if empty else search])
        settings = None
    if settings is None:
        yield DoctorFinding(
            "database", "warning", "The database and the gold wait for the faults above.", ["warden doctor"]
        )
        return
    yield from _database(project, plans)
    yield from _gold_files(project, plans, settings)


def _runs(project: Project) -> DoctorFinding:
    nearest = next(folder for folder in (project.runs, *project.runs.parents) if os.path.lexists(folder))
    if not nearest.is_dir():
        mend = f"mv {_quoted(nearest)} {_quoted(nearest)}.old"
        return DoctorFinding("runs", "fault", f"{_shown(nearest)} is in the way: records need a folder there.", [mend])
    if not os.access(nearest, os.W_OK | os.X_OK):
        return DoctorFinding(
            "runs", "fault", f"{_shown(nearest)} can't be written.", [f"chmod u+wx {_quoted(nearest)}"]
        )
    return DoctorFinding("runs", "ok", f"records go to {_shown(project.runs)}")


def _fault(subject: str, error: WardenError, otherwise: list[str]) -> DoctorFinding:
    """The error's own commands mend it, or an edit of the file that it is about, or else `otherwise`."""
    edit = [_edit(error.file)] if isinstance(error, BadSettings) and error.file else []
    detail = "\n".join(filter(None, [error.problem, error.remedy]))
    return DoctorFinding(subject, "fault", detail, error.commands or edit or otherwise)


def _secrets_mode(path: Path) -> Iterator[DoctorFinding]:
    if not os.path.isfile(path):
        return
    mode = stat.S_IMODE(path.stat().st_mode)
    if mode & 0o077:
        detail = f"Other users have access to {_shown(path)} (mode {mode:o})."
        yield DoctorFinding("secrets", "fault", detail, [f"chmod 600 {_quoted(path)}"])
    else:
        yield DoctorFinding("secrets", "ok", f"{_shown(path)} is yours alone")


def _plans(project: Project, plans: list[PlanFile]) -> Iterator[DoctorFinding]:
    entries = [step.entry for step in arrange(project, plans, plans, Options(), may_write=True)]
    faults = [(plan, flaw) for plan in plans for flaw in _flaws(plan) if flaw.error.outcome == "error"]
    for plan, flaw in faults:
        yield DoctorFinding("plans", "fault", f"{_shown(plan.path)}:{flaw.line}: {flaw.error}", [_edit(plan.path)])
    if not faults:
        yield DoctorFinding(
            "plans",
            "ok",
            f"{pluralize(len(plans), 'plan')}, in this order: {truncated_list([e.name for e in entries])}",
        )
    table = project.root / "SEQUENCE.md"
    if has_order_table(table):
        try:
            sync_order_table(table, entries, only_check=True)
        except WardenError:
            detail = f"The order in {_shown(table)} is out of date."
            yield DoctorFinding("plans", "fault", detail, [f"warden list --write {_quoted(table)}"])


def _signoffs(project: Project, plans: list[PlanFile]) -> Iterator[DoctorFinding]:
    try:
        refuse_unknown_plans(project, plans)
    except WardenError as error:
        yield DoctorFinding("sign-offs", "fault", str(error), [_edit(project.root / FILE_NAME)])
        return
    if signed := project_signoffs(project).places:
        yield DoctorFinding(
            "sign-offs", "ok", f"{pluralize(len(signed), 'check')} signed off. A run shows which still stand"
        )


def _flaws(plan: PlanFile) -> list[Flaw]:
    """All that is wrong with a plan and can be seen without running it."""
    if plan.broken:
        return [plan.broken]
    criteria = plan.contract.criteria if plan.contract else []
    malformed = [Flaw(WardenError(each.problem[1]), each.problem[0]) for each in criteria if each.problem]
    commands = [syntax_flaw([each.command], each.lines["CHECK"]) for each in criteria if each.command]
    syntax = filter(None, [syntax_flaw(plan.script), *commands])
    return [*plan.flaws.values(), *plan.uncalled.values(), *malformed, *syntax]


def _database(project: Project, plans: list[PlanFile]) -> Iterator[DoctorFinding]:
    try:
        schedule = prepare(project, plans, plans, Options())
    except WardenError as error:
        config = _edit(project.config_file or project.root / "warden.toml")
        mend = [config] if isinstance(error, UnsafeEnvFile) else error.commands or [_set_database(project)]
        yield DoctorFinding("database", "fault", "\n".join(filter(None, [error.problem, error.remedy])), mend)
        return
    with closing(Throwaway()) as throwaway:
        # As a plan that only reads, so that nothing is changed or created.
        step = schedule.steps[0]
        reader = replace(step.plan, declared=Plan(), unguarded=False)
        context = PlanContext(schedule, replace(step, plan=reader), throwaway)
        with context.entered():
            try:
                sql = "select name, installed_version is not null, quote_ident(name) from pg_available_extensions"
                extensions = {name: rest for name, *rest in context.connections.fetch(sql)[1]}
            except WardenError as error:
                yield _unreachable(schedule, error)
                return
            version = context.connections.server_version.partition(" ")[0]
    database = schedule.database
    yield DoctorFinding("database", "ok", f"Postgres {version} answers: {database.name} ({database.source})")
    yield from _extensions(schedule, plans, extensions, version.partition(".")[0])
    writers = [plan for plan in plans if plan.declared.needs_write_access]
    if schedule.access.may_be_lost:
        return
    detail, commands = describe_access(schedule)
    yield DoctorFinding("database", "ok", detail, commands)
    if writers:
        detail = (
            f"`scratch` doesn't list this database, so {truncated_list(writers)} can't run on it. A throwaway will do."
        )
        yield DoctorFinding("database", "warning", detail, ["DATABASE_URL= warden run"])


def _unreachable(schedule: Schedule, error: WardenError) -> DoctorFinding:
    from warden.postgres.connections import ConnectionRejected

    if isinstance(error, NotInstalled):
        detail = f"{error.problem} Checks that use a database will be unavailable."
        return DoctorFinding("database", "warning", detail, error.commands[:1])
    if schedule.address is None:
        return _fault("database", error, ["unset WARDEN_POSTGRES_BIN"])
    if isinstance(error, ConnectionRejected) or not isinstance(error, Unavailable):
        return DoctorFinding("database", "fault", error.problem, [_set_database(schedule.project)])
    start = schedule.project.config.start_database
    return DoctorFinding(
        "database", "fault", error.problem, [start or "DATABASE_URL= warden run    # or start your server"]
    )


def _extensions(
    schedule: Schedule, plans: list[PlanFile], extensions: dict[str, list[object]], major: str
) -> Iterator[DoctorFinding]:
    needs = [(name, plan) for plan in plans for name in plan.declared.extensions]
    created = {name for name, plan in needs if plan.declared.needs_write_access or schedule.address is None}
    for name, plan in dict(needs).items():
        if name not in extensions:
            search = f"apt-cache search {shlex.quote(f'postgresql-{major}-.*{name}')}    # then install it"
            yield DoctorFinding(
                "database", "fault", f"{plan} needs the extension {name}, which the server lacks.", [search]
            )
        elif not extensions[name][0] and name not in created:
            create = shlex.quote(f"create extension {extensions[name][1]} cascade")
            detail = f"{plan} needs the extension {name}, which the database lacks."
            yield DoctorFinding("database", "fault", detail, [f'psql "$DATABASE_URL" -c {create}'])


def _gold_files(project: Project, plans: list[PlanFile], settings: Settings) -> Iterator[DoctorFinding]:
    files = find_gold_files(plans, settings)
    if not files:
        yield DoctorFinding("gold", "ok", "no plan or setting names a gold file outright")
    yield from (_gold(project, file) for file in files)


def _gold(project: Project, file: GoldFile) -> DoctorFinding:
    from warden.data.gold import read_gold
    from warden.data.reader import SEALED_START

    path = project.root / Path(file.path).expanduser()
    try:
        with chdir(project.root):
            gold = read_gold(file.path, **file.options or {})
    except Pending as pending:
        if path.is_file() and path.stat().st_size:  # such as a sealed split, which nothing may be copied over
            with path.open("rb") as stream:
                is_sealed = stream.read(len(SEALED_START)) == SEALED_START
            return DoctorFinding("gold", "ok" if is_sealed else "warning", str(pending))
        detail = f"{_shown(path)} ({file.named_by}) is missing or empty, so its checks may be pending."
        return DoctorFinding(
            "gold", "warning", detail, [f"mkdir -p {_quoted(path.parent)}", f"cp YOUR_FILE {_quoted(path)}"]
        )
    except WardenError as error:
        if file.options is None and isinstance(error, Failed):
            detail = f"{error}\nIt was read with default options, and its plan may pass others."
            return DoctorFinding("gold", "warning", detail, [_edit(path)])
        # The cure is in the file, or is an option that the plan must pass.
        return DoctorFinding("gold", "fault", str(error), [_edit(path, *[file.plan] if file.plan else [])])
    return DoctorFinding("gold", "ok", f"{_shown(path)} ({file.named_by}): {pluralize(len(gold), 'labelled row')}")


def _set_database(project: Project) -> str:
    if "DATABASE_URL" in os.environ:
        return "export DATABASE_URL=postgresql://USER:PASSWORD@HOST:PORT/NAME"
    return f"{_edit(secrets_file(project))}    # set DATABASE_URL"


def _shown(path: Path) -> str:
    return str(path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path)


def _quoted(path: Path) -> str:
    return shlex.quote(_shown(path))


def _edit(*paths: Path) -> str:
    return f"${{EDITOR:-vi}} {' '.join(map(_quoted, paths))}"
