import runpy
from pathlib import Path

import numpy as np
import pytest
from pytest import approx
from sklearn.metrics import roc_auc_score

from cxrflow.stats.cross_validation import cross_validated_auc, cross_validated_class_aucs


@pytest.fixture(scope="module")
def simulation():
    return runpy.run_path(str(Path(__file__).parents[2] / "benchmarks" / "cross_validation.py"))


def test_the_auc_is_the_mean_of_equal_folds_whatever_their_scales():
    rows = np.arange(200)
    truth, folds = np.c_[rows < 50, rows >= 100], rows % 5 + 1
    scores = np.random.default_rng(0).normal(truth) * folds[:, None] + 10 * folds[:, None]
    each = [roc_auc_score(truth[folds == fold], scores[folds == fold]) for fold in range(1, 6)]
    assert cross_validated_auc(truth, scores, rows // 2, folds).value == approx(np.mean(each))


def test_a_class_that_no_fold_can_rank_has_no_auc():
    truth = np.array([[1, 1], [0, 1], [1, 0], [0, 0]], bool)
    folds = np.array([1, 1, 2, 2])
    first, second = cross_validated_class_aucs(truth, truth * 1.0, np.arange(4), folds)
    assert first.low < first.value == 1 and second is None


def test_the_interval_covers_where_the_pooled_one_does_not(simulation):
    setting = simulation["Setting"](300, 10, 0.6, 0.5)
    found = simulation["coverage"](np.random.default_rng(1), setting, 200)
    assert found["pooled covers"] < 90 < 92 < found["covers"]


def test_folds_halve_the_error_of_the_served_sensitivity(simulation):
    setting = simulation["Setting"](300, 10, 0.85, 0.3)
    found = simulation["served"](np.random.default_rng(1), setting, 40)
    assert found["ratio"] < 0.5 and found["calibration error"] < found["single error"]
