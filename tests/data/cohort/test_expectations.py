import json

import pytest

from cxrflow.data.cohort.expectations import (
    ValidateSettings,
    check_manifest,
    check_split,
    require_passed,
)
from cxrflow.data.cohort.phases import PhaseData
from cxrflow.errors import InputError

AGE = {"type": "expect_column_values_to_be_between", "column": "age"}


def failed(checks):
    return {check.words: check.unexpected for check in checks if not check.passed}


def test_each_fault_in_a_manifest_fails_its_own_check(cohort_of):
    rows = cohort_of(
        image_id=["a", "a", "b"],
        patient_id=["p", "", "q"],
        label=["", "x", "x"],
        pixel_hash=["h", "h", ""],
        age=[-1, None, 3],
        study_date=["", "2020-04-03", "3/4/2020"],
    )
    assert list(failed(check_manifest(rows, ValidateSettings())).values()) == [2, 1, 1, 1, 1, 1]


def test_leaks_and_a_missing_class_fail_the_split_suite(cohort_of):
    rows = cohort_of(
        patient_id=["a", "a", "b", "c"],
        picture=[0, 1, 2, 2],
        split=["train", "test", "train", "validation"],
        label=["x", "x", "y", "x"],
    )
    phase = PhaseData("main", "binary", ("x", "y"), rows, None)
    assert failed(check_split(rows, [phase], ValidateSettings())) == {
        "No patient is in two splits": 2,
        "Patients who may be one person are in one split": 4,
        "No picture is in two splits": 2,
        "Every class of phase main is in every split": 1,
    }


def test_a_users_expectation_names_rows_on_the_console_and_only_counts_elsewhere(cohort_of):
    added = [
        AGE | {"max_value": 100},
        {"type": "ExpectColumnValuesToNotBeInSet", "column": "patient_id", "value_set": ["p0000"]},
    ]
    rows = cohort_of(age=[30, 40] + [411] * 25).drop(index=1)
    checks = check_manifest(rows, ValidateSettings(manifest=added))
    with pytest.raises(InputError, match=r"\(age\): i0002 \(main, row 4\), .* and 5 more"):
        require_passed(checks)
    assert list(failed(checks).values()) == [25, 1]
    shared = json.dumps([check.counts() for check in checks])
    assert not any(private in shared for private in ("p0000", "i0002", "411"))


@pytest.mark.parametrize(
    ("expectation", "message"),
    [
        (AGE | {"type": "expect_column_values_to_be_betwen"}, "Did you mean .*_to_be_between"),
        (AGE | {"column": "ages", "max_value": 1}, 'Did you mean "age"'),
        (AGE | {"maximum": 1}, "maximum"),
        (AGE | {"column": "label", "max_value": 1}, "cannot be run"),
    ],
)
def test_a_mistaken_expectation_gets_a_message(cohort_of, expectation, message):
    with pytest.raises(InputError, match=message):
        check_manifest(cohort_of(age=[30.0]), ValidateSettings(manifest=[expectation]))
