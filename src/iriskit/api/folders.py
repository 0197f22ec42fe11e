"""Finding the files in a folder, with nothing left out in silence."""

import os
import re
from collections import deque
from collections.abc import Collection
from dataclasses import dataclass, field
from pathlib import Path

from iriskit.api.image_formats import IMAGE_SUFFIXES
from iriskit.api.images import holds_image
from iriskit.core import template
from iriskit.support.errors import IrisError, warn
from iriskit.support.files import starts_with

# What operating systems, file servers and version control leave in folders.
_LITTER = re.compile(
    r"\._.*|\.DS_Store|__MACOSX|\.Spotlight-V100|\.fseventsd|\.TemporaryItems|\.localized|Icon\r|\.Trash.*"
    r"|(eh)?thumbs\.db|desktop\.ini|\$RECYCLE\.BIN|System Volume Information|.*:Zone\.Identifier|~\$.*|\.~lock\..*"
    r"|lost\+found|\.directory|@eaDir|\.git.*|\.svn|\.ipynb_checkpoints",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Scan:
    """The wanted `files`, sorted, and the error for each place that could not be looked into."""

    files: list[Path] = field(default_factory=list)
    unreadable: dict[Path, IrisError] = field(default_factory=dict)


def scan(folder: Path, suffixes: Collection[str] = IMAGE_SUFFIXES, output: Path | None = None) -> Scan:
    """Search at any depth and through links, less an `output` folder inside. Warn of all else that is left out."""
    found, entered = Scan(), dict[Path, Path]()
    output = output and Path(os.path.realpath(output))
    waiting = deque([folder])

    def enter(path: Path) -> None:
        real = path.resolve()
        if path != folder and real == output:
            leave_out(path, "it is the output folder")
        elif real in entered:
            leave_out(path, f"it is the same folder as {entered[real]}")
        elif path != folder and real in folder.resolve().parents:
            leave_out(path, f"it leads back to a folder above {folder}")
        else:
            entered[real] = path
            entries = sorted(entry for entry in path.iterdir() if not _LITTER.fullmatch(entry.name))
            # Links wait until last, so that a folder which is reached twice goes by its own name.
            waiting.extendleft(reversed([entry for entry in entries if not entry.is_symlink()]))
            waiting.extend(entry for entry in entries if entry.is_symlink())

    while waiting:
        path = waiting.popleft()
        try:
            if path != folder and path.name.startswith("."):
                leave_out(path, "it is hidden")
            elif path.is_dir():
                enter(path)
            elif is_wanted(path, suffixes):
                found.files.append(path)
            else:
                leave_out(path, f"it is not {'an image' if '.png' in suffixes else 'a template'} that iriskit reads")
        except OSError as cause:
            found.unreadable[path] = IrisError(f"{path}: cannot be read: {cause.strerror}")
    found.files.sort()
    return found


def is_wanted(path: Path, suffixes: Collection[str]) -> bool:
    """Tell whether a file is of a kind that `suffixes` name, by its content or, as it may be damaged, its name."""
    if path.exists() and not path.is_file():
        return False  # reading a pipe could take for ever
    return (
        path.suffix.lower() in suffixes
        or (template.SUFFIX in suffixes and starts_with(path, template.MAGIC))
        or (holds_image(path) and ".png" in suffixes)
    )


def leave_out(path: Path, reason: str) -> None:
    warn(f"left out {path}: {reason}")
