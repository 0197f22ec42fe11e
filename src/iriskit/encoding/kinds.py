"""The kinds of encoder, and all that differs between them."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, NoReturn, Protocol

from iriskit.core.strip import Strip
from iriskit.core.template import Scheme
from iriskit.encoding.gabor import Gabor
from iriskit.encoding.learned import Learned
from iriskit.encoding.ordinal import Ordinal
from iriskit.encoding.own import Function, Onnx
from iriskit.formats import open_iris
from iriskit.support.arrays import Mask


class Extractor(Protocol):
    columns: int
    row_weights: bytes

    def __call__(self, strip: Strip) -> tuple[Mask, Mask]:
        """Return bits and mask, with a row for each of `row_weights`."""


@dataclass(frozen=True)
class Foreign:
    """Codes that only another program makes. They need no encoder file, since a template's scheme says it all."""

    scheme_of: Callable[..., Scheme]  # takes the parameters, each of which has a default
    parameters_of: Callable[[Scheme], Mapping[str, Any]]
    refuse_image: Callable[[], NoReturn]


@dataclass(frozen=True)
class MatchingRules:
    reach: int | None = None  # columns to search either way, if not those of the usual rotation
    raw_is_least: bool = False  # the raw distance is the least at any shift, not that at the most significant
    # Hand-made codes repeat themselves from row to row, so too many strangers would get through the coarse pass.
    suits_coarse_pass: bool = False


@dataclass(frozen=True)
class Kind:
    """`extractor` takes an encoder's parameters as keywords, and `device` too if it `runs_network`."""

    extractor: Callable[..., Extractor]
    runs_network: bool = False
    matching: MatchingRules = field(default_factory=MatchingRules)
    foreign: Foreign | None = None


KINDS = {
    "learned": Kind(Learned, runs_network=True, matching=MatchingRules(suits_coarse_pass=True)),
    "gabor": Kind(Gabor),
    "ordinal": Kind(Ordinal),
    "function": Kind(Function),
    "onnx": Kind(Onnx, runs_network=True),
    open_iris.KIND: Kind(
        open_iris.NoExtractor,
        matching=MatchingRules(reach=open_iris.REACH, raw_is_least=True),  # as its own matchers do
        foreign=Foreign(open_iris.scheme_of, open_iris.parameters_of, open_iris.refuse_image),
    ),
}


def matching_rules(scheme: Scheme) -> MatchingRules:
    """Templates outlive their encoder, so those of a kind that is not listed here still match."""
    return KINDS[scheme.kind].matching if scheme.kind in KINDS else MatchingRules()
