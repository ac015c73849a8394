"""xlsx and xls, as the text that their cells show."""

import datetime as dt
import io
import zipfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import pandas as pd
from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook

from cxrflow.data.sheets.table.cells import (
    MAX_BYTES,
    MAX_COLUMNS,
    Rows,
    check_limit,
    column_name,
    empty,
    header_row,
    names_in,
    visible,
)
from cxrflow.errors import InputError

SIGNATURES = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
MAX_SHEET_CELLS = 20_000_000


def read_workbook(
    data: bytes, path: Path, names: set[str], is_data: Callable[[list[str]], bool]
) -> tuple[pd.DataFrame, int]:
    """Every cell of the sheet with the data, and the position of the header's row."""
    try:
        if data.startswith(b"PK"):
            unpacked = sum(part.file_size for part in zipfile.ZipFile(io.BytesIO(data)).infolist())
            check_limit(path, unpacked, MAX_BYTES, "bytes unpacked")
        book = CalamineWorkbook.from_filelike(io.BytesIO(data))
        sheets = {
            name: _sheet_rows(book.get_sheet_by_name(name, load_merged_cells=True), path)
            for name in book.sheet_names
        }
    except (CalamineError, zipfile.BadZipFile, NotImplementedError, ValueError, OSError) as error:
        raise InputError(
            "unreadable_table",
            f"{path} cannot be opened as a workbook ({error}). Save it again, with no password.",
        ) from None
    tops = {name: header_row(rows, names) for name, rows in sheets.items() if rows}
    if not tops:
        raise empty(path)
    headers = {name: sheets[name][top] for name, top in tops.items()}
    filled = [name for name in tops if len(sheets[name]) > tops[name] + 1]
    usable = [name for name in filled if is_data(list(map(column_name, headers[name])))]
    best = max(usable or tops, key=lambda name: (names_in(headers[name], names), len(sheets[name])))
    candidates = usable or [name for name in filled if headers[name] == headers[best]]
    if len(candidates) > 1:
        raise InputError(
            "unreadable_table",
            f"{path}: the data could be on any of the sheets {', '.join(candidates)}. Put their "
            "rows on one, or save the right one as a file of its own.",
        )
    return pd.DataFrame(sheets[best], dtype=str), tops[best]


def _sheet_rows(sheet: CalamineSheet, path: Path) -> Rows:
    bottom, right = sheet.end or (0, 0)
    # One stray cell far out makes a small file span billions.
    check_limit(path, (bottom + 1) * (right + 1), MAX_SHEET_CELLS, "cells up to its last one")
    check_limit(path, right + 1, MAX_COLUMNS, "columns")
    rows = [[_cell_text(cell) for cell in row] for row in sheet.to_python(skip_empty_area=False)]
    # A cell merged downward (one patient beside several radiographs) belongs to each of its rows.
    for (top, left), (bottom, _) in sheet.merged_cell_ranges or ():
        for row in rows[top + 1 : bottom + 1]:
            row[left : left + 1] = rows[top][left : left + 1]
    return rows


def _cell_text(cell: Any) -> str:
    if isinstance(cell, str):
        return cell if cell.isascii() else visible(cell)
    if isinstance(cell, float) and cell.is_integer() and abs(cell) < 1e15:
        return str(int(cell))
    if isinstance(cell, dt.datetime) and cell.time() == dt.time():
        return str(cell.date())
    return str(cell)
