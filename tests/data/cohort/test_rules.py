import pandas as pd
import pytest
from pydantic import ValidationError

from cxrflow.data.cohort.flow import flow
from cxrflow.data.cohort.rules import (
    CohortSettings,
    admit_masked,
    apply_rules,
    require_some,
    unjudged,
)
from cxrflow.errors import InputError

RAW, SHOWN = "for processing", "for presentation"
CASES = {
    "views": ({"views": ["pa", "AP"]}, {"view": ["PA", "AP", "lateral", ""]}, ["", "", "view", ""]),
    "blank view": ({"blank_view": "exclude"}, {"view": ["PA", ""]}, ["", "blank_view"]),
    "body part": ({}, {"body_part": ["PORT CHEST", "HAND", ""]}, ["", "body_part", ""]),
    "age": ({"min_age": 18}, {"age": [17.9, 18, None]}, ["age", "", ""]),
    "days from test, ends included": (
        {"days_from_test": [-5, 14]},
        {"days_from_test": [-6, -5, 14, 15, None]},
        ["days_from_test", "", "", "days_from_test", ""],
    ),
    "a date window binds its label only": (
        {"dates": {"Pneumonia": ["2019-10-01", "2019-12-31"]}},
        {
            "label": ["pneumonia", "ards|pneumonia", "pneumonia", "covid"],
            "study_date": ["2019-12-31", "2020-01-01", "", "2020-04-01"],
        },
        ["", "date", "date", ""],
    ),
    "the processed image stays, though it is the derived one": (
        {},
        {
            "patient_id": "a",
            "study_uid": ["1", "1", "2"],
            "presentation": [RAW, SHOWN, RAW],
            "image_type": ["original", "derived", "original"],
        },
        ["unprocessed", "", ""],
    ),
    "derived is a copy only beside an original of its view": (
        {},
        {
            "patient_id": "a",
            "accession": "1",
            "view": ["PA", "PA", "AP"],
            "image_type": ["original", "derived", "derived"],
        },
        ["", "derived", ""],
    ),
    "all derived": ({"exclude_derived": "all"}, {"image_type": ["derived", ""]}, ["derived", ""]),
    "the latest PA of an examination": (
        {"one_per_examination": True},
        {
            "patient_id": ["a", "a", "a", "b", "b", "b"],
            "study_date": ["2020-01-01"] * 4 + ["", ""],
            "view": ["AP", "PA", "PA", "AP", "AP", "AP"],
            "study_time": ["12:00", "10:00", "11:00", "", "", ""],
        },
        ["same_examination", "same_examination", "", "", "", ""],
    ),
    "the first cause stands": (
        {"views": ["PA"], "min_age": 18},
        {"view": "AP", "age": 3.0, "excluded": ["", "truncated"]},
        ["view", "truncated"],
    ),
}


@pytest.mark.parametrize("case", CASES)
def test_each_rule_excludes_what_it_says(cohort_of, case):
    settings, columns, causes = CASES[case]
    assert list(apply_rules(cohort_of(**columns), CohortSettings(**settings)).excluded) == causes


def test_the_flow_ends_on_the_last_phases_radiographs():
    rows = pd.DataFrame({"image_id": [*"abc"], "patient_id": [*"112"], "excluded": ""})
    last = flow(rows, CohortSettings(), rows.image_id[:1])[-1]
    assert (last["excluded_images"], last["images"], last["patients"]) == (2, 1, 1)


def test_the_flow_counts_a_patient_out_with_their_last_radiograph(cohort_of):
    settings = CohortSettings(views=["PA"], min_age=18)
    manifest = cohort_of(
        patient_id=["a", "a", "b", "b", "c", ""],
        view=["PA", "lateral", "lateral", "PA", "PA", ""],
        age=[40, 40, 9, 9, 50, None],
        excluded=["", "", "", "", "truncated", "no_patient"],
    )
    steps = {
        s.pop("step"): tuple(s.values())[:4]
        for s in flow(apply_rules(manifest, settings), settings)
    }
    assert list(steps.items()) == [
        ("All that came in", (0, 0, 6, 3)),
        ("No patient id", (1, 0, 5, 3)),
        ("File ends early", (1, 1, 4, 2)),
        ("Another body part", (0, 0, 4, 2)),
        ("Another view", (2, 0, 2, 2)),
        ("Younger than 18 years", (1, 1, 1, 1)),
        ("Unprocessed image", (0, 0, 1, 1)),
        ("Derived image", (0, 0, 1, 1)),
    ]


def test_unlabelled_masks_are_admitted_for_the_segment_source_if_they_pass_the_rules(cohort_of):
    manifest = cohort_of(
        source=["masks", "masks", "masks", "main"],
        view=["PA", "lateral", "PA", "PA"],
        mask=["m.png", "m.png", "", "m.png"],
        label="",
        excluded="unlabelled",
    )
    cohort, _ = admit_masked(apply_rules(manifest, CohortSettings(views=["PA"])), "masks")
    assert list(cohort.excluded) == ["", "view", "unlabelled", "unlabelled"]


def test_radiographs_that_a_rule_could_not_judge_are_counted(cohort_of):
    assert unjudged(cohort_of(age=[30, None, None]), CohortSettings(min_age=18)) == {"min_age": 2}


def test_rules_that_leave_nothing_say_which(cohort_of):
    with pytest.raises(InputError, match="age 2"):
        require_some(apply_rules(cohort_of(age=[3, 4]), CohortSettings(min_age=18)))


def test_a_window_for_a_mistyped_label_is_refused(cohort_of):
    settings = CohortSettings(dates={"pnemonia": ["2019-10-01", "2019-12-31"]})
    with pytest.raises(InputError, match='Did you mean "pneumonia"'):
        apply_rules(cohort_of(label=["pneumonia"]), settings)


def test_a_backward_window_is_refused():
    with pytest.raises(ValidationError, match="ends before it starts"):
        CohortSettings(days_from_test=[14, -5])
