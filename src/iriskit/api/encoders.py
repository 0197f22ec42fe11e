"""Finding an encoder by its name, its file or one of its templates."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import TypeAlias

from iriskit.api.names import DEFAULT_ENCODER, SHIPPED_ENCODERS
from iriskit.core.template import Scheme
from iriskit.encoding.encoder import Encoder
from iriskit.encoding.kinds import KINDS
from iriskit.support.errors import EncoderMismatchError, ModelError, prefix_errors
from iriskit.support.files import read_file
from iriskit.support.runtime import SHIPPED_MODELS, check_device, load_once

EncoderName: TypeAlias = str | os.PathLike[str] | Encoder
_MAX_ENCODER_BYTES = 200_000_000


def load_encoder(name: EncoderName = DEFAULT_ENCODER, device: str = "cpu") -> Encoder:
    """Return a shipped encoder, or one that `iriskit train` or `iriskit calibrate` wrote. Each is loaded once."""
    check_device(device)
    if isinstance(name, Encoder):
        return name
    if isinstance(name, str) and (kind := KINDS.get(name)) and kind.foreign:
        return encoder_of(kind.foreign.scheme_of())
    path = (
        SHIPPED_MODELS / "encoders" / SHIPPED_ENCODERS[str(name)] if name in SHIPPED_ENCODERS else Path(name).absolute()
    )
    if not path.is_file():
        raise ModelError(f"{name}: no such encoder; use {', '.join(SHIPPED_ENCODERS)}, or an encoder file")
    return load_once(_load, path, device)


def encoder_of(scheme: Scheme, device: str = "cpu") -> Encoder:
    """Return the shipped encoder behind a template, under its shipped calibration: the template's may be lax."""
    for known in _shipped_of_kind(scheme, device):
        if known.scheme.identity == scheme.identity:
            return known
    raise EncoderMismatchError(f"the template's encoder ({scheme}) is not a shipped one; name its file as the encoder")


def has_custom_calibration(scheme: Scheme) -> bool:
    """Tell a user's own calibration, which an import or upgrade must not drop, from one shipped for its kind."""
    return all(known.scheme.impostors != scheme.impostors for known in _shipped_of_kind(scheme))


def _shipped_of_kind(scheme: Scheme, device: str = "cpu") -> Iterator[Encoder]:
    if (kind := KINDS.get(scheme.kind)) and kind.foreign:
        parameters = kind.foreign.parameters_of(scheme)
        yield Encoder(scheme.kind, parameters, scheme.typical_bits, kind.foreign.scheme_of(**parameters).impostors)
        return
    # The one that is named for the kind comes first, which usually saves loading the others.
    for name in sorted(SHIPPED_ENCODERS, key=lambda name: name != scheme.kind):
        if (known := load_encoder(name, device)).scheme.kind == scheme.kind:
            yield known


def _load(path: Path, device: str) -> Encoder:
    with prefix_errors(path):
        return Encoder.from_bytes(read_file(path, _MAX_ENCODER_BYTES, ModelError), device)
