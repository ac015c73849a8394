"""Where in a radiograph a finding may lie: the lungs, with the heart and all between them."""

import cv2
import numpy as np

from cxrflow.models.cropper import Cropper, is_plausible, lung_box

# Without a U-Net: all but a frame and the shoulders, as shares of the width and height.
MIDDLE = np.array(
    [(0.26, 0.05), (0.74, 0.05), (0.94, 0.35), (0.94, 0.92), (0.06, 0.92), (0.06, 0.35)]
)
MARGIN = 0.03
"""Added all round the lungs, since a U-Net draws an opaque lung too small."""


def find_lungs(cropper: Cropper | None, pixels: np.ndarray) -> tuple[np.ndarray, np.ndarray | None]:
    """Masks of that region, shaped like `pixels`, and the model's crop boxes if it crops."""
    size = pixels.shape[-1]
    if cropper is None:
        return np.broadcast_to(_filled(MIDDLE, size, 0), pixels.shape), None
    masks = cropper.masks(pixels)
    regions = [
        _filled(_hull(mask), size, MARGIN) if is_plausible(mask) else _filled(MIDDLE, size, 0)
        for mask in masks
    ]
    return np.array(regions), np.array([lung_box(mask, size, cropper.margin) for mask in masks])


def _hull(mask: np.ndarray) -> np.ndarray:
    """The hull, and not the outline, whose notches would show where the opacities are."""
    return (cv2.convexHull(cv2.findNonZero(mask.astype(np.uint8))).reshape(-1, 2) + 0.5) / len(mask)


def _filled(corners: np.ndarray, size: int, margin: float) -> np.ndarray:
    region, points = np.zeros((size, size), np.uint8), [np.rint(corners * size).astype(np.int32)]
    cv2.fillPoly(region, points, (1,))
    cv2.polylines(region, points, True, (1,), 1 + round(2 * margin * size))
    return region.astype(bool)
