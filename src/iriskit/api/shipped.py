"""Finding a network's file: in one of the two shipped sets, or where the user says."""

import os
from functools import cache
from pathlib import Path
from typing import TypeVar

from iriskit.api.names import DEFAULT_SEGMENTER, MODELS_VARIABLE, OPEN, SEGMENTER_FOLDER
from iriskit.support.errors import ModelError
from iriskit.support.runtime import SHIPPED_MODELS, Network, load_network, load_once

Segmenter = TypeVar("Segmenter")

# A network's name -> the folder of its set. Both hold the same files.
SETS = {"compact": SHIPPED_MODELS, OPEN: SHIPPED_MODELS / OPEN}


@cache
def installed(folder: Path, *names: str) -> Path:
    """Return a shipped model's path. A site may have deleted the research weights."""
    if not (path := folder.joinpath(*names)).exists():
        raise ModelError(f"{path.name} is not installed; to use only the open models, set {MODELS_VARIABLE}={OPEN}")
    return path


def network_file(name: str | os.PathLike[str], file: str, role: str, verb: str) -> Path:
    """Return the `file` of the set that `name` stands for, or else the path that it is."""
    if name in SETS:
        return installed(SETS[str(name)], file)
    if not (path := Path(name).absolute()).is_file():
        raise ModelError(f"{name}: no such {role}; use {', '.join(SETS)}, or a file from 'iriskit train {verb}'")
    return path


def segmenter_for(start: object, named: Segmenter | None) -> Segmenter | str:
    """Return the segmenter for fine-tuning. From an open start it is the open one, or research terms would come in."""
    return named if named is not None else OPEN if start == OPEN else DEFAULT_SEGMENTER


def beside_segmenter(segmenter: object, file: str, device: str) -> Network:
    """Load a network that helps every segmenter: from the segmenter's own folder, or else from the default one's."""
    if isinstance(segmenter, str) and segmenter in SETS:
        path = installed(SETS[segmenter], SEGMENTER_FOLDER, file)
    elif not isinstance(segmenter, str | os.PathLike) or not (path := Path(segmenter, file).absolute()).is_file():
        if segmenter is DEFAULT_SEGMENTER:
            raise ModelError(f"{segmenter}: it has no {file}; {MODELS_VARIABLE} must name a whole set of models")
        return beside_segmenter(DEFAULT_SEGMENTER, file, device)
    return load_once(load_network, path, device)
