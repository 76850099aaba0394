import json
import os
import shutil

import pytest

from tests.support import Project


@pytest.fixture(scope="module")
def browser():
    """For a module only: while Playwright runs, its thread has an event loop, which would upset other tests."""
    found = next(filter(None, map(shutil.which, ["chromium", "google-chrome", "chromium-browser"])), None)
    if found is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("there is no Chromium on PATH")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=found)


@pytest.fixture
def visit(browser):
    """Opens a file. The test fails if the page asks for anything else, logs anything or opens a dialog."""
    contexts, noticed = [], []

    def visit(path, **options):
        contexts.append(browser.new_context(offline=True, **options))
        page, address = contexts[-1].new_page(), path.resolve().as_uri()
        page.set_default_timeout(10_000)
        page.on("request", lambda request: request.url == address or noticed.append(request.url))
        for event in ("console", "pageerror", "dialog"):
            page.on(event, lambda happening: noticed.append(str(happening)))
        page.goto(address)
        return page

    yield visit
    for context in contexts:
        context.close()
    assert noticed == []


WIDE_PLAN = """
    '''Routing is good enough.'''
    import pytest, warden
    @pytest.fixture(scope="module")
    def score():
        gold = warden.read_gold("gold.json", origin="synthetic")
        return warden.score(gold, "new.json", min_n=5, by="team", show="text")
    def test_recall(score): score.min_recall.at_least(0.75)
    def test_f1(score): score.f1[{last!r}].at_least(0.99)
    def test_accuracy(score): score.accuracy.at_least({bar})
    def test_old(): warden.score("gold.json", "old.json", min_n=5).accuracy.at_least(0.1)
    def test_thin(): warden.score("gold.json", "old.json", min_n=1500).accuracy.at_least(0.1)
    def test_gate():
        grid = {{"cosine": [0.1, 0.5], "margin": [n / 100 for n in range(16)]}}
        warden.sweep("gold.json", "new.json", grid=grid, min_n=5).accuracy.at_least(0.1)
"""
# They differ only in the middle, and the last 32 of them miss the bar on recall.
LABELS = [f"billing_and_payments_question_{number:02}_about_the_monthly_invoice" for number in range(62)]


@pytest.fixture(scope="session")
def wide_report(tmp_path_factory):
    """The page of a run on 62 synthetic labels, after a base run with a stricter bar and one more plan."""
    project = Project(tmp_path_factory.mktemp("wide"))
    gold, new = [], []
    for row in range(1240):
        label, place = divmod(row, 20)
        wrong = place < (15 if label == 61 else 6 if label >= 30 else 4)
        gold.append({"id": f"row-{row}", "gold": LABELS[label], "team": "ab"[row % 2], "text": f"words of row {row}"})
        scores = {"cosine": place / 20, "margin": row % 17 / 100}
        new.append({"id": f"row-{row}", "predicted": LABELS[(label + 7) % 62 if wrong else label], **scores})
    for name, rows in {"gold": gold, "new": new, "old": new}.items():
        project.write(f"{name}.json", json.dumps(rows))
    project.write("warden.toml")
    project.plan("00-deleted")
    project.plan("02-sound", "def test_holds():\n    retries = int('3')\n    assert retries <= 5")
    for bar in (0.9, 0.5):
        project.write("plans/01-routing.py", WIDE_PLAN.format(last=LABELS[3], bar=bar))
        project.run()
        (project.root / "plans/00-deleted.py").unlink(missing_ok=True)
    return project.root / "runs/latest/report.html"
