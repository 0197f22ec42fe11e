import numpy as np
import pytest

import iriskit


def template_of(bits):
    return iriskit.Template.from_bits(iriskit.load_encoder().scheme, bits, np.ones_like(bits))


def independent(rng, shape):
    return rng.random(shape) < 0.5


def channels_repeated(rng, shape):
    return np.tile(independent(rng, (shape[0] // 3, shape[1])), (3, 1))


def rings_repeated(rng, shape):
    return independent(rng, (shape[0] // 2, shape[1])).repeat(2, axis=0)


def columns_repeated(rng, shape):
    return independent(rng, (shape[0], shape[1] // 4)).repeat(4, axis=1)


@pytest.mark.parametrize("drawn", [channels_repeated, rings_repeated, columns_repeated])
def test_codes_that_repeat_themselves_come_no_closer_by_chance(drawn):
    def closest_twentieth(draw):
        rng, shape = np.random.default_rng(0), iriskit.load_encoder().scheme.shape
        probes, references = ([template_of(draw(rng, shape)) for _ in range(40)] for _ in range(2))
        return np.quantile(iriskit.distances(probes, references), 0.05)

    assert closest_twentieth(drawn) > closest_twentieth(independent) - 0.002
