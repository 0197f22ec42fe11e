"""What every part of the public `Gallery` stands on: the open database, the templates in memory, the audit trail."""

import getpass
import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from copy import copy
from typing import Self

from iriskit.api.detectors import DetectorName, load_detector
from iriskit.api.encoders import EncoderName, load_encoder, load_encoder_for
from iriskit.api.names import DEFAULT_DETECTOR, DEFAULT_SEGMENTER
from iriskit.api.segmenters import SegmenterName
from iriskit.encoding.encoder import Encoder, under_calibration_of
from iriskit.gallery import schema
from iriskit.gallery.audit import Note, Trail, write_notes
from iriskit.gallery.cipher import check_key
from iriskit.gallery.database import Database
from iriskit.gallery.index import Index
from iriskit.gallery.location import locate_database
from iriskit.gallery.names import check_actor
from iriskit.gallery.rewriting import migrate
from iriskit.gallery.store import Store
from iriskit.gallery.writer import Writer
from iriskit.support.errors import GalleryError, prefix_errors
from iriskit.support.pools import open_pool


def system_user() -> str:
    try:
        return getpass.getuser()
    except (OSError, KeyError):  # a container's user may have no name
        return f"user {os.getuid()}"


def overrides(**allowed: bool) -> str:
    return " ".join(name for name, given in allowed.items() if given)


class OpenGallery:
    def __init__(
        self,
        path_or_url: str | os.PathLike[str],
        create: bool = True,
        *,
        key: bytes | None = None,
        encoder: EncoderName | None = None,
        keep_images: bool | None = None,
        segmenter: SegmenterName = DEFAULT_SEGMENTER,
        detector: DetectorName = DEFAULT_DETECTOR,
        actor: str | None = None,
        audit_reads: bool = True,
        scheduler: str | None = None,
        workers: int | None = None,
        cache: bool = True,
    ) -> None:
        self._segmenter, self._named_encoder = segmenter, load_encoder(encoder) if encoder else None
        self._images_named, self._detector = keep_images is not None, detector
        self._actor, key = system_user() if actor is None else actor, check_key(key)
        check_actor(self._actor)
        load_detector(detector)  # a wrong name is an error now
        with ExitStack() as opened:
            self._pool = open_pool(scheduler, workers, cache)
            opened.callback(self._pool.close)
            self._database = Database(locate_database(path_or_url, create), key)
            opened.callback(self._database.close)
            self._index, self._shared = Index(self._database, self._pool), bool(scheduler)
            opened.callback(self._index.clear)
            self._trail = Trail(self._database, audit_reads)
            opened.callback(self._trail.close)
            self._make_or_migrate(create, keep_images)
            self._require_options(keep_images, encoder)
            self._opened = opened.pop_all()

    def _make_or_migrate(self, create: bool, keep_images: bool | None) -> None:
        with Store.open(self._database) as store:
            if (version := store.version()) == schema.VERSION:
                return
        if version is None and not create:
            raise GalleryError(f"{self._database.name}: no gallery is there; 'enroll' makes one")
        if version is None and self._named_encoder:
            self._named_encoder.scheme.impostors.require_calibrated()
        with Writer.open(self._database) as writer:
            if (version := writer.version()) is None:  # another process may have been quicker
                writer.create(self._named_encoder or load_encoder(), keep_images is not False)
                write_notes(writer, Note(self._actor, "create"))
            elif version < schema.VERSION:
                migrate(writer)
                write_notes(writer, Note(self._actor, "migrate"))

    def _require_options(self, keep_images: bool | None, encoder: EncoderName | None) -> None:
        if keep_images not in (None, kept := self.keeps_images):
            raise GalleryError(f"{self._database.name}: the gallery was made to keep {'' if kept else 'no '}images")
        if (named := self._named_encoder) is None:
            return
        own = self.encoder
        if isinstance(encoder, str):
            named = load_encoder_for(encoder, own.scheme)
        if not named.calibrated:  # a bare function or network takes the gallery's calibration
            with prefix_errors(self._database.name):
                named = under_calibration_of(own, named)
        if named.scheme != own.scheme:
            raise GalleryError(
                f"{self._database.name}: the gallery has another encoder or calibration ({own.scheme}); upgrade it"
            )
        self._index.given_encoder = named

    @contextmanager
    def _changing(self, action: str, detail: str = "") -> Iterator[tuple[Writer, Note]]:
        """Give a write transaction that ends with its own audit event, for the block to fill in."""
        note = Note(self._actor, action, detail=detail)
        with self._trail.refusals(note), self._trail.writing() as writer:
            yield writer, note
            write_notes(writer, note)

    def _drop_erased_codes(self) -> None:
        if self._index.in_use or self._shared:
            self.load()

    def close(self) -> None:
        """Release the database, the templates in memory and any cluster. Leaving a `with` block does so too.

        Example:
            >>> iriskit.Gallery("staff.db").close()
        """
        self._opened.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def acting_as(self, actor: str) -> Self:
        """Work under another name in the audit trail.

        Args:
            actor: Who is at work: up to 100 printable characters.

        Returns:
            The same open gallery, whose events are theirs. Closing either closes both.

        Example:
            >>> _ = gallery.acting_as("desk 2").enroll("Ann", iriskit.render_eye(1).image)
            >>> gallery.captures("Ann")[0].enrolled_by
            'desk 2'
        """
        check_actor(actor)
        twin = copy(self)
        twin._actor = actor
        return twin

    @property
    def encoder(self) -> Encoder:
        """The gallery's own encoder, for making templates that suit it. Its `terms` say who may use it."""
        with Store.open(self._database) as store:
            return self._index.encoder(store)

    @property
    def detector(self) -> DetectorName:
        """The attack detector that it was opened with."""
        return self._detector

    @property
    def keeps_images(self) -> bool:
        """Whether it keeps each capture's image, which `upgrade` needs."""
        with Store.open(self._database) as store:
            return bool(store.settings.keep_images)

    @property
    def encrypted(self) -> bool:
        """Whether a key protects its names, attributes, templates and images."""
        with Store.open(self._database) as store:
            return store.settings.cipher is not None

    @property
    def name(self) -> str:
        """The file's full path, or a URL that says which database it is and holds no password."""
        return self._database.name

    def load(self) -> int:
        """Bring the templates into memory now, and not at the first search.

        Returns:
            The number of templates.

        Raises:
            GalleryError: The gallery cannot be read or written.

        Example:
            >>> gallery.load()
            0
        """
        return self._index.snapshot().size
