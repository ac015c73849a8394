"""STAPLE (Warfield 2004): the likely truth behind readers' masks, and each reader's error rates.

Pixels on which every reader votes alike have the same probability, so the EM runs over the few
patterns of votes, each weighted by its number of pixels.
"""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from cxrflow.errors import InputError
from cxrflow.stats.estimate import Bools, Floats

NOT_READ = 2
"""The vote of a reader who did not read the image; the others are 0 and 1."""
TIE = 1e-6
CONVERGED = 1e-7
MOST_ITERATIONS = 100_000


@dataclass(frozen=True)
class Staple:
    probability: Floats
    sensitivity: Floats
    """For each reader; NaN if nobody marked anything."""
    specificity: Floats

    @property
    def consensus(self) -> Bools:
        """Where a finding is more likely than not. A tie is left out, whichever way it rounds."""
        return self.probability > 0.5 + TIE


def staple(masks: ArrayLike) -> Staple:
    """Readers are on axis 0, and any value but 0 is marked. Stack several images to pool them."""
    try:
        values = np.asarray(masks)
    except ValueError:
        raise InputError("bad_mask", "The masks differ in shape. Resize them to one.") from None
    if values.ndim < 2 or len(values) < 2 or not values.size:
        raise InputError(
            "too_few_readers",
            f"STAPLE needs two or more readers' masks, on axis 0; the shape is {values.shape}.",
        )
    if values.dtype.kind not in "biuf" or (values.dtype.kind == "f" and np.isnan(values).any()):
        raise InputError("bad_mask", "The masks must be numbers or booleans, without NaN.")
    marked = values.reshape(len(values), -1).astype(bool, copy=False)
    # Neighbours mostly vote alike, so pixels are counted by runs.
    changes = np.flatnonzero((marked[:, 1:] != marked[:, :-1]).any(axis=0))
    starts = np.append(0, changes + 1)
    lengths = np.diff(starts, append=marked.shape[1])
    runs = staple_votes(marked[:, starts].view(np.uint8), lengths)
    return replace(runs, probability=runs.probability.repeat(lengths).reshape(values.shape[1:]))


def staple_votes(votes: NDArray, areas: NDArray) -> Staple:
    """STAPLE on (readers, places), where each place stands for an area."""
    pattern = np.zeros(votes.shape[1], np.intp)
    for reader in votes:
        pattern = pd.factorize(3 * pattern + reader)[0]
    pixels = np.bincount(pattern, areas)
    example = np.empty(len(pixels), np.intp)
    example[pattern] = np.arange(len(pattern))
    fitted = _fit(votes[:, example], pixels)
    return replace(fitted, probability=fitted.probability[pattern])


def _fit(votes: NDArray, pixels: NDArray) -> Staple:
    """As ITK does it: start from the mean vote, and hold the prior at the mean marked share."""
    cast = np.stack([votes == 0, votes == 1]).astype(float)  # (vote, reader, pattern)
    share = cast[1].sum(axis=0) / cast.sum(axis=(0, 1))
    belief = np.stack([1 - share, share])  # (truth, pattern)
    prior = (belief @ pixels)[:, None]
    readers = np.arange(len(votes))[:, None]
    # (vote, reader, truth). A vote that was not cast says nothing, so its chance stays 1.
    chances = np.ones((3, len(votes), 2))
    with np.errstate(invalid="ignore"):
        for _ in range(MOST_ITERATIONS):
            counts = cast @ (belief * pixels).T
            rates = counts / counts.sum(axis=0)
            before = chances[:2].copy()
            chances[:2] = np.fmax(rates, 0)
            joint = prior * chances[votes, readers].prod(axis=0).T
            belief = joint / joint.sum(axis=0)
            if np.abs(chances[:2] - before).max() < CONVERGED:
                break
    return Staple(belief[1], rates[1, :, 1], rates[0, :, 0])
