"""The one rule for what an option names: cxrflow replaces only a file that is as it wrote it."""

import hashlib
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from platformdirs import user_cache_path

from cxrflow.atomic import writing
from cxrflow.errors import InputError


def require_free_file(path: Path, option: str, *suffixes: str) -> None:
    """Call this before the work, so that a refusal wastes none."""
    if path.suffix.lower() not in suffixes:
        raise InputError("bad_option", f"{option} {path}: give a name that ends in {suffixes[0]}.")
    _require_own(path)


def require_free_folder(path: Path) -> None:
    if os.path.lexists(path) and (not path.is_dir() or any(path.iterdir())):
        raise InputError("folder_exists", f"{path} exists, and is not empty. Name a new folder.")


@contextmanager
def output_file(path: Path) -> Iterator[Path]:
    """Yield a scratch path that becomes `path`, which a later command may then replace."""
    with writing(path) as scratch:
        yield scratch
        _require_own(path)
    with suppress(OSError):  # Without the receipt the file is merely not replaced.
        (receipt := _receipt(path)).parent.mkdir(parents=True, exist_ok=True)
        receipt.touch()


@contextmanager
def output_folder(path: Path) -> Iterator[Path]:
    """Yield a scratch path that becomes the folder `path`, which must be new or empty."""
    require_free_folder(path)
    with writing(path.resolve()) as scratch:
        yield scratch
        require_free_folder(path)


def _require_own(path: Path) -> None:
    if os.path.lexists(path) and (
        path.is_symlink() or not path.is_file() or not _receipt(path).exists()
    ):
        raise InputError(
            "file_exists",
            f"{path} exists, and cxrflow did not write it as it is now. Name another file, or "
            "move that one away.",
        )


def _receipt(path: Path) -> Path:
    """An empty file in the user's cache, named by a hash of the output's place and content."""
    with path.open("rb") as file:
        content = hashlib.file_digest(file, "sha256")
    content.update(os.fsencode(path.resolve()))
    return user_cache_path("cxrflow") / "written" / content.hexdigest()
