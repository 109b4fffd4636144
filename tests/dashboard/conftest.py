import os
import shutil

import pytest
from playwright.async_api import async_playwright, expect

from tests.dashboard.waits import settled

# The limit only keeps a broken test from hanging.
PATIENCE_MS = 30_000


@pytest.fixture(scope="session")
async def browser():
    names = (os.environ.get("CHROMIUM", "chromium"), "chromium-browser", "google-chrome")
    if not (program := next(filter(None, map(shutil.which, names)), None)):
        pytest.skip("the dashboard's tests need Chromium, on PATH or in CHROMIUM")
    expect.set_options(timeout=PATIENCE_MS)
    async with async_playwright() as playwright:
        browser = await playwright.chromium.launch(
            executable_path=program, args=["--no-proxy-server"]
        )
        yield browser
        await browser.close()


@pytest.fixture
async def page(browser):
    """A script's error, a breach of the policy or a call to another host fails the test."""
    context, faults = await browser.new_context(locale="en-US", timezone_id="UTC"), []
    context.set_default_timeout(PATIENCE_MS)
    page = await context.new_page()

    def logged(message):
        if message.type == "error" and "status of 4" not in message.text:
            faults.append(message.text)

    page.on("console", logged)
    page.on("pageerror", lambda error: faults.append(error))
    page.on("dialog", lambda dialog: faults.append(dialog))
    page.on("request", lambda sent: "//127.0.0.1:" in sent.url or faults.append(sent.url))
    yield page
    await context.close()
    assert faults == []


@pytest.fixture
def visit(served, page):
    async def visit(link):
        await page.goto(f"{served.url}/#/{link}")
        # A change of the fragment alone is drawn a moment later.
        await page.evaluate("new Promise(requestAnimationFrame)")
        await settled(page)
        return page.locator("main")

    return visit
