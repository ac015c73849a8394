"""The pictures that a model has seen, as fingerprints that travel with it.

There are no pixels to lay over each other, so a match rests on spots alone: many of them, all
over the picture, that one stretch and shift takes to their partners.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Self

import cv2
import numpy as np

from cxrflow.arrays import read_arrays, write_arrays
from cxrflow.data.duplicates.fingerprints import FINGERPRINT, SIDE

FORMAT = 1
UNKNOWN = "unknown"
PARTNER_BITS = 18
CANDIDATES = 4
FEWEST_VOTES = 2
FEWEST_SPOTS = 13
"""Different patients' ribs can line up 8 spots; a copy lines up 30, and a close crop about 20."""
LEAST_AREA = 0.08
"""The share of the picture that the matching spots must span; a label or a marker spans less."""
MOST_IN_BUCKET = 2000


@dataclass(frozen=True, eq=False)
class TrainingFingerprints:
    digests: np.ndarray
    places: np.ndarray
    """(pictures, spots, 2) in half pixels; zero where there is no spot."""
    codes: np.ndarray
    trained: np.ndarray
    """False for a picture that only guided choices, as validation pictures do."""
    splits: tuple[str, ...]
    """A hash of the patients of each study in the model's history. It gives away no id."""

    @classmethod
    def of(cls, prints: np.ndarray, trained: np.ndarray, split: str) -> Self:
        places = np.rint(2 * prints["places"]).astype(np.uint8)
        return cls(prints["digest"], places, prints["codes"], trained, (split,))

    @classmethod
    def unknown(cls) -> Self:
        """The history of a model that carries no fingerprints."""
        return cls.of(np.zeros(0, FINGERPRINT), np.zeros(0, bool), UNKNOWN)

    @classmethod
    def join(cls, parts: Sequence["TrainingFingerprints"]) -> Self:
        """Each picture once, in the order of its hash, which tells nothing of its file or label."""
        digests, places, codes, trained = (
            np.concatenate([getattr(part, name) for part in parts]) for name in _ARRAYS
        )
        order = np.lexsort((~trained, digests))
        keep = order[np.unique(digests[order], return_index=True)[1]]
        splits = tuple(sorted({split for part in parts for split in part.splits}))
        return cls(digests[keep], places[keep], codes[keep], trained[keep], splits)

    def write(self, path: Path) -> None:
        arrays = {name: getattr(self, name) for name in _ARRAYS}
        write_arrays(path, arrays, format=FORMAT, splits=self.splits)

    @classmethod
    def read(cls, path: Path) -> Self | None:
        if not path.exists():
            return None
        arrays, header = read_arrays(path, FORMAT)
        return cls(**arrays, splits=tuple(header["splits"]))

    def find(self, prints: np.ndarray) -> np.ndarray:
        """For each fingerprint, the number of the seen picture that it shows, or -1."""
        return np.array([self._find(one) for one in prints], dtype=int)

    def trained_on(self, prints: np.ndarray) -> np.ndarray:
        return np.append(self.trained, False)[self.find(prints)]

    def _find(self, one: np.ndarray) -> int:
        at = int(np.searchsorted(self.digests, one["digest"]))
        if one["digest"] and at < len(self.digests) and self.digests[at] == one["digest"]:
            return at
        places, codes = one["places"][: one["count"]], one["codes"][: one["count"]]
        for picture in self._candidates(codes):
            theirs = self.places[picture]
            alike = (_distance(codes[:, None], self.codes[picture]) <= PARTNER_BITS) & theirs.any(1)
            spots, partners = np.nonzero(alike)
            if _line_up(places[spots], theirs[partners].astype(np.float32) / 2):
                return picture
        return -1

    def _candidates(self, codes: np.ndarray) -> list[int]:
        """The pictures with the most spots like these, found through equal quarters of a code."""
        order, starts = self._buckets
        keys = _quarters(codes)
        first, sizes = starts[keys].ravel(), (starts[keys + 1] - starts[keys]).ravel()
        sizes = np.where(sizes > MOST_IN_BUCKET, 0, sizes)  # So common a pattern names nobody.
        spots = np.repeat(np.arange(sizes.size) // 4, sizes)
        theirs = order[np.arange(sizes.sum()) + np.repeat(first - sizes.cumsum() + sizes, sizes)]
        near = _distance(codes[spots], self.codes.reshape(-1, 2)[theirs]) <= PARTNER_BITS
        count = self.codes.shape[1]
        pairs = np.unique(theirs[near].astype(np.int64) // count * count + spots[near])
        pictures, votes = np.unique(pairs // count, return_counts=True)
        best = np.argsort(-votes, kind="stable")[:CANDIDATES]
        return pictures[best[votes[best] >= FEWEST_VOTES]].tolist()

    @cached_property
    def _buckets(self) -> tuple[np.ndarray, np.ndarray]:
        live = np.flatnonzero(self.places.any(axis=2)).astype(np.uint32)
        keys = _quarters(self.codes.reshape(-1, 2)[live])
        ranks = (np.argsort(quarter.astype(np.uint16), kind="stable") for quarter in keys.T)
        order = np.concatenate([live[rank] for rank in ranks])
        return order, np.r_[0, np.bincount(keys.ravel(), minlength=4 << 16).cumsum()]


_ARRAYS = ("digests", "places", "codes", "trained")


def _quarters(codes: np.ndarray) -> np.ndarray:
    """Four keys for each spot: the 16-bit parts of its coarse code, each in a range of its own."""
    parts = np.ascontiguousarray(codes[:, 0]).view(np.uint16).reshape(-1, 4)
    return parts + (np.arange(4, dtype=np.int32) << 16)


def _distance(codes: np.ndarray, others: np.ndarray) -> np.ndarray:
    bits = np.bitwise_count(codes ^ others)
    return bits[..., 0] + bits[..., 1]


def _line_up(places: np.ndarray, others: np.ndarray) -> bool:
    if len(places) < FEWEST_SPOTS:
        return False
    warp, inliers = cv2.estimateAffine2D(places, others, ransacReprojThreshold=1, maxIters=200)
    if warp is None:
        return False
    matched = [np.unique(each[inliers.ravel() == 1], axis=0) for each in (places, others)]
    area = max(cv2.contourArea(cv2.convexHull(each)) for each in matched)
    return min(map(len, matched)) >= FEWEST_SPOTS and area >= LEAST_AREA * SIDE**2
