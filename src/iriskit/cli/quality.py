"""The `quality` verb."""

import csv
import sys
from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated, Any

import typer

import iriskit
from iriskit.api.names import DEFAULT_DETECTOR, DEFAULT_PREDICTOR, DEFAULT_SEGMENTER
from iriskit.cli.common import (
    AsJson,
    DetectorName,
    Device,
    Images,
    PredictorName,
    SegmenterName,
    Side,
    Workers,
    print_table,
    side_named,
)

if TYPE_CHECKING:
    from iriskit.cli.batch import Input, Row
    from iriskit.quality.measures import Bounds


def quality(
    images: Images,
    best: Annotated[int | None, typer.Option(min=1, help="Show only this many of each eye, best first.")] = None,
    eye: Side = None,
    threshold: Annotated[
        list[str] | None, typer.Option(metavar="NAME=LEAST:MOST", help="Other limits for a measure: usable_area=60:")
    ] = None,
    predictor: PredictorName = DEFAULT_PREDICTOR,
    detector: DetectorName = DEFAULT_DETECTOR,
    segmenter: SegmenterName = DEFAULT_SEGMENTER,
    device: Device = "cpu",
    workers: Workers = None,
    as_csv: Annotated[bool, typer.Option("--csv", help="Print CSV, with every measure.")] = False,
    as_json: AsJson = False,
) -> None:
    """Score captures from 0 to 100, and say what to change about the poor ones."""
    from iriskit.api.detectors import load_detector
    from iriskit.api.eyes import assess_eyes
    from iriskit.api.quality import load_predictor
    from iriskit.api.segmenters import load_segmenter
    from iriskit.cli.batch import attempt_all, find_inputs, finish
    from iriskit.quality.measures import outside_thresholds

    if as_csv and as_json:
        raise iriskit.IrisError("choose --csv or --json, not both")
    limits = dict(map(_parse_threshold, threshold or []))
    # Fail now, not once for every image.
    outside_thresholds({}, limits)
    load_predictor(predictor, device)
    load_detector(detector, device)
    load_segmenter(segmenter, device)

    side = side_named(eye)
    options: dict[str, Any] = {"thresholds": limits, "predictor": predictor, "detector": detector}

    def work(item: "Input") -> list["Row"]:
        eyes = assess_eyes(item.path, side, segmenter=segmenter, device=device, **options)
        return [{"eye": each.eye, "frame": each.frame, **asdict(quality)} for each, quality in eyes]

    rows = attempt_all(work, find_inputs(images), workers, "Assessing")
    scored = [row for row in rows if "error" not in row]
    if best:
        # A frame with no usable iris is never the best of anything.
        ranked = sorted((row for row in scored if row["score"]), key=lambda row: -row["score"])
        scored = [row for own in ("left", "right", None) for row in [r for r in ranked if r["eye"] == own][:best]]
        rows = scored + [row for row in rows if "error" in row]
    if as_csv:
        _print_csv(scored)
    elif not as_json:
        cells = [(_place(r), f"{r['score']:.0f}", _advice(r), " ".join(r["flagged"])) for r in scored]
        print_table([("Image", "Score", "Advice", "Past their thresholds"), *cells])
    finish(rows, as_json, None)
    if best and not scored:
        raise iriskit.IrisError("none of the images shows a usable iris")


def _place(row: "Row") -> str:
    parts = [f"frame {row['frame'] + 1}"] if row["frame"] is not None else []
    parts += [f"{row['eye']} eye"] if row["eye"] else []
    return f"{row['path']} ({', '.join(parts)})" if parts else str(row["path"])


def _advice(row: "Row") -> str:
    return "; ".join([f"attack: {row['attack']}"] * bool(row["attack"]) + list(row["advice"]))


def _parse_threshold(text: str) -> tuple[str, "Bounds"]:
    try:
        name, limits = text.split("=")
        least, most = (float(limit) if limit else None for limit in limits.split(":"))
    except ValueError as cause:
        raise iriskit.IrisError(f"--threshold {text}: write NAME=LEAST:MOST, and leave an open side empty") from cause
    return name, (least, most)


def _print_csv(rows: list["Row"]) -> None:
    from iriskit.quality.measures import MEASURES

    writer = csv.writer(sys.stdout, lineterminator="\n")
    writer.writerow(["path", "score", "advice", *MEASURES, "flagged", "attack_score", "attack", "roll", "eye", "frame"])
    for row in rows:
        path = str(row["path"])
        # "./" names the same file, and keeps a spreadsheet from reading the name as a formula.
        path = path if path[0].isalnum() or path[0] in "./" else f"./{path}"
        measures = (None if value is None else round(value, 2) for value in row["measures"].values())
        attack = round(row["attack_score"], 4), row["attack"], None if row["roll"] is None else round(row["roll"])
        writer.writerow(
            [
                path,
                row["score"],
                "; ".join(row["advice"]),
                *measures,
                " ".join(row["flagged"]),
                *attack,
                row["eye"],
                row["frame"],
            ]
        )
