"""The `evaluate` verbs."""

import os
from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, Any

import typer
from typer.core import TyperGroup

from iriskit.api.names import DEFAULT_DETECTOR, DEFAULT_ENCODER, DEFAULT_PREDICTOR, DEFAULT_SEGMENTER
from iriskit.cli.common import (
    ENCODER_NAMES,
    EXIT_ERROR,
    OWN_ENCODERS,
    AsJson,
    AttackData,
    DataSets,
    DetectorName,
    Device,
    EncoderName,
    Overwrite,
    PredictorName,
    Report,
    SegmenterName,
    Weights,
    Workers,
    command_group,
    complain,
    exit_on,
    print_json,
    print_table,
    printable,
)
from iriskit.cli.outputs import data_files, guard, require_free
from iriskit.support.errors import DataSetError, ImageError, IrisError
from iriskit.support.files import starts_with, write_file


class _RecognitionByDefault(TyperGroup):
    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        named = not args or args[0] in self.commands or args == ["--help"]
        return super().parse_args(ctx, args if named else ["recognition", *args])


app = command_group("Measure accuracy on labelled images. 'evaluate DATA' measures recognition.", _RecognitionByDefault)


@app.command()
def recognition(
    data: Annotated[
        list[Path] | None,
        typer.Argument(help="Manifests (path,subject,eye[,mask]) or folders laid out as SUBJECT/L/NAME or the like."),
    ] = None,
    pairs: Annotated[Path | None, typer.Option(help="Score only these pairs: a CSV file with columns a,b.")] = None,
    by: Annotated[
        list[str] | None, typer.Option(metavar="COLUMN", help="Give the rates by a manifest's column.")
    ] = None,
    encoder: Annotated[
        list[str] | None,
        typer.Option(help=f"{ENCODER_NAMES}, {OWN_ENCODERS}; repeat to compare.  [default: {DEFAULT_ENCODER}]"),
    ] = None,
    embeddings: Annotated[
        list[Path] | None, typer.Option(help="A .npy file with a row of floats for each image; repeat to compare.")
    ] = None,
    score_file: Annotated[
        list[Path] | None,
        typer.Option(help="Another system's scores: a,b and distance or similarity; repeat to compare."),
    ] = None,
    scores_are: Annotated[
        str | None, typer.Option(help="distances or similarities, for a score file that does not say.")
    ] = None,
    scores: Annotated[Path | None, typer.Option(help="Write every pair's score here.")] = None,
    score_format: Annotated[str, typer.Option(help="For --scores: csv, bob or pyeer.")] = "csv",
    plot: Annotated[Path | None, typer.Option(help="Write the DET curves here, as .svg or .pdf.")] = None,
    report: Report = None,
    segmenter: SegmenterName = DEFAULT_SEGMENTER,
    masks: Annotated[bool, typer.Option("--masks", help="Use the manifest's masks, not a segmenter.")] = False,
    device: Device = "cpu",
    workers: Workers = None,
    overwrite: Overwrite = False,
    as_json: AsJson = False,
) -> None:
    """Give the error rates, over all pairs or a protocol's. Several data sets are pooled."""
    from iriskit.datasets.captures import load_captures
    from iriskit.evaluation.evaluate import evaluate
    from iriskit.evaluation.recognition import MANIFEST_MASKS
    from iriskit.evaluation.results import PLOT_STARTS, plot_suffix
    from iriskit.evaluation.score_files import CSV_START, score_paths

    data, encoder, embeddings, score_file = data or [], encoder or [], embeddings or [], score_file or []
    captures, segmenter = load_captures(*data), MANIFEST_MASKS if masks else segmenter
    inputs = [*data_files(data, captures), *embeddings, *score_file, *filter(None, [pairs])]
    models = [*encoder, segmenter]

    def guard_outputs(systems: int) -> None:
        starts = [(plot, PLOT_STARTS[plot_suffix(plot)])] if plot else []
        for path in score_paths(scores, score_format, systems) if scores else ():
            starts.append(
                (path, CSV_START if score_format == "csv" else b"-1 " if starts_with(path, b"-1 ") else b"1 ")
            )
        outputs = [path for path, _ in starts]
        _require_distinct([*outputs, *filter(None, [report])])
        _guard_report(report, inputs, models, overwrite)
        guard(outputs, inputs, models)
        for path, start in starts:
            require_free(path, overwrite, start)

    if score_format != "csv" and not scores:
        raise IrisError("--score-format is for the file that --scores writes; give that too")
    guard_outputs(len([*encoder, *embeddings, *score_file]) or 1)
    result = evaluate(
        captures,
        encoder or None,
        pairs=pairs,
        by=by or (),
        embeddings={str(path): path for path in embeddings} or None,
        score_files=score_file,
        scores_are=scores_are,
        segmenter=segmenter,
        device=device,
        workers=workers,
    )
    if as_json:
        print_json(result.summary())
    else:
        for number, table in enumerate(result.tables()):
            if number:
                print()
            print_table(table)
    guard_outputs(len(result.systems))  # a score file may have held several
    if scores:
        result.write_scores(scores, score_format, overwrite=overwrite)
    if plot:
        result.write_plot(plot, overwrite=overwrite)
    if report:
        result.write_report(report, overwrite=overwrite)
    failures = {str(error): error for system in result.systems.values() for error in system.failures}
    _list_failures(list(failures.values()))


def _require_distinct(outputs: list[Path]) -> None:
    for place, count in Counter(map(os.path.realpath, outputs)).items():
        if count > 1:
            raise IrisError(f"{place}: two outputs have this name; give each its own")


@app.command()
def identification(
    data: DataSets,
    report: Report = None,
    encoder: EncoderName = DEFAULT_ENCODER,
    segmenter: SegmenterName = DEFAULT_SEGMENTER,
    device: Device = "cpu",
    workers: Workers = None,
    overwrite: Overwrite = False,
    as_json: AsJson = False,
) -> None:
    """Enrol each eye's first image and search with the rest: ranks, and misses against false positives."""
    from iriskit.datasets.captures import load_captures
    from iriskit.evaluation.identification import evaluate_identification, identification_report

    captures = load_captures(*data)
    _guard_report(report, data_files(data, captures), (encoder, segmenter), overwrite)
    result = evaluate_identification(captures, encoder, segmenter=segmenter, device=device, workers=workers)
    if as_json:
        print_json(result.summary())
    else:
        print_table(result.table())
    if report:
        write_file(report, identification_report(result), private=True, overwrite=overwrite)
    _list_failures(result.failures)


def _guard_report(
    report: Path | None,
    inputs: Iterable[Path],
    models: Iterable[str | Path | None],
    overwrite: bool,
    repeatable: bool = True,
) -> None:
    if report:
        from iriskit.evaluation.report import PAGE_START

        guard([report], inputs, models)
        require_free(report, overwrite, PAGE_START.encode() if repeatable else None)


def _list_failures(failures: list[IrisError]) -> None:
    for failure in failures:
        complain(failure)
    # An eye that cannot be encoded is a result; a file that cannot be read is an error.
    if any(isinstance(failure, ImageError | DataSetError) for failure in failures):
        raise typer.Exit(EXIT_ERROR)


@app.command()
def segmentation(
    data: DataSets,
    report: Report = None,
    segmenter: SegmenterName = DEFAULT_SEGMENTER,
    device: Device = "cpu",
    workers: Workers = None,
    overwrite: Overwrite = False,
    as_json: AsJson = False,
) -> None:
    """Score a segmenter against each manifest's masks, clean and under changed contrast and brightness."""
    from iriskit.datasets.captures import load_captures
    from iriskit.evaluation.segmentation import evaluate_segmentation, segmentation_report

    data_sets = {str(source): load_captures(source) for source in data}
    _guard_report(report, data_files(data, *data_sets.values()), [segmenter], overwrite)
    results = {
        name: evaluate_segmentation(captures, segmenter, device=device, workers=workers)
        for name, captures in data_sets.items()
    }
    if as_json:
        print_json({name: result.summary() for name, result in results.items()})
    else:
        for name, result in results.items():
            print(f"{printable(name)}: {len(result.captures)} images")
            print_table(result.table())
    if report:
        write_file(report, segmentation_report(results, segmenter), private=True, overwrite=overwrite)
    exit_on([failure for result in results.values() for failure in result.unreadable])


@app.command()
def quality(
    data: DataSets,
    report: Report = None,
    degraded: Annotated[float, typer.Option(min=0, max=1, help="The share of the images to degrade first.")] = 0,
    encoder: EncoderName = DEFAULT_ENCODER,
    predictor: PredictorName = DEFAULT_PREDICTOR,
    device: Device = "cpu",
    workers: Workers = None,
    overwrite: Overwrite = False,
    as_json: AsJson = False,
) -> None:
    """Show how errors fall as the worst images are rejected, by the predictor and by hand-made measures."""
    from iriskit.datasets.captures import load_captures
    from iriskit.evaluation.quality import evaluate_quality, quality_report

    captures = load_captures(*data)
    _guard_report(report, data_files(data, captures), (encoder, predictor), overwrite)
    study = evaluate_quality(
        captures, degraded=degraded, encoder=encoder, predictor=predictor, device=device, workers=workers
    )
    if as_json:
        print_json(study.summary())
    else:
        print(
            "{images:,} images; {genuine_pairs:,} genuine and {impostor_pairs:,} impostor pairs".format_map(
                study.summary()
            )
        )
        print_table([*study.table("eer"), *study.table("fnmr")])
    if report:
        write_file(report, quality_report(study), private=True, overwrite=overwrite)
    exit_on(study.unreadable)


@app.command()
def attacks(
    data: AttackData,
    detector: DetectorName = DEFAULT_DETECTOR,
    segmenter: SegmenterName = DEFAULT_SEGMENTER,
    device: Device = "cpu",
    workers: Workers = None,
    as_json: AsJson = False,
) -> None:
    """Give the share of each kind of attack that passes (APCER), and of honest captures accused (BPCER)."""
    from iriskit.datasets.presentations import load_presentations
    from iriskit.evaluation.attacks import evaluate_attacks

    study = evaluate_attacks(load_presentations(*data), detector, segmenter=segmenter, device=device, workers=workers)
    if as_json:
        print_json(study.summary())
    else:
        print_table(study.table())
    exit_on(study.unreadable)


@app.command()
def compression(
    data: DataSets,
    report: Report = None,
    codec: Annotated[list[str] | None, typer.Option(help="A codec to study; repeat for more.  [default: all]")] = None,
    bpp: Annotated[list[float] | None, typer.Option(help="A rate; repeat for more.  [default: 0.3, 0.6]")] = None,
    weights: Weights = None,
    workers: Workers = None,
    overwrite: Overwrite = False,
    as_json: AsJson = False,
) -> None:
    """Compare the codecs' distortion, time and effect on recognition. This takes seconds an image."""
    from iriskit.datasets.captures import load_captures
    from iriskit.evaluation.compression import RATES, evaluate_compression

    captures = load_captures(*data)
    _guard_report(report, data_files(data, captures), [weights], overwrite, repeatable=False)  # it holds times
    study = evaluate_compression(captures, codec or (), bpp or RATES, weights=weights, workers=workers)
    if as_json:
        print_json(study.summary())
    else:
        print_table(study.table())
    if report:
        from iriskit.evaluation.compression_report import compression_report

        write_file(report, compression_report(study), private=True, overwrite=overwrite)
    exit_on(study.unreadable)
