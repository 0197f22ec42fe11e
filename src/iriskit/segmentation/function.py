"""A user's own function as a segmenter."""

from collections.abc import Callable
from typing import TypeAlias

import numpy as np

from iriskit.core.segmentation import Segmentation
from iriskit.segmentation.boundaries import segmentation_from_mask
from iriskit.support.arrays import Array, Pixels
from iriskit.support.errors import ModelError
from iriskit.support.user_code import call, name_of

SegmenterFunction: TypeAlias = Callable[[Pixels], Array | Segmentation]


def segment_by_function(function: SegmenterFunction, image: Pixels) -> Segmentation:
    result = call(function, image.copy())  # it may draw on its argument
    gave = f"the function {name_of(function)} gave"
    if not isinstance(result, Segmentation):
        if not hasattr(result, "__array_interface__") and not hasattr(result, "__array__"):
            raise ModelError(f"{gave} a {type(result).__name__}; return an iris mask or a Segmentation")
        result = np.asarray(result)
    if result.shape != image.shape:
        raise ModelError(f"{gave} the shape {result.shape} for an image of {image.shape}; resize its result to that")
    if isinstance(result, Segmentation):
        return result
    if result.dtype.kind not in "biuf" or not (
        ((result >= 0) & (result <= 1)).all() or np.isin(result, (0, 255)).all()
    ):
        raise ModelError(f"{gave} values that are no mask; return booleans, probabilities, or 0 and 255")
    return segmentation_from_mask(result > 0.5)
