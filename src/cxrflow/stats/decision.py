"""Calibration and operating points: fitted on validation data, served with the model."""

from collections.abc import Sequence
from typing import Literal

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from pydantic import BaseModel

from cxrflow.data.table import column_name
from cxrflow.errors import InputError
from cxrflow.stats.settings import DecisionSettings, OperatingPoint

Floats = NDArray[np.float64]
# Added before logarithms, so that rounding noise next to 0 and 1 is not blown up.
FLOOR = 1e-3
# This much of the raw score stays in the served one, so that a saturated curve ties nothing.
RAW_SHARE = 1e-6


def score_columns(classes: Sequence[str], task: str) -> list[str]:
    return ["score"] if task == "binary" else [f"score_{column_name(c)}" for c in classes]


def call_columns(point: str, classes: Sequence[str], task: str) -> list[str]:
    return [f"call_{point}{name.removeprefix('score')}" for name in score_columns(classes, task)]


def scored(values: ArrayLike, task: str) -> NDArray:
    """The columns of an (n, classes) array that count: of a binary task's, only the last."""
    return np.asarray(values)[:, -1:] if task == "binary" else np.asarray(values)


class Calibration(BaseModel):
    """A line in log odds for each scored class; a multi-class task shares one slope."""

    slopes: list[float]
    intercepts: list[float]
    prevalence: list[float]

    def apply(self, raw: Floats, task: str) -> Floats:
        logits = _evidence(raw, task) * self.slopes + self.intercepts
        return (1 - RAW_SHARE) * np.exp(logits - _normaliser(logits, task)) + RAW_SHARE * raw


class Point(BaseModel):
    """A threshold for each scored class: on the raw score if fixed, else on the served one."""

    rule: OperatingPoint
    thresholds: list[float]


class Decision(BaseModel):
    """Everything between the ensemble rule's output and what is served."""

    version: Literal[1] = 1
    classes: tuple[str, ...]
    task: str
    calibration: Calibration | None
    points: dict[str, Point]
    unfitted: list[str] = []
    """Classes without both positive and negative validation radiographs: their target
    thresholds are 0.5."""

    def scores(self, raw: ArrayLike) -> Floats:
        """The served score of each scored class."""
        values = scored(raw, self.task).astype(np.float64)
        return self.calibration.apply(values, self.task) if self.calibration else values

    def calls(self, raw: ArrayLike) -> dict[str, NDArray[np.bool_]]:
        """By operating point, the call for each scored class."""
        served, plain = self.scores(raw), scored(raw, self.task)
        return {
            name: (served if point.rule.threshold is None else plain) >= point.thresholds
            for name, point in self.points.items()
        }

    def apply(self, raw: ArrayLike) -> pd.DataFrame:
        """Scores, a multi-class task's `most_likely` class, and calls as 0 or 1."""
        scores = self.scores(raw)
        columns = dict(zip(score_columns(self.classes, self.task), scores.T, strict=True))
        if self.task == "multiclass":
            columns["most_likely"] = np.array(self.classes)[scores.argmax(axis=1)]
        for name, calls in self.calls(raw).items():
            names = call_columns(name, self.classes, self.task)
            columns.update(zip(names, calls.T.astype(np.int64), strict=True))
        return pd.DataFrame(columns)


def fit_decision(
    targets: ArrayLike,
    raw: ArrayLike,
    patients: ArrayLike | None,
    *,
    classes: Sequence[str],
    task: str,
    settings: DecisionSettings,
) -> Decision:
    """Fit the calibration, then the thresholds on the calibrated score, to validation rows."""
    if settings.prevalence is not None and task != "binary":
        raise InputError(
            "bad_params",
            f"decision.prevalence is one number, but this {task} task has {len(classes)} "
            "classes. Remove it from params.yaml.",
        )
    truth, values = scored(targets, task).astype(bool), scored(raw, task).astype(np.float64)
    calibration = None
    if settings.calibrate:
        weight = 1.0 if patients is None else len(pd.unique(np.asarray(patients))) / len(truth)
        calibration = _fit_calibration(truth, values, task, weight, settings.prevalence)
        values = calibration.apply(values, task)
    points = {
        name: Point(
            rule=rule,
            thresholds=[_threshold(y, s, rule) for y, s in zip(truth.T, values.T, strict=True)],
        )
        for name, rule in settings.operating_points.items()
    }
    _uncross(points)
    names = classes[-truth.shape[1] :]
    unfitted = [name for name, y in zip(names, truth.T, strict=True) if y.all() or not y.any()]
    return Decision(
        classes=tuple(classes), task=task, calibration=calibration, points=points, unfitted=unfitted
    )


def _evidence(raw: Floats, task: str) -> Floats:
    return np.log(raw + FLOOR) - (0 if task == "multiclass" else np.log(1 - raw + FLOOR))


def _normaliser(logits: Floats, task: str) -> Floats:
    if task == "multiclass":
        return np.logaddexp.reduce(logits, axis=1, keepdims=True)
    return np.logaddexp(0, logits)


def _fit_calibration(
    truth: NDArray[np.bool_], raw: Floats, task: str, weight: float, prevalence: float | None
) -> Calibration:
    """Logistic calibration, in which all the radiographs together weigh as much as the patients.

    Targets are smoothed as in Platt (1999), which keeps the slope finite when the classes are
    separated. A weak prior holds a tiny set near the identity. The slope is always positive.
    """
    from scipy.optimize import minimize  # the served model only applies a calibration

    evidence, width = _evidence(raw, task), truth.shape[1]
    positives, negatives = weight * truth.sum(axis=0), weight * (~truth).sum(axis=0)
    if task == "multiclass":
        size = truth @ positives
        soft = (truth * size[:, None] + 1) / (size[:, None] + width)
    else:
        soft = np.where(truth, (positives + 1) / (positives + 2), 1 / (negatives + 2))
    slopes = 1 if task == "multiclass" else width

    def loss(theta: Floats) -> tuple[float, Floats]:
        slope = np.exp(theta[:slopes])
        logits = evidence * slope + theta[slopes:]
        normaliser = _normaliser(logits, task)
        residual = np.exp(logits - normaliser) - soft
        by_slope = (residual * evidence * slope).sum(axis=0).reshape(slopes, -1).sum(axis=1)
        value = weight * (normaliser.sum() - (soft * logits).sum()) + theta @ theta / 18
        return value, weight * np.r_[by_slope, residual.sum(axis=0)] + theta / 9

    bounds = [(-4, 4)] * slopes + [(None, None)] * width
    theta = minimize(loss, np.zeros(slopes + width), jac=True, method="L-BFGS-B", bounds=bounds).x
    intercepts, share = theta[slopes:], truth.mean(axis=0)
    if prevalence is not None:
        # Bayes' rule: another prevalence moves the log odds by a constant.
        fitted_at = soft.mean()
        intercepts += np.log(prevalence / (1 - prevalence) * (1 - fitted_at) / fitted_at)
        share = np.array([prevalence])
    return Calibration(
        slopes=np.broadcast_to(np.exp(theta[:slopes]), width).tolist(),
        intercepts=intercepts.tolist(),
        prevalence=share.tolist(),
    )


def _threshold(truth: NDArray[np.bool_], scores: Floats, rule: OperatingPoint) -> float:
    """The best threshold that meets the target, midway between two validation scores."""
    if rule.threshold is not None:
        return rule.threshold
    if truth.all() or not truth.any():
        return 0.5
    levels = np.unique(scores)
    top = 1.0 if levels[-1] < 1 else 1.001
    cuts = (np.r_[0, levels] + np.r_[levels, top]) / 2
    positive, negative = np.sort(scores[truth]), np.sort(scores[~truth])
    sensitivity = (len(positive) - np.searchsorted(positive, cuts)) / len(positive)
    specificity = np.searchsorted(negative, cuts) / len(negative)
    held, other = (sensitivity, specificity) if rule.sensitivity else (specificity, sensitivity)
    target = rule.sensitivity or rule.specificity
    return float(cuts[np.lexsort((held, other, held >= target))[-1]])


def _uncross(points: dict[str, Point]) -> None:
    """A strong model meets both targets over a range: each name takes its own end of it."""
    low, high = points.get("high_sensitivity"), points.get("high_specificity")
    if low and high and low.rule.sensitivity and high.rule.specificity:
        low.thresholds, high.thresholds = np.sort([low.thresholds, high.thresholds], 0).tolist()
