"""Compressing an eye to an outline and a quantised pattern, and drawing it again."""

from bisect import bisect_left
from dataclasses import replace

import numpy as np

from iriskit.compression.budget import best_that_fits
from iriskit.compression.iris import entropy, transform
from iriskit.compression.iris.entropy import PER_OCTAVE, Model, Plan
from iriskit.compression.iris.outline import OUTLINE_BYTES, Outline
from iriskit.core.geometry import Window, rotation
from iriskit.core.segmentation import Segmentation
from iriskit.core.strip import Strip
from iriskit.core.texture import require_texture
from iriskit.formats.container import Container
from iriskit.segmentation.roll import seen_through
from iriskit.support.arrays import Array, Pixels
from iriskit.support.errors import CodecError

NUMBER = 0  # in the container
_BACKGROUND = (21, 79)  # shading broader than this says more about the lamp than the eye
_MAX_CONTRAST = 0.35
# Rounding ever more values down bridges the gap in size between one step and the next.
_ROUNDING = (0.45, 0.41, 0.37, 0.33)
_STEPS = range(-18, 14)
# Under this many coded values the pattern is too thin to tell eyes apart, so no smaller file is offered.
_MIN_VALUES = 150


def compress(found: Segmentation, strip: Strip, max_bytes: int) -> bytes:
    model = entropy.shipped_model()
    require_texture(strip)
    outline, depths, coefficients = analyse(strip, found)
    plan = _fitted_plan(coefficients, depths, model)

    def quantised(setting: int) -> tuple[Plan, Array]:
        step, rounding = divmod(setting, len(_ROUNDING))
        chosen = replace(plan, step=step)
        magnitudes = np.floor(np.abs(coefficients) * 2.0 ** (-chosen.steps(model) / PER_OCTAVE) + _ROUNDING[rounding])
        return chosen, np.sign(coefficients) * np.minimum(magnitudes, entropy.LARGEST) * (chosen.classes(model) >= 0)

    def file(setting: int) -> bytes:
        payload = outline.to_bytes() + entropy.encode(*quantised(setting), model)
        return Container(NUMBER, model.identity, found.shape, payload).to_bytes()

    settings = range((_STEPS.start + plan.gain) * len(_ROUNDING), (_STEPS.stop + plan.gain) * len(_ROUNDING))
    too_thin = bisect_left(settings, True, lo=1, key=lambda s: int(np.count_nonzero(quantised(s)[1])) < _MIN_VALUES)
    return best_that_fits(file, settings[:too_thin], max_bytes)


def decompress(container: Container) -> Pixels:
    model = entropy.shipped_model()
    if container.model != model.identity:
        raise CodecError(
            f"the file was written with model {container.model:04x} of the iris codec, not {model.identity:04x}"
        )
    plan, values = entropy.decode(container.payload[OUTLINE_BYTES:], model)
    pattern = transform.inverse(values * 2.0 ** (plan.steps(model) / PER_OCTAVE), plan.depths)
    return Outline.from_bytes(container.payload).draw(pattern, container.shape)


def analyse(strip: Strip, found: Segmentation) -> tuple[Outline, Array, Array]:
    """Return the outline, the rows that each sector shows, and the pattern's coefficients."""
    if degrees := found.roll.correction:  # the outline has lids above and below, so the file holds the eye upright
        turn, centre = rotation(degrees), found.iris_boundary.centre
        found = seen_through(Window(found.shape, np.column_stack([turn, centre - turn @ centre])), found)
    strip = strip.resized(transform.SHAPE)
    outline = Outline.of(found, float(np.median(strip.pixels[strip.usable > 0.5])))
    angles = (np.arange(transform.COLUMNS) + 0.5) * (2 * np.pi / transform.COLUMNS)
    inner, outer = outline.pupil.points(angles).T[:, None], outline.iris.points(angles).T[:, None]
    x, y = inner + (outer - inner) * (np.arange(transform.ROWS)[:, None] + 0.5) / transform.ROWS
    shown = (outline.opening(x, y) > 0) & (strip.usable > 0.5)
    # The ends of a sector's window carry little weight, and its neighbours cover them.
    reached = shown[:, transform.SPANS[:, 14:-14]].any(axis=2)
    last_row = (reached * np.arange(1, transform.ROWS + 1)[:, None]).max(axis=0)
    depths = (last_row + entropy.DEPTH_UNIT // 2) // entropy.DEPTH_UNIT * entropy.DEPTH_UNIT
    return outline, depths, transform.forward(strip.contrast(_BACKGROUND).clip(-_MAX_CONTRAST, _MAX_CONTRAST), depths)


def _fitted_plan(coefficients: Array, depths: Array, model: Model) -> Plan:
    """Fit the spectrum's level and slope to this image, and then each sector's level."""
    radial = transform.radial_frequencies(depths)
    relative, fineness = np.abs(coefficients) * 2.0 ** (-model.spreads[radial] / PER_OCTAVE), entropy.fineness(radial)

    def level(values: Array) -> float:
        return PER_OCTAVE * float(np.log2((values.sum() + 1e-3) / (values.size + 1e-3)))

    coarse, fine = level(relative[fineness < 7]), level(relative[(fineness >= 9) & (fineness < 16)])
    tilt = int(np.clip(round((coarse - fine) * 32 / 8), -entropy.MAX_TILT, entropy.MAX_TILT))
    gain = int(np.clip(round(coarse + tilt * 4 / 32), -30, 30))
    relative *= 2.0 ** ((tilt * fineness / 32 - gain) / PER_OCTAVE)
    sectors = zip(*(np.split(values, depths.cumsum()[:-1]) for values in (relative, fineness < 14)), strict=True)
    levels = np.array([level(values[band]) for values, band in sectors])
    gains = np.array(entropy.SECTOR_GAINS)
    return Plan(0, gain, tilt, depths, gains[np.abs(levels[:, None] - gains).argmin(axis=1)])
