"""Telling whose eye a file shows from its place in a folder (docs/evaluation.md)."""

import re
from collections.abc import Iterator, Sequence
from pathlib import PurePath
from typing import NamedTuple

from iriskit.support.errors import DataSetError

_EYES = {"l": "left", "left": "left", "os": "left", "r": "right", "right": "right", "od": "right"}
_SIDE = "|".join(_EYES)
_EYE_FOLDER = re.compile(rf"({_SIDE})(?:[_ -]?eye)?", re.IGNORECASE)
# left, alice_left, 01_L, alice_L_2, left2
_NAME_AND_EYE = re.compile(
    rf"(?:(?P<name>.+?)(?:[_-]| (?=left|right)))?(?P<eye>{_SIDE})(?:[_ -]?eye)?(?:(?:[_ -]|(?<=t))\d+)?", re.IGNORECASE
)
# How files are named inside one subject's folder: left, 01_L. A number before a whole word is a subject's.
_CAPTURE_AND_EYE = re.compile(r"left|right|(\d+_)?[lr]", re.IGNORECASE)
# Levels that sort captures, and name nobody. The last is UBIRIS v2's.
_SESSION_OR_SPLIT = re.compile(
    r"(session|sessao|sess|visit|day|fold|split)[_ -]?\d+|\d{4}-\d\d-\d\d"
    r"|train(ing)?|test(ing)?|val|valid(ation)?|dev|gallery|probes?|enroll?(ment)?|classes_\d+_\d+_part\d",
    re.IGNORECASE,
)
_CASIA_V1 = re.compile(r"(?P<number>\d{3})_(?P<session>[12])_\d")
_CASIA = re.compile(r"(?P<name>S\d(?P<number>\d{3}))(?P<eye>[LR])\d\d")
_CASIA_TWINS = re.compile(r"(?P<family>[^/]+)/(?P<twin>[12])(?P<eye>[LR])/S3\d+[LR]\d\d")
_UBIRIS_V1 = re.compile(r"Img_(?P<number>\d+)_(?P<session>[12])_\d+")
_UBIRIS_V2 = re.compile(r"C(?P<iris>\d+)_S(?P<session>\d)_I\d+")
_UPOL = re.compile(r"(?P<number>\d{3})(?P<eye>[LR])_\d")
_CURE = "lay files out as SUBJECT/left/NAME or SUBJECT/NAME_left.png, or list them in a manifest"


class _Published(NamedTuple):
    """What a file's name says in a published data set. Those with one eye a subject do not say which."""

    number: int
    name: str
    eye: str
    session: str | None


def eye_named(text: str) -> str:
    if text.lower() not in _EYES:
        raise DataSetError(f"eye is {text!r}; write left, right, L or R")
    return _EYES[text.lower()]


def eye_in(path: PurePath) -> str | None:
    """Return the eye that a file's own folder or its name tells, if either does."""
    published = _published(path.stem)
    return _split_eye(path.parts[-2:-1], path)[1] or (published.eye if published else _eye_in_name(path)) or None


def identities(paths: Sequence[PurePath], need_eyes: bool) -> Iterator[tuple[str, str]]:
    """Yield the subject and eye of each of a folder's files, from their paths inside it. An unknown eye is empty."""
    depths_with_names = {
        depth
        for path in paths
        for depth, folder in enumerate(path.parts[:-1])
        if not (_SESSION_OR_SPLIT.fullmatch(folder) or _EYE_FOLDER.fullmatch(folder))
    }
    named_files: dict[str, tuple[str, PurePath]] = {}
    for path in paths:
        folders, eye = _split_eye(path.parts[:-1], path)
        # Among people's folders, Val is a person too.
        names = [folder for folder in folders if not _SESSION_OR_SPLIT.fullmatch(folder)] or [
            folder for folder in folders if path.parts.index(folder) in depths_with_names
        ]
        if twins := _CASIA_TWINS.fullmatch("/".join([*names, path.stem])):
            yield f"{twins['family']}-{twins['twin']}", eye_named(twins["eye"])
        elif len(names) == 1 and eye:
            yield names[0], eye
        elif published := _published(path.stem):
            yield _published_subject(published, names, path), eye or published.eye
        else:
            subject, eye = _plain_subject(names, path), _eye_in_name(path)
            if need_eyes and not eye:
                raise DataSetError(f"cannot tell which eye {path} is; {_CURE}")
            if other := _other_name(subject, path):
                first_name, first = named_files.setdefault(subject, (other, path))
                if first_name != other:
                    raise DataSetError(f"cannot tell if {first} and {path} are one person's or two; {_CURE}")
            yield subject, eye


def _split_eye(folders: Sequence[str], path: PurePath) -> tuple[list[str], str]:
    """Take the folder that names an eye out of a file's folders."""
    for depth in reversed(range(len(folders))):
        if match := _EYE_FOLDER.fullmatch(folders[depth]):
            eye = eye_named(match[1])
            # Only a plain label can contradict: L/gaze_right.png is a left eye.
            if _CAPTURE_AND_EYE.fullmatch(path.stem) and _eye_in_name(path) != eye:
                raise DataSetError(f"{path} is named for one eye, and its folder for the other; move or rename it")
            return [*folders[:depth], *folders[depth + 1 :]], eye
    return list(folders), ""


def _eye_in_name(path: PurePath) -> str:
    match = _NAME_AND_EYE.fullmatch(path.stem)
    return eye_named(match["eye"]) if match else ""


def _published(stem: str) -> _Published | None:
    if match := _UBIRIS_V2.fullmatch(stem):
        # Irises are numbered, each subject's right and then left.
        number, is_left = divmod(int(match["iris"]) + 1, 2)
        return _Published(number, str(number), "left" if is_left else "right", match["session"])
    for pattern in (_CASIA, _CASIA_V1, _UBIRIS_V1, _UPOL):
        if match := pattern.fullmatch(stem):
            fields = match.groupdict()
            eye = eye_named(fields["eye"]) if "eye" in fields else ""
            return _Published(int(fields["number"]), fields.get("name", fields["number"]), eye, fields.get("session"))
    return None


def _published_subject(published: _Published, names: Sequence[str], path: PurePath) -> str:
    if not names:
        return published.name
    subject, *below = names
    agrees = subject == published.name or (subject.isdecimal() and int(subject) == published.number)
    if not agrees or below not in ([], [published.session]):
        raise _ambiguous(path, [*names, published.name])
    return subject


def _plain_subject(names: Sequence[str], path: PurePath) -> str:
    if len(names) > 1:
        raise _ambiguous(path, names)
    if names:
        return names[0]
    match = _NAME_AND_EYE.fullmatch(path.stem)
    if match and match["name"] and not _CAPTURE_AND_EYE.fullmatch(path.stem):
        return match["name"]
    if match or len(path.parts) > 1:
        raise DataSetError(
            f"{path} names nobody, so this looks like one subject's folder; "
            "give the folder above it, or name the subject"
        )
    return path.stem


def _other_name(subject: str, path: PurePath) -> str:
    """Return the letters of NAME in NAME_left.png, unless they are the subject's own."""
    match = _NAME_AND_EYE.fullmatch(path.stem)
    name = (match["name"] or "").casefold() if match else ""
    return "" if subject.casefold() in name else "".join(filter(str.isalpha, name))


def _ambiguous(path: PurePath, names: Sequence[str]) -> DataSetError:
    return DataSetError(
        f"cannot tell whose eye {path} is: the subject could be {' or '.join(map(repr, dict.fromkeys(names)))}; "
        "give the folder that holds the subjects, name sessions session1, session2 and so on, or write a manifest"
    )
