"""Calibration and operating points: fitted on validation data, served with the model."""

from collections.abc import Sequence
from typing import Literal

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from pydantic import BaseModel

from cxrflow.data.sheets.table import column_name
from cxrflow.errors import InputError
from cxrflow.evaluation.settings import DecisionSettings, OperatingPoint
from cxrflow.stats.calibration import Calibration, Floats, fit_calibration
from cxrflow.stats.estimate import Bools


def score_columns(classes: Sequence[str], task: str) -> list[str]:
    return ["score"] if task == "binary" else [f"score_{column_name(c)}" for c in classes]


def call_columns(point: str, classes: Sequence[str], task: str) -> list[str]:
    return [f"call_{point}{name.removeprefix('score')}" for name in score_columns(classes, task)]


def scored(values: ArrayLike, task: str) -> NDArray:
    """The columns of an (n, classes) array that count: of a binary task's, only the last."""
    return np.asarray(values)[:, -1:] if task == "binary" else np.asarray(values)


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
        calibration = fit_calibration(truth, values, task, weight, settings.prevalence)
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


def served_calls(decision: Decision, raw: Floats, target: int) -> tuple[Floats, Bools]:
    """The mapped class's served score, and its call at the first operating point.

    `raw` is the ensemble rule's (images, classes). Each result has one entry per image.
    """
    scores, calls = decision.scores(raw), next(iter(decision.calls(raw).values()))
    if decision.task == "binary":
        scores, calls = np.hstack([1 - scores, scores]), np.hstack([~calls, calls])
    return scores[:, target], calls[:, target]
