import math

import pandas as pd
import pytest

from cxrflow.data.sheets.spellings import merge_sites, merge_vendors, to_age, to_labels, to_view
from cxrflow.data.sources.settings import Source


def test_spellings_of_a_vendor_merge_and_other_vendors_stay_apart():
    spellings = {
        "GE": ["GE MEDICAL SYSTEMS", "GE Healthcare", '"GE Healthcare"', "General Electric"],
        "Fujifilm": ["FUJIFILM Corporation", "FUJI PHOTO FILM Co., ltd."],
        "Gendex": ["Gendex"],
        "Vendor B": ["Vendor B", "VENDOR B, Inc."],
        "Vendor A": ["Vendor A"],
        "": ["", "Unknown"],
    }
    column = pd.Series([cell for cells in spellings.values() for cell in cells])
    assert list(merge_vendors(column)) == [name for name, cells in spellings.items() for _ in cells]


def test_sites_merge_on_case_and_punctuation_alone():
    assert merge_sites(pd.Series(["St. Anne", "ST ANNE", "St Anne 2"])).nunique() == 2


@pytest.mark.parametrize(
    ("cell", "view"),
    {"pa.": "PA", "AP Supine": "AP", "Postero-anterior": "PA", "LL": "lateral", "?": ""}.items(),
)
def test_views(cell, view):
    assert to_view(cell) == view


def test_two_views_in_one_cell_are_neither():
    assert to_view("PA and lateral") == "PA and lateral"


@pytest.mark.parametrize(
    ("cell", "years"),
    {
        **{"058Y": 58, "018M": 1.5, "1,5": 1.5, "2 years 6 months": 2.5, "026W": 0.498},
        **{"5.8E+01": 58, ">89": 90, "-3": math.inf, "411": math.inf, "40-49": math.inf},
    }.items(),
)
def test_ages(cell, years):
    assert to_age(cell) == pytest.approx(years, abs=0.001)


def test_no_result_is_never_a_class_unless_the_user_maps_it():
    column = pd.Series(["Mass| edema", "1.0", "Pending", "N/A", "-", "Invalid", "Not  Detected"])
    found = to_labels(column, {"invalid": "normal", "not detected": "Normal"})
    assert list(found) == ["edema|mass", "1", "", "", "", "normal", "normal"]


def test_a_minus_beside_a_plus_is_a_label():
    assert list(to_labels(pd.Series(["+", "-", ""]), {})) == ["+", "-", ""]


def test_values_survive_yaml_turning_words_into_booleans_and_numbers():
    values = Source(path=".", values={True: "covid-19", 0: "normal", "maybe": None}).values
    assert list(to_labels(pd.Series(["Yes", "0", "maybe"]), values)) == ["covid-19", "normal", ""]
