"""What a run will do, settled before any plan is imported. Whatever is unsafe is refused here."""

import hashlib
import sys
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import msgspec

from warden.config.environment import Settings, load_settings
from warden.config.project import Project
from warden.outcomes import SetupError, UsageError
from warden.postgres.address import Address
from warden.record.model import DatabaseEntry, PlanEntry, Shard
from warden.record.provenance import code_fingerprint
from warden.runner.plans.chains import Chain, chains_for_workers, shard_owners
from warden.runner.plans.database_access import DatabaseAccess
from warden.runner.plans.discovery import matching
from warden.runner.plans.fresh_databases import copy_sources
from warden.runner.plans.order import order, requirements
from warden.runner.plans.plan_file import PlanFile
from warden.text import truncated_list

_DEBUGGING_SECONDS = 7 * 24 * 3600


@dataclass(frozen=True, kw_only=True)
class Options:
    """The flags of a run that decide what it does."""

    destructive: bool = False
    strict: bool = False
    release: bool = False
    require_verdict: bool = False
    tiers: Sequence[str] = ()
    base: str = ""  # the git ref that contracts judge changes from
    write_evidence: bool = False
    update_snapshots: bool = False
    keep_database: bool = False
    debug: bool = False  # stop in the debugger at each failure, with no time limit
    shard: tuple[int, int] | None = None  # which, from 1, and of how many


@dataclass(frozen=True)
class Step:
    """One turn of one plan, with its place in the run and its time limit."""

    index: int
    plan: PlanFile
    entry: PlanEntry
    seconds: float


@dataclass(frozen=True)
class Schedule:
    """A run's steps in order, with its settings and its database."""

    project: Project
    options: Options
    settings: Settings
    access: DatabaseAccess
    steps: list[Step]
    not_selected: list[PlanFile]
    notes: list[str]  # for the run's first lines
    changes: dict[PlanFile, tuple[Path, list[str]]]  # under --base: each contract's repository, and what changed in it
    shard: Shard | None = None
    narrowed: str = ""  # by --failed or --changed: why the plans that it left out need no run

    @property
    def address(self) -> Address | None:
        """The user's database, or None for the throwaway server."""
        return self.access.address

    @property
    def writing(self) -> list[int]:
        """The steps that may change the database that plans share."""
        return _writing(self.steps, self.access)

    @property
    def fresh(self) -> list[int]:
        """The steps that run on a database of their own."""
        return [step.index for step in self.steps if step.plan.declared.is_fresh and not step.entry.left_out]

    @cached_property
    def only_reads(self) -> bool:
        """Whether no step may change a database."""
        return not (self.writing or self.fresh)

    @cached_property
    def sources(self) -> dict[int, int]:
        """For each fresh step that doesn't start empty, the step whose database it copies."""
        found = copy_sources([step.plan for step in self.steps], self.access.may_write)
        return {step: source for step, source in found.items() if not self.steps[step].entry.left_out}

    @cached_property
    def chains(self) -> list[Chain]:
        """The steps, divided for workers."""
        return chains_for_workers([step.plan for step in self.steps], self.writing)

    @cached_property
    def held_read_only(self) -> set[int]:
        """The steps during which the throwaway server makes new sessions of the shared database read-only.

        From the first step that may write to the last that is tied to one, steps run alone and in order in every mode,
        and a service that one of them started may write for the next. So those are not held. Nor is any step in a
        project with fresh plans, whose tools may connect to the shared database at any time to create another.
        """
        if any(plan.declared.is_fresh for plan in [*(step.plan for step in self.steps), *self.not_selected]):
            return set()
        first = min(self.writing, default=0)
        in_order = {step for chain in self.chains if chain.alone for step in chain.steps if step >= first}
        return set(range(len(self.steps))) - in_order

    @property
    def database(self) -> DatabaseEntry:
        """The run's database and where that setting came from, as the record holds them."""
        source = self.settings.sources.get("DATABASE_URL")
        if self.address:
            return DatabaseEntry(name=str(self.address), source=f"DATABASE_URL, from the {source}")
        unset = f"empty in the {source}" if source else "not set"
        return DatabaseEntry(name="throwaway Postgres, started on first use", source=f"DATABASE_URL is {unset}")


def prepare(
    project: Project, plans: list[PlanFile], wanted: list[PlanFile], options: Options, *, announce: bool = True
) -> Schedule:
    """Settle what a run will do, without importing any plan.

    Args:
        project: The project.
        plans: All its plans.
        wanted: Those that were asked for.
        options: The run's flags.
        announce: False for a worker's copy of a schedule, whose pre-flight commands have run already.

    Raises:
        SetupError: The settings are wrong, or the run could change a database that may not be lost.
        UsageError: The options don't fit these plans.
    """
    if sys.flags.optimize:
        raise SetupError("Python is running with -O or PYTHONOPTIMIZE, which removes every `assert`. Turn that off.")
    settings = load_settings(project)
    access = DatabaseAccess(project, settings)
    steps = arrange(project, plans, wanted, options, may_write=options.destructive or access.kind == "throwaway")
    access.refuse_if_unsafe(list(dict.fromkeys(step.plan for step in steps if not step.entry.left_out)))
    if options.keep_database and access.address:
        raise UsageError(
            f"--keep-database keeps the throwaway server, and this run uses {access.address}.",
            remedy="Drop the flag, or run with an empty DATABASE_URL.",
        )
    _check_contract_options(steps, options)
    shard = None
    if options.shard:
        subject = [code_fingerprint(project.root), options.base, options.release]
        steps, shard = _shard(steps, _writing(steps, access), plans, subject, *options.shard)
    selected = {step.plan for step in steps}
    not_selected = [plan for plan in plans if plan not in selected]
    running = list(dict.fromkeys(step.plan for step in steps if not step.entry.left_out))
    changes = _changes(running, options)
    notes = [f"project: {project.root}"] if project.root != Path.cwd() else []
    if shard:
        notes.append(f"shard {shard.number}/{shard.count}: only `warden merge` can give the whole run's verdict")
    if any(not plan.is_python for plan in running) or settings.shell:
        from warden.runner.plans.preflight import preflight

        notes += preflight(project, settings, access, running if announce else [], not_selected, strict=options.strict)
    return Schedule(project, options, settings, access, steps, not_selected, notes, changes, shard)


def arrange(
    project: Project, plans: list[PlanFile], wanted: list[PlanFile], options: Options, *, may_write: bool
) -> list[Step]:
    """Return the steps that run `wanted` and its requirements. Without `may_write`, plans that write are left out."""
    _check_tiers(options.tiers, plans)
    # A plan that can't be read has no tier to go by, and must not slip out of the run unseen.
    in_tier = [plan for plan in wanted if not options.tiers or plan.declared.tier in options.tiers or plan.broken]
    chosen = {*in_tier, *(required for plan in in_tier for required in requirements(plan))}
    must_decide = _must_decide(project, plans)

    def left_out(plan: PlanFile) -> str:
        if plan not in chosen:
            return f"Its tier ({plan.declared.tier or 'none'}) was not chosen."
        if plan.needs_consent and not options.destructive:
            return "warden.config.sh has DESTRUCTIVE=1, so it runs only with --destructive."
        if plan.declared.is_fresh and not may_write:
            return "It creates a database on your server, so it runs only with --destructive."
        if plan.declared.destructive and not may_write:
            return "It writes to the database, so it runs only with --destructive."
        return ""

    placed = order(
        [plan for plan in wanted if plan in chosen],
        lambda plan: plan.declared.destructive and not plan.declared.is_fresh and not left_out(plan),
    )
    copy_sources(
        [plan for plan, _ in placed], lambda plan: plan.declared.needs_write_access or plan.unguarded
    )  # it may refuse
    steps: list[Step] = []
    for plan, why in [*placed, *((plan, "") for plan in wanted if plan not in chosen)]:
        in_project = plan.path.is_relative_to(project.root)
        entry = PlanEntry(
            name=plan.name,
            path=str(plan.path.relative_to(project.root) if in_project else plan.path),
            title=plan.title,
            tier=plan.declared.tier,
            destructive=plan.declared.needs_write_access,
            unguarded=plan.unguarded,
            requires=[required.name for required in plan.requires],
            outside=not plan.path.is_relative_to(project.plans),
            why=why,
            left_out=left_out(plan),
            must_decide=options.require_verdict or options.release or plan in must_decide,
        )
        seconds = _DEBUGGING_SECONDS if options.debug else plan.declared.timeout or project.config.timeout
        steps.append(Step(len(steps), plan, entry, seconds))
    return steps


def fingerprint(steps: list[Step], subject: object = None) -> str:
    """Return a hash that is the same wherever the same plans would run in the same order, on the same `subject`."""
    digest = hashlib.sha256(msgspec.json.encode(subject))
    for step in steps:
        digest.update(msgspec.json.encode([step.entry.path, step.entry.left_out, step.entry.must_decide]))
        digest.update(step.plan.path.read_bytes().replace(b"\r\n", b"\n") if not step.plan.broken else b"")
    return digest.hexdigest()


def _shard(
    steps: list[Step], writing: list[int], plans: list[PlanFile], subject: object, number: int, count: int
) -> tuple[list[Step], Shard]:
    owners = shard_owners([step.plan for step in steps], writing, count)
    selected = {step.plan for step in steps}
    shard = Shard(
        number=number,
        count=count,
        fingerprint=fingerprint(steps, subject),
        plans=[step.entry for step in steps],
        owners=owners,
        not_selected=[plan.full_name for plan in plans if plan not in selected],
    )
    own = [step for step, owner in zip(steps, owners, strict=True) if owner == number]
    return [replace(step, index=index) for index, step in enumerate(own)], shard


def _check_contract_options(steps: list[Step], options: Options) -> None:
    if (options.base or options.write_evidence) and not any(step.plan.contract for step in steps):
        raise UsageError("--base and --write-evidence are for contracts, and none is selected.")


def _changes(plans: list[PlanFile], options: Options) -> dict[PlanFile, tuple[Path, list[str]]]:
    """List the files that changed since `--base` for each contract, before any plan can add files of its own."""
    contracts = [plan for plan in plans if plan.contract]
    if not options.base:
        return {}
    from warden.runner.plans.git_history import Repository

    repositories = {plan: Repository(plan.path.parent) for plan in contracts}
    return {plan: (found.root, found.changed_since(options.base)) for plan, found in repositories.items()}


def _check_tiers(chosen: Sequence[str], plans: list[PlanFile]) -> None:
    tiers = sorted({plan.declared.tier for plan in plans if plan.declared.tier})
    if unknown := [tier for tier in chosen if tier not in tiers]:
        raise UsageError(
            f"No plan has the tier {unknown[0]!r}. The tiers are: {truncated_list(tiers, shown=30) or 'none'}."
        )


def _must_decide(project: Project, plans: list[PlanFile]) -> set[PlanFile]:
    found = {selector: matching(selector, plans) for selector in project.config.require_verdict}
    if unknown := [selector for selector, matched in found.items() if not matched]:
        raise SetupError(f"`require_verdict` in {project.where_to_configure} lists {unknown[0]!r}, which is no plan.")
    return {plan for matched in found.values() for plan in matched}


def _writing(steps: list[Step], access: DatabaseAccess) -> list[int]:
    def writes(plan: PlanFile) -> bool:
        return access.may_write(plan) or (access.kind == "throwaway" and bool(plan.declared.extensions))

    return [
        step.index for step in steps if writes(step.plan) and not (step.plan.declared.is_fresh or step.entry.left_out)
    ]
