"""What text files and workbooks share: the limits, clean text, and finding the header."""

import unicodedata
from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from cxrflow.errors import InputError

MAX_BYTES = 1024**3
MAX_CELLS = 100_000_000
MAX_COLUMNS = 16_384
HEADER_WITHIN = 50
"""Rows in which the header is looked for."""

Rows = Sequence[Sequence[str]]


def column_name(text: str) -> str:
    return "_".join(text.lower().split())


def as_typed(column: pd.Series) -> pd.Series:
    text = column.str.strip()
    if not text.str.startswith("'").any():
        return text
    return text.str.replace(r"^'('*[=+\-@])", r"\1", regex=True)


def visible(text: str) -> str:
    """Composed accents, without the padding and invisible marks that exports leave behind."""
    for mark in "\0\x1a\ufeff\u200b\u200e\u200f":
        text = text.replace(mark, "")
    return unicodedata.normalize("NFC", text)


def names_in(row: Sequence[str], names: set[str]) -> int:
    return len(names.intersection(map(column_name, row)))


def header_row(head: Rows, names: set[str]) -> int:
    """The row with most expected names; without any, the first about as full as the rest."""
    rows = head[:HEADER_WITHIN]
    filled = [sum(bool(cell.strip()) for cell in row) for row in rows]
    wide = [3 * count >= 2 * max(filled) for count in filled]
    # "Patient:,all" above a table is a detail of the export; one name alone does not outrank width.
    return max(range(len(rows)), key=lambda i: (names_in(rows[i], names) + wide[i], wide[i], -i))


def check_limit(path: Path, found: int, limit: int, unit: str) -> None:
    if found > limit:
        raise InputError(
            "too_large", f"{path} has {found:,} {unit}; the limit for a table is {limit:,}."
        )


def empty(path: Path) -> InputError:
    return InputError("empty_file", f"{path} is empty. Export it again.")
