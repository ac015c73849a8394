"""The area under the ROC curve, with the patient as the sampling unit (Obuchowski 1997).

With one image per patient the variance is DeLong's.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import special

from cxrflow.errors import InputError
from cxrflow.stats.estimate import Bools, Estimate, Floats, Ints, Z, effective_patients, wald

# The normal interval is used when the smaller class has this many patients, and that count
# times the AUC's distance from 0 or 1 is this large. benchmarks/auc_coverage.py tests the rule.
ENOUGH_PATIENTS = 30
ENOUGH_ERRORS = 5


@dataclass(frozen=True)
class Auc(Estimate):
    variance: float
    method: str
    """Either "normal", or "score" where patients or errors are too few for that."""
    parts: Floats = field(repr=False, compare=False)
    """Each patient's share in the AUC's deviation; see `_variance`."""
    sizes: Floats = field(repr=False, compare=False)
    """For each class, the effective numbers of positive and of negative patients."""


@dataclass(frozen=True)
class Comparison:
    """The first AUC minus the second."""

    difference: float
    low: float
    high: float
    variance: float
    statistic: float
    p_value: float


def auc(labels: ArrayLike, scores: ArrayLike, *, patients: ArrayLike | None = None) -> Auc:
    """The AUC of scores for labels of 0 and 1. Without `patients`, each image is one."""
    if np.ndim(labels) != 1 or np.ndim(scores) != 1:
        raise InputError("bad_shape", "Give labels and scores as one value for each image.")
    return macro_auc(np.asarray(labels)[:, None], np.asarray(scores)[:, None], patients=patients)


def macro_auc(targets: ArrayLike, scores: ArrayLike, *, patients: ArrayLike | None = None) -> Auc:
    """The mean one-against-rest AUC of (n, classes) arrays.

    Of two complementary classes only the last counts. A class with no positive or no negative
    image is left out.
    """
    truth, values, codes = _checked(targets, scores, patients)
    if truth.shape[1] == 2 and (truth[:, 0] != truth[:, 1]).all():
        truth, values = truth[:, 1:], values[:, 1:]
    result = mean_auc(class_aucs(truth, values, codes, codes.max(initial=-1) + 1))
    if result is None:
        raise InputError("one_class", "An AUC needs both positive and negative images.")
    return result


def compare_auc(
    labels: ArrayLike, a: ArrayLike, b: ArrayLike, *, patients: ArrayLike | None = None
) -> Comparison:
    """The paired test of two models' scores on the same images: vectors, or (n, classes)."""
    measure = auc if np.ndim(labels) == 1 else macro_auc
    return paired(measure(labels, a, patients=patients), measure(labels, b, patients=patients))


def class_aucs(truth: Bools, scores: Floats, patients: Ints, count: int) -> list[Auc | None]:
    """Each column's AUC, if it has one. Patients are numbered from 0 to below `count`."""
    return [
        _class_auc(y, s, patients, count) if y.any() and not y.all() else None
        for y, s in zip(truth.T, scores.T, strict=True)
    ]


def mean_auc(aucs: Sequence[Auc | None]) -> Auc | None:
    known = [one for one in aucs if one is not None]
    if len(known) < 2:
        return known[0] if known else None
    parts = sum((one.parts for one in known[1:]), known[0].parts) / len(known)
    return _with_interval(
        np.array([one.value for one in known]), parts, np.vstack([one.sizes for one in known])
    )


def paired(a: Auc, b: Auc) -> Comparison:
    variance = _variance(a.parts - b.parts)
    if variance == 0 and a.value != b.value:  # as with a perfect score against a constant one
        variance = _model_variance((a.value + b.value) / 2, a.sizes)
    return _comparison(a, b, variance, np.inf)


def unpaired(a: Auc, b: Auc) -> Comparison:
    """Test two groups of images whose patients, numbered alike, may be in both.

    Student's t with Welch's degrees of freedom, as in pROC. A group too small for its own
    variance to be trusted gets at least the variance expected at the two groups' common AUC.
    """
    counts = np.array([one.sizes.sum(axis=1).min() for one in (a, b)])
    common = float(np.average([a.value, b.value], weights=counts))
    expected = [_model_variance(common, x.sizes) if x.method == "score" else 0 for x in (a, b)]
    own = np.maximum([a.variance, b.variance], expected)
    variance = _variance(a.parts - b.parts) + own.sum() - a.variance - b.variance
    freedom = own.sum() ** 2 / (own**2 / (counts - 1)).sum() if own.any() else np.inf
    return _comparison(a, b, float(variance), freedom)


def _comparison(a: Auc, b: Auc, variance: float, freedom: float) -> Comparison:
    difference = a.value - b.value
    statistic = difference / variance**0.5 if variance > 0 else 0.0
    # Limits are recovered from each AUC's own (Zou and Donner 2008), so that they too hold in
    # small samples. Where both of those are normal, this is the normal interval.
    product = (a.variance * b.variance) ** 0.5
    covariance = (a.variance + b.variance - _variance(a.parts - b.parts)) / 2
    correlation = min(covariance / product, 1.0) if product else 0.0
    down, up = (
        max(x * x + y * y - 2 * correlation * x * y, 0) ** 0.5
        for x, y in ((a.value - a.low, b.high - b.value), (a.high - a.value, b.value - b.low))
    )
    p_value = float(2 * special.stdtr(freedom, -abs(statistic)))
    return Comparison(difference, difference - down, difference + up, variance, statistic, p_value)


def _class_auc(truth: Bools, scores: Floats, patients: Ints, count: int) -> Auc:
    levels, level = np.unique(scores, return_inverse=True)
    up, down = (np.bincount(level[side], minlength=len(levels)) for side in (truth, ~truth))
    # An image's placement is the share of the other class that it beats; ties count one half.
    placements = (
        ((down.cumsum() - down / 2) / down.sum())[level[truth]],
        (1 - (up.cumsum() - up / 2) / up.sum())[level[~truth]],
    )
    value = float(placements[0].mean())
    parts, sizes = np.empty((4, count)), np.empty((1, 2))
    for row, (side, placement) in enumerate(zip((truth, ~truth), placements, strict=True)):
        images = np.bincount(patients[side], minlength=count)
        deviation = np.bincount(patients[side], placement - value, count) / len(placement)
        parts[row] = deviation * _bessel(np.count_nonzero(images))
        parts[row + 2] = deviation
        sizes[0, row] = effective_patients(images)
    parts[2:] *= _bessel(np.count_nonzero(np.bincount(patients)))
    return _with_interval(np.array([value]), parts, sizes)


def _bessel(patients: int) -> float:
    return (patients / max(patients - 1, 1)) ** 0.5


def _variance(parts: Floats) -> float:
    """Obuchowski's terms: positives, negatives, and the cross term of patients who have both.

    The rows are linear in the AUC, so those of a mean or a difference are the mean or difference.
    """
    variance = float(parts[0] @ parts[0] + parts[1] @ parts[1] + 2 * parts[2] @ parts[3])
    return variance if variance > 1e-24 else 0.0


def _model_variance(value: float, sizes: Floats) -> float:
    """Hanley and McNeil's variance at a given AUC, in Newcombe's (2006) symmetric form."""
    shape = (1 - value) / (2 - value) + value / (1 + value)
    each = (1 + (sizes.mean(axis=1) - 1) * shape) / sizes.prod(axis=1)
    return float(value * (1 - value) * each.mean() / len(sizes))


def _with_interval(values: Floats, parts: Floats, sizes: Floats) -> Auc:
    value, variance, fewest = float(values.mean()), _variance(parts), sizes.min(axis=1)
    errors = (fewest * np.minimum(values, 1 - values)).mean()
    if variance > 0 and fewest.min() >= ENOUGH_PATIENTS and errors >= ENOUGH_ERRORS:
        normal = wald(value, variance)
        return Auc(value, normal.low, normal.high, variance, "normal", parts, sizes)
    # A score interval holds every AUC from which the observed one is within reach. It counts
    # patients, not images, and widens where the data vary more than the model expects.
    expected = _model_variance(value, sizes)
    scale = max(variance / expected, 1) if expected > 0 else 1

    def limit(outside: float) -> float:
        inside = value
        for _ in range(40):
            middle = (inside + outside) / 2
            if (middle - value) ** 2 <= Z**2 * scale * _model_variance(middle, sizes):
                inside = middle
            else:
                outside = middle
        return outside

    return Auc(value, limit(0.0), limit(1.0), variance, "score", parts, sizes)


def _checked(
    targets: ArrayLike, scores: ArrayLike, patients: ArrayLike | None
) -> tuple[Bools, Floats, Ints]:
    try:
        truth, values = np.asarray(targets, np.float64), np.asarray(scores, np.float64)
    except (TypeError, ValueError) as error:
        raise InputError("not_a_number", f"Labels and scores must be numbers: {error}.") from None
    codes = np.arange(len(truth)) if patients is None else pd.factorize(pd.Series(patients))[0]
    if truth.ndim != 2 or truth.shape != values.shape or len(codes) != len(truth):
        raise InputError(
            "bad_shape",
            f"Labels {truth.shape}, scores {values.shape} and {len(codes)} patient ids do not "
            "match. Give one of each for every image.",
        )
    for cause, bad, fault in (
        ("unknown_label", (truth != 0) & (truth != 1), "label is neither 0 nor 1"),
        ("not_a_number", ~np.isfinite(values), "score is missing or infinite"),
        ("missing_patient", codes < 0, "patient id is missing"),
    ):
        if bad.any():
            raise InputError(cause, f"At index {np.nonzero(bad)[0][0]}, the {fault}.")
    return truth == 1, values, codes
