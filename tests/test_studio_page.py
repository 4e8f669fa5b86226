"""The studio as a user meets it, in Chromium."""

import json
import shlex
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from drawing import ink_of, photo_of, saved
from playwright.sync_api import expect, sync_playwright

import deltaprop as dp
from deltaprop.cli import main

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
pytestmark = pytest.mark.skipif(not CHROMIUM, reason="Chromium is not on the PATH")
expect.set_options(timeout=60_000)  # a first run compiles
SEVEN = [(0.3, 0.25), (0.5, 0.25), (0.38, 0.8)]
ZERO = [
    (0.66, 0.25),
    (0.6, 0.33),
    (0.58, 0.55),
    (0.6, 0.74),
    (0.66, 0.8),
    (0.72, 0.74),
    (0.74, 0.5),
    (0.72, 0.32),
    (0.66, 0.25),
]
MARKUP = "<img src=x onerror=alert(1)>"


@pytest.fixture(scope="module")
def address():
    command = [sys.executable, "-m", "deltaprop", "studio", "--port", "0", "--no-browser", "--json"]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as server:
        yield json.loads(server.stdout.readline())["url"]
        server.send_signal(signal.SIGTERM if sys.platform == "win32" else signal.SIGINT)


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM)


@pytest.fixture
def page(browser, address):
    context = browser.new_context(
        viewport={"width": 1360, "height": 800}, permissions=["clipboard-read", "clipboard-write"]
    )
    page, troubles = context.new_page(), []
    page.on("pageerror", troubles.append)
    page.on(
        "request",
        lambda request: request.url.startswith((address, "blob:", "data:")) or troubles.append(request),
    )
    page.goto(address)
    expect(page.locator("#draw")).to_be_visible()
    yield page
    context.close()
    assert not troubles


def draw(page, points):
    box = page.locator("#paper").bounding_box()
    first, *rest = [(box["x"] + x * box["width"], box["y"] + y * box["height"]) for x, y in points]
    page.mouse.move(*first)
    page.mouse.down()
    for point in rest:
        page.mouse.move(*point, steps=4)
    page.mouse.up()


def downloaded(page, selector):
    with page.expect_download(timeout=120_000) as waiting:
        page.click(selector)
    waiting.value.save_as(waiting.value.suggested_filename)
    return Path(waiting.value.suggested_filename)


def start(page, data, **fields):
    page.click("#tab-train")
    page.select_option("[name=data]", data)
    for name, value in fields.items():
        page.fill(f"#settings [name={name}]", str(value))
    page.click("#start")


def test_draw_correct_and_download_samples(page):
    draw(page, SEVEN)
    expect(page.locator("#reading")).to_have_text("7")
    expect(page.locator("#bars b").first).to_have_text("7")
    expect(page.locator("#hidden-layers canvas")).to_have_count(2)
    for label in ("a/b", "七"):
        page.fill("#label", label)
        page.click("#keep")
        expect(page.locator("#trouble" if "/" in label else "#reading")).to_contain_text(label)
    draw(page, ZERO)
    expect(page.locator("#reading")).to_have_text("70")
    page.fill("#label", "0")
    page.press("#label", "Enter")
    expect(page.locator("#samples")).to_contain_text("2")
    assert set(dp.train(downloaded(page, "#samples"), epochs=2, verbose=False).classes) == {"七", "0"}
    page.click("#undo")
    expect(page.locator("#reading")).to_have_text("7")


def test_a_photo_and_a_file_that_is_none(page):
    photo = saved(photo_of(ink_of("42.5\n190"), ruled=(130, 160, 220)), "TIFF")
    page.set_input_files("#photo", {"name": "a.tif", "mimeType": "image/tiff", "buffer": photo})
    expect(page.locator("#reading > div")).to_have_text(["42.5", "190"])
    page.set_input_files("#photo", {"name": "a.png", "mimeType": "image/png", "buffer": b"text"})
    expect(page.locator("#trouble")).to_contain_text("not a picture")


def test_train_pause_stop_download_and_draw_against_it(page, mnist):
    start(page, "mnist", hidden=40, epochs=500)
    expect(page.locator("#score-title")).to_contain_text(": 9")
    page.click("#pause")
    expect(page.locator("#status")).to_contain_text("Paused")
    page.click("#pause")
    expect(page.locator("#status")).to_contain_text("Epoch")
    page.click("#stop")
    expect(page.locator("#status")).to_contain_text("Stopped")
    model = dp.load(downloaded(page, "#get-model"))
    assert model.networks[0].sizes == [784, 40, 10]
    assert model.evaluate(mnist.x_test, mnist.y_test)["accuracy"] > 0.9
    page.click("#draw-against")
    draw(page, ZERO)
    expect(page.locator("#reading")).to_have_text("0")
    expect(page.locator("#directions-figure")).to_be_hidden()


def test_the_copied_command_and_python_repeat_the_run(page, capsys):
    start(page, "circles", epochs=20)
    expect(page.locator("#status")).to_contain_text("unseen rows")
    expect(page.locator("#view-title")).to_have_text("Decision boundary")
    ours, names = dp.load(downloaded(page, "#get-model")), {}
    downloaded(page, "#get-toy")
    copied = {}
    for kind in ("command", "python"):
        page.click(f"#copy-{kind}")
        expect(page.locator(f"#copy-{kind}")).to_have_text("Copied")
        copied[kind] = page.evaluate("navigator.clipboard.readText()")
    assert main([*shlex.split(copied["command"])[1:], "-o", "again.safetensors"]) == 0
    exec(copied["python"], names)
    for again in (dp.load("again.safetensors"), names["model"]):
        assert (again.networks[0].weights[0] == ours.networks[0].weights[0]).all()


def test_a_table_whose_names_look_like_markup(page, mixes):
    content = mixes.drop(columns="psi").rename(columns={"强度": MARKUP}).to_csv(index=False).encode()
    page.click("#tab-train")
    page.select_option("[name=data]", "table")
    page.set_input_files("#table", {"name": f"{MARKUP}.csv", "mimeType": "text/csv", "buffer": content})
    expect(page.locator("#table-facts")).to_have_text(f"{MARKUP}.csv: 300 rows")
    page.select_option("[name=target]", MARKUP)
    page.select_option("[name=solver]", "sgd")
    page.fill("#settings [name=rate]", "1e9")
    page.click("#start")
    expect(page.locator("#status")).to_contain_text("diverged")
    page.select_option("[name=solver]", "adam")
    page.fill("[name=epochs]", "15")
    page.click("#start")
    expect(page.locator("#status")).to_contain_text("RMSE")
    expect(page.locator("#code")).to_contain_text(MARKUP)
    assert page.locator("main img").count() == 0
    report = downloaded(page, "#get-report").read_text("utf-8")
    assert "&lt;img src=x" in report
    assert MARKUP not in report


def test_a_step_follows_edited_weights(page):
    page.click("#tab-step")
    for box in page.locator("#numbers input").all():
        box.fill("0.5")
    expect(page.locator("#equations")).to_contain_text("0.5 * 0.5 + 0.5 * 0.5 + 0.5 = 1\n")
    expect(page.locator("#numbers .unit").first).to_have_text("z 1\na 0.731")
    page.locator("#stages button").last.click()
    net = dp.Network([2, 2, 1], output="sigmoid", dtype="float64")
    for array in net.weights + net.biases:
        array[...] = 0.5
    step = dp.explain(net, [0.5, 0.5], [0.5], rate=0.5)
    expect(page.locator("#stage-help")).to_contain_text(f"to {step.new_loss:.4g}.")
    page.click("#next")
    expect(page.get_by_label("Layer 2: weight from 1 to 1")).to_have_value(f"{step.new_weights[1][0, 0]:.3g}")


def test_keyboard_chinese_dark_and_narrow(page):
    page.set_viewport_size({"width": 360, "height": 700})
    page.focus("#paper")
    for key in ["Space", *["ArrowDown"] * 14, "Space"]:
        page.keyboard.press(key)
    expect(page.locator("#reading")).to_have_text("1")
    page.click("#language")
    page.click("#theme")
    expect(page.locator("html")).to_have_attribute("data-theme", "dark")
    page.focus("#tab-draw")
    for name in ("训练", "单步", "手写"):
        page.keyboard.press("ArrowRight")
        expect(page.get_by_role("tab", selected=True)).to_have_text(name)
        assert page.evaluate("document.documentElement.scrollWidth") == 360
