"""The `serve` verb."""

import hashlib
import ipaddress
import os
import secrets
import sys
from contextlib import ExitStack
from pathlib import Path
from typing import Annotated

import typer

import iriskit
from iriskit.api.names import DEFAULT_DETECTOR
from iriskit.cli.common import DetectorName, NewEncoder, NoImages, Scheduler, long_run, printable
from iriskit.cli.galleries import GalleryName, KeyFile, open_gallery

TOKEN_VARIABLE = "IRISKIT_TOKEN"


def serve(
    gallery: GalleryName,
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 takes any free port.")] = 8000,
    host: Annotated[str, typer.Option(help="The address to listen on.")] = "127.0.0.1",
    certfile: Annotated[
        Path | None, typer.Option(exists=True, dir_okay=False, help="A PEM certificate, for HTTPS.")
    ] = None,
    keyfile: Annotated[Path | None, typer.Option(exists=True, dir_okay=False, help="Its private key.")] = None,
    behind_proxy: Annotated[
        bool, typer.Option("--behind-proxy", help="Listen beyond loopback without TLS, since a proxy provides it.")
    ] = False,
    key_file: KeyFile = None,
    no_audit_reads: Annotated[
        bool, typer.Option("--no-audit-reads", help="Record only changes in the audit trail.")
    ] = False,
    encoder: NewEncoder = None,
    no_images: NoImages = False,
    detector: DetectorName = DEFAULT_DETECTOR,
    scheduler: Scheduler = None,
) -> None:
    """Serve the HTTP interface and the workbench. The token is IRISKIT_TOKEN, or is made at the first start."""
    with long_run("server", "%(asctime)s %(message)s"):
        import uvicorn

        from iriskit.server.access import require_unguessable
        from iriskit.server.app import create_app
        from iriskit.server.listener import Listener

        if given := os.environ.get(TOKEN_VARIABLE, "").strip():
            require_unguessable(given)
        with ExitStack() as opened:
            listener = opened.enter_context(Listener(host, port))
            address, port = listener.getsockname()[:2]
            if not (certfile or behind_proxy or ipaddress.ip_address(address).is_loopback):
                raise iriskit.IrisError(
                    f"on {host}, tokens and images would cross the network unencrypted; "
                    "give --certfile and --keyfile, or --behind-proxy if a proxy provides TLS"
                )
            options = {"encoder": encoder, "detector": detector, "keep_images": False if no_images else None}
            people = opened.enter_context(
                open_gallery(gallery, key_file, True, audit_reads=not no_audit_reads, scheduler=scheduler, **options)
            )
            url = f"{'https' if certfile else 'http'}://{f'[{address}]' if ':' in address else address}:{port}/"
            _warm_up(people)
            token, note = (given, f"The token is {TOKEN_VARIABLE}.") if given else _kept_token(people.name, url)
            config = uvicorn.Config(
                create_app(people, token, listener),
                access_log=False,  # its lines would hold names, and say who was looked up
                log_level="error",  # a stranger can cause a warning with every request
                loop="asyncio",  # uvloop would not call the listener's `accept`
                proxy_headers=False,  # the listener knows a connection by its true address
                ws="none",
                ssl_certfile=certfile,
                ssl_keyfile=keyfile,
            )
            try:
                config.load()
            except OSError as cause:
                raise iriskit.IrisError(f"{certfile}: not a PEM certificate with its key ({cause})") from cause
            print(printable(f"Serving {people.name} at {url}"), note, sep="\n", flush=True)
            uvicorn.Server(config).run([listener])


def _kept_token(gallery: str, url: str) -> tuple[str, str]:
    """Return the token and a line about it. It is kept in the user's own folder: a gallery's may be shared."""
    from iriskit.support.files import read_file, write_file

    file = Path(typer.get_app_dir("iriskit"), "tokens", hashlib.sha256(os.fsencode(gallery)).hexdigest()[:16])
    if first_start := not file.exists():
        write_file(file, secrets.token_urlsafe(32).encode(), private=True)
    token = read_file(file, 1000, iriskit.IrisError).decode(errors="replace").strip()
    if first_start or sys.stdout.isatty():
        return token, f"Workbench: {url}#token={token}\nToken: {token}\nIt is kept in {file}"
    return token, f"The token is in {file}"


def _warm_up(gallery: "iriskit.Gallery") -> None:
    """Load the networks, the kernel and the templates, so that the first request is as quick as the rest."""
    template, _ = iriskit.encode_and_assess(iriskit.render_eye(1).image)
    assert template
    iriskit.compare(template, template)
    gallery.load()
