"""Readers' boxes, from the files that annotation tools and public sets keep them in."""

import csv
from pathlib import Path

import numpy as np
import pandas as pd

from cxrflow.atomic import read_json
from cxrflow.data.annotations import coco, masks, tables, via
from cxrflow.data.annotations.checks import check_boxes, inside, without_placeholders
from cxrflow.data.annotations.rows import BOX, DEFAULTS, Row
from cxrflow.data.sheets.table import MAX_BYTES
from cxrflow.data.sources.files import PICTURE_SUFFIX, as_listed, list_files
from cxrflow.errors import InputError

COLUMNS = ["image_id", "reader", *BOX, "label"]
# A file of another shape surfaces as any of these.
_WRONG_SHAPE = (
    ArithmeticError,
    AttributeError,
    LookupError,
    RecursionError,
    TypeError,
    ValueError,
    csv.Error,
)


def read_boxes(path: Path | str) -> pd.DataFrame:
    """A row for each box, in pixels of the picture that it was drawn on.

    An image that was read and is clear has one row with an empty box; one that was not read has
    none. A file that names no reader is one reader's, who is named after it.
    """
    rows = read_rows(Path(path))
    rows["reader"] = rows["reader"].replace("", Path(path).resolve().stem)
    return rows.loc[rows["read"], COLUMNS].reset_index(drop=True)


def read_rows(path: Path, *, scored: bool = False) -> pd.DataFrame:
    """All that the file says, under the names in `DEFAULTS`."""
    if not path.exists():
        raise InputError("missing_file", f"{path}: there is no such file.")
    if path.stat().st_size > MAX_BYTES:
        raise InputError("too_large", f"{path}: the limit for boxes is {MAX_BYTES:,} bytes.")
    try:
        given = pd.DataFrame(_parse(path, scored))
        rows = given.reindex(columns=list(DEFAULTS)).astype(object)
        rows = rows.where(rows.notna(), pd.Series(DEFAULTS), axis=1)
        rows = rows.astype({name: type(value) for name, value in DEFAULTS.items()})
        if np.isinf(rows.select_dtypes(float)).any(axis=None):
            raise ValueError("a number is infinite")
    except InputError as error:
        if str(path) in error.message:
            raise
        raise InputError(error.cause, f"{path}, {error}") from None
    except _WRONG_SHAPE as error:
        reason = f"it lacks {error}" if isinstance(error, KeyError) else error
        raise InputError(
            "unreadable_boxes",
            f"{path} is not a whole file of boxes ({reason}). Export it again.",
        ) from None
    if rows.empty:
        raise InputError("empty_file", f"{path} lists no image. Export it again.")
    if rows["image_id"].eq("").any():
        raise InputError("missing_value", f"{path}: an image has no name. Export the file again.")
    rows["where"] = f"{path}, " + rows["where"]
    rows["image_id"] = rows["image_id"].map(as_listed)
    rows["label"] = rows["label"].str.normalize("NFKC").str.lower()
    rows = without_placeholders(rows)
    check_boxes(rows)
    return without_repeats(inside(rows))


def without_repeats(rows: pd.DataFrame) -> pd.DataFrame:
    """Each box once, and an empty row only for an image on which that reader has no box."""
    readings = [rows["image_id"], rows["reader"]]
    drawn = rows["x"].notna()
    rows = rows.assign(
        label=rows["label"].where(drawn, ""), read=rows["read"].groupby(readings).transform("any")
    )
    rows = rows[drawn | ~drawn.groupby(readings).transform("any")]
    return rows.drop_duplicates([*COLUMNS, "confidence"]).reset_index(drop=True)


def _parse(path: Path, scored: bool) -> pd.DataFrame | list[Row]:
    if path.is_dir():
        files = list_files(path).itertuples(index=False)
        return [row for file, name in files for row in masks.from_file(Path(file), name)]
    if PICTURE_SUFFIX.search(path.name):
        return masks.from_file(path, path.name)
    with path.open("rb") as file:
        start = file.read(64)
    if start.startswith(b"{") or path.suffix.lower() == ".json":
        document = read_json(path)
        return coco.from_json(document) if "images" in document else via.from_json(document)
    if b"# Exported using VGG" in start:
        return via.from_export_3(path.read_text("utf-8-sig"))
    return tables.from_file(path, scored=scored)
