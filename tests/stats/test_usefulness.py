import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import expit
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import average_precision_score, roc_curve

from cxrflow.stats import logistic
from cxrflow.stats.bootstrap import Bootstrap
from cxrflow.stats.thresholds import net_benefit, precision_recall, specificity_at


def drawn(count=150):
    """Truth, scores and patients, with one to four radiographs each."""
    random = np.random.default_rng(0)
    patients = np.repeat(np.arange(count), random.integers(1, 5, count))
    truth = (random.random(count) < 0.3)[patients]
    noise = random.normal(size=count)[patients] + 0.5 * random.normal(size=len(patients))
    return truth, expit(2 * (1.5 * truth + noise) - 2), patients


def test_net_benefit_is_that_of_dcurves():
    truth, scores, patients = drawn()
    thresholds, bootstrap = np.array([0.05, 0.2, 0.5, 0.8]), Bootstrap(patients, replicates=200)
    found = net_benefit(truth, scores, patients, thresholds, bootstrap)
    expected = [0.2541621912, 0.1894132653, 0.0663265306, -0.0204081633]  # dcurves 1.1.7
    assert [one.value for one in found] == pytest.approx(expected, abs=1e-9)


# statsmodels 0.15.0: GLM(...).fit(cov_type="cluster", use_t=True). The ratio is from a Poisson
# model with the log of the score as offset.
@pytest.mark.parametrize(
    ("figure", "expected"),
    [
        (logistic.calibration_slope, [0.69122723, 0.48337549, 0.89907897]),
        (logistic.calibration_intercept, [-0.38274573, -0.95538214, 0.18989068]),
        (logistic.observed_over_expected, [0.86625863, 0.69323774, 1.08246274]),
    ],
)
def test_calibration_and_its_interval_are_those_of_statsmodels(figure, expected):
    found = figure(*drawn())
    assert [found.value, found.low, found.high] == pytest.approx(expected, abs=1e-7)


def test_the_penalised_regression_is_that_of_scikit_learn_even_under_separation():
    truth, scores, _ = drawn()
    terms = np.c_[scores, truth]
    expected = LogisticRegression(tol=1e-10).fit(terms, truth)
    found = logistic.fit_logistic(np.c_[np.ones(len(truth)), terms], truth, penalty=1)
    assert found == pytest.approx([*expected.intercept_, *expected.coef_[0]], abs=1e-5)


@settings(max_examples=25, derandomize=True, deadline=None)
@given(st.lists(st.tuples(st.booleans(), st.integers(0, 8)), max_size=40), st.integers(1, 99))
def test_figures_of_tied_scores_are_scikit_learns_and_lie_in_their_intervals(rows, percent):
    truth, scores = map(np.array, zip((True, 4), (False, 4), *rows, strict=True))
    scores, patients = scores / 8, np.arange(len(truth)) // 2
    average, curve = precision_recall(truth, scores, patients, Bootstrap(patients, replicates=50))
    specificity = specificity_at(truth, scores, patients, percent / 100)
    false_positive_rate, sensitivity, _ = roc_curve(truth, scores, drop_intermediate=False)
    assert average.value == pytest.approx(average_precision_score(truth, scores))
    assert specificity.value == pytest.approx(
        1 - false_positive_rate[sensitivity >= percent / 100].min()
    )
    assert all(0 <= x.low <= x.value <= x.high <= 1 for x in (average, specificity, *curve))


def test_copies_of_a_patients_radiographs_narrow_no_interval():
    def widths(truth, scores, patients):
        bootstrap = Bootstrap(patients, replicates=200)
        figures = [
            *net_benefit(truth, scores, patients, np.array([0.3]), bootstrap),
            precision_recall(truth, scores, patients, bootstrap)[0],
            specificity_at(truth, scores, patients, 0.8),
        ]
        return [one.high - one.low for one in figures]

    once = drawn(600)
    assert widths(*(np.repeat(x, 4) for x in once)) == pytest.approx(widths(*once), rel=0.1)
