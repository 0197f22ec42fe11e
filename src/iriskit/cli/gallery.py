"""The `gallery` verbs for looking people up and correcting them."""

from dataclasses import asdict
from datetime import timedelta
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from iriskit.cli.common import (
    AsJson,
    Overwrite,
    Scheduler,
    Side,
    Workers,
    command_group,
    complain,
    exit_on,
    print_json,
    print_table,
    printable,
    side_named,
)
from iriskit.cli.galleries import CaptureId, GalleryName, KeyFile, SubjectName, open_gallery, parse_attributes
from iriskit.core.impostors import DEFAULT_FPIR

if TYPE_CHECKING:
    from iriskit.gallery.results import Duplicate, Subject

app = command_group("Look after a gallery.")


@app.command("list")
def list_subjects(
    gallery: GalleryName,
    search: Annotated[str | None, typer.Option(help="Only those with these words in a name or attribute.")] = None,
    key_file: KeyFile = None,
    as_json: AsJson = False,
) -> None:
    """List the subjects, with the number of their captures."""
    with open_gallery(gallery, key_file) as people:
        subjects = people.subjects(search=search)
    if as_json:
        print_json([vars(subject) for subject in subjects])
    else:
        rows = ((s.name, s.left, s.right, s.unlabelled, _attributes(s)) for s in subjects)
        print_table([("Subject", "Left", "Right", "Unlabelled", "Attributes"), *rows])


@app.command()
def show(subject: SubjectName, gallery: GalleryName, key_file: KeyFile = None, as_json: AsJson = False) -> None:
    """Show one person's attributes and captures."""
    with open_gallery(gallery, key_file) as people:
        found, captures = people.subject(subject), people.captures(subject)
    if as_json:
        print_json({**vars(found), "captures": [asdict(capture) for capture in captures]})
        return
    print(printable(f"{found.name}  {_attributes(found)}".rstrip()))
    rows = (
        (c.id, c.eye or "", f"{c.time:%Y-%m-%d %H:%M}" if c.time else "", c.quality or "", c.enrolled_by or "")
        for c in captures
    )
    print_table([("Capture", "Eye", "Enrolled (UTC)", "Quality", "By"), *rows])


@app.command()
def image(
    capture: CaptureId,
    gallery: GalleryName,
    out: Annotated[Path, typer.Option("--out", "-o", help="The PNG file to write.")],
    key_file: KeyFile = None,
    overwrite: Overwrite = False,
) -> None:
    """Write a capture's kept image."""
    from iriskit.api.images import png_bytes
    from iriskit.cli.outputs import guard
    from iriskit.support.files import write_file

    guard([out], [key_file] if key_file else [])
    with open_gallery(gallery, key_file) as people:
        write_file(out, png_bytes(people.image(capture)), private=True, overwrite=overwrite)


@app.command("set")
def set_attributes(
    subject: SubjectName,
    attributes: Annotated[list[str], typer.Argument(metavar="NAME=VALUE...", help="An empty value erases one.")],
    gallery: GalleryName,
    key_file: KeyFile = None,
) -> None:
    """Change some of a person's attributes."""
    changes = {name: value or None for name, value in parse_attributes(attributes).items()}
    with open_gallery(gallery, key_file) as people:
        people.set_attributes(subject, changes)


@app.command()
def rename(
    subject: SubjectName,
    new: Annotated[str, typer.Argument(help="Their new name or ID.")],
    gallery: GalleryName,
    key_file: KeyFile = None,
) -> None:
    """Change a person's name or ID."""
    with open_gallery(gallery, key_file) as people:
        people.rename(subject, new)


@app.command()
def merge(
    subject: SubjectName,
    into: Annotated[str, typer.Option(help="The subject who stays.")],
    gallery: GalleryName,
    allow_mismatch: Annotated[
        bool, typer.Option("--allow-mismatch", help="Merge even if their eyes contradict each other.")
    ] = False,
    key_file: KeyFile = None,
) -> None:
    """Make two subjects one."""
    with open_gallery(gallery, key_file) as people:
        for name, value in people.merge(subject, into, allow_mismatch=allow_mismatch).items():
            complain(f"note: dropped {name}={value}, as {into} has another")


@app.command()
def remove(
    subjects: Annotated[list[str], typer.Argument(help="Their names.")],
    gallery: GalleryName,
    eye: Side = None,
    key_file: KeyFile = None,
    scheduler: Scheduler = None,
    as_json: AsJson = False,
) -> None:
    """Erase subjects: their names, attributes, templates and images. With --eye, only that eye's captures."""
    from iriskit.support.parallel import keeping_errors

    side = side_named(eye)
    with open_gallery(gallery, key_file, scheduler=scheduler) as people:
        erase = keeping_errors(partial(people.remove, eye=side))
        errors = {name: erase(name) for name in dict.fromkeys(subjects)}
    removed = [name for name, error in errors.items() if not error]
    if as_json:
        print_json({"removed": removed})
    else:
        what = f"the {side} eye of " if side else ""
        print(*(printable(f"removed {what}{name}") + "\n" for name in removed), sep="", end="")
    exit_on([error for error in errors.values() if error])


@app.command()
def remove_capture(
    capture: CaptureId, gallery: GalleryName, key_file: KeyFile = None, scheduler: Scheduler = None
) -> None:
    """Erase one capture. A subject goes with their last."""
    with open_gallery(gallery, key_file, scheduler=scheduler) as people:
        people.remove_capture(capture)


@app.command()
def duplicates(
    gallery: GalleryName,
    fpir: Annotated[float, typer.Option(help="The chance of any false pair in the whole list.")] = DEFAULT_FPIR,
    fast: Annotated[bool, typer.Option("--fast", help="Compare only what a coarse pass leaves.")] = False,
    turned: Annotated[bool, typer.Option("--turned", help="Also find mirrored and turned eyes; far slower.")] = False,
    checkpoint: Annotated[
        Path | None, typer.Option(help="A file for the progress. With it, a later run does only what is left or new.")
    ] = None,
    key_file: KeyFile = None,
    workers: Workers = None,
    scheduler: Scheduler = None,
    as_json: AsJson = False,
) -> None:
    """Find the people who are enrolled under two names."""
    with open_gallery(gallery, key_file, scheduler=scheduler, workers=workers) as people:
        expected = timedelta(seconds=round(people.duplicates_seconds(fast, turned=turned)))
        complain(f"comparing all pairs of {people.load():,} templates; expected time {expected} from the start")
        pairs = people.duplicates(fpir, fast, turned=turned, checkpoint=checkpoint)
    if as_json:
        print_json([asdict(pair) for pair in pairs])
    else:
        print_duplicates(pairs)


@app.command()
def distinct(
    subject: SubjectName,
    other: Annotated[str, typer.Argument(help="Another subject, or the name that was refused as their duplicate.")],
    gallery: GalleryName,
    key_file: KeyFile = None,
) -> None:
    """Record that two subjects are not the same person, so that no duplicate check raises them again."""
    with open_gallery(gallery, key_file) as people:
        people.mark_distinct(subject, other)


def print_duplicates(pairs: list["Duplicate"]) -> None:
    if not pairs:
        print("no duplicates")
        return
    rows = (
        (
            p.first,
            p.second,
            f"{p.distance:.3f}",
            f"{p.first_eye or '?'}, {p.second_eye or '?'}",
            f"{p.first_capture or 'new'}, {p.second_capture or 'new'}",
        )
        for p in pairs
    )
    print_table([("First", "Second", "Distance", "Eyes", "Captures"), *rows])


def _attributes(subject: "Subject") -> str:
    return "; ".join(f"{name}={value}" for name, value in subject.attributes.items())
