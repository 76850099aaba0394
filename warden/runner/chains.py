"""Divides a run's steps into chains, which can run apart from one another."""

from dataclasses import replace
from itertools import pairwise
from typing import NamedTuple

from warden.runner.agenda import Agenda, Step
from warden.runner.plan_file import PlanFile


class Chain(NamedTuple):
    steps: list[int]
    alone: bool = False  # nothing else may run meanwhile


def tied_steps(steps: list[Step]) -> list[list[int]]:
    """Plans are tied by `requires`. Markdown plans that declare nothing may share anything, so they are all tied."""
    group: dict[PlanFile, set[PlanFile]] = {step.plan: {step.plan} for step in steps}
    undeclared = [step.plan for step in steps if step.plan.script and (step.plan.unguarded or step.plan.needs_consent)]
    ties = [(step.plan, required) for step in steps for required in step.plan.requires if required in group]
    for one, other in [*ties, *pairwise(undeclared)]:
        if group[one] is not group[other]:
            group[one] |= group[other]
            group |= dict.fromkeys(group[other], group[one])
    chains: dict[int, list[int]] = {}
    for step in steps:
        chains.setdefault(id(group[step.plan]), []).append(step.index)
    return list(chains.values())


def chains_for_workers(agenda: Agenda) -> list[Chain]:
    """In starting order. On a user's database, all from the first write to the last is one chain, which runs alone."""
    chains = tied_steps(agenda.steps)
    writing = [step.index for step in agenda.steps if _may_write(step)] if agenda.address else []
    if not writing:
        return list(map(Chain, chains))
    first, last = writing[0], writing[-1]
    within: list[list[int]] = []
    while within != (overlapping := [chain for chain in chains if chain[0] <= last and chain[-1] >= first]):
        within = overlapping
        first, last = min(chain[0] for chain in within), max(chain[-1] for chain in within)
    before, after = (chain for chain in chains if chain[-1] < first), (chain for chain in chains if chain[0] > last)
    return [*map(Chain, before), Chain(list(range(first, last + 1)), alone=True), *map(Chain, after)]


def shard_owners(steps: list[Step], count: int) -> list[int]:
    """The shard of each step, from 1. Each chain goes to the emptiest shard, the longest first."""
    owners, sizes = [0] * len(steps), [0] * min(count, len(steps))
    for chain in sorted(tied_steps(steps), key=len, reverse=True):
        emptiest = sizes.index(min(sizes))
        sizes[emptiest] += len(chain)
        for index in chain:
            owners[index] = emptiest + 1
    return owners


def only(steps: list[Step], kept: list[bool]) -> list[Step]:
    chosen = [step for step, keep in zip(steps, kept, strict=True) if keep]
    return [replace(step, index=index) for index, step in enumerate(chosen)]


def _may_write(step: Step) -> bool:
    return (step.plan.declared.destructive or step.plan.unguarded) and not step.entry.left_out
