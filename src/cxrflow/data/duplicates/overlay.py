"""Lay one radiograph over another, to tell a copy from a look-alike."""

from contextlib import suppress

import cv2
import numpy as np

from cxrflow.data.duplicates.fingerprints import SIZE, blur, shrink

# Two exposures of a patient who kept very still come close to this correlation and share.
MIN_CORRELATION = 0.92
MIN_SHARE = 2 / 3
WORTH_REFINING = 0.3
TILE = 8
MIN_TILES = 40
# In grey levels of detail: a FLAT tile has no vote, and only a CLEAR one has a whole vote,
# since rounding to 8 bits spoils the correlation of faint detail.
FLAT = 0.05
CLEAR = 0.5

_MIDDLES = np.arange((TILE - 1) / 2, SIZE, TILE)
_CENTRES = np.array([(x, y, 1) for y in _MIDDLES for x in _MIDDLES])


def is_copy(pixels: np.ndarray, warp: np.ndarray) -> bool:
    """Whether two pictures show the same detail once `warp` takes the first to the second."""
    wide, close = shrink(pixels[0]), shrink(pixels[1])
    if np.linalg.det(warp[:, :2]) < 1:  # Compare in the wider view, which has the less detail.
        wide, close, warp = close, wide, cv2.invertAffineTransform(warp)
    detail = _detail(wide)
    share = _agreeing(detail, close, warp)
    if WORTH_REFINING < share < MIN_SHARE:
        share = _agreeing(detail, close, _refine(detail, _detail(close), warp))
    return share >= MIN_SHARE


def _agreeing(detail: np.ndarray, other: np.ndarray, warp: np.ndarray) -> float:
    """The share of the overlap in which the detail correlates.

    Tiles vote, so text, markers and borders count for the area they cover, however sharp they are.
    """
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    laid = cv2.warpAffine(other, warp, other.shape, flags=flags, borderMode=cv2.BORDER_REPLICATE)
    centres = _CENTRES @ warp.T
    covered = ((centres > TILE / 2 - 1) & (centres < SIZE - TILE / 2)).all(axis=1)
    tiles = np.stack([_tiles(detail)[covered], _tiles(_detail(laid))[covered]])
    tiles -= tiles.mean(axis=2, keepdims=True)
    (variance, covariance), (_, other_variance) = np.einsum("atp,btp->abt", tiles, tiles) / TILE**2
    fainter = np.minimum(variance, other_variance)
    votes = np.minimum(fainter, CLEAR**2) * (fainter > FLAT**2)
    if np.count_nonzero(votes) < MIN_TILES:
        return 0.0
    agrees = covariance >= MIN_CORRELATION * np.sqrt(variance * other_variance)
    return float(votes[agrees].sum() / votes.sum())


def _refine(detail: np.ndarray, other_detail: np.ndarray, warp: np.ndarray) -> np.ndarray:
    """A few spots fix the map only near themselves; the pixels fix it everywhere."""
    one, other = (each / (blur(np.abs(each), 4) + FLAT) for each in (detail, other_detail))
    stop = (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 6, 1e-3)
    with suppress(cv2.error):  # raised when the search does not converge
        return cv2.findTransformECC(one, other, warp.astype(np.float32), cv2.MOTION_AFFINE, stop)[1]
    return warp


def _detail(picture: np.ndarray) -> np.ndarray:
    """Vessels and rib edges: finer than the chest's shape, coarser than JPEG noise."""
    return blur(picture, 1.15) - blur(picture, 2.3)


def _tiles(picture: np.ndarray) -> np.ndarray:
    across = SIZE // TILE
    return picture.reshape(across, TILE, across, TILE).swapaxes(1, 2).reshape(across**2, -1)
