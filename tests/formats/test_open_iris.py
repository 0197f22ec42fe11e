"""open-iris 1.11.2 made the golden templates from rendered eyes, and the distances between them."""

import json
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

import iriskit

GOLDEN = json.loads((Path(__file__).parent.with_name("golden") / "open-iris.json").read_text())
ALICE, ALICE_AGAIN, BOB = GOLDEN["templates"]


def test_the_raw_distance_is_that_of_its_simple_matcher():
    assert [iriskit.compare(ALICE, other).raw_distance for other in GOLDEN["templates"]] == GOLDEN["from_first"]
    assert (iriskit.compare(ALICE, ALICE_AGAIN).match, iriskit.compare(ALICE, BOB).match) == (True, False)


def test_its_templates_fill_a_gallery_that_refuses_images(gallery, tmp_path, eye):
    (tmp_path / "in").mkdir()
    (tmp_path / "in/alice.json").write_text(json.dumps({"error": None, "iris_template": ALICE}), "utf-8-sig")
    (tmp_path / "more.jsonl").write_text(json.dumps({"subject": "bob", "eye": "R", **BOB}))
    assert gallery.import_templates(tmp_path / "in") == gallery.import_templates(tmp_path / "more.jsonl") == 1
    assert [c.subject for c in gallery.identify(json.dumps(ALICE_AGAIN).encode())] == ["alice"]
    with pytest.raises(iriskit.DuplicateEyeError):
        gallery.enroll("eve", ALICE_AGAIN)
    for use in (gallery.identify, lambda image: gallery.enroll("eve", image)):
        with pytest.raises(iriskit.EncoderMismatchError, match="give an open-iris template"):
            use(eye(1).image)


@pytest.mark.parametrize("change", [{"iris_codes": "AAAA"}, {"mask_codes": None}, {"iris_code_version": 3}])
def test_a_broken_template_is_refused(change):
    with pytest.raises(iriskit.TemplateError):
        iriskit.compare(ALICE, ALICE | change)


def test_code_versions_are_never_mixed():
    with pytest.raises(iriskit.EncoderMismatchError):
        iriskit.compare(ALICE, ALICE | {"iris_code_version": "v2.1"})


def template_object(fields, shape=(16, 256, 2)):
    return SimpleNamespace(iris_codes=[np.zeros(shape, bool)] * 2, serialize=lambda: fields)


def test_its_objects_are_read_as_their_serialised_form():
    for given in (template_object(ALICE), {"error": None, "iris_template": template_object(ALICE)}):
        assert iriskit.compare(given, ALICE_AGAIN) == iriskit.compare(ALICE, ALICE_AGAIN)


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        (ALICE | {"weights": "AAAA"}, "weighted"),
        ({"iris_template": template_object(ALICE | {"weights": "AAAA"})}, "weighted"),
        (template_object(ALICE, (32, 128, 2)), "default shape"),
        ({"error": {"error_type": "VectorizationError"}, "iris_template": None}, "made no template"),
    ],
)
def test_what_cannot_be_used_is_named(given, cause):
    with pytest.raises(iriskit.TemplateError, match=cause):
        iriskit.compare(given, ALICE)
