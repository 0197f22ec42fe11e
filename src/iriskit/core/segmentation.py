"""What every segmenter returns."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from iriskit.core.geometry import Ellipse, Window
from iriskit.support.arrays import Array, Mask
from iriskit.support.errors import IrisError, NoIrisError

CLASSES = ("eyeball", "iris", "pupil", "eyelashes", "reflections")


@dataclass(frozen=True, eq=False)
class Segmentation:
    """The parts of one eye. Masks have the image's `shape` and are made when first read.

    `confidence` runs from 0 to 1. `maps` holds float32 probabilities on `window`, for those classes
    that the segmenter knows; the masks of the others are empty.
    """

    shape: tuple[int, int]
    pupil_boundary: Ellipse
    iris_boundary: Ellipse
    confidence: float
    window: Window = field(repr=False)
    maps: Mapping[str, Array] = field(repr=False)

    def __post_init__(self) -> None:
        pupil, iris = self.pupil_boundary, self.iris_boundary
        outermost = iris.reach(*pupil.points(np.linspace(0, 2 * np.pi, 16, endpoint=False)).T).max()
        if not (outermost < 0.97 and pupil.radius > 0.08 * iris.radius and iris.b > 0.55 * iris.a):
            raise NoIrisError("no iris found: the boundaries seen are not those of a pupil inside an iris")

    def probability(self, name: str) -> Array:
        """Return the probability of one of `CLASSES`, or of `usable`, at each pixel of the image."""
        if name == "usable":
            hidden = np.maximum(self.probability("eyelashes"), self.probability("reflections"))
            return np.asarray(np.minimum(self.probability("iris"), 1 - hidden))
        if name not in CLASSES:
            raise IrisError(f"unknown class {name!r}; choose from {', '.join(CLASSES)}")
        if name not in self.maps:
            return np.zeros(self.shape, np.float32)
        # A window stretched over the whole frame has its outermost samples just inside the frame's edge.
        padded = np.pad(self.maps[name], 1, mode="edge")
        into_padded = self.window.from_image + np.array([[0, 0, 1], [0, 0, 1]])
        return Window(self.shape, into_padded).sample(padded, fill=0)

    @cached_property
    def eyeball(self) -> Mask:
        """Everything between the lids."""
        return self.probability("eyeball") > 0.5

    @cached_property
    def iris(self) -> Mask:
        """What lies between pupil, limbus and lids."""
        return self.probability("iris") > 0.5

    @cached_property
    def pupil(self) -> Mask:
        return self.probability("pupil") > 0.5

    @cached_property
    def eyelashes(self) -> Mask:
        return self.probability("eyelashes") > 0.5

    @cached_property
    def reflections(self) -> Mask:
        return self.probability("reflections") > 0.5

    @cached_property
    def usable(self) -> Mask:
        """The iris less lashes and reflections."""
        return self.iris & ~self.eyelashes & ~self.reflections

    def usable_in_window(self) -> Array:
        """Return how surely each pixel of `window` is usable, without making full-size masks."""
        usable = self.maps["iris"]
        for name in ("eyelashes", "reflections"):
            if name in self.maps:
                usable = np.minimum(usable, 1 - self.maps[name])
        return usable
