"""Radiographs decoded once, and packed as 8-bit squares under the hash of their file.

A shard is two files that never change: `N.pixels`, the squares end to end, and `N.parquet`, a row
for each. The table is written last, and a shard counts only while the two agree in length.
"""

import io
import itertools
import uuid
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
from filelock import FileLock
from joblib import Parallel, delayed

from cxrflow import atomic
from cxrflow.data import header
from cxrflow.data.decoding.picture import Pixels
from cxrflow.data.file_hashes import digest, hash_files
from cxrflow.data.radiograph import DECODER_VERSION, decode
from cxrflow.errors import InputError
from cxrflow.progress import progress

FORMAT_VERSION = 1
# A killed run loses the shard that it was writing, and no more.
SHARD_IMAGES = 1024
# Worker processes take about a second to start, which less work than this does not repay.
WORKERS_FROM_BYTES = 30_000_000
SCHEMA = pa.schema(
    {"file_hash": pa.string(), "pixel_hash": pa.string(), "width": pa.int64(), "height": pa.int64()}
    | {key: pa.float64() if key in header.NUMERIC_KEYS else pa.string() for key in header.KEYS}
)

Decoded = tuple[dict[str, Any], Pixels]


class ImageStore:
    def __init__(self, folder: Path, size: int) -> None:
        self.root = Path(folder)
        self.size = size
        # A change of version removes this folder, with whatever was cached in it.
        self.folder = self.root / str(size) / f"v{FORMAT_VERSION}.{DECODER_VERSION}"
        self.decoded = 0
        """How many files the last `add` had to decode."""
        self._places: dict[str, tuple[Path, int]] = {}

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
            self._load(["file_hash"])
        pictures = np.empty((len(file_hashes), self.size, self.size), np.uint8)
        # Read, not mapped: every page that a map touches would count as this process's memory.
        try:
            places = sorted((*self._places[each], at) for at, each in enumerate(file_hashes))
            for shard, wanted in itertools.groupby(places, lambda place: place[0]):
                with shard.open("rb", buffering=0) as file:
                    for _, row, at in wanted:
                        file.seek(row * self.size**2)
                        if file.readinto(pictures[at].data) < self.size**2:
                            raise EOFError
        except (KeyError, FileNotFoundError, EOFError):
            self._places = {}
            raise InputError(
                "stale_store",
                f"The image store in {self.root} lacks radiographs that the study uses. "
                "Rebuild it with `dvc repro --force --single-item ingest`.",
            ) from None
        return pictures

    def _load(self, columns: list[str]) -> pa.Table:
        """Find every whole shard, and return these columns of its table."""
        tables, places = [SCHEMA.empty_table().select(columns)], {}
        for shard in sorted(self.folder.glob("[!.]*.pixels")):
            try:
                table = pq.ParquetFile(shard.with_suffix(".parquet")).read(columns)
            except (OSError, pa.ArrowException):
                continue
            if shard.stat().st_size == len(table) * self.size**2:
                tables.append(table)
                hashes = table["file_hash"].to_pylist()
                places.update({each: (shard, row) for row, each in enumerate(hashes)})
        self._places = places
        return pa.concat_tables(tables)

    def _sweep(self) -> None:
        """Remove other versions, and shards that are damaged or half written."""
        for version in set(self.folder.parent.glob("v*.*")) - {self.folder}:
            atomic.remove(version)
        self._load(SCHEMA.names)
        whole = {shard for shard, _ in self._places.values()}
        for file in [*self.folder.glob("*shard-*")]:
            if file.with_suffix(".pixels") not in whole:
                file.unlink()

    def _decode(self, files: dict[str, Path], refused: dict[str, InputError]) -> Iterator[Decoded]:
        # Even a tiny file costs as much to parse as 30 kB cost to decompress.
        work = sum(path.stat().st_size + 30_000 for path in files.values())
        # Processes, not threads: header parsing and Pillow's JPEG 2000 decoder hold the GIL.
        workers = Parallel(n_jobs=-1 if work > WORKERS_FROM_BYTES else 1, return_as="generator")
        results = workers(delayed(_decode_one)(p.absolute(), self.size) for p in files.values())
        for result, file_hash in zip(progress(results, "decoding", len(files)), files, strict=True):
            if isinstance(result, InputError):
                refused[file_hash] = result
            else:
                yield {"file_hash": file_hash, **result[0]}, result[1]

    def _write(self, images: Iterable[Decoded]) -> None:
        images = iter(images)
        for first in images:
            shard, rows = self.folder / f"shard-{uuid.uuid4().hex}.pixels", []
            with atomic.writing(shard) as scratch, scratch.open("wb") as file:
                for row, pixels in itertools.chain(
                    [first], itertools.islice(images, SHARD_IMAGES - 1)
                ):
                    file.write(pixels.data)
                    rows.append(row)
            with atomic.writing(shard.with_suffix(".parquet")) as scratch:
                pq.write_table(pa.Table.from_pylist(rows, SCHEMA), scratch)


def _decode_one(path: Path, size: int) -> Decoded | InputError:
    try:
        radiograph = decode(path, size)
    except InputError as error:
        return InputError(error.cause, error.message.removeprefix(f"{path}: "))
    row = {"width": radiograph.width, "height": radiograph.height, **radiograph.header}
    return {"pixel_hash": digest(io.BytesIO(radiograph.pixels.data)), **row}, radiograph.pixels
