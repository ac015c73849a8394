"""What a score achieves as its threshold moves: net benefit, precision and specificity.

Each array has one entry per radiograph, and both classes must be present.
"""

import numpy as np
from numpy.typing import NDArray

from cxrflow.stats.bootstrap import Bootstrap, percentiles
from cxrflow.stats.estimate import (
    ENOUGH_EVENTS,
    Bools,
    Estimate,
    Floats,
    Ints,
    clopper_pearson,
    clustered_share,
    effective_patients,
    widened,
)

MOST_THRESHOLDS = 300
RECALLS = np.arange(1, 101) / 100


def net_benefit(
    truth: Bools, scores: Floats, patients: Ints, thresholds: Floats, bootstrap: Bootstrap
) -> list[Estimate]:
    """At each rising threshold, true positives less false ones times its odds, per radiograph.

    Vickers and Elkin (2006). The bootstrap must not be stratified: the prevalence is uncertain too.
    """
    cutoffs, size = np.r_[-np.inf, thresholds], effective_patients(np.bincount(patients))
    fp, tp = _counts(truth, scores, cutoffs, bootstrap)
    fp, tp = np.array([fp, tp]) / (tp[0] + fp[0])
    results = []
    for hits, alarms, odds in zip(tp[1:], fp[1:], thresholds / (1 - thresholds), strict=True):
        value = float(hits[0] - odds * alarms[0])
        low, high = percentiles(hits[1:] - odds * alarms[1:])
        if min(hits[0], alarms[0]) * size < ENOUGH_EVENTS:  # too few to resample
            a, b = (clopper_pearson(share[0] * size, size) for share in (hits, alarms))
            low = min(low, value - np.hypot(a.value - a.low, odds * (b.high - b.value)))
            high = max(high, value + np.hypot(a.high - a.value, odds * (b.value - b.low)))
        results.append(Estimate(value, low, high))
    return results


def precision_recall(
    truth: Bools, scores: Floats, patients: Ints, bootstrap: Bootstrap
) -> tuple[Estimate, list[Estimate]]:
    """The average precision, as scikit-learn defines it, and the precision at each of RECALLS."""
    levels = np.unique(scores[truth])
    cutoffs = np.unique(np.quantile(levels, np.linspace(0, 1, MOST_THRESHOLDS), method="nearest"))
    fp, tp = _counts(truth, scores, cutoffs, bootstrap)
    fp, tp = fp[:, tp[0] > 0], tp[:, tp[0] > 0]
    areas = _average_precision(fp, tp)
    value = float(_average_precision(*_counts(truth, scores, levels))[0])
    # The shift is what merging thresholds changed; it is 0 for up to MOST_THRESHOLDS positives.
    low, high = np.clip(percentiles(areas[1:] + value - areas[0]), 0, 1).tolist()
    size, curve = effective_patients(np.bincount(patients[truth])), []
    recalls, columns = tp / tp[0], np.arange(tp.shape[1])
    for recall in RECALLS:
        at = np.count_nonzero(recalls >= recall, axis=0) - 1, columns
        called = tp[at] + fp[at]
        point = Estimate(float(tp[at][0] / called[0]), *percentiles((tp[at] / called)[1:]))
        curve.append(widened(point, called[0] * size / truth.sum()))
    return widened(Estimate(value, low, high), size), curve


def specificity_at(truth: Bools, scores: Floats, patients: Ints, sensitivity: float) -> Estimate:
    """The specificity at the highest threshold that reaches `sensitivity` on these radiographs.

    The interval joins the specificity's own to that of the threshold, which is read from the
    sensitivity's limits (Woodruff 1952), by squaring and adding (Zou and Donner 2008).
    """
    positives, negatives = np.r_[np.sort(scores[truth])[::-1], -np.inf], scores[~truth]
    count = len(positives) - 1
    threshold = positives[max(int(np.ceil(sensitivity * count - 1e-9)), 1) - 1]
    own = clustered_share(negatives < threshold, patients[~truth])
    reached = clustered_share(scores[truth] >= threshold, patients[truth])
    # Ties can carry the sensitivity past its target, so the limits are moved back to the target.
    ranks = (np.array([reached.high, reached.low]) + sensitivity - reached.value) * (count + 1)
    lowest, highest = positives[np.ceil(ranks).astype(int).clip(1, count + 1) - 1]
    down = np.hypot(own.value - own.low, own.value - (negatives < lowest).mean())
    up = np.hypot(own.high - own.value, (negatives < highest).mean() - own.value)
    return Estimate(own.value, float(max(own.value - down, 0)), float(min(own.value + up, 1)))


def _counts(
    truth: Bools, scores: Floats, cutoffs: Floats, bootstrap: Bootstrap | None = None
) -> NDArray:
    """(2, cutoffs, 1 + replicates): negatives and positives at or above each rising cutoff.

    The first of the last axis is the sample itself.
    """
    size = len(cutoffs) + 1
    cells = np.searchsorted(cutoffs, scores, side="right") + size * truth
    counts = np.bincount(cells, minlength=2 * size).astype(np.float64)[:, None]
    if bootstrap:
        counts = np.hstack([counts, bootstrap.totals(bootstrap.tally(cells, 2 * size))])
    return counts.reshape(2, size, -1)[:, :0:-1].cumsum(axis=1)[:, ::-1]


def _average_precision(fp: Floats, tp: Floats) -> Floats:
    gained = -np.diff(tp, axis=0, append=0)
    return (gained * tp / np.maximum(tp + fp, 1)).sum(axis=0) / tp[0]
