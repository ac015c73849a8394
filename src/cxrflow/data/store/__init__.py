"""Radiographs decoded once, and packed as 8-bit squares under the hash of their file.

A shard is two files: `N.pixels`, the squares end to end, and `N.parquet`, a row for each. The table
is written last, and a shard counts only while the two agree in length. Each square is held to its
hash as it is read. Only `add` changes the store.
"""

import hashlib
import itertools
import uuid
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from filelock import FileLock

from cxrflow import atomic
from cxrflow.data.images import header
from cxrflow.data.images.bitmap import PAGED_FORMATS
from cxrflow.data.images.blank import is_blank
from cxrflow.data.images.picture import Pixels
from cxrflow.data.radiograph import DECODER_VERSION, Radiograph
from cxrflow.data.store.cached import read_cached, write_cached
from cxrflow.data.store.decoding_pool import decode_all
from cxrflow.data.store.file_hashes import HASH_LENGTH, hash_files
from cxrflow.errors import InputError
from cxrflow.identity import answer_report, report_damage, unanswered_report
from cxrflow.progress import progress

# The layout's name. A new decoder needs no new one, since each row names the decoder that made it.
LAYOUT = "v1.2"
# A killed run loses the shard that it was writing, and no more.
SHARD_IMAGES = 1024
KEYS = ["file_hash", "pixel_hash"]
SCHEMA = pa.schema(
    {"file_hash": pa.string(), "pixel_hash": pa.string(), "width": pa.int64(), "height": pa.int64()}
    | {key: pa.float64() if key in header.NUMERIC_KEYS else pa.string() for key in header.KEYS}
    | {"decoder": pa.int64()}
)
COLUMNS_OF_DECODER_2 = [name for name in SCHEMA.names if name not in ("issuer", "decoder")]

Decoded = tuple[str, Radiograph]
Location = tuple[Path, int, str]
"""A shard, the row in it, and the hash of the pixels."""


class ImageStore:
    def __init__(self, folder: Path, size: int) -> None:
        self.root = Path(folder)
        self.size = size
        self.folder = self.root / str(size) / LAYOUT
        self.decoded = 0
        """How many files the last `add` had to decode."""
        self._locations: dict[str, Location] = {}
        """By file hash."""

    def add(self, paths: Sequence[Path]) -> pd.DataFrame:
        """Store what is new. Return a row for each path, with `excluded` set if it was refused."""
        paths = [Path(path) for path in paths]
        self.folder.mkdir(parents=True, exist_ok=True)
        with FileLock(self.root / "lock"):
            self._mend()
            hashes = hash_files(paths, self.root / "file_hashes.parquet")
            current = set(self._current_rows().index)
            new = {
                file_hash: path
                for file_hash, path in zip(hashes, paths, strict=True)
                if isinstance(file_hash, str) and file_hash not in current
            }
            refused: dict[str, InputError] = {}
            self._write(self._decode(new, refused))
            self.decoded = len(new) - len(refused)
            rows = self._current_rows()
            self._remove_unused()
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
        if any(file_hash not in self._locations for file_hash in file_hashes):
            self._load([])
        pictures = np.empty((len(file_hashes), self.size, self.size), np.uint8)
        # Read, not mapped: every page that a map touches would count as this process's memory.
        try:
            locations = sorted((*self._locations[each], at) for at, each in enumerate(file_hashes))
            for shard, wanted in itertools.groupby(locations, lambda location: location[0]):
                with shard.open("rb", buffering=0) as file:
                    for _, row, pixel_hash, at in wanted:
                        file.seek(row * self.size**2)
                        file.readinto(pictures[at].data)
                        if _hash(pictures[at]) != pixel_hash:
                            raise FileNotFoundError
        except (KeyError, FileNotFoundError):
            self._locations = {}
            advice = "Delete that folder, and run `dvc repro`"
            with suppress(OSError):
                report_damage(self.root)
                advice = "Run `dvc repro` again"
            raise InputError(
                "stale_store",
                f"Radiographs in the image store, {self.root}, were missing or damaged. {advice}: "
                "it decodes them anew, and goes on.",
            ) from None
        return pictures

    def batches(self, file_hashes: Sequence[str], most: int, label: str) -> Iterator[Pixels]:
        starts = range(0, len(file_hashes), most)
        for start in progress(starts, label, len(starts)):
            yield self.take(file_hashes[start : start + most])

    def _shards(self) -> list[Path]:
        return sorted(self.folder.glob("[!.]*.pixels"))

    def _table(self, shard: Path, columns: list[str]) -> pa.Table | None:
        """These columns of a shard's table, if it has them and the shard is whole."""
        table = read_cached(shard.with_suffix(".parquet"), columns)
        # Ingest may remove a shard while another process reads.
        with suppress(FileNotFoundError):
            if table and shard.stat().st_size == len(table) * self.size**2:
                return table
        return None

    def _load(self, columns: list[str]) -> list[pa.Table]:
        """Locate each picture, and return the tables that have `columns`, if any are named.

        A picture from another decoder is used only until this one has decoded its file.
        """
        tables = []
        current: dict[str, Location] = {}
        outdated: dict[str, Location] = {}
        for shard in self._shards():
            table = self._table(shard, columns or [*KEYS, "decoder"]) or self._table(shard, KEYS)
            if not table:
                continue
            tables.append(table)
            files, pixels = table.select(KEYS).to_pydict().values()
            named = "decoder" in table.column_names
            decoders = table["decoder"].to_pylist() if named else [None] * len(table)
            for row, decoder in enumerate(decoders):
                locations = current if decoder == DECODER_VERSION else outdated
                locations[files[row]] = (shard, row, pixels[row])
        self._locations = outdated | current
        return [table for table in tables if table.column_names == columns]

    def _current_rows(self) -> pd.DataFrame:
        rows = pa.concat_tables([SCHEMA.empty_table(), *self._load(SCHEMA.names)]).to_pandas()
        rows = rows[rows.pop("decoder").eq(DECODER_VERSION)]
        return rows.drop_duplicates("file_hash", keep="last").set_index("file_hash")

    def _mend(self) -> None:
        """Migrate old shards, and remove those that are damaged."""
        for layout in set(self.folder.parent.glob("v*.*")) - {self.folder}:
            atomic.remove(layout)
        report = unanswered_report(self.root, self.folder)
        for shard in self._shards():
            table = self._table(shard, SCHEMA.names) or self._migrate(shard)
            if not table or (report and not self._intact(shard, table)):
                shard.unlink()
        if report:
            answer_report(self.folder, report)

    def _remove_unused(self) -> None:
        """Remove shards that are half written, or whose pictures were all decoded again."""
        used = {shard for shard, *_ in self._locations.values()}
        for file in [*self.folder.glob("*shard-*")]:
            if file.with_suffix(".pixels") not in used:
                file.unlink()

    def _squares(self, shard: Path) -> Iterator[Pixels]:
        with shard.open("rb") as file:
            while data := file.read(self.size**2):
                yield np.frombuffer(data, np.uint8).reshape(self.size, self.size)

    def _intact(self, shard: Path, table: pa.Table) -> bool:
        return bool(list(map(_hash, self._squares(shard))) == table["pixel_hash"].to_pylist())

    def _migrate(self, shard: Path) -> pa.Table | None:
        """Give a shard of decoder 2 today's columns, and carry over what decoder 3 reads alike.

        Decoder 3 reads DICOM's issuer and windows anew, and refuses blank and paged files.
        """
        if not (old := self._table(shard, COLUMNS_OF_DECODER_2)):
            return None
        rows = old.to_pylist()
        for row, square in zip(rows, self._squares(shard), strict=True):
            may_differ = row["file_format"] in ("DICOM", *PAGED_FORMATS) or is_blank(square)
            row["decoder"] = 2 if may_differ else 3
        write_cached(table := pa.Table.from_pylist(rows, SCHEMA), shard.with_suffix(".parquet"))
        return table

    def _drop_caches(self) -> None:
        """Remove what others worked out from the pictures, and keep in folders beside them."""
        for cache in filter(Path.is_dir, self.folder.iterdir()):
            atomic.remove(cache)

    def _decode(self, files: dict[str, Path], refused: dict[str, InputError]) -> Iterator[Decoded]:
        results = progress(decode_all(list(files.values()), self.size), "decoding", len(files))
        for result, file_hash in zip(results, files, strict=True):
            if isinstance(result, InputError):
                refused[file_hash] = result
                continue
            if file_hash in self._locations and self._locations[file_hash][2] != _hash(
                result.pixels
            ):
                self._drop_caches()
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
        "decoder": DECODER_VERSION,
    }
