"""What an importer provides."""

import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pandas as pd

from cxrflow.data.settings import Source
from cxrflow.data.table import read_table, to_numbers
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


def boxes_by_image(boxes: pd.DataFrame, key: str, path: Path, side: int) -> pd.Series:
    """Each image's boxes as JSON, in shares of the square `side` on which they were drawn."""
    shares = {name: to_numbers(boxes[name], path) / side for name in ("x", "y", "width", "height")}
    records = pd.DataFrame(shares).assign(label=boxes["label"]).to_dict("records")
    grouped: dict[str, list[dict[str, Any]]] = {}
    for image, box in zip(boxes[key], records, strict=True):
        grouped.setdefault(image, []).append(box)
    return pd.Series({image: json.dumps(found) for image, found in grouped.items()}, dtype=str)


def in_pixels(boxes: str, width: int | None, height: int | None) -> str:
    """The same boxes in pixels of the file at hand, which may be a reduced copy."""
    if pd.isna(width):
        return ""
    sides = {"x": width, "y": height, "width": width, "height": height}
    return json.dumps(
        [
            box | {k: round(box[k] * side, 2) for k, side in sides.items()}
            for box in json.loads(boxes)
        ]
    )
