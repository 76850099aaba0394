"""Parts of the page, for another program's page."""

from collections.abc import Iterator, Sequence

from warden.record.model import Check, Run
from warden.report.page.checks import EVIDENCE_BYTES, badge, check_body
from warden.report.page.document import stylesheet, verdict_banner
from warden.report.page.markup import Child, Markup, Room, joined, tag

# With an id in it, the selector outweighs the host's rules for its own table.
_SCOPE = ":is(.warden, #warden)"
_NO_EMPTY_LOG = ".extraHTML:has(.warden) ~ .logwrapper:not(:has(.log:not(:empty))) { display: none; }"
_HOSTED = """
    color-scheme: light; background: none; font-size: 14px; white-space: normal;
    .verdict { max-width: 63rem; margin-bottom: 1rem; }
    .plan { max-width: 63rem; margin: .3rem 0; }
    .plan > ul:first-child > :first-child { border-top: 0; }
"""


def run_summary(run: Run) -> Markup:
    """The verdict, and the styles that every other part needs."""
    styles = f"{_SCOPE} {{ {stylesheet().replace(':root', '&')} & {{ {_HOSTED} }} }} {_NO_EMPTY_LOG}"
    return joined(tag("style", Markup(styles)), tag("div.warden", verdict_banner(run)))


def check_figures(run: Run, items: Sequence[Sequence[Check]]) -> Iterator[Markup]:
    """The figures for each list of checks. Evidence goes once, with the first check that didn't pass on it if any."""
    places = {id(check): place for place, check in enumerate(run.checks)}
    homes: dict[int, Check] = {}
    for check in sorted(run.checks, key=lambda check: check.outcome == "pass"):
        for place in check.evidence:
            homes.setdefault(place, check)
    room = Room(EVIDENCE_BYTES)
    for checks in items:
        rows = [
            tag(
                "li.row.check",
                badge(check.label),
                tag("div", tag("h4", check.name), check_body(run, places[id(check)])),
                kind=check.label,
            )
            for check in checks
            if id(check) in places
        ]
        cited = [place for check in checks for place in check.evidence if homes.get(place) is check]
        yield tag("div.warden", tag("div.plan", tag("ul", rows), [_panel(run, place, room) for place in cited]))


def _panel(run: Run, place: int, room: Room) -> Child:
    from warden.report.page.evidence import evidence_panel

    return room.take(evidence_panel(run, place)) or tag("p.alert", "Its evidence is in the run's record.")
