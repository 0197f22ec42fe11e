"""Finding an encoder by its name, its file or one of its templates."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import TypeAlias

from iriskit.api.names import DEFAULT_ENCODER, FORMER_ENCODERS, SHIPPED_ENCODERS
from iriskit.api.shipped import installed
from iriskit.core.template import Scheme
from iriskit.encoding.encoder import Encoder, encoder_from_function, encoder_from_onnx
from iriskit.encoding.kinds import KINDS
from iriskit.encoding.own import EncoderFunction
from iriskit.support.errors import EncoderMismatchError, ModelError, prefix_errors
from iriskit.support.files import read_file
from iriskit.support.runtime import SHIPPED_MODELS, check_device, load_once
from iriskit.support.user_code import FunctionName

EncoderName: TypeAlias = str | os.PathLike[str] | Encoder | EncoderFunction
_MAX_ENCODER_BYTES = 200_000_000


def load_encoder(
    name: EncoderName = DEFAULT_ENCODER, device: str = "cpu", *, function: EncoderFunction | None = None
) -> Encoder:
    """Load an encoder, or make one of your own function or network.

    A file is loaded once. A function is tried on two test strips at each load, so keep the result. A function or
    ONNX file starts uncalibrated: it encodes and can be evaluated, but decides nothing.

    Args:
        name: "learned", "open", "gabor", "ordinal", "learned-1" or "open-iris"; a file from `iriskit train` or
            `iriskit calibrate`; an ONNX file; an `Encoder`; or a function. A function gets a `Strip` and returns
            (bits, mask): two boolean arrays of one fixed shape, whose last axis is the angle.
        device: Where networks run: "cpu" or "cuda".
        function: The function, if `name` is its calibration file. No file says where to find code.

    Returns:
        An `Encoder`.

    Raises:
        ModelError: There is no such encoder, its output is malformed, or `function` is not the calibrated one.

    Example:
        >>> def slopes(strip):
        ...     small = strip.resized((8, 256))
        ...     return small.pixels > np.roll(small.pixels, 3, axis=1), small.usable > 0.9
        >>> iriskit.load_encoder(slopes).calibrated, iriskit.load_encoder("gabor").calibrated
        (False, True)
    """
    check_device(device)
    if function is not None:
        stored = load_encoder(name, device)
        with prefix_errors(name if isinstance(name, str | os.PathLike) else stored.scheme):
            return stored.with_function(function)
    if isinstance(name, Encoder):
        return name
    if isinstance(name, FunctionName):
        return load_encoder(name.file, device, function=name.load()) if name.file else load_encoder(name.load())
    if callable(name):
        return encoder_from_function(name)
    if isinstance(name, str) and (kind := KINDS.get(name)) and kind.foreign:
        return encoder_of(kind.foreign.scheme_of())
    if name in SHIPPED_ENCODERS:
        path = installed(SHIPPED_MODELS, SHIPPED_ENCODERS[str(name)])
    elif not (path := Path(name).absolute()).is_file():
        raise ModelError(
            f"{name}: no such encoder; use {', '.join(SHIPPED_ENCODERS)}, an encoder file, an ONNX file or a function"
        )
    return load_once(_load, path, device)


def load_encoder_for(name: EncoderName, stored: Scheme, device: str = "cpu") -> Encoder:
    """Load an encoder to use beside stored templates, which an earlier holder of its name may have made."""
    named = load_encoder(name, device)
    if isinstance(name, str) and named.scheme.identity != stored.identity:
        for former in FORMER_ENCODERS.get(name, ()):
            if (earlier := load_encoder(former, device)).scheme.identity == stored.identity:
                return earlier
    return named


def encoder_of(scheme: Scheme, device: str = "cpu") -> Encoder:
    """Return the shipped encoder behind a template, under its shipped calibration: the template's may be lax."""
    for known in _shipped_of_kind(scheme, device):
        if known.scheme.identity == scheme.identity:
            return known
    raise EncoderMismatchError(
        f"the template's encoder ({scheme}) is not a shipped one; name its file or function as the encoder"
    )


def has_custom_calibration(scheme: Scheme) -> bool:
    """Tell a user's own calibration, which an import or upgrade must not drop, from one shipped for its kind."""
    return all(known.scheme.impostors != scheme.impostors for known in _shipped_of_kind(scheme))


def _shipped_of_kind(scheme: Scheme, device: str = "cpu") -> Iterator[Encoder]:
    if (kind := KINDS.get(scheme.kind)) and kind.foreign:
        parameters = kind.foreign.parameters_of(scheme)
        yield Encoder(scheme.kind, parameters, scheme.typical_bits, kind.foreign.scheme_of(**parameters).impostors)
        return
    # The one that is named for the kind comes first, which usually saves loading the others.
    for name in sorted(SHIPPED_ENCODERS, key=lambda name: (name != scheme.kind, name != DEFAULT_ENCODER)):
        is_there = (SHIPPED_MODELS / SHIPPED_ENCODERS[name]).exists()  # a site may have deleted the research ones
        if is_there and (known := load_encoder(name, device)).scheme.kind == scheme.kind:
            yield known


def _load(path: Path, device: str) -> Encoder:
    with prefix_errors(path):
        if path.suffix.lower() == ".onnx":  # in base64, its calibration file must still be within the limit
            return encoder_from_onnx(read_file(path, _MAX_ENCODER_BYTES * 7 // 10, ModelError), device)
        return Encoder.from_bytes(read_file(path, _MAX_ENCODER_BYTES, ModelError), device)
