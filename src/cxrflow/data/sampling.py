"""Stratified sampling, for the split, early stopping, the audits and the reading set.

`strata` has one integer for each unit. To sample patients, pass one entry per patient and index
the result by each radiograph's patient. Only numpy is imported, as the fit loop uses this too.
"""

from collections.abc import Iterable, Sequence

import numpy as np
from numpy.typing import NDArray

Ints = NDArray[np.int_]


def stratified_order(strata: Ints, order: Ints) -> tuple[Ints, Ints]:
    """The units of `order`, stably sorted by stratum, and the rank of each in its stratum."""
    units = order[np.argsort(strata[order], kind="stable")]
    return units, np.arange(len(units)) - np.searchsorted(strata[units], strata[units])


def sample_share(strata: Ints, share: float, seed: int) -> NDArray[np.bool_]:
    """Which units are in a random `share` of each stratum. For one seed, samples are nested.

    A stratum of two or more has units both in and out of the sample.
    """
    units, ranks = stratified_order(strata, np.random.default_rng(seed).permutation(len(strata)))
    sizes = np.bincount(strata)[strata[units]]
    return (ranks < np.clip(np.rint(share * sizes), 1, sizes - 1))[units.argsort()]


def sample_balanced(strata: Ints, most: int) -> Ints:
    """At most `most` units, ascending, taken from the strata in turn so small ones stay whole."""
    units, ranks = stratified_order(strata, _fixed_order(len(strata)))
    return np.sort(units[np.argsort(ranks, kind="stable")[:most]])


def assign_folds(strata: Ints, folds: int) -> Ints:
    """Each unit's fold. Within every stratum, the folds' sizes differ by one at most."""
    units, _ = stratified_order(strata, _fixed_order(len(strata)))
    return units.argsort() % folds


def assign_systematic(sizes: Iterable[int], shares: Sequence[float], *, reserve: int) -> Ints:
    """Assign consecutive strata of these `sizes` to parts: i for `shares[i]`, -1 for the rest.

    A part's units lie at even steps, so any run within a stratum gets its share too. A stratum
    that is large enough gives one unit to each part with a share, and leaves `reserve` over.
    """
    needs, start, strata = [share > 0 for share in shares], 0, []
    for size in sizes:
        parts = np.full(size, -1)
        for part, share in enumerate(shares):
            free = np.flatnonzero(parts < 0)
            # Rounding the running total gives many small strata their share between them.
            count = min(round((start + size) * share) - round(start * share), len(free))
            if size >= reserve + sum(needs):
                count = min(max(count, needs[part]), len(free) - reserve - sum(needs[part + 1 :]))
            parts[free[(2 * np.arange(count) + 1) * len(free) // max(2 * count, 1)]] = part
        strata.append(parts)
        start += size
    return np.concatenate(strata)


def _fixed_order(count: int) -> Ints:
    return np.random.default_rng(0).random(count).argsort()
