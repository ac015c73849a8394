"""How wide the 95% intervals will be, before there is a model, and the patients a width needs.

A width is the upper limit minus the lower. Each patient counts as one radiograph.
docs/simulation.md compares these widths with simulated ones.
"""

from bisect import bisect_left
from collections.abc import Callable
from math import ceil

import numpy as np

from cxrflow.stats.auc import model_variance
from cxrflow.stats.cross_validation import variance_factor
from cxrflow.stats.estimate import clopper_pearson, wald

# The values that are assumed where there is no model yet, and the width that is aimed at.
PLAUSIBLE_AUC, PLAUSIBLE_SENSITIVITY, USEFUL_WIDTH = 0.8, 0.9, 0.1
USUAL_TEST_SHARE = 0.2
MOST_PATIENTS = 10**12


def auc_width(
    positives: float, negatives: float, auc: float = PLAUSIBLE_AUC, *, cross_validated: bool = False
) -> float:
    """The width for these numbers of scored patients (Hanley and McNeil 1982, Newcombe 2006)."""
    if min(positives, negatives) < 1:
        return 1.0
    sizes = np.array([[positives, negatives]], np.float64)
    balanced = np.full((1, 2), 2 * sizes.prod() / sizes.sum())  # as stratified_auc counts them
    factor = variance_factor(auc, balanced) if cross_validated else 1
    interval = wald(auc, factor * model_variance(auc, sizes))
    return interval.high - interval.low


def sensitivity_width(positives: float, sensitivity: float = PLAUSIBLE_SENSITIVITY) -> float:
    """The width of the exact binomial interval for this number of scored positive patients."""
    if positives < 1:
        return 1.0
    interval = clopper_pearson(sensitivity * positives, positives)
    return interval.high - interval.low


def patients_for_auc(
    width: float, prevalence: float, auc: float = PLAUSIBLE_AUC, *, cross_validated: bool = False
) -> int:
    """The fewest scored patients, of both classes together, for an AUC interval this narrow."""
    return _fewest(
        width,
        lambda n: auc_width(
            n * prevalence, n * (1 - prevalence), auc, cross_validated=cross_validated
        ),
    )


def patients_for_sensitivity(
    width: float, prevalence: float, sensitivity: float = PLAUSIBLE_SENSITIVITY
) -> int:
    """The fewest scored patients, of both classes together, for an interval this narrow."""
    return _fewest(width, lambda n: sensitivity_width(n * prevalence, sensitivity))


def plan(
    positives: int, patients: int, *, test: float, width: float, auc: float, sensitivity: float
) -> dict[str, dict[str, float]]:
    """For one class, the widths to expect and the cohort that `width` needs, under each design.

    The designs are a test set with the share `test` of the patients, and cross-validating them all.
    """
    prevalence = positives / patients

    def design(share: float, folds: bool) -> dict[str, float]:
        counts = share * positives, share * (patients - positives)
        for_auc = patients_for_auc(width, prevalence, auc, cross_validated=folds)
        for_sensitivity = patients_for_sensitivity(width, prevalence, sensitivity)
        return {
            "auc_width": auc_width(*counts, auc, cross_validated=folds),
            "sensitivity_width": sensitivity_width(counts[0], sensitivity),
            "patients_for_auc": ceil(for_auc / share),
            "patients_for_sensitivity": ceil(for_sensitivity / share),
        }

    return {"test_set": design(test, False), "cross_validation": design(1, True)}


def _fewest(width: float, width_at: Callable[[int], float]) -> int:
    return bisect_left(range(MOST_PATIENTS), True, key=lambda n: width_at(n) <= width)
