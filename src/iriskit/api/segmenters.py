"""Finding a segmenter by its name or its file."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import TypeAlias

from iriskit.api.names import DEFAULT_SEGMENTER
from iriskit.core.segmentation import Segmentation
from iriskit.segmentation.compact import LABELLER_FILE, CompactSegmenter
from iriskit.segmentation.external import ExternalSegmenter
from iriskit.segmentation.hough import segment_by_hough
from iriskit.support.arrays import Pixels
from iriskit.support.errors import ModelError
from iriskit.support.runtime import SHIPPED_MODELS, check_device, load_once

SegmenterName: TypeAlias = str | os.PathLike[str]


Segmenter: TypeAlias = Callable[[Pixels], Segmentation]

# Name -> what loads it for a device.
SEGMENTERS: dict[str, Callable[[str], Segmenter]] = {
    "compact": lambda device: load_once(_load, SHIPPED_MODELS / "segmenter", device),
    "hough": lambda _: segment_by_hough,
}


def load_segmenter(name: SegmenterName = DEFAULT_SEGMENTER, device: str = "cpu") -> Segmenter:
    """Return one of `SEGMENTERS`, a folder that training wrote, or an ONNX file. Each is loaded once."""
    check_device(device)
    if name in SEGMENTERS:
        return SEGMENTERS[str(name)](device)
    path = Path(name).absolute()
    if not (path.is_file() or (path / LABELLER_FILE).is_file()):
        raise ModelError(
            f"{name}: no such segmenter; use {', '.join(SEGMENTERS)}, "
            "an ONNX file or a folder from 'iriskit train segmenter'"
        )
    return load_once(_load, path, device)


def _load(path: Path, device: str) -> Segmenter:
    return CompactSegmenter(path, device) if path.is_dir() else ExternalSegmenter(path, device)
