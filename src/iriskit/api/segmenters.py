"""Finding a segmenter by its name or its file."""

import os
from pathlib import Path
from typing import Protocol, TypeAlias

from iriskit.core.segmentation import Segmentation
from iriskit.segmentation.compact import LABELLER_FILE, CompactSegmenter
from iriskit.segmentation.external import ExternalSegmenter
from iriskit.support.arrays import Pixels
from iriskit.support.errors import ModelError
from iriskit.support.runtime import SHIPPED_MODELS, check_device, load_once

SegmenterName: TypeAlias = str | os.PathLike[str]
DEFAULT_SEGMENTER = "compact"


class Segmenter(Protocol):
    def __call__(self, image: Pixels, *, whole_eye: bool = True) -> Segmentation:
        """Segment one eye. Without `whole_eye`, only the iris's surroundings need be labelled."""


def load_segmenter(name: SegmenterName = DEFAULT_SEGMENTER, device: str = "cpu") -> Segmenter:
    """Return `compact`, `hough`, a folder that training wrote, or an ONNX file. Each is loaded once."""
    check_device(device)
    if name == "hough":
        from iriskit.segmentation.hough import segment_by_hough

        return segment_by_hough
    path = SHIPPED_MODELS / "segmenter" if name == "compact" else Path(name).absolute()
    if not (path.is_file() or (path / LABELLER_FILE).is_file()):
        raise ModelError(
            f"{name}: no such segmenter; use compact, hough, an ONNX file or a folder from 'iriskit train segmenter'"
        )
    return load_once(_load, path, device)


def _load(path: Path, device: str) -> Segmenter:
    return CompactSegmenter(path, device) if path.is_dir() else ExternalSegmenter(path, device)
