"""One HEVC intra frame, 4:0:0. This is what BPG holds, and stands in for it."""

from fractions import Fraction
from typing import Any

import numpy as np

from iriskit.compression.budget import best_that_fits
from iriskit.formats.container import Container
from iriskit.support.arrays import Pixels
from iriskit.support.errors import CodecError

NUMBER = 1  # in the container
STEPS = range(52)
STEPS_A_HALVING = 6.5  # of a file's size
_LEAST_SIDE = 64  # x265 needs one whole coding tree unit


def compress(pixels: Pixels, max_bytes: int) -> bytes:
    def file(step: int) -> bytes:
        return Container(NUMBER, 0, pixels.shape, intra_frame(pixels, step)).to_bytes()

    return best_that_fits(file, STEPS, max_bytes, STEPS_A_HALVING)


def intra_frame(pixels: Pixels, step: int) -> bytes:
    """Return the raw stream at a quantisation parameter from 0 to 51."""
    av = pyav()
    padded = np.pad(pixels, [(0, max(_LEAST_SIDE - side, 0)) for side in pixels.shape], mode="edge")
    encoder = av.CodecContext.create("libx265", "w")
    encoder.height, encoder.width = padded.shape
    encoder.pix_fmt, encoder.time_base = "gray", Fraction(1)
    # Without info=0, x265 writes two kilobytes about itself into every file.
    encoder.options = {"x265-params": f"qp={step}:ipratio=1:info=0:log-level=none", "tune": "psnr"}
    try:
        packets = encoder.encode(av.VideoFrame.from_ndarray(padded, "gray")) + encoder.encode(None)
    except av.FFmpegError as cause:
        raise CodecError(f"hevc cannot hold an image of {pixels.shape[1]}x{len(pixels)}") from cause
    return b"".join(map(bytes, packets))


def decode_frame(stream: bytes, shape: tuple[int, int]) -> Pixels:
    av, (height, width) = pyav(), shape
    coded = max(height, _LEAST_SIDE), max(width, _LEAST_SIDE)
    decoder = av.CodecContext.create("hevc", "r")
    decoder.options = {"max_pixels": str((coded[0] + 64) * (coded[1] + 128)), "err_detect": "explode"}
    try:
        frames = decoder.decode(av.Packet(stream)) + decoder.decode(None)
    except av.FFmpegError as cause:
        raise CodecError("the HEVC stream is damaged") from cause
    if [(frame.height, frame.width, frame.format.name) for frame in frames] != [(*coded, "gray")]:
        raise CodecError("the HEVC stream does not hold the image that its header describes")
    return np.array(frames[0].to_ndarray()[:height, :width])


def pyav() -> Any:
    try:
        import av
    except ModuleNotFoundError as cause:
        raise CodecError("hevc needs PyAV; install iriskit with its [codecs] extra") from cause
    return av
