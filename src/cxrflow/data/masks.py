"""Mask files, and the lung masks that are packed beside the image store."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

from cxrflow.data.decoding.bitmap import SIGNATURES
from cxrflow.data.decoding.picture import check_pixels
from cxrflow.digest import digest_files
from cxrflow.errors import InputError

LUNG, IGNORE = 1, -1
ASPECT_TOLERANCE = 0.03


def open_mask(path: Path, name: str) -> Image.Image:
    """Upright, as its radiograph is, and with its values as they were drawn."""
    try:
        with Image.open(path, formats=list(SIGNATURES)) as image:
            check_pixels(*image.size)
            ImageOps.exif_transpose(image, in_place=True)
            image.load()
            return image
    except Exception as error:  # Pillow's plugins raise errors of every type on broken bytes.
        raise InputError(
            "bad_mask", f"{name}: this mask is missing, damaged or too large. Save it as PNG."
        ) from error


def read_mask(files: Sequence[Path], aspect: float, size: int) -> np.ndarray:
    """The union of an image's mask files, squashed as the store squashes the image.

    White (or 1, in a file of 0 and 1) is lung. Mid-grey is "ignore", as in V7's masks.
    """
    mask = np.zeros((size, size), dtype=np.int8)
    for file in files:
        grey = open_mask(file, str(file)).convert("L")
        if abs(grey.width / grey.height / aspect - 1) > ASPECT_TOLERANCE:
            raise InputError(
                "bad_mask",
                f"{file}: this mask of {grey.width} x {grey.height} has not the shape of its "
                "radiograph. Draw it on the whole image, or clear its `mask` cell.",
            )
        values = np.asarray(grey.resize((size, size), Image.Resampling.NEAREST))
        values = values * 255 if values.max() == 1 else values
        mask[(values >= 64) & (mask != LUNG)] = IGNORE
        mask[values >= 192] = LUNG
    return mask


class MaskStore:
    """One small file for each mask, named by the content of the files it came from."""

    def __init__(self, folder: Path, size: int) -> None:
        self.folder, self.size = folder / f"masks-{size}", size

    def add(self, files: Sequence[Path], aspect: float) -> str:
        """The mask's key, or "" for a mask without any lung, which marks a film nobody outlined."""
        mask = read_mask(files, aspect, self.size)
        if not (mask == LUNG).any():
            return ""
        key = "-".join(map(digest_files, files))
        self.folder.mkdir(parents=True, exist_ok=True)
        np.save(self.folder / f"{key}.npy", mask)
        return key

    def take(self, keys: Sequence[str]) -> np.ndarray:
        return np.stack([np.load(self.folder / f"{key}.npy") for key in keys])
