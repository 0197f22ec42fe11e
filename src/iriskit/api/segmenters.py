"""Finding a segmenter by its name or its file."""

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import TypeAlias

from iriskit.api.names import DEFAULT_SEGMENTER, ROLL_FILE, SEGMENTER_FOLDER
from iriskit.api.shipped import SETS, beside_segmenter, installed
from iriskit.core.segmentation import Segmentation
from iriskit.segmentation.compact import LABELLER_FILE, CompactSegmenter
from iriskit.segmentation.external import ExternalSegmenter
from iriskit.segmentation.function import SegmenterFunction, segment_by_function
from iriskit.segmentation.hough import segment_by_hough
from iriskit.segmentation.roll import with_roll
from iriskit.support.arrays import Pixels
from iriskit.support.errors import ModelError
from iriskit.support.runtime import Network, check_device, load_once
from iriskit.support.user_code import FunctionName

SegmenterName: TypeAlias = str | os.PathLike[str] | SegmenterFunction
Segmenter: TypeAlias = Callable[[Pixels], Segmentation]

# Name -> what loads it for a device.
SEGMENTERS: dict[str, Callable[[str], Segmenter]] = {
    **{
        name: partial(lambda own, device: load_once(_load, installed(own), device), folder / SEGMENTER_FOLDER)
        for name, folder in SETS.items()
    },
    "hough": lambda _: segment_by_hough,
}


@dataclass(frozen=True)
class LoadedSegmenter:
    """A segmenter with the network that tells an eye's roll. Call it for a picture's one eye."""

    segment: Segmenter
    roll: Network
    relabels: bool  # a user's function may look its answer up, so it is never shown a turned copy of the image

    def __call__(self, pixels: Pixels) -> Segmentation:
        return self._with_roll(pixels, self.segment(pixels))

    def every_eye(self, pixels: Pixels) -> list[Segmentation]:
        if not isinstance(self.segment, CompactSegmenter):
            return [self(pixels)]
        return [self._with_roll(pixels, found) for found in self.segment.every_eye(pixels)]

    def followed(self, pixels: Pixels, known: Sequence[Segmentation]) -> list[Segmentation]:
        """Return the eyes of an earlier frame as they are in this one, or none if any is lost. They keep their roll."""
        if not isinstance(self.segment, CompactSegmenter) or any(
            e.shape != pixels.shape or e.roll.correction for e in known
        ):
            return []
        again = [replace(found, roll=eye.roll) for eye in known if (found := self.segment.followed(pixels, eye))]
        return again if len(again) == len(known) else []

    def _with_roll(self, pixels: Pixels, found: Segmentation) -> Segmentation:
        return with_roll(pixels, found, self.roll, self.segment if self.relabels else None)


def load_segmenter(name: SegmenterName = DEFAULT_SEGMENTER, device: str = "cpu") -> LoadedSegmenter:
    """Return one of `SEGMENTERS`, a function, a folder that training wrote, or an ONNX file. A file is loaded once."""
    check_device(device)
    if isinstance(name, FunctionName):
        if name.file:
            raise ModelError(f"{name}: a segmenter takes no calibration; give just MODULE:FUNCTION")
        name = name.load()
    segment = partial(segment_by_function, name) if callable(name) else _named(name, device)
    return LoadedSegmenter(segment, beside_segmenter(name, ROLL_FILE, device), not callable(name))


def _named(name: str | os.PathLike[str], device: str) -> Segmenter:
    if name in SEGMENTERS:
        return SEGMENTERS[str(name)](device)
    path = Path(name).absolute()
    if not (path.is_file() or (path / LABELLER_FILE).is_file()):
        raise ModelError(
            f"{name}: no such segmenter; use {', '.join(SEGMENTERS)}, "
            "a function, an ONNX file or a folder from 'iriskit train segmenter'"
        )
    return load_once(_load, path, device)


def _load(path: Path, device: str) -> Segmenter:
    return CompactSegmenter(path, device) if path.is_dir() else ExternalSegmenter(path, device)
