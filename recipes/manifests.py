"""Write the manifests that the shipped models are trained and validated on.

usage: python recipes/manifests.py DATA [IRISSEG_CC_CSV]

For each NAME-train.csv in DATA this writes NAME-fit.csv and NAME-validation.csv, split by subject.
MMU's masks leave out the lashes, so they go in the column `usable`. With the IRISSEG-CC circles,
CASIA-Iris-Interval also gets `eyeball` masks: the space inside both eyelid circles.
"""

import csv
import sys
from pathlib import Path

from iriskit.api.images import read_image, write_png
from iriskit.core.geometry import Ellipse
from iriskit.datasets.captures import hold_out, load_captures


def eyeball_mask(capture, circles, data):
    """Write the mask and return its path, or return None if the circles are misplaced."""
    shape = read_image(capture.path).shape
    disc = {}
    for name in ("pupil", "iris", "upper", "lower"):
        x, y, radius = (float(circles[f"{name}_{key}"]) for key in "xyr")
        disc[name] = Ellipse(x - 1, y - 1, radius, radius).disc(shape) > 0.5
    eyeball, mask = disc["upper"] & disc["lower"], capture.read_label("mask", shape)
    iris = eyeball & disc["iris"] & ~disc["pupil"]
    if (iris & mask).sum() < 0.8 * (iris | mask).sum():
        return None
    path = data / "interval" / "eyeballs" / f"{capture.path.stem}.png"
    write_png(path, eyeball, overwrite=True)
    return path


def main(data, circles_file=None):
    lines = Path(circles_file).read_text().splitlines() if circles_file else []
    circles = {row["name"]: row for row in csv.DictReader(lines)}
    for manifest in sorted(data.glob("*-train.csv")):
        name = manifest.stem.removesuffix("-train")
        parts = hold_out(load_captures(manifest))
        for part, captures in zip(("fit", "validation"), parts, strict=True):
            with (data / f"{name}-{part}.csv").open("w", newline="") as file:
                writer = csv.writer(file)
                writer.writerow(["subject", "eye", "path", "usable" if name == "mmu1" else "mask", "eyeball"])
                for capture in captures:
                    drawn = circles.get(capture.path.stem)
                    paths = (
                        capture.path,
                        capture.labels.get("mask"),
                        drawn and eyeball_mask(capture, drawn, data),
                    )
                    writer.writerow([*capture.identity, *(path and path.relative_to(data) for path in paths)])
            print(f"{name}-{part}.csv: {len(captures)} images of {len({c.subject for c in captures})} subjects")


if __name__ == "__main__":
    main(Path(sys.argv[1]), *sys.argv[2:])
