"""Radiographs decoded once, and packed as 8-bit squares under the hash of their file.

A shard is two files that never change: `N.pixels`, the squares end to end, and `N.parquet`, a row
for each. The table is written last, and a shard counts only while the two agree in length.
Each square is held to its hash as it is read.
"""

import hashlib
import itertools
import uuid
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from filelock import FileLock

from cxrflow import atomic
from cxrflow.data import header
from cxrflow.data.cached import read_cached, write_cached
from cxrflow.data.decoding.picture import Pixels
from cxrflow.data.decoding_pool import decode_all
from cxrflow.data.file_hashes import HASH_LENGTH, hash_files
from cxrflow.data.radiograph import DECODER_VERSION, Radiograph
from cxrflow.errors import InputError
from cxrflow.identity import forget_identity
from cxrflow.progress import progress

FORMAT_VERSION = 1
# A killed run loses the shard that it was writing, and no more.
SHARD_IMAGES = 1024
KEYS = ["file_hash", "pixel_hash"]
SCHEMA = pa.schema(
    {"file_hash": pa.string(), "pixel_hash": pa.string(), "width": pa.int64(), "height": pa.int64()}
    | {key: pa.float64() if key in header.NUMERIC_KEYS else pa.string() for key in header.KEYS}
)

Decoded = tuple[str, Radiograph]


class ImageStore:
    def __init__(self, folder: Path, size: int) -> None:
        self.root = Path(folder)
        self.size = size
        # A change of version removes this folder, with whatever was cached in it.
        self.folder = self.root / str(size) / f"v{FORMAT_VERSION}.{DECODER_VERSION}"
        self.decoded = 0
        """How many files the last `add` had to decode."""
        self._places: dict[str, tuple[Path, int, str]] = {}
        """By file hash: the shard, the row in it, and the hash of the pixels."""

    def add(self, paths: Sequence[Path]) -> pd.DataFrame:
        """Store what is new. Return a row for each path, with `excluded` set if it was refused."""
        paths = [Path(path) for path in paths]
        self.folder.mkdir(parents=True, exist_ok=True)
        with FileLock(self.root / "lock"):
            self._sweep()
            hashes = hash_files(paths, self.root / "file_hashes.parquet")
            new = {
                file_hash: path
                for file_hash, path in zip(hashes, paths, strict=True)
                if isinstance(file_hash, str) and file_hash not in self._places
            }
            refused: dict[str, InputError] = {}
            self._write(self._decode(new, refused))
            self.decoded = len(new) - len(refused)
            rows = self._load(SCHEMA.names).to_pandas().set_index("file_hash")
        errors = [refused.get(each) if isinstance(each, str) else each for each in hashes]
        rows = rows.reindex([each if isinstance(each, str) else "" for each in hashes])
        return (
            rows.reset_index()
            .fillna({"pixel_hash": ""})
            .astype({"width": "Int64", "height": "Int64"})
            .assign(
                excluded=[error.cause if error else "" for error in errors],
                detail=[
                    f"{path.name}: {error}" if error else ""
                    for path, error in zip(paths, errors, strict=True)
                ],
            )
            .astype({"excluded": str, "detail": str})
        )

    def take(self, file_hashes: Sequence[str]) -> Pixels:
        """The pictures of these files, as an array (n, size, size)."""
        if any(file_hash not in self._places for file_hash in file_hashes):
            self._load(KEYS)
        pictures = np.empty((len(file_hashes), self.size, self.size), np.uint8)
        # Read, not mapped: every page that a map touches would count as this process's memory.
        try:
            places = sorted((*self._places[each], at) for at, each in enumerate(file_hashes))
            for shard, wanted in itertools.groupby(places, lambda place: place[0]):
                with shard.open("rb", buffering=0) as file:
                    for _, row, pixel_hash, at in wanted:
                        file.seek(row * self.size**2)
                        file.readinto(pictures[at].data)
                        if _hash(pictures[at]) != pixel_hash:
                            shard.unlink()
                            raise FileNotFoundError
        except (KeyError, FileNotFoundError):
            self._places = {}
            forget_identity(self.root)
            raise InputError(
                "stale_store",
                f"Radiographs in the image store, {self.root}, were missing or damaged. Run "
                "`dvc repro` again: it decodes them anew, and goes on.",
            ) from None
        return pictures

    def batches(self, file_hashes: Sequence[str], most: int, label: str) -> Iterator[Pixels]:
        starts = range(0, len(file_hashes), most)
        for start in progress(starts, label, len(starts)):
            yield self.take(file_hashes[start : start + most])

    def _load(self, columns: list[str]) -> pa.Table:
        """Find every whole shard, and return these columns of its table."""
        tables, places = [SCHEMA.empty_table().select(columns)], {}
        for shard in sorted(self.folder.glob("[!.]*.pixels")):
            table = read_cached(shard.with_suffix(".parquet"), columns)
            if table and shard.stat().st_size == len(table) * self.size**2:
                tables.append(table)
                hashes = zip(*table.select(KEYS).to_pydict().values(), strict=True)
                places.update({file: (shard, row, own) for row, (file, own) in enumerate(hashes)})
        self._places = places
        return pa.concat_tables(tables)

    def _sweep(self) -> None:
        """Remove other versions, and shards that are damaged or half written."""
        for version in set(self.folder.parent.glob("v*.*")) - {self.folder}:
            atomic.remove(version)
        self._load(SCHEMA.names)
        whole = {shard for shard, *_ in self._places.values()}
        for file in [*self.folder.glob("*shard-*")]:
            if file.with_suffix(".pixels") not in whole:
                file.unlink()

    def _decode(self, files: dict[str, Path], refused: dict[str, InputError]) -> Iterator[Decoded]:
        results = progress(decode_all(list(files.values()), self.size), "decoding", len(files))
        for result, file_hash in zip(results, files, strict=True):
            if isinstance(result, InputError):
                refused[file_hash] = result
            else:
                yield file_hash, result

    def _write(self, images: Iterator[Decoded]) -> None:
        for first in images:
            shard, rows = self.folder / f"shard-{uuid.uuid4().hex}.pixels", []
            batch = itertools.chain([first], itertools.islice(images, SHARD_IMAGES - 1))
            with atomic.writing(shard) as scratch, scratch.open("wb") as file:
                for file_hash, radiograph in batch:
                    file.write(radiograph.pixels.data)
                    rows.append(_row(file_hash, radiograph))
            write_cached(pa.Table.from_pylist(rows, SCHEMA), shard.with_suffix(".parquet"))


def _hash(pixels: Pixels) -> str:
    return hashlib.sha256(pixels.data).hexdigest()[:HASH_LENGTH]


def _row(file_hash: str, radiograph: Radiograph) -> dict[str, Any]:
    return {
        "file_hash": file_hash,
        "pixel_hash": _hash(radiograph.pixels),
        "width": radiograph.width,
        "height": radiograph.height,
        **radiograph.header,
    }
