"""The `capture` verb."""

import sys
import time
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import iriskit
from iriskit.api.names import DEFAULT_SEGMENTER
from iriskit.cli.common import AsJson, Overwrite, SegmenterName

if TYPE_CHECKING:
    from iriskit.support.arrays import Pixels


def capture(
    source: Annotated[str, typer.Argument(help="A camera's number, or a video or burst in its place.")] = "0",
    out: Annotated[Path, typer.Option("--out", "-o", help="The folder for the best frames.")] = Path("captured"),
    count: Annotated[int, typer.Option(min=1, max=100, help="Frames to keep of each eye.")] = 1,
    good_enough: Annotated[float, typer.Option(min=0, max=100, help="Stop once all have this score.")] = 70,
    seconds: Annotated[float, typer.Option(min=0.1, help="The longest to watch a camera.")] = 30,
    segmenter: SegmenterName = DEFAULT_SEGMENTER,
    overwrite: Overwrite = False,
    as_json: AsJson = False,
) -> None:
    """Watch a camera with live advice, and keep the best frames of each eye."""
    from iriskit.api.images import png_bytes
    from iriskit.cli.batch import finish
    from iriskit.cli.outputs import guard, require_free
    from iriskit.support.files import write_files

    is_camera = source.isdecimal() and not Path(source).exists()
    names = {side: [out / _name(side, n, count) for n in range(count)] for side in ("left", "right", None)}
    guard(possible := [path for paths in names.values() for path in paths], [Path(source)], [segmenter])
    for path in possible if is_camera else ():  # now, and not after the person has gone
        require_free(path, overwrite)
    frames = _camera_frames(int(source), seconds) if is_camera else Path(source)
    best = iriskit.best_captures(frames, count, good_enough=good_enough, on_frame=_Adviser(), segmenter=segmenter)
    files = {names[eye.eye].pop(0): eye for eye in best}
    write_files({path: png_bytes(eye.pixels) for path, eye in files.items()}, private=True, overwrite=overwrite)
    rows = [
        {"file": path, "eye": eye.eye, "frame": eye.frame, "score": eye.quality.score, "advice": eye.quality.advice}
        for path, eye in files.items()
        if eye.quality
    ]
    finish(rows, as_json, "{file} (frame {frame}, quality {score:.0f})")


def _name(side: str | None, place: int, count: int) -> str:
    return f"{side or 'eye'}{f'-{place + 1}' if count > 1 else ''}.png"


class _Adviser:
    """Writes a line on stderr whenever the advice changes."""

    def __init__(self) -> None:
        self._last = ""

    def __call__(self, eyes: list["iriskit.EyeImage"]) -> None:
        advice = ((eye.eye, eye.quality.advice[0] if eye.quality and eye.quality.advice else "good") for eye in eyes)
        if (line := "; ".join(f"{side}: {text}" if side else text for side, text in advice)) != self._last:
            print(line, file=sys.stderr)
            self._last = line


def _camera_frames(number: int, seconds: float) -> Iterator["Pixels"]:
    import cv2

    from iriskit.formats.frames import captured_frames

    camera, deadline = cv2.VideoCapture(number), time.monotonic() + seconds
    try:
        if not camera.isOpened():
            raise iriskit.ImageError(f"camera {number} cannot be opened: it is not there, or is in use")
        for frame in captured_frames(camera):
            yield frame
            if time.monotonic() > deadline:
                return
    finally:
        camera.release()
