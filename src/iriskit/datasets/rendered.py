"""A rendered data set on disk."""

import itertools
from pathlib import Path

from iriskit.api.images import png_bytes
from iriskit.core.segmentation import CLASSES
from iriskit.support.errors import IrisError
from iriskit.support.files import require_room, write_file, write_files
from iriskit.support.parallel import map_batch
from iriskit.synthesis.renderer import render_eye


def write_data_set(
    out: Path,
    subjects: int,
    captures: int,
    *,
    seed: int = 0,
    size: tuple[int, int] = (640, 480),
    workers: int | None = None,
    overwrite: bool = False,
) -> Path:
    """Write `images/` in the CASIA layout, `labels/` and a manifest. Return the manifest's path."""
    jobs = list(itertools.product(range(subjects), "LR", range(captures)))
    rows = [["path", "subject", "eye", *CLASSES]]
    for subject, side, capture in jobs:
        image, *labels = _file_names(subject, side, capture)
        rows.append([image, f"synthetic-{seed}-{subject + 1:04}", side, *labels])
    manifest, listing = out / "manifest.csv", "".join(",".join(row) + "\n" for row in rows).encode()
    require_room(manifest, listing, overwrite)
    if not overwrite and (present := [path for path in out.rglob("[!.]*") if path.is_file()]):
        own = {manifest, *(out / name for job in jobs for name in _file_names(*job))}
        if not own.issuperset(present):
            raise IrisError(f"{out}: already holds other files; give a new or empty folder, or --overwrite")

    def render(job: tuple[int, str, int]) -> None:
        subject, side, capture = job
        eye = render_eye((seed << 32) + 2 * subject + "LR".index(side), capture, size)
        truth = eye.segmentation()
        pictures = zip(_file_names(*job), [eye.image, *(getattr(truth, name) for name in CLASSES)], strict=True)
        write_files({out / name: png_bytes(pixels) for name, pixels in pictures}, overwrite=overwrite)

    map_batch(render, jobs, workers=workers, progress="Rendering")
    write_file(manifest, listing, overwrite=overwrite)
    return manifest


def _file_names(subject: int, side: str, capture: int) -> list[str]:
    """Return the image's name, and then its labels'."""
    stem = f"{subject + 1:04}/{side}/{capture + 1:02}"
    return [f"images/{stem}.png", *(f"labels/{stem}.{name}.png" for name in CLASSES)]
