import numpy as np
import pytest
from made_up import code

import iriskit
from iriskit.matching import sketch


@pytest.fixture(scope="module", params=["learned", "learned-1"])
def crowd(request):
    templates = [code(person, encoder=request.param) for person in range(700)]
    return request.param, templates, sketch.sketches_of(iriskit.TemplateIndex(templates))


def test_a_sketch_holds_the_signs_of_the_probe_s_coefficients(crowd):
    _, templates, sketches = crowd
    for place in (0, 255, 256, 699):
        (coefficients,) = sketch.ballots_of([templates[place]], [1e-9]).coefficients
        signs = np.unpackbits(sketches[place // 512, :-1].view(np.uint8), axis=1, bitorder="little")[:, place % 512]
        clear = np.abs(coefficients) > 1e-3
        assert np.array_equal(signs[clear], coefficients[clear] > 0)


def test_only_the_mate_s_block_passes_at_every_rotation_that_is_searched(crowd):
    encoder, _, sketches = crowd
    probes = [code(300, 1, flips=0.25, turn=turn, encoder=encoder) for turn in range(-7, 8)]
    ballots = sketch.ballots_of(probes, [1e-12] * len(probes))
    assert sketch.promising_blocks(ballots, sketches, np.ones(3, bool)).tolist() == [[False, True, False]] * 15
    assert not sketch.promising_blocks(ballots, sketches, np.array([True, False, True])).any()


@pytest.mark.parametrize("any_roll", [False, True])
def test_a_turned_mate_passes_only_if_any_roll_is_asked_for(crowd, any_roll):
    encoder, _, sketches = crowd
    ballots = sketch.ballots_of([code(699, 1, turn=turn, encoder=encoder) for turn in (-30, 64)], [1e-12] * 2, any_roll)
    assert sketch.promising_blocks(ballots, sketches, np.ones(3, bool)).tolist() == [[False, False, any_roll]] * 2
