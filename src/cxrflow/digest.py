"""Short hashes that name things by their content."""

import hashlib
import json
from pathlib import Path
from typing import Any

LENGTH = 16


def digest(*values: Any) -> str:
    """Hash anything that JSON can hold."""
    return hashlib.sha256(json.dumps(values, sort_keys=True).encode()).hexdigest()[:LENGTH]


def digest_files(path: Path) -> str:
    """Hash a file, or the names and contents of a folder's files."""
    files = sorted(path.rglob("*")) if path.is_dir() else [path]
    hashes = {}
    for file in filter(Path.is_file, files):
        with file.open("rb") as stream:
            name = file.relative_to(path).as_posix()
            hashes[name] = hashlib.file_digest(stream, "sha256").hexdigest()
    return digest(hashes)


def digest_code(package: str) -> str:
    """Hash one of cxrflow's subpackages, or with "." its top-level modules."""
    folder = Path(__file__).parent / package
    found = folder.glob("*.py" if package == "." else "**/*")
    files = (file for file in found if file.is_file() and "__pycache__" not in file.parts)
    return digest({file.relative_to(folder).as_posix(): file.read_text("utf-8") for file in files})
