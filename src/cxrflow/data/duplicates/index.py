"""An index of spots, in which similar codes are likely to be neighbours.

It sorts the spots by 32 bits of their codes, chosen at random (bit sampling, Indyk and Motwani
1998). One index misses many similar pairs, so callers use several seeds.
"""

from collections.abc import Iterator

import numpy as np

from cxrflow.data.duplicates.fingerprints import differing_bits

NEIGHBOURS = 4
CANDIDATE_BITS = 20  # of a code's 128, the most that may differ for a spot to propose a pair
SPOTS_AT_ONCE = 1 << 16


class SpotIndex:
    """The `live` (pictures, SPOTS) among `codes` (pictures, SPOTS, 2).

    A spot's number is picture * SPOTS + spot.
    """

    def __init__(self, codes: np.ndarray, live: np.ndarray, seed: int) -> None:
        rank = np.random.default_rng(seed).permutation(64)
        worth = np.where(rank >= 32, np.uint64(1) << rank.astype(np.uint64), 0).reshape(4, 16)
        self._tables = worth @ (np.arange(1 << 16) >> np.arange(16)[:, None] & 1).astype(np.uint64)
        self._codes = codes.reshape(-1, 2)
        # An entry holds the sampled bits in its high half, and the spot's number in its low half.
        self._entries = np.flatnonzero(live).view(np.uint64)
        for start in range(0, len(self._entries), SPOTS_AT_ONCE):
            chunk = self._entries[start : start + SPOTS_AT_ONCE]
            chunk |= self._sampled_bits(codes.take(2 * chunk.view(np.int64)))
        self._entries.sort()

    def similar_pairs(self) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """In chunks: pairs (2, n) of similar spots, and how many pairs each one's spots are in."""
        for start in range(0, len(self._entries), SPOTS_AT_ONCE):
            spots = self._entries[start : start + SPOTS_AT_ONCE + NEIGHBOURS].astype(np.uint32)
            codes, hits = self._codes.take(spots, axis=0), []
            for lag in range(1, NEIGHBOURS + 1):
                similar = differing_bits(codes[:-lag], codes[lag:]) <= CANDIDATE_BITS
                hits.append(np.flatnonzero(similar) + np.array([[0], [lag]]))
            near = np.hstack(hits)
            yield spots[near], np.bincount(near.ravel())[near].sum(axis=0)

    def similar_to(self, codes: np.ndarray) -> np.ndarray:
        """Pairs (2, n) of a row of `codes` (spots, 2) and an indexed spot that is similar to it."""
        if not len(self._entries):
            return np.empty((2, 0), int)
        at = np.searchsorted(self._entries, self._sampled_bits(codes[:, 0].copy()))
        around = at[:, None] + np.arange(-NEIGHBOURS, NEIGHBOURS)
        spots = self._entries.take(around, mode="clip").astype(np.uint32)
        similar = differing_bits(codes[:, None], self._codes[spots]) <= CANDIDATE_BITS
        return np.stack([similar.nonzero()[0], spots[similar]])

    def _sampled_bits(self, coarse: np.ndarray) -> np.ndarray:
        quarters = coarse.view(np.uint16).reshape(-1, 4).T
        return sum(map(np.take, self._tables, quarters), np.zeros_like(coarse))
