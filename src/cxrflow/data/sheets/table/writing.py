"""Tables for the user to open in a spreadsheet, which `read_table` reads back the same."""

from pathlib import Path

import pandas as pd

from cxrflow.atomic import write_text
from cxrflow.data.sheets.numbers import NUMBER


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
