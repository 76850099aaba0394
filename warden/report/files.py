"""Writes every report of a run."""

import os
from collections.abc import Callable
from typing import NamedTuple

from warden.record.model import Run
from warden.record.store import RunFolder
from warden.record.trends import add_trends
from warden.report.comment import comment_markdown
from warden.report.junit import junit_xml
from warden.report.markdown import summary_markdown
from warden.report.page.document import run_page


class Report(NamedTuple):
    file: str  # in the run's folder
    render: Callable[[Run], bytes]


REPORTS = {
    "junit": Report("junit.xml", junit_xml),
    "markdown": Report("summary.md", lambda run: comment_markdown(run).encode()),
    "html": Report("report.html", run_page),
}


def write_reports(run: Run, folder: RunFolder) -> None:
    """First the record gains what reports need from outside it, so that they can be rebuilt from it alone."""
    add_trends(run, folder.runs)
    if run.trends or run.vanished:
        folder.save(run)
    folder.write(folder.runs / f"{run.run}.md", summary_markdown(run).encode())
    for report in REPORTS.values():
        folder.write(folder.path / report.file, report.render(run))
    if os.environ.get("GITHUB_ACTIONS") == "true":
        from warden.report.github import tell_github

        tell_github(run, folder.path)
