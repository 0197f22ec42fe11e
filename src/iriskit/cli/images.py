"""The verbs that work on eye images: `segment`, `encode`, `compare` and `fuse`."""

from contextlib import closing
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import iriskit
from iriskit.api.names import DEFAULT_ENCODER, DEFAULT_SEGMENTER
from iriskit.cli.common import (
    EXIT_NO_MATCH,
    AsJson,
    Device,
    EncoderName,
    FalseMatchRate,
    Images,
    MatchingEncoder,
    Overwrite,
    Scheduler,
    SegmenterName,
    Side,
    Workers,
    complain,
    print_json,
    side_named,
)
from iriskit.core.impostors import DEFAULT_FMR

if TYPE_CHECKING:
    from iriskit.cli.batch import Input, Row


def segment(
    images: Images,
    out: Annotated[Path, typer.Option("--out", "-o", help="The folder for masks and overlays.")] = Path("segmented"),
    strips: Annotated[bool, typer.Option("--strips", help="Also write the unwrapped iris and its mask.")] = False,
    eye: Side = None,
    segmenter: SegmenterName = DEFAULT_SEGMENTER,
    device: Device = "cpu",
    workers: Workers = None,
    overwrite: Overwrite = False,
    as_json: AsJson = False,
) -> None:
    """Write each image's masks, and an overlay that shows them."""
    from iriskit.api.eyes import eyes_to_use, side_names
    from iriskit.api.images import png_bytes
    from iriskit.api.segmenters import load_segmenter
    from iriskit.api.unwrapping import segment_and_unwrap
    from iriskit.cli.batch import attempt_all, finish, inputs_apart_from_results
    from iriskit.cli.outputs import guard
    from iriskit.core.pictures import overlay
    from iriskit.core.segmentation import CLASSES
    from iriskit.support.files import write_files

    load_segmenter(segmenter, device)  # fail now, not once for every image
    side, masks = side_named(eye), (*CLASSES, "usable")
    endings = {name: f".{name}.png" for name in (*masks, "overlay", *(("strip", "strip-mask") if strips else ()))}
    inputs = inputs_apart_from_results(images, out, list(endings.values()), overwrite)
    targets = {item: {name: item.output(out, ending) for name, ending in endings.items()} for item in inputs}
    guard((path for paths in targets.values() for path in paths.values()), (item.path for item in inputs), [segmenter])

    def work(item: "Input") -> list["Row"]:
        eyes, rows = eyes_to_use(item.path, segmenter, side, device), []
        files: dict[Path, bytes] = {}
        for name, image in zip(side_names(eyes), eyes, strict=True):
            found, strip = segment_and_unwrap(image.pixels, segmenter, device, image.segmentation)
            pictures = {kind: getattr(found, kind) for kind in masks} | {"overlay": overlay(image.pixels, found)}
            if strips:
                pictures |= {"strip": strip.pixels.round().astype("uint8"), "strip-mask": strip.usable > 0.5}
            own = targets[item]
            if len(eyes) > 1:
                own = {kind: item.output(out, f".{name}{ending}") for kind, ending in endings.items()}
                guard(own.values(), (each.path for each in inputs))
            files |= {own[kind]: png_bytes(pixels) for kind, pixels in pictures.items()}
            written = {kind.replace("-", "_"): path for kind, path in own.items() if kind not in masks}
            boundaries = {"pupil_boundary": asdict(found.pupil_boundary), "iris_boundary": asdict(found.iris_boundary)}
            rows.append(
                {**({"eye": name} if len(eyes) > 1 else {}), **written, "confidence": found.confidence, **boundaries}
            )
        write_files(files, private=True, overwrite=overwrite)
        return rows

    rows = attempt_all(work, inputs, workers, "Segmenting")
    finish(rows, as_json, "{path} -> {overlay} (confidence {confidence:.2f})")


def encode(
    images: Images,
    out: Annotated[
        Path, typer.Option("--out", "-o", help="The folder for templates, or NAME.irt for one image.")
    ] = Path("templates"),
    eye: Side = None,
    encoder: EncoderName = DEFAULT_ENCODER,
    segmenter: SegmenterName = DEFAULT_SEGMENTER,
    device: Device = "cpu",
    workers: Workers = None,
    scheduler: Scheduler = None,
    overwrite: Overwrite = False,
    as_json: AsJson = False,
) -> None:
    """Write each image's template."""
    from iriskit.api.pipeline import encode_eyes
    from iriskit.api.segmenters import load_segmenter
    from iriskit.cli.batch import by_side, find_inputs, finish, output_files, rows_of
    from iriskit.core.template import SUFFIX
    from iriskit.support.files import write_files
    from iriskit.support.parallel import keeping_errors
    from iriskit.support.pools import open_pool, stream

    inputs, loaded_encoder = find_inputs(images), iriskit.load_encoder(encoder, device)
    # Fail now, not once for every image.
    loaded_encoder.require_images()
    load_segmenter(segmenter, device)
    targets = output_files(inputs, out, SUFFIX, (encoder, segmenter))

    @keeping_errors
    def save(done: "tuple[Input, dict[str, iriskit.Template] | iriskit.IrisError]") -> list["Row"]:
        item, templates = done
        if isinstance(templates, iriskit.IrisError):
            raise templates
        named = by_side(targets[item], SUFFIX, templates, inputs)
        write_files(
            {path: template.to_bytes() for path, (_, template) in named.items()}, private=True, overwrite=overwrite
        )
        return [{**row, "template": path, "encoder": template.encoder} for path, (row, template) in named.items()]

    work = partial(encode_eyes, encoder=loaded_encoder, segmenter=segmenter, device=device, eye=side_named(eye))
    with closing(open_pool(scheduler, workers)) as pool:
        templates = stream(pool, work, [item.path for item in inputs], "Encoding")
        rows = [row for done in zip(inputs, templates, strict=True) for row in rows_of(done[0].path, save(done))]
    finish(rows, as_json, "{path} -> {template}")


def compare(
    eyes: Annotated[
        list[Path],
        typer.Argument(metavar="A B", help="Two images or templates; or four, for two people: LEFT RIGHT LEFT RIGHT."),
    ],
    fmr: FalseMatchRate = DEFAULT_FMR,
    eye: Side = None,
    encoder: MatchingEncoder = None,
    segmenter: SegmenterName = DEFAULT_SEGMENTER,
    device: Device = "cpu",
    as_json: AsJson = False,
) -> None:
    """Decide whether two eyes are the same, or two people's eyes. Exits 0 for a match and 1 for none."""
    from iriskit.api.pipeline import eyes_to_compare

    if len(eyes) not in (2, 4) or (eye and len(eyes) == 4):
        raise iriskit.IrisError(f"compare takes two files, or four for both eyes of two people; got {len(eyes)}")
    a, b = (
        eyes_to_compare(eyes[0], eyes[1], side_named(eye), segmenter, device)
        if len(eyes) == 2
        else ([*eyes[:2]], [*eyes[2:]])
    )
    result: iriskit.Comparison | iriskit.PersonComparison
    if len(a) == 1:
        result = iriskit.compare(a[0], b[0], fmr, encoder=encoder, segmenter=segmenter, device=device)
    else:
        result = iriskit.compare_both_eyes(a, b, fmr, encoder=encoder, segmenter=segmenter, device=device)
    if as_json:
        print_json(asdict(result))
    else:
        print(verdict(result))
    raise typer.Exit(0 if result.match else EXIT_NO_MATCH)


def fuse(
    captures: Annotated[list[Path], typer.Argument(help="Images or templates of one eye, or a folder or manifest.")],
    out: Annotated[Path, typer.Option("--out", "-o", help="The template to write: NAME.irt.")],
    eye: Side = None,
    encoder: MatchingEncoder = None,
    segmenter: SegmenterName = DEFAULT_SEGMENTER,
    device: Device = "cpu",
    overwrite: Overwrite = False,
    as_json: AsJson = False,
) -> None:
    """Make one better template from several captures of an eye."""
    from iriskit.api.eyes import eyes_to_use
    from iriskit.api.pipeline import CaptureLike, as_templates, stored_template
    from iriskit.cli.batch import find_inputs
    from iriskit.cli.outputs import guard
    from iriskit.core.template import SUFFIX
    from iriskit.matching.fusion import fuse_templates
    from iriskit.support.files import write_file

    if out.suffix != SUFFIX:
        raise iriskit.IrisError(f"{out}: name the template NAME{SUFFIX}")
    paths = [item.path for item in find_inputs(captures)]
    guard([out], paths, (encoder, segmenter))
    given: list[CaptureLike] = []
    for path in paths:
        if len(own := [path] if stored_template(path) else eyes_to_use(path, segmenter, side_named(eye), device)) > 1:
            raise iriskit.MultipleEyesError(f"{path}: it holds two eyes; say which to fuse with --eye")
        given += own
    fusion = fuse_templates(as_templates(given, encoder, segmenter, device))
    write_file(out, fusion.template.to_bytes(), private=True, overwrite=overwrite)
    dropped = [paths[position] for position in fusion.dropped]
    for path in dropped:
        complain(f"dropped {path}: it does not match the other captures")
    if as_json:
        print_json({"template": out, "fused": len(paths) - len(dropped), "dropped": dropped})
    else:
        print(f"fused {len(paths) - len(dropped)} captures into {out}")


def verdict(result: "iriskit.Comparison | iriskit.PersonComparison") -> str:
    if isinstance(result, iriskit.PersonComparison):
        return f"{_decision(result)}\nleft: {verdict(result.left)}\nright: {verdict(result.right)}"
    return f"{_decision(result)}, distance {result.distance:.3f}, rotation {result.rotation:+.1f} degrees"


def _decision(result: "iriskit.Comparison | iriskit.PersonComparison") -> str:
    # Far past what any data set can measure, the exact figure would only mislead.
    chance = "under 1e-12" if result.fmr < 1e-12 else f"{result.fmr:.2g}"
    return f"{'match' if result.match else 'no match'}: false match rate {chance}"
