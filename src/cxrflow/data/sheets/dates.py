"""Dates as hospitals and spreadsheets write them. Day or month first is never guessed."""

import datetime as dt
import re
import unicodedata
from pathlib import Path
from typing import Literal

import pandas as pd
from dateutil import parser

from cxrflow.data.sheets.spellings import UNKNOWN
from cxrflow.errors import InputError

DateOrder = Literal["day_first", "month_first"]

_TIME = r"(?:[T ,_]+\d{1,2}[:.h]?\d\d.*)?"
_YEAR_FIRST = re.compile(rf"(\d{{4}})[-/. 年년]+(\d\d?)[-/. 月월]+(\d\d?)[.日일]?{_TIME}")
_DICOM = re.compile(rf"(\d{{4}})(\d\d)(\d\d)(?:\d{{4,6}})?(?:\.\d+)?{_TIME}")
_YEAR_LAST = re.compile(rf"(\d\d?)[-/. ]+(\d\d?)[-/. ]+(\d{{4}}|\d\d)\.?{_TIME}")
_SERIAL = re.compile(r"([2-6]\d{4})(?:[.,]\d+)?")
_SERIAL_ZERO = dt.date(1899, 12, 30)


def to_dates(column: pd.Series, path: Path, order: DateOrder | None = None) -> pd.Series:
    """ISO dates: "" where none is given, NaN where the cell cannot be read as a whole date."""
    cells = {cell: unicodedata.normalize("NFKC", cell) for cell in column.unique()}
    dates: dict[str, str | None] = {}
    readings: dict[DateOrder, dict[str, str | None]] = {"day_first": {}, "month_first": {}}
    for cell, text in cells.items():
        if match := _YEAR_LAST.fullmatch(text):
            first, second, year = map(int, match.groups())
            # Two-digit years turn over at 69, as in POSIX.
            year += 0 if year > 99 else 2000 if year < 69 else 1900
            readings["day_first"][cell] = _iso(year, second, first)
            readings["month_first"][cell] = _iso(year, first, second)
        else:
            dates[cell] = _unambiguous(text)
    if readings["day_first"] != readings["month_first"]:
        order = _settle(column, path, order, readings, dates)
    return column.map(dates | readings[order or "day_first"]).astype(object)


def _settle(
    column: pd.Series,
    path: Path,
    order: DateOrder | None,
    readings: dict[DateOrder, dict[str, str | None]],
    others: dict[str, str | None],
) -> DateOrder:
    days, months = readings["day_first"], readings["month_first"]
    by_day = [cell for cell in days if days[cell] and not months[cell]]
    by_month = [cell for cell in days if months[cell] and not days[cell]]
    either = [cell for cell in days if days[cell] and months[cell] and days[cell] != months[cell]]

    def where(cell: str) -> str:
        return f'row {column.eq(cell).idxmax()}: {column.name} "{cell}"'

    if bool(by_day) != bool(by_month):
        # A spreadsheet set to the other order converts, wrongly, just the dates that it can.
        swappable = [int(date[8:]) <= 12 for date in others.values() if date]
        if order or either or len(swappable) < 5 or not all(swappable):
            return "day_first" if by_day else "month_first"
        problem = (
            f"{where((by_day or by_month)[0])} is text, and every date that was converted has a "
            "day of 12 or less, so a spreadsheet has probably swapped their days and months. "
            "Export the dates again, as 2020-04-03."
        )
    elif order:
        return order
    elif by_day:
        problem = (
            f"{where(by_day[0])} has the day first, but {where(by_month[0])} has the month first. "
            "Write dates as 2020-04-03."
        )
    else:
        problem = (
            f"{where(either[0])} could be {days[either[0]]} or {months[either[0]]}, and no other "
            "row settles it. Write dates as 2020-04-03, or set data.date_order in params.yaml to "
            "day_first or month_first."
        )
    raise InputError("ambiguous_date", f"{path}, {problem}")


def _unambiguous(text: str) -> str | None:
    if text.lower() in UNKNOWN:
        return ""
    if match := _YEAR_FIRST.fullmatch(text) or _DICOM.fullmatch(text):
        return _iso(*map(int, match.groups()))
    if match := _SERIAL.fullmatch(text):
        return str(_SERIAL_ZERO + dt.timedelta(int(match[1])))
    if len(text) > 60 or not any(
        parser.parserinfo().month(w) for w in re.findall(r"[^\W\d]+", text)
    ):
        return None
    try:
        # The parser fills missing parts from its default, so two defaults expose a partial date.
        one, other = (
            parser.parse(text, default=default, ignoretz=True).date()
            for default in (dt.datetime(2000, 1, 1), dt.datetime(2004, 3, 2))
        )
    except (ValueError, OverflowError):
        return None
    return _iso(one.year, one.month, one.day) if one == other else None


def _iso(year: int, month: int, day: int) -> str | None:
    try:
        return str(dt.date(year, month, day)) if 1900 <= year < 2250 else None
    except ValueError:
        return None
