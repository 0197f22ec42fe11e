"""The verbs that put a name to an eye: `enroll`, `verify` and `identify`."""

import os
from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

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
    GalleryName,
    NewEncoder,
    NoImages,
    Scheduler,
    SegmenterName,
    Side,
    Workers,
    print_json,
    printable,
)
from iriskit.cli.images import verdict
from iriskit.core.impostors import DEFAULT_FMR, DEFAULT_FPIR


def enroll(
    captures: Annotated[
        list[Path], typer.Argument(help="With --subject, images or templates. Without, manifests or folders.")
    ],
    gallery: GalleryName,
    subject: Annotated[str | None, typer.Option("--subject", "-s", help="The person's name.")] = None,
    eye: Side = None,
    allow_poor: Annotated[bool, typer.Option("--allow-poor", help="Accept a capture of low quality.")] = False,
    allow_duplicate: Annotated[
        bool, typer.Option("--allow-duplicate", help="Accept an eye that is enrolled under another name.")
    ] = False,
    allow_mismatch: Annotated[
        bool, typer.Option("--allow-mismatch", help="Accept an eye that does not match the subject's.")
    ] = False,
    encoder: NewEncoder = None,
    no_images: NoImages = False,
    segmenter: SegmenterName = DEFAULT_SEGMENTER,
    detector: DetectorName = DEFAULT_DETECTOR,
    allow_attack: AllowAttack = False,
    workers: Workers = None,
    scheduler: Scheduler = None,
    as_json: AsJson = False,
) -> None:
    """Add captures to a gallery, which is made if it is not there. Run it again to resume."""
    from iriskit.cli.batch import finish, row_of

    unreadable: dict[Path, iriskit.IrisError] = {}
    listed = _labelled(captures, subject, eye, unreadable.__setitem__)
    keep_images = False if no_images else None
    with iriskit.Gallery(
        gallery,
        encoder=encoder,
        keep_images=keep_images,
        segmenter=segmenter,
        detector=detector,
        scheduler=scheduler,
        workers=workers,
        cache=len(listed) > 1,
    ) as people:
        results = people.enroll_all(
            listed,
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
    if not as_json:
        added = [row.get("added") for row in rows]
        print(f"{added.count(True):,} enrolled, {added.count(False):,} there already, {added.count(None):,} refused")
    finish(rows, as_json, None)


def verify(
    probe: Annotated[Path, typer.Argument(help="An image or template.")],
    gallery: GalleryName,
    subject: Annotated[str, typer.Option("--subject", "-s", help="Who the probe claims to be.")],
    eye: Side = None,
    fmr: FalseMatchRate = DEFAULT_FMR,
    encoder: GalleryFunction = None,
    segmenter: SegmenterName = DEFAULT_SEGMENTER,
    detector: DetectorName = DEFAULT_DETECTOR,
    allow_attack: AllowAttack = False,
    as_json: AsJson = False,
) -> None:
    """Decide whether an eye is an enrolled subject's. Exits 0 for a match and 1 for none."""
    from iriskit.formats.layouts import eye_named

    with iriskit.Gallery(gallery, create=False, encoder=encoder, segmenter=segmenter, detector=detector) as people:
        result = people.verify(subject, probe, eye and eye_named(eye), fmr, allow_attack=allow_attack)
    if as_json:
        print_json(asdict(result))
    else:
        print(verdict(result))
    raise typer.Exit(0 if result.match else EXIT_NO_MATCH)


def identify(
    probes: Annotated[list[Path], typer.Argument(help="Images or templates, or folders or manifests of them.")],
    gallery: GalleryName,
    both: Annotated[bool, typer.Option("--both-eyes", help="The two files are one person's two eyes.")] = False,
    fpir: Annotated[float, typer.Option(help="The chance that a stranger matches anyone.")] = DEFAULT_FPIR,
    fast: Annotated[bool, typer.Option("--fast", help="Add a coarse first pass. It pays from 50 probes.")] = False,
    encoder: GalleryFunction = None,
    segmenter: SegmenterName = DEFAULT_SEGMENTER,
    detector: DetectorName = DEFAULT_DETECTOR,
    allow_attack: AllowAttack = False,
    workers: Workers = None,
    scheduler: Scheduler = None,
    as_json: AsJson = False,
) -> None:
    """Find who each probe is. Exits 0 if all are found, and 1 if any is a stranger."""
    from iriskit.api.image_formats import IMAGE_SUFFIXES
    from iriskit.api.listing import is_manifest
    from iriskit.api.pipeline import TEMPLATE_SUFFIXES
    from iriskit.cli.batch import find_inputs, finish, row_of
    from iriskit.core.template import SUFFIX

    many = (len(probes) > 1 and not both) or probes[0].is_dir() or is_manifest(probes[0])
    with iriskit.Gallery(
        gallery,
        create=False,
        encoder=encoder,
        segmenter=segmenter,
        detector=detector,
        scheduler=scheduler,
        workers=workers,
        cache=many,
    ) as people:
        suffixes = IMAGE_SUFFIXES | {SUFFIX} if people.encoder.takes_images else TEMPLATE_SUFFIXES
        paths = [item.path for item in find_inputs(probes, suffixes=suffixes)]
        if both and len(paths) != 2:
            raise iriskit.IrisError(f"--both-eyes takes two different files; got {len(paths)}")
        results = (
            [people.identify([*paths], fpir, fast, allow_attack=allow_attack)]
            if both
            else people.identify_all(paths, fpir, fast, allow_attack=allow_attack)
        )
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


def _labelled(
    sources: list[Path], subject: str | None, eye: str | None, on_unreadable: Callable[[Path, iriskit.IrisError], None]
) -> list[tuple[str, Path, str | None]]:
    from iriskit.api.folders import is_wanted
    from iriskit.api.image_formats import IMAGE_SUFFIXES
    from iriskit.api.listing import is_manifest, list_files
    from iriskit.api.pipeline import TEMPLATE_SUFFIXES
    from iriskit.cli.batch import find_inputs
    from iriskit.core.template import SUFFIX
    from iriskit.formats.layouts import eye_in, eye_named

    side, suffixes = eye_named(eye) if eye else None, IMAGE_SUFFIXES | {SUFFIX}
    if subject is not None:
        if manifests := [source for source in sources if is_manifest(source)]:
            raise iriskit.IrisError(f"{manifests[0]}: a manifest names its own subjects; leave --subject out")
        paths = [item.path for item in find_inputs(sources, suffixes=suffixes)]
        return [(subject, p, side or eye_in(p)) for p in paths]
    if bare := [
        path for path in sources if os.access(path, os.R_OK) and is_wanted(path, IMAGE_SUFFIXES | TEMPLATE_SUFFIXES)
    ]:
        raise iriskit.IrisError(f"{bare[0]}: say whose eye it is with --subject")
    captures = list_files(*sources, suffixes=suffixes, need_eyes=False, on_unreadable=on_unreadable)
    return [(c.subject, c.path, c.eye or side) for c in captures]
