"""The robot's end of a push: the file arrives whole and works, or it leaves no trace."""

import hashlib
import os
import select
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import edge
from edge.atomic import alone_in, remove_drafts, replacing
from edge.cameras.settings import match_model
from edge.errors import OrchardError
from edge.perception.perception import check_model
from edge.rig.settings import Rig
from edge.vision.classes import Role
from edge.vision.scaling import warm_up_frame

SEND_IT = "send-the-model"
"""The line by which the robot asks for the file's bytes."""
_PATIENCE_S = 60
_PIECE_BYTES = 1 << 16


@contextmanager
def only_push(models: Path) -> Iterator[Path]:
    """Gives the folder for arriving files, without what a power cut has left there."""
    incoming = models / ".incoming"
    incoming.mkdir(parents=True, exist_ok=True)
    with alone_in(incoming, "another push to this robot is under way; try again in a minute"):
        remove_drafts(incoming)
        yield incoming


def has_checksum(path: Path, sha256: str) -> bool:
    return path.is_file() and hashlib.sha256(path.read_bytes()).hexdigest() == sha256


def receive_file(source: int, size: int, sha256: str, incoming: Path, target: Path) -> None:
    """`source` is a file descriptor. The file is on the disk before any rig file can name it."""
    arrived = incoming / "arrived.onnx"
    with replacing(arrived, durable=True) as draft:
        with draft.open("wb") as file:
            while file.tell() < size:
                file.write(_next_piece(source, size - file.tell()))
        if not has_checksum(draft, sha256):
            raise OrchardError("the model arrived damaged, and nothing was changed; push it again")
    arrived.replace(target)
    folder = os.open(target.parent, os.O_RDONLY)
    try:
        os.fsync(folder)
    finally:
        os.close(folder)


def _next_piece(source: int, most_bytes: int) -> bytes:
    readable, _, _ = select.select([source], [], [], _PATIENCE_S)
    piece = os.read(source, min(most_bytes, _PIECE_BYTES)) if readable else b""
    if not piece:
        raise OrchardError("the link was lost, and nothing was changed; push it again")
    return piece


def try_model(rig: Rig, cameras: list[int], name: str) -> str | None:
    """Refuses one that this robot could not start with, also while its loop is stopped. Returns a warning, if any."""
    model = edge.load(name, rig.threads)
    _ = model.segment(warm_up_frame()).fruit
    for camera in cameras:
        with_model = rig.cameras[camera].model_copy(update={"model": name})
        check_model(rig.with_camera(camera, with_model), camera, model)
        _, mismatch = match_model(rig.cameras[camera], model)
        if mismatch and rig.sprays:
            raise OrchardError(mismatch)
    if not model.class_table.ids_with(Role.AVOID) and any(_avoids(rig.model_of(camera)) for camera in cameras):
        return "the earlier model kept clear of people or animals, and this one does not"
    return None


def _avoids(name: str) -> bool:
    try:
        return bool(edge.load(name).class_table.ids_with(Role.AVOID))
    except OrchardError:  # a broken model is a good reason for a push
        return False
