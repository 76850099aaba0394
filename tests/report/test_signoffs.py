"""Every report shows a sign-off, and none counts it as proof."""

import datetime
import html
import shutil
import subprocess
from pathlib import Path
from xml.etree import ElementTree

import pytest
from markdown_it import MarkdownIt

from tests.support import Project, needs

REASON = "<img src=x onerror=console.log(1)> *Known* [gap](x) @team \x1b[2J"
SHOWN = REASON.replace("\x1b", r"\x1b")
PLAN = """
    def test_sound(): assert __name__
    def test_accuracy(): warden.score("rows.csv", "rows.csv", min_n=4).accuracy.at_least(0.9)
    def test_copy():
        '''The wording is approved'''
        warden.manual("The notice reads well.")
"""


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    needs("git")
    project = Project(tmp_path_factory.mktemp("signed"))
    for args in (["init", "-q"], ["config", "user.name", "R&D *Lead*"], ["config", "user.email", "test@example.com"]):
        subprocess.run(["git", *args], cwd=project.root, check=True)
    project.write("rows.csv", "id,gold,predicted\n1,a,a\n2,a,a\n3,a,b\n4,b,b\n")
    project.plan("01-a", PLAN)
    project.unsigned = project.root / "runs" / project.run()["run"]
    until = datetime.date.today() + datetime.timedelta(9)
    for call in (["waive", "01-a::test_accuracy", "--until", until], ["approve", "01-a::test_copy"]):
        done = project.warden(*call, "--reason", REASON)
        assert done.returncode == 0, done.stderr
    project.signed = project.run()
    return project


def test_the_page_offers_the_command_and_the_lines_to_paste(project, visit):
    item = visit(project.unsigned / "report.html").locator("#actions .fail.item")
    assert "warden waive" not in item.inner_text()
    item.get_by_text("Accept this for now").click()
    assert "warden waive 01-a::test_accuracy --until" in item.inner_text()
    assert '[[waiver]]\ncheck = "01-a::test_accuracy"' in item.inner_text()


def test_the_page_counts_them_apart_and_keeps_their_text_as_text(project, visit):
    page = visit(project.root / "runs/latest/report.html")
    assert page.locator("h1").inner_text() == "Accepted"
    counts = ["1\nproven", "0\nbroken", "0\nundecided", "1\nwaived", "1\napproved"]
    assert page.locator(".counts div").all_inner_texts() == counts
    assert page.locator("#actions, img").count() == 0
    assert page.locator("#signoffs").inner_text().count(SHOWN) == 2
    assert page.locator(".check > .badge").all_inner_texts() == ["pass", "fail", "approved"]


def test_the_first_screen_says_when_acceptance_ends_and_fits_a_phone(project, visit):
    page = visit(project.root / "runs/latest/report.html", viewport={"width": 390, "height": 800})
    assert f"The waiver runs out on {project.signed['checks'][1]['waiver']['until']}." in page.inner_text(".verdict")
    overflow = "tiles => tiles.filter(tile => tile.scrollWidth > tile.clientWidth).length"
    assert page.eval_on_selector_all(".counts div", overflow) == 0


def test_the_terminal_and_the_diff_show_them(project):
    printed = project.signed["printed"]
    assert printed.splitlines()[-1] == "ACCEPTED  1 waived, 1 approved, 1 passed in 1 of 1 plan"
    for text in (printed, project.warden("diff").stdout):
        assert "WAIVED        01-a: test_accuracy (was fail. Waived by R&D *Lead*" in text
        assert "APPROVED      01-a: The wording is approved" in text
        assert SHOWN in text


def test_the_comment_and_junit_show_them(project):
    folder = project.root / "runs/latest"
    rendered = MarkdownIt().enable("table").render((folder / "summary.md").read_text())
    comment = ElementTree.fromstring(f"<page>{rendered}</page>")
    assert not {element.tag for element in comment.iter()} & {"img", "a", "em", "b"}
    assert "1 of 3 checks is proven." in comment.findtext("p")
    assert SHOWN in "".join(comment.itertext()).partition("Sign-offs")[2]
    _, waived, approved = ElementTree.parse(folder / "junit.xml").iter("testcase")
    assert waived.find("skipped").get("type") == "waived fail"
    assert SHOWN in waived.findtext("skipped")
    assert SHOWN in approved.findtext("system-out")


def test_a_waiver_that_lapsed_is_a_change_and_says_why(project, tmp_path):
    copy = Project(Path(shutil.copytree(project.root, tmp_path / "copy", symlinks=True)))
    copy.write("rows.csv", "id,gold,predicted\n1,a,a\n2,a,b\n3,a,b\n4,b,b\n")
    record = copy.run()
    [lapsed] = record["changes"]["changed"]
    why = record["checks"][1]["waiver"]["lapsed"]
    assert (lapsed["kind"], record["verdict"]) == ("lapsed", "fail")
    assert "1 sign-off lapsed" in record["printed"]
    assert f"has lapsed. {why}" in html.unescape((copy.root / "runs/latest/report.html").read_text())
