"""Pair two pictures' spots by their codes, and fit the affine map that lines them up."""

from collections.abc import Iterator
from typing import NamedTuple

import cv2
import numpy as np

from cxrflow.data.duplicates.fingerprints import MIRRORED, SIZE, differing_bits

PARTNER_BITS = 30  # of a code's 128, the most that may differ for two spots to be paired
MIN_SPOTS = 5
MAX_STRETCH = 2.5


class Alignment(NamedTuple):
    warp: np.ndarray
    """(2, 3), from the first picture to the second, once that is mirrored back if need be."""
    errors: np.ndarray
    """For each pair of spots, by how many pixels the warp misses."""


def pair_spots(
    codes: np.ndarray, live: np.ndarray, other_codes: np.ndarray, other_live: np.ndarray
) -> Iterator[tuple[int, np.ndarray, np.ndarray]]:
    """Each pair of pictures with enough similar spots to fit: its row, and both pictures' spots.

    Codes are (pairs, SPOTS, 2), and only the spots that are live (pairs, SPOTS) count.
    """
    similar = differing_bits(codes[:, :, None], other_codes[:, None]) <= PARTNER_BITS
    similar &= live[:, :, None] & other_live[:, None]
    for pair in np.flatnonzero(similar.sum(axis=(1, 2), dtype=np.uint16) >= MIN_SPOTS):
        spots, partners = np.nonzero(similar[pair])
        yield int(pair), spots, partners


def align(places: np.ndarray, other_places: np.ndarray, flip: int) -> Alignment | None:
    """The map that takes most spots (n, 2) to their partners, by RANSAC, if it is plausible."""
    if flip & MIRRORED:
        other_places = np.c_[SIZE - 1 - other_places[:, 0], other_places[:, 1]]
    warp, inliers = cv2.estimateAffine2D(
        places, other_places, ransacReprojThreshold=1.5, maxIters=200
    )
    if warp is None or inliers.sum() < MIN_SPOTS:
        return None
    if not all(1 / MAX_STRETCH < stretch < MAX_STRETCH for stretch in np.diag(warp)):
        return None
    return Alignment(warp, np.hypot(*(places @ warp[:, :2].T + warp[:, 2] - other_places).T))
