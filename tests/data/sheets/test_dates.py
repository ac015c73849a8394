import datetime as dt
from pathlib import Path

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cxrflow.data.sheets.dates import to_dates
from cxrflow.errors import InputError


def dates(*cells, order=None):
    column = pd.Series(cells, range(2, len(cells) + 2), name="study_date")
    return to_dates(column, Path("s.csv"), order).fillna("unreadable").tolist()


@pytest.mark.parametrize(
    "cell",
    [
        *("2021-03-04", "2021/3/4", "2021-03-04T23:30:00-05:00", "20210304", "20210304101500"),
        *("4 Mar 2021", "March 4, 2021", "04-Mar-21", "04MAR2021", "4th March 2021 10:15"),
        *("44259", "44259.75", "2021年3月4日"),
    ],
)
def test_spellings_of_the_fourth_of_march(cell):
    assert dates(cell) == ["2021-03-04"]


@pytest.mark.parametrize("cell", ["2021", "March 2021", "4 March", "2021-02-30", "13/13/2021", "x"])
def test_a_partial_or_impossible_date_is_never_completed(cell):
    assert dates(cell, "") == ["unreadable", ""]


@given(
    st.lists(st.dates(dt.date(1970, 1, 1), dt.date(2060, 1, 1)), min_size=1, max_size=4),
    st.sampled_from(["%d/%m/%Y", "%m/%d/%Y", "%d.%m.%y", "%m-%d-%Y %H:%M"]),
)
def test_a_column_is_read_right_or_not_at_all(days, style):
    cells = [day.strftime(style) for day in days]
    if any(day.day > 12 for day in days) or all(day.day == day.month for day in days):
        assert dates(*cells) == [str(day) for day in days]
    else:
        with pytest.raises(InputError, match="date_order"):
            dates(*cells)


def test_date_order_settles_only_what_no_row_does():
    assert dates("03/04/2020", order="day_first") == ["2020-04-03"]
    assert dates("03/04/2020", "03/25/2020", order="day_first") == ["2020-03-04", "2020-03-25"]


def test_rows_in_both_orders_are_named():
    with pytest.raises(InputError, match=r"row 2.*row 3"):
        dates("25/03/2020", "03/25/2020")


def test_a_column_that_a_spreadsheet_half_converted_is_refused():
    with pytest.raises(InputError, match="swapped"):
        dates("25/03/2020", *(f"2020-{day:02}-03" for day in range(5, 11)))
