"""Images with their targets, read from the store a batch at a time."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Protocol

import numpy as np
import torch.nn.functional as F
from torch import Tensor

from cxrflow.data.sampling import sample_share
from cxrflow.digest import digest
from cxrflow.errors import InputError


class Store(Protocol):
    def take(self, file_hashes: Sequence[str]) -> np.ndarray: ...


@dataclass(frozen=True, eq=False)
class Examples:
    store: Store
    files: np.ndarray
    """Each image's key in the store."""
    pictures: np.ndarray
    """The hash of each image's stored pixels."""
    patients: np.ndarray
    targets: np.ndarray
    """(images, classes) booleans or, with `masks`, each image's key there."""
    boxes: np.ndarray | None = None
    masks: Store | None = None

    def __len__(self) -> int:
        return len(self.files)

    def __getitem__(self, rows: np.ndarray) -> "Examples":
        return replace(
            self,
            files=self.files[rows],
            pictures=self.pictures[rows],
            patients=self.patients[rows],
            targets=self.targets[rows],
            boxes=None if self.boxes is None else self.boxes[rows],
        )

    @cached_property
    def pixel_digest(self) -> str:
        """Changes with what a network would be shown, and not with a file's name."""
        return digest(self.pictures.tolist(), None if self.boxes is None else self.boxes.tolist())

    @cached_property
    def digest(self) -> str:
        return digest(self.pixel_digest, self.targets.tolist())

    def rows(self, most: int, order: np.ndarray | None = None) -> list[np.ndarray]:
        """Batches of nearly equal size: a last one of a single image would break batch norm."""
        order = np.arange(len(self)) if order is None else order
        return np.array_split(order, self.count_batches(most))

    def batches(self, most: int) -> Iterator["Examples"]:
        return (self[rows] for rows in self.rows(most))

    def count_batches(self, most: int) -> int:
        return max(1, min(-(-len(self) // most), len(self) // 2))

    def subsample(self, most: int) -> np.ndarray:
        """The rows of a sample that depends on the pictures alone."""
        return np.argsort(self.pictures, kind="stable")[:most]

    def pixels(self) -> np.ndarray:
        return self.store.take(self.files.tolist())

    def truths(self) -> np.ndarray:
        return self.targets if self.masks is None else self.masks.take(self.targets.tolist())

    def sample_patients(self, share: float, seed: int) -> np.ndarray:
        """Which rows belong to a random `share` of the patients, drawn within each class.

        A class with two patients or more is on both sides. For one seed, samples are nested.
        """
        names, patient = np.unique(self.patients, return_inverse=True)
        strata = np.zeros(len(names), dtype=int)
        if self.masks is None:
            # A patient with several classes counts under the rarest.
            for column in np.argsort(-self.targets.sum(axis=0), kind="stable"):
                strata[patient[self.targets[:, column]]] = column + 1
        chosen = sample_share(strata, share, seed)
        if not chosen.any():
            raise InputError(
                "too_few_patients",
                f"{len(names)} training patients are too few to set some of each class aside. Add "
                "patients or, if train.learning_curve has a very small share, raise it.",
            )
        return chosen[patient]


def fit_targets(truths: Tensor, images: Tensor) -> Tensor:
    """Classes as floats, or masks at the size of their images."""
    if truths.ndim == 2:
        return truths.float()
    return F.interpolate(truths[:, None].float(), images.shape[2:], mode="nearest-exact")
