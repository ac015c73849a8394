"""Find the radiographs that are one picture, whatever their files are called.

Each round sorts the codes of all spots by another choice of their bits, so that near codes become
neighbours, and lets each file propose one other. Only a proposed pair whose spots
line up has its pixels read. A round so does a bounded amount of work per file.

In the later rounds each file is mirrored or inverted by chance, so a mirrored or negative copy
lines up with its original in about one round of four.
"""

from collections.abc import Iterator, Sequence

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from cxrflow.data.duplicates.fingerprints import (
    FLIPPED_BITS,
    MIRRORED,
    NEGATIVE,
    SIDE,
    SPOTS,
    fingerprints,
)
from cxrflow.data.duplicates.overlay import MIN_SPOTS, fit, is_copy
from cxrflow.data.store import ImageStore
from cxrflow.progress import progress

ROUNDS = 16
FLIPPED_ROUNDS = 24
NEIGHBOURS = 4
PROPOSING_BITS = 20  # of a code's 128, the most that may differ for a spot to propose a pair
PARTNER_BITS = 30  # and to support a pair once it is proposed
SPOTS_AT_ONCE = 1 << 16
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
        pairs = _propose(codes, live, pictures, seed)
        copies = []
        for one, other, spots, partners in _partnered(codes, live, pairs):
            flip, places = int(flips[one] ^ flips[other]), prints["places"][other, partners]
            if flip & MIRRORED:
                places[:, 0] = SIDE - 1 - places[:, 0]
            warp = fit(prints["places"][one, spots], places)
            if warp is not None and is_copy(_pair(store, files[[one, other]].tolist(), flip), warp):
                copies.append((one, other))
            else:
                # Spots that two pictures share, such as a label's, would go on proposing for ever.
                live[one, spots] = live[other, partners] = False
        pictures = _join(pictures, copies)

    numbers = pictures[entries].astype(np.int64)
    blank = prints["digest"][entries] == 0
    numbers[blank] = len(files) + np.arange(blank.sum())
    return numbers


def _pair(store: ImageStore, files: list[str], flip: int) -> np.ndarray:
    """Two pictures, the second mirrored or inverted as `flip` says."""
    one, other = store.take(files)
    other = other[:, ::-1] if flip & MIRRORED else other
    return np.stack([one, 255 - other if flip & NEGATIVE else other])


def _sort_spots(codes: np.ndarray, live: np.ndarray, seed: int) -> np.ndarray:
    """Live spots, as file * SPOTS + spot, in the order of 32 bits drawn from their coarse codes."""
    rank = np.random.default_rng(seed).permutation(64)
    worth = np.where(rank >= 32, np.uint64(1) << rank.astype(np.uint64), 0).reshape(4, 16)
    tables = worth @ (np.arange(1 << 16) >> np.arange(16)[:, None] & 1).astype(np.uint64)
    keys = np.flatnonzero(live).view(np.uint64)
    for start in range(0, len(keys), SPOTS_AT_ONCE):
        chunk = keys[start : start + SPOTS_AT_ONCE]
        quarters = codes.take(2 * chunk.view(np.int64)).view(np.uint16).reshape(-1, 4)
        for table, quarter in zip(tables, quarters.T, strict=True):
            chunk |= table.take(quarter)
    keys.sort()
    return keys.astype(np.uint32)


def _propose(codes: np.ndarray, live: np.ndarray, pictures: np.ndarray, seed: int) -> np.ndarray:
    """Pairs of files not yet joined: for each file, the one suggested by its rarest spot."""
    order = _sort_spots(codes, live, seed)
    partner = np.full(len(codes), -1)
    least_crowd = np.full(len(codes), np.inf)
    for start in range(0, len(order), SPOTS_AT_ONCE):
        spots = order[start : start + SPOTS_AT_ONCE + NEIGHBOURS]
        coarse, fine = codes.reshape(-1, 2).take(spots, axis=0).T.copy()
        hits = []
        for lag in range(1, NEIGHBOURS + 1):
            bits = _differ(coarse[:-lag], coarse[lag:]) + _differ(fine[:-lag], fine[lag:])
            hits.append(np.flatnonzero(bits <= PROPOSING_BITS) + np.array([[0], [lag]]))
        near = np.hstack(hits)
        crowd = np.bincount(near.ravel())[near].sum(axis=0)
        one, other = spots[near] // SPOTS
        apart = pictures[one] != pictures[other]
        np.minimum.at(least_crowd, one[apart], crowd[apart].astype(float))
        best = apart & (crowd == least_crowd[one])
        partner[one[best]] = other[best]
    proposers = np.flatnonzero(partner >= 0)
    return np.unique(np.sort(np.c_[proposers, partner[proposers]], axis=1), axis=0)


def _partnered(
    codes: np.ndarray, live: np.ndarray, pairs: np.ndarray
) -> Iterator[tuple[int, int, np.ndarray, np.ndarray]]:
    """The pairs with enough spots alike to fit, with those spots in the one and in the other."""
    for start in range(0, len(pairs), PAIRS_AT_ONCE):
        ones, others = pairs[start : start + PAIRS_AT_ONCE].T
        mine, theirs = (np.moveaxis(codes[files], 2, 0).copy() for files in (ones, others))
        bits = np.add(*_differ(mine[..., None], theirs[..., None, :]))
        alike = (bits <= PARTNER_BITS) & live[ones, :, None] & live[others, None, :]
        for pair in np.flatnonzero(alike.sum(axis=(1, 2), dtype=np.uint16) >= MIN_SPOTS):
            spots, partners = np.nonzero(alike[pair])
            yield int(ones[pair]), int(others[pair]), spots, partners


def _differ(codes: np.ndarray, other_codes: np.ndarray) -> np.ndarray:
    return np.bitwise_count(codes ^ other_codes)


def _join(pictures: np.ndarray, copies: list[tuple[int, int]]) -> np.ndarray:
    if not copies:
        return pictures
    links = coo_array((np.ones(len(copies)), pictures[np.array(copies).T]), (len(pictures),) * 2)
    return connected_components(links, directed=False)[1][pictures]
