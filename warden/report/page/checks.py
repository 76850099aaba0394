"""Checks on the page: those that need action, and each plan with all of its own."""

import re
import shlex
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from warden.record.conclusion import conclude
from warden.record.model import Check, PlanEntry, Run
from warden.report.page.markup import Child, Markup, Room, joined, named, table, tag
from warden.report.page.measures import judged_measure, trend
from warden.report.terminal import tally
from warden.report.wording import LABELS, gist, value_text, worst_first
from warden.text import counted, shortened, some

_NEXT = {
    "fail": "Mend what is wrong",
    "error": "The check itself broke. Mend the plan or what it calls",
    "unavailable": "Bring back what is missing",
    "underpowered": "Get the evidence that it lacks",
    "blocked": "Mend what stopped it",
    "pending": "Provide what it waits for",
}
_SHOWN_ACTIONS = 12
_OPEN_CHECKS = 60  # in a run with more, plans that passed are folded
_DETAILS_CHARACTERS = 600_000  # shared among all checks
EVIDENCE_BYTES = 1_000_000
_NO_ROOM = "The page has no room for {}. The run's record has it all."


def badge(label: str, text: str = "") -> Markup:
    return tag("span.badge", text or label, kind=label)


def action_items(run: Run) -> Iterator[Markup]:
    """Checks that stopped for one cause are one item."""
    causes = defaultdict(list)
    for check in worst_first([check for check in run.checks if check.outcome != "pass" and not check.advisory]):
        causes[(check.label, check.detail) if check.outcome == "skip" else id(check)].append(check)
    places = {id(check): place for place, check in enumerate(run.checks)}
    groups = list(causes.values())
    for first, *others in groups[:_SHOWN_ACTIONS]:
        plan = run.plans[first.step]
        where = f"{plan.path}:{first.line}" if first.line else plan.path
        paths = list(dict.fromkeys(run.plans[check.step].path for check in (first, *others)))
        again = shlex.join(["warden", "run", *(paths if len(paths) < 4 else []), *_consent(run, plan)])
        also = some([shortened(check.name, 100) for check in others[:3]], len(others), 3)
        content = [
            tag("h3", tag("a", first.name, href=f"#check-{places[id(first)]}")),
            where and tag("p.where", where),
            bool(others) and tag("p.note", f"Also: {also}"),
            _detail(first, gist(first)),
            plan.path
            and not plan.left_out
            and tag("p.next", f"{_NEXT.get(first.label, _NEXT['pending'])}, then: ", tag("code", again)),
        ]
        yield tag("li.row", badge(first.label), tag("div", content), kind=first.label)
    if rest := [check for group in groups[_SHOWN_ACTIONS:] for check in group]:
        yield tag("li.more", tag("a", f"And {len(rest):,} more: {tally(rest)}", href="#plans"))


def _consent(run: Run, plan: PlanEntry) -> list[str]:
    """The flag, if this run had it and the plan needs it: without it, the plan would not be judged again."""
    needed = {plan.name}
    for earlier in reversed(run.plans):
        if earlier.name in needed:
            needed.update(earlier.requires)
    writes = any(each.destructive for each in run.plans if each.name in needed)
    given = run.provenance and re.search(r" --(warden-)?(destructive|yes|force)\b", run.provenance.command)
    return ["--destructive"] if writes and given else []


def outcome_filter(checks: Sequence[Check]) -> Child:
    counts = Counter(check.label for check in checks)
    choices = [("all", len(checks)), *((label, counts[label]) for label in LABELS if counts[label])]
    inputs = [
        tag(
            "label",
            tag("input", type="radio", name="only", id=f"only-{label}", checked=label == "all"),
            f"{label} ",
            tag("b", f"{count:,}"),
        )
        for label, count in choices
    ]
    return len(counts) > 1 and tag("div.filter", inputs, role="radiogroup", aria_label="Show checks by outcome")


def check_body(run: Run, place: int, characters: int = 20_000) -> Markup:
    """Its measures and its detail."""
    check = run.checks[place]
    measures = [
        judged_measure(verdict, run.trends.get(f"checks/{place}/{number}", ()))
        for number, verdict in enumerate(check.verdicts[:100])
    ]
    more = len(check.verdicts) - len(measures)
    left_out = more and tag("p.note", _NO_ROOM.format(counted(more, "more measure")))
    return joined(measures, left_out, _detail(check, shortened(check.detail, characters)))


class Plans:
    """Spends the page's room on what matters most: every name, then evidence, then details, the worst first."""

    def __init__(self, run: Run, room: Room) -> None:
        self._run = run
        self._steps = run.checks_by_step()
        self._places = {id(check): place for place, check in enumerate(run.checks)}
        ranked = [self._places[id(check)] for check in worst_first(run.checks)]
        self._heads: dict[int, Markup] = {}
        self._names: dict[int, Markup] = {}
        limit = max(_DETAILS_CHARACTERS // (len(ranked) or 1), 300)
        for place in ranked:
            check = run.checks[place]
            if not self._add_head(check.step, room) or not (name := room.take(_name(check, limit))):
                break
            room.left -= len(self._row(place, None, None))
            self._names[place] = name
        for step, (_, checks) in enumerate(self._steps):
            if not checks:
                self._add_head(step, room)
        self._panels = self._evidence(ranked, room)
        self._observed = self._observations(room)
        self._bodies = {place: room.left > 0 and room.take(check_body(run, place, limit)) for place in self._names}

    def cards(self) -> Iterator[Child]:
        cut = len(self._run.checks) - len(self._names)
        bare = sum(body is None or body is False for body in self._bodies.values())
        lacking = [cut and counted(cut, "more check"), bare and f"the details of {counted(bare, 'check')}"]
        if any(lacking):
            yield tag("p.alert", _NO_ROOM.format(" or ".join(part for part in lacking if part)))
        for step, head in sorted(self._heads.items()):
            checks = self._steps[step][1]
            places = [place for check in checks if (place := self._places[id(check)]) in self._names]
            rows = [self._row(place, self._names[place], self._bodies[place]) for place in places]
            folded = len(self._run.checks) > _OPEN_CHECKS and all(
                c.outcome == "pass" and not c.verdicts for c in checks
            )
            content = [tag("ul", rows), self._panels[step], self._observed.get(step)]
            yield tag("details.plan", head, content, open=not folded)

    def _add_head(self, step: int, room: Room) -> bool:
        if step not in self._heads and (head := room.take(_plan_head(*self._steps[step]))):
            room.left -= 60  # the card around it
            self._heads[step] = head
        return step in self._heads

    def _row(self, place: int, name: Child, body: Child) -> Markup:
        label = self._run.checks[place].label
        return tag("li.row.check", badge(label), tag("div", name, body), kind=label, id=f"check-{place}")

    def _evidence(self, ranked: list[int], room: Room) -> defaultdict[int, list[Child]]:
        panels = defaultdict[int, list[Child]](list)
        checks = [self._run.checks[place] for place in ranked if place in self._names]
        cited = dict.fromkeys((check.step, place) for check in checks for place in check.evidence)
        if not cited:
            return panels
        from warden.report.page.evidence import evidence_panel

        own = Room(size := min(EVIDENCE_BYTES, room.left))
        drawn, skipped = {}, Counter[int]()
        for step, place in cited:
            if skipped.total() < 3 and (panel := own.take(evidence_panel(self._run, place))):
                drawn[step, place] = panel
            else:
                skipped[step] += 1
        for (step, _), panel in sorted(drawn.items()):
            panels[step].append(panel)
        for step, count in skipped.items():
            panels[step].append(room.take(tag("p.alert", _NO_ROOM.format(f"{counted(count, 'piece')} of evidence"))))
        room.left -= size - own.left
        return panels

    def _observations(self, room: Room) -> dict[int, Child]:
        rows = defaultdict[int, list[list[Child]]](list)
        for place, seen in enumerate(self._run.observations):
            if len(rows[seen.step]) < 100:
                earlier = self._run.trends.get(f"observations/{place}", ())
                name = [tag("code", named(seen.name)), seen.note and tag("p.note", named(seen.note))]
                rows[seen.step].append([name, value_text(seen.value), trend(earlier, seen.value)])
        totals = Counter(seen.step for seen in self._run.observations)
        return {step: room.take(observed("Observations", each, totals[step])) for step, each in rows.items()}


def observed(title: str, rows: list[list[Child]], total: int) -> Markup:
    """Names, values and trends of figures that no verdict rests on."""
    width = 3 if any(row[2] for row in rows) else 2
    listed = table(["Name", "Value", "Trend"][:width], [row[:width] for row in rows], ["name", "name", ""][:width], 10)
    more = total > len(rows) and tag("p.note", _NO_ROOM.format(f"{total - len(rows):,} more"))
    return tag("section.evidence", tag("h4", title, tag("span", "recorded, not judged")), listed, more)


def _name(check: Check, limit: int) -> Markup:
    return tag("h4", shortened(check.name, limit), check.advisory and tag("span.label", "advisory"))


def _plan_head(plan: PlanEntry, checks: list[Check]) -> Markup:
    verdict = conclude(checks).verdict
    binding = any(not check.advisory for check in checks)
    word = "not run" if plan.left_out or not checks else verdict if binding else "advisory"
    access = "writes to the database" if plan.destructive else plan.unguarded and "may write to the database"
    remarks = [plan.title and plan.name, tally(checks), access, plan.why]
    return tag(
        "summary.row",
        badge(verdict if word == verdict else "pending", word),
        tag(
            "div",
            tag("h3", shortened(plan.title or plan.name, 500)),
            tag("p.note", shortened(" · ".join(remark for remark in remarks if remark), 500)),
        ),
    )


def _detail(check: Check, text: str) -> Child:
    """Keys such as "have:" stand out. What no measure worded may be code or a table, so it is set as such."""
    parts = re.split(r"(?m)^([a-z][\w -]{1,14}:)(?= )", text)
    marked = [tag("b", part) if place % 2 else part for place, part in enumerate(parts)]
    return text and tag(
        "p.detail", marked, kind="code" if check.outcome in ("fail", "error") and not check.verdicts else None
    )
