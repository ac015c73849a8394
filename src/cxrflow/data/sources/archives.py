"""Archives among the radiographs. They are never unpacked, and never passed over in silence."""

import re
from contextlib import suppress
from pathlib import Path
from zipfile import BadZipFile, ZipFile

from cxrflow.data.sources.files import PICTURE_SUFFIX, may_hold_picture

MEND = "this is an archive, and nothing in it is read. Unpack it, or move it out of the source."
_SUFFIX = re.compile(r"(\.tar)?\.(zip|7z|rar|tar|tgz|gz|bz2|xz|zst|iso)$", re.I)
_SIGNATURES = (b"PK\x03\x04", b"7z\xbc\xaf", b"Rar!", b"\x1f\x8b", b"BZh", b"\xfd7zXZ")


def is_packed(path: Path) -> bool:
    """Whether a file that is no picture is an archive that may hold radiographs not found here."""
    if not _is_archive(path):
        return False
    unpacked = path.parent / _SUFFIX.sub("", path.name)
    try:
        with ZipFile(path) as archive:
            names = [name for name in archive.namelist() if not name.endswith("/")]
    except (BadZipFile, OSError, ValueError, NotImplementedError):
        return may_hold_picture(unpacked.name) and (unpacked == path or not unpacked.exists())
    names = [name for name in names if all(map(may_hold_picture, name.split("/")))]
    return not any(all((to / name).exists() for name in names) for to in (path.parent, unpacked))


def _is_archive(path: Path) -> bool:
    if _SUFFIX.search(path.name):
        return True
    # Slides and other documents are zip files too.
    if not path.suffix[1:].isalpha() or PICTURE_SUFFIX.search(path.name):
        with suppress(OSError), path.open("rb") as file:
            return file.read(8).startswith(_SIGNATURES)
    return False
