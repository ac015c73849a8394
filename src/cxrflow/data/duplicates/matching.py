"""Find the radiographs that are one picture, whatever their files are called.

Each round indexes all spots anew, and lets each file propose one other. Only a proposed pair whose
spots line up has its pixels read, so a round does a bounded amount of work per file.

In the later rounds each file is mirrored or inverted by chance, so a mirrored or negative copy
lines up with its original in about one round of four.
"""

from collections.abc import Iterator, Sequence

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from cxrflow.data.duplicates.alignment import align, pair_spots
from cxrflow.data.duplicates.fingerprints import (
    FLIPPED_BITS,
    MIRRORED,
    NEGATIVE,
    SPOTS,
    fingerprints,
)
from cxrflow.data.duplicates.index import SpotIndex
from cxrflow.data.duplicates.overlay import is_copy
from cxrflow.data.store import ImageStore
from cxrflow.progress import progress

ROUNDS = 16
FLIPPED_ROUNDS = 24
PAIRS_AT_ONCE = 64


def find_pictures(store: ImageStore, file_hashes: Sequence[str]) -> np.ndarray:
    """A number for each entry, equal for copies: resized, re-contrasted, cropped or mirrored.

    A blank shows nobody, so each entry of one has a number to itself.
    """
    files, entries = np.unique(np.array(list(file_hashes), dtype=object), return_inverse=True)
    prints = fingerprints(store, files.tolist())
    _, first, same_pixels = np.unique(prints["digest"], return_index=True, return_inverse=True)
    pictures = first[same_pixels]

    codes = prints["codes"].copy()  # Gathering from it is several times faster.
    live = np.arange(SPOTS) < prints["count"][:, None]
    live[pictures != np.arange(len(files))] = False
    rounds, flips = range(ROUNDS + FLIPPED_ROUNDS), np.zeros(len(files), np.uint64)
    for seed in progress(rounds, "finding duplicates", len(rounds)):
        if seed >= ROUNDS:
            before, flips = flips, prints["digest"] >> 2 * (seed - ROUNDS + 1) & 3
            codes ^= FLIPPED_BITS[before ^ flips, None]
        pairs = _propose(SpotIndex(codes, live, seed), pictures)
        copies = []
        for one, other, spots, partners in _paired(codes, live, pairs):
            flip = int(flips[one] ^ flips[other])
            fit = align(prints["places"][one, spots], prints["places"][other, partners], flip)
            if fit and is_copy(_pixels(store, files[[one, other]].tolist(), flip), fit.warp):
                copies.append((one, other))
            else:
                # Spots that two pictures share, such as a label's, would go on proposing for ever.
                live[one, spots] = live[other, partners] = False
        pictures = _join(pictures, copies)

    numbers = pictures[entries].astype(np.int64)
    blank = prints["digest"][entries] == 0
    numbers[blank] = len(files) + np.arange(blank.sum())
    return numbers


def _pixels(store: ImageStore, files: list[str], flip: int) -> np.ndarray:
    """Two pictures, the second mirrored or inverted as `flip` says."""
    one, other = store.take(files)
    other = other[:, ::-1] if flip & MIRRORED else other
    return np.stack([one, 255 - other if flip & NEGATIVE else other])


def _propose(index: SpotIndex, pictures: np.ndarray) -> np.ndarray:
    """Pairs of files not yet joined: for each file, the one suggested by its rarest spot."""
    partner = np.full(len(pictures), -1)
    least_crowd = np.full(len(pictures), np.inf)
    for spots, crowd in index.similar_pairs():
        one, other = spots // SPOTS
        apart = pictures[one] != pictures[other]
        np.minimum.at(least_crowd, one[apart], crowd[apart].astype(float))
        best = apart & (crowd == least_crowd[one])
        partner[one[best]] = other[best]
    proposers = np.flatnonzero(partner >= 0)
    return np.unique(np.sort(np.c_[proposers, partner[proposers]], axis=1), axis=0)


def _paired(
    codes: np.ndarray, live: np.ndarray, pairs: np.ndarray
) -> Iterator[tuple[int, int, np.ndarray, np.ndarray]]:
    """The pairs with enough spots alike to fit, with those spots in the one and in the other."""
    for start in range(0, len(pairs), PAIRS_AT_ONCE):
        ones, others = pairs[start : start + PAIRS_AT_ONCE].T
        for at, spots, partners in pair_spots(codes[ones], live[ones], codes[others], live[others]):
            yield int(ones[at]), int(others[at]), spots, partners


def _join(pictures: np.ndarray, copies: list[tuple[int, int]]) -> np.ndarray:
    if not copies:
        return pictures
    links = coo_array((np.ones(len(copies)), pictures[np.array(copies).T]), (len(pictures),) * 2)
    return connected_components(links, directed=False)[1][pictures]
