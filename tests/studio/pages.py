"""What a user does on the studio's page."""

import shutil
import time
from pathlib import Path
from tempfile import TemporaryDirectory

from playwright.sync_api import expect

PHONE = {"width": 360, "height": 700}
TIMEOUT_SECONDS = 180  # A first run compiles, and the worker has a low priority.
FIREFOX_DOWNLOADS = TemporaryDirectory()


def draw(page, points):
    """Draws a stroke through points that are given as shares of the paper's width and height."""
    page.locator("#paper").scroll_into_view_if_needed()
    box = page.locator("#paper").bounding_box()
    first, *rest = [(box["x"] + x * box["width"], box["y"] + y * box["height"]) for x, y in points]
    page.mouse.move(*first)
    page.mouse.down()
    for point in rest:
        page.mouse.move(*point, steps=2)
    page.mouse.up()


def choose_file(page, selector, name, content):
    page.set_input_files(selector, {"name": name, "mimeType": "application/octet-stream", "buffer": content})


def downloaded(page, selector):
    """Clicks a button, and returns the file that the browser then saves."""
    if page.context.browser.browser_type.name == "firefox":
        page.click(selector)
        return _wait_for_firefox(page)
    with page.expect_download() as waiting:
        page.click(selector)
    waiting.value.save_as(waiting.value.suggested_filename)
    return Path(waiting.value.suggested_filename)


def _wait_for_firefox(page):
    """Firefox doesn't tell Playwright of a download that a script made, so this watches its folder."""
    deadline = time.monotonic() + TIMEOUT_SECONDS
    while time.monotonic() < deadline:
        files = list(Path(FIREFOX_DOWNLOADS.name).iterdir())
        # Until it is done, Firefox keeps an empty file beside one whose name ends in .part.
        if len(files) == 1 and files[0].suffix != ".part" and files[0].stat().st_size:
            return Path(shutil.move(files[0], files[0].name))
        page.wait_for_timeout(50)
    raise TimeoutError("Firefox saved no file.")


def reload(page):
    page.reload()
    expect(page.locator("main:visible")).to_have_count(1)


def fail_next_request(page, path):
    """Makes the page's next request for a path fail, as if the connection had dropped."""
    page.evaluate(
        """(path) => {
          const realFetch = fetch;
          window.fetch = (address, options) => {
            if (!address.startsWith(path)) return realFetch(address, options);
            window.fetch = realFetch;
            window.hasFailed = true;
            return Promise.reject(new TypeError("Failed to fetch"));
          };
        }""",
        path,
    )


def fits_the_window(page):
    return page.evaluate("document.documentElement.scrollWidth <= innerWidth")
