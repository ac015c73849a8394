import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cxrflow.data.cohort.build import split_cohort
from cxrflow.data.cohort.folds import draw_folds, fit_to_cohort
from cxrflow.data.cohort.phases import Phase
from cxrflow.data.cohort.split import SplitSettings
from cxrflow.data.cohort.split_history import extend
from cxrflow.errors import InputError

MAIN = Phase(name="main", sources=["main"], classes={"normal": ["normal"], "ill": ["ill"]})


def split(cohort, history=None, phases=(MAIN,), **own):
    others = {"kept": None, "annotated": (), "mask_source": None}
    own = SplitSettings(**{"folds": 5} | own)
    return split_cohort(cohort.assign(pixel_hash=""), own, phases, history=history, **others)


@settings(max_examples=25, deadline=None, derandomize=True)
@given(st.integers(0, 10**6), st.integers(2, 7), st.integers(1, 60))
def test_folds_divide_no_group_stay_balanced_and_move_nobody_as_data_is_added(seed, folds, first):
    random = np.random.default_rng(seed)
    group = random.integers(90, size=200)
    rows = pd.DataFrame(
        {
            "patient_group": group.astype(str),
            "label": random.choice(["a", "b", "c"], 90, p=[0.7, 0.2, 0.1])[group],
            "vendor": random.choice(["x", "y"], 200),
        }
    ).assign(source="main", split="train")
    before = draw_folds(rows[:first], pd.Series(), folds=folds, seed=seed)
    after = draw_folds(rows, before, folds=folds, seed=seed)
    assert after.index.is_unique and set(after.index) == set(rows.patient_group)
    assert after[before.index].equals(before)
    for own in (before, after):
        counts = pd.crosstab(rows.groupby("patient_group").label.first(), own)
        counts = counts.reindex(columns=range(1, folds + 1), fill_value=0)
        assert (counts.max(axis=1) - counts.min(axis=1)).max() <= 1


@pytest.mark.parametrize("seed", [0, 1])
def test_test_labels_change_nothing_that_a_model_is_trained_on(cohort_of, seed):
    cohort = cohort_of(label=["normal", "normal", "ill"] * 20)
    first, (phase,) = split(cohort, seed=seed)
    flipped = cohort.label.mask(
        first.split == "test", cohort.label.map({"ill": "normal", "normal": "ill"})
    )
    _, (again,) = split(cohort.assign(label=flipped), extend(None, first), seed=seed)
    pd.testing.assert_frame_equal(again.of_split("train").rows, phase.of_split("train").rows)


def test_only_an_earlier_phases_own_patients_keep_a_validation_share(cohort_of):
    cohort = cohort_of(label=["normal", "ill"] * 40, source=["main"] * 40 + ["public"] * 40)
    _, (earlier, last) = split(cohort, phases=[Phase(name="first", classes=MAIN.classes), MAIN])
    assert set(earlier.rows.source[earlier.rows.split == "validation"]) == {"public"}
    assert set(earlier.rows.source[earlier.rows.fold > 0]) == {"main"}
    assert last.of_split("validation").rows.equals(last.of_split("train").rows)


def test_without_a_test_set_a_minor_vendor_is_cross_validated_too(cohort_of):
    cohort = cohort_of(label=["normal", "ill"] * 20, vendor=["Agfa"] * 39 + ["Kodak"])
    rows = split(cohort, test=0)[1][0].rows
    assert len(rows) == 40 and set(rows.split) == {"train"} and rows.fold.all()


@pytest.mark.parametrize("ill", [3, 4])
def test_a_class_too_small_for_the_folds_is_named_and_init_avoids_it(cohort_of, ill):
    cohort = cohort_of(label=["normal"] * 20 + ["ill"] * ill)
    with pytest.raises(InputError, match=f'class "ill" for 5 folds.*split.folds to {ill}'):
        split(cohort, test=0)
    changes, _ = fit_to_cohort(cohort.label.value_counts(), "binary", test=0.2, folds=5)
    assert split(cohort, **changes)[1][0].rows.fold.max() == ill


@pytest.mark.parametrize("own", [{}, {"folds": 5, "annotated_to_test": True}])
def test_a_test_share_of_0_needs_folds_and_nobody_held_out(own):
    with pytest.raises(ValueError, match="test: 0"):
        SplitSettings(test=0, **own)


def test_a_held_out_site_is_tested_whatever_the_test_share():
    assert SplitSettings(test=0, folds=5, kind="site", hold_out="B").test > 0
