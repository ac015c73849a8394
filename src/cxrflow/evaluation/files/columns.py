"""Columns of scores, labels and calls as arrays. A bad cell is refused with its row."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from cxrflow.data.sheets.numbers import to_numbers
from cxrflow.data.sheets.spellings import NO_FINDING, clean_label, to_labels
from cxrflow.data.sheets.table import column_name
from cxrflow.data.sheets.vocabulary import NO, YES
from cxrflow.errors import InputError
from cxrflow.stats.estimate import Bools, Floats

NO_CLASS = {"", *map(column_name, NO_FINDING)}


def require(rows: pd.DataFrame, columns: Sequence[str], path: Path) -> None:
    for name in columns:
        if name not in rows:
            raise InputError(
                "missing_column",
                f'{path} has no column "{name}". Its columns are: {", ".join(rows.columns[:30])}.',
            )
    if rows.empty:
        instead = " A study's out-of-fold scores are in out/cross_validation.csv."
        hint = instead * (path.name == "predictions.csv")
        raise InputError("empty_file", f"{path} has a header but no rows.{hint}")


def refuse(cells: pd.Series, bad: pd.Series | Bools, path: Path, cause: str, why: str) -> None:
    """Name the first bad cell, if there is one."""
    if bad.any():
        found = cells[bad]
        shown = f'{cells.name} "{found.iloc[0]}"' if found.iloc[0] else cells.name
        more = f" ({len(found):,} rows have this fault)" if len(found) > 1 else ""
        raise InputError(cause, f"{path}, row {found.index[0]}: {shown} {why}{more}.")


def numbers(cells: pd.Series, path: Path) -> Floats:
    values = to_numbers(cells, path)
    refuse(cells, values.isna(), path, "not_a_number", "is missing. Give a number or drop the row")
    return values.to_numpy(np.float64)


def to_flags(cells: pd.Series, path: Path, classes: Sequence[str] = ()) -> Bools:
    """One column from cells that say yes or no, or name one of two classes, the positive last."""
    meaning = dict.fromkeys(NO, 0) | dict.fromkeys(YES, 1)
    if classes and classes[-1].isdigit() and classes[-1] != "1":
        del meaning["1"]  # It is one of several codes, not a yes.
    meaning = {_key(word): flag for word, flag in meaning.items()}
    meaning |= {_key(name): flag for flag, name in enumerate(classes)}
    flags = cells.map({cell: meaning.get(_key(cell), -1) for cell in cells.unique()})
    named = "" if set(classes) <= {*NO, *YES} else f', or "{classes[1]}" or "{classes[0]}"'
    refuse(cells, flags < 0, path, "unknown_label", f"is unclear. Write 1 or 0{named}")
    return (flags == 1).to_numpy()[:, None]


def to_classes(cells: pd.Series, classes: Sequence[str], path: Path) -> Bools:
    """A column for each class from cells that name classes, joined by |."""
    keys = [column_name(name) for name in classes]
    labels = to_labels(cells, {word: key for key in keys for word in (key, key.replace("_", " "))})
    why = 'means no label. Name a class, write "none", or drop the row'
    refuse(cells, (labels == "") & (cells != ""), path, "unknown_label", why)
    codes, kinds = pd.factorize(labels)
    named = [{column_name(part) for part in kind.split("|")} for kind in kinds]
    unknown = np.array([bool(own - {*keys, *NO_CLASS}) for own in named])[codes]
    refuse(cells, unknown, path, "unknown_label", f"is not a scored class: {', '.join(classes)}")
    if all(len(own) == 1 and own <= {"", *keys} for own in named):
        why = 'is blank. Name a class, or write "none" for a radiograph with no finding'
        refuse(cells, cells == "", path, "unknown_label", why)
    return np.array([[key in own for key in keys] for own in named])[codes]


def _key(cell: str) -> str:
    return column_name(clean_label(cell))
