"""Mask files, and the lung masks that are packed beside the image store."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

from cxrflow.data.images.bitmap import SIGNATURES
from cxrflow.data.images.picture import check_pixels
from cxrflow.digest import digest_files
from cxrflow.errors import InputError

LUNG, IGNORE = 1, -1
ASPECT_TOLERANCE = 0.03
# Grey levels by which compression leaves a plain background uneven.
SPECKS = 8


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


def channels(image: Image.Image) -> np.ndarray:
    """(height, width, 1 or 3). A transparent layer gives its alpha, since its ink may be black."""
    if len(image.getbands()) == 1:
        return np.atleast_3d(np.asarray(image))
    colours = np.asarray(image.convert("RGBA"))
    return colours[..., :3] if colours[..., 3].all() else colours[..., 3:]


def on_black(values: np.ndarray, name: str) -> np.ndarray:
    """How far each pixel is from the background, which is what runs round the mask's edge.

    A background other than black must also fill half the mask, or it could be the marking.
    """
    edge = np.sort(_edge(values), axis=0)
    background = edge[(len(edge) - 1) // 2]
    specks = SPECKS if values.max() > 127 else 0
    if background.max() <= specks:
        return np.asarray(values.max(axis=2))
    values = values.astype(np.result_type(values, np.int16))
    distance: np.ndarray = np.abs(values - background).max(axis=2)
    plain = distance <= specks
    if _edge(plain).mean() < 0.75 or plain.mean() < 0.5:
        raise InputError(
            "bad_mask",
            f"{name}: it is not clear what is marked in this mask and what is background. Save "
            "it as white on black. If it looks like a radiograph, give the mask in its place.",
        )
    return distance


def _edge(values: np.ndarray) -> np.ndarray:
    return np.concatenate([values[0], values[-1], values[1:-1, 0], values[1:-1, -1]])


def _lung_shades(image: Image.Image, name: str, *, lossy: bool) -> np.ndarray:
    """0 to 255, with lung white whatever it was drawn in."""
    values = channels(image.convert("RGBA") if image.mode == "P" else image)
    values = values.astype(np.uint8) if values.dtype == bool else values
    # Mid-grey round the edge is "ignore", not a background.
    ignored_edge = 64 <= np.median(_edge(values).max(axis=1)) < 192
    shades = values.max(axis=2) if ignored_edge else on_black(values, name)
    if shades.max() < 64:  # Numbered regions, such as 1 and 2 for the two lungs.
        return np.where(shades > (SPECKS if lossy else 0.5), 255, 0)
    coloured = np.ptp(values, axis=2) >= 64
    return np.where(coloured & (shades >= 64), 255, shades)


def read_mask(files: Sequence[Path], aspect: float, size: int) -> np.ndarray:
    """The union of an image's mask files, squashed as the store squashes the image.

    White, a colour or a small number is lung, and so is black on white. Mid-grey is "ignore", as
    in V7's masks.
    """
    mask = np.zeros((size, size), dtype=np.int8)
    for file in files:
        image = open_mask(file, str(file))
        if abs(image.width / image.height / aspect - 1) > ASPECT_TOLERANCE:
            raise InputError(
                "bad_mask",
                f"{file}: this mask of {image.width} x {image.height} has not the shape of its "
                "radiograph. Draw it on the whole image, or clear its `mask` cell.",
            )
        small = image.resize((size, size), Image.Resampling.NEAREST)
        values = _lung_shades(small, str(file), lossy=image.format == "JPEG")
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
