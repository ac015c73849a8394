"""The hash of each file's content, remembered for as long as the file is untouched."""

import hashlib
import os
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

import pyarrow as pa
import pyarrow.parquet as pq

from cxrflow import atomic
from cxrflow.data.radiograph import opened
from cxrflow.errors import InputError
from cxrflow.progress import progress


def digest(file: BinaryIO) -> str:
    return hashlib.file_digest(file, "sha256").hexdigest()[:32]  # type: ignore[call-overload]


def hash_files(paths: Sequence[Path], cache: Path) -> list[str | InputError]:
    """For each path its hash, or why it cannot be read."""
    known: dict[bytes, str | InputError] = {}
    with suppress(OSError, pa.ArrowException):
        known = dict(zip(*pq.ParquetFile(cache).read().to_pydict().values(), strict=True))
    stamps = [_stamp(path) for path in paths]
    new = {stamp: path for stamp, path in zip(stamps, paths, strict=True) if stamp not in known}
    if new:
        with ThreadPoolExecutor() as pool:
            hashes = progress(pool.map(_hash, new.values()), "hashing", len(new))
            known.update(zip(new, hashes, strict=True))
        kept = {stamp: each for stamp, each in known.items() if isinstance(each, str)}
        with atomic.writing(cache) as scratch:
            pq.write_table(pa.table({"stamp": list(kept), "hash": list(kept.values())}), scratch)
    return [known[stamp] for stamp in stamps]


def _stamp(path: Path) -> bytes:
    """Raw DICOM files share one size and `cp -p` keeps the mtime, so the ctime counts too."""
    name = os.fsencode(path.absolute())
    with suppress(OSError, ValueError):
        status = path.stat()
        return b"%d %d %d %s" % (status.st_size, status.st_mtime_ns, status.st_ctime_ns, name)
    return name


def _hash(path: Path) -> str | InputError:
    try:
        with opened(path) as file:
            return digest(file)
    except InputError as error:
        return error
