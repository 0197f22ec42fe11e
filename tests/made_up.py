"""Templates without images, for tests that need many."""

from dataclasses import replace

import numpy as np

import iriskit


def code(person, capture=0, flips=0.15, turn=0, encoder="learned"):
    """Captures of one person differ in a share of their bits."""
    scheme = iriskit.load_encoder(encoder).scheme
    bits = np.random.default_rng([person, 0]).random(scheme.shape) < 0.5
    noise, trust = np.random.default_rng([person, capture + 1]).random((2, *scheme.shape))
    return iriskit.Template.from_bits(scheme, np.roll(bits ^ (noise < flips * bool(capture)), turn, 1), trust < 0.6)


def recalibrated(template, shift):
    """A negative shift is stricter."""
    impostors = replace(template.scheme.impostors, centre=template.scheme.impostors.centre + shift)
    return replace(template, scheme=replace(template.scheme, impostors=impostors))


def crowd(count, first=1000):
    return [(f"person {number}", code(number)) for number in range(first, first + count)]
