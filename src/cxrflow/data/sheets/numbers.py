"""Numbers as people write them. Whether 1.038 is about one or a thousand is never guessed."""

from collections.abc import Collection
from pathlib import Path

import numpy as np
import pandas as pd

from cxrflow.errors import InputError

NO_VALUE = frozenset({"", "-", "?", "na", "n/a", "nan", "null", "#n/a"})
NUMBER = r"[+-]?(?:[0-9]+(?:[.,][0-9]*)?|[.,][0-9]+)(?:[eE][+-]?[0-9]+)?"
LARGEST = 40_000
"""No side of a picture in pixels, and no life in days, is longer."""
SHORTEST = 5
"""No box or picture has a side of fewer pixels, given to a thousandth."""

_SPACES = " '\u2019\u00a0\u202f"
_START = r"[+-]?[1-9][0-9]{0,2}"
_EITHER = _START + r"[.,][0-9]{3}"
_OTHER = {".": ",", ",": "."}
# By the decimal mark: a number whose thousands are set apart.
_GROUPED = {
    mark: rf"{_START}(?:[{other}{_SPACES}][0-9]{{3}})+(?:[{mark}][0-9]*)?"
    for mark, other in _OTHER.items()
}


def to_numbers(column: pd.Series, path: Path | str) -> pd.Series:
    """One column of values, such as scores, in which a point is decimal unless shown not to be."""
    return read_numbers(column.to_frame(), path).iloc[:, 0].rename(column.name)


def read_numbers(
    table: pd.DataFrame,
    path: Path | str,
    *,
    large: Collection[str] = (),
    lengths: Collection[str] = (),
) -> pd.DataFrame:
    """Floats, NaN where the cell is blank or says so (NA).

    1.038 and 1,038 are read as the rest of their column shows, or else as the other columns do.
    Where nothing shows, the comma is refused, and so is the point in a `large` column: one of
    pixels or days. Those that are `lengths` in pixels tell by themselves, as none is so short.
    """
    given = {name: own[~own.str.lower().isin(NO_VALUE)] for name, own in table.items()}
    shown = {name: _marks(own, name in large, name in lengths) for name, own in given.items()}
    numbers = {
        name: _read(own, shown[name] or set().union(*shown.values()), name in large, path)
        for name, own in given.items()
    }
    return pd.DataFrame(numbers, table.index, dtype=float)


def _marks(cells: pd.Series, large: bool, lengths: bool) -> set[str]:
    """The marks that these cells show to be decimal ones."""
    either = cells.str.fullmatch(_EITHER)
    plain, doubtful, marks = cells[~either], cells[either], set()
    for mark, other in _OTHER.items():
        if (plain.str.fullmatch(NUMBER) & plain.str.contains(mark, regex=False)).any():
            marks.add(mark)
        if (plain.str.fullmatch(_GROUPED[mark]) & plain.str.contains("[.,].*[.,]")).any():
            marks.add(mark)
        own = doubtful[doubtful.str.contains(mark, regex=False)]
        thousands = own.str.replace(mark, "", regex=False).astype(float).abs()
        if large and len(own):
            if thousands.max() > LARGEST or plain.str.fullmatch("[+-]?[1-9][0-9]{3,}").any():
                marks.add(mark)
            elif lengths and thousands.max() < SHORTEST * 1000:
                marks.add(other)
    return marks


def _read(cells: pd.Series, marks: set[str], large: bool, path: Path | str) -> pd.Series:
    either = cells.str.fullmatch(_EITHER)
    if len(marks) == 1:
        grouped = cells.str.fullmatch(_GROUPED[min(marks)])
        apart = f"[{_OTHER[min(marks)]}{_SPACES}]"
    else:
        _refuse(
            cells[either & (cells.str.contains(",", regex=False) | large)],
            path,
            "could hold decimals or thousands, and the other cells do not settle it. Write "
            "thousands as 1234, and decimals as 1.2340",
        )
        grouped, apart = cells.str.fullmatch(_GROUPED["."]) & ~either, f"[,{_SPACES}]"
    text = cells.mask(grouped, cells[grouped].str.replace(apart, "", regex=True))
    _refuse(cells[~text.str.fullmatch(NUMBER)], path, "is not a number. Write it in digits alone")
    numbers = text.str.replace(",", ".", regex=False).astype(float)
    _refuse(cells[np.isinf(numbers)], path, "is too large")
    return numbers


def _refuse(cells: pd.Series, path: Path | str, reason: str) -> None:
    if len(cells):
        where = f"{path}, row {cells.index[0]}"
        raise InputError("not_a_number", f'{where}: {cells.name} "{cells.iloc[0]}" {reason}.')
