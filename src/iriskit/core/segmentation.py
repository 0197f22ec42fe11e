"""What every segmenter returns."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import TypeAlias

import numpy as np

from iriskit.core.geometry import Ellipse, Window
from iriskit.core.roll import UPRIGHT, Roll
from iriskit.support.arrays import Array, Mask
from iriskit.support.errors import IrisError, NoIrisError

CLASSES = ("eyeball", "iris", "pupil", "eyelashes", "reflections")


WindowMaps: TypeAlias = tuple[Window, Mapping[str, Array]]
_BEYOND_IRIS = ("eyeball", "eyelashes", "reflections")


class Surroundings:
    """Maps on a wider window than encoding needs. Labelling it takes time, so that waits until they are read."""

    def __init__(self, label: Callable[[], WindowMaps]) -> None:
        self._label = label
        self._labelled: WindowMaps | None = None

    def labelled(self) -> WindowMaps:
        self._labelled = self._labelled or self._label()
        return self._labelled

    def __getstate__(self) -> dict[str, WindowMaps]:
        """A copy, or another process, gets the maps and not the network."""
        return {"_labelled": self.labelled()}


@dataclass(frozen=True, eq=False)
class Segmentation:
    """The parts of one eye, from `segment` or `segmentation_from_mask`.

    Its masks are boolean, have the image's shape, and are made when first read.

    Attributes:
        shape: The image's height and width, in pixels.
        pupil_boundary: The whole pupil's `Ellipse`, hidden parts too.
        iris_boundary: The same for the iris.
        confidence: From 0 to 1.
        window: The grid on the image that `maps` cover.
        maps: Float32 probabilities, for the classes that the segmenter knows. The others' masks are empty.
        surroundings: Carries the masks on beyond `window`. It has no say in any template.
        roll: Which way up the eye is. Its `likeliest` is the clockwise roll in degrees, and its `correction` is the
            part of that which unwrapping takes out.

    Raises:
        NoIrisError: The boundaries are not those of a pupil inside an iris.

    Example:
        >>> found = iriskit.segment(iriskit.render_eye(1).image)
        >>> found.pupil_boundary.radius < found.iris_boundary.radius
        True
    """

    shape: tuple[int, int]
    pupil_boundary: Ellipse
    iris_boundary: Ellipse
    confidence: float
    window: Window = field(repr=False)
    maps: Mapping[str, Array] = field(repr=False)
    surroundings: Surroundings | None = field(default=None, repr=False)
    roll: Roll = field(default=UPRIGHT, repr=False)
    # Not `cached_property`, which before Python 3.12 would make all threads label their surroundings in turn.
    _masks: dict[str, Mask] = field(default_factory=dict, init=False, repr=False)

    def __post_init__(self) -> None:
        pupil, iris = self.pupil_boundary, self.iris_boundary
        outermost = iris.reach(*pupil.points(np.linspace(0, 2 * np.pi, 16, endpoint=False)).T).max()
        if not (outermost < 0.97 and pupil.radius > 0.08 * iris.radius and iris.b > 0.55 * iris.a):
            raise NoIrisError("no iris found: the boundaries seen are not those of a pupil inside an iris")

    def _repr_png_(self) -> bytes:
        from iriskit.core import notebook

        return notebook.segmentation_png(self)

    def probability(self, name: str) -> Array:
        """Read a class before its cut at 0.5.

        Args:
            name: "eyeball", "iris", "pupil", "eyelashes", "reflections" or "usable".

        Returns:
            Its probability at each pixel of the image.

        Raises:
            IrisError: There is no such class.

        Example:
            >>> found = iriskit.segment(iriskit.render_eye(1).image)
            >>> np.array_equal(found.probability("iris") > 0.5, found.iris)
            True
        """
        if name == "usable":
            return np.asarray(np.minimum(self.probability("iris"), 1 - self._hidden_near_iris()))
        if name not in CLASSES:
            raise IrisError(f"unknown class {name!r}; choose from {', '.join(CLASSES)}")
        if self.surroundings and name in _BEYOND_IRIS:
            return self._on_image(name, *self.surroundings.labelled())
        return self._on_image(name, self.window, self.maps)

    def _hidden_near_iris(self) -> Array:
        """The iris lies within `window`, so what hides it is known without the surroundings."""
        lashes, reflections = (self._on_image(name, self.window, self.maps) for name in ("eyelashes", "reflections"))
        return np.asarray(np.maximum(lashes, reflections))

    def _on_image(self, name: str, window: Window, maps: Mapping[str, Array]) -> Array:
        if name not in maps:
            return np.zeros(self.shape, np.float32)
        # A window stretched over the whole frame has its outermost samples just inside the frame's edge.
        padded = np.pad(maps[name], 1, mode="edge")
        into_padded = window.from_image + np.array([[0, 0, 1], [0, 0, 1]])
        return Window(self.shape, into_padded).sample(padded, fill=0)

    def _mask(self, name: str) -> Mask:
        if name not in self._masks:
            self._masks[name] = self.probability(name) > 0.5
        return self._masks[name]

    @property
    def eyeball(self) -> Mask:
        """Everything between the lids."""
        return self._mask("eyeball")

    @property
    def iris(self) -> Mask:
        """What lies between pupil, limbus and lids."""
        return self._mask("iris")

    @property
    def pupil(self) -> Mask:
        """The visible pupil."""
        return self._mask("pupil")

    @property
    def eyelashes(self) -> Mask:
        """The lashes that cover the eye."""
        return self._mask("eyelashes")

    @property
    def reflections(self) -> Mask:
        """Glints and glare on the eye."""
        return self._mask("reflections")

    @cached_property
    def usable(self) -> Mask:
        """The iris less lashes and reflections."""
        return self.iris & (self._hidden_near_iris() <= 0.5)

    def usable_in_window(self) -> Array:
        """Read the usable iris without making full-size masks.

        Returns:
            How surely each pixel of `window` is usable, from 0 to 1.

        Example:
            >>> found = iriskit.segment(iriskit.render_eye(1).image)
            >>> found.usable_in_window().shape == found.window.shape
            True
        """
        usable = self.maps["iris"]
        for name in ("eyelashes", "reflections"):
            if name in self.maps:
                usable = np.minimum(usable, 1 - self.maps[name])
        return usable
