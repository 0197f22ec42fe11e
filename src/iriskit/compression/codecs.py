"""The codecs, and all that differs between them."""

from collections.abc import Callable
from dataclasses import dataclass

from iriskit.compression import cpdic, dsslic, hevc, ordinary
from iriskit.compression.iris import codec as iris
from iriskit.compression.weights import WeightsPath
from iriskit.core.segmentation import Segmentation
from iriskit.core.strip import Strip
from iriskit.formats.container import SUFFIX, Container
from iriskit.support.arrays import Mask, Pixels
from iriskit.support.errors import CodecError


@dataclass(frozen=True)
class Job:
    """An image to compress. Only a codec that needs the eye's `strip` or its `mask` asks for them."""

    pixels: Pixels
    max_bytes: int
    weights: WeightsPath | None
    strip: Callable[[], tuple[Segmentation, Strip]]
    mask: Callable[[], Mask]


@dataclass(frozen=True)
class Codec:
    """`compress` returns the best file that fits the budget or, if none does, the smallest that it can make.

    A codec that writes our container has a `number` there, and `decompress` takes that container, the weights, and
    whether a preview will do. Each of `libraries` imports an optional one, or says how to install it.
    """

    compress: Callable[[Job], bytes]
    suffix: str = SUFFIX
    number: int | None = None
    decompress: Callable[[Container, WeightsPath | None, bool], Pixels] | None = None
    libraries: tuple[Callable[[], object], ...] = ()
    takes_weights: bool = False
    takes_mask: bool = False
    keeps_frame: bool = True  # or only what identifies the eye


CODECS = {
    "iris": Codec(
        lambda job: iris.compress(*job.strip(), job.max_bytes),
        number=iris.NUMBER,
        decompress=lambda container, *_: iris.decompress(container),
        keeps_frame=False,
    ),
    "hevc": Codec(
        lambda job: hevc.compress(job.pixels, job.max_bytes),
        number=hevc.NUMBER,
        decompress=lambda container, *_: hevc.decode_frame(container.payload, container.shape),
        libraries=(hevc.pyav,),
    ),
    dsslic.NAME: Codec(
        lambda job: dsslic.compress(job.pixels, job.max_bytes, job.mask(), job.weights),
        number=dsslic.NUMBER,
        decompress=dsslic.decompress,
        libraries=(hevc.pyav,),
        takes_weights=True,
        takes_mask=True,
    ),
    cpdic.NAME: Codec(
        lambda job: cpdic.compress(job.pixels, job.max_bytes, job.weights),
        number=cpdic.NUMBER,
        decompress=lambda container, weights, _: cpdic.decompress(container, weights),
        takes_weights=True,
    ),
    "jpeg": Codec(lambda job: ordinary.jpeg(job.pixels, job.max_bytes), ".jpg"),
    "jpeg2000": Codec(lambda job: ordinary.jpeg2000(job.pixels, job.max_bytes), ".jp2"),
    "webp": Codec(lambda job: ordinary.webp(job.pixels, job.max_bytes), ".webp"),
    "avif": Codec(lambda job: ordinary.avif(job.pixels, job.max_bytes), ".avif"),
}
_MAX_SIDE = 16_383  # WebP's, the least of the codecs' limits


def compress_within_budget(codec: str, job: Job) -> bytes:
    if max(job.pixels.shape) > _MAX_SIDE:
        raise CodecError(f"a side of the image is over the limit of {_MAX_SIDE:,} pixels; crop it to the eye")
    if len(data := CODECS[codec].compress(job)) > job.max_bytes:
        raise CodecError(
            f"{codec} cannot make this image smaller than {len(data):,} bytes; {job.max_bytes:,} were allowed"
        )
    return data


def decode_container(data: bytes, weights: WeightsPath | None = None, preview: bool = False) -> Pixels:
    container = Container.from_bytes(data)
    for codec in CODECS.values():
        if codec.decompress and codec.number == container.codec:
            return codec.decompress(container, weights, preview)
    raise CodecError(f"the file has codec {container.codec}, which needs a newer iriskit")
