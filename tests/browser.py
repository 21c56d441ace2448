"""A real browser for tests of pages: the Chromium on PATH, driven by Playwright. Fixtures for conftests to import."""

import os
import shutil

import pytest

FLAGS = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]
DEADLINE_MS = 60_000


def _missing(what):
    if os.environ.get("CI"):
        pytest.fail(f"{what} In CI the browser tests must run.")
    pytest.skip(what)


@pytest.fixture(scope="module")
def browser():
    """Not for the session: while Playwright is open its event loop counts as running, and ``asyncio.run`` refuses."""
    program = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
    if program is None:
        _missing("There is no chromium on PATH. Install it, such as with `apt-get install chromium`.")
    try:
        from playwright.sync_api import sync_playwright
    except ImportError:
        _missing("Playwright is not installed. Install it with `pip install playwright`.")
    with sync_playwright() as playwright:
        chromium = playwright.chromium.launch(executable_path=program, args=FLAGS)
        yield chromium
        chromium.close()


@pytest.fixture
def new_page(browser):
    """Opens a tab with cookies of its own. Options are those of Playwright's ``new_context``, such as ``color_scheme``.

    ``page.problems`` collects script errors, console errors and dialogs, and ``page.requested`` every URL asked for.
    """
    contexts = []

    def open_page(**options):
        contexts.append(browser.new_context(**{"viewport": {"width": 1280, "height": 900}, **options}))
        page = contexts[-1].new_page()
        page.set_default_timeout(DEADLINE_MS)
        page.problems, page.requested = [], []
        page.on("pageerror", lambda error: page.problems.append(str(error)))
        page.on("console", lambda message: message.type == "error" and page.problems.append(message.text))
        page.on("dialog", lambda dialog: (page.problems.append(f"dialog: {dialog.message}"), dialog.dismiss()))
        page.on("request", lambda request: page.requested.append(request.url))
        return page

    yield open_page
    for context in contexts:
        context.close()
