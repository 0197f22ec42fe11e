"""The workbench in real Chromium. IRISKIT_SCREENSHOTS names a folder to keep pictures of it in."""

import os
import shutil
from pathlib import Path

import pytest
from playwright.sync_api import expect, sync_playwright

from iriskit.api.images import png_bytes

expect.set_options(timeout=120_000)  # eight codecs in turn, on a busy machine


@pytest.fixture(scope="module")
def browser():
    if not (program := shutil.which(os.environ.get("IRISKIT_CHROMIUM", "chromium"))):
        pytest.skip("needs chromium on PATH, or IRISKIT_CHROMIUM")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=["--disable-gpu", "--disable-quic"])


@pytest.fixture
def page(browser, service):
    page, faults = browser.new_page(viewport={"width": 1320, "height": 900}), []
    page.on("pageerror", faults.append)
    page.on("console", lambda message: "Content Security Policy" in message.text and faults.append(message.text))
    page.on(
        "request",
        lambda request: request.url.removeprefix("blob:").startswith(service.url) or faults.append(request.url),
    )
    page.goto(f"{service.url}#token={service.token}")
    yield page
    page.close()
    assert faults == []


def look(page, name):
    """Check that the page fits a desk and a phone."""
    for width in (360, 1320):
        page.set_viewport_size({"width": width, "height": 900})
        assert page.evaluate("document.documentElement.scrollWidth") <= width
        if folder := os.environ.get("IRISKIT_SCREENSHOTS"):
            page.screenshot(path=Path(folder, f"{name}-{width}.png"), full_page=True)


def task(page, name):
    page.get_by_role("tab", name=name).click()
    return page.get_by_role("tabpanel", name=name)


def test_an_eye_s_stages_and_advice_are_shown(page, eye):
    panel = task(page, "Inspect")
    expect(panel.get_by_role("status")).to_contain_text("good enough")
    assert panel.locator(".result img").evaluate_all("all => all.map(image => image.naturalWidth)") == [640, 512, 128]
    assert "token" not in page.url
    look(page, "inspect")
    panel.get_by_role("button", name="Blurred").click()
    expect(panel.get_by_role("status")).to_contain_text("out of focus")
    dropped = page.evaluate_handle(
        "() => { const data = new DataTransfer(); data.items.add(new File(['junk'], '<i>notes.txt')); return data }"
    )
    panel.locator(".drop").dispatch_event("drop", {"dataTransfer": dropped})
    expect(panel.get_by_role("alert")).to_contain_text("<i>notes.txt: not a BMP")
    expect(panel.locator(".result")).to_be_hidden()
    blank = {"name": "blank.png", "mimeType": "image/png", "buffer": png_bytes(eye(1).image * 0)}
    panel.locator("[type=file]").set_input_files(blank)
    expect(panel.get_by_role("status")).to_contain_text("no iris found")


def test_a_pair_falls_on_its_side_of_the_threshold(page):
    panel = task(page, "Compare")
    for sample, verdict, left_of_threshold in (("B1", "No match", False), ("A2", "Same eye", True)):
        panel.get_by_role("group", name="Second eye").get_by_role("button", name=sample).click()
        expect(panel.get_by_role("status")).to_contain_text(verdict)
        pair, threshold = (panel.locator(name).bounding_box() for name in (".pair", ".threshold"))
        assert (pair["x"] < threshold["x"] + threshold["width"]) == left_of_threshold
        look(page, f"compare-{sample}")


def test_the_slider_shows_what_each_codec_keeps(page):
    panel = task(page, "Compress")
    panel.get_by_role("slider").press("Home")
    panel.get_by_role("slider").press("ArrowRight")
    expect(panel.locator("output")).to_have_text("350 bytes")
    expect(panel.locator("figure").nth(0)).to_contain_text("Matches")
    expect(panel.locator("figure").nth(1)).to_contain_text("cannot make this image smaller")
    panel.get_by_role("slider").fill("6")
    expect(panel.locator("figure[aria-busy=false]")).to_have_count(8)
    look(page, "compress")


def test_a_person_is_enrolled_identified_and_removed_by_keyboard(page, service):
    page.evaluate("sessionStorage.clear()")
    page.reload()
    for token, then in (
        ("wrong", page.get_by_text("not the token")),
        (service.token, page.locator("#inspect .result")),
    ):
        page.get_by_label("Token").fill(token)
        page.keyboard.press("Enter")
        expect(then).to_be_visible()
    page.get_by_role("tab", name="Inspect").press("ArrowLeft")
    panel, name = page.get_by_role("tabpanel", name="Gallery"), "Zoë <img src=x> & co"

    def tab_to(target, key="Enter"):
        for _ in range(30):
            if target.evaluate("element => element === document.activeElement"):
                return page.keyboard.press(key)
            page.keyboard.press("Tab")
        pytest.fail(f"{target} cannot be reached by keyboard")

    tab_to(panel.get_by_label("Name"), "Home")
    page.keyboard.type(name + "\n")
    expect(panel.get_by_role("cell", name=name, exact=True)).to_be_visible()
    for sample, answer in (("B1", "A stranger"), ("A2", f"{name}Distance")):
        tab_to(panel.get_by_role("button", name=sample))
        tab_to(panel.get_by_role("button", name="Identify"))
        expect(panel.get_by_role("status")).to_contain_text(answer)
    look(page, "gallery")
    page.once("dialog", lambda dialog: dialog.accept())
    tab_to(panel.get_by_role("button", name=f"Remove {name}"))
    expect(panel.get_by_text("nobody is enrolled")).to_be_visible()
