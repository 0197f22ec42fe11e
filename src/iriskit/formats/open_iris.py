"""Templates that open-iris made, as an encoder kind of their own (docs/open-iris.md)."""

import base64
import json
import re
from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Any, NoReturn, Protocol, TypeGuard

import numpy as np

from iriskit.core.impostors import ImpostorModel
from iriskit.core.template import Scheme, Template
from iriskit.support.arrays import Array
from iriskit.support.errors import EncoderMismatchError, TemplateError

KIND = "open-iris"
REACH = 15  # columns either way, as its matchers search
VERSION = "v0.1"  # what its default filter bank writes
_SHAPE = (16, 256, 2, 2)  # row, column, filter, real or imaginary
# From benchmarks/open_iris_import.py, run on the validation subjects.
_TYPICAL_BITS = 800
_IMPOSTORS = ImpostorModel(centre=0.49526, spread=0.032369, pairs=58444)


class IrisTemplate(Protocol):
    """What we use of its class of that name. It is known by its attributes, so open-iris is never imported."""

    iris_codes: Sequence[Array]

    def serialize(self) -> Mapping[str, Any]: ...


def is_template_object(value: object) -> TypeGuard[IrisTemplate]:
    return hasattr(value, "iris_codes") and hasattr(value, "serialize")


class NoExtractor:
    """Stands where other kinds have their extractor: only open-iris can make these codes."""

    columns, row_weights = _SHAPE[1], bytes([1]) * (_SHAPE[0] * _SHAPE[2] * _SHAPE[3])

    def __init__(self, version: str) -> None:
        self.version = version

    def __call__(self, strip: object) -> NoReturn:
        refuse_image()


def refuse_image() -> NoReturn:
    raise EncoderMismatchError("open-iris templates cannot be matched with an image; give an open-iris template")


@lru_cache(maxsize=8)
def scheme_of(version: str = VERSION) -> Scheme:
    """The code version names the filters, so it serves as the identity: other versions are never compared."""
    if not re.fullmatch(r"v[0-9]{1,4}\.[0-9]{1,4}", version):
        raise ValueError("not a code version")
    identity = version.encode().ljust(16, b"\0").hex()
    return Scheme(KIND, identity, NoExtractor.columns, NoExtractor.row_weights, _TYPICAL_BITS, _IMPOSTORS)


def parameters_of(scheme: Scheme) -> dict[str, str]:
    return {"version": bytes.fromhex(scheme.identity).rstrip(b"\0").decode(errors="replace")}


def read_template(source: bytes | Mapping[str, Any] | IrisTemplate) -> Template:
    """Read an `IrisTemplate`, what its `serialize()` gives, or a pipeline's output that holds either, JSON included."""
    try:
        fields = _serialised_fields(source)
        planes = [
            np.unpackbits(np.frombuffer(base64.b64decode(fields[name]), np.uint8)).reshape(_SHAPE)
            for name in ("iris_codes", "mask_codes")
        ]
        scheme = scheme_of(fields.get("iris_code_version", VERSION))
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError) as cause:
        raise TemplateError(
            "not an open-iris template, whose iris_codes and mask_codes are each base64 of 16x256x2x2 bits"
        ) from cause
    return Template.from_bits(scheme, *(plane.transpose(2, 3, 0, 1).reshape(-1, _SHAPE[1]) > 0 for plane in planes))


def _serialised_fields(source: Any) -> Any:
    fields = json.loads(source) if isinstance(source, bytes) else source
    if isinstance(fields, Mapping):
        fields = fields.get("iris_template", fields)
        if fields is None:
            raise TemplateError("open-iris's pipeline made no template; see the 'error' in its output")
    if is_template_object(fields):
        rows, columns, filters, parts = _SHAPE
        # Serialising forgets the shape, and another one could have as many bits.
        if [code.shape for code in fields.iris_codes] != [(rows, columns, parts)] * filters:
            raise TemplateError("the open-iris template is not of its default shape, two codes of 16x256x2 bits")
        fields = fields.serialize()
    if fields.get("weights") is not None:
        raise TemplateError(
            "a weighted open-iris template (WeightedIrisTemplate) cannot be used, since matching would ignore its "
            "weights; give its as_iris_template() to do without them"
        )
    return fields
