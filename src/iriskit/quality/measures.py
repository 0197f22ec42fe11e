"""Hand-made measures. All but `off_angle` follow ISO/IEC 29794-6. They inform; nothing is refused by them."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

import cv2
import numpy as np

from iriskit.core.geometry import Ellipse
from iriskit.core.segmentation import Segmentation
from iriskit.support.arrays import Array, Pixels
from iriskit.support.errors import IrisError

Bounds = tuple[float | None, float | None]


@dataclass(frozen=True)
class Measure:
    """`threshold` is the (least, most) that is acceptable; None leaves that side open."""

    unit: str
    range: tuple[float, float]
    better: str
    threshold: Bounds
    meaning: str


MEASURES = {
    "usable_area": Measure(
        "%", (0, 100), "higher", (70, None), "how much of the iris is clear of lids, lashes and glints"
    ),
    "iris_sclera_contrast": Measure(
        "%", (0, 100), "higher", (5, None), "how far the iris stands out from the white of the eye"
    ),
    "iris_pupil_contrast": Measure(
        "points", (0, 100), "higher", (30, None), "how far the iris stands out from the pupil"
    ),
    "pupil_circularity": Measure("points", (0, 100), "higher", (None, None), "how round the pupil is"),
    "grey_scale_utilisation": Measure("bits", (0, 8), "higher", (6, None), "how many grey levels the picture uses"),
    "iris_radius": Measure("pixels", (0, math.inf), "higher", (80, None), "the size of the iris in the picture"),
    "dilation": Measure("%", (0, 100), "middle", (20, 70), "the pupil's radius, as a share of the iris's"),
    "concentricity": Measure("%", (0, 100), "higher", (90, None), "how near the pupil is to the middle of the iris"),
    "margin_adequacy": Measure(
        "%", (0, 100), "higher", (80, None), "how much room there is between the iris and the frame"
    ),
    "sharpness": Measure("points", (0, 100), "higher", (None, None), "how much fine detail the whole picture has"),
    "off_angle": Measure("degrees", (0, 90), "lower", (None, 30), "how far the eye looks away from the camera"),
}

_HALF_SHARP = 1_800_000  # the power that scores 50
# The top left of the standard's 9x9 Laplacian of Gaussian.
_QUARTER = np.array(
    [[0, 1, 1, 2, 2], [1, 2, 4, 5, 5], [1, 4, 5, 3, 0], [2, 5, 3, -12, -24], [2, 5, 0, -24, -40]], np.float32
)
_ANGLES = np.linspace(0, 2 * np.pi, 256, endpoint=False)
_RAYS = np.stack([np.cos(_ANGLES), np.sin(_ANGLES)])
_MIN_SAMPLES = 40


def measure(image: Pixels, found: Segmentation | None) -> dict[str, float | None]:
    """Return every one of `MEASURES`, or None for one that could not be measured."""
    values: dict[str, float | None] = dict.fromkeys(MEASURES)
    values |= {"grey_scale_utilisation": _entropy(image), "sharpness": _sharpness(image)}
    if found is None:
        return values
    pupil, iris = found.pupil_boundary, found.iris_boundary
    usable_pixels = np.count_nonzero(found.usable_in_window() > 0.5) * abs(np.linalg.det(found.window.to_image[:, :2]))
    return values | _contrasts(image, found) | {
        "usable_area": min(100.0, float(100 * usable_pixels / (math.pi * (iris.radius**2 - pupil.radius**2)))),
        "pupil_circularity": _circularity(found),
        "iris_radius": iris.radius,
        "dilation": 100 * pupil.radius / iris.radius,
        "concentricity": 100 * max(0.0, 1 - math.dist(pupil.centre, iris.centre) / iris.radius),
        "margin_adequacy": _margin(image.shape, iris),
        "off_angle": _off_angle(pupil, iris),
    }  # fmt: skip


def outside_thresholds(values: Mapping[str, float | None], thresholds: Mapping[str, Bounds]) -> tuple[str, ...]:
    """Name the measures past their thresholds; `thresholds` replaces some of the defaults."""
    if unknown := thresholds.keys() - MEASURES.keys():
        raise IrisError(f"unknown measure {min(unknown)!r}; choose from {', '.join(MEASURES)}")

    def outside(name: str, value: float) -> bool:
        least, most = thresholds.get(name, MEASURES[name].threshold)
        return (least is not None and value < least) or (most is not None and value > most)

    return tuple(name for name, value in values.items() if value is not None and outside(name, value))


def _entropy(image: Pixels) -> float:
    counts = cv2.calcHist([image], [0], None, [256], [0, 256]).ravel().astype(np.float64)
    shares = counts[counts > 0] / counts.sum()
    return float(shares @ np.log2(1 / shares))


def _sharpness(image: Pixels) -> float | None:
    if min(image.shape) < 9:
        return None
    # The kernel is symmetric. So add the rows that share their weights, at every fourth place; then its columns.
    rows = np.array([image[k : len(image) - 8 + k : 4] for k in range(5)], np.float32)
    for k in range(4):
        rows[k] += image[8 - k : len(image) - k : 4]
    by_column = _QUARTER.T @ rows.transpose(1, 0, 2)  # a row at a time, or BLAS would start threads
    responses = sum(by_column[:, min(k, 8 - k), k : image.shape[1] - 8 + k : 4] for k in range(9))
    power = float(np.mean(np.square(responses), dtype=np.float64))
    return 100 * power**2 / (power**2 + _HALF_SHARP**2)


def _contrasts(image: Pixels, found: Segmentation) -> dict[str, float | None]:
    pupil, iris, maps = found.pupil_boundary, found.iris_boundary, found.maps
    middle, usable = (pupil.radius + iris.radius) / 2, found.usable_in_window()
    clear = 1 - np.maximum(maps.get("eyelashes", 0), maps.get("reflections", 0))

    def median(about: Ellipse, inner: float, outer: float, where: Array) -> float | None:
        points = _polar(about, np.linspace(inner, outer, 6) / about.radius)[..., ::2]
        x, y = np.rint(points).astype(int)
        chosen = (_read(where, points, found) > 0.5) & (x >= 0) & (x < image.shape[1]) & (y >= 0) & (y < image.shape[0])
        return float(np.median(image[y[chosen], x[chosen]])) if chosen.sum() >= _MIN_SAMPLES and inner < outer else None

    dark = median(pupil, 0, 0.8 * pupil.radius, maps.get("pupil", np.ones_like(usable)) * clear)
    inner, outer = median(pupil, 1.1 * pupil.radius, middle, usable), median(iris, middle, 0.9 * iris.radius, usable)
    sclera = median(iris, 1.1 * iris.radius, 1.2 * iris.radius, maps["eyeball"] * clear) if "eyeball" in maps else None
    values: dict[str, float | None] = {}
    if dark is not None and inner is not None:
        weber = abs(inner - dark) / (20 + dark)
        values["iris_pupil_contrast"] = 100 * weber / (0.75 + weber)
    if dark is not None and outer is not None and sclera is not None:
        ordered = dark < min(outer, sclera)
        values["iris_sclera_contrast"] = 100 * abs(sclera - outer) / (sclera + outer - 2 * dark) if ordered else 0.0
    return values


def _circularity(found: Segmentation) -> float | None:
    """From 256 radii, scaled so that their mean is 10. Where a lid hides the edge, the ellipse stands in."""
    if "pupil" not in found.maps:
        return None
    pupil, reach = found.pupil_boundary, np.linspace(0.7, 1.3, 13)
    points = _polar(pupil, reach)
    inside, beyond = (_read(found.maps[name], points, found) for name in ("pupil", "iris"))
    visible = (inside + beyond > 0.6).all(axis=0)
    if visible.mean() < 0.5:
        return None
    edge = reach[0] + (np.trapezoid(inside / (inside + beyond + 1e-6), reach, axis=0))
    radii = np.where(visible, edge, 1) * np.linalg.norm(pupil.points(_ANGLES) - pupil.centre, axis=1)
    harmonics = np.fft.rfft(10 * radii / radii.mean())[1:17]
    return max(0.0, 100 - float(np.square(np.abs(harmonics)).sum()) / len(radii))


def _off_angle(pupil: Ellipse, iris: Ellipse) -> float:
    """Gaze narrows both boundaries the same way; what one has alone is its own shape."""
    narrow, wide = np.linalg.eigvalsh(pupil.stretch / pupil.radius + iris.stretch / iris.radius)
    return math.degrees(math.acos(narrow / wide))


def _margin(shape: tuple[int, ...], iris: Ellipse) -> float:
    sideways, upright = min(iris.x, shape[1] - iris.x), min(iris.y, shape[0] - iris.y)
    return 100 * min(max(min((sideways / iris.radius - 1) / 0.6, (upright / iris.radius - 1) / 0.2), 0.0), 1.0)


def _polar(about: Ellipse, reach: Array) -> Array:
    """Return (x, y) by ring and angle, at multiples of an ellipse."""
    return np.asarray(about.centre[:, None, None] + (about.stretch @ _RAYS)[:, None] * reach[:, None])


def _read(values: Array, points: Array, found: Segmentation) -> Array:
    places = cv2.transform(np.ascontiguousarray(points.transpose(1, 2, 0), np.float32), found.window.from_image)
    return cv2.remap(values.astype(np.float32, copy=False), places, None, cv2.INTER_LINEAR)
