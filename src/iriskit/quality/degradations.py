"""The ways a capture goes wrong: how to cause each, and what to tell the operator."""

from collections.abc import Callable
from dataclasses import dataclass

from numpy.random import Generator

from iriskit.support.arrays import Pixels
from iriskit.synthesis import cameras, conditions
from iriskit.synthesis.labelled import LabelledEye


@dataclass(frozen=True)
class Degradation:
    """`apply` takes a severity from 0 to 1. The score is never trained on one that is `held_out`."""

    advice: str
    apply: Callable[[LabelledEye, float, Generator], Pixels]
    held_out: bool = False


def _up_to(condition: conditions.Condition, strength: float) -> Callable[[LabelledEye, float, Generator], Pixels]:
    """Go past the hard conditions' range where recognition shrugs that off."""
    return lambda eye, severity, rng: condition(eye, severity * strength, rng).image


def _optical(condition: conditions.Condition, strength: float) -> Callable[[LabelledEye, float, Generator], Pixels]:
    """A real camera adds its noise after the blur, so a blurred capture still has sharp grain."""

    def apply(eye: LabelledEye, severity: float, rng: Generator) -> Pixels:
        return conditions.sensor_noise(condition(eye, severity * strength, rng), rng.uniform(0, 0.08), rng).image

    return apply


DEGRADATIONS = {
    "defocus": Degradation("out of focus", _optical(conditions.defocus, 1.3)),
    "motion": Degradation("hold still", _optical(conditions.motion, 1), held_out=True),
    "occlusion": Degradation("open the eye wider", lambda eye, severity, _: conditions.shut(eye, 0.65 * severity)),
    "glare": Degradation("glare on the iris", _up_to(conditions.glare, 1.8)),
    "overexposure": Degradation("too bright", _up_to(conditions.overexposure, 2)),
    "underexposure": Degradation("too dark", _up_to(conditions.underexposure, 1.7)),
    "noise": Degradation("noisy image: add light or lower the gain", _up_to(conditions.sensor_noise, 1)),
    "low_resolution": Degradation("move closer", _up_to(conditions.small_iris, 1.18)),
    "off_angle": Degradation("look at the camera", _up_to(conditions.off_gaze, 1.4)),
    "compression": Degradation("too strongly compressed", _up_to(conditions.jpeg_blocks, 1.3), held_out=True),
    "visible_light": Degradation("dark iris: use a near-infrared camera", _up_to(cameras.visible_light, 1)),
}
LEAST_SEVERITY = 0.3


def degrade(eye: LabelledEye, kind: str, rng: Generator) -> tuple[Pixels, float]:
    """Apply one kind at a random severity, and return that too."""
    severity = rng.uniform(LEAST_SEVERITY, 1)
    return DEGRADATIONS[kind].apply(eye, severity, rng), severity
