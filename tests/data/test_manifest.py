import json

import pytest

from cxrflow import InputError, read_manifest


def manifest(tmp_path, text, **options):
    (tmp_path / "m.csv").write_text(text)
    return read_manifest(tmp_path / "m.csv", **options)


def test_every_table_case_reads_as_expected(shared):
    folder = shared / "cases" / "tables"
    expected = json.loads((folder / "expected.json").read_bytes())
    cases = {name: case for name, case in expected["files"].items() if case["expect"] != "fault"}
    assert len(cases) >= 14
    for name, case in cases.items():
        rows = case.get("rows", expected["clean_rows"])
        assert read_manifest(folder / name).to_dict("records") == rows, name


def test_usual_headings_need_no_mapping_and_other_columns_are_kept(tmp_path):
    found = manifest(tmp_path, "File Name,MRN,Diagnosis,Age (years),Ward\n,,,y,\na,007,TB,3,4B\n")
    assert found[["path", "patient_id", "label", "age", "ward"]].to_numpy().tolist() == [
        ["a", "007", "tb", 3.0, "4B"]
    ]


def test_a_mapped_column_wins_over_one_with_our_name(tmp_path):
    text = "path,label,PCR 2\na,old,Detected\n"
    found = manifest(tmp_path, text, columns={"label": "PCR 2"}, values={"detected": "covid-19"})
    assert found.loc[0, ["label", "sheet_label"]].tolist() == ["covid-19", "old"]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("path,outcome\na,1\n", "no column label; it has path, outcome"),
        ("path,finding,result\na,1,0\n", "finding or result"),
        ("path,label\n", "no rows"),
        ("path,label,age\na,x,about 5\n", 'row 2: age "about 5"'),
        ("path,label,study_date\na,x,\nb,x,May\n", 'row 3: study_date "May"'),
    ],
)
def test_a_sheet_that_cannot_be_read_says_why(tmp_path, text, words):
    with pytest.raises(InputError, match=words):
        manifest(tmp_path, text)
