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
