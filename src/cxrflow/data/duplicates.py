"""Find the radiographs that are one picture, whatever their files are called."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import cv2
import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

if TYPE_CHECKING:
    from cxrflow.data.store import ImageStore


def find_pictures(store: "ImageStore", file_hashes: Sequence[str]) -> np.ndarray:
    """Number each entry's picture: equal for one picture re-saved, resized or re-contrasted."""
    files, entry = np.unique(np.array(list(file_hashes), dtype=str), return_inverse=True)
    if not len(files):
        return entry
    details = np.stack([_detail(store.take([str(file)])[0]) for file in files])
    pictures: np.ndarray = connected_components(coo_array(details @ details.T > 0.98))[1]
    return pictures[entry]


def _detail(pixels: np.ndarray) -> np.ndarray:
    small = cv2.resize(pixels.astype(np.float32), (32, 32), interpolation=cv2.INTER_AREA)
    detail = (small - cv2.GaussianBlur(small, (0, 0), 2)).ravel()
    return detail / (np.linalg.norm(detail) + 1e-3)
