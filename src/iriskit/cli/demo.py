"""The verbs that need no data: `demo` and `synth`."""

from pathlib import Path
from typing import Annotated

import typer

import iriskit
from iriskit.cli.common import Overwrite, Workers
from iriskit.cli.images import verdict


def demo(
    out: Annotated[Path, typer.Option("--out", "-o", help="The picture to write.")] = Path("iriskit-demo.png"),
    overwrite: Overwrite = False,
) -> None:
    """Match three rendered eyes, and save a picture of the stages."""
    import numpy as np

    from iriskit.api.images import write_png
    from iriskit.api.unwrapping import segment_and_unwrap
    from iriskit.cli.outputs import guard
    from iriskit.core.pictures import stages

    guard([out], ())
    templates, panels = [], []
    for title, identity, capture in (("Eye A", 2, 0), ("Eye A again", 2, 1), ("Eye B", 7, 0)):
        image = iriskit.render_eye(identity, capture).image
        found, strip = segment_and_unwrap(image)
        templates.append(iriskit.load_encoder()(strip))
        if len(templates) > 1:
            result = iriskit.compare(templates[0], templates[-1])
            print(f"Eye A against {title[0].lower() + title[1:]}: {verdict(result)}")
            title += f": {'match' if result else 'no match'}, distance {result.distance:.2f}"
        panels.append(stages(image, found, strip, templates[-1], title))
    write_png(out, np.hstack(panels), overwrite=overwrite)
    print(f"Saved the stages (segmentation, unwrapped iris, code) to {out}")


def synth(
    out: Annotated[Path, typer.Argument(help="The folder to fill.")],
    subjects: Annotated[int, typer.Option(min=1, max=100_000, help="People, each with two eyes.")] = 5,
    captures: Annotated[int, typer.Option(min=1, max=1000, help="Images of each eye.")] = 3,
    seed: Annotated[int, typer.Option(min=0, help="The same seed gives the same eyes.")] = 0,
    width: Annotated[int, typer.Option(min=200, max=4096)] = 640,
    height: Annotated[int, typer.Option(min=200, max=4096)] = 480,
    workers: Workers = None,
    overwrite: Overwrite = False,
) -> None:
    """Render a data set of synthetic eyes, with exact labels and a manifest."""
    from iriskit.datasets.rendered import write_data_set

    print(
        write_data_set(out, subjects, captures, seed=seed, size=(width, height), workers=workers, overwrite=overwrite)
    )
