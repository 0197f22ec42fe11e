"""An encoder: a way to draw bits from a strip, with its identity and calibration, in one JSON file."""

import hashlib
import json
from collections.abc import Mapping
from copy import copy
from dataclasses import asdict, replace
from functools import lru_cache
from typing import Any, Self

from iriskit.core.impostors import ImpostorModel
from iriskit.core.strip import NORMALIZATION, Strip
from iriskit.core.template import Scheme, Template
from iriskit.core.texture import require_texture
from iriskit.encoding.kinds import KINDS
from iriskit.support.errors import ModelError

FORMAT = 1
# A model under which nothing matches, for an encoder that has not been calibrated yet.
UNCALIBRATED = ImpostorModel(centre=1e-9, spread=0.5, pairs=0)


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
        self._device, self._kind = device, KINDS[kind]
        self._extract = self._kind.extractor(**parameters, **({"device": device} if self._kind.runs_network else {}))
        recipe = json.dumps([kind, parameters, typical_bits, NORMALIZATION], sort_keys=True)
        identity = hashlib.sha256(recipe.encode()).hexdigest()[:32]
        if self._kind.foreign:
            identity = self._kind.foreign.scheme_of(**parameters).identity
        self.scheme = Scheme(kind, identity, self._extract.columns, self._extract.row_weights, typical_bits, impostors)

    def __call__(self, strip: Strip) -> Template:
        require_texture(strip)
        return Template.from_bits(self.scheme, *self._extract(strip))

    @property
    def takes_images(self) -> bool:
        return not self._kind.foreign

    def require_images(self) -> None:
        if self._kind.foreign:
            self._kind.foreign.refuse_image()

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
