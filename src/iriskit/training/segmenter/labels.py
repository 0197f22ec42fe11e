"""Labels for training: what masks say, what simple rules are sure of, and a teacher's guess for the rest."""

from dataclasses import replace

import cv2
import numpy as np

from iriskit.api.images import read_image
from iriskit.core.geometry import Ellipse, pixel_grid
from iriskit.datasets.captures import Capture
from iriskit.segmentation.boundaries import fit_boundaries
from iriskit.segmentation.compact import CROP_RADIUS, CompactSegmenter
from iriskit.support.arrays import Array, Mask, Pixels
from iriskit.support.errors import NoIrisError
from iriskit.synthesis.labelled import EYELASHES, UNKNOWN, YES, LabelledEye

_MIN_TEACHER_CONFIDENCE = 0.85


def label_capture(capture: Capture, teacher: CompactSegmenter | None) -> LabelledEye:
    """Label a real image as fully as its masks and the teacher allow."""
    image, column = read_image(capture.path), capture.iris_column
    eye = _from_masks(image, capture, column) if column else None
    if teacher is not None:
        found = teacher(image)
        if eye is None and found.confidence < _MIN_TEACHER_CONFIDENCE:
            raise NoIrisError("the teacher is unsure of this image")
        taught = LabelledEye.from_segmentation(image, found)
        # Lashes do not show against the dark pupil, so a guess there is not worth learning.
        taught.labels[found.pupil, EYELASHES] = 0
        eye = replace(eye, labels=np.where(eye.labels == UNKNOWN, taught.labels, eye.labels)) if eye else taught
    assert eye is not None
    if eye.iris.radius > 2 * CROP_RADIUS:  # more detail than training can use would only fill memory
        eye = eye.scaled_to(1.5 * CROP_RADIUS)
    return eye


def _from_masks(image: Pixels, capture: Capture, column: str) -> LabelledEye:
    mask = capture.read_label(column, image.shape)
    pupil, iris = fit_boundaries(mask)
    hull = (
        cv2.fillConvexPoly(np.zeros_like(image), cv2.convexHull(np.argwhere(mask)[:, ::-1].astype(np.int32)), (1,)) > 0
    )
    lids = capture.read_label("eyeball", image.shape) if "eyeball" in capture.labels else None
    lashes_cut_out = column == "usable"
    planes = {
        "eyeball": _eyeball(hull, iris, lids, lashes_cut_out),
        "iris": _known(mask, ~mask),
        "eyelashes": _eyelashes(image, mask, hull, pupil, iris, lashes_cut_out),
        "reflections": _reflections(image, hull, iris),
    }
    for name in ("eyelashes", "reflections"):
        if name in capture.labels:
            drawn = capture.read_label(name, image.shape)
            planes[name] = _known(drawn, ~drawn)
    return LabelledEye(image, np.dstack(list(planes.values())), pupil, iris, lashes_cut_out)


def _known(yes: Array, no: Array) -> Pixels:
    return np.where(yes, np.uint8(YES), np.where(no, np.uint8(0), np.uint8(UNKNOWN)))


def _distance_to(mask: Array, iris: Ellipse) -> Array:
    """Return the distance to a mask in iris radii."""
    return np.asarray(cv2.distanceTransform((~mask).astype(np.uint8), cv2.DIST_L2, 3) / iris.radius)


def _eyeball(hull: Mask, iris: Ellipse, lids: Mask | None, lashes_cut_out: bool) -> Pixels:
    """Over the iris, its mask shows the lids. Beside it, only what is well clear of them is known."""
    x, y = pixel_grid(hull.shape)
    reach, away = iris.reach(x, y), _distance_to(hull, iris)
    if lids is not None:
        yes, no = (_distance_to(~lids, iris) > 0.04), _distance_to(lids, iris) > 0.04
    else:
        rows = np.flatnonzero(hull.any(axis=1))
        top, bottom, sideways = rows[0], rows[-1], np.abs(x - iris.x) / iris.radius
        height = (y - top) / (bottom - top)
        yes = (away < 0.2) & (height > 0.45) & (height < 0.7)
        # A lid that touches the iris is known to be there; otherwise sclera may show beyond the iris.
        above = 0.35 if lashes_cut_out or top < iris.y - 0.9 * iris.radius else 0.03
        below = 0.3 if bottom > iris.y + 0.9 * iris.radius else 0.03
        past_lid = np.maximum((top - y) / iris.radius - above, (y - bottom) / iris.radius - below)
        no = (past_lid > 0.1 * sideways) | (sideways > 3.5)
    hidden = away > (0.35 if lashes_cut_out else 0)
    return _known(hull | (yes & (reach > 1.03)), np.where(reach < 0.97, hidden, no))


def _eyelashes(image: Pixels, mask: Mask, hull: Mask, pupil: Ellipse, iris: Ellipse, cut_out: bool) -> Pixels:
    """Lashes are thin dark lines that reach the lids; dark lines deep in the iris are its pattern."""
    x, y = pixel_grid(image.shape)
    background = _filtered(_filtered(image, cv2.MORPH_OPEN, 0.06 * iris.radius), cv2.MORPH_CLOSE, 0.16 * iris.radius)
    darkness = 1 - (image + np.float32(10)) / (background + np.float32(10))
    away, in_pupil = _distance_to(hull, iris), pupil.reach(x, y) < 1.12
    under_lid = (y - np.argmax(hull, axis=0)) / iris.radius
    deep = hull & ((under_lid > 0.65) | (y > iris.y + 0.2 * iris.radius))
    pattern = float(np.percentile(darkness[mask & deep & ~in_pupil], 97)) if (mask & deep & ~in_pupil).any() else 0.3
    dark = (
        (darkness > np.where(hull, max(0.18, 1.1 * pattern), max(0.18, 0.8 * pattern)))
        & ~deep
        & ~in_pupil
        & (away < 0.6)
    )
    _, parts = cv2.connectedComponents(dark.astype(np.uint8))
    yes = dark & np.isin(parts, parts[dark & ~hull])
    plain = (darkness < max(0.08, 0.4 * pattern)) & (image > 0.65 * np.median(image[mask]))
    no = plain | (hull & in_pupil) | (hull & (under_lid > 0.8)) | (deep & (y > iris.y)) | (away > 2.6)
    if cut_out:  # the mask has the last word on the iris
        return _known(yes & ~mask, mask | (hull & in_pupil) | (no & (iris.reach(x, y) > 1)))
    return _known(yes, no)


def _reflections(image: Pixels, hull: Mask, iris: Ellipse) -> Pixels:
    """Reflections are small spots near the image's brightest level."""
    excess = image.astype(np.int16) - _filtered(image, cv2.MORPH_OPEN, 0.25 * iris.radius)
    bright = image > 0.88 * image.max()
    yes = _filtered((hull & bright & (excess > 45)).astype(np.uint8), cv2.MORPH_DILATE, 3) > 0
    return _known(yes, (excess < 20) | ((image < 0.7 * image.max()) & (excess < 60)))


def _filtered(image: Pixels, operation: int, size: float) -> Array:
    return cv2.morphologyEx(image, operation, cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (int(size) | 1,) * 2))
