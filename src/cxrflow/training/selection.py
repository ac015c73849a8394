"""Rank the members, form the candidate ensembles and pick one, on validation data alone."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize

from cxrflow.errors import InputError
from cxrflow.models.rules import RULES
from cxrflow.stats.auc import macro_auc
from cxrflow.training.examples import Examples
from cxrflow.training.settings import EnsembleSettings

TINY = 1e-12


@dataclass(frozen=True)
class Ensemble:
    name: str
    rule: str
    members: list[str]
    weights: list[float] | None

    def combine(self, scores: Mapping[str, np.ndarray], task: str) -> np.ndarray:
        stacked = np.stack([scores[member] for member in self.members])
        return RULES[self.rule](stacked, self.weights, task)


def _likelihoods(scores: np.ndarray, targets: np.ndarray, task: str) -> np.ndarray:
    """The probability given to each true outcome, along the last axis."""
    if task == "multiclass":
        return scores[..., targets]
    if task == "binary":
        scores, targets = scores[..., -1:], targets[:, -1:]
    return np.where(targets, scores, 1 - scores).reshape(*scores.shape[:-2], -1)


def log_loss(scores: np.ndarray, targets: np.ndarray, task: str) -> float:
    return float(-np.log(_likelihoods(scores, targets, task) + TINY).mean())


def fit_weights(scores: np.ndarray, targets: np.ndarray, task: str) -> list[float]:
    """The members' (axis 0) weights that minimise the log loss, by SLSQP (Rajaraman 2020)."""
    likelihoods, count = _likelihoods(scores, targets, task), len(scores)

    def loss(weights: np.ndarray) -> tuple[float, np.ndarray]:
        mixed = weights @ likelihoods + TINY
        return -np.log(mixed).mean(), -(likelihoods / mixed).mean(axis=1)

    weights = minimize(
        loss,
        np.full(count, 1 / count),
        jac=True,
        method="SLSQP",
        bounds=[(0, 1)] * count,
        constraints={"type": "eq", "fun": lambda weights: weights.sum() - 1},
        options={"ftol": 1e-12, "maxiter": 500},
    ).x.clip(min=0)
    return (weights / weights.sum()).tolist()


def validation_metrics(scores: np.ndarray, validation: Examples, task: str) -> dict[str, float]:
    counted = slice(-1 if task == "binary" else 0, None)
    targets = validation.targets
    auc = macro_auc(targets[:, counted], scores[:, counted], patients=validation.patients)
    return {
        "auc_validation": auc.value,
        "auc_validation_low": auc.low,
        "auc_validation_high": auc.high,
        "loss_validation": log_loss(scores, targets, task),
    }


def rank(scores: Mapping[str, np.ndarray], validation: Examples, task: str) -> list[str]:
    """Names by AUC, best first. The log loss settles a tie."""

    def merit(name: str) -> tuple[float, float]:
        metrics = validation_metrics(scores[name], validation, task)
        return -metrics["auc_validation"], metrics["loss_validation"]

    return sorted(scores, key=merit)


def form_ensembles(
    scores: Mapping[str, np.ndarray], validation: Examples, task: str, settings: EnsembleSettings
) -> list[Ensemble]:
    """Every candidate from the members' validation scores, best first."""
    ranked = rank(scores, validation, task)
    sizes = {len(ranked) if top == "all" else min(top, len(ranked)) for top in settings.top}
    ensembles = {}
    for size in sorted(sizes):
        members = ranked[:size]
        for rule in settings.rules:
            weights = None
            if rule == "weighted":
                stacked = np.stack([scores[member] for member in members])
                weights = fit_weights(stacked, validation.targets, task)
            name = f"{rule}-of-{'all' if size == len(ranked) else 'top'}-{size}"
            ensembles[name] = Ensemble(name, rule, members, weights)
    combined = {name: ensemble.combine(scores, task) for name, ensemble in ensembles.items()}
    return [ensembles[name] for name in rank(combined, validation, task)]


def require_varied(scores: np.ndarray) -> None:
    """A network can diverge to one answer for all while its loss stays finite."""
    if np.ptp(scores, axis=0).max() < 1e-6:
        raise InputError(
            "constant_scores",
            "The ensemble gives every validation radiograph the same score, so training failed. "
            "Lower train.fit.learning_rate in params.yaml, or train for longer.",
        )
