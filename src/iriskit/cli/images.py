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
    Workers,
    complain,
    print_json,
)
from iriskit.core.impostors import DEFAULT_FMR

if TYPE_CHECKING:
    from iriskit.cli.batch import Input, Row


def segment(
    images: Images,
    out: Annotated[Path, typer.Option("--out", "-o", help="The folder for masks and overlays.")] = Path("segmented"),
    strips: Annotated[bool, typer.Option("--strips", help="Also write the unwrapped iris and its mask.")] = False,
    segmenter: SegmenterName = DEFAULT_SEGMENTER,
    device: Device = "cpu",
    workers: Workers = None,
    overwrite: Overwrite = False,
    as_json: AsJson = False,
) -> None:
    """Write each image's masks, and an overlay that shows them."""
    from iriskit.api.images import png_bytes
    from iriskit.api.segmenters import load_segmenter
    from iriskit.api.unwrapping import segment_and_unwrap
    from iriskit.cli.batch import attempt_all, finish, inputs_apart_from_results
    from iriskit.cli.outputs import guard
    from iriskit.core.pictures import overlay
    from iriskit.core.segmentation import CLASSES
    from iriskit.support.errors import prefix_errors
    from iriskit.support.files import write_files

    run, masks = load_segmenter(segmenter, device), (*CLASSES, "usable")
    endings = {name: f".{name}.png" for name in (*masks, "overlay", *(("strip", "strip-mask") if strips else ()))}
    inputs = inputs_apart_from_results(images, out, list(endings.values()), overwrite)
    targets = {item: {name: item.output(out, ending) for name, ending in endings.items()} for item in inputs}
    guard((path for paths in targets.values() for path in paths.values()), (item.path for item in inputs), [segmenter])

    def work(item: "Input") -> "Row":
        image = iriskit.read_image(item.path)
        with prefix_errors(item.path):
            found = run(image)
        pictures = {name: getattr(found, name) for name in masks} | {"overlay": overlay(image, found)}
        if strips:
            _, strip = segment_and_unwrap(image, found)
            pictures |= {"strip": strip.pixels.round().astype("uint8"), "strip-mask": strip.usable > 0.5}
        files = {targets[item][name]: png_bytes(pixels) for name, pixels in pictures.items()}
        write_files(files, private=True, overwrite=overwrite)
        boundaries = {
            "pupil_boundary": asdict(found.pupil_boundary),
            "iris_boundary": asdict(found.iris_boundary),
        }
        written = {name.replace("-", "_"): path for name, path in targets[item].items() if name not in masks}
        return {**written, "confidence": found.confidence, **boundaries}

    rows = attempt_all(work, inputs, workers, "Segmenting")
    finish(rows, as_json, "{path} -> {overlay} (confidence {confidence:.2f})")


def encode(
    images: Images,
    out: Annotated[
        Path, typer.Option("--out", "-o", help="The folder for templates, or NAME.irt for one image.")
    ] = Path("templates"),
    encoder: EncoderName = DEFAULT_ENCODER,
    segmenter: SegmenterName = DEFAULT_SEGMENTER,
    device: Device = "cpu",
    workers: Workers = None,
    scheduler: Scheduler = None,
    overwrite: Overwrite = False,
    as_json: AsJson = False,
) -> None:
    """Write each image's template."""
    from iriskit.api.segmenters import load_segmenter
    from iriskit.cli.batch import find_inputs, finish, output_files, row_of
    from iriskit.core.template import SUFFIX
    from iriskit.support.files import write_file
    from iriskit.support.parallel import keeping_errors
    from iriskit.support.pools import open_pool, stream

    inputs, loaded_encoder = find_inputs(images), iriskit.load_encoder(encoder, device)
    # Fail now, not once for every image.
    loaded_encoder.require_images()
    load_segmenter(segmenter, device)
    targets = output_files(inputs, out, SUFFIX, (encoder, segmenter))

    @keeping_errors
    def save(done: "tuple[Input, iriskit.Template | iriskit.IrisError]") -> "Row":
        item, template = done
        if isinstance(template, iriskit.IrisError):
            raise template
        write_file(targets[item], template.to_bytes(), private=True, overwrite=overwrite)
        return {"template": targets[item], "encoder": template.encoder}

    work = partial(iriskit.encode, encoder=loaded_encoder, segmenter=segmenter, device=device)
    with closing(open_pool(scheduler, workers)) as pool:
        templates = stream(pool, work, [item.path for item in inputs], "Encoding")
        rows = [row_of(done[0].path, save(done)) for done in zip(inputs, templates, strict=True)]
    finish(rows, as_json, "{path} -> {template}")


def compare(
    eyes: Annotated[
        list[Path],
        typer.Argument(metavar="A B", help="Two images or templates; or four, for two people: LEFT RIGHT LEFT RIGHT."),
    ],
    fmr: FalseMatchRate = DEFAULT_FMR,
    encoder: MatchingEncoder = None,
    segmenter: SegmenterName = DEFAULT_SEGMENTER,
    device: Device = "cpu",
    as_json: AsJson = False,
) -> None:
    """Decide whether two eyes are the same. Exits 0 for a match and 1 for none."""
    if len(eyes) not in (2, 4):
        raise iriskit.IrisError(f"compare takes two files, or four for both eyes of two people; got {len(eyes)}")
    result: iriskit.Comparison | iriskit.PersonComparison
    if len(eyes) == 2:
        result = iriskit.compare(eyes[0], eyes[1], fmr, encoder=encoder, segmenter=segmenter, device=device)
        text = verdict(result)
    else:
        result = iriskit.compare_both_eyes(eyes[:2], eyes[2:], fmr, encoder=encoder, segmenter=segmenter, device=device)
        text = f"{_decision(result)}\nleft: {verdict(result.left)}\nright: {verdict(result.right)}"
    if as_json:
        print_json(asdict(result))
    else:
        print(text)
    raise typer.Exit(0 if result.match else EXIT_NO_MATCH)


def fuse(
    captures: Annotated[list[Path], typer.Argument(help="Images or templates of one eye, or a folder or manifest.")],
    out: Annotated[Path, typer.Option("--out", "-o", help="The template to write: NAME.irt.")],
    encoder: MatchingEncoder = None,
    segmenter: SegmenterName = DEFAULT_SEGMENTER,
    device: Device = "cpu",
    overwrite: Overwrite = False,
    as_json: AsJson = False,
) -> None:
    """Make one better template from several captures of an eye."""
    from iriskit.api.pipeline import as_templates
    from iriskit.cli.batch import find_inputs
    from iriskit.cli.outputs import guard
    from iriskit.core.template import SUFFIX
    from iriskit.matching.fusion import fuse_templates
    from iriskit.support.files import write_file

    if out.suffix != SUFFIX:
        raise iriskit.IrisError(f"{out}: name the template NAME{SUFFIX}")
    paths = [item.path for item in find_inputs(captures)]
    guard([out], paths, (encoder, segmenter))
    fusion = fuse_templates(as_templates(paths, encoder, segmenter, device))
    write_file(out, fusion.template.to_bytes(), private=True, overwrite=overwrite)
    dropped = [paths[position] for position in fusion.dropped]
    for path in dropped:
        complain(f"dropped {path}: it does not match the other captures")
    if as_json:
        print_json({"template": out, "fused": len(paths) - len(dropped), "dropped": dropped})
    else:
        print(f"fused {len(paths) - len(dropped)} captures into {out}")


def verdict(result: "iriskit.Comparison") -> str:
    return f"{_decision(result)}, distance {result.distance:.3f}, rotation {result.rotation:+.1f} degrees"


def _decision(result: "iriskit.Comparison | iriskit.PersonComparison") -> str:
    # Far past what any data set can measure, the exact figure would only mislead.
    chance = "under 1e-12" if result.fmr < 1e-12 else f"{result.fmr:.2g}"
    return f"{'match' if result.match else 'no match'}: false match rate {chance}"
