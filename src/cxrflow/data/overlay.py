"""Lay one radiograph over another, to tell a copy from a look-alike."""

from contextlib import suppress

import cv2
import numpy as np

from cxrflow.data.fingerprints import SIDE, blur, shrink

MIN_SPOTS = 5
MAX_STRETCH = 2.5
# Copies mostly agree above 0.96. Two exposures of a patient who kept still reach 0.91.
MIN_AGREEMENT = 0.92
WORTH_REFINING = 0.6
TILE = 8
MIN_TILES = 40
# In grey levels of detail: a FLAT tile has no vote, and only a CLEAR one has a whole vote,
# since rounding to 8 bits spoils the correlation of faint detail.
FLAT = 0.05
CLEAR = 0.5


def fit(places: np.ndarray, other_places: np.ndarray) -> np.ndarray | None:
    """The affine map that takes most of one picture's spots to their partners, if there is one."""
    warp, inliers = cv2.estimateAffine2D(
        places, other_places, ransacReprojThreshold=1.5, maxIters=200
    )
    if warp is None or inliers.sum() < MIN_SPOTS:
        return None
    stretch = np.diag(warp)
    return warp if (stretch > 1 / MAX_STRETCH).all() and (stretch < MAX_STRETCH).all() else None


def is_copy(pixels: np.ndarray, warp: np.ndarray) -> bool:
    """Whether two pictures show the same detail once `warp` takes the first to the second."""
    wide, close = shrink(pixels[0]), shrink(pixels[1])
    if np.linalg.det(warp[:, :2]) < 1:  # Compare in the wider view, which has the less detail.
        wide, close, warp = close, wide, cv2.invertAffineTransform(warp)
    detail = _detail(wide)
    agreement = _agreement(detail, close, warp)
    if WORTH_REFINING < agreement < MIN_AGREEMENT:
        agreement = _agreement(detail, close, _refine(detail, _detail(close), warp))
    return agreement >= MIN_AGREEMENT


def _agreement(detail: np.ndarray, other: np.ndarray, warp: np.ndarray) -> float:
    """The correlation that two thirds of the overlap reach.

    Tiles vote, so text, markers and borders count for the area they cover, however sharp they are.
    """
    flags = cv2.INTER_CUBIC | cv2.WARP_INVERSE_MAP
    laid = cv2.warpAffine(other, warp, other.shape, flags=flags, borderMode=cv2.BORDER_REPLICATE)
    covered = cv2.warpAffine(np.ones_like(other), warp, other.shape, flags=cv2.WARP_INVERSE_MAP)
    tiles = np.stack([_tiles(detail), _tiles(_detail(laid))])
    tiles -= tiles.mean(axis=2, keepdims=True)
    spread = tiles.std(axis=2)
    shown = (_tiles(covered).min(axis=1) > 0.5) & (spread.min(axis=0) > FLAT)
    if shown.sum() < MIN_TILES:
        return 0.0
    tiles, spread = tiles[:, shown], spread[:, shown]
    correlations = tiles.prod(axis=0).mean(axis=1) / spread.prod(axis=0)
    votes = np.minimum(spread.min(axis=0) / CLEAR, 1) ** 2
    return float(np.quantile(correlations, 1 / 3, weights=votes, method="inverted_cdf"))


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
    across = SIDE // TILE
    return picture.reshape(across, TILE, across, TILE).swapaxes(1, 2).reshape(across**2, -1)
