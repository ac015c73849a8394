"""The STAPLE consensus of readers' boxes, found without drawing a pixel."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from cxrflow.errors import InputError
from cxrflow.localization.boxes import Drawn, Grid
from cxrflow.localization.staple import NOT_READ, staple_votes
from cxrflow.stats.estimate import Floats

MOST_BOXES = 1000
"""On one image, by all readers together."""


@dataclass(frozen=True)
class Consensus:
    boxes: Drawn
    """Around each region of the consensus, on every image that two or more readers read."""
    pixels: dict[str, float]
    rates: dict[str, Floats]
    """On each image, (readers, 4): the expected pixels that are TP, FN, FP and TN."""
    is_intersection: bool


def shared_images(readers: Sequence[Drawn]) -> list[str]:
    counts = Counter(image for drawn in readers for image in drawn)
    return sorted(image for image, count in counts.items() if count > 1)


def find_consensus(
    readers: Sequence[Drawn], sizes: Mapping[str, Any], *, pooled: bool = False
) -> Consensus:
    """STAPLE on each image alone or, if `pooled`, with one pair of rates for each reader."""
    grids = {image: _grid(readers, image, sizes[image]) for image in shared_images(readers)}
    votes = {image: _votes(readers, image, grid) for image, grid in grids.items()}
    areas = {image: grid.areas.ravel() for image, grid in grids.items()}
    boxes, pixels, rates, is_intersection = {}, {}, {}, True
    for images in [list(grids)] if pooled and grids else [[image] for image in grids]:
        fitted = staple_votes(*(np.hstack([of[one] for one in images]) for of in (votes, areas)))
        start, consensus = 0, fitted.consensus
        for image in images:
            grid, area, cast = grids[image], areas[image], votes[image]
            cells = slice(start, start := start + len(area))
            inside, likely = consensus[cells], fitted.probability[cells] * area
            boxes[image] = grid.regions(inside.reshape(grid.areas.shape))
            pixels[image] = float(area @ inside)
            rates[image] = np.column_stack(
                [(cast == vote) @ truth for truth in (likely, area - likely) for vote in (1, 0)]
            )
            is_intersection &= np.array_equal(inside, cast.all(axis=0))
    return Consensus(boxes, pixels, rates, is_intersection)


def _grid(readers: Sequence[Drawn], image: str, size: Sequence[float]) -> Grid:
    boxes = np.vstack([drawn[image] for drawn in readers if image in drawn])
    if len(boxes) > MOST_BOXES:
        raise InputError(
            "too_large",
            f"{image} has {len(boxes):,} boxes; the limit for an image is {MOST_BOXES:,}. "
            "If they come from a mask, remove its specks.",
        )
    return Grid.of(boxes, size)


def _votes(readers: Sequence[Drawn], image: str, grid: Grid) -> np.ndarray:
    votes = np.full((len(readers), grid.areas.size), NOT_READ, np.uint8)
    for row, drawn in zip(votes, readers, strict=True):
        if image in drawn:
            row[:] = grid.mask(drawn[image]).ravel()
    return votes
