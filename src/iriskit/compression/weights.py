"""The weights of a learned codec: one NumPy archive that holds its networks, as ONNX bytes, and its tables."""

import io
import os
import zlib
from pathlib import Path
from zipfile import BadZipFile

import numpy as np

from iriskit.formats.container import Container
from iriskit.support.arrays import Array, Pixels
from iriskit.support.errors import CodecError, ModelError, prefix_errors
from iriskit.support.files import read_file
from iriskit.support.runtime import MAX_MODEL_BYTES, SHIPPED_MODELS, Network, load_once

WeightsPath = str | os.PathLike[str]
# The networks work on the whole frame at once, at several hundred bytes a pixel.
MAX_LEARNED_PIXELS = 2**22
DESIGN = 2  # of the networks and tables in a file


class Weights:
    """The network `analysis` turns an image into what is stored, and `synthesis` turns that back."""

    def __init__(self, data: bytes, codec: str) -> None:
        self.identity = zlib.crc32(data) & 0xFFFF
        self._networks: dict[str, Network] = {}
        try:
            self.tables: dict[str, Array] = dict(np.load(io.BytesIO(data), allow_pickle=False))
            if self.tables["codec"] != codec:
                raise ModelError(f"these are weights of {self.tables['codec']}, not {codec}")
        except (ValueError, KeyError, EOFError, BadZipFile) as cause:
            raise ModelError("not weights from 'iriskit train codec'") from cause
        if self.tables.get("design") != DESIGN:
            raise ModelError(f"these weights are for another design of {codec}; train them again")

    def network(self, name: str) -> Network:
        if name not in self._networks:
            self._networks[name] = Network(self.tables[name].tobytes())
        return self._networks[name]


def load_weights(codec: str, path: WeightsPath | None) -> list[Weights]:
    """Return the weights in a file, or in a folder's files whose names begin with the codec's, or those shipped."""
    source = Path(path or SHIPPED_MODELS / "codecs").absolute()
    paths = sorted(source.glob(f"{codec}*.npz")) if source.is_dir() else [source]
    if not paths or not paths[0].is_file():
        raise ModelError(f"{source}: no {codec} weights are there")
    return [load_once(_load, each, codec) for each in paths]


def weights_of(codec: str, container: Container, path: WeightsPath | None) -> Weights:
    check_size(container.shape)
    for weights in load_weights(codec, path):
        if weights.identity == container.model:
            return weights
    raise CodecError(f"the file was written with other {codec} weights ({container.model:04x}); name those")


def check_size(shape: tuple[int, ...]) -> None:
    if (shape[0] + 8) * (shape[1] + 8) > MAX_LEARNED_PIXELS:
        raise CodecError("dsslic and cpdic take at most 4 megapixels; crop the image to the eye")


def padded(plane: Array, stride: int) -> Array:
    """Return a plane as a batch of one, with its sides rounded up to a network's stride."""
    return np.pad(plane, [(0, -side % stride) for side in plane.shape], mode="edge")[None, None].astype(np.float32)


def to_unit(pixels: Array) -> Array:
    return np.asarray(pixels / np.float32(127.5) - 1)


def from_unit(batch: Array, shape: tuple[int, ...]) -> Pixels:
    return np.asarray(np.clip(np.rint((batch[0, 0, : shape[0], : shape[1]] + 1) * 127.5), 0, 255), np.uint8)


def _load(path: Path, codec: str) -> Weights:
    with prefix_errors(path):
        return Weights(read_file(path, MAX_MODEL_BYTES, ModelError), codec)
