"""The workbench in real Chromium. IRISKIT_SCREENSHOTS names a folder to keep pictures of it in."""

import os
import shutil

import numpy as np
import pytest

import iriskit


@pytest.fixture(scope="session")
def browser(tmp_path_factory, eye):
    """Its camera shows a blurred pair of eyes, and then a sharp one: identities 41, the left, and 42."""
    from playwright.sync_api import expect, sync_playwright

    if not (program := shutil.which(os.environ.get("IRISKIT_CHROMIUM", "chromium"))):
        pytest.skip("needs chromium on PATH, or IRISKIT_CHROMIUM")
    expect.set_options(timeout=60_000)  # eight codecs in turn, on a busy machine
    with (video := tmp_path_factory.mktemp("camera") / "eyes.y4m").open("wb") as file:
        file.write(b"YUV4MPEG2 W1280 H480 F5:1 Ip A1:1 C420jpeg\n")
        for blur in [7] * 5 + [1] * 40:
            frame = np.hstack([eye(42, defocus=blur).image, eye(41, defocus=blur).image])
            file.write(b"FRAME\n" + frame.tobytes() + b"\x80" * (frame.size // 2))
    camera = [
        "--use-fake-device-for-media-stream",
        "--use-fake-ui-for-media-stream",
        f"--use-file-for-fake-video-capture={video}",
    ]
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=["--disable-gpu", "--disable-quic", *camera])


@pytest.fixture
def visit(browser):
    """Opens a service's page. It may raise no error, and load nothing from elsewhere."""
    pages, faults = [], []

    def open_page(service, token=None):
        pages.append(page := browser.new_page(viewport={"width": 1366, "height": 650}))
        page.on("pageerror", lambda error: faults.append(error))
        page.on("console", lambda message: "Content Security Policy" in message.text and faults.append(message.text))
        page.on(
            "request", lambda sent: sent.url.removeprefix("blob:").startswith(service.url) or faults.append(sent.url)
        )
        page.on("dialog", lambda dialog: dialog.accept())
        page.goto(f"{service.url}#token={token or service.token}")
        return page

    yield open_page
    for page in pages:
        page.close()
    assert faults == []


@pytest.fixture
def people(service):
    """The service's gallery, which is emptied afterwards."""
    with iriskit.Gallery(service.folder / "people.db") as opened:
        yield opened
        for name in list(opened):
            opened.remove(name)


@pytest.fixture
def page(visit, service, people):
    return visit(service)
