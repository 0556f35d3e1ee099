import logging
import os
import signal
import socket
import sys
from contextlib import closing
from pathlib import Path

import click
import cv2
import segno
from threadpoolctl import threadpool_limits
from waitress.server import create_server

from calibration.page.access import page_link, page_token
from calibration.page.sticker import sticker_page
from calibration.rig.measurement import chosen_camera
from edge.atomic import write_atomically
from edge.cli.output import FILE, FOLDER, INSTALLED_RIG, say
from edge.errors import OrchardError
from edge.rig.file import TEMPLATE, read_rig
from edge.rig.settings import Rig

_HERE = Path("rig.toml")
_EVERYWHERE = ("0.0.0.0", "::")
_NICENESS = 10

_rig_argument = click.argument("rig_file", type=FILE, required=False)
_port_option = click.option("--port", type=click.IntRange(0, 65535), default=8077)


def _usual_rig() -> Path:
    if not _HERE.exists():
        if Path(INSTALLED_RIG).exists():
            return Path(INSTALLED_RIG)
        write_atomically(_HERE, TEMPLATE.read_bytes(), durable=True)
        say(f"Wrote a new {_HERE}.")
    return _HERE


def _link(host: str, port: int, token: str) -> str:
    if host in _EVERYWHERE:
        short_name, _, _ = socket.gethostname().partition(".")
        host = f"{short_name}.local"
    return page_link(host, port, token)


def _show_link(link: str) -> None:
    segno.make(link).terminal(compact=True)
    click.echo(link)


def _listen(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        return socket.create_server((host, port), family=family)
    except OSError as error:
        problem = f"cannot listen on {host}:{port} ({error.strerror}); give another --host or --port"
        raise OrchardError(problem) from error


def _sources_by_camera(rig: Rig, sources: tuple[str, ...], camera_name: str | None) -> dict[int, str]:
    if camera_name is not None:
        if len(sources) != 1:
            raise OrchardError("--camera says which camera one --source is for; give --source once")
        return {chosen_camera(rig, camera_name): sources[0]}
    if sources and len(sources) != len(rig.cameras):
        raise OrchardError("give --source once for each of the rig's cameras, in their order, or once with --camera")
    return dict(enumerate(sources))


@click.command()
@_rig_argument
@click.option("--host", default="127.0.0.1", help="The address to listen on. A phone needs the robot's own.")
@_port_option
@click.option("--folder", type=FOLDER, help="For the photos and strokes.  [default: labelled, beside the rig file]")
@click.option(
    "--source",
    "sources",
    multiple=True,
    help="A camera, video or folder for when no loop runs, if not the rig's. Once for each camera, or with --camera.",
)
@click.option("--camera", "camera_name", metavar="NAME", help="The one camera that --source is for.")
@click.option("--new-token", is_flag=True, help="Shut out every earlier link and sticker.")
def page(
    rig_file: Path | None,
    host: str,
    port: int,
    folder: Path | None,
    sources: tuple[str, ...],
    camera_name: str | None,
    new_token: bool,
) -> None:
    """Serve the field page for RIG_FILE: by default rig.toml, or else the installed one, or else a new one."""
    from calibration.page.app import THREADS, make_app  # the sticker needs no scikit-learn
    from calibration.page.refusals import MAX_UPLOAD_BYTES
    from calibration.rig.viewfinder import Viewfinder

    rig_file = rig_file or _usual_rig()
    other_sources = _sources_by_camera(read_rig(rig_file), sources, camera_name)
    token = page_token(rig_file, new_token)
    try:
        listener = _listen(host, port)
    except OrchardError as error:
        if not new_token:
            raise
        _show_link(_link(host, port, token))
        say(f"Earlier links are shut out, even from a page that is running. No new page was started: {error}")
        return
    os.nice(_NICENESS)  # the loop comes first
    cv2.setNumThreads(1)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    logging.getLogger("waitress.queue").setLevel(logging.ERROR)
    with listener, closing(Viewfinder(rig_file, other_sources)) as viewfinder, threadpool_limits(1):
        app = make_app(viewfinder, folder or rig_file.parent / "labelled")
        server = create_server(
            app, sockets=[listener], threads=THREADS, max_request_body_size=MAX_UPLOAD_BYTES + 10**6, ident=None
        )
        address, real_port = listener.getsockname()[:2]
        _show_link(_link(host, real_port, token))
        if address in ("127.0.0.1", "::1"):
            say("Only this machine can open that. For a phone, add --host with the robot's address.")
        server.run()


@click.command()
@_rig_argument
@click.option("--host", required=True, help="The address at which the phone finds the robot.")
@_port_option
@click.option("--wifi", help="The hotspot's name. Its password is asked for.")
@click.option("--out", type=FILE, default="sticker.html")
def sticker(rig_file: Path | None, host: str, port: int, wifi: str | None, out: Path) -> None:
    """Write a sheet with the QR codes of the Wi-Fi and the page."""
    rig_file = rig_file or _usual_rig()
    read_rig(rig_file)
    network = None
    if wifi:
        password = click.prompt("Wi-Fi password", hide_input=True) if sys.stdin.isatty() else input()
        network = wifi, password
    link = _link(host, port, page_token(rig_file))
    write_atomically(out, sticker_page(link, network).encode(), mode=0o640)
    click.echo(f"Wrote {out}. Open it in a browser, and print it.")
