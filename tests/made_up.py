"""Templates without images, for tests that need many; and attacks."""

from dataclasses import replace

import numpy as np

import iriskit
from iriskit.synthesis.attacks import SPECIES

ATTACK_SEEDS = {"laser": 3, "lcd": 0, "lens": 4}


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


def attack(eye, species):
    """A rendered eye presented in some way, by a seed that leaves it fit to match."""
    return SPECIES[species].present(eye, np.random.default_rng(ATTACK_SEEDS[species])).image
