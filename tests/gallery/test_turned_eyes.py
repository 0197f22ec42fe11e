"""Turning or mirroring the camera earns no second identity."""

from dataclasses import replace

import cv2
import numpy as np
import pytest
from made_up import code

import iriskit
from iriskit.core.roll import BINS, UPRIGHT, Roll
from iriskit.matching.turning import turned_back


def turned(image, clockwise):
    turn = cv2.getRotationMatrix2D((320, 240), -clockwise, 1)
    return cv2.warpAffine(image, turn, image.shape[::-1], borderMode=cv2.BORDER_REPLICATE)


def as_the_camera_saw_it(image):
    """What a release that never set an eye upright stored."""
    return iriskit.encode(image, segmenter=replace(iriskit.segment(image), roll=UPRIGHT))


@pytest.mark.parametrize("degrees", [-30, 23, 40, 90, 180, -125])
def test_a_turned_eye_matches_and_its_roll_is_told(eye, degrees):
    upright, image = eye(1, rotation=0).image, turned(eye(1, 1, rotation=0).image, degrees)
    result = iriskit.compare(upright, image)
    assert result.match
    assert abs((result.rotation - degrees + 180) % 360 - 180) < 3
    assert abs((iriskit.assess(image).roll - degrees + 180) % 360 - 180) < 10
    assert iriskit.compare(iriskit.encode(upright), iriskit.encode(image))
    assert iriskit.compare(upright, iriskit.compress(image))


def test_no_roll_or_mirror_gives_a_second_name(tmp_path, eye):
    with iriskit.Gallery(tmp_path / "g") as gallery:
        gallery.enroll("Ann", turned(eye(1).image, 180))
        for degrees in (0, 27, 40, 90, 180, -60):
            for image in (turned(eye(1, 1).image, degrees), turned(eye(1, 1).image, degrees)[:, ::-1]):
                with pytest.raises(iriskit.DuplicateEyeError, match="Ann"):
                    gallery.enroll("again", image)
        assert gallery.enroll("Bob", eye(2).image[:, ::-1]).added
        assert gallery.upgrade("gabor") == []
        assert gallery.identify(eye(1, 1).image)[0].subject == "Ann"


def test_templates_from_a_sideways_camera_still_match_its_images(tmp_path, eye):
    stored, fresh = as_the_camera_saw_it(np.rot90(eye(1).image)), np.rot90(eye(1, 1).image)
    assert iriskit.compare(stored, fresh) and iriskit.compare(fresh, stored)
    with iriskit.Gallery(tmp_path / "g") as gallery:
        gallery.enroll("Ann", stored)
        assert gallery.verify("Ann", fresh) and gallery.identify(fresh)
        with pytest.raises(iriskit.DuplicateEyeError):
            gallery.enroll("again", fresh)


def test_turned_duplicates_that_are_held_already_are_found(tmp_path, eye, monkeypatch):
    with iriskit.Gallery(tmp_path / "g") as gallery:
        with monkeypatch.context() as earlier:
            earlier.setattr("iriskit.api.segmenters.with_roll", lambda pixels, found, *_: found)
            images = eye(1).image, turned(eye(1, 1).image, 180), eye(2).image, eye(2, 1).image[:, ::-1], eye(3).image
            gallery.enroll_all(zip("abcde", images, strict=True), allow_duplicate=True)

        def pairs(**options):
            return sorted(pair.first + pair.second for pair in gallery.duplicates(**options))

        assert (pairs(), pairs(turned=True)) == ([], ["ab", "cd"])
        assert (gallery.upgrade(recode=True), pairs()) == ([], ["ab"])
        gallery.import_templates([("f", code(1)), ("g", turned_back(code(1, 1), 100))])
        with pytest.warns(iriskit.IrisWarning, match="2 captures have no image"):
            assert pairs(turned=True) == ["ab", "cd", "fg"]


def test_only_doubt_costs_further_searches():
    sure, either_way, unknown = Roll(np.eye(BINS)[0]), Roll(np.eye(BINS)[[0, 18]].mean(0)), Roll(np.ones(BINS) / BINS)
    assert [len(roll.to_search()) for roll in (sure, either_way)] == [1, 2]
    assert 7 <= len(unknown.to_search()) <= 12
    assert [(roll.to_try(), roll.correction, roll.doubtful) for roll in (sure, unknown)] == [((0,), 0, False)] * 2
    assert Roll(np.eye(BINS)[0] * 0.1 + np.eye(BINS)[18] * 0.9).doubtful
