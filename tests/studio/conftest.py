"""The tests of a file share one server, and one Chromium and one Firefox, as far as those are installed."""

import json
import shutil
import signal
import subprocess
import sys

import pytest
from pages import FIREFOX_DOWNLOADS, TIMEOUT_SECONDS
from playwright.sync_api import Error, expect, sync_playwright

PROGRAMS = {"chromium": ("chromium", "chromium-browser"), "firefox": ("firefox-esr", "firefox")}
# The Step tab draws its weights with this function.
SEEDED_RANDOM = """{
  let state = 1234;
  Math.random = () => (state = (state * 16807) % 2147483647) / 2147483647;
}"""
expect.set_options(timeout=1000 * TIMEOUT_SECONDS)


@pytest.fixture(scope="module")
def address():
    command = [sys.executable, "-m", "deltaprop", "studio", "--port", "0", "--no-browser", "--json"]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as server:
        yield json.loads(server.stdout.readline())["url"]
        server.send_signal(signal.SIGTERM if sys.platform == "win32" else signal.SIGINT)


@pytest.fixture(scope="module", params=PROGRAMS)
def browser(request):
    program = next(filter(None, map(shutil.which, PROGRAMS[request.param])), None)
    if program is None:
        pytest.skip(f"{request.param} is not on the PATH")
    with sync_playwright() as playwright:
        if request.param == "chromium":
            yield playwright.chromium.launch(executable_path=program)
            return
        # This channel drives an ordinary Firefox, through WebDriver BiDi.
        firefox = playwright.firefox.launch(
            executable_path=program, channel="moz-firefox", downloads_path=FIREFOX_DOWNLOADS.name
        )
        try:
            firefox.new_context().close()
        except Error as error:
            if "unknown command" not in error.message:
                raise
            pytest.skip("This Playwright is too new for this Firefox: install the one in pyproject.toml")
        yield firefox


@pytest.fixture
def open_page(browser, address):
    """Gives a function that opens a tab. No tab may raise an error, or ask another server for anything."""
    context = browser.new_context(viewport={"width": 1360, "height": 800}, locale="en-US")
    context.set_default_timeout(1000 * TIMEOUT_SECONDS)
    context.add_init_script(SEEDED_RANDOM)
    allowed = (address.partition("?")[0], "blob:", "data:")
    troubles = []

    def open_page(tab="draw"):
        page = context.new_page()
        page.on("pageerror", lambda error: troubles.append(error))
        page.on("request", lambda request: request.url.startswith(allowed) or troubles.append(request))
        page.goto(f"{address}#/{tab}")
        expect(page.locator(f"#{tab}")).to_be_visible()
        return page

    yield open_page
    context.close()
    assert not troubles
