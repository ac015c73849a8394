"""A name for a folder that DVC does not track, which changes when it must be filled again."""

import uuid
from pathlib import Path

from cxrflow.atomic import write_text


def folder_identity(folder: Path) -> str:
    file = folder / "identity"
    if not file.exists():
        write_text(file, uuid.uuid4().hex)
    return file.read_text(errors="replace")


def forget_identity(folder: Path) -> None:
    (folder / "identity").unlink(missing_ok=True)
