"""The Step tab as a user meets it."""

from itertools import combinations

import pytest
from pages import PHONE, fits_the_window, reload
from playwright.sync_api import expect

import deltaprop as dp

LABEL_BOXES = """() => Array.from(document.querySelectorAll("#numbers :is(input, .slope, .values, .name)"))
  .map((label) => label.getBoundingClientRect().toJSON())
  .filter((box) => box.width && box.height)"""


@pytest.fixture
def page(open_page):
    return open_page("step")


def field(page, name):
    return page.locator(f"#step-settings [name={name}]")


def fill_all(page, text):
    for box in page.locator("#numbers input").all():
        box.fill(text)


def test_a_step_follows_edited_weights(page):
    fill_all(page, "0。5")
    page.get_by_label("x1").fill("1/2")
    field(page, "output").select_option("identity")
    reload(page)
    expect(page.locator("#equations")).to_contain_text("0.5 * 0.5 + 0.5 * 0.5 + 0.5 = 1\n")
    expect(page.locator("#numbers .values").first).to_have_text("z 1\na 0.731")
    net = dp.Network([2, 2, 1], "sigmoid", "identity", dtype="float64")
    for array in net.weights + net.biases:
        array[...] = 0.5
    step = dp.explain(net, [0.5, 0.5], [0.5], rate=0.5)
    page.get_by_role("button", name="Gradients").click()
    expect(page.locator(".bias .slope").last).to_have_text(f"∂ {step.gradients.biases[1][0]:.3g}")
    # This is a double click. Firefox's driver would send `dblclick` as two single clicks.
    page.click("#next")
    page.dispatch_event("#next", "click", {"detail": 2})
    expect(page.locator("#stage-help")).to_contain_text(f"to {step.new_loss:.4g}.")
    page.click("#next")
    expect(page.get_by_label("Layer 2: weight from 1 to 1")).to_have_value(f"{step.new_weights[1][0, 0]:.4g}")
    page.click("#shuffle")
    expect(page.get_by_label("x1")).to_have_value("1/2")


def test_results_are_held_until_a_refused_number_is_mended(page):
    field(page, "loss").select_option("cross_entropy")
    page.get_by_role("button", name="Update").click()
    weight = page.get_by_label("Layer 1: weight from 1 to 1")
    mistakes = [
        (page.get_by_label("y1"), "5", "“Targets” from 0 to 1"),
        (field(page, "rate"), "-1", "“Rate” takes a number above 0"),
        (page.get_by_label("x2"), "1,000", "“1,000” in the marked box"),
        (page.get_by_label("x2"), "0x10", "“0x10” in the marked box"),
        (page.get_by_label("x2"), "2²", "“2²” in the marked box"),
    ]
    for box, text, message in mistakes:
        box.fill(text)
        weight.fill("7")
        expect(page.locator("#stage-help")).to_contain_text(message)
        expect(page.locator("#next")).to_be_disabled()
        expect(page.locator("#equations")).to_have_text("")
        expect(page.locator("#numbers .values").first).to_have_text("")
        box.fill("1")
        expect(page.locator("#equations")).to_contain_text("= 7 - ")
    page.click("#next")
    assert float(weight.input_value()) == pytest.approx(7, abs=0.1)


def test_relu_has_no_slope_where_z_is_zero_by_hand(page):
    field(page, "activation").select_option("relu")
    fill_all(page, "1")
    page.get_by_label("Layer 1: weight from 1 to 1").fill("0.1")
    page.get_by_label("Layer 1: weight from 2 to 1").fill("0.2")
    page.get_by_label("Layer 1: bias of unit 1").fill("-0.3")
    page.get_by_role("button", name="Backward 1").click()
    expect(page.locator("#numbers .values").first).to_have_text("z 0\na 0")
    expect(page.locator(".circle .slope").first).to_have_text("δ 0")


@pytest.mark.parametrize("window", [{"width": 1360, "height": 800}, {"width": 920, "height": 700}, PHONE])
def test_no_number_covers_another_or_leaves_the_window(page, window):
    page.set_viewport_size(window)
    for sizes in field(page, "sizes").locator("option").all_inner_texts():
        field(page, "sizes").select_option(sizes)
        page.get_by_role("button", name="Gradients").click()
        expect(page.locator(".bias .slope").last).to_contain_text("∂")
        boxes = page.evaluate(LABEL_BOXES)
        assert fits_the_window(page)
        assert all(box["left"] >= 0 and box["right"] <= window["width"] for box in boxes)
        for first, second in combinations(boxes, 2):
            shared_width = min(first["right"], second["right"]) - max(first["left"], second["left"])
            shared_height = min(first["bottom"], second["bottom"]) - max(first["top"], second["top"])
            assert min(shared_width, shared_height) < 1, sizes
