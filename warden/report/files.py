"""Writes every report of a run."""

from warden.record.model import Run
from warden.record.store import RunFolder
from warden.report.junit import junit_xml
from warden.report.markdown import summary_markdown


def write_reports(run: Run, folder: RunFolder) -> None:
    folder.write(folder.path / "junit.xml", junit_xml(run))
    folder.write(folder.runs / f"{run.run}.md", summary_markdown(run).encode())
