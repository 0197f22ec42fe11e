"""Reading videos and multi-page TIFF files, one frame at a time."""

import io
import os
import re
from collections.abc import Iterator
from contextvars import ContextVar
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory

import cv2
from PIL import ExifTags, Image

from iriskit.formats import raster, tiff
from iriskit.support.arrays import Pixels
from iriskit.support.errors import ImageError
from iriskit.support.files import first_bytes

SUFFIXES = (".avi", ".m4v", ".mkv", ".mov", ".mp4", ".webm")
# The pixels of all frames together. A caller that takes files from strangers can lower it for its own thread.
burst_limit = ContextVar("burst_limit", default=10**12)

# FFmpeg also opens playlists, which name other files and hosts. Only these containers ever reach it.
_VIDEO = re.compile(rb"\0.{3}ftyp(?!avi[fs]|he[iv]|m[is]f1)|RIFF.{4}AVI |\x1a\x45\xdf\xa3", re.DOTALL)
_PREVIEW_OR_MASK = 0b101  # bits of a TIFF page's NewSubfileType
_LEAST_COST = 100_000  # pixels; a tiny frame takes time too

File = bytes | str | os.PathLike[str]


def is_video(start: bytes) -> bool:
    return bool(_VIDEO.match(start))


def is_burst(file: File) -> bool:
    start = file if isinstance(file, bytes) else first_bytes(file, 16)
    if not start.startswith(tiff.MAGICS):
        return is_video(start)
    try:
        with raster.reading(), _open_tiff(file) as picture:
            pages = _pages(picture)
            return next(pages, None) is not None and next(pages, None) is not None
    except ImageError:  # reading it as a still will say why, or succeed
        return False


def frames_of(file: File) -> Iterator[Pixels]:
    start, spent = file if isinstance(file, bytes) else first_bytes(file, 16), 0
    for frame in _video_frames(file) if is_video(start) else _tiff_frames(file):
        if (spent := spent + max(frame.size, _LEAST_COST)) > burst_limit.get():
            raise ImageError(f"the frames are over the limit of {burst_limit.get():,} pixels in all; send fewer")
        yield frame


def _open_tiff(file: File) -> Image.Image:
    return Image.open(io.BytesIO(file) if isinstance(file, bytes) else Path(file), formats=["TIFF"])


def _pages(picture: Image.Image) -> Iterator[tiff.Page]:
    """Move to each page in turn."""
    for number in count():
        try:
            picture.seek(number)
        except EOFError:
            return
        if not (tags := getattr(picture, "tag_v2", {})).get(ExifTags.Base.NewSubfileType, 0) & _PREVIEW_OR_MASK:
            yield tiff.Page(tags)


def _tiff_frames(file: File) -> Iterator[Pixels]:
    with raster.reading(), _open_tiff(file) as picture:
        for page in _pages(picture):
            raster.check_size(page.pixels)
            page.check_layout()
            if page.beyond_pillow:
                raise ImageError("the pages of a burst cannot be deep colour; save them as grey")
            yield raster.grey(raster.decode(picture))


def _video_frames(file: File) -> Iterator[Pixels]:
    if isinstance(file, bytes):  # OpenCV reads only from a name
        with TemporaryDirectory() as folder:
            (path := Path(folder, "video")).write_bytes(file)
            yield from _video_frames(path)
        return
    video = cv2.VideoCapture(str(Path(file).absolute()), cv2.CAP_FFMPEG)
    try:
        raster.check_size(int(video.get(cv2.CAP_PROP_FRAME_WIDTH) * video.get(cv2.CAP_PROP_FRAME_HEIGHT)))
        frames = captured_frames(video)
        if (first := next(frames, None)) is None:
            raise ImageError("the video is damaged, empty, or in a codec that OpenCV cannot read")
        yield first
        yield from frames
    finally:
        video.release()


def captured_frames(source: cv2.VideoCapture) -> Iterator[Pixels]:
    """Yield a video's or a camera's frames until it ends."""
    while (read := source.read())[0]:
        yield raster.grey(read[1][..., ::-1] if read[1].ndim == 3 else read[1])
