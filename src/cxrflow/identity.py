"""A name for a folder that DVC does not track, which changes when it must be filled again."""

import uuid
from pathlib import Path

from cxrflow.atomic import write_text


def folder_identity(folder: Path) -> str:
    file = folder / "identity"
    if not file.exists():
        write_text(file, uuid.uuid4().hex)
    return _text(file) + _text(_damage_report(folder))


def report_damage(folder: Path) -> None:
    """Change a folder's identity without touching the folder, so that its stage runs again."""
    write_text(_damage_report(folder), uuid.uuid4().hex)


def unanswered_report(folder: Path, part: Path) -> str:
    """The folder's latest report of damage, or "" if this part of it has been checked since."""
    report = _text(_damage_report(folder))
    return "" if report == _text(_answer(part)) else report


def answer_report(part: Path, report: str) -> None:
    # The report stays: removing it would change the identity once more.
    write_text(_answer(part), report)


def _answer(part: Path) -> Path:
    return part.with_name(f"checked-{part.name}")


def _damage_report(folder: Path) -> Path:
    return folder.absolute().with_name(f".{folder.absolute().name}-damage-report")


def _text(file: Path) -> str:
    return file.read_text(errors="replace") if file.exists() else ""
