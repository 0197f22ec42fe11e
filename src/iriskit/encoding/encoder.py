"""An encoder: a way to draw bits from a strip, with its identity and calibration, in one JSON file."""

import hashlib
import json
from collections.abc import Callable, Mapping
from copy import copy
from dataclasses import asdict, replace
from functools import lru_cache
from typing import Any, Protocol, Self

from iriskit.core.impostors import ImpostorModel
from iriskit.core.strip import NORMALIZATION, Strip
from iriskit.core.template import Scheme, Template
from iriskit.core.texture import require_texture
from iriskit.encoding.gabor import Gabor
from iriskit.encoding.learned import Learned
from iriskit.encoding.ordinal import Ordinal
from iriskit.formats import open_iris
from iriskit.support.arrays import Mask
from iriskit.support.errors import ModelError

FORMAT = 1
# A model under which nothing matches, for an encoder that has not been calibrated yet.
UNCALIBRATED = ImpostorModel(centre=1e-9, spread=0.5, pairs=0)


class Extractor(Protocol):
    columns: int
    row_weights: bytes

    def __call__(self, strip: Strip) -> tuple[Mask, Mask]:
        """Return bits and mask, with a row for each of `row_weights`."""


_EXTRACTORS: dict[str, Callable[..., Extractor]] = {
    "gabor": Gabor,
    "ordinal": Ordinal,
    "learned": Learned,
    open_iris.KIND: open_iris.NoExtractor,
}


class Encoder:
    """`parameters` are the keyword arguments of the `kind`'s extractor. `notes` record how it was made.

    `training_state` is what fine-tuning starts from; encoding does not read it.
    """

    def __init__(
        self,
        kind: str,
        parameters: Mapping[str, Any],
        typical_bits: int,
        impostors: ImpostorModel = UNCALIBRATED,
        notes: Mapping[str, Any] | None = None,
        training_state: str = "",
        device: str = "cpu",
    ) -> None:
        self.parameters, self.notes, self.training_state = parameters, notes or {}, training_state
        self._device = device
        self._extract = _EXTRACTORS[kind](**parameters, **({"device": device} if kind == "learned" else {}))
        recipe = json.dumps([kind, parameters, typical_bits, NORMALIZATION], sort_keys=True)
        identity = hashlib.sha256(recipe.encode()).hexdigest()[:32]
        if kind == open_iris.KIND:
            identity = open_iris.scheme_of(**parameters).identity
        self.scheme = Scheme(kind, identity, self._extract.columns, self._extract.row_weights, typical_bits, impostors)

    def __call__(self, strip: Strip) -> Template:
        require_texture(strip)
        return Template.from_bits(self.scheme, *self._extract(strip))

    @property
    def takes_images(self) -> bool:
        return self.scheme.kind != open_iris.KIND

    def require_images(self) -> None:
        if not self.takes_images:
            open_iris.refuse_image()

    def __reduce__(self) -> tuple[Any, ...]:
        """Travel to a cluster's workers as data."""
        return encoder_in, (self.to_bytes(trainable=False), self._device)

    def with_impostors(self, impostors: ImpostorModel) -> "Encoder":
        """Return the same encoder under another calibration. Their templates compare with each other."""
        recalibrated = copy(self)
        recalibrated.scheme = replace(self.scheme, impostors=impostors)
        return recalibrated

    def to_bytes(self, *, trainable: bool = True) -> bytes:
        """Return the encoder's file. Leaving out what makes it `trainable` halves a learned one."""
        fields = {
            "format": FORMAT,
            "kind": self.scheme.kind,
            "notes": self.notes,
            "impostors": asdict(self.scheme.impostors),
            "identity": self.scheme.identity,
            "typical_bits": self.scheme.typical_bits,
            "parameters": self.parameters,
            "training_state": self.training_state if trainable else "",
        }
        return (json.dumps(fields, indent=1) + "\n").encode()

    @classmethod
    def from_bytes(cls, data: bytes, device: str = "cpu") -> Self:
        try:
            fields = json.loads(data)
            if fields["format"] != FORMAT:
                raise ModelError(f"the encoder has format version {fields['format']}, not {FORMAT}; upgrade iriskit")
            impostors = ImpostorModel(**fields["impostors"])
            encoder = cls(
                fields["kind"],
                fields["parameters"],
                fields["typical_bits"],
                impostors,
                fields["notes"],
                fields["training_state"],
                device,
            )
            if encoder.scheme.identity != fields["identity"]:
                raise ModelError("the encoder file was altered, so its calibration no longer holds")
        except (ValueError, KeyError, TypeError, IndexError) as cause:
            raise ModelError(
                "not an intact encoder file; 'iriskit train' and 'iriskit calibrate' write them"
            ) from cause
        return encoder


@lru_cache(maxsize=4)
def encoder_in(data: bytes, device: str = "cpu") -> Encoder:
    """Return the encoder that a gallery or a task carries. Each is built once."""
    return Encoder.from_bytes(data, device)
