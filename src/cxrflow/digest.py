"""Short hashes that name things by their content."""

import hashlib
import json
import re
from pathlib import Path
from typing import Any

LENGTH = 16
FILE_MANAGERS = re.compile(r"\.DS_Store|\._.+|Thumbs\.db|desktop\.ini")
"""What Finder and Explorer leave in a folder that was only looked at."""


def digest(*values: Any) -> str:
    """Hash anything that JSON can hold."""
    return hashlib.sha256(json.dumps(values, sort_keys=True).encode()).hexdigest()[:LENGTH]


def digest_files(path: Path) -> str:
    """Hash a file, or the names and contents of a folder's files."""
    files = [path]
    if path.is_dir():
        files = sorted(file for file in path.rglob("*") if not FILE_MANAGERS.fullmatch(file.name))
    hashes = {}
    for file in filter(Path.is_file, files):
        with file.open("rb") as stream:
            name = file.relative_to(path).as_posix()
            hashes[name] = hashlib.file_digest(stream, "sha256").hexdigest()
    return digest(hashes)
