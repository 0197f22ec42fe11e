"""The workbench. IRISKIT_AXE names axe-core's script, to check accessibility with."""

import os
import re
import shutil
from pathlib import Path

import cv2
import numpy as np
import pytest
from made_up import attack, code, crowd
from playwright.sync_api import expect
from serving import serving

import iriskit
from iriskit.api.images import png_bytes

LAPTOP, PHONE = {"width": 1366, "height": 650}, {"width": 360, "height": 640}


def look(page, name):
    """Check that the page fits a laptop and a phone, and that axe-core finds no fault."""
    for size in (PHONE, LAPTOP):
        page.set_viewport_size(size)
        assert page.evaluate("document.documentElement.scrollWidth") <= size["width"]
        if folder := os.environ.get("IRISKIT_SCREENSHOTS"):
            page.screenshot(path=Path(folder, f"{name}-{size['width']}.png"), full_page=True)
    if axe := os.environ.get("IRISKIT_AXE"):
        page.evaluate(Path(axe).read_text())
        violations = page.evaluate("axe.run({preload: false})")["violations"]
        assert [(each["id"], [node["target"] for node in each["nodes"]]) for each in violations] == []


def task(page, name):
    page.get_by_role("tab", name=name).click()
    return page.get_by_role("tabpanel", name=name)


def press(place, name):
    place.get_by_role("button", name=name, exact=True).first.click()


def upload(place, image, name="eye.png"):
    data = image if isinstance(image, bytes) else png_bytes(image)
    place.locator("[type=file]").first.set_input_files({"name": name, "mimeType": "image/png", "buffer": data})


def says(panel, text):
    expect(panel.locator(".answer")).to_contain_text(text)
    expect(panel.locator(".working")).to_be_hidden()
    expect(panel.locator(".answer")).to_be_in_viewport(ratio=0.95)


def enrol(panel, name):
    panel.get_by_label("Name or ID").fill(name)
    press(panel, "Enrol")


def holding(page, route):
    """Keep the next request to a route from being answered."""
    held = []
    page.route(f"**/{route}", lambda request: held.append(request), times=1)
    return held


@pytest.mark.parametrize("size", [LAPTOP, PHONE], ids=["laptop", "phone"])
def test_inspect_explains_itself_and_every_bad_file(page, eye, size):
    page.set_viewport_size(size)
    panel = task(page, "Inspect")
    expect(panel.get_by_role("status")).to_contain_text("Would be enrolled")
    assert panel.locator(".result img").evaluate_all("all => all.map(image => image.naturalWidth)") == [640, 512, 128]
    assert "token" not in page.url and not panel.locator(".result .bad").count()
    panel.locator("summary", has_text="iris radius").press("Enter")
    expect(panel.locator("details[open]")).to_contain_text(
        re.compile("Higher is better. The guideline is at least 80 pixels")
    )
    look(page, "inspect")
    page.set_viewport_size(size)
    press(panel, "Blurred")
    says(panel, "out of focus")
    for image, words in (
        (cv2.GaussianBlur(eye(2).image, (0, 0), 11), "Would not be enrolled"),
        (attack(eye(1), "laser"), "printed picture"),
        (eye(1).image * 0, "No iris found"),
        (bytes(16_000_000), "over the limit"),
        (np.hstack([eye(1).image, eye(2).image]), "two eyes"),
    ):
        upload(panel, image)
        says(panel, words)
    panel.get_by_label("Which of its two eyes").select_option("left")
    says(panel, "Would be enrolled")
    for files, words in (
        ("new File(['junk'], '<i>notes.txt')", "(<i>notes.txt): not a BMP"),
        ("new File(['a'], 'a'), new File(['b'], 'b')", "one at a time"),
        (
            "Object.assign(new File(['a'], 'folder'), {arrayBuffer: () => Promise.reject(new Error())})",
            "It is a folder",
        ),
    ):
        panel.locator("[data-picker]").evaluate(f"place => place.ondrop({{dataTransfer: {{files: [{files}]}}}})")
        says(panel, words)
        expect(panel.locator(".result")).to_be_hidden()


def test_a_file_that_is_renamed_after_it_was_chosen_still_serves(page, tmp_path, eye):
    panel = task(page, "Compare")
    (path := tmp_path / "eye.png").write_bytes(png_bytes(eye(7, 1).image))
    panel.locator("[type=file]").first.set_input_files(path)
    says(panel, "No match")
    path.rename(tmp_path / "other.png")
    press(panel.get_by_role("group", name="Second eye"), "B1")
    says(panel, "Same eye")


def test_a_pair_falls_on_its_side_of_the_threshold(page):
    panel = task(page, "Compare")
    second = panel.get_by_role("group", name="Second eye")
    for sample, verdict, left_of_threshold in (("B1", "No match", False), ("A2", "Same eye", True)):
        press(second, sample)
        says(panel, re.compile(rf"{verdict}Distance 0\.\d+, against a threshold of 0\.\d+"))
        pair, threshold = (panel.locator(name).bounding_box() for name in (".pair", ".threshold"))
        assert (pair["x"] < threshold["x"] + threshold["width"]) == left_of_threshold
    look(page, "compare")
    page.set_viewport_size(PHONE)
    press(second, "Blurred")
    says(panel, "The second capture is poor")
    upload(second, b"junk", "A1")
    says(panel, "Second eye (A1): not a BMP")


def test_compress_saves_files_and_the_tab_is_remembered(page):
    task(page, "Compress")
    page.reload()
    panel = page.get_by_role("tabpanel", name="Compress")
    expect(panel.get_by_role("status")).to_contain_text("8 of 8 codecs")
    look(page, "compress")
    panel.get_by_role("slider", name="Budget").fill("1")
    says(panel, "reach 350 bytes")
    expect(panel.locator(".result")).to_contain_text("cannot make this image smaller")
    with page.expect_download() as download:
        panel.get_by_role("link", name="Save the file of iris").click()
    saved = Path(download.value.path()).read_bytes()
    assert len(saved) <= 350 and iriskit.compare(saved, iriskit.render_eye(2).image)
    upload(panel, b"junk")
    says(panel, "not a BMP")
    assert panel.inner_text().count("not a BMP") == 1


@pytest.mark.parametrize(
    ("tab", "route", "old"),
    [
        ("Inspect", "inspect", "Would be"),
        ("Compare", "workbench/compare", "Same eye"),
        ("Compress", "workbench/compress", "Matches"),
    ],
)
def test_slow_failed_and_overtaken_requests(visit, service, tab, route, old):
    page, aborted = visit(service), []
    page.on("requestfailed", lambda request: aborted.append(request))
    panel = task(page, tab)
    if tab == "Compress":
        panel.get_by_role("slider").fill("0")  # at which most codecs give up at once
    expect(panel.locator(".output")).to_contain_text(old)
    expect(panel.locator(".working")).to_be_hidden()
    page.clock.install()
    for sample, ending in (("B1", "overtaken"), ("B2", "stalled"), ("C1", "failed")):
        held = holding(page, route)
        with page.expect_request(f"**/{route}"):
            press(panel, sample)
        expect(panel.locator(".working")).to_be_visible()
        assert old not in panel.locator(".output").inner_text()
        if ending == "stalled":
            page.clock.fast_forward(31_000)
            says(panel, "no answer in 30 seconds")
        elif ending == "failed":
            held[0].fulfill(status=502, body="<h1>Bad gateway</h1>")
            says(panel, "status 502")
    assert sum(request.url.endswith(route) for request in aborted) >= 2
    press(panel, "A1")
    expect(panel.locator(".output")).to_contain_text(old)


def test_no_name_is_ever_shown_beside_another_eye(page, people, eye):
    panel = task(page, "Gallery")
    panel.get_by_label("Name or ID").fill("  Sam   Lee ")
    panel.get_by_role("button", name="Enrol", exact=True).dblclick(delay=100)
    says(panel, "Sam LeeEnrolled.")
    press(panel, "A2")
    held = holding(page, "identify")
    with page.expect_request("**/identify"):
        press(panel, "Identify")
    with page.expect_event("requestfailed"):
        press(panel, "D1")
    assert held and "Sam" not in panel.locator(".answer").inner_text()
    press(panel, "Identify")
    says(panel, "A stranger")
    for image, words in (
        (attack(eye(2, 1), "laser"), "Refused as an attack"),
        (eye(9, defocus=8).image, "Too poor to tell"),
    ):
        upload(panel, image)
        press(panel, "Identify")
        says(panel, words)
    assert list(people) == ["Sam Lee"]


def test_a_long_list_follows_others_and_hides_no_refusal(page, people, eye):
    panel = task(page, "Gallery")
    people.import_templates([("Zoë's <b>", iriskit.encode(eye(2, 1).image)), ("Ann ", code(1)), *crowd(30)])
    expect(panel.get_by_role("cell", name="“Ann␣”", exact=True)).to_be_visible()
    press(panel, "Later")
    expect(panel.get_by_role("cell", name="person 1029", exact=True)).to_be_visible()
    panel.get_by_role("button", name="Earlier").dblclick()
    expect(panel.locator("#people tbody tr")).to_have_count(25)
    enrol(panel, "again")
    says(panel, "Already enrolled as Zoë's <b>This eye is already enrolled as 'Zoë's <b>'.")
    look(page, "gallery-refusal")
    press(panel, "Not the same person: enrol")
    says(panel, "againEnrolled.")
    assert people.duplicates() == []


def test_a_supervisor_finds_corrects_and_settles(page, people, eye):
    for name, key in (("P-1", (2, 0)), ("P-2", (2, 1)), ("P-3", (7, 0)), ("P-4", (7, 1))):
        people.enroll(name, eye(*key).image, "left", attributes={"name": f"Ann {name[-1] * 3}"}, allow_duplicate=True)
    panel = task(page, "Gallery")
    press(panel, "Review duplicates")
    says(panel, "1 more to review")
    expect(panel.locator(".result img")).to_have_count(2)
    look(page, "gallery-duplicates")
    if "P-1" not in panel.get_by_role("status").inner_text():
        press(panel, "Decide later")
    press(panel, "Same person: keep P-1")
    says(panel, "Is P-4 the same person as P-3?")
    press(panel, "Not the same person")
    says(panel, "No more duplicates")
    panel.get_by_label("Find a person").fill("ann 111")
    press(panel, "Search")
    expect(panel.locator("#people tbody tr")).to_have_count(1)
    press(panel, "Open P-1")
    person = panel.locator("#person")
    person.get_by_role("button", name="Show the image").first.click()
    expect(person.locator("img")).to_be_visible()
    expect(person.get_by_role("cell", name="merge")).to_be_visible()
    look(page, "gallery-person")
    for label, text, action, outcome in (
        ("Rename to", "P-9", "Rename", "Renamed"),
        ("Their details", "born: 1990", "Save", "saved"),
    ):
        person.get_by_label(label).fill(text)
        press(person, action)
        says(panel, outcome)
        expect(person.get_by_role("heading")).to_have_text("P-9")
    expect(person.get_by_role("cell", name="attributes")).to_be_visible()
    person.get_by_role("button", name="Remove left eye").first.click()
    expect(person.locator("figure")).to_have_count(1)
    person.get_by_label("Merge into").fill("P-3")
    press(person, "Merge")
    says(panel, "does not seem to be 'P-3'")
    assert (people.subject("P-9"), people.duplicates()) == (iriskit.Subject("P-9", 1, 0, 0, {"born": "1990"}), [])


def test_a_station_captures_both_eyes_until_its_token_is_revoked(visit, service, people, eye):
    page = visit(service, people.add_token("van", "station"))
    panel = task(page, "Gallery")
    expect(panel.get_by_text("needs a supervisor")).to_be_visible()
    panel.get_by_label("Both eyes").first.check()
    press(panel, "Use the camera")
    expect(panel.locator(".camera p").first).to_contain_text("eye: out of focus")
    expect(panel.locator(".camera p").first).to_contain_text("Took the best frame, of both eyes")
    enrol(panel, "Ann")
    says(panel, "Enrolled both eyes")
    assert people.verify("Ann", eye(41, 1).image, "left")
    press(panel, "Verify")
    says(panel, "This is Ann")
    people.revoke_token("van")
    press(panel, "Identify")
    expect(page.get_by_role("alert")).to_contain_text("changed or revoked")
    page.get_by_label("Token").fill("curly\N{RIGHT SINGLE QUOTATION MARK}")
    page.keyboard.press("Enter")
    expect(page.get_by_role("alert")).to_contain_text("only plain letters")
    look(page, "sign-in")


def test_a_person_is_enrolled_identified_and_removed_by_keyboard(page, service):
    press(page, "Sign out")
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
        for _ in range(50):
            if target.evaluate("element => element === document.activeElement"):
                return page.keyboard.press(key)
            page.keyboard.press("Tab")
        pytest.fail(f"{target} cannot be reached by keyboard")

    tab_to(panel.get_by_label("Name or ID"), "Home")
    page.keyboard.type(name + "\n")
    expect(panel.get_by_role("cell", name=name, exact=True)).to_be_visible()
    for sample, answer in (("B1", "A stranger"), ("A2", f"{name}Distance")):
        tab_to(panel.get_by_role("button", name=sample))
        tab_to(panel.get_by_role("button", name="Identify"))
        says(panel, answer)
    tab_to(panel.get_by_role("button", name=f"Remove {name}"))
    expect(panel.get_by_text("nobody is enrolled")).to_be_visible()


@pytest.mark.parametrize("location", ["postgresql"], indirect=True)
def test_it_works_on_postgresql_and_without_the_codecs_extra(visit, location, tmp_path):
    for library in ("av", "imagecodecs"):
        (tmp_path / f"{library}.py").write_text(f"raise ModuleNotFoundError(name={library!r})")
    with serving(tmp_path, gallery=location, PYTHONPATH=str(tmp_path)) as service:
        page = visit(service)
        panel = task(page, "Compress")
        expect(panel.get_by_role("status")).to_contain_text("6 of 6 codecs")
        expect(panel.get_by_text("Not installed here: hevc, dsslic.")).to_be_visible()
        panel = task(page, "Gallery")
        enrol(panel, "Ann")
        press(panel, "Open Ann")
        expect(panel.locator("#person").get_by_role("cell", name="enroll")).to_be_visible()
        press(panel, "A2")
        page.route("**/identify", lambda request: request.abort(), times=1)
        for answer in ("does not answer", "AnnDistance"):
            press(panel, "Identify")
            says(panel, answer)


@pytest.mark.skipif(not shutil.which("geckodriver"), reason="needs firefox and geckodriver on PATH")
def test_firefox_names_an_oversized_upload(service, tmp_path):
    webdriver = pytest.importorskip("selenium.webdriver")
    from selenium.webdriver.support.wait import WebDriverWait

    options = webdriver.FirefoxOptions()
    options.add_argument("-headless")
    options.binary_location = os.environ.get("IRISKIT_FIREFOX", "")
    (large := tmp_path / "large.png").write_bytes(bytes(30_000_000))
    with webdriver.Firefox(options, webdriver.FirefoxService(shutil.which("geckodriver"))) as firefox:

        def shows(tab, words):
            firefox.find_element("id", f"{tab}-tab").click()
            WebDriverWait(firefox, 60).until(
                lambda _: words in firefox.find_element("css selector", f"#{tab} .answer").text
            )

        firefox.get(f"{service.url}#token={service.token}")
        WebDriverWait(firefox, 60).until(lambda _: firefox.find_element("id", "tasks").is_displayed())
        for tab, words in (("compare", "Same eye"), ("compress", "8 of 8"), ("inspect", "Would be enrolled")):
            shows(tab, words)
        firefox.find_element("css selector", "#inspect [type=file]").send_keys(str(large))
        shows("inspect", "large.png): the file is over the limit")
