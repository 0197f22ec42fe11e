import numpy as np

from iriskit.core.roll import BINS, Roll


def test_the_correction_of_a_slanted_eye_has_no_step_as_doubt_grows():
    slanted = np.eye(BINS)[3]
    corrections = [Roll((1 - doubt) * slanted + doubt / BINS).correction for doubt in np.linspace(0, 0.5, 51)]
    assert (round(corrections[0]), corrections[-1]) == (30, 0)
    assert np.abs(np.diff(corrections)).max() < 2
