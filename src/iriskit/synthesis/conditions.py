"""Hard conditions, as seeded transforms of a labelled eye. `strength` runs from 0 to 1."""

import math
from collections.abc import Callable
from dataclasses import replace

import cv2
import numpy as np
from numpy.random import Generator

from iriskit.core.geometry import Ellipse, Window, pixel_grid, rotation
from iriskit.support.arrays import Array
from iriskit.synthesis.labelled import EYEBALL, EYELASHES, IRIS, REFLECTIONS, UNKNOWN, LabelledEye
from iriskit.synthesis.paint import blur, clouds, grain, hairs, mix, ramp

Condition = Callable[[LabelledEye, float, Generator], LabelledEye]

# The strengths at which conditions are measured. Figures stay comparable only while these stay put.
SEVERITIES = {"mild": 1 / 3, "moderate": 2 / 3, "severe": 1.0}


def glare(eye: LabelledEye, strength: float, rng: Generator) -> LabelledEye:
    """Glasses: a dark rim, and a saturated patch up to 1.2 iris radii long with a halo."""
    radius, shape = eye.iris.radius, eye.image.shape
    x, y = (eye.iris.centre + rotation(rng.uniform(0, 360))[0] * radius * rng.uniform(0.4, 1.1)).tolist()
    size = radius * (0.1 + 0.5 * strength)
    reach = Ellipse(x, y, size, size * rng.uniform(0.5, 0.9), rng.uniform(0, 180)).reach(*pixel_grid(shape))
    reach += 0.08 * clouds(rng, shape, max(size / 2, 2))
    patch = ramp(1 - reach, 0.2)
    image = mix(eye.image + 70 * np.exp(-reach / 1.2), 270, patch)
    rim = (
        (eye.iris.x, eye.iris.y + rng.uniform(-0.4, 0.4) * radius),
        (7 * radius, 4 * radius),
        rng.uniform(-10, 10),
    )
    cv2.ellipse(image, rim, (rng.uniform(10, 80),), max(1, int(0.15 * radius)))
    return eye.showing(image).covered(REFLECTIONS, patch > 0.3)


def off_gaze(eye: LabelledEye, strength: float, rng: Generator) -> LabelledEye:
    """Foreshortening by up to 30 degrees in any direction. Corneal refraction is not modelled."""
    turn = rotation(rng.uniform(0, 180))
    step = turn * (1 / math.cos(math.radians(30 * strength)), 1) @ turn.T
    return eye.through(Window.around(_middle(eye), step, _shape(eye)))


def lashes(eye: LabelledEye, strength: float, rng: Generator) -> LabelledEye:
    """Eyeliner, and up to 70 thick lashes that hang as far as 0.9 iris radii."""
    radius, shape = eye.iris.radius, eye.image.shape
    upper_lid = _lid(eye, upper=True)
    x, y = pixel_grid(shape)
    liner = ramp(0.08 * radius * strength - np.abs(upper_lid(x) - 0.08 * radius * strength - y), 0.04 * radius)
    liner = (liner * ramp(2 * radius - np.abs(x - eye.iris.x), radius)).astype(np.float32)
    t = rng.uniform(-1.5, 1.5, int(10 + 60 * strength))
    roots = np.column_stack([eye.iris.x + t * radius, upper_lid(eye.iris.x + t * radius) - 0.05 * radius])
    heading = math.pi / 2 - 0.4 * t + rng.uniform(-0.3, 0.3)
    cover = hairs(rng, shape, roots, heading, radius * (0.4 + 0.5 * strength), radius * (0.012 + 0.016 * strength))
    cover = blur(cover, radius * rng.uniform(0.004, 0.012))
    image = eye.image * (1 - 0.7 * strength * liner) * (1 - rng.uniform(0.6, 0.9) * cover)
    return eye.showing(image).covered(EYELASHES, cover > 0.3)


def overexposure(eye: LabelledEye, strength: float, rng: Generator) -> LabelledEye:
    """Gain of up to 2.2, clipped at white."""
    return eye.showing(eye.image * np.float32(1 + 1.2 * strength))


def underexposure(eye: LabelledEye, strength: float, rng: Generator) -> LabelledEye:
    """Gain down to 1/8, with sensor noise of one grey level."""
    return eye.showing(eye.image * np.float32(8**-strength) + grain(rng, eye.image.shape))


def faint_pupil(eye: LabelledEye, strength: float, rng: Generator) -> LabelledEye:
    """The pupil lifted by up to 85% of the way to the iris's grey."""
    shape, iris = eye.image.shape, eye.probability(IRIS) > 0.5
    pupil = eye.pupil.disc(shape, softness=0.03 * eye.iris.radius) * eye.probability(EYEBALL)
    if not iris.any():
        return eye
    level = float(np.median(eye.image[iris]))
    return eye.showing(mix(eye.image, np.maximum(eye.image, np.float32(level)), 0.85 * strength * pupil))


def dilation(eye: LabelledEye, strength: float, rng: Generator) -> LabelledEye:
    """The pupil widened to between 0.55 and 0.75 of the iris radius; the iris is squeezed evenly."""
    x, y = pixel_grid(eye.image.shape)
    room = (0.92 * eye.iris.b - math.dist(eye.pupil.centre, eye.iris.centre)) / eye.pupil.a
    growth = max(1.0, min((0.45 + 0.3 * strength) * eye.iris.radius / eye.pupil.radius, room))
    reach = np.maximum(eye.pupil.reach(x, y), 1e-3)
    past_pupil = (reach - growth) * eye.pupil.radius
    to_limbus = np.maximum((1 - eye.iris.reach(x, y)) * eye.iris.radius, 0)
    share = to_limbus / np.maximum(past_pupil + to_limbus, 1e-3)
    shrink = np.where(past_pupil < 0, 1 / growth, 1 - (growth - 1) * share / reach).astype(np.float32)
    source = eye.pupil.x + (x - eye.pupil.x) * shrink, eye.pupil.y + (y - eye.pupil.y) * shrink
    return replace(
        eye,
        image=np.asarray(cv2.remap(eye.image, *source, cv2.INTER_LINEAR, None, cv2.BORDER_REPLICATE)),
        labels=np.asarray(cv2.remap(eye.labels, *source, cv2.INTER_NEAREST)),
        pupil=replace(eye.pupil, a=eye.pupil.a * growth, b=eye.pupil.b * growth),
    )


def defocus(eye: LabelledEye, strength: float, rng: Generator) -> LabelledEye:
    """Gaussian blur with a deviation of up to 4.5% of the iris radius."""
    return replace(eye, image=blur(eye.image, 0.045 * strength * eye.iris.radius))


def small_iris(eye: LabelledEye, strength: float, rng: Generator) -> LabelledEye:
    """The frame shrunk until the iris radius is between 70 and 40 pixels."""
    return eye.scaled_to(85 - 45 * strength)


def large_iris(eye: LabelledEye, strength: float, rng: Generator) -> LabelledEye:
    """The frame enlarged until the iris radius is between 200 and 500 pixels."""
    return eye.scaled_to(50 + 450 * strength)


def tight_crop(eye: LabelledEye, strength: float, rng: Generator) -> LabelledEye:
    """A square crop whose edges lie between 1.2 and 0.9 iris radii from the centre."""
    half = eye.iris.radius * (1.35 - 0.45 * strength)
    low = np.maximum(np.rint(eye.iris.centre - half), 0)
    high = np.minimum(np.rint(eye.iris.centre + half), np.array(eye.image.shape[::-1]) - 1)
    width, height = (high - low + 1).astype(int).tolist()
    return eye.through(Window.around((low + high) / 2, 1.0, (height, width)))


def masked(eye: LabelledEye, strength: float, rng: Generator) -> LabelledEye:
    """ISO/IEC 19794-6 masking: the lids painted 128; from moderate on the sclera 200; severe has hard edges."""
    disc = eye.iris.disc(eye.image.shape)
    softness = 0.02 * eye.iris.radius if strength < 0.9 else 0
    unknown = eye.labels[..., EYEBALL] == UNKNOWN
    opening = np.maximum(eye.probability(EYEBALL), unknown) > 0.5
    sclera = opening * ramp(1.03 - eye.iris.reach(*pixel_grid(disc.shape)), -0.01)
    image = mix(eye.image, 200, blur(sclera, softness)) if strength > 0.5 else eye.image
    labels = eye.labels.copy()
    labels[~opening | ((sclera > 0.5) & (strength > 0.5)), EYELASHES:] = 0
    return replace(eye, labels=labels).showing(mix(image, 128, blur((~opening).astype(np.float32), softness)))


def jpeg_blocks(eye: LabelledEye, strength: float, rng: Generator) -> LabelledEye:
    """JPEG compression at a quality between 60 and 8."""
    _, packed = cv2.imencode(".jpg", eye.image, (cv2.IMWRITE_JPEG_QUALITY, round(60 * (8 / 60) ** strength)))
    return replace(eye, image=np.asarray(cv2.imdecode(packed, cv2.IMREAD_GRAYSCALE)))


def motion(eye: LabelledEye, strength: float, rng: Generator) -> LabelledEye:
    """A straight smear in any direction, up to 0.3 iris radii long."""
    half = 0.15 * strength * eye.iris.radius + 0.5
    reach = math.ceil(half)
    streak = Ellipse(reach, reach, half, 0.6, rng.uniform(0, 180)).disc((2 * reach + 1,) * 2, softness=0.5)
    return eye.showing(cv2.filter2D(eye.image, -1, streak / streak.sum()))


def sensor_noise(eye: LabelledEye, strength: float, rng: Generator) -> LabelledEye:
    """White noise of up to 30 grey levels."""
    return eye.showing(eye.image + 30 * strength * grain(rng, eye.image.shape))


def shut(eye: LabelledEye, share: float = 1.0) -> Array:
    """Return the image with the upper lid drawn down over a share of the opening."""
    x, y = pixel_grid(eye.image.shape)
    upper, lower = _lid(eye, upper=True)(x), _lid(eye, upper=False)(x)
    travel = share * np.maximum(lower - upper, 0)
    margin = np.minimum(upper + travel, lower)
    drop = travel * np.clip(1 - (margin - y) / (4 * eye.iris.radius), 0, 1) * (y < margin)
    source = np.broadcast_to(x, drop.shape).copy(), (y - drop).astype(np.float32)
    return cv2.remap(eye.image, *source, cv2.INTER_LINEAR, None, cv2.BORDER_REPLICATE)


# These leave every pixel where it is, so the intact image's segmentation still applies.
IN_PLACE: dict[str, Condition] = {
    condition.__name__: condition
    for condition in (glare, lashes, overexposure, underexposure, faint_pupil, defocus, masked)
}
WARPING: dict[str, Condition] = {
    condition.__name__: condition for condition in (off_gaze, dilation, small_iris, large_iris, tight_crop)
}
CONDITIONS = IN_PLACE | WARPING


def _shape(eye: LabelledEye) -> tuple[int, int]:
    return eye.image.shape[0], eye.image.shape[1]


def _middle(eye: LabelledEye) -> Array:
    return np.asarray((np.array(eye.image.shape[::-1]) - 1) / 2)


def _lid(eye: LabelledEye, *, upper: bool) -> Callable[[Array], Array]:
    """Return y as a function of x for a parabola through the lid's margin above or below the iris."""
    radius, sign = eye.iris.radius, 1 if upper else -1
    columns = np.clip(eye.iris.x + radius * np.linspace(-0.6, 0.6, 7), 0, eye.image.shape[1] - 1).astype(int)
    labels = eye.labels[:, columns, :EYELASHES]
    rows, at = np.nonzero(((labels > 127) & (labels != UNKNOWN)).any(axis=2))
    bend = sign * (0.22 if upper else 0.12) / radius
    heights = rows - bend * (columns[at] - eye.iris.x) ** 2
    apex = float(heights.min() if upper else heights.max()) if len(rows) else eye.iris.y - sign * radius
    return lambda x: apex + bend * (x - eye.iris.x) ** 2
