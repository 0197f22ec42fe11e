"""The verbs that fit models: `train` and `calibrate`."""

from pathlib import Path
from typing import Annotated

import typer

from iriskit.api.names import DEFAULT_DETECTOR, DEFAULT_ENCODER, DEFAULT_SEGMENTER
from iriskit.cli.common import (
    AsJson,
    AttackData,
    DataSets,
    Device,
    EncoderName,
    Overwrite,
    SegmenterName,
    Workers,
    command_group,
    complain,
    long_run,
    print_json,
    print_table,
)
from iriskit.cli.outputs import data_files, guard, require_free
from iriskit.support.files import write_file, write_files

app = command_group(
    "Train a segmenter, an encoder, a quality predictor, an attack detector or a codec on your own images."
)

Minutes = Annotated[float, typer.Option(min=0.001, help="Time to train for.")]
StartSegmenter = Annotated[
    str | None, typer.Option(help=f"As elsewhere.  [default: open from an open start, or {DEFAULT_SEGMENTER}]")
]
EncoderFile = Annotated[Path, typer.Option(help="The encoder file to write, such as camera.json.")]


@app.command()
def segmenter(
    data: DataSets,
    out: Annotated[Path, typer.Option(help="A folder for compact; an .onnx file for the others.")],
    arch: Annotated[str, typer.Option(help="compact, unet++, fcn or segnet.")] = "compact",
    minutes: Minutes = 30,
    teacher: Annotated[
        Path | None, typer.Option(help="A compact segmenter's folder; it labels what the masks do not.")
    ] = None,
    width: Annotated[int, typer.Option(min=1, max=8, help="Channel multiplier for compact.")] = 1,
    frame: Annotated[
        tuple[int, int], typer.Option(help="Input height and width of the others, in multiples of 32.")
    ] = (256, 320),
    device: Device = "cpu",
    overwrite: Overwrite = False,
) -> None:
    """Train a segmentation network on images with masks. Run it again to resume."""
    if any(side < 64 or side % 32 for side in frame):
        raise typer.BadParameter("each side must be a multiple of 32, from 64 up", param_hint="--frame")
    with long_run("train"):
        from iriskit.datasets.captures import load_captures
        from iriskit.training.segmenter.train import segmenter_files, train_segmenter

        data_sets = [load_captures(source) for source in data]
        guard(segmenter_files(out, arch), data_files(data, *data_sets), [teacher])
        print_json(
            train_segmenter(
                data_sets,
                out,
                arch=arch,
                minutes=minutes,
                device=device,
                teacher=teacher,
                width=width,
                frame=frame,
                overwrite=overwrite,
            )
        )


@app.command()
def encoder(
    data: DataSets,
    out: EncoderFile,
    start: Annotated[str | None, typer.Option(help="Fine-tune this encoder: learned, open, or a file.")] = None,
    rendered: Annotated[int, typer.Option(min=0, help="Begin on this many rendered eyes.")] = 0,
    minutes: Minutes = 30,
    segmenter: StartSegmenter = None,
    device: Device = "cpu",
    overwrite: Overwrite = False,
) -> None:
    """Train or fine-tune a learned iris code, and calibrate it. Run it again to resume."""
    with long_run("train"):
        from iriskit.datasets.captures import load_captures
        from iriskit.training.encoder.train import train_encoder

        data_sets = [load_captures(source) for source in data]
        guard([out], data_files(data, *data_sets), (start, segmenter))
        trained = train_encoder(
            data_sets,
            out,
            start=start,
            rendered=rendered,
            minutes=minutes,
            segmenter=segmenter,
            device=device,
            overwrite=overwrite,
        )
    print_json({"encoder": str(trained.scheme), "file": out, **trained.notes})


@app.command()
def ordinal(
    data: DataSets,
    out: EncoderFile,
    units: Annotated[int, typer.Option(help="The most units to select, of 256 bits each.")] = 32,
    segmenter: SegmenterName = DEFAULT_SEGMENTER,
    overwrite: Overwrite = False,
) -> None:
    """Select ordinal features for your camera, and calibrate them. A picture of them is written beside OUT."""
    with long_run("ordinal"):
        from iriskit.api.images import png_bytes
        from iriskit.datasets.captures import load_captures
        from iriskit.training.ordinal import train_ordinal, units_picture

        data_sets, picture = [load_captures(source) for source in data], out.parent / f"{out.stem}-units.png"
        guard([out, picture], data_files(data, *data_sets), [segmenter])
        for path in (out, picture):
            require_free(path, overwrite)
        trained = train_ordinal(data_sets, units=units, segmenter=segmenter)
    chosen = trained.parameters["units"]
    write_files({out: trained.to_bytes(), picture: png_bytes(units_picture(chosen))}, durable=True, overwrite=overwrite)
    print_json(
        {
            "encoder": str(trained.scheme),
            "file": out,
            "picture": picture,
            "units": len(chosen),
            **trained.notes,
        }
    )


@app.command()
def quality(
    data: DataSets,
    out: Annotated[Path, typer.Option(help="The .onnx file to write.")],
    backbone: Annotated[str, typer.Option(help="compact, or the paper's mobilenet.")] = "compact",
    encoder: EncoderName = DEFAULT_ENCODER,
    segmenter: SegmenterName = DEFAULT_SEGMENTER,
    minutes: Minutes = 30,
    device: Device = "cpu",
    overwrite: Overwrite = False,
) -> None:
    """Train a quality predictor for an encoder. Run it again to resume."""
    with long_run("train"):
        from iriskit.datasets.captures import load_captures
        from iriskit.training.quality.train import train_quality

        captures = load_captures(*data)
        guard([out], data_files(data, captures), [encoder, segmenter])
        print_json(
            train_quality(
                captures,
                out,
                backbone=backbone,
                encoder=encoder,
                segmenter=segmenter,
                minutes=minutes,
                device=device,
                overwrite=overwrite,
            )
        )


@app.command()
def attacks(
    data: AttackData,
    out: Annotated[Path, typer.Option(help="The .onnx file to write.")],
    start: Annotated[
        str, typer.Option(help="The detector to fine-tune: compact, open or a file; or none.")
    ] = DEFAULT_DETECTOR,
    eyes: Annotated[int, typer.Option(min=1, help="Honest images to draw, and simulate attacks on.")] = 2000,
    minutes: Minutes = 10,
    segmenter: StartSegmenter = None,
    device: Device = "cpu",
    overwrite: Overwrite = False,
) -> None:
    """Fit the attack detector to your camera, and to any real attacks that you have. Run it again to resume."""
    with long_run("train"):
        from iriskit.datasets.presentations import load_presentations
        from iriskit.training.attacks.train import train_on_presentations

        listed = load_presentations(*data)
        guard([out], [*data, *(each.path for each in listed)], [start, segmenter])
        origin = None if start == "none" else start
        print_json(
            train_on_presentations(
                listed,
                out,
                start=origin,
                eyes=eyes,
                minutes=minutes,
                segmenter=segmenter,
                device=device,
                overwrite=overwrite,
            )
        )


@app.command()
def codec(
    data: DataSets,
    out: Annotated[Path, typer.Option(help="The .npz file to write.")],
    arch: Annotated[str, typer.Option(help="dsslic or cpdic.")],
    width: Annotated[
        int | None, typer.Option(min=8, max=256, help="Channels. Published: 64 and 128.  [default: 48 and 64]")
    ] = None,
    bpp: Annotated[float, typer.Option(min=0.01, help="The middle of the rates that cpdic is to serve.")] = 0.3,
    minutes: Minutes = 30,
    device: Device = "cpu",
    overwrite: Overwrite = False,
) -> None:
    """Train one of the published learned codecs. Run it again to resume."""
    with long_run("train"):
        from iriskit.datasets.captures import load_captures
        from iriskit.training.codec.train import train_codec

        captures = load_captures(*data)
        guard([out], data_files(data, captures))
        print_json(
            train_codec(
                captures, out, arch=arch, width=width, bpp=bpp, minutes=minutes, device=device, overwrite=overwrite
            )
        )


@app.command("open")
def open_set(
    out: Annotated[Path, typer.Option(help="The folder to fill. Name it in IRISKIT_MODELS to use the result.")],
    calibrate_on: Annotated[
        list[Path] | None, typer.Option(help="Take the thresholds from this data set; repeat for each camera.")
    ] = None,
    effort: Annotated[float, typer.Option(min=0.0001, help="Scales the eyes and the time; 1 is about an hour.")] = 1,
    device: Device = "cpu",
) -> None:
    """Train every network from rendered eyes alone, with no data. Run it again to resume."""
    with long_run("train"):
        from iriskit.datasets.captures import load_captures
        from iriskit.training.open_set import train_open

        data_sets = [load_captures(source) for source in calibrate_on or ()]
        print_json(train_open(out, data_sets, effort=effort, device=device))
    if not data_sets:
        complain("the thresholds come from rendered eyes and are too hopeful; run 'iriskit calibrate' on real ones")


def calibrate(
    data: DataSets,
    out: EncoderFile,
    encoder: EncoderName = DEFAULT_ENCODER,
    segmenter: SegmenterName = DEFAULT_SEGMENTER,
    device: Device = "cpu",
    workers: Workers = None,
    overwrite: Overwrite = False,
    as_json: AsJson = False,
) -> None:
    """Refit an encoder's false match rates for your camera. Name the result wherever an encoder is named."""
    from iriskit.datasets.captures import load_captures
    from iriskit.evaluation import recognition

    data_sets = [load_captures(source) for source in data]
    guard([out], data_files(data, *data_sets), (encoder, segmenter))
    require_free(out, overwrite, b"{")
    result = recognition.calibrate(data_sets, encoder, segmenter=segmenter, device=device, workers=workers)
    write_file(out, result.to_bytes(), durable=True, overwrite=overwrite)
    model = result.scheme.impostors
    thresholds = {f"{rate:.0e}": round(model.threshold(rate), 4) for rate in (1e-3, 1e-4, 1e-6, 1e-9)}
    if as_json:
        print_json({"encoder": str(result.scheme), "file": out, "pairs": model.pairs, "thresholds": thresholds})
    else:
        print_table([("False match rate", "Threshold"), *thresholds.items()])
        print(f"Fitted on {model.pairs:,} pairs; rates under {10 / model.pairs:.0e} are extrapolated.")
