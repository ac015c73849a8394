"""The geometry of boxes, each a row of x, y, width and height."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from scipy import ndimage

from cxrflow.data.annotations.rows import BOX
from cxrflow.stats.estimate import Bools, Floats

THRESHOLDS = np.linspace(0.1, 0.7, 10)
"""The IoU thresholds of Rajaraman 2020."""
NO_BOXES = np.empty((0, 4))
# An IoU that equals a threshold reaches it, however the division rounds.
_ROUNDING = 1e-12

Drawn = dict[str, Floats]
"""The boxes on each image that was read; none on one that is clear."""


def by_image(rows: pd.DataFrame, columns: Sequence[str] = BOX) -> Drawn:
    values = rows[list(columns)].to_numpy(float)
    places = rows.groupby("image_id").indices
    return {image: values[at[~np.isnan(values[at, 0])]] for image, at in places.items()}


def to_rows(drawn: Drawn, reader: str) -> pd.DataFrame:
    """The table that `by_image` reads; a fifth column is the confidence."""
    rows = [
        {"image_id": image, "reader": reader} | dict(zip([*BOX, "confidence"], box, strict=False))
        for image, boxes in drawn.items()
        for box in (boxes if len(boxes) else [[np.nan] * boxes.shape[1]])
    ]
    return pd.DataFrame(rows)


def iou(some: Floats, others: Floats) -> Floats:
    """Intersection over union, for each of `some` (rows) with each of `others` (columns)."""
    a, b = some[:, None, :4], others[None, :, :4]
    far = np.minimum(a[..., :2] + a[..., 2:], b[..., :2] + b[..., 2:])
    shared = np.maximum(far - np.maximum(a[..., :2], b[..., :2]), 0).prod(axis=2)
    union = a[..., 2:].prod(axis=2) + b[..., 2:].prod(axis=2) - shared
    return np.divide(shared, union, out=np.zeros_like(shared), where=union > 0)


def match(found: Floats, truth: Floats, thresholds: Floats = THRESHOLDS) -> Bools:
    """(found, thresholds): whether each box takes the best true box that is still free (COCO).

    Boxes choose in order of confidence, a fifth column if there is one, and then of best IoU.
    """
    hits = np.zeros((len(found), len(thresholds)), bool)
    if not len(truth):
        return hits
    overlaps = iou(found, truth)
    free = np.ones((len(thresholds), len(truth)), bool)
    for box in np.lexsort((*found.T[:4], -overlaps.max(axis=1), *-found.T[4:])):
        offered = np.where(free, overlaps[box], -1)
        hits[box] = offered.max(axis=1) >= thresholds - _ROUNDING
        free[hits[box], offered.argmax(axis=1)[hits[box]]] = False
    return hits


@dataclass(frozen=True)
class Grid:
    """An image cut along every edge of some boxes, so that its cells can stand for its pixels."""

    xs: Floats
    ys: Floats

    @classmethod
    def of(cls, boxes: Floats, size: Sequence[float] = (0, 0)) -> Self:
        edges = _edges(boxes)
        xs, ys = (np.unique(np.append(edges[:, axis::2], [0, size[axis]])) for axis in (0, 1))
        return cls(xs, ys)

    @property
    def areas(self) -> Floats:
        return np.outer(np.diff(self.ys), np.diff(self.xs))

    def mask(self, boxes: Floats) -> Bools:
        mask = np.zeros((len(self.ys) - 1, len(self.xs) - 1), bool)
        edges = _edges(boxes)
        spans = self.xs.searchsorted(edges[:, ::2]), self.ys.searchsorted(edges[:, 1::2])
        for (left, right), (top, bottom) in zip(*spans, strict=True):
            mask[top:bottom, left:right] = True
        return mask

    def regions(self, mask: Bools) -> Floats:
        """The box around each connected region."""
        found = ndimage.find_objects(ndimage.label(mask)[0]) if mask.any() else []
        xs, ys = self.xs, self.ys
        edges = np.array([[xs[x.start], ys[y.start], xs[x.stop], ys[y.stop]] for y, x in found])
        edges = edges.reshape(-1, 4)
        return np.hstack([edges[:, :2], edges[:, 2:] - edges[:, :2]])


def merged(boxes: Floats) -> Floats:
    """One box for each region of the boxes' union."""
    if len(boxes) < 2:
        return boxes
    grid = Grid.of(boxes)
    return grid.regions(grid.mask(boxes))


def _edges(boxes: Floats) -> Floats:
    # Rounded, so that edges which differ by the error of a sum leave no sliver between them.
    return np.hstack([boxes[:, :2], boxes[:, :2] + boxes[:, 2:]]).round(6)
