from dataclasses import replace

import iriskit
from iriskit.cleaning.glints import without_glints


def test_a_missed_glint_in_a_small_iris_is_masked_with_its_halo(eye):
    strip = iriskit.unwrap(eye(1).image)
    pixels = strip.pixels.copy()
    pixels[20:23, 40:44] += 110
    assert strip.usable[17:26, 38:46].all()
    masked = without_glints(replace(strip, pixels=pixels), 45)
    assert not masked.usable[17:26, 38:46].any()
    assert masked.usable.sum() > 0.9 * strip.usable.sum()
