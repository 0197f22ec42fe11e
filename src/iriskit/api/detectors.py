"""Finding an attack detector by its name or its file."""

import os
from collections.abc import Callable, Mapping
from functools import partial
from typing import TypeAlias

from iriskit.api.names import DEFAULT_DETECTOR, DETECTOR_FILE
from iriskit.api.shipped import network_file
from iriskit.core.segmentation import Segmentation
from iriskit.quality.attacks import Detector, scores_by_function, scores_by_network
from iriskit.support.arrays import Pixels
from iriskit.support.runtime import load_network, load_once
from iriskit.support.user_code import FunctionName

DetectorName: TypeAlias = str | os.PathLike[str] | Callable[[Pixels, Segmentation], float | Mapping[str, float]]


def load_detector(name: DetectorName = DEFAULT_DETECTOR, device: str = "cpu") -> Detector:
    if isinstance(name, FunctionName):
        name = name.load()
    if callable(name):
        return partial(scores_by_function, name)
    path = network_file(name, DETECTOR_FILE, "attack detector", "attacks")
    return partial(scores_by_network, load_once(load_network, path, device))
