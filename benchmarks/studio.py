"""From a stroke's last point to its reading on the page, in Chromium: idle, and while MNIST trains."""

import json
import shutil
import signal
import subprocess
import sys

import numpy as np
from playwright.sync_api import expect, sync_playwright

WATCH = """() => {
  window.delays = [];
  addEventListener("pointermove", () => (window.moved = performance.now()), true);
  const note = () => window.moved && (delays.push(performance.now() - moved), (window.moved = 0));
  new MutationObserver(note).observe(document.getElementById("reading"), { childList: true });
}"""
CORNERS = [(0, 0.25), (0.14, 0.25), (0.04, 0.8)]


def delays(page):
    """Four sevens, a point at a time."""
    page.click("#tab-draw")
    page.click("#clear")
    box = page.locator("#paper").bounding_box()
    page.evaluate("delays.length = 0")
    for left in (0.1, 0.3, 0.5, 0.7):
        x, y = (np.interp(np.linspace(0, 2, 25), range(3), axis) for axis in zip(*CORNERS, strict=True))
        for at, point in enumerate(
            zip(box["x"] + (x + left) * box["width"], box["y"] + y * box["height"], strict=True)
        ):
            page.mouse.move(*point)
            if not at:
                page.mouse.down()
            page.wait_for_timeout(100)
        page.mouse.up()
    found = page.evaluate("delays")
    return "median {:.0f} ms, 95% within {:.0f} ms".format(*np.quantile(found, [0.5, 0.95]))


command = [sys.executable, "-m", "deltaprop", "studio", "--port", "0", "--no-browser", "--json"]
with subprocess.Popen(command, stdout=subprocess.PIPE) as server, sync_playwright() as playwright:
    try:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        page.goto(json.loads(server.stdout.readline())["url"])
        page.evaluate(WATCH)
        page.wait_for_timeout(3000)
        print("idle:", delays(page))
        page.click("#tab-train")
        page.select_option("[name=data]", "mnist")
        page.fill("[name=hidden]", "512, 256")
        page.fill("[name=epochs]", "500")
        page.click("#start")
        expect(page.locator("#status")).to_contain_text("Epoch", timeout=60_000)
        print("training:", delays(page))
    finally:
        server.send_signal(signal.SIGINT)
