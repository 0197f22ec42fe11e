"""IRISKIT_MODELS=open, in an install whose research weights have been deleted."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import httpx
import pytest
from serving import serving

import iriskit
from iriskit.api.images import write_png


@pytest.fixture(scope="module")
def open_only(tmp_path_factory):
    def research_weights(folder, names):
        return set(names) - {"open", "iris-codec.json"} if Path(folder).name == "models" else set()

    root = tmp_path_factory.mktemp("install")
    shutil.copytree(Path(iriskit.__file__).parent, root / "iriskit", ignore=research_weights)
    return {"PYTHONPATH": str(root), "IRISKIT_MODELS": "open"}


def run(folder, variables, *arguments):
    line = [sys.executable, "-m", "iriskit", *arguments]
    return subprocess.run(line, cwd=folder, env=os.environ | variables, capture_output=True, text=True, check=False)


def test_the_demo_a_gallery_compression_and_the_service_work(open_only, tmp_path, eye):
    for name, key in (("ann", (1, 0)), ("again", (1, 1)), ("stranger", (2, 0))):
        write_png(tmp_path / f"{name}.png", eye(*key).image)
    for line in ("demo", "enroll -g people.db -s Ann ann.png", "compress again.png -o again.irz"):
        assert (done := run(tmp_path, open_only, *line.split())).returncode == 0, done.stderr
    with (
        serving(tmp_path, **open_only) as service,
        httpx.Client(base_url=service.url, headers={"Authorization": f"Bearer {service.token}"}) as client,
    ):
        assert client.get("/about").json()["terms"] == "Apache-2.0"
        for file, names in (("again.irz", ["Ann"]), ("stranger.png", [])):
            found = client.post("/identify", files={"image": (tmp_path / file).read_bytes()}).json()
            assert [candidate["subject"] for candidate in found["candidates"]] == names
        assert client.get("/workbench/about").json()["missing_codecs"] == ["dsslic", "cpdic"]


@pytest.mark.parametrize(("models", "words"), [("", "IRISKIT_MODELS=open"), ("opne", "opne")])
def test_nothing_falls_back_on_other_weights(open_only, tmp_path, eye, models, words):
    write_png(tmp_path / "ann.png", eye(1).image)
    done = run(tmp_path, open_only | {"IRISKIT_MODELS": models}, "encode", "ann.png")
    assert (done.returncode, words in done.stderr) == (2, True)


@pytest.mark.parametrize(("encoder", "terms"), [("open", "Apache-2.0"), ("learned", "research only")])
def test_a_gallery_tells_its_encoder_s_terms(verb, tmp_path, encoder, terms):
    iriskit.Gallery(tmp_path / "people.db", encoder=encoder).close()
    assert json.loads(verb("gallery", "info", "-g", "people.db", "--json").stdout)["terms"] == terms


def test_an_upside_down_eye_is_left_in_doubt_and_still_matches(eye):
    upside_down = eye(1, 1).image[::-1, ::-1]
    roll = iriskit.segment(upside_down, "open").roll
    assert (roll.correction, roll.doubtful) == (0, True)
    assert iriskit.compare(eye(1).image, upside_down, encoder="open", segmenter="open").match
