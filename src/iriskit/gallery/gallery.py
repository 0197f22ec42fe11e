"""The public `Gallery`. Its methods are in the classes that it joins, one for each of the service's roles."""

from iriskit.gallery import tokens
from iriskit.gallery.administration import Administration
from iriskit.gallery.audit import REFUSED, Note
from iriskit.gallery.registry import Registry
from iriskit.gallery.results import Token
from iriskit.gallery.station import Station
from iriskit.gallery.store import Store


class Gallery(Station, Registry, Administration):
    """People's eyes in a SQLite file or a PostgreSQL database. Threads and processes may share one.

    `len`, `in` and iteration are over the subjects' names. The methods' examples start from an empty, open
    `gallery`.

    Args:
        path_or_url: A file's path, or a PostgreSQL URL or connection string.
        create: Make the gallery if it is not there.
        key: 32 random bytes, which encrypt a new gallery and open an encrypted one.
        encoder: For a new gallery, a calibrated encoder as `load_encoder` takes it. A gallery whose encoder is a
            function needs that function each time it is opened to encode images.
        keep_images: Whether a new gallery keeps images, which `upgrade` needs. By default it does.
        segmenter: A name, model file or function: whatever `segment` takes.
        detector: The attack detector: whatever `assess` takes.
        actor: Who is at work, for the audit trail. By default the system's user.
        audit_reads: Record searches, refusals, image reads and exports, which needs leave to write. Changes are always
            recorded.
        scheduler: The address of a Dask cluster, to encode and search there.
        workers: The number of threads here; by default one a core.
        cache: Keep the templates in memory. Otherwise each search reads them afresh, in little memory.

    Raises:
        GalleryError: It cannot be opened, or was made with other options.
        WrongKeyError: The key is missing or wrong. Nothing was changed.
        ModelError: The encoder cannot be loaded, or is not calibrated.
        ClusterError: The scheduler cannot be reached.

    Example:
        >>> with iriskit.Gallery("staff.db") as staff:
        ...     _ = staff.enroll("Ann", iriskit.render_eye(1).image)
        ...     list(staff)
        ['Ann']
    """


def describe(gallery: Gallery) -> dict[str, str | bool]:
    encoder = gallery.encoder
    facts = {"keeps_images": gallery.keeps_images, "encrypted": gallery.encrypted}
    return {"encoder": str(encoder.scheme), "terms": encoder.terms, **facts}


def token_holder(gallery: Gallery, secret: str) -> Token | None:
    """Return the named token that a secret belongs to, unless it was revoked."""
    with Store.open(gallery._database) as store:
        return tokens.holder_of(store, secret)


def note_forbidden(gallery: Gallery, request: str) -> None:
    """Record that the service turned down a request as beyond its token's role."""
    gallery._trail.soon(Note(gallery._actor, "request", REFUSED, detail=request))
