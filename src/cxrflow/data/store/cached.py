"""Tables that can be made again, so that a damaged one counts as absent."""

from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from cxrflow.atomic import writing


def write_cached(table: pa.Table, path: Path) -> None:
    with writing(path) as scratch:
        pq.write_table(table, scratch, write_page_checksum=True)


def read_cached(path: Path, columns: list[str]) -> pa.Table | None:
    try:
        return pq.ParquetFile(path, page_checksum_verification=True).read(columns).select(columns)
    except (OSError, KeyError, ValueError, pa.ArrowException):
        return None
