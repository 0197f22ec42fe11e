"""Finding an encoder by its name, its file or one of its templates."""

import os
from pathlib import Path
from typing import TypeAlias

from iriskit.core.template import Scheme
from iriskit.encoding.encoder import Encoder
from iriskit.formats import open_iris
from iriskit.support.errors import EncoderMismatchError, ModelError, naming
from iriskit.support.files import read_file
from iriskit.support.runtime import SHIPPED_MODELS, check_device, load_once

EncoderName: TypeAlias = str | os.PathLike[str] | Encoder
SHIPPED_ENCODERS = ("learned", "gabor", "ordinal")
DEFAULT_ENCODER = "learned"
_MAX_ENCODER_BYTES = 200_000_000


def load_encoder(name: EncoderName = DEFAULT_ENCODER, device: str = "cpu") -> Encoder:
    """Return a shipped encoder, or one that `iriskit train` or `iriskit calibrate` wrote. Each is loaded once."""
    check_device(device)
    if isinstance(name, Encoder):
        return name
    if name == open_iris.KIND:
        return encoder_of(open_iris.scheme_of())
    path = SHIPPED_MODELS / "encoders" / f"{name}.json" if name in SHIPPED_ENCODERS else Path(name).absolute()
    if not path.is_file():
        raise ModelError(f"{name}: no such encoder; use {', '.join(SHIPPED_ENCODERS)}, or an encoder file")
    return load_once(_load, path, device)


def encoder_of(scheme: Scheme, device: str = "cpu") -> Encoder:
    """Return the shipped encoder behind a template, under its shipped calibration: the template's may be lax."""
    if scheme.kind == open_iris.KIND:
        version = open_iris.version_of(scheme)
        known = Encoder(scheme.kind, {"version": version}, scheme.typical_bits, open_iris.scheme_of(version).impostors)
    else:
        known = load_encoder(scheme.kind if scheme.kind in SHIPPED_ENCODERS else DEFAULT_ENCODER, device)
    if known.scheme.identity != scheme.identity:
        raise EncoderMismatchError(
            f"the template's encoder ({scheme}) is not a shipped one; name its file as the encoder"
        )
    return known


def _load(path: Path, device: str) -> Encoder:
    with naming(path):
        return Encoder.from_bytes(read_file(path, _MAX_ENCODER_BYTES, ModelError), device)
