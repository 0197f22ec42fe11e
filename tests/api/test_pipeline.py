import json
from concurrent.futures import ThreadPoolExecutor

import cv2
import numpy as np
import pytest

import iriskit
from iriskit.api.names import SHIPPED_ENCODERS
from iriskit.encoding.learned import balanced_mask
from iriskit.synthesis.decoys import DECOYS, render_decoy


@pytest.mark.parametrize("encoder", SHIPPED_ENCODERS)
def test_eyes_match_themselves_alone(template, encoder):
    for a in range(4):
        for b in range(4):
            assert iriskit.compare(template(a, 0, encoder), template(b, 1, encoder)).match == (a == b)


@pytest.mark.parametrize("degrees", [-18, 1.4, 7])
def test_rotation_is_measured_clockwise(degrees):
    result = iriskit.compare(iriskit.render_eye(1, rotation=0).image, iriskit.render_eye(1, 1, rotation=degrees).image)
    assert result.match
    assert result.rotation == pytest.approx(degrees, abs=0.6)


def framings(rendered):
    image, x, y = rendered.image, round(rendered.iris.x), round(rendered.iris.y)
    yield cv2.resize(image[y - 120 : y + 120, x - 120 : x + 120], (200, 200), interpolation=cv2.INTER_AREA)
    yield image[:, x - 65 :]
    yield image[y - 110 :, : x + 130]
    yield cv2.resize(image, (4000, 3000))
    yield np.pad(image, ((300, 2220), (2900, 460)), constant_values=90)


def test_framing_does_not_matter(eye, template):
    assert [iriskit.compare(image, template(1, 1)).match for image in framings(eye(1))] == [True] * 5


def non_eyes():
    rng = np.random.default_rng(7)
    yield from (np.full(shape, level, np.uint8) for level in (0, 128, 255) for shape in ((480, 640), (1, 1), (2, 900)))
    yield rng.integers(0, 256, (480, 640), np.uint8)
    yield from (render_decoy(kind, rng) for kind in DECOYS for _ in range(4))
    yield from (iriskit.render_eye(identity, openness=0).image for identity in range(4))
    yield iriskit.render_eye(1, y=-200).image


@pytest.mark.parametrize("segmenter", ["compact", "hough"])
def test_other_pictures_give_no_template(segmenter):
    for image in non_eyes():
        with pytest.raises(iriskit.NoIrisError, match=r"no iris found|too little iris texture"):
            iriskit.encode(image, segmenter=segmenter)


@pytest.mark.parametrize("noise", [0, 3])
def test_an_eye_with_a_plain_iris_gives_no_template(eye, noise):
    plain = np.where(eye(1).segmentation().iris, np.random.default_rng(0).normal(90, noise, (480, 640)), eye(1).image)
    with pytest.raises(iriskit.NoIrisError):
        iriskit.encode(plain)


def test_blurred_eyes_do_not_match_each_other(eye):
    blurred = [iriskit.encode(cv2.GaussianBlur(eye(i).image, (0, 0), 5)) for i in range(8)]
    assert not any(iriskit.compare(a, b, 1e-4) for i, a in enumerate(blurred) for b in blurred[:i])


def test_balancing_keeps_the_most_trusted_of_each_value():
    bits, trust = np.array([[1, 1, 1, 0, 0], [1] * 5], bool), np.array([[1.0, 3, 2, 1, -1], [1] * 5])
    assert balanced_mask(bits, trust).tolist() == [[False, True, False, True, False], [False] * 5]


def test_threads_give_the_same_templates(eye, template):
    with ThreadPoolExecutor(6) as pool:
        results = list(pool.map(iriskit.encode, [eye(i % 3).image for i in range(18)]))
    assert results == [template(i % 3) for i in range(18)]


def test_an_image_is_encoded_to_suit_the_template(eye, template):
    assert iriskit.compare(template(1, 0, "gabor").to_bytes(), eye(1, 1).image).match


def test_a_changed_encoder_has_another_identity(eye, template, tmp_path):
    gabor = iriskit.load_encoder("gabor")
    changed = iriskit.Encoder("gabor", {**gabor.parameters, "fragile": 0.3}, gabor.scheme.typical_bits)
    with pytest.raises(iriskit.EncoderMismatchError):
        iriskit.compare(iriskit.encode(eye(1).image, changed), template(1, 0, "gabor"))
    fields = json.loads(gabor.to_bytes())
    fields["parameters"]["fragile"] = 0.3
    (tmp_path / "edited.json").write_text(json.dumps(fields))
    with pytest.raises(iriskit.ModelError, match=r"edited\.json: .*altered"):
        iriskit.load_encoder(tmp_path / "edited.json")


def test_fusion_covers_more_and_drops_a_stranger(template):
    with pytest.warns(iriskit.IrisWarning, match="capture 2"):
        fused = iriskit.fuse([template(1, 0), template(2, 0), template(1, 1), template(1, 2)])
    assert fused == iriskit.fuse([template(1, 0), template(1, 1), template(1, 2)])
    assert iriskit.compare(fused, template(1, 3)).distance < iriskit.compare(template(1, 0), template(1, 3)).distance
    assert not iriskit.compare(fused, template(2, 1)).match


@pytest.mark.parametrize("identities", [[], [1, 2], [1, 1, 2, 2]])
def test_fusion_needs_a_majority(template, identities):
    with pytest.raises(iriskit.IrisError):
        iriskit.fuse([template(identity, i) for i, identity in enumerate(identities)])


def test_both_eyes_give_one_decision(template):
    person = template(0), template(1)
    assert iriskit.compare_both_eyes(person, (template(0, 1), template(1, 1))).match
    assert not iriskit.compare_both_eyes(person, (template(2), template(3))).match
    with pytest.raises(iriskit.IrisError, match="same eye"):
        iriskit.compare_both_eyes(person, (template(2), template(2, 1)))


@pytest.mark.parametrize("quality", [40, 60, 80, 95])
def test_a_drawn_eye_saved_as_jpeg_gives_no_template(quality):
    image = np.full((480, 640), 200, np.uint8)
    cv2.ellipse(image, ((320, 240), (300, 140), 0), 240, -1)
    for centre, radius, level in (((320, 240), 66, 100), ((320, 240), 28, 10), ((331, 231), 6, 255)):
        cv2.circle(image, centre, radius, level, -1, cv2.LINE_AA)
    with pytest.raises(iriskit.NoIrisError):
        iriskit.encode(cv2.imencode(".jpg", image, (cv2.IMWRITE_JPEG_QUALITY, quality))[1].tobytes())
