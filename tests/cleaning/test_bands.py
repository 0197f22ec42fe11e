import numpy as np
import pytest

import iriskit
from iriskit.core.strip import unwrap
from iriskit.synthesis import cameras

POSE = {"x": 200, "y": 150, "radius": 95, "dilation": 0.35, "rotation": 0, "gaze": 0}
PATTERNS = {
    "rows": lambda eye: cameras.bands(eye, 7, period=12, degrees=90),
    "broad": lambda eye: cameras.bands(eye, 12, period=45, degrees=10),
    "columns": lambda eye: cameras.bands(eye, 7, period=20, degrees=0, phase=1),
    "slanted": lambda eye: cameras.bands(eye, 12, period=9, degrees=37, phase=2),
    "column noise": lambda eye: cameras.fixed_noise(eye, 6, (1, 400), np.random.default_rng(0)),
}


@pytest.fixture(scope="module")
def strangers(eye):
    """They sit at one place in the frame, so that a pattern falls on both alike."""
    return [eye(identity, 0, (400, 300), **POSE) for identity in (1, 2)]


@pytest.mark.parametrize("pattern", PATTERNS)
def test_most_of_a_pattern_is_taken_out(strangers, pattern):
    found = strangers[0].segmentation()
    clean, marked = strangers[0].image, PATTERNS[pattern](strangers[0]).image
    truth = unwrap(clean, found)

    def error(strip):
        return np.std((strip.pixels - truth.pixels)[truth.usable > 0])

    assert error(iriskit.unwrap(marked, found)) < 0.6 * error(unwrap(marked, found))


@pytest.mark.parametrize("encoder", ["learned", "learned-1", "gabor", "ordinal"])
@pytest.mark.parametrize("pattern", PATTERNS)
def test_a_shared_pattern_neither_joins_strangers_nor_hides_the_owner(strangers, template, pattern, encoder):
    first, second = (iriskit.encode(PATTERNS[pattern](eye).image, encoder) for eye in strangers)
    assert not iriskit.compare(first, second, fmr=1e-3)
    assert iriskit.compare(first, template(1, 1, encoder))


def test_a_picture_without_bands_is_left_exactly_as_it_is(strangers):
    image, found = strangers[0].image, strangers[0].segmentation()
    assert np.array_equal(iriskit.unwrap(image, found).pixels, unwrap(image, found).pixels)
