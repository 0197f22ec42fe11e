"""A rendered data set on disk."""

import itertools
from pathlib import Path

from iriskit.errors import IrisError
from iriskit.files import write_file
from iriskit.images import write_png
from iriskit.parallel import map_batch
from iriskit.segmentation.result import CLASSES
from iriskit.synthesis.renderer import render_eye


def write_data_set(
    out: Path,
    subjects: int,
    captures: int,
    *,
    seed: int = 0,
    size: tuple[int, int] = (640, 480),
    workers: int | None = None,
) -> Path:
    """Write `images/` in the CASIA layout, `labels/` and a manifest. Return the manifest's path."""
    if out.exists() and (not out.is_dir() or any(out.iterdir())):
        raise IrisError(f"{out}: already holds files; give a new or empty folder")

    def render(job: tuple[int, str, int]) -> str:
        subject, side, capture = job
        eye = render_eye((seed << 32) + 2 * subject + "LR".index(side), capture, size)
        stem, truth = f"{subject + 1:04}/{side}/{capture + 1:02}", eye.segmentation()
        files = {f"images/{stem}.png": eye.image} | {
            f"labels/{stem}.{name}.png": getattr(truth, name) for name in CLASSES
        }
        for name, pixels in files.items():
            write_png(out / name, pixels)
        image, *labels = files
        return ",".join([image, f"synthetic-{seed}-{subject + 1:04}", side, *labels])

    jobs = list(itertools.product(range(subjects), "LR", range(captures)))
    rows = map_batch(render, jobs, workers=workers, progress="Rendering")
    write_file(out / "manifest.csv", "\n".join([",".join(["path,subject,eye", *CLASSES]), *rows, ""]).encode())
    return out / "manifest.csv"
