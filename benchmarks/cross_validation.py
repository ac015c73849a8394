"""How well cross-validation's intervals, thresholds and calibration hold, with real refits.

    python benchmarks/cross_validation.py [coverage|tasks|served] [--runs N] [--seed N]

A patient has one label and 1 + a geometric number of radiographs (2.7 on average), whose normal
features correlate at 0.7. `best` is the best possible AUC. A member is a ridge regression. Where
`kept` is below 1, members differ as networks of different seeds do: each has that random share of
the features, and a random offset.
"""

import argparse
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import expit, logit, ndtr, ndtri

from cxrflow.evaluation.decision import fit_decision
from cxrflow.evaluation.settings import DecisionSettings
from cxrflow.stats.auc import macro_auc, paired
from cxrflow.stats.cross_validation import cross_validated_auc

FOLDS, CORRELATION, RADIOGRAPHS, NEW_RADIOGRAPHS = 5, 0.7, 2.7, 2000


@dataclass(frozen=True)
class Setting:
    patients: int
    features: int
    best: float
    prevalence: float
    kept: float = 1.0
    task: str = "binary"

    @property
    def shifts(self):
        """(scored classes, features): each class moves its own share of the features."""
        classes = 1 if self.task == "binary" else 3
        own = np.arange(self.features) % classes == np.arange(classes)[:, None]
        return own * 2**0.5 * ndtri(self.best) / own.sum(axis=1, keepdims=True) ** 0.5

    def labels(self, random, count):
        """(patients, scored classes), in class order, so that every fifth is a stratified fifth."""
        place = (np.arange(count)[:, None] + 0.5) / count
        if self.task == "multiclass":
            return (place // self.prevalence).clip(max=2) == np.arange(3)
        others = random.random((count, len(self.shifts) - 1))
        return np.hstack([place, others]) < self.prevalence


class Cohort:
    def __init__(self, random, setting):
        self.random, self.setting, count = random, setting, setting.patients
        self.patient = np.repeat(np.arange(count), random.geometric(1 / RADIOGRAPHS, count))
        self.truth = setting.labels(random, count)[self.patient]
        shared = random.normal(size=(count, setting.features))[self.patient]
        noise = CORRELATION**0.5 * shared + (1 - CORRELATION) ** 0.5 * random.normal(
            size=shared.shape
        )
        self.x = noise + self.truth @ setting.shifts
        self.fold = self.patient % FOLDS + 1

    def fit(self, rows, kept):
        """A member's (features, classes) weights and (classes,) intercepts, in rough log odds."""
        width, truth = self.setting.features, self.truth[rows]
        used = self.random.permutation(width)[: round(kept * width)]
        x, share = self.x[rows][:, used], truth.mean(axis=0).clip(0.01, 0.99)
        centre, weights = x.mean(axis=0), np.zeros((width, truth.shape[1]))
        x = x - centre
        ridge = x.T @ x + self.setting.patients * np.eye(len(used))
        weights[used] = np.linalg.solve(ridge, x.T @ truth) / (share * (1 - share))
        offset = self.random.normal(scale=0.3 * (kept < 1))
        return weights, logit(share) - centre @ weights[used] + offset

    def cross_validate(self, rows, folds, kept):
        """Each fold's member, and the out-of-fold log odds of `rows`."""
        members = [self.fit(rows & (folds != fold), kept) for fold in range(1, FOLDS + 1)]
        every = log_odds(members, self.x[rows])
        return members, every[folds[rows] - 1, np.arange(rows.sum())]


def log_odds(members, x):
    return np.stack([x @ weights + intercepts for weights, intercepts in members])


def true_auc(setting, members):
    """The members' mean macro AUC in the population, whose scores are a mixture of normals."""
    classes, rare = len(setting.shifts), setting.prevalence
    if setting.task == "multiclass":
        labels, shares = np.eye(3, dtype=bool), np.array([rare, rare, 1 - 2 * rare])
    else:
        labels = np.arange(2**classes)[:, None] >> np.arange(classes) & 1 == 1
        shares = np.where(labels, rare, 1 - rare).prod(axis=1)
    weights = np.stack([member[0] for member in members])
    means = labels @ setting.shifts @ weights / np.linalg.norm(weights, axis=1, keepdims=True)
    beats = ndtr((means[:, :, None] - means[:, None]) / 2**0.5).mean(axis=0)
    pairs = (labels * shares[:, None])[:, None] * (~labels * shares[:, None])
    return float(((beats * pairs).sum(axis=(0, 1)) / pairs.sum(axis=(0, 1))).mean())


def coverage(random, setting, runs):
    """Everyone is cross-validated. The second model of the pair has half of the features."""
    found = []
    for _ in range(runs):
        cohort = Cohort(random, setting)
        truth, patient, fold = cohort.truth, cohort.patient, cohort.fold
        members, scores = cohort.cross_validate(fold > 0, fold, setting.kept)
        others, other_scores = cohort.cross_validate(fold > 0, fold, 0.5)
        ours = cross_validated_auc(truth, scores, patient, fold)
        gain = paired(ours, cross_validated_auc(truth, other_scores, patient, fold))
        pooled = macro_auc(truth, scores, patients=patient)
        test = macro_auc(truth[fold == 1], scores[fold == 1], patients=patient[fold == 1])
        limits = [limit for one in (ours, pooled, gain, test) for limit in (one.low, one.high)]
        found.append([true_auc(setting, members), true_auc(setting, others), *limits])
    own, other, *limits = np.transpose(found)
    ours, pooled, gain, test = np.reshape(limits, (4, 2, -1))

    def holds(interval, truth):
        return 100 * np.mean((interval[0] <= truth) & (truth <= interval[1]))

    width = np.mean(ours[1] - ours[0])
    return {
        "AUC": own.mean(),
        "covers": holds(ours, own.mean()),
        "covers own": holds(ours, own),
        "pooled covers": holds(pooled, own.mean()),
        "paired covers": holds(gain, own.mean() - other.mean()),
        "width": width,
        "over test's": width / np.mean(test[1] - test[0]),
    }


def served_run(random, setting):
    """A fifth is set aside for testing. The rest is five folds, or split 70 to 10."""
    cohort, shape = Cohort(random, setting), (NEW_RADIOGRAPHS, setting.features)
    development = cohort.patient % 5 != 2
    order = np.cumsum(np.arange(setting.patients) % 5 != 2)[cohort.patient]
    folds, validation = order % FOLDS + 1, development & (order % 8 == 4)
    noise = random.normal(size=(shape[0] // 2, shape[1]))
    negatives = np.vstack([noise, -noise])
    new = np.vstack([negatives + setting.shifts, negatives])

    def decide(rows, raw, folds=None):
        about = {"classes": ("no", "yes"), "task": "binary", "settings": DecisionSettings()}
        return fit_decision(cohort.truth[rows], raw, cohort.patient[rows], folds=folds, **about)

    members, scores = cohort.cross_validate(development, folds, setting.kept)
    four = [cohort.fit(development & ~validation, setting.kept) for _ in range(4)]
    single = decide(validation, expit(log_odds(four, cohort.x[validation])).mean(axis=0))
    crossed = decide(development, expit(scores), folds[development])
    share = np.repeat([setting.prevalence, 1 - setting.prevalence], shape[0]) / shape[0]
    positive, found = np.arange(len(new)) < shape[0], []
    for decision, raw in (
        (crossed, expit(log_odds(members, new))),
        (single, expit(log_odds(four, new)).mean(axis=0)),
    ):
        calls, score = decision.calls(raw), decision.scores(raw)[:, 0]
        tenth = np.searchsorted(np.quantile(score, np.arange(1, 10) / 10), score)
        error = np.abs(np.bincount(tenth, share * (score - positive))).sum()
        rates = calls["high_sensitivity"][positive], ~calls["high_specificity"][~positive]
        found.append([rates[0].mean(), rates[1].mean(), error])
    return found


def served(random, setting, runs):
    found = 100 * np.array([served_run(random, setting) for _ in range(runs)])
    mean, miss = found.mean(axis=0), np.sqrt(np.mean((found - 90) ** 2, axis=0))
    return {
        "sensitivity": mean[0, 0],
        "RMSE": miss[0, 0],
        "single RMSE": miss[1, 0],
        "ratio": miss[0, 0] / miss[1, 0],
        "specificity": mean[0, 1],
        "its ratio": miss[0, 1] / miss[1, 1],
        "calibration error": mean[0, 2],
        "single error": mean[1, 2],
    }


BINARY = [
    Setting(100, 10, 0.5, 0.5),
    Setting(100, 30, 0.75, 0.3),
    Setting(100, 10, 0.9, 0.2),
    Setting(100, 50, 0.97, 0.5, 0.8),
    Setting(300, 30, 0.65, 0.5),
    Setting(300, 10, 0.75, 0.3),
    Setting(300, 50, 0.85, 0.2),
    Setting(300, 30, 0.93, 0.3, 0.8),
    Setting(1000, 10, 0.5, 0.3),
    Setting(1000, 30, 0.75, 0.1),
    Setting(1000, 10, 0.85, 0.5),
    Setting(1000, 30, 0.9, 0.3, 0.8),
]
OTHERS = [
    Setting(patients, 30, best, 0.25, 1.0, task)
    for task in ("multiclass", "multilabel")
    for patients, best in ((150, 0.7), (400, 0.85))
]
STUDIES = {
    "coverage": (coverage, BINARY, 700),
    "tasks": (coverage, OTHERS, 300),
    "served": (served, [one for one in BINARY if one.best > 0.5], 300),
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("study", nargs="?", choices=STUDIES)
    parser.add_argument("--runs", type=int)
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    for name in [args.study] if args.study else STUDIES:
        study, settings, runs = STUDIES[name]
        random = np.random.default_rng(args.seed)
        rows = [vars(one) | study(random, one, args.runs or runs) for one in settings]
        print(pd.DataFrame(rows).round(3).to_string(index=False), flush=True)
