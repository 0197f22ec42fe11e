"""The verbs `compress`, `decompress` and `record`."""

from collections.abc import Callable, Sequence
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import iriskit
from iriskit.api.names import DEFAULT_CODEC, DEFAULT_RECORD_CODEC, DEFAULT_RECORD_KIND, DEFAULT_SEGMENTER
from iriskit.cli.common import AsJson, Images, Overwrite, SegmenterName, Weights, Workers

if TYPE_CHECKING:
    from iriskit.cli.batch import Input, Row

Out = Annotated[Path, typer.Option("--out", "-o", help="A folder, or for one image a file name.")]


def compress(
    images: Images,
    out: Out = Path("compressed"),
    max_bytes: Annotated[int | None, typer.Option(help="The most for each file.  [default: 2000]")] = None,
    bpp: Annotated[float | None, typer.Option(help="The budget in bits per pixel instead.")] = None,
    codec: Annotated[
        str, typer.Option(help="iris, jpeg, jpeg2000, webp, avif, hevc, dsslic or cpdic.")
    ] = DEFAULT_CODEC,
    segmenter: SegmenterName = DEFAULT_SEGMENTER,
    weights: Weights = None,
    workers: Workers = None,
    overwrite: Overwrite = False,
    as_json: AsJson = False,
) -> None:
    """Compress images to a byte budget. The iris codec keeps only what identifies the eye."""
    from iriskit.api.compression import check_codec_options
    from iriskit.compression.codecs import CODECS

    check_codec_options(codec, max_bytes, bpp, weights)
    _convert(
        lambda path: iriskit.compress(path, max_bytes, codec, bpp=bpp, segmenter=segmenter, weights=weights),
        images,
        out,
        CODECS[codec].suffix,
        (segmenter, weights),
        overwrite,
        workers,
        as_json,
    )


def decompress(
    images: Images,
    out: Out = Path("decompressed"),
    weights: Weights = None,
    preview: Annotated[bool, typer.Option("--preview", help="Leave out dsslic's residual layer.")] = False,
    workers: Workers = None,
    overwrite: Overwrite = False,
    as_json: AsJson = False,
) -> None:
    """Write compressed images, or the images in ISO records, as PNG."""
    from iriskit.api.images import png_bytes

    _convert(
        lambda path: png_bytes(iriskit.decompress(path, weights=weights, preview=preview)),
        images,
        out,
        ".png",
        (weights,),
        overwrite,
        workers,
        as_json,
    )


def _moment(text: str) -> datetime:
    try:
        return datetime.fromisoformat(text)
    except ValueError as cause:
        raise typer.BadParameter(f"{text!r} is not an ISO 8601 time, such as 2026-03-01T14:30+01:00") from cause


def record(
    images: Images,
    out: Out = Path("records"),
    eye: Annotated[str | None, typer.Option(help="left or right.  [default: a record's own label]")] = None,
    captured_at: Annotated[
        datetime | None,
        typer.Option(parser=_moment, metavar="TIME", help="When the images were taken: 2026-03-01T14:30+01:00."),
    ] = None,
    kind: Annotated[str, typer.Option(help="uncropped, vga, cropped or masked.")] = DEFAULT_RECORD_KIND,
    codec: Annotated[str, typer.Option(help="jpeg2000 or png.")] = DEFAULT_RECORD_CODEC,
    max_bytes: Annotated[int | None, typer.Option(min=1, help="The most for each record.  [default: lossless]")] = None,
    segmenter: SegmenterName = DEFAULT_SEGMENTER,
    workers: Workers = None,
    overwrite: Overwrite = False,
    as_json: AsJson = False,
) -> None:
    """Write each image as an ISO/IEC 19794-6:2011 record."""
    from iriskit.api.records import check_record_options
    from iriskit.formats.layouts import eye_named

    check_record_options(kind, codec)
    side = eye_named(eye) if eye else None
    _convert(
        lambda path: iriskit.write_record(
            path, side, kind=kind, codec=codec, max_bytes=max_bytes, segmenter=segmenter, captured_at=captured_at
        ),
        images,
        out,
        ".iso",
        (segmenter,),
        overwrite,
        workers,
        as_json,
    )


def _convert(
    convert: Callable[[Path], bytes],
    images: list[Path],
    out: Path,
    suffix: str,
    models: Sequence[str | Path | None],
    overwrite: bool,
    workers: int | None,
    as_json: bool,
) -> None:
    from iriskit.cli.batch import attempt_all, finish, inputs_apart_from_results, output_files
    from iriskit.support.files import write_file

    inputs = inputs_apart_from_results(images, out, [suffix], overwrite)
    targets = output_files(inputs, out, suffix, models)

    def work(item: "Input") -> "Row":
        write_file(targets[item], data := convert(item.path), private=True, overwrite=overwrite)
        return {"file": targets[item], "bytes": len(data)}

    finish(attempt_all(work, inputs, workers, "Converting"), as_json, "{path} -> {file} ({bytes} bytes)")
