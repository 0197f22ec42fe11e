"""The `train` verbs."""

from pathlib import Path
from typing import Annotated

import typer

from iriskit.cli.common import DataSets, Device, command_group, print_json, training

app = command_group("Train a segmenter or an encoder on your own images.")

Minutes = Annotated[float, typer.Option(min=0.001, help="Time to train for.")]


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
) -> None:
    """Train a segmentation network on images with masks. Run it again to resume."""
    if any(side < 64 or side % 32 for side in frame):
        raise typer.BadParameter("each side must be a multiple of 32, from 64 up", param_hint="--frame")
    with training("train"):
        from iriskit.datasets import load_captures
        from iriskit.training.segmenter.train import train_segmenter

        data_sets = [load_captures(source) for source in data]
        print_json(
            train_segmenter(
                data_sets, out, arch=arch, minutes=minutes, device=device, teacher=teacher, width=width, frame=frame
            )
        )
