"""The `gallery` verbs for exchange, upgrades, backups, keys, tokens and the audit trail."""

import secrets
from dataclasses import asdict
from datetime import datetime
from pathlib import Path
from typing import Annotated

import typer

import iriskit
from iriskit.api.names import DEFAULT_ENCODER, DEFAULT_SEGMENTER
from iriskit.cli.common import (
    ENCODER_NAMES,
    EXIT_NO_MATCH,
    OWN_ENCODERS,
    AsJson,
    NewEncoder,
    NoImages,
    Overwrite,
    Scheduler,
    SegmenterName,
    Workers,
    command_group,
    complain,
    exit_on,
    parse_time,
    print_json,
    print_table,
    printable,
)
from iriskit.cli.galleries import GalleryName, KeyFile, open_gallery, read_key
from iriskit.cli.gallery import app as app
from iriskit.cli.gallery import print_duplicates

tokens = command_group("Make, list and revoke the service's named tokens. Each change holds at once.")
app.add_typer(tokens, name="token")

Time = Annotated[datetime | None, typer.Option(parser=parse_time, metavar="TIME", help="Such as 2026-03-01T14:30.")]
TokenName = Annotated[str, typer.Argument(help="Its holder, as the audit trail shows them.")]


@app.command()
def info(gallery: GalleryName, key_file: KeyFile = None, as_json: AsJson = False) -> None:
    """Show a gallery's size, its encoder, and the terms that the encoder carries."""
    from iriskit.gallery.gallery import describe

    with open_gallery(gallery, key_file) as people:
        facts = {"subjects": len(people), **describe(people)}
    if as_json:
        print_json(facts)
    else:
        print_table((name.replace("_", " "), value) for name, value in facts.items())


@app.command()
def export(
    out: Annotated[Path, typer.Argument(help="The file to write: NAME.jsonl.")],
    gallery: GalleryName,
    key_file: KeyFile = None,
    overwrite: Overwrite = False,
) -> None:
    """Write the encoder, names, templates and images to one file, encrypted if the gallery is."""
    with open_gallery(gallery, key_file) as people:
        people.export(out, overwrite=overwrite)
    print(printable(f"wrote {out}"))


@app.command("import")
def import_templates(
    source: Annotated[
        Path, typer.Argument(exists=True, help="A .jsonl file, or a manifest or folder of .irt or open-iris files.")
    ],
    gallery: GalleryName,
    check: Annotated[bool, typer.Option("--check", help="Also refuse eyes that are held under another name.")] = False,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Make every check, and change nothing. Exits 1 if one fails.")
    ] = False,
    allow_mismatch: Annotated[
        bool, typer.Option("--allow-mismatch", help="Accept a subject who contradicts the one of that name.")
    ] = False,
    source_key_file: Annotated[Path | None, typer.Option(help="The export's key, if not the gallery's.")] = None,
    encoder: NewEncoder = None,
    no_images: NoImages = False,
    key_file: KeyFile = None,
    as_json: AsJson = False,
) -> None:
    """Add ready templates, all or none."""
    key, keep_images = read_key(source_key_file), False if no_images else None
    with open_gallery(gallery, key_file, not dry_run, encoder=encoder, keep_images=keep_images) as people:
        if dry_run:
            _report(people.check_import(source, key=key), as_json)
        added = people.import_templates(source, key=key, check=check, allow_mismatch=allow_mismatch)
        subjects = len(people)
    if as_json:
        print_json({"added": added, "subjects": subjects})
    else:
        print(f"imported {added:,} templates; the gallery has {subjects:,} subjects")
    if not check:
        complain("the duplicate check was skipped; run 'iriskit gallery duplicates'")


def _report(report: "iriskit.ImportReport", as_json: bool) -> None:
    if as_json:
        print_json(asdict(report))
    else:
        lines = [*report.contradictions.values(), *(f"{name} would gain a new eye" for name in report.new_eyes)]
        print(f"{report.added:,} templates are new; nothing was changed", *map(printable, lines), sep="\n")
        print_duplicates(report.duplicates)
    raise typer.Exit(EXIT_NO_MATCH if report.contradictions or report.duplicates else 0)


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
    key_file: KeyFile = None,
    workers: Workers = None,
    scheduler: Scheduler = None,
    as_json: AsJson = False,
) -> None:
    """Move to another encoder or calibration, from the kept images. If a capture would be lost, nothing changes."""
    with open_gallery(gallery, key_file, segmenter=segmenter, scheduler=scheduler, workers=workers) as people:
        erased, scheme = people.upgrade(encoder, allow_loss=allow_loss, recode=recode), people.encoder.scheme
    if as_json:
        print_json({"encoder": scheme.identity, "erased": erased})
    else:
        print(*(printable(f"erased {line}") for line in erased), f"the gallery's encoder is {scheme}", sep="\n")


@app.command()
def backup(
    out: Annotated[Path, typer.Argument(help="A new file.")], gallery: GalleryName, key_file: KeyFile = None
) -> None:
    """Copy the whole gallery as it stands at one moment, while others go on using it."""
    with open_gallery(gallery, key_file) as people:
        people.backup(out)
    print(printable(f"wrote {out}"))


@app.command()
def restore(
    backup: Annotated[Path, typer.Argument(help="A file from 'gallery backup'.")],
    gallery: GalleryName,
    key_file: KeyFile = None,
) -> None:
    """Check a backup, and make a gallery of it where there is none."""
    iriskit.Gallery.restore(backup, gallery, read_key(key_file))
    print(printable(f"restored {backup}"))


@app.command()
def check(gallery: GalleryName, key_file: KeyFile = None, as_json: AsJson = False) -> None:
    """Read every name, template and image. Exits 2 if anything is damaged."""
    with open_gallery(gallery, key_file) as people:
        found = people.check()
    if as_json:
        print_json(asdict(found))
    else:
        print(f"read {found.subjects:,} subjects, {found.captures:,} captures, {found.images:,} images")
    for name in found.mixed:
        complain(f"note: the captures of {name} are not all of one person's two eyes")
    exit_on(found.faults)


@app.command()
def new_key(out: Annotated[Path, typer.Argument(help="The key file to write.")]) -> None:
    """Make a key. Keep a copy away from the backups: without it, nothing can be recovered."""
    from iriskit.gallery.cipher import KEY_BYTES
    from iriskit.support.files import new_file

    with new_file(out) as draft:
        draft.write_text(secrets.token_hex(KEY_BYTES) + "\n")
    print(printable(f"wrote {out}"))


@app.command()
def change_key(
    gallery: GalleryName,
    new_key_file: Annotated[Path | None, typer.Option(help="The key to encrypt with, from 'gallery new-key'.")] = None,
    decrypt: Annotated[bool, typer.Option("--decrypt", help="Store everything in the clear instead.")] = False,
    key_file: KeyFile = None,
) -> None:
    """Encrypt a gallery, or change its key, in one step."""
    if bool(new_key_file) == decrypt:
        raise iriskit.IrisError("give either --new-key-file or --decrypt")
    key = read_key(new_key_file)
    with open_gallery(gallery, key_file) as people:
        people.change_key(key)
    print("decrypted" if decrypt else "encrypted; earlier backups and exports are as they were")


@app.command()
def audit(
    gallery: GalleryName,
    subject: Annotated[str | None, typer.Option("--subject", "-s", help="Only what concerned this person.")] = None,
    actor: Annotated[str | None, typer.Option(help="Only what this token or user did.")] = None,
    action: Annotated[str | None, typer.Option(help="Such as enroll, identify or image.")] = None,
    outcome: Annotated[str | None, typer.Option(help="done, match, 'no match' or refused.")] = None,
    since: Time = None,
    until: Time = None,
    limit: Annotated[int | None, typer.Option(min=1, help="Only the latest so many.")] = None,
    key_file: KeyFile = None,
    as_json: AsJson = False,
) -> None:
    """List the audit trail, latest first."""
    with open_gallery(gallery, key_file) as people:
        events = people.audit(
            subject, actor=actor, action=action, outcome=outcome, since=since, until=until, limit=limit
        )
    if as_json:
        print_json([asdict(event) for event in events])
        return
    rows = (
        (
            f"{e.time:%Y-%m-%d %H:%M:%S}",
            e.actor,
            e.action,
            e.outcome,
            e.subject or (f"(no longer held: {e.subject_id})" if e.subject_id else ""),
            e.other or "",
            e.capture or "",
            e.detail,
        )
        for e in events
    )
    print_table([("Time (UTC)", "Actor", "Action", "Outcome", "Subject", "Other", "Capture", "Detail"), *rows])


@tokens.command("add")
def add_token(
    name: TokenName,
    gallery: GalleryName,
    role: Annotated[str, typer.Option(help="monitor, station, supervisor or administrator.")],
    key_file: KeyFile = None,
) -> None:
    """Print a new token. It cannot be shown again."""
    with open_gallery(gallery, key_file) as people:
        print(people.add_token(name, role))


@tokens.command("list")
def list_tokens(gallery: GalleryName, key_file: KeyFile = None, as_json: AsJson = False) -> None:
    """List the tokens' names and roles."""
    with open_gallery(gallery, key_file) as people:
        listed = people.tokens()
    if as_json:
        print_json([asdict(token) for token in listed])
    else:
        rows = ((t.name, t.role, t.created.date(), t.revoked.date() if t.revoked else "") for t in listed)
        print_table([("Name", "Role", "Made", "Revoked"), *rows])


@tokens.command("revoke")
def revoke_token(name: TokenName, gallery: GalleryName, key_file: KeyFile = None) -> None:
    """End a token."""
    with open_gallery(gallery, key_file) as people:
        people.revoke_token(name)
