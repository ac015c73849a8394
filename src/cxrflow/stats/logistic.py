"""Logistic regression, and the calibration slope, intercept and ratio that rest on it."""

import numpy as np
from scipy import special

from cxrflow.stats.estimate import UNDEFINED, Bools, Estimate, Floats, Ints

MOST_STEPS = 60


def log_odds(scores: Floats) -> Floats:
    """The logit of probabilities. A score of exactly 0 or 1 moves half way to the nearest other."""
    inner = scores[(scores > 0) & (scores < 1)]
    low, high = inner.min(initial=0.5) / 2, (1 + inner.max(initial=0.5)) / 2
    return special.logit(scores.clip(max(low, 1e-300), min(high, 1 - 1e-16)))


def fit_logistic(
    design: Floats, truth: Bools, *, offset: Floats | float = 0.0, penalty: float = 0.0
) -> Floats:
    """The coefficients of a (radiographs, terms) design whose first column is ones.

    `penalty` is the ridge penalty on all but the intercept: scikit-learn's 1 / C.
    """
    ridge = np.r_[0, np.full(design.shape[1] - 1, penalty)]

    def loss(beta: Floats) -> float:
        logits = design @ beta + offset
        return float(np.logaddexp(0, logits).sum() - logits @ truth + ridge @ beta**2 / 2)

    beta = np.zeros(design.shape[1])
    least = loss(beta)
    for _ in range(MOST_STEPS):  # Newton's method, with steps halved until they help
        risk = special.expit(design @ beta + offset)
        gradient = design.T @ (truth - risk) - ridge * beta
        step = np.linalg.pinv(_information(design, risk) + np.diag(ridge)) @ gradient
        if gradient @ step < 1e-12 * max(least, 1):
            return beta + step
        while (value := loss(beta + step)) > least:
            step /= 2
        beta, least = beta + step, value
    return beta


def calibration_slope(truth: Bools, scores: Floats, patients: Ints) -> Estimate:
    """The slope of the truth on the score's log odds (Cox 1958); undefined under separation."""
    logits = log_odds(scores)
    if logits[truth].min() >= logits[~truth].max() or logits[truth].max() <= logits[~truth].min():
        return UNDEFINED
    return _last_coefficient(np.c_[np.ones(len(truth)), logits], truth, 0.0, patients)


def calibration_intercept(truth: Bools, scores: Floats, patients: Ints) -> Estimate:
    """Calibration in the large: the intercept with the slope held at 1."""
    return _last_coefficient(np.ones((len(truth), 1)), truth, log_odds(scores), patients)


def observed_over_expected(truth: Bools, scores: Floats, patients: Ints) -> Estimate:
    """Positives over the sum of the scores, with an interval on the log scale."""
    if not scores.any():
        return UNDEFINED
    parts = _by_patient(truth / truth.sum() - scores / scores.sum(), patients)
    log = _student(float(np.log(truth.sum() / scores.sum())), parts)
    return Estimate(*np.exp([log.value, log.low, log.high]).tolist())


def _information(design: Floats, risk: Floats) -> Floats:
    return design.T @ (design * (risk * (1 - risk))[:, None])


def _last_coefficient(
    design: Floats, truth: Bools, offset: Floats | float, patients: Ints
) -> Estimate:
    """With the sandwich variance by patient, as in statsmodels' `cov_type="cluster"`."""
    beta = fit_logistic(design, truth, offset=offset)
    risk = special.expit(design @ beta + offset)
    influence = design @ np.linalg.pinv(_information(design, risk))[-1] * (truth - risk)
    correction = (len(truth) - 1) / max(len(truth) - len(beta), 1)
    return _student(float(beta[-1]), _by_patient(influence, patients) * correction**0.5)


def _by_patient(values: Floats, patients: Ints) -> Floats:
    return np.bincount(patients, values)[np.bincount(patients) > 0].astype(np.float64)


def _student(value: float, parts: Floats) -> Estimate:
    """Student's interval from each patient's share in the deviation."""
    freedom = len(parts) - 1
    if not freedom or parts @ parts < 1e-20:
        return Estimate(value, np.nan, np.nan)
    margin = special.stdtrit(freedom, 0.975) * np.sqrt(len(parts) / freedom * parts @ parts)
    return Estimate(value, float(value - margin), float(value + margin))
