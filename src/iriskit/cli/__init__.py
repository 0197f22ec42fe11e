"""The `iriskit` command. Verbs import the library only when they run, which keeps `--help` instant."""

import gc
import io
import signal
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated

import typer

from iriskit import __version__
from iriskit.cli import administration, capture, compression, demo, evaluate, images, people, quality, serve, train
from iriskit.cli.common import EXIT_ERROR, command_group, complain
from iriskit.support.errors import IrisError

app = command_group("Iris recognition for near-infrared eye images. Exit 0: done or match; 1: no match; 2: error.")
for verb in (
    demo.demo,
    images.segment,
    images.encode,
    images.compare,
    images.fuse,
    quality.quality,
    capture.capture,
    compression.compress,
    compression.decompress,
    compression.record,
    people.enroll,
    people.verify,
    people.identify,
    serve.serve,
    train.calibrate,
    demo.synth,
):
    app.command()(verb)
app.add_typer(administration.app, name="gallery")
app.add_typer(evaluate.app, name="evaluate")
app.add_typer(train.app, name="train")


def _show_version(asked: bool) -> None:
    if asked:
        print(f"iriskit {__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version and exit.")
    ] = False,
) -> None:
    pass


@contextmanager
def _tidy_when_stopped() -> Iterator[None]:
    """Let SIGTERM and SIGHUP unwind as Ctrl-C does, so that no part file stays; then end as the signal would have."""
    received = []

    def stop(number: int, _: object) -> None:
        received.append(number)
        signal.signal(number, signal.SIG_DFL)  # a second one does not wait
        sys.exit(128 + number)

    for number in signal.Signals:
        if number.name in ("SIGTERM", "SIGHUP") and signal.getsignal(number) == signal.SIG_DFL:  # not under nohup
            signal.signal(number, stop)
    try:
        yield
    finally:
        if received:
            signal.raise_signal(received[0])


def main() -> None:
    # Collecting cycles among Numba's many objects, as it loads and at exit, would take a fifth of a short run.
    gc.set_threshold(100_000)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a name that the terminal lacks must not hide a match
    warnings.showwarning = lambda message, *_, **__: complain(f"warning: {message}")
    try:
        with _tidy_when_stopped():
            app(prog_name="iriskit")
    except IrisError as error:
        for line in error.args:
            complain(line)
        sys.exit(EXIT_ERROR)
    except Exception:
        # Python would exit 1, which a calling program reads as "no match".
        sys.excepthook(*sys.exc_info())
        sys.exit(EXIT_ERROR)
    finally:
        gc.freeze()
