"""The `evaluate` verbs."""

from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, Any

import typer
from typer.core import TyperGroup

from iriskit.api.names import DEFAULT_ENCODER, DEFAULT_PREDICTOR, DEFAULT_SEGMENTER
from iriskit.cli.common import (
    EXIT_ERROR,
    AsJson,
    DataSets,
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
from iriskit.support.files import write_file


class _RecognitionByDefault(TyperGroup):
    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        named = not args or args[0] in self.commands or args == ["--help"]
        return super().parse_args(ctx, args if named else ["recognition", *args])


app = command_group("Measure accuracy on labelled images. 'evaluate DATA' measures recognition.", _RecognitionByDefault)


@app.command()
def recognition(
    data: DataSets,
    report: Report = None,
    encoder: EncoderName = DEFAULT_ENCODER,
    segmenter: SegmenterName = DEFAULT_SEGMENTER,
    masks: Annotated[bool, typer.Option("--masks", help="Use the manifest's masks, not a segmenter.")] = False,
    device: Device = "cpu",
    workers: Workers = None,
    overwrite: Overwrite = False,
    as_json: AsJson = False,
) -> None:
    """Match every image against every other, and give the error rates. Several data sets are pooled."""
    from iriskit.datasets.captures import load_captures
    from iriskit.evaluation.recognition import MANIFEST_MASKS, evaluate_recognition

    segmenter = MANIFEST_MASKS if masks else segmenter
    captures = load_captures(*data)
    _guard_report(report, data_files(data, captures), (encoder, segmenter), overwrite)
    result = evaluate_recognition(captures, encoder, segmenter=segmenter, device=device, workers=workers)
    if as_json:
        print_json(result.summary())
    else:
        print_table(result.table())
    if report:
        from iriskit.evaluation.recognition_report import recognition_report

        write_file(report, recognition_report(result, segmenter), private=True, overwrite=overwrite)
    _list_failures(result.failures)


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
