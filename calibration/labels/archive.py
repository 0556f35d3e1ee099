"""A set of labelled photos as it was downloaded: in a zip file."""

import contextlib
import shutil
import zipfile
import zlib
from pathlib import Path

from edge.errors import OrchardError

MAX_FILES = 500_000
_NAME_IS_UTF8 = 0x800


def unpack(archive: Path, folder: Path) -> None:
    """Nothing lands outside the folder, whatever the names in the archive say."""
    folder.mkdir()
    try:
        with zipfile.ZipFile(archive) as zipped:
            members = zipped.infolist()
            _check_room(archive, members, folder)
            for member in members:
                member.filename = _intended_name(member)
                zipped.extract(member, folder)
    except (zipfile.BadZipFile, zlib.error, EOFError) as error:
        raise OrchardError(f"{archive} is broken, or is no zip file; download it again, or give a folder") from error
    except (RuntimeError, NotImplementedError) as error:
        raise OrchardError(f"{archive} needs a password or another program; unpack it, and give the folder") from error


def _check_room(archive: Path, members: list[zipfile.ZipInfo], folder: Path) -> None:
    if len(members) > MAX_FILES:
        raise OrchardError(f"{archive} is over the limit of {MAX_FILES} files; export fewer photos")
    needed_bytes = sum(member.file_size for member in members)
    if needed_bytes > shutil.disk_usage(folder).free / 2:  # the robot's logs may share that disk
        raise OrchardError(
            f"{archive} unpacks to {needed_bytes // 10**6} MB, too much for {folder.parent.parent}; "
            "unpack it on a larger disk, and give the folder"
        )


def _intended_name(member: zipfile.ZipInfo) -> str:
    """Windows may write backslashes, and macOS and Linux write UTF-8 without saying so."""
    name = member.filename.replace("\\", "/")
    if not member.flag_bits & _NAME_IS_UTF8:
        with contextlib.suppress(UnicodeError):
            return name.encode("cp437").decode()
    return name
