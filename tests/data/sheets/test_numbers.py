import pandas as pd
import pytest

from cxrflow.data.sheets.numbers import read_numbers, to_numbers
from cxrflow.errors import InputError


def pixels(**columns):
    table = pd.DataFrame({name: cells.split(";") for name, cells in columns.items()})
    return read_numbers(table, "x.csv", large=["x", "y", "width"], lengths=["width"])


def test_numbers_take_a_decimal_comma_and_blanks():
    found = to_numbers(pd.Series(["0,125", "1,234", "1e-3", "-2", "", "NA"]), "x.csv")
    assert found.fillna(9).tolist() == [0.125, 1.234, 0.001, -2, 9, 9]


@pytest.mark.parametrize("cell", ["1,234", "inf", "1e999", "about 5", "#DIV/0!"])
def test_a_doubtful_number_is_refused_with_its_row(cell):
    with pytest.raises(InputError, match="row 7: score"):
        to_numbers(pd.Series(["1", cell], [6, 7], name="score"), "x.csv")


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        ("1.038;2,5", [1038, 2.5]),
        ("1,038;2.5", [1038, 2.5]),
        ("1.038;2.5", [1.038, 2.5]),
        ("1.038;-1.200,5", [1038, -1200.5]),
        ("1,038;1,200,000", [1038, 1_200_000]),
        ("1 038;1'200.5", [1038, 1200.5]),
        ("1.038;2", [1.038, 2]),
        ("0,5;0.25", [0.5, 0.25]),
    ],
)
def test_the_column_settles_decimals_or_thousands(cells, expected):
    assert to_numbers(pd.Series(cells.split(";")), "x.csv").tolist() == expected


@pytest.mark.parametrize(
    ("columns", "x"),
    [
        ({"x": "1.038;950", "y": "2,5;3"}, 1038),
        ({"x": "1.038;950", "y": "2.5;3"}, 1.038),
        ({"x": "1.038;0.5", "y": "2,5;3"}, 1.038),
        ({"x": "1.038;950", "width": "1.200;80"}, 1038),
        ({"x": "1,038;950", "width": "1,200;80"}, 1038),
        ({"x": "1.038;950.125"}, 1.038),
        ({"x": "1.038;1200"}, 1.038),
    ],
)
def test_the_other_pixels_settle_decimals_or_thousands(columns, x):
    assert pixels(**columns)["x"][0] == x


def test_pixels_that_nothing_settles_are_refused():
    with pytest.raises(InputError, match=r'x "1\.038" could hold decimals or thousands'):
        pixels(x="950;1.038", width="80;90")
