"""Options and output that the verbs share."""

import json
import logging
import sys
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path
from typing import Annotated, Any

import typer
from typer.core import TyperCommand, TyperGroup, TyperOption

from iriskit.api.names import DEFAULT_ENCODER, SHIPPED_ENCODERS
from iriskit.support.errors import IrisError
from iriskit.support.user_code import FunctionName, names_function

EXIT_NO_MATCH, EXIT_ERROR = 1, 2
ENCODER_NAMES = ", ".join(SHIPPED_ENCODERS)
OWN_ENCODERS = "an encoder file, an ONNX file, or MODULE:FUNCTION[@CALIBRATION]"

AsJson = Annotated[bool, typer.Option("--json", help="Print JSON, for programs.")]
Device = Annotated[str, typer.Option(help="cpu or cuda.")]
Workers = Annotated[int | None, typer.Option(min=1, help="Images at a time.  [default: one a core]")]
SegmenterName = Annotated[
    str, typer.Option(help="compact, open, hough, a folder from 'train segmenter', an ONNX file, or MODULE:FUNCTION.")
]
EncoderName = Annotated[str, typer.Option(help=f"{ENCODER_NAMES}, {OWN_ENCODERS}.")]
MatchingEncoder = Annotated[
    str | None,
    typer.Option(help=f"{ENCODER_NAMES}, {OWN_ENCODERS}.  [default: the templates', or {DEFAULT_ENCODER}]"),
]
DetectorName = Annotated[
    str, typer.Option(help="For attacks: compact, open, a file from 'train attacks', or MODULE:FUNCTION.")
]
AllowAttack = Annotated[
    bool, typer.Option("--allow-attack", help="Accept what looks like a print, a screen or a patterned lens.")
]
PredictorName = Annotated[str, typer.Option(help="compact, open, or a file from 'train quality'.")]
Weights = Annotated[
    Path | None, typer.Option(help="For dsslic and cpdic: a file from 'train codec', or a folder of them.")
]
Scheduler = Annotated[str | None, typer.Option(metavar="ADDRESS", help="Do the work on this Dask cluster.")]
Side = Annotated[str | None, typer.Option("--eye", help="left or right. Of two eyes in one file, it chooses.")]
NewEncoder = Annotated[str | None, typer.Option(help=f"For a new gallery: {ENCODER_NAMES}, open-iris, {OWN_ENCODERS}.")]
GalleryFunction = Annotated[
    str | None, typer.Option("--encoder", metavar="MODULE:FUNCTION", help="The gallery's encoder, if it is a function.")
]
NoImages = Annotated[bool, typer.Option("--no-images", help="Make a gallery that keeps no images. It cannot upgrade.")]
FalseMatchRate = Annotated[float, typer.Option(help="The chance of a false match to accept.")]
Images = Annotated[list[Path], typer.Argument(help="Images, or folders or manifests of them.")]
Overwrite = Annotated[
    bool, typer.Option("--overwrite", help="Replace files with other content, though never an input or a gallery.")
]
Report = Annotated[Path | None, typer.Option(help="Write a self-contained HTML report here.")]
AttackData = Annotated[
    list[Path],
    typer.Argument(help="Manifests (path,attack) or folders of honest/, print/, screen/, lens/ and the like."),
]
DataSets = Annotated[
    list[Path],
    typer.Argument(help="Manifests (path,subject,eye[,mask]) or folders laid out as SUBJECT/L/NAME or the like."),
]


class _Verb(TyperCommand):
    """What holds for every verb's options."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        """Refuse an option that is given twice, of which the parser would keep the last in silence."""
        _, _, given = self.make_parser(ctx).parse_args(list(args))
        for option, count in Counter(given).items():
            if count > 1 and isinstance(option, TyperOption) and not (option.multiple or option.is_flag):
                ctx.fail(f"{option.opts[0]} is given {count} times; give it once.")
        return super().parse_args(ctx, args)

    def invoke(self, ctx: Any) -> Any:
        """Let the options for models name functions. This is the one place where text may name code."""
        for option in self.params:
            if {"--encoder", "--segmenter", "--detector"} & set(option.opts):
                ctx.params[option.name] = _marking_functions(ctx.params[option.name])
        return super().invoke(ctx)


def _marking_functions(value: object) -> object:
    if isinstance(value, tuple | list):
        return [_marking_functions(each) for each in value]
    return FunctionName(value) if isinstance(value, str) and names_function(value) else value


class _Verbs(typer.Typer):
    def command(self, name: str | None = None, **options: Any) -> Any:
        return super().command(name, cls=_Verb, **options)


def command_group(summary: str, group: type[TyperGroup] = TyperGroup) -> typer.Typer:
    # Rich's help pages and tracebacks would double the start-up time.
    return _Verbs(
        cls=group,
        help=summary,
        no_args_is_help=True,
        add_completion=False,
        rich_markup_mode=None,
        pretty_exceptions_enable=False,
    )


def side_named(text: str | None) -> str | None:
    from iriskit.formats.layouts import eye_named

    return eye_named(text) if text else None


def parse_time(text: str) -> datetime:
    try:
        return datetime.fromisoformat(text)
    except ValueError as cause:
        raise typer.BadParameter(f"{text!r} is not an ISO 8601 time, such as 2026-03-01T14:30+01:00") from cause


def printable(text: object) -> str:
    """Keep a file name's line breaks and escape codes from acting on the terminal."""
    shown = str(text)
    return shown if shown.isprintable() else "".join(c if c.isprintable() else ascii(c)[1:-1] for c in shown)


def complain(error: object) -> None:
    print(f"iriskit: {printable(error)}", file=sys.stderr)


def exit_on(errors: Sequence[object]) -> None:
    """List a batch's bad files, and exit 2 if there were any."""
    for error in errors:
        complain(error)
    if errors:
        raise typer.Exit(EXIT_ERROR)


def print_json(value: object) -> None:
    print(json.dumps(value, indent=2, default=_as_text, allow_nan=False))


def _as_text(value: object) -> str:
    return value.isoformat() if isinstance(value, datetime) else str(value)


def print_table(rows: Iterable[Sequence[object]]) -> None:
    cells = [[printable(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    for row in cells:
        print("  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)).rstrip())


@contextmanager
def long_run(extra: str, log_format: str = "%(message)s") -> Iterator[None]:
    """Show the library's log on stderr, and name the extra to install if it is missing."""
    logging.basicConfig(format=log_format)
    logging.getLogger("iriskit").setLevel(logging.INFO)
    try:
        yield
    except ModuleNotFoundError as cause:
        raise IrisError(f"this needs {cause.name}; install iriskit with its [{extra}] extra") from cause
