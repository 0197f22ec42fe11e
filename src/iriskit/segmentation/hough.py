"""The classical segmenter, with no weights (Wildes, 1997): Canny edges, Hough circles, Hough lines for the lids."""

import math
from dataclasses import dataclass

import cv2
import numpy as np

from iriskit.core.geometry import Ellipse, Window, pixel_grid
from iriskit.core.segmentation import Segmentation
from iriskit.support.arrays import Array, Mask, Pixels
from iriskit.support.errors import NoIrisError

_AREA = 320 * 240  # pixels that the search works on
_MIN_SUPPORT = 0.2
_MIN_RADIUS = 24  # of the iris, in those pixels; smaller circles turn up in plain noise


@dataclass(frozen=True)
class _Edges:
    """Canny edge points (n, 2), and the unit direction in which each grows brighter."""

    points: Array
    normals: Array

    @classmethod
    def of(cls, image: Array, sigma: float, share: float, vertical_weight: float = 1.0) -> "_Edges":
        """Keep edges among the strongest `share` of gradients, so that exposure does not matter."""
        smooth = cv2.GaussianBlur(image.astype(np.float32), (0, 0), sigma)
        dx, dy = (8 * cv2.Sobel(smooth, cv2.CV_32F, *order) for order in ((1, 0), (0, 1)))
        high = max(float(np.quantile(np.hypot(dx, vertical_weight * dy), 1 - share)), 8)
        edges = cv2.Canny(dx.astype(np.int16), (vertical_weight * dy).astype(np.int16), high / 2, high, L2gradient=True)
        y, x = np.nonzero(edges)
        normals = np.column_stack([dx[y, x], dy[y, x]])
        return cls(np.column_stack([x, y]), normals / np.linalg.norm(normals, axis=1, keepdims=True))

    def votes(self, radius: float, shape: tuple[int, ...], blur: float) -> Array:
        """Return, for each centre, the share of a dark disc's outline that the edges support."""
        x, y = np.rint(self.points - radius * self.normals).astype(int).T
        inside = (x >= 0) & (x < shape[1]) & (y >= 0) & (y < shape[0])
        counts = np.bincount(y[inside] * shape[1] + x[inside], minlength=shape[0] * shape[1])
        return np.asarray(cv2.GaussianBlur(counts.reshape(shape).astype(np.float32), (0, 0), blur) * blur**2 / radius)


def segment_by_hough(image: Pixels) -> Segmentation:
    scale = min(1, math.sqrt(_AREA / image.size))
    height, width = (round(side * scale) for side in image.shape)
    if min(height, width) < 60:
        raise NoIrisError("no iris found: the image is too small")
    window = Window.whole(image.shape, (height, width))
    view = window.view(image)
    # Paint over reflections with the darkness around them; the median then removes lashes and the pattern.
    unlit = cv2.morphologyEx(view, cv2.MORPH_OPEN, cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (13, 13)))
    glints = cv2.dilate(((view > 0.85 * view.max()) & (view - unlit > 60)).astype(np.uint8), np.ones((7, 7), np.uint8))
    plain = cv2.medianBlur(np.where(glints, unlit, view), 11)
    pupil, pupil_support = _pupil(plain)
    iris, iris_support = _limbus(plain, pupil)
    confidence = min(pupil_support, 2 * iris_support, 1.0)
    if confidence < _MIN_SUPPORT or iris.radius < _MIN_RADIUS or not _shaded_like_an_eye(plain, pupil, iris):
        raise NoIrisError("no iris found: no pair of circles stands out")

    shape = view.shape
    opening = _between_lids(cv2.medianBlur(view, 7), pupil, iris) * iris.disc(shape)
    ring = opening * (1 - pupil.disc(shape))
    level = float(np.median(view[ring > 0.5])) if ring.max() > 0.5 else 0.0
    maps = {
        "iris": ring,
        "pupil": opening * pupil.disc(shape),
        "eyelashes": ring * (view < 0.55 * level),
        "reflections": opening * (view > max(1.35 * level, 0.92 * float(view.max()))),
    }
    boundaries = pupil.transformed(window.to_image), iris.transformed(window.to_image)
    return Segmentation(
        image.shape, *boundaries, confidence, window, {k: v.astype(np.float32) for k, v in maps.items()}
    )


def _pupil(plain: Array) -> tuple[Ellipse, float]:
    edges, best = _Edges.of(plain, 2.5, 0.2), (-1.0, Ellipse(0, 0, 8, 8), 0.0)
    levels = plain.astype(np.float32) - float(plain.min())
    usual = float(np.median(levels)) + 1
    for radius in range(8, int(0.32 * min(plain.shape))):
        support = edges.votes(radius, plain.shape, 1.2 + radius / 20)
        # The limbus is a dark disc too, but not the darkest.
        darkness = 1 - cv2.blur(levels, (int(1.4 * radius),) * 2) / usual
        _, score, _, (x, y) = cv2.minMaxLoc(support * darkness.clip(0) ** 2 * radius**0.8)
        if score > best[0]:
            best = score, Ellipse(x, y, radius, radius), float(support[y, x])
    return best[1:]


def _limbus(smooth: Array, pupil: Ellipse) -> tuple[Ellipse, float]:
    """Vote with the edges beside the pupil alone, since lids hide the rest, for centres near the pupil's."""
    edges = _Edges.of(smooth, 3, 0.7, vertical_weight=0.3)
    outward = edges.points - pupil.centre
    distance = np.linalg.norm(outward, axis=1) + 1e-6
    sideways = ((outward * edges.normals).sum(1) > 0.9 * distance) & (np.abs(outward[:, 0]) > 0.6 * distance)
    (x, y), best = outward[sideways].T.copy(), (-1.0, pupil)
    smallest, largest = int(1.3 * pupil.radius + 5), int(min(5.5 * pupil.radius, 0.65 * min(smooth.shape)))
    reach = int(2 + 0.15 * pupil.radius)
    for dx in range(-reach - 2, reach + 3):
        for dy in range(-reach, reach + 1):
            radii = np.rint(np.sqrt((x - dx) ** 2 + (y - dy) ** 2)).astype(int)
            counts = np.convolve(np.bincount(radii, minlength=largest + 5), (0.4, 0.9, 1, 0.9, 0.4), "same")
            support = counts[smallest:largest] / (3.7 * np.arange(smallest, largest))
            if len(support) and (score := float(support.max()) - 0.002 * math.hypot(dx, dy)) > best[0]:
                radius = smallest + int(support.argmax())
                best = score, Ellipse(pupil.x + dx, pupil.y + dy, radius, radius)
    return best[1], best[0]


def _shaded_like_an_eye(plain: Array, pupil: Ellipse, iris: Ellipse) -> bool:
    """Circles turn up in any clutter. An eye has an even dark pupil, an even iris, and brighter sclera beside it."""
    x, y = pixel_grid(plain.shape)
    from_pupil, from_centre = pupil.reach(x, y), iris.reach(x, y)
    level = np.abs(y - iris.y - 0.15 * iris.radius) < 0.3 * iris.radius
    zones = from_pupil < 0.85, (from_pupil > 1.15) & (from_centre < 0.92), (from_centre > 1.08) & (from_centre < 1.3)
    samples = [plain[zone & level] for zone in zones]
    if min(map(len, samples)) < 30 or not 0.15 < pupil.radius / iris.radius < 0.72:
        return False
    (dark_low, dark, dark_high), (low, grey, high), (_, _, white) = (np.percentile(s, (10, 50, 85)) for s in samples)
    return bool(
        dark < 0.7 * grey < 0.66 * white and dark_high - dark_low < 0.5 * (grey - dark) and high - low < 0.7 * grey
    )


def _between_lids(smooth: Array, pupil: Ellipse, iris: Ellipse) -> Mask:
    """Cut the iris along the strongest nearly level line above the pupil's centre, and the one below."""
    x, y = pixel_grid(smooth.shape)
    edges = _Edges.of(smooth, 2, 0.15)
    level = np.abs(edges.normals[:, 1]) > 0.8
    clear = (iris.reach(*edges.points.T) < 0.98) & (pupil.reach(*edges.points.T) > 1.15)
    opening = np.ones(smooth.shape, np.bool_)
    for side in (-1, 1):
        chosen = edges.points[level & clear & (side * (edges.points[:, 1] - pupil.y) > 0.3 * iris.radius)]
        canvas = np.zeros(smooth.shape, np.uint8)
        canvas[chosen[:, 1], chosen[:, 0]] = 255
        lines = cv2.HoughLines(canvas, 3, math.radians(2), int(0.4 * iris.radius), min_theta=1.3, max_theta=1.85)
        if lines is not None and len(lines):
            rho, theta = lines.reshape(-1, 2)[0]
            opening &= side * (x * math.cos(theta) + y * math.sin(theta) - rho) < 0
    return opening
