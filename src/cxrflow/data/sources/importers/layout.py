"""What an importer provides."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pandas as pd

from cxrflow.data.sheets.table import read_table
from cxrflow.data.sources.settings import Source
from cxrflow.errors import InputError

FRONTAL = {"views": ["PA", "AP"]}
NORMAL_OR_NOT = {"normal": ["normal"], "abnormal": ["*"]}


@dataclass(frozen=True)
class Layout:
    recognise: Callable[[Path], bool]
    rows: Callable[[Path, Source], pd.DataFrame]
    """Text cells under the manifest's names, with at least an absolute `path` and `listed_as`."""
    tables: tuple[str, ...] = ()
    """Patterns, from the source's folder, of the files that `rows` reads."""
    public: bool = True
    """A publisher's table cannot be mended and may list more than was downloaded."""
    classes: Mapping[str, list[str]] | None = None
    cohort: Mapping[str, Any] = field(default_factory=dict)


def has_header(table: Path, *names: bytes) -> bool:
    if not table.is_file():
        return False
    with table.open("rb") as file:
        header = file.readline(10_000).lower()
    return all(name in header for name in names)


def read_published(path: Path, *needed: str) -> pd.DataFrame:
    table = read_table(path, expected=needed)
    if missing := [name for name in needed if name not in table]:
        raise InputError(
            "missing_column",
            f"{path} has no column {', '.join(missing)}. Use the publisher's table as it came.",
        )
    return table.assign(row=table.index)
