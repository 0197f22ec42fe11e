"""The `gallery` verbs."""

from dataclasses import asdict
from datetime import timedelta
from pathlib import Path
from typing import Annotated

import typer

import iriskit
from iriskit.api.names import DEFAULT_ENCODER, DEFAULT_SEGMENTER
from iriskit.cli.common import (
    ENCODER_NAMES,
    OWN_ENCODERS,
    AsJson,
    GalleryName,
    NewEncoder,
    NoImages,
    Overwrite,
    Scheduler,
    SegmenterName,
    Workers,
    command_group,
    complain,
    exit_on,
    print_json,
    print_table,
    printable,
)
from iriskit.core.impostors import DEFAULT_FPIR

app = command_group("Look after a gallery.")


@app.command("list")
def list_subjects(gallery: GalleryName, as_json: AsJson = False) -> None:
    """List the subjects, with the number of their captures."""
    with iriskit.Gallery(gallery, create=False) as people:
        subjects = people.subjects()
    if as_json:
        print_json([vars(subject) for subject in subjects])
    else:
        print_table([("Subject", "Left", "Right", "Unlabelled"), *(list(vars(s).values()) for s in subjects)])


@app.command()
def remove(
    subjects: Annotated[list[str], typer.Argument(help="Their names.")],
    gallery: GalleryName,
    scheduler: Scheduler = None,
    as_json: AsJson = False,
) -> None:
    """Erase subjects: their names, templates and images."""
    from iriskit.support.parallel import keeping_errors

    with iriskit.Gallery(gallery, create=False, scheduler=scheduler) as people:
        errors = {name: keeping_errors(people.remove)(name) for name in dict.fromkeys(subjects)}
    removed = [name for name, error in errors.items() if not error]
    if as_json:
        print_json({"removed": removed})
    else:
        print(*(printable(f"removed {name}") + "\n" for name in removed), sep="", end="")
    exit_on([error for error in errors.values() if error])


@app.command()
def duplicates(
    gallery: GalleryName,
    fpir: Annotated[float, typer.Option(help="The chance of any false pair in the whole list.")] = DEFAULT_FPIR,
    turned: Annotated[bool, typer.Option("--turned", help="Also find mirrored and turned eyes; far slower.")] = False,
    workers: Workers = None,
    scheduler: Scheduler = None,
    as_json: AsJson = False,
) -> None:
    """Find the people who are enrolled under two names."""
    with iriskit.Gallery(gallery, create=False, scheduler=scheduler, workers=workers) as people:
        expected = timedelta(seconds=round(people.duplicates_seconds(turned=turned)))
        complain(f"comparing all pairs of {people.load():,} templates; expected time {expected}")
        pairs = people.duplicates(fpir, turned=turned)
    if as_json:
        print_json([asdict(pair) for pair in pairs])
    elif pairs:
        print_table([("First", "Second", "Distance"), *((p.first, p.second, f"{p.distance:.3f}") for p in pairs)])
    else:
        print("no duplicates")


@app.command()
def export(
    out: Annotated[Path, typer.Argument(help="The file to write: NAME.jsonl.")],
    gallery: GalleryName,
    overwrite: Overwrite = False,
) -> None:
    """Write the encoder, names, templates and images to one file."""
    with iriskit.Gallery(gallery, create=False) as people:
        people.export(out, overwrite=overwrite)
    print(printable(f"wrote {out}"))


@app.command("import")
def import_templates(
    source: Annotated[
        Path, typer.Argument(exists=True, help="A .jsonl file, or a manifest or folder of .irt or open-iris files.")
    ],
    gallery: GalleryName,
    encoder: NewEncoder = None,
    no_images: NoImages = False,
    as_json: AsJson = False,
) -> None:
    """Add ready templates, all or none, without checking for duplicates."""
    with iriskit.Gallery(gallery, encoder=encoder, keep_images=False if no_images else None) as people:
        added, subjects = people.import_templates(source), len(people)
    if as_json:
        print_json({"added": added, "subjects": subjects})
    else:
        print(f"imported {added:,} templates; the gallery has {subjects:,} subjects")
    complain("the duplicate check was skipped; run 'iriskit gallery duplicates'")


@app.command()
def upgrade(
    gallery: GalleryName,
    encoder: Annotated[
        str | None,
        typer.Option(help=f"{ENCODER_NAMES}, {OWN_ENCODERS}.  [default: {DEFAULT_ENCODER}; a calibration is kept]"),
    ] = None,
    allow_loss: Annotated[
        bool, typer.Option("--allow-loss", help="Erase the captures that cannot be encoded again.")
    ] = False,
    recode: Annotated[
        bool, typer.Option("--recode", help="Encode again even with the same encoder, to set turned eyes upright.")
    ] = False,
    segmenter: SegmenterName = DEFAULT_SEGMENTER,
    workers: Workers = None,
    scheduler: Scheduler = None,
    as_json: AsJson = False,
) -> None:
    """Move to another encoder or calibration, from the kept images. If a capture would be lost, nothing changes."""
    with iriskit.Gallery(gallery, create=False, segmenter=segmenter, scheduler=scheduler, workers=workers) as people:
        erased, scheme = people.upgrade(encoder, allow_loss=allow_loss, recode=recode), people.encoder.scheme
    if as_json:
        print_json({"encoder": scheme.identity, "erased": erased})
    else:
        print(*(printable(f"erased {line}") for line in erased), f"the gallery's encoder is {scheme}", sep="\n")
