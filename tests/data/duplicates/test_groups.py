import pytest


def test_a_chain_of_shared_pictures_is_one_group_named_by_its_smallest_patient(cohort_of):
    cohort = cohort_of(patient_id=["c", "b", "b", "a", "d"], picture=[0, 0, 1, 1, 2])
    assert list(cohort.patient_group) == ["a", "a", "a", "a", "d"]


def test_an_excluded_picture_still_joins_its_patients(cohort_of):
    cohort = cohort_of(
        patient_id=["a", "a", "b", "b"], picture=[0, 1, 1, 2], excluded=["", "view", "view", ""]
    )
    assert set(cohort.patient_group) == {"a"}


def test_unreadable_files_and_blank_patients_join_nobody(cohort_of):
    cohort = cohort_of(patient_id=["a", "b", "a", "", "", "b"], picture=[-1, -1, 0, 0, 1, 1])
    assert list(cohort.patient_group) == ["a", "b", "a", "", "", "b"]


@pytest.mark.parametrize(
    "ids",
    [
        ("ab0001", "AB0001", "AB 0001", "ab-0001", "AB1", "\uff21\uff22\uff10\uff11"),
        ("12", "012", "12.0", "12,0", "#12", "\u0661\u0662"),
        ("3-012", "03/12", "3012"),
        ("Müller, J.", "muller j"),
    ],
)
def test_ids_alike_but_for_case_spaces_punctuation_or_zeros_are_one_group(cohort_of, ids):
    others = ["ab10", "ab2", "120", "1200", "Miller J", "-", "?"]
    groups = cohort_of(patient_id=[*ids, *others]).patient_group
    assert list(groups) == [min(ids)] * len(ids) + others


@pytest.mark.parametrize("column", ["header_id", "study_uid", "accession"])
def test_a_header_id_or_an_examination_joins_two_ids_unless_an_anonymiser_wrote_it(
    cohort_of, column
):
    values = ["A7"] * 2 + ["B8"] * 5 + ["everyone"] * 30 + [""] * 13
    groups = cohort_of(**{column: values}).patient_group
    assert list(groups.value_counts())[:3] == [5, 2, 1]


@pytest.mark.parametrize(
    "ids",
    [
        ("MRN 7030", "7030", "Pt no. 07030"),
        ("7045 (follow-up)", "7045", "7045 (2)", "7045 - repeat film"),
        ("Smith, John", "John Smith", "John Smith (repeat)"),
    ],
)
def test_a_word_for_id_a_remark_or_the_order_of_a_name_parts_nobody(cohort_of, ids):
    others = ["nih-7", "cohen-7", "7", "A7", "B7", "Case (1)", "Case (2)", "Jane Smith"]
    others += [f"p{number}" for number in range(20)]
    groups = cohort_of(patient_id=[*ids, *others]).patient_group
    assert list(groups) == [min(ids)] * len(ids) + others
