import numpy as np
import pytest

import iriskit
from iriskit.cleaning.lenses import without_lens
from iriskit.synthesis.lenses import Lens


def wearing(eye, kind, seed=0):
    lens = Lens.random(np.random.default_rng(seed), (kind,))
    return lens.worn(eye, np.random.default_rng(1))[0].image


@pytest.fixture(scope="module")
def printed(eye):
    return wearing(eye(1), "dots")


@pytest.mark.parametrize("encoder", ["learned", "learned-1", "gabor", "ordinal"])
def test_every_encoder_refuses_a_wide_print(printed, encoder):
    with pytest.raises(iriskit.PatternedLensError, match="remove the patterned lens"):
        iriskit.encode(printed, encoder)


def test_assessment_and_enrolment_say_so_too(printed, tmp_path):
    quality = iriskit.assess(printed)
    assert (quality.score, quality.advice) == (0, ("remove the patterned lens",))
    with iriskit.Gallery(tmp_path / "people.db") as gallery, pytest.raises(iriskit.IrisError, match="patterned lens"):
        gallery.enroll("Ann", printed)


@pytest.mark.parametrize("kind", ["dots", "spokes", "blotches", "ring", "lace"])
def test_strangers_in_one_lens_never_match(eye, kind):
    for seed in range(3):
        try:
            result = iriskit.compare(*(wearing(eye(identity), kind, seed) for identity in (1, 2)))
        except iriskit.PatternedLensError:
            continue
        assert not result


def test_a_narrow_print_is_masked_and_the_owner_still_matches(eye, template):
    strip = iriskit.unwrap(eye(1).image)

    def sees_a_rim(_):
        return np.array([[-5.0] * 7 + [5.0]])

    masked = without_lens(strip, 100, sees_a_rim)
    assert masked.under_lens == 0.25
    assert not masked.usable[48:].any()
    assert np.array_equal(masked.usable[:48], strip.usable[:48])
    assert iriskit.compare(iriskit.load_encoder()(masked), template(1, 1))


def test_a_faint_sign_is_masked_but_not_refused(eye, template):
    masked = without_lens(iriskit.unwrap(eye(1).image), 100, lambda _: np.full((1, 8), 0.5))
    assert not masked.usable[16:].any()
    assert iriskit.compare(iriskit.load_encoder()(masked), template(1, 1))


def test_a_small_iris_is_not_masked_for_a_faint_sign(eye):
    strip = iriskit.unwrap(eye(1).image)
    assert without_lens(strip, 50, lambda _: np.full((1, 8), 0.5)).usable is strip.usable


def test_bare_eyes_are_left_alone(eye):
    assert [iriskit.unwrap(eye(identity).image).under_lens for identity in range(1, 7)] == [0] * 6
