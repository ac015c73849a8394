import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st
from pytest import approx
from scipy.special import ndtri

from cxrflow.stats.auc import auc
from cxrflow.stats.sample_size import auc_width, patients_for_auc


def test_the_auc_width_is_that_of_hanley_and_mcneils_example():
    # Their 1982 paper: 51 abnormal and 58 normal, an area of 0.893, a standard error of 0.032.
    assert auc_width(51, 58, 0.893) / (2 * 1.96) == approx(0.032, abs=0.001)


def test_the_auc_width_is_that_of_simulated_test_sets():
    random, labels = np.random.default_rng(0), np.arange(500) < 100
    found = [auc(labels, random.normal(2**0.5 * ndtri(0.8) * labels)) for _ in range(50)]
    assert auc_width(100, 400) == approx(np.mean([one.high - one.low for one in found]), rel=0.05)


@settings(derandomize=True, deadline=None, max_examples=25)
@given(st.floats(0.01, 0.5), st.floats(0.01, 0.99), st.floats(0.5, 0.99), st.booleans())
def test_the_patients_needed_reach_the_width_and_one_fewer_does_not(width, share, area, folds):
    needed = patients_for_auc(width, share, area, cross_validated=folds)
    fewer, enough = (
        auc_width(n * share, n * (1 - share), area, cross_validated=folds)
        for n in (needed - 1, needed)
    )
    assert enough <= width < fewer
