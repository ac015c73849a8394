"""Shares and splits as data is added."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import Phase as Step
from hypothesis import given, settings
from hypothesis import strategies as st

from cxrflow.data.cohort.split import COLUMNS, SplitSettings, split_patients
from cxrflow.data.cohort.stratified import first_draw
from cxrflow.data.splits import SPLITS

KINDS = {
    "patient": {},
    "vendor": {"hold_out": "Agfa"},
    "site": {"hold_out": "North"},
    "date": {"test_from": "2020-04-01"},
    "column": {"column": "published_split"},
}
CLASSES = {"other": ["*"], "ill": ["a", "b"]}


def as_earlier(rows):
    return rows[COLUMNS]


def largest_miss(rows, classes, shares):
    counts = pd.crosstab(classes, rows.split).reindex(columns=SPLITS, fill_value=0).to_numpy()
    return np.abs(counts - np.outer(counts.sum(axis=1), shares)).max()


@pytest.mark.parametrize("kind", KINDS)
@settings(max_examples=4, phases=[Step.generate])
@given(
    seed=st.integers(0, 2**32 - 1),
    batches=st.lists(st.sampled_from([1, 1, 2, 2, 3, 4, 8, 40]), min_size=4, max_size=6),
    shares=st.sampled_from([(0.2, 0.1), (0.25, 0.15), (0.33, 0.33)]),
)
def test_after_every_addition_each_class_is_within_one_patient_and_nobody_has_moved(
    cohort_of, kind, seed, batches, shares
):
    rng, ends = np.random.default_rng(seed), 20 + np.cumsum(batches)
    n, (test, validation) = ends[-1], shares
    due = (rng.random(n) < 0.15) | (np.arange(n) == 0)
    # With kind patient, the minor vendor's one patient is tested on top of the shares.
    due = np.arange(n) == 0 if kind == "patient" else due
    cohort = cohort_of(
        label=rng.choice([*"abcdefgh"], n),
        source=rng.choice([*"xyz"], n) if kind != "patient" else ["x"] * 21 + [*"yz" * n][: n - 21],
        vendor=np.where(due, "Agfa", "GE"),
        site=np.where(due, "North", "South"),
        study_date=np.where(due, "2020-05-01", "2020-03-01"),
        published_split=np.where(due, "test", "train"),
    )
    own = SplitSettings(kind=kind, seed=seed, test=test, validation=validation, **KINDS[kind])
    test *= kind == "patient"
    earlier = None
    for end in ends:
        rows = split_patients(cohort[:end], own, earlier=earlier, classes=CLASSES)
        assert earlier is None or rows.split[: len(earlier)].equals(earlier.split)
        assert set(rows.split[due[:end]]) == {"test"}
        drawn = rows[~due[:end]]
        ill = drawn.label.isin(CLASSES["ill"])
        assert largest_miss(drawn, ill, [1 - test - validation, validation, test]) <= 1 + 1e-9
        earlier = as_earlier(rows)


def test_pairs_added_one_run_at_a_time_keep_the_shares_and_the_prevalence(cohort_of):
    cohort, earlier = cohort_of(label=["normal", "ill"] * 70), None
    for end in range(100, 141, 4):
        earlier = as_earlier(rows := split_patients(cohort[:end], SplitSettings(), earlier=earlier))
    counts = pd.crosstab(rows.label, rows.split)[list(SPLITS)]
    assert counts.to_numpy().tolist() == [[49, 7, 14]] * 2


def test_added_patients_make_up_for_a_kept_split_that_is_off_its_shares(cohort_of):
    cohort = cohort_of(label=["a"] * 100, vendor=["GE", "Agfa"] * 50)
    earlier = as_earlier(cohort[:60].assign(split="train"))
    rows = split_patients(cohort, SplitSettings(), earlier=earlier)
    counts = pd.crosstab(rows.vendor, rows.split)[list(SPLITS)]
    assert list(counts.sum()) == [70, 10, 20]
    assert (counts - [35, 5, 10]).abs().max(axis=None) <= 1


@settings(max_examples=15, phases=[Step.generate])
@given(seed=st.integers(0, 2**32 - 1), n=st.integers(8, 150))
def test_a_first_draw_is_that_of_earlier_releases_unless_it_misses_a_share(cohort_of, seed, n):
    rng = np.random.default_rng(seed)
    cohort = cohort_of(label=rng.choice([*"abc"], n), source=rng.choice([*"wxyz"], n))
    drawn = first_draw(cohort, test=0.2, validation=0.1, seed=seed)
    before = cohort.assign(split=cohort.patient_id.map(drawn))
    rows, shares = split_patients(cohort, SplitSettings(seed=seed)), [0.7, 0.1, 0.2]
    assert largest_miss(rows, rows.label, shares) <= 1 + 1e-9
    if largest_miss(before, before.label, shares) <= 1 + 1e-9:
        assert list(rows.split) == list(before.split)


@pytest.mark.parametrize("kind", ["vendor", "site"])
def test_a_held_out_test_set_has_no_radiograph_from_elsewhere(cohort_of, kind):
    cohort = cohort_of(
        patient_id=[f"p{n % 30}" for n in range(33)], **{kind: ["A"] * 29 + [""] + ["B"] * 3}
    )
    rows = split_patients(cohort, SplitSettings(kind=kind, hold_out="B"))
    assert list(rows[kind][rows.split == "test"]) == ["B"] * 3
    assert list(rows.excluded[:4]) == ["not_held_out"] * 3 + [""]
