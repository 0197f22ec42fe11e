"""Images labelled as honest or as a kind of attack, from a manifest or from folders named so."""

from dataclasses import dataclass
from pathlib import Path

from iriskit.api.folders import scan
from iriskit.api.image_formats import IMAGE_SUFFIXES
from iriskit.api.listing import manifest_rows
from iriskit.support.errors import DataSetError, prefix_errors

_HONEST = {"honest", "bona fide", "bonafide", "live", "real", "genuine", "none", "no", "false", "0"}


@dataclass(frozen=True)
class Presentation:
    """`attack` is the kind, or None for an honest capture. Without a known `subject`, each image is its own."""

    path: Path
    attack: str | None
    subject: str


def load_presentations(*sources: Path) -> list[Presentation]:
    """Read manifests (`path,attack[,subject]`), or folders whose first level names the kind."""
    listed: dict[Path, Presentation] = {}
    for source in sources:
        if source.is_dir():
            found = _in_folder(source)
        else:
            rows = manifest_rows(source, "attack")
            found = [Presentation(path, _kind(row["attack"]), row.get("subject", path.name)) for path, row in rows]
        for each in found:
            if listed.setdefault(each.path, each) is not each:
                raise DataSetError(f"{source}: {each.path} is listed twice")
    return list(listed.values())


def _in_folder(folder: Path) -> list[Presentation]:
    with prefix_errors(folder):
        found = scan(folder, IMAGE_SUFFIXES)
        for error in found.unreadable.values():
            raise DataSetError(*error.args)
        places = {path: path.relative_to(folder).parts for path in found.files}
        if not places or min(map(len, places.values())) < 2:
            raise DataSetError("put each image in a folder that names its kind: honest, print, screen or lens")
    return [Presentation(path, _kind(parts[0]), parts[1]) for path, parts in places.items()]


def _kind(label: str) -> str | None:
    words = label.lower().replace("_", " ").replace("-", " ").split()
    return None if " ".join(words) in _HONEST or words[:1] == ["no"] else "-".join(words)
