"""Makes each change once, however often its request arrives, and even if the server is stopped halfway.

A phone numbers its changes upward, and sends `X-Change: PHONE.NUMBER` with every try of one.
"""

import hashlib
import threading
from collections.abc import Callable
from contextlib import suppress
from functools import wraps
from pathlib import Path
from typing import Any

from flask import abort, request
from pydantic import BaseModel, Field, ValidationError

from calibration.page.exchange import holding
from calibration.page.refusals import REFUSED_ERRORS, refusal
from edge.atomic import write_atomically
from edge.errors import OrchardError
from edge.media.files import files_in
from edge.media.photos import PHOTO_ENDINGS
from edge.service.control import ask

_KEPT_CHANGES = 200
_Reply = tuple[dict[str, Any], int]


class _Change(BaseModel):
    phone: str = Field(max_length=40)
    number: int
    files_before: str = ""
    """A digest of all that it can alter. If it is cut short, this tells whether it was made."""
    reply: _Reply | None = None


class _Log(BaseModel):
    changes: list[_Change] = []


class ChangeLog:
    def __init__(self, rig_file: Path, photo_folder: Path) -> None:
        self._rig_file, self._photo_folder = rig_file, photo_folder
        self._file = rig_file.with_name(f".{rig_file.name}.changes")
        self._lock = threading.Lock()
        self._changes: list[_Change] = []
        with suppress(FileNotFoundError, ValidationError):
            self._changes = _Log.model_validate_json(self._file.read_bytes()).changes

    def once(self, view: Callable[..., Any]) -> Callable[[], Any]:
        """Wraps a view that changes something. Such views then also run one at a time."""

        @wraps(view)
        def view_once() -> Any:
            name = request.headers.get("X-Change")
            with holding(self._lock):
                self._settle_unfinished()
                if name is None:  # from a script, which does not repeat its requests
                    return view()
                phone, _, number = name.rpartition(".")
                return self._reply_to(_Change.model_validate({"phone": phone, "number": number}), view)

        return view_once

    def _reply_to(self, change: _Change, view: Callable[[], dict[str, Any]]) -> _Reply:
        from_this_phone = {known.number: known.reply for known in self._changes if known.phone == change.phone}
        earlier_reply = from_this_phone.get(change.number)
        if earlier_reply:
            return earlier_reply
        if any(number > change.number for number in from_this_phone):
            abort(409, "a later change from this phone arrived first; try again")

        change.files_before = self._digest_of_files()
        self._changes = [*self._changes[-_KEPT_CHANGES:], change]
        self._write()
        try:
            reply = view(), 200
        except REFUSED_ERRORS as error:
            reply = refusal(error)
            if isinstance(error, OSError):  # it may be half made, so the files must tell
                return reply
        change.reply = reply
        with suppress(OSError):  # it is made, and after a restart the files would show that
            self._write()
        return reply

    def _settle_unfinished(self) -> None:
        """Only the last change can be unfinished. It was made if it left the files different."""
        if not self._changes or self._changes[-1].reply:
            return
        unfinished = self._changes[-1]
        if unfinished.files_before == self._digest_of_files():
            self._changes.pop()
        else:
            unfinished.reply = {"words": "Saved."}, 200
            with suppress(OrchardError):  # a running loop may not have been told yet
                ask(self._rig_file, "reload", may_stop_spraying=True)

    def _digest_of_files(self) -> str:
        photo_names = [path.name for path in files_in(self._photo_folder, PHOTO_ENDINGS)]
        return hashlib.sha256(self._rig_file.read_bytes() + ascii(photo_names).encode()).hexdigest()

    def _write(self) -> None:
        write_atomically(self._file, _Log(changes=self._changes).model_dump_json().encode(), durable=True)
