"""An encoder: a way to draw bits from a strip, with its identity and calibration, in one JSON file."""

import hashlib
import json
import math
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
from iriskit.encoding.own import EncoderFunction, Function, Onnx, refuse_without_function, sample_strips
from iriskit.encoding.terms import terms_of
from iriskit.support.errors import ModelError
from iriskit.support.user_code import name_of

FORMAT = 1
# Fitted on no pairs, so it refuses to state a rate or a threshold.
UNCALIBRATED = ImpostorModel(centre=1e-9, spread=0.5, pairs=0)
_LEAST_TYPICAL_BITS = 64  # with fewer, distances would be clipped at 0


class Encoder:
    """A way to draw bits from a strip, with its identity and calibration. Get one from `load_encoder`.

    Call it on a `Strip` to get a `Template`. Its `scheme` holds its identity, layout and calibration.

    Args:
        kind: The family of extractors, such as "gabor".
        parameters: The keyword arguments of that kind's extractor.
        typical_bits: How many independent bits a usual capture holds.
        impostors: The calibration. There is none by default.
        notes: How it was made.
        training_state: What fine-tuning starts from. Encoding does not read it.
        device: Where networks run: "cpu" or "cuda".

    Example:
        >>> encoder = iriskit.load_encoder("gabor")
        >>> encoder(iriskit.unwrap(iriskit.render_eye(1).image)).encoder == encoder.scheme.identity
        True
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
        self._function: EncoderFunction | None = None
        self._extract = self._kind.extractor(**parameters, **({"device": device} if self._kind.runs_network else {}))
        recipe = json.dumps([kind, parameters, typical_bits, NORMALIZATION], sort_keys=True)
        identity = hashlib.sha256(recipe.encode()).hexdigest()[:32]
        if self._kind.foreign:
            identity = self._kind.foreign.scheme_of(**parameters).identity
        layout, channels = (self._extract.columns, self._extract.row_weights), getattr(self._extract, "channels", 0)
        self.scheme = Scheme(kind, identity, *layout, typical_bits, impostors, channels)

    def __call__(self, strip: Strip) -> Template:
        require_texture(strip)
        return self._template(strip)

    def _template(self, strip: Strip) -> Template:
        if self._function is not None and isinstance(self._extract, Function):
            return Template.from_bits(self.scheme, *self._extract.run(self._function, strip))
        return Template.from_bits(self.scheme, *self._extract(strip))

    @property
    def calibrated(self) -> bool:
        """Whether its distances have false match rates. Without them it can be evaluated, but decides nothing."""
        return self.scheme.impostors.calibrated

    @property
    def terms(self) -> str:
        """The terms that it carries: "Apache-2.0", "research only", "those of your own data" or "not recorded"."""
        return terms_of(self.scheme.identity, self.notes)

    @property
    def lacks_function(self) -> bool:
        """Whether it was read from the file of a function's encoder, and still needs `with_function`."""
        return isinstance(self._extract, Function) and self._function is None

    @property
    def takes_images(self) -> bool:
        """Whether it can encode an image, and not only match ready templates."""
        return not (self._kind.foreign or self.lacks_function)

    def require_images(self) -> None:
        """Check that the encoder can encode an image.

        Raises:
            IrisError: It matches only ready templates. The message says why.

        Example:
            >>> iriskit.load_encoder("gabor").require_images()
        """
        if self.lacks_function:
            refuse_without_function()
        if self._kind.foreign:
            self._kind.foreign.refuse_image()

    def __reduce__(self) -> tuple[Any, ...]:
        """Travel to a cluster's workers as data, with a user's function beside it."""
        arguments = self.to_bytes(trainable=False), self._device
        return (encoder_in, arguments) if self._function is None else (_joined, (*arguments, self._function))

    def with_function(self, function: EncoderFunction) -> "Encoder":
        """Join a function's stored encoder to the function, so that it can encode.

        Args:
            function: The function that was calibrated.

        Returns:
            The joined encoder.

        Raises:
            ModelError: It is another function, or was edited since.

        Example:
            >>> def slopes(strip):
            ...     small = strip.resized((8, 256))
            ...     return small.pixels > np.roll(small.pixels, 3, axis=1), small.usable > 0.9
            >>> stored = iriskit.Encoder.from_bytes(iriskit.load_encoder(slopes).to_bytes())
            >>> stored.takes_images, stored.with_function(slopes).takes_images
            (False, True)
        """
        if not isinstance(self._extract, Function):
            raise ModelError(f"the encoder ({self.scheme}) was not made from a function")
        self._extract.require_same(function)
        joined = copy(self)
        joined._function = function
        return joined

    def __copy__(self) -> Self:
        """Not by way of `__reduce__`, which would give the one object that `encoder_in` shares."""
        twin = object.__new__(type(self))
        vars(twin).update(vars(self))
        return twin

    def with_impostors(self, impostors: ImpostorModel) -> "Encoder":
        """Put the encoder under another calibration.

        Args:
            impostors: The calibration, such as a template's `scheme.impostors`.

        Returns:
            A copy, whose templates compare with the original's.

        Example:
            >>> encoder = iriskit.load_encoder("gabor")
            >>> template = iriskit.encode(iriskit.render_eye(1).image, encoder)
            >>> encoder.with_impostors(template.scheme.impostors).scheme == template.scheme
            True
        """
        recalibrated = copy(self)
        recalibrated.scheme = replace(self.scheme, impostors=impostors)
        return recalibrated

    def to_bytes(self, *, trainable: bool = True) -> bytes:
        """Write the encoder and its calibration for storage.

        Args:
            trainable: Keep what fine-tuning needs. Leaving it out halves a learned encoder.

        Returns:
            The contents of a JSON encoder file.

        Example:
            >>> encoder = iriskit.load_encoder("gabor")
            >>> _ = Path("copy.json").write_bytes(encoder.to_bytes())
            >>> iriskit.load_encoder("copy.json").scheme == encoder.scheme
            True
        """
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
        """Read a stored encoder. This never imports or runs Python code.

        Args:
            data: The contents of an encoder file.
            device: Where networks run: "cpu" or "cuda".

        Returns:
            The encoder.

        Raises:
            ModelError: The data is damaged, altered or of a newer format.

        Example:
            >>> encoder = iriskit.load_encoder("gabor")
            >>> iriskit.Encoder.from_bytes(encoder.to_bytes()).scheme == encoder.scheme
            True
        """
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


def encoder_from_function(function: EncoderFunction) -> Encoder:
    return _uncalibrated("function", Function.parameters_of(function), {"function": name_of(function)}, function)


def encoder_from_onnx(model: bytes, device: str) -> Encoder:
    return _uncalibrated("onnx", Onnx.parameters_of(model, device), {}, None, device)


def _uncalibrated(
    kind: str,
    parameters: Mapping[str, Any],
    notes: Mapping[str, Any],
    function: EncoderFunction | None,
    device: str = "cpu",
) -> Encoder:
    """A made-up strip stands for the usual capture. That sets only the scale of distances, which calibration fits."""
    trial = Encoder(kind, parameters, 1, device=device)
    trial._function = function
    bits = max(trial._template(sample_strips()[0]).independent_bits, _LEAST_TYPICAL_BITS)
    # A power of two, so that no machine's rounding moves it, and with it the identity.
    encoder = Encoder(kind, parameters, min(2 ** math.ceil(math.log2(bits)), 2**15), notes=notes, device=device)
    encoder._function = function
    return encoder


def under_calibration_of(stored: Encoder, bare: Encoder) -> Encoder:
    """Return an uncalibrated encoder under the calibration that is stored for it, or as it is if that is another's."""
    if stored.lacks_function and bare._function is not None:
        return stored.with_function(bare._function)
    return bare.with_impostors(stored.scheme.impostors) if bare.scheme.identity == stored.scheme.identity else bare


def _joined(data: bytes, device: str, function: EncoderFunction) -> Encoder:
    return encoder_in(data, device).with_function(function)


@lru_cache(maxsize=4)
def encoder_in(data: bytes, device: str = "cpu") -> Encoder:
    """Return the encoder that a gallery or a task carries. Each is built once."""
    return Encoder.from_bytes(data, device)
