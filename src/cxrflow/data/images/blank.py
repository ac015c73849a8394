"""Pictures that show no anatomy: one shade, noise, a marker on black, a saturated field."""

import cv2
import numpy as np

from cxrflow.data.images.picture import Pixels

GRID = 32
# Grey levels. More than this between neighbouring cells is detail, however irregular.
MOST_NOISE = 20
LEAST_DETAIL = 0.05


def is_blank(square: Pixels) -> bool:
    """Whether under 5% of a square picture differs from its darkest, median and brightest shade.

    Differences within the picture's own noise do not count, nor do edges from black to white.
    """
    cells = cv2.resize(square.astype(np.float32), (GRID, GRID), interpolation=cv2.INTER_AREA)
    # In anatomy, however faint, cells differ more the further apart they are. In noise they do not.
    near, far = (_median(np.abs(cells[:, step:] - cells[:, :-step])) for step in (1, 4))
    if far > 1.5 * near + 0.25:
        return False
    # The median second difference of white noise is 1.65 sigma; that of a slope is 0.
    noise = min(2 * _median(np.abs(np.diff(cells, 2))) + 0.5, MOST_NOISE)
    dark, bright = cells <= cells.min() + noise, cells >= cells.max() - noise
    usual = np.abs(cells - _median(cells)) <= noise
    edge = _beside(dark) & _beside(bright)
    return bool(np.count_nonzero(~(dark | bright | usual | edge)) < LEAST_DETAIL * cells.size)


def _median(values: np.ndarray) -> float:
    """Several times quicker than `np.median` on so few values."""
    return float(np.sort(values, axis=None)[values.size // 2])


def _beside(cells: np.ndarray) -> np.ndarray:
    return cv2.dilate(cells.view(np.uint8), np.ones((3, 3), np.uint8)) > 0
