import numpy as np
import pytest
from made_up import code

import iriskit
from iriskit.matching import sketch


@pytest.fixture(scope="module", params=["learned", "learned-1"])
def crowd(request):
    templates = [code(person, encoder=request.param) for person in range(700)]
    return request.param, templates, sketch.Sketches(iriskit.TemplateIndex(templates))


def ballots_of(probes, *options):
    return sketch.ballots_of(probes[0].scheme, probes, *options)


def test_a_sketch_holds_the_signs_of_the_probe_s_coefficients(crowd):
    _, templates, sketches = crowd
    for place in (0, 255, 256, 699):
        (coefficients,) = ballots_of([templates[place]], [1e-9]).coefficients
        block = sketches.signs[place // 512, :-1].view(np.uint8)
        signs = np.unpackbits(block, axis=1, bitorder="little")[:, place % 512]
        clear = np.abs(coefficients) > 1e-3
        assert np.array_equal(signs[clear], coefficients[clear] > 0)


def test_only_the_mate_s_block_passes_at_every_rotation_that_is_searched(crowd):
    encoder, _, sketches = crowd
    probes = [code(300, 1, flips=0.2, turn=turn, encoder=encoder) for turn in range(-7, 8)]
    ballots = ballots_of(probes, [1e-12] * len(probes))
    assert sketches.promising_blocks(ballots, np.ones(3, bool)).tolist() == [[False, True, False]] * 15
    assert not sketches.promising_blocks(ballots, np.array([True, False, True])).any()


@pytest.mark.parametrize("any_roll", [False, True])
def test_a_turned_mate_passes_only_if_any_roll_is_asked_for(crowd, any_roll):
    encoder, _, sketches = crowd
    ballots = ballots_of([code(699, 1, turn=turn, encoder=encoder) for turn in (-30, 64)], [1e-12] * 2, any_roll)
    assert sketches.promising_blocks(ballots, np.ones(3, bool)).tolist() == [[False, False, any_roll]] * 2


@pytest.mark.parametrize("turn", [-7, 0, 3, 7])
def test_a_sample_of_the_bits_tells_a_weak_match_from_a_near_miss(crowd, turn):
    encoder, templates, sketches = crowd
    probe = code(411, 1, flips=0.3, turn=turn, encoder=encoder)
    ballots = ballots_of([probe], [1e-9])._replace(vote_marks=np.array([20]), weighed_marks=np.zeros(1))
    significance = (0.5 - iriskit.distances(probe, [templates[411]]).item()) * 2 * probe.scheme.typical_bits**0.5
    for share, expected in ((0.7, True), (1.3, False)):
        marked = ballots._replace(sample_marks=np.array([share * significance * probe.redundancy**0.25]))
        assert sketches.promising_blocks(marked, np.ones(3, bool)).tolist() == [[False, expected, False]]
