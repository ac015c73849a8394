"""The ROC curve, and its bootstrap: the band, and the AUC's percentile interval."""

import numpy as np
from numpy.typing import NDArray

from cxrflow.stats.bootstrap import Bootstrap, percentiles
from cxrflow.stats.estimate import Bools, Estimate, Floats, Ints, effective_patients, widened

MOST_STEPS = 2000
MOST_POINTS = 400
GRID = np.linspace(0, 1, 101)


def steps(truth: Bools, scores: Floats, most: int = MOST_STEPS) -> Ints:
    """Each image's step along the curve, from the highest score.

    Neighbouring scores of one class are one straight step. If that leaves more than `most`,
    steps are merged evenly along the curve's length.
    """
    level = np.unique(-scores, return_inverse=True)[1]
    up, down = np.bincount(level, truth), np.bincount(level, ~truth)
    kind = np.sign(up) - np.sign(down)
    step = np.r_[0, (kind[1:] != kind[:-1]) | (kind[1:] == 0)].cumsum()
    if step[-1] >= most:
        length = np.bincount(step, up / up.sum() + down / down.sum()).cumsum()
        step = np.unique((length * (most - 1) / 2).round(), return_inverse=True)[1][step]
    return step[level]


def curve(truth: Bools, scores: Floats) -> tuple[Floats, Floats]:
    """The corners, as false-positive rate and sensitivity; thinned to a few hundred."""
    step = steps(truth, scores, MOST_POINTS)
    down, up = (np.r_[0, np.bincount(step, own).cumsum()] / own.sum() for own in (~truth, truth))
    return down, up


def replicate_steps(
    truth: Bools, scores: Floats, bootstrap: Bootstrap, also: Ints | None = None
) -> tuple[NDArray, NDArray, NDArray]:
    """Negatives and positives at each step, as (steps, replicates).

    `also` puts each image in one of four more cells, which are counted in the same replicates.
    """
    step = steps(truth, scores)
    size = max(int(step.max()) + 1, 3)
    cells = step + size * truth
    if also is not None:
        cells = np.c_[cells, 2 * size + also]
    totals = bootstrap.totals(bootstrap.tally(cells, 2 * size + 4))
    return totals[:size], totals[size:-4], totals[-4:]


def replicate_aucs(truth: Bools, scores: Floats, bootstrap: Bootstrap) -> Floats:
    """The AUC of each bootstrap replicate; NaN where one holds a single class."""
    down, up, _ = replicate_steps(truth, scores, bootstrap)
    above, area = np.zeros(bootstrap.replicates), np.zeros(bootstrap.replicates)
    for negatives, positives in zip(down, up, strict=True):
        area += negatives * (above + positives / 2)
        above += positives
    with np.errstate(invalid="ignore"):
        return area / (above * down.sum(axis=0))


def band(truth: Bools, scores: Floats, patients: Ints, bootstrap: Bootstrap) -> Floats:
    """(2, len(GRID)): pointwise limits of sensitivity at each false-positive rate in GRID."""
    down, up = (
        np.pad(x.T, ((0, 0), (1, 0))).cumsum(axis=1)
        for x in replicate_steps(truth, scores, bootstrap)[:2]
    )
    draws = np.array(
        [
            np.interp(GRID * x[-1], x, y / y[-1])
            for x, y in zip(down, up, strict=True)
            if x[-1] and y[-1]
        ]
    )
    size = effective_patients(np.bincount(patients[truth]))
    points = [
        widened(Estimate(value, *percentiles(column)), size)
        for value, column in zip(np.interp(GRID, *curve(truth, scores)), draws.T, strict=True)
    ]
    limits = np.array([(point.low, point.high) for point in points])
    limits[-1] = 1  # every curve ends in the corner
    # The curve cannot fall, so neither may its limits.
    return np.array([np.minimum.accumulate(x[::-1])[::-1] for x in limits.T])
