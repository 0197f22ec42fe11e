"""The verbs `compress`, `decompress` and `record`."""

from collections.abc import Callable, Sequence
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import iriskit
from iriskit.api.names import DEFAULT_CODEC, DEFAULT_RECORD_CODEC, DEFAULT_RECORD_KIND, DEFAULT_SEGMENTER
from iriskit.cli.common import AsJson, Images, Overwrite, SegmenterName, Side, Weights, Workers, parse_time, side_named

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
    eye: Side = None,
    segmenter: SegmenterName = DEFAULT_SEGMENTER,
    weights: Weights = None,
    workers: Workers = None,
    overwrite: Overwrite = False,
    as_json: AsJson = False,
) -> None:
    """Compress images to a byte budget. The iris codec keeps only what identifies the eye."""
    from iriskit.api.compression import check_codec_options, compress_eyes
    from iriskit.compression.codecs import CODECS

    check_codec_options(codec, max_bytes, bpp, weights)
    side = side_named(eye)
    _convert(
        lambda path: compress_eyes(path, side, max_bytes, codec, bpp=bpp, segmenter=segmenter, weights=weights),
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
    eye: Side = None,
    weights: Weights = None,
    preview: Annotated[bool, typer.Option("--preview", help="Leave out dsslic's residual layer.")] = False,
    workers: Workers = None,
    overwrite: Overwrite = False,
    as_json: AsJson = False,
) -> None:
    """Write compressed images, or the images in records, as PNG."""
    from iriskit.api.eyes import for_each_eye, whole_images
    from iriskit.api.images import png_bytes
    from iriskit.formats import container
    from iriskit.support.files import starts_with

    def pictures(path: Path) -> dict[str, bytes]:
        if starts_with(path, container.MAGIC):
            return {"": png_bytes(iriskit.decompress(path, weights=weights, preview=preview))}
        return for_each_eye(lambda image: png_bytes(image.pixels), whole_images(path, side_named(eye)))

    _convert(pictures, images, out, ".png", (weights,), overwrite, workers, as_json)


def record(
    images: Images,
    out: Out = Path("records"),
    eye: Annotated[str | None, typer.Option(help="left or right.  [default: a record's own label]")] = None,
    captured_at: Annotated[
        datetime | None,
        typer.Option(parser=parse_time, metavar="TIME", help="When the images were taken: 2026-03-01T14:30+01:00."),
    ] = None,
    kind: Annotated[str, typer.Option(help="uncropped, vga, cropped or masked.")] = DEFAULT_RECORD_KIND,
    codec: Annotated[str, typer.Option(help="jpeg2000 or png.")] = DEFAULT_RECORD_CODEC,
    max_bytes: Annotated[int | None, typer.Option(min=1, help="The most for each record.  [default: lossless]")] = None,
    cbeff: Annotated[bool, typer.Option("--cbeff", help="Wrap each file's records in one CBEFF XML file.")] = False,
    segmenter: SegmenterName = DEFAULT_SEGMENTER,
    workers: Workers = None,
    overwrite: Overwrite = False,
    as_json: AsJson = False,
) -> None:
    """Write each image as an ISO/IEC 19794-6:2011 record."""
    from iriskit.api.eyes import eyes_to_use, for_each_eye
    from iriskit.api.records import check_record_options

    check_record_options(kind, codec)
    side = side_named(eye)

    def write(image: "iriskit.EyeImage") -> bytes:
        return iriskit.write_record(
            image, side, kind=kind, codec=codec, max_bytes=max_bytes, segmenter=segmenter, captured_at=captured_at
        )

    def records(path: Path) -> dict[str, bytes]:
        written = for_each_eye(write, eyes_to_use(path, segmenter, side))
        return {"": iriskit.write_cbeff(written.values())} if cbeff else written

    _convert(records, images, out, ".xml" if cbeff else ".iso", (segmenter,), overwrite, workers, as_json)


def _convert(
    convert: Callable[[Path], dict[str, bytes]],
    images: list[Path],
    out: Path,
    suffix: str,
    models: Sequence[str | Path | None],
    overwrite: bool,
    workers: int | None,
    as_json: bool,
) -> None:
    from iriskit.cli.batch import attempt_all, by_side, finish, inputs_apart_from_results, output_files
    from iriskit.support.files import write_files

    inputs = inputs_apart_from_results(images, out, [suffix], overwrite)
    targets = output_files(inputs, out, suffix, models)

    def work(item: "Input") -> list["Row"]:
        named = by_side(targets[item], suffix, convert(item.path), inputs)
        write_files({path: data for path, (_, data) in named.items()}, private=True, overwrite=overwrite)
        return [{**row, "file": path, "bytes": len(data)} for path, (row, data) in named.items()]

    finish(attempt_all(work, inputs, workers, "Converting"), as_json, "{path} -> {file} ({bytes} bytes)")
