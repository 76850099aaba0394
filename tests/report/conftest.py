import os
import shutil

import pytest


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
