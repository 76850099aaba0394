"""A run, or an order of plans, as Markdown."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

from warden.record.model import Check, PlanEntry, Run
from warden.record.store import status_of
from warden.report.terminal import tally
from warden.text import one_line, visible

NO_BLOCK = "no bash block"
_SHOWN_CHECKS = 50
# GitHub makes mentions, references, links and emoji of these even after a backslash, but not within code.
_LIVE = r"((?:[@#]\w[\w/-]*|(?<!\w):[a-z+][\w+-]*:|(?:\b[a-z]{1,9}://|\bwww\.)[\w./-]*)+)"
_MARKS = r"[\\`*\[\]<>&|~#$@]|(?<![^\W_])_|_(?![^\W_])"


def summary_markdown(run: Run) -> str:
    """Up to the end of the plan list, the form is fixed, since scripts read it."""
    counts = Counter(map(status_of, run.checks))
    why = f" No verdict: {run.why}." if run.why else ""
    blocks = [
        f"# warden run {run.run}",
        f"Total: {counts['pass']} passed, {counts['fail']} failed, {counts['skip']} skipped",
        "## Plans",
        "\n".join(f"- {_entry(plan, checks)}" for plan, checks in run.checks_by_step()),
        "## Verdict",
        f"**{run.verdict.upper()}**: {tally(run.checks)} in {run.coverage}.{why}",
        *_details([check for check in run.checks if check.outcome != "pass"]),
    ]
    return "\n\n".join(blocks) + "\n"


def table(rows: Iterable[Sequence[str]]) -> str:
    head, *body = [f"| {' | '.join(map(escaped, row))} |" for row in rows]
    return "\n".join([head, "|---" * (len(re.findall(r"(?<!\\)\|", head)) - 1) + "|", *body])


def escaped(text: str) -> str:
    """Text that stays text. An underscore inside a word means nothing to Markdown, so names stay readable."""
    parts = enumerate(re.split(_LIVE, one_line(text)))
    return "".join(f"`{part}`" if place % 2 else re.sub(_MARKS, r"\\\g<0>", part) for place, part in parts)


def indented(text: str) -> str:
    """An indented block can't be closed from inside, as a fence can."""
    return "\n".join(f"    {line}" for line in visible(text).splitlines())


def _entry(plan: PlanEntry, checks: list[Check]) -> str:
    if [(check.label, check.detail) for check in checks] == [("pending", NO_BLOCK)]:
        return f"SKIP {escaped(plan.name)} ({NO_BLOCK})"
    counts = Counter(map(status_of, checks))
    word = "FAIL" if counts["fail"] else "PASS" if counts["pass"] else "SKIP"
    failed = f"{counts['fail']} failed, " if counts["fail"] else ""
    return f"{word} {escaped(plan.name)} ({counts['pass']} passed, {failed}{counts['skip']} skipped)"


def _details(checks: list[Check]) -> Iterator[str]:
    for check in sorted(checks, key=lambda check: not check.failed)[:_SHOWN_CHECKS]:
        advisory = " (advisory)" if check.advisory else ""
        yield f"**{check.label}**{advisory} {escaped(check.plan)}: {escaped(check.name)}"
        if check.detail:
            yield indented(check.detail)
    if len(checks) > _SHOWN_CHECKS:
        yield f"{len(checks) - _SHOWN_CHECKS:,} more are in the run's record."
