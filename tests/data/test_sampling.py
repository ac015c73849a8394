import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from cxrflow.data.sampling import assign_folds, assign_systematic, sample_balanced, sample_share

STRATA = st.lists(st.integers(0, 4), min_size=1, max_size=80).map(np.array)


@given(STRATA, st.floats(0.01, 0.5), st.integers(0, 99))
def test_samples_are_nested_and_leave_some_of_each_stratum_in_and_out(strata, share, seed):
    small, large = (sample_share(strata, each, seed) for each in (share, 2 * share))
    assert (small <= large).all()
    for own in (strata == stratum for stratum in set(strata)):
        assert abs(small[own].sum() - share * own.sum()) <= 1
        assert not large[own].all() and small[own].any() == (own.sum() > 1)


@given(STRATA, st.integers(2, 6))
def test_folds_are_even_within_every_stratum(strata, count):
    folds = assign_folds(strata, count)
    assert all(np.ptp(np.bincount(folds[strata == s], minlength=count)) <= 1 for s in set(strata))


def test_a_balanced_sample_keeps_a_rare_stratum_whole():
    strata = np.repeat([0, 1, 2], [50, 3, 20])
    assert np.bincount(strata[sample_balanced(strata, 23)]).tolist() == [10, 3, 10]


def test_systematic_parts_may_be_as_many_as_folds_and_reach_every_stratum():
    parts = assign_systematic([100, 5], [0.2] * 4, reserve=1)
    assert np.bincount(parts[:50] + 1).tolist() == [10] * 5
    assert sorted(parts[100:]) == [-1, 0, 1, 2, 3]
