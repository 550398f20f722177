import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

expect.set_options(timeout=60_000)


@pytest.fixture
def page():
    """A real browser's page. An error in its console fails the test."""
    names = ("chromium", "chromium-browser", "google-chrome")
    if not (program := next(filter(None, map(shutil.which, names)), None)):
        pytest.skip("The browser tests need chromium on PATH.")
    errors = []

    def note(message):
        # A refused form answers 400 on purpose.
        if message.type == "error" and "status of 400" not in message.text:
            errors.append(message.text)

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program, args=["--disable-quic"])
        page = browser.new_page()
        page.on("console", note)
        page.on("pageerror", errors.append)
        yield page
        browser.close()
    assert errors == []
