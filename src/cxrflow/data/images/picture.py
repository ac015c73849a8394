"""What every decoder returns, and the limits and refusals that they share."""

from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from cxrflow.errors import InputError

Pixels = NDArray[np.uint8]

# A detector gives up to 20 million pixels, and a 35 x 43 cm film scanned at 600 dpi 86 million.
MAX_PIXELS = 100_000_000
MAX_BYTES = 1_000_000_000
BAND = 16
"""Rows that are worked on at a time."""


@dataclass(frozen=True)
class Radiograph:
    """Grey pixels, the size of the original that they span, and what its header says."""

    pixels: Pixels
    width: int
    height: int
    header: dict[str, Any]


def check_pixels(width: int, height: int) -> None:
    if width * height > MAX_PIXELS:
        raise too_large(f"its header claims {width} x {height} pixels")


def too_large(finding: str) -> InputError:
    return InputError(
        "too_large",
        f"{finding}, and the limits are {MAX_PIXELS // 10**6} million pixels and "
        f"{MAX_BYTES // 10**6} MB. If it is a radiograph, export it smaller.",
    )


def damaged(finding: str) -> InputError:
    return InputError("truncated", f"{finding}. Copy or export the file again.")


def several_frames(count: float) -> InputError:
    return InputError(
        "not_a_radiograph",
        f"it is a series of {count:.0f} pictures. Export the radiograph as a file of its own.",
    )


def halvings(width: int, height: int, size: int | None) -> int:
    """How often a picture can be halved and keep `size` pixels a side (None: keep them all)."""
    return 0 if size is None else max((min(width, height) // size).bit_length() - 1, 0)


def halve(values: NDArray[Any], size: int | None) -> NDArray[Any]:
    """Average 2 x 2 blocks, which is far quicker than any other ratio, on the way down to `size`.

    It stops at four times that, so the odd rows and columns it drops are under a quarter pixel.
    """
    for _ in range(halvings(values.shape[1], values.shape[0], size) - 2):
        height, width = values.shape[0] // 2, values.shape[1] // 2
        even = values[: 2 * height, : 2 * width]
        values = cv2.resize(even, (width, height), interpolation=cv2.INTER_AREA)
    return values


def stretch(values: NDArray[Any], low: float, high: float) -> NDArray[np.float64]:
    """Spread low to high over 0 to 1."""
    return np.clip((values - low) / ((high - low) or 1), 0, 1)


def to_bytes(shades: NDArray[Any]) -> Pixels:
    return np.rint(shades * 255).astype(np.uint8)


def luma(rgb: NDArray[Any]) -> NDArray[Any]:
    return cv2.cvtColor(np.ascontiguousarray(rgb[..., :3]), cv2.COLOR_RGB2GRAY)


def eight_bits(grey: NDArray[Any]) -> Pixels:
    """An 8-bit picture as it is; a deeper one stretched from its lowest to its highest value."""
    if grey.dtype == np.uint8:
        return grey
    if grey.dtype == np.uint16:
        table = stretch(np.arange(1 << 16), int(grey.min()), int(grey.max()))
        return look_up(to_bytes(table), grey)
    # By bands: a whole picture in float64, with its temporaries, takes 40 bytes a pixel.
    bands = [grey[top : top + BAND] for top in range(0, len(grey), BAND)]
    finite = (band[np.isfinite(band)] for band in bands)
    ends = [float(end) for band in finite if band.size for end in (band.min(), band.max())]
    low, high = min(ends, default=0), max(ends, default=0)
    shades = (np.nan_to_num(stretch(band.astype(np.float64), low, high)) for band in bands)
    return np.vstack([to_bytes(band) for band in shades])


def look_up(table: Pixels, codes: NDArray[Any]) -> Pixels:
    """`table[codes]`, by bands: NumPy widens indices to 64 bits, and a band stays in the cache."""
    pixels = np.empty(codes.shape, np.uint8)
    for top in range(0, len(codes), BAND):
        table.take(codes[top : top + BAND], out=pixels[top : top + BAND], mode="clip")
    return pixels
