import re
from xml.etree import ElementTree

import pytest
from markdown_it import MarkdownIt

from tests.support import REPOSITORY, Project, strict_json

HOSTILE = 'R&D "core" <b>recall</b> | *x* [a](b) `c`'
PLAN = f"""
    import fractions, numpy
    def test_pass(observe, write_metrics):
        '''{HOSTILE}'''
        observe("rows", numpy.int64(3), "a note")
        observe("share", fractions.Fraction(1, 4))
        write_metrics("demo", {{"kappa": float("nan")}})
        assert __name__
    def test_fail():
        '''Fails: {HOSTILE}'''
        warden.fail("before \\x00\\x07\\x1b[2J \\udc80 after\\n```\\n<script>")
    def test_error(): 1 / 0
    def test_thin(): warden.underpowered("label 5 more")
    def test_later(): warden.pending("no gold")
    @pytest.mark.advisory
    def test_nice(): assert False
"""


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("reports"))
    project.plan("01-mixed", PLAN)
    project.plan("02-sound")
    project.plan("03-later", "def test_later(): warden.pending('')")
    return project.root / "runs", project.run()


def lines(path):
    return [strict_json(line) for line in path.read_text().splitlines()]


def test_json_output_is_the_stored_record(finished):
    runs, record = finished
    assert strict_json((runs / record["run"] / "run.json").read_text()) | {"printed": record["printed"]} == record
    assert (runs / "latest").resolve().name == record["run"]
    assert strict_json((runs / f"demo-metrics-{record['run']}.json").read_text()) == {"kappa": None}


def test_the_logs_keep_their_form(finished):
    runs, record = finished
    asserts, observations = lines(runs / "asserts.jsonl"), lines(runs / "observations.jsonl")
    assert {tuple(line) for line in asserts} == {("run", "plan", "name", "status", "detail", "at")}
    assert [line["status"] for line in asserts] == ["pass", "fail", "fail", "skip", "skip", "skip", "pass", "skip"]
    assert asserts[3]["detail"] == "underpowered: label 5 more"
    assert [tuple(line.values())[:-1] for line in observations] == [
        (record["run"], "01-mixed", "rows", "3", "a note"),
        (record["run"], "01-mixed", "share", "0.25", ""),
    ]
    assert re.fullmatch(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\dZ", observations[0]["at"])


def test_the_markdown_summary_keeps_its_form_and_text_stays_text(finished):
    runs, record = finished
    text = (runs / f"{record['run']}.md").read_text()
    assert text.startswith(
        f"# warden run {record['run']}\n\nTotal: 2 passed, 2 failed, 4 skipped\n\n## Plans\n\n"
        "- FAIL 01-mixed (1 passed, 2 failed, 3 skipped)\n- PASS 02-sound (1 passed, 0 skipped)\n"
        "- SKIP 03-later (0 passed, 1 skipped)\n\n"
    )
    page = ElementTree.fromstring(f"<page>{MarkdownIt().render(text)}</page>")
    assert {element.tag for element in page.iter()} <= {"page", "h1", "h2", "p", "ul", "li", "strong", "pre", "code"}
    assert HOSTILE in "".join(page.itertext())


def test_junit_parses_with_control_characters_spelt_out(finished):
    runs, record = finished
    root = ElementTree.parse(runs / "latest/junit.xml").getroot()
    cases = list(root.iter("testcase"))
    assert cases[0].get("name") == HOSTILE
    assert cases[1].find("failure").text.startswith(r"before \x00\x07\x1b[2J \udc80 after")
    assert [[(part.tag, part.get("type")) for part in case] for case in cases[:6]] == [
        [],
        [("failure", "fail")],
        [("error", "error")],
        [("skipped", "underpowered")],
        [("skipped", "pending")],
        [("skipped", "advisory fail")],
    ]
    assert [root.get(count) for count in ("tests", "failures", "errors")] == ["8", "1", "1"]
    assert not re.search(r"[\x00\x07\x1b]", record["printed"])


def test_junit_is_not_green_when_there_is_no_verdict(project):
    project.plan("01-a", "def test_holds(): assert __name__\ndef test_down(): warden.unavailable('')")
    assert project.run()["exit"] == 4
    assert ElementTree.parse(project.root / "runs/latest/junit.xml").getroot().get("errors") == "1"


def test_the_repositorys_order_table_is_current():
    assert Project(REPOSITORY).warden("list", "--check", "SEQUENCE.md").returncode == 0


def test_the_comment_warns_as_the_page_does_and_mentions_and_links_nothing(project):
    live = ["@octocat", "#12", ":white_check_mark:", "https://example.com/a_b", "www.example.com"]
    title = f"Ask {' or '.join(live)}, `@a`#1 at 10:30:00"
    project.write("plans/01-a.py", f"{title!r}\ndef test_holds(): assert __name__")
    project.plan("02-advice", "def test_nice(): assert False", advisory=True)
    assert project.run()["verdict"] == "pass"
    text = (project.root / "runs/latest/summary.md").read_text()
    page = ElementTree.fromstring(f"<page>{MarkdownIt().enable('table').render(text)}</page>")
    assert "1 advisory check did not pass" in page.findtext("ul/li")
    assert [code.text for code in page.iter("code")] == [*live, "@a", "#1"]
    assert title in "".join(page.itertext())


def test_the_command_to_run_next_keeps_the_consent_that_the_plan_needs(project):
    project.plan("1", destructive=True)
    project.plan("2", requires=["1"])
    project.plan("3", "def test_broken(): assert False", requires=["2"])
    project.plan("4", "def test_broken(): assert False")

    def commands(*flags):
        project.run(*flags)
        return re.findall(r'command">warden run (.*?)<', (project.root / "runs/latest/report.html").read_text())

    assert commands("--destructive") == ["plans/3.py --destructive", "plans/4.py"]
    assert commands() == ["plans/3.py", "plans/4.py"]
