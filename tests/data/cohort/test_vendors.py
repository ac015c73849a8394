import pytest

from cxrflow.data.cohort.vendors import anonymise, minor_vendors, pseudonyms


@pytest.mark.parametrize(
    ("columns", "minor"),
    [
        ({"vendor": ["GE"] * 96 + ["Kodak"] * 4}, {"Kodak"}),
        ({"vendor": ["GE"] * 95 + ["Kodak"] * 5}, set()),
        ({"vendor": [""] * 100}, set()),
        ({"vendor": ["GE"] * 98 + [""] * 2}, set()),
        ({"vendor": ["GE"] * 2 + [""] * 98}, set()),
        ({"vendor": [f"maker {n}" for n in range(25)] * 4}, set()),
        ({"vendor": ["GE"] * 98 + ["Agfa"] * 2, "source": ["big"] * 98 + ["small"] * 2}, set()),
    ],
)
def test_a_vendor_is_minor_only_beside_major_ones_of_its_source(cohort_of, columns, minor):
    assert minor_vendors(cohort_of(**columns), below=0.05, together=0.2) == minor


def test_anonymised_rows_name_no_vendor_or_device_model(cohort_of):
    rows = cohort_of(
        vendor=["Agfa", "GE", "GE", "Kodak", ""], device=["DX-G", "Optima", "Optima", "", ""]
    )
    rows = anonymise(rows, pseudonyms(rows.vendor, {"Kodak"}))
    assert list(rows.vendor) == ["V2", "V1", "V1", "VO", ""]
    assert list(rows.device) == ["D1", "D2", "D2", "", ""]
