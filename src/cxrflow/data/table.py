"""The one reader and writer of tables: CSV, TSV and workbooks, as people save them."""

import csv
import datetime as dt
import io
import re
import unicodedata
import zipfile
from collections import Counter
from collections.abc import Collection, Sequence
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from charset_normalizer import from_bytes
from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook

from cxrflow.atomic import write_text
from cxrflow.errors import InputError

MAX_BYTES = 1024**3
MAX_CELLS = 100_000_000
HEADER_WITHIN = 50
"""Rows in which the header is looked for."""

NO_VALUE = frozenset({"", "-", "?", "na", "n/a", "nan", "null", "#n/a"})
NUMBER = r"[+-]?(?:[0-9]+[.,]?[0-9]*|[.,][0-9]+)(?:[eE][+-]?[0-9]+)?"
_WORKBOOK = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_FOOTER = re.compile(r"(grand )?(totals?|sum):?|```", re.IGNORECASE)

Rows = Sequence[Sequence[str]]


def column_name(text: str) -> str:
    return "_".join(text.lower().split())


def read_table(path: Path | str, *, expected: Collection[str] = ()) -> pd.DataFrame:
    """Text cells under lower-case names, indexed by the row's number as a spreadsheet shows it.

    The `expected` names tell the header from a title, and the data's sheet from a sheet of notes.
    """
    path = Path(path)
    if not path.is_file():
        raise InputError("missing_file", f"{path}: there is no such file.")
    _limit(path, path.stat().st_size, MAX_BYTES, "bytes")
    data = path.read_bytes()
    names = {column_name(name) for name in expected}
    cells, top = (_workbook if data.startswith(_WORKBOOK) else _delimited)(data, path, names)
    cells = cells.apply(_as_typed).set_axis(pd.RangeIndex(1, len(cells) + 1, name="row"))
    header, body = cells.iloc[top], cells.iloc[top + 1 :]
    filled = body.ne("")
    # A header comes again where two exports were pasted together.
    again = body.eq(header).all(axis=1) & (header.ne("").sum() > 1)
    body = body.loc[filled.any(axis=1) & ~again, header.ne("") | filled.any()]
    if names and len(body):
        last = [cell for cell in body.iloc[-1] if cell]
        if len(last) < body.shape[1] and _FOOTER.fullmatch(last[0]):
            body = body.iloc[:-1]
    return body.set_axis(_column_names(header[body.columns], path, names), axis=1)


def to_numbers(column: pd.Series, path: Path | str) -> pd.Series:
    """Floats, NaN where the cell is blank or says so (NA). A decimal comma is a point."""
    given = column[~column.str.lower().isin(NO_VALUE)]
    _refuse(given[~given.str.fullmatch(NUMBER)], path, "is not a number. Write it in digits alone")
    commas = given[given.str.contains(",", regex=False)]
    if commas.str.fullmatch(r"[+-]?[1-9][0-9]{0,2},[0-9]{3}").all():
        _refuse(commas, path, "could hold a decimal comma or thousands. Write 1.234 or 1234")
    numbers = given.str.replace(",", ".", regex=False).astype(float)
    _refuse(given[np.isinf(numbers)], path, "is too large")
    return numbers.reindex(column.index)


def write_table(frame: pd.DataFrame, path: Path) -> None:
    write_text(path, as_csv(frame))


def as_csv(frame: pd.DataFrame, *, header: bool = True) -> str:
    """CSV in which no text can run as a spreadsheet formula."""
    safe = frame.set_axis(_as_text(pd.Series(frame.columns)), axis="columns")
    for name in safe.columns:
        if not pd.api.types.is_numeric_dtype(safe[name]):
            safe[name] = _as_text(safe[name])
    return safe.to_csv(index=False, header=header, lineterminator="\n")


def _as_text(column: pd.Series) -> pd.Series:
    text = column.astype("string").fillna("").str.strip()
    formula = text.str.match(r"'*[=+\-@]") & ~text.str.fullmatch(NUMBER)
    return text.mask(formula, "'" + text)


def _as_typed(column: pd.Series) -> pd.Series:
    text = column.str.strip()
    if not text.str.startswith("'").any():
        return text
    return text.str.replace(r"^'('*[=+\-@])", r"\1", regex=True)


def _delimited(data: bytes, path: Path, names: set[str]) -> tuple[pd.DataFrame, int]:
    # The first of these that decodes is right; judging a longer sample by its look is not.
    match = from_bytes(
        data, steps=1, chunk_size=4, threshold=np.inf, cp_isolation=["utf_8", "utf_16", "cp1252"]
    ).best()
    if match is None:
        raise InputError(
            "unreadable_table", f"{path} is not a table. Save it as xlsx or UTF-8 CSV."
        )
    text = _visible(str(match)).replace("\r\n", "\n").replace("\r", "\n")
    if not text.strip():
        raise InputError("empty_file", f"{path} is empty. Export it again.")
    try:
        heads = {separator: _head(text, separator) for separator in ",;\t|"}
        separator = max(heads, key=lambda key: _fit(heads[key], names))
        head = heads[separator]
        width = max(map(len, head))
        _limit(path, width * text.count("\n"), MAX_CELLS, "cells")
        cells = pd.read_csv(
            io.BytesIO(text.encode()),
            sep=separator,
            names=range(width),
            index_col=False,
            dtype=str,
            na_filter=False,
            skip_blank_lines=False,
            skipinitialspace=True,
        )
    except (csv.Error, pd.errors.ParserError) as error:
        reason = str(error).split("error:")[-1].strip()
        raise InputError(
            "unreadable_table", f"{path}: {reason}. Look there for a stray quote or separator."
        ) from None
    top = _header_row(head, names)
    spilled = cells.iloc[top + 1 :, len(head[top]) :].apply(_as_typed).ne("").any(axis=1)
    if spilled.any():
        raise InputError(
            "unreadable_table",
            f"{path}, row {spilled.idxmax() + 1} has more cells than the header in row {top + 1}. "
            f"Put quotes around any cell that holds {separator!r}.",
        )
    return cells, top


def _visible(text: str) -> str:
    """Composed accents, without the padding and invisible marks that exports leave behind."""
    for mark in "\0\x1a\ufeff\u200b\u200e\u200f":
        text = text.replace(mark, "")
    return unicodedata.normalize("NFC", text)


def _head(text: str, separator: str) -> Rows:
    rows = csv.reader(io.StringIO(text[:120_000]), delimiter=separator, skipinitialspace=True)
    return list(islice(rows, 2 * HEADER_WITHIN))


def _fit(head: Rows, names: set[str]) -> tuple[int, int, int]:
    """How well a separator cuts the first rows: names found, rows as wide as the header, width."""
    header = head[_header_row(head, names)]
    alike = sum(len(row) == len(header) > 1 for row in head)
    return _named(header, names), alike, len(header)


def _named(row: Sequence[str], names: set[str]) -> int:
    return len(names.intersection(map(column_name, row)))


def _header_row(head: Rows, names: set[str]) -> int:
    """The row with most expected names; without any, the first about as full as the rest."""
    rows = head[:HEADER_WITHIN]
    filled = [sum(bool(cell.strip()) for cell in row) for row in rows]
    wide = [3 * count >= 2 * max(filled) for count in filled]
    # "Patient:,all" above a table is a detail of the export; one name alone does not outrank width.
    return max(range(len(rows)), key=lambda i: (_named(rows[i], names) + wide[i], wide[i], -i))


def _workbook(data: bytes, path: Path, names: set[str]) -> tuple[pd.DataFrame, int]:
    try:
        if data.startswith(b"PK"):
            unpacked = sum(part.file_size for part in zipfile.ZipFile(io.BytesIO(data)).infolist())
            _limit(path, unpacked, MAX_BYTES, "bytes unpacked")
        book = CalamineWorkbook.from_filelike(io.BytesIO(data))
        sheets = {
            name: _sheet_rows(book.get_sheet_by_name(name, load_merged_cells=True))
            for name in book.sheet_names
        }
    except (CalamineError, zipfile.BadZipFile) as error:
        raise InputError(
            "unreadable_table",
            f"{path} cannot be opened as a workbook ({error}). Save it again, with no password.",
        ) from None
    tops = {name: _header_row(rows, names) for name, rows in sheets.items() if rows}
    if not tops:
        raise InputError("empty_file", f"{path} is empty. Export it again.")
    headers = {name: sheets[name][top] for name, top in tops.items()}
    best = max(tops, key=lambda name: (_named(headers[name], names), len(sheets[name])))
    twins = [n for n in tops if headers[n] == headers[best] and len(sheets[n]) > tops[n] + 1]
    if len(twins) > 1:
        raise InputError(
            "unreadable_table",
            f"{path}: the sheets {', '.join(twins)} have the same columns. Put their rows on one.",
        )
    return pd.DataFrame(sheets[best], dtype=str), tops[best]


def _sheet_rows(sheet: CalamineSheet) -> Rows:
    rows = [[_cell_text(cell) for cell in row] for row in sheet.to_python(skip_empty_area=False)]
    # A cell merged downward (one patient beside several radiographs) belongs to each of its rows.
    for (top, left), (bottom, _) in sheet.merged_cell_ranges or ():
        for row in rows[top + 1 : bottom + 1]:
            row[left : left + 1] = rows[top][left : left + 1]
    return rows


def _cell_text(cell: Any) -> str:
    if isinstance(cell, str):
        return cell if cell.isascii() else _visible(cell)
    if isinstance(cell, float) and cell.is_integer() and abs(cell) < 1e15:
        return str(int(cell))
    if isinstance(cell, dt.datetime) and cell.time() == dt.time():
        return str(cell.date())
    return str(cell)


def _column_names(header: pd.Series, path: Path, expected: set[str]) -> list[str]:
    names, seen = [], Counter[str]()
    for position, cell in header.items():
        name = column_name(cell) or f"column_{position + 1}"
        seen[name] += 1
        if seen[name] > 1 and name in expected:
            raise InputError("repeated_column", f'{path} has two columns "{name}". Rename one.')
        names.append(name if seen[name] == 1 else f"{name}.{seen[name]}")
    return names


def _limit(path: Path, found: int, limit: int, unit: str) -> None:
    if found > limit:
        raise InputError(
            "too_large", f"{path} has {found:,} {unit}; the limit for a table is {limit:,}."
        )


def _refuse(cells: pd.Series, path: Path | str, reason: str) -> None:
    if len(cells):
        where = f"{path}, row {cells.index[0]}"
        raise InputError("not_a_number", f'{where}: {cells.name} "{cells.iloc[0]}" {reason}.')
