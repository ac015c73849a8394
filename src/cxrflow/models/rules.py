"""Ensemble rules. Each turns (members, images, classes) scores into (images, classes)."""

from collections.abc import Callable, Sequence

import numpy as np

Rule = Callable[[np.ndarray, Sequence[float] | None, str], np.ndarray]


def mean(scores: np.ndarray, weights: Sequence[float] | None, task: str) -> np.ndarray:
    return np.average(scores, axis=0, weights=weights)


def quadratic_mean(scores: np.ndarray, weights: Sequence[float] | None, task: str) -> np.ndarray:
    """The root of the members' mean squared score (Zhang 2021)."""
    return np.sqrt(np.mean(np.square(scores), axis=0))


def vote(scores: np.ndarray, weights: Sequence[float] | None, task: str) -> np.ndarray:
    """The share of members that call each class. Unlike the majority's call, it traces a curve."""
    if task == "multiclass":
        return np.eye(scores.shape[-1])[scores.argmax(axis=-1)].mean(axis=0)
    return (scores >= 0.5).mean(axis=0)


# "weighted" is the mean with weights that were fitted on validation data.
RULES: dict[str, Rule] = {
    "mean": mean,
    "quadratic_mean": quadratic_mean,
    "weighted": mean,
    "vote": vote,
}
