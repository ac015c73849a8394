"""Whether a picture looks like those a model was trained on.

A picture is described by the directions of its edges in a coarse grid, which a change of contrast
leaves alone and a lateral view, a negative or another body part does not. The networks' own
features are not used: training leaves them only what tells the classes apart.
"""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import cv2
import numpy as np

from cxrflow.arrays import read_arrays, write_arrays

FORMAT = 1
SIZE, CELLS = 64, 8
SHRINKAGE = 0.3
LIMIT_QUANTILE = 0.98
"""The share of validation radiographs that lie within the limit, or more in a small set."""
SPREADS = 3


@dataclass(frozen=True, eq=False)
class OutOfDistributionDetector:
    mean: np.ndarray
    whitening: np.ndarray
    limit: np.ndarray

    @classmethod
    def fit(cls, train: Iterable[np.ndarray], validation: Iterable[np.ndarray]) -> Self:
        """A Gaussian of the training pictures, and the distance that few held-out ones exceed."""
        descriptors = np.array([_describe(picture) for picture in train])
        variances, axes = np.linalg.eigh(np.cov(descriptors.T))
        whitening = axes / np.sqrt(variances + SHRINKAGE * variances.mean() + 1e-9)
        fitted = cls(descriptors.mean(axis=0), whitening.astype(np.float32), np.zeros(1))
        distances = fitted.distances(validation)
        # A cohort's own odd pictures must not lift the limit, nor a small sample lower it.
        low, middle, high = np.quantile(distances, [0.16, 0.5, 0.84])
        usual, fence = middle + SPREADS * (high - low) / 2, middle + 2 * SPREADS * (middle - low)
        limit = np.clip(np.quantile(distances, LIMIT_QUANTILE), usual, max(usual, fence))
        return replace(fitted, limit=np.array([limit]))

    def distances(self, pictures: Iterable[np.ndarray]) -> np.ndarray:
        descriptors = np.array([_describe(picture) for picture in pictures])
        return np.linalg.norm((descriptors - self.mean) @ self.whitening, axis=1)

    def flags(self, pictures: np.ndarray) -> np.ndarray:
        blank = np.ptp(pictures, axis=(1, 2)) == 0
        return blank | (self.distances(pictures) > self.limit)

    def write(self, path: Path) -> None:
        write_arrays(path, vars(self), format=FORMAT)

    @classmethod
    def read(cls, path: Path) -> Self | None:
        return cls(**read_arrays(path, FORMAT)[0]) if path.exists() else None


def _describe(picture: np.ndarray) -> np.ndarray:
    """In each cell, the mean direction of the gradient, with its sign and without."""
    small = cv2.resize(picture.astype(np.float32), (SIZE, SIZE), interpolation=cv2.INTER_AREA)
    across, down = cv2.Sobel(small, -1, 1, 0), cv2.Sobel(small, -1, 0, 1)
    length = np.hypot(across, down) + 1e-3
    x, y = across / length, down / length
    directions = np.dstack([x, y, x * x - y * y, 2 * x * y])
    cells = cv2.resize(directions, (CELLS, CELLS), interpolation=cv2.INTER_AREA).ravel()
    return cells / (np.linalg.norm(cells) + 1e-6)
