"""The whole page: the verdict, what needs action, each plan, and what was judged. It has no script."""

import re
import time
from collections.abc import Sequence
from pathlib import Path

import msgspec

from warden.record.conclusion import Conclusion, conclude
from warden.record.model import Check, PlanEntry, Run
from warden.record.provenance import gather_provenance, note_written_files
from warden.report.cautions import cautions
from warden.report.page.checks import Plans, action_items, observed, outcome_filter
from warden.report.page.markup import Child, Markup, Room, joined, named, tag
from warden.report.page.measures import trend
from warden.report.page.provenance import provenance_facts
from warden.report.wording import standing, standing_sentence, value_text
from warden.text import now

MOST_BYTES = 2_900_000
# Should a name ever slip through unescaped, it could still run nothing and load nothing.
_POLICY = "default-src 'none'; style-src 'unsafe-inline'; img-src data:; base-uri 'none'; form-action 'none'"


def run_page(run: Run) -> bytes:
    project = Path(run.provenance.root).name if run.provenance else ""
    head = tag(
        "head",
        tag("meta", charset="utf-8"),
        tag("meta", http_equiv="Content-Security-Policy", content=_POLICY),
        tag("meta", name="viewport", content="width=device-width, initial-scale=1"),
        tag("link", rel="icon", href="data:,"),
        tag("title", " · ".join(filter(None, [_word(run), project, f"Warden {run.run}"]))),
        tag("style", Markup(stylesheet())),
    )
    top = joined(_masthead(run, project), verdict_banner(run), _actions(run))
    bottom = joined(_metrics(run), tag("section", tag("h2", "What was judged"), tag("div.card", provenance_facts(run))))
    room = Room(MOST_BYTES - len(joined(head, top, bottom).encode()))
    body = tag("body", tag("main", top, _plans(run, room), bottom))
    return f"<!doctype html>\n{tag('html', head, body, lang='en')}\n".encode()


def figures_page(title: str, checks: Sequence[Check], summaries: Sequence[msgspec.Struct]) -> bytes:
    """The page for a command that judges files, with no plan. Every check is taken to rest on every summary."""
    provenance = gather_provenance(Path.cwd())
    verdict, exit_code, why = conclude(checks) if checks else Conclusion("incomplete", 0)
    run = Run(
        run=title,
        verdict=verdict,
        exit=exit_code,
        why=why,
        started=now(),
        provenance=provenance,
        plans=[PlanEntry(name=title, path="")],
        checks=[msgspec.structs.replace(check, step=0, evidence=list(range(len(summaries)))) for check in checks],
        evidence=[msgspec.to_builtins(summary) for summary in summaries],
    )
    note_written_files(run, time.time())
    return run_page(run)


def stylesheet() -> str:
    return re.sub(r"(?s)/\*.*?\*/|\n *", " ", Path(__file__).with_name("style.css").read_text("utf-8"))


def _masthead(run: Run, project: str) -> Markup:
    commit = run.provenance.commit if run.provenance else None
    started = run.started and tag("time", run.started[:16].replace("T", " ") + " UTC", datetime=run.started)
    return tag(
        "header.masthead",
        tag("p", tag("b", "Warden"), project and named(project)),
        tag("p", started, commit and tag("span", "commit ", tag("code", commit[:10]))),
    )


def _word(run: Run) -> str:
    return run.verdict.capitalize() if run.checks or run.project_plans else "Measured"


def verdict_banner(run: Run) -> Markup:
    word, counts = _word(run), standing(run.checks)
    if word == "Measured":
        return tag(
            "section.verdict",
            tag("div", tag("h1", word), tag("p.lead", "No bar was set, so nothing is judged.")),
            kind="pending",
        )
    tallies = [
        tag("div", tag("strong", f"{count:,}"), tag("span", name), kind=kind if count else "none")
        for (name, count), kind in zip(counts._asdict().items(), ("pass", "fail", "incomplete"), strict=True)
    ]
    coverage = run.project_plans and tag("p.note", f"This covers {run.coverage}.")
    return tag(
        "section.verdict",
        tag("div", tag("h1", word), tag("p.lead", standing_sentence(run.checks)), coverage),
        tag("div.counts", tallies),
        (items := [tag("li", caution) for caution in cautions(run)]) and tag("ul.cautions", items),
        kind=run.verdict,
    )


def _actions(run: Run) -> Child:
    items = list(action_items(run))
    return items and tag("section", tag("h2", "Needs action"), tag("ol.card.actions", items), id="actions")


def _plans(run: Run, room: Room) -> Markup:
    if not run.checks and run.evidence:
        from warden.report.page.evidence import evidence_panel

        return tag("div.plan", [room.take(evidence_panel(run, place)) for place in range(len(run.evidence))])
    heading = tag("div.heading", tag("h2", "Plans" if run.project_plans else "Bars"), outcome_filter(run.checks))
    return tag("section", heading, Plans(run, room).cards(), id="plans")


def _metrics(run: Run) -> Child:
    written = [
        (file, name, value)
        for file, values in run.metrics.items()
        for name, value in (values.items() if isinstance(values, dict) else ())
        if not isinstance(value, dict | list)
    ]
    rows: list[list[Child]] = [
        [
            tag("code", named(f"{file}.{name}")),
            value_text(value),
            trend(run.trends.get(f"metrics/{file}/{name}", ()), value),
        ]
        for file, name, value in written[:50]
    ]
    return rows and tag("div.plan.written", observed("Metrics files", rows, len(written)))
