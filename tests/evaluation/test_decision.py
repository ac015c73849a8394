import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from pydantic import ValidationError
from pytest import approx
from scipy.special import expit, softmax
from sklearn.metrics import roc_curve

from cxrflow import InputError
from cxrflow.evaluation.decision import Decision, fit_decision
from cxrflow.evaluation.settings import DecisionSettings

images = st.lists(st.tuples(st.booleans(), st.integers(0, 50)), min_size=2)


def both(values):
    return np.c_[1 - np.asarray(values), values]


def fit(truth, scores, **settings):
    settings = DecisionSettings(**settings)
    return fit_decision(
        both(truth), both(scores), None, classes=("a", "b"), task="binary", settings=settings
    )


@given(images)
def test_calibration_keeps_the_ranking_and_default_points_meet_their_targets(rows):
    truth, scores = np.array(rows).T * [[1], [0.02]]
    assume(0 < truth.sum() < len(truth))
    decision = Decision.model_validate_json(fit(truth, scores).model_dump_json())
    assert (np.diff(decision.apply(both(np.linspace(0, 1, 2001))).score) > 0).all()
    served = decision.apply(both(scores))
    assert served.score.between(0, 1).all()
    assert served.call_high_sensitivity[truth == 1].mean() >= 0.9
    assert served.call_high_specificity[truth == 0].mean() <= 0.1
    assert (served.call_high_sensitivity >= served.call_high_specificity).all()
    assert not any(served.score.isin(p.thresholds).any() for p in decision.points.values())


def test_a_target_gets_the_best_point_of_scikit_learns_curve():
    random = np.random.default_rng(0)
    truth = random.random(400) < 0.4
    scores = expit(truth + random.normal(size=400))
    false, true, _ = roc_curve(truth, scores, drop_intermediate=False)
    served = fit(truth, scores).apply(both(scores))
    assert served.call_high_sensitivity[~truth].mean() == approx(false[true >= 0.9].min())
    assert served.call_high_specificity[truth].mean() == approx(true[false <= 0.1].max())


def test_a_fixed_threshold_applies_to_the_uncalibrated_score():
    decision = fit([0, 0, 1], [0.7, 0.8, 0.9], operating_points={"zhang": {"threshold": 0.4}})
    assert decision.apply(both([0.39, 0.4])).call_zhang.tolist() == [0, 1]


def test_separated_classes_give_no_certainty_and_a_threshold_between_them():
    decision = fit([0, 0, 1, 1], [0.1, 0.2, 0.8, 0.9])
    served = decision.apply(both([0.1, 0.45, 0.55, 0.9]))
    assert served.score.between(0.1, 0.9).all()
    assert served.call_high_sensitivity.tolist() == [0, 0, 1, 1]


@pytest.mark.parametrize("prevalence", [None, 0.05])
def test_the_served_score_is_the_true_probability_at_the_stated_prevalence(prevalence):
    random = np.random.default_rng(0)
    truth = random.random(20_000) < 0.5
    evidence = 2 * (2 * truth - 1 + random.normal(size=len(truth)))  # the true log likelihood ratio
    raw = expit(evidence / 3 + 0.5)
    share = prevalence or 0.5
    served = fit(truth, raw, prevalence=prevalence).apply(both(raw)).score
    assert np.abs(served - expit(evidence + np.log(share / (1 - share)))).max() < 0.03


def test_several_classes_get_their_true_probabilities():
    random = np.random.default_rng(0)
    logits = random.normal(size=(10_000, 3)) * 1.5
    truth = random.multinomial(1, softmax(logits, axis=1))
    raw, task = softmax(logits / 2 + [0.5, 0, 0], axis=1), {"task": "multiclass"}
    decision = fit_decision(truth, raw, None, classes="abc", settings=DecisionSettings(), **task)
    assert decision.scores(raw) == approx(softmax(logits, axis=1), abs=0.04)
    with pytest.raises(InputError, match="prevalence"):
        settings = DecisionSettings(prevalence=0.1)
        fit_decision(truth, raw, None, classes="abc", settings=settings, **task)


@pytest.mark.parametrize("point", [{}, {"threshold": 0.4, "sensitivity": 0.9}, {"sensitivity": 90}])
def test_an_operating_point_has_one_rule(point):
    with pytest.raises(ValidationError):
        DecisionSettings(operating_points={"mine": point})


def fit_folds(truth, raw, folds, task="binary", **settings):
    about = {"classes": "abc"[: raw.shape[1]], "settings": DecisionSettings(**settings)}
    fitted = fit_decision(truth, raw, None, task=task, folds=folds, **about)
    return Decision.model_validate_json(fitted.model_dump_json())


def test_the_served_score_is_the_mean_of_each_folds_calibrated_score():
    random, folds = np.random.default_rng(0), np.arange(9000) % 3 + 1
    log_odds = random.normal(size=9000)
    truth = random.random(9000) < expit(log_odds)
    decision = fit_folds(both(truth), both(expit(log_odds * folds / 2 + folds - 2)), folds)
    new = np.stack([both(expit(np.array([-1, 0, 1]) * k / 2 + k - 2)) for k in (1, 2, 3)])
    assert decision.scores(new)[:, 0] == approx(expit([-1, 0, 1]), abs=0.02)
    with pytest.raises(ValueError, match="folds"):
        decision.scores(new[0])


@pytest.mark.parametrize("task", ["multiclass", "multilabel"])
@pytest.mark.parametrize("calibrate", [True, False])
def test_a_folds_labels_change_none_of_its_out_of_fold_scores_or_calls(task, calibrate):
    random, folds = np.random.default_rng(0), np.arange(90) // 30 + 1
    truth = np.eye(3)[np.arange(90) % 3]
    raw = softmax(random.normal(truth), axis=1)
    changed = np.where(folds[:, None] == 2, [1, 0, 0], truth)
    before, after = (
        fit_folds(labels, raw, folds, task, calibrate=calibrate).apply(raw, folds)
        for labels in (truth, changed)
    )
    assert before[folds == 2].equals(after[folds == 2]) and not before.equals(after)


def test_a_decision_without_folds_is_stored_as_version_1():
    stored = fit([0, 0, 1, 1], [0.1, 0.2, 0.8, 0.9]).model_dump()
    assert list(stored) == ["version", "classes", "task", "calibration", "points", "unfitted"]
    assert stored["version"] == 1
