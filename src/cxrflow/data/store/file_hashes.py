"""The hash of each file's content, remembered for as long as the file is untouched."""

import hashlib
import os
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import pyarrow as pa

from cxrflow.data.radiograph import opened
from cxrflow.data.store.cached import read_cached, write_cached
from cxrflow.errors import InputError
from cxrflow.progress import progress

HASH_LENGTH = 32


def hash_files(paths: Sequence[Path], cache: Path) -> list[str | InputError]:
    """For each path its hash, or why it cannot be read."""
    known: dict[bytes, str | InputError] = {}
    if table := read_cached(cache, ["stamp", "hash"]):
        known = dict(zip(*table.to_pydict().values(), strict=True))
    stamps = [file_stamp(path) for path in paths]
    new = {stamp: path for stamp, path in zip(stamps, paths, strict=True) if stamp not in known}
    if new:
        with ThreadPoolExecutor() as pool:
            hashes = progress(pool.map(_hash, new.values()), "hashing", len(new))
            known.update(zip(new, hashes, strict=True))
        kept = {stamp: each for stamp, each in known.items() if isinstance(each, str)}
        write_cached(pa.table({"stamp": list(kept), "hash": list(kept.values())}), cache)
    return [known[stamp] for stamp in stamps]


def file_stamp(path: Path) -> bytes:
    """Raw DICOM files share one size and `cp -p` keeps the mtime, so the ctime counts too."""
    name = os.fsencode(path.absolute())
    with suppress(OSError, ValueError):
        status = path.stat()
        return b"%d %d %d %s" % (status.st_size, status.st_mtime_ns, status.st_ctime_ns, name)
    return name


def _hash(path: Path) -> str | InputError:
    try:
        with opened(path) as file:
            return hashlib.file_digest(file, "sha256").hexdigest()[:HASH_LENGTH]  # type: ignore[call-overload]
    except InputError as error:
        return error
