import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx
from scipy.stats import binomtest
from sklearn.metrics import f1_score

from cxrflow.evaluation.performance import auc_intervals, brier_scores, point_rows
from cxrflow.stats.bootstrap import Bootstrap, percentiles
from cxrflow.stats.estimate import clopper_pearson, wald
from cxrflow.stats.measures import MEASURES, RATES, at_prevalence, cells_of, measure
from cxrflow.stats.roc import GRID, band, curve, replicate_aucs


def from_counts(tp, fn, fp, tn, measures=MEASURES):
    counts = [tp, fn, fp, tn]
    truth, calls = (np.repeat(x, counts).astype(bool) for x in ([1, 1, 0, 0], [1, 0, 1, 0]))
    bootstrap = Bootstrap(np.arange(len(truth)), truth.astype(int))
    return measure(truth[:, None], calls[:, None], bootstrap, measures)[0]


def test_measures_and_the_brier_score_match_scikit_learn(reference):
    scored, _, want = reference
    (row,) = point_rows(scored, "threshold 0.5")
    for name, value in want["metrics_at_0.5"]["values"].items():
        assert row[name] == approx(np.inf if value is None else value, abs=1e-9)
    (brier,) = brier_scores(scored).values()
    assert brier.value == approx(want["brier"]["values"]["score"], abs=1e-9)
    assert brier.low < brier.value < brier.high


def test_exact_limits_match_r(reference):
    for rates in reference[2].get("sens_spec_clopper_pearson", {"values": {}})["values"].values():
        for known in rates.values():
            found = clopper_pearson(known["k"], known["n"])
            assert [found.low, found.high] == approx(known["ci95"], abs=1e-9)


@pytest.mark.parametrize(
    ("name", "unit"),
    [
        ("predictions.csv", "patient"),
        ("predictions.csv", "image"),
        ("predictions_small.csv", "image"),
    ],
)
def test_default_limits_of_rates_match_proc_and_scipy(read_reference, expected, name, unit):
    scored, _ = read_reference(name)
    units = scored.patients if unit == "patient" else np.arange(len(scored.truth))
    bootstrap = Bootstrap(units, scored.truth[:, 0].astype(int))
    block = expected["predictions"][name][f"sens_spec_{unit}_bootstrap"]["values"]
    for threshold, rates in block.items():
        (found,) = measure(scored.truth, scored.calls[f"threshold {threshold}"], bootstrap, RATES)
        for rate, known in rates.items():
            limits = [found[rate].low, found[rate].high]
            assert limits == approx(known["ci95"], abs=known["tolerance_abs"])


@pytest.mark.parametrize("name", ["predictions.csv", "predictions_mixed.csv"])
def test_the_bootstrap_of_the_auc_matches_scipys(read_reference, expected, name):
    scored, _ = read_reference(name)
    block = expected["predictions"][name]["auc_patient_bootstrap"]
    draws = replicate_aucs(scored.truth[:, 0], scored.scores[:, 0], scored.bootstrap)
    assert draws.std() == approx(block["values"]["se"], rel=block["tolerance"]["se_rel"])
    assert percentiles(draws) == approx(block["values"]["ci95"], abs=block["tolerance"]["ci_abs"])


def test_no_interval_of_the_auc_has_zero_width(reference):
    scored, _, want = reference
    intervals = auc_intervals(scored)
    known = want["auc_delong"]["values"]["score"]["ci95"]
    known = [np.nan, np.nan] if known == [1, 1] else known
    delong = intervals["delong"]
    assert [delong.low, delong.high] == approx(known, abs=1e-9, nan_ok=True)
    assert intervals["default"].low < intervals["default"].high


def test_rajaramans_tables_reproduce(papers):
    paper = papers["rajaraman_2020"]
    rows = [row for row in paper["confusion"]["rows"] if row["reproduces"]]
    assert len(rows) == 24
    for row in rows:
        found = from_counts(row["tp"], row["fn"], row["fp"], row["tn"])
        for name, printed in row["printed"].items():
            tolerance = {"rel": 0.002} if name == "dor" else {"abs": 0.0002}
            assert printed is None or found[name].value == approx(printed, **tolerance)
    rows = paper["auc_ci"]["rows"] + paper["auc_ci_tables_6_7"]["rows"]
    assert sum(row["wald"]["reproduces"] for row in rows) == 21 + 16
    for row in rows:
        value, n = row["auc"], row["n"]
        for method, found in (
            ("wald", wald(value, value * (1 - value) / n)),
            ("clopper_pearson", clopper_pearson(round(value * n), n)),
        ):
            if row[method]["reproduces"]:
                assert [found.low, found.high] == approx(row["printed_ci"], abs=0.0002)


def test_zhangs_intervals_reproduce(papers):
    rows = papers["zhang_2021"]["sens_spec_ci"]["rows"]
    assert len(rows) == 20
    for row in rows:
        hits, n = row["best_count"], row["n_images"]
        found = from_counts(hits, n - hits, 20, 20, RATES)["sensitivity"]
        # Rounding, one image, and the chance in 2,000 replicates.
        tolerance = 0.5 + 100 / n + 35 * (found.value * (1 - found.value) / n) ** 0.5
        assert [100 * found.low, 100 * found.high] == approx(row["printed_ci"], abs=tolerance)


@given(*[st.integers(0, 12)] * 4)
def test_every_defined_measure_lies_in_an_interval_with_width(tp, fn, fp, tn):
    for one in from_counts(tp + (tp + fn == 0), fn, fp, tn + (fp + tn == 0)).values():
        assert np.isnan(one.value) or (one.low <= one.value <= one.high and one.low < one.high)


def test_a_rate_with_no_errors_gets_the_exact_limits_of_its_patients(binary):
    scored = binary(
        [1] * 60 + [0] * 5, [0.9] * 60 + [0.1] * 5, [*np.arange(60) // 3, *range(20, 25)]
    )
    (row,) = point_rows(scored, "half")
    assert row["sensitivity_low"] == approx(binomtest(20, 20).proportion_ci().low)


def test_predictive_values_follow_bayes_rule():
    found = from_counts(90, 10, 20, 80, at_prevalence(0.05))
    assert found["ppv_at_prevalence"].value == approx(0.045 / (0.045 + 0.19))
    assert found["npv_at_prevalence"].value == approx(0.76 / (0.76 + 0.005))


def test_the_mean_of_classes_is_scikit_learns_macro():
    random = np.random.default_rng(0)
    truth = random.random((300, 3)) < 0.3
    calls = truth ^ (random.random(truth.shape) < 0.2)
    found = measure(truth, calls, Bootstrap(np.arange(300)))[-1]["f1"]
    assert found.value == approx(f1_score(truth, calls, average="macro"))


def test_bundled_patients_give_the_binomial_spread():
    hits = np.random.default_rng(0).random(20_000) < 0.3
    bootstrap = Bootstrap(np.repeat(np.arange(20_000), 2))
    cells = cells_of(np.ones(40_000, bool), np.repeat(hits, 2))
    tp, fn, *_ = bootstrap.totals(bootstrap.tally(cells, 4))
    assert (tp / (tp + fn)).std() == approx((0.3 * 0.7 / 20_000) ** 0.5, rel=0.06)


def test_a_thinned_curve_keeps_its_area_and_lies_in_its_band(read_reference):
    scored, _ = read_reference()
    truth, scores = scored.truth[:, 0], scored.scores[:, 0]
    x, y = curve(truth, scores)
    assert len(x) <= 401
    assert np.trapezoid(y, x) == approx(0.9146336715815, abs=1e-4)
    low, high = band(truth, scores, scored.patients, scored.bootstrap)[:, 1:-1]
    assert ((low < np.interp(GRID[1:-1], x, y)) & (np.interp(GRID[1:-1], x, y) <= high)).all()
