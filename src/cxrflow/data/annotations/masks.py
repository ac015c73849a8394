"""Mask images, named as their radiographs: a box around each marked region."""

import re
from pathlib import Path

import numpy as np
from scipy import ndimage

from cxrflow.data.annotations.rows import Row, around
from cxrflow.data.images.masks import SPECKS, channels, on_black, open_mask
from cxrflow.errors import InputError

_MASK_SUFFIX = re.compile(r"[_-]mask(?=\.\w+$)", re.IGNORECASE)
# A mask with soft edges has many greys too, but most of it is black.
MOST_GREYS = 32


def from_file(path: Path, name: str, *, crop: bool = False) -> list[Row]:
    """In a `crop` the marking reaches the edges, and the background is known to be black."""
    marked = _marked(path, name, crop)
    image = {
        "image_id": _MASK_SUFFIX.sub("", name),
        "where": name,
        "image_width": marked.shape[1],
        "image_height": marked.shape[0],
    }
    regions = ndimage.find_objects(ndimage.label(marked, np.ones((3, 3)))[0])
    boxes = [around([x.start, x.stop], [y.start, y.stop]) for y, x in regions]
    return [image | box for box in boxes or [{}]]


def _marked(path: Path, name: str, crop: bool) -> np.ndarray:
    picture = open_mask(path, name)
    values = channels(picture).max(axis=2) if crop else on_black(channels(picture), name)
    # JPEG leaves faint specks around every edge.
    marked = values > (max(values.max() / 2, SPECKS) if picture.format == "JPEG" else 0)
    if (values > values.max() / 8).mean() > 0.5 and len(np.unique(values[::4, ::4])) > MOST_GREYS:
        raise InputError(
            "bad_mask", f"{name}: this looks like a radiograph. A mask is white on black."
        )
    return marked
