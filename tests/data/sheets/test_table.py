import csv
import datetime as dt

import openpyxl
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cxrflow.data.sheets.table import delimited, read_table, write_table
from cxrflow.errors import InputError

NAMES = ["patient_id", "site", "score"]
ROWS = [["007", "Hôpital d\u2019Évry, Nord", "0.5"], ["NA", "São Brás", ""]]
PLAIN = 'Patient ID,Site,score\n007,"Hôpital d\u2019Évry, Nord",0.5\nNA,São Brás,\n'


def read(tmp_path, content, **options):
    path = tmp_path / "sheet.csv"
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return read_table(path, **options)


def workbook(tmp_path, **sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(tmp_path / "book.xlsx")
    return tmp_path / "book.xlsx"


@pytest.mark.parametrize(
    "content",
    [
        *(PLAIN.encode(encoding) for encoding in ("utf-8", "utf-8-sig", "utf-16", "cp1252")),
        PLAIN.replace("\n", "\r"),
        PLAIN.replace("ô", "o\u0302"),
        PLAIN.replace("007,", " 007\0, "),
        PLAIN.replace("\n", ",,\n") + ",,,,\n \n",
        "sep=;\nPatient ID;Site;score\n007;Hôpital d\u2019Évry, Nord;0.5\nNA;São Brás;\n",
        "Patient ID\tSite\tscore\n007\tHôpital d\u2019Évry, Nord\t0.5\nNA\tSão Brás\t\n",
        "Chest list\nSite:,all\n\n" + PLAIN + "Total,,0.5\n",
        PLAIN.replace("NA,", "Patient ID,Site,score\nNA,"),
    ],
)
def test_a_table_reads_the_same_however_it_was_saved(tmp_path, content):
    found = read(tmp_path, content, expected=NAMES)
    assert list(found) == NAMES
    assert found.to_numpy().tolist() == ROWS


@given(st.text(st.characters(categories=["Lu", "So", "Sm"], min_codepoint=161), min_size=1))
def test_utf8_is_never_taken_for_another_encoding(tmp_path_factory, text):
    found = read(tmp_path_factory.mktemp("t"), f"é,b\n{text},1\n")
    assert list(found) == ["é", "b"]


def test_the_index_is_the_row_that_a_spreadsheet_shows(tmp_path):
    assert list(read(tmp_path, 'Title\n\na,b\n1,"two\nlines"\n\n3,4\n').index) == [4, 6]


def test_a_workbook_gives_text_from_the_sheet_that_has_the_data(tmp_path):
    data = [[], [None, "id", "day", "n"], [None, "007", dt.datetime(2021, 3, 4), 58.0]]
    path = workbook(tmp_path, notes=[["Read me"]] * 9, data=data)
    found = read_table(path, expected=["id"])
    assert found.to_dict("index") == {3: {"id": "007", "day": "2021-03-04", "n": "58"}}


def test_a_merged_cell_belongs_to_each_of_its_rows(tmp_path):
    path = workbook(tmp_path, data=[["patient", "file"], ["P1", "a"], [None, "b"], [None, "c"]])
    book = openpyxl.load_workbook(path)
    book.active.merge_cells("A2:A3")
    book.save(path)
    assert list(read_table(path)["patient"]) == ["P1", "P1", ""]


def test_a_second_sheet_of_rows_is_not_dropped_in_silence(tmp_path):
    path = workbook(tmp_path, north=[["a", "b"], [1, 2]], south=[["a", "b"], [3, 4]])
    with pytest.raises(InputError, match="north, south"):
        read_table(path)


@pytest.mark.parametrize(
    ("content", "cause", "words"),
    [
        ("", "empty_file", "empty"),
        ("a,b\n1,Smith, John\n", "unreadable_table", "row 2"),
        ("a,b\n" + "1,2\n" * 200 + "1,Smith, John\n", "unreadable_table", "202"),
        ('a,b\n1,"open\n2,3\n', "unreadable_table", "quote"),
        ("a,A\n1,2\n", "repeated_column", '"a"'),
        (b"PK\x03\x04 cut short", "unreadable_table", "workbook"),
        ("a" + "," * 20_000, "too_large", "columns"),
        (b"\x89PNG\r\n\x1a\n\x81\x8d", "unreadable_table", "not a table"),
    ],
)
def test_a_broken_table_is_refused_with_its_cause(tmp_path, content, cause, words):
    with pytest.raises(InputError, match=words) as error:
        read(tmp_path, content, expected=["a"])
    assert error.value.cause == cause


def test_a_table_past_the_limit_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(delimited, "MAX_CELLS", 5)
    with pytest.raises(InputError, match="limit"):
        read(tmp_path, PLAIN)


@given(st.lists(st.text("=+-@'\",;\n a1é").map(str.strip), min_size=1, max_size=6))
def test_written_text_is_no_formula_and_reads_back_the_same(tmp_path_factory, cells):
    path = tmp_path_factory.mktemp("t") / "out.csv"
    write_table(pd.DataFrame({"n": range(len(cells)), "text": cells}), path)
    assert list(read_table(path)["text"]) == cells
    with path.open(encoding="utf-8", newline="") as file:
        for _, cell in csv.reader(file):
            if cell.startswith(tuple("=+-@")):
                assert float(cell.replace(",", "."))


def test_a_lone_cell_far_out_in_a_workbook_is_refused_unread(tmp_path):
    book = openpyxl.Workbook()
    book.active["CA1048576"] = 1
    book.save(tmp_path / "book.xlsx")
    with pytest.raises(InputError, match="82,837,504 cells"):
        read_table(tmp_path / "book.xlsx")


def test_a_workbook_whose_archive_claims_a_future_version_is_refused(tmp_path):
    data = bytearray(workbook(tmp_path, data=[["a"], [1]]).read_bytes())
    data[data.index(b"PK\x01\x02") + 6] = 255
    with pytest.raises(InputError, match="workbook"):
        read(tmp_path, data)


def test_a_repeated_heading_never_takes_the_name_of_another(tmp_path):
    assert list(read(tmp_path, "a.2,a,a\n1,2,3\n")) == ["a.2", "a", "a.2.2"]
