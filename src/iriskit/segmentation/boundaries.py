"""Fitting pupil and iris ellipses to the visible boundary of an iris mask."""

import cv2
import numpy as np

from iriskit.core.geometry import Ellipse, Window
from iriskit.core.segmentation import Segmentation
from iriskit.support.arrays import Array, Mask
from iriskit.support.errors import NoIrisError

_ANGLES = np.linspace(0, 2 * np.pi, 120, endpoint=False)
_RAYS = np.stack([np.cos(_ANGLES), np.sin(_ANGLES)], axis=1)
# Triples of points to try as circles, as fractions of the list. Fixed, so that fits are repeatable.
_TRIPLES = np.random.default_rng(0).random((200, 3))


def segmentation_from_mask(iris: Mask) -> Segmentation:
    """Fit both boundaries to a mask of your own.

    Args:
        iris: Booleans in the image's shape, true on the visible iris and false on the pupil.

    Returns:
        A `Segmentation`, to give as `segmenter=`.

    Raises:
        NoIrisError: The mask is empty, or is no part of a ring.

    Example:
        >>> eye = iriskit.render_eye(1)
        >>> found = iriskit.segmentation_from_mask(eye.segmentation().iris)
        >>> abs(found.iris_boundary.radius - eye.iris.radius) < 2
        True
    """
    shape = (iris.shape[0], iris.shape[1])
    return segmentation_from_maps(shape, Window.whole(shape, shape), {"iris": iris.astype(np.float32)})


def segmentation_from_maps(shape: tuple[int, int], window: Window, maps: dict[str, Array]) -> Segmentation:
    """Fit boundaries to the map named `iris`, whose `window` covers the whole image."""
    visible = Window(shape, window.from_image).sample(maps["iris"]) > 0.5
    pupil, iris = fit_boundaries(visible)
    # A true iris mask stays inside the ring that it gave.
    ring = iris.disc(shape) * (1 - pupil.disc(shape))
    return Segmentation(shape, pupil, iris, float(ring[visible].mean()), window, maps)


def fit_boundaries(visible: Mask) -> tuple[Ellipse, Ellipse]:
    """Return (pupil, iris). Edges made by lids, lashes or the frame are outvoted."""
    mask = _large_parts(visible)
    centre, extent = _hollow(mask)
    steps = np.arange(0, extent, 0.5, dtype=np.float32)
    x, y = (centre[:, None, None] + _RAYS.T[:, :, None] * steps).astype(np.float32)
    on_iris = cv2.remap(mask * np.uint8(255), x, y, cv2.INTER_LINEAR) > 127
    crossing = on_iris.any(axis=1)
    first, last = on_iris.argmax(axis=1), len(steps) - 1 - on_iris[:, ::-1].argmax(axis=1)
    inner = (centre + _RAYS * (steps[first] - 0.25)[:, None])[crossing]
    outer = (centre + _RAYS * (steps[last] + 0.25)[:, None])[crossing]
    outer = outer[((outer > 1) & (outer < np.array(mask.shape[::-1]) - 2)).all(axis=1)]
    if len(outer) < 12:
        raise NoIrisError("no iris found: too little of its boundary is visible")
    pupil = _fit_ellipse(inner, centre, hidden_side=1)
    return pupil, _fit_ellipse(outer, pupil.centre, hidden_side=-1)


def _large_parts(visible: Mask) -> Array:
    """Drop specks, but keep both halves of an iris that a lid cuts in two."""
    count, labels, stats, _ = cv2.connectedComponentsWithStats(visible.astype(np.uint8))
    areas = stats[1:, cv2.CC_STAT_AREA]
    if count < 2 or areas.max() < 100:
        raise NoIrisError("no iris found: the iris mask is empty")
    return np.asarray(np.concatenate([[0], areas > 0.15 * areas.max()]).astype(np.uint8)[np.asarray(labels, np.intp)])


def _hollow(mask: Array) -> tuple[Array, int]:
    """Return the deepest point of the gap inside the mask's hull, which is in the pupil, and the mask's size."""
    left, top, width, height = cv2.boundingRect(mask)
    part = np.pad(mask[top : top + height, left : left + width], 1)
    contours, _ = cv2.findContours(part, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    hull = cv2.fillConvexPoly(np.zeros_like(part), cv2.convexHull(np.vstack(contours)), (1,))
    _, depth, _, (x, y) = cv2.minMaxLoc(cv2.distanceTransform(hull - part, cv2.DIST_L2, 5))
    if depth < 3:
        raise NoIrisError("no iris found: the iris mask has no hole for the pupil")
    return np.array([left + x - 1.0, top + y - 1.0]), max(width, height)


def _fit_ellipse(points: Array, near: Array, hidden_side: int) -> Ellipse:
    """Fit a robust ellipse centred `near` a point.

    Whatever hides the iris moves edge points to one side only: outward (`hidden_side` 1) at the pupil,
    inward (-1) at the limbus. Points on the other side therefore count heavily against a fit.
    """
    centre, radius = _best_circle(points, near, hidden_side)
    oval = np.zeros(2)
    for tolerance in (0.06, 0.05, 0.04, 0.03, 0.025, 0.02, 0.02):
        offsets = points - centre
        angles = np.arctan2(offsets[:, 1], offsets[:, 0])
        waves = [wave(k * angles) for k in (1, 2) for wave in (np.cos, np.sin)]
        terms = np.column_stack([np.ones(len(points)), *waves])
        lengths = np.hypot(*offsets.T)
        misfit = (lengths - radius - terms[:, 3:] @ oval) / (tolerance * radius + 0.3)
        weights = np.where(misfit * hidden_side > 0, 1 / (1 + misfit**2) ** 3, 1 / (1 + misfit**2 / 9))
        # Where lids hide top and bottom, little fixes the shape: lean towards a circle.
        normal = terms.T * weights @ terms + np.diag([1e-6, 1e-6, 1e-6, 1.0, 1.0])
        solution = np.linalg.solve(normal, terms.T * weights @ lengths)
        radius, centre, oval = float(solution[0]), centre + solution[1:3], solution[3:]
    excess, angle = float(np.hypot(*oval)), float(np.degrees(np.arctan2(oval[1], oval[0]))) / 2
    return Ellipse(float(centre[0]), float(centre[1]), radius + excess, max(radius - excess, 1.0), angle)


def _best_circle(points: Array, near: Array, hidden_side: int) -> tuple[Array, float]:
    triples = points[(_TRIPLES * len(points)).astype(int)]
    systems = np.concatenate([2 * triples, np.ones((len(triples), 3, 1))], axis=2)
    solvable = np.abs(np.linalg.det(systems)) > 1
    if not solvable.any():
        raise NoIrisError("no iris found: the iris mask has no curved boundary")
    centres = np.linalg.solve(systems[solvable], (triples[solvable] ** 2).sum(2, keepdims=True))[:, :2, 0]
    radii = np.linalg.norm(triples[solvable, 0] - centres, axis=1)
    tolerance = 0.025 * np.median(np.linalg.norm(points - near, axis=1)) + 0.3
    misfit = (np.linalg.norm(points - centres[:, None], axis=2) - radii[:, None]) / tolerance
    votes = np.exp(-(misfit**2) / 2).sum(1) - 2 * (misfit * hidden_side < -3).sum(1)
    slack = 0.2 if hidden_side < 0 else 0.8  # the limbus is centred on the pupil; the pupil only holds `near`
    votes -= 200 * np.maximum(np.linalg.norm(centres - near, axis=1) / radii - slack, 0)
    return centres[votes.argmax()], float(radii[votes.argmax()])
