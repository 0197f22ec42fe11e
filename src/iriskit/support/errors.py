"""Every failure that a user can cause. Messages name the file, the cause and the cure."""

import os
import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

_LONGEST_NAME = 400
# A data URL, JSON, several lines, binary, or a long run of base64 or hex with no suffix.
_DATA_LIKE = re.compile(r"\A\s*(data:|\{\s*[\"'])|[\0-\x1f]|\A[\w+/=%-]{128,}\Z", re.ASCII)


class IrisError(Exception):
    """Base of all errors caused by input or options. The message names the file, the cause and the cure.

    Example:
        >>> try:
        ...     iriskit.encode("absent.png")
        ... except iriskit.IrisError as error:
        ...     print(type(error).__name__)
        ImageError
    """


class ImageError(IrisError):
    """The input cannot be read as an image."""


class RecordError(ImageError):
    """An ISO iris record cannot be read or written as asked."""


class CodecError(ImageError):
    """An image cannot be compressed as asked, or a compressed one cannot be opened."""


class NoIrisError(IrisError):
    """The image shows no iris that can be trusted."""


class TooFarError(NoIrisError):
    """An eye is in the frame, but too small to use: the person must move closer."""


class MultipleEyesError(IrisError):
    """The image shows more than one eye."""


class TemplateError(IrisError):
    """The bytes are not an intact template."""


class EncoderMismatchError(IrisError):
    """The templates come from different encoders, so their bits mean different things."""


class ModelError(IrisError):
    """A segmenter or encoder cannot be loaded or run as asked."""


class DataSetError(IrisError):
    """A manifest or data set folder cannot be used."""


class GalleryError(IrisError):
    """A gallery cannot be opened, read or written."""


class UpgradeError(GalleryError):
    """An upgrade would lose captures. After the first, `args` holds a line for each."""

    def __str__(self) -> str:
        return "\n".join(self.args)


class WrongKeyError(GalleryError):
    """The key is not that of the gallery or export, or none was given."""


class UnknownSubjectError(IrisError):
    """The gallery holds no such subject, or not that eye or capture."""


class EnrollmentError(IrisError):
    """A gallery refused a capture, and is unchanged."""


class PoorCaptureError(EnrollmentError):
    """The capture is too poor to enrol, or to tell that it is a stranger's. `advice` says what to change."""

    advice: tuple[str, ...] = ()


class AttackError(EnrollmentError):
    """The capture shows a print, a screen or a patterned lens. `kind` says which, and `score` how surely."""

    kind = "lens"
    score = 1.0


class PatternedLensError(NoIrisError, AttackError):
    """A patterned contact lens hides too much of the iris."""


class DuplicateEyeError(EnrollmentError):
    """The eye is enrolled under another name. `duplicates` holds each `Duplicate`, closest first."""

    duplicates: tuple[Any, ...] = ()


class WrongEyeError(EnrollmentError):
    """The capture is not of the eye that the subject has enrolled on that side."""


class ClusterError(IrisError):
    """A Dask cluster cannot be reached, or cannot finish the work."""


class IrisWarning(UserWarning):
    """Part of the input was set aside, and the rest was used."""


def error_facts(error: IrisError) -> dict[str, Any]:
    """Return what an error carries for programs, such as its advice or its duplicates, in plain values."""
    return {
        name: [vars(each) for each in value] if name == "duplicates" else value
        for name in ("advice", "duplicates", "kind", "score")
        if (value := getattr(error, name, None))
    }


def warn(message: str) -> None:
    warnings.warn(message, IrisWarning, stacklevel=3)


def safe_name(name: str) -> str:
    """Return a file's name, or only a description if it is data given in a name's place: messages end up in logs."""
    if (len(name) > _LONGEST_NAME or _DATA_LIKE.search(name)) and not os.path.lexists(name):
        return f"text of {len(name):,} characters, taken as a path (give data as bytes, decoded from any base64)"
    return name


@contextmanager
def prefix_errors(source: object) -> Iterator[None]:
    """Put the name of the file being worked on in front of any error raised inside."""
    try:
        yield
    except IrisError as error:
        cause = error.__cause__
        if isinstance(cause, OSError) and cause.filename:  # a traceback prints this too
            cause.filename = safe_name(str(cause.filename))
        raise with_prefix(safe_name(str(source)), error) from cause


def with_prefix(prefix: str, error: IrisError) -> IrisError:
    """Return a copy of an error, with its attributes, whose message begins with a name."""
    named = type(error)(f"{prefix}: {error}")
    vars(named).update(vars(error))
    return named
