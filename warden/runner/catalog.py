"""Finds a project's plans, and the ones that a selector names."""

import ast
import os
import re
import warnings
from collections.abc import Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from graphlib import CycleError, TopologicalSorter
from pathlib import Path, PurePosixPath

from warden.config.project import Project
from warden.outcomes import Refused, WardenError, WrongCall
from warden.runner.declaration import BadDeclaration, Plan, read_declaration
from warden.runner.flaws import Flaw, find_flaws
from warden.text import some


@dataclass(eq=False)
class PlanFile:
    path: Path
    phase: str = ""  # its folder within the plans folder
    title: str = ""
    declared: Plan = field(default_factory=Plan)
    requires: list["PlanFile"] = field(default_factory=list)
    broken: Flaw | None = None  # why it can't run at all
    flaws: dict[str, Flaw] = field(default_factory=dict)

    @property
    def name(self) -> str:
        return self.path.stem

    @property
    def full_name(self) -> str:
        return str(PurePosixPath(self.phase, self.name))

    def __repr__(self) -> str:
        return self.full_name


def find_plans(project: Project) -> list[PlanFile]:
    """Every plan, in number order, with its requirements resolved."""
    plans = sorted((_read(path, project.plans) for path in _plan_paths(project)), key=_number_order)
    if not plans:
        raise Refused(f"There is no plan in {project.plans}. A plan is a file with a name like 01-first.py.")
    for plan in plans:
        plan.requires = [_required(name, plan, plans) for name in plan.declared.requires]
    try:
        TopologicalSorter({plan: plan.requires for plan in plans}).prepare()
    except CycleError as error:
        cycle = " requires ".join(plan.full_name for plan in reversed(error.args[1]))
        raise Refused(f"Plans require each other in a cycle: {cycle}. Remove one of these requirements.") from None
    return plans


def select(selectors: Sequence[str], plans: list[PlanFile]) -> list[PlanFile]:
    """In argument order, each plan once. With no selector, all."""
    chosen = []
    for selector in selectors:
        found = matching(selector, plans) or at_path(Path(selector), plans) if selector else []
        if not found:
            raise WrongCall(f"No plan matches {selector!r}. The plans are: {some(plans, shown=30)}.")
        chosen += found
    return list(dict.fromkeys(chosen)) or plans


def matching(selector: str, plans: list[PlanFile]) -> list[PlanFile]:
    """A number, a whole name, the start of a name (with or without its number), a glob, or `phase:FOLDER`."""
    if selector.startswith("phase:"):
        return [plan for plan in plans if plan.phase == selector.removeprefix("phase:").strip("/")]
    if selector.isdecimal():
        return [plan for plan in plans if re.match(rf"0*{re.escape(selector.lstrip('0'))}(?<=\d)(?!\d)", plan.name)]
    return _named(selector, plans) or [
        plan
        for plan in plans
        if any(fnmatchcase(name, f"{selector}*") for name in (plan.name, re.sub(r"^\d+[-_]?", "", plan.name)))
    ]


def at_path(path: Path, plans: list[PlanFile]) -> list[PlanFile]:
    """The plan in this file, or those in this folder."""
    places = (Path(os.path.abspath(path)), Path(os.path.realpath(path)))
    return [plan for plan in plans if any(map(plan.path.is_relative_to, places))]


def _named(name: str, plans: list[PlanFile]) -> list[PlanFile]:
    return [plan for plan in plans if name.removesuffix(".py") in (plan.name, plan.full_name)]


def _required(name: str, by: PlanFile, plans: list[PlanFile]) -> PlanFile:
    """One plan, by name or number: a mere prefix could come to mean another plan."""
    found = matching(name, plans) if name.isdecimal() else _named(name, plans)
    found = [plan for plan in found if plan.phase == by.phase] or found
    if len(found) != 1:
        problem = f"could be any of {some(found)}" if found else f"is no plan. The plans are: {some(plans, shown=30)}"
        raise Refused(f"{by.path} requires {name!r}, which {problem}. Give its full name.")
    return found[0]


def _plan_paths(project: Project) -> list[Path]:
    def refuse(error: OSError) -> None:
        raise Refused(f"Can't read the plans in {error.filename}: {error.strerror}.")

    paths = []
    for folder, subfolders, files in os.walk(project.plans, onerror=refuse, followlinks=True):
        subfolders[:] = [name for name in subfolders if name[0] != "." and Path(folder, name) != project.runs]
        paths += [Path(folder, name) for name in files if re.fullmatch(r"[0-9].*\.py", name)]
    return paths


def _number_order(plan: PlanFile) -> list[list[int | str]]:
    """9 before 10; plans at the top before those in folders, unless the folders are numbered too."""
    return [
        [*(int(piece) if place % 2 else piece for place, piece in enumerate(re.split(r"([0-9]+)", part))), -1, part]
        for part in plan.full_name.split("/")
    ]


def _read(path: Path, folder: Path) -> PlanFile:
    plan = PlanFile(path, phase="/".join(path.parent.relative_to(folder).parts))
    try:
        with warnings.catch_warnings(action="ignore"):
            module = ast.parse(path.read_bytes())
        plan.title = (ast.get_docstring(module) or "").strip().partition("\n")[0]
        plan.declared = read_declaration(module)
        plan.flaws = find_flaws(module.body)
    except SyntaxError as error:
        plan.broken = Flaw(WardenError(f"SyntaxError: {error.msg}"), error.lineno or 1)
    except BadDeclaration as error:
        plan.broken = Flaw(WardenError(str(error)), error.line)
    except (OSError, ValueError, RecursionError, MemoryError) as error:
        plan.broken = Flaw(WardenError(f"Can't read the plan: {error}"), 1)
    return plan
