import runpy
from pathlib import Path

import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from pytest import approx
from sklearn.metrics import roc_auc_score

from cxrflow import InputError, auc, compare_auc
from cxrflow.stats.auc import macro_auc

images = st.lists(st.tuples(st.booleans(), st.integers(0, 6), st.integers(0, 9)), min_size=2)


def test_variances_and_paired_tests_match_proc_and_obuchowskis_code(reference):
    scored, second, want = reference
    truth, first = scored.truth[:, 0], scored.scores[:, 0]
    for block, patients in (("auc_delong", None), ("auc_obuchowski", scored.patients)):
        for name, scores in (("score", first), ("score_b", second)):
            found, known = auc(truth, scores, patients=patients), want[block]["values"][name]
            assert found.value == approx(known["auc"], abs=1e-9)
            assert found.variance == approx(known["variance"], rel=1e-6)
            if len(truth) > 100:
                assert [found.low, found.high] == approx(known["ci95"], abs=1e-9)
    found, known = compare_auc(truth, first, second), want["delong_paired"]["values"]
    assert found.difference == approx(known["difference"], abs=1e-9)
    assert found.statistic == approx(known["z"], abs=1e-9)
    assert found.p_value == approx(known["p"], rel=1e-5)
    found = compare_auc(truth, first, second, patients=scored.patients)
    known = want["auc_obuchowski"]["values"]["paired"]
    assert found.variance == approx(known["variance"], rel=1e-6)
    assert found.p_value == approx(known["p"], rel=1e-5)


@given(images)
def test_the_value_is_scikit_learns_and_the_interval_has_width(rows):
    truth, scores, patients = np.array(rows).T
    assume(0 < truth.sum() < len(truth))
    found = auc(truth, scores, patients=patients)
    assert found.value == approx(roc_auc_score(truth, scores))
    assert 0 <= found.low <= found.value <= found.high <= 1
    assert found.high - found.low > 0.01
    mirrored = auc(truth, -scores, patients=patients)
    assert (mirrored.low, mirrored.high) == approx((1 - found.high, 1 - found.low), abs=1e-6)


@given(images)
def test_copying_every_image_adds_no_certainty(rows):
    truth, scores, patients = np.array(rows).T
    assume(0 < truth.sum() < len(truth))
    once = auc(truth, scores, patients=patients)
    thrice = auc(np.tile(truth, 3), np.tile(scores, 3), patients=np.tile(patients, 3))
    assert (thrice.low, thrice.high) == approx((once.low, once.high), abs=1e-6)


def test_the_macro_auc_is_scikit_learns_and_leaves_out_an_absent_class():
    random = np.random.default_rng(0)
    truth = random.random((200, 4)) < [0.2, 0.5, 0.4, 0]
    scores = truth + random.normal(size=truth.shape)
    assert macro_auc(truth, scores).value == approx(roc_auc_score(truth[:, :3], scores[:, :3]))


def test_equal_scores_do_not_differ():
    assert compare_auc([0, 1, 0, 1], [1, 2, 3, 4], [1, 2, 3, 4]).p_value == 1


@pytest.mark.parametrize(
    ("labels", "scores", "patients", "cause"),
    [
        ([1, 1], [0.1, 0.2], None, "one_class"),
        ([], [], None, "one_class"),
        ([0, 2], [0.1, 0.2], None, "unknown_label"),
        ([0, 1], [0.1, np.nan], None, "not_a_number"),
        ([0, 1], [0.1, "high"], None, "not_a_number"),
        ([0, 1], [0.1], None, "bad_shape"),
        ([0, 1], [0.1, 0.2], ["a"], "bad_shape"),
        ([0, 1], [0.1, 0.2], ["a", None], "missing_patient"),
    ],
)
def test_bad_input_is_refused(labels, scores, patients, cause):
    with pytest.raises(InputError) as raised:
        auc(labels, scores, patients=patients)
    assert raised.value.cause == cause


def test_the_default_interval_covers_where_the_others_do_not():
    script = Path(__file__).parents[2] / "benchmarks" / "statistics_coverage.py"
    simulate = runpy.run_path(str(script))["simulate"]
    large, small = (
        simulate("auc", (patients, 0.7, area, 0.5, 2, 0), runs)
        for patients, area, runs in ((2000, 0.92, 600), (40, 0.97, 300))
    )
    assert large["DeLong"] < 80 < 92 < large["default"] < 98  # 600 runs are good to 2 points
    assert small["Obuchowski"] < 85 < 92 < small["default"]
