"""The verbs that put a name to an eye: `enroll`, `verify` and `identify`."""

import os
from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

import iriskit
from iriskit.api.names import DEFAULT_DETECTOR, DEFAULT_SEGMENTER
from iriskit.cli.common import (
    EXIT_NO_MATCH,
    AllowAttack,
    AsJson,
    DetectorName,
    FalseMatchRate,
    GalleryFunction,
    NewEncoder,
    NoImages,
    Scheduler,
    SegmenterName,
    Side,
    Workers,
    complain,
    print_json,
    printable,
    side_named,
)
from iriskit.cli.galleries import GalleryName, KeyFile, open_gallery, parse_attributes
from iriskit.cli.images import verdict
from iriskit.core.impostors import DEFAULT_FMR, DEFAULT_FPIR

if TYPE_CHECKING:
    from iriskit.api.listing import ListedFile

BothEyes = Annotated[bool, typer.Option("--both-eyes", help="The two files are one person's left and right eye.")]


def enroll(
    captures: Annotated[
        list[Path], typer.Argument(help="With --subject, images, bursts or templates. Without, manifests or folders.")
    ],
    gallery: GalleryName,
    subject: Annotated[str | None, typer.Option("--subject", "-s", help="The person's name or ID.")] = None,
    eye: Side = None,
    both: BothEyes = False,
    attribute: Annotated[
        list[str] | None, typer.Option("--attribute", "-a", metavar="NAME=VALUE", help="With --subject; may repeat.")
    ] = None,
    attribute_column: Annotated[
        list[str] | None, typer.Option(metavar="COLUMN", help="Keep a manifest's column as an attribute; may repeat.")
    ] = None,
    allow_poor: Annotated[bool, typer.Option("--allow-poor", help="Accept a capture of low quality.")] = False,
    allow_duplicate: Annotated[
        bool, typer.Option("--allow-duplicate", help="Accept an eye that is enrolled under another name.")
    ] = False,
    allow_mismatch: Annotated[
        bool, typer.Option("--allow-mismatch", help="Accept an eye that does not match the subject's.")
    ] = False,
    allow_attack: AllowAttack = False,
    encoder: NewEncoder = None,
    no_images: NoImages = False,
    segmenter: SegmenterName = DEFAULT_SEGMENTER,
    detector: DetectorName = DEFAULT_DETECTOR,
    key_file: KeyFile = None,
    workers: Workers = None,
    scheduler: Scheduler = None,
    as_json: AsJson = False,
) -> None:
    """Add people to a gallery, each whole or not at all. It is made if it is not there. Run it again to resume."""
    from iriskit.cli.batch import finish, row_of

    unreadable: dict[Path, iriskit.IrisError] = {}
    if subject is None:
        if attribute or both:
            raise iriskit.IrisError("--attribute and --both-eyes are for one person; give --subject")
        files = _listed(captures, unreadable.__setitem__)
        listed = [(file.subject, file.path, file.eye or side_named(eye)) for file in files]
        attributes = _attributes_in(files, attribute_column or [])
    else:
        if attribute_column:
            raise iriskit.IrisError("--attribute-column is for a manifest; with --subject, give --attribute")
        listed, attributes = (
            _of_subject(captures, subject, side_named(eye), both),
            {subject: parse_attributes(attribute)},
        )
    keep_images = False if no_images else None
    models: dict[str, Any] = {"encoder": encoder, "segmenter": segmenter, "detector": detector}
    with open_gallery(
        gallery,
        key_file,
        True,
        keep_images=keep_images,
        scheduler=scheduler,
        workers=workers,
        cache=len(listed) > 1,
        **models,
    ) as people:
        results = people.enroll_all(
            listed,
            attributes=attributes,
            allow_poor=allow_poor,
            allow_duplicate=allow_duplicate,
            allow_mismatch=allow_mismatch,
            allow_attack=allow_attack,
        )
    rows = [
        row_of(path, result if isinstance(result, iriskit.IrisError) else asdict(result))
        for (_, path, _), result in zip(listed, results, strict=True)
    ]
    rows += [row_of(path, error) for path, error in unreadable.items()]
    for name in dict.fromkeys(row["subject"] for row in rows if row.get("new_eye")):
        complain(f"note: {name} was enrolled before, and now has a new eye")
    if not as_json:
        added = [row.get("added") for row in rows]
        print(f"{added.count(True):,} enrolled, {added.count(False):,} there already, {added.count(None):,} refused")
    finish(rows, as_json, None)


def verify(
    probes: Annotated[list[Path], typer.Argument(metavar="PROBE", help="An image, burst or template; or LEFT RIGHT.")],
    gallery: GalleryName,
    subject: Annotated[str, typer.Option("--subject", "-s", help="Who the probe claims to be.")],
    eye: Side = None,
    both: BothEyes = False,
    fmr: FalseMatchRate = DEFAULT_FMR,
    allow_attack: AllowAttack = False,
    encoder: GalleryFunction = None,
    segmenter: SegmenterName = DEFAULT_SEGMENTER,
    detector: DetectorName = DEFAULT_DETECTOR,
    key_file: KeyFile = None,
    as_json: AsJson = False,
) -> None:
    """Decide whether one eye, or two, are a subject's. Exits 0 for a match, 1 for none, and 2 if too poor to tell."""
    if len(probes) > 2 or (both and len(probes) != 2):
        raise iriskit.IrisError(f"verify takes one file, or a person's two eyes; got {len(probes)}")
    with open_gallery(gallery, key_file, encoder=encoder, segmenter=segmenter, detector=detector) as people:
        result = people.verify(subject, [*probes], side_named(eye), fmr, allow_attack=allow_attack)
    if as_json:
        print_json(asdict(result))
    else:
        print(verdict(result))
    raise typer.Exit(0 if result.match else EXIT_NO_MATCH)


def identify(
    probes: Annotated[list[Path], typer.Argument(help="Images, bursts or templates, or folders or manifests of them.")],
    gallery: GalleryName,
    both: BothEyes = False,
    fpir: Annotated[float, typer.Option(help="The chance that a stranger matches anyone.")] = DEFAULT_FPIR,
    fast: Annotated[bool, typer.Option("--fast", help="Add a coarse first pass. It pays from 10 probes.")] = False,
    allow_attack: AllowAttack = False,
    encoder: GalleryFunction = None,
    segmenter: SegmenterName = DEFAULT_SEGMENTER,
    detector: DetectorName = DEFAULT_DETECTOR,
    key_file: KeyFile = None,
    workers: Workers = None,
    scheduler: Scheduler = None,
    as_json: AsJson = False,
) -> None:
    """Find who each probe is. Exits 0 if all are found, 1 if any is a stranger, and 2 if any is too poor to tell."""
    from iriskit.api.image_formats import IMAGE_SUFFIXES
    from iriskit.api.listing import is_manifest
    from iriskit.api.pipeline import TEMPLATE_SUFFIXES
    from iriskit.cli.batch import find_inputs, finish, row_of
    from iriskit.core.template import SUFFIX

    many = (len(probes) > 1 and not both) or probes[0].is_dir() or is_manifest(probes[0])
    models: dict[str, Any] = {"encoder": encoder, "segmenter": segmenter, "detector": detector}
    with open_gallery(gallery, key_file, scheduler=scheduler, workers=workers, cache=many, **models) as people:
        suffixes = IMAGE_SUFFIXES | {SUFFIX} if people.encoder.takes_images else TEMPLATE_SUFFIXES
        paths = [item.path for item in find_inputs(probes, suffixes=suffixes)]
        if both and len(paths) != 2:
            raise iriskit.IrisError(f"--both-eyes takes two different files; got {len(paths)}")
        asked: list[Any] = [paths] if both else paths
        results = people.identify_all(asked, fpir, fast, allow_attack=allow_attack)
    rows = []
    for path, found in zip(paths, results, strict=False):
        if isinstance(found, iriskit.IrisError):
            rows.append(row_of(path, found))
            continue
        rows.append(row_of(path, {"candidates": [asdict(candidate) for candidate in found]}))
        if not as_json:
            for line in [f"{c.subject} (distance {c.distance:.3f})" for c in found] or ["no match"]:
                print(printable(f"{path}: {line}"))
    finish(rows, as_json, None)
    raise typer.Exit(0 if all(results) else EXIT_NO_MATCH)


def _of_subject(sources: list[Path], subject: str, side: str | None, both: bool) -> list[tuple[str, Path, str | None]]:
    from iriskit.api.image_formats import IMAGE_SUFFIXES
    from iriskit.api.listing import is_manifest
    from iriskit.cli.batch import find_inputs
    from iriskit.core.template import SUFFIX
    from iriskit.formats.layouts import eye_in

    if manifests := [source for source in sources if is_manifest(source)]:
        raise iriskit.IrisError(f"{manifests[0]}: a manifest names its own subjects; leave --subject out")
    paths = [item.path for item in find_inputs(sources, suffixes=IMAGE_SUFFIXES | {SUFFIX})]
    if not both:
        return [(subject, path, side or eye_in(path)) for path in paths]
    if len(paths) != 2 or side:
        raise iriskit.IrisError("--both-eyes takes two different files, the left eye's first, and no --eye")
    return [(subject, paths[0], "left"), (subject, paths[1], "right")]


def _listed(sources: list[Path], on_unreadable: Callable[[Path, iriskit.IrisError], None]) -> list["ListedFile"]:
    from iriskit.api.folders import is_wanted
    from iriskit.api.image_formats import IMAGE_SUFFIXES
    from iriskit.api.listing import list_files
    from iriskit.api.pipeline import TEMPLATE_SUFFIXES
    from iriskit.core.template import SUFFIX

    if bare := [
        path for path in sources if os.access(path, os.R_OK) and is_wanted(path, IMAGE_SUFFIXES | TEMPLATE_SUFFIXES)
    ]:
        raise iriskit.IrisError(f"{bare[0]}: say whose eye it is with --subject")
    return list_files(*sources, suffixes=IMAGE_SUFFIXES | {SUFFIX}, need_eyes=False, on_unreadable=on_unreadable)


def _attributes_in(files: list["ListedFile"], columns: list[str]) -> dict[str, dict[str, str]]:
    attributes: dict[str, dict[str, str]] = {}
    for column in columns:
        filled = [(file.subject, value) for file in files if (value := file.cells.get(column.lower()))]
        if not filled:
            raise iriskit.IrisError(f"no manifest has anything in a column named {column}")
        for subject, value in filled:
            if attributes.setdefault(subject, {}).setdefault(column, value) != value:
                raise iriskit.IrisError(
                    f"{subject} has two values of {column}; if they are two people, give each a name"
                )
    return attributes
